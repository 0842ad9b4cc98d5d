"""A survey with the shipped starters, on small networks with random weights."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from heritage_core import FunctionProposer, Label, box_iou
from heritage_encoders import EncoderLoader
from heritage_motif import Adviser, DenseMotifs, FeatureExtractor, MotifRecognizer
from heritage_motif.adviser import JoinSettings
from heritage_survey import Inventory, Pipeline, SurveySearch, ask_survey, run_survey, teach_survey

CELLS = [(0, 0, 60, 60), (60, 0, 120, 60)]


@pytest.fixture
def pipeline(tiny_weights):
    features = FeatureExtractor.load(EncoderLoader(weights=tiny_weights), patches=64, tiles=2)
    recognizer = MotifRecognizer(DenseMotifs.from_taxonomies(features=features))
    return Pipeline(FunctionProposer(lambda _: CELLS), recognizer)


@pytest.fixture
def walls(tmp_path):
    for number in range(12):
        picture = Image.new("RGB", (120, 60), (30, 30, 200 + number))
        picture.paste((200 + number, 30, 30), CELLS[number % 2])
        (tmp_path / f"walls/house {number // 6}").mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / f"walls/house {number // 6}/{number}.png")
    return tmp_path / "walls"


def test_a_building_keeps_the_taxonomy_that_it_was_given(walls, pipeline, tmp_path, monkeypatch):
    asked = []

    def choose(_, photos, *, one_building):
        asked.append((len(photos), one_building))
        return ("european", "chinese")[len(asked) - 1]

    monkeypatch.setattr(MotifRecognizer, "choose_taxonomy", choose)
    run_survey(walls, tmp_path / "survey", pipeline)
    Image.new("RGB", (120, 60)).save(walls / "house 0/new.png")
    assert run_survey(walls, tmp_path / "survey", pipeline).processed == 1
    assert asked == [(6, True)] * 2
    with Inventory(tmp_path / "survey") as inventory:
        window = [x.id for x in pipeline.recognizer.labels].index("window")
        for photo in inventory.photos.values():
            logits = inventory.store.regions_of(photo.digest).vectors[
                :, -len(pipeline.recognizer.labels) :
            ]
            assert (np.ptp(logits[:, window:]) > 0) == (photo.building == "house 0")


def test_a_new_label_is_taught_and_the_model_agrees(walls, pipeline, tiny_weights, tmp_path):
    survey = run_survey(walls, tmp_path / "survey", pipeline).report.parent
    with Inventory(survey) as inventory:
        for number in range(10):
            inventory.draw(f"house {number // 6}/{number}.png", CELLS[number % 2], "rosette")
        inventory.draw("house 0/0.png", (5, 5, 25, 25), "boss")
    teaching = teach_survey(survey, weights=tiny_weights)
    assert "learnt from 11 verdicts" in teaching.summary[0]
    found = MotifRecognizer.load(teaching.models["motif"]).recognize(
        walls / "house 1/11.png", CELLS
    )
    with Inventory(survey) as inventory:
        for own in (inventory.store.findings("house 1/11.png"), found):
            assert [f.box for f in own.kept() if f.label == "rosette"] == [CELLS[1]]
        search = SurveySearch(inventory, loader=EncoderLoader(weights=tiny_weights))
        assert len(search.by_words("a lotus", 3)) == 3


def test_a_run_leaves_a_verdict_on_a_corbel_as_it_is(photos, surveyed, pipeline):
    with Inventory(surveyed) as inventory:
        inventory.draw("east/house 1/a.png", (1, 1, 9, 9), Label("corbel", family="carved_member"))
    run_survey(photos, surveyed, pipeline, overwrite=True)
    with Inventory(surveyed) as inventory:
        assert [verdict.label for verdict in list(inventory.verdicts())] == ["corbel"]


@pytest.mark.parametrize("has_network", [False, True])
def test_an_advisers_own_boxes_teach_a_model(
    walls, pipeline, tiny_weights, tmp_path, chat_mock, monkeypatch, has_network
):
    if not has_network:
        dense = replace(pipeline.recognizer.dense, network=None)
        pipeline = Pipeline(pipeline.proposer, MotifRecognizer(dense))
    monkeypatch.setattr(MotifRecognizer, "choose_taxonomy", lambda *_, **__: "chinese")
    survey = run_survey(walls, tmp_path / "survey", pipeline).report.parent
    # The red cell is on the left and on the right in turn. The last two photos are refused.
    lefts = [int(path.stem) % 2 * 500 for path in sorted(walls.rglob("*.png"))[:10]]
    boxes = [[{"box": [left, 0, left + 400, 400], "label": "qilin"}] for left in lefts]
    chat_mock.replies = [*boxes, "No."]
    adviser = Adviser(chat_mock.url, "mock", settings=JoinSettings(min_agreement=0), cache=False)
    assert len(ask_survey(survey, adviser, method="boxes", teach=False).failed) == 2
    assert pipeline.recognizer.labels[0].descriptions[0] in str(chat_mock.requests)
    model = MotifRecognizer.load(teach_survey(survey, weights=tiny_weights).models["motif"])
    found = model.recognize(walls / "house 1/9.png", CELLS, taxonomy="chinese").suggested()
    [box] = [finding.box for finding in found if finding.label == "qilin"]
    # On random features the proposal network's boxes are loose, but it must still be the red one.
    with_blue, with_red = box_iou([box], CELLS)[0]
    assert with_blue < 0.5 < with_red
    assert has_network or box.x1 >= 50
