"""Training a dense model on photos with boxes. `train` and the shipped starters both use it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from heritage_core import Kind, Label, Region, Sample
from heritage_core.runtime import progress
from heritage_encoders import Vectors
from heritage_eval.trust import TrustRecord
from heritage_learn.training import deal_folds
from heritage_motif.crops.cropping import crop_region
from heritage_motif.decoding import UNNAMED
from heritage_motif.dense.candidates import Candidates
from heritage_motif.dense.detector import (
    CROPS,
    Detector,
    DetectorWeights,
    are_motifs,
    outputs_for,
    with_unnamed,
)
from heritage_motif.dense.features import PATCHES
from heritage_motif.dense.head import gather_evidence
from heritage_motif.dense.locator import Locator
from heritage_motif.dense.motifs import DenseMotifs, decoder_for
from heritage_motif.dense.photo_features import PhotoFeatures
from heritage_motif.dense.vectors import FRAME
from heritage_motif.dense.words import zero_shot_pooled
from heritage_motif.training.close_ups import Role, training_pictures
from heritage_motif.training.dense_calibration import HeldOut, certify_decoder, fit_platt_scaling
from heritage_motif.training.locating import Truth, fit_locator
from heritage_motif.training.naming import fit_naming
from heritage_motif.training.region_head import RegionExamples, fit_region_head

_FOLDS = 3
# Steps grow with the square root of the number of views, since a few views need more passes each.
_STEPS, _LEAST_STEPS, _MOST_STEPS = 422, 200, 12_000
# The share of those steps that a fold's locator gets.
_FOLD_EFFORT = 0.5
# A label comes in rows if this many of its boxes, and most of them, are crowd boxes.
_LEAST_RUNS = 10
# The loss weight of extra photos, and what an extra group counts for in a label's support.
_EXTRA_WEIGHT, _EXTRA_SUPPORT = 0.5, 0.15
_MAX_CROPS_A_LABEL = 60


@dataclass(frozen=True, eq=False)
class View:
    """A labelled photo, or a close-up cut from it, with its feature `maps` and true boxes."""

    sample: Sample
    maps: PhotoFeatures
    truth: Truth
    role: Role


@dataclass(frozen=True, kw_only=True)
class DenseTrainer:
    """Trains a locator, a region head and a namer on frozen features, and calibrates them.

    Attributes:
        untrained: A model with one detector, which has the labels and no weights yet.
        folder: Keeps checkpoints, so that training resumes after a kill.
        target_error: The share of accepted labels that may be wrong on the average building.
        seed: For the close-ups and the networks.
        show_progress: Show bars on standard error.
    """

    untrained: DenseMotifs
    folder: Path
    target_error: float = 0.05
    seed: int = 0
    show_progress: bool = False

    @property
    def detector(self) -> Detector:
        """The detector that is to be trained."""
        return self.untrained.detectors[0]

    def train(
        self,
        samples: Sequence[Sample],
        proposals: Mapping[str, Sequence[Region]],
        extra: Sequence[Sample] = (),
    ) -> tuple[DenseMotifs, TrustRecord, list[HeldOut]]:
        """Train, and calibrate on out-of-fold predictions.

        Args:
            samples: Photos with boxes and groups.
            proposals: A proposer's regions for any of them, by name.
            extra: More pictures with boxes, such as synthetic ones. They count for less, and are
                never scored.

        Returns:
            The model, the record of its calibration, and its out-of-fold predictions.
        """
        support = _groups_by_label(samples)
        support.update({x: _EXTRA_SUPPORT * n for x, n in _groups_by_label(extra).items()})
        labels = self.detector.labels
        if sum(x.kind is Kind.MOTIF and x.id in support for x in labels) > 1:
            labels, support[UNNAMED.id] = with_unnamed(labels), max(support.values())
        trained = tuple(label.id for label in labels if label.id in support)
        views = list(self._views(samples, proposals, extra, labels))
        outputs, folds = outputs_for(labels, trained), _folds(views)
        crops = self._motif_crops([*samples, *extra]) if UNNAMED in labels else []

        # The head must learn how far to trust the locator on photos that the locator never saw.
        locators, examples = {}, {}
        for fold in np.unique(folds):
            rest = [views[n] for n in np.flatnonzero(folds != fold)] or views
            locators[fold] = self._locator(f"fold-{fold}", rest, outputs, _FOLD_EFFORT)
            for n in np.flatnonzero(folds == fold).tolist():
                examples[n] = self._examples(views[n], locators[fold], labels, outputs)

        def model(rows: Sequence[int], locator: Locator) -> DenseMotifs:
            """Fit the head and the namer on the views in these `rows`."""
            with torch.random.fork_rng([]):
                torch.manual_seed(self.seed)
                head = fit_region_head(
                    [examples[n] for n in rows],
                    torch.tensor([support[label] for label in trained]),
                    outputs,
                    are_motifs(labels),
                )
            names, naming = {views[n].sample.name for n in rows}, None
            if named := [(vector, label) for name, label, vector in crops if name in names]:
                vectors, motifs = zip(*named, strict=True)
                naming = fit_naming(self.detector.words, np.stack(vectors), motifs)
            weights = DetectorWeights(
                trained,
                _runs(samples),
                reads_scores=True,
                locator=locator,
                head=head,
                naming=naming,
                refines=True,
            )
            detectors = (replace(self.detector, weights=weights),)
            return replace(
                self.untrained,
                detectors=detectors,
                decoder=decoder_for(detectors),
                needs_proposer=bool(proposals),
            )

        held_out = []
        for fold, locator in locators.items():
            # Without its proposals, a photo lacks most of the regions that a survey must reject.
            whole = [
                views[n].sample for n in np.flatnonzero(folds == fold) if views[n].role == "whole"
            ]
            if scored := [sample for sample in whole if not proposals or sample.name in proposals]:
                dense = model(np.flatnonzero(folds != fold).tolist() or [*examples], locator)
                for sample in progress(scored, show=self.show_progress):
                    regions, features = dense.examine(sample.load(), proposals.get(sample.name, ()))
                    held_out.append(HeldOut(sample, regions, features.without_search()))

        dense = model([*examples], self._locator("all", views, outputs, 1))
        scaling, weights = fit_platt_scaling(dense.decoder, held_out), dense.detectors[0].weights
        assert weights is not None
        weights.head.scaling = torch.tensor(scaling, dtype=torch.float32)
        held_out = [photo.scaled(*scaling) for photo in held_out]
        decoder, record = certify_decoder(
            dense.decoder, held_out, self.target_error, bool(proposals)
        )
        return replace(dense, decoder=decoder), record, held_out

    def _views(
        self,
        samples: Sequence[Sample],
        proposals: Mapping[str, Sequence[Region]],
        extra: Sequence[Sample],
        labels: Sequence[Label],
    ) -> Iterator[View]:
        """Run the encoders over each picture, and over one random close-up of each sample."""
        features, projection = self.untrained.features, self.untrained.projection
        pictures = training_pictures(samples, extra, proposals, self.seed)
        for number, shown in enumerate(progress(pictures, show=self.show_progress)):
            maps = PhotoFeatures.extract(shown.photo, shown.proposals, features, projection)
            # The tokens are large and are seldom read again, so they wait on disk.
            path = self.folder / f"tokens-{number}.npy"
            np.save(path, np.asarray(maps.tokens))
            yield View(
                shown.sample, replace(maps, tokens=path), Truth.of(shown, labels), shown.role
            )

    def _motif_crops(self, samples: Sequence[Sample]) -> list[tuple[str, str, Vectors]]:
        """Return the photo's name, the label and the embedding of some crops of each motif."""
        motifs = {label.id for label in self.detector.labels if label.kind is Kind.MOTIF}
        counts, crops = Counter[str](), []
        for sample in progress(samples, show=self.show_progress):
            boxes = [x for x in sample.annotations if x.label in motifs]
            boxes = [x for x in boxes if counts[x.label] < _MAX_CROPS_A_LABEL]
            counts.update(box.label for box in boxes)
            if boxes:
                photo = sample.load()
                pixels = [crop_region(photo, Region(box.box), CROPS) for box in boxes]
                embedded = zip(boxes, self.detector.words.encoder.embed(pixels), strict=True)
                crops += [(sample.name, box.label, vector) for box, vector in embedded]
        return crops

    def _locator(self, name: str, views: Sequence[View], outputs: Tensor, effort: float) -> Locator:
        """Train a locator for the share `effort` of the usual steps, or resume the one so named."""
        photos = [(view.maps.grid, view.truth.renumbered(outputs)) for view in views]
        usual = _STEPS * len(views) ** 0.5 * min(self.untrained.features.patches / PATCHES, 1)
        steps = int(effort * np.clip(usual, _LEAST_STEPS, _MOST_STEPS))
        checkpoint = self.folder / f"locator-{name}.pt"
        return fit_locator(photos, steps, self.seed, checkpoint, self.show_progress)

    def _examples(
        self, view: View, locator: Locator, labels: Sequence[Label], outputs: Tensor
    ) -> RegionExamples:
        """Make the head's examples from the boxes that a survey would score in a view."""
        found = Candidates.find(view.maps, locator, self.untrained.network)
        maps, located = found.maps, found.located
        assert located is not None
        boxes = torch.cat([FRAME, view.maps.proposals.boxes, found.boxes])
        embeddings = maps.embeddings(boxes)
        zero_shot = zero_shot_pooled(self.detector.words, embeddings, maps.mean_embedding, labels)
        evidence = gather_evidence(zero_shot, located.evidence(boxes), outputs)
        weight = _EXTRA_WEIGHT if view.role == "extra" else 1
        return RegionExamples.of(boxes, maps.head_features(boxes), evidence, view.truth, weight)


def _groups_by_label(samples: Sequence[Sample]) -> Counter[str]:
    """Count the groups that have a box of each label."""
    return Counter(label for label, _ in {(x, s.group) for s in samples for x in s.labels})


def _folds(views: Sequence[View]) -> np.ndarray:
    """Give each view a fold: by group or, where all photos are of one group, by photo."""
    is_one_group = len({view.sample.group for view in views}) < 2
    groups = [view.sample.name if is_one_group else view.sample.group for view in views]
    # Class 0 stands for the view itself, so that one without boxes is dealt too.
    pairs = [(x + 1, n) for n, view in enumerate(views) for x in (-1, *view.truth.labels.tolist())]
    folds = deal_folds([x for x, _ in pairs], [groups[n] for _, n in pairs], folds=_FOLDS)
    return folds[[label == 0 for label, _ in pairs]]


def _runs(samples: Sequence[Sample]) -> tuple[str, ...]:
    """Return the labels of things that come in rows."""
    counts = Counter((a.label, a.crowd) for sample in samples for a in sample.annotations)
    crowds = {label: count for (label, is_crowd), count in counts.items() if is_crowd}
    return tuple(sorted(x for x, n in crowds.items() if n >= _LEAST_RUNS and n > counts[x, False]))
