"""Loading encoders: by name, from a user's object, from a model folder or from a survey."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from heritage_core import ArrayCache, ModelError, SettingsError
from heritage_core.photos import PathLike
from heritage_encoders.custom import (
    PROBE,
    ModuleEncoder,
    ObjectEncoder,
    StoredModule,
    matches_probe,
)
from heritage_encoders.frozen import FrozenEncoder
from heritage_encoders.joined import JoinedEncoder
from heritage_encoders.networks.dinov2 import Dinov2Encoder
from heritage_encoders.networks.naflex import NaFlexEncoder
from heritage_encoders.networks.off_hub import OffHubEncoder
from heritage_encoders.networks.siglip import SiglipEncoder
from heritage_encoders.networks.timm_models import OtherTimmEncoder, TimmEncoder
from heritage_encoders.networks.transformers_models import TransformersEncoder
from heritage_encoders.networks.vit import VitEncoder
from heritage_encoders.preprocessing import Preprocessing
from heritage_encoders.protocols import Encoder, TextImageEncoder
from heritage_encoders.runtime.weights import (
    NETWORKS,
    Weights,
    carry_weights,
    fetch_any_format,
    fetch_weights,
)

_REPOSITORIES = {name: row.repository for name, row in NETWORKS.items() if row.is_encoder}
"""The encoders' short names, and their repositories."""

_CLASS_BY_PREFIX: dict[str, type[FrozenEncoder]] = {
    "timm/": TimmEncoder,
    "facebook/dinov2-": Dinov2Encoder,
    "google/siglip-": SiglipEncoder,
    "google/siglip2-": SiglipEncoder,
    "google/vit-": VitEncoder,
    **{row.repository: OffHubEncoder for row in NETWORKS.values() if row.url},
}


def load_encoder(
    name: str = "dinov2-small",
    *,
    weights: PathLike | None = None,
    size: int | None = None,
    resample: Image.Resampling | None = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    cache: ArrayCache | bool = True,
) -> FrozenEncoder:
    """Load a pretrained network that turns pictures into vectors.

    Args:
        name: A short name such as "siglip-base", or the Hub repository of any vision model that
            timm or transformers loads. Code in a repository is never run.
        weights: A local folder with the repository's files, in place of a download.
        size: The side that pictures are resized to. By default the one that it was trained on.
        resample: The Pillow filter that pictures are resized with. By default the model's.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "fp32" or "bf16".
        batch_size: The number of pictures in a forward pass. By default it suits the device.
        cache: Whether to keep vectors between runs: True, False or an `ArrayCache`.

    Examples:
        >>> encoder = load_encoder("resnet18", size=64)
        >>> encoder.embed(["a.jpg", "b.jpg"]).shape
        (2, 512)
    """
    repository = _repository(name)
    return _encoder_class(repository, weights)(
        repository,
        weights=weights,
        size=size,
        resample=resample,
        device=device,
        precision=precision,
        batch_size=batch_size,
        cache=cache,
    )


@dataclass(frozen=True, kw_only=True)
class EncoderLoader:
    """Loads encoders with one choice of weights, device, precision and cache.

    Attributes:
        weights: A local copy of the one encoder in use, or copies by name.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "fp32" or "bf16".
        cache: Whether to keep vectors between runs: True, False or an `ArrayCache`.
        custom_encoder: The object that a model was trained on, which its folder could not hold.
    """

    weights: Weights = None
    device: str = "auto"
    precision: str = "auto"
    cache: ArrayCache | bool = True
    custom_encoder: Encoder | None = None

    @property
    def has_one_copy(self) -> bool:
        """Whether `weights` is a single path, which does not say which encoder it belongs to."""
        return not isinstance(self.weights, Mapping | None)

    @property
    def options(self) -> dict[str, Any]:
        """Its weights, device, precision and cache, as the keywords that trainers take."""
        return {"weights": self.weights} | self._compute

    @property
    def _compute(self) -> dict[str, Any]:
        """The keywords `device`, `precision` and `cache`."""
        return {"device": self.device, "precision": self.precision, "cache": self.cache}

    @staticmethod
    def parse_recipe(recipe: str) -> list[tuple[str, int | None]]:
        """Split a `recipe` such as "dinov2-small+siglip-base@160" into names and sides."""
        matches = [
            re.fullmatch(r"([^@\s]+)(?:@(\d+))?", part.strip()) for part in recipe.split("+")
        ]
        if not all(matches):
            raise SettingsError(f"write encoders as NAME[@SIDE][+NAME[@SIDE]], not '{recipe}'")
        return [(match[1], int(match[2]) if match[2] else None) for match in matches if match]

    def weights_of(self, name: str) -> PathLike | None:
        """The local copy that was given for the encoder called `name`, if any."""
        if not isinstance(self.weights, Mapping):
            return self.weights
        given = {_REPOSITORIES.get(key.lower(), key): path for key, path in self.weights.items()}
        return given.get(_REPOSITORIES.get(name.lower(), name))

    def load(self, recipe: str, resample: Image.Resampling | None = None) -> JoinedEncoder:
        """Load and join the encoders of a `recipe`, such as "dinov2-small+siglip-base@160".

        `resample` replaces the filter that each resizes with.
        """
        parts = self.parse_recipe(recipe)
        if len(parts) > 1 and self.has_one_copy:
            names = " and ".join(name for name, _ in parts)
            raise SettingsError(f"{names} are both needed; give their weights as NAME=DIR")
        return JoinedEncoder(
            [self.part(name, self.weights_of(name), size, resample) for name, size in parts]
        )

    def part(
        self,
        name: str,
        weights: PathLike | None,
        size: int | None = None,
        resample: Image.Resampling | None = None,
    ) -> FrozenEncoder:
        """Load one encoder by `name`. `weights`, `size` and `resample` are `load_encoder`'s."""
        return load_encoder(name, weights=weights, size=size, resample=resample, **self._compute)

    def adopt(self, encoder: object) -> JoinedEncoder:
        """Wrap a user's `encoder` for training: one of ours, a torch module or any `Encoder`.

        A module is exported at once, so that one that cannot be stored fails before any training.
        """
        import torch

        if not isinstance(encoder, Encoder):
            if not isinstance(encoder, torch.nn.Module):
                raise SettingsError(
                    "an encoder is a name, a torch module or an object with embed(pictures), "
                    f"not {type(encoder).__name__}"
                )
            encoder = ModuleEncoder(encoder, **self._compute)
        if not isinstance(encoder, JoinedEncoder):
            part = encoder if isinstance(encoder, FrozenEncoder) else ObjectEncoder(encoder)
            encoder = JoinedEncoder([part])
        for part in encoder.parts:
            if isinstance(part, ModuleEncoder):
                part.to_onnx()
        return encoder

    def open(self, folder: Path, saved: Sequence[Mapping[str, Any]]) -> JoinedEncoder:
        """Open, offline, what `JoinedEncoder.save` wrote in `folder` and returned as `saved`."""
        if not saved:
            raise ModelError(f"{folder}: the model names no encoder")
        if saved[0]["name"] == ObjectEncoder.default_repository:
            return JoinedEncoder([ObjectEncoder.open(folder / "encoder-0", self.custom_encoder)])
        return JoinedEncoder(
            [self._from_recipe(recipe, folder / f"encoder-{n}") for n, recipe in enumerate(saved)]
        )

    def reopen(self, recipes: Sequence[Mapping[str, Any]]) -> JoinedEncoder:
        """Load the encoders that `recipe_of` listed as `recipes`, and check their weights.

        A single path in `weights` is taken for the first encoder's.
        """
        if not recipes:
            raise ModelError(
                "the survey's vectors come from an encoder of your own; give it in Python"
            )
        parts: list[FrozenEncoder] = []
        for recipe in recipes:
            name = recipe["name"]
            weights = None if parts and self.has_one_copy else self.weights_of(name)
            parts.append(self._from_recipe(recipe, weights))
            if not matches_probe(parts[-1], recipe["probe"]):
                raise ModelError(
                    f"the survey or model was made with other weights for {name}; give them with "
                    f"--encoder-weights {name}=FOLDER, such as a model's encoder-0"
                )
        return JoinedEncoder(parts)

    def carry(self, names: Iterable[str], folder: PathLike) -> list[Path]:
        """Copy the weights of the encoders called `names` into a `folder` for `--weights-folder`.

        Every name is checked before any download. The result is each encoder's subfolder.
        """
        places = []
        for repository in dict.fromkeys(map(_repository, names)):
            encoder_class = _encoder_class(repository, None)
            if encoder_class is OffHubEncoder:
                raise SettingsError(
                    f"{repository} is not on the Hub; carry its file, for --encoder-weights"
                )
            files = (*encoder_class.files, *encoder_class.text_files)
            if repository not in _REPOSITORIES.values():
                _, files = fetch_any_format(repository, files, None)
            places.append(carry_weights(repository, files, folder))
        return places

    def _from_recipe(self, recipe: Mapping[str, Any], weights: PathLike | None) -> FrozenEncoder:
        """Load an encoder with the preprocessing that was recorded, whatever its files say now."""
        encoder = self.part(recipe["name"], weights, recipe["size"])
        encoder.preprocessing = Preprocessing.from_recipe(recipe)
        return encoder


def recipe_of(encoder: Encoder) -> dict[str, Any]:
    """Describe an `encoder` in JSON values, for a survey to keep beside the vectors that it made.

    Returns:
        `encoders`: each part's recipe and its vector of a probe picture, for
        `EncoderLoader.reopen`. It is empty if any part cannot be loaded by name.
        `look_part`: the index of the part that searches use, which is the first that also embeds
        text, or else the first. `look`: the start and the end of that part's columns.
    """
    parts = getattr(encoder, "parts", [encoder])
    probes = [part.embed([PROBE])[0] for part in parts]
    recipes = []
    if all(isinstance(p, FrozenEncoder) and not isinstance(p, ObjectEncoder) for p in parts):
        recipes = [
            part.recipe | {"probe": probe.round(3).tolist()}
            for part, probe in zip(parts, probes, strict=True)
        ]
    searched = next((n for n, part in enumerate(parts) if isinstance(part, TextImageEncoder)), 0)
    columns = [sum(map(len, probes[:stop])) for stop in (searched, searched + 1)]
    return {"encoders": recipes, "look": columns, "look_part": searched}


def _repository(name: str) -> str:
    """The repository that a short `name` stands for, or else the name, if it is a repository's."""
    repository = _REPOSITORIES.get(name.lower(), name)
    if name != StoredModule.default_repository and not re.fullmatch(
        r"\w[\w.-]*/[\w.-]+", repository
    ):
        raise SettingsError(
            f"unknown encoder '{name}'; use {', '.join(_REPOSITORIES)}, "
            "or a Hub repository as OWNER/NAME"
        )
    return repository


def _encoder_class(repository: str, weights: PathLike | None) -> type[FrozenEncoder]:
    """The class that loads a `repository`, by its name or else by its configuration."""
    if repository == StoredModule.default_repository:
        return StoredModule
    for prefix, encoder_class in _CLASS_BY_PREFIX.items():
        if repository.startswith(prefix) and not repository.endswith("-naflex"):
            return encoder_class
    path = fetch_weights(repository, ["config.json"], weights) / "config.json"
    try:
        config = dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise ModelError(f"{path} is damaged; fetch it again") from error
    if "pretrained_cfg" in config:
        return OtherTimmEncoder
    if config.get("model_type") in ("siglip2", "siglip2_vision_model"):
        return NaFlexEncoder  # SigLIP 2's models of one size have SigLIP's type.
    from transformers import CONFIG_MAPPING

    if "vocab_size" in config and not re.search("image|vision|visual|patch", str(config)):
        raise ModelError(f"{repository} is no vision model; choose one that takes pictures")
    if config.get("model_type") in CONFIG_MAPPING:
        return TransformersEncoder
    if "auto_map" in config:
        raise ModelError(
            f"{repository} needs code of its own, which is never run; if you trust it, load it "
            "yourself and give the module to ModuleEncoder"
        )
    raise ModelError(
        f"neither timm nor transformers knows the architecture of {repository}; upgrade them"
    )
