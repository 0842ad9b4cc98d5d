"""A detector's training curves, and the report that compares detectors."""

import re
import statistics
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from heritage_core import Dataset
from heritage_core.photos import resize_long_side
from heritage_eval import ModelResult, compare_models
from heritage_eval.reports import Report, Table
from heritage_style.detector import StyleDetector
from heritage_style.settings import Architecture
from heritage_style.training.initial_weights import FROM_SCRATCH

_TIMED = 60
_LOSSES = {"box_loss": "box_loss", "cls_loss": "class_loss", "dfl_loss": "edge_loss"}
_SCORES = {"precision": "precision", "recall": "recall", "mAP50": "mAP50", "mAP50-95": "mAP50-95"}


def curves_of(history: Sequence[Mapping[str, float]], has_val: bool) -> dict[str, list[float]]:
    """Turn Ultralytics' `history` into each measure's values by epoch, under our names."""
    names = {f"train/{theirs}": ours for theirs, ours in _LOSSES.items()}
    if has_val:
        names |= {f"val/{theirs}": f"val_{ours}" for theirs, ours in _LOSSES.items()}
        names |= {f"metrics/{theirs}(B)": f"val_{ours}" for theirs, ours in _SCORES.items()}
    return {ours: [epoch[theirs] for epoch in history] for theirs, ours in names.items()}


def run_and_time(detectors: Mapping[str, StyleDetector], test: Dataset) -> dict[str, ModelResult]:
    """Run and time the `detectors` on `test`. Latency ratios are over the first."""
    seconds, results = _latencies(detectors, test), {}
    for name, detector in detectors.items():
        card, curves = detector.card, detector.card.scores["curves"]
        cost = {
            "Network": Architecture(**card.preprocessing["architecture"]).name,
            "Start": card.training["started_from"].replace(FROM_SCRATCH, "from scratch"),
            "Epochs": len(curves["box_loss"]),
            "Minutes": card.scores["seconds"] / 60,
            "Million weights": sum(x.numel() for x in detector.predictor.network.parameters())
            / 1e6,
            "Latency, ms": seconds[name] * 1000,
            "Ratio": seconds[name] / next(iter(seconds.values())),
        }
        results[name] = ModelResult(
            [detector.find(sample.load()) for sample in test],
            {"Cost": cost},
            {"val_mAP50": curves.get("val_mAP50", [])},
            ranked={sample.name: detector.rank(sample.load()) for sample in test},
        )
    return results


def comparison_report(
    results: Mapping[str, ModelResult], test: Dataset, notes: Sequence[str]
) -> Report:
    """Score the `results` on `test`, with their spread over seeds. Gains are over the first."""
    notes = [*notes, "Latency is the median for one photo, untiled."]
    report = compare_models("Detectors compared", test, results, notes)
    by_recipe = defaultdict(list)
    for name, row in report.data["models"].items():
        by_recipe[re.sub(r" seed \d+$", "", name)].append(row["mAP50"])
    spread = [
        (recipe, len(aps), statistics.mean(aps), statistics.stdev(aps))
        for recipe, aps in by_recipe.items()
        if len(aps) > 1
    ]
    if not spread:
        advice = "With one seed, a few points mean nothing: add --seeds 3."
        return replace(report, notes=[*report.notes, advice])
    table = Table("mAP50 over seeds", ("Model", "Seeds", "Mean", "Standard deviation"), spread)
    return replace(report, tables=[*report.tables, table])


def _latencies(detectors: Mapping[str, StyleDetector], test: Dataset) -> dict[str, float]:
    """Return each detector's median seconds. They take turns, so a busy moment slows all alike."""
    photo, times = test.samples[0].load(), {name: list[float]() for name in detectors}
    for _ in range(_TIMED):
        for name, detector in detectors.items():
            small = resize_long_side(photo.pixels, detector.predictor.size)
            start = time.perf_counter()
            detector.predictor.detect(small, 0.25, detector.settings.nms)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds) for name, seconds in times.items()}
