"""The paper's Tables 6 to 8: several backbones, ranked on validation and scored on test."""

import statistics
import timeit
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from heritage_core import Dataset, Sample
from heritage_core.runtime import progress
from heritage_damage.model import DamageModel
from heritage_damage.training.report import settings_columns
from heritage_eval import ModelResult, compare_models
from heritage_eval.reports import Report
from heritage_learn.training import TrainingOptions

_TIMED_PHOTOS = 9


def time_and_predict(folder: Path, test: Dataset, options: TrainingOptions) -> ModelResult:
    """Time the model in `folder` with no feature cache, and predict the `test` split."""
    model = DamageModel.load(folder, device=options.device, precision=options.precision)
    scores = model.card.scores
    latency = statistics.median(
        timeit.timeit(partial(model.predict, sample.load()), number=1)
        for sample in test.samples[:_TIMED_PHOTOS]
    )
    details = {
        "Chosen settings (Table 6)": settings_columns(scores["head"]),
        "Validation": {
            "Validation accuracy": scores["validation"]["accuracy"],
            "Log loss": scores["validation"]["loss"],
        },
        "Cost": {
            "Training, s": round(sum(scores["seconds"].values())),
            "Size, MB": sum((folder / name).stat().st_size for name in model.card.files) / 1e6,
            "Latency, ms": latency * 1000,
        },
    }
    photos = map(Sample.load, progress(test.samples, show=options.show_progress))
    findings = DamageModel.load(folder, **options.compute).predict_all(photos)
    return ModelResult(findings, details, scores["curves"])


def comparison_report(
    results: Mapping[str, ModelResult], test: Dataset, notes: Sequence[str]
) -> Report:
    """Compare the `results`, best on validation first. Gains are over the first that was given."""

    def rank(name: str) -> tuple[float, float]:
        folds = results[name].folds or [results[name]]
        columns = zip(*(fold.details["Validation"].values() for fold in folds), strict=True)
        accuracy, loss = map(statistics.fmean, columns)
        return -accuracy, loss

    order = sorted(results, key=rank)
    notes = [
        f"The winner, by validation accuracy, is {order[0]}.",
        *notes,
        "The first table is the paper's Table 7, and 'By class' its Table 8.",
        "Training time leaves out features that were already in the cache.",
    ]
    ranked = {name: results[name] for name in order}
    report = compare_models("Damage classifiers", test, ranked, notes, next(iter(results)))
    return replace(report, data=report.data | {"winner": order[0]})
