"""Candidate boxes from a photo's feature maps, so that no segmenter need run over the photo."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn
from torchvision.ops import box_iou, nms

from heritage_core import Box, Region
from heritage_core.arrays import Arrays
from heritage_motif.dense.arrays import with_arrays
from heritage_motif.dense.box_regression import BoxRegressor
from heritage_motif.dense.locator import Located, Locator
from heritage_motif.dense.photo_features import PhotoFeatures
from heritage_motif.dense.vectors import FRAME, Proposals

SIZE_LIMITS = (0.05, 0.1, 0.22)
"""The proposal network has an output for each range of sizes, as a share of the photo's side."""

_MAX_UNLABELLED, _NEAR_COPY = 100, 0.85
# For the locator's boxes that are also kept unmoved: their number, least score and assumed IoU.
_MAX_UNMOVED, _LEAST_UNMOVED, _UNMOVED_IOU = 30, 0.4, 0.5
# A box has no mask, so it is given the share that masks usually fill.
_USUAL_FILL = 0.6
# Without a proposal network: the least score, and the number, of the locator's boxes that are used.
_LEAST_SCORE, _MAX_LOCATED = 0.12, 80


class ProposalNetwork(nn.Module):
    """Proposes boxes around things of any kind, and tightens a labelled locator's boxes.

    It has learnt SAM's boxes and the starters' true ones, on the shipped projection.
    """

    def __init__(self) -> None:
        super().__init__()
        self.locator, self.regressor = Locator(len(SIZE_LIMITS) + 1), BoxRegressor()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Rebuild the network from the `arrays` that `arrays_of` gave."""
        with torch.random.fork_rng([]):
            return with_arrays(cls(), arrays)

    def propose(
        self, grid: Tensor, picture: Tensor, located: Located | None
    ) -> tuple[Proposals, Located | None]:
        """Return a photo's proposals, scored by predicted IoU, and `located` with better boxes.

        `grid` and `picture` are those of its `PhotoFeatures`.
        """
        unlabelled = self.locator.locate(grid)
        boxes, scores = unlabelled.boxes[:_MAX_UNLABELLED], unlabelled.scores[:_MAX_UNLABELLED]
        if located:
            boxes, scores = torch.cat([located.boxes, boxes]), torch.cat([located.scores, scores])
        # The frame goes last, so that there is a box even in a blank photo.
        boxes, ious = self.regressor.regress(torch.cat([boxes, FRAME]), grid, picture)
        scores = torch.cat([scores, torch.zeros(1)]) * ious
        if located:
            rows = torch.arange(located.boxes.shape[0])
            # The surest stay as they were too, since a label's boxes need not end at an edge.
            sure = (located.scores[:_MAX_UNMOVED] >= _LEAST_UNMOVED).nonzero()[:, 0]
            unmoved, unmoved_scores = located.boxes[sure], _UNMOVED_IOU * located.scores[sure]
            located = Located(
                located.heat,
                torch.cat([boxes[rows], unmoved]),
                torch.cat([located.labels, located.labels[sure]]),
                torch.cat([scores[rows], unmoved_scores]),
            )
            boxes, scores = torch.cat([boxes, unmoved]), torch.cat([scores, unmoved_scores])
            ious = torch.cat([ious, torch.full_like(unmoved_scores, _UNMOVED_IOU)])
        kept = nms(boxes, scores, _NEAR_COPY)
        return Proposals(boxes[kept], ious[kept], torch.full_like(ious[kept], _USUAL_FILL)), located


@dataclass(frozen=True, eq=False)
class Candidates:
    """The boxes that a dense model adds to a photo's frame and to the regions that it was given.

    An ONNX export traces all of this but `regions`, so it reads no tensor's value.

    Attributes:
        maps: The photo's features. With a proposal network, its proposals replace the given ones.
        located: The output of the labelled locator, if there is one.
        boxes: N × 4 normalised boxes.
        scores: Their N predicted IoUs, or zeros.
    """

    maps: PhotoFeatures
    located: Located | None
    boxes: Tensor
    scores: Tensor

    @classmethod
    def find(
        cls, maps: PhotoFeatures, locator: Locator | None, network: ProposalNetwork | None
    ) -> Self:
        """Run a model's labelled `locator` and its proposal `network`, where it has them."""
        grid, known = maps.grid.float(), torch.cat([FRAME, maps.proposals.boxes])
        located = locator.locate(grid) if locator else None
        boxes, scores, limit = FRAME[:0], torch.zeros(0), None
        if network:
            proposals, located = network.propose(grid, maps.picture, located)
            maps = replace(maps, proposals=proposals)
            boxes, scores = proposals.boxes, proposals.scores
        elif located:
            sides = located.boxes[:, 2:] - located.boxes[:, :2]
            boxes = located.boxes[(located.scores >= _LEAST_SCORE) & (sides > 1e-3).all(1)]
            boxes = boxes[nms(boxes, -torch.arange(boxes.shape[0]).float(), _NEAR_COPY)]
            scores, limit = torch.zeros_like(boxes[:, 0]), _MAX_LOCATED
        new = (box_iou(boxes, known) <= _NEAR_COPY).all(1).nonzero()[:limit, 0]
        return cls(maps, located, boxes[new], scores[new])

    def in_pixels(self, size: Tensor) -> tuple[Tensor, Tensor]:
        """Return the boxes in whole pixels of a photo of this width and height, and the scores."""
        boxes = (self.boxes.double() * size.repeat(2)).round()
        has_area = (boxes[:, 2:] > boxes[:, :2]).all(1).nonzero()[:, 0]
        return boxes[has_area], self.scores[has_area]

    def regions(self, frame: Box) -> list[Region]:
        """Return the boxes as regions of a photo with this `frame`."""
        boxes, scores = (x.tolist() for x in self.in_pixels(torch.tensor(frame[2:])))
        return [Region(Box(*box), score=score) for box, score in zip(boxes, scores, strict=True)]
