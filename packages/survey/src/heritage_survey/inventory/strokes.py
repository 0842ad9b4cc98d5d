"""Turning the path of a brush into a mask."""

from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from heritage_core import Mask
from heritage_survey.inventory.reader import SurveyPhoto
from heritage_survey.inventory.refusals import RefusalError

_GRID_SIDE = 1600
"""A stroke is as fine as the preview that it is learnt from."""


def stroke_mask(photo: SurveyPhoto, points: Iterable[Sequence[float]], width: float) -> Mask:
    """Return what a round brush of `width` covers along the (x, y) `points` of a `photo`."""
    side, points = max(photo.width, photo.height), list(points)
    path = np.array(points if {len(point) for point in points} == {2} else [], float)
    if not (path.size and 0 < width <= side and (abs(path) <= 2 * side).all()):
        raise RefusalError("badStroke", photo.name)
    scale = min(_GRID_SIDE / side, 1)
    canvas = Image.new("1", [max(round(x * scale), 1) for x in (photo.width, photo.height)])
    brush, path, thickness = ImageDraw.Draw(canvas), path * scale, max(round(width * scale), 1)
    brush.line(path.ravel().tolist(), 1, thickness)
    for centre in path.tolist():
        brush.circle(centre, (thickness - 1) / 2, 1)
    if not canvas.getbbox():
        raise RefusalError("badStroke", photo.name)
    return Mask.from_array(np.asarray(canvas), photo.frame)
