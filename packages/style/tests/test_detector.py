import json
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from heritage_core import (
    Annotation,
    Box,
    Finder,
    Identified,
    PhotoError,
    PictureClassifier,
    box_iou,
    check_model,
    load_dataset,
)
from heritage_encoders.graphs import open_session
from heritage_eval import score_boxes
from heritage_eval.metrics import IN_CROWD
from heritage_style import DetectionSettings, StyleDetector, evaluate_style
from heritage_style.cli import main
from heritage_style.network.predictor import Detections
from heritage_style.training.calibration import true_classes


@pytest.fixture(scope="module")
def unseen(make_scenes, tmp_path_factory):
    return load_dataset(make_scenes(tmp_path_factory.mktemp("unseen") / "photos", 12, seed=1))


def test_it_finds_unseen_objects_and_accepts_some(model, unseen):
    detector = StyleDetector.load(model)
    found = {s.name: detector.find(s.load()) for s in unseen}
    boxes = {n: [Annotation(f.label, f.box, f.score) for f in x.kept()] for n, x in found.items()}
    assert score_boxes(unseen, boxes).f1.value > 0.7
    assert any(findings.accepted() for findings in found.values())
    assert {(f.kind, f.family) for x in found.values() for f in x} == {("style", "building")}
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda s: detector.find(s.path), unseen)) == list(found.values())


def test_it_keeps_its_protocols(model):
    assert {Finder, PictureClassifier, Identified} <= set(check_model(StyleDetector.load(model)))


def test_removing_the_trained_attention_changes_the_outputs(model, unseen):
    detector, photo = StyleDetector.load(model, precision="fp32"), unseen.samples[0].load()
    before = detector.rank(photo)
    del detector.predictor.network.attention["9"]
    assert np.abs(np.subtract(detector.rank(photo)[0].box, before[0].box)).max() > 1e-3


def test_with_few_validation_photos_a_distant_box_is_suggested(model, unseen):
    detector, photo = StyleDetector.load(model), unseen.samples[0].load()
    found = detector.predictor.detect(photo.pixels, 0.5, 0.5)
    predictions, gate = detector.head.predict(found.vectors, found.logits), detector.head.gate
    distant = replace(predictions, distances=np.full(len(found.boxes), 1.05 * gate.near))
    assert {judgement.status for judgement in gate.judge(distant)} == {"suggested"}


def test_it_reloads_exactly_in_a_new_process(model, unseen):
    code = (
        "import sys, heritage_style as s\n"
        "print([(f.box, f.score) for f in s.StyleDetector.load(sys.argv[1]).find(sys.argv[2])])"
    )
    path = unseen.samples[0].path
    shown = subprocess.check_output([sys.executable, "-c", code, model, path], text=True)
    assert shown.strip() == str([(f.box, f.score) for f in StyleDetector.load(model).find(path)])
    suffixes = {path.suffix for path in model.rglob("*.*")}
    assert suffixes == {".json", ".html", ".csv", ".svg", ".safetensors"}


def test_tiles_find_small_things_once_each(model, unseen):
    samples = unseen.samples[:9]
    photo = np.vstack([np.hstack([s.load().pixels for s in samples[n::3]]) for n in range(3)])
    true = [
        a.box.shifted(96 * (n // 3), 96 * (n % 3))
        for n, sample in enumerate(samples)
        for a in sample.annotations
    ]

    def hits(tile):
        found = StyleDetector.load(model, DetectionSettings(tile=tile)).find(photo).kept()
        return (box_iou(true, [f.box for f in found]) > 0.6).sum(1)

    assert (hits(None) == 1).mean() >= 0.6 > (hits(0) > 0).mean()
    with pytest.raises(PhotoError, match="limit"):
        StyleDetector.load(model).find(np.zeros((4000, 4000, 3), np.uint8))


def test_other_suppression_than_the_calibrated_accepts_nothing(model, unseen):
    detector = StyleDetector.load(model, DetectionSettings(confidence=0.15, nms=0.45))
    found = [f for sample in unseen for f in detector.find(sample.path)]
    assert {f.status for f in found} == {"suggested"}


def test_a_second_box_on_an_object_is_wrong():
    boxes = np.array([[0, 0, 10, 10], [0, 0, 10, 9], [1, 0, 10, 10], [21, 21, 25, 25]], float)
    logits = np.array([[3, 0, 0], [2, 0, 0], [0, 1, 0], [1, 0, 0]], np.float32)
    truth = [Annotation("a", Box(0, 0, 10, 10)), Annotation("a", Box(20, 20, 40, 40), crowd=True)]
    found = true_classes(Detections(boxes, logits, logits), truth, {"a": 0, "b": 1})
    assert found.tolist() == [0, 2, 2, IN_CROWD]


def test_the_commands_skip_a_broken_photo(model, unseen, tmp_path, capsys):
    (tmp_path / "photos").mkdir()
    Image.open(unseen.samples[0].path).save(tmp_path / "photos/殿.png")
    (tmp_path / "photos/broken.jpg").write_bytes(b"not a picture")
    pictures = "--pictures", str(tmp_path / "drawn")
    common = [str(tmp_path / "photos"), "--model", str(model), "-o"]
    assert main(["detect", *common, str(tmp_path / "found.json"), *pictures]) == 1
    assert [path.name for path in (tmp_path / "drawn").glob("*.jpg")] == ["殿.png.jpg"]
    assert "skipped broken.jpg" in capsys.readouterr().err
    document = json.loads((tmp_path / "found.json").read_text())
    assert [image["file_name"] for image in document["images"]] == ["殿.png"]
    assert {"score", "status", "bbox"} <= document["annotations"][0].keys()
    assert main(["classify", *common, str(tmp_path / "labels.csv")]) == 1
    row = (tmp_path / "labels.csv").read_text("utf-8-sig").splitlines()[1].split(",")
    assert row[1] in unseen.samples[0].labels


def test_a_pickled_detector_finds_the_same_in_a_batch(model, unseen):
    detector, paths = StyleDetector.load(model), [sample.path for sample in unseen.samples[:3]]
    copy = pickle.loads(pickle.dumps(detector))
    assert copy.find_all(paths) == list(map(detector.find, paths))
    assert copy.predict_all(paths) == list(map(detector.predict, paths))


def test_evaluation_shows_what_was_mislabelled_and_missed(model, unseen, tmp_path, capsys):
    assert main(["evaluate", str(model), str(unseen.root), "-o", str(tmp_path)]) == 0
    assert "these scores are too good" in capsys.readouterr().out
    assert json.loads((tmp_path / "report.json").read_text())["f1"]["value"] > 0.7
    ghost, sample = Annotation("tang", Box(0, 0, 96, 96)), unseen.samples[0]
    wrong = [ghost, *(replace(a, label="hut") for a in sample.annotations)]
    data = replace(unseen, classes=("tang", "hut"), samples=(replace(sample, annotations=wrong),))
    evaluation = evaluate_style(model, data)
    assert ("hut", sample.annotations[0].label) in {(m.true, m.said) for m in evaluation.mistakes}
    assert ("(nothing)", ghost.box) in [(m.said, m.box) for m in evaluation.mistakes]
    assert "The largest objects missed" in evaluation.report.to_html()


def test_the_onnx_file_finds_the_same_at_any_size(model, unseen, tmp_path, monkeypatch, capsys):
    assert main(["export", str(model), "-o", str(tmp_path / "halls.onnx")]) == 0
    session = open_session((tmp_path / "halls.onnx").read_bytes())
    detector = StyleDetector.load(model, DetectionSettings(tile=0), precision="fp32")
    sizes, statuses = [(96, 96), (130, 111), (70, 200), (300, 90)] * 3, set()
    photos = [Image.open(s.path).resize(size) for s, size in zip(unseen, sizes, strict=True)]
    for photo in map(np.asarray, [*photos, Image.new("RGB", (90, 1), "grey")]):
        boxes, labels, scores, states = session.run(None, {"picture": photo})
        ours = detector.find(photo).kept()
        assert list(zip(labels, states, strict=True)) == [(f.label, f.status) for f in ours]
        assert scores.tolist() == pytest.approx([f.score for f in ours], abs=0.02)
        assert boxes == pytest.approx(np.reshape([f.box for f in ours], (-1, 4)), abs=0.5)
        statuses.update(states)
    assert "accepted" in statuses

    monkeypatch.chdir(tmp_path)
    photos[0].save("hall.jpg", quality=95)
    page = (Path(__file__).parents[3] / "docs/style.md").read_text(encoding="utf-8")
    exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], {})
    assert f"] {detector.predict('hall.jpg').label} 0." in capsys.readouterr().out
