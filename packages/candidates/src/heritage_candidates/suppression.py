"""The stock generator's choice of masks, enlarging only those that can still be chosen."""

import math
from collections.abc import Iterable

import numpy as np

from heritage_candidates.cleanup import remove_specks
from heritage_candidates.drafts import STRIDE, Draft, render
from heritage_candidates.settings import Thresholds
from heritage_core import Box, Mask, Region, box_iou


def _slack(draft: Draft) -> float:
    """How far a draft's estimated stability or overlap may be from its exact value."""
    return 0.03 + 2 * STRIDE / math.sqrt(draft.area)


def choose_by_thresholds(
    drafts: Iterable[Draft], seen: tuple[int, int], size: tuple[int, int], settings: Thresholds
) -> list[Region]:
    """Stable masks by falling predicted IoU, less those whose boxes overlap a better one's."""
    kept: list[tuple[Mask, float]] = []
    boxes = _Boxes()
    confident = (draft for draft in drafts if draft.predicted_iou > settings.predicted_iou)
    hopeful = (d for d in confident if d.stability + _slack(d) >= settings.stability)
    for draft in sorted(hopeful, key=lambda draft: -draft.predicted_iou):
        rough = draft.box.scaled(size[0] / seen[0], size[1] / seen[1])
        if boxes.overlap(rough) - 2 * _slack(draft) > settings.overlap:
            continue
        rendered = render(draft, seen, size)
        if rendered is None or rendered[1] < settings.stability:
            continue
        if boxes.add(rendered[0].box, settings.overlap):
            kept.append((rendered[0], draft.predicted_iou))

    # Cleaning can make two masks alike. SAM then prefers the one that needed none.
    cleaned = [(*remove_specks(mask, settings.speck_area, size), score) for mask, score in kept]
    boxes = _Boxes()
    regions = [
        Region.from_mask(mask, min(score, 1.0))
        for mask, _, score in sorted(cleaned, key=lambda item: item[1])
        if boxes.add(mask.box, settings.overlap)
    ]
    return sorted(regions, key=lambda region: -region.score)


class _Boxes:
    """The boxes kept so far, compared as SAM does: from first pixel to last, one pixel short."""

    def __init__(self) -> None:
        self._boxes = np.empty((0, 4))

    def overlap(self, box: Box) -> float:
        return float(box_iou(np.subtract([box], (0, 0, 1, 1)), self._boxes).max(initial=0))

    def add(self, box: Box, limit: float) -> bool:
        if self.overlap(box) > limit:
            return False
        self._boxes = np.vstack([self._boxes, np.subtract(box, (0, 0, 1, 1))])
        return True
