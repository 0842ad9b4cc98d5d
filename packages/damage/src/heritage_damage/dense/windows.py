"""Cutting a photo into the square windows that a backbone sees."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from heritage_core import SettingsError

Scalar = TypeVar("Scalar", bound=np.generic)

OUTLINE_WINDOWS_ACROSS = 18

_MIN_TILE, _MAX_TILES = 32, 20_000
_MAX_AREA_WINDOW = 448
"""In a larger window, the backbone would lose fine cracks."""


def area_window(width: int, height: int, training_side: int) -> float:
    """Choose a window's side in a photo of `width` × `height`, for a model trained on classes.

    It is that of a training picture, unless more than 8 windows would then span the photo.
    """
    return max(min(training_side, _MAX_AREA_WINDOW), max(width, height) / 8, _MIN_TILE)


def outline_window(width: int, height: int, training_side: int) -> float:
    """Choose a window's side in a photo of `width` × `height`, for a model trained on outlines.

    It is that of a training window, unless more than 18 windows would then span the photo.
    """
    return max(training_side, max(width, height) / OUTLINE_WINDOWS_ACROSS)


def check_tile(width: int, height: int, tile: int | None) -> None:
    """Refuse a window side, `tile`, that is too small for a photo of `width` × `height`."""
    if tile is not None and tile < _MIN_TILE:
        raise SettingsError(f"a tile's side is at least {_MIN_TILE} px, not {tile}")
    if tile is not None and 4 * width * height / tile**2 > _MAX_TILES:
        raise SettingsError(
            f"tiles of {tile} px cut a photo of {width} × {height} into more than the limit "
            f"of {_MAX_TILES:,}; choose a larger --tile"
        )


def resize_to_windows(image: NDArray[np.uint8], window: float, side: int) -> NDArray[np.uint8]:
    """Resize an `image` to a whole number of `side` px windows, each from about `window` px."""
    height, width = (max(round(length / window), 1) * side for length in image.shape[:2])
    return np.asarray(Image.fromarray(image).resize((width, height)))


def cut(image: NDArray[Scalar], side: int) -> NDArray[Scalar]:
    """Cut an `image` into windows in reading order, N × `side` × `side`, with any channels."""
    grid = image.reshape(len(image) // side, side, -1, side, *image.shape[2:])
    return grid.swapaxes(1, 2).reshape(-1, side, side, *image.shape[2:])
