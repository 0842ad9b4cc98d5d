import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

from heritage_core import DatasetError
from heritage_eval import score_classes, wilson
from heritage_eval.cli import main
from heritage_eval.metrics.intervals import wald

label = st.sampled_from(["a", "b", "c", "background"])


@pytest.fixture(autouse=True)
def _few_resamples(monkeypatch):
    monkeypatch.setattr("heritage_eval.metrics.intervals.RESAMPLES", 100)


def percent(estimates):
    return [round(100 * estimate.value, 2) for estimate in estimates]


def test_the_motif_papers_table_3():
    correct = np.array([1, 38, 45, 163, 43, 20])
    missed, wrong = [1, 46, 72, 168, 44, 20] - correct, [1, 39, 50, 173, 64, 24] - correct
    names = np.array(list("abcdef"))
    mistakes = names.repeat(missed), np.roll(names.repeat(wrong), -1)
    assert (mistakes[0] != mistakes[1]).all()
    scores = score_classes(*([*names.repeat(correct), *part] for part in mistakes))
    assert percent([scores.accuracy]) == [88.32]
    assert percent(scores.macro.values()) == [88.70, 89.98, 88.22]
    assert percent(scores.weighted.values()) == [89.78, 88.32, 88.05]


@given(st.lists(st.tuples(label, label), max_size=30))
def test_averages_agree_with_scikit_learn(pairs):
    true, predicted = zip(("a", "a"), *pairs, strict=True)
    scores = score_classes(true, predicted, classes=["a", "b", "c", "background"])
    for ours, average, labels in (
        (scores.macro, "macro", sorted(set(true) - {"background"})),
        (scores.weighted, "weighted", None),
    ):
        theirs = precision_recall_fscore_support(
            true, predicted, labels=labels, average=average, zero_division=0
        )
        assert [estimate.value for estimate in ours.values()] == pytest.approx(theirs[:3])


@given(st.lists(st.tuples(label, label, st.sampled_from(["accepted", "rejected"])), max_size=20))
def test_rejecting_never_raises_recall(rows):
    true, predicted, statuses = zip(("a", "a", "accepted"), *rows, strict=True)
    classes = ["a", "b", "c", "background"]
    before = score_classes(true, predicted, classes=classes)
    after = score_classes(true, predicted, classes=classes, statuses=statuses)
    assert all(after.classes[name].recall <= before.classes[name].recall for name in classes)
    assert after.macro["recall"].value <= before.macro["recall"].value
    assert after.accuracy.value <= before.accuracy.value


def test_intervals_widen_when_errors_come_by_building():
    true, predicted = ["a"] * 200, ["a"] * 160 + ["b"] * 40
    singly, grouped = (
        score_classes(true, predicted, classes=["a", "b"], groups=groups).accuracy
        for groups in (None, [n // 20 for n in range(200)])
    )
    assert grouped.high - grouped.low > 2.5 * (singly.high - singly.low)
    assert score_classes(true, true).accuracy.low < 1


def test_calibration_coverage_and_families():
    scores = score_classes(
        list("aabc"),
        list("abba"),
        scores=[1.0, 0.55, 0.55, 0.25],
        statuses=["accepted", "accepted", "suggested", "rejected"],
        families={"a": "p", "b": "p", "c": "q"},
    )
    assert scores.calibration.expected_error == pytest.approx((2 * 0.05 + 0.25) / 4)
    assert scores.coverage.coverage == [0.25, 0.75, 1]
    assert scores.coverage.error == pytest.approx([0, 1 / 3, 1 / 2])
    assert (scores.accepted_share, scores.accepted_error.value) == (0.5, 0.5)
    assert scores.family_confusion.counts == [[3, 0, 0], [0, 0, 1]]


def test_the_motif_papers_table_4():
    for hits, printed in ((41, (56.6, 80.0)), (35, (45.9, 70.9))):
        interval = wald(hits, 60)
        assert (100 * interval.low, 100 * interval.high) == pytest.approx(printed, abs=0.15)


@given(st.integers(0, 50), st.integers(1, 50))
def test_wilsons_ends_solve_the_score_equation(successes, failures):
    trials = successes + failures
    share = wilson(successes, trials)
    for end in (share.low, share.high):
        assert (share - end) ** 2 == pytest.approx(1.959964**2 * end * (1 - end) / trials, abs=1e-6)
    assert share.low <= share < share.high


def test_lengths_must_match():
    with pytest.raises(DatasetError, match="1 predictions for 2"):
        score_classes(["a", "b"], ["a"])


@pytest.fixture
def score_file(tmp_path):
    truth = "image,label,split\ntest/a.jpg,<i>$莲^$,test\ntest/b.jpg,bat,test\nc.jpg,bat,train"
    (tmp_path / "truth.csv").write_text(truth, encoding="utf-8")

    def run(text, *options):
        (tmp_path / "said.csv").write_text(text, encoding="utf-8")
        files = (str(tmp_path / name) for name in ("truth.csv", "said.csv"))
        return main(["classes", *files, "--split", "test", *map(str, options)])

    return run


def test_the_command_gives_three_forms(score_file, tmp_path, capsys, page):
    text = "Image;Label;Score;Status\nb.jpg;BAT;0,9;Accepted\na.jpg;<i>$莲^$;40%;rejected"
    assert score_file(text, "-o", tmp_path / "out") == 0
    assert "50.00%" in capsys.readouterr().out
    assert json.loads((tmp_path / "out/report.json").read_text())["accuracy"]["value"] == 0.5
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.get_by_role("cell", name="<i>$莲^$").count() == 1
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 4


def test_a_predicted_column_outranks_a_label_column(score_file, capsys):
    score_file("image,label,prediction\na.jpg,<i>$莲^$,bat\nb.jpg,bat,bat", "--json")
    assert json.loads(capsys.readouterr().out)["accuracy"]["value"] == 0.5


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.jpg,bat,1", "no prediction for 1 of the truth's photos"),
        ("a.jpg,bat,1\nb.jpg,bat,1\nz.jpg,bat,1", "row 4: the truth has no photo 'z.jpg'"),
        ("a.jpg,bat,1\ntest/a.jpg,bat,1", "row 3: test/a.jpg is predicted twice"),
        ("a.jpg,0,1\nb.jpg,bat,1", "row 2: the class '0'"),
        ("a.jpg,bat,93\nb.jpg,bat,1", "row 2, score: 93 does not lie"),
    ],
)
def test_mismatches_give_an_error_not_a_score(score_file, capsys, rows, cause):
    assert score_file(f"image,label,score\n{rows}") == 2
    out, error = capsys.readouterr()
    assert not out
    assert cause in error
