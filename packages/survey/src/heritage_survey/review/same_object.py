"""Proposing which findings of a building are one object in two photos."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from heritage_core import box_iou
from heritage_encoders import Vectors
from heritage_survey.inventory.entries import KEPT, Entry
from heritage_survey.inventory.inventory import Inventory
from heritage_survey.inventory.region_index import RegionIndex
from heritage_survey.store.events import End, Layer
from heritage_survey.store.matching import MATCH

LEAST_SIMILARITY = 0.9
NEIGHBOURS = 40
"""A photo is compared with this many before it in its building, so time grows in step."""


def propose_twins(inventory: Inventory) -> Iterator[tuple[Entry, Entry]]:
    """Yield the pairs in an `inventory` that may be one object, and that nobody has ruled on.

    They have one label and are each other's closest. A row of like windows cannot be told apart
    by looks, so only a person merges. First come the pairs on which checkers have ruled both ways.
    """
    index, relations = RegionIndex(inventory.store), inventory.relations

    for link in relations.disputes():
        pair = [*_entry_at(inventory, link.first), *_entry_at(inventory, link.second)]
        if len(pair) == 2:
            yield pair[0], pair[1]

    def key(*ids: int) -> frozenset[int]:
        return frozenset(min((x for _, x in relations.groups.get(n, ())), default=n) for n in ids)

    ruled = {key(link.first[1], link.second[1]) for link in relations.links}
    buildings = defaultdict[str, dict[str, None]](dict)
    for photo in inventory.photos.values():
        buildings[photo.building][photo.digest] = None
    for digests in (digests for digests in buildings.values() if len(digests) > 1):
        earlier: list[tuple[list[Entry], Vectors]] = []
        for digest in digests:
            kept = _kept(inventory, index, digest)
            found = (twins for other in earlier for twins in _closest(*other, *kept))
            for _, first, second in sorted(found, key=lambda twins: -twins[0]):
                if first.object != second.object and key(first.id, second.id) not in ruled:
                    yield first, second
            earlier = [*earlier, kept][-NEIGHBOURS:]


def merged_pairs(inventory: Inventory) -> Iterator[tuple[Entry, Entry]]:
    """Yield the pairs in an `inventory` that were merged and still are, the newest first."""
    relations = inventory.relations
    for ends in dict.fromkeys(
        (link.first, link.second) for link in reversed(relations.links) if link.is_same
    ):
        for first in _entry_at(inventory, ends[0]):
            for second in [e for e in first.members if ends[1][1] in e.ids][:1]:
                yield (
                    first,
                    replace(second, label=first.label, kind=first.kind, family=first.family),
                )


def _entry_at(inventory: Inventory, end: End) -> Iterator[Entry]:
    """Yield the entry at one `end` of a link, if any photo still shows it."""
    digests = inventory.relations.versions(end[0]).keys() & inventory.by_digest.keys()
    return islice((e for x in digests for e in inventory.entries_of(x) if end[1] in e.ids), 1)


def _kept(inventory: Inventory, index: RegionIndex, digest: str) -> tuple[list[Entry], Vectors]:
    entries = inventory.entries_of(digest)
    entries = [e for e in entries if e.status in KEPT and e.layer is Layer.ORNAMENT]
    boxes, vectors = index.search_vectors(digest)
    overlaps = box_iou([entry.box for entry in entries], boxes)
    rows = np.flatnonzero(overlaps.max(1, initial=0) >= MATCH)
    return [entries[row] for row in rows], vectors[[overlaps[row].argmax() for row in rows]]


def _closest(
    first: Sequence[Entry], ours: Vectors, second: Sequence[Entry], theirs: Vectors
) -> Iterator[tuple[float, Entry, Entry]]:
    if not (first and second):
        return
    table = ours @ theirs.T
    table *= np.array([e.label for e in first])[:, None] == np.array([e.label for e in second])
    for row, column in enumerate(table.argmax(1)):
        if table[row, column] >= LEAST_SIMILARITY and table[:, column].argmax() == row:
            yield float(table[row, column]), first[row], second[column]
