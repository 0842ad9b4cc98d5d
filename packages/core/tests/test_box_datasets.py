import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from heritage_core import (
    Box,
    DatasetError,
    OutputError,
    load_dataset,
    load_photo,
    write_class_folders,
    write_coco,
    write_yolo,
)
from heritage_core.datasets.writing import _file_names

DOOR = [("door", pytest.approx([10, 20, 40, 60]))]
ROW = "0 0.25 0.5 0.3 0.5\n"


def coco(name="a.jpg", size=(100, 80), **annotation):
    return {
        "images": [{"id": 0, "file_name": name, "width": size[0], "height": size[1]}],
        "categories": [{"id": 7, "name": "door"}],
        "annotations": [{"image_id": 0, "category_id": 7, "bbox": [10, 20, 30, 40]} | annotation],
    }


def voc(name="a.jpg", xmin=10):
    edges = f"<xmin>{xmin}</xmin><ymin>20</ymin><xmax>40</xmax><ymax>60</ymax>"
    body = f"<object><name>door</name><bndbox>{edges}</bndbox></object>"
    return f"<annotation><filename>{name}</filename>{body}</annotation>"


def labelme(*points, **shape):
    shapes = [{"label": "door", "points": part} | shape for part in points]
    return {"imagePath": "a.jpg", "shapes": shapes}


def boxes(sample):
    return [(a.label, list(a.box)) for a in sample.annotations]


@pytest.mark.parametrize(
    ("form", "photo", "files"),
    [
        ("coco", "images/a.jpg", {"annotations/all.json": coco()}),
        ("coco", "a.jpg", {"c.json": coco(bbox=[], segmentation=[[10, 20, 40, 30, 25, 60]])}),
        ("yolo", "a.jpg", {"a.txt": ROW, "classes.txt": "\ufeffdoor\r\n\r\n"}),
        ("yolo", "a.jpg", {"a.txt": ROW.replace(".", ","), "classes.txt": "door"}),
        ("yolo", "Images/a.JPG", {"Labels/a.TXT": ROW, "data.yml": "names: {0: door}"}),
        (
            "yolo",
            "images/train/a.jpg",
            {"labels/train/a.txt": ROW, "d.yaml": "path: /x/y\ntrain: images/train\nnames: [door]"},
        ),
        ("voc", "JPEGImages/a.jpg", {"Annotations/a.xml": voc()}),
        ("voc", "renamed.jpg", {"renamed.xml": voc()}),
        ("labelme", "a.jpg", {"a.json": labelme([[40, 60], [10, 20]])}),
        ("labelme", "a.jpg", {"a.json": labelme([[10, 20], [11, 21]], [[40, 60]], group_id=1)}),
    ],
)
def test_each_format_is_recognised(lay_out, form, photo, files):
    dataset = load_dataset(lay_out(photo, files=files))
    [sample] = dataset
    assert (dataset.format, sample.name, boxes(sample)) == (form, photo, DOOR)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"c.json": coco(category_id=8)}, "c.json, annotation 1: there is no category"),
        ({"c.json": coco(image_id=8)}, "c.json, annotation 1: there is no image"),
        ({"c.json": coco(bbox=[1, 2, "x", 4])}, "annotation 1: 'x' is not a number"),
        ({"c.json": coco(size=(80, 100))}, "c.json, image 1: .*rotation"),
        ({"c.json": coco("b.jpg")}, "c.json, image 1: there is no photo"),
        ({"c.json": '{"images": ['}, "c.json, line 1: not valid JSON"),
        ({"c.json": coco(), "d.json": coco()}, "several label files"),
        ({"c.json": coco(), "a.xml": voc()}, "--format"),
        ({"a.txt": "\n0 25 40 30 40"}, "a.txt, line 2: .*pixels"),
        ({"a.txt": "1 .5 .5 .1 .1", "classes.txt": "door"}, "line 1: there is no class 1"),
        ({"a.txt": ROW, "a.png": None}, "could describe a.jpg or a.png"),
        ({"a.txt": ROW, "classes.txt": "\n"}, "classes.txt: it is empty"),
        ({"a.xml": voc(xmin="")}, "a.xml, object 1: it has no 'bndbox/xmin'"),
        ({"a.json": labelme([1, 2])}, "a.json, shape 1"),
    ],
)
def test_errors_name_the_file_and_record(lay_out, files, cause):
    with pytest.raises(DatasetError, match=cause):
        load_dataset(lay_out("a.jpg", files=files))


def test_coco_files_for_each_split(lay_out):
    files = {f"annotations/instances_{split}2017.json": coco() for split in ("train", "val")}
    dataset = load_dataset(lay_out("train2017/a.jpg", "val2017/a.jpg", files=files))
    assert [(s.name, s.split) for s in dataset] == [
        ("train2017/a.jpg", "train"),
        ("val2017/a.jpg", "val"),
    ]


def test_a_yolo_config_is_only_text(lay_out):
    config = "names: [no]\ndownload: raise SystemExit\ntrain: images\nval: images"
    dataset = load_dataset(lay_out("images/a.jpg", files={"labels/a.txt": ROW, "d.yaml": config}))
    assert (dataset.classes, dataset.splits) == (("no",), ())


@pytest.fixture
def same_stems(lay_out):
    files = {f"{folder}/a.xml": voc() for folder in ("train/e", "train/w", "test")}
    root = lay_out("train/e/a.jpg", "train/w/a.jpg", "test/a.jpg", files=files)
    exif = Image.Exif()
    exif[274] = 6
    exif.get_ifd(0x8825).update({1: "N", 2: (34.0, 0.0, 0.0), 3: "E", 4: (108.0, 0.0, 0.0)})
    Image.new("RGB", (80, 100)).save(root / "test/a.jpg", exif=exif)
    assert load_photo(root / "test/a.jpg").position
    return load_dataset(root)


@pytest.mark.parametrize("write", [write_coco, write_yolo])
def test_written_boxes_read_back_upright_and_without_gps(same_stems, tmp_path, write):
    write(same_stems, tmp_path / "out")
    copy = load_dataset(tmp_path / "out")
    assert [boxes(sample) for sample in copy] == [DOOR] * 3
    assert sorted(sample.split for sample in copy) == ["test", "train", "train"]
    assert {(sample.size, sample.load().position) for sample in copy} == {((100, 80), None)}
    with pytest.raises(OutputError, match="already exists"):
        write(same_stems, tmp_path / "out")


def test_written_coco_opens_in_pycocotools(same_stems, tmp_path):
    write_coco(same_stems, tmp_path / "out")
    assert Box.from_xywh(*COCO(tmp_path / "out/annotations.json").anns[3]["bbox"]) == (
        10,
        20,
        40,
        60,
    )


def test_crops_keep_their_photo_as_a_group(same_stems, tmp_path):
    write_class_folders(same_stems, tmp_path / "out")
    crops = load_dataset(tmp_path / "out")
    assert {(s.label, s.load().pixels.shape) for s in crops} == {("door", (40, 30, 3))}
    assert {s.columns["group"] for s in crops} == {sample.name for sample in same_stems}
    assert len(load_dataset(tmp_path / "out", format="folders").subset("train")) == 2


@given(st.lists(st.text("aA./\\:-2 ", max_size=4) | st.sampled_from(["CON", "train"])))
def test_file_names_are_distinct_and_harmless(texts):
    names = list(_file_names(texts))
    assert len({name.lower() for name in names}) == len(texts)
    assert not any(set(n) & set("/\\:") or n[0] == "." or n in ("CON", "train") for n in names)
