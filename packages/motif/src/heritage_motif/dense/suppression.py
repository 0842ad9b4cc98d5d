"""Choosing one box for each thing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from heritage_core import Label, box_containment, box_iou

_SAME_LABEL, _SAME_KIND, _NESTED = 0.08, 0.7, 0.7


def suppress(boxes: NDArray[np.float64], claims: Sequence[tuple[int, Label, float]]) -> list[int]:
    """The numbers of the claims that repeat no earlier one.

    A claim is a row of `boxes`, a label and a score. It repeats one with its label, or its
    family, that it overlaps, holds or lies in. It repeats any of its kind with much the same box.
    """
    own, labels = boxes[[row for row, _, _ in claims]], [label for _, label, _ in claims]
    ids, families = np.array([x.id for x in labels]), np.array([x.family or x.id for x in labels])
    kinds = np.array([str(x.kind) for x in labels])
    overlaps, inside = box_iou(own, own), box_containment(own, own)
    is_alike = (ids[:, None] == ids) | (families[:, None] == ids)
    repeats = is_alike & ((overlaps > _SAME_LABEL) | (np.maximum(inside, inside.T) > _NESTED))
    repeats |= (kinds[:, None] == kinds) & (overlaps > _SAME_KIND)
    kept, is_gone = [], np.zeros(len(claims), bool)
    for number in range(len(claims)):
        if not is_gone[number]:
            kept.append(number)
            is_gone |= repeats[number]
    return kept
