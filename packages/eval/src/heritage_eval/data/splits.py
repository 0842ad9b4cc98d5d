"""Train, val and test splits that keep groups whole."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from heritage_core import Dataset, DatasetError, Sample, SettingsError
from heritage_eval.data.balance import ClassBalance, balance_report, class_balance
from heritage_eval.data.groups import Leak, find_groups, leak_table
from heritage_eval.data.stratify import TEST_GROUPS, assign_groups, count_labels, widened_test_share
from heritage_eval.reports.report import Report, to_record
from heritage_eval.reports.tables import Table

_VAL_SHARE = _TEST_SHARE = 0.15
_TEST_EXAMPLES = 100


class LeakError(DatasetError):
    """A dataset's own split separates photos that belong together. `leaks` lists them."""

    def __init__(self, leaks: Sequence[Leak]) -> None:
        self.leaks = list(leaks)
        super().__init__(
            f"the dataset's own split leaks in {len(leaks)} places, for one: {leaks[0]}; "
            "see 'heritage-eval audit', then make a new split with --fresh, "
            "or keep this one with --allow-leaks"
        )


@dataclass(frozen=True)
class Split:
    """A dataset with its train, val and test split, as `split_dataset` returns it.

    Attributes:
        dataset: The dataset, in which every sample has its `split` and its `group`.
        is_own: Whether the split is the one that the dataset came with.
        balance: Each class's spread over groups and splits.
        leaks: The leaks in the dataset's own split, if that was kept in spite of them.
        unreadable: Why each unreadable photo could not be read, by its name.
    """

    dataset: Dataset
    is_own: bool
    balance: dict[str, ClassBalance]
    leaks: list[Leak]
    unreadable: dict[str, str]

    @property
    def untested(self) -> list[str]:
        """The classes that have examples, but none in test."""
        return [label for label, counts in self.balance.items() if counts.total and not counts.test]

    @property
    def warnings(self) -> list[str]:
        """Sentences that say that the test set is too small, if it is."""
        return small_test_warnings([sample for sample in self.dataset if sample.split == "test"])

    def report(self) -> Report:
        """Lay the split out as the tables and the plot of `heritage-eval split`."""
        photos = Counter(sample.split for sample in self.dataset)
        groups = Counter(part for part, _ in {(s.split, s.group) for s in self.dataset})
        sizes = [
            (part, photos[part], photos[part] / photos.total(), groups[part])
            for part in Dataset.SPLIT_NAMES
        ]
        notes = ["Kept the dataset's own split."] if self.is_own else []
        if self.untested:
            notes.append(f"Not in test, so they cannot be tested: {', '.join(self.untested)}.")
        balance = balance_report(self.balance, self.dataset.families)
        return replace(
            balance,
            title="Dataset split",
            data={
                "is_own": self.is_own,
                "splits": {
                    part: {"photos": photos[part], "groups": groups[part]}
                    for part in Dataset.SPLIT_NAMES
                },
                "balance": to_record(self.balance),
                **balance.data,
                "warnings": self.warnings,
                "untested": self.untested,
                "leaks": to_record(self.leaks),
                "unreadable": self.unreadable,
            },
            tables=[
                Table("Splits", ("Split", "Photos", "Share", "Groups"), sizes),
                *balance.tables,
                leak_table(self.leaks),
            ],
            notes=[*self.warnings, *notes, *self.unreadable.values(), *self.dataset.notes],
        )


def split_dataset(
    dataset: Dataset,
    *,
    shares: Sequence[float] | None = None,
    seed: int = 0,
    fresh: bool = False,
    allow_leaks: bool = False,
    group_by: str | None = None,
    use_capture: bool = True,
    show_progress: bool = False,
) -> Split:
    """Keep and check a dataset's own split or, if it has none, make one that keeps groups whole.

    Args:
        dataset: A dataset that was opened with its photos.
        shares: The shares of train, val and test. By default val has 15%, and test has 15% or
            as much more, up to a third, as gives it ten groups.
        seed: The random seed. The same seed gives the same split.
        fresh: Ignore the dataset's own split.
        allow_leaks: Keep the dataset's own split even if it leaks, and raise no LeakError.
        group_by: As in `find_groups`.
        use_capture: As in `find_groups`.
        show_progress: Show a bar on standard error.

    Examples:
        >>> from heritage_core import load_dataset
        >>> split = split_dataset(load_dataset("patches"))
        >>> split.dataset.splits, split.leaks
        (('train', 'val', 'test'), [])
    """
    is_own = not fresh and bool(dataset.splits) and dataset.splits != ("train",)
    if is_own and shares is not None:
        raise SettingsError(
            "the dataset has its own split; add --fresh to make one in these shares"
        )
    if is_own and (unassigned := [sample.name for sample in dataset if sample.split is None]):
        raise DatasetError(
            f"{len(unassigned)} photos have no split, such as {unassigned[0]}; "
            "give every photo one, or make a new split with --fresh"
        )
    fractions = None if shares is None else _fractions(shares)
    grouping = find_groups(
        dataset, group_by=group_by, use_capture=use_capture, show_progress=show_progress
    )
    leaks = grouping.leaks() if is_own else []
    if leaks and not allow_leaks:
        raise LeakError(leaks)

    chosen = {} if is_own else _assign(dataset, grouping.groups, fractions, seed)
    samples = tuple(
        replace(s, split=chosen.get(group, s.split), columns={**s.columns, "group": group})
        for s, group in zip(dataset, grouping.groups, strict=True)
    )
    result = replace(dataset, samples=samples)
    return Split(result, is_own, class_balance(result, grouping.groups), leaks, grouping.unreadable)


def small_test_warnings(test: Sequence[Sample]) -> list[str]:
    """Warn of a `test` set with too few groups or labels for its scores to say much."""
    groups = len({sample.group for sample in test})
    labels = sum(len(sample.labels) for sample in test)
    if groups >= TEST_GROUPS and labels >= _TEST_EXAMPLES:
        return []
    return [
        f"Warning: the test set is too small to say much, with {labels} samples in {groups} "
        f"groups; it needs {_TEST_EXAMPLES} in {TEST_GROUPS}. Add buildings, or test on all of "
        "them in turn with 'compare --folds 5'."
    ]


def _fractions(shares: Sequence[float]) -> dict[str, float]:
    """Check three `shares` that add up to 1 or 100, and return each split's fraction."""
    valid = len(shares) == 3 and min(shares) >= 0 and shares[0] > 0
    if not valid or not any(math.isclose(sum(shares), whole, rel_tol=0.011) for whole in (1, 100)):
        raise SettingsError("give shares for train, val and test that add up, such as 70 15 15")
    return {
        split: share / sum(shares) for split, share in zip(Dataset.SPLIT_NAMES, shares, strict=True)
    }


def _assign(
    dataset: Dataset, groups: Sequence[str], shares: dict[str, float] | None, seed: int
) -> dict[str, str]:
    """Choose each group's split, and refuse a dataset that has too few groups to hold any out."""
    counts = count_labels(dataset, groups)
    if shares is None:
        test = widened_test_share(_TEST_SHARE, len(counts))
        shares = {"train": 1 - _VAL_SHARE - test, "val": _VAL_SHARE, "test": test}
    chosen = assign_groups(counts, Counter(groups), shares, seed)
    if shares["train"] < 1 and set(chosen.values()) == {"train"}:
        raise DatasetError(
            f"nothing can be held out: the {len(dataset)} photos form {len(counts)} groups, and "
            "training needs them all; add photos of other buildings, or name finer groups with "
            "--group-by, or leave out time and place with --ignore-capture"
        )
    return chosen
