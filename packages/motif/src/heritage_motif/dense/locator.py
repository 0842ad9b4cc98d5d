"""A small dense detector on frozen features, for what has no edge that a proposer could follow.

Every cell predicts, for each label, a probability and a box. So one cell can lie in a roof ridge,
a ridge ornament and a dragon, and give three boxes.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torchvision.ops import box_iou, nms

from heritage_learn.networks import pool
from heritage_motif.dense.layout import PATCH_WIDTH, TOKEN_WIDTH

_WIDTH = 96
_LEAST_SCORE, _MAX_CELLS, _MAX_BOXES, _SAME_BOX = 0.04, 3000, 200, 0.55


class _Block(nn.Module):
    def __init__(self, dilation: int = 1) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(1, _WIDTH)
        self.conv = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=dilation, dilation=dilation)

    def forward(self, grid: Tensor) -> Tensor:
        change: Tensor = self.conv(nn.functional.gelu(self.norm(grid)))
        return grid + change


class Locator(nn.Module):
    """A three-level U-Net that predicts a logit and a box for each of `labels` in each cell."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.entry = nn.Linear(PATCH_WIDTH + TOKEN_WIDTH, _WIDTH)
        self.down = nn.ModuleList([_Block(), _Block(), nn.Sequential(_Block(), _Block(2))])
        self.up = nn.ModuleList([_Block(), _Block()])
        self.scores = nn.Linear(_WIDTH, labels)
        self.linear_scores = nn.Linear(PATCH_WIDTH + TOKEN_WIDTH, labels, bias=False)
        self.shared_sides = nn.Linear(_WIDTH, 4)
        # Each label's offset from the shared box. Saved models know the layers by these names.
        self.own_sides = nn.Linear(_WIDTH, 4 * labels)
        for layer in (self.scores, self.linear_scores, self.shared_sides, self.own_sides):
            nn.init.zeros_(layer.weight)
        nn.init.constant_(self.scores.bias, -5)
        nn.init.constant_(self.shared_sides.bias, 1)
        nn.init.zeros_(self.own_sides.bias)

    def forward(self, grid: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits, cells × labels, and each cell's hidden state, for a projected `grid`."""
        state, levels = self.entry(grid)[None].permute(0, 3, 1, 2), []
        for number, block in enumerate(self.down):
            state = block(nn.functional.avg_pool2d(state, 2, ceil_mode=True) if number else state)
            levels.append(state)
        for block, level in zip(self.up, levels[-2::-1], strict=True):
            state = block(level + nn.functional.interpolate(state, level.shape[2:]))
        state = nn.functional.layer_norm(state[0].permute(1, 2, 0).flatten(0, 1), [_WIDTH])
        return self.scores(state) + self.linear_scores(grid.flatten(0, 1)), state

    def boxes(self, state: Tensor, columns: int, cells: Tensor, labels: Tensor) -> Tensor:
        """Return the box, in cell units, that each of `cells` predicts for its `labels` entry."""
        offsets = self.own_sides(state).unflatten(1, (-1, 4))[cells, labels]
        sides = (self.shared_sides(state)[cells] + offsets).float().clamp(max=6).exp()
        rows = cells // columns
        centres = torch.stack([cells - rows * columns, rows], 1) + 0.5
        return torch.cat([centres - sides[:, :2], centres + sides[:, 2:]], 1)

    @torch.no_grad()
    def locate(self, grid: Tensor) -> "Located":
        """Detect boxes in a `grid`, with flip test-time augmentation, NMS and box voting."""
        rows, columns = grid.shape[:2]
        (logits, state), (mirrored, mirrored_state) = self(grid), self(grid.flip(1))
        across = torch.arange(rows * columns).view(rows, columns).flip(1).flatten()
        heat = ((logits + mirrored[across]) / 2).sigmoid()
        scores, places = heat.flatten().topk(torch.sym_min(_MAX_CELLS, heat.numel()))
        likely = (scores >= _LEAST_SCORE).nonzero()[:, 0]
        scores, places = scores[likely], places[likely]
        cells, labels = places // heat.shape[1], places % heat.shape[1]
        size = torch.tensor([columns, rows] * 2)
        boxes = self.boxes(state, columns, cells, labels) / size
        other = self.boxes(mirrored_state, columns, across[cells], labels) / size
        boxes = ((boxes + mirror(other)) / 2).clamp(0, 1)
        # Each label's boxes are moved apart from the others', so that one NMS serves them all.
        best = nms(boxes + 2 * labels[:, None], scores, _SAME_BOX)[:_MAX_BOXES]
        votes = (box_iou(boxes[best], boxes) >= _SAME_BOX) * (labels[best, None] == labels) * scores
        voted = votes @ boxes / votes.sum(1, keepdim=True)
        return Located(heat.view(rows, columns, -1), voted, labels[best], scores[best])


@dataclass(frozen=True, eq=False)
class Located:
    """The locator's output: a `heat` map, rows × columns × labels, and normalised detections."""

    heat: Tensor
    boxes: Tensor
    labels: Tensor
    scores: Tensor

    def evidence(self, boxes: Tensor) -> Tensor:
        """Return N × labels × 4 features for N normalised `boxes`.

        They are the mean heat under the box, a soft and a hard score of the detections that
        overlap it, and the greatest heat anywhere in the photo.
        """
        overlaps, heat = box_iou(boxes, self.boxes), pool(self.heat, boxes)
        owners = self.labels.expand(boxes.shape[0], -1)
        support = [
            torch.zeros_like(heat).scatter_reduce(1, owners, values, "amax")
            for values in (overlaps**2 * self.scores, (overlaps > 0.5) * self.scores)
        ]
        anywhere = self.heat.amax((0, 1)).expand_as(heat)
        return torch.stack([heat, *support, anywhere], 2).sqrt()


def mirror(boxes: Tensor) -> Tensor:
    """Flip N normalised `boxes` from left to right."""
    return torch.stack([1 - boxes[:, 2], boxes[:, 1], 1 - boxes[:, 0], boxes[:, 3]], 1)
