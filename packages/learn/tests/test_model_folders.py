import subprocess
import sys
import weakref
from dataclasses import dataclass, replace

import numpy as np
import pytest
from PIL import Image

from heritage_core import Label, ModelCard, ModelError, load_dataset
from heritage_core.trust import Gate, Head, OodDetector, TrustedHead
from heritage_eval.reports import Report
from heritage_learn import ModelFolder, Part
from heritage_learn.training import Trained, Trainer

LABELS = Label("lotus"), Label("蝙蝠")
CARD = ModelCard(
    task="learn", classes=LABELS, scores={}, training={}, data_fingerprint="", seed=0, versions={}
)
HEAD, TABLE = Part("motifs/head", "thresholds.motifs.head"), Part("table", "preprocessing.table")
ABSENT = Part("absent", "thresholds.absent")


def test_parts_come_back_as_they_were_written(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(20, 2)).astype(np.float32)
    detector = OodDetector.of(vectors, np.zeros(20, int), range(20))
    gate = Gate(accept=0.7, near=0.2, unproven=["蝙蝠"])
    head = TrustedHead(LABELS, Head(((np.eye(2), np.zeros(2)),)), detector, gate)
    parts = {HEAD: head, TABLE: ({"side": 3}, {"columns": vectors.T}), ABSENT: None}
    card = ModelFolder.write(tmp_path, CARD, parts)
    assert CARD.thresholds == {}
    with ModelFolder.open(tmp_path, "learn") as model:
        assert model.card.fingerprint == card.fingerprint
        assert [part in model for part in parts] == [True, True, False]
        assert model.trusted_head(HEAD).judge(vectors) == head.judge(vectors)
        assert model.details(TABLE) == {"side": 3}
        assert np.array_equal(model.arrays(TABLE)["columns"], vectors.T)


def test_a_missing_or_broken_part_is_a_model_error(tmp_path):
    (tmp_path / "table.safetensors").write_bytes(b"not arrays")
    ModelFolder.write(tmp_path, CARD, {})
    with pytest.raises(ModelError, match="damaged"), ModelFolder.open(tmp_path, "learn") as model:
        model.arrays(TABLE)
    with pytest.raises(ModelError, match="damaged"), ModelFolder.open(tmp_path, "learn") as model:
        model.trusted_head(HEAD)


def test_serving_imports_no_framework_and_no_scoring_library():
    heavy = {"heritage_eval", "matplotlib", "sklearn", "torch"}
    code = f"import sys, heritage_learn; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@dataclass
class Settings:
    shares: tuple[float, float] = (0.2, 0.2)
    seed: int = 0


class CardOnlyTrainer(Trainer):
    task, packages, evaluate, tabulate = "learn", (), None, None

    def plan(self, data, settings):
        return None, lambda _: Trained(
            card={"classes": LABELS, "scores": {}},
            training={},
            summary=["Trained."],
            report=Report(title="Training", data={}, tables=[]),
            save=lambda card, folder: ModelFolder.write(folder, card, {}),
        )


@pytest.fixture
def data(tmp_path):
    random = np.random.default_rng(0)
    for label in LABELS:
        (folder := tmp_path / "data" / label.id).mkdir(parents=True)
        for number in range(4):
            picture = Image.fromarray(random.integers(0, 256, (32, 32, 3), np.uint8))
            picture.save(folder / f"{number}.png")
    return load_dataset(tmp_path / "data")


def test_checkpoints_are_unmapped_before_they_are_deleted(data, tmp_path):
    """Windows cannot delete a file that is mapped."""
    existed = []

    class MappingTrainer(CardOnlyTrainer):
        def plan(self, data, settings):
            _, fit = super().plan(data, settings)

            def fit_and_map(folder):
                mapped = np.memmap(path := folder / "checkpoint", mode="w+", shape=8)
                weakref.finalize(mapped, lambda: existed.append(path.exists()))
                network = [mapped]
                network.append(network)  # Real networks have reference cycles too.
                trained = fit(folder)
                return replace(trained, save=lambda *where: network and trained.save(*where))

            return None, fit_and_map

    MappingTrainer(data).train(tmp_path / "model", Settings())
    assert existed == [True]


@pytest.mark.parametrize("names_buildings", [False, True])
def test_without_buildings_nothing_is_claimed_of_new_buildings(names_buildings, data, tmp_path):
    if names_buildings:
        samples = (replace(x, columns={"building": x.path.stem}) for x in data)
        data = replace(data, samples=tuple(samples))
    summary = CardOnlyTrainer(data).train(tmp_path / "model", Settings()).summary
    assert ("not for new buildings" in summary[-1]) != names_buildings
    assert ModelCard.load(tmp_path / "model", "learn").scores["summary"] == list(summary)
