"""The register, the counts in the workbook and the report, and exports of checked records."""

import csv
import datetime
import json
import shutil
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook
from PIL import Image

from heritage_core import Box, DatasetError, OutputError, SettingsError
from heritage_survey import Entry, Inventory, ReportOptions, export_survey, run_survey
from heritage_survey.cli import main
from heritage_survey.exports.illustrations import close_up_window

FIRST, DOOR, LAST = "east/house 1/a.png", "east/house 1/door/b.png", "西/house 2/a.png"


@pytest.fixture
def checked(surveyed):
    """Li has checked a lotus of two photos, a bat on a panel, and a bat on an unchecked wall."""
    with Inventory(surveyed, checker="Li") as inventory:
        inventory.confirm(inventory.entries(FIRST)[:1], note="<b>relaid. Inscription: 耕读传家")
        inventory.merge([(inventory.entries(FIRST)[0], inventory.entries(DOOR)[0])])
        inventory.draw(LAST, (2, 2, 30, 30), "panel", "component")
        for box in ((5, 5, 15, 15), (5, 40, 15, 50)):
            inventory.draw(LAST, box, "bat")
    return surveyed


@pytest.fixture
def export(checked, tmp_path):
    def write(format, name, **options):
        export_survey(checked, tmp_path / name, format, overwrite=True, **options)
        return tmp_path / name

    return write


@pytest.fixture
def register(export, page):
    def visit(**options):
        page.goto(export("register", "r.html", **options).as_uri())
        return page

    return visit


def sheet(path, title):
    header, *rows = load_workbook(path)[title].values
    return header, {row[0]: list(row[1:]) for row in rows}


@pytest.mark.parametrize("format", ["coco", "yolo", "folders", "csv", "xlsx", "geojson", "iiif"])
def test_every_export_can_hold_only_what_was_checked(checked, tmp_path, format):
    with Inventory(checked) as inventory:
        inventory.dismiss(inventory.entries(LAST)[1:2])
    options = {"base_url": "https://example.org", "positions": format == "geojson"}
    options |= {"partly_checked": True}
    assert export_survey(checked, tmp_path / "out", format, checked=True, **options) == 4
    assert export_survey(checked, tmp_path / "more", format, **options) > 4


def test_a_checked_export_names_no_unchecked_host_and_takes_no_guesses(export):
    rows = csv.DictReader(export("csv", "a.csv", checked=True).read_text("utf-8-sig").splitlines())
    assert [row["host"] for row in rows if row["label"] == "bat"] == ["panel", ""]
    with pytest.raises(SettingsError, match="give only one"):
        export("csv", "a.csv", checked=True, include=["suggested"])


def test_the_register_stands_alone_and_holds_only_checked_objects(export, checked, page):
    path = export("register", "r.html")
    shutil.rmtree(checked)
    page.goto(path.as_uri())
    assert page.locator("figure").count() == page.locator("figure.confirmed").count() == 4
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")
    lotus, panel, on_panel, on_wall = page.locator("figure").all_inner_texts()
    assert all(x in lotus for x in ("№ 1", "Confirmed · Li", "<b>relaid", "Also in door/b.png"))
    assert page.inner_text(".inscription") == "Inscription: 耕读传家"
    assert ("panel" in panel, "on panel" in on_panel, "on wall" in on_wall) == (True, True, False)
    assert page.locator(".facts", has_text="Nobody has checked this building").count() == 2


def test_suggestions_are_marked(register):
    page = register(include=["suggested"], language="zh")
    assert "草稿" in page.inner_text(".cover")
    marks = page.locator("figure.suggested .status").all_inner_texts()
    assert marks == ["模型建议 · 未经核对"] * 7


def test_pages_have_headings_and_numbers_and_cut_nothing_off(checked, register):
    with Inventory(checked) as inventory:
        for number in range(12):
            note = "长\n" * 900 if number == 3 else "word " * 30 * number
            inventory.draw(FIRST, (6 * number, 1, 6 * number + 5, 9), "bat", note=note)
    page = register()
    assert page.locator("figure").count() == 16
    fits = "(bodies) => bodies.every((x) => x.scrollHeight <= x.clientHeight)"
    assert page.locator(".page .body").evaluate_all(fits)
    pages = page.locator(".page")
    contents = [row.split("\t") for row in page.locator(".contents tbody tr").all_inner_texts()]
    assert int(contents[2][-1]) - int(contents[1][-1]) > 2
    for _, name, _, number in contents:
        target = pages.nth(int(number) - 1)
        assert name in target.locator("h2").inner_text()
        assert name in target.locator("header").inner_text()
        assert target.locator(".folio").inner_text() == f"{number} / {pages.count()}"
    assert page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") == pages.count()


def test_buildings_are_in_natural_order_with_their_dates(photos, tmp_path, make_pipeline, page):
    for number, (name, day) in enumerate([("10号院/a", 3), ("2号院/a", 9), ("2号院/b", 1)]):
        (tmp_path / "new" / name).parent.mkdir(parents=True, exist_ok=True)
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2020:05:0{day} 10:00:00"
        Image.new("RGB", (80, 60), (90 * number, 9, 9)).save(
            tmp_path / f"new/{name}.jpg", exif=exif
        )
    run_survey(tmp_path / "new", tmp_path / "s", make_pipeline())
    assert export_survey(tmp_path / "s", tmp_path / "r.html", "register") == 0
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator("h2").all_inner_texts()[2:] == ["1 2号院", "2 10号院"]
    assert "2020-05-01 – 2020-05-09" in page.locator(".facts").first.inner_text()


def test_the_register_does_without_the_photos(export, photos, caplog):
    shutil.rmtree(photos)
    assert export("register", "r.html").read_text("utf-8").count('class="close-up"') == 4
    assert "there are no dates" in caplog.text


def test_a_long_register_comes_in_parts(export, monkeypatch, tmp_path):
    for size, parts in ((3, [1, 1, 2]), (7, [3, 1]), (8, [4])):
        monkeypatch.setattr("heritage_survey.exports.register.PICTURES_A_PART", size)
        export("register", "r.html")
        pages = sorted(tmp_path.glob("r*.html"), key=lambda path: path.stem)
        assert [page.read_text(encoding="utf-8").count("<figure") for page in pages] == parts


def test_a_shorter_pdf_removes_the_spare_parts(export, monkeypatch, tmp_path, caplog):
    module, printed = "heritage_survey.exports.register", b"%PDF-1.4\nstartxref\n9\n%%EOF"
    monkeypatch.setattr(f"{module}.find_browser", lambda: "browser")
    monkeypatch.setattr(f"{module}.print_to_pdf", lambda _, page, pdf: pdf.write_bytes(printed))
    monkeypatch.setattr(f"{module}.PICTURES_A_PART", 2)
    export("register", "r.pdf")
    assert "the register is in 4 parts" in caplog.text
    signed = tmp_path / "r-3.pdf"
    assert signed.read_bytes().endswith(b"\nstartxref\n9\n%%EOF")
    signed.write_bytes(signed.read_bytes() + b"signed")
    monkeypatch.setattr(f"{module}.PICTURES_A_PART", 8)
    export("register", "r.pdf")
    assert {path.name for path in tmp_path.glob("r*.pdf")} == {"r.pdf", "r-3.pdf"}
    assert "r-3.pdf is left from an earlier register" in caplog.text


def test_an_export_that_is_named_like_a_part_is_kept(export, monkeypatch):
    other = export("register", "r-2.html", place="east")
    before = other.read_bytes()
    export("register", "r.html")
    monkeypatch.setattr("heritage_survey.exports.register.PICTURES_A_PART", 7)
    with pytest.raises(OutputError, match="which is another export"):
        export("register", "r.html")
    assert other.read_bytes() == before


def test_an_overview_that_is_not_there_is_reported(export, tmp_path, caplog):
    (tmp_path / "b.csv").write_text("building,photo\neast/house 1,c.png", encoding="utf-8")
    export("register", "r.html", buildings=tmp_path / "b.csv")
    assert "east/house 1 has no photo 'c.png'" in caplog.text


def test_a_missing_workbook_is_not_called_unreadable(export, tmp_path):
    with pytest.raises(DatasetError, match=r"b\.xlsx: cannot be opened"):
        export("register", "r.html", buildings=tmp_path / "b.xlsx")


def test_a_pdf_is_a_pdf(export, browser, tmp_path):
    assert export("register", "r.PDF").read_bytes().startswith(b"%PDF")
    assert not list(tmp_path.glob(".draft*"))


def test_other_documents_are_refused(export, monkeypatch, tmp_path):
    monkeypatch.setenv("HERITAGE_CHROMIUM", str(tmp_path / "absent"))
    with pytest.raises(OutputError, match=r"end the name in \.html"):
        export("register", "r.pdf")
    for format, name in (("csv", "r.pdf"), ("register", "r.docx")):
        with pytest.raises(SettingsError, match="end the name in"):
            export(format, name)
    assert not list(tmp_path.glob("r.*"))


def test_a_spreadsheet_gives_buildings_their_fields(register, export, tmp_path, caplog):
    book = Workbook()
    for row in (
        ["Listed buildings"],
        ["Side", "House", "Listing No.", "Listed", "Photo"],
        ["EAST", "House 1", "<i>=7", datetime.datetime(1998, 5, 1), "door\\b.png"],
        [None, "西/house 2", 12],
        ["east", "barn", 13],
    ):
        book.active.append(row)
    book.save(path := tmp_path / "b.xlsx")
    page = register(buildings=path)
    assert "Listing No.\t<i>=7\nListed\t1998-05-01\nPhotographed" in page.inner_text(".facts")
    assert page.inner_text(".overview small") == DOOR
    assert "such as 'barn'" in caplog.text
    header, rows = sheet(export("xlsx", "a.xlsx", buildings=path), "Buildings")
    assert rows["西/house 2"][header.index("Listing No.") - 1] == "12"
    with pytest.raises(OutputError, match="into the input"):
        export("xlsx", "b.xlsx", buildings=path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("building,a\nhouse 1,x", "row 2: 'house 1' may be east/house 1 or 西/house 1"),
        ("building,a\neast/house 1,x\nEast/house 1,y", "row 3: east/house 1 is also in"),
        ("building,a\nbarn,x", "no row names a building's folder; the survey has east/house 1"),
        ("a,b\nx,y", "no header row"),
    ],
)
def test_a_doubtful_spreadsheet_is_refused(export, tmp_path, text, cause):
    (tmp_path / "b.csv").write_text(text, encoding="utf-8")
    with pytest.raises(DatasetError, match=cause):
        export("register", "r.html", buildings=tmp_path / "b.csv")


@given(st.lists(st.integers(0, 3000), min_size=4, max_size=4))
def test_a_close_up_lies_in_the_photo_and_is_neither_a_sliver_nor_a_speck(edges):
    (x1, x2), (y1, y2) = sorted(edges[:2]), sorted(edges[2:])
    box, frame = Box(x1, y1, x2 + 1, y2 + 1), Box(0, 0, 3001, 3001)
    window = close_up_window(box, frame)
    assert window == window.clipped(3001, 3001)
    assert window.width >= 219
    assert 0.99 < window.width / window.height < 1.35
    assert min(box.width, box.height) >= window.height / 6 or window.width <= 221
    assert window.x1 <= (box.x1 + box.x2) / 2 <= window.x2


def test_the_workbook_counts_families_and_leaves_unchecked_places_blank(export):
    path = export("xlsx", "a.xlsx")
    header, rows = sheet(path, "Families by place")
    assert header == ("Place", "Plants", "animal", "Total", "Plants (%)", "animal (%)")
    assert (rows["east/house 1"], rows["east/house 2"]) == ([1, 0, 1, 1, 0], [None] * 5)
    assert rows["Total"] == pytest.approx([1, 2, 3, 1 / 3, 2 / 3])
    _, rows = sheet(path, "Motifs by component")
    assert (rows["panel"], rows["Component not checked"]) == ([0, 1, 1], [1, 1, 2])
    assert sheet(path, "Families")[1]["animal"] == pytest.approx([2, 2 / 3, 1, 1 / 2])
    assert sum(len(x._charts) for x in load_workbook(path)) == 4


def test_the_report_shows_the_workbooks_counts(export, checked, page):
    page.goto((checked / "report.html").as_uri() + "#view=motifs")
    shown = page.locator("h2:text-is('Motifs by place') + .wide tbody tr").all_inner_texts()
    _, rows = sheet(export("xlsx", "a.xlsx"), "Motifs by place")
    assert [row.split("\t")[:4] for row in shown] == [
        [place, *("" if count is None else str(count) for count in counts)]
        for place, counts in rows.items()
        if place != "Total"
    ]
    page.select_option("#place", "西")
    assert "Lotus" not in page.inner_text("main")


def test_a_family_among_its_motifs_is_not_taken_for_their_total(checked, export):
    with Inventory(checked) as inventory:
        entry = inventory.entries("east/house 2/a.png")[0]
        inventory.confirm([replace(entry, label="plant", family=None)])
    header, _ = sheet(export("xlsx", "a.xlsx"), "Motifs by place")
    assert header[1:3] == ("Lotus", "Plants (unspecified)")
    assert sheet(export("xlsx", "a.xlsx"), "Families")[1]["Plants"][0] == 2


def test_a_name_that_xml_cannot_hold_leaves_the_workbook_readable(photos, tmp_path, make_pipeline):
    (photos / "east/house 2").rename(photos / "east/=a\ufffe")
    run_survey(photos, tmp_path / "s", make_pipeline(), options=ReportOptions(levels="side/house"))
    export_survey(tmp_path / "s", tmp_path / "a.xlsx", "xlsx")
    assert "east/=a\ufffd" in sheet(tmp_path / "a.xlsx", "Motifs by place")[1]


def test_an_empty_coco_file_is_refused_or_announced(surveyed, tmp_path, capsys, caplog):
    path = tmp_path / "a.json"
    assert main(["export", str(surveyed), "--format", "coco", "--checked", "-o", str(path)]) == 2
    assert ("nothing is confirmed" in capsys.readouterr().err, path.exists()) == (True, False)
    assert export_survey(surveyed, path, "coco", place="西") == 0
    assert "the file is empty" in caplog.text


def test_geojson_says_how_many_records_have_no_position(photos, tmp_path, make_pipeline, caplog):
    Image.new("RGB", (80, 60), (200, 0, 0)).save(photos / "no position.png")
    run_survey(photos, tmp_path / "s", make_pipeline())
    export_survey(tmp_path / "s", path := tmp_path / "a.geojson", "geojson", positions=True)
    [notice] = json.loads(path.read_bytes())["notices"]
    assert notice.endswith("will not show: 2.")
    assert notice in caplog.text


def test_dwellings_are_filtered_by_component_and_back_stays_in_the_report(checked, page):
    page.goto((checked / "report.html").as_uri())
    page.click("[data-view=dwellings]")
    page.select_option("#label", label="panel")
    assert page.locator(".host").all_inner_texts() == ["1 panel"]
    page.click(".host")
    assert "№ " in page.inner_text(".crop")
    page.go_back()
    assert page.locator(".host").count() > 1
    page.go_back()
    assert page.get_attribute("[data-view=index]", "aria-pressed") == "true"


def test_the_reports_filters_stay_on_one_line(checked, page):
    page.goto((checked / "report.html").as_uri())
    for width in (1400, 900):
        page.set_viewport_size({"width": width, "height": 800})
        assert len({x.bounding_box()["y"] for x in page.locator("#bar select").all()}) == 1


def test_a_report_that_was_sent_alone_says_why_it_has_no_pictures(checked, tmp_path, page):
    page.goto((checked / "report.html").as_uri())
    assert not page.is_visible("#no-pictures")
    page.goto(shutil.copy(checked / "report.html", tmp_path / "alone.html").as_uri())
    page.wait_for_selector("#no-pictures")


def test_labels_lists_a_taxonomy_and_writes_one_that_reads_back(tmp_path, capsys):
    assert main(["labels", "chinese", "--lang", "zh"]) == 0
    listed = capsys.readouterr().out
    assert all(text in listed for text in ("植物纹 (motif)", "lotus", "莲花"))
    assert main(["labels", "chinese", "--lang", "zh", "-o", str(tmp_path / "v.csv")]) == 0
    assert main(["labels", str(tmp_path / "v.csv"), "--lang", "zh"]) == 0
    assert listed.partition("Labels:")[0] in capsys.readouterr().out


def test_a_merged_object_is_worked_out_once_for_all_its_entries(surveyed, monkeypatch):
    with Inventory(surveyed) as inventory:
        for left in range(0, 72, 6):
            inventory.draw(FIRST, (left, 1, left + 5, 9), "bat")
        bats = [entry for entry in inventory.entries(FIRST) if entry.label == "bat"]
        inventory.merge(pairwise(bats))
    ranked = []
    monkeypatch.setattr(Entry, "rank", property(lambda x: ranked.append(x) or (x.id,)))
    with Inventory(surveyed) as inventory:
        assert len({x.object for x in inventory.entries(FIRST) if x.label == "bat"}) == 1
    assert len(ranked) == len(bats) == 12


def test_a_record_has_the_buildings_condition(checked, register):
    with Inventory(checked, checker="Wang") as inventory:
        inventory.grade("east/house 1", "poor", note="<b>roof leaks")
        inventory.draw(LAST, (40, 0, 80, 30), "spalling", "damage")
    page = register()
    first, second, _, last = page.locator("th:text-is('Condition') + td").all_inner_texts()
    assert all(text in first for text in ("Poor (Wang", "<b>roof leaks"))
    assert (second, "25%" in last) == ("Not assessed", True)
    assert page.locator("figure", has_text="spalling").count() == 1


def test_close_ups_are_cut_from_the_full_size_photo(tmp_path, make_pipeline, page):
    (tmp_path / "large").mkdir()
    Image.new("RGB", (3200, 400), "red").save(tmp_path / "large/a.png")
    run_survey(tmp_path / "large", tmp_path / "s", make_pipeline())
    with Inventory(tmp_path / "s") as inventory:
        inventory.draw("a.png", (1000, 100, 1010, 110), "bat")
    export_survey(tmp_path / "s", tmp_path / "r.html", "register")
    page.goto((tmp_path / "r.html").as_uri())
    assert page.locator(".close-up img").evaluate("(image) => image.naturalWidth") == 220
