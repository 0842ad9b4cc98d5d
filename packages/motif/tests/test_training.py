import json
import pickle
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from heritage_core import (
    DatasetError,
    Kind,
    Label,
    ModelCard,
    ModelError,
    OutputError,
    Reason,
    SettingsError,
    Status,
    classify_folder,
    load_dataset,
    load_photo,
)
from heritage_core.files import read_table
from heritage_encoders import EncoderLoader
from heritage_encoders.graphs import open_session
from heritage_eval.trust import Examples
from heritage_motif import (
    TRAINING_PRESETS,
    MotifRecognizer,
    TrainingSettings,
    Tuning,
    evaluate_motifs,
    train_motifs,
)
from heritage_motif.cli import main
from heritage_motif.training import fine_tuning, heads
from heritage_motif.training.classes import motif_labels

RED, GREEN, BLUE, GREY = (190, 60, 60), (60, 190, 60), (60, 60, 190), (128, 128, 128)
SMALL = TrainingSettings(encoder="dinov2-small")
PAPER = replace(
    TRAINING_PRESETS["paper"],
    encoder="resnet18@32",
    tuning=Tuning(epochs=3, learning_rate=1e-3, batch_size=8, share=1, warm_up=0),
)


@pytest.fixture(scope="module")
def train(tiny_weights):
    def run(data, output, settings=SMALL, **options):
        return train_motifs(data, output, settings, weights=tiny_weights, device="cpu", **options)

    return run


@pytest.fixture(scope="module")
def data(make_crops, tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    make_crops(root / "train", {"lotus": (RED, 40), "蝙蝠": (GREEN, 40), "non-motif": (GREY, 20)})
    make_crops(root / "test", {"lotus": (RED, 10), "蝙蝠": (GREEN, 10)}, seed=1)
    return root


@pytest.fixture(scope="module")
def model(train, data, tmp_path_factory):
    return train(data, tmp_path_factory.mktemp("models") / "model").model


def flat(colour):
    return np.full((48, 48, 3), colour, np.uint8)


def test_a_moved_model_labels_new_pictures(model, data, tmp_path):
    shutil.copytree(model, tmp_path / "moved")
    command = ["classify", str(data / "test"), "--model", str(tmp_path / "moved"), "--no-cache"]
    assert main([*command, "-o", str(tmp_path / "labels.csv")]) == 0
    rows = [row.cells for row in read_table(tmp_path / "labels.csv", ["image", "label"])]
    assert [row["label"] for row in rows] == [row["image"].split("/")[0] for row in rows]
    assert sum(row["status"] == "accepted" for row in rows) >= 14


def test_the_card_describes_the_model_and_names_no_path(model, data):
    card = ModelCard.load(model, "motif")
    assert [x.id for x in card.classes if x.background] == ["non-motif"]
    assert card.scores["close-ups"]["classes"]["lotus"]["examples"] == 40
    texts = [path for path in model.rglob("*.*") if path.suffix != ".safetensors"]
    assert {path.suffix for path in texts} == {".json", ".html", ".csv", ".svg"}
    for path in texts:
        assert data.name not in path.read_text("utf-8")
    assert [path.name for path in model.parent.iterdir()] == ["model"]


def test_background_and_strange_pictures_are_rejected(model):
    recognizer = MotifRecognizer.load(model)
    assert recognizer.classify(flat(GREY)).reason is Reason.BACKGROUND
    assert recognizer.classify(flat((255, 255, 0))).reason is Reason.UNFAMILIAR


def test_an_error_rate_on_close_ups_accepts_no_proposal(model, data):
    recognizer = MotifRecognizer.load(model)
    pictures = sorted((data / "test/lotus").iterdir())
    picture = next(p for p in pictures if recognizer.classify(p).status is Status.ACCEPTED)
    (found,) = recognizer.recognize(picture, [(0, 0, 48, 48)])
    assert (found.label, found.status) == ("lotus", Status.SUGGESTED)


def test_a_few_examples_accept_nothing_and_ask_for_more(train, make_crops, tmp_path):
    data = make_crops(tmp_path / "data", {"lotus": (RED, 5), "bat": (GREEN, 5)})
    run = train(data, tmp_path / "model")
    assert 45 <= int(re.search(r"Label about (\d+) more", run.summary[0])[1]) <= 120
    found = MotifRecognizer.load(run.model).classify(data / "bat/0-0.png")
    assert (found.label, found.status) == ("bat", Status.SUGGESTED)


def test_a_long_tail_falls_back_to_the_family(train, make_crops, tmp_path):
    """Within a family the classes look the same, and most have one or two examples."""
    for seed, (family, colour) in enumerate({"plant": RED, "animal": GREEN}.items()):
        classes = {f"{family} {n}": (colour, 12 if n < 2 else 1 + n % 2) for n in range(30)}
        make_crops(tmp_path / "data" / family, classes, seed)
    run = train(load_dataset(tmp_path / "data", levels="family/class"), tmp_path / "model")
    recognizer = MotifRecognizer.load(run.model)
    pictures = list(make_crops(tmp_path / "new", {"x": (RED, 10)}, seed=7).rglob("*.png"))
    accepted = [f for picture in pictures for f in recognizer.recognize(picture).accepted()]
    assert len(accepted) >= 7
    assert {(f.label, f.family) for f in accepted} == {("plant", "plant")}
    assert recognizer.classify(pictures[0]).label.startswith("plant ")
    classify_folder(tmp_path / "new", tmp_path / "labels.csv", recognizer)
    rows = [row.cells for row in read_table(tmp_path / "labels.csv", ["image", "label"])]
    pairs = [(row["family"], row["status"], row["family_status"]) for row in rows]
    assert pairs.count(("plant", "suggested", "accepted")) >= 7


def test_the_test_split_is_never_opened(train, data, model, tmp_path):
    shutil.copytree(data, tmp_path / "data")
    for path in (tmp_path / "data/test").rglob("*.png"):
        path.write_bytes(b"")
    run = train(tmp_path / "data", tmp_path / "model")
    assert run.skipped == {}
    assert (run.model / "model.json").read_bytes() == (model / "model.json").read_bytes()


def test_a_bad_picture_is_skipped_and_named(make_crops, tiny_weights, tmp_path, capsys):
    data = make_crops(tmp_path / "data", {"lotus": (RED, 4), "bat": (GREEN, 4)})
    (data / "bat/broken.jpg").write_bytes(b"\xff\xd8\xff")
    options = ["--encoder", "dinov2-small", "--encoder-weights", str(tiny_weights["dinov2-small"])]
    assert main(["train", str(data), "-o", str(tmp_path / "model"), *options]) == 1
    assert "skipped bat/broken.jpg" in capsys.readouterr().err
    assert (tmp_path / "model/model.json").exists()


def test_nothing_is_replaced_unasked(train, data, model, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(OutputError, match="neither a model nor empty"):
        train(data, tmp_path, overwrite=True)
    with pytest.raises(OutputError, match="into the input"):
        train(data, data / "model")
    shutil.copytree(model, tmp_path / "model")
    with pytest.raises(OutputError, match="--overwrite"):
        train(data, tmp_path / "model")
    train(data, tmp_path / "model", replace(SMALL, seed=3), overwrite=True)
    assert ModelCard.load(tmp_path / "model", "motif").seed == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "notes.txt"]


def test_one_class_is_not_enough(train, make_crops, tmp_path):
    with pytest.raises(DatasetError, match="two classes"):
        train(make_crops(tmp_path / "data", {"lotus": (RED, 4)}), tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99}, "upgrade"),
        ({"task": "damage"}, "a damage model"),
        ({"thresholds": {}}, "damaged"),
        ({"files": {"../model.json": ""}}, "missing or has changed"),
        ({"files": {"motifs/close-ups.safetensors": "0"}}, "missing or has changed"),
    ],
)
def test_a_wrong_model_is_named(model, tmp_path, change, message):
    shutil.copytree(model, tmp_path / "model")
    card = tmp_path / "model/model.json"
    card.write_text(json.dumps(json.loads(card.read_bytes()) | change))
    with pytest.raises(ModelError, match=message):
        MotifRecognizer.load(card.parent)


def test_classes_take_what_a_taxonomy_knows(make_crops, tmp_path):
    def labels(*names, **options):
        folder = make_crops(tmp_path / "-".join(names), dict.fromkeys(names, (RED, 1)))
        found, _ = motif_labels(load_dataset(folder), **options)
        return {label.id: (label.kind, label.family) for label in found}

    assert labels("Screen Wall", "lotus") == {
        "Screen Wall": (Kind.COMPONENT, labels("screen_wall")["screen_wall"][1]),
        "lotus": (Kind.MOTIF, "plant"),
    }
    assert labels("window", "zigzag", components=["Window"]) == {
        "window": (Kind.COMPONENT, None),
        "zigzag": (Kind.MOTIF, None),
    }
    with pytest.raises(DatasetError, match="'dor'"):
        labels("door", "x", components=["dor"])


@pytest.fixture(scope="module")
def two_kinds(make_crops, tmp_path_factory):
    classes = {"rose": (RED, 15), "gate": (BLUE, 15), "background": (GREY, 10)}
    return make_crops(tmp_path_factory.mktemp("two"), classes)


def test_the_papers_recipe_resumes_as_if_unbroken(train, two_kinds, tmp_path, monkeypatch):
    whole = train(two_kinds, tmp_path / "whole", PAPER, components=["gate"]).model
    recognizer = MotifRecognizer.load(whole)
    assert [x.id for x in recognizer.components.labels] == ["background", "gate"]
    assert (recognizer.settings.component_threshold, recognizer.settings.motif_threshold) == (
        0.85,
        0.8,
    )
    card = ModelCard.load(whole, "motif")
    curves = card.scores["fine-tuning of motifs"]
    assert curves["loss"][-1] < curves["loss"][0]
    assert curves["val_macro_f1"][curves["best_epoch"] - 1] == max(curves["val_macro_f1"])
    assert len(card.scores["motifs"]["sweep"]) == 20

    step, seen = fine_tuning.FineTuner._loss, []

    def dying(self, number):
        seen.append(number)
        if len(seen) == 5:
            raise KeyboardInterrupt
        return step(self, number)

    monkeypatch.setattr("heritage_learn.networks.optimising.SAVE_EVERY_SECONDS", 0)
    monkeypatch.setattr(fine_tuning.FineTuner, "_loss", dying)
    with pytest.raises(KeyboardInterrupt):
        train(two_kinds, tmp_path / "broken", PAPER, components=["gate"])
    assert not (tmp_path / "broken").exists()
    monkeypatch.setattr("heritage_learn.networks.optimising.SAVE_EVERY_SECONDS", 120)
    train(two_kinds, tmp_path / "broken", PAPER, components=["gate"])
    assert seen[:6] == [0, 1, 2, 3, 4, 4]
    assert ModelCard.load(tmp_path / "broken", "motif").files == card.files
    assert not (tmp_path / "broken.unfinished").exists()


def test_a_fine_tuned_network_is_calibrated_too(train, data, tiny_weights, tmp_path):
    settings = replace(SMALL, method="fine-tune", tuning=Tuning(epochs=1))
    model = train(data, tmp_path / "model", settings).model
    tuned = (model / "motifs/encoder-0/model.safetensors").read_bytes()
    assert tuned != (tiny_weights["dinov2-small"] / "model.safetensors").read_bytes()
    assert len({path.stat().st_mode for path in model.rglob("*.*")}) == 1
    assert ModelCard.load(model, "motif").scores["close-ups"]["held_out"] == 20
    assert MotifRecognizer.load(model).classify(data / "test/lotus/1-0.png").label == "lotus"


def test_unshipped_classes_join_two_encoders_and_try_the_class_names(train, make_crops, tmp_path):
    data = make_crops(tmp_path / "data", {"anchor": (RED, 5), "oar": (GREEN, 5)})
    card = ModelCard.load(train(data, tmp_path / "model", "default").model, "motif")
    assert [(x["name"], x["size"]) for x in card.preprocessing["encoders"]["motifs"]] == [
        ("facebook/dinov2-small", 56),
        ("google/siglip-base-patch16-224", 160),
    ]
    assert "linear, with the class names" in card.scores["close-ups"]["candidates"]


def test_class_names_decide_where_the_examples_cannot(tiny_weights):
    encoder = EncoderLoader(weights=tiny_weights, cache=False).load("dinov2-small+siglip-base")
    labels, numbers = [Label("lotus"), Label("bat")], np.arange(4) % 2
    alike = Examples(np.ones((4, sum(encoder.widths)), np.float32), numbers, numbers.astype(str))
    head = heads.candidates(alike, labels, encoder)["linear, with the class names"](alike)
    words = encoder.parts[1].embed_text(["a photo of lotus", "a photo of bat"])
    nudges = np.pad(words - words.mean(0), ((0, 0), (encoder.widths[0], 0)))
    assert head.logits(1 + 10 * nudges).argmax(1).tolist() == [0, 1]


def test_the_compare_command_scores_close_ups_on_test(data, tiny_weights, tmp_path, capsys):
    encoders = ("dinov2-small", "siglip-base", "dinov2-base", "siglip2-base")
    weights = [f"--weights={name}={tiny_weights[name]}" for name in encoders]
    command = ["compare", str(data), "-o", str(tmp_path), "--only", "linear", "default"]
    assert main([*command, *weights]) == 0
    assert "Gain" in capsys.readouterr().out
    models = json.loads((tmp_path / "report.json").read_text())["models"]
    assert {n: (m["scores"]["count"], m["Accuracy"]["value"]) for n, m in models.items()} == {
        "Linear head": (20, 1),
        "Default": (20, 1),
    }
    assert models["Linear head"]["Accepted"] == 0 < models["Default"]["Accepted"]


def test_cross_validation_scores_every_close_up_in_chinese(data, tiny_weights, tmp_path, capsys):
    command = ["compare", str(data), "-o", str(tmp_path), "--only", "linear", "--folds", "2"]
    assert main([*command, "--lang", "zh", f"--weights={tiny_weights['dinov2-small']}"]) == 0
    assert "2 折交叉验证" in capsys.readouterr().out
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["models"]["Linear head"]["scores"]["count"] == len(load_dataset(data))
    assert report["inputs"][0]["name"] == data.name
    assert "纹样模型训练报告" in (tmp_path / "fold-2/linear/report.html").read_text("utf-8")


def test_help_loads_no_framework():
    code = """if True:
        import contextlib, sys, heritage_motif.cli
        with contextlib.suppress(SystemExit):
            heritage_motif.cli.main(["train", "--help"])
        print({"torch", "keras", "tensorflow", "sklearn", "onnx"} & set(sys.modules))"""
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "--target-error" in shown
    assert shown.endswith("set()\n")


def test_a_pickled_model_labels_a_batch_as_it_does_each(model, data):
    recognizer = MotifRecognizer.load(model, precision="fp32")
    pictures = [*sorted(data.glob("test/*/*")), flat(GREY)[:20]]
    together = pickle.loads(pickle.dumps(recognizer)).predict_all(iter(pictures))
    singly = map(recognizer.predict, pictures)
    assert [(f.label, f.status, f.box) for f in together] == [
        (f.label, f.status, f.box) for f in singly
    ]
    with pytest.raises(SettingsError, match="in a list"):
        recognizer.predict_all(str(data))


class Colour:
    def embed(self, pictures):
        return np.array([picture.mean((0, 1)) for picture in pictures])


def test_mistakes_are_shown_beside_the_model_and_never_in_it(make_crops, tmp_path):
    data = make_crops(tmp_path / "data", {"lotus": (RED, 12), "bat": (GREEN, 12)})
    (data / "lotus/0-3.png").rename(data / "bat/secret house.png")
    assert train_motifs(data, tmp_path / "plain", encoder=Colour()).mistakes is None
    assert not list(tmp_path.glob("*.html"))
    run = train_motifs(data, tmp_path / "model", encoder=Colour(), mistakes=True)
    assert run.mistakes == tmp_path / "model.mistakes.html"
    page = run.mistakes.read_text("utf-8")
    assert all(x in page for x in ("bat, taken for lotus", "secret house.png", "data:image/jpeg"))
    shared = b"".join(path.read_bytes() for path in run.model.rglob("*.*"))
    assert all(x in shared for x in (b"Confusion", b"Recall by class", b"Precision against recall"))
    assert not any(x in shared for x in (b"secret", b"data:image/jpeg"))
    assert MotifRecognizer.load(run.model, encoder=Colour()).predict(flat(RED)).label == "lotus"
    (data / "bat/secret house.png").unlink()
    assert (
        train_motifs(data, run.model, encoder=Colour(), overwrite=True, mistakes=True).mistakes
        is None
    )
    assert not run.mistakes.exists()


def test_evaluate_matches_spellings_and_names_what_it_cannot_score(
    model, data, make_crops, tmp_path, capsys
):
    assert evaluate_motifs(model, data).scores.count == 20
    other = make_crops(tmp_path / "other", {"Lotus": (RED, 6), "crane": (GREEN, 2)}, seed=5)
    (other / "Lotus/broken.jpg").write_bytes(b"\xff\xd8\xff")
    assert main(["evaluate", str(model), str(other), "-o", str(tmp_path / "scores")]) == 1
    shown = capsys.readouterr()
    assert "no class for: crane" in shown.out
    assert "skipped Lotus/broken.jpg" in shown.err
    report = json.loads((tmp_path / "scores/report.json").read_text())
    assert report["accuracy"]["value"] == 6 / 8
    assert [(m["true"], m["label"]) for m in report["mistakes"]] == [("crane", "蝙蝠")] * 2
    assert report["mistakes"][0]["score"] >= report["mistakes"][1]["score"]
    with pytest.raises(DatasetError, match="none of the model's classes"):
        evaluate_motifs(model, make_crops(tmp_path / "alien", {"x": (RED, 1), "y": (RED, 1)}))
    with pytest.raises(OutputError, match="into the input"):
        evaluate_motifs(model, other, other / "scores")


def same_in_onnx(model, pictures, file):
    """Export a model, check it on these pictures, and return the statuses and reasons seen."""
    assert main(["export", str(model), "-o", str(file)]) == 0
    session, recognizer = (
        open_session(file.read_bytes()),
        MotifRecognizer.load(model, precision="fp32"),
    )
    seen = set()
    for photo in map(load_photo, pictures):
        label, score, status, reason = session.run(None, {"picture": photo.pixels})[:4]
        ours = recognizer.predict(photo)
        assert (label, status, reason) == (ours.label, ours.status, ours.reason or "")
        assert score == pytest.approx(ours.score, abs=0.03)
        seen.add(ours.reason or ours.status)
    return seen


def test_the_onnx_file_gives_the_same_labels_and_statuses(model, data, tmp_path):
    pictures = [*data.glob("test/*/*"), flat(GREY), flat((255, 255, 0))[:9]]
    seen = same_in_onnx(model, pictures, tmp_path / "model.onnx")
    assert seen >= {"accepted", "background", "unfamiliar"}


@pytest.mark.weights
@pytest.mark.parametrize("settings", [TrainingSettings(), PAPER], ids=["default", "paper"])
def test_the_onnx_file_agrees_on_real_photos(real_data, settings, tmp_path):
    whole = load_dataset(real_data / "elements")
    some = replace(whole, samples=whole.subset("train").samples[::8])
    settings = replace(settings, encoder="resnet18@64", target_error=0.3)
    model = train_motifs(some, tmp_path / "model", settings, components=["column", "vault"]).model
    pictures = [sample.path for sample in whole.subset("test").samples[::10]]
    assert len(same_in_onnx(model, pictures, tmp_path / "model.onnx")) > 1


def test_a_loaded_model_keeps_nothing_of_what_it_is_shown(
    make_crops, tiny_weights, tmp_path, monkeypatch
):
    data = make_crops(tmp_path / "data", {"lotus": (RED, 6), "bat": (GREEN, 6)})
    settings = TrainingSettings(encoder="dinov2-small@42")
    run = train_motifs(data, tmp_path / "model", settings, weights=tiny_weights)
    monkeypatch.setenv("HERITAGE_CACHE", str(tmp_path / "cache"))
    assert MotifRecognizer.load(run.model).recognize(flat(RED), [(0, 0, 8, 8)])
    assert not list(tmp_path.glob("cache/*"))
