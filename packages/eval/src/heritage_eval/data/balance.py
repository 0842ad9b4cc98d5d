"""How each class and each family is spread over the splits."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace

from heritage_core import Dataset, Kind, Label, Taxonomy
from heritage_eval.reports import plots
from heritage_eval.reports.report import Report, to_record
from heritage_eval.reports.tables import Table


@dataclass(frozen=True)
class ClassBalance:
    """Counts of pictures, or of boxes, and the number of groups that they lie in."""

    total: int
    groups: int
    train: int
    val: int
    test: int


@dataclass(frozen=True)
class FamilyBalance:
    """A family's samples and classes, and statistics of the number of samples in a class."""

    samples: int
    classes: int
    min: int
    max: int
    mean: float
    median: float

    @classmethod
    def of(cls, sizes: Sequence[int]) -> "FamilyBalance":
        """Summarise the `sizes` of a family's classes."""
        middle = float(statistics.median(sizes))
        return cls(sum(sizes), len(sizes), min(sizes), max(sizes), statistics.fmean(sizes), middle)


def class_balance(dataset: Dataset, groups: Sequence[str]) -> dict[str, ClassBalance]:
    """Count each class of a `dataset` whose samples are in these `groups`."""
    counts: dict[str, Counter[str | None]] = defaultdict(Counter)
    groups_of = defaultdict(set)
    for sample, group in zip(dataset, groups, strict=True):
        for label in sample.labels:
            counts[label][sample.split] += 1
            groups_of[label].add(group)
    return {
        label: ClassBalance(
            counts[label].total(),
            len(groups_of[label]),
            *(counts[label][split] for split in Dataset.SPLIT_NAMES),
        )
        for label in dataset.classes
    }


def training_examples(dataset: Dataset) -> Counter[str]:
    """Count each class outside the test split or, if there is nothing else, in the `dataset`."""
    samples = (*dataset, *dataset.outside)
    trained_on = [sample for sample in samples if sample.split != "test"] or samples
    return Counter(label for sample in trained_on for label in sample.labels)


def with_families(dataset: Dataset, labels: Iterable[Label]) -> Dataset:
    """Give a `dataset`'s classes the families of these `labels`, unless it has its own for them."""
    families = {label.id: label.family for label in labels if label.family}
    return replace(dataset, families=families | dict(dataset.families))


def with_taxonomy(dataset: Dataset, taxonomy: Taxonomy | None) -> Dataset:
    """Give a `dataset`'s classes the families that a `taxonomy` has for their ids or names."""
    return with_families(dataset, dataset.class_labels(Kind.MOTIF, taxonomy)[0])


def balance_report(balance: Mapping[str, ClassBalance], families: Mapping[str, str]) -> Report:
    """Tabulate and plot each class's `balance`, and that of their `families` if there are any.

    The table of families is the motif paper's Table 1. A class with no family stands for itself.
    """
    by_size = sorted(balance, key=lambda name: -balance[name].total)
    members = defaultdict(list)
    for name in (name for name in by_size if families and balance[name].total):
        members[families.get(name, name)].append(name)
    sizes = {family: [balance[x].total for x in names] for family, names in members.items()}
    spread = {
        family: FamilyBalance.of(sizes[family])
        for family in sorted(sizes, key=lambda family: -sum(sizes[family]))
    }
    everything = [size for some in sizes.values() for size in some]
    family_table = Table(
        "Samples by family",
        ("Family", "Samples", "Classes", "Min", "Max", "Mean", "Median"),
        [(family, *astuple(row)) for family, row in spread.items()],
        ".2f",
        totals=[("All", *astuple(FamilyBalance.of(everything)))] if everything else (),
        note="Min, max, mean and median are of the number of samples in a class.",
    )
    splits = [x for x in Dataset.SPLIT_NAMES if any(getattr(c, x) for c in balance.values())]
    in_order = dict.fromkeys([*(name for family in spread for name in members[family]), *by_size])
    class_rows = [
        ({"Family": families.get(name)} if families else {})
        | {"Class": name, "Total": balance[name].total, "Groups": balance[name].groups}
        | {split.title(): getattr(balance[name], split) for split in splits}
        for name in in_order
    ]

    def bars(caption: str, rows: Mapping[str, Sequence[str]]) -> Iterator[plots.Plot]:
        """Plot a bar for each of `rows`, which sums the classes that it lists."""
        totals = [sum(balance[x].total for x in names) for names in rows.values()]
        parts = {
            split: [sum(getattr(balance[x], split) for x in names) for names in rows.values()]
            for split in splits
        }
        rest = [total - sum(part[n] for part in parts.values()) for n, total in enumerate(totals)]
        if any(rest) or not parts:
            parts["no split"] = rest
        return plots.stacked_bars(caption, list(rows), parts) if rows else iter(())

    return Report(
        title="Class balance",
        data={"families": to_record(spread)},
        tables=[family_table, Table.of("Samples by class", class_rows)],
        plots=lambda: [
            *bars("Samples by family", {family: members[family] for family in spread}),
            *bars("Samples by class", {name: [name] for name in by_size}),
        ],
    )
