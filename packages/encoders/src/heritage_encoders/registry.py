"""Encoders by name."""

import os

from PIL import Image

from heritage_core import ArrayCache, SettingsError
from heritage_encoders.dinov2 import Dinov2Encoder
from heritage_encoders.frozen import FrozenEncoder
from heritage_encoders.off_hub import CHECKPOINTS, OffHubEncoder
from heritage_encoders.siglip import SiglipEncoder
from heritage_encoders.timm_models import TimmEncoder
from heritage_encoders.vit import VitEncoder

ENCODERS = {
    "dinov2-small": Dinov2Encoder.default_repository,
    "dinov2-base": "facebook/dinov2-with-registers-base",
    "siglip-base": SiglipEncoder.default_repository,
    "siglip2-base": "google/siglip2-base-patch16-224",
    "swin-tiny": TimmEncoder.default_repository,
    "efficientnet-b3": "timm/efficientnet_b3.ra2_in1k",
    "resnet18": "timm/resnet18.a1_in1k",
}
"""Short names and their Hub repositories."""

_FAMILIES: dict[str, type[FrozenEncoder]] = {
    "timm/": TimmEncoder,
    "facebook/dinov2-": Dinov2Encoder,
    "google/siglip-": SiglipEncoder,
    "google/siglip2-": SiglipEncoder,
    "google/vit-": VitEncoder,
    **dict.fromkeys(CHECKPOINTS, OffHubEncoder),
}


def load_encoder(
    name: str = "dinov2-small",
    *,
    weights: str | os.PathLike[str] | None = None,
    size: int | None = None,
    resample: Image.Resampling | None = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    cache: ArrayCache | bool = True,
) -> FrozenEncoder:
    """An encoder by its name in `ENCODERS`, or by a timm, DINOv2, SigLIP or ViT repository."""
    repository, family = encoder_class(name)
    return family(
        repository,
        weights=weights,
        size=size,
        resample=resample,
        device=device,
        precision=precision,
        batch_size=batch_size,
        cache=cache,
    )


def encoder_class(name: str) -> tuple[str, type[FrozenEncoder]]:
    """The repository that a name means, and what loads it."""
    repository = ENCODERS.get(name.lower(), name)
    for prefix, family in _FAMILIES.items():
        if repository.startswith(prefix):
            return repository, family
    raise SettingsError(
        f"unknown encoder '{name}'; use {', '.join(ENCODERS)}, "
        f"or a repository that starts with {', '.join(_FAMILIES)}"
    )
