"""Means of a feature map under boxes whose edges run from 0 to 1."""

import torch
from torch import Tensor

_MARGIN = 0.25


def pool(grid: Tensor, boxes: Tensor) -> Tensor:
    """From rows × columns × width and N × 4 to N × width. A box outside the grid gives zeros."""
    down = _coverage(boxes[:, 1], boxes[:, 3], grid.shape[0])
    across = _coverage(boxes[:, 0], boxes[:, 2], grid.shape[1])
    return (down[:, :, None] * across[:, None]).flatten(1) @ grid.flatten(0, 1)


def pool_edges(grid: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Strips just inside and just outside the left, top, right and bottom, each N × 4 × width."""
    cell = 1 / boxes.new_tensor(grid.shape[1::-1])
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


def _coverage(start: Tensor, stop: Tensor, cells: int) -> Tensor:
    """The share of each span that lies in each cell."""
    edges = torch.linspace(0, 1, cells + 1)
    shared = torch.minimum(stop[:, None], edges[1:]) - torch.maximum(start[:, None], edges[:-1])
    shared = shared.clamp(min=0)
    return shared / shared.sum(1, keepdim=True).clamp(min=1e-9)
