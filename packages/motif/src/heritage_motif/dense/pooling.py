"""Pooling a feature map along the edges of normalised boxes."""

import torch
from torch import Tensor

from heritage_learn.networks import pool

_MARGIN = 0.25


def pool_edges(grid: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Pool strips just inside and outside the left, top, right and bottom: each N × 4 × width."""
    cell = 1 / torch.tensor([grid.shape[1], grid.shape[0]])
    margins = torch.maximum((boxes[:, 2:] - boxes[:, :2]) * _MARGIN, cell)
    inner, outer = list[Tensor](), list[Tensor]()
    for edge in range(4):
        axis, inward = edge % 2, 1 if edge < 2 else -1
        for strips, sign in ((inner, inward), (outer, -inward)):
            ends = torch.stack([boxes[:, edge], boxes[:, edge] + sign * margins[:, axis]], 1)
            strip = boxes.clone()
            strip[:, [axis, axis + 2]] = ends.sort(1).values
            strips.append(pool(grid, strip))
    return torch.stack(inner, 1), torch.stack(outer, 1)
