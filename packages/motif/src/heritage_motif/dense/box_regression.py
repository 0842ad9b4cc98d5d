"""Box regression: moving rough boxes onto the edges of the things in them.

The locator sees a photo as patches, so its boxes are a patch or two off. This network looks at the
features and the pixels around each box. It knows no labels, so one serves every taxonomy.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from heritage_learn.networks import pool
from heritage_motif.dense.layout import PATCH_WIDTH

BINS = 16
"""The window around a box is sampled at this many points a side, and an edge has as many bins."""
PIXELS_PER_CELL = 8
"""The picture that the regressor reads has this many pixels for each cell of the feature grid."""
COMPONENTS = 48
"""How many of the grid's principal components it reads."""

_WIDTH = 64
# A window reaches this share of the box's side, and this many cells, beyond each edge.
_MARGIN, _MARGIN_CELLS = 0.45, 0.7
_LEAST_SIDE = 0.003
# Added to a window's contrast, in grey levels, so that the noise of a blank wall is not amplified.
_CONTRAST_FLOOR = 15


class Windows(NamedTuple):
    """What the regressor reads about N boxes.

    Attributes:
        edges: N × 4 normalised windows, each somewhat larger than its box.
        features: N × (COMPONENTS + 3) × BINS × BINS. The last three channels are the similarity to
            the box's middle, the similarity to what sets it apart, and whether it is in the photo.
        pixels: N × 3 × 2·BINS × 2·BINS, with normalised contrast.
        summary: N × (COMPONENTS + 2): the mean features in the box, and its log size in cells.
    """

    edges: Tensor
    features: Tensor
    pixels: Tensor
    summary: Tensor

    @classmethod
    def around(cls, boxes: Tensor, grid: Tensor, picture: Tensor) -> "Windows":
        """Sample a projected `grid` and a `picture`, 3 × height × width, around N `boxes`."""
        rows, columns = grid.shape[:2]
        cell = torch.stack([grid.new_ones(()) / columns, grid.new_ones(()) / rows])
        start, stop = boxes[:, :2], boxes[:, 2:]
        sides = stop - start
        margins = sides * _MARGIN + cell * _MARGIN_CELLS
        edges = torch.cat([start - margins, stop + margins], 1)

        units = nn.functional.normalize(grid[..., :PATCH_WIDTH], dim=2)
        middle = pool(units, torch.cat([start + sides / 4, stop - sides / 4], 1))
        contrast = pool(units, boxes) - pool(units, edges)
        queries = nn.functional.normalize(torch.stack([middle, contrast], 1), dim=2)
        similarities = (3 * queries @ units.flatten(0, 1).T).unflatten(2, (rows, columns))
        similarities = torch.cat([similarities, torch.ones_like(similarities[:, :1])], 1)
        points = _sample_points(edges, BINS)
        leading = grid[..., :COMPONENTS]
        features = [
            _sample(leading.permute(2, 0, 1), points),
            nn.functional.grid_sample(similarities, points, align_corners=False),
        ]

        # Four samples to a pixel keep the fine pattern of a large window from aliasing.
        pixels = _sample(picture.float(), _sample_points(edges, 4 * BINS), "border")
        pixels = nn.functional.avg_pool2d(pixels, 2)
        pixels = pixels - pixels.mean((2, 3), keepdim=True)
        pixels = pixels / (pixels.square().mean((1, 2, 3), keepdim=True).sqrt() + _CONTRAST_FLOOR)
        summary = torch.cat([pool(leading, boxes), (sides / cell).clamp(min=0.1).log()], 1)
        return cls(edges, torch.cat(features, 1), pixels, summary)


class BoxRegressor(nn.Module):
    """Predicts where each edge of a box belongs, and how well the new box fits a whole thing."""

    def __init__(self) -> None:
        super().__init__()
        self.from_pixels = nn.Sequential(
            nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, _WIDTH, 2, stride=2)
        )
        self.from_features = nn.Conv2d(COMPONENTS + 3, _WIDTH, 1)
        self.from_summary = nn.Linear(COMPONENTS + 2, _WIDTH)
        self.position = nn.Parameter(0.1 * torch.randn(_WIDTH, BINS, BINS))
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.ReLU(), nn.Conv2d(_WIDTH, _WIDTH, 3, padding=step, dilation=step))
            for step in (1, 2)
        )
        self.axis = nn.Parameter(torch.zeros(2, 2 * _WIDTH, 1))
        self.along_profile = nn.Sequential(
            nn.Conv1d(2 * _WIDTH, 2 * _WIDTH, 5, padding=2),
            nn.ReLU(),
            nn.Conv1d(2 * _WIDTH, 2 * _WIDTH, 3, padding=2, dilation=2),
            nn.ReLU(),
        )
        self.to_edges = nn.Conv1d(2 * _WIDTH, 4, 3, padding=1)
        self.to_iou = nn.Sequential(nn.Linear(4 * _WIDTH + 4, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, windows: Windows) -> tuple[Tensor, Tensor, Tensor]:
        """Return N × 4 normalised boxes, N logits of their IoU, and N × 4 × BINS edge logits."""
        features, pixels = (x.contiguous(memory_format=torch.channels_last) for x in windows[1:3])
        state = self.from_features(features) + self.from_pixels(pixels) + self.position
        state = state + self.from_summary(windows.summary)[..., None, None]
        for block in self.blocks:
            state = state + block(state)
        state = state.relu()
        # A profile along x and one along y, each over the whole window and over its middle band.
        profiles = [
            torch.cat([state.mean(across), state.narrow(across, 5, BINS - 10).mean(across)], 1)
            for across in (2, 3)
        ]
        hidden = self.along_profile((torch.stack(profiles, 1) + self.axis).flatten(0, 1))
        # From (box, axis) × (logit or offset, start or stop) to boxes × (x1, y1, x2, y2).
        outputs = self.to_edges(hidden).float().view(-1, 2, 2, 2, BINS)
        logits, offsets = outputs.permute(2, 0, 3, 1, 4).flatten(2, 3)
        chances = logits.softmax(2)
        shares = (chances * (torch.arange(BINS) + 0.5 + offsets.tanh())).sum(2) / BINS
        start, stop = (corner.repeat(1, 2) for corner in windows.edges.split(2, 1))
        summary = [hidden.mean(2).view(-1, 4 * _WIDTH), 2 * chances.amax(2).detach()]
        iou = self.to_iou(torch.cat(summary, 1)).float()[:, 0]
        boxes = start.lerp(stop, shares).clamp(0, 1)
        corner = boxes[:, :2].clamp(max=1 - _LEAST_SIDE)
        return torch.cat([corner, boxes[:, 2:].maximum(corner + _LEAST_SIDE)], 1), iou, logits

    @torch.no_grad()
    def regress(self, boxes: Tensor, grid: Tensor, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Return N better `boxes`, and the predicted IoU of each with the thing that it holds.

        The arguments are as for `Windows.around`.
        """
        boxes, iou, _ = self(Windows.around(boxes, grid, picture))
        return boxes, iou.sigmoid()


def _sample_points(edges: Tensor, count: int) -> Tensor:
    """Return N × count × count × 2 points, evenly spread over N windows, for `grid_sample`."""
    steps = (torch.arange(count) + 0.5) / count
    lattice = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2)
    start, stop = torch.split(2 * edges[:, None, None] - 1, 2, 3)
    return start + (stop - start) * lattice


def _sample(image: Tensor, points: Tensor, padding: str = "zeros") -> Tensor:
    """Sample one `image`, channels × height × width, for N × channels × count × count values."""
    stacked = points.flatten(0, 1)[None]
    values = nn.functional.grid_sample(image[None], stacked, "bilinear", padding, False)
    return torch.unflatten(values[0], 1, (-1, points.shape[1])).transpose(0, 1)
