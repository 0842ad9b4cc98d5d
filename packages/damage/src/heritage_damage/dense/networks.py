"""The two dense heads over a grid of tokens. Each has an output for every class, then one for sky.

Each head's `predict` takes a whole photo's tokens (width × rows × columns) and pixels
(height × width × 3 bytes). It returns
logits (height × width × outputs), and each token's pooled neighbourhood (rows × columns × width),
on which out-of-distribution surfaces are detected.
"""

import math
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

_COLOURS, _HIDDEN, _EMBEDDING = 8, 128, 8
_SIGMA = 0.5
"""The standard deviation of the attention's spatial prior, in windows."""
_MARGIN = 2
"""Rows of tokens by which strips overlap, so that no seam shows."""


class AreaHead(nn.Module):
    """Classifies each token from the nearby tokens that show the same surface.

    Most of a close-up of a crack is plain wall, so no token can be judged alone. Each attends to
    its neighbours by distance, colour and a learnt embedding, so the attention stops at an edge.

    Args:
        width: The length of a token.
        classes: The number of classes, without sky.
        per_window: The number of tokens along a window's side.
    """

    def __init__(self, width: int, classes: int, per_window: int) -> None:
        super().__init__()
        self.per_window, self.outputs, inputs = per_window, classes + 1, width + _COLOURS
        # This is the embedding. Stored weights name it "look".
        self.look = nn.Sequential(nn.Linear(inputs, 64), nn.GELU(), nn.Linear(64, _EMBEDDING))
        self.colour_weights = nn.Parameter(torch.tensor([1.0] * 4 + [0.2] * 4))
        self.value = nn.Sequential(nn.Dropout(0.3), nn.Linear(inputs, _HIDDEN), nn.ReLU())
        self.classify = nn.Sequential(nn.Dropout(0.3), nn.Linear(_HIDDEN, classes))
        self.sky = nn.Sequential(nn.Linear(_COLOURS + _EMBEDDING, 32), nn.GELU(), nn.Linear(32, 1))

    def forward(self, tokens: Tensor, colours: Tensor, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of the `queries`, and the log attention that each gives every token.

        `tokens` and `colours` are channels × rows × columns, and `queries` indexes them row by row.
        """
        features = torch.cat([tokens, colours]).flatten(1).T
        colour_keys = features[:, -_COLOURS:] * self.colour_weights
        keys = torch.cat([self.look(features), colour_keys, self.positions(*tokens.shape[1:])], 1)
        # Minus the squared distance between keys, up to a constant for each query.
        scores = torch.addmm(-keys.square().sum(1), keys[queries], keys.T, alpha=2)
        log_attention = scores.log_softmax(1)
        pooled = weighted_mean(log_attention, self.value(features))
        return torch.cat([self.classify(pooled), self.sky(keys[queries, :-2])], 1), log_attention

    def positions(self, rows: int, columns: int) -> Tensor:
        """Give a grid's coordinates, N × 2, scaled so that exp(-distance²) is the spatial prior."""
        positions: Tensor = torch.cartesian_prod(torch.arange(rows), torch.arange(columns))
        return positions / (self.per_window * _SIGMA * math.sqrt(2))

    def predict(self, tokens: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Give logits for each token, in blocks of 2 × 2 windows with a window of context."""
        (width, rows, columns), n = tokens.shape, self.per_window
        cell = len(pixels) // rows
        strips = (pixels[y : y + n * cell] for y in range(0, len(pixels), n * cell))
        colours = torch.cat([colour_features(strip, cell) for strip in strips], 1)
        logits, pooled = torch.empty(rows, columns, self.outputs), torch.empty(rows, columns, width)
        for y, x in product(range(0, rows, 2 * n), range(0, columns, 2 * n)):
            top, left = max(y - n, 0), max(x - n, 0)
            context = np.s_[:, top : y + 3 * n, left : x + 3 * n]
            nearby, block = tokens[context], np.s_[y : y + 2 * n, x : x + 2 * n]
            indices = torch.arange(nearby[0].numel()).view_as(nearby[0])
            queries = indices[y - top :, x - left :][: 2 * n, : 2 * n]
            block_logits, log_attention = self(nearby, colours[context], queries.flatten())
            logits[block] = block_logits.view_as(logits[block])
            pooled[block] = weighted_mean(log_attention, nearby.flatten(1).T).view_as(pooled[block])
        return logits, pooled


class OutlineHead(nn.Module):
    """Classifies each pixel: a small U-Net on the picture, with the tokens at its bottleneck.

    It takes the arguments of `AreaHead`. Stored outliners have one; masks now train a
    `PaintedMapper`.
    """

    def __init__(self, width: int, classes: int, per_window: int) -> None:
        super().__init__()
        self.per_window = per_window
        self.down = nn.ModuleList([_block(3, 16, 2), _block(16, 32, 2), _block(32, 48, 2)])
        self.tokens = nn.Sequential(nn.Dropout2d(0.2), nn.Conv2d(width, 64, 1), _block(64, 48))
        self.up = nn.ModuleList([_block(96, 48), _block(48 + 32, 32), _block(32 + 16, 16)])
        self.out = nn.Conv2d(16, (classes + 1) * 4, 3, padding=1)

    def forward(self, tokens: Tensor, pixels: Tensor) -> Tensor:
        """Return N × outputs × height × width logits, for `tokens` and `pixels` from 0 to 1."""
        levels = [(pixels - 0.5) * 4]
        for block in self.down:
            levels.append(block(levels[-1]))
        x = self.tokens(tokens)
        for block, level in zip(self.up, levels[:0:-1], strict=True):
            x = functional.interpolate(x, level.shape[2:], mode="bilinear")
            x = block(torch.cat([x, level], 1))
        return functional.pixel_shuffle(self.out(x), 2)

    def predict(self, tokens: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Give logits for each pixel, one row of windows at a time."""
        cell, n, strips = len(pixels) // tokens.shape[1], self.per_window, []
        for y in range(0, tokens.shape[1], n):
            top, bottom = max(y - _MARGIN, 0), y + n + _MARGIN
            image = pixels[top * cell : bottom * cell].permute(2, 0, 1) / 255
            logits = self(tokens[None, :, top:bottom], image[None])[0].permute(1, 2, 0)
            strips.append(logits[(y - top) * cell :][: n * cell].half())
        return torch.cat(strips), neighbourhood_mean(tokens, n)


def weighted_mean(log_weights: Tensor, values: Tensor) -> Tensor:
    """Average `values` (tokens × width) under each row of `log_weights` (queries × tokens)."""
    return log_weights.clamp(min=-30).exp() @ values  # Subnormal numbers are very slow.


def neighbourhood_mean(tokens: Tensor, per_window: int) -> Tensor:
    """Average the `tokens` within half a window of each, giving rows × columns × width."""
    reach = per_window // 2
    for size, padding in (((2 * reach + 1, 1), (reach, 0)), ((1, 2 * reach + 1), (0, reach))):
        tokens = functional.avg_pool2d(tokens, size, 1, padding, count_include_pad=False)
    return tokens.permute(1, 2, 0)


def colour_features(pixels: Tensor, cell: int) -> Tensor:
    """Describe each square of `cell` px by its mean colour and texture, 8 × rows × columns."""
    mean, maximum = functional.avg_pool2d, functional.max_pool2d
    image = pixels.permute(2, 0, 1) / 255
    grey = image.mean(0, keepdim=True)
    (red, green, blue), light = mean(image, cell).split(1), mean(grey, cell)
    steps = (torch.diff(grey, dim=axis, append=grey.narrow(axis, -1, 1)) for axis in (1, 2))
    gradients = [mean(step.abs(), cell) for step in steps]
    extremes = [maximum(grey, cell) - light, maximum(-grey, cell) + light]
    texture = [(x + 0.002).log() + 4 for x in gradients + extremes]
    tints = [(red - blue) * 10, (green - (red + blue) / 2) * 20, (blue - green) * 10]
    return torch.cat([(light - 0.55) * 6, *tints, *texture])


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    """Make a 3 × 3 convolution with batch normalisation and a ReLU."""
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
