"""SigLIP 2's NaFlex models, which take a picture as a sequence of patches."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from heritage_encoders.networks.transformers_models import TransformersEncoder, load_pretrained
from heritage_encoders.preprocessing import Preprocessing

if TYPE_CHECKING:
    from torch import Tensor, nn


class NaFlexEncoder(TransformersEncoder):
    """A NaFlex model's image tower as a `FrozenEncoder`. Like the others, it is given a square."""

    def features(self, network: "nn.Module", batch: "Tensor") -> "Tensor":
        """Run `network` on a normalised `batch`, B × 3 × size × size, for B × dimensions."""
        side = self._processor.patch_size
        # B × rows × columns × side × side × 3, as its processor cuts a picture.
        grid = batch.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 4, 5, 1)
        patches = grid.flatten(3).flatten(1, 2)
        mask = patches.new_ones(patches.shape[:2]).long()
        shapes = mask.new_tensor([grid.shape[1:3]] * len(batch))
        vectors: Tensor = network(patches, mask, shapes).pooler_output
        return vectors

    def _read_preprocessing(self) -> Preprocessing:
        """Choose the square that has as many patches as the processor allows."""
        processor = self._processor
        side = math.isqrt(processor.max_num_patches) * processor.patch_size
        mean, std = tuple(processor.image_mean), tuple(processor.image_std)
        return Preprocessing(side, mean, std, Image.Resampling(processor.resample))

    def _usable_size(self, size: int) -> int:
        """Round `size` to a whole number of patches."""
        side: int = self._processor.patch_size
        return round(size / side) * side

    def _build(self) -> Any:
        """Load the image tower alone."""
        from transformers import Siglip2VisionModel

        return load_pretrained(Siglip2VisionModel, self.folder)

    def _copy_weights(self, folder: Path) -> None:
        """Write the image tower alone, which is a quarter of the whole."""
        self._save_network(folder, self.new_network())
