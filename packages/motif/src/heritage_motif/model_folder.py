"""A motif model's folder: a card, with a dense model or with one or two classifiers of crops."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from heritage_core import ModelCard
from heritage_core.photos import PathLike
from heritage_core.trust import Head
from heritage_encoders import EncoderLoader, JoinedEncoder, recipe_of
from heritage_encoders.runtime import NETWORKS, weights_digest
from heritage_learn import ModelFolder, Part
from heritage_motif.crops.classifiers import HeadClassifier, TaughtClassifier, TrustedClassifier
from heritage_motif.decoding import Decoder
from heritage_motif.dense.features import FeatureExtractor
from heritage_motif.dense.motifs import DenseMotifs
from heritage_motif.settings import MotifSettings

TASK = "motif"

Branch = HeadClassifier | TaughtClassifier

_DENSE_HEAD = Part("dense/head", "preprocessing.dense")


@dataclass(frozen=True)
class MotifModel:
    """What a model folder holds.

    Attributes:
        card: Its `model.json`.
        branches: Classifiers of crops by name: "motifs" and, in the paper's recipe, "components".
        settings: The recogniser's settings that it was trained for.
        dense: The dense model, if it has one.
    """

    card: ModelCard
    branches: Mapping[str, Branch]
    settings: MotifSettings
    dense: DenseMotifs | None = None

    def save(self, folder: Path) -> None:
        """Write the model in `folder`, which must be empty.

        An adapted starter only names its encoders, unless they came from the user's own folders.
        Any other model holds one copy of its encoders, however many of its parts use them.
        """
        parts: dict[Part, Any] = {}
        for name, branch in self.branches.items():
            parts[_encoder(name)] = branch.encoder
            if isinstance(branch, TaughtClassifier):
                parts[_head(name, "taught")] = branch.decoder.to_record()
            elif isinstance(branch, TrustedClassifier):
                parts[_head(name, "close-ups")] = branch.close_ups
            else:
                classes = {"classes": [label.id for label in branch.labels]}
                parts[_head(name, "fixed")] = classes, branch.head.to_arrays()
        if self.dense:
            parts[_encoder("dense")] = self.dense.features.encoder
            parts[_DENSE_HEAD] = self.dense.to_record()
        if self.dense and self.dense.is_from_starters:
            encoder = self.dense.features.encoder
            for part, content in parts.items():
                if isinstance(content, JoinedEncoder) and content.parts == encoder.parts:
                    is_local = any(network.is_local_copy for network in encoder.parts)
                    parts[part] = content if is_local else _NamedEncoder(encoder)
        if motifs := self.branches.get("motifs"):
            for part in map(_encoder, ("components", "dense")):
                content = parts.get(part)
                if isinstance(content, JoinedEncoder) and content.parts == motifs.encoder.parts:
                    parts[part] = _MotifsEncoder()
        card = replace(self.card, preprocessing={"recognizer": asdict(self.settings)})
        ModelFolder.write(folder, card, parts)

    @classmethod
    def load(cls, folder: PathLike, loader: EncoderLoader) -> Self:
        """Open the model in `folder`, with encoders that run as the `loader` says."""
        with ModelFolder.open(folder, TASK) as model:
            names = [name for name in ("motifs", "components") if _encoder(name) in model]
            named = cache(lambda recipes: loader.reopen(json.loads(recipes)))

            @cache
            def open_encoder(name: str) -> JoinedEncoder:
                recipes = model.details(_encoder(name))
                if name != "motifs" and recipes == "motifs":
                    return open_encoder("motifs")
                if recipes and "sha256" in recipes[0]:
                    return named(json.dumps(recipes))
                return model.encoder(_encoder(name), loader)

            branches = {name: _load_branch(model, name, open_encoder(name)) for name in names}
            dense = None
            if _DENSE_HEAD in model or not branches:
                features = FeatureExtractor.of(open_encoder("dense"))
                record = model.details(_DENSE_HEAD), model.arrays(_DENSE_HEAD)
                dense = DenseMotifs.from_record(*record, features)
            settings = MotifSettings(**model.card.preprocessing["recognizer"])
            return cls(model.card, branches, settings, dense)


@dataclass(frozen=True)
class _NamedEncoder:
    """Stands for an `encoder` that a model's card names, in place of a copy of its weights."""

    encoder: JoinedEncoder

    def save(self, _folder: Path) -> list[dict[str, Any]]:
        """Return each network's recipe, with its revision and its digest. No file is written."""
        revisions = {network.repository: network.revision for network in NETWORKS.values()}
        return [
            recipe
            | {"revision": revisions.get(part.name)}
            | {"sha256": weights_digest(part.folder / "model.safetensors")}
            for recipe, part in zip(
                recipe_of(self.encoder)["encoders"], self.encoder.parts, strict=True
            )
        ]


class _MotifsEncoder:
    """Stands for the encoder of the "motifs" branch, in place of a second copy of it."""

    def save(self, _folder: Path) -> str:
        """Return that branch's name. No file is written."""
        return "motifs"


def _encoder(branch: str) -> Part:
    return Part(branch, f"preprocessing.encoders.{branch}")


def _head(branch: str, name: str) -> Part:
    return Part(f"{branch}/{name}", f"thresholds.{branch}.{name}")


def _load_branch(model: ModelFolder, name: str, encoder: JoinedEncoder) -> Branch:
    """Open the classifier called `name` on its `encoder`, whichever sort of head it has."""
    shared: dict[str, Any] = {
        "encoder": encoder,
        "families": model.card.families,
        "fingerprint": f"{model.card.fingerprint}:{encoder.parts[0].compute.precision}",
    }
    if (part := _head(name, "taught")) in model:
        decoder = Decoder.from_record(model.details(part), model.arrays(part))
        return TaughtClassifier(decoder=decoder, **shared)
    if (part := _head(name, "fixed")) in model:
        by_id = {label.id: label for label in model.card.classes}
        labels = tuple(by_id[label] for label in model.details(part)["classes"])
        return HeadClassifier(labels=labels, head=Head.from_arrays(model.arrays(part)), **shared)
    close_ups, part = model.trusted_head(_head(name, "close-ups")), _head(name, "proposals")
    return TrustedClassifier(
        labels=close_ups.labels,
        head=close_ups.head,
        close_ups=close_ups,
        proposals=model.trusted_head(part) if part in model else None,
        **shared,
    )
