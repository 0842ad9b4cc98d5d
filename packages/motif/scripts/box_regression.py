"""Training the box regressor to bring jittered boxes back to true ones and to a proposer's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torchvision.ops import box_area, box_iou, generalized_box_iou_loss

from heritage_learn.networks import optimise
from heritage_motif.dense.box_regression import BINS, COMPONENTS, BoxRegressor, Windows
from heritage_motif.dense.locator import mirror
from heritage_motif.dense.vectors import Proposals
from heritage_motif.training.locating import autocast

_PHOTOS_A_STEP, _BOXES_A_PHOTO = 2, 32
_LEARNING_RATE, _WEIGHT_DECAY, _DROPOUT = 3e-3, 0.05, 0.15
# A box that lies between a true box and a proposal is drawn to the true one.
_PROPOSAL_PULL = 0.8
# A jittered box that overlaps nothing by this much teaches only the predicted IoU.
_LEAST_IOU = 0.3


@dataclass(frozen=True, eq=False)
class BoxedPicture:
    """A photo's projected `grid`, its small `picture`, its `true` boxes and its `proposals`."""

    grid: Tensor
    picture: Tensor
    true: Tensor
    proposals: Proposals


def fit_box_regressor(
    photos: Sequence[BoxedPicture], steps: int, checkpoint: Path, show_progress: bool = False
) -> BoxRegressor:
    """Train a regressor for so many `steps`, resuming from the file `checkpoint`."""

    def loss(step: int) -> Tensor:
        torch.manual_seed(step)
        chosen = torch.randint(len(photos), (_PHOTOS_A_STEP,)).tolist()
        windows, targets, things = zip(*(_examples(photos[n]) for n in chosen), strict=True)
        joined, target = Windows(*map(torch.cat, zip(*windows, strict=True))), torch.cat(targets)
        with autocast():
            boxes, iou, logits = regressor(joined)

        start, stop = (corner.repeat(1, 2) for corner in joined.edges.split(2, 1))
        places = ((target[:, :4] - start) / (stop - start) * BINS - 0.5).clamp(0, BINS - 1)
        # Each edge is shared between its two nearest bins.
        shares = (1 - (torch.arange(BINS) - places[..., None]).abs()).clamp(min=0)
        misfit = -(shares * logits.log_softmax(2)).sum(2).mean(1) / 2
        misfit = misfit + 2 * generalized_box_iou_loss(boxes, target[:, :4])
        pairs = zip(boxes.detach().chunk(_PHOTOS_A_STEP), things, strict=True)
        reached = torch.cat([box_iou(*pair).nan_to_num().amax(1) for pair in pairs])
        misjudged = nn.functional.binary_cross_entropy_with_logits(iou, reached)
        return (misfit * target[:, 4]).mean() + 2 * misjudged

    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        regressor = BoxRegressor()
        optimise(
            regressor.parameters(),
            loss,
            steps,
            rate=_LEARNING_RATE,
            weight_decay=_WEIGHT_DECAY,
            clip=2,
            checkpoint=(checkpoint, regressor, {}),
            show_progress=show_progress,
        )
    return regressor.eval()


def _examples(photo: BoxedPicture) -> tuple[Windows, Tensor, Tensor]:
    """Jitter some of a `photo`'s boxes, with a random flip, colour order and dropout.

    Returns:
        Their windows; for each, its target box followed by 1 if it is near enough to learn from;
        and all the boxes of the photo.
    """
    grid, picture, proposals = photo.grid.float(), photo.picture[torch.randperm(3)], photo.proposals
    things = torch.cat([photo.true, proposals.boxes])
    if torch.rand(()) < 0.5:
        grid, picture, things = grid.flip(1), picture.flip(2), mirror(things)
    # True boxes and proposals are sampled about equally often, however many there are of each.
    chances = [
        torch.ones(len(photo.true)) / (len(photo.true) + 10),
        3 * (proposals.scores - 0.5).clamp(min=0.05) / (len(proposals.scores) + 10),
    ]
    rows = torch.multinomial(torch.cat(chances) * (box_area(things) > 2e-5), _BOXES_A_PHOTO, True)
    boxes = _jittered(things[rows])
    pull = torch.where(torch.arange(len(things)) < len(photo.true), 1, _PROPOSAL_PULL)
    overlaps = box_iou(boxes, things)
    nearest = (overlaps * pull).argmax(1, keepdim=True)
    targets = torch.cat([things[nearest[:, 0]], overlaps.gather(1, nearest) > _LEAST_IOU], 1)

    windows = Windows.around(boxes, grid, picture)
    kept = nn.functional.dropout(torch.ones(COMPONENTS), _DROPOUT)
    windows.features[:, :COMPONENTS] *= kept[:, None, None]
    windows.summary[:, :COMPONENTS] *= kept
    return windows, targets, things


def _jittered(boxes: Tensor) -> Tensor:
    """Move the edges of normalised `boxes` about as far as a locator errs. A few stray anywhere."""
    count = len(boxes)
    sides = (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2) + 0.015
    boxes = boxes + sides * torch.randn(count, 4) * (0.04 + 0.26 * torch.rand(count, 1))
    boxes[: count // 8] += 0.1 * torch.randn(count // 8, 2).repeat(1, 2)
    boxes = boxes.clamp(0, 0.99).view(count, 2, 2).sort(1).values.flatten(1)
    return boxes + torch.tensor([0, 0, 0.008, 0.008])
