"""Where a model goes wrong: its scores with curves by class, and its worst mistakes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np

from heritage_core import Annotation, Box, Dataset, Label, PhotoError, Sample, Status
from heritage_core.arrays import Floats
from heritage_eval.metrics.boxes import BoxScores, score_boxes
from heritage_eval.metrics.classes import ClassScores, score_classes
from heritage_eval.metrics.mistakes import Outcome, wrong_labels
from heritage_eval.reports import plots
from heritage_eval.reports.report import Report
from heritage_eval.reports.tables import Table
from heritage_eval.trust.scaling import fit_scaling


@dataclass(frozen=True)
class Evaluation:
    """How a model did on a dataset.

    Attributes:
        scores: A classifier's or a detector's scores, as suits the dataset.
        report: The tables and plots. It shows photos only after `illustrated`, and in what
            `evaluate_model` returns.
        page: Where the report was saved, if it was.
        skipped: The error of each photo that could not be read.
        outcomes: A classifier's predictions, right and wrong.
        about: What the titles of tables and plots start with.
    """

    scores: ClassScores | BoxScores
    report: Report
    page: Path | None = None
    skipped: Sequence[PhotoError] = ()
    outcomes: Sequence[Outcome] = field(default=(), repr=False)
    about: str = ""

    def __repr__(self) -> str:
        return self.report.to_text()

    @property
    def mistakes(self) -> Sequence[Outcome]:
        """Each with its `sample`, `box`, `true` and `said` classes and `score`.

        The most confident come first, and then the objects that were missed, largest first.
        """
        return self.scores.mistakes

    @classmethod
    def of_classes(
        cls,
        rows: Iterable[Sequence[Any]],
        about: str = "",
        families: Mapping[str, str] | None = None,
        examples: Mapping[str, int] | None = None,
    ) -> "Evaluation":
        """Evaluate a classifier's likeliest classes, even those that it rejected.

        Args:
            rows: For each prediction: its sample, its box or None, the true class, the predicted
                class, the score, and perhaps the status.
            about: What the titles of tables and plots start with.
            families: Each class's parent.
            examples: Each class's number of training examples.
        """
        outcomes = [Outcome(*row) for row in rows]
        scores = score_likeliest(outcomes, families, examples)
        ranked = sorted(outcomes, key=lambda x: -x.score)
        support = {name: x.support for name, x in scores.classes.items() if x.support}
        lines = {
            name: _precision_curve([x.true == name for x in ranked if x.said == name], count)
            for name, count in support.items()
        }
        by_status = [
            (status, len(wrong), sum(wrong))
            for status in Status
            if (wrong := [x.said != x.true for x in outcomes if x.status is status])
        ]
        report, prefix = scores.report(), f"{about}: " if about else ""
        tables = *report.tables, Table("By status", ("Status", "Pictures", "Wrong"), by_status)
        extended = replace(
            report,
            tables=[replace(table, title=prefix + table.title) for table in tables],
            notes=["Scores are of the likeliest class, even where it is rejected.", *report.notes],
            plots=lambda: [
                replace(plot, caption=prefix + plot.caption)
                for plot in (*report.plots(), plots.precision_recall(lines, support))
            ],
        )
        return cls(scores, extended, outcomes=outcomes, about=about)

    @classmethod
    def of_logits(
        cls,
        logits: Floats,
        labels: Sequence[Label],
        examples: Iterable[tuple[Sample, Box | None, str]],
        about: str,
    ) -> "list[Evaluation]":
        """Evaluate a head on its held-out logits, after temperature scaling.

        Args:
            logits: Examples × labels. A row of zeros marks an example that was never held out.
            labels: The head's classes.
            examples: Each row's photo, its box unless it is a close-up, and its true class.
            about: What the titles of tables and plots start with.

        Returns:
            One evaluation, or none if only background was held out.
        """
        ids, is_held = [label.id for label in labels], np.asarray(logits.any(1))
        held = list(compress(examples, is_held))
        true = np.array([ids.index(name) for *_, name in held], np.intp)
        background = np.array([label.background for label in labels])
        if background[true].all():
            return []
        table = fit_scaling(logits[is_held], true, background).probabilities(logits[is_held])
        rows = zip(held, table.argmax(1), table.max(1).tolist(), strict=True)
        return [cls.of_classes([(*x, ids[best], score) for x, best, score in rows], about)]

    @classmethod
    def of_boxes(
        cls,
        truth: Dataset,
        found: Mapping[str, Sequence[Annotation]],
        min_score: float | None = None,
        ranked: Mapping[str, Sequence[Annotation]] | None = None,
    ) -> "Evaluation":
        """Evaluate the boxes `found` in each photo of the `truth`, whatever their classes.

        `min_score` and `ranked` are as for `score_boxes`.
        """
        predicted = (a.label for a in chain(*found.values()))
        truth = replace(truth, classes=tuple(dict.fromkeys((*truth.classes, *predicted))))
        scores = score_boxes(truth, found, min_score=min_score, ranked=ranked)
        return cls(scores, scores.report())

    def broken_down(self, families: Mapping[str, str], examples: Mapping[str, int]) -> "Evaluation":
        """Evaluate the same predictions by these `families` and numbers of training `examples`."""
        if self.outcomes:
            return self.of_classes(self.outcomes, self.about, families, examples)
        scores = replace(self.scores, families=dict(families), examples=dict(examples))
        return Evaluation(scores, scores.report())

    def illustrated(self) -> Report:
        """Return the report with the mistakes in its data, and pictures of the worst."""
        return self.scores.illustrated(self.report)


def _precision_curve(is_right: Sequence[bool], support: int) -> plots.Line:
    """Return recall and interpolated precision, from a class's predictions by falling score."""
    hits = np.cumsum(is_right)
    precision = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return np.r_[0, hits / support], np.r_[precision.max(initial=0), precision]


def score_likeliest(
    outcomes: Sequence[Outcome],
    families: Mapping[str, str] | None,
    examples: Mapping[str, int] | None,
) -> ClassScores:
    """Score the predicted class of each of the `outcomes`, counting a rejected one as suggested.

    `families` and `examples` are as for `score_classes`.
    """
    samples, _, true, said, confidences, statuses = zip(*outcomes, strict=True)
    unrejected = [Status.SUGGESTED if x is Status.REJECTED else x for x in statuses]
    scores = score_classes(
        true,
        said,
        scores=confidences,
        statuses=unrejected if all(statuses) else None,
        groups=[sample.group for sample in samples],
        classes=sorted({*true, *said}),
        families=families,
        examples=examples,
    )
    return replace(scores, mistakes=wrong_labels(outcomes))
