"""True masks, and the precision, recall and F1 of predicted ones, pixel by pixel."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heritage_core import Sample

UNLABELLED = 255
"""The true class index of a pixel that nobody labelled. It counts in no loss and no score."""

TOLERANCES = 2, 0
"""Pixels by which an outline may miss. Two people's outlines of a crack differ by about 2."""


@dataclass(frozen=True)
class PixelScore:
    """Counts of pixels of one class.

    Attributes:
        outlined: The predicted pixels.
        right: The predicted pixels that lie within the tolerance of a true one.
        true: The true pixels.
        found: The true pixels that lie within the tolerance of a predicted one.
    """

    outlined: int
    right: int
    true: int
    found: int

    @property
    def precision(self) -> float:
        """The share of predicted pixels that are right."""
        return self.right / max(self.outlined, 1)

    @property
    def recall(self) -> float:
        """The share of true pixels that were found."""
        return self.found / max(self.true, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self.precision * self.recall / max(self.precision + self.recall, 1e-9)


def score_masks(
    pairs: Iterable[tuple[NDArray[np.integer], NDArray[np.integer]]], classes: Mapping[int, str]
) -> dict[str, list[PixelScore]]:
    """Score each class over a set of pictures, at each of the `TOLERANCES`.

    Args:
        pairs: For each picture, the predicted and the true class index of every pixel.
        classes: The names of the classes to score, by index.
    """
    from scipy.ndimage import binary_dilation
    from skimage.morphology import disk

    counts = {name: np.zeros((len(TOLERANCES), 4), int) for name in classes.values()}
    for predictions, truth in pairs:
        for index, name in classes.items():
            predicted, true = (predictions == index) & (truth != UNLABELLED), truth == index
            for row, footprint in zip(counts[name], map(disk, TOLERANCES), strict=True):
                right = predicted & binary_dilation(true, footprint)
                found = true & binary_dilation(predicted, footprint)
                row += [mask.sum() for mask in (predicted, right, true, found)]
    return {name: [PixelScore(*row) for row in rows.tolist()] for name, rows in counts.items()}


def true_classes(sample: Sample, classes: Sequence[str]) -> NDArray[np.uint8]:
    """Paint a `sample`'s masks as indices into `classes`, height × width.

    Unlabelled pixels get `UNLABELLED`, and those in no mask get the last index, for sound wall.
    """
    width, height = sample.size or sample.load().pixels.shape[1::-1]
    truth = np.full((height, width), len(classes) - 1, np.uint8)
    masks = [
        (x.mask, classes.index(x.label))
        for x in sample.annotations
        if x.mask and x.label in classes
    ]
    masks += [(x.mask, UNLABELLED) for x in sample.ignored if x.mask]
    # The smaller is painted last: a crack through a stain stays a crack.
    for mask, index in sorted(masks, key=lambda pair: -pair[0].area):
        x1, y1, x2, y2 = mask.box.clipped(width, height).pixel_bounds()
        truth[y1:y2, x1:x2][mask.window(x1, y1, x2, y2)] = index
    return truth
