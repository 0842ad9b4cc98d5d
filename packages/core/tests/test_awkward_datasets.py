import json

import pytest

from heritage_core import DatasetError, load_dataset, write_class_folders


@pytest.fixture
def expected(awkward_inputs):
    return json.loads((awkward_inputs / "expected.json").read_bytes())


@pytest.mark.parametrize(
    ("path", "encoding", "key"),
    [
        ("class-folders", None, "labels"),
        ("same-stem/labels.csv", None, "labels"),
        ("unicode-names", None, "labels"),
        ("csv-from-excel/utf8_bom.csv", None, "labels"),
        ("csv-from-excel/cp1254.csv", "cp1254", "labels"),
        ("csv-from-excel/gbk.csv", "gbk", "labels_gbk"),
        ("xlsx-title-rows", None, "labels"),
    ],
)
def test_classes(awkward_inputs, expected, tmp_path, path, encoding, key):
    right = expected[path.split("/")[0]]
    dataset = load_dataset(awkward_inputs / path, encoding=encoding)
    assert {sample.name: sample.label for sample in dataset} == right[key]
    assert list(dataset.classes) == sorted(set(right[key].values()))
    assert list(dataset.unlabelled) == right.get("unlabelled", [])
    write_class_folders(dataset, tmp_path / "copy")
    assert len(load_dataset(tmp_path / "copy")) == len(dataset)


def test_decimal_commas(awkward_inputs):
    dataset = load_dataset(awkward_inputs / "csv-from-excel/utf8_bom.csv")
    assert [sample.number("width_mm") for sample in dataset] == [1.5, 12.25, 0]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("same-stem/labels_ambiguous.csv", "matches both east/001.jpg and west/001.jpg"),
        ("csv-from-excel/gbk.csv", "gbk.csv: its encoding"),
        ("csv-from-excel/cp1254.csv", "cp1254.csv: its encoding"),
    ],
)
def test_errors(awkward_inputs, path, cause):
    with pytest.raises(DatasetError, match=cause):
        load_dataset(awkward_inputs / path)


@pytest.mark.parametrize(
    ("path", "note"),
    [
        ("coco-sparse-ids/sparse.json", ""),
        ("coco-sparse-ids/string_ids.json", ""),
        ("labelme-windows", ""),
        ("labelme-windows/annotations/gate.json", ""),
        ("yolo-mixed-rows", "images/y3.jpg: it has no label file"),
        ("voc-past-edge", "arch at [120, 10, 150, 40], which lies outside"),
    ],
)
def test_boxes(awkward_inputs, expected, path, note):
    right = expected[path.split("/")[0]]
    dataset = load_dataset(awkward_inputs / path)
    found = {
        s.name: [[a.label, *(round(x, 2) for x in a.box)] for a in s.annotations] for s in dataset
    }
    assert found == right["boxes"]
    assert set(dataset.classes) >= set(right.get("classes", ()))
    assert [note in text for text in dataset.notes] == [True] * bool(note)


def test_a_roboflow_export(awkward_inputs):
    dataset = load_dataset(awkward_inputs / "roboflow-split-leak")
    assert [sample.split for sample in dataset] == ["test", "train", "train", "train", "val"]
    assert {tuple(map(round, s.annotations[0].box)) for s in dataset} == {(40, 20, 60, 60)}


@pytest.mark.parametrize(
    ("name", "form", "sizes"),
    [
        ("facades", "coco", [217, 38, 46]),
        ("damage", "table", [1775, 295, 277]),
        ("elements", "folders", [2000, 691]),
    ],
)
def test_real_sets(real_data, name, form, sizes):
    dataset = load_dataset(real_data / name)
    assert (dataset.format, [len(dataset.subset(s)) for s in dataset.splits]) == (form, sizes)
