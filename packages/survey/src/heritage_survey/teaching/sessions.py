"""What teaching either task is given, and what it gives back."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from heritage_core import ModelCard
from heritage_core.cache import cache_key
from heritage_core.model_card import package_versions
from heritage_encoders import EncoderLoader, JoinedEncoder
from heritage_eval.trust import Threshold
from heritage_eval.trust.bounds import least_evidence
from heritage_survey.describing import open_encoders
from heritage_survey.inventory import Inventory
from heritage_survey.sources import Sources, photo_folders
from heritage_survey.store import SurveyStore
from heritage_survey.teaching.lessons import Lesson
from heritage_survey.verdicts import Verdict


@dataclass(frozen=True)
class Taught:
    """`save` writes the lesson, with its encoder, as a model in an empty folder."""

    lesson: Lesson
    examples: int
    summary: list[str]
    save: Callable[[Path, JoinedEncoder, "Taught"], None]


@dataclass
class Session:
    """Photos and encoders are opened only if something needs them."""

    inventory: Inventory
    loader: EncoderLoader
    photos: str | os.PathLike[str] | None
    target_error: float
    show_progress: bool
    _encoders: dict[str, JoinedEncoder] = field(default_factory=dict)

    @property
    def store(self) -> SurveyStore:
        return self.inventory.store

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.inventory, self.photos)

    def photo_folders(self) -> list[Path]:
        """Where nothing may be written."""
        return photo_folders(self.store, self.photos)

    def encoder(self, task: str) -> JoinedEncoder:
        if task not in self._encoders:
            parts = self.store.note(f"{task} vectors")["encoders"]
            self._encoders[task] = open_encoders(parts, self.loader)
        return self._encoders[task]

    def group(self, digest: str) -> str:
        """What is held out together: a building, or a photo that lies in no folder."""
        return self.inventory.by_digest[digest].building or digest

    def by_photo(self, verdicts: Iterable[Verdict]) -> dict[str, list[Verdict]]:
        grouped = defaultdict(list)
        for verdict in verdicts:
            grouped[verdict.spot.digest].append(verdict)
        return dict(grouped)

    def card(self, taught: Taught) -> ModelCard:
        labels, families = taught.lesson.head.labels, self.store.terms("family")
        key = cache_key(self.inventory.log.verdicts())
        return ModelCard(
            task=taught.lesson.task,
            classes=labels,
            families=tuple(
                term for term in families.values() if any(x.family == term.id for x in labels)
            ),
            scores={"summary": taught.summary},
            training={"taught": True, "examples": taught.examples, "key": key},
            data_fingerprint=key,
            seed=0,
            versions=package_versions(("heritage-survey", "scikit-learn", "torch", "transformers")),
        )


def explain_acceptance(chosen: Threshold, groups: int, target: float) -> str:
    """What the verdicts that were drawn by lot, from so many buildings, have proved."""
    if chosen.score is not None:
        return (
            f"Scores from {chosen.score:.2f} are accepted: {chosen.errors} of {chosen.accepted} "
            f"were wrong, so at most {chosen.bound:.1%} are on new buildings, at 90% confidence."
        )
    text = (
        f"Nothing is accepted yet: an error within {target:.0%} needs right findings, drawn by "
        f"lot, from at least {least_evidence(target)} buildings, and these are from {groups}. "
        "To draw more, review in random order."
    )
    if chosen.local_score is not None:
        text += f" On these same buildings, scores from {chosen.local_score:.2f} are within it."
    return text
