"""Laying people's marks and models' maps over a photo, so that each pixel counts once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heritage_core import Box, Kind, Mask, Reason
from heritage_survey.inventory.entries import KEPT, Entry
from heritage_survey.inventory.reader import InventoryReader, SurveyPhoto
from heritage_survey.store.events import Decision

_GRID_SIDE = 2048
"""Overlaps are counted on a grid of at most this many cells a side."""


@dataclass(frozen=True)
class Area:
    """An assessed part of a photo.

    Attributes:
        entry: What marks it, or None for the rest of a photo in which a finder outlined damage.
        share: The share of the photo that it covers, and that no area before it does.
        label: Its class, or None if it is only known that no damage was found there.
        is_damage: Whether that class is a damage.
    """

    entry: Entry | None
    share: float
    label: str | None = None
    is_damage: bool = False


def mapped_areas(inventory: InventoryReader, photo: SurveyPhoto) -> list[Area]:
    """Return the assessed parts of a `photo`, starting with those that lie on top.

    Strokes lie on top, the latest first. Then comes what people drew or confirmed, and then the
    models' damage, each with the smallest first, so that a stain does not hide a crack across it.
    A dismissed damage stays assessed. What was painted as no surface is left out.
    """

    def depth(entry: Entry) -> tuple[int, float]:
        if entry.verdict and entry.is_stroke:
            return 0, -entry.verdict.step
        if entry.verdict and entry.status in KEPT:
            return 1, entry.outline.area
        if entry.status in KEPT and not inventory.is_sound(entry.label):
            return 2, entry.outline.area
        return (3 if entry.verdict else 4), 0

    entries = sorted(filter(_is_measured, inventory.entries_of(photo.digest)), key=depth)
    areas, shares = [], _visible_shares(entries, photo)
    for entry, share in zip(entries, shares, strict=True):
        is_sound = inventory.is_sound(entry.label)
        if entry.status == Decision.DISMISSED and (entry.is_stroke or is_sound):
            continue
        is_damage = entry.status in KEPT and not is_sound
        areas.append(Area(entry, share, entry.label if is_damage or is_sound else None, is_damage))
    if inventory.outlines_only_damage:
        areas.append(Area(None, max(1 - sum(shares), 0)))
    return areas


def _is_measured(entry: Entry) -> bool:
    """Whether an entry has a share of its photo. A model's box has none until it is confirmed."""
    if entry.kind != Kind.DAMAGE:
        return False
    if entry.is_stroke or (entry.verdict and entry.status in KEPT):
        return True
    return bool(entry.is_area and entry.packed_mask) and entry.reason in (None, Reason.BACKGROUND)


def _visible_shares(entries: list[Entry], photo: SurveyPhoto) -> list[float]:
    """Return the share of a `photo` that each of `entries` covers, and no earlier one does."""
    if len({entry.model for entry in entries}) <= 1 and not any(x.verdict for x in entries):
        return [entry.outline.area / photo.frame.area for entry in entries]
    width, height = min(photo.width, _GRID_SIDE), min(photo.height, _GRID_SIDE)
    is_free, shares = np.ones((height, width), bool), []
    dismissed = [entry for entry in entries if entry.status == Decision.DISMISSED]

    def on_grid(entry: Entry) -> Mask:
        return entry.outline.placed((photo.width, photo.height), Box(0, 0, width, height))

    for entry in entries:
        mask = on_grid(entry)
        x1, y1, x2, y2 = mask.box.clipped(width, height).pixel_bounds()
        cells: NDArray[np.bool_] = mask.window(x1, y1, x2, y2) & is_free[y1:y2, x1:x2]
        for other in dismissed:  # A dismissal also holds when a later map redraws the damage.
            if other.label == entry.label and not entry.verdict:
                cells &= ~on_grid(other).window(x1, y1, x2, y2)
        is_free[y1:y2, x1:x2] &= ~cells
        shares.append(int(np.count_nonzero(cells)) / is_free.size)
    return shares
