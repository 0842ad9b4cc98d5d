"""Writing datasets."""

from PIL import Image

from heritage_core import Annotation, Box, Dataset, Sample, write_yolo


def test_yolo_names_the_classes_whose_crowd_boxes_it_cannot_hold(tmp_path, caplog):
    (photos := tmp_path / "photos").mkdir()
    Image.new("RGB", (40, 20)).save(path := photos / "eave.png")
    boxes = Annotation("door", Box(0, 0, 10, 10)), Annotation("tile", Box(0, 0, 40, 5), crowd=True)
    sample = Sample(name=path.name, path=path, annotations=boxes, size=(40, 20))

    write_yolo(Dataset(task="boxes", classes=("door", "tile"), samples=(sample,)), tmp_path / "out")

    assert "those of tile are left out" in caplog.text
    assert len((tmp_path / "out/labels/train/eave.txt").read_text().splitlines()) == 1
