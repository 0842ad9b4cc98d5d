"""The two branches over any regions and any crop classifiers."""

import math
from collections.abc import Iterable, Iterator, Sequence

from heritage_core import (
    Box,
    CropClassifier,
    Finding,
    Findings,
    Kind,
    Label,
    Photo,
    PhotoSource,
    Region,
    SettingsError,
    Term,
    load_photo,
)
from heritage_core.cache import cache_key
from heritage_core.protocols import classify_crops, fingerprint_of
from heritage_core.settings import choose_preset
from heritage_motif.aggregation import aggregate
from heritage_motif.branches import decide, unlabelled
from heritage_motif.crops import crop_region
from heritage_motif.duplicates import merge_nested
from heritage_motif.settings import PRESETS, MotifSettings
from heritage_motif.zero_shot import ZeroShotMotifs


class MotifRecognizer:
    """Labels regions as components and motifs. With no classifier it is zero-shot.

    One `classifier` serves both branches: each of its labels says which kind it is. Give
    `components` as well for the paper's two networks; then `classifier` is the motif branch.
    """

    def __init__(
        self,
        classifier: CropClassifier | ZeroShotMotifs | None = None,
        *,
        components: CropClassifier | None = None,
        settings: MotifSettings | str = "default",
    ) -> None:
        self.settings = choose_preset(settings, PRESETS)
        if classifier is None and components is None and self.settings.classify:
            classifier = ZeroShotMotifs()
        self.classifier, self.components = classifier, components

    @property
    def fingerprint(self) -> str:
        models = [fingerprint_of(model) for model in (self.classifier, self.components)]
        return f"motif:{cache_key(models, self.settings)[:16]}"

    @property
    def labels(self) -> tuple[Label, ...]:
        """Every label that a finding can have."""
        models = (model for model in (self.components, self.classifier) if model is not None)
        return tuple(label for model in models for label in model.labels)

    @property
    def families(self) -> tuple[Term, ...]:
        """The families' names, for a classifier that has a taxonomy."""
        return tuple(getattr(self.classifier, "families", ()))

    def recognize(
        self, photo: PhotoSource, regions: Iterable[Region | Sequence[float]] | None = None
    ) -> Findings:
        """Findings for regions or (x1, y1, x2, y2) boxes; without any, for the whole frame.

        Rejected findings are included, with their reasons. `Findings.kept` leaves them out.
        """
        photo, settings = load_photo(photo), self.settings
        frame = Region(photo.frame)
        given = [frame] if regions is None else regions
        chosen = [r if isinstance(r, Region) else Region(Box(*r)) for r in given]
        if settings.whole_frame and settings.classify and all(r.box != frame.box for r in chosen):
            chosen.append(frame)

        share = settings.large_share
        large_area = math.inf if share is None else share * frame.area
        if settings.classify:
            findings = list(self._classify(photo, chosen))
            if settings.merge:
                findings = merge_nested(findings, settings.inside_share, settings.duplicate_share)
        else:
            findings = list(unlabelled(chosen, large_area))
        if settings.aggregate:
            findings = aggregate(findings, large_area, settings.inside_share)
        return Findings(findings)

    def classify(self, picture: PhotoSource) -> Finding:
        """The best label for the whole of a close-up: a kept one, if either branch has one."""
        if not self.settings.classify:
            raise SettingsError("the classifier is switched off in these settings")
        photo = load_photo(picture)
        findings = list(self._classify(photo, [Region(photo.frame)]))
        return max(findings, key=lambda finding: (finding.reason is None, finding.score))

    def _classify(self, photo: Photo, regions: list[Region]) -> Iterator[Finding]:
        crops = [crop_region(photo, region, self.settings) for region in regions]
        motifs = self.classifier
        if isinstance(motifs, ZeroShotMotifs):
            motifs = motifs.for_photo(photo)
        for classifier, branch in ((self.components, Kind.COMPONENT), (motifs, None)):
            if classifier is None:
                continue
            table, model = classify_crops(classifier, crops), fingerprint_of(classifier)
            findings = decide(
                regions, table, classifier.labels, self.settings, model=model, branch=branch
            )
            if branch is None and self.components is not None:
                findings = (finding for finding in findings if finding.kind is not Kind.COMPONENT)
            yield from findings
