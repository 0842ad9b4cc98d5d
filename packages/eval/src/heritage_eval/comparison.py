"""Several models side by side on one test set: a row for each model, shown in several views."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

from heritage_core import Annotation, Dataset
from heritage_eval.data.balance import training_examples
from heritage_eval.data.splits import small_test_warnings
from heritage_eval.evaluation import score_likeliest
from heritage_eval.metrics.boxes import BoxScores, score_boxes
from heritage_eval.metrics.classes import ClassScores
from heritage_eval.metrics.mistakes import Outcome
from heritage_eval.metrics.paired import accuracy_difference
from heritage_eval.metrics.results import FAMILY_NOTE, RARE_NOTE, Scores, interval_note
from heritage_eval.reports import plots
from heritage_eval.reports.report import Report, to_record
from heritage_eval.reports.tables import Table
from heritage_eval.training_report import measure_name

_TEST = "Test split"
_FOLD_NOTE = "A fold's averages are over the classes that occur in it."
_FOLD_MEASURES = ("Accuracy", "Macro F1", "Family accuracy", "F1", "mAP50")

Views = dict[str, dict[str, Any]]
"""One model's row: values by their column's header, under the title of the table to show them."""


@dataclass(frozen=True)
class ModelResult:
    """What one model gave on a test set, for `compare_models`.

    Attributes:
        findings: For each test photo in order, its `Finding` in a dataset of classes, or its
            `Findings` in a dataset of boxes.
        details: More columns, such as settings and costs: values by header, under a table's title.
        curves: Values by epoch, by the measure's name.
        ranked: By the photo's name, every box however unsure, for average precision. By default
            that is computed from the findings that are not rejected.
        ignore_classes: Score the boxes alone.
        folds: The results that `pooled` joined.
    """

    findings: Sequence[Any]
    details: Views = field(default_factory=dict)
    curves: Mapping[str, Sequence[float]] = field(default_factory=dict)
    ranked: Mapping[str, Sequence[Annotation]] | None = None
    ignore_classes: bool = False
    folds: Sequence["ModelResult"] = ()

    @classmethod
    def pooled(cls, folds: Sequence["ModelResult"]) -> "ModelResult":
        """Join one recipe's results on the `folds` of a cross-validation, in their order.

        The details and the curves are the first fold's. A report shows every fold's details.
        """
        ranked = {name: boxes for fold in folds for name, boxes in (fold.ranked or {}).items()}
        findings = [finding for fold in folds for finding in fold.findings]
        return replace(folds[0], findings=findings, ranked=ranked or None, folds=folds)


def compare_models(
    title: str,
    test: Dataset,
    results: Mapping[str, ModelResult],
    notes: Sequence[str] = (),
    baseline: str | None = None,
) -> Report:
    """Score several classifiers or detectors on one test set, and report them side by side.

    The report's data has a row for each model under "models". A row maps each column's header to
    its value, and has the model's full scores under "scores".

    Args:
        title: The report's heading.
        test: The test photos, with their groups and families. For pooled results, those of each
            fold in turn.
        results: By the model's name, in the order of the rows.
        notes: Sentences to go under the tables.
        baseline: The model that gains are measured against: by default, the first.
    """
    if not results:
        return Report(title=title, data={"models": {}}, tables=[], notes=notes)
    baseline = baseline or next(iter(results))
    scored = {name: _score(test, result, results[baseline]) for name, result in results.items()}
    rows: dict[str, dict[str, Any]] = {}
    views = defaultdict(list)
    for name, (scores, measures) in scored.items():
        if test.task == "boxes":
            gain = measures[_TEST]["mAP50"] - scored[baseline][1][_TEST]["mAP50"]
            measures[_TEST]["Gain in mAP50"] = None if name == baseline else gain
        rows[name] = {"scores": scores.to_record()}
        for view, columns in measures.items():
            rows[name] |= columns
            views[view].append({"Model": name} | columns)
        for columns in results[name].details.values():
            rows[name] |= columns

    all_scores = {name: scores for name, (scores, _) in scored.items()}
    tables = [Table.of(view, cells) for view, cells in views.items()]
    data: dict[str, Any] = {"baseline": baseline, "models": rows}
    if folds := len(results[baseline].folds):
        tables[0] = replace(tables[0], title=f"Cross-validation in {folds} folds, pooled")
        data["folds"] = {name: _score_folds(test, result) for name, result in results.items()}
        tables += _fold_tables(data["folds"])
    return Report(
        title=title,
        data=to_record(data),
        tables=[*tables, *_breakdown(all_scores), *_detail_tables(results)],
        notes=[
            *(() if folds else small_test_warnings(test.samples)),
            *notes,
            f"Accuracy is of the likeliest class. Gains are paired, over '{baseline}'."
            if test.task == "classes"
            else f"A finding is right at IoU 0.5, and gains are over '{baseline}'. "
            "Rejected findings do not count in precision, recall and F1.",
            interval_note(len(test), all_scores[baseline].groups),
        ],
        plots=partial(_plots, all_scores, results),
    )


def _plots(
    scores: Mapping[str, ClassScores | BoxScores], results: Mapping[str, ModelResult]
) -> Iterator[plots.Plot]:
    """Plot each model's headline score and confusion matrices, and their curves by epoch."""
    is_boxes = any(isinstance(x, BoxScores) for x in scores.values())
    headline = "F1" if is_boxes else "Accuracy"
    estimates = {name: getattr(x, headline.lower()) for name, x in scores.items()}
    caption = f"{headline}, with its 95% interval"
    yield from plots.intervals(caption, headline, estimates, of_models=True)
    curves = defaultdict[str, dict[str, Sequence[float]]](dict)
    for name, result in results.items():
        for measure, values in result.curves.items():
            curves[measure][name] = values
    for measure, lines in curves.items():
        in_fold = ", in fold 1" if any(result.folds for result in results.values()) else ""
        yield plots.by_epoch(measure_name(measure) + in_fold, lines, measure_name(measure))
    for name, model_scores in scores.items():
        for plot in model_scores.confusion_plots():
            yield replace(plot, caption=f"{name}: {plot.caption}")


def _breakdown(scores: Mapping[str, Scores]) -> Iterator[Table]:
    """Tabulate every model's `scores` by frequency, by family and by class."""
    kinds = (
        ("Common and rare classes", RARE_NOTE, lambda x: x.frequency_rows()),
        ("By family", FAMILY_NOTE, Scores.family_rows),
        ("By class", "", Scores.class_rows),
    )
    for title, note, rows_of in kinds:
        rows = [{"Model": name} | row for name, x in scores.items() for row in rows_of(x)]
        yield replace(Table.of(title, rows), note=note)


def _detail_tables(results: Mapping[str, ModelResult]) -> list[Table]:
    """Tabulate the details of the `results`, with a row for each model or for each of its folds."""
    views = defaultdict(list)
    for name, result in results.items():
        for number, part in enumerate(result.folds or [result], 1):
            key = {"Model": name, "Fold": number} if result.folds else {"Model": name}
            for view, columns in part.details.items():
                views[view].append(key | columns)
    return [Table.of(view, rows, ".4g") for view, rows in views.items()]


def _score_folds(test: Dataset, result: ModelResult) -> list[dict[str, Any]]:
    """Score a pooled `result` on each fold's part of `test`, and return a row for each fold."""
    edges = pairwise(accumulate((len(fold.findings) for fold in result.folds), initial=0))
    rows = []
    for number, (fold, (start, end)) in enumerate(zip(result.folds, edges, strict=True), 1):
        part = replace(test, samples=test.samples[start:end])
        scores, measures = _score(part, fold, fold)
        rates = {name: float(x) for name, x in measures[_TEST].items() if name in _FOLD_MEASURES}
        rows.append({"Fold": number, "Groups": scores.groups, "Photos": len(part)} | rates)
    return rows


def _fold_tables(folds: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[Table]:
    """Tabulate each model's mean and standard deviation over its `folds`, and each fold's row."""
    spread = []
    for name, rows in folds.items():
        for measure in (measure for measure in _FOLD_MEASURES if measure in rows[0]):
            values = [row[measure] for row in rows]
            spread.append((name, measure, statistics.fmean(values), statistics.stdev(values)))
    by_fold = [{"Model": name, **row} for name, rows in folds.items() for row in rows]
    return [
        Table("Spread over the folds", ("Model", "Measure", "Mean", "Standard deviation"), spread),
        replace(Table.of("By fold", by_fold), note=_FOLD_NOTE),
    ]


def _score(
    test: Dataset, result: ModelResult, baseline: ModelResult
) -> tuple[ClassScores | BoxScores, Views]:
    """Score a `result` as suits the `test` set, and make its columns."""
    if test.task == "classes":
        return _score_classifier(test, result, baseline)
    return _score_detector(test, result)


def _score_classifier(
    test: Dataset, result: ModelResult, baseline: ModelResult
) -> tuple[ClassScores, Views]:
    """Score a classifier, and make its columns, with its paired gain over the `baseline`."""
    outcomes = [Outcome.of(sample, f) for sample, f in zip(test, result.findings, strict=True)]
    scores = score_likeliest(outcomes, test.families, training_examples(test))
    true, groups = [s.label for s in test], [s.group for s in test]
    gain = accuracy_difference(true, result.findings, baseline.findings, groups)
    return scores, {
        _TEST: {"Accuracy": scores.accuracy, "Gain": None if result is baseline else gain}
        | {f"Macro {rate.replace('f1', 'F1')}": value for rate, value in scores.macro.items()}
        | ({"Family accuracy": scores.family_accuracy} if test.families else {}),
        "In use": {
            "Accepted": scores.accepted_share,
            "Error among accepted": scores.accepted_error,
        },
    }


def _score_detector(test: Dataset, result: ModelResult) -> tuple[BoxScores, Views]:
    """Score a detector, and make its columns for kept findings and for accepted ones."""
    predicted = (finding.label for finding in chain(*(x.kept() for x in result.findings)))
    test = replace(test, classes=tuple(dict.fromkeys((*test.classes, *predicted))))
    score = partial(score_boxes, test, ignore_classes=result.ignore_classes)
    kept = score([findings.kept() for findings in result.findings], ranked=result.ranked)
    accepted = score([findings.accepted() for findings in result.findings])
    return kept, {
        _TEST: {
            "With classes": "no" if result.ignore_classes else "yes",
            "Precision": kept.precision,
            "Recall": kept.recall,
            "F1": kept.f1,
            "mAP50": kept.ap50,
            "mAP50-95": kept.map50_95,
        },
        "Accepted findings alone": {
            "Accepted": accepted.predicted_boxes,
            "Precision of accepted": accepted.precision if accepted.predicted_boxes else None,
            "Recall of accepted": accepted.recall,
        },
    }
