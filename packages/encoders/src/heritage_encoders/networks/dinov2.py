"""DINOv2, with or without registers."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from heritage_core import Photo, PhotoSource, Pixels, load_photo
from heritage_core.files import cache_key
from heritage_encoders.networks.transformers_models import load_pretrained
from heritage_encoders.networks.vit import VitEncoder
from heritage_encoders.preprocessing import Preprocessing

if TYPE_CHECKING:
    from torch import Tensor


class Dinov2Encoder(VitEncoder):
    """DINOv2 as a `FrozenEncoder`. A vector is the class token joined to the mean patch token."""

    default_repository = "facebook/dinov2-small"

    def embed_patches(
        self, picture: PhotoSource, long_side: int = 896, *, depths: Sequence[float] = (1,)
    ) -> NDArray[np.float16]:
        """Embed each patch of a whole `picture`, as rows × columns × width.

        The picture keeps its aspect ratio, and is resized to `long_side`. `depths` chooses the
        blocks whose outputs are concatenated, as fractions of the network's depth.
        """
        photo, patch = load_photo(picture), self.patch_size
        scale = long_side / max(photo.width, photo.height) / patch
        columns, rows = (max(round(side * scale), 1) for side in (photo.width, photo.height))
        size = columns * patch, rows * patch
        pixels = np.array(Image.fromarray(photo.pixels).resize(size, Image.Resampling.BICUBIC))

        def run(pictures: list[Pixels]) -> "Tensor":
            network = self._network()
            with self._precision():
                return self.patch_features(network, self._as_batch(pictures), depths)

        key = cache_key(self._weights_key, "patches", tuple(depths), Photo(pixels).digest)
        return np.asarray(self._through_cache([key], [pixels], run, np.float16)[0])

    def patch_features(self, network: Any, batch: "Tensor", depths: Sequence[float]) -> "Tensor":
        """Run `network` on a normalised `batch`, B × 3 × H × W, for B × rows × columns × width.

        `depths` is as for `embed_patches`.
        """
        import torch

        rows, columns = (side // self.patch_size for side in batch.shape[2:])
        states = network(batch, output_hidden_states=True).hidden_states
        chosen = (states[math.ceil(depth * (len(states) - 1))] for depth in depths)
        tokens: Tensor = torch.cat([network.layernorm(state.float()) for state in chosen], 2)
        first = 1 + getattr(network.config, "num_register_tokens", 0)
        return torch.unflatten(tokens[:, first:], 1, (rows, columns))

    def features(self, network: Any, batch: "Tensor") -> "Tensor":
        """Run `network` on a normalised `batch`, B × 3 × size × size, for B × dimensions."""
        import torch

        tokens = network(batch).last_hidden_state
        registers = getattr(network.config, "num_register_tokens", 0)
        return torch.cat([tokens[:, 0], tokens[:, 1 + registers :].mean(1)], 1)

    def _read_preprocessing(self) -> Preprocessing:
        """Read the processor's file, which is quicker than importing transformers."""
        config = self._config("preprocessor_config.json")
        mean, std = tuple(config["image_mean"]), tuple(config["image_std"])
        resample = Image.Resampling(config.get("resample", Image.Resampling.BICUBIC))
        return Preprocessing(config["crop_size"]["height"], mean, std, resample)

    def _build(self) -> Any:
        """Load DINOv2, with register tokens if its configuration has them."""
        from transformers import Dinov2Model, Dinov2WithRegistersModel

        has_registers = self._config().get("num_register_tokens")
        return load_pretrained(
            Dinov2WithRegistersModel if has_registers else Dinov2Model, self.folder
        )
