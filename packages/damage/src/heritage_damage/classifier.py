"""The classifier of close-ups: a frozen backbone, a calibrated head, and a screen for sky."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from heritage_core import Label, Photo, Pixels
from heritage_core.trust import Head, Judgement, TrustedHead
from heritage_damage.backbones.loading import FrozenBackbone
from heritage_damage.dense.windows import area_window, check_tile, cut, resize_to_windows
from heritage_damage.maps.cells import NOT_ASSESSED, Cells, share_intervals
from heritage_encoders import Vectors


@dataclass(frozen=True, eq=False)
class Classifier:
    """Classifies close-ups.

    Attributes:
        backbone: The frozen network.
        head: The calibrated classifier over the backbone's embeddings.
        sky: A head with one logit, which is positive for sky.
        training_side: The side of a training picture, in pixels.
    """

    backbone: FrozenBackbone
    head: TrustedHead
    sky: Head
    training_side: int

    def judge(self, vectors: Vectors) -> list[Judgement]:
        """Give each embedding a label and a status. Sky is rejected as unfamiliar."""
        predictions = self.head.predict(vectors)
        distances = np.where(self.sky.logits(vectors)[:, 0] > 0, np.inf, predictions.distances)
        return self.head.gate.judge(replace(predictions, distances=distances))

    def relative_distances(self, crops: Sequence[Pixels]) -> NDArray[np.floating]:
        """Give each crop's out-of-distribution distance, divided by the threshold."""
        threshold = max(self.head.gate.near or self.head.gate.reach, 1e-9)
        return np.asarray(self.head.ood.distances(self.backbone.embed(crops)) / threshold)

    def map(self, photo: Photo, labels: Sequence[Label], tile: int | None) -> Cells:
        """Give each window of a `photo` one of the `labels`, for a model with no dense head."""
        check_tile(photo.width, photo.height, tile)
        window = tile or area_window(photo.width, photo.height, self.training_side)
        pixels = resize_to_windows(photo.pixels, window, side := round(window))
        windows, shape = cut(pixels, side), (len(pixels) // side, -1)
        vectors = self.backbone.embed(iter(windows))
        probabilities, is_sky = self.head.probabilities(vectors), self.sky.logits(vectors)[:, 0] > 0
        is_unfamiliar = (self.head.ood.distances(vectors) > self.head.gate.reach) & ~is_sky
        is_rejected = [judgement.reason is not None for judgement in self.judge(vectors)]
        cells = np.where(
            is_unfamiliar | is_sky | is_rejected, NOT_ASSESSED, probabilities.argmax(1)
        )
        cells, grid = cells.reshape(shape), probabilities.reshape(*shape, len(labels))
        return Cells(
            cells, grid.max(2), share_intervals(grid, cells, 1), float(is_unfamiliar.mean())
        )
