"""People's work stays as they left it, under the numbers that it had, in every copy."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from PIL import Image

from heritage_core import FunctionProposer, ModelCard, load_dataset
from heritage_core.files import locked
from heritage_survey import (
    Inventory,
    ReportOptions,
    SurveyError,
    SurveySearch,
    export_survey,
    merge_surveys,
    review_survey,
    run_survey,
    teach_survey,
    undo_teaching,
)
from heritage_survey.cli import main
from heritage_survey.exports.records import Selection
from heritage_survey.inventory.notices import notices_of
from heritage_survey.review.items import item_of
from heritage_survey.review.same_object import propose_twins

FIRST, DOOR, SECOND = "east/house 1/a.png", "east/house 1/door/b.png", "east/house 2/a.png"
WALLS = "西/house 2/a.png"


def rows(survey, **options):
    export_survey(survey, path := survey.parent / "rows.csv", "csv", overwrite=True, **options)
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def said(inventory, name):
    return [(e.label, str(e.status), e.object) for e in inventory.entries(name)]


@pytest.fixture
def inventory(surveyed):
    with Inventory(surveyed, checker="Li") as inventory:
        yield inventory


@pytest.fixture
def laptop(surveyed, tmp_path):
    with Inventory(shutil.copytree(surveyed, tmp_path / "laptop"), checker="Wang") as inventory:
        yield inventory


def test_the_ledger_only_grows(inventory):
    inventory.confirm(inventory.entries(FIRST))
    inventory.undo()
    with closing(sqlite3.connect(inventory.folder / "survey.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM ledger").fetchone() == (3,)
        for statement in ("DELETE FROM ledger", "UPDATE ledger SET checker = ''"):
            with pytest.raises(sqlite3.IntegrityError, match="only grows"):
                db.execute(statement)


def test_completing_a_photo_keeps_the_correction_of_a_merged_object(inventory):
    inventory.merge([(inventory.entries(FIRST)[0], inventory.entries(DOOR)[0])])
    inventory.relabel(inventory.entries(FIRST)[:1], "peony")
    assert said(inventory, DOOR)[0] == ("peony", "accepted", 1)
    inventory.mark_complete(DOOR)
    assert said(inventory, FIRST)[0] == said(inventory, DOOR)[0] == ("peony", "corrected", 1)


def test_dismissing_one_of_three_merged_leaves_the_others_one(inventory):
    a, (b, c) = inventory.entries(FIRST)[0], inventory.entries(DOOR)
    inventory.merge([(a, b), (b, c)])
    inventory.merge([(a, c)])
    inventory.undo()  # It takes back the last merge, which had changed nothing.
    inventory.dismiss([b])
    assert [number for _, _, number in said(inventory, DOOR)] == [None, a.object]


def test_a_photo_in_two_buildings_can_be_merged_within_each(photos, surveyed, make_pipeline):
    shutil.copy(photos / FIRST, photos / "east/house 2/copy.png")
    run_survey(photos, surveyed, make_pipeline())
    with Inventory(surveyed) as inventory:
        inventory.merge(
            [(inventory.entries("east/house 2/copy.png")[0], inventory.entries(SECOND)[0])]
        )
        assert inventory.entries(SECOND)[0].object == 1


def test_a_frame_and_a_second_motif_are_added_beside_the_first(inventory):
    inventory.draw(WALLS, (10, 10, 30, 30), "calligraphy")
    inventory.draw(WALLS, (9, 9, 31, 31), "fret")
    inventory.draw(WALLS, (10, 10, 30, 30), "bat")
    assert [x[0] for x in said(inventory, WALLS)] == ["wall", "wall", "calligraphy", "fret", "bat"]


def test_a_frame_leaves_the_suggestion_inside_it(photos, tmp_path, make_pipeline):
    pipeline = replace(make_pipeline(), proposer=FunctionProposer(lambda _: [(5, 5, 35, 55)]))
    run_survey(photos, tmp_path / "survey", pipeline)
    with Inventory(tmp_path / "survey") as inventory:
        inventory.draw(SECOND, (3, 3, 37, 57), "fret")
        assert [x[:2] for x in said(inventory, SECOND)] == [
            ("lotus", "suggested"),
            ("fret", "confirmed"),
        ]


def test_drawing_the_right_label_over_a_finding_keeps_its_number(inventory):
    number = inventory.entries(SECOND)[0].object
    inventory.draw(SECOND, (1, 1, 40, 58), "peony")
    assert [x for x in said(inventory, SECOND) if x[2]] == [("peony", "corrected", number)]


def test_a_motif_for_a_search_match_leaves_its_component(inventory):
    matches = SurveySearch(inventory).by_region(WALLS, (0, 0, 40, 60), 4)
    for _ in range(2):
        inventory.relabel([match.entry for match in matches], "lion", kind="motif")
    assert [x[0] for x in said(inventory, WALLS)] == ["wall", "wall", "lion", "lion"]


def test_a_search_gives_each_thing_once(photos, tmp_path, make_pipeline):
    nested = [(0, 0, 40, 60), (0, 0, 15, 15), (20, 30, 38, 50), (40, 0, 80, 60)]
    run_survey(
        photos,
        tmp_path / "survey",
        replace(make_pipeline(), proposer=FunctionProposer(lambda _: nested)),
        options=ReportOptions(levels="side/house"),
    )
    with Inventory(tmp_path / "survey") as inventory:
        inventory.merge([(inventory.entries(FIRST)[0], inventory.entries(DOOR)[0])])
        matches = SurveySearch(inventory).by_region(FIRST, (0, 0, 40, 60), 40)
    places = [(match.photo, match.entry.box.x1 < 40) for match in matches]
    assert len(set(places)) == len(places) == 9


def test_a_merged_motif_has_one_host_and_a_checked_one_first(inventory):
    inventory.draw(FIRST, (50, 10, 60, 20), "lotus")  # On a wall that nobody has checked.
    inventory.draw(DOOR, (0, 0, 42, 60), "panel", "component")
    inventory.merge([(inventory.entries(DOOR)[0], inventory.entries(FIRST)[-1])])
    number = str(inventory.entries(DOOR)[0].object)
    assert [row["host"] for row in rows(inventory.folder) if row["object"] == number] == [
        "panel"
    ] * 2


def test_a_finding_that_comes_back_has_its_number_again(photos, surveyed, make_pipeline):
    def numbers():
        return [(row["image"], row["x1"], row["label"], row["object"]) for row in rows(surveyed)]

    before = numbers()
    elsewhere = replace(make_pipeline(), proposer=FunctionProposer(lambda _: [(1, 1, 9, 9)]))
    run_survey(photos, surveyed, elsewhere, overwrite=True)
    assert not {row[3] for row in numbers()} & {row[3] for row in before}
    run_survey(photos, surveyed, make_pipeline(), overwrite=True)
    assert numbers() == before


def test_an_export_is_not_overtaken_by_teaching(inventory, monkeypatch):
    inventory.relabel(inventory.entries(DOOR), "peony")
    before, entries_of = rows(inventory.folder), Selection.entries_of

    def teach_meanwhile(selection, photo):
        if photo.name == DOOR:
            inventory.dismiss(inventory.entries(WALLS))
            teach_survey(inventory.folder, save_models=False)
        return entries_of(selection, photo)

    with monkeypatch.context() as patch:
        patch.setattr(Selection, "entries_of", teach_meanwhile)
        assert rows(inventory.folder) == before
    assert "peony" in [row["label"] for row in rows(inventory.folder) if row["image"] == SECOND]


def test_teaching_that_is_stopped_shows_nothing_of_itself(inventory, monkeypatch):
    inventory.relabel(inventory.entries(DOOR), "peony")
    before = rows(inventory.folder)
    monkeypatch.setattr("heritage_survey.teaching.changes.Changes.add", None)
    with pytest.raises(TypeError):
        teach_survey(inventory.folder, save_models=False)
    assert (rows(inventory.folder), inventory.is_taught("motif")) == (before, False)


def test_teaching_reports_all_that_it_has_changed_and_keeps_its_numbers(inventory):
    inventory.relabel(inventory.entries(DOOR), "peony")
    first, taught = teach_survey(inventory.folder, save_models=False), rows(inventory.folder)
    assert (
        teach_survey(inventory.folder, save_models=False).changes.counts
        == first.changes.counts
        != {}
    )
    undo_teaching(inventory.folder)
    teach_survey(inventory.folder, save_models=False)
    assert rows(inventory.folder) == taught


def test_undoing_every_ornament_verdict_unteaches_it(inventory):
    inventory.draw(FIRST, (1, 1, 9, 9), "crack", "damage")
    inventory.relabel(inventory.entries(DOOR), "peony")
    teach_survey(inventory.folder, tasks=["motif"], save_models=False)
    inventory.undo()
    teach_survey(inventory.folder, tasks=["motif"], save_models=False)
    assert not inventory.is_taught("motif")


def test_verdicts_given_during_a_run_are_taught_after_it(inventory):
    with locked(inventory.folder), review_survey(inventory.folder):
        for name in inventory.photos:
            inventory.confirm(inventory.entries(name))
    assert not inventory.is_taught("motif")
    with review_survey(inventory.folder):
        pass
    assert inventory.is_taught("motif")


def test_teaching_leaves_a_trained_model_in_the_survey(inventory, monkeypatch):
    inventory.confirm(inventory.entries(FIRST))
    (folder := inventory.folder / "models/motif").mkdir(parents=True)
    about = {"scores": {}, "training": {}, "data_fingerprint": "", "seed": 0}
    versions = ModelCard.versions_of(["heritage-core"])
    ModelCard(
        task="motif", classes=tuple(inventory.store.labels()), versions=versions, **about
    ).save(folder)
    before = (folder / "model.json").read_bytes()
    assert "teaching did not write" in teach_survey(inventory.folder).failed["motif"]
    assert (folder / "model.json").read_bytes() == before


def test_a_run_remembers_the_reports_options(photos, tmp_path, make_pipeline):
    options = ReportOptions(levels="house", title="Weiyang", language="zh")
    run_survey(photos, tmp_path / "survey", make_pipeline(), options=options)
    run = run_survey(photos, tmp_path / "survey", make_pipeline())
    assert run.buildings == 2
    assert all(text in run.report.read_text("utf-8") for text in ("<h1>Weiyang", 'lang="zh"'))


def test_a_bare_command_goes_on_with_the_same_models(
    photos, tmp_path, make_pipeline, monkeypatch, capsys
):
    calls = []

    def from_preset(**keywords):
        calls.append(keywords)
        return make_pipeline(fingerprint=keywords.get("preset", "default"))

    monkeypatch.setattr("heritage_survey.Pipeline.from_preset", from_preset)
    (model := tmp_path / "far/away/from here/plaster").mkdir(parents=True)
    command = ["run", str(photos), "-o", str(tmp_path / "survey")]
    main(
        [
            *command,
            "--preset",
            "quick",
            "--damage-model",
            str(model),
            "--levels",
            "house",
            "--precision",
            "fp32",
        ]
    )
    capsys.readouterr()
    main(command)
    run_survey(photos, tmp_path / "survey")
    assert [(x["preset"], x["damage_model"], x["precision"]) for x in calls] == [
        ("quick", model, "fp32")
    ] * 3
    assert "Buildings: 2." in capsys.readouterr().out
    assert b"from here" not in (tmp_path / "survey/survey.sqlite").read_bytes()

    assert main([*command, "--preset", "paper"]) == 2
    assert "(--preset was quick and is now paper)" in capsys.readouterr().err
    model.rmdir()
    assert main(command) == 2
    assert "--damage-model, whose file is not where it was" in capsys.readouterr().err
    main([*command, "--forget-options", "--overwrite"])
    assert ("damage_model" in calls[-1], "Buildings: 5." in capsys.readouterr().out) == (
        False,
        True,
    )


def test_an_export_of_one_place_names_no_other(photos, surveyed, make_pipeline, caplog):
    shutil.copy(photos / FIRST, photos / "西/house 2/copy.png")
    shutil.rmtree(photos / "西/house 1")
    assert len(run_survey(photos, surveyed, make_pipeline()).notices) == 2
    export_survey(surveyed, page := surveyed.parent / "r.html", "register", place="east")
    assert "西" not in str(rows(surveyed, place="east")) + page.read_text("utf-8") + caplog.text


def test_the_photos_are_found_without_the_cache(photos, tmp_path, make_pipeline, monkeypatch):
    run_survey(photos, survey := tmp_path / "a/b/survey", make_pipeline())
    monkeypatch.setenv("HERITAGE_CACHE", str(tmp_path / "empty"))
    assert rows(survey, positions=True)[0]["latitude"] == "34.25"


def test_our_own_csv_is_read_without_what_was_dismissed(inventory, photos):
    inventory.dismiss(inventory.entries(FIRST)[:1])
    rows(inventory.folder, include=["dismissed", "rejected"])
    dataset = load_dataset(inventory.folder.parent / "rows.csv", photos=photos)
    assert sum(len(sample.annotations) for sample in dataset) == 8


def test_a_verdict_has_a_name_a_time_and_a_note_everywhere(inventory, tmp_path):
    inventory.confirm(inventory.entries(FIRST)[:1], note="=relaid in 1998")
    (row,) = (row for row in rows(inventory.folder) if row["checker"])
    assert (row["checker"], row["note"], row["checked_at"][10]) == ("Li", "'=relaid in 1998", "T")
    export_survey(inventory.folder, tmp_path / "a.json", "coco")
    assert json.loads((tmp_path / "a.json").read_bytes())["annotations"][0]["checker"] == "Li"
    export_survey(inventory.folder, tmp_path / "r.html", "register")
    export_survey(inventory.folder, tmp_path / "iiif", "iiif", base_url="https://example.org")
    inventory.__exit__()
    for path in (
        tmp_path / "r.html",
        tmp_path / "iiif/manifest.json",
        inventory.folder / "report.html",
    ):
        assert "relaid in 1998" in path.read_text("utf-8")


def test_copies_merge_in_either_order_with_no_photos(inventory, laptop, photos, tmp_path, capsys):
    shutil.rmtree(photos)
    for copy, label, box in ((inventory, "lotus", (1, 1, 9, 9)), (laptop, "peony", (20, 1, 29, 9))):
        copy.confirm(copy.entries(WALLS))
        copy.relabel(copy.entries(FIRST)[:1], label)
        copy.draw(SECOND, box, "fret")
        copy.draw(DOOR, (50, 10, 70, 30), "fret")
    before = shutil.copytree(inventory.folder, tmp_path / "before")
    theirs = (laptop.folder / "survey.sqlite").read_bytes()
    assert main(["merge", str(inventory.folder), str(laptop.folder)]) == 0
    assert "checkers disagree: 1" in capsys.readouterr().err
    assert (laptop.folder / "survey.sqlite").read_bytes() == theirs
    assert [
        merge_surveys(laptop.folder, other) for other in (before, before, inventory.folder)
    ] == [5, 0, 0]
    merged = rows(inventory.folder)
    assert merged == rows(laptop.folder)
    frets = [row["object"] for row in merged if row["label"] == "fret"]
    assert len(set(frets)) == len(frets) == 3
    assert [row["image"] for row in merged if row["disputed"]] == [FIRST]
    assert "independently: 4. They agreed on 3 (75%)" in (
        inventory.folder / "report.html"
    ).read_text("utf-8")
    assert "peony" in [label.id for label in inventory.store.labels()]

    assert inventory.undo()  # Li's own last action, and not Wang's.
    assert [e.verdict.checker for e in inventory.entries(DOOR) if e.verdict] == ["Wang"]


def test_a_disputed_thing_is_kept_until_it_is_settled(inventory, laptop):
    inventory.confirm(inventory.entries(FIRST)[:1])
    for _ in range(2):  # So that the dismissal is the later verdict.
        laptop.dismiss(laptop.entries(FIRST)[:1])
    merge_surveys(inventory.folder, laptop.folder)
    entry = inventory.entries(FIRST)[0]
    assert (entry.status, entry.is_disputed) == ("confirmed", True)
    inventory.dismiss([entry])
    merge_surveys(laptop.folder, inventory.folder)
    entry = laptop.entries(FIRST)[0]
    assert (entry.status, entry.is_disputed) == ("dismissed", False)


def test_a_survey_that_is_no_copy_is_not_merged(inventory, photos, tmp_path, make_pipeline):
    (photos / FIRST).unlink()
    run_survey(photos, tmp_path / "other", make_pipeline())
    with pytest.raises(SurveyError, match="to different things"):
        merge_surveys(inventory.folder, tmp_path / "other")
    with pytest.raises(SurveyError, match="itself"):
        merge_surveys(inventory.folder, inventory.folder)


def test_every_note_that_is_not_undone_shows_with_its_checker(inventory, laptop, tmp_path):
    def note():
        return rows(inventory.folder)[0]["note"]

    inventory.confirm(inventory.entries(FIRST)[:1], note="relaid")
    laptop.confirm(laptop.entries(FIRST)[:1], note="<b>清代")
    merge_surveys(inventory.folder, laptop.folder)
    assert set(note().split(" | ")) == {"Li: relaid", "Wang: <b>清代"}
    laptop.dismiss(laptop.entries(FIRST)[:1])
    merge_surveys(inventory.folder, laptop.folder)
    sides = {"Li (lotus): relaid", "Wang (lotus): <b>清代", "Wang (dismissed)"}
    assert set(note().split(" | ")) == sides
    with Inventory(inventory.folder, checker="Ann") as third:
        third.confirm(third.entries(FIRST)[:1])
        third.confirm(third.entries(FIRST)[:1], note="a slip")
        third.undo()
        shown = str(item_of(third.entries(FIRST)[0])["verdicts"])
    assert set(note().split(" | ")) == {"Li: relaid", "Wang: <b>清代"}
    export_survey(inventory.folder, register := tmp_path / "r.html", "register")
    pages = [path.read_text("utf-8") for path in (register, inventory.folder / "report.html")]
    for text in (shown, *pages):
        assert all(word in text for word in ("Li · ", "relaid", "Wang · ", "清代", "Ann · "))
        assert "a slip" not in text
    assert not any("<b>清代" in page for page in pages)


@pytest.mark.parametrize("folder", ["all/photos/east", "all/photos/east/house 1", "all"])
def test_remembered_levels_are_not_applied_at_another_depth(
    surveyed, photos, tmp_path, make_pipeline, capsys, folder
):
    before = rows(surveyed)
    shutil.copytree(photos, tmp_path / "all/photos")
    assert main(["run", str(tmp_path / folder), "-o", str(surveyed)]) == 2
    assert "or give --levels again" in capsys.readouterr().err
    with pytest.raises(SurveyError, match="another depth than the levels side/house"):
        run_survey(tmp_path / folder, surveyed, make_pipeline())
    assert rows(surveyed) == before
    run_survey(tmp_path / folder, surveyed, make_pipeline(), options=ReportOptions(levels="house"))
    assert run_survey(tmp_path / folder, surveyed, make_pipeline()).processed == 0


def test_a_photo_may_move_to_another_house_under_remembered_levels(surveyed, photos, make_pipeline):
    (photos / DOOR).rename(photos / "east/house 2/b.png")
    assert run_survey(photos, surveyed, make_pipeline()).photos == 5


def lotuses(inventory):
    return tuple(inventory.entries(name)[0] for name in (FIRST, DOOR))


@pytest.mark.parametrize("action", ["merge", "split"])
def test_a_note_on_a_merge_or_a_split_is_shown(surveyed, action):
    with Inventory(surveyed, checker="Li") as inventory:
        getattr(inventory, action)([lotuses(inventory)], note="see the chipped petal")
        assert "see the chipped petal" in str(item_of(lotuses(inventory)[1])["verdicts"])
    assert sum("see the chipped petal" in row["note"] for row in rows(surveyed)) == 2
    assert "see the chipped petal" in (surveyed / "report.html").read_text(encoding="utf-8")


def test_a_note_on_a_completion_that_confirms_nothing_is_shown(surveyed, page):
    with Inventory(surveyed, checker="Li") as inventory:
        inventory.mark_complete(FIRST, confirming=[], note="the rest is modern")
    page.goto(f"{(surveyed / 'report.html').as_uri()}#view=photos")
    page.click("button.photo")
    assert "the rest is modern" in page.inner_text("#viewer-name")


def test_a_merge_and_a_split_that_were_made_apart_are_a_dispute(inventory, laptop):
    inventory.merge([lotuses(inventory)])
    laptop.split([lotuses(laptop)])
    merge_surveys(inventory.folder, laptop.folder)
    assert "another kept apart: 1" in " ".join(notices_of(inventory))
    pair = next(propose_twins(inventory))
    assert {entry.id for entry in pair} == {entry.id for entry in lotuses(inventory)}
    inventory.merge([pair])
    merge_surveys(laptop.folder, inventory.folder)
    assert notices_of(inventory) == notices_of(laptop) == []


def test_a_deleted_photo_keeps_its_verdicts_and_leaves_no_picture(surveyed, photos, make_pipeline):
    Image.new("RGB", (80, 60), (0, 0, 190)).save(photos / "east/house 2/b.png")
    with Inventory(surveyed) as inventory:
        inventory.confirm(inventory.entries(SECOND)[:1])
        folder = surveyed / "pictures" / inventory.photo(SECOND).digest[:16]
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    moved = (photos / SECOND).rename(photos.parent / "a.png")
    run_survey(photos, surveyed, make_pipeline())
    assert [Image.open(path).getextrema() for path in folder.iterdir()] == [((200, 200),) * 3] * 2
    assert [row["image"] for row in rows(surveyed) if row["source"] == "person"] == [SECOND]
    moved.rename(photos / SECOND)
    run_survey(photos, surveyed, make_pipeline())
    assert (folder / "photo.jpg").read_bytes() == before["photo.jpg"]
