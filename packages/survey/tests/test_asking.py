"""Asking about a survey, with a stand-in adviser that takes a red half of a photo for a bat."""

import base64
import csv
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from heritage_core import DatasetError
from heritage_motif import Adviser
from heritage_motif.adviser import JoinSettings
from heritage_survey import (
    Inventory,
    ask_survey,
    export_survey,
    merge_surveys,
    run_survey,
    teach_survey,
    undo_teaching,
)
from heritage_survey.advice.batches import read_replies
from heritage_survey.cli import main
from heritage_survey.review.queue import ReviewQueue
from heritage_survey.review.server import review_survey

RED = "east/house 2/a.png"  # The run suggests a lotus on its left, and rejects its right.
TEXT = "=1+1<img src=x onerror=alert(1)>"


def look(body, names=("bat", "bat", "wall")):
    """Box each bright half of the photo, and call it one of `names` by its colour."""
    url = body["messages"][0]["content"][0]["image_url"]["url"]
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))
    items = []
    for left in (0, 500):
        if (colour := pixels[300, left + 250]).max() > 150:
            items.append({"box": [left, 0, left + 500, 750], "label": names[colour.argmax()]})
    return items


@pytest.fixture
def ask(surveyed, chat_mock):
    chat_mock.replies = [look]

    def run(*options, model="mock"):
        source = ["--url", chat_mock.url, "--model", model]
        return main(["ask", str(surveyed), *source, "--method", "boxes", *map(str, options)])

    return run


def kept(survey, name=RED):
    with Inventory(survey) as inventory:
        return [(x.label, str(x.status)) for x in inventory.entries(name) if x.object]


def test_answers_become_findings_that_last_until_they_are_undone(
    ask, surveyed, photos, make_pipeline, chat_mock, capsys
):
    assert ask() == 0
    assert f"at {chat_mock.url}: up to 5 pictures in 5 requests" in capsys.readouterr().err
    assert kept(surveyed) == [("bat", "suggested")]
    assert ("lotus", "accepted") in kept(surveyed, "east/house 1/a.png")
    assert not any(word in str(chat_mock.requests) for word in ("house 1", ".png", str(photos)))
    stored = (surveyed / "survey.sqlite").read_bytes()
    assert not any(x.encode() in stored for x in ("secret-for-the-mock", chat_mock.url))

    run_survey(photos, surveyed, make_pipeline(fingerprint="new"), overwrite=True)
    assert kept(surveyed) == [("bat", "suggested")]
    assert main(["ask", str(surveyed), "--undo"]) == 0
    assert kept(surveyed) == [("lotus", "suggested")]
    assert ask("--no-cache") == 0
    assert (kept(surveyed), len(chat_mock.requests)) == ([("bat", "suggested")], 5)


def test_a_stopped_run_resumes_and_a_refusal_changes_nothing(ask, surveyed, chat_mock, capsys):
    chat_mock.replies = [look, look, "No.", "No.", 401]
    assert ask("--no-cache", "--no-teach") == 1
    errors = capsys.readouterr().err
    assert f"skipped {RED}: the adviser refused" in errors
    assert "skipped the remaining photos" in errors
    assert kept(surveyed) == [("lotus", "suggested")]
    chat_mock.replies, chat_mock.requests = [look], []
    assert ask("--no-cache", "--no-teach", "--limit", 1) == 0  # The refused photo waits its turn.
    assert kept(surveyed) == [("lotus", "suggested")]
    assert ask("--no-cache") == 0
    assert (kept(surveyed), len(chat_mock.requests)) == ([("bat", "suggested")], 3)


@pytest.mark.parametrize("box", [[0, 0, 500, 750], [0, 0, 360, 750]])
@pytest.mark.parametrize("is_checked_first", [True, False])
def test_a_verdict_outranks_it(ask, surveyed, chat_mock, box, is_checked_first):
    def check():
        with Inventory(surveyed) as inventory:
            inventory.relabel([x for x in inventory.entries(RED) if x.object], "lotus")

    chat_mock.replies = [lambda body: [{"box": box, "label": "bat"}, *look(body)]]
    for step in (check, ask) if is_checked_first else (ask, check):
        step()
    [(label, status)] = kept(surveyed)
    assert (label, status) == ("lotus", "confirmed" if is_checked_first else "corrected")


def test_a_poor_model_is_noticed_and_spoils_nothing(ask, surveyed, chat_mock, capsys):
    chat_mock.replies = ["A red wall."]
    assert ask(model="tiny") == 2
    assert "may be too small" in capsys.readouterr().err
    assert kept(surveyed) == [("lotus", "suggested")]
    chat_mock.replies = [look]
    ask()
    chat_mock.replies = [lambda body: look(body, ("wall", "lotus", "bat"))]
    assert ask(model="poor") == 1
    assert "its answers are not used" in capsys.readouterr().out
    assert kept(surveyed) == [("bat", "suggested")]
    assert main(["ask", str(surveyed), "--min-agreement", "0"]) == 0
    assert ("wall", "suggested") in kept(surveyed)


def test_a_poor_model_is_not_asked_about_every_photo(photos, tmp_path, make_pipeline, chat_mock):
    for n in range(12):
        Image.new("RGB", (80, 60), (200, n, 0)).save(photos / f"{n}.png")
    survey = run_survey(photos, tmp_path / "survey", make_pipeline()).report.parent
    chat_mock.replies = [look]
    assert ask_survey(survey, Adviser(chat_mock.url, "mock", cache=False)).failed
    assert len(chat_mock.requests) == 10


def test_a_few_answers_teach_the_rest(photos, tmp_path, make_pipeline, chat_mock):
    for n in range(8):
        (photos / str(n)).mkdir()
        Image.new("RGB", (80, 60), (170, n, 0)).save(photos / f"{n}/red.png")
    survey = run_survey(photos, tmp_path / "survey", make_pipeline()).report.parent
    chat_mock.replies = [look]
    adviser = Adviser(chat_mock.url, "mock", settings=JoinSettings(min_agreement=0), cache=False)
    asking = ask_survey(survey, adviser, method="boxes", limit=6)
    assert (len(chat_mock.requests), asking.failed) == (6, [])
    assert "from 0 verdicts" in " ".join(asking.summary)
    with Inventory(survey) as inventory:
        reds = [x for n in range(8) for x in inventory.entries(f"{n}/red.png") if x.object]
        assert not list(inventory.verdicts())
    taught = [x for x in reds if "adviser" not in x.model]
    assert 4 <= len(taught) <= 8  # So the uncertain photos were asked about first.
    assert {x.model for x in reds if x not in taught} == {"adviser:mock"}
    assert {(x.label, str(x.status)) for x in reds} == {("bat", "suggested")}

    undo_teaching(survey)
    assert {kept(survey, f"{n}/red.png")[0][0] for n in range(8)} == {"bat", "lotus"}
    teach_survey(survey, save_models=False)
    ask_survey(survey, undo=True)
    assert {kept(survey, f"{n}/red.png")[0][0] for n in range(8)} == {"lotus"}


def test_files_take_the_place_of_a_network(surveyed, tmp_path, chat_mock, capsys):
    requests, answers = tmp_path / "requests.jsonl", tmp_path / "answers.jsonl"
    assert main(["ask", str(surveyed), "--requests", str(requests)]) == 0
    text = requests.read_text(encoding="utf-8")
    assert not any(word in text for word in ("house 1", ".png"))
    lines = [json.loads(line) for line in text.splitlines()]
    assert {(x["method"], x["url"]) for x in lines} == {("POST", "/v1/chat/completions")}
    replies = [
        {"custom_id": x["custom_id"], "response": {"body": chat_mock.completion(look(x["body"]))}}
        for x in lines
    ]
    replies[0] |= {"response": None, "error": {"code": "batch_expired"}}
    replies.append(replies[1] | {"custom_id": "elsewhere"})
    answers.write_text("\n".join([*map(json.dumps, reversed(replies)), "{"]), encoding="utf-8")
    assert main(["ask", str(surveyed), "--answers", str(answers), "--no-teach"]) == 1
    errors = capsys.readouterr().err
    assert all(x in errors for x in ("batch_expired", "no request 'elsewhere'", "line 7"))
    with Inventory(surveyed) as inventory:
        assert [(x.label, x.model) for x in inventory.entries(RED) if x.object] == [
            ("bat", "adviser:mock")
        ]
    assert main(["ask", str(surveyed), "--requests", str(requests), "--model", "mock"]) == 0
    assert len(requests.read_text(encoding="utf-8").splitlines()) == 1
    with pytest.raises(DatasetError, match=r"holds no replies.*line 1: .*response"):
        read_replies(requests)
    assert not chat_mock.requests


def test_mistakes_send_and_write_nothing(ask, surveyed, photos, chat_mock, capsys):
    assert main(["ask", str(surveyed)]) == 2
    assert "no default address" in capsys.readouterr().err
    for path in (photos / "requests.jsonl", surveyed / "survey.sqlite"):
        assert main(["ask", str(surveyed), "--requests", str(path)]) == 2
    assert ask("--limit", 0) == ask("--undo") == ask(model="") == ask("-o", photos / "a.csv") == 2
    assert not chat_mock.requests


@pytest.fixture
def remarked(ask, surveyed, chat_mock, tmp_path):
    """A survey in which the adviser calls red a monkey, and reads a text on it."""
    chat_mock.replies = [
        lambda body: [x | {"text": TEXT} for x in look(body, ("monkey", "bat", "wall"))]
    ]
    assert ask("-o", tmp_path / "remarks.csv") == 0
    return surveyed


def test_new_names_wait_for_a_person_and_disagreements_come_first(remarked, tmp_path):
    rows = list(csv.DictReader((tmp_path / "remarks.csv").read_text("utf-8-sig").splitlines()))
    [row] = [row for row in rows if row["image"] == RED]
    assert (row["label"], row["proposed_name"], row["text"]) == ("unnamed", "monkey", f"'{TEXT}")
    with Inventory(remarked) as inventory:
        assert "monkey" not in [label.id for label in inventory.store.labels()]
        waiting = ReviewQueue(inventory).take(99, order="disagreement")
    assert [x.label == "unnamed" for x in waiting] == [True] * 4 + [False] * (len(waiting) - 4)
    assert not any(entry.is_random for entry in waiting)


def test_the_page_opens_on_the_disagreements(remarked, browser):
    with review_survey(remarked, learn=False, open_browser=False) as address:
        page = browser.new_page()
        page.goto(address)
        card = page.locator(".card").first.inner_text()
        page.close()
    assert all(x in card for x in ("Named only by mock", "Proposed name: monkey", TEXT))


def test_the_report_and_the_table_say_what_the_adviser_said(remarked, tmp_path, page):
    export_survey(remarked, table := tmp_path / "all.csv", "csv")
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    said = {x["image"]: (x["adviser"], x["proposed_name"], x["transcription"]) for x in rows}
    assert said[RED] == ("mock", "monkey", f"'{TEXT}")
    assert said["西/house 2/a.png"][:2] == ("", "")
    export_survey(remarked, tmp_path / "r.html", "register", include=["suggested"])
    page.goto((tmp_path / "r.html").as_uri())
    assert f"as a model read it (unchecked): {TEXT}" in page.inner_text("body")
    page.goto((remarked / "report.html").as_uri())
    page.evaluate("name => openViewer(data.photos.find((x) => x.name === name))", RED)
    listed = page.locator("#viewer-list").inner_text()
    assert all(x in listed for x in ("Named only by mock", "Proposed name: monkey", TEXT))


@pytest.mark.parametrize("is_taken_back", [True, False])
def test_undo_leaves_the_teaching_that_there_was_before(ask, surveyed, capsys, is_taken_back):
    def state():
        with Inventory(surveyed) as inventory:
            return inventory.is_taught("motif"), [kept(surveyed, x) for x in inventory.photos]

    with Inventory(surveyed) as inventory:
        inventory.relabel(inventory.entries("east/house 1/door/b.png"), "peony")
    teach_survey(surveyed, save_models=False)
    if is_taken_back:
        undo_teaching(surveyed)
    before = state()
    for _ in range(2):
        ask("--limit", 2, "--min-agreement", 0)
        assert state()[0]
        assert capsys.readouterr().out.count("Of the findings that nobody has checked") == 1
    assert main(["ask", str(surveyed), "--undo"]) == 0
    assert capsys.readouterr().out.count("Of the findings that nobody has checked") == 1
    assert state() == before


def test_a_merge_brings_the_answers_that_another_copy_got(ask, surveyed, tmp_path, chat_mock):
    office = shutil.copytree(surveyed, tmp_path / "office")
    assert ask() == 0
    for _ in range(2):
        merge_surveys(office, surveyed)
        assert kept(office) == kept(surveyed) == [("bat", "suggested")]
    assert main(["ask", str(office), "--undo"]) == 0
    merge_surveys(office, surveyed)
    assert kept(office) == [("lotus", "suggested")]
