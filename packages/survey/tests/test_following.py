"""A verdict follows an edited photo only when the two are shown to be one picture."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from heritage_core import Mask, Region
from heritage_survey import Inventory, export_survey, run_survey
from heritage_survey.run.demo import demo_photo

NAME, BOX = "house 1/a.png", (300, 200, 312, 210)


def wall(seed, has_crack=False):
    """Plaster of one colour, lit from the left."""
    grain = np.random.default_rng(seed).normal(0, 3, (427, 640, 1))
    light = np.linspace(30, -30, 640)[:, None]
    picture = Image.fromarray((grain + light + (190, 180, 160)).clip(0, 255).astype(np.uint8))
    if has_crack:
        ImageDraw.Draw(picture).line([(300, 190), (306, 205), (310, 230)], (60, 50, 40), 2)
    return picture


def temple(exposure=1.0):
    return Image.open(demo_photo()).point(lambda x: x * exposure)


@pytest.fixture
def survey(tmp_path, make_pipeline):
    """Saves pictures by name, or deletes them for None, and runs. The first time, it draws BOX."""

    def run(pictures):
        is_first = not (tmp_path / "survey").exists()
        for name, picture in ({"house 1/other.png": wall(9).rotate(180)} | pictures).items():
            (path := tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if picture is None else picture.save(path)
        notices = run_survey(tmp_path / "photos", tmp_path / "survey", make_pipeline()).notices
        with Inventory(tmp_path / "survey") as inventory:
            if is_first:
                outline = np.pad(np.tri(10, 12, 2, bool), ((200, 217), (300, 328)))
                inventory.draw(NAME, Region.from_mask(Mask.from_array(outline)), "bat")
            photos = inventory.photos.values()
            found = {x.name: e for x in photos for e in inventory.entries(x.name) if e.verdict}
        return found, " ".join(notices)

    return run


def test_a_verdict_does_not_pass_to_a_like_wall(survey):
    survey({NAME: wall(0, has_crack=True)})
    found, notices = survey({NAME: None, "house 2/a.png": wall(1), "house 1/b.png": wall(2)})
    assert (list(found), "missing" in notices) == ([NAME], True)


def test_a_verdict_does_not_pass_to_another_building(survey):
    survey({NAME: temple()})
    assert list(survey({NAME: None, "house 2/a.jpg": temple()})[0]) == [NAME]


def test_a_repaired_wall_loses_its_crack(survey):
    survey({NAME: wall(0, has_crack=True)})
    found, notices = survey({NAME: wall(0)})
    assert (found, f"{NAME} has changed too much" in notices) == ({}, True)


@pytest.mark.parametrize(
    "window", [(10, 0, 640, 427), (0, 6, 640, 427), (9, 6, 640, 427), (150, 100, 500, 400)]
)
def test_a_box_stays_on_its_thing_in_a_cropped_photo(survey, window):
    number = survey({NAME: temple()})[0][NAME].object
    found, notices = survey({NAME: temple().crop(window)})
    assert found[NAME].box == pytest.approx(np.subtract(BOX, window[:2] * 2), abs=0.5)
    assert (found[NAME].object, "verdicts and numbers follow" in notices) == (number, True)


def test_what_a_crop_cuts_off_is_announced_and_its_preview_goes(survey, tmp_path):
    digest = (drawn := survey({NAME: temple()})[0][NAME]).digest
    found, notices = survey({NAME: temple().crop((0, 0, 280, 427))})
    assert f"not counted: № {drawn.object} </script><b>Bat</b>." in notices
    assert (found, f"{NAME} has changed too much" in notices) == ({}, True)
    assert not (tmp_path / "survey/pictures" / digest[:16]).exists()


def test_renumbered_exposures_keep_their_own_verdicts(survey):
    survey({NAME: temple(), "house 1/b.png": temple(0.8)})
    found, _ = survey({NAME: temple(0.9), "house 1/b.png": temple(), "house 1/c.png": temple(0.8)})
    assert list(found) == ["house 1/b.png"]


@pytest.mark.parametrize("turn", Image.Transpose)
def test_an_outline_follows_every_turn(survey, tmp_path, turn):
    before = survey({NAME: temple()})[0][NAME].mask.to_array(640, 427)
    after = survey({NAME: (turned := temple().transpose(turn))})[0][NAME].mask.to_array(
        *turned.size
    )
    assert (after == np.asarray(Image.fromarray(before).transpose(turn))).all()
    assert '"outlines":{"' in (tmp_path / "survey/report.html").read_text("utf-8")


def test_a_copy_that_is_saved_again_shows_the_same_objects(survey, tmp_path):
    survey({NAME: temple(), "house 1/copy.png": temple()})
    found, _ = survey({"house 1/copy.png": temple().resize((960, 640))})
    assert len({entry.object for entry in found.values()}) == 1 < len(found)
    with Inventory(tmp_path / "survey") as inventory:
        numbers = {e.object for name in inventory.photos for e in inventory.entries(name)} - {None}
        assert inventory.counts(inventory.by_digest)["objects"] == len(numbers)


def test_a_deleted_photo_is_not_published(survey, tmp_path):
    survey({NAME: temple(), "house 2/b.png": wall(0)})
    survey({NAME: None})
    export_survey(tmp_path / "survey", tmp_path / "iiif", "iiif", base_url="https://example.org")
    assert len(list(tmp_path.glob("iiif/images/*"))) == 2
    export_survey(tmp_path / "survey", tmp_path / "r.html", "register", include=["suggested"])
    page = (tmp_path / "r.html").read_text("utf-8")
    cards = [text.partition("</figure>")[0] for text in page.split("<figure")[1:]]
    assert page.count("<img") - sum("<img" in card for card in cards) == 2  # The overviews.
    assert {(NAME in card, "<img" in card) for card in cards} == {(True, False), (False, True)}


def test_a_renamed_folder_leaves_no_trace_of_its_name(survey, tmp_path, make_pipeline):
    survey({NAME: temple()})
    survey({NAME: wall(0)})
    with Inventory(tmp_path / "survey") as inventory:
        inventory.store.save_note("taxonomies", {"house 1": "chinese"})
    shutil.move(tmp_path / "photos/house 1", tmp_path / "photos/site A")
    (notice,) = run_survey(tmp_path / "photos", tmp_path / "survey", make_pipeline()).notices
    assert notice.startswith("site A/a.png has changed too much")
    assert b"house 1" not in (tmp_path / "survey/survey.sqlite").read_bytes()
    with Inventory(tmp_path / "survey") as inventory:
        assert inventory.taxonomy_of(inventory.photo("site A/a.png")) == "chinese"
