import shutil
from dataclasses import replace

import numpy as np
import pytest
from openpyxl import load_workbook
from PIL import Image

from heritage_core import Box, Finding, Mask, Region
from heritage_survey import (
    Inventory,
    Pipeline,
    ReportOptions,
    SurveyError,
    export_survey,
    merge_surveys,
    run_survey,
)
from heritage_survey.inventory.condition import condition_table, rank_buildings
from heritage_survey.store.outlines import cells_path


class Mapper:
    """In the first house a quarter is cracked and a quarter sound. The rest is unfamiliar."""

    fingerprint = "stand-in"

    def find(self, photo):
        if not photo.name.startswith("east/house 1"):
            return []
        quarters = {"<b>crack": [[1, 0], [0, 0]], "sound": [[0, 0], [0, 1]]}
        return [
            Finding(
                region=Region.from_mask(Mask.from_array(np.array(cells, bool), photo.frame)),
                kind="damage",
                label=label,
                score=0.9,
                status="rejected" if label == "sound" else "suggested",
                reason="background" if label == "sound" else None,
                model=self.fingerprint,
                is_area=True,
            )
            for label, cells in quarters.items()
        ]


def test_condition_is_summed_by_building(photos, make_pipeline, tmp_path, page):
    pipeline = replace(make_pipeline(), finders=[Mapper()])
    options = ReportOptions(levels="county/dwelling")
    page.goto(run_survey(photos, tmp_path / "survey", pipeline, options=options).report.as_uri())
    assert "Damage was not assessed" not in page.inner_text("body")
    page.click("[data-view=condition]")
    rows = [row.split("\t") for row in page.locator("#view tr").all_inner_texts()]
    assert rows[:4] == [
        [
            "Building",
            "Rank, worst first",
            "Photos",
            "Assessed",
            "Damage found",
            "<b>crack",
            "sound",
        ],
        ["east/house 1", "1", "2", "50%", "50%", "50%", "50%"],
        ["east", "Not assessed", "0", "0%", "–", "–", "–"],  # Its only file is unreadable.
        ["east/house 2", "Not assessed", "1", "0%", "–", "–", "–"],
    ]
    page.wait_for_function("document.querySelectorAll('path.area').length === 4")
    crack = page.locator(".map").first.locator("path").last
    assert crack.get_attribute("d") == "M0,0H40V30H0Z"
    colour = crack.get_attribute("style")
    page.click("button.photo")
    assert page.locator("#viewer .map path").nth(1).get_attribute("style") == colour


def test_without_a_model_the_report_says_so(photos, make_pipeline, tmp_path, page):
    page.goto(run_survey(photos, tmp_path / "survey", make_pipeline()).report.as_uri())
    assert "Damage was not assessed" in page.inner_text("header")
    page.click("[data-view=condition]")
    assert "heritage-damage train" in page.inner_text("#view")


def test_a_hole_in_an_area_stays_open():
    mask = Mask.from_array(np.array([[1, 0, 1], [1, 1, 1]], bool), Box(0, 0, 30, 20))
    assert cells_path(mask) == "M0,0H10V10H0ZM20,0H30V10H20ZM0,10H30V20H0Z"


class Columns:
    """Maps a photo by its building: each label covers some of its 100 columns."""

    fingerprint = "columns"

    def __init__(self, **buildings):
        self.buildings = buildings

    def find(self, photo):
        found = []
        for label, (left, right) in self.buildings.get(photo.name.partition("/")[0], {}).items():
            mask = np.zeros((50, 100), bool)
            mask[:, left:right] = True
            is_sound = label in ("sound", "whole")
            found.append(
                Finding(
                    region=Region.from_mask(mask),
                    kind="damage",
                    label=label,
                    score=0.9,
                    status="rejected" if is_sound else "suggested",
                    reason="background" if is_sound else None,
                    model=self.fingerprint,
                    is_area=True,
                )
            )
        return found


@pytest.fixture
def walls(tmp_path):
    """Surveys the buildings a, b and c, which have a photo each, with these maps."""
    for number, building in enumerate("abc"):
        (tmp_path / "walls" / building).mkdir(parents=True)
        Image.new("RGB", (100, 50), (60 * number, 90, 90)).save(
            tmp_path / f"walls/{building}/1.png"
        )

    def survey(**maps):
        pipeline = Pipeline(finders=[Columns(**maps)])
        return run_survey(tmp_path / "walls", tmp_path / "survey", pipeline).report.parent

    return survey


def conditions(inventory):
    return {x.building: x for x in rank_buildings(inventory)}


def labelled(inventory, name, label):
    return [entry for entry in inventory.entries(name) if entry.label == label]


def test_what_a_person_draws_counts_above_the_map(walls):
    survey = walls(a={"sound": (0, 100)}, b={"stain": (0, 10), "sound": (10, 100)})
    with Inventory(survey) as inventory:
        inventory.draw("a/1.png", (0, 0, 50, 50), "crack", "damage")
        a = conditions(inventory)["a"]
        assert (a.rank, a.assessed, a.damaged, a.checked) == (1, 1, 0.5, 0.5)
        assert (a.shares, a.sound) == ({"crack": 0.5}, {"sound": 0.5})
        inventory.undo()
        assert conditions(inventory)["a"].damaged == 0


def test_a_drawn_box_alone_ranks_nothing_and_clears_no_other_building(walls, page):
    with Inventory(survey := walls()) as inventory:
        assert rank_buildings(inventory) == []
        inventory.draw("b/1.png", (0, 0, 50, 50), "crack", "damage")
    page.goto(f"{(survey / 'report.html').as_uri()}#view=condition")
    assert [row.split("\t") for row in page.locator("#view tr").all_inner_texts()[1:]] == [
        ["b", "Not assessed", "1", "50%", "–", "50%", "50%"],
        ["a", "Not assessed", "1", "0%", "–", "0%", "0%"],
        ["c", "Not assessed", "1", "0%", "–", "0%", "0%"],
    ]


def test_dismissing_a_false_stain_leaves_the_share_of_a_crack(walls):
    survey = walls(a={"crack": (0, 10), "stain": (10, 90), "sound": (90, 100)})
    with Inventory(survey) as inventory:
        inventory.dismiss(labelled(inventory, "a/1.png", "stain"))
        a = conditions(inventory)["a"]
    assert (a.assessed, a.shares) == (1, {"crack": pytest.approx(0.1)})


def test_an_area_that_is_corrected_to_sound_is_no_object(walls):
    with Inventory(walls(a={"stain": (0, 40), "whole": (40, 100)})) as inventory:
        inventory.relabel(labelled(inventory, "a/1.png", "stain"), "whole")
        assert [entry.object for entry in inventory.entries("a/1.png")] == [None, None]
        assert conditions(inventory)["a"].damaged == 0


def test_one_glimpse_among_many_photos_gives_no_rank(walls, tmp_path):
    for number in range(2, 6):
        Image.new("RGB", (100, 50), (0, 0, number)).save(tmp_path / f"walls/a/{number}.png")

    class Glimpse(Columns):
        def find(self, photo):
            return super().find(photo) if photo.name.endswith("1.png") else []

    finder = Glimpse(a={"crack": (0, 13), "sound": (13, 14)}, b={"sound": (0, 100)})
    run_survey(tmp_path / "walls", tmp_path / "survey", Pipeline(finders=[finder]))
    with Inventory(tmp_path / "survey") as inventory:
        b, a, _ = rank_buildings(inventory)
    assert (b.rank, a.rank, a.damaged, a.assessed) == (1, None, None, pytest.approx(0.028))


def test_a_workbook_of_damage_alone_opens_on_its_condition(walls, tmp_path):
    export_survey(walls(a={"crack": (0, 20), "sound": (20, 100)}), tmp_path / "a.xlsx", "xlsx")
    assert load_workbook(tmp_path / "a.xlsx").active.title == "Condition"


def test_a_building_whose_only_photo_is_unreadable_has_a_row_and_a_grade(walls, tmp_path, page):
    (tmp_path / "walls/c/1.png").write_bytes(b"no picture")
    with Inventory(survey := walls(a={"sound": (0, 100)}), checker="Li") as inventory:
        inventory.grade("c", "poor", note="roof open")
        table = condition_table(inventory)
    assert table.rows["c"][:5] == ["c", "Not assessed", 0, 0, None]
    assert table.rows["c"][-1].startswith("Poor (Li · 20")
    page.goto(f"{(survey / 'report.html').as_uri()}#view=condition")
    assert "roof open" in page.locator("#view tr").last.inner_text()
    export_survey(survey, tmp_path / "a.xlsx", "xlsx")
    cells = [cell for row in load_workbook(tmp_path / "a.xlsx")["Condition"].values for cell in row]
    assert table.rows["c"][-1] in cells


def grades(survey):
    with Inventory(survey) as inventory:
        return {
            x.building: {y.grade for y in x.grades} for x in rank_buildings(inventory) if x.grades
        }


def test_grades_are_undone_merged_and_settled(walls, tmp_path):
    survey = walls()
    laptop = shutil.copytree(survey, tmp_path / "laptop")
    with Inventory(survey, checker="Li") as inventory:
        for building, grade in (("a", "good"), ("a", "fair"), ("b", "poor"), ("a", "poor")):
            inventory.grade(building, grade)
        inventory.undo()
        for mistake, cause in ((("a", "fine"), "no grade"), (("d", "good"), "no building")):
            with pytest.raises(SurveyError, match=cause):
                inventory.grade(*mistake)
    with Inventory(laptop, checker="Wang") as inventory:
        inventory.grade("a", "very_bad")
    merge_surveys(survey, laptop)
    merge_surveys(laptop, survey)
    assert grades(survey) == grades(laptop) == {"a": {"fair", "very_bad"}, "b": {"poor"}}
    with Inventory(survey) as inventory:
        inventory.grade("a", "poor")
        inventory.grade("b", "")
    assert grades(survey) == {"a": {"poor"}}


def test_a_grade_follows_the_photos_and_not_the_name_of_their_folder(walls, tmp_path):
    with Inventory(walls()) as inventory:
        inventory.grade("a", "poor")
    (tmp_path / "walls/a").rename(tmp_path / "walls/gatehouse")
    (tmp_path / "walls/b").rename(tmp_path / "walls/a")
    assert grades(walls()) == {"gatehouse": {"poor"}}


def test_yolo_keeps_a_complete_photo_that_has_a_damage_suggestion(walls, tmp_path):
    with Inventory(survey := walls(a={"crack": (0, 10)})) as inventory:
        inventory.draw("a/1.png", (20, 20, 40, 40), "bat")
        inventory.mark_complete("a/1.png")
    assert export_survey(survey, tmp_path / "yolo", "yolo") == 1
