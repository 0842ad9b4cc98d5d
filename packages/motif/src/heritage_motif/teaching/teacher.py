"""The one learner that teaches both dense models and classifiers of crops."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from heritage_core import Findings, Label, ModelCard, ModelError, Photo, Region
from heritage_core.arrays import Record, under, unit_vectors
from heritage_encoders import JoinedEncoder, Vectors
from heritage_eval.trust import TrustRecord
from heritage_motif.correction import weighted_l2_normalise
from heritage_motif.crops.classifiers import TaughtClassifier
from heritage_motif.decoding import Decoder
from heritage_motif.dense.features import FeatureExtractor
from heritage_motif.dense.motifs import DenseMotifs
from heritage_motif.describing import Describer
from heritage_motif.model_folder import MotifModel
from heritage_motif.region_features import RegionFeatures
from heritage_motif.settings import MotifSettings
from heritage_motif.teaching.fitting import Example, distil, fit_correction, with_labels
from heritage_motif.teaching.taught import TaughtMotifs, with_run_logits
from heritage_motif.teaching.threshold import prove_threshold


@dataclass(frozen=True)
class MotifTeacher:
    """Reads the region features that a survey stored, and learns from verdicts on them.

    Attributes:
        recipe: The `recipe` of the `RegionDescriber` that made the features.
        record: Its `record`: a dense model, or None for features of crops.
        labels: The survey's components and motifs, those that people added included.
        open_encoder: Loads the describer's encoder. Only drawn boxes and saving need it.
    """

    recipe: Mapping[str, Any]
    record: Record | None
    labels: Sequence[Label]
    open_encoder: Callable[[], JoinedEncoder]

    def split(self, matrix: np.ndarray) -> RegionFeatures:
        """Return the features that a survey stored as one `matrix`."""
        label_count = self.record[0]["decoder"]["stored"] if self.record else 0
        return RegionFeatures.from_matrix(matrix, slice(*self.recipe["look"]), label_count)

    def with_logits(
        self, features: RegionFeatures, regions: Sequence[Region], findings: Callable[[], Findings]
    ) -> RegionFeatures:
        """Complete the `features` of crops with logits, from the run's `findings` on `regions`."""
        if self.record:
            return features
        return with_run_logits(features, regions, findings(), self.labels)

    def describe(
        self,
        photo: Photo,
        proposals: Sequence[Region],
        drawn: Sequence[Region],
        taxonomy: str | None,
    ) -> RegionFeatures:
        """Run the encoders for `drawn` regions of a `photo` with `proposals` and a `taxonomy`."""
        if self.record is None:
            return Describer(self.open_encoder(), self._settings).describe(photo, drawn)
        return self._dense.describer_for(photo, proposals, taxonomy)[1](drawn)

    def similarity_vectors(self, features: RegionFeatures, mean: Vectors) -> Vectors:
        """Return unit vectors whose dot products say how alike two of a survey's regions look.

        A dense model's `features` are centred on `mean`, that of the survey's regions.
        """
        if self.record is None:
            return unit_vectors(features.search)
        return np.asarray(weighted_l2_normalise(features.features - mean))

    def teach(
        self, examples: Sequence[Example], unjudged: Sequence[Example], target_error: float
    ) -> tuple[TaughtMotifs, TrustRecord, Callable[[ModelCard, Path], None]]:
        """Fit a correction to the verdicts, and prove a threshold on held-out ones.

        Args:
            examples: The regions that verdicts are about. Their features have logits.
            unjudged: A sample of other regions, which keeps the rest of the survey as it was.
            target_error: The share of accepted labels that may be wrong on the average building.

        Returns:
            What relabels the survey; the record of what was proved; and a function that writes
            the model, with a card, in an empty folder.
        """
        settings, trained = self._settings, set[str]()
        if self.record:
            about, arrays = self.record
            base = Decoder.from_record(about["decoder"], under("decoder", arrays))
            trained = {x for d in about["detectors"] if d["learnt"] for x in d["learnt"]["labels"]}
        else:
            base = Decoder(tuple(self.labels), len(self.labels), of_crops=True)
            # A crop classifier's thresholds are for its softmax, and not for corrected scores.
            usual = {"component_threshold": 0.4, "motif_threshold": 0.4, "large_share": None}
            settings = replace(settings, fall_back=False, **usual)  # type: ignore[arg-type]
        named = {name for example in examples for name in (example.label, example.was)}
        start = with_labels(base, [label for label in self.labels if label.id in named])
        if not (taught := frozenset(name for name in start.columns if name in named)):
            raise ModelError("no verdict names a component or a motif; confirm or label some")
        fit = partial(fit_correction, start, unjudged=unjudged, trained=trained)
        gate, record = prove_threshold(start, examples, fit, target_error)
        decoder = replace(fit(examples), gate=gate, base=base, taught=taught)

        def save(card: ModelCard, folder: Path) -> None:
            if self.record:
                dense = replace(self._dense, decoder=decoder, families=card.families)
                MotifModel(card, {}, settings, dense).save(folder)
            else:
                encoder = self.open_encoder()
                sample = RegionFeatures.concatenate(x.features for x in (*examples, *unjudged))
                classifier = TaughtClassifier(encoder=encoder, decoder=distil(decoder, sample))
                MotifModel(card, {"motifs": classifier}, settings).save(folder)

        return TaughtMotifs(decoder, settings), record, save

    @cached_property
    def _settings(self) -> MotifSettings:
        return MotifSettings(**self.recipe["settings"])

    @cached_property
    def _dense(self) -> DenseMotifs:
        assert self.record is not None
        return DenseMotifs.from_record(*self.record, FeatureExtractor.of(self.open_encoder()))
