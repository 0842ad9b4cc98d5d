"""Scores for a detector. A box is right at an IoU of 0.5, except in AP75 and mAP50-95."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from heritage_core import Annotation, Dataset, DatasetError, box_iou
from heritage_core.arrays import Floats
from heritage_eval.data.balance import training_examples
from heritage_eval.data.groups import stated_groups
from heritage_eval.metrics.box_inputs import read_predictions, read_truth
from heritage_eval.metrics.coco_ap import BoxesByPhoto, precision_curves
from heritage_eval.metrics.confidence import count_above
from heritage_eval.metrics.confusion import ClassScore, Confusion, pooled_rates, precision_recall_f1
from heritage_eval.metrics.inputs import Classes, class_names
from heritage_eval.metrics.intervals import Estimate, bootstrap, ratio, weighted_mean
from heritage_eval.metrics.matching import IOU, pair_boxes, score_of
from heritage_eval.metrics.mistakes import wrong_boxes
from heritage_eval.metrics.results import Scores, interval_note
from heritage_eval.reports import plots
from heritage_eval.reports.report import Report
from heritage_eval.reports.tables import Table

BACKGROUND, ANY_CLASS = "(background)", "(any class)"


@dataclass(frozen=True)
class BoxClassScore:
    """One class's counts, rates and average precisions, which are None if it has no true box."""

    support: int
    predicted: int
    precision: float
    recall: float
    f1: float
    ap50: float | None
    ap75: float | None
    ap50_95: float | None
    precision_at_recall: list[float] = field(repr=False)


@dataclass(frozen=True)
class ConfidenceCurve:
    """Precision, recall and F1 of the boxes that reach each threshold."""

    threshold: list[float]
    precision: list[float]
    recall: list[float]
    f1: list[float]


@dataclass(frozen=True, kw_only=True)
class BoxScores(Scores):
    """A detector's scores, as `score_boxes` returns them.

    Attributes:
        photos: The number of photos that were scored.
        groups: The number of groups that the bootstrap resamples.
        true_boxes: The number of true boxes, without crowd boxes.
        crowd_boxes: The number of crowd boxes, which count neither as found nor as missed.
        predicted_boxes: The number of predictions that count.
        min_score: The score threshold, if one was given.
        precision: The precision over all boxes of all classes.
        recall: The recall over all boxes of all classes.
        f1: The harmonic mean of that precision and recall.
        ap50: Average precision at IoU 0.5, as a mean over classes.
        ap75: Average precision at IoU 0.75, as a mean over classes.
        map50_95: Mean average precision over IoUs from 0.5 to 0.95, as in COCO.
        proposal_recall: The share of true boxes that any prediction overlaps, of whatever class.
        proposal_recall_by_photo: The mean of each photo's proposal recall.
        proposal_recall_by_class: The proposal recall of each true class.
        classes: Each class's scores.
        curve: Precision, recall and F1 at each score threshold.
    """

    photos: int
    groups: int
    true_boxes: int
    crowd_boxes: int = 0
    predicted_boxes: int
    min_score: float | None
    precision: Estimate
    recall: Estimate
    f1: Estimate
    ap50: float
    ap75: float
    map50_95: float
    proposal_recall: Estimate
    proposal_recall_by_photo: Estimate
    proposal_recall_by_class: dict[str, float]
    classes: dict[str, BoxClassScore]
    curve: ConfidenceCurve = field(repr=False)

    def report(self) -> Report:
        """Lay the scores out as the tables and plots of `heritage-eval boxes`."""
        summary = {
            "True boxes": self.true_boxes,
            "Crowd boxes, not counted": self.crowd_boxes or None,
            "Predicted boxes": self.predicted_boxes,
            "Precision": self.precision,
            "Recall": self.recall,
            "F1": self.f1,
            "AP50": self.ap50,
            "AP75": self.ap75,
            "mAP50-95": self.map50_95,
            "Proposal recall": self.proposal_recall,
            "Proposal recall, mean by photo": self.proposal_recall_by_photo,
        }
        counted = "every prediction that is not rejected"
        if self.min_score is not None:
            counted = f"predictions scoring {self.min_score:g} or more"
        notes = [f"Precision, recall and F1 are at IoU 0.5, over {counted}."]
        if self.crowd_boxes:
            notes.append(
                f"The totals leave out {self.crowd_boxes} crowd boxes, each a row or band of like "
                "things, and the predictions of their class that lie inside them."
            )
        rows, overlapped = self.class_rows(), self.proposal_recall_by_class
        if ANY_CLASS in self.classes:
            rows = [{"Class": name} for name in overlapped]
        rows = [row | {"Proposal recall": overlapped.get(row["Class"])} for row in rows]
        by_class = replace(
            Table.of("Scores by class", rows),
            note="Proposal recall is the share of true boxes that a box of any class overlaps.",
        )
        return Report(
            title="Detection scores",
            data=self.to_record(),
            tables=[Table.summary("Summary", summary), *self._breakdown(), by_class],
            notes=[*notes, interval_note(self.photos, self.groups)],
            plots=self._plots,
        )

    def _plots(self) -> Iterator[plots.Plot]:
        """Plot the confusion matrices, the curves and recalls by class, and rates by threshold."""
        yield from self.confusion_plots()
        recalls, curve = [n / 100 for n in range(101)], self.curve
        support = {name: self.classes[name].support for name in self._foreground()}
        by_class = {name: (recalls, self.classes[name].precision_at_recall) for name in support}
        yield plots.precision_recall(by_class, support)
        yield from self._recall_plots()
        rates = {"Precision": curve.precision, "Recall": curve.recall, "F1": curve.f1}
        lines = {name: (curve.threshold, rate) for name, rate in rates.items()}
        yield plots.curves("Scores at each threshold", ("Threshold", ""), lines)


def score_boxes(
    truth: Dataset | Mapping[str, Any] | Sequence[Any],
    predictions: Mapping[str, Any] | Sequence[Any],
    *,
    classes: Classes | None = None,
    ignore_classes: bool = False,
    min_score: float | None = None,
    ranked: Mapping[str, Sequence[Annotation]] | None = None,
    seed: int = 0,
) -> BoxScores:
    """Score predicted boxes against true ones.

    Args:
        truth: A dataset of boxes, or each photo's boxes as `predictions` has them.
        predictions: Each photo's boxes, by its name or in the truth's order: `Findings`, a list
            of `Annotation`, `supervision.Detections`, Ultralytics' `Results`, or torchvision's
            dict of boxes, labels and scores.
        classes: What the numbers of classes stand for: names from number 0, or a dict.
        ignore_classes: Score the boxes alone.
        min_score: The score threshold for everything but the average precisions and curves.
        ranked: By the photo's name, all of the model's boxes however unsure, to compute the
            average precisions from in place of the `predictions`.
        seed: The random seed of the bootstrap that gives the intervals.

    Examples:
        >>> from heritage_core import load_dataset
        >>> truth = load_dataset("boxes")
        >>> scores = score_boxes(truth, {sample.name: sample.annotations for sample in truth})
        >>> round(scores.ap50, 3), scores.recall.value
        (1.0, 1.0)
    """
    names = class_names(classes)
    dataset = truth if isinstance(truth, Dataset) else read_truth(truth, names)
    found = read_predictions(predictions, dataset, names, ignore_classes)
    labels = list(dataset.classes)
    kept = {box.label for box, state in chain(*found.values()) if state == "kept"}
    if dataset is not truth:
        # Bare boxes declare no classes, so predictions add theirs, except numbers beside names.
        labels = sorted(
            {*labels, *(x for x in kept if x.isdecimal() in map(str.isdecimal, labels))}
        )
    true = [list(sample.annotations) for sample in dataset]
    if all(a.crowd for a in chain(*true)):
        raise DatasetError("the truth holds no boxes")
    if not ignore_classes:
        _check_known(kept, labels)

    # A family, or a box rejected for its score, counts only if the truth has such a class.
    counted, all_boxes = [], []
    for name, boxes in found.items():
        known = [(box, state) for box, state in boxes if ignore_classes or box.label in labels]
        counted.append([box for box, state in known if state in ("kept", "family")])
        low = [box for box, state in known if state == "low"]
        all_boxes.append(list(ranked[name]) if ranked else counted[-1] + low)
    if len({a.score is None for a in chain(*counted)}) > 1:
        raise DatasetError("some predictions have a score and some have none")

    floor = -math.inf if min_score is None else min_score
    confident = [[a for a in boxes if score_of(a) >= floor] for boxes in counted]
    groups = stated_groups(dataset)
    pooled, by_photo, by_class = _proposal_recall(true, confident, labels, groups, seed)
    if ignore_classes:
        labels = [ANY_CLASS]
        true, counted, confident, all_boxes = map(
            _without_classes, (true, counted, confident, all_boxes)
        )

    confusion, counts = _confusion(true, confident, labels)
    _, predicted_boxes, true_boxes = np.sum(counts, 0).tolist()
    rates, by_label = pooled_rates(counts, groups, seed), confusion.class_scores()
    curves = precision_curves(true, all_boxes, labels)
    present = curves[..., curves[0, 0] >= 0]
    return BoxScores(
        photos=len(true),
        groups=len(set(groups)),
        true_boxes=true_boxes,
        crowd_boxes=sum(a.crowd for a in chain(*true)),
        predicted_boxes=predicted_boxes,
        min_score=min_score,
        precision=rates["precision"],
        recall=rates["recall"],
        f1=rates["f1"],
        ap50=float(present[0].mean()),
        ap75=float(present[5].mean()),
        map50_95=float(present.mean()),
        proposal_recall=pooled,
        proposal_recall_by_photo=by_photo,
        proposal_recall_by_class=by_class,
        classes={x: _class_score(by_label[x], curves[..., n]) for n, x in enumerate(labels)},
        confusion=confusion,
        families={} if ignore_classes else dict(dataset.families),
        examples=dict(training_examples(dataset)),
        mistakes=wrong_boxes(dataset, true, confident),
        curve=_confidence_curve(true, counted, true_boxes),
    )


def _check_known(predicted: set[str], classes: list[str]) -> None:
    """Refuse `predicted` classes that are not among the true `classes`."""
    if unknown := predicted - set(classes):
        label = min(unknown)
        fix = "name the numbers with classes= or --classes" if label.isdecimal() else "rename it"
        raise DatasetError(
            f"the predicted class '{label}' is not among the true classes; {fix}, "
            "or score boxes alone with --ignore-classes"
        )


def _without_classes(photos: BoxesByPhoto) -> list[list[Annotation]]:
    """Give every box of the `photos` the same class, for class-agnostic scoring."""
    return [[replace(a, label=ANY_CLASS) for a in boxes] for boxes in photos]


def _confusion(
    true: BoxesByPhoto, found: BoxesByPhoto, classes: list[str]
) -> tuple[Confusion, list[list[int]]]:
    """Return the confusion matrix, and each photo's numbers of right, predicted and true boxes."""
    labels, counts = [], []
    for pairs in map(pair_boxes, true, found):
        named = [(a.label if a else BACKGROUND, b.label if b else BACKGROUND) for a, b in pairs]
        flags = [(a == b, b != BACKGROUND, a != BACKGROUND) for a, b in named]
        counts.append(np.array(flags, int).reshape(-1, 3).sum(0).tolist())
        labels += named
    return Confusion.of(labels, [*classes, BACKGROUND], [*classes, BACKGROUND]), counts


def _confidence_curve(true: BoxesByPhoto, found: BoxesByPhoto, support: int) -> ConfidenceCurve:
    """Compute precision, recall and F1 at every threshold, for `support` true boxes."""
    pairs = [(a, b) for a, b in chain(*map(pair_boxes, true, found)) if b]
    thresholds, predicted, correct = count_above(
        np.array([score_of(b) for _, b in pairs]),
        np.array([a is not None and a.label == b.label for a, b in pairs]),
    )
    rates = precision_recall_f1(correct, predicted, support)
    return ConfidenceCurve(thresholds.tolist(), *(rate.tolist() for rate in rates.values()))


def _proposal_recall(
    true: BoxesByPhoto, found: BoxesByPhoto, classes: list[str], groups: Sequence[str], seed: int
) -> tuple[Estimate, Estimate, dict[str, float]]:
    """Return the share of true boxes that any prediction overlaps: pooled, by photo, by class."""
    present, covered = np.zeros((2, len(true), len(classes)))
    for photo, (wanted, boxes) in enumerate(zip(true, found, strict=True)):
        overlaps = box_iou([a.box for a in wanted], [a.box for a in boxes]).max(1, initial=0)
        for annotation, iou in zip(wanted, overlaps, strict=True):
            if not annotation.crowd:
                cell = photo, classes.index(annotation.label)
                present[cell] += 1
                covered[cell] += iou >= IOU
    support, hits = present.sum(1), covered.sum(1)

    def statistics(weights: Floats) -> dict[str, float]:
        return {
            "pooled": weighted_mean(ratio(hits, support), weights * support),
            "by photo": weighted_mean(ratio(hits, support), weights * (support > 0)),
        }

    estimates = bootstrap(statistics, groups, seed)
    totals = zip(classes, covered.sum(0).tolist(), present.sum(0).tolist(), strict=True)
    by_class = {label: hit / count for label, hit, count in totals if count}
    return estimates["pooled"], estimates["by photo"], by_class


def _class_score(score: ClassScore, curves: Floats) -> BoxClassScore:
    """Add to a class's `score` the average precisions of its `curves`, IoUs × recalls."""
    basics = score.support, score.predicted, score.precision, score.recall, score.f1
    if not score.support:
        return BoxClassScore(*basics, None, None, None, [])
    by_iou = curves.mean(1).tolist()
    return BoxClassScore(*basics, by_iou[0], by_iou[5], float(curves.mean()), curves[0].tolist())
