"""The bounding boxes and masks of the shapes that labelling tools draw."""

import base64
import cmath
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from heritage_core.errors import PhotoError
from heritage_core.files.texts import parse_number
from heritage_core.geometry.boxes import Box
from heritage_core.geometry.masks import Mask
from heritage_core.photos.decoding import open_picture


def box_around(coordinates: Sequence[float]) -> Box:
    """The box of the points x1, y1, x2, y2, and so on."""
    if not coordinates or len(coordinates) % 2:
        raise ValueError("its points need an x and a y each")
    xs, ys = coordinates[::2], coordinates[1::2]
    return Box(min(xs), min(ys), max(xs), max(ys))


def box_around_rotated(box: Box, degrees: float, pivot: tuple[float, float] | None = None) -> Box:
    """The bounding box of a `box` rotated clockwise about a `pivot`, by default its centre."""
    if not degrees:
        return box
    x, y = pivot or ((box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2)
    turn, centre = cmath.rect(1, math.radians(degrees)), complex(x, y)
    corners = (centre + (complex(a, b) - centre) * turn for a in box[::2] for b in box[1::2])
    return box_around([round(value, 9) for z in corners for value in (z.real, z.imag)])


def box_around_ellipse(x: float, y: float, wide: float, high: float, degrees: float = 0) -> Box:
    """The box around an ellipse, from its centre, its two radii and its rotation."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return Box(x, y, x, y).padded(
        math.hypot(wide * cos, high * sin), math.hypot(wide * sin, high * cos)
    )


def decode_png_mask(text: str, extent: Box) -> Mask | None:
    """The mask in a base64 PNG that covers `extent`, or None if it is empty.

    Its pixels are the opaque ones if it has transparency, and otherwise those that are not black.
    """
    try:
        with open_picture(io.BytesIO(base64.b64decode(text)), "mask") as image:
            channel = "A" if image.has_transparency_data else "L"
            pixels = np.asarray(image.convert("LA").getchannel(channel))
    except (PhotoError, ValueError) as error:
        raise ValueError("its bitmask is no readable PNG; export the labels again") from error
    return Mask.from_array(pixels > pixels.max() / 2, extent) if pixels.any() else None


def numbers(record: Mapping[str, Any], *keys: str) -> list[float]:
    """Parse the values of these `keys` in a `record` as numbers."""
    return [parse_number(record[key]) for key in keys]


def box_from_centre(x: float, y: float, width: float, height: float) -> Box:
    """The box of this `width` and `height` whose centre is at `x`, `y`."""
    return Box.from_xywh(x - width / 2, y - height / 2, width, height)


def flatten(lists: Iterable[Iterable[object]]) -> list[float]:
    """The numbers in `lists`, such as points or polygons, as one list x1, y1, x2, y2, and so on."""
    return [parse_number(value) for values in lists for value in values]
