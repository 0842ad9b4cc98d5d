"""Predictions beside their truth, and galleries of the worst of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from heritage_core import Annotation, Box, Dataset, Finding, HeritageError, Sample, Status
from heritage_eval.metrics.matching import pair_boxes
from heritage_eval.pages import picture_url
from heritage_eval.reports.report import Gallery, Picture

NOTHING = "(nothing)"

_CONFUSIONS_SHOWN, _PICTURES_A_CONFUSION, _PICTURE_SIDE = 12, 4, 320
_CONTEXT = 0.3  # The margin shown round a box, as a share of its longer side.


class Outcome(NamedTuple):
    """A prediction beside its truth, for a `sample` or for a `box` in it.

    `true` is the true class and `said` the predicted one, which has a `score` and perhaps a
    `status`.
    """

    sample: Sample
    box: Box | None
    true: str
    said: str
    score: float
    status: Status | None = None

    @classmethod
    def of(cls, sample: Sample, finding: Finding) -> "Outcome":
        """Pair a classifier's `finding` with the true class of its `sample`."""
        return cls(sample, None, sample.label or "", finding.label, finding.score, finding.status)


def wrong_labels(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """List the `outcomes` whose predicted class is wrong, the most confident first."""
    return sorted((x for x in outcomes if x.said != x.true), key=lambda x: -x.score)


def wrong_boxes(
    truth: Dataset, true: Sequence[Sequence[Annotation]], found: Sequence[Sequence[Annotation]]
) -> list[Outcome]:
    """List wrong boxes, the most confident first, and then missed objects, the largest first.

    `true` and `found` have the boxes of each photo of the `truth`.
    """
    wrong, missed = [], []
    for sample, pairs in zip(truth, map(pair_boxes, true, found), strict=True):
        for wanted, said in pairs:
            label = wanted.label if wanted else NOTHING
            if said and said.label not in sample.possible:
                wrong.append(Outcome(sample, said.box, label, said.label, said.score or 0))
            elif wanted and not said:
                missed.append(Outcome(sample, wanted.box, label, NOTHING, 0))
    return wrong_labels(wrong) + sorted(missed, key=lambda x: -x.box.area if x.box else 0)


def galleries(mistakes: Sequence[Outcome]) -> Iterator[Gallery]:
    """Show a few `mistakes` of each (true, predicted) pair, so that none fills the page."""
    for title, is_missed in (("The surest mistakes", False), ("The largest objects missed", True)):
        of_kind = [x for x in mistakes if (x.said == NOTHING) == is_missed]
        by_pair = defaultdict(list)
        for mistake in of_kind:
            by_pair[mistake.true, mistake.said].append(mistake)
        rows = [
            (f"{_heading(true, said)}: {len(alike)}", pictures)
            for (true, said), alike in islice(by_pair.items(), _CONFUSIONS_SHOWN)
            if (pictures := list(islice(_pictures(alike), _PICTURES_A_CONFUSION)))
        ]
        if rows:
            yield Gallery(f"{title}, of {len(of_kind)}", rows)


def _heading(true: str, said: str) -> str:
    """Describe a kind of mistake by its `true` and predicted classes."""
    if true == NOTHING:
        return f"{said}, where there is none"
    return f"{true}, missed" if said == NOTHING else f"{true}, taken for {said}"


def _pictures(mistakes: Iterable[Outcome]) -> Iterator[Picture]:
    """Show each mistake: the whole photo, or its box outlined with some context."""
    for mistake in mistakes:
        try:
            pixels = _view(mistake.sample, mistake.box)
        except HeritageError:  # The photo is absent or unreadable, or the box lies outside it.
            continue
        facts = mistake.score and f"{mistake.score:.2f}", mistake.status
        remarks = [str(fact) for fact in facts if fact]
        yield Picture(mistake.sample.name, picture_url(pixels, _PICTURE_SIDE), remarks)


def _view(sample: Sample, box: Box | None) -> np.ndarray:
    """Return a `sample`'s pixels or, given a `box`, those around it with the box outlined."""
    photo = sample.load()
    if box is None:
        return photo.pixels
    margin = _CONTEXT * max(box.width, box.height)
    view = box.padded(margin, margin).clipped(photo.width, photo.height)
    crop = Image.fromarray(photo.crop(view))
    frame, width = box.shifted(-view.x1, -view.y1), max(crop.size) // 100 + 1
    ImageDraw.Draw(crop).rectangle(frame, outline="#ff3d6e", width=width)
    return np.asarray(crop)
