"""A backbone's spatial features: a vector for each patch of a window."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from heritage_core import Pixels, SettingsError
from heritage_core.trust import Head, Standardiser
from heritage_damage.backbones.keras import KerasBackbone
from heritage_damage.backbones.loading import FrozenBackbone
from heritage_damage.dense.windows import cut
from heritage_encoders import FrozenEncoder, ModuleEncoder

if TYPE_CHECKING:
    from torch import Tensor, nn

_BATCH, _PCA_TOKENS = 8, 4000
_FINEST, _COARSEST = 12, 40
"""The strides, in pixels, of the layers that are read."""
_SPARE_TOKENS = 8
"""At most so many class and register tokens lie before a transformer's patches."""


class TokenReader:
    """Reads the patch tokens, or the last feature maps, of a `backbone`'s first network.

    It uses forward hooks, so it needs to know nothing of the architecture. Trained dense heads
    depend on exactly the layers that they capture, which are not the blocks' outputs that timm and
    transformers offer. Threads can share one.
    """

    def __init__(self, backbone: FrozenBackbone) -> None:
        self._backbone, self._lock = backbone, threading.Lock()
        self._network: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._backbone,)

    @cached_property
    def per_window(self) -> int:
        """Tokens along a window's side, or 0 if the backbone gives none."""
        # A model stores a user's module as a graph, whose layers cannot be hooked.
        if getattr(self._part, "name", None) in ("own", ModuleEncoder.default_repository):
            return 0
        layers = self._layers(np.zeros((1, *self._size[::-1], 3), np.uint8))
        return max((max(x.shape[2:]) for x in layers), default=0)

    @property
    def cell(self) -> int:
        """The side of a token in pixels, an even number."""
        return 2 * max(round(max(self._size) / self.per_window / 2), 1)

    @property
    def side(self) -> int:
        """The side of a window in pixels, at or near the network's own."""
        return self.cell * self.per_window

    def read(self, pixels: Pixels) -> "Tensor":
        """The tokens, width × rows × columns, of `pixels` that hold a whole number of windows."""
        windows, batches = cut(pixels, self.side), []
        for start in range(0, len(windows), _BATCH):
            batch = [Image.fromarray(x).resize(self._size) for x in windows[start : start + _BATCH]]
            batches.append(self._layers(np.array(batch)))
        return self._join(batches, len(pixels) // self.side)

    def trace(self, pixels: "Tensor") -> "Tensor":
        """Do what `read` does, on a tensor of `pixels` and in torch alone, for an export."""
        from torch.nn.functional import interpolate

        if isinstance(encoder := self._part, KerasBackbone):
            raise SettingsError("maps on a Keras backbone do not export; train without --native")
        grid = pixels.unflatten(1, (-1, self.side)).unflatten(0, (-1, self.side))
        batch = grid.permute(0, 2, 4, 1, 3).flatten(0, 1) / 255
        if self._size != (self.side, self.side):
            batch = interpolate(batch, self._size, mode="bicubic", antialias=True)
        return self._join([self._hooked_layers(encoder, batch)], len(grid))

    def _join(self, batches: "Sequence[list[Tensor]]", rows: int) -> "Tensor":
        """Join the layers of `batches` of windows, which lie in `rows`, as one grid of tokens."""
        import torch
        from torch.nn.functional import interpolate

        parts = [
            torch.cat([interpolate(x, self.per_window, mode="bilinear") for x in layers], 1)
            for layers in batches
        ]
        # From window rows × window columns × width × n × n to width × rows × columns.
        grid: Tensor = torch.cat(parts).unflatten(0, (rows, -1))
        return grid.permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2)

    @property
    def _size(self) -> tuple[int, int]:
        """The network's input width and height."""
        part = self._part
        return part.size if isinstance(part, KerasBackbone) else (part.preprocessing.size,) * 2

    @property
    def _part(self) -> KerasBackbone | FrozenEncoder:
        """The backbone's first network."""
        backbone: Any = self._backbone
        part: KerasBackbone | FrozenEncoder = getattr(backbone, "parts", [backbone])[0]
        return part

    def _layers(self, windows: NDArray[np.uint8]) -> "list[Tensor]":
        """Run a batch of `windows`, and return feature maps of N × width × rows × columns."""
        import torch

        with self._lock, torch.no_grad():
            if isinstance(part := self._part, KerasBackbone):
                maps = part.feature_maps(windows, self._has_useful_stride)
                return [torch.tensor(x).permute(0, 3, 1, 2) for x in maps]
            with part.compute.device_lock():
                batch = torch.tensor(windows, device=part.compute.device).permute(0, 3, 1, 2) / 255
                return [x.float().cpu() for x in self._hooked_layers(part, batch)]

    def _has_useful_stride(self, rows: int) -> bool:
        """Whether a feature map with this many `rows` is fine enough, and not too fine."""
        return rows > 1 and _FINEST <= self._size[1] / rows <= _COARSEST

    def _hooked_layers(self, encoder: FrozenEncoder, batch: "Tensor") -> "list[Tensor]":
        """Capture the last feature map of each size, or a transformer's middle and last tokens."""
        import torch

        if self._network is None:
            self._network = encoder.new_network().eval().to(encoder.compute.device)
        maps: dict[int, Tensor] = {}
        sequences: list[Tensor] = []

        def record(layer: "nn.Module", _: object, output: object) -> None:
            """Keep a `layer`'s `output` if it is a square feature map or a grid of tokens."""
            if not isinstance(output, torch.Tensor) or len(output) != len(batch):
                return
            if output.ndim == 4:
                is_channels_last = output.shape[1] == output.shape[2] != output.shape[3]
                grid = output.permute(0, 3, 1, 2) if is_channels_last else output
                if grid.shape[2] == grid.shape[3] and self._has_useful_stride(grid.shape[2]):
                    maps[grid.shape[2]] = grid
            elif output.ndim == 3 and isinstance(layer, torch.nn.LayerNorm):
                rows = math.isqrt(output.shape[1])
                if output.shape[1] - rows**2 <= _SPARE_TOKENS and rows > 1:
                    sequences.append(output[:, -(rows**2) :].mT.unflatten(2, (rows, rows)))

        hooks = [layer.register_forward_hook(record) for layer in self._network.modules()]
        try:
            with torch.autocast(batch.device.type, torch.bfloat16, enabled=encoder.compute.bf16):
                encoder.features(self._network, encoder.normalise(batch))
        finally:
            for hook in hooks:
                hook.remove()
        return [sequences[len(sequences) // 2], sequences[-1]] if sequences else [*maps.values()]


def fit_projection(grids: "Sequence[Tensor]", width: int) -> Head:
    """Fit a PCA of `width` components to evenly spaced tokens of the `grids`."""
    import torch

    from heritage_learn.networks import Pca

    step = sum(grid[0].numel() for grid in grids) // _PCA_TOKENS | 1
    sample = torch.cat([grid.flatten(1).T[::step] for grid in grids]).float().numpy()
    standardiser = Standardiser.of(sample)
    pca = Pca.fit(torch.tensor(standardiser(sample)), min(width, sample.shape[1]))
    return pca.as_head().after(standardiser)


def project(tokens: "Tensor", projection: Head) -> "Tensor":
    """Apply a one-layer `projection` to a grid of `tokens`, width × rows × columns."""
    tokens = tokens.float()
    weights, bias = map(tokens.new_tensor, projection.layers[0])
    return (tokens.permute(1, 2, 0) @ weights + bias).permute(2, 0, 1)
