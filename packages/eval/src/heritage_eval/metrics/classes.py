"""Scores for a classifier, which predicts one class for each picture."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any

import numpy as np

from heritage_core import Dataset, DatasetError, Status
from heritage_core.arrays import Floats
from heritage_core.datasets import is_background_name
from heritage_eval.data.balance import training_examples
from heritage_eval.data.groups import stated_groups
from heritage_eval.metrics.class_inputs import REJECTED, LabelledPredictions, read_predictions
from heritage_eval.metrics.confidence import Calibration, CoverageCurve, calibration, coverage_curve
from heritage_eval.metrics.confusion import ClassScore, Confusion, precision_recall_f1
from heritage_eval.metrics.inputs import Classes
from heritage_eval.metrics.intervals import Estimate, bootstrap, weighted_mean, wilson
from heritage_eval.metrics.mistakes import Outcome, wrong_labels
from heritage_eval.metrics.results import RARE_BELOW, Scores, interval_note
from heritage_eval.reports import plots
from heritage_eval.reports.report import Report
from heritage_eval.reports.tables import Table

_RATES = {"precision": "precision", "recall": "recall", "f1": "F1"}


@dataclass(frozen=True, kw_only=True)
class ClassScores(Scores):
    """A classifier's scores, as `score_classes` returns them.

    Attributes:
        count: How many pictures were scored.
        groups: How many groups the intervals resample.
        accuracy: The share of predictions that are right.
        macro: "precision", "recall" and "f1", as means over true classes that are not background.
        weighted: The same three rates, as means over all classes weighted by their support.
        classes: Each class's counts and rates.
        background: The classes that `macro` leaves out.
        rejected: How many predictions were rejected, and so missed.
        accepted_share: The share of predictions that are accepted, if statuses were given.
        accepted_error: The share of accepted predictions that are wrong.
        family_accuracy: The share with the right family, if families were given.
        accuracy_by_frequency: The accuracy on the pictures of "Common" and of "Rare" classes.
        family_confusion: The confusion matrix of the families.
        calibration: The reliability diagram, if scores were given.
        coverage: The risk-coverage curve: error against the share of predictions kept.
    """

    count: int
    groups: int
    accuracy: Estimate
    macro: dict[str, Estimate]
    weighted: dict[str, Estimate]
    classes: dict[str, ClassScore]
    background: list[str]
    rejected: int
    accepted_share: float | None
    accepted_error: Estimate | None
    family_accuracy: Estimate | None
    accuracy_by_frequency: dict[str, Estimate] = field(default_factory=dict, repr=False)
    family_confusion: Confusion | None = field(repr=False)
    calibration: Calibration | None = field(repr=False)
    coverage: CoverageCurve | None = field(repr=False)

    def report(self) -> Report:
        """Lay the scores out as the tables and plots of `heritage-eval classes`."""
        summary = {
            "Accuracy": self.accuracy,
            **{f"Macro {_RATES[rate]}": value for rate, value in self.macro.items()},
            **{f"Weighted {_RATES[rate]}": value for rate, value in self.weighted.items()},
            "Family accuracy": self.family_accuracy,
            "Share accepted": self.accepted_share,
            "Error among accepted": self.accepted_error,
            "Expected calibration error": self.calibration and self.calibration.expected_error,
        }
        notes = [interval_note(self.count, self.groups)]
        if self.background:
            notes.append(f"Left out of macro averages as background: {', '.join(self.background)}.")
        if self.rejected:
            notes.append(f"{self.rejected} rejected predictions count as misses.")
        return Report(
            title="Classification scores",
            data=self.to_record(),
            tables=[Table.summary("Summary", summary), *self._breakdown(), self._class_table()],
            notes=notes,
            plots=self._plots,
        )

    def frequency_rows(self) -> list[dict[str, Any]]:
        """Return a report's row for the common classes and one for the rare, with accuracies."""
        return [
            row | {"Accuracy": self.accuracy_by_frequency.get(row["Frequency"])}
            for row in super().frequency_rows()
        ]

    def _foreground(self) -> list[str]:
        """List the true classes that are not background."""
        return [name for name in super()._foreground() if name not in self.background]

    def _class_table(self) -> Table:
        """Tabulate each class with the averages under them, as the motif paper's Table 3 does."""
        counted = sum(self.classes[name].support for name in self._foreground())
        averages: dict[str, tuple[list[float | None], int]] = {
            "Overall accuracy": ([None, None, self.accuracy.value], self.count),
            "Macro average": ([x.value for x in self.macro.values()], counted),
            "Weighted average": ([x.value for x in self.weighted.values()], self.count),
        }
        blank = [""] if self.families else []
        totals = [[name, *blank, *rates, count, None] for name, (rates, count) in averages.items()]
        return replace(Table.of("Scores by class", self.class_rows()), totals=totals)

    def _plots(self) -> Iterator[plots.Plot]:
        """Plot the confusion matrices, the recalls, the calibration and the risk-coverage curve."""
        yield from self.confusion_plots()
        yield from self._recall_plots()
        if bins := self.calibration:
            line = {"": (bins.score, bins.accuracy)}
            yield plots.curves("Calibration", ("Mean score", "Accuracy"), line, diagonal=True)
        if curve := self.coverage:
            labels = "Share kept, highest scores first", "Error among those kept"
            line = {"": (curve.coverage, curve.error)}
            yield plots.curves("Error against coverage", labels, line)


def score_classes(
    true: Iterable[Any],
    predicted: Iterable[Any],
    *,
    scores: Iterable[float] | None = None,
    statuses: Iterable[Status | str] | None = None,
    groups: Iterable[Hashable] | None = None,
    classes: Classes = (),
    families: Mapping[str, str] | None = None,
    examples: Mapping[str, int] | None = None,
    background: Collection[str] | None = None,
    seed: int = 0,
) -> ClassScores:
    """Score one predicted class for each picture.

    A rejected prediction, or None, counts as a miss. A rejected background label counts as a
    prediction of background, since that is how models report background.

    Args:
        true: Each picture's class, as a name or a number, in a list, an array, a tensor or a
            Series. Or a `Dataset`, which also gives groups, families and examples.
        predicted: The same, in the same order. Or findings, or a matrix of probabilities,
            pictures × classes, which also give scores.
        scores: Each prediction's confidence, from 0 to 1.
        statuses: Each prediction's status.
        groups: Each picture's building. Intervals resample whole groups.
        classes: What numbers and a matrix's columns stand for, in order, and any that `true` lacks.
        families: Each class's parent.
        examples: Each class's number of training examples, to score common and rare classes apart.
        background: Classes to leave out of macro averages: by default, those with a usual name.
        seed: The random seed of the bootstrap.

    Examples:
        >>> scores = score_classes(["bat", "bat", "lotus", "lotus"], ["bat", "bat", "lotus", "bat"])
        >>> f"{scores.accuracy:.2f}", scores.accuracy > 0.7, scores.classes["lotus"].recall
        ('0.75', True, 0.5)
        >>> matrix = np.array([[0.9, 0.1], [0.3, 0.7]])
        >>> float(score_classes([0, 1], matrix, classes=["bat", "lotus"]).accuracy)
        1.0
    """
    dataset_classes: tuple[str, ...] = ()
    samples = true.samples if isinstance(true, Dataset) else ()
    if isinstance(true, Dataset):
        if true.task != "classes":
            raise DatasetError("the truth holds boxes; score it with score_boxes")
        groups = stated_groups(true) if groups is None else groups
        families, dataset_classes = families or true.families, true.classes
        examples = examples or training_examples(true)
        true = [sample.label for sample in true]
    data = read_predictions(true, predicted, scores, statuses, groups, classes, dataset_classes)
    names, families, examples = data.classes, families or {}, examples or {}
    background = _background(names, families, background)
    if set(data.true) <= set(background):
        raise DatasetError("every true label is background, so there is nothing to score")

    is_rejected = data.has_status(Status.REJECTED) & ~np.isin(data.labels, background)
    labels = np.where(is_rejected, REJECTED, data.labels).tolist()
    pairs = list(zip(data.true, labels, strict=True))
    same_family = np.array([families.get(a, a) == families.get(b, b) for a, b in pairs])
    is_rare = np.array([examples.get(name, 0) < RARE_BELOW for name in data.true])
    estimates = _estimate(data, labels, same_family, is_rare, background, seed)

    extra = [REJECTED] if REJECTED in labels else []
    confusion = Confusion.of(pairs, names, names + extra)
    best_is_right = np.array(data.true) == data.labels
    accepted = data.has_status(Status.ACCEPTED)
    outcomes = map(
        Outcome,
        samples,
        repeat(None),
        data.true,
        data.labels,
        data.scores or repeat(0),
        data.statuses or repeat(None),
    )
    return ClassScores(
        count=len(pairs),
        groups=len(set(data.groups)),
        accuracy=estimates["accuracy"],
        macro={rate: estimates[f"macro {rate}"] for rate in _RATES},
        weighted={rate: estimates[f"weighted {rate}"] for rate in _RATES},
        classes=confusion.class_scores(),
        background=background,
        rejected=labels.count(REJECTED),
        accepted_share=float(accepted.mean()) if data.statuses else None,
        accepted_error=estimates["accepted error"] if accepted.any() else None,
        family_accuracy=estimates["family"] if families else None,
        confusion=confusion,
        accuracy_by_frequency={
            name: estimates[name] for name in ("Common", "Rare") if examples and name in estimates
        },
        families=dict(families),
        examples=dict(examples),
        mistakes=wrong_labels(outcomes),
        family_confusion=confusion.merged(families) if families else None,
        calibration=calibration(np.array(data.scores), best_is_right) if data.scores else None,
        coverage=coverage_curve(np.array(data.scores), best_is_right) if data.scores else None,
    )


def _estimate(
    data: LabelledPredictions,
    labels: list[str],
    same_family: np.ndarray,
    is_rare: np.ndarray,
    background: list[str],
    seed: int,
) -> dict[str, Estimate]:
    """Bootstrap the accuracies, the error among accepted, and the macro and weighted averages.

    `labels` are the predictions after rejection. The bootstrap sees no doubt in a perfect score,
    so intervals are widened to contain Wilson's.
    """
    index = {name: n for n, name in enumerate([*data.classes, REJECTED])}
    true, predicted = (np.array([index[name] for name in x]) for x in (data.true, labels))
    correct, foreground = true == predicted, ~np.isin(list(index), background)
    everything = np.ones(len(true), bool)
    # Each share's successes, and the pictures among which they are counted.
    shares = {
        "accuracy": (correct, everything),
        "family": (same_family, everything),
        "accepted error": (~correct, data.has_status(Status.ACCEPTED)),
    }
    for frequency, among in (("Common", ~is_rare), ("Rare", is_rare)):
        if (among & foreground[true]).any():
            shares[frequency] = correct, among & foreground[true]

    def statistics(weights: Floats) -> dict[str, float]:
        values = {
            name: weighted_mean(hits, weights * among) for name, (hits, among) in shares.items()
        }
        support = np.bincount(true, weights, len(index))
        rates = precision_recall_f1(
            np.bincount(true, weights * correct, len(index)),
            np.bincount(predicted, weights, len(index)),
            support,
        )
        for name, rate in rates.items():
            values[f"macro {name}"] = weighted_mean(rate, foreground & (support > 0))
            values[f"weighted {name}"] = weighted_mean(rate, support)
        return values

    estimates = bootstrap(statistics, data.groups, seed)
    for name, estimate in estimates.items():
        hits, among = shares.get(name, (correct, everything))
        if among.any() and (name in shares or correct.all()):
            estimates[name] = estimate.widened(wilson(hits[among].sum(), among.sum()))
    return estimates


def _background(
    names: list[str], families: Mapping[str, str], given: Collection[str] | None
) -> list[str]:
    """List the background classes: those `given`, or else those with a usual name for it."""
    if given is None:
        return [name for name in names if is_background_name(name, families.get(name))]
    chosen = {given} if isinstance(given, str) else set(given)
    if unknown := chosen - set(names):
        raise DatasetError(f"the background class '{min(unknown)}' is not among the classes")
    return [name for name in names if name in chosen]
