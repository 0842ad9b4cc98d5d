"""A tiny model with no weights, for tests and for work on a client."""

from collections.abc import Sequence

import numpy as np

from heritage_core import FunctionClassifier, FunctionProposer, Photo, Pixels
from heritage_motif import MotifRecognizer, MotifSettings


def stand_in_model() -> MotifRecognizer:
    """A real recogniser that calls the red half of a photo a lotus, and a blue half a bat."""
    return MotifRecognizer(
        FunctionClassifier(_by_colour, ["lotus", "bat"]),
        proposer=FunctionProposer(_halves),
        settings=MotifSettings(whole_frame=False),
    )


def _halves(photo: Photo) -> list[tuple[float, float, float, float]]:
    """Propose the left half and the right half of a `photo`, as x1, y1, x2, y2."""
    middle = photo.width / 2
    return [(0, 0, middle, photo.height), (middle, 0, photo.width, photo.height)]


def _by_colour(crops: Sequence[Pixels]) -> np.ndarray:
    """Give the shares of red and of blue in each of the `crops`, as N × 2 probabilities."""
    red_and_blue = np.array([crop.mean((0, 1))[[0, 2]] + 1 for crop in crops])
    return red_and_blue / red_and_blue.sum(1, keepdims=True)
