"""A region's vector: what lies in it, along its edges and around it, its shape and its score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torchvision.ops import box_iou

from heritage_core import Box, Region
from heritage_learn.networks import pool
from heritage_motif.dense.layout import SCENE, SURROUNDINGS
from heritage_motif.dense.pooling import pool_edges


@dataclass(frozen=True, eq=False)
class Proposals:
    """A proposer's `boxes`, from 0 to 1, its `scores`, and the share that each mask `fills`."""

    boxes: Tensor
    scores: Tensor
    fills: Tensor

    @classmethod
    def of(cls, regions: Sequence[Region], frame: Box) -> Self:
        """Measure `regions` as shares of a photo's `frame`."""
        scores = torch.tensor([region.score for region in regions]).clamp(0, 1)
        fills = torch.tensor([region.area / region.box.area for region in regions])
        return cls(normalised([region.box for region in regions], frame), scores, fills)


FRAME = torch.tensor([[0.0, 0, 1, 1]])
"""The normalised box of the whole photo."""
NO_PROPOSALS = Proposals(torch.empty(0, 4), torch.empty(0), torch.empty(0))


def normalised(boxes: Sequence[Box], frame: Box) -> Tensor:
    """Return N × 4 edges of `boxes`, as shares of the width and height of a photo's `frame`."""
    return (torch.tensor(boxes).reshape(-1, 4) / torch.tensor(frame[2:] * 2)).float().clamp(0, 1)


def region_vectors(grid: Tensor, boxes: Tensor, proposals: Proposals) -> Tensor:
    """Pool N × WIDTH features for N normalised `boxes` from a projected `grid`."""
    inside = pool(grid, boxes)
    inner, outer = pool_edges(grid[..., : 2 * SURROUNDINGS], boxes)
    middle = inside[:, None, : 2 * SURROUNDINGS]
    # A well-placed edge has the thing on its inner side, and something else on its outer side.
    cosines = [torch.cosine_similarity(strips, middle, 2) for strips in (inner, outer)]
    left, above, right, below = outer[..., :SURROUNDINGS].unbind(1)
    scene = grid[..., :SCENE].mean((0, 1)).expand(boxes.shape[0], -1)
    width, height = (boxes[:, 2:] - boxes[:, :2]).clamp(min=1e-3).log().T
    aspect = width - height + (torch.tensor(grid.shape[1]) / grid.shape[0]).log()
    centres = (boxes[:, :2] + boxes[:, 2:]) - 1
    cut = ((boxes[:, :2] < 0.005).sum(1) + (boxes[:, 2:] > 0.995).sum(1)) / 2
    shape = [width + 2, height + 2, (width + height).div(2).exp() * 3, aspect, aspect.abs()]
    place = [centres[:, 0].abs() * 2, centres[:, 1] * 2, cut]
    measures = torch.stack([*shape, *place, *_proposal_measures(boxes, proposals)], 1)
    parts = inside, (left + right) / 2, above, below, scene, *(2 * x for x in cosines), measures
    return torch.cat(parts, 1)


def _proposal_measures(boxes: Tensor, proposals: Proposals) -> list[Tensor]:
    """Return four columns about the proposal that each box overlaps most: IoU, score and fill."""
    # An empty box goes last, so that there is a nearest one even if nothing was proposed.
    known = torch.cat([proposals.boxes, torch.zeros(1, 4)])
    overlap, nearest = box_iou(boxes, known).nan_to_num().max(1)
    weight = (2.5 * overlap - 1.5).clamp(min=0)
    score, fill = (
        torch.cat([x, torch.zeros(1)])[nearest] for x in (proposals.scores, proposals.fills)
    )
    return [overlap, weight, weight * (score - 0.75) * 10, weight * (fill - 0.6) * 4]
