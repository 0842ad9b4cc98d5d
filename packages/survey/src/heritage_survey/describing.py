"""The vectors that a survey stores, so that teaching and searching need no photo."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from heritage_core import ArrayCache, ModelError, Photo, Region
from heritage_core.protocols import fingerprint_of
from heritage_encoders import (
    Encoder,
    EncoderLoader,
    FrozenEncoder,
    JoinedEncoder,
    SiglipEncoder,
    Vectors,
)
from heritage_motif import DenseMotifs, MotifRecognizer, MotifSettings, ZeroShotMotifs
from heritage_motif.classifiers import HeadClassifier
from heritage_motif.crops import crop_region
from heritage_motif.surroundings import embed_regions

_PROBE = np.random.default_rng(0).integers(0, 256, (6, 6, 3), np.uint8)
_ALIKE = 0.98


@dataclass(frozen=True)
class Describer:
    """A vector for each region, from any encoder. `settings` say how a region is cropped."""

    encoder: Encoder
    settings: MotifSettings = MotifSettings()  # noqa: RUF009 - It is frozen.

    @classmethod
    def like(cls, recognizer: object) -> "Describer | DenseDescriber | None":
        """One that sees regions as the recogniser does, and so needs no second look."""
        if not isinstance(recognizer, MotifRecognizer):
            return None
        if recognizer.dense and recognizer.settings.classify:
            return DenseDescriber(recognizer.dense, recognizer.settings)
        model = recognizer.classifier or recognizer.components
        if not isinstance(model, ZeroShotMotifs | HeadClassifier):
            return None
        encoder: Encoder = model.encoder
        if isinstance(encoder, FrozenEncoder):
            encoder = JoinedEncoder([encoder])
        return cls(encoder, recognizer.settings)

    @property
    def fingerprint(self) -> str:
        return f"{fingerprint_of(self.encoder)}:{self.settings.context}:{self.settings.isolate}"

    @property
    def recipe(self) -> dict[str, Any]:
        return recipe_of(self.encoder) | {"settings": asdict(self.settings)}

    def describe(self, photo: Photo, regions: Sequence[Region]) -> Vectors:
        crops = [crop_region(photo, region, self.settings) for region in regions]
        return embed_regions(self.encoder, photo, regions, crops)


@dataclass(frozen=True)
class DenseDescriber:
    """The vectors of a dense model, which end in its logits."""

    dense: DenseMotifs
    settings: MotifSettings

    @property
    def fingerprint(self) -> str:
        return self.dense.fingerprint

    @property
    def recipe(self) -> dict[str, Any]:
        features = self.dense.features
        look = {"look": [0, features.siglip.dimensions], "settings": asdict(self.settings)}
        return recipe_of(features.encoder) | look

    def describe(self, photo: Photo, regions: Sequence[Region]) -> Vectors:
        return self.dense.examine(photo, regions, only=regions)[1]


def recipe_of(encoder: Encoder) -> dict[str, Any]:
    """How to open our encoders again, and each one's vector of a fixed picture to know it by.

    `look` is the columns that searches compare: SigLIP's if it is there, for it also reads words.
    """
    if not isinstance(encoder, JoinedEncoder):
        return {"encoders": [], "look": [0, encoder.embed([_PROBE]).shape[1]], "look_part": 0}
    parts = [
        {
            "name": part.name,
            "size": part.preprocessing.size,
            "resample": part.preprocessing.resample.name.lower(),
            "probe": part.embed([_PROBE])[0].round(3).tolist(),
        }
        for part in encoder.parts
    ]
    chosen = next((n for n, p in enumerate(encoder.parts) if isinstance(p, SiglipEncoder)), 0)
    look = [sum(encoder.widths[:chosen]), sum(encoder.widths[: chosen + 1])]
    return {"encoders": parts, "look": look, "look_part": chosen}


def open_encoders(parts: Sequence[Mapping[str, Any]], loader: EncoderLoader) -> JoinedEncoder:
    """The encoders of a recipe, checked to be those that made the survey's vectors."""
    if not parts:
        raise ModelError("the survey's vectors come from an encoder of your own; give it in Python")
    opened: list[FrozenEncoder] = []
    for part in parts:
        name, resample = part["name"], Image.Resampling[part["resample"].upper()]
        # A single local copy is the first encoder's.
        is_given = not opened or isinstance(loader.weights, Mapping)
        weights = loader.weights_of(name) if is_given else None
        opened.append(loader.part(name, weights, part["size"], resample))
        then, now = np.array(part["probe"]), opened[-1].embed([_PROBE])[0]
        lengths = np.linalg.norm(then) * np.linalg.norm(now)
        if then.shape != now.shape or then @ now < _ALIKE * lengths:
            raise ModelError(
                f"the survey was made with other weights for {name}; give them with "
                f"--encoder-weights {name}=FOLDER, such as a model's encoder-0"
            )
    return JoinedEncoder(opened)


class RecentArrays(ArrayCache):
    """In place of the cache on disk, so that the stages of one photo still share their vectors."""

    def __init__(self, count: int = 4096) -> None:
        self._count, self._arrays = count, OrderedDict[str, NDArray[Any]]()

    def get(self, keys: Sequence[str]) -> dict[str, NDArray[Any]]:
        return {key: self._arrays[key] for key in keys if key in self._arrays}

    def put(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._arrays.update({key: array for key, array in arrays.items() if array.ndim == 1})
        while len(self._arrays) > self._count:
            self._arrays.popitem(last=False)
