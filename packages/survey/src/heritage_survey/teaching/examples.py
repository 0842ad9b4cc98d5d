"""The stored regions that verdicts are about, and a sample of those that none is about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from heritage_core import HeritageError, Region, box_iou
from heritage_core.arrays import Floats
from heritage_motif.describing import RegionFeatures
from heritage_motif.teaching import Example, MotifTeacher
from heritage_survey.inventory.entries import KEPT, Entry
from heritage_survey.store.embeddings import StoredEmbeddings
from heritage_survey.store.events import Decision
from heritage_survey.teaching.context import TeachingContext

MAX_PSEUDO_LABELS = 3000
# At this IoU a region is the thing itself.
_SAME_REGION = 0.7
_PHOTOS, _COMPLETE_PHOTOS = 200, 60


@dataclass(frozen=True)
class ExampleReader:
    """Reads a survey's regions as examples for a `teacher`. `notes` collects what was left out."""

    context: TeachingContext
    teacher: MotifTeacher
    notes: set[str] = field(default_factory=set)

    def judged(self, verdicts: Sequence[Entry]) -> Iterator[Example]:
        """Yield the region that each verdict is on, and those that are near copies of its box."""
        for digest, on_photo in self.context.by_photo(verdicts).items():
            self._store_drawn(digest, on_photo)
            if not (stored := self._read(digest)):
                continue
            (boxes, features), group = stored, self.context.group(digest)
            for verdict in on_photo:
                label = None if verdict.status == Decision.DISMISSED else verdict.label
                overlaps = box_iou([verdict.box], boxes)[0]
                least_iou = Example.POSITIVE_IOU if label else _SAME_REGION
                for row in np.flatnonzero(overlaps >= least_iou):
                    is_itself = row == overlaps.argmax() and overlaps[row] >= _SAME_REGION
                    is_random = is_itself and verdict.is_random
                    yield Example(
                        features[[row]], label, verdict.was, group, is_random, not is_itself
                    )

    def negatives(self, advised: Sequence[str] = ()) -> Iterator[Example]:
        """Yield the regions of up to 60 complete photos, with the labels that each might have.

        The `advised` pictures, in which an adviser boxed all that it saw, count after people's.
        """
        inventory = self.context.inventory
        complete = [*sorted(inventory.complete()), *advised]
        for digest in complete[:_COMPLETE_PHOTOS]:
            if stored := self._read(digest):
                (boxes, features), group = stored, self.context.group(digest)
                kept = [entry for entry in inventory.entries_of(digest) if entry.status in KEPT]
                true = [(entry.label, entry.box) for entry in kept]
                yield from Example.of_complete_photo(boxes, features, true, group)

    def unjudged(self, verdicts: Sequence[Entry]) -> Iterator[Example]:
        """Yield up to `MAX_PSEUDO_LABELS` other regions, sampled from up to 200 photos."""
        inventory = self.context.inventory
        random, judged = np.random.default_rng(0), self.context.by_photo(verdicts)
        unfinished = sorted(inventory.by_digest.keys() - inventory.complete())
        digests = random.permutation(unfinished)[:_PHOTOS].tolist()
        for digest in digests:
            if stored := self._read(digest):
                boxes, features = stored
                overlaps = box_iou(boxes, [verdict.box for verdict in judged.get(digest, ())])
                rows = np.flatnonzero(overlaps.max(1, initial=0) < _SAME_REGION)
                for row in random.permutation(rows)[: MAX_PSEUDO_LABELS // len(digests)]:
                    yield Example(features[[row]])

    def _read(self, digest: str) -> tuple[Floats, RegionFeatures] | None:
        """Return the boxes of a photo's regions and their features with logits, if it has any."""
        store = self.context.store
        if (stored := store.regions_of(digest)) is None or stored.vectors is None:
            return None
        return stored.boxes, self.teacher.with_logits(
            self.teacher.split(stored.vectors),
            stored.regions,
            lambda: store.findings_of(digest, untaught=True),
        )

    def _store_drawn(self, digest: str, verdicts: Sequence[Entry]) -> None:
        """Compute and store features for the boxes that match no region. That needs the photo."""
        context = self.context
        stored = context.store.regions_of(digest) or StoredEmbeddings([], 0, [], None)
        boxes = [verdict.box for verdict in verdicts]
        best = box_iou(boxes, stored.boxes).max(1, initial=0)
        drawn = [Region(box) for box, iou in zip(boxes, best, strict=True) if iou < _SAME_REGION]
        if not drawn or (len(stored.regions) and stored.vectors is None):
            return
        photo = context.inventory.by_digest[digest]
        proposals, taxonomy = (
            stored.regions[: stored.proposed],
            context.inventory.taxonomy_of(photo),
        )
        try:
            features = self.teacher.describe(
                context.sources.load(photo), proposals, drawn, taxonomy
            )
        except HeritageError as error:
            self.notes.add(f"Some drawn boxes were not learnt from: {error}.")
            return
        earlier = [] if stored.vectors is None else [stored.vectors]
        extended = replace(
            stored,
            regions=[*stored.regions, *drawn],
            first_labels=[*stored.first_labels, *[None] * len(drawn)],
            vectors=np.vstack([*earlier, features.to_matrix()]),
        )
        context.store.save_regions(digest, extended)
