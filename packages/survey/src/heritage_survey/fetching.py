"""Gathering the pretrained weights in a folder that can be carried to a machine with no network."""

import os
from collections.abc import Iterable
from pathlib import Path

from heritage_candidates.checkpoint import SAM_REPOSITORY
from heritage_core import SettingsError
from heritage_core.weights import carry_weights
from heritage_encoders.off_hub import OffHubEncoder
from heritage_encoders.registry import encoder_class

DEFAULTS = ("dinov2-base", "siglip2-base", "dinov2-small", "siglip-base")
"""With SAM, these serve every default: surveys, and the training of all three tasks."""


def fetch_survey_weights(folder: str | os.PathLike[str], more: Iterable[str] = ()) -> list[Path]:
    """Fill the folder, and return each model's place in it. `more` names other encoders."""
    wanted: dict[str, tuple[str, ...]] = {SAM_REPOSITORY: ("model.safetensors",)}
    for name in (*DEFAULTS, *more):
        repository, family = encoder_class(name)
        if family is OffHubEncoder:
            raise SettingsError(f"{name} is not on the Hub; carry its file, for --encoder-weights")
        wanted[repository] = family.files
    return [carry_weights(repository, files, folder) for repository, files in wanted.items()]
