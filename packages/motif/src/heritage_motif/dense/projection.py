"""Principal components of the feature maps, which are too wide to learn from a few photos."""

from typing import Self

import torch
from torch import Tensor, nn

from heritage_core import ModelError
from heritage_core.arrays import Arrays, prefixed
from heritage_learn.networks import Pca
from heritage_motif.dense.arrays import with_arrays
from heritage_motif.dense.features import FeatureMaps
from heritage_motif.dense.layout import PATCH_WIDTH
from heritage_motif.dense.starter_files import PROJECTION, STUDENT, read_starter
from heritage_motif.dense.student import Student

_OTHER_ENCODERS = "these encoder weights are not those that the head was trained on"


class Projection(nn.Module):
    """Projects both feature maps by PCA onto one grid, PATCH_WIDTH + TOKEN_WIDTH deep.

    `mean_look`, as saved models call it, is the mean of SigLIP's unit embeddings of regions. In
    the quick model, a `student` predicts the grid from DINOv2-S's patches alone.
    """

    mean_look: Tensor

    def __init__(self, patches: Pca, tokens: Pca, student: Student | None = None) -> None:
        super().__init__()
        self.patches, self.tokens, self.student = patches, tokens, student
        self.register_buffer("mean_look", torch.zeros_like(tokens.mean))

    @classmethod
    def shipped(cls, *, with_student: bool = False) -> Self:
        """Load the projection that the starters were trained on."""
        student = prefixed("student", read_starter(STUDENT)[1] if with_student else {})
        return cls.from_arrays({**read_starter(PROJECTION)[1], **student})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Rebuild a projection from the `arrays` that `arrays_of` gave."""
        patches, tokens = (Pca(*arrays[f"{name}.axes"].shape) for name in ("patches", "tokens"))
        with torch.random.fork_rng([]):
            student = Student() if any(name.startswith("student.") for name in arrays) else None
        return with_arrays(cls(patches, tokens, student), arrays)

    def forward(self, maps: FeatureMaps) -> tuple[Tensor, Tensor]:
        """Return the grid for these `maps`, on that of the patches, and SigLIP's token map."""
        patches = torch.as_tensor(maps.patches)
        if self.student:
            if patches.shape[2] != self.student.direct.in_features:
                raise ModelError(_OTHER_ENCODERS)
            grid = self.student(patches.float())
            return grid, self.tokens.restore(grid[..., PATCH_WIDTH:])
        tokens = torch.as_tensor(maps.tokens)
        if (patches.shape[2], tokens.shape[2]) != (len(self.patches.mean), len(self.mean_look)):
            raise ModelError(_OTHER_ENCODERS)
        narrow = self.tokens(tokens).permute(2, 0, 1)[None]
        narrow = nn.functional.interpolate(narrow, patches.shape[:2], mode="bilinear")
        return torch.cat([self.patches(patches), narrow[0].permute(1, 2, 0)], 2), tokens
