"""Painting on the review page, and mapping a survey that had no damage model."""

import numpy as np
import pytest
from PIL import Image

from heritage_core import FunctionProposer
from heritage_damage import DamageModel
from heritage_encoders import EncoderLoader
from heritage_survey import (
    Inventory,
    Pipeline,
    SurveyError,
    review_survey,
    run_survey,
    teach_survey,
)
from heritage_survey.inventory.condition import rank_buildings
from heritage_survey.report.options import words_in


class Nothing:
    def recognize(self, photo, regions):
        return []


def write_wall(path, seed):
    """Green with algae in its upper half."""
    colours = np.repeat([[(60, 150, 60)], [(200, 150, 110)]], 12, axis=0)
    blotches = np.random.default_rng(seed).normal(colours, 10, (24, 48, 3)).astype(np.uint8)
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(blotches).resize((512, 256)).save(path)


def drag(page, *points):
    """Drag through these pixels of the photo."""
    stage = page.locator("#stage")
    scale, x, y = (float(stage.get_attribute(f"data-{key}")) for key in ("scale", "x", "y"))
    corner = stage.bounding_box()
    for number, (across, down) in enumerate(points):
        page.mouse.move(corner["x"] + x + across * scale, corner["y"] + y + down * scale)
        if not number:
            page.mouse.down()
    page.mouse.up()


def map_state(page):
    page.wait_for_selector("body[aria-busy=false] #map-state[data-busy=false]", timeout=120_000)
    return page.inner_text("#map-state")


def counts(page):
    map_state(page)
    return [int(text[-1]) for text in page.locator("#brush-list small").all_inner_texts()]


@pytest.fixture
def walls(tmp_path):
    """The photos, their survey with no damage model, and its pipeline."""
    for seed in range(3):
        write_wall(tmp_path / "photos" / f"{seed}.png", seed)
    pipeline = Pipeline(FunctionProposer(lambda _: []), Nothing())
    run_survey(tmp_path / "photos", tmp_path / "survey", pipeline)
    return tmp_path / "photos", tmp_path / "survey", pipeline


@pytest.mark.parametrize("language", ["en", "zh"])
def test_strokes_map_their_photo_at_once(walls, tiny_weights, page, language):
    survey, loader = walls[1], EncoderLoader(weights=tiny_weights)
    say = words_in(language)["review"]
    page.context.set_offline(False)
    with review_survey(survey, learn=False, loader=loader, language=language) as address:
        page.goto(f"{address}#view=paint")
        assert map_state(page) == say["paintTwo"]
        drag(page, (30, 200), (480, 220))
        page.keyboard.press("Alt+l")
        page.fill("#picker[open] input", "青苔")
        page.keyboard.press("Enter")
        drag(page, (30, 40), (480, 60))
        assert counts(page) == [1, 0, 1]
        share = page.locator("#brush-list li", has_text="青苔").locator("span").inner_text()
        assert float(share.removesuffix("%")) == pytest.approx(50, abs=15)

        page.keyboard.press("Alt+e")
        drag(page, (255, 50))
        assert (counts(page), map_state(page)) == ([1, 0, 0], say["paintTwo"])
        page.keyboard.press("Alt+u")
        assert counts(page) == [1, 0, 1]
        page.select_option("#grade", "poor")
        page.wait_for_selector("#grade-remarks small")

        # The photo tab shares the canvas, and a drag there draws a box again.
        page.click("[data-view=photo]")
        page.wait_for_selector("body[aria-busy=false]")
        drag(page, (30, 40), (200, 200))
        page.wait_for_selector("#picker[open]")
    with Inventory(survey) as inventory:
        assert [entry.label for entry in inventory.verdicts()] == ["undamaged", "青苔"]
        assert rank_buildings(inventory)[0].grades[0].grade == "poor"


def test_strokes_spread_to_other_photos_and_make_a_model(walls, tmp_path, tiny_weights, page):
    photos, survey, pipeline = walls
    with Inventory(survey) as inventory:
        inventory.paint("0.png", [(30, 40), (480, 60)], 30, "moss")
    with pytest.raises(SurveyError, match="two classes"):
        teach_survey(survey, weights=tiny_weights)
    with Inventory(survey) as inventory:
        inventory.paint("0.png", [(30, 200), (480, 220)], 30, "undamaged")
    photos.rename(tmp_path / "away")  # The survey's previews are enough.
    teaching = teach_survey(survey, weights=tiny_weights)
    assert teaching.failed == {}
    assert teach_survey(survey, weights=tiny_weights).failed == {}  # It replaces its own model.
    (tmp_path / "away").rename(photos)
    write_wall(photos / "later.png", 9)
    run_survey(photos, survey, pipeline, recipe={"encoder_weights": tiny_weights})
    with Inventory(survey) as inventory:
        for name in ("2.png", "later.png"):
            moss = max((x for x in inventory.entries(name) if x.object), key=lambda x: x.box.area)
            assert (moss.label, moss.status, moss.box.y1) == ("moss", "suggested", 0)
            assert moss.box.y2 <= 192
        assert rank_buildings(inventory)[0].damaged == pytest.approx(0.5, abs=0.15)
    shares = DamageModel.load(teaching.models["damage"]).map(photos / "2.png").shares
    assert shares["moss"] == pytest.approx(0.5, abs=0.15)
    page.goto(f"{teaching.report.as_uri()}#view=condition")
    assert "moss" in page.inner_text("#view")
