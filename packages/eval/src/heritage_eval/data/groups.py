"""Which samples belong together, and which of those lie in different splits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, pairwise

import numpy as np

from heritage_core import Dataset, DatasetError, Sample
from heritage_core.files import column_key, fold
from heritage_core.runtime import progress
from heritage_eval.data.links import (
    Signature,
    named_copies,
    read_signature,
    same_capture,
    same_key,
    source_name,
)
from heritage_eval.data.near_duplicates import near_duplicates
from heritage_eval.reports.tables import Table

GROUP_COLUMNS = ("group", "building")
STATED, IDENTICAL, SIMILAR, AUGMENTED, CAPTURE = (
    "same group",
    "identical pixels",
    "near duplicate",
    "augmented copy",
    "same time or place",
)
COPIES = (IDENTICAL, SIMILAR, AUGMENTED)

# Few threads read photos, because each holds a whole decoded one.
_READERS = 2


@dataclass(frozen=True)
class Leak:
    """The `photos` of a `group` that lie in several `splits`, and the `reasons` that join them."""

    group: str
    splits: tuple[str, ...]
    reasons: tuple[str, ...]
    photos: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.group} is in {' and '.join(self.splits)} ({', '.join(self.reasons)})"


@dataclass(frozen=True)
class Grouping:
    """Which samples belong together, as `find_groups` found.

    Attributes:
        samples: The dataset's samples.
        groups: The name of each sample's group.
        links: Pairs of sample indices, by the reason that joins them.
        columns: The columns that were taken to state a group.
        unreadable: Why each unreadable photo could not be read, by its name.
    """

    samples: tuple[Sample, ...] = field(repr=False)
    groups: tuple[str, ...] = field(repr=False)
    links: dict[str, list[tuple[int, int]]] = field(repr=False)
    columns: tuple[str, ...]
    unreadable: dict[str, str]
    digests: tuple[str, ...] = field(repr=False)
    """A hash of each sample's pixels, or "" if its photo is unreadable."""

    def sets(self, *reasons: str) -> list[list[Sample]]:
        """Return the sets of two or more samples that links with these `reasons` connect."""
        parts = _components(len(self.samples), chain(*(self.links[r] for r in reasons)))
        return [[self.samples[n] for n in part] for part in parts if len(part) > 1]

    def stray_copies(self) -> set[str]:
        """Name the copies to drop so that each picture is in one split and one stated group.

        A copy in test is preferred to one in val, and one in val to one in train. Nothing is
        dropped from test.
        """
        strays = set()
        for members in self.sets(*COPIES):
            places = [
                (
                    Dataset.SPLIT_NAMES.index(s.split or "train"),
                    fold(_stated_group(s, self.columns)),
                )
                for s in members
            ]
            kept_place = max(places, key=lambda place: place[0])
            strays |= {
                sample.name
                for sample, place in zip(members, places, strict=True)
                if place != kept_place and sample.split != "test"
            }
        return strays

    def without(self, names: Collection[str]) -> "Grouping":
        """Return the grouping without the samples with these `names`, or the links through them."""
        kept = [n for n, sample in enumerate(self.samples) if sample.name not in names]
        renumbered = {old: new for new, old in enumerate(kept)}
        samples = tuple(self.samples[n] for n in kept)
        links = {
            reason: [
                pair
                for part in _components(len(self.samples), pairs)
                for pair in pairwise(renumbered[n] for n in part if n in renumbered)
            ]
            for reason, pairs in self.links.items()
        }
        groups = _group_names(samples, self.columns, chain(*links.values()))
        unreadable = {name: why for name, why in self.unreadable.items() if name not in names}
        digests = tuple(self.digests[n] for n in kept)
        return Grouping(samples, groups, links, self.columns, unreadable, digests)

    def leaks(self) -> list[Leak]:
        """List each stated group, set of copies and visit that lies in several splits.

        They are listed one by one, not chained into whole groups, so that each shows its cause.
        """
        leaks: list[Leak] = []
        covered: dict[str, int] = {}
        for reasons in ((STATED,), COPIES, (CAPTURE,)):
            crossing = defaultdict(set)
            for reason in reasons:
                for a, b in self.links[reason]:
                    if self.samples[a].split != self.samples[b].split:
                        crossing[self.samples[a].name].add(reason)
            for members in self.sets(*reasons):
                splits = tuple(
                    split for split in Dataset.SPLIT_NAMES if any(s.split == split for s in members)
                )
                photos = tuple(sample.name for sample in members)
                earlier = {covered.get(name) for name in photos}
                if len(splits) < 2 or (len(earlier) == 1 and None not in earlier):
                    continue
                stated = _stated_group(members[0], self.columns) if STATED in reasons else ""
                why = sorted({reason for name in photos for reason in crossing[name]})
                covered |= dict.fromkeys(photos, len(leaks))
                leaks.append(Leak(stated or source_name(photos[0]), splits, tuple(why), photos))
        return leaks


def find_groups(
    dataset: Dataset,
    *,
    group_by: str | None = None,
    use_capture: bool = True,
    show_progress: bool = False,
) -> Grouping:
    """Read every photo once, and join the samples that must not be split apart.

    Copies are always joined.

    Args:
        dataset: A dataset that was opened with its photos.
        group_by: Join samples that share this column or folder level: by default, any of
            `GROUP_COLUMNS`.
        use_capture: Join those that have no such value by the time and place of the photo.
        show_progress: Show a bar on standard error.
    """
    samples, columns = dataset.samples, _group_columns(dataset, group_by)
    pool = ThreadPoolExecutor(_READERS)
    try:
        read = list(progress(pool.map(read_signature, samples), len(samples), show=show_progress))
    finally:
        pool.shutdown(cancel_futures=True)
    signatures = {n: s for n, s in enumerate(read) if isinstance(s, Signature)}
    distinct = list({s.digest: n for n, s in signatures.items()}.values())
    thumbnails = np.array([signatures[n].thumbnail for n in distinct])
    ungrouped = {n: s for n, s in signatures.items() if not _stated_group(samples[n], columns)}
    links = {
        STATED: _stated_links(samples, columns),
        IDENTICAL: list(same_key((n, s.digest) for n, s in signatures.items())),
        SIMILAR: [(distinct[a], distinct[b]) for a, b in near_duplicates(thumbnails)],
        AUGMENTED: list(named_copies(samples)),
        CAPTURE: list(same_capture(ungrouped)) if use_capture else [],
    }
    unreadable = {samples[n].name: str(s) for n, s in enumerate(read) if n not in signatures}
    groups = _group_names(samples, columns, chain(*links.values()))
    digests = tuple(s.digest if isinstance(s, Signature) else "" for s in read)
    return Grouping(samples, groups, links, columns, unreadable, digests)


def stated_groups(dataset: Dataset) -> tuple[str, ...]:
    """Name each sample's group from columns and names alone, without reading a photo."""
    samples = dataset.samples
    links = [*_stated_links(samples, GROUP_COLUMNS), *named_copies(samples)]
    return _group_names(samples, GROUP_COLUMNS, links)


def leak_table(leaks: Sequence[Leak]) -> Table:
    """Tabulate the `leaks`."""
    rows = [(x.group, ", ".join(x.splits), len(x.photos), ", ".join(x.reasons)) for x in leaks]
    return Table("Leaks", ("Group", "Splits", "Photos", "Why"), rows)


def _group_columns(dataset: Dataset, group_by: str | None) -> tuple[str, ...]:
    """Return the columns that name a sample's group: `group_by`, or else the usual ones."""
    if group_by is None:
        return GROUP_COLUMNS
    if not any(sample.columns.get(column_key(group_by)) for sample in dataset):
        raise DatasetError(
            f"the dataset has no column or folder level '{group_by}'; name levels with --levels"
        )
    return (column_key(group_by),)


def _stated_group(sample: Sample, columns: Sequence[str]) -> str:
    """Return the group that the first filled one of the `columns` states, or an empty string."""
    return next(filter(None, map(sample.columns.get, columns)), "")


def _stated_links(samples: Sequence[Sample], columns: Sequence[str]) -> list[tuple[int, int]]:
    """List pairs of indices of `samples` that have the same value in one of the `columns`."""
    keys = ([fold(sample.columns.get(column, "")) for sample in samples] for column in columns)
    return [pair for values in keys for pair in same_key(enumerate(values))]


def _group_names(
    samples: Sequence[Sample], columns: Sequence[str], pairs: Iterable[tuple[int, int]]
) -> tuple[str, ...]:
    """Name each sample's group for its stated value, or else for the group's first photo."""
    names, repeats, taken = [""] * len(samples), Counter[str](), set()
    for part in _components(len(samples), pairs):
        stated = next(filter(None, (_stated_group(samples[n], columns) for n in part)), "")
        name = base = stated or source_name(samples[part[0]].name) or "photo"
        while fold(name) in taken:
            repeats[fold(base)] += 1
            name = f"{base} ({repeats[fold(base)] + 1})"
        taken.add(fold(name))
        for n in part:
            names[n] = name
    return tuple(names)


def _components(count: int, pairs: Iterable[tuple[int, int]]) -> list[list[int]]:
    """Return the connected components of a graph with `count` nodes and the edges `pairs`."""
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(range(count))
    for a, b in pairs:
        sets.merge(a, b)
    return sorted(sorted(part) for part in sets.subsets())
