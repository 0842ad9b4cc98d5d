"""One photo's feature maps, from which the features of any box in it are pooled."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from heritage_core import Photo, Region
from heritage_core.arrays import unit_vectors
from heritage_encoders import SiglipEncoder, Vectors
from heritage_learn.networks import pool
from heritage_motif.dense.box_regression import PIXELS_PER_CELL
from heritage_motif.dense.features import FeatureExtractor
from heritage_motif.dense.projection import Projection
from heritage_motif.dense.vectors import Proposals, region_vectors

_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class PhotoFeatures:
    """What the encoders and the proposer computed for a photo.

    Attributes:
        grid: The projected feature map, rows × columns × width.
        picture: The photo as 3 × height × width bytes, with `PIXELS_PER_CELL` to a cell of `grid`.
        tokens: SigLIP's token map. In training it is the path of a file, to save memory.
        proposals: The proposer's boxes and scores.
        siglip: The encoder whose head turns pooled tokens into embeddings.
        mean_embedding: The mean SigLIP embedding of regions in general.
    """

    grid: Tensor
    picture: Tensor
    tokens: Tensor | Path
    proposals: Proposals
    siglip: SiglipEncoder
    mean_embedding: Vectors

    @classmethod
    def extract(
        cls,
        photo: Photo,
        regions: Sequence[Region],
        extractor: FeatureExtractor,
        projection: Projection,
    ) -> Self:
        """Run the encoders over a `photo`, for which a proposer gave `regions`."""
        grid, tokens = projection(extractor.extract(photo))
        proposals = Proposals.of(regions, photo.frame)
        mean = projection.mean_look.numpy()
        size = grid.shape[1] * PIXELS_PER_CELL, grid.shape[0] * PIXELS_PER_CELL
        small = Image.fromarray(photo.pixels).resize(size, Image.Resampling.BILINEAR)
        picture = torch.from_numpy(np.array(small)).permute(2, 0, 1)
        return cls(grid.half(), picture, tokens, proposals, extractor.siglip, mean)

    def head_features(self, boxes: Tensor) -> Tensor:
        """Return the region head's input, N × WIDTH, for N normalised `boxes`."""
        grid = self.grid.float()
        return torch.cat([region_vectors(grid, chunk, self.proposals) for chunk in _chunks(boxes)])

    def mean_tokens(self, boxes: Tensor) -> Tensor:
        """Return the mean of SigLIP's tokens under each of N normalised `boxes`."""
        tokens = np.load(self.tokens) if isinstance(self.tokens, Path) else self.tokens
        grid = torch.as_tensor(tokens).float()
        return torch.cat([pool(grid, chunk) for chunk in _chunks(boxes)])

    def embeddings(self, boxes: Tensor) -> Vectors:
        """Return a unit-length SigLIP embedding for each of N normalised `boxes`."""
        return unit_vectors(self.siglip.finish(self.mean_tokens(boxes).numpy()))


def _chunks(boxes: Tensor) -> Sequence[Tensor]:
    """Split many `boxes` to save memory. An export has few, and does not know how many."""
    return [boxes] if torch.compiler.is_exporting() else boxes.split(_CHUNK)
