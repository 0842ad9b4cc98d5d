"""Findings from any regions, by dense features or by any crop classifiers."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from heritage_core import (
    ArrayCache,
    CropClassifier,
    Finding,
    Findings,
    Kind,
    Label,
    Photo,
    PhotoSource,
    Reason,
    Region,
    SettingsError,
    Term,
    load_photo,
)
from heritage_core.cache import cache_key
from heritage_core.folders import PathLike
from heritage_core.protocols import classify_crops, fingerprint_of
from heritage_core.settings import choose_preset
from heritage_encoders import EncoderLoader, Vectors
from heritage_motif.aggregation import aggregate
from heritage_motif.branches import decide, trusted, unlabelled
from heritage_motif.classifiers import TrustedClassifier
from heritage_motif.crops import crop_region
from heritage_motif.dense.motifs import DenseMotifs
from heritage_motif.dense.scenes import glance_at
from heritage_motif.duplicates import merge_nested
from heritage_motif.model_folder import MotifModel
from heritage_motif.settings import PAPER, PRESETS, MotifSettings
from heritage_motif.zero_shot import ZeroShotMotifs


class MotifRecognizer:
    """Labels regions as components and motifs. With no classifier it uses the shipped starters.

    One `classifier` serves both branches: each of its labels says which kind it is. Give
    `components` as well for the paper's two networks; then `classifier` is the motif branch.
    `dense` serves whole photos, and leaves only close-ups to a classifier of crops.
    """

    def __init__(
        self,
        classifier: CropClassifier | ZeroShotMotifs | DenseMotifs | None = None,
        *,
        components: CropClassifier | None = None,
        settings: MotifSettings | str = "default",
        dense: DenseMotifs | None = None,
    ) -> None:
        self.settings = choose_preset(settings, PRESETS)
        if not (classifier or components or dense) and self.settings.classify:
            classifier = (
                ZeroShotMotifs() if self.settings == PAPER else DenseMotifs.from_taxonomies()
            )
        if isinstance(classifier, DenseMotifs):
            classifier, dense = None, classifier
        if dense and components:
            raise SettingsError("DenseMotifs finds components too; leave out components=")
        self.classifier: CropClassifier | ZeroShotMotifs | None = classifier
        self.components, self.dense = components, dense

    @classmethod
    def load(
        cls,
        folder: str | os.PathLike[str],
        *,
        device: str = "auto",
        precision: str = "auto",
        cache: ArrayCache | bool = True,
    ) -> "MotifRecognizer":
        """A trained model, with the settings that it was trained for. It needs no network."""
        model = MotifModel.load(
            folder, EncoderLoader(device=device, precision=precision, cache=cache)
        )
        motifs, components = map(model.branches.get, ("motifs", "components"))
        return cls(motifs, components=components, settings=model.settings, dense=model.dense)

    @property
    def fingerprint(self) -> str:
        models = [fingerprint_of(model) for model in (self.classifier, self.components)]
        models += [self.dense.fingerprint, str(self.settings.locate)] if self.dense else []
        return f"motif:{cache_key(models, self.settings)[:16]}"

    @property
    def labels(self) -> tuple[Label, ...]:
        """Every class that a finding can have. One that falls back has a family's id instead."""
        models = (x for x in (self.components, self.classifier, self.dense) if x is not None)
        return tuple(dict.fromkeys(label for model in models for label in model.labels))

    @property
    def families(self) -> tuple[Term, ...]:
        """The families' names, for a classifier that has a taxonomy."""
        return tuple(getattr(self.dense or self.classifier or self.components, "families", ()))

    def recognize(
        self,
        photo: PhotoSource,
        regions: Iterable[Region | Sequence[float]] | None = None,
        *,
        taxonomy: str | None = None,
    ) -> Findings:
        """Findings for regions or (x1, y1, x2, y2) boxes; without any, for the whole frame.

        Rejected findings are included, with their reasons. `Findings.kept` leaves them out.
        `taxonomy` is from `choose_taxonomy`; without it, the photo's own looks decide.
        """
        photo, settings = load_photo(photo), self.settings
        frame = Region(photo.frame)
        given = [frame] if regions is None else regions
        chosen = [Region.of(region) for region in given]
        if self.dense and settings.classify and (regions is not None or not self.classifier):
            proposals = [] if regions is None else chosen
            seen, vectors = self.dense.examine(photo, proposals, settings, taxonomy)
            nothing = self.dense.decoder.background(seen, vectors, self.fingerprint)
            return self.decode(photo, seen, vectors) + nothing
        if settings.whole_frame and settings.classify and all(r.box != frame.box for r in chosen):
            chosen.append(frame)

        large_area = self._large_area(photo)
        if settings.classify:
            pairs = list(self._classify(photo, chosen, proposed=regions is not None))
            findings = [finding for finding, _ in pairs]
            if settings.merge:
                findings = merge_nested(findings, settings)
            # Only now, or a family would not be merged with its own class's duplicate.
            families = {id(finding): family for finding, family in pairs if family}
            findings = [families.get(id(finding), finding) for finding in findings]
        else:
            findings = list(unlabelled(chosen, large_area))
        if settings.aggregate:
            findings = aggregate(findings, large_area, settings.inside_share)
        return Findings(findings)

    def choose_taxonomy(
        self, paths: Sequence[PathLike], *, one_building: bool = True
    ) -> str | None:
        """The id of the taxonomy for a building's photos, from a few of them.

        It is None if there is no choice to make, or if photos that need not be of `one_building`
        disagree.
        """
        if not (self.dense and self.dense.scenes):
            return None
        return self.dense.choose_taxonomy(glance_at(paths), one_building=one_building)

    def decode(self, photo: Photo, regions: Sequence[Region], vectors: Vectors) -> Findings:
        """The findings and near misses among the regions that `DenseMotifs.examine` gave."""
        assert self.dense is not None
        boxes, settings = np.array([region.box for region in regions]), self.settings
        found = self.dense.decoder.decode(regions, boxes, vectors, settings, self.fingerprint)
        if settings.aggregate:
            found = aggregate(found, self._large_area(photo), settings.inside_share)
        return Findings(found)

    def classify(self, picture: PhotoSource) -> Finding:
        """The best class for the whole of a close-up: a kept one, if either branch has one."""
        return self.classify_with_family(picture)[0]

    def classify_with_family(self, picture: PhotoSource) -> tuple[Finding, Finding | None]:
        """The same, and its family as a finding if only that is accepted."""
        if not self.settings.classify:
            raise SettingsError("the classifier is switched off in these settings")
        photo = load_photo(picture)
        pairs = self._classify(photo, [Region(photo.frame)], proposed=False)
        return max(
            pairs, key=lambda p: (p[0].reason is None, p[0].reason != Reason.BACKGROUND, p[0].score)
        )

    def _large_area(self, photo: Photo) -> float:
        share = self.settings.large_share
        return math.inf if share is None else share * photo.frame.area

    def _classify(
        self, photo: Photo, regions: list[Region], *, proposed: bool
    ) -> Iterator[tuple[Finding, Finding | None]]:
        crops = [crop_region(photo, region, self.settings) for region in regions]
        motifs = self.classifier or (self.dense.for_photo(photo) if self.dense else None)
        if isinstance(motifs, ZeroShotMotifs):
            motifs = motifs.for_photo(photo)
        for classifier, branch in ((self.components, Kind.COMPONENT), (motifs, None)):
            if classifier is None or not regions:
                continue
            model = fingerprint_of(classifier)
            if isinstance(classifier, TrustedClassifier):
                judgements = classifier.judge(photo, regions, crops, proposed=proposed)
                pairs = trusted(regions, judgements, self.settings, model)
            else:
                table, labels = classify_crops(classifier, crops), classifier.labels
                found = decide(regions, table, labels, self.settings, model=model, branch=branch)
                pairs = ((finding, None) for finding in found)
            if branch is None and self.components is not None:
                pairs = (pair for pair in pairs if pair[0].kind is not Kind.COMPONENT)
            yield from pairs
