"""What all scores can do: be broken down by family and frequency, be shown, saved and loaded."""

import statistics
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import msgspec

from heritage_core import DatasetError
from heritage_core.display import data_frame
from heritage_core.files import read_json, write_atomically
from heritage_core.photos import PathLike
from heritage_eval.metrics.confusion import Confusion
from heritage_eval.metrics.intervals import wilson
from heritage_eval.metrics.mistakes import galleries
from heritage_eval.reports import plots
from heritage_eval.reports.report import Report, to_record
from heritage_eval.reports.tables import Table

RARE_BELOW = 20
"""A class with fewer training examples is rare."""
RARE_NOTE = f"A rare class has fewer than {RARE_BELOW} training examples."
FAMILY_NOTE = "A prediction counts as right if its class is in the true family."

_HEADERS = {"ap50": "AP50", "ap75": "AP75", "ap50_95": "AP50-95"}
_MACRO_HEADERS = {
    "Precision": "Macro precision",
    "Recall": "Macro recall",
    "F1": "Macro F1",
    "AP50": "mAP50",
}
_CONFUSIONS_LISTED = 10


@dataclass(frozen=True, kw_only=True)
class Scores(ABC):
    """The base of `ClassScores` and `BoxScores`.

    Attributes:
        classes: Each class's counts and rates.
        confusion: The confusion matrix of the classes.
        families: Each class's parent, if families were given.
        examples: Each class's number of training examples, which tells common from rare.
        mistakes: The wrong predictions, if the truth was a `Dataset`. They are not saved.
    """

    classes: Mapping[str, Any]
    confusion: Confusion = field(repr=False)
    families: dict[str, str] = field(default_factory=dict, repr=False)
    examples: dict[str, int] = field(default_factory=dict, repr=False)
    mistakes: Sequence[Any] = field(default=(), repr=False, compare=False)

    @abstractmethod
    def report(self) -> Report:
        """Lay the scores out as tables and plots."""

    def illustrated(self, report: Report | None = None) -> Report:
        """Return the report, or the given `report`, with pictures of the worst mistakes.

        Its data lists all of the mistakes, by the names of their photos.
        """
        rows = [
            {
                "image": x.sample.name,
                "box": x.box,
                "true": x.true,
                "label": x.said,
                "score": x.score,
                "status": x.status,
            }
            for x in self.mistakes
        ]
        report = report or self.report()
        data = report.data | {"mistakes": rows}
        return replace(report, data=data, galleries=partial(galleries, self.mistakes))

    def __str__(self) -> str:
        return self.report().to_text()

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()

    def to_rows(self) -> list[dict[str, Any]]:
        """Return a dict of plain values for each class, for any library of tables."""
        return [{"class": name} | _plain_values(score) for name, score in self.classes.items()]

    def to_pandas(self) -> Any:
        """Return `to_rows` as a DataFrame. It needs pandas."""
        return data_frame(self.to_rows())

    def to_record(self) -> dict[str, Any]:
        """Return what JSON can hold of the scores. It names no photo."""
        record: dict[str, Any] = to_record(replace(self, mistakes=()))
        del record["mistakes"]
        return record

    def save(self, path: PathLike) -> None:
        """Write the scores to `path`, in the form of a command's report.json."""
        write_atomically(path, self.report().to_json())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read the scores at `path`, which `save` wrote, or a command as its report.json."""
        try:
            scores = msgspec.convert(read_json(path), cls, dec_hook=lambda kind, x: kind(**x))
        except msgspec.ValidationError as error:
            raise DatasetError(f"{path} does not hold saved {cls.__name__} ({error})") from error
        return replace(scores, mistakes=())

    def class_rows(self) -> list[dict[str, Any]]:
        """Return a report's row for each class that is true or predicted, family by family."""
        rank = {family: number for number, family in enumerate(self.by_family().rows)}
        names = sorted(self._by_support(), key=lambda x: rank[self.families.get(x) or x])
        return [
            ({"Family": self.families.get(name)} if self.families else {})
            | {"Class": name}
            | _report_row(self.classes[name])
            for name in names
        ]

    def family_rows(self) -> list[dict[str, Any]]:
        """Return a report's row for each family. Any class of the right family counts as right."""
        scores = self.by_family().class_scores() if self.families else {}
        scored = {self.families.get(name, name) for name in self.classes}
        return [{"Family": x} | _report_row(score) for x, score in scores.items() if x in scored]

    def frequency_rows(self) -> list[dict[str, Any]]:
        """Return a report's row for the common classes and one for the rare, if there are both."""
        rows = []
        for frequency, names in self._by_frequency().items():
            members = [_report_row(self.classes[name]) for name in names]
            row = {"Classes": len(members), "Support": sum(x["Support"] for x in members)}
            means = {
                header: statistics.fmean(member[rate] for member in members)
                for rate, header in _MACRO_HEADERS.items()
                if rate in members[0]
            }
            rows.append({"Frequency": frequency} | row | means)
        return rows

    def by_family(self) -> Confusion:
        """Return the confusion matrix of the families, the commonest first."""
        return self.confusion.merged(self.families).commonest_first()

    def confusion_plots(self) -> Iterator[plots.Plot]:
        """Plot the confusion matrix of any families, and that of the classes."""
        if self.families:
            yield plots.matrix("Confusion between families", self.by_family())
        yield plots.matrix("Confusion between classes", self.confusion.commonest_first())

    def _by_support(self) -> list[str]:
        """List the classes that are true or predicted, the commonest first."""
        return [name for name in self.confusion.commonest_first().rows if name in self.classes]

    def _foreground(self) -> list[str]:
        """List the classes that macro averages count."""
        return [name for name in self._by_support() if self.classes[name].support]

    def _by_frequency(self) -> dict[str, list[str]]:
        """List the "Common" and the "Rare" classes, or nothing if all are of one kind."""
        rare = [name for name in self._foreground() if self.examples.get(name, 0) < RARE_BELOW]
        common = [name for name in self._foreground() if name not in rare]
        return {"Common": common, "Rare": rare} if common and rare else {}

    def _breakdown(self) -> list[Table]:
        """Tabulate the scores by family and by frequency, and the commonest confusions."""
        confusions = [
            (true, predicted, count, count / self.classes[true].support)
            for true, predicted, count in self.confusion.off_diagonal()
            if true in self.classes and predicted in self.classes
        ]
        return [
            replace(Table.of("Scores by family", self.family_rows()), note=FAMILY_NOTE),
            replace(Table.of("Common and rare classes", self.frequency_rows()), note=RARE_NOTE),
            Table(
                "The commonest confusions",
                ("True class", "Predicted class", "Count", "Share of the true class"),
                confusions[:_CONFUSIONS_LISTED],
            ),
        ]

    def _recall_plots(self) -> Iterator[plots.Plot]:
        """Plot each true class's recall with Wilson's interval, the commonest class first."""
        recalls = {
            name: wilson(round(score.recall * score.support), score.support)
            for name in self._by_support()
            if (score := self.classes[name]).support
        }
        caption = "Recall by class, the commonest first, with 95% Wilson intervals"
        return plots.intervals(caption, "Recall", recalls)


def interval_note(photos: int, groups: int) -> str:
    """Say what the bootstrap resampled, for so many `photos` in so many `groups`."""
    if groups == 1:
        return "All photos are in one group, so there are no intervals."
    if groups == photos:
        return (
            f"The 95% intervals resample the {photos} photos singly. If several show one "
            "building, give the truth a group column, or the intervals are too narrow."
        )
    return f"The 95% intervals resample {groups} groups of the {photos} photos."


def _plain_values(score: object) -> dict[str, Any]:
    """Return the counts and rates of one class's `score`, without its curve."""
    return {key: x for key, x in vars(score).items() if not isinstance(x, list)}


def _report_row(score: object) -> dict[str, Any]:
    """Return one class's `score` by the headers of a report, with the rates before the counts."""
    row = {_HEADERS.get(key, key.title()): x for key, x in _plain_values(score).items()}
    row.pop("Correct", None)
    counts = {key: row.pop(key) for key in ("Support", "Predicted")}
    return row | counts
