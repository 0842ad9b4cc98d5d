"""DINOv2."""

from typing import TYPE_CHECKING

from heritage_encoders.checkpoints import load_pretrained
from heritage_encoders.frozen import FrozenEncoder, Preprocessing

if TYPE_CHECKING:
    from torch import Tensor, nn


class Dinov2Encoder(FrozenEncoder):
    """A vector is the class token joined to the mean patch token."""

    files = (*FrozenEncoder.files, "preprocessor_config.json")
    default_repository = "facebook/dinov2-small"

    def _preprocessing(self, size: int | None) -> Preprocessing:
        config = self._config("preprocessor_config.json")
        patch = self._config("config.json")["patch_size"]
        side = round((size or config["crop_size"]["height"]) / patch) * patch
        return Preprocessing(side, tuple(config["image_mean"]), tuple(config["image_std"]))

    def _build(self) -> "nn.Module":
        from transformers import Dinov2Model

        return load_pretrained(Dinov2Model, self.folder)

    def _features(self, network: "nn.Module", batch: "Tensor") -> "Tensor":
        import torch

        tokens = network(pixel_values=batch).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)
