"""The crack starter's network, its shipped weights, and the thresholding of its output."""

from importlib.resources import files

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

_ENCODER_WIDTHS = 64, 64, 128, 256, 64
_DECODER_WIDTHS = 16, 32, 48, 64, 64
"""Channels at strides of 2, 4, 8, 16 and 32 pixels."""

_FAINT, _CONFIDENT, _MIN_CONFIDENT_PIXELS = 0.3, 0.98, 60
_MAX_GAP = 15
"""Pieces that lie within so many pixels of each other count as one crack."""


class CrackNetwork(nn.Module):
    """A small U-Net that gives each pixel a crack logit, for 34 GFLOP a megapixel.

    The encoder is ResNet-18's stem and the first block of its first three stages, so it can start
    from ImageNet's weights. One narrow block more adds context.
    """

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            [
                nn.Sequential(_convolution(3, 64, 7, 2), nn.ReLU(inplace=True)),
                nn.Sequential(nn.MaxPool2d(3, 2, 1), _ResidualBlock(64, 64, 1)),
                *map(_ResidualBlock, _ENCODER_WIDTHS[1:-1], _ENCODER_WIDTHS[2:]),
            ]
        )
        self.lateral = nn.ModuleList(map(_convolution, _ENCODER_WIDTHS, _DECODER_WIDTHS))
        self.narrow = nn.ModuleList(map(_convolution, _DECODER_WIDTHS[1:], _DECODER_WIDTHS))
        self.smooth = nn.ModuleList(_convolution(n, n, 3) for n in _DECODER_WIDTHS[:-1])
        self.out = nn.Conv2d(_DECODER_WIDTHS[0], 4, 3, padding=1)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Run on `pixels` from 0 to 1, N × 3 × height × width, with even sides.

        Returns:
            The logits, N × 1 × height × width, and the last hidden layer, which has 16 channels
            and half the height and width.
        """
        x, skips = (pixels - 0.45) / 0.225, []
        for stage, lateral in zip(self.encoder, self.lateral, strict=True):
            x = stage(x)
            skips.append(lateral(x))
        x = skips.pop().relu()
        for level, skip in reversed(list(enumerate(skips))):
            coarse = functional.interpolate(self.narrow[level](x), skip.shape[2:])
            x = self.smooth[level]((skip + coarse).relu_()).relu_()
        return functional.pixel_shuffle(self.out(x), 2), x


def load_crack_network() -> CrackNetwork:
    """Return the network with its shipped weights, on the CPU and in evaluation mode."""
    weights = safetensors.torch.load((files(__package__) / "cracks.safetensors").read_bytes())
    with torch.device("meta"):
        network = CrackNetwork()
    network.load_state_dict(weights, assign=True)
    return network.float().to(memory_format=torch.channels_last).eval()


def clean(probabilities: NDArray[np.floating]) -> NDArray[np.bool_]:
    """Threshold a photo's crack `probabilities`, height × width, with hysteresis.

    A crack is kept, with its faint and broken parts, only if enough of its pixels are confident.
    """
    is_faint = probabilities > _FAINT
    cracks, count = ndimage.label(ndimage.maximum_filter(is_faint, _MAX_GAP))
    confident = np.bincount(cracks[probabilities > _CONFIDENT], minlength=count + 1)
    return np.asarray((confident >= _MIN_CONFIDENT_PIXELS)[cracks] & is_faint)


class _ResidualBlock(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, outputs: int, stride: int = 2) -> None:
        super().__init__()
        self.first = _convolution(inputs, outputs, 3, stride)
        self.second = _convolution(outputs, outputs, 3)
        self.shortcut = _convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.second(self.first(x).relu_()) + self.shortcut(x), inplace=True)


def _convolution(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Sequential:
    """Make a convolution with batch normalisation."""
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))
