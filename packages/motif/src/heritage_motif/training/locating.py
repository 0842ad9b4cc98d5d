"""Training the locator on feature maps, which are flipped, cropped and rescaled at no cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import box_area, generalized_box_iou_loss

from heritage_core import Kind, Label
from heritage_learn.networks import optimise
from heritage_motif.decoding import UNNAMED
from heritage_motif.dense.locator import Locator, mirror
from heritage_motif.dense.vectors import normalised
from heritage_motif.training.close_ups import TrainingPicture

UNSURE_NEGATIVE = 0.3
"""The weight of a negative example of a label that may be in the photo without a box."""

_LEARNING_RATE, _WEIGHT_DECAY, _DROPOUT = 2e-3, 0.1, 0.15
_MOSTLY_SEEN = 0.4
# Convolutions are compiled for each shape that they meet, so shapes come in steps.
_STEP = 4


@dataclass(frozen=True, eq=False)
class Truth:
    """A photo's true `boxes`, from 0 to 1, with their label numbers and whether each is a run.

    `possible` flags each label that the photo may show in other places too.
    """

    boxes: Tensor
    labels: Tensor
    is_run: Tensor
    possible: Tensor

    @classmethod
    def of(cls, picture: TrainingPicture, labels: Sequence[Label]) -> "Truth":
        """Turn a `picture`'s boxes into tensors, numbered by their place among the `labels`.

        Where `labels` has `UNNAMED`, every motif is also an example of that.
        """
        ids, possible = [label.id for label in labels], set(picture.possible)
        motifs = {label.id for label in labels if label.kind is Kind.MOTIF} - {UNNAMED.id}
        unnamed = [replace(box, label=UNNAMED.id) for box in picture.boxes if box.label in motifs]
        boxes = [box for box in (*picture.boxes, *unnamed) if box.label in ids]
        if possible & motifs:
            possible.add(UNNAMED.id)
        return cls(
            normalised([box.box for box in boxes], picture.photo.frame),
            torch.tensor([ids.index(box.label) for box in boxes], dtype=torch.long),
            torch.tensor([box.crowd for box in boxes], dtype=torch.bool),
            torch.tensor([label in possible for label in ids]),
        )

    def renumbered(self, outputs: Tensor) -> "Truth":
        """Number each label by its entry of `outputs`, and drop those whose entry is -1."""
        return Truth(self.boxes, outputs[self.labels], self.is_run, self.possible[outputs >= 0])


def autocast() -> torch.autocast:
    """Return a context that computes in bf16, where the processor is quick at that."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def fit_locator(
    photos: Sequence[tuple[Tensor, Truth]],
    steps: int,
    seed: int,
    checkpoint: Path,
    show_progress: bool,
) -> Locator:
    """Train a locator on each photo's projected grid and truth, one photo to a step.

    It resumes from the file `checkpoint`, and ends as if it had not been stopped.
    """

    def loss(step: int) -> Tensor:
        torch.manual_seed(seed * 1_000_003 + step)
        epoch, number = divmod(step, len(photos))
        order = np.random.default_rng([seed, epoch]).permutation(len(photos))
        return locator_loss(locator, *photos[order[number]])

    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        locator = Locator(len(photos[0][1].possible))
        optimise(
            locator.parameters(),
            loss,
            steps,
            rate=_LEARNING_RATE,
            weight_decay=_WEIGHT_DECAY,
            clip=1,
            checkpoint=(checkpoint, locator, {}),
            show_progress=show_progress,
        )
    return locator.eval()


def locator_loss(locator: Locator, grid: Tensor, truth: Truth) -> Tensor:
    """Return a `locator`'s loss on a randomly augmented copy of a photo's `grid` and `truth`."""
    grid, truth = _augmented(grid, truth)
    with autocast():
        return _loss(locator, grid, truth)


def _augmented(grid: Tensor, truth: Truth) -> tuple[Tensor, Truth]:
    """Crop, rescale and flip a grid at random. A box that is mostly cut off gets -1 - its label."""
    chance = torch.rand(8)
    size = torch.tensor(grid.shape[1::-1])
    window = (size * (0.55 + 0.7 * chance[:2]).clamp(max=1)).ceil().long()
    start = ((size - window + 1) * chance[2:4]).long()
    grid = grid[start[1] : start[1] + window[1], start[0] : start[0] + window[0]]
    whole = (truth.boxes * size.repeat(2) - start.repeat(2)) / window.repeat(2)
    boxes = whole.clamp(0, 1)
    seen = box_area(boxes) / box_area(whole)
    labels = torch.where((seen >= _MOSTLY_SEEN) | truth.is_run, truth.labels, -1 - truth.labels)
    scale = 0.75 * 1.7 ** chance[4] * 1.2 ** (chance[5:7] - 0.5)
    shape = ((window * scale / _STEP).round().clamp(min=1) * _STEP).long().flip(0).tolist()
    grid = nn.functional.interpolate(grid[None].permute(0, 3, 1, 2).float(), shape, mode="bilinear")
    grid = grid[0].permute(1, 2, 0)
    if chance[7] < 0.5:
        grid, boxes = grid.flip(1), mirror(boxes)
    grid = grid * nn.functional.dropout(torch.ones(grid.shape[2]), _DROPOUT)
    rows = (seen > 0.05).nonzero()[:, 0]
    return grid, Truth(boxes[rows], labels[rows], truth.is_run[rows], truth.possible)


def _loss(locator: Locator, grid: Tensor, truth: Truth) -> Tensor:
    """Focal loss outside the boxes, and log loss and GIoU near the middle of each."""
    rows, columns = grid.shape[:2]
    logits, state = locator(grid)
    logits = logits.float()
    boxes = truth.boxes * torch.tensor([columns, rows] * 2)
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    across, down = (
        ((torch.arange(count) + 0.5 - centres[:, [axis]]) / halves[:, [axis]].clamp(min=0.6)) ** 2
        for axis, count in enumerate((columns, rows))
    )
    is_inside = ((down <= 1)[:, :, None] & (across <= 1)[:, None]).flatten(1)
    things, cells = is_inside.nonzero().T
    nearness = (-2 * (down[things, cells // columns] + across[things, cells % columns])).exp()
    labels = truth.labels[things]

    negative = torch.where(truth.possible, UNSURE_NEGATIVE, 1).repeat(len(logits), 1)
    negative[cells, torch.where(labels < 0, -1 - labels, labels)] = 0
    loss: Tensor = (negative * logits.detach().sigmoid() * nn.functional.softplus(logits)).sum()

    # A large thing counts for more than a small one, but not in proportion to its area.
    weights = nearness * (labels >= 0)
    totals = torch.zeros(len(boxes)).index_add(0, things, weights).clamp(min=1e-6)
    shares = weights / totals[things]
    labels = labels.clamp(min=0)
    positive = nn.functional.softplus(-logits[cells, labels])
    loss = loss + 2 * (shares * totals[things].clamp(min=1).sqrt() * positive).sum()
    misfit = generalized_box_iou_loss(locator.boxes(state, columns, cells, labels), boxes[things])
    loss = loss + 6 * (shares * totals[things].clamp(min=1) ** 0.25 * misfit).sum()
    return loss / (len(boxes) + 10)
