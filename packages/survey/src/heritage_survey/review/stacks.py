"""Look-alike regions from across the survey, which one verdict can settle together."""

import itertools
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from heritage_core import Box, Reason, SettingsError, Status, box_iou
from heritage_core.arrays import Floats, unit_vectors
from heritage_encoders import Vectors
from heritage_survey.inventory.entries import KEPT, Entry
from heritage_survey.inventory.inventory import Inventory
from heritage_survey.inventory.region_index import RegionIndex
from heritage_survey.review.stacking import split_into_stacks
from heritage_survey.store.matching import MATCH, distinct

_SUGGESTED, _NEAR_MISS, _UNNAMED, _ACCEPTED = range(4)
_LEAST_NEAR_MISS, _UNNAMED_A_PHOTO, _LEAST_SIDE, _WIDTH = 0.25, 24, 28, 64
# By group: the size below which a stack is never split, its least tightness, and its worth.
_GROUPS = {
    _SUGGESTED: (16, 0.6, 1),
    _NEAR_MISS: (16, 0.6, 0.3),
    _UNNAMED: (6, 0.75, 0.3),
    _ACCEPTED: (40, 0, 0.01),
}
_STATUSES = {
    "": (_SUGGESTED, _NEAR_MISS, _ACCEPTED),
    "suggested": (_SUGGESTED,),
    "rejected": (_NEAR_MISS,),
    "accepted": (_ACCEPTED,),
    "unnamed": (_UNNAMED,),
}


@dataclass(frozen=True)
class Stack:
    """Unchecked `entries` that look alike. Their `label` is empty if no label fits them.

    `number` is its place in its `StackQueue`. If it `is_near_miss`, they were rejected for a
    low score.
    """

    number: int
    label: str
    entries: list[Entry]
    is_near_miss: bool = False


@dataclass(frozen=True, eq=False)
class StackQueue:
    """A survey's stacks, the most useful first. Make one with `of`, and again after teaching.

    It holds no vectors. Each of its `stacks` is a group, a label and rows of the other arrays: the
    members' `photos` among `digests`, their findings' `ids` or 0, and their `boxes`.
    """

    digests: list[str]
    photos: NDArray[np.intp] = field(repr=False)
    ids: NDArray[np.intp] = field(repr=False)
    boxes: Floats = field(repr=False)
    stacks: list[tuple[int, str, NDArray[np.intp]]] = field(repr=False)
    _finished: set[int] = field(default_factory=set, repr=False)

    @classmethod
    def of(cls, inventory: Inventory, sample: int | None = None) -> Self:
        """Stack the findings of an `inventory` that have no verdict, and its unnamed regions.

        It takes about 3 ms a photo. With `sample`, only so many photos take part.
        """
        digests = sorted(inventory.by_digest.keys() - inventory.complete())[:sample]
        index = RegionIndex(inventory.store) if inventory.store.note("motif vectors") else None
        groups: dict[tuple[int, str], list[int]] = defaultdict(list)
        tables, embeddings = [np.empty((0, 7))], [np.empty((0, _WIDTH), np.float16)]
        row_numbers = itertools.count()
        for number, digest in enumerate(digests):
            keys, table, vectors = _members(inventory, index, digest)
            for key in keys:
                groups[key].append(next(row_numbers))
            tables.append(np.c_[np.full(len(keys), number), table])
            embeddings.append((vectors @ _projection(vectors.shape[1])).astype(np.float16))
        table, every = np.concatenate(tables), np.concatenate(embeddings)
        ranked = []
        for (group, label), members in groups.items():
            rows, (least, tight, worth) = np.array(members), _GROUPS[group]
            scores = table[rows, 2] * (group != _UNNAMED)
            own = [
                rows[x]
                for x in split_into_stacks(
                    unit_vectors(every[rows].astype(np.float32)), scores, least, tight
                )
            ]
            own = [x for x in own if group != _UNNAMED or len(x) > 2]
            own.sort(key=lambda x: -len(x) * table[x, 2].mean() ** (4 if group == _UNNAMED else 1))
            # Labels take turns, and a common one gets more of them.
            ranked += [
                (worth * (len(x) if label else 1) / (turn + 1) ** 0.5, group, label, x)
                for turn, x in enumerate(own)
            ]
        ranked.sort(key=lambda stack: -stack[0])
        photos, ids = table[:, :2].T.astype(np.int64)
        return cls(digests, photos, ids, table[:, 3:], [stack[1:] for stack in ranked])

    def take(
        self,
        inventory: Inventory,
        count: int,
        *,
        label: str = "",
        place: str = "",
        status: str = "",
        skip: Collection[int] = (),
    ) -> list[Stack]:
        """The next stacks, less the members that have had a verdict since.

        Args:
            inventory: The survey as it now is.
            count: At most so many.
            label: Only stacks with this label.
            place: Only the members that lie under this folder.
            status: "suggested", "rejected" for near misses, "accepted", or "unnamed". By default
                all but the unnamed.
            skip: The numbers of stacks to leave out.
        """
        if status not in _STATUSES:
            raise SettingsError(f"a stack's status is one of {', '.join(filter(None, _STATUSES))}")
        photos, entries_of = inventory.by_digest, inventory.entries_of
        is_complete = cache(inventory.is_complete)
        is_here = np.array(
            [x in photos and photos[x].lies_in(place) for x in self.digests]
            if place
            else [True] * len(self.digests)
        )

        def waiting(row: int, name: str) -> Entry | None:
            digest, box = self.digests[self.photos[row]], Box(*self.boxes[row].tolist())
            if digest not in photos or is_complete(digest):
                return None
            if name:
                own = (e for e in entries_of(digest) if e.id == self.ids[row])
                return next((e for e in own if e.label == name and not e.verdict), None)
            judged = [e.box for e in entries_of(digest) if e.verdict]
            is_free = box_iou([box], judged).max(initial=0) < MATCH
            return inventory.blank(digest, box) if is_free else None

        stacks: list[Stack] = []
        for number, (group, name, rows) in enumerate(self.stacks):
            if len(stacks) == count:
                break
            is_wanted = group in _STATUSES[status] and label in ("", name)
            if is_wanted and number not in skip and number not in self._finished:
                own = (waiting(row, name) for row in rows[is_here[self.photos[rows]]])
                if entries := list(filter(None, own)):
                    stacks.append(Stack(number, name, entries, group == _NEAR_MISS))
                elif not place:
                    self._finished.add(number)
        return stacks

    def reopen(self) -> None:
        """Look at every stack again, as is needed after an undo."""
        self._finished.clear()


@cache
def _projection(width: int) -> Floats:
    """A random orthogonal projection to `_WIDTH` columns, which roughly keeps cosines."""
    side = max(width, _WIDTH)
    return np.linalg.qr(np.random.default_rng(0).normal(size=(side, _WIDTH)))[0][:width]


def _members(
    inventory: Inventory, index: RegionIndex | None, digest: str
) -> tuple[list[tuple[int, str]], Floats, Vectors]:
    """The regions of one photo to stack: group and label; id, score and box; and embedding."""
    entries = inventory.entries_of(digest)
    taken = [e.box for e in entries if e.verdict or e.status in KEPT]
    found = [e for e in entries if not e.verdict and e.status in KEPT]
    misses = [e for e in entries if not e.verdict and e.reason == Reason.LOW_CONFIDENCE]
    found += [e for e in misses if (e.score or 0) >= _LEAST_NEAR_MISS]
    groups = {Status.SUGGESTED: _SUGGESTED, Status.ACCEPTED: _ACCEPTED}
    keys = [(groups.get(Status(e.status), _NEAR_MISS), e.label) for e in found]
    table = np.array([(e.id, e.score or 0, *e.box) for e in found]).reshape(-1, 6)
    stored = inventory.store.regions_of(digest) if index else None
    if index is None or stored is None or stored.vectors is None or not len(stored.boxes):
        return keys, table, np.zeros((len(found), 0), np.float32)
    boxes = stored.boxes
    overlaps = box_iou([e.box for e in found], boxes)
    scores, areas = index.objectness(stored), (boxes[:, 2:] - boxes[:, :2]).prod(1)
    is_free = box_iou(boxes, [*taken, *(e.box for e in found)]).max(1, initial=0) < 0.3
    share = areas / inventory.by_digest[digest].frame.area
    is_free &= stored.is_proposal & (share >= 3e-4) & (share <= 0.5)
    is_free &= (boxes[:, 2:] - boxes[:, :2]).min(1) >= _LEAST_SIDE
    rows = np.flatnonzero(is_free)[np.argsort(-scores[is_free], kind="stable")]
    rows = rows[distinct(boxes[rows[: 3 * _UNNAMED_A_PHOTO]]).nonzero()][:_UNNAMED_A_PHOTO]
    unnamed = np.c_[np.zeros(len(rows)), scores[rows], boxes[rows]]
    looks = index.to_similarity_space(stored.vectors[np.r_[overlaps.argmax(1), rows]])
    looks[: len(found)] *= overlaps.max(1, keepdims=True) >= MATCH
    return keys + [(_UNNAMED, "")] * len(rows), np.vstack([table, unnamed]), looks
