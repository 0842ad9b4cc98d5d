"""Mapping a photo with the two small heads that were learnt from strokes or masks."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from torch import Tensor

from heritage_core import Label, Photo
from heritage_core.arrays import Arrays, Record, prefixed, under
from heritage_core.trust import Head, OodDetector
from heritage_damage.dense.networks import neighbourhood_mean
from heritage_damage.dense.tokens import project
from heritage_damage.dense.windows import check_tile
from heritage_damage.maps.cells import NOT_ASSESSED, Cells, resize_cells, share_intervals
from heritage_damage.outlines.pixel_scores import UNLABELLED
from heritage_damage.painting.features import FeatureReader, PhotoFeatures, resize_grid, sample_grid
from heritage_damage.painting.smoothing import smooth

LINE_TOKEN_WIDTH = 16
"""The line head sees this many of the tokens' principal components."""

_GUIDE_WEIGHTS = torch.tensor([1.0] * 4 + [0.3] * 4)[:, None, None]
_CONFIDENT, _MIN_CONFIDENT_PIXELS = 0.95, 20


@dataclass(frozen=True)
class PaintSettings:
    """What a model's card records of a `PaintedMapper`.

    Attributes:
        window: The least side of a window, in a photo's pixels.
        across: The most windows that span a photo.
        has_whole_masks: Whether it learnt from whole masks. Only then do its maps give intervals.
        lines: The indices of the classes that are outlined to the pixel. The others are areas.
        limit: The out-of-distribution threshold on the distance of pooled tokens. The default
            holds most photos of one material, for DINOv2-S.
    """

    window: int
    across: int
    has_whole_masks: bool = False
    lines: tuple[int, ...] = ()
    limit: float = 0.55

    def window_in(self, width: int, height: int) -> float:
        """The side of the squares in which the backbone sees a photo of `width` × `height`."""
        return max(self.window, max(width, height) / self.across)


@dataclass(frozen=True, eq=False)
class PaintedMapper:
    """Maps areas on a grid of cells, and then outlines thin damage over them, pixel by pixel.

    Attributes:
        reader: Gives a photo's features.
        projection: The PCA that shortens tokens.
        areas: Gives a cell a logit for each class, then one for sky.
        lines: Gives a pixel a logit for each line class, then one for none of them.
        detector: The out-of-distribution detector, over pooled tokens of the training photos.
        seeds: The painted cells of each painted photo, by its digest.
        settings: The kinds of the classes, the scale and the threshold.
    """

    part: ClassVar = "painted"

    reader: FeatureReader
    projection: Head
    areas: Head
    lines: Head
    detector: OodDetector
    seeds: Arrays
    settings: PaintSettings

    def map(self, photo: Photo, labels: Sequence[Label], tile: int | None) -> Cells:
        """Map a `photo` into the `labels`, in windows of `tile` px or of the default size."""
        check_tile(photo.width, photo.height, tile)
        features = self.reader.read(
            photo, tile or self.settings.window_in(photo.width, photo.height)
        )
        tokens = project(features.tokens, self.projection)
        size = features.pixels.shape[1], features.pixels.shape[0]
        grid_size = features.colours.shape[2], features.colours.shape[1]
        seeds = np.full(grid_size[::-1], UNLABELLED, np.uint8)
        if photo.digest in self.seeds:
            seeds = resize_cells(self.seeds[photo.digest], grid_size).astype(np.uint8)
            is_unfamiliar = np.zeros(size[::-1], bool)
        else:
            pooled = pool_tokens(features.tokens, self.reader.tokens.per_window)
            distances = self.detector.distances(pooled.flatten(0, 1).numpy())
            grid = resize_grid(torch.tensor(distances).view(1, *pooled.shape[:2]), size[::-1])
            is_unfamiliar = grid[0].numpy() > self.settings.limit

        scores, cells = _most_likely(self._area_probabilities(features, tokens, seeds), size)
        is_sky = cells == len(labels)
        if self.settings.lines:
            line_scores, lines = self._outline(features, tokens)
            is_line = (lines != NOT_ASSESSED) & (resize_cells(seeds, size) == UNLABELLED)
            cells = np.where(is_line, lines, cells)
            scores = np.where(is_line, line_scores, scores * (1 - line_scores))
        is_background = np.array([*(label.background for label in labels), True])[cells]
        cells[is_background | is_unfamiliar] = NOT_ASSESSED
        intervals = self._intervals(cells, scores, len(labels))
        unfamiliar = float((is_unfamiliar & ~is_sky).mean())
        return Cells(cells, scores, intervals, unfamiliar, bool(self.settings.lines))

    def line_probabilities(self, block: Tensor, tokens: Tensor, xs: Tensor, ys: Tensor) -> Tensor:
        """Run the line head on a `block` of pixels, giving outputs × height × width.

        `xs` and `ys` place its columns and rows, from 0 to 1, on the photo's projected `tokens`.
        """
        points = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), 2).flatten(0, 1)
        inputs = torch.cat(
            [block.flatten(1).float(), sample_grid(tokens[:LINE_TOKEN_WIDTH], points).T]
        )
        probabilities: Tensor = self.lines.logits(inputs.T).T.softmax(0)
        return probabilities.reshape(-1, *block.shape[1:])

    def _area_probabilities(
        self, features: PhotoFeatures, tokens: Tensor, seeds: NDArray[np.uint8]
    ) -> Tensor:
        """Classify and smooth the cells, giving outputs × rows × columns probabilities."""
        inputs = cell_features(tokens, features.colours)
        probabilities = self.areas.probabilities(inputs.flatten(1).T).view(*seeds.shape, -1)
        guide = torch.cat([features.colours * _GUIDE_WEIGHTS, inputs[: len(tokens)] * 0.1])
        return torch.tensor(smooth(probabilities.numpy(), guide.numpy(), seeds)).permute(2, 0, 1)

    def _outline(
        self, features: PhotoFeatures, tokens: Tensor
    ) -> tuple[NDArray[np.float16], NDArray[np.int16]]:
        """Give each pixel's probability of being on a line, and its class or `NOT_ASSESSED`."""
        height, width = features.pixels.shape[:2]
        scores, best = np.empty((height, width), np.float16), np.empty((height, width), np.uint8)
        for (rows, columns), block in features.blocks():
            xs, ys = (torch.arange(x.start, x.stop) + 0.5 for x in (columns, rows))
            probabilities = self.line_probabilities(block, tokens, xs / width, ys / height)
            scores[rows, columns] = 1 - probabilities[-1].numpy()
            best[rows, columns] = probabilities[:-1].numpy().argmax(0)
        # Hysteresis: a connected piece is kept only if enough of it is confident.
        pieces, count = ndimage.label(scores > 0.5, np.ones((3, 3)))
        confident = np.bincount(pieces[scores > _CONFIDENT], minlength=count + 1)
        is_kept = (confident >= _MIN_CONFIDENT_PIXELS)[pieces]
        return scores, np.where(
            is_kept, np.array(self.settings.lines, np.int16)[best], NOT_ASSESSED
        )

    def _intervals(
        self, cells: NDArray[np.integer], scores: NDArray[np.floating], count: int
    ) -> list[tuple[float, float]]:
        """Compute each class's interval, if the model learnt from whole masks."""
        if not self.settings.has_whole_masks:
            return []
        cells, scores = cells[::4, ::4], scores[::4, ::4, None]
        is_chosen = cells[..., None] == np.arange(count)
        return share_intervals(np.where(is_chosen, scores, (1 - scores) / (count - 1)), cells, 4)

    def to_record(self) -> Record:
        """Give the mapper as JSON values and named arrays, with its crack network."""
        parts = {
            "projection": self.projection.to_arrays(),
            "areas": self.areas.to_arrays(),
            "lines": self.lines.to_arrays(),
            "detector": self.detector.to_arrays(),
            "seeds": self.seeds,
            "network": self.reader.runner.to_arrays(),
        }
        arrays = [prefixed(name, part) for name, part in parts.items()]
        return asdict(self.settings), {name: x for part in arrays for name, x in part.items()}

    @classmethod
    def from_record(cls, details: Any, arrays: Arrays, reader: FeatureReader) -> Self:
        """Rebuild a mapper on a `reader`, from the `details` and `arrays` of `to_record`."""
        projection, areas, lines = (
            Head.from_arrays(under(x, arrays)) for x in ("projection", "areas", "lines")
        )
        detector = OodDetector.from_arrays(under("detector", arrays))
        settings = msgspec.convert(details, PaintSettings)
        return cls(reader, projection, areas, lines, detector, under("seeds", arrays), settings)


def cell_features(tokens: Tensor, colours: Tensor) -> Tensor:
    """Join projected `tokens` to the `colours` of the cells, as the area head takes them."""
    return torch.cat([resize_grid(tokens, colours.shape[1:]), colours])


def pool_tokens(tokens: Tensor, per_window: int) -> Tensor:
    """Average `tokens` over half a window, at a quarter's spacing: rows × columns × width."""
    step = max(per_window // 4, 1)
    pooled = neighbourhood_mean(tokens.float(), per_window // 2)
    return pooled[step // 2 :: step, step // 2 :: step]


def _most_likely(
    probabilities: Tensor, size: tuple[int, int]
) -> tuple[NDArray[np.float16], NDArray[np.int16]]:
    """Resize `probabilities` to `size`, and return each pixel's greatest one and its index.

    It takes one class at a time, as all of them at once could take gigabytes.
    """
    scores, best = np.zeros(size[::-1], np.float32), np.zeros(size[::-1], np.int16)
    for index, grid in enumerate(probabilities.contiguous().numpy()):
        resized = np.asarray(Image.fromarray(grid).resize(size, Image.Resampling.BILINEAR))
        best[resized > scores] = index
        np.maximum(scores, resized, out=scores)
    return scores.astype(np.float16), best
