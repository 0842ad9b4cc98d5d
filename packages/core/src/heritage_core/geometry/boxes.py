"""Axis-aligned boxes and their overlaps."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from array_api_compat import array_namespace, is_torch_array
from numpy.typing import NDArray

_TILE_OVERLAP = 0.2


class Box(NamedTuple):
    """Edges in the pixels of the upright, full-size photo. Pixel (0, 0) is Box(0, 0, 1, 1).

    Examples:
        >>> box = Box.from_xywh(10, 20, 100, 50)
        >>> box, box.area
        (Box(x1=10, y1=20, x2=110, y2=70), 5000)
        >>> box.clipped(64, 64).xywh
        (10, 20, 54, 44)
    """

    x1: float
    y1: float
    x2: float
    y2: float

    @classmethod
    def from_xywh(cls, x: float, y: float, width: float, height: float) -> "Box":
        """The box of this `width` and `height` with its top left corner at `x`, `y`."""
        return cls(x, y, x + width, y + height)

    @property
    def width(self) -> float:
        """The width in pixels."""
        return self.x2 - self.x1

    @property
    def height(self) -> float:
        """The height in pixels."""
        return self.y2 - self.y1

    @property
    def area(self) -> float:
        """The area in pixels, which is 0 if the edges cross."""
        return max(self.width, 0) * max(self.height, 0)

    @property
    def xywh(self) -> tuple[float, float, float, float]:
        """Left, top, width and height, as COCO has them."""
        return self.x1, self.y1, self.width, self.height

    def clipped(self, width: float, height: float) -> "Box":
        """The part inside a photo of this `width` and `height`. Its area is 0 if there is none."""
        x1, x2 = (min(max(x, 0), width) for x in (self.x1, self.x2))
        y1, y2 = (min(max(y, 0), height) for y in (self.y1, self.y2))
        return Box(x1, y1, x2, y2)

    def scaled(self, x: float, y: float) -> "Box":
        """The box in a picture that is `x` times as wide and `y` times as high."""
        return Box(self.x1 * x, self.y1 * y, self.x2 * x, self.y2 * y)

    def shifted(self, x: float, y: float) -> "Box":
        """The box moved right by `x` and down by `y`."""
        return Box(self.x1 + x, self.y1 + y, self.x2 + x, self.y2 + y)

    def padded(self, x: float, y: float) -> "Box":
        """The box with `x` more pixels on the left and right, and `y` more above and below."""
        return Box(self.x1 - x, self.y1 - y, self.x2 + x, self.y2 + y)

    def pixel_bounds(self) -> tuple[int, int, int, int]:
        """The smallest box of whole pixels that holds this one."""
        return math.floor(self.x1), math.floor(self.y1), math.ceil(self.x2), math.ceil(self.y2)

    def tiles(self, side: int) -> list["Box"]:
        """Overlapping square tiles that cover the box, row by row, or none if one tile would.

        An object up to a fifth of their `side` across lies whole in at least one of them.
        """
        if max(self.width, self.height) <= side:
            return []
        return [
            Box.from_xywh(x, y, side, side)
            .clipped(self.width, self.height)
            .shifted(self.x1, self.y1)
            for y in _tile_starts(self.height, side)
            for x in _tile_starts(self.width, side)
        ]

    def is_cut(self, tile: "Box", frame: "Box", seam: float) -> bool:
        """Whether the box ends at an edge of its `tile` that is no edge of the photo's `frame`.

        `seam` is how near counts as at the edge, as a share of the tile's longer side.
        """
        near = seam * max(tile.width, tile.height)
        return any(
            tile_edge != frame_edge and abs(edge - tile_edge) <= near
            for edge, tile_edge, frame_edge in zip(self, tile, frame, strict=True)
        )


Boxes: TypeAlias = Sequence[Sequence[float]] | NDArray[np.number]


def box_iou(first: Boxes, second: Boxes) -> NDArray[np.float64]:
    """Intersection over union of every pair, len(first) × len(second)."""
    shared, first_area, second_area = _overlap(first, second)
    return _ratio(shared, first_area + second_area - shared)


def box_containment(inner: Boxes, outer: Boxes) -> NDArray[np.float64]:
    """The share of each inner box that lies in each outer box, len(inner) × len(outer)."""
    shared, inner_area, _ = _overlap(inner, outer)
    return _ratio(shared, inner_area)


def _overlap(first: Boxes, second: Boxes) -> tuple[Any, ...]:
    """The area of each pair's intersection (N × M), and the boxes' areas (N × 1 and 1 × M).

    Two torch tensors give tensors, so that an export can trace it.
    """
    xp: Any = array_namespace(first) if is_torch_array(first) and is_torch_array(second) else np
    # One axis at a time: numpy is slow over a last dimension of two.
    a = xp.asarray(first, dtype=xp.float64).reshape(-1, 4).T[:, :, None]
    b = xp.stack([*xp.asarray(second, dtype=xp.float64).reshape(-1, 4).T])[:, None]

    def area(low: Any, high: Any) -> Any:
        sides = (high - low).clip(min=0)
        return sides[0] * sides[1]

    shared = area(xp.maximum(a[:2], b[:2]), xp.minimum(a[2:], b[2:]))
    return shared, area(a[:2], a[2:]), area(b[:2], b[2:])


def _ratio(part: NDArray[np.float64], whole: NDArray[np.float64]) -> NDArray[np.float64]:
    """Divide `part` by `whole`, giving 0 where both are 0."""
    ratio: NDArray[np.float64] = part / whole.clip(min=1e-30)
    return ratio


def _tile_starts(length: float, side: int) -> list[int]:
    """Evenly spaced offsets at which tiles of this `side` cover a `length`."""
    steps = math.ceil((length - side) / (side * (1 - _TILE_OVERLAP)))
    return [0, *(round(n * (length - side) / steps) for n in range(1, steps + 1))]
