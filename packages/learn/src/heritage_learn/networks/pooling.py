"""Region-of-interest pooling over a grid of features."""

import torch
from torch import Tensor


def pool(grid: Tensor, boxes: Tensor) -> Tensor:
    """Average a feature grid under each box, weighting each cell by its area inside the box.

    Args:
        grid: Rows × columns × width.
        boxes: N × 4, as x1, y1, x2, y2 from 0 to 1.

    Returns:
        N × width. A box that lies outside the grid gives zeros.
    """
    down = _coverage(boxes[:, 1], boxes[:, 3], grid.shape[0])
    across = _coverage(boxes[:, 0], boxes[:, 2], grid.shape[1])
    return (down[:, :, None] * across[:, None]).flatten(1) @ grid.flatten(0, 1)


def _coverage(start: Tensor, stop: Tensor, cells: int) -> Tensor:
    """The share of each of N spans that lies in each cell of one axis, N × cells."""
    edges = torch.arange(cells + 1) / cells
    shared = torch.minimum(stop[:, None], edges[1:]) - torch.maximum(start[:, None], edges[:-1])
    shared = shared.clamp(min=0)
    return shared / shared.sum(1, keepdim=True).clamp(min=1e-9)
