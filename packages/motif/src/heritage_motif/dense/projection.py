"""Principal components of the feature maps, which are too wide to learn from a few photos."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from heritage_core import ModelError
from heritage_encoders import SiglipEncoder
from heritage_learn.networks import Pca
from heritage_motif.dense.arrays import with_arrays
from heritage_motif.dense.features import FeatureMaps
from heritage_motif.dense.layout import PATCH_WIDTH, TOKEN_WIDTH


class Projection(nn.Module):
    """Projects both feature maps by PCA onto one grid, PATCH_WIDTH + TOKEN_WIDTH deep.

    `mean_look`, as saved models call it, is the mean of SigLIP's unit embeddings of regions.
    """

    mean_look: Tensor

    def __init__(self, patches: Pca, tokens: Pca) -> None:
        super().__init__()
        self.patches, self.tokens = patches, tokens
        self.register_buffer("mean_look", torch.zeros_like(tokens.mean))

    @classmethod
    def fit(cls, photos: Iterable[FeatureMaps], siglip: SiglipEncoder) -> Self:
        """Fit on every fifth cell of some `photos`' maps, and round to the saved precision."""
        samples = []
        for maps in photos:
            grids = [torch.tensor(grid).float() for grid in (maps.patches, maps.tokens)]
            windows = nn.functional.adaptive_avg_pool2d(grids[1].permute(2, 0, 1), 6).flatten(1).T
            samples.append([*(grid.flatten(0, 1)[::5] for grid in grids), windows])
        patches, tokens, windows = map(torch.cat, zip(*samples, strict=True))
        fitted = cls(Pca.fit(patches, PATCH_WIDTH), Pca.fit(tokens, TOKEN_WIDTH))
        embeddings = torch.from_numpy(siglip.finish(windows.numpy()))
        fitted.mean_look = nn.functional.normalize(embeddings).mean(0)
        return fitted.half().float()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Rebuild a projection from the `arrays` that `arrays_of` gave."""
        made = cls(*(Pca(*arrays[f"{name}.axes"].shape) for name in ("patches", "tokens")))
        return with_arrays(made, arrays)

    def forward(self, maps: FeatureMaps) -> Tensor:
        """Project both `maps`, and join them on the grid of the patches."""
        if (maps.patches.shape[2], maps.tokens.shape[2]) != (
            len(self.patches.mean),
            len(self.mean_look),
        ):
            raise ModelError("these encoder weights are not those that the head was trained on")
        patches = self.patches(torch.as_tensor(maps.patches))
        tokens = self.tokens(torch.as_tensor(maps.tokens)).permute(2, 0, 1)[None]
        tokens = nn.functional.interpolate(tokens, patches.shape[:2], mode="bilinear")
        return torch.cat([patches, tokens[0].permute(1, 2, 0)], 2)
