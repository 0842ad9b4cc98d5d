"""What a person paints on a photo, and its rasterisation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from heritage_core import Box, Region, SettingsError
from heritage_damage.outlines.pixel_scores import UNLABELLED


@dataclass(frozen=True)
class Stroke:
    """A line painted with a round brush, in the pixels of the upright, full-size photo.

    Attributes:
        label: The id of the class that lies under the brush.
        points: The (x, y) positions that the brush passed through. One point is a dab.
        width: The brush's diameter.
    """

    label: str
    points: Sequence[tuple[float, float]]
    width: float

    def __post_init__(self) -> None:
        points = tuple((float(x), float(y)) for x, y in self.points)
        if not (self.label and points and np.isfinite(points).all() and 0 < self.width < math.inf):
            raise SettingsError("a stroke needs a label, at least one point and a positive width")
        object.__setattr__(self, "points", points)


Mark = Stroke | tuple[str, Region]
"""A stroke, or a label id with a region whose whole mask, or else box, has that label."""


def label_of(mark: Mark) -> str:
    """Return the id of a `mark`'s class."""
    return mark.label if isinstance(mark, Stroke) else mark[0]


def rasterise(
    marks: Sequence[Mark], ids: Sequence[str], frame: Box, size: tuple[int, int]
) -> NDArray[np.uint8]:
    """Paint `marks` as indices into `ids`, in order. Other pixels are `UNLABELLED`.

    The result shows the photo's `frame` at `size`, which is (width, height).
    """
    image, scale = Image.new("L", size, UNLABELLED), size[0] / frame.width
    draw = ImageDraw.Draw(image)
    for mark in marks:
        index = ids.index(label_of(mark))
        if isinstance(mark, Stroke):
            points = [(x * scale, y * scale) for x, y in mark.points]
            width = max(round(min(mark.width * scale, sum(size))), 1)
            draw.line(points, index, width)
            for point in points:
                draw.circle(point, (width - 1) / 2, index)
            draw.point(points, index)
        elif mask := mark[1].mask:
            scaled = mask.placed((round(frame.width), round(frame.height)), Box(0, 0, *size))
            image.paste(index, mask=Image.fromarray(scaled.to_array(*size)))
        else:
            draw.rectangle(tuple(mark[1].box.scaled(scale, scale)), index)
    return np.array(image)
