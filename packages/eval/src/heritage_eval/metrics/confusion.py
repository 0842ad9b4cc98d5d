"""Confusion matrices, and the precision, recall and F1 that follow from counts."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from heritage_core.arrays import Floats
from heritage_eval.metrics.intervals import Estimate, bootstrap, ratio


@dataclass(frozen=True)
class ClassScore:
    """One class's numbers of true examples, predictions and true positives, and its rates."""

    support: int
    predicted: int
    correct: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Confusion:
    """A confusion matrix. `counts` has a row for each true class, a column for each predicted."""

    rows: list[str]
    columns: list[str]
    counts: list[list[int]]

    @classmethod
    def of(
        cls, pairs: Iterable[tuple[str, str]], rows: Sequence[str], columns: Sequence[str]
    ) -> "Confusion":
        """Count (true, predicted) `pairs`. The `columns` begin with the classes of the `rows`."""
        seen = Counter(pairs)
        return cls(list(rows), list(columns), [[seen[r, c] for c in columns] for r in rows])

    def merged(self, parents: Mapping[str, str]) -> "Confusion":
        """Pool the classes that have the same one of `parents`. A class with none stays itself."""
        sums: Counter[tuple[str, str]] = Counter()
        for (true, predicted), count in self._cells().items():
            sums[parents.get(true, true), parents.get(predicted, predicted)] += count
        rows, columns = (
            list(dict.fromkeys(parents.get(name, name) for name in names))
            for names in (self.rows, self.columns)
        )
        return Confusion.of(sums.elements(), rows, columns)

    def commonest_first(self) -> "Confusion":
        """Sort the classes by support, and drop those that are neither true nor predicted.

        A stand-in such as "(background)" goes last.
        """
        cells, support = self._cells(), dict(zip(self.rows, map(sum, self.counts), strict=True))
        used = {name for pair in cells for name in pair}
        columns = [name for name in self.columns if name in used]
        columns.sort(key=lambda x: (x not in support, x.startswith("("), -support.get(x, 0)))
        return Confusion.of(cells.elements(), [x for x in columns if x in support], columns)

    def off_diagonal(self) -> list[tuple[str, str, int]]:
        """List each (true, predicted, count) of a kind of mistake, the commonest first."""
        return [(a, b, count) for (a, b), count in self._cells().most_common() if a != b]

    def _cells(self) -> Counter[tuple[str, str]]:
        """Return the counts that are not zero, by (true, predicted)."""
        filled = np.argwhere(self.counts)
        return Counter({(self.rows[r], self.columns[c]): self.counts[r][c] for r, c in filled})

    def class_scores(self) -> dict[str, ClassScore]:
        """Score each true class."""
        counts, scores = np.array(self.counts), {}
        for n, name in enumerate(self.rows):
            support, predicted = int(counts[n].sum()), int(counts[:, n].sum())
            correct = self.counts[n][n]
            rates = precision_recall_f1(correct, predicted, support)
            scores[name] = ClassScore(support, predicted, correct, *map(float, rates.values()))
        return scores


def precision_recall_f1(
    correct: ArrayLike, predicted: ArrayLike, support: ArrayLike
) -> dict[str, Floats]:
    """Compute the three rates from counts of true positives, predictions and true examples.

    The counts may be numbers or arrays. A rate with nothing to divide by is 0.
    """
    return {
        "precision": ratio(correct, predicted),
        "recall": ratio(correct, support),
        "f1": 2 * ratio(correct, np.add(predicted, support)),
    }


def pooled_rates(
    counts: ArrayLike, groups: Sequence[Hashable], seed: int = 0
) -> dict[str, Estimate]:
    """Estimate precision, recall and F1 over all photos, by resampling their `groups`.

    `counts` is photos × 3, in the order of `precision_recall_f1`'s arguments.
    """
    table = np.asarray(counts)

    def statistics(weights: Floats) -> dict[str, Floats]:
        correct, predicted, support = weights @ table
        rates = precision_recall_f1(correct, predicted, support)
        return rates if support else rates | dict.fromkeys(("recall", "f1"), np.array(math.nan))

    return bootstrap(statistics, groups, seed)
