"""The stored regions that verdicts are about, and a sample of those that none is about."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from heritage_core import HeritageError, Photo, Region, box_iou
from heritage_encoders import Vectors
from heritage_survey.region_sets import RegionSet
from heritage_survey.teaching.learning import MAX_OPINIONS
from heritage_survey.teaching.sessions import Session
from heritage_survey.verdicts import Verdict

Describe = Callable[[Photo, Sequence[Region], Sequence[Region]], Vectors]
"""The vectors of a photo's drawn regions, given its proposals and those regions."""

_SAME_REGION, _PHOTOS = 0.7, 200


@dataclass(frozen=True)
class Example:
    """A region's vector, what the run called it, and its group."""

    vector: Vectors
    first_label: str | None
    group: str


def judged_regions(
    session: Session, verdicts: Sequence[Verdict], describe: Describe, notes: list[str]
) -> Iterator[tuple[Verdict, Example]]:
    """A box that matches no stored region needs its photo once, and is then stored too."""
    for digest, own in session.by_photo(verdicts).items():
        regions = session.store.regions_of(digest) or RegionSet([], 0, [], None)
        if len(regions.regions) and regions.vectors is None:
            continue
        boxes = [v.spot.box for v in own]
        best = box_iou(boxes, regions.boxes).max(1, initial=0)
        if drawn := [Region(b) for b, iou in zip(boxes, best, strict=True) if iou < _SAME_REGION]:
            try:
                photo = session.sources.load(session.inventory.by_digest[digest])
                vectors = describe(photo, regions.regions[: regions.proposed], drawn)
            except HeritageError as error:
                notes.append(f"Some drawn boxes were not learnt from: {error}.")
            else:
                regions = RegionSet(
                    [*regions.regions, *drawn],
                    regions.proposed,
                    [*regions.first_labels, *[None] * len(drawn)],
                    vectors if regions.vectors is None else np.vstack([regions.vectors, vectors]),
                    regions.coarse,
                )
                session.store.save_regions(digest, regions)
        for verdict, row in zip(own, box_iou(boxes, regions.boxes), strict=True):
            if regions.vectors is not None and row.max(initial=0) >= _SAME_REGION:
                vector = regions.vectors[row.argmax()].astype(np.float32)
                yield (
                    verdict,
                    Example(vector, regions.first_labels[row.argmax()], session.group(digest)),
                )


def unjudged_regions(session: Session, verdicts: Sequence[Verdict]) -> Iterator[Example]:
    """Up to `MAX_OPINIONS`, drawn from up to 200 photos."""
    random, taken = np.random.default_rng(0), session.by_photo(verdicts)
    digests = random.permutation(list(session.inventory.by_digest))[:_PHOTOS].tolist()
    for digest in digests:
        if (own := session.store.regions_of(digest)) and own.vectors is not None:
            overlaps = box_iou(own.boxes, [v.spot.box for v in taken.get(digest, ())])
            rows = np.flatnonzero(overlaps.max(1, initial=0) < _SAME_REGION)
            for row in random.permutation(rows)[: MAX_OPINIONS // len(digests)]:
                vector = own.vectors[row].astype(np.float32)
                yield Example(vector, own.first_labels[row], session.group(digest))
