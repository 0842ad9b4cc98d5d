"""Predictions as other programs and libraries give them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from heritage_core import DatasetError, Finding, Findings, load_dataset, write_coco
from heritage_eval import (
    BoxScores,
    ClassScores,
    Estimate,
    score_box_file,
    score_boxes,
    score_class_file,
    score_classes,
)
from heritage_eval.cli import main

LINE, XYWH, XYXY = "0.5 0.5 0.2 0.5", [40, 20, 20, 40], [40, 20, 60, 60]
ARCH = Finding(region=XYXY, kind="motif", label="arch", score=0.9, status="suggested", model="m")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))
    return path


@pytest.fixture
def yolo(save):
    """In val, 007 shows a door (class 0) and wall an arch. Train has a photo called wall too."""
    for name, number in (("val/007", 0), ("val/wall", 1), ("train/wall", 0)):
        root = save(f"images/{name}.png", Image.new("RGB", (100, 80)))
        write(root / f"labels/{name}.txt", f"{number} {LINE}")
    write(root / "data.yaml", "train: images/train\nval: images/val\nnames: [door, arch]")
    return root


def result(image, number, **more):
    return {"image_id": image, "category_id": number, "bbox": XYWH, "score": 0.9} | more


RESULTS = {
    "ultralytics": {
        "predictions.json": [
            result(7, 1, file_name="007.png"),
            result("wall", 2, file_name="wall.png"),
        ]
    },
    "older ultralytics": {"predictions.json": [result(7, 0), result("wall", 1)]},
    "text files": {"labels/007.txt": f"0 {LINE} 0.9", "labels/wall.txt": f"1 {LINE} 0.8"},
    "table": {
        "b.csv": "image,class,name,x1,y1,x2,y2,conf\n"
        "007.png,0,door,40,20,60,60,0.9\nwall,1,Arch,40,20,60,60,0.8"
    },
    "table of fractions": {
        "b.csv": f"file cls cx cy w h\n007 0 {LINE}\nwall 1 {LINE}".replace(" ", ",")
    },
}


@pytest.mark.parametrize("form", RESULTS)
@pytest.mark.parametrize("as_coco", [False, True])
def test_perfect_results_score_one_against_any_truth(yolo, tmp_path, form, as_coco):
    truth = load_dataset(yolo).subset("val")
    if as_coco:
        write_coco(truth, tmp_path / "coco")
        truth = load_dataset(tmp_path / "coco")
    [path, *_] = [write(tmp_path / "run" / name, text) for name, text in RESULTS[form].items()]
    scores = score_box_file(truth, path if path.suffix == ".csv" else tmp_path / "run")
    assert (scores.ap50, scores.precision, scores.recall) == (pytest.approx(1), 1, 1)


def test_numbers_need_the_models_classes_if_the_truth_has_no_order(yolo, tmp_path, capsys):
    rows = "image,label,xmin,ymin,xmax,ymax\nval/007,door,40,20,60,60\nval/wall,arch,40,20,60,60"
    truth = write(tmp_path / "truth.csv", rows)
    command = ["boxes", str(truth), str(yolo / "labels/val"), "--photos", str(yolo / "images")]
    assert (main(command), "--classes" in capsys.readouterr().err) == (2, True)
    assert main([*command, "--classes", str(yolo / "data.yaml"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["recall"]["value"] == 1


def test_x_and_y_are_not_guessed_to_be_a_corner_or_a_centre(yolo, tmp_path):
    table = write(tmp_path / "b.csv", "image,label,x,y,w,h\n007,door,40,20,20,40")
    with pytest.raises(DatasetError, match="x_center"):
        score_box_file(yolo, table)


@pytest.fixture
def classes(tmp_path):
    rows = "image,label,split\ntrain/a.png,bat,train\ntest/a.png,bat,test\ntest/b.png,deer,test"
    return load_dataset(write(tmp_path / "truth.csv", rows), need_photos=False).subset("test")


def test_a_true_column_is_not_taken_for_the_predictions(classes, tmp_path):
    rows = "image,label,{}\n/x/train/a.png,bat,deer\ntest/a.png,bat,bat\nb.png,deer,bat"
    assert (
        score_class_file(classes, write(tmp_path / "p.csv", rows.format("Pred Label"))).accuracy
        == 0.5
    )
    table = write(tmp_path / "p.csv", rows.format("resnet"))
    with pytest.raises(DatasetError, match="--predictions-column resnet"):
        score_class_file(classes, table)
    assert score_class_file(classes, table, column="resnet").accuracy == 0.5


def test_audit_names_the_leaking_files(picture, save, capsys):
    for name, seed in (("train/bat/one", 0), ("test/bat/copy", 0), ("train/deer/other", 1)):
        root = save(f"{name}.png", picture(seed))
    main(["audit", str(root)])
    shown = capsys.readouterr().out
    assert ("train/bat/one.png" in shown, "test/bat/copy.png" in shown, "other.png" in shown) == (
        True,
        True,
        False,
    )


def test_numbers_matrices_and_findings_score_as_names_do(classes):
    names, matrix = ["deer", "bat"], np.array([[0.2, 0.8], [0.4, 0.6]], np.float32)
    plain = score_classes(["bat", "deer"], ["bat", "bat"], classes=names)
    assert score_classes(np.array([1, 0]), np.array([1.0, 1.0]), classes=names) == plain
    scored = score_classes(classes, matrix, classes=names)
    assert (scored.classes, scored.coverage.threshold) == (plain.classes, pytest.approx([0.8, 0.6]))
    assert score_classes([1, 0], np.log(matrix), classes=names) == plain
    assert list(score_classes([10, 2], [10, 3]).classes) == ["2", "3", "10"]
    findings = [
        replace(ARCH, label="bat"),
        replace(ARCH, label="deer", status="rejected", reason="unfamiliar"),
    ]
    assert score_classes(classes, Findings(findings)).rejected == 1


def test_dicts_and_findings_score_as_annotations_do(yolo):
    true = [
        {"boxes": np.array([XYXY]), "labels": np.array([3])},
        {"boxes": np.zeros((0, 4)), "labels": []},
    ]
    said = [{"boxes": [XYXY], "labels": [3], "scores": [score]} for score in (0.9, 0.2)]
    scores = score_boxes(true, said, classes={3: "arch"})
    assert (scores.precision, scores.classes["arch"].ap50) == (0.5, pytest.approx(1))
    doubted = replace(ARCH, label="door", score=0.1, status="rejected", reason="low_confidence")
    scores = score_boxes(load_dataset(yolo).subset("val"), [Findings([doubted]), Findings([ARCH])])
    assert (scores.recall, scores.ap50) == (0.5, pytest.approx(1))


@pytest.mark.parametrize(
    ("call", "right"),
    [
        (lambda: score_classes(["a", "b"], np.eye(2)), "classes="),
        (lambda: score_classes([0, 1], [0.2, 0.9]), "matrix of pictures × classes"),
        (lambda: score_classes([0, 1], np.eye(2), classes=["a", "b", "c"]), "2 columns for 3"),
        (lambda: score_class_file(["a"], "p.csv"), "a Dataset, a folder or a file"),
        (lambda: score_classes("labels.csv", ["a"]), "a list, an array, a tensor or a Series"),
        (lambda: score_classes(["a", float("nan")], ["a", "a"]), "true label 1 is missing"),
        (lambda: score_boxes([[ARCH]], [np.array([XYXY])]), "Findings, a list of Annotation"),
        (lambda: score_boxes([[ARCH]], Findings([ARCH])), "an item for each photo"),
        (lambda: score_boxes([[ARCH]], [{"boxes": [XYWH], "labels": ["arch"]}]), "x1 ≤ x2"),
        (lambda: score_boxes([[ARCH]], [{"boxes": [XYXY], "labels": [1]}]), "classes="),
    ],
)
def test_a_wrong_type_names_the_right_ones(call, right):
    with pytest.raises(DatasetError, match=right):
        call()


@given(st.floats(0, 1), st.floats(0.01, 1))
def test_an_estimate_works_as_its_value(value, other):
    score = Estimate(value, 0, 1)
    assert (score > other, other >= score, score == other) == (
        value > other,
        other >= value,
        value == other,
    )
    assert (1 - score, score / other, np.mean([score, score])) == (1 - value, value / other, value)
    assert (f"{score:.3f}", f"{score}", round(score, 2)) == (
        f"{value:.3f}",
        str(score),
        round(value, 2),
    )


def test_scores_show_become_a_table_and_are_saved(tmp_path):
    named = score_classes(["<b>", "c"], ["<b>", "<b>"], scores=[0.9, 0.6], families={"c": "f"})
    for scores, kind in ((named, ClassScores), (score_boxes([[ARCH]], [[ARCH]]), BoxScores)):
        scores.save(tmp_path / "scores.json")
        loaded = kind.load(tmp_path / "scores.json")
        assert (loaded, loaded.report().data) == (scores, scores.report().data)
        assert scores.to_rows()[0]["recall"] == 1
    assert ("<b>" in (page := named._repr_html_()), "<td>&lt;b&gt;</td>" in page) == (False, True)
    with pytest.raises(DatasetError, match="saved ClassScores"):
        ClassScores.load(tmp_path / "scores.json")


@pytest.fixture
def coco(yolo, tmp_path):
    write_coco(load_dataset(yolo).subset("val"), tmp_path / "coco")
    return load_dataset(tmp_path / "coco")


@pytest.mark.parametrize(
    "files",
    [
        {"007.txt": f"1 {LINE} 0.9", "wall.txt": f"0 {LINE} 0.8"},
        {
            "predictions.json": [
                result(7, 2, file_name="007.png"),
                result("wall", 1, file_name="wall.png"),
            ]
        },
    ],
)
def test_a_model_with_another_order_of_classes_gets_no_score_until_it_is_given(
    coco, tmp_path, files
):
    for name, text in files.items():
        write(tmp_path / "run" / name, text)
    with pytest.raises(DatasetError, match=r"do not show that .*--classes"):
        score_box_file(coco, tmp_path / "run")
    assert score_box_file(coco, tmp_path / "run", classes=["arch", "door"]).recall == 1


def test_ids_that_could_start_at_0_or_1_are_scored_only_if_the_boxes_show_which(yolo, tmp_path):
    truth = load_dataset(yolo).subset("val")
    assert score_box_file(truth, write(tmp_path / "p.json", [result(7, 1)])).precision == 1
    with pytest.raises(DatasetError, match="numbered from 1"):
        score_box_file(truth, write(tmp_path / "p.json", [result("wall", 1)]))
    rows = "image,label,x1,y1,x2,y2\n007,1,40,20,60,60"
    with pytest.raises(DatasetError, match="numbered from 0"):
        score_box_file(truth, write(tmp_path / "p.csv", rows))
    assert (
        score_box_file(truth, write(tmp_path / "p.csv", f"{rows}\nwall,2.0,40,20,60,60")).recall
        == 1
    )
    with pytest.raises(DatasetError, match="row 3: the model has no class 5"):
        score_box_file(truth, write(tmp_path / "p.csv", f"{rows}\nwall,5,40,20,60,60"))


def test_oriented_and_tracked_results_score_and_a_null_id_is_named(yolo, tmp_path):
    truth = load_dataset(yolo).subset("val")
    oriented = {"image_id": "wall", "category_id": 2, "poly": [50, 20, 60, 40, 50, 60, 40, 40]}
    assert score_box_file(truth, write(tmp_path / "p.json", [oriented])).precision == 1
    write(tmp_path / "run/007.txt", f"0 {LINE} 0.9 1")
    write(tmp_path / "run/wall.txt", f"1 {LINE} 0.9 2")
    assert score_box_file(truth, tmp_path / "run").recall == 1
    with pytest.raises(DatasetError, match="image_id is null"):
        score_box_file(truth, write(tmp_path / "p.json", [result(None, 1)]))


def test_class_numbers_from_another_start_or_in_another_order_get_no_score(tmp_path):
    with pytest.raises(DatasetError, match="another start"):
        score_classes([1, 2, 3], [0, 1, 2])
    assert score_classes([1, 2, 3], [0, 1, 2], classes=range(4)).accuracy == 0
    rows = "image,label\n" + "".join(f"{n}.png,{n}\n" for n in range(11))
    truth = load_dataset(write(tmp_path / "truth.csv", rows), need_photos=False)
    with pytest.raises(DatasetError, match="10 before 2"):
        score_classes(truth, np.eye(11))
    assert score_classes(truth, np.eye(11), classes=[x.label for x in truth]).accuracy == 1
