import csv
import json
import re
from collections import Counter
from dataclasses import replace
from importlib.resources import files
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heritage_core import Annotation, Box, Dataset, Label, OutputError, Sample
from heritage_eval import ClassScores, score_boxes, score_classes, wilson
from heritage_eval.cli import main
from heritage_eval.data.balance import ClassBalance, balance_report
from heritage_eval.metrics.confusion import Confusion
from heritage_eval.reports import Report, Table, plots
from heritage_eval.reports.wording import Wording

TAXONOMY = """
format = 2
id = "mine"
[[family]]
id = "plants"
kind = "motif"
names = { en = "Plant motifs", zh = "植物纹" }
label = [{ id = "lotus", names = { en = "Lotus", zh = "莲花" } }, { id = "牡丹" }]
[[family]]
id = "animals"
kind = "motif"
names = { en = "Animal motifs", zh = "动物纹" }
label = [{ id = "bat", names = { en = "Bat", zh = "蝙蝠" } }]
"""


def sheet(folder, name):
    [path] = folder.glob(f"report-files/*{name}.csv")
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def texts(svg):
    return [x.text for x in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_the_table_of_families_has_the_motif_papers_statistics():
    sizes = {"a": 234, "b": 2, "c": 2, "d": 2, "non-motif": 281, "unused": 0}
    balance = {name: ClassBalance(size, 1, 0, 0, 0) for name, size in sizes.items()}
    table = balance_report(balance, dict.fromkeys([*"abcd", "unused"], "Human figures")).tables[0]
    assert table.cells[:2] == [
        ["non-motif", "281", "1", "281", "281", "281.00", "281.00"],
        ["Human figures", "240", "4", "2", "234", "60.00", "2.00"],
    ]
    assert table.cells[2][:3] == ["All", "521", "5"]


def test_families_and_rare_classes_are_scored_apart(tmp_path):
    scores = score_classes(
        [*"aaaabbcc", "background"],
        [*"aaabbacb", "a"],
        families={"a": "plants", "b": "plants", "c": "animals"},
        examples={"a": 20, "b": 19},
    )
    plants, animals, _ = scores.family_rows()
    assert (plants["Recall"], plants["Precision"], animals["Recall"]) == (1, 0.75, 0.5)
    common, rare = scores.frequency_rows()
    assert (common["Classes"], common["Support"], common["Accuracy"]) == (1, 4, 0.75)
    assert (rare["Classes"], rare["Support"], rare["Accuracy"]) == (2, 4, 0.5)
    assert rare["Macro precision"] == pytest.approx((1 / 3 + 1) / 2)
    scores.save(tmp_path / "scores.json")
    assert str(ClassScores.load(tmp_path / "scores.json")) == str(scores)


@given(st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("abcdef")), min_size=1))
def test_pooling_and_sorting_a_matrix_lose_no_count(pairs):
    parents = {"a": "x", "c": "x", "d": "b"}
    pooled = Confusion.of(pairs, "abcde", "abcdef").merged(parents).commonest_first()
    expected = Counter((parents.get(a, a), parents.get(b, b)) for a, b in pairs)
    assert {(a, b): n for a, b, n in pooled.off_diagonal()} == {
        (a, b): n for (a, b), n in expected.items() if a != b
    }
    assert {x: s.correct for x, s in pooled.class_scores().items()} == {
        x: expected[x, x] for x in pooled.rows
    }


def test_boxes_are_scored_by_family_and_crowds_are_named():
    box, far = Box(0, 0, 10, 10), Box(50, 50, 90, 60)
    sample = Sample(name="p", annotations=[Annotation("a", box), Annotation("b", far, crowd=True)])
    truth = Dataset(
        task="boxes", classes=("a", "b"), samples=(sample,), families={"a": "f", "b": "f"}
    )
    scores = score_boxes(truth, [[Annotation("b", box, 0.9)]])
    assert (scores.recall, scores.family_rows()[0]["Recall"]) == (0, 1)
    assert "leave out 1 crowd boxes" in str(scores)
    assert [(x.true, x.said) for x in scores.mistakes] == [("a", "b")]
    assert "mistakes" not in scores.report().data


def test_figures_of_163_classes_fit_a_page_and_keep_every_name():
    names = [f"纹样{n}" for n in range(163)]
    [bars] = plots.stacked_bars("Samples", names, {"train": range(163, 0, -1)})
    assert bars.size[1] < 9.5
    assert set(names) <= set(texts(bars.to_svg(Wording())))
    assert len(list(plots.intervals("", "", dict.fromkeys(map(str, range(170)), 0)))) == 2

    matrix = plots.matrix("Confusion", Confusion.of(zip(names, names, strict=True), names, names))
    shown = texts(matrix.to_svg(Wording()))
    assert (shown.count("1"), shown.count("134"), shown.count("(other classes)")) == (29, 1, 2)
    assert len(matrix.sheet(Wording())) == 164


def test_an_axis_of_rates_spans_them_all():
    plot = plots.curves("", ("x", "y"), {"": ([0.5, 0.51], [0.98, 0.99])})
    assert Counter(texts(plot.to_svg(Wording())))["1.0"] == 2


def test_users_text_stays_text_in_every_file(tmp_path):
    names = ["=1+1", "<b>$x^$", "Precision", "bad\x01\ufffe"]
    score_classes(names, names[::-1]).report().save(tmp_path, "zh")
    assert {row[0] for row in sheet(tmp_path, "by-class")[1:5]} == {"'=1+1", *names[1:]}
    assert "'=1+1" in sheet(tmp_path, "between-classes")[0]
    for svg in tmp_path.glob("report-files/*.svg"):
        assert {"<b>$x^$", "Precision"} <= set(texts(svg.read_bytes()))
    assert "<b>$" not in (tmp_path / "report.html").read_text("utf-8")


def test_saving_again_replaces_our_files_and_keeps_a_users(tmp_path):
    rate = wilson(1, 2)
    report = Report(title="", data={}, tables=[Table("First", ("A", "B"), [("x", rate)])])
    report.save(tmp_path)
    header, row = sheet(tmp_path, "first")
    assert header == ["A", "B", "B, 95% low", "B, 95% high"]
    assert list(map(float, row[1:])) == pytest.approx([0.5, rate.low, rate.high], abs=1e-6)
    replace(report, tables=[Table("Second", ("A",), [(1,)])]).save(tmp_path)
    [table] = tmp_path.glob("report-files/*.csv")
    table.write_text("my edits")
    with pytest.raises(OutputError, match=r"table-01-second\.csv"):
        report.save(tmp_path)
    assert table.read_text() == "my edits"


def test_each_translation_uses_every_slot_of_its_key():
    catalogue = json.loads((files("heritage_eval") / "languages/zh.json").read_bytes())
    for key, chinese in catalogue.items():
        slots = len(re.findall(r"\{\w*\}", key))
        assert sorted(map(int, re.findall(r"\{(\d+)\}", chinese))) == list(range(slots)), key
        english = re.sub(r"\{\w*\}", "7", key)
        assert Wording("zh").phrase(english) == chinese.format(*"7" * slots)
        assert Wording("en").phrase(english) == english


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("Fine-tuning of motifs: loss", "纹样模型微调：损失"),
        ("YOLOv8n: fixed thresholds", "YOLOv8n：固定阈值"),
        ("train, test", "训练集、测试集"),
        ("a. B/c.jpg: the file is empty", "a. B/c.jpg: the file is empty"),
    ],
)
def test_a_phrase_is_translated_part_by_part(english, chinese):
    assert Wording("zh").phrase(english) == chinese


def test_classes_are_named_only_in_a_language_that_they_have():
    terms = [Label("lotus", {"en": "Lotus", "zh-CN": "莲花"}), Label("蝙蝠", {"en": "Bat"})]
    named = {
        x: [*map(Wording(x, terms).name, ["莲花", "lotus", "蝙蝠"])] for x in (None, "en", "zh")
    }
    assert named == {
        None: ["莲花", "lotus", "蝙蝠"],
        "en": ["Lotus", "Lotus", "Bat"],
        "zh": ["莲花", "莲花", "蝙蝠"],
    }


@pytest.fixture
def study(picture, save, tmp_path, monkeypatch):
    """Crops in Chinese folders, a taxonomy, and predictions that call everything a lotus."""
    names = [f"{n // 3}号院/{['莲花', '牡丹', '蝙蝠'][n % 3]}/{n}.png" for n in range(9)]
    for seed, name in enumerate(names):
        save(name, picture(seed))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.toml").write_text(TAXONOMY, encoding="utf-8")
    rows = "".join(f"{name},莲花,0.9\n" for name in names)
    (tmp_path / "said.csv").write_text("image,label,score\n" + rows, encoding="utf-8")
    return [str(tmp_path / "data"), "--levels", "building/class", "--taxonomy", "mine.toml"]


@pytest.mark.parametrize("command", ["audit", "split", "classes"])
def test_a_chinese_report_has_no_english_and_names_its_inputs(command, study, tmp_path, capsys):
    rest = {"split": ["-o", "split.csv", "--report"], "classes": ["said.csv", "-o"]}
    assert main([command, *study, "--lang", "zh", *rest.get(command, ["-o"]), "out"]) == 0
    figures = [texts(path.read_bytes()) for path in tmp_path.glob("out/report-files/*.svg")]
    shown = capsys.readouterr().out + " ".join(word for figure in figures for word in figure)
    assert "植物纹" in shown
    assert set(re.findall("[A-Za-z]{3,}", shown)) <= {"compare", "folds"}
    inputs = json.loads((tmp_path / "out/report.json").read_text())["inputs"]
    assert [x["name"] for x in inputs[:2]] == ["data", "mine.toml"]
    for path in tmp_path.glob("out/**/*.*"):
        assert str(tmp_path) not in path.read_text("utf-8")


def test_classes_shows_its_mistakes_but_never_in_a_model(study, tmp_path, page, capsys):
    assert main(["classes", *study, "said.csv", "--lang", "en", "-o", "out"]) == 0
    assert sheet(tmp_path / "out", "between-families")[1:] == [
        ["Plant motifs", "6", "0"],
        ["Animal motifs", "3", "0"],
    ]
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.locator(".set img").count() == 6
    assert "Bat, taken for Lotus: 3" in page.inner_text("body")

    (tmp_path / "out/model.json").write_text('{"versions": {"heritage-core": "0.1.0"}}')
    assert main(["classes", *study, "said.csv", "-o", "out/scores"]) == 2
    assert "in a model's folder" in capsys.readouterr().err
    assert not (tmp_path / "out/scores").exists()
