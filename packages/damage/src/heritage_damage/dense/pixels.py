"""A small U-Net that outlines fine damage from the pixels alone, with no backbone."""

from torch import Tensor, nn
from torch.nn import functional

_ENCODER_WIDTHS = 64, 64, 128, 256, 64
_DECODER_WIDTHS = 16, 32, 48, 64, 64
"""Channels at strides of 2, 4, 8, 16 and 32 pixels."""


class PixelNetwork(nn.Module):
    """Gives each pixel of a picture `outputs` logits, for about 35 GFLOP a megapixel.

    The encoder is ResNet-18's stem and the first block of its first three stages, so it can start
    from ImageNet's weights. One narrow block more adds context.
    """

    def __init__(self, outputs: int = 1) -> None:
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
        self.out = nn.Conv2d(_DECODER_WIDTHS[0], outputs * 4, 3, padding=1)

    def features(self, pixels: Tensor) -> list[Tensor]:
        """Return the decoder's feature maps, at strides of 2, 4, 8, 16 and 32.

        `pixels` is N × 3 × height × width, from 0 to 1, with even sides.
        """
        x, skips = (pixels - 0.45) / 0.225, []
        for stage, lateral in zip(self.encoder, self.lateral, strict=True):
            x = stage(x)
            skips.append(lateral(x))
        maps = [skips.pop().relu()]
        for level, skip in reversed(list(enumerate(skips))):
            coarse = functional.interpolate(self.narrow[level](maps[0]), skip.shape[2:])
            maps.insert(0, self.smooth[level]((skip + coarse).relu_()).relu_())
        return maps

    def forward(self, pixels: Tensor) -> Tensor:
        """Return N × outputs × height × width logits, for `pixels` as `features` takes them."""
        return functional.pixel_shuffle(self.out(self.features(pixels)[0]), 2)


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
