import json
import sys
from http.client import HTTPConnection
from queue import SimpleQueue
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from heritage_survey import Inventory, review_survey


@pytest.fixture
def address(surveyed):
    with review_survey(surveyed) as address:
        yield address


@pytest.fixture
def desk(page, address):
    page.context.set_offline(False)
    page.goto(address)
    page.wait_for_selector(".card")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector("body[aria-busy=false]")


def label_as(page, text):
    page.fill("#picker[open] input", text)
    press(page, "Enter")


def decisions(survey):
    with Inventory(survey) as inventory:
        return [(str(v.decision), v.label) for v in inventory.log.verdicts()]


def test_keys_confirm_dismiss_relabel_and_undo(desk, surveyed):
    desk.select_option("#label", "lotus")
    press(desk, "c", "x")
    desk.keyboard.press("l")
    label_as(desk, "<i>牡丹")
    judged = [("confirmed", "lotus"), ("dismissed", "lotus"), ("corrected", "<i>牡丹")]
    assert decisions(surveyed) == judged
    assert (desk.inner_text(".corrected strong"), desk.locator("i").count()) == ("<i>牡丹", 0)
    press(desk, "u")
    assert (decisions(surveyed), desk.locator(".card.corrected").count()) == (judged[:2], 0)
    press(desk, "a", "c")
    assert [decision for decision, _ in decisions(surveyed)].count("confirmed") == 3
    desk.click("[data-view=checked]")
    expect(desk.locator(".card")).to_have_count(4)
    for image in desk.locator("img").all():
        expect(image).not_to_have_js_property("naturalWidth", 0)


def test_a_drawn_box_is_in_the_photos_pixels_and_in_the_report(desk, surveyed, address):
    name, frame = desk.inner_text("#context-name"), desk.locator("#context image").bounding_box()
    for share, action in ((0.25, desk.mouse.down), (0.5, desk.mouse.up)):
        desk.mouse.move(frame["x"] + share * frame["width"], frame["y"] + share * frame["height"])
        action()
    label_as(desk, "lot")
    with Inventory(surveyed) as inventory:
        drawn = inventory.entries(name)[-1]
    assert (drawn.label, drawn.source, drawn.box) == ("lotus", "person", (20, 15, 40, 30))
    desk.goto(f"{address}report.html#status=checked")
    assert desk.locator(".crop.confirmed svg.cut").count() == 1


def test_merging_and_splitting_change_the_counts(desk, address):
    assert desk.locator("#twin").is_hidden()
    desk.click("[data-view=twins]")
    desk.wait_for_selector("#twin .current")
    assert desk.inner_text("#twin-name") not in ("", desk.inner_text("#context-name"))
    press(desk, "m")
    desk.wait_for_selector("#counts:has-text('Findings: 9 · Objects: 8')")
    desk.click("[data-view=merged]")
    press(desk, "p")
    desk.wait_for_selector("#counts:has-text('Objects: 9')")
    press(desk, "u")
    desk.goto(f"{address}report.html#view=counts")
    assert "Lotus\tPlants\t1\t1\t2\t2\t3" in desk.inner_text("main")


def test_similar_regions_are_a_key_away(desk):
    desk.select_option("#label", "bat")
    press(desk, "s")
    assert desk.locator(".card strong").all_inner_texts()[:3].count("</script><b>Bat</b>") == 2


def test_it_speaks_chinese(surveyed, page):
    page.context.set_offline(False)
    with review_survey(surveyed, language="zh") as address:
        page.goto(address)
        page.wait_for_selector(".card:has-text('莲花')")
        assert all(word in page.inner_text("body") for word in ("待核对", "确认", "撤销"))
    press(page, "c")
    assert "未保存" in page.inner_text("#message")


def fetch(address, path, body=None, **headers):
    connection = HTTPConnection(urlsplit(address).netloc)
    headers = {"Content-Type": "application/json"} | {
        k.replace("_", "-"): v for k, v in headers.items()
    }
    connection.request(
        "GET" if body is None else "POST", urlsplit(address).path + path[1:], body, headers
    )
    response = connection.getresponse()
    return response.status, response.read()


def test_the_port_alone_opens_nothing(address):
    root = address.removesuffix(urlsplit(address).path)
    for guess in (f"{root}/", f"{root}/{'x' * 32}/", f"{address[:-2]}/"):
        for path, body in (("/", None), ("/report.html", None), ("/api/undo", "{}")):
            assert fetch(guess, path, body)[0] == 403


def test_the_browser_gets_an_address_that_works_once(surveyed, monkeypatch):
    opened = SimpleQueue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    with review_survey(surveyed, open_browser=True) as address:
        ticket = opened.get(timeout=10)
        assert ticket != address
        assert [fetch(ticket, "/")[0] for _ in range(2)] == [303, 403]


def test_strangers_are_refused(address, surveyed):
    assert urlsplit(address).hostname == "127.0.0.1"
    item = json.loads(fetch(address, "/api/waiting", '{"skip": 0}')[1])["result"][0]
    body = json.dumps({"action": "dismiss", "items": [item]})
    for headers in (
        {"Host": "example.org"},
        {"Origin": "https://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
    ):
        assert fetch(address, "/api/judge", body, **headers)[0] in (400, 403)
        assert fetch(address, f"/pictures/{item['photo']}/photo.jpg", **headers)[0] in (400, 403)
    assert fetch(address, "/api/judge", body, Content_Type="text/plain")[0] == 415
    assert decisions(surveyed) == []
    assert fetch(address, "/api/judge", body)[0] == 200


@pytest.mark.skipif(sys.platform == "win32", reason="links need privileges")
def test_nothing_outside_the_pictures_is_served(address, surveyed, tmp_path):
    folder = next((surveyed / "pictures").iterdir())
    (tmp_path / "secret").write_text("secret")
    (folder / "small.jpg").unlink()
    (folder / "small.jpg").symlink_to(tmp_path / "secret")
    for path in (
        "/survey.sqlite",
        "/../secret",
        "/page/../server.py",
        f"/pictures/{folder.name}/small.jpg",
        f"/pictures/{folder.name}/..%2F..%2Fsurvey.sqlite",
        "/pictures/../survey.sqlite",
    ):
        assert fetch(address, path)[0] in (400, 404)


@pytest.mark.parametrize(
    "body", ["[]", '{"items": 1}', '{"action": "confirm", "items": [{"photo": "x"}]}', "{"]
)
def test_a_malformed_request_is_refused(address, body):
    assert fetch(address, "/api/judge", body)[0] == 400
