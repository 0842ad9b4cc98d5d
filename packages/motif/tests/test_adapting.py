"""The one detector: as shipped, adapted to boxes or crops, and loaded. Its encoders are random."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from heritage_core import (
    Finder,
    FunctionClassifier,
    FunctionProposer,
    Kind,
    Label,
    SettingsError,
    Taxonomy,
    check_model,
    load_dataset,
)
from heritage_encoders.runtime import NETWORKS
from heritage_eval import judge_findings
from heritage_motif import MotifRecognizer, TrainingSettings, evaluate_motifs, train_motifs
from heritage_motif.cli import main

SMALL = TrainingSettings(patches=100)
RED, BLUE = (190, 60, 60), (60, 60, 190)


@pytest.fixture(scope="module", autouse=True)
def _downloaded(tiny_weights, tmp_path_factory):
    """The stand-ins take the place of the downloaded encoders."""
    folder = tmp_path_factory.mktemp("weights")
    for name in ("dinov2-base", "siglip2-base"):
        shutil.copytree(tiny_weights[name], folder / NETWORKS[name].repository.replace("/", "--"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HERITAGE_WEIGHTS", str(folder))
        yield


@pytest.fixture(scope="module")
def boxes(make_scenes, tmp_path_factory):
    """Red blocks are a shipped label under its Chinese name, and blue ones a new label."""
    folder = make_scenes(tmp_path_factory.mktemp("boxes") / "data", 8)
    path = folder / "annotations.json"
    path.write_text(path.read_text().replace("tang", "\\u83b2\\u82b1").replace("japanese", "boss"))
    return load_dataset(folder)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*"))


def test_boxes_adapt_the_starter_and_it_keeps_its_other_labels(boxes, tmp_path):
    chinese = Taxonomy.load("chinese")
    mine = replace(chinese, id="mine", labels=(*chinese.labels, Label("boss")), base="chinese")
    regions = {sample.name: [*(a.box for a in sample.annotations)] for sample in boxes}
    run = train_motifs(boxes, tmp_path / "model", SMALL, taxonomy=mine)
    assert "adapted" in run.summary[0]
    assert size_of(run.model) < 8e6
    card = json.loads((run.model / "model.json").read_text(encoding="utf-8"))
    assert all(x["revision"] and x["sha256"] for x in card["preprocessing"]["encoders"]["dense"])

    proposer = FunctionProposer(lambda photo: regions[photo.name])
    model = MotifRecognizer.load(run.model, proposer=proposer)
    ids = {label.id for label in model.labels}
    assert {"莲花", "boss", "dragon", "tile_end", "unnamed"} <= ids
    assert "lotus" not in ids
    decoder = model.dense.decoder
    changed = {
        x.id for x in decoder.labels if decoder.correction.weights[:, decoder.columns[x.id]].any()
    }
    assert changed == {"莲花", "boss"}
    right = 0
    for sample, found in zip(boxes, model.find_all(x.load() for x in boxes), strict=True):
        right += sum(judge_findings(sample, found.where(lambda f: f.label == "boss")))
    assert right >= sum(sample.labels.count("boss") for sample in boxes) - 1
    assert evaluate_motifs(model, boxes).scores.recall.value >= right / 16


def test_crops_name_what_the_starter_finds(make_crops, tmp_path):
    crops = make_crops(tmp_path / "crops", {"lotus": (RED, 8), "bat": (BLUE, 8)})
    run = train_motifs(crops, tmp_path / "model", SMALL)
    assert size_of(run.model) < 8e6
    model, red = MotifRecognizer.load(run.model), np.full((48, 48, 3), RED, np.uint8)
    assert any(label.kind is Kind.COMPONENT for label in model.dense.labels)
    assert model.predict(red).label == "lotus"
    assert [label for label, _ in model.top_labels(red)] == ["lotus", "bat"]
    namer = model.dense.detectors[0].namer
    motifs = np.array([label.id for label in namer.labels])[namer.is_motif]
    assert motifs[namer.motif_logits(namer.words.encoder.embed([red])).argmax()] == "lotus"


def test_scratch_and_foreign_classes_adapt_nothing(make_crops, tiny_weights, tmp_path, caplog):
    weights = [f"--encoder-weights={name}={path}" for name, path in tiny_weights.items()]
    for name, options in (("bat", ["--scratch"]), ("gargoyle grotesque", [])):
        crops = make_crops(tmp_path / name, {"lotus": (RED, 3), name: (BLUE, 3)})
        assert main(["train", str(crops), "-o", f"{crops}-model", *options, *weights]) == 0
        assert MotifRecognizer.load(f"{crops}-model").dense is None
        assert ("no shipped taxonomy has 'gargoyle grotesque'" in caplog.text) == (not options)


def test_a_model_on_local_encoders_holds_them(make_crops, tiny_weights, tmp_path, monkeypatch):
    crops = make_crops(tmp_path / "crops", {"lotus": (RED, 3), "bat": (BLUE, 3)})
    run = train_motifs(crops, tmp_path / "model", SMALL, weights=tiny_weights)
    monkeypatch.delenv("HERITAGE_WEIGHTS")
    model = MotifRecognizer.load(run.model)
    assert model.dense.features.dino.folder.is_relative_to(run.model)
    assert model.dense.features.encoder.parts == model.classifier.encoder.parts
    assert len(list(run.model.rglob("model.safetensors"))) == 2
    assert not list(run.model.rglob("tokenizer.json"))
    assert model.predict(np.full((48, 48, 3), RED, np.uint8)).label == "lotus"


def test_the_starter_is_a_finder_with_a_least_score(boxes):
    model = MotifRecognizer(taxonomy="chinese", device="cpu", precision="fp32", cache=False)
    photo = boxes.samples[0].load()
    assert Finder in check_model(model)
    everything, surer = model.find(photo, min_score=0), model.find(photo, min_score=0.3)
    assert all(finding.score >= 0.3 for finding in surer)
    assert [(f.box, f.label, f.score) for f in surer] == [
        (f.box, f.label, f.score) for f in everything if f.score >= 0.3
    ]
    assert [*model.find(photo)] == sorted(model.recognize(photo).kept(), key=lambda f: -f.score)
    best = model.top_labels(photo, 4)
    assert [score for _, score in best] == sorted((score for _, score in best), reverse=True)
    assert (len(best), best[0][0]) == (4, model.predict(photo).label)


def test_a_least_score_holds_for_any_classifier_and_mistakes_are_named(boxes):
    lotus = FunctionClassifier(lambda crops: [[0.6, 0.4]] * len(crops), ["lotus", "bat"])
    model, photo = MotifRecognizer(lotus), boxes.samples[0].path
    assert [len(model.find(photo, score)) for score in (None, 0.5, 0.7)] == [1, 1, 0]
    with pytest.raises(SettingsError, match="between 0 and 1"):
        model.find(photo, 40)
    with pytest.raises(SettingsError, match=r"MotifRecognizer\.load"):
        MotifRecognizer("models/mine")
    with pytest.raises(SettingsError, match="shipped starters"):
        MotifRecognizer(lotus, taxonomy="chinese")
