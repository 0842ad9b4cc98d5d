"""Outlines on demand, for a survey whose run made only boxes. A stand-in takes SAM's place."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

import numpy as np
import pytest

from heritage_core import Box, Finding, Mask, ModelError, Region
from heritage_survey import Inventory, Pipeline, export_survey, review_survey, run_survey
from heritage_survey.run.recipe import portable_recipe
from heritage_survey.store.pictures import picture_key
from heritage_survey.store.store import SurveyStore

PHOTO, LOTUS, BAT = "east/house 1/a.png", Box(10, 10, 30, 40), Box(50, 10, 70, 40)
LOTUS_PATH = r'"10_10_30_40": ?"M'


class Boxes:
    def recognize(self, photo, regions):
        said = {"kind": "motif", "score": 0.7, "status": "suggested", "model": "boxes"}
        return [
            Finding(region=Region(box), label=label, **said)
            for box, label in ((LOTUS, "lotus"), (BAT, "bat"))
        ]


@pytest.fixture
def sam(monkeypatch):
    class Sam:
        """Gives a triangle that overflows the lotus's box, and a speck in the bat's."""

        prompts, may_answer = [], threading.Event()

        def __init__(self, weights, **compute):
            Sam.weights = weights

        def outline(self, photo, *, box):
            self.prompts.append(box)
            assert self.may_answer.wait(60)
            extent = box.padded(2, 2) if box == LOTUS else box.padded(-8, -8)
            return Region.from_mask(Mask.from_array(np.tri(16, dtype=bool), extent))

    Sam.may_answer.set()
    monkeypatch.setattr("heritage_survey.inventory.outlining.SamProposer", Sam)
    return Sam


@pytest.fixture
def survey(photos, tmp_path):
    return run_survey(photos, tmp_path / "survey", Pipeline(None, Boxes())).report.parent


def entries(survey):
    with Inventory(survey) as inventory:
        return {entry.label: entry for entry in inventory.entries(PHOTO)}


def export(survey, **options):
    file = survey.parent / "all.json"
    export_survey(survey, file, "coco", include=["suggested"], overwrite=True, **options)
    return json.loads(file.read_bytes())["annotations"]


def test_coco_outlines_each_box_once_and_nothing_else_moves(survey, sam):
    with Inventory(survey) as inventory:
        inventory.confirm([entries(survey)["lotus"]])
    plain, report = export(survey, outlines=False), (survey / "report.html").read_text("utf-8")
    assert not sam.prompts
    outlined = export(survey)
    assert export(survey) == outlined
    assert len(sam.prompts) == len(plain) == 10
    assert sum(x["area"] < LOTUS.area for x in outlined) == 5
    for key in ("bbox", "object_id", "status", "score", "category_id"):
        assert [x[key] for x in outlined] == [x[key] for x in plain]
    lotus, bat = (entries(survey)[label] for label in ("lotus", "bat"))
    assert (lotus.status, lotus.mask.box, bat.mask) == ("confirmed", LOTUS, None)
    assert lotus.mask.area == pytest.approx(LOTUS.area / 2, rel=0.2)
    assert not re.search(LOTUS_PATH, report)
    assert re.search(LOTUS_PATH, (survey / "report.html").read_text("utf-8"))


def test_a_verdict_keeps_the_outline_and_a_drawn_box_gets_none(survey, sam):
    with Inventory(survey) as inventory:
        inventory.draw(PHOTO, (0, 45, 20, 60), "cloud")
    export(survey)
    with Inventory(survey) as inventory:
        inventory.confirm([entries(survey)["lotus"]])
    assert entries(survey)["lotus"].verdict.sighting.mask.box == LOTUS
    assert set(sam.prompts) == {LOTUS, BAT}


def test_sam_has_the_weights_that_the_run_was_given(survey, sam, tmp_path):
    (weights := tmp_path / "sam.pth").touch()
    with SurveyStore(survey) as store:
        store.save_note("recipe", portable_recipe(survey, {"sam_weights": weights}, False))
    export(survey)
    assert sam.weights.samefile(weights)


def test_a_proposers_boxes_stay_boxes(surveyed, sam):
    assert export(surveyed)
    assert not sam.prompts


def test_without_weights_an_export_says_so_once_and_gives_boxes(survey, sam, monkeypatch, caplog):
    def refuse(self, **compute):
        raise ModelError("SAM cannot be downloaded")

    with monkeypatch.context() as patch:
        patch.setattr(sam, "__init__", refuse)
        assert export(survey) == export(survey, outlines=False)
    assert caplog.text.count("boxes instead of outlines: SAM cannot be downloaded") == 1
    assert any(x["area"] < LOTUS.area for x in export(survey))


def test_the_review_page_is_answered_while_sam_runs(survey, sam):
    key = picture_key(entries(survey)["lotus"].digest)
    sam.may_answer.clear()
    with review_survey(survey, learn=False) as address, ThreadPoolExecutor() as pool:

        def ask(name, **values):
            headers = {"Content-Type": "application/json"}
            request = Request(f"{address}api/{name}", json.dumps(values).encode(), headers)
            with urlopen(request, timeout=30) as response:
                return json.load(response)["result"]

        outlining = pool.submit(ask, "kept_outlines", key=key)
        while not (sam.prompts or outlining.done()):
            time.sleep(0.01)
        assert len(ask("in_photo", key=key)["items"]) == 2
        assert ask("counts")["kept"] == 10
        assert not outlining.done()
        sam.may_answer.set()
        [outline] = outlining.result()
        assert ask("kept_outlines", key=key) == [outline]
    assert (outline["box"], len(sam.prompts)) == (list(LOTUS), 2)
