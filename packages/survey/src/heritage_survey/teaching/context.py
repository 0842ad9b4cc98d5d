"""What teaching either task is given, and what it gives back."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from heritage_core import Label, ModelCard
from heritage_core.files import cache_key
from heritage_encoders import EncoderLoader
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.inventory import Inventory
from heritage_survey.inventory.sources import Sources, photo_folders
from heritage_survey.store.store import SurveyStore
from heritage_survey.teaching.taught_heads import TaughtHead
from heritage_survey.teaching.taught_maps import TaughtMaps


@dataclass(frozen=True)
class TeachingResult:
    """What teaching one task gives.

    Attributes:
        head: What relabels the survey.
        labels: The classes that it gives.
        examples: How many examples it learnt from.
        summary: Lines for a person to read.
        save: Writes the head, with its encoder and a card, as a model in an empty folder.
    """

    head: TaughtHead | TaughtMaps
    labels: tuple[Label, ...]
    examples: int
    summary: list[str]
    save: Callable[[ModelCard, Path], None]


@dataclass
class TeachingContext:
    """The survey and the options of teaching. Photos are opened only if needed."""

    inventory: Inventory
    loader: EncoderLoader
    photos: str | os.PathLike[str] | None
    target_error: float
    show_progress: bool

    @property
    def store(self) -> SurveyStore:
        """The survey's store."""
        return self.inventory.store

    @cached_property
    def sources(self) -> Sources:
        """The photos' files."""
        return Sources(self.inventory, self.photos)

    def photo_folders(self) -> list[Path]:
        """Return the photos' folders, in which nothing may be written."""
        return photo_folders(self.store, self.photos)

    def group(self, digest: str) -> str:
        """Return the group that a photo is held out with: its building, or else itself alone."""
        return self.inventory.by_digest[digest].building or digest

    def by_photo(self, verdicts: Iterable[Entry]) -> dict[str, list[Entry]]:
        """Verdicts by their picture's digest."""
        grouped = defaultdict(list)
        for verdict in verdicts:
            grouped[verdict.digest].append(verdict)
        return dict(grouped)

    def card(self, taught: TeachingResult) -> ModelCard:
        """The card of the model that a result saves."""
        labels, families = taught.labels, self.store.terms("family")
        key = cache_key(self.store.ledger.verdict_ids())
        return ModelCard(
            task=taught.head.task,
            classes=labels,
            families=tuple(
                term for term in families.values() if any(x.family == term.id for x in labels)
            ),
            scores={"summary": taught.summary},
            training={"taught": True, "examples": taught.examples, "key": key},
            data_fingerprint=key,
            seed=0,
            versions=ModelCard.versions_of(
                ("heritage-survey", "scikit-learn", "torch", "transformers")
            ),
        )
