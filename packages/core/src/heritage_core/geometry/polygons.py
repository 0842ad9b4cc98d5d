"""Rasterising polygons."""

from collections.abc import Sequence

import numpy as np

from heritage_core.geometry.boxes import Box
from heritage_core.geometry.masks import Mask


def fill_polygons(parts: Sequence[Sequence[float] | Mask], width: int, height: int) -> Mask | None:
    """Return the pixels whose centres lie inside any of the `parts`, or None if there are none.

    A part is a mask, or a polygon x1, y1, x2, y2, and so on, in a photo of `width` × `height`.
    Pillow would also fill the pixels that an edge touches, which widens a thin outline by one.
    """
    masks = [part for part in parts if isinstance(part, Mask)]
    rings = [np.reshape(part, (-1, 2)) for part in parts if not isinstance(part, Mask)]
    corners = np.concatenate([*rings, *(np.reshape(mask.box, (2, 2)) for mask in masks)])
    x1, y1, x2, y2 = Box(*corners.min(0), *corners.max(0)).clipped(width, height).pixel_bounds()
    centres, inside = np.arange(y1, y2) + 0.5, np.zeros((y2 - y1, x2 - x1), bool)
    for mask in masks:
        inside |= mask.window(x1, y1, x2, y2)
    for ring in rings:
        # The even-odd rule: along a row, each edge that crosses it toggles inside and outside.
        is_above = ring[:, 1] <= centres[:, None]
        rows, edges = np.nonzero(is_above != np.roll(is_above, 1, 1))
        (ax, ay), (bx, by) = ring[edges].T, ring[edges - 1].T
        crossings = ax + (centres[rows] - ay) * (bx - ax) / (by - ay)
        columns = np.ceil(crossings - x1 - 0.5).clip(0, x2 - x1).astype(int)
        toggles = np.zeros((y2 - y1, x2 - x1 + 1), bool)
        np.logical_xor.at(toggles, (rows, columns), True)
        inside |= np.logical_xor.accumulate(toggles, 1)[:, :-1]
    return Mask.from_array(inside, Box(x1, y1, x2, y2)) if inside.any() else None
