"""Training on photos with boxes, where red squares are roses and blue ones gates."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from heritage_core import (
    Annotation,
    Box,
    CocoWriter,
    DatasetError,
    Label,
    Region,
    Sample,
    Status,
    StoredRegions,
    Taxonomy,
    box_iou,
    load_dataset,
    load_photo,
)
from heritage_eval import judge_findings
from heritage_motif import (
    TRAINING_PRESETS,
    MotifRecognizer,
    TrainingSettings,
    Tuning,
    compare_motifs,
    train_motifs,
)
from heritage_motif.cli import main
from heritage_motif.training.mining import non_motifs

SMALL = TrainingSettings(patches=200)
ENCODER = "dinov2-small@42"
COLOURS = {"rose": (200, 40, 40), "gate": (40, 40, 200)}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Each object is proposed whole and in part, and so is each empty place."""
    root, random = tmp_path_factory.mktemp("scenes"), np.random.default_rng(0)
    proposals = CocoWriter()
    document = {"images": [], "annotations": []}
    document["categories"] = [{"id": name, "name": name} for name in COLOURS]
    for number in range(18):
        name = f"{'train' if number < 15 else 'test'}/{number}.png"
        blotches = random.normal(128, 12, (6, 30, 3)).astype(np.uint8)
        pixels, regions = np.array(Image.fromarray(blotches).resize((600, 60))), []
        for place, label in enumerate(random.permutation([*COLOURS, ""] * 4)):
            box = Box.from_xywh(10 + 49 * place, 15, 30, 30)
            regions += [Region(box, score=0.8), Region(box.padded(0, -10), score=0.9)]
            if label:
                pixels[15:45, box.x1 : box.x2] = random.normal(COLOURS[label], 8)
                record = {"image_id": number, "category_id": label, "bbox": box.xywh}
                document["annotations"].append(record)
        (root / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(root / "data" / name)
        document["images"].append({"id": number, "file_name": name})
        proposals.add_regions(load_photo(pixels, name=name), regions)
    (root / "data/annotations.json").write_text(json.dumps(document))
    proposals.save(root / "regions.json")
    return root


@pytest.fixture(scope="module")
def model(scenes, tiny_weights):
    regions = scenes / "regions.json"
    return train_motifs(
        scenes / "data",
        scenes / "model",
        replace(SMALL, target_error=0.2),
        regions=regions,
        weights=tiny_weights,
    ).model


def test_whole_objects_are_found_and_accepted(scenes, model):
    recognizer, regions = (
        MotifRecognizer.load(model),
        StoredRegions.read(scenes / "regions.json", scenes / "data"),
    )
    right, kept, accepted = 0, 0, 0
    for sample in load_dataset(scenes / "data").subset("test"):
        findings = recognizer.recognize(sample.load(), regions[sample.name]).kept()
        right += sum(judge_findings(sample, findings))
        kept, accepted = kept + len(findings), accepted + len(findings.accepted())
    assert right == kept >= 22
    assert accepted >= 12


def test_the_one_model_labels_close_ups_with_its_own_head(model):
    assert {path.name for path in model.iterdir() if path.is_dir()} == {"dense", "report-files"}
    recognizer = MotifRecognizer.load(model)
    for label, colour in COLOURS.items():
        found = recognizer.predict(np.full((30, 30, 3), colour, np.uint8))
        assert (found.label, found.model) == (label, recognizer.fingerprint)
        assert found.status is not Status.ACCEPTED


def test_no_regions_are_the_same_as_an_empty_list(scenes, model):
    recognizer, photo = MotifRecognizer.load(model), scenes / "data/test/15.png"
    assert recognizer.recognize(photo).kept() == recognizer.recognize(photo, []).kept()
    assert recognizer.recognize(photo).kept()


def test_a_named_encoder_learns_crops_and_accepts_no_proposal(scenes, tiny_weights, tmp_path):
    run = train_motifs(scenes / "data", tmp_path / "model", encoder=ENCODER, weights=tiny_weights)
    assert "--regions" in run.summary[-2]
    assert "names no buildings" in run.summary[-1]
    regions = StoredRegions.read(scenes / "regions.json", scenes / "data")["test/15.png"]
    findings = MotifRecognizer.load(run.model).recognize(scenes / "data/test/15.png", regions)
    assert {f.label for f in findings} == {"rose", "gate", "non_motif"}
    assert Status.ACCEPTED not in {f.status for f in findings}


def test_boxes_alone_teach_the_locator_and_a_taxonomy_adds_its_words(
    scenes, tiny_weights, tmp_path
):
    taxonomy = Taxonomy("mine", labels=tuple(map(Label, (*COLOURS, "bat"))))
    options = {"taxonomy": taxonomy, "weights": tiny_weights}
    run = train_motifs(
        scenes / "data", tmp_path / "model", TrainingSettings(patches=200), **options
    )
    recognizer, sample = MotifRecognizer.load(run.model), load_dataset(scenes / "data").samples[0]
    assert [label.id for label in recognizer.dense.labels] == ["rose", "gate", "bat", "unnamed"]
    findings = recognizer.recognize(sample.load(), [])
    assert sum(judge_findings(sample, findings.kept())) >= 6
    assert not findings.accepted()


def test_proposals_for_other_photos_are_refused(scenes, tmp_path):
    with pytest.raises(DatasetError, match="none of the training photos"):
        train_motifs(scenes / "data", tmp_path / "model", regions={"test/15.png": []})


def test_pseudo_labels_are_a_yolo_dataset(scenes, model, tmp_path):
    options = ["--regions", str(scenes / "regions.json"), "--model", str(model)]
    assert main(["pseudo-label", str(scenes / "data"), *options, "-o", str(tmp_path / "yolo")]) == 0
    made = load_dataset(tmp_path / "yolo")
    assert (made.format, made.classes, made.splits) == ("yolo", ("gate", "rose"), ("train", "val"))
    assert "Model-labelled" in (tmp_path / "yolo/data.yaml").read_text()
    truth = {sample.path.name: sample for sample in load_dataset(scenes / "data")}
    for sample in made:
        assert all(judge_findings(truth[sample.path.name], sample.annotations))


def test_compare_scores_each_variant_and_keeps_its_models(scenes, tiny_weights, tmp_path):
    paper = replace(TRAINING_PRESETS["paper"], encoder="dinov2-small@42", tuning=Tuning(epochs=1))
    linear = replace(TRAINING_PRESETS["linear"], encoder=ENCODER)
    recipes = {"paper": paper, "linear": linear, "default": SMALL}
    regions = dict.fromkeys(["default", "paper", "loose"], scenes / "regions.json")

    def compare():
        return compare_motifs(
            scenes / "data", tmp_path, recipes, regions=regions, weights=tiny_weights
        )

    report = compare().report
    f1 = {name: row["F1"]["value"] for name, row in report.data["models"].items()}
    assert len(f1) == 6
    assert f1["SAM and filtering"] == pytest.approx(2 * 8 / (8 + 24))
    assert f1["Default"] > max(0.9, f1["Loosened thresholds, linear head"])
    assert "Left out 'SAM only'" in report.to_text()
    written = (tmp_path / "paper/model.json").stat().st_mtime_ns
    assert compare().report.data == report.data
    assert (tmp_path / "paper/model.json").stat().st_mtime_ns == written


boxes = st.builds(Box.from_xywh, *[st.integers(0, 80)] * 2, *[st.integers(5, 60)] * 2)


@given(st.lists(boxes, max_size=4), st.lists(boxes, max_size=8))
def test_mined_regions_are_clear_of_true_boxes_and_crowds(true, proposed):
    crowd = Annotation("x", Box(0, 0, 40, 40), crowd=True)
    sample = Sample(name="a", annotations=(crowd, *(Annotation("x", box) for box in true)))
    far = Box(500, 500, 520, 520)
    mined = [
        r.box for r in non_motifs(sample, list(map(Region, [*proposed, far, Box(1, 1, 9, 9)])))
    ]
    assert far in mined
    assert Box(1, 1, 9, 9) not in mined
    assert box_iou(mined, true).max(initial=0) < 0.1
