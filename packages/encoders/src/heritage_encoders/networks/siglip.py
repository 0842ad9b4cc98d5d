"""SigLIP, for pictures and words."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from heritage_core import ModelError, Photo, PhotoSource, Pixels, SettingsError, load_photo
from heritage_core.files import cache_key
from heritage_core.photos import PathLike
from heritage_encoders.frozen import FrozenEncoder
from heritage_encoders.networks.transformers_models import load_pretrained
from heritage_encoders.preprocessing import Preprocessing
from heritage_encoders.protocols import Vectors
from heritage_encoders.runtime.image_towers import TEXT_TOWER, fetch_image_tower
from heritage_encoders.runtime.threads import LOADING
from heritage_encoders.runtime.weights import (
    WEIGHTS_NAME,
    fetch_weights,
    find_network,
    weights_digest,
)

if TYPE_CHECKING:
    from torch import Tensor, nn


class SiglipEncoder(FrozenEncoder):
    """SigLIP or SigLIP 2 as a `FrozenEncoder`, for words as well as pictures.

    Its text tower reads English, and only the first 64 tokens. That of "siglip2-base" is
    downloaded when it is first needed.
    """

    files = (*FrozenEncoder.files, "preprocessor_config.json")
    text_files = ("tokenizer.json",)
    default_repository = "google/siglip-base-patch16-224"
    _known_texts: Mapping[str, NDArray[Any]] = MappingProxyType({})

    @cached_property
    def logit_scale(self) -> float:
        """The learnt factor from a cosine to a logit."""
        from safetensors import safe_open

        with self._reading(), safe_open(self.folder / WEIGHTS_NAME, "pt") as file:
            return math.exp(file.get_tensor("logit_scale").item())

    def embed_text(self, texts: Sequence[str]) -> Vectors:
        """Embed `texts` as N × dimensions, in the space of `embed`. They are not normalised."""
        if isinstance(texts, str):
            raise SettingsError("embed_text takes several texts; put a single one in a list")
        if not texts:
            return np.empty((0, self.dimensions), np.float32)
        vectors = dict(self._known_texts)
        if new := [text for text in texts if text not in vectors]:
            keys = [cache_key(self._weights_key, "text", text) for text in new]
            vectors |= zip(new, self._through_cache(keys, new, self._embed_texts), strict=True)
        return np.array([vectors[text] for text in texts], np.float32)

    def know_texts(self, vectors: Mapping[str, NDArray[Any]], digest: str) -> None:
        """Use precomputed `vectors` for their texts, so that the text tower need not be loaded.

        They are ignored unless `digest` is the SHA-256 of this encoder's weights.
        """
        if digest == weights_digest(self.folder / WEIGHTS_NAME):
            self._known_texts = {**self._known_texts, **vectors}

    def embed_tiles(self, picture: PhotoSource, rows: int, columns: int) -> NDArray[np.float16]:
        """Cut a `picture` into `rows` × `columns` tiles, and embed each patch of each tile.

        Each tile is run alone, at the encoder's size. The result is one grid of tokens over the
        whole picture, patch rows × patch columns × width. `finish` projects any mean of them.
        """
        side, resample = self.preprocessing.size, self.preprocessing.resample
        whole = Image.fromarray(load_photo(picture).pixels)
        pixels = np.asarray(whole.resize((columns * side, rows * side), resample))
        tiles = [tile for row in np.split(pixels, rows) for tile in np.split(row, columns, 1)]

        def run(pictures: list[Pixels]) -> "Tensor":
            network = self._network()
            with self._precision():
                output = network(self._as_batch(pictures), interpolate_pos_encoding=True)
            if self._cache and rows == columns == 1:  # Spare `embed` the same forward pass.
                key = cache_key(self.fingerprint, Photo(pictures[0]).digest)
                self._cache.put({key: output.pooler_output[0].float().cpu().numpy()})
            tokens: Tensor = output.last_hidden_state
            return tokens

        keys = [cache_key(self._weights_key, "tokens", Photo(tile).digest) for tile in tiles]
        tokens = self._through_cache(keys, tiles, run, np.float16)
        count = math.isqrt(tokens.shape[1])
        grid = tokens.reshape(rows, columns, count, count, -1).swapaxes(1, 2)
        return grid.reshape(rows * count, columns * count, -1)

    def finish(self, tokens: NDArray[np.floating]) -> Vectors:
        """Project N × width means of `embed_tiles`' `tokens` into the space of `embed_text`.

        The pooling head is linear up to its attention, so a mean token stands for attending
        evenly to a region. The idea is TextRegion's (arXiv 2505.23769).
        """
        import torch

        with self.compute.device_lock():
            head = self._network().head
            with torch.inference_mode(), self._precision():
                batch = torch.tensor(tokens, dtype=torch.float32, device=self.compute.device)
                return np.asarray(head(batch[:, None]).float().cpu().numpy())

    def _embed_texts(self, texts: list[str]) -> "Tensor":
        """Tokenise one batch of `texts`, and run the text tower on it."""
        import torch
        from transformers import SiglipTextModel

        folder = self._text_folder
        network = self._network("text", lambda: load_pretrained(SiglipTextModel, folder))
        encodings = self._tokenizer.encode_batch([text.lower() for text in texts])
        for text, encoding in zip(texts, encodings, strict=True):
            if set(encoding.tokens) <= {"▁", "<unk>", "</s>", "<eos>", "<pad>"}:
                raise SettingsError(f"{self.name} cannot read '{text}'; describe it in English")
        ids = torch.tensor([encoding.ids for encoding in encodings], device=self.compute.device)
        with self._precision():
            vectors: Tensor = network(input_ids=ids).pooler_output
        return vectors

    @cached_property
    def _text_folder(self) -> Path:
        """The folder whose weights have the text tower, which is downloaded now if need be."""
        from safetensors import safe_open

        with self._reading(), safe_open(self.folder / WEIGHTS_NAME, "pt") as file:
            has_tower = any(name.startswith(TEXT_TOWER) for name in file.offset_keys())
        if has_tower and set(self.text_files) <= set(self.files):
            return self.folder
        if self.is_local_copy:
            raise ModelError(
                f"{self.folder} lacks the text tower or tokenizer.json, so it cannot read words; "
                f"give a whole copy of {self.name}"
            )
        with LOADING:
            return fetch_weights(self.name, self.files)

    @cached_property
    def _tokenizer(self) -> Any:
        """The tokenizer, which pads or truncates every text to the text tower's length."""
        from tokenizers import Tokenizer

        with self._reading():
            tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
            length = self._config()["text_config"].get("max_position_embeddings", 64)
        # The last position is pooled. SigLIP pads with the end token; SigLIP 2 names a pad token.
        pad = tokenizer.padding["pad_token"] if tokenizer.padding else "</s>"
        tokenizer.enable_truncation(length)
        tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id(pad), pad_token=pad)
        return tokenizer

    def _fetch(self, weights: PathLike | None) -> tuple[Path, tuple[str, ...]]:
        """Accept only one safetensors file, from which single tensors can be read."""
        files = (*self.files, *self.text_files)
        if weights is None:
            return fetch_image_tower(self.name, files) or fetch_weights(self.name, files), files
        if not all(Path(weights, name).is_file() for name in self.text_files):
            files = self.files  # It is a model's own copy, which reads no words.
        return fetch_weights(self.name, files, weights), files

    def _read_preprocessing(self) -> Preprocessing:
        """Read the processor's file, which is quicker than importing transformers."""
        config, resample = self._config("preprocessor_config.json"), Image.Resampling.BICUBIC
        # The starters were trained with bicubic resizing, although SigLIP 2's file says bilinear.
        if not find_network(self.name):
            resample = Image.Resampling(config.get("resample", resample))
        mean, std = tuple(config["image_mean"]), tuple(config["image_std"])
        return Preprocessing(config["size"]["height"], mean, std, resample)

    def _usable_size(self, size: int) -> int:
        """Round `size` to a whole number of patches."""
        patch: int = self._config()["vision_config"].get("patch_size", 16)
        return round(size / patch) * patch

    def _build(self) -> Any:
        """Load the image tower alone."""
        from transformers import SiglipVisionModel

        network = load_pretrained(SiglipVisionModel, self.folder)
        network.head.register_forward_pre_hook(_tokens_first)
        return network

    def _copy_weights(self, folder: Path) -> None:
        """Write the image tower alone, which is less than half of the whole."""
        from safetensors import safe_open
        from safetensors.torch import save_file

        with self._reading(), safe_open(self.folder / WEIGHTS_NAME, "pt") as file:
            names = [name for name in file.offset_keys() if not name.startswith(TEXT_TOWER)]
            tensors = {name: file.get_tensor(name) for name in names}
        save_file(tensors, folder / WEIGHTS_NAME, {"format": "pt"})

    def features(self, network: "nn.Module", batch: "Tensor") -> "Tensor":
        """Run `network` on a normalised `batch`, B × 3 × size × size, for B × dimensions."""
        vectors: Tensor = network(pixel_values=batch, interpolate_pos_encoding=True).pooler_output
        return vectors


def _tokens_first(_: "nn.Module", inputs: "tuple[Tensor]") -> "tuple[Tensor]":
    """Lay a batch out in memory as the pooling head reads it. In bf16 that is 40 times faster."""
    return (inputs[0].transpose(0, 1).contiguous().transpose(0, 1),)
