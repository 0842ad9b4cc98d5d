"""One check of the protocols, on our models and on plain stand-ins."""

import csv

import numpy as np
import pytest

import heritage_core as core
from heritage_candidates import SamProposer
from heritage_core import Finding, Label, ModelError, Region, check_model
from heritage_damage import DamageModel, train_damage
from heritage_encoders import EncoderLoader, ZeroShotClassifier, check_encoder, load_encoder
from heritage_eval.trust import calibrate_classifier
from heritage_motif import MotifRecognizer, train_motifs
from heritage_motif.crops.zero_shot import ZeroShotMotifs
from heritage_style import TraditionClassifier
from heritage_survey import Examiner, Pipeline, export_survey, run_survey


def finding(box, label="crack", **more):
    usual = {"kind": "damage", "score": 0.9, "status": "suggested", "model": "mine"}
    return Finding(region=Region(core.Box(*box)), label=label, **usual | more)


class Cracks:
    def find(self, photo):
        return [finding((1, 1, 30, 20)), finding((40, 1, 70, 20))]


class Redness:
    labels = (Label("red"), Label("other"))

    def classify(self, crops):
        red = np.array([crop[..., 0].mean() / 255 for crop in crops])
        return np.stack([red, 1 - red], 1)


def test_our_models_keep_their_protocols(desk, tmp_path):
    motifs = MotifRecognizer.load(train_motifs(desk / "patches", tmp_path / "motif").model)
    damage = DamageModel.load(train_damage(desk / "patches", tmp_path / "damage").model)
    whole = core.Recognizer, core.PictureClassifier, core.Labelled, core.HasFamilies
    models = [
        (SamProposer(), [core.Proposer]),
        (MotifRecognizer(), whole),
        (MotifRecognizer(settings="paper"), whole),
        (motifs, whole),
        (motifs.classifier, [core.CropClassifier, core.Judge]),
        (ZeroShotMotifs(), [core.ClassifierChooser]),
        (ZeroShotClassifier(["lotus", "bat"]), [core.CropClassifier]),
        (damage, [core.Finder, core.CropClassifier, core.PictureClassifier]),
        (TraditionClassifier(), [core.Finder, core.PictureClassifier]),
    ]
    for model, protocols in models:
        assert {*protocols, core.Identified} <= set(check_model(model, *protocols))
    assert core.CropClassifier not in check_model(TraditionClassifier())
    assert isinstance(motifs, Examiner)
    encoders = [*map(load_encoder, ("dinov2-small", "siglip-base", "resnet18"))]
    encoders.append(EncoderLoader().load("dinov2-small+siglip-base"))
    assert [[p.__name__ for p in check_encoder(x)[1:]] for x in encoders] == [
        ["PatchEncoder"],
        ["TextImageEncoder"],
        [],
        ["CompositeEncoder"],
    ]


def test_plain_stand_ins_pass():
    assert check_model(Cracks()) == [core.Finder]
    assert check_model(Redness()) == [core.Labelled, core.CropClassifier]


def model_with(**members):
    return type("Mine", (), members)()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (object(), "no method"),
        (model_with(propose=lambda *_: [(0, 0, 9, 9)]), "no Region"),
        (model_with(find=lambda *_: iter([])), "not a list"),
        (model_with(find=lambda *_: [finding((900, 0, 990, 9))]), "outside the photo"),
        (model_with(find=Cracks.find, labels=[Label("salt")]), "not among its labels"),
        (model_with(find=Cracks.find, labels=["crack"]), "must be a Label"),
        (model_with(predict=lambda *_: finding((0, 0, 9, 9))), "frame"),
        (model_with(find=lambda _, photo: photo.pixels.fill(0) or []), "changes the photo"),
        (model_with(labels=Redness.labels, classify=lambda _, x: [[3, 1]] * len(x)), "softmax"),
        (model_with(judge=lambda *_, proposed: []), "one Finding for each"),
    ],
)
def test_a_broken_promise_is_named(model, cause):
    with pytest.raises(ModelError, match=cause):
        check_model(model)


def test_a_users_own_damage_finder_is_counted(desk, tmp_path, page):
    nothing = core.FunctionProposer(lambda photo: [])
    pipeline = Pipeline(nothing, model_with(recognize=lambda *_: []), [Cracks()])
    run = run_survey(desk / "photos", tmp_path / "survey", pipeline)
    assert run.assesses_damage
    page.goto(run.report.as_uri())
    page.click("[data-view=condition]")
    assert "not assessed" not in page.inner_text("body")
    assert page.locator("#view tr").all_inner_texts()[1].split("\t") == [
        "weiyang/house 1",
        "1",
        "2",
    ]
    export_survey(tmp_path / "survey", tmp_path / "all.csv", "csv")
    with (tmp_path / "all.csv").open() as file:
        assert [row["label"] for row in csv.DictReader(file)] == ["crack", "crack"]


@pytest.mark.parametrize(("groups", "on_proposals"), [(200, True), (200, False), (10, True)])
def test_a_users_calibrated_classifier_is_accepted_where_that_is_proved(groups, on_proposals):
    reds = np.random.default_rng(0).integers(0, 256, 400)
    crops = [np.full((4, 4, 3), red, np.uint8) for red in reds]
    true, buildings = ["red" if red > 127 else "other" for red in reds], np.arange(400) % groups
    calibrated = calibrate_classifier(Redness(), crops, true, buildings, on_proposals=on_proposals)
    assert core.Judge in check_model(calibrated)
    recognizer, photo = MotifRecognizer(calibrated), np.full((50, 50, 3), 250, np.uint8)
    (found,) = recognizer.recognize(photo, [(0, 0, 50, 50)])
    assert (found.label, found.status == "accepted") == ("red", groups > 45 and on_proposals)
    assert (recognizer.predict(photo).status == "accepted") == (groups > 45)
    assert MotifRecognizer(Redness()).predict(photo).status == "suggested"
