"""Any vision model that transformers loads. Code in its repository is never run."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from heritage_core import ModelError
from heritage_encoders.frozen import FrozenEncoder
from heritage_encoders.preprocessing import MAX_SIZE, Preprocessing
from heritage_encoders.runtime.weights import WEIGHTS_NAME

if TYPE_CHECKING:
    from torch import Tensor, nn

_LOCAL_AND_SAFE: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}


class TransformersEncoder(FrozenEncoder):
    """A transformers model. A vector is CLIP's kind of image embedding, or a pooled last layer."""

    files: tuple[str, ...] = ("config.json", "preprocessor_config.json", WEIGHTS_NAME)
    can_be_tuned = True
    _attention = "eager"  # Every architecture has this implementation.

    def features(self, network: "nn.Module", batch: "Tensor") -> "Tensor":
        """Run `network` on a normalised `batch`, B × 3 × size × size, for B × dimensions."""
        return pooled_output(network, batch.flip(1) if self._takes_bgr else batch)

    @cached_property
    def _processor(self) -> Any:
        """The model's image processor."""
        from transformers import AutoImageProcessor

        with _quiet_transformers():
            return AutoImageProcessor.from_pretrained(self.folder, **_LOCAL_AND_SAFE)

    @property
    def _takes_bgr(self) -> bool:
        """Whether the model takes its channels as blue, green and red, as MobileViT does."""
        return getattr(self._processor, "do_flip_channel_order", False)

    def _read_preprocessing(self) -> Preprocessing:
        """Measure what the model's image processor does to a black picture and to a white one.

        Whichever steps a processor takes, they come to (colour - mean) / std for each channel.
        """
        processor = self._processor
        pictures = [Image.new("RGB", (224, 224), colour) for colour in ("black", "white")]
        batch = processor(pictures, return_tensors="pt").pixel_values.double()
        if batch.shape[:2] != (2, 3) or batch.ndim != 4:
            raise ModelError(
                f"{self.name} takes patches or tiles, not one whole picture, and is not supported; "
                "choose another encoder"
            )
        height, width = batch.shape[-2:]
        centres = batch[..., height // 2, width // 2]
        black, white = (centres.flip(1) if self._takes_bgr else centres).numpy()
        std = 1 / (white - black)
        return Preprocessing(
            min(height, MAX_SIZE),
            _without_noise(-black * std, getattr(processor, "image_mean", None)),
            _without_noise(std, getattr(processor, "image_std", None)),
            Image.Resampling(getattr(processor, "resample", Image.Resampling.BICUBIC)),
        )

    def _build(self) -> Any:
        """Load the model without its task head, if transformers has such a class."""
        import transformers

        with _quiet_transformers():
            config = transformers.AutoConfig.from_pretrained(self.folder, **_LOCAL_AND_SAFE)
        if hasattr(config, "mask_ratio"):  # A masked autoencoder would hide most patches.
            config.mask_ratio = 0.0
        has_base_model = type(config) in transformers.MODEL_MAPPING
        model = getattr(transformers, "AutoModel" if has_base_model else config.architectures[0])
        return load_pretrained(model, self.folder, self._attention, config=config)

    def _save_network(self, folder: Path, network: Any) -> None:
        """Write a `network` in `folder` as a transformers repository."""
        with _quiet_transformers():
            network.save_pretrained(folder)


def load_pretrained(model: Any, folder: Path, attention: str = "sdpa", **options: object) -> Any:
    """Load a transformers `model` class from `folder` in fp32, and refuse incomplete weights.

    transformers itself would fill a missing tensor at random. The `attention` is always named,
    because a configuration could name a kernel to download.
    """
    with _quiet_transformers():
        network, report = model.from_pretrained(
            folder,
            dtype="float32",
            attn_implementation=attention,
            output_loading_info=True,
            **_LOCAL_AND_SAFE,
            **options,
        )
    # A classifier's weights have no pooler, and no encoder here uses it.
    if missing := [key for key in report["missing_keys"] if "pooler." not in key]:
        raise ModelError(
            f"{folder} is not a {type(network).__name__}: its weights lack {min(missing)} "
            f"and {len(missing) - 1} more tensors"
        )
    return network


def pooled_output(network: Any, batch: "Tensor") -> "Tensor":
    """Run the image tower of any transformers model on a normalised `batch`, for B × width."""
    import torch

    if not hasattr(network, "embeddings"):  # DINOv3's `base_model` is its blocks alone.
        network = network.base_model
    if hasattr(network.config, "encoder"):  # It writes text from a picture.
        network = network.encoder
    network = getattr(network, "vision_encoder", network)
    has_text_tower = hasattr(network, "get_image_features")
    run = network.get_image_features if has_text_tower else network.forward
    can_resize = "interpolate_pos_encoding" in inspect.signature(run).parameters
    output = run(pixel_values=batch, **{"interpolate_pos_encoding": True} if can_resize else {})
    if has_text_tower:
        return average_pool(output["pooler_output"] if isinstance(output, Mapping) else output)
    states = output.get("encoder_last_hidden_state", output.last_hidden_state)
    if states.ndim == 3 and hasattr(getattr(network, "embeddings", None), "cls_token"):
        config = network.config
        registers = config.num_register_tokens if config.model_type == "dinov3_vit" else 0
        return torch.cat([states[:, 0], states[:, 1 + registers :].mean(1)], 1)
    return average_pool(states)


def average_pool(states: "Tensor") -> "Tensor":
    """Average B × tokens × width, or a square map with its channels first or last, to B × width."""
    if states.ndim == 4:
        is_channels_first = states.shape[2] == states.shape[3]
        return states.mean((2, 3) if is_channels_first else (1, 2))
    return states.mean(1) if states.ndim == 3 else states


def _without_noise(measured: Any, declared: Any) -> tuple[float, ...]:
    """Three `measured` values without fp32's rounding, which would vary a fingerprint by machine.

    They are the `declared` ones if those agree, and otherwise rounded to five significant digits.
    """
    if declared is not None and np.allclose(measured, declared, atol=1e-6):
        return tuple(round(float(value), 8) for value in np.broadcast_to(declared, 3))
    return tuple(float(f"{value + 0:.5g}") for value in measured)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Hide the progress bars, and the table of unused tensors that loading one tower prints."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
