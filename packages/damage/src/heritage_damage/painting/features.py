"""The frozen features that strokes are learnt on: tokens, colours, filters and crack evidence."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from heritage_core import Photo, Pixels
from heritage_core.photos import resize_long_side
from heritage_damage.dense.blocks import Block, BlockRunner
from heritage_damage.dense.networks import colour_features
from heritage_damage.dense.skies import draw_skies
from heritage_damage.dense.tokens import TokenReader
from heritage_damage.dense.windows import resize_to_windows

CRACK_LOGIT, CONTRAST = 0, 1
"""The channels of a block that hold the crack network's logit, and local contrast."""

_FILTER_SIGMAS, _BACKGROUND_SIGMA = (0.7, 1.5, 3, 6), 16
_CELLS_PER_WINDOW = 32


@dataclass(frozen=True, eq=False)
class PhotoFeatures:
    """A photo's features.

    Attributes:
        pixels: The photo at the size at which it is mapped.
        tokens: The backbone's tokens, width × rows × columns.
        colours: The colour and texture of a finer grid of cells, 8 × rows × columns.
        runner: Runs the crack network.
        is_kept: Whether the features of the pixels are kept. They take 66 bytes a pixel.
    """

    pixels: Pixels
    tokens: Tensor
    colours: Tensor
    runner: BlockRunner
    is_kept: bool

    def blocks(self) -> Iterable[Block]:
        """Give the features of the pixels, block by block."""
        return self._kept_blocks if self.is_kept else self.runner.run(self.pixels, pixel_features)

    @cached_property
    def _kept_blocks(self) -> list[Block]:
        """All the blocks, computed once."""
        return list(self.runner.run(self.pixels, pixel_features))


class FeatureReader:
    """Computes photos' features. Threads can share one.

    Args:
        tokens: Gives the backbone's tokens.
        runner: Runs the crack network.
        keep: The number of recent photos whose features stay in memory.
    """

    def __init__(self, tokens: TokenReader, runner: BlockRunner, keep: int = 0) -> None:
        self.tokens, self.runner, self._keep, self._lock = tokens, runner, keep, threading.Lock()
        self._recent = OrderedDict[tuple[str, float], PhotoFeatures]()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tokens, self.runner)

    def read(self, photo: Photo, window: float) -> PhotoFeatures:
        """Return the features of a `photo`, which the backbone sees in squares of `window` px."""
        key = photo.digest, window
        with self._lock:
            features = self._recent.pop(key, None)
        features = features or self._compute(photo.pixels, window)
        with self._lock:
            self._recent[key] = features
            if len(self._recent) > self._keep:
                self._recent.popitem(last=False)
        return features

    @property
    def cell(self) -> int:
        """The side of a cell of the `colours`, in the pixels of a resized window."""
        return max(self.tokens.side // _CELLS_PER_WINDOW, 2)

    @cached_property
    def sky(self) -> PhotoFeatures:
        """The features of a row of drawn skies."""
        skies = draw_skies(6)
        return self._compute(np.hstack(skies), len(skies[0]))

    def _compute(self, pixels: Pixels, window: float) -> PhotoFeatures:
        """Compute the tokens and colours of `pixels`. The blocks are computed on demand."""
        side = self.tokens.side
        windows = resize_to_windows(pixels, window, side)
        strips = [windows[y : y + side] for y in range(0, len(windows), side)]
        tokens = torch.cat([self.tokens.read(strip).half() for strip in strips], 1)
        colours = torch.cat([colour_features(torch.tensor(x), self.cell) for x in strips], 1)
        long_side = max(round(min(side / window, 1) * max(pixels.shape[:2])), 1)
        shrunk = resize_long_side(pixels, long_side)
        return PhotoFeatures(shrunk, tokens, colours, self.runner, self._keep > 0)


def pixel_features(image: Tensor, logits: Tensor, hidden: Tensor) -> Tensor:
    """Join the crack network's `logits` and `hidden` layer with filters of the `image`.

    At each of four scales, the filters are contrast with the surroundings, gradient magnitude and
    the Hessian's eigenvalues, of log brightness. The result is 33 × height × width, in fp16.
    """
    grey = (image + 0.05).log().mean(0)
    background, filters = _blur(grey, _BACKGROUND_SIGMA), []
    for sigma in _FILTER_SIGMAS:
        smooth = _blur(grey, sigma)
        dy, dx = (_derivative(smooth, axis) * sigma for axis in (0, 1))
        yy, xy, xx = (_derivative(*pair) * sigma for pair in ((dy, 0), (dy, 1), (dx, 1)))
        mean, radius = (xx + yy) / 2, ((xx - yy).square() / 4 + xy.square()).sqrt()
        gradient = (dx.square() + dy.square()).sqrt()
        filters += [smooth - background, gradient, mean + radius, mean - radius]
    return torch.cat([logits, torch.stack(filters), resize_grid(hidden, grey.shape)]).half()


def resize_grid(grid: Tensor, shape: Any) -> Tensor:
    """Resize a `grid`, channels × rows × columns, bilinearly to the `shape` (rows, columns)."""
    resized: Tensor = functional.interpolate(grid[None].float(), tuple(shape), mode="bilinear")
    return resized[0]


def sample_grid(grid: Tensor, points: Tensor) -> Tensor:
    """Interpolate a `grid` at N `points`, each (x, y) from 0 to 1, giving N × channels."""
    places = points[None, None] * 2 - 1
    sampled = functional.grid_sample(grid[None].float(), places, "bilinear", "border", False)
    return sampled[0, :, 0].T


def _blur(image: Tensor, sigma: float) -> Tensor:
    """Blur an `image`, height × width, with a Gaussian. A wide one runs on a shrunken copy."""
    step = 4 if sigma > 8 else 1
    radius = round(2.5 * sigma / step)
    kernel = (-(torch.arange(-radius, radius + 1) * step / sigma).square() / 2).softmax(0)
    x = functional.pad(functional.avg_pool2d(image[None], step), [radius] * 4, "replicate")
    x = functional.conv2d(x, kernel.view(1, 1, 1, -1))
    return resize_grid(functional.conv2d(x, kernel.view(1, 1, -1, 1)), image.shape)[0]


def _derivative(image: Tensor, axis: int) -> Tensor:
    """Take central differences of an `image` along an `axis`."""
    return torch.gradient(image, dim=axis)[0]
