"""`model.json`: what a trained model is, what it learnt from, and how far it can be trusted."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import msgspec

from heritage_core.errors import HeritageError, ModelError
from heritage_core.files.digests import cache_key, file_digest
from heritage_core.files.ownership import CARD_NAME
from heritage_core.photos.folders import PathLike
from heritage_core.taxonomy import Label, Term

MODEL_FORMAT = 3

_MALFORMED = AttributeError, LookupError, OSError, RecursionError, TypeError, ValueError


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    """A model folder's `model.json`. Its mappings hold plain JSON values.

    Attributes:
        task: "motif", "damage" or "style". That package decides what the mappings hold.
        classes: The model's labels, in the order of its outputs.
        families: The families of those classes.
        preprocessing: How pictures are prepared, and which backbones embed them.
        thresholds: The thresholds that give statuses.
        scores: What was measured on held-out photos.
        training: The settings that the model was trained with.
        data_fingerprint: A hash of the photos and labels that the model learnt from.
        seed: The random seed of the training.
        versions: The versions of the packages that trained the model, by name.
        files: The SHA-256 of every file that the model needs, by its path in the folder.
    """

    FILE_NAME = CARD_NAME

    task: str
    classes: tuple[Label, ...]
    families: tuple[Term, ...] = ()
    preprocessing: Mapping[str, Any] = field(default_factory=dict)
    thresholds: Mapping[str, Any] = field(default_factory=dict)
    scores: Mapping[str, Any]
    training: Mapping[str, Any]
    data_fingerprint: str
    seed: int
    versions: Mapping[str, str]
    files: Mapping[str, str] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        """A short hash that changes whenever the model's results could."""
        parts = [[x.id for x in self.classes], self.preprocessing, self.thresholds, self.files]
        return f"{self.task}-model:{cache_key(json.dumps(parts, sort_keys=True))[:12]}"

    @staticmethod
    def versions_of(packages: Iterable[str]) -> dict[str, str]:
        """Look up the versions of `packages`, of core and of numpy, for `versions`."""
        return {name: _version(name) for name in ("heritage-core", "numpy", *packages)}

    def save(self, folder: Path) -> "ModelCard":
        """Write the card in `folder` with the digests of the files there, and return that card."""
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        card = replace(
            self, files={p.relative_to(folder).as_posix(): file_digest(p) for p in paths}
        )
        document = {"format": MODEL_FORMAT} | asdict(card)
        text = json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False)
        (folder / CARD_NAME).write_text(text, encoding="utf-8")
        # safetensors makes its files private, and a server may run as another user.
        for path in paths:
            shutil.copymode(folder / CARD_NAME, path)
        return card

    @classmethod
    def load(cls, folder: PathLike, task: str) -> "ModelCard":
        """Read the card in `folder`, and check that it is for `task` and its files are whole."""
        if not Path(folder, CARD_NAME).is_file():
            raise ModelError(
                f"{folder} is not a model, for it holds no {CARD_NAME}; "
                f"give a folder that 'heritage-{task} train' wrote"
            )
        with cls.while_reading(folder):
            document = json.loads(Path(folder, CARD_NAME).read_bytes())
            if (found := document.pop("format")) not in range(1, MODEL_FORMAT + 1):
                raise ModelError(
                    f"{folder} has model format {found}, and this release reads up to "
                    f"{MODEL_FORMAT}; upgrade heritage-{task}"
                )
            if document["task"] != task:
                raise ModelError(f"{folder} is a {document['task']} model, not a {task} model")
            card = msgspec.convert(document, cls)
            for name, digest in card.files.items():
                path = Path(folder, name)
                is_inside = not Path(name).anchor and ".." not in Path(name).parts
                if not (is_inside and path.is_file() and file_digest(path) == digest):
                    raise ModelError(
                        f"{folder}: {name} is missing or has changed; copy the whole model again"
                    )
        return card

    @staticmethod
    @contextmanager
    def while_reading(folder: PathLike) -> Iterator[None]:
        """Turn whatever a malformed model in `folder` makes a reader raise into a ModelError."""
        try:
            yield
        except HeritageError:
            raise
        except _MALFORMED as error:
            raise ModelError(
                f"{folder}: the model is damaged ({type(error).__name__}: {error}); copy it again"
            ) from error


def _version(package: str) -> str:
    """The version of a `package`, also if it is on the path without being installed."""
    try:
        return version(package)
    except PackageNotFoundError:
        pass
    try:
        return str(import_module(package.replace("-", "_")).__version__)
    except ImportError:  # Another distribution provides its code.
        return "unknown"
