"""The models that a survey runs on each photo."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from heritage_candidates import SamProposer
from heritage_core import (
    Finder,
    Finding,
    Findings,
    ModelError,
    Photo,
    PhotoSource,
    Proposer,
    Region,
    StoredRegions,
    Taxonomy,
    Term,
    load_photo,
)
from heritage_core.protocols import fingerprint_of
from heritage_core.settings import choose_preset
from heritage_encoders import EncoderLoader, SiglipEncoder, TextImageEncoder
from heritage_encoders.joined import Weights
from heritage_motif import TAXONOMIES, DenseMotifs, MotifRecognizer
from heritage_motif.dense.features import PATCHES, TILES
from heritage_motif.untrained import untrained_model
from heritage_motif.zero_shot import NATIVE_SIZE, check_taxonomies
from heritage_survey.describing import DenseDescriber, Describer, RecentArrays, recipe_of
from heritage_survey.extras import has_extra, require_extra
from heritage_survey.region_sets import RegionSet
from heritage_survey.results import Profile, Result
from heritage_survey.timing import Stopwatch

logger = logging.getLogger(__name__)

FINDER_SEPARATOR = " | "


class Recognizer(Protocol):
    def recognize(self, photo: Photo, regions: Sequence[Region]) -> Sequence[Finding]: ...


@dataclass(frozen=True)
class Preset:
    """The other packages' presets, and how closely the recogniser looks.

    With a `crop_size`, SigLIP sees each region at that side. Without, the dense model sees the
    whole photo as about so many `patches` and `tiles`.
    """

    proposals: str
    motifs: str
    crop_size: int | None = None
    patches: int = PATCHES
    tiles: int = TILES


PRESETS = {
    "default": Preset("default", "default"),
    "paper": Preset("paper", "paper", crop_size=NATIVE_SIZE),
    "quick": Preset("quick", "default", patches=900, tiles=2),
}


@dataclass(frozen=True)
class Pipeline:
    """Regions from `proposer` go to `recognizer`. Each of `finders` sees the whole photo.

    A model with `labels` and `families` lends their names to the report. `describer` makes the
    vectors for teaching and searching: by default those of the recogniser, if it is one of ours.
    """

    proposer: Proposer
    recognizer: Recognizer
    finders: Sequence[Finder] = ()
    describer: Describer | DenseDescriber | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "describer", self.describer or Describer.like(self.recognizer))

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
        starters: bool = True,
        traditions: bool = True,
        tile: int | None = None,
        sam_weights: str | os.PathLike[str] | None = None,
        encoder_weights: Weights = None,
        device: str = "auto",
        precision: str = "auto",
        cache: bool = True,
    ) -> "Pipeline":
        """SAM's proposals, or `proposer`'s, labelled by a starter, by words or by a trained model.

        With `traditions`, and the style extra, each photo's building tradition is suggested too.
        """
        chosen, vocabularies = choose_preset(preset, PRESETS), check_taxonomies(taxonomies)
        compute: dict[str, Any] = {"device": device, "precision": precision}
        encoding: dict[str, Any] = compute | {"cache": cache or RecentArrays()}
        # A mistaken model is named before SAM is downloaded.
        finders = _trained_finders(damage_model, style_model, compute, encoding)
        if motif_model is not None:
            recognizer = MotifRecognizer.load(motif_model, **encoding)
        proposer = proposer or SamProposer(
            chosen.proposals, tile=tile, weights=sam_weights, cache=cache, **compute
        )
        siglip = None
        if motif_model is None:
            model = untrained_model(
                vocabularies,
                EncoderLoader(weights=encoder_weights, **encoding),
                crop_size=chosen.crop_size,
                starters=starters,
                patches=chosen.patches,
                tiles=chosen.tiles,
            )
            recognizer = MotifRecognizer(model, settings=chosen.motifs)
            siglip = model.features.siglip if isinstance(model, DenseMotifs) else model.encoder
        if traditions and has_extra("style"):
            finders += _traditions(siglip, encoding)
        return cls(proposer, recognizer, finders)

    @property
    def settings(self) -> dict[str, str]:
        """Each stage's fingerprint."""
        return {
            "proposals": fingerprint_of(self.proposer),
            "labels": fingerprint_of(self.recognizer),
            "vectors": self.describer.fingerprint if self.describer else "none",
            "finders": FINDER_SEPARATOR.join(map(fingerprint_of, self.finders)),
        }

    def profile(self) -> Profile:
        recipes = {"motif": self.describer.recipe if self.describer else None}
        if mapper := self._mapper():
            about = {"classes": [x.id for x in mapper.labels], "undamaged": mapper.undamaged}
            side = {"training_side": mapper.card.preprocessing["training_side"]}
            recipes["damage"] = recipe_of(mapper.backbone) | about | side
        dense = self.recognizer.dense if isinstance(self.recognizer, MotifRecognizer) else None
        return Profile(
            self.settings,
            self._terms("labels"),
            self._terms("families"),
            recipes,
            dense.to_record() if dense and self._dense_recognizer() else None,
            bool(dense and dense.scenes),
            self.proposer.keys() if isinstance(self.proposer, StoredRegions) else {},
        )

    def choose_taxonomy(self, photos: Sequence[Photo], one_building: bool) -> str | None:
        """As `DenseMotifs.choose_taxonomy`, or None for a recogniser that has no choice."""
        dense = self.recognizer.dense if isinstance(self.recognizer, MotifRecognizer) else None
        return dense.choose_taxonomy(photos, one_building=one_building) if dense else None

    def find(self, photo: PhotoSource) -> Findings:
        """Everything that the models find in one photo, what they reject included."""
        return self.process(load_photo(photo)).findings

    def process(
        self, photo: Photo, regions: Sequence[Region] | None = None, taxonomy: str | None = None
    ) -> Result:
        """All that a survey stores for a photo. Given `regions`, the proposer does not run."""
        stopwatch, tiles, mapper = Stopwatch(), None, self._mapper()
        with stopwatch("propose"):
            if regions is None:
                regions = [Region.of(region) for region in self.proposer.propose(photo)]
        with stopwatch("label"):
            findings, described = self._recognize(photo, regions, taxonomy)
            for finder in self.finders:
                if id(finder) == id(mapper):
                    damage, tile_set = mapper.map_with_tiles(photo)
                    findings, tiles = findings + damage.findings(), tile_set.to_bytes()
                else:
                    findings += finder.find(photo)
        return Result(findings, described, tiles, stopwatch.seconds)

    def _recognize(
        self, photo: Photo, proposed: Sequence[Region], taxonomy: str | None
    ) -> tuple[Findings, RegionSet]:
        vectors, coarse = None, 0
        if (own := self._dense_recognizer()) and own.dense:
            regions, vectors = own.dense.examine(photo, proposed, own.settings, taxonomy)
            found, coarse = own.decode(photo, regions, vectors), len(own.dense.projection.mean_look)
        else:
            chosen = {"taxonomy": taxonomy} if taxonomy else {}
            found = Findings(self.recognizer.recognize(photo, proposed, **chosen))
            known = {region.box for region in proposed}
            regions = [*proposed, *{f.box: f.region for f in found if f.box not in known}.values()]
            if self.describer and regions:
                vectors = self.describer.describe(photo, regions)
        # Where two branches label one region, one that keeps it counts.
        said = {f.box: "" for f in found} | {f.box: f.label for f in found.kept()}
        first_labels = [said.get(region.box) for region in regions]
        return found, RegionSet(regions, len(proposed), first_labels, vectors, coarse)

    def _dense_recognizer(self) -> MotifRecognizer | None:
        """The recogniser, if its one look at a photo also gives the vectors."""
        own, describer = self.recognizer, self.describer
        if isinstance(describer, DenseDescriber) and isinstance(own, MotifRecognizer):
            return own if own.dense is describer.dense else None
        return None

    def _mapper(self) -> Any:
        return next((x for x in self.finders if hasattr(x, "map_with_tiles")), None)

    def _terms(self, attribute: str) -> list[Term]:
        models = (self.recognizer, *self.finders)
        return [term for model in models for term in getattr(model, attribute, ())]


def _trained_finders(
    damage_model: str | os.PathLike[str] | None,
    style_model: str | os.PathLike[str] | None,
    compute: dict[str, Any],
    encoding: dict[str, Any],
) -> list[Finder]:
    finders: list[Finder] = []
    if damage_model is not None:
        require_extra("damage", "a damage model")
        from heritage_damage import DamageModel

        finders.append(DamageModel.load(damage_model, **encoding))
    if style_model is not None:
        require_extra("style", "a style model")
        from heritage_style import StyleDetector

        finders.append(StyleDetector.load(style_model, **compute))
    return finders


def _traditions(siglip: TextImageEncoder | None, encoding: dict[str, Any]) -> list[Finder]:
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
