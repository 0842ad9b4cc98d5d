"""Running the crack network over a picture of any size, in overlapping blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import torch
from torch import Tensor

from heritage_core import Pixels
from heritage_core.arrays import Arrays
from heritage_damage.starters.network import CrackNetwork
from heritage_encoders.runtime import Compute

Block = tuple[tuple[slice, slice], Tensor]
"""A block's rows and columns in its picture, and its channels × height × width features."""

_SIDE, _MARGIN, _STRIDE = 704, 64, 32


@dataclass(frozen=True, eq=False)
class BlockRunner:
    """Runs a `network` as `compute` says. Its memory does not grow with the picture."""

    network: CrackNetwork
    compute: Compute

    def run(
        self, pixels: Pixels, describe: Callable[[Tensor, Tensor, Tensor], Tensor]
    ) -> Iterator[Block]:
        """Yield the blocks of `pixels`, without their overlap.

        `describe` makes a block's features from its image, its logits and its hidden layer. Each
        has its channels first, and is in fp32 on the CPU.
        """
        (height, width), device = pixels.shape[:2], torch.device(self.compute.device)
        for y, x in product(range(0, height, _SIDE), range(0, width, _SIDE)):
            top, left = max(y - _MARGIN, 0), max(x - _MARGIN, 0)
            part = pixels[top : y + _SIDE + _MARGIN, left : x + _SIDE + _MARGIN]
            padding = [(0, -length % _STRIDE) for length in part.shape[:2]]
            image = torch.tensor(np.pad(part, [*padding, (0, 0)], "edge")).permute(2, 0, 1) / 255
            autocast = torch.autocast(device.type, torch.bfloat16, enabled=self.compute.bf16)
            with self.compute.device_lock(), torch.no_grad(), autocast:
                outputs = self.network.to(device)(image[None].to(device))
                logits, hidden = (output[0].float().cpu() for output in outputs)
            bottom, right = min(y + _SIDE, height), min(x + _SIDE, width)
            features = describe(image, logits, hidden)
            inside = features[:, y - top : bottom - top, x - left : right - left]
            yield (slice(y, bottom), slice(x, right)), inside

    def to_arrays(self) -> Arrays:
        """Give the network's weights by name, in half precision."""
        with self.compute.device_lock():
            return {name: x.cpu().half().numpy() for name, x in self.network.state_dict().items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays, compute: Compute) -> Self:
        """Rebuild the network from the `arrays` that `to_arrays` gave."""
        with torch.device("meta"):
            network = CrackNetwork()
        network.load_state_dict({name: torch.tensor(x) for name, x in arrays.items()}, assign=True)
        return cls(network.float().to(memory_format=torch.channels_last).eval(), compute)
