"""The models that a survey runs on each photo."""

import json
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from heritage_candidates import SamProposer
from heritage_core import (
    Finder,
    Findings,
    HasFamilies,
    Labelled,
    ModelCard,
    ModelError,
    Photo,
    PhotoSource,
    Proposer,
    Recognizer,
    Region,
    SettingsError,
    StoredRegions,
    Taxonomy,
    load_photo,
)
from heritage_core.protocols import fingerprint_of, labels_of
from heritage_core.runtime import RecentArrays, choose_preset
from heritage_encoders import EncoderLoader, SiglipEncoder, TextImageEncoder
from heritage_encoders.runtime import Weights
from heritage_motif import TAXONOMIES, MotifRecognizer, check_taxonomies
from heritage_motif.describing import RegionDescriber, RegionFeatures
from heritage_survey.extras import has_extra, require_extra
from heritage_survey.run.protocols import Examiner, StoredProposer
from heritage_survey.run.timing import Stopwatch
from heritage_survey.store.embeddings import StoredEmbeddings
from heritage_survey.store.results import Profile, Result

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preset:
    """A survey preset.

    Attributes:
        proposals: The name of SAM's preset, for a recogniser that needs a proposer.
        motifs: The name of the recogniser's preset.
        method: How regions are labelled, as for `MotifRecognizer.from_taxonomies`.
    """

    proposals: str
    motifs: str
    method: Literal["dense", "quick", "crops"] = "dense"


PRESETS = {
    "default": Preset("default", "default"),
    "paper": Preset("paper", "paper", method="crops"),
    "quick": Preset("quick", "default", method="quick"),
}


@dataclass(frozen=True)
class Pipeline:
    """Regions from `proposer` go to `recognizer`. Each of `finders` sees the whole photo.

    With `finders` alone, such as a damage model or your own detector, leave the first two out.
    A model with `labels` and `families` lends their names to the report. `describer` makes the
    vectors for teaching and searching: by default those of the recogniser, if it is an `Examiner`.
    """

    proposer: Proposer | None = None
    recognizer: Recognizer | None = None
    finders: Sequence[Finder] = ()
    describer: RegionDescriber | None = None
    is_thread_safe: bool = field(default=False, init=False)
    """Whether a survey may give it several photos at once. `from_preset` knows that of ours."""

    def __post_init__(self) -> None:
        if isinstance(self.finders, Finder):
            object.__setattr__(self, "finders", (self.finders,))
        for given, protocol, advice in (
            ([self.proposer], Proposer, "wrap a function in FunctionProposer"),
            ([self.recognizer], Recognizer, "wrap a classifier in MotifRecognizer"),
            (self.finders, Finder, "it needs find(photo)"),
            ([self.describer], RegionDescriber, "wrap an encoder in Describer"),
        ):
            if odd := [x for x in given if x is not None and not isinstance(x, protocol)]:
                raise SettingsError(f"{type(odd[0]).__name__} is no {protocol.__name__}; {advice}")
        if self.recognizer is None and not self.finders:
            raise SettingsError("a pipeline needs a recognizer or a finder; give it one")
        if self.recognizer is None and self.proposer is not None:
            raise SettingsError("nothing would label the proposer's regions; add a recognizer")
        if self.describer is None and isinstance(self.recognizer, Examiner):
            object.__setattr__(self, "describer", self.recognizer.describer)

    @classmethod
    def from_preset(
        cls,
        preset: str = "default",
        *,
        taxonomies: Iterable[Taxonomy | str | os.PathLike[str]] = TAXONOMIES,
        proposer: Proposer | None = None,
        motif_model: str | os.PathLike[str] | None = None,
        damage_model: str | os.PathLike[str] | None = None,
        style_model: str | os.PathLike[str] | None = None,
        ornament: bool = True,
        starters: bool = True,
        traditions: bool = True,
        tile: int | None = None,
        sam_weights: str | os.PathLike[str] | None = None,
        encoder_weights: Weights = None,
        device: str = "auto",
        precision: str = "auto",
        cache: bool = True,
    ) -> "Pipeline":
        """Put together the toolkit's own models.

        Args:
            preset: "default", "quick" or "paper".
            taxonomies: Those whose labels are given, when there is no `motif_model`.
            proposer: Gives regions to label. By default the starters propose their own, and
                SAM serves other models.
            motif_model: A folder from `heritage-motif train`, instead of the starters.
            damage_model: A folder from `heritage-damage train`, or "cracks" for the starter.
            style_model: A folder from `heritage-style train`.
            ornament: False runs only the damage and style models, and downloads nothing.
            starters: False labels by the taxonomies' words alone.
            traditions: With the style extra, also suggest each photo's building tradition.
            tile: SAM proposes regions too, in the photo and in tiles of this many pixels a side.
            sam_weights: A local checkpoint.
            encoder_weights: Local copies of the encoders, by name.
            device: "auto", "cpu", "cuda", "cuda:N" or "mps".
            precision: "auto", "fp32" or "bf16".
            cache: False keeps nothing in the user's cache.
        """
        chosen, vocabularies = choose_preset(preset, PRESETS), check_taxonomies(taxonomies)
        compute: dict[str, Any] = {"device": device, "precision": precision}
        encoding: dict[str, Any] = compute | {"cache": cache or RecentArrays()}
        # A mistaken model is named before SAM is downloaded.
        finders = _trained_finders(damage_model, style_model, compute, encoding)
        if not ornament:
            if proposer or motif_model or tile or sam_weights or not finders:
                raise SettingsError(
                    "a survey without ornament takes a damage model, a style model or both, "
                    "and no regions, tiles, SAM weights or motif model"
                )
            return cls(finders=finders)._thread_safe(True)
        is_ours = proposer is None or isinstance(proposer, StoredRegions)
        if motif_model is not None:
            recognizer, siglip = (
                MotifRecognizer.load(motif_model, weights=encoder_weights, **encoding),
                None,
            )
        else:
            recognizer = MotifRecognizer.from_taxonomies(
                vocabularies,
                EncoderLoader(weights=encoder_weights, **encoding),
                method=chosen.method,
                settings=chosen.motifs,
                starters=starters,
            )
            dense = recognizer.dense
            siglip = dense.features.siglip if dense else recognizer.classifier.encoder
        if proposer is None and (tile or recognizer.needs_proposer):
            proposer = SamProposer(
                chosen.proposals, tile=tile, weights=sam_weights, cache=cache, **compute
            )
        if isinstance(proposer, SamProposer) and not tile:
            recognizer.proposer = proposer  # For the tiles of large photos.
        if traditions and has_extra("style"):
            finders += _traditions(siglip, encoding)
        return cls(proposer, recognizer, finders)._thread_safe(is_ours)

    @property
    def settings(self) -> dict[str, str]:
        """Each stage's fingerprint."""
        return {
            "proposals": "none" if self.proposer is None else fingerprint_of(self.proposer),
            "labels": "none" if self.recognizer is None else fingerprint_of(self.recognizer),
            "vectors": self.describer.fingerprint if self.describer else "none",
            "finders": json.dumps([*map(fingerprint_of, self.finders)]) if self.finders else "",
        }

    def profile(self) -> Profile:
        """What a survey stores about these models."""
        models: list[object] = [self.recognizer, *self.finders]
        sound = [x.undamaged for x in self.finders if hasattr(x, "undamaged")]
        return Profile(
            self.settings,
            [
                label
                for model in models
                if isinstance(model, Labelled)
                for label in labels_of(model)
            ],
            [term for model in models if isinstance(model, HasFamilies) for term in model.families],
            self.describer.recipe if self.describer else None,
            self.describer.record if self.describer else None,
            isinstance(self.recognizer, Examiner) and self.recognizer.has_taxonomies,
            self.proposer.keys() if isinstance(self.proposer, StoredProposer) else {},
            {"undamaged": sorted(set().union(*sound))} if sound else None,
        )

    def find(self, photo: PhotoSource) -> Findings:
        """Everything that the models find in one photo, what they reject included."""
        return self.process(load_photo(photo)).findings

    def process(
        self, photo: Photo, regions: Sequence[Region] | None = None, taxonomy: str | None = None
    ) -> Result:
        """Compute all that a survey stores for a `photo`.

        Given `regions`, the proposer does not run. `taxonomy` is the id of its building's.
        """
        stopwatch = Stopwatch()
        with stopwatch("propose"):
            if regions is None:
                proposed = () if self.proposer is None else self.proposer.propose(photo)
                regions = [Region.of(region) for region in proposed]
        with stopwatch("label"):
            findings, described = self._recognize(photo, regions, taxonomy)
            for finder in self.finders:
                findings += finder.find(photo)
        return Result(findings, described, stopwatch.seconds)

    def _recognize(
        self, photo: Photo, proposed: Sequence[Region], taxonomy: str | None
    ) -> tuple[Findings, StoredEmbeddings]:
        """Label the `proposed` regions, and gather every region with its features."""
        recognizer, describer, features = self.recognizer, self.describer, None
        if isinstance(recognizer, Examiner):
            found, regions, features = recognizer.examine(photo, proposed, taxonomy)
        else:
            found = Findings(recognizer.recognize(photo, proposed) if recognizer else ())
            regions = list(proposed)
        known = {region.box for region in regions}
        if features is None:
            regions = [*regions, *{f.box: f.region for f in found if f.box not in known}.values()]
        if features is None or getattr(recognizer, "describer", None) != describer:
            features = describer.describe(photo, regions) if describer and regions else None
        vectors = features.to_matrix() if isinstance(features, RegionFeatures) else features
        coarse = describer.search_only if describer else 0
        # Where two branches label one region, one that keeps it counts.
        labels = {f.box: "" for f in found} | {f.box: f.label for f in found.kept()}
        first_labels = [labels.get(region.box) for region in regions]
        return found, StoredEmbeddings(regions, len(proposed), first_labels, vectors, coarse)

    def _thread_safe(self, is_safe: bool) -> "Pipeline":
        # Not an argument, so that a copy made with other models does not inherit it.
        object.__setattr__(self, "is_thread_safe", is_safe)
        return self


def is_crack_starter(model: str | os.PathLike[str]) -> bool:
    """Whether a damage `model` names the starter, and not a model in a folder of that name."""
    return os.fspath(model) == "cracks" and not Path(model, ModelCard.FILE_NAME).exists()


def _trained_finders(
    damage_model: str | os.PathLike[str] | None,
    style_model: str | os.PathLike[str] | None,
    compute: dict[str, Any],
    encoding: dict[str, Any],
) -> list[Finder]:
    """Load the damage and style models in these folders."""
    finders: list[Finder] = []
    if damage_model is not None:
        require_extra("damage", "a damage model")
        from heritage_damage import DamageModel

        if is_crack_starter(damage_model):
            finders.append(DamageModel(**compute))
        else:
            finders.append(DamageModel.load(damage_model, **encoding))
    if style_model is not None:
        require_extra("style", "a style model")
        from heritage_style import StyleDetector

        finders.append(StyleDetector.load(style_model, **compute))
    return finders


def _traditions(siglip: TextImageEncoder | None, encoding: dict[str, Any]) -> list[Finder]:
    """Make the classifier of building traditions, on the recogniser's SigLIP if it has one."""
    from heritage_style import TraditionClassifier

    try:
        encoder = (
            siglip.at_native_size()
            if isinstance(siglip, SiglipEncoder)
            else SiglipEncoder(**encoding)
        )
    except ModelError as error:  # A trained model must work offline, with or without SigLIP.
        logger.warning("Traditions are not suggested: %s", str(error).partition(";")[0])
        return []
    return [TraditionClassifier(encoder=encoder)]
