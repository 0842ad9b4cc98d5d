"""Mapping cracks with the starter, from the pixels alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from heritage_core import Label, Photo
from heritage_core.arrays import Record
from heritage_core.photos import resize_long_side
from heritage_damage.dense.blocks import BlockRunner
from heritage_damage.dense.windows import check_tile
from heritage_damage.maps.cells import Cells
from heritage_damage.starters.network import clean
from heritage_damage.zoo import SIDE

_MAX_PIXELS = 2_200_000


@dataclass(frozen=True, eq=False)
class CrackMapper:
    """Outlines cracks with the network of a `runner`. Class 0 is crack, and class 1 the rest."""

    part: ClassVar = "cracks"

    runner: BlockRunner

    def map(self, photo: Photo, labels: Sequence[Label], tile: int | None) -> Cells:
        """Map a `photo`, shrunk to about 2 megapixels, or so that `tile` px become 224."""
        check_tile(photo.width, photo.height, tile)
        scale = SIDE / tile if tile else math.sqrt(_MAX_PIXELS / photo.frame.area)
        long_side = max(round(min(scale, 1) * max(photo.width, photo.height)), 1)
        pixels = resize_long_side(photo.pixels, long_side)
        probabilities = np.empty(pixels.shape[:2], np.float16)
        for place, block in self.runner.run(pixels, lambda _, logits, __: logits.sigmoid()):
            probabilities[place] = block[0].numpy()
        is_crack = clean(probabilities)
        scores = np.where(is_crack, probabilities, 1 - probabilities)
        return Cells((~is_crack).astype(np.int16), scores, [], 0, is_outlined=True)

    def to_record(self) -> Record:
        """Give the network's weights, as a model folder stores them."""
        return {}, self.runner.to_arrays()
