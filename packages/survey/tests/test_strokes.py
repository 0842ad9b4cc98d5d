"""Painted strokes as a person's work: in the ledger, the condition and the exports."""

import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from heritage_core import Box
from heritage_encoders import EncoderLoader
from heritage_survey import Inventory, SurveyError, export_survey, merge_surveys, run_survey
from heritage_survey.inventory.condition import rank_buildings
from heritage_survey.review.learner import _teach

WALL = "east/house 2/a.png"


def strokes(inventory, name=WALL):
    return [entry for entry in inventory.entries(name) if entry.is_stroke]


def wall_of(inventory):
    return next(x for x in rank_buildings(inventory) if x.building == "east/house 2")


@pytest.mark.parametrize("seed", range(5))
def test_a_stroke_covers_what_lies_within_half_its_width(surveyed, seed):
    random = np.random.default_rng(seed)
    points, width = random.uniform(0, (80, 60), (3, 2)), random.uniform(3, 15)
    with Inventory(surveyed) as inventory:
        inventory.paint(WALL, points, width, "苔藓")
        (stroke,) = strokes(inventory)
    assert (stroke.label, stroke.kind, stroke.object) == ("苔藓", "damage", None)
    path = np.concatenate([np.linspace(points[n], points[n + 1], 200) for n in range(2)])
    pixels = np.stack(np.meshgrid(np.arange(80), np.arange(60)), -1) + 0.5
    distances = np.linalg.norm(pixels[:, :, None] - path, axis=-1).min(-1)
    painted = stroke.mask.to_array(80, 60)
    assert painted[distances < width / 2 - 1.5].all()
    assert not painted[distances > width / 2 + 1.5].any()


@pytest.mark.parametrize(
    ("points", "width", "label", "cause"),
    [
        ([], 5, "moss", "points"),
        ([(1, 2, 3)], 5, "moss", "points"),
        ([(1, 2), (3,)], 5, "moss", "points"),
        ([(float("nan"), 2)], 5, "moss", "points"),
        ([(120, 100)], 5, "moss", "within"),
        ([(5, 5)], 0, "moss", "width"),
        ([(5, 5)], 5, "lotus", "damage label"),
    ],
)
def test_a_bad_stroke_is_refused(surveyed, points, width, label, cause):
    with Inventory(surveyed) as inventory:
        with pytest.raises(SurveyError, match=cause):
            inventory.paint(WALL, points, width, label)
        assert inventory.store.ledger.length() == 0


def test_strokes_that_cross_are_merged_erased_and_undone(surveyed, tmp_path):
    with Inventory(shutil.copytree(surveyed, tmp_path / "laptop"), checker="Wang") as laptop:
        laptop.paint(WALL, [(10, 50), (50, 10)], 4, "moss")
    with Inventory(surveyed, checker="Li") as inventory:
        inventory.paint(WALL, [(10, 10), (50, 50)], 4, "moss")
        merge_surveys(surveyed, tmp_path / "laptop")
        both = strokes(inventory)
        assert len(both) == 2
        inventory.erase([x for x in both if x.verdict.checker == "Wang"])
        merge_surveys(surveyed, tmp_path / "laptop")
        assert [x.verdict.checker for x in strokes(inventory)] == ["Li"]
        inventory.undo()
        assert len(strokes(inventory)) == 2


def test_later_strokes_cover_earlier_ones_and_a_few_rank_nothing(surveyed):
    with Inventory(surveyed) as inventory:
        inventory.paint(WALL, [(-10, 10), (90, 10)], 7, "moss")
        inventory.paint(WALL, [(-10, 50), (90, 50)], 7, "undamaged")
        wall = wall_of(inventory)
        assert (wall.rank, wall.seen, wall.checked) == (None, 7 / 60, pytest.approx(14 / 60))
        inventory.paint(WALL, [(-10, 10), (90, 10)], 7, "background")
        assert (wall_of(inventory).seen, wall_of(inventory).assessed) == (0, 7 / 60)
        inventory.paint(WALL, [(-40, 30), (120, 30)], 70, "undamaged")
        inventory.paint(WALL, [(-10, 30), (90, 30)], 15, "moss")
        assert (wall_of(inventory).rank, wall_of(inventory).damaged) == (1, 0.25)


def test_a_stroke_turns_with_its_photo(photos, tmp_path, make_pipeline):
    noise = np.random.default_rng(0).integers(0, 255, (6, 8, 3), np.uint8)
    picture = Image.fromarray(noise).resize((80, 60))
    picture.save(photos / WALL)
    run_survey(photos, survey := tmp_path / "survey", make_pipeline())
    with Inventory(survey) as inventory:
        inventory.paint(WALL, [(5, 5), (30, 8), (30, 40)], 5, "moss")
        before = strokes(inventory)[0].mask.to_array(80, 60)
    picture.rotate(180).save(photos / WALL)
    run_survey(photos, survey, make_pipeline())
    with Inventory(survey) as inventory:
        assert (strokes(inventory)[0].mask.to_array(80, 60) == before[::-1, ::-1]).all()


def test_a_stored_verdict_on_a_tile_is_a_painted_rectangle(surveyed, tmp_path):
    with Inventory(surveyed) as inventory:
        digest = inventory.photo(WALL).digest
        for n, (label, status) in enumerate([("algae", "confirmed"), ("", "dismissed")]):
            # The row as it was written while the page had a tab of tiles.
            tile = {"digest": digest, "box": [40 * n, 0, 40 * n + 40, 30], "kind": "damage"}
            tile |= {"label": label, "family": None, "status": status, "id": 900 + n}
            event = {"type": "verdict", "sighting": tile | {"is_tile": True}, "id": f"a:{n}"}
            body = json.dumps(event | {"step": 1, "note": ',"is_tile":'}, separators=",:").encode()
            row = None, f"a:{n}", "a", 1, "", "tile", digest, label, body
            inventory.store.db.insert("ledger", [row])
        algae, sky = strokes(inventory)
        assert (algae.outline.box, algae.outline.area) == (Box(0, 0, 40, 30), 1200)
        assert algae.verdict.note == ',"is_tile":'
        assert (algae.teaches_damage, sky.teaches_damage, algae.object) == (True, True, None)
        assert (wall_of(inventory).seen, wall_of(inventory).assessed) == (0.25, 0.25)
        inventory.paint(WALL, [(5, 50), (70, 55)], 4, "moss")
    export_survey(surveyed, tmp_path / "a.csv", "csv", kinds=["damage"])
    rows = csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [(row["label"], row["about"]) for row in rows] == [("algae", "tile"), ("moss", "stroke")]
    assert export_survey(surveyed, tmp_path / "crops", "folders", kinds=["damage"]) == 1


def test_background_learning_does_not_complain_of_damage_that_teaches_nothing(surveyed):
    with Inventory(surveyed) as inventory:
        inventory.draw(WALL, (5, 5, 20, 50), "crack", "damage")
    result = _teach(surveyed, EncoderLoader(), {"damage"})
    assert (result.error, result.changes) == ("", None)
