"""Taking training examples from a painted photo, and telling lines from areas."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from heritage_damage.maps.cells import resize_cells
from heritage_damage.outlines.pixel_scores import UNLABELLED
from heritage_damage.painting.features import CONTRAST, CRACK_LOGIT, PhotoFeatures

_SAMPLES = 600
_NEAR, _FAR = 3, 10
"""A line's flanks lie between these distances from it, in pixels."""
_LINE_CONTRAST = 3
"""A mark with this many times the contrast of its flanks is surely on a line."""


class PixelSample(NamedTuple):
    """Randomly sampled pixels: their `points` as (x, y) from 0 to 1, and their `features`."""

    points: Tensor
    features: Tensor


class PaintedClass(NamedTuple):
    """What one class's marks on one photo give.

    Attributes:
        inside: Pixels under the marks.
        core: Those of them that are the line itself, if the class is a line.
        flanks: Pixels beside the marks, which are not of this class if it is a line.
        evidence: For each connected mark, how clearly it follows a line, from 0 to 1.
    """

    inside: PixelSample
    core: PixelSample
    flanks: PixelSample
    evidence: list[float]


@dataclass(frozen=True, eq=False)
class PaintedPhoto:
    """All that learning needs of a photo, in a few megabytes.

    Attributes:
        tokens: As in `PhotoFeatures`.
        colours: As in `PhotoFeatures`.
        classes: The examples of each class that is painted on it, by index.
        rest: Pixels away from any crack that the starter sees. Nearly none is on a line.
        group: Photos of one wall share it. For a painted photo it is the digest.
        seeds: The class index at the centre of each cell, or `UNLABELLED`.
    """

    tokens: Tensor
    colours: Tensor
    classes: dict[int, PaintedClass]
    rest: PixelSample
    group: str
    seeds: NDArray[np.uint8]

    @classmethod
    def of(
        cls, features: PhotoFeatures, truth: NDArray[np.uint8], group: str, is_exact: bool = False
    ) -> "PaintedPhoto":
        """Sample the `features` where `truth` gives a pixel's class index.

        Whole masks are `is_exact`. A brush is not: it is often wider or narrower than a crack.
        """
        stack = torch.empty(0)
        for (rows, columns), block in features.blocks():
            stack = stack if len(stack) else block.new_empty(len(block), *truth.shape)
            stack[:, rows, columns] = block
        contrast, is_crack = stack[CONTRAST].float().abs().numpy(), stack[CRACK_LOGIT].numpy() > 0
        random, classes = np.random.default_rng(0), {}

        def sample(where: NDArray[np.bool_]) -> PixelSample:
            chosen = random.choice(found := np.flatnonzero(where), min(len(found), _SAMPLES), False)
            rows, columns = np.unravel_index(chosen, truth.shape)
            points = (np.stack([columns, rows], 1) + 0.5) / truth.shape[::-1]
            return PixelSample(torch.tensor(points).float(), stack[:, rows, columns].T)

        for index in set(np.unique(truth).tolist()) - {UNLABELLED}:
            inside = core = truth == index
            flanks, evidence = _grown(inside, _FAR) & ~inside, []
            if is_exact:
                flanks &= truth == truth[truth != UNLABELLED].max()
            else:
                evidence = _line_evidence(inside, contrast, is_crack)
                strongest = ndimage.maximum_filter(contrast * inside, 2 * _FAR + 1)
                core = inside & (is_crack | (contrast >= strongest / 2))
                flanks &= ~_grown(inside, _NEAR) & (truth == UNLABELLED) & ~is_crack
            classes[index] = PaintedClass(sample(inside), sample(core), sample(flanks), evidence)
        rest = sample((truth == UNLABELLED) & ~_grown(is_crack, _NEAR))
        seeds = resize_cells(truth, (features.colours.shape[2], features.colours.shape[1]))
        return cls(features.tokens, features.colours, classes, rest, group, seeds.astype(np.uint8))


def _line_evidence(
    painted: NDArray[np.bool_], contrast: NDArray[np.floating], is_crack: NDArray[np.bool_]
) -> list[float]:
    """Score from 0 to 1 how clearly each connected part of what is `painted` follows a line.

    The score is the share of the part that is near what the starter `is_crack` or, if that is
    more, how far its `contrast` exceeds that of its flanks.
    """
    parts, scores = ndimage.label(painted, np.ones((3, 3)))[0], []
    for number, place in enumerate(ndimage.find_objects(parts), 1):
        place = tuple(slice(max(x.start - _FAR, 0), x.stop + _FAR) for x in place)
        part, nearby = parts[place] == number, contrast[place]
        flanks = nearby[_grown(part, _FAR) & ~_grown(part, _NEAR)]
        usual = max(np.quantile(flanks, 0.75), 0.01) if len(flanks) else np.inf
        excess = (np.quantile(nearby[part], 0.75) / usual - 1) / (_LINE_CONTRAST - 1)
        support = _grown(is_crack[place] & part, _FAR // 2)[part].mean()
        scores.append(float(np.clip(excess, support, 1)))
    return scores


def _grown(mask: NDArray[np.bool_], reach: int) -> NDArray[np.bool_]:
    """Dilate a `mask` by `reach` pixels each way."""
    return np.asarray(ndimage.maximum_filter(mask, 2 * reach + 1))
