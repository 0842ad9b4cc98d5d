import json
import subprocess
import sys

import pytest

from heritage_core import Annotation, Box, Dataset, Finding, Findings, Sample
from heritage_eval import ModelResult, compare_models

BOX = Box(0, 0, 10, 10)


def finding(label, status="suggested"):
    return Finding(region=BOX, kind="motif", label=label, score=0.9, status=status, model="m")


def test_classifiers_get_one_row_each_which_the_tables_show(tmp_path):
    samples = tuple(Sample(name=str(n), label=label) for n, label in enumerate("aabb"))
    results = {
        name: ModelResult(
            [finding(label, "accepted") for label in labels],
            {"Cost": {"Latency, ms": 12.345}},
            {"val_loss": [2, 1]},
        )
        for name, labels in (("good", "aabb"), ("poor", "aaaa"))
    }
    test = Dataset(task="classes", classes=("a", "b"), samples=samples)
    report = compare_models("Models", test, results, baseline="poor")
    report.save(tmp_path)
    good, poor = json.loads((tmp_path / "report.json").read_text())["models"].values()
    assert (good["Gain"]["value"], poor["Gain"], good["Latency, ms"]) == (0.5, None, 12.345)
    assert poor["Error among accepted"]["value"] == 0.5
    tables = {table.title: table.cells for table in report.tables}
    assert tables["Cost"] == [["good", "12.35"], ["poor", "12.35"]]
    assert tables["Test split"][1][1].startswith("50.00% (")
    assert "validation loss" in [plot.caption for plot in report.plots()]


def test_detectors_are_scored_on_kept_and_on_accepted_findings():
    samples = tuple(Sample(name=name, annotations=[Annotation("a", BOX)]) for name in "pq")
    half = [Findings([finding("a")]), Findings([])]
    results = {
        "half": ModelResult(half),
        "all": ModelResult([Findings([finding("a", x)]) for x in ("accepted", "suggested")]),
        "ranked": ModelResult(half, ranked={s.name: s.annotations for s in samples}),
    }
    test = Dataset(task="boxes", classes=("a",), samples=samples)
    rows = compare_models("Models", test, results).data["models"].values()
    assert [(row["Recall"]["value"], row["Accepted"]) for row in rows] == [
        (0.5, 0),
        (1, 1),
        (0.5, 0),
    ]
    gain = pytest.approx(0.5, abs=0.01)
    assert [row["Gain in mAP50"] for row in rows] == [None, gain, gain]


def test_a_detectors_folds_are_scored_together_and_apart():
    samples = tuple(Sample(name=name, annotations=[Annotation("a", BOX)]) for name in "pqr")
    hit, stranger = Findings([finding("a")]), Findings([finding("unknown")])
    folds = [
        ModelResult([hit, stranger], {"Cost": {"Minutes": 1}}),
        ModelResult([hit], {"Cost": {"Minutes": 2}}),
    ]
    test = Dataset(task="boxes", classes=("a",), samples=samples)
    report = compare_models("Models", test, {"m": ModelResult.pooled(folds)})
    assert report.data["models"]["m"]["F1"]["value"] == pytest.approx(2 / 3)
    assert [row["F1"] for row in report.data["folds"]["m"]] == [0.5, 1]
    tables = {table.title: table.cells for table in report.tables}
    assert tables["Spread over the folds"][0] == ["m", "F1", "75.00%", "35.36%"]
    assert tables["Cost"] == [["m", "1", "1"], ["m", "2", "2"]]


def test_importing_loads_no_plotting_or_scoring_library():
    code = "import sys, heritage_eval; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "pycocotools", "scipy", "sklearn"} & set(loaded)
