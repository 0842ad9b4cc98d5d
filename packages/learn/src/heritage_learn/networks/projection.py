"""Principal component analysis, for features that are too wide to learn from a few photos."""

from typing import Self

import torch
from torch import Tensor, nn

from heritage_core.trust import Head


class Pca(nn.Module):
    """Centres vectors of length `inputs`, and projects them on `width` principal components."""

    mean: Tensor
    axes: Tensor

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("axes", torch.zeros(inputs, width))

    @classmethod
    def fit(cls, vectors: Tensor, width: int) -> Self:
        """Fit `width` components to `vectors`, N × inputs. Components beyond `inputs` are zero.

        The result is half whitened: each component is divided by the square root of its standard
        deviation, and all are scaled to a mean variance of 1.
        """
        fitted = cls(vectors.shape[1], width)
        fitted.mean = vectors.mean(0)
        variances, axes = (x.flip(-1)[..., :width] for x in torch.linalg.eigh(vectors.T.cov()))
        variances = variances.clamp(min=1e-4 * float(variances[0]) + 1e-9)
        fitted.axes[:, : len(variances)] = axes / variances**0.25 / variances.sqrt().mean().sqrt()
        return fitted

    def forward(self, vectors: Tensor) -> Tensor:
        """Project `vectors`, … × inputs, to … × width."""
        return (vectors.float() - self.mean) @ self.axes

    def restore(self, components: Tensor) -> Tensor:
        """Return the vectors, … × inputs, that are nearest the mean and have these `components`."""
        return components @ (self.axes / self.axes.square().sum(0).clamp(min=1e-12)).T + self.mean

    def as_head(self) -> Head:
        """Give the same projection as one linear layer, which runs without torch."""
        return Head(((self.axes.numpy(), (-self.mean @ self.axes).numpy()),))
