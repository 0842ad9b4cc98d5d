import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from heritage_core import CocoWriter, DatasetError, OutputError, Region
from heritage_eval import score_hit_rates, write_blind_review
from heritage_eval.cli import main
from heritage_eval.hit_rate import _comparisons


@pytest.fixture
def review(picture, save, tmp_path):
    """Four photos. Swin's boxes are at the left, on all; YOLO's at the right, on two."""
    for n in range(4):
        photos = save(f"secretplace{n}.png", picture(n))
    methods = {}
    for method, x, count in (("swin", 0, 4), ("yolo", 64, 2)):
        box = {"category_id": 1, "bbox": [x, 10, 32.123, 32], "score": 0.8765}
        document = {
            "images": [{"id": n, "file_name": f"secretplace{n}.png"} for n in range(3 + (x == 0))],
            "categories": [{"id": 1, "name": f"{method}label"}],
            "annotations": [box | {"image_id": n} for n in range(count)]
            + [box | {"image_id": 2, "status": "rejected"}],
        }
        methods[method] = tmp_path / f"{method}.json"
        methods[method].write_text(json.dumps(document))
    return write_blind_review(photos, methods, tmp_path / "review.html"), photos, methods


def test_the_page_gives_nothing_away(review):
    source = review[0].page.read_text(encoding="utf-8")
    data = json.loads(source.split('type="application/json">')[1].split("</script>")[0])
    for url in data["pictures"].values():
        source = source.replace(url, "")
    assert not any(word in source for word in ("swin", "yolo", "secretplace", "0.8765", "http"))
    assert [sorted(item) for item in data["items"]] == [["boxes", "id", "picture"]] * 6


def test_a_telltale_number_of_boxes_is_warned_of(review, tmp_path, capsys):
    written, photos, methods = review
    assert written.warnings == []
    document = json.loads(methods["swin"].read_text())
    document["annotations"] *= 3
    methods["swin"].write_text(json.dumps(document))
    command = ["blind", str(photos), *map(str, methods.values()), "-o"]
    assert main([*command, str(tmp_path / "many.html")]) == 0
    warning = capsys.readouterr().err
    assert "gives 'swin' away" in warning
    assert "--max-boxes 1" in warning
    assert main([*command, str(tmp_path / "few.html"), "--max-boxes", "1"]) == 0
    assert "warning" not in capsys.readouterr().err


def test_a_key_is_never_replaced(review):
    written, photos, methods = review
    written.page.unlink()
    with pytest.raises(OutputError, match="verdicts may depend on it"):
        write_blind_review(photos, methods, written.page)


def judge(page, count):
    for _ in range(count):
        at_left = page.locator("#boxes div").evaluate("box => box.style.left") == "0%"
        page.keyboard.press("h" if at_left else "M")


def download(page, path):
    with page.expect_download() as event:
        page.keyboard.press("s")
    event.value.save_as(path)
    return path


def test_the_round_trip(review, page, tmp_path, capsys):
    written = review[0]
    page.goto(written.page.as_uri())
    page.locator("#rater").press_sequentially("hm")
    page.keyboard.press("Enter")
    judge(page, 2)
    page.reload()
    assert page.inner_text("#progress") == "Picture 3 of 6 · 2 judged"
    partial = download(page, tmp_path / "partial.json")
    with pytest.raises(DatasetError, match="4 of 6 pictures are not judged"):
        score_hit_rates(written.key, [partial])

    page.evaluate("localStorage.clear()")
    page.reload()
    page.set_input_files("#load", partial)
    page.get_by_text("2 judged").wait_for()
    judge(page, 4)
    verdicts = download(page, tmp_path / "whole.json")
    assert (
        main(["hit-rate", str(written.key), str(verdicts), "--json", "-o", str(tmp_path / "o")])
        == 0
    )
    rates = json.loads(capsys.readouterr().out)
    assert {m: (r["hits"], r["no_prediction"]) for m, r in rates["methods"].items()} == {
        "swin": (4, 0),
        "yolo": (0, 2),
    }
    assert rates["comparisons"][0]["p"] == pytest.approx(2 / 2**4)


def write_verdicts(folder, hits_by_rater, review="r"):
    cases = [(method, n) for method in "ab" for n in range(60)]
    entries = [{"method": m, "photo": str(n), "item": f"{m}{n}"} for m, n in cases]
    (folder / "key").write_text(json.dumps({"format": 1, "review": "r", "entries": entries}))
    for rater, hits in hits_by_rater.items():
        verdicts = {f"{m}{n}": "hit" if n < hits[m] else "miss" for m, n in cases}
        (folder / rater).write_text(
            json.dumps({"format": 1, "review": review, "verdicts": verdicts})
        )
    return folder / "key", [folder / rater for rater in hits_by_rater]


def test_several_raters(tmp_path):
    raters = {"x": {"a": 41, "b": 35}, "y": {"a": 50, "b": 10}, "z": {"a": 30, "b": 40}}
    rates = score_hit_rates(*write_verdicts(tmp_path, raters), interval="wald")
    assert [(m.hits, round(100 * m.rate.low, 2)) for m in rates.methods.values()] == [
        (41, 56.56),
        (35, 45.86),
    ]
    assert rates.agreement[0].share == pytest.approx(86 / 120)
    assert rates.agreement[0].kappa == pytest.approx((86 / 120 - 0.5) / 0.5)


def test_verdicts_must_fit_the_key(tmp_path):
    key, files = write_verdicts(tmp_path, {"x": {"a": 1, "b": 1}})
    with pytest.raises(DatasetError, match="another file too"):
        score_hit_rates(key, files * 2)
    with pytest.raises(DatasetError, match="another review"):
        score_hit_rates(*write_verdicts(tmp_path, {"x": {"a": 1, "b": 1}}, "other"))


def test_holm_multiplies_the_least_p_by_the_number_of_pairs():
    hits = {name: np.arange(20) < count for name, count in (("a", 12), ("b", 6), ("c", 2))}
    adjusted = [pair.adjusted_p for pair in _comparisons(hits)]
    assert adjusted == pytest.approx([2 * 2 / 2**6, 3 * 2 / 2**10, 2 / 2**4])


def test_two_tabs_add_up_and_a_second_rater_starts_anew(review, page):
    other = page.context.new_page()
    for tab in (page, other):
        tab.goto(review[0].page.as_uri())
        tab.fill("#rater", "first")
        tab.keyboard.press("Enter")
    judge(page, 2)
    for key in ("ArrowRight", "ArrowRight", "h"):
        other.keyboard.press(key)
    page.get_by_text("3 judged").wait_for()
    page.fill("#rater", "second")
    page.keyboard.press("Enter")
    page.get_by_text("0 judged").wait_for()
    page.fill("#rater", "first")
    page.keyboard.press("Enter")
    page.get_by_text("3 judged").wait_for()


def test_no_verdict_is_inherited_erased_or_given_unseen(review, page, tmp_path):
    page.goto(address := review[0].page.as_uri())
    page.fill("#rater", "first")
    page.keyboard.press("Enter")
    page.dblclick("#hit")
    assert "1 judged" in page.inner_text("#progress")
    with page.expect_download() as download:
        page.click("#save")
    page.click("#miss")
    page.set_input_files("#load", download.value.path())
    page.wait_for_function("!document.getElementById('load').value")
    assert "2 judged" in page.inner_text("#progress")

    (other := page.context.new_page()).goto(address)
    other.click("#miss")  # Playwright has answered no to "Is that you?".
    assert (other.input_value("#rater"), "1 judged" in other.inner_text("#progress")) == ("", True)
    (again := page.context.new_page()).on("dialog", lambda dialog: dialog.accept())
    again.goto(address)
    assert "1 judged" in again.inner_text("#progress")
    again.click("#back")
    assert again.get_attribute("#miss", "aria-pressed") == "true"
    page.bring_to_front()
    page.reload()
    assert (page.input_value("#rater"), "2 judged" in page.inner_text("#progress")) == (
        "first",
        True,
    )
    for number in (2, 1):
        page.keyboard.press("ArrowLeft")
        page.get_by_text(f"Picture {number} of").wait_for()
    assert page.get_attribute("#hit", "aria-pressed") == "true"


def test_a_whole_photos_label_draws_no_frame(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (100, 100)).save(tmp_path / "photos/a.png")
    writer = CocoWriter()
    writer.add_image("a.png", 100, 100)
    writer.add_annotation(Region((0, 0, 100, 100)), "chinese", kind="style")
    writer.add_annotation(Region((10, 10, 20, 20)), "lotus", kind="motif")
    writer.save(tmp_path / "a.json")
    methods = dict.fromkeys("ab", tmp_path / "a.json")
    text = write_blind_review(tmp_path / "photos", methods, tmp_path / "a.html").page.read_text()
    assert "[[100,100,100,100]]" in text.replace(" ", "")


def test_max_boxes_shows_each_methods_best_on_a_sample_of_the_photos(tmp_path):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (100, 100)).save(tmp_path / "photos/a.png")
    writer = CocoWriter()
    for name in ("not in the sample.png", "a.png"):
        writer.add_image(name, 100, 100)
        for x, score in ((10, 0.2), (30, 0.9), (50, 0.1), (70, 0.5)):
            writer.add_annotation(Region((x, 0, x + 10, 10)), "lotus", score=score)
    writer.save(file := tmp_path / "a.json")
    page = tmp_path / "a.html"
    arguments = [tmp_path / "photos", f"a={file}", f"b={file}", "-o", page, "--max-boxes", 2]
    assert main(["blind", *map(str, arguments)]) == 0
    assert page.read_text().replace(" ", "").count("[[300,0,100,100],[700,0,100,100]]") == 2


def test_help_loads_no_framework():
    code = """
import contextlib, sys
from heritage_eval.cli import main
with contextlib.suppress(SystemExit):
    main(["boxes", "--help"])
sys.exit(bool({"torch", "scipy", "sklearn", "matplotlib", "pycocotools"} & set(sys.modules)))
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (run.returncode, "--min-score" in run.stdout) == (0, True)
