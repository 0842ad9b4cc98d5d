"""The dense model: two encoders, a detector for each taxonomy, and a decoder."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Self

import msgspec
from array_api_compat import array_namespace

from heritage_core import Label, Photo, Proposer, Region, SettingsError, Term
from heritage_core.arrays import Arrays, Record, prefixed, under
from heritage_core.files import cache_key
from heritage_encoders import ZeroShotClassifier
from heritage_motif.crops.zero_shot import TaxonomySource, check_taxonomies, scene_labels
from heritage_motif.decoding import Decoder
from heritage_motif.dense.arrays import arrays_of
from heritage_motif.dense.features import FeatureExtractor
from heritage_motif.dense.layout import LEAST_LOGIT
from heritage_motif.dense.refinement import OTHER_LABELS_PENALTY, joined_rows, voted_boxes
from heritage_motif.dense.starter_files import PROPOSALS, read_starter
from heritage_motif.dense.zooming import SIGLIP_TILES, Examined, examine_with_tiles
from heritage_motif.region_features import RegionFeatures
from heritage_motif.settings import DEFAULT, MotifSettings
from heritage_motif.vocabulary import TAXONOMIES

# These modules import torch, which teaching and `--help` must not load.
if TYPE_CHECKING:
    from heritage_motif.dense.candidates import Candidates, ProposalNetwork
    from heritage_motif.dense.detector import Detector
    from heritage_motif.dense.photo_features import PhotoFeatures
    from heritage_motif.dense.projection import Projection

# The budget of motifs that are cropped to be named, for each tile that SigLIP sees.
_CROPS_PER_TILE = 4 / 3
# The greatest ratio of width to height at which a box can be one piece of a row.
_WIDEST_PIECE = 1.6


@dataclass(frozen=True, eq=False)
class DenseMotifs:
    """Finds ornament from one pass over a whole photo. Give it to `MotifRecognizer`.

    Make one with `from_taxonomies`.

    Attributes:
        features: The encoders.
        projection: The PCA from their feature maps to one narrow grid.
        detectors: One for each taxonomy.
        decoder: Turns region features into findings.
        families: The labels' parents.
        scenes: A zero-shot classifier of whole photos, which chooses among several detectors.
        network: Proposes boxes, and tightens the locators'. Models of format 2 have none.
        needs_proposer: Whether it should also be given a proposer's regions, because it was
            calibrated with them or has no locator.
    """

    features: FeatureExtractor
    projection: "Projection" = field(repr=False)
    detectors: "tuple[Detector, ...]" = field(repr=False)
    decoder: Decoder = field(repr=False)
    families: tuple[Term, ...] = field(default=(), repr=False)
    scenes: ZeroShotClassifier | None = field(default=None, repr=False)
    network: "ProposalNetwork | None" = field(default=None, repr=False)
    needs_proposer: bool = True

    @classmethod
    def from_taxonomies(
        cls,
        taxonomies: TaxonomySource | Iterable[TaxonomySource] = TAXONOMIES,
        features: FeatureExtractor | None = None,
        *,
        starters: bool = True,
    ) -> Self:
        """Make a model with no training.

        Args:
            taxonomies: One or several, each a `Taxonomy`, a shipped one's name or a file.
            features: By default, the encoders that the starters were trained on.
            starters: A shipped starter serves each taxonomy that extends its own, or has most of
                its labels. Other labels, and all without this, are scored by their descriptions.
        """
        from heritage_motif.dense.candidates import ProposalNetwork
        from heritage_motif.dense.detector import Detector, DetectorWeights
        from heritage_motif.dense.projection import Projection

        chosen, features = check_taxonomies(taxonomies), features or FeatureExtractor.load()
        detectors = tuple(
            Detector(
                taxonomy.id,
                ZeroShotClassifier(taxonomy, features.siglip),
                DetectorWeights.starter_for(taxonomy) if starters else None,
            )
            for taxonomy in chosen
        )
        return cls(
            features,
            Projection.shipped(with_student=not features.tiles),
            detectors,
            decoder_for(detectors),
            tuple(family for taxonomy in chosen for family in taxonomy.families),
            ZeroShotClassifier(scene_labels(chosen), features.siglip) if len(chosen) > 1 else None,
            ProposalNetwork.from_arrays(read_starter(PROPOSALS)[1]),
            needs_proposer=not all(detector.weights for detector in detectors),
        )

    @property
    def labels(self) -> tuple[Label, ...]:
        """Every class that a finding can have."""
        return self.decoder.labels

    @property
    def is_trained(self) -> bool:
        """Whether a user's boxes or verdicts went into it."""
        return not self.is_from_starters or self.decoder.correction is not None

    @property
    def is_from_starters(self) -> bool:
        """Whether all of its networks are shipped ones. Only those carry a credit."""
        return all(x.weights.credit for x in self.detectors if x.weights)

    @property
    def zooms(self) -> bool:
        """Whether it examines tiles of large photos."""
        return any(x.weights and x.weights.refines for x in self.detectors)

    @property
    def crop_count(self) -> int:
        """The most regions of one view that are cropped for a closer look."""
        return round(_CROPS_PER_TILE * self.features.tiles)

    @cached_property
    def fingerprint(self) -> str:
        """A text that changes whenever a result could."""
        about, arrays = self.to_record()
        digests = [sha256(x.tobytes()).hexdigest() for n, x in arrays.items() if "text" not in n]
        return f"dense:{cache_key(self.features.fingerprint, _without_names(about), digests)[:16]}"

    def detector_for(self, photo: Photo, taxonomy: str | None = None) -> "Detector":
        """Return the detector with this `taxonomy` id, or else the one that suits the `photo`."""
        if not taxonomy:
            return self.detectors[self.scenes.classify([photo]).argmax() if self.scenes else 0]
        by_name = {detector.name: detector for detector in self.detectors}
        if taxonomy not in by_name:
            raise SettingsError(f"unknown taxonomy '{taxonomy}'; use {', '.join(by_name)}")
        return by_name[taxonomy]

    def candidates(self, detector: "Detector", maps: "PhotoFeatures") -> "Candidates":
        """Find the boxes that one of its detectors adds in a photo with these feature `maps`."""
        from heritage_motif.dense.candidates import Candidates

        locator = detector.weights.locator if detector.weights else None
        return Candidates.find(maps, locator, self.network)

    def describer_for(
        self, photo: Photo, proposals: Sequence[Region], taxonomy: str | None = None
    ) -> tuple[list[Region], Callable[..., RegionFeatures]]:
        """Run the encoders and the locator over a photo, once.

        Args:
            photo: The whole photo.
            proposals: A proposer's regions in it, if any.
            taxonomy: The id of the one to use. By default the photo decides.

        Returns:
            The regions that the model adds to the proposals, and a function that pools the
            features and logits of any regions of this photo. With `crop=False` it crops no motif.
        """
        from heritage_motif.dense.photo_features import PhotoFeatures

        detector = self.detector_for(photo, taxonomy)
        maps = PhotoFeatures.extract(photo, proposals, self.features, self.projection)
        found = self.candidates(detector, maps)

        def describe(regions: Sequence[Region], crop: bool = True) -> RegionFeatures:
            for region in regions:
                photo.crop(region.box)  # It refuses a box that lies outside the photo.
            count = self.crop_count if crop else 0
            features = detector.describe(photo, found.maps, found.located, regions, count)
            return self.widened(detector, features)

        return found.regions(photo.frame), describe

    def widened(self, detector: "Detector", features: RegionFeatures) -> RegionFeatures:
        """Lay the logits in one `detector`'s `features` out in the decoder's columns."""
        xp = array_namespace(features.logits)
        columns = {label.id: column for column, label in enumerate(detector.labels)}
        sources = [columns.get(label.id, -1) for label in self.labels[: self.decoder.stored]]
        logits = features.logits[:, sources].clip(LEAST_LOGIT, 9.0)
        return replace(features, logits=xp.where(xp.asarray(sources) >= 0, logits, LEAST_LOGIT))

    def examine(
        self,
        photo: Photo,
        proposals: Sequence[Region],
        settings: MotifSettings = DEFAULT,
        taxonomy: str | None = None,
        proposer: Proposer | None = None,
    ) -> tuple[list[Region], RegionFeatures]:
        """Gather every candidate region of a photo, with its features.

        Args:
            photo: The whole photo.
            proposals: A proposer's regions in it.
            settings: They say which regions are added.
            taxonomy: The id of the one to use. By default the photo decides.
            proposer: Proposes more regions in the tiles of a large photo.

        Returns:
            The proposals; then the whole frame, the model's own boxes, refined boxes and the
            regions of tiles; and a row of features for each.
        """
        detector, untaught = self.detector_for(photo, taxonomy), decoder_for(self.detectors)
        refines = bool(detector.weights and detector.weights.refines and settings.locate)
        decode = partial(untaught.decode, settings=settings, model="")

        def examine_view(model: Self, view: Photo, proposed: Sequence[Region]) -> Examined:
            candidates, describe = model.describer_for(view, proposed, detector.name)
            regions = list(proposed)
            if (settings.whole_frame or not regions) and all(r.box != view.frame for r in regions):
                regions.append(Region(view.frame))
            regions += candidates if settings.locate else []
            features = describe(regions)
            found = decode(regions, features) if settings.merge else []
            # A wide box is a row already, and the one beside it is usually another eave's.
            widest = _WIDEST_PIECE if refines else math.inf
            pieces = [f for f in found if not f.reason and f.box.width < widest * f.box.height]
            refined = list(joined_rows(pieces, sorted(untaught.runs)))
            if refines:
                refined += voted_boxes(found, regions, features.logits, untaught)
            if not refined:
                return regions, features
            added = [Region(entry.box, score=0) for entry in refined]
            described = describe(added, crop=False)
            for logits, entry in zip(described.logits, refined, strict=True):
                if refines:
                    logits -= OTHER_LABELS_PENALTY
                logits[untaught.columns[entry.label]] = entry.logit
            return regions + added, RegionFeatures.concatenate([features, described])

        def examine_tile(tile: Photo) -> Examined:
            proposed = [*map(Region.of, proposer.propose(tile) if proposer else ())]
            coarser = replace(self.features, tiles=min(self.features.tiles, SIGLIP_TILES))
            return examine_view(replace(self, features=coarser), tile, proposed)

        whole = examine_view(self, photo, proposals)
        return examine_with_tiles(photo, whole, examine_tile, decode) if refines else whole

    def to_record(self) -> Record:
        """Return all but the encoders as JSON values and arrays, text embeddings included.

        Fingerprints hash this record, so its keys and their order must not change.
        """
        decoder, arrays = self.decoder.to_record()
        arrays = prefixed("decoder", arrays) | prefixed("projection", arrays_of(self.projection))
        about: dict[str, Any] = {
            "patches": self.features.patches,
            "tiles": self.features.tiles,
            "decoder": decoder,
            "families": [asdict(family) for family in self.families],
            "scenes": self.scenes and [asdict(label) for label in self.scenes.labels],
            "detectors": [],
        }
        arrays |= {"scenes.text": self.scenes.text_vectors} if self.scenes else {}
        if self.network:
            about["needs_proposer"] = self.needs_proposer
            arrays |= prefixed("network", arrays_of(self.network))
        for number, detector in enumerate(self.detectors):
            details, weights = detector.weights.to_record() if detector.weights else (None, {})
            labels = [asdict(label) for label in detector.words.labels]
            about["detectors"].append({"name": detector.name, "labels": labels, "learnt": details})
            arrays |= prefixed(str(number), {**weights, "text": detector.words.text_vectors})
        return about, arrays

    @classmethod
    def from_record(
        cls, about: Mapping[str, Any], arrays: Arrays, features: FeatureExtractor
    ) -> Self:
        """Rebuild a model on `features`, from the `about` and `arrays` that `to_record` gave."""
        from heritage_motif.dense.candidates import ProposalNetwork
        from heritage_motif.dense.detector import Detector, DetectorWeights
        from heritage_motif.dense.projection import Projection

        def zero_shot(entries: Iterable[dict[str, Any]], name: str) -> ZeroShotClassifier:
            labels, texts = msgspec.convert(entries, list[Label]), arrays[f"{name}.text"]
            return ZeroShotClassifier(labels, features.siglip, text_vectors=texts)

        network = under("network", arrays)
        detectors = tuple(
            Detector(
                entry["name"],
                zero_shot(entry["labels"], str(number)),
                entry["learnt"]
                and DetectorWeights.from_record(entry["learnt"], under(str(number), arrays)),
            )
            for number, entry in enumerate(about["detectors"])
        )
        return cls(
            replace(features, patches=about["patches"], tiles=about["tiles"]),
            Projection.from_arrays(under("projection", arrays)),
            detectors,
            Decoder.from_record(about["decoder"], under("decoder", arrays)),
            tuple(Term(**entry) for entry in about["families"]),
            about["scenes"] and zero_shot(about["scenes"], "scenes"),
            ProposalNetwork.from_arrays(network) if network else None,
            about.get("needs_proposer", True),
        )


def decoder_for(detectors: "Sequence[Detector]") -> Decoder:
    """Make a decoder that accepts nothing, over the labels of all the `detectors`."""
    labels = {label.id: label for detector in detectors for label in detector.labels}
    runs = frozenset(run for x in detectors if x.weights for run in x.weights.runs if run in labels)
    return Decoder(tuple(labels.values()), len(labels), runs)


def _without_names(value: Any) -> Any:
    """Drop labels' translations from a record. They matter only where there is no description."""
    if isinstance(value, dict):
        unused = ("names", "uri", "families") if value.get("descriptions", True) else ("uri",)
        return {key: _without_names(x) for key, x in value.items() if key not in unused}
    return [_without_names(x) for x in value] if isinstance(value, list | tuple) else value
