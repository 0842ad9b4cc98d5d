"""Each format is read back by a library that did not write it."""

import csv
import json
import shutil
import subprocess
import sys

import pytest

from heritage_core import OutputError, SettingsError, find_photos, load_dataset, load_photo
from heritage_survey import Inventory, SurveyError, export_survey
from heritage_survey.cli import main
from heritage_survey.exports.export import FORMATS

FORMULA = "=1+1 <b>花"
BASE = "https://example.org/调查 1/"
# What is confirmed, corrected or accepted. Four more findings are suggested.
SURE = {("lotus", "model", "accepted"): 2, (FORMULA, "person", "corrected"): 1}
SURE |= {("lotus", "person", "confirmed"): 1}


@pytest.fixture
def export(surveyed, tmp_path):
    with Inventory(surveyed) as inventory:
        inventory.relabel(inventory.entries("西/house 1/#a&b%.png")[:1], FORMULA)
        inventory.confirm(inventory.entries("east/house 2/a.png")[:1])
        inventory.dismiss(inventory.entries("西/house 2/a.png")[:1])
        twins = (inventory.entries(f"east/house 1/{name}")[0] for name in ("a.png", "door/b.png"))
        inventory.merge([tuple(twins)])

    def write(format, name, **options):
        export_survey(surveyed, tmp_path / name, format, base_url=BASE, **options)
        return tmp_path / name

    return write


def tally(rows):
    rows = list(rows)
    return {row: rows.count(row) for row in rows}


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_coco(export):
    from pycocotools.coco import COCO

    coco = COCO(export("coco", "sure.json"))
    found = coco.anns.values()
    assert (
        tally((coco.cats[a["category_id"]]["name"], a["source"], a["status"]) for a in found)
        == SURE
    )
    assert (coco.anns[1]["bbox"], coco.annToMask(coco.anns[1]).sum()) == ([0, 0, 40, 60], 2400)
    assert len({a["object_id"] for a in found}) == 3
    assert coco.imgs[1]["possible"] == ["wall"]
    every = COCO(export("coco", "all.json", include=["suggested"]))
    assert [every.annToMask(a).sum() for a in every.anns.values()] == [2400] * 8


def test_yolo(export):
    from supervision import DetectionDataset

    folder, boxes = export("yolo", "yolo", partly_checked=True), []
    for split in ("train", "val"):
        paths = (folder / "images" / split, folder / "labels" / split, folder / "data.yaml")
        for _, _, found in DetectionDataset.from_yolo(*map(str, paths)):
            boxes += found.xyxy.round().tolist()
    assert boxes == [[0, 0, 40, 60]] * 4
    details = json.loads((folder / "boxes.json").read_text()).values()
    assert sorted(box["source"] for own in details for box in own) == ["model"] * 2 + ["person"] * 2
    assert set(load_dataset(folder).classes) == {"lotus", FORMULA}


def test_yolo_takes_only_photos_that_were_checked_whole(export, caplog):
    folder = export("yolo", "yolo")
    ((box,),) = json.loads((folder / "boxes.json").read_text()).values()
    assert box["photo"] == "east/house 2/a.png"
    assert "Left out: 3 of the photos" in caplog.text
    assert "val: images/train" in (folder / "data.yaml").read_text(encoding="utf-8")
    with pytest.raises(SurveyError, match="unchecked suggestions"):
        export("yolo", "west", place="西")


def test_a_full_disk_stops_the_workbook_in_one_line(export, surveyed, tmp_path):
    pytest.importorskip("resource")
    code = (
        "import resource, sys; from heritage_survey.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)); sys.exit(main())"
    )
    options = ["export", surveyed, "--format", "xlsx", "-o", tmp_path / "a.xlsx"]
    done = subprocess.run([sys.executable, "-Bc", code, *options], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert "a.xlsx: cannot be written" in done.stderr


def test_class_folders(export):
    from torchvision.datasets import ImageFolder

    folder = export("folders", "crops")
    assert (len(ImageFolder(folder / "train")), (folder / "val").exists()) == (4, False)
    assert "too few buildings to split" in (folder / "about.txt").read_text()
    whole = export("folders", "lotuses", place="east")
    assert [ImageFolder(whole / split).classes for split in ("train", "val")] == [["lotus"]] * 2
    rows = table(folder / "labels.csv")
    assert tally((r["label"].lstrip("'"), r["source"], r["status"]) for r in rows) == SURE


def test_csv(export):
    rows = table(export("csv", "all.csv", language="zh"))
    assert (len(rows), rows[0]["name"], rows[0]["level_house"]) == (8, "莲花", "house 1")
    (own,) = (row for row in rows if row["status"] == "corrected")
    assert (own["label"], own["model_label"], own["source"]) == (f"'{FORMULA}", "bat", "person")


def test_the_workbook_counts_objects_by_place(export):
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_path(export("xlsx", "all.xlsx"))
    header, *rows = book.get_sheet_by_name("Motifs by place").to_python()
    assert header[1:] == ["Lotus", FORMULA, "Total"]
    assert {row[0]: [row[2], row[1]] for row in rows} == {
        "east": [0, 2],
        "east/house 1": ["", 1],  # A model accepted its lotus, and nobody has checked it.
        "east/house 2": [0, 1],
        "西": [1, 0],
        "西/house 1": [1, 0],
        "西/house 2": [0, 0],
        "Total": [1, 2],
    }
    assert len(book.get_sheet_by_name("Findings").to_python()) == 1 + 8


def test_geojson(export):
    import pyogrio

    with pytest.raises(SettingsError, match="--positions"):
        export("geojson", "map.geojson")
    info = pyogrio.read_info(export("geojson", "map.geojson", positions=True))
    assert (info["features"], info["total_bounds"][:2]) == (8, (108.75, 34.25))
    assert {"source", "status", "label"} <= set(info["fields"])
    rounded = pyogrio.read_info(export("geojson", "far.geojson", positions=True, decimals=0))
    assert rounded["total_bounds"][:2] == (109, 34)


@pytest.mark.network
def test_iiif_is_valid(export):
    """In an environment of its own, because iiif-prezi3 holds Pillow back."""
    folder = export("iiif", "iiif", positions=True)
    code = (
        "import sys, json, iiif_prezi3; m = iiif_prezi3.Manifest(**json.load(sys.stdin.buffer));"
        "print(sum(len(page.items) for c in m.items for page in c.annotations or ()))"
    )
    if not shutil.which("uv"):
        pytest.skip("uv is not on PATH")
    command = [
        "uv",
        "run",
        "--isolated",
        "--no-project",
        "--with",
        "iiif-prezi3",
        "python",
        "-c",
        code,
    ]
    shown = subprocess.check_output(command, input=(folder / "manifest.json").read_bytes())
    assert shown.strip() == b"8"


def test_iiif_points_at_its_pictures_and_boxes(export):
    folder = export("iiif", "iiif")
    canvas = json.loads((folder / "manifest.json").read_bytes())["items"][0]
    url = canvas["items"][0]["items"][0]["body"]["id"]
    assert (folder / url.removeprefix("https://example.org/%E8%B0%83%E6%9F%A5%201/")).is_file()
    annotation = canvas["annotations"][0]["items"][0]
    assert annotation["target"]["selector"]["value"] == "xywh=0,0,40,60"
    assert [x["value"] for x in annotation["body"]] == [
        "Lotus",
        "status: accepted",
        "source: model",
        "object: 1",
    ]


@pytest.mark.parametrize("format", sorted(set(FORMATS) - {"geojson"}))
def test_no_position_or_path_unless_asked(export, format, tmp_path):
    output = export(format, "output")
    for path in [output] if output.is_file() else (p for p in output.rglob("*") if p.is_file()):
        assert not any(text.encode() in path.read_bytes() for text in ("108.75", str(tmp_path)))
    assert output.is_file() or not any(load_photo(p).position for p in find_photos(output))


def test_moved_and_changed_photos_are_named(export, photos, surveyed, tmp_path, capsys):
    with pytest.raises(OutputError, match="into the input"):
        export("csv", "photos/all.csv")
    moved = photos.rename(tmp_path / "card")
    command = ["export", str(surveyed), "--format", "yolo", "-o", str(tmp_path / "yolo")]
    assert main(command) == 2
    assert "--photos" in capsys.readouterr().err
    assert main([*command, "--photos", str(moved)]) == 0
    shutil.copy(moved / "西/house 2/a.png", moved / "east/house 2/a.png")
    with pytest.raises(SurveyError, match="has changed"):
        export("folders", "crops", photos=moved)


@pytest.mark.parametrize(
    ("format", "name"),
    [("csv", "t.xlsx"), ("xlsx", "t.CSV"), ("coco", "t.html"), ("yolo", "t.json")],
)
def test_another_formats_suffix_is_refused(surveyed, tmp_path, capsys, format, name):
    assert main(["export", str(surveyed), "--format", format, "-o", str(tmp_path / name)]) == 2
    assert "or use --format" in capsys.readouterr().err
    assert not (tmp_path / name).exists()
