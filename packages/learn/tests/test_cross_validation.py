import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from PIL import Image

from heritage_core import Box, Finding, Label, ModelCard, SettingsError, load_dataset
from heritage_eval import ModelResult, compare_models
from heritage_eval.reports import Report
from heritage_learn import ModelFolder
from heritage_learn.training import Trained, Trainer

LABELS = Label("lotus", {"zh": "莲花"}, family="plants"), Label("bat", family="animals")


@dataclass
class Settings:
    says: str | None = None
    fails_on: str | None = None
    shares: tuple[float, float] = (0.2, 0.2)
    seed: int = 0


class RecordingTrainer(Trainer):
    """Its models give one answer or the true one, and their cards list the buildings seen."""

    task, packages = "learn", ()

    def plan(self, data, settings):
        seen = sorted({sample.group for sample in data.dataset})
        if settings.fails_on and settings.fails_on not in seen:
            raise SettingsError("no luck")
        return settings, lambda _: Trained(
            card={"classes": LABELS, "scores": {}},
            training={"seen": seen},
            summary=[],
            report=Report(title="Training", data={}, tables=[]),
            save=lambda card, folder: ModelFolder.write(folder, card, {}),
        )

    def evaluate(self, folder, test):
        training = ModelCard.load(folder, "learn").training
        assert not {sample.group for sample in test} & set(training["seen"])
        said = {"region": Box(0, 0, 1, 1), "kind": "motif", "score": 0.9, "model": "m"}
        labels = [training["says"] or sample.label for sample in test]
        findings = [Finding(label=label, status="suggested", **said) for label in labels]
        return ModelResult(findings, {"Cost": {"Seen": len(training["seen"])}})

    def tabulate(self, results, test, notes):
        return compare_models("Models", test, results, notes)


@pytest.fixture
def data(tmp_path):
    random = np.random.default_rng(0)
    for number in range(18):
        folder = tmp_path / f"data/house{number // 3}" / LABELS[number % 3 // 2].id
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8)).save(
            folder / f"{number}.png"
        )
    dataset = load_dataset(tmp_path / "data", levels="building/class")
    return replace(dataset, samples=tuple(replace(x, split="test") for x in dataset))


def test_each_building_is_tested_once_by_a_model_that_never_saw_it(data, tmp_path):
    recipes = {"lotus": Settings("lotus"), "right": Settings(), "odd": Settings(fails_on="house3")}
    result = RecordingTrainer(data, folds=3, language="zh").compare(tmp_path / "out", recipes)
    report = json.loads(result.page.with_suffix(".json").read_text())
    assert (list(report["models"]), result.failed) == (["lotus", "right"], {"odd": "no luck"})
    lotus, right = report["models"].values()
    assert (lotus["scores"]["count"], lotus["scores"]["groups"]) == (18, 6)
    assert (right["Accuracy"]["value"], right["Gain"]["value"]) == (1, pytest.approx(1 / 3))
    assert [(x["Groups"], x["Accuracy"]) for x in report["folds"]["right"]] == [(2, 1)] * 3
    assert report["families"]["plants"]["samples"] == 12
    assert "3 折交叉验证" in result.page.read_text("utf-8")

    card = tmp_path / "out/fold-2/right/model.json"
    written = card.stat().st_mtime_ns
    RecordingTrainer(data, folds=3).compare(tmp_path / "out", {"right": Settings()})
    assert card.stat().st_mtime_ns == written


@pytest.mark.parametrize("folds", [0, 1, 7])
def test_a_number_of_folds_that_cannot_be_dealt_is_refused(folds, data, tmp_path):
    with pytest.raises(SettingsError, match="form 6 groups"):
        RecordingTrainer(data, folds=folds).compare(tmp_path / "out", {"right": Settings()})
