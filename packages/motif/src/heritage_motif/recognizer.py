"""Labelling regions in one of two ways: with a dense model, or with classifiers of crops."""

import copy
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from numbers import Real
from typing import Any, Literal

from heritage_core import (
    ArrayCache,
    ClassifierChooser,
    CropClassifier,
    Finding,
    Findings,
    HasFamilies,
    Judge,
    Kind,
    Label,
    ModelCard,
    ModelError,
    Photo,
    PhotoError,
    PhotoSource,
    Pixels,
    Proposer,
    Reason,
    Region,
    SettingsError,
    StoredRegions,
    Term,
    load_photo,
)
from heritage_core.files import cache_key
from heritage_core.photos import resize_long_side
from heritage_core.protocols import classify_crops, fingerprint_of, labels_of
from heritage_core.runtime import choose_preset
from heritage_encoders import Encoder, EncoderLoader, HasEncoder, SiglipEncoder, several
from heritage_encoders.runtime import Weights
from heritage_motif.aggregation import aggregate
from heritage_motif.branches import apply_settings, decide, unlabelled, with_min_score
from heritage_motif.crops.classifiers import HeadClassifier
from heritage_motif.crops.cropping import crop_region
from heritage_motif.crops.zero_shot import (
    CROP_SIZE,
    TaxonomySource,
    ZeroShotMotifs,
    check_taxonomies,
)
from heritage_motif.dense.features import PATCHES, QUICK_PATCHES, TILES, FeatureExtractor
from heritage_motif.dense.motifs import DenseMotifs
from heritage_motif.describing import DenseDescriber, Describer
from heritage_motif.model_folder import MotifModel
from heritage_motif.region_features import RegionFeatures
from heritage_motif.settings import PAPER, PRESETS, MotifSettings
from heritage_motif.suppression import suppress_crops
from heritage_motif.vocabulary import TAXONOMIES

_BATCH = 16
_THUMBNAILS, _THUMBNAIL_SIDE = 10, 448
# Photos of several buildings share a taxonomy only if this share of them suit it.
_AGREEMENT = 0.9


class MotifRecognizer:
    """Finds and names components and motifs. With no classifier it uses the shipped starters.

    Args:
        classifier: A dense model, or a classifier of crops. Each label says which kind it is.
        components: The paper's second network. With it, `classifier` is the motif branch.
        settings: Or a name in `PRESETS`.
        dense: A dense model for whole photos, beside a `classifier` for close-ups.
        proposer: Says where `find` should look, and is run on the tiles of a large photo. A dense
            model proposes its own boxes as well, and the shipped starters need no others.
        taxonomy: For the starters: one or several, each a `Taxonomy`, a shipped one's name or a
            file. By default each photo gets the shipped one that suits it.
        device: For the starters: auto, cpu, cuda, cuda:N or mps.
        precision: For the starters: auto, fp32 or bf16.
        cache: For the starters: whether to keep features between runs, or an `ArrayCache`.

    Examples:
        >>> from heritage_core import FunctionClassifier
        >>> lotus = FunctionClassifier(lambda crops: [[0.9, 0.1]] * len(crops), ["lotus", "bat"])
        >>> found = MotifRecognizer(lotus).recognize("gatehouse.jpg", [(40, 40, 400, 300)])
        >>> [(finding.label, str(finding.status)) for finding in found.kept()]
        [('lotus', 'suggested')]
    """

    def __init__(
        self,
        classifier: CropClassifier | Judge | ClassifierChooser | DenseMotifs | None = None,
        *,
        components: CropClassifier | Judge | None = None,
        settings: MotifSettings | str = "default",
        dense: DenseMotifs | None = None,
        proposer: Proposer | None = None,
        taxonomy: TaxonomySource | Iterable[TaxonomySource] | None = None,
        device: str = "auto",
        precision: str = "auto",
        cache: ArrayCache | bool = False,
    ) -> None:
        if isinstance(classifier, str | os.PathLike):
            raise SettingsError(
                f"'{classifier}' is no classifier; open a model's folder with "
                "MotifRecognizer.load, or name a taxonomy with taxonomy="
            )
        self.settings, self.proposer = choose_preset(settings, PRESETS), proposer
        self._min_score: float | None = None
        compute: dict[str, Any] = {"device": device, "precision": precision, "cache": cache}
        if classifier or components or dense:
            if (taxonomy, device, precision, cache) != (None, "auto", "auto", False):
                raise SettingsError(
                    "taxonomy=, device=, precision= and cache= are for the shipped starters; "
                    "give them to the model that you pass in"
                )
        elif self.settings.classify:
            taxonomies = check_taxonomies(TAXONOMIES if taxonomy is None else taxonomy)
            if self.settings == PAPER:
                classifier = ZeroShotMotifs(taxonomies, SiglipEncoder(size=CROP_SIZE, **compute))
            else:
                features = FeatureExtractor.load(EncoderLoader(**compute))
                classifier = DenseMotifs.from_taxonomies(taxonomies, features)
        if isinstance(classifier, DenseMotifs):
            classifier, dense = None, classifier
        if dense and components:
            raise SettingsError("DenseMotifs finds components too; leave out components=")
        self.classifier: Any = classifier
        self.components: Any = components
        self.dense = dense
        self.card: ModelCard | None = None  # That of a trained model, for its evaluation.

    @classmethod
    def from_taxonomies(
        cls,
        taxonomies: TaxonomySource | Iterable[TaxonomySource] = TAXONOMIES,
        loader: EncoderLoader | None = None,
        *,
        method: Literal["dense", "quick", "crops"] = "dense",
        settings: MotifSettings | str = "default",
        starters: bool = True,
    ) -> "MotifRecognizer":
        """Make a recogniser that needs no training.

        Args:
            taxonomies: One or several, each a `Taxonomy`, a shipped one's name or a file.
            loader: Says where the encoders' weights are, and how they run. By default they keep
                nothing on disk.
            method: "dense" pools every region from one pass over the photo. "quick" does so with a
                small encoder, and finds less. "crops" matches each region's crop to the labels'
                descriptions with SigLIP, at 224 px.
            settings: `MotifSettings`, or "default" or "paper".
            starters: Whether the dense model uses the shipped starters, or descriptions alone.
        """
        if method == "crops":
            [encoder] = (loader or EncoderLoader(cache=False)).load("siglip-base@224").parts
            assert isinstance(encoder, SiglipEncoder)
            return cls(ZeroShotMotifs(taxonomies, encoder), settings=settings)
        if method not in ("dense", "quick"):
            raise SettingsError(f"unknown method '{method}'; use dense, quick or crops")
        resolution = (QUICK_PATCHES, 0) if method == "quick" else (PATCHES, TILES)
        features = FeatureExtractor.load(loader, *resolution)
        dense = DenseMotifs.from_taxonomies(taxonomies, features, starters=starters)
        return cls(dense, settings=settings)

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        device: str = "auto",
        precision: str = "auto",
        cache: ArrayCache | bool = False,
        encoder: Encoder | None = None,
        weights: Weights = None,
        proposer: Proposer | None = None,
    ) -> "MotifRecognizer":
        """Open a trained model, with the settings that it was trained for.

        An adapted starter needs the starters' encoders, which are downloaded once. Any other model
        needs no network.

        Args:
            folder: From `train_motifs`.
            device: auto, cpu, cuda, cuda:N or mps.
            precision: auto, fp32 or bf16.
            cache: Keep features between runs: True, False or an `ArrayCache`.
            encoder: The object that it was trained on, if that was no network.
            weights: For an adapted starter, local copies of its encoders by name.
            proposer: As for the class.
        """
        loader = EncoderLoader(
            weights=weights, device=device, precision=precision, cache=cache, custom_encoder=encoder
        )
        model = MotifModel.load(folder, loader)
        motifs, components = map(model.branches.get, ("motifs", "components"))
        recognizer = cls(
            motifs,
            components=components,
            settings=model.settings,
            dense=model.dense,
            proposer=proposer,
        )
        recognizer.card = model.card
        return recognizer

    @property
    def fingerprint(self) -> str:
        """A text that changes with its models and its settings."""
        models = [fingerprint_of(model) for model in (self.classifier, self.components)]
        models += [self.dense.fingerprint, str(self.settings.locate)] if self.dense else []
        if self.proposer and self.dense and self.dense.zooms:
            models.append(fingerprint_of(self.proposer))
        if self._min_score is not None:
            models.append(str(self._min_score))
        return f"motif:{cache_key(models, self.settings)[:16]}"

    @property
    def labels(self) -> tuple[Label, ...]:
        """Every class that a finding can have. One that falls back has a family's id instead."""
        models = (x for x in (self.components, self.classifier, self.dense) if x is not None)
        return tuple({label.id: label for model in models for label in labels_of(model)}.values())

    @property
    def families(self) -> tuple[Term, ...]:
        """The families' names, for a classifier that has a taxonomy."""
        model = self.dense or self.classifier or self.components
        return tuple(model.families) if isinstance(model, HasFamilies) else ()

    def find(self, photo: PhotoSource, min_score: float | None = None) -> Findings:
        """Return the components and motifs in a `photo`, the surest first.

        `min_score` replaces the model's own least score. Scores under 0.1 are never reported.
        Unlike `recognize`, it leaves out what is rejected.
        """
        photo = load_photo(photo)
        regions = self.proposer.propose(photo) if self.proposer else None
        found = self.with_min_score(min_score).recognize(photo, regions).kept()
        return Findings(sorted(found, key=lambda finding: -finding.score))

    def find_all(
        self, photos: Iterable[PhotoSource], min_score: float | None = None
    ) -> list[Findings]:
        """Return what `find` gives for each of the `photos`, with this `min_score`."""
        return [self.find(photo, min_score) for photo in several(photos)]

    def with_min_score(self, min_score: float | None) -> "MotifRecognizer":
        """Return a copy on the same models that keeps the findings from `min_score`, if given.

        Their labels and scores do not change with it.
        """
        if min_score is None:
            return self
        if not (isinstance(min_score, Real) and 0 <= min_score <= 1):
            raise SettingsError(f"the least score lies between 0 and 1, not {min_score!r}")
        twin = copy.copy(self)
        twin._min_score = min_score
        return twin

    def recognize(
        self,
        photo: PhotoSource,
        regions: Iterable[Region | Sequence[float]] | None = None,
        *,
        taxonomy: str | None = None,
    ) -> Findings:
        """Label the `regions`, or (x1, y1, x2, y2) boxes, of a `photo`, and those that it adds.

        Rejected findings are included, with their reasons. `Findings.kept` leaves them out.
        `taxonomy` is an id from `choose_taxonomy`. Without it, the photo alone decides.
        """
        photo, settings = load_photo(photo), self.settings
        frame = Region(photo.frame)
        given = [frame] if regions is None else regions
        chosen = [Region.of(region) for region in given]
        if self.dense and settings.classify:
            found, seen, features = self.examine(photo, [] if regions is None else chosen, taxonomy)
            assert features is not None
            best = self.dense.decoder.classify(seen, features, settings, self.fingerprint)
            boxes = {finding.box for finding in found}
            return found + (x for x in best if x.reason is Reason.BACKGROUND and x.box not in boxes)
        if settings.whole_frame and settings.classify and all(r.box != frame.box for r in chosen):
            chosen.append(frame)

        large_area = self._large_area(photo)
        if settings.classify:
            findings = list(self._classify(photo, chosen, proposed=regions is not None))
            findings = with_min_score(findings, self._min_score)
            if settings.merge:
                findings = suppress_crops(findings, settings)
            # Only now, or a family would not be merged with its own class's duplicate.
            findings = [finding.as_family() or finding for finding in findings]
        else:
            findings = list(unlabelled(chosen, large_area))
        if settings.aggregate:
            findings = aggregate(findings, large_area, settings.inside_share)
        return Findings(findings)

    @property
    def needs_proposer(self) -> bool:
        """Whether it should be given a proposer's regions, to find all that it can."""
        return not (self.dense and self.settings.classify) or self.dense.needs_proposer

    @property
    def has_taxonomies(self) -> bool:
        """Whether `choose_taxonomy` has a choice to make."""
        return bool(self.dense and self.dense.scenes)

    @staticmethod
    def sample_thumbnails(photos: Sequence[PhotoSource]) -> list[Photo]:
        """Shrink up to ten of the `photos`, evenly spaced. Unreadable ones are left out."""
        count, thumbnails = min(len(photos), _THUMBNAILS), []
        for number in range(count):
            with suppress(PhotoError):
                pixels = load_photo(photos[number * len(photos) // count]).pixels
                thumbnails.append(Photo(resize_long_side(pixels, _THUMBNAIL_SIDE)))
        return thumbnails

    def choose_taxonomy(
        self, photos: Sequence[PhotoSource], *, one_building: bool = True
    ) -> str | None:
        """Return the id of the taxonomy that suits a building, from a sample of its `photos`.

        It is None if there is no choice to make, or if photos that need not be of `one_building`
        disagree.
        """
        scenes = self.dense.scenes if self.dense else None
        if not (scenes and (thumbnails := self.sample_thumbnails(photos))):
            return None
        table = scenes.classify(thumbnails)
        best = int(table.mean(0).argmax())
        is_agreed = one_building or (table.argmax(1) == best).mean() >= _AGREEMENT
        return scenes.labels[best].id if is_agreed else None

    def examine(
        self, photo: Photo, proposals: Sequence[Region], taxonomy: str | None = None
    ) -> tuple[Findings, list[Region], RegionFeatures | None]:
        """Recognise a photo, and also return what a survey stores for teaching and searching.

        Args:
            photo: The whole photo.
            proposals: A proposer's regions.
            taxonomy: As for `recognize`.

        Returns:
            The findings; the proposals, followed by a dense model's own regions; and that model's
            features for each. A classifier of crops gives None, and leaves them to `describer`.
            Regions that a dense model takes for background get no finding.
        """
        settings = self.settings
        if not (self.dense and settings.classify):
            return self.recognize(photo, proposals), list(proposals), None
        # Stored regions are those of whole photos, and say nothing of a tile.
        for_tiles = None if isinstance(self.proposer, StoredRegions) else self.proposer
        regions, features = self.dense.examine(photo, proposals, settings, taxonomy, for_tiles)
        found = self.dense.decoder.decode(regions, features, settings, self.fingerprint)
        found = with_min_score(found, self._min_score)
        if settings.aggregate:
            found = aggregate(found, self._large_area(photo), settings.inside_share)
        return Findings(found), regions, features

    @property
    def describer(self) -> Describer | DenseDescriber | None:
        """What computes region features as this recogniser does. None if it has no encoder."""
        if self.dense and self.settings.classify:
            return DenseDescriber(self.dense, self.settings)
        model = self.classifier or self.components
        return Describer(model.encoder, self.settings) if isinstance(model, HasEncoder) else None

    def predict(self, picture: PhotoSource) -> Finding:
        """Give the whole of a close-up `picture` its best label, even if that is rejected.

        A dense model that was trained on boxes or taught uses its head. A shipped starter
        classifies the picture as it does the crop of a motif.
        """
        if not self.settings.classify:
            raise SettingsError("the classifier is switched off in these settings")
        photo = load_photo(picture)
        frame = [Region(photo.frame)]
        if self.dense and (features := self._dense_close_up(photo)):
            found = self.dense.decoder.classify(frame, features, self.settings, self.fingerprint)
        else:
            found = self._classify(photo, frame, proposed=False)
        return max(found, key=lambda f: (f.reason is None, f.reason != Reason.BACKGROUND, f.score))

    classify = predict

    def top_labels(self, picture: PhotoSource, count: int = 3) -> list[tuple[str, float]]:
        """Return the `count` likeliest labels of a close-up `picture` with their scores."""
        if count < 1:
            raise SettingsError(f"count is at least 1, not {count}")
        photo, scored = load_photo(picture), list[tuple[str, float]]()
        if self.dense and (features := self._dense_close_up(photo)):
            row = self.dense.decoder.name_probabilities(features)[0].tolist()
            scored += zip((label.id for label in self.dense.labels), row, strict=True)
        for model in () if scored else (self.components, self._motif_classifier(photo)):
            if isinstance(model, CropClassifier):
                row = classify_crops(model, [photo.pixels])[0].tolist()
                scored += zip((label.id for label in model.labels), row, strict=True)
        if not scored:  # A model that only judges gives one label.
            scored = [((best := self.predict(photo)).label, best.score)]
        return sorted(scored, key=lambda pair: -pair[1])[:count]

    def _dense_close_up(self, photo: Photo) -> RegionFeatures | None:
        """Return the features of a close-up's frame, if a trained dense head should label it."""
        if self.dense and self.dense.is_trained and not self.classifier:
            return self.dense.describer_for(photo, [])[1]([Region(photo.frame)])
        return None

    def _motif_classifier(self, photo: Photo) -> Any:
        """Return the classifier for the crops of a `photo`, apart from the components' own."""
        if self.dense and not self.classifier:
            detector = self.dense.detector_for(photo)
            return detector.namer or detector.words
        chooses = isinstance(self.classifier, ClassifierChooser)
        return self.classifier.for_photo(photo) if chooses else self.classifier

    def predict_all(self, pictures: Iterable[PhotoSource]) -> list[Finding]:
        """What `predict` gives for each of the `pictures`. A trained model runs them in batches."""
        photos, found = map(load_photo, several(pictures)), list[Finding]()
        model = self.classifier
        if not (isinstance(model, HeadClassifier) and self.settings.classify) or self.components:
            return [self.predict(photo) for photo in photos]
        while batch := list(islice(photos, _BATCH)):
            # A close-up is judged by its crop alone, so any photo can stand for them all.
            frames, crops = [Region(x.frame) for x in batch], [x.pixels for x in batch]
            found += self._judge(model, None, batch[0], frames, crops, proposed=False)
        return found

    def _large_area(self, photo: Photo) -> float:
        """Return the area from which a component in this `photo` needs a motif inside it."""
        share = self.settings.large_share
        return math.inf if share is None else share * photo.frame.area

    def _classify(
        self, photo: Photo, regions: list[Region], *, proposed: bool
    ) -> Iterator[Finding]:
        """Crop the `regions`, and yield each branch's finding for each."""
        crops = [crop_region(photo, region, self.settings) for region in regions]
        motifs = self._motif_classifier(photo)
        for classifier, branch in ((self.components, Kind.COMPONENT), (motifs, None)):
            if classifier is None or not regions:
                continue
            found = self._judge(classifier, branch, photo, regions, crops, proposed=proposed)
            if branch is None and self.components is not None:
                found = (finding for finding in found if finding.kind is not Kind.COMPONENT)
            yield from found

    def _judge(
        self,
        classifier: CropClassifier | Judge,
        branch: Kind | None,
        photo: Photo,
        regions: list[Region],
        crops: list[Pixels],
        *,
        proposed: bool,
    ) -> Iterator[Finding]:
        """Label `crops` with one classifier: by its own statuses, or by fixed thresholds."""
        if isinstance(classifier, Judge):
            judged = list(classifier.judge(photo, regions, crops, proposed=proposed))
            if [isinstance(f, Finding) and f.box for f in judged] != [r.box for r in regions]:
                name = fingerprint_of(classifier)
                raise ModelError(f"{name}: judge must give one Finding for each region")
            return apply_settings(judged, self.settings, floors=proposed)
        table, model = classify_crops(classifier, crops), fingerprint_of(classifier)
        return decide(regions, table, classifier.labels, self.settings, model=model, branch=branch)
