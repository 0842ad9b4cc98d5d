"""Better boxes for what was found: box voting, and one box for a row of like things."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from heritage_core import Box, Finding, Kind, Region, box_iou
from heritage_encoders import Vectors
from heritage_motif.decoding import Decoder, logit, sigmoid
from heritage_motif.dense.runs import join_runs
from heritage_motif.region_features import AnyArray, row_numbers

# Added to a new box's logit, so that it outranks the finding that it comes from.
_ROW_BONUS, VOTE_BONUS = 0.3, 0.1
# A refined box is made for one label, so its logits for the others are lowered by this.
OTHER_LABELS_PENALTY = 1.0
# The IoU from which a region votes, and from which the original stays, since it may have a mask.
_VOTER_IOU, _CLOSE_ENOUGH = 0.3, 0.85


class Refined(NamedTuple):
    """A new `box`, with the `logit` that it gets for the `label` that it was made for."""

    box: Box
    label: str
    logit: float


def joined_rows(found: Sequence[Finding], runs: Sequence[str]) -> Iterator[Refined]:
    """Yield one box for each row that `found` pieces form, for the labels in `runs`."""
    for label in runs:
        pieces = [finding for finding in found if finding.label == label]
        for box, best in join_runs(np.array([piece.box for piece in pieces])):
            yield Refined(Box(*box), label, logit(pieces[best].score) + _ROW_BONUS)


def voted_boxes(
    found: Sequence[Finding], regions: Sequence[Region], logits: Vectors, decoder: Decoder
) -> Iterator[Refined]:
    """Yield a better box, from `vote`, for the components that were `found` among `regions`.

    The columns of the regions' `logits` are the `decoder`'s.
    """
    components = [finding for finding in found if finding.kind is Kind.COMPONENT]
    boxes, is_new = vote(
        np.reshape([finding.box for finding in components], (-1, 4)),
        np.reshape([region.box for region in regions], (-1, 4)),
        logits.T[[decoder.columns[finding.label] for finding in components]],
    )
    for finding, box in compress(zip(components, boxes.tolist(), strict=True), is_new):
        yield Refined(Box(*box), finding.label, logit(finding.score) + VOTE_BONUS)


def vote(found: AnyArray, boxes: AnyArray, logits: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Replace each of K boxes that were `found` by a mean of the N `boxes` that overlap it.

    Each is weighted by the square of its score for the finding's label, from K × N `logits`.

    Returns:
        K boxes in whole pixels, and a flag for each that differs enough to be added.
    """
    xp = array_namespace(boxes)
    votes = sigmoid(logits) ** 2 * (box_iou(found, boxes) > _VOTER_IOU)
    votes, boxes = (xp.astype(x, xp.float64) for x in (votes, boxes))
    voted = xp.round(votes @ boxes / xp.sum(votes, axis=1, keepdims=True))
    rows = row_numbers(found)
    overlaps = box_iou(found, voted)[rows, rows]
    return voted, (overlaps > 0) & (overlaps < _CLOSE_ENOUGH)
