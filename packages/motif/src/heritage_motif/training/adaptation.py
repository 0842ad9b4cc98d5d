"""Adapting a shipped starter to a user's boxes or crops. Boxes use the learner of teaching."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from heritage_core import Kind, Label, Photo, Region, Sample, Taxonomy, Term, box_iou
from heritage_core.runtime import progress
from heritage_eval.trust import TrustRecord
from heritage_learn.training import deal_folds
from heritage_motif.decoding import Decoder
from heritage_motif.dense.detector import DetectorWeights
from heritage_motif.dense.features import FeatureExtractor
from heritage_motif.dense.motifs import DenseMotifs, decoder_for
from heritage_motif.teaching.fitting import Example, fit_correction
from heritage_motif.training.dense_calibration import HeldOut, certify_decoder
from heritage_motif.training.naming import fit_naming
from heritage_motif.vocabulary import TAXONOMIES

_FOLDS = 3
# About the most regions to learn from. A label with fewer boxes than `_RARE` keeps them all.
_MAX_EXAMPLES, _RARE = 40_000, 30


def shipped_base(labels: Sequence[Label], given: Taxonomy | None) -> Taxonomy | None:
    """Return the taxonomy under which a starter can be adapted, or None if there is none.

    That is the `given` one if it is or extends a shipped one. With none given, it is the shipped
    one that knows all of a dataset's `labels`.
    """
    if given:
        return given if (given.base or given.id) in TAXONOMIES else None
    named = [label.id for label in labels if not label.background]
    shipped = map(Taxonomy.load, TAXONOMIES)
    return next((x for x in shipped if named and all(map(x.find_label, named))), None)


def starter_with_labels(
    taxonomy: Taxonomy,
    labels: Sequence[Label],
    families: Sequence[Term],
    features: FeatureExtractor,
) -> DenseMotifs:
    """Load the starter of a `taxonomy` on these `features`, with a dataset's labels among its own.

    Each of the `labels` replaces its namesake, so that findings keep the dataset's spelling. Their
    `families` are added too.
    """
    merged = {label.id: label for label in taxonomy.labels}
    for label in (label for label in labels if not label.background):
        namesake = taxonomy.find_label(label.id)
        is_free = namesake and merged[namesake.id] is namesake
        # The leading space keeps a new label's key apart from the shipped ids, which it may share.
        merged[namesake.id if namesake and is_free else f" {label.id}"] = label
    extended = replace(
        taxonomy,
        labels=tuple({label.id: label for label in merged.values()}.values()),
        families=tuple({family.id: family for family in (*families, *taxonomy.families)}.values()),
        base=taxonomy.base or taxonomy.id,
    )
    starter = DenseMotifs.from_taxonomies(extended, features)
    [detector] = starter.detectors
    assert detector.weights is not None

    def respelt(ids: Sequence[str]) -> tuple[str, ...]:
        return tuple(merged[x].id if x in merged else x for x in ids)

    weights, naming = detector.weights, detector.weights.naming
    naming = naming and replace(naming, labels=respelt(naming.labels))
    weights = replace(weights, labels=respelt(weights.labels), runs=respelt(weights.runs))
    return _with_weights(starter, replace(weights, naming=naming))


def adapt_to_boxes(
    starter: DenseMotifs,
    samples: Sequence[Sample],
    proposals: Mapping[str, Sequence[Region]],
    target_error: float,
    show_progress: bool = False,
) -> tuple[DenseMotifs, TrustRecord, list[HeldOut]]:
    """Correct a starter's logits for the labels that have boxes. Other labels do not change.

    Args:
        starter: A model with one taxonomy, which has all of the boxes' labels.
        samples: Photos with boxes and groups.
        proposals: A proposer's regions for any of the photos, by name.
        target_error: The share of accepted labels that may be wrong on the average building.
        show_progress: Show a bar on standard error.

    Returns:
        The model, the record of its calibration, and its out-of-fold predictions.
    """
    photos, examples, random = [], [], np.random.default_rng(0)
    counts = Counter(label for sample in samples for label in sample.labels)
    for sample in progress(samples, show=show_progress):
        photo, proposed = sample.load(), proposals.get(sample.name, ())
        regions, features = starter.examine(photo, proposed)
        photos.append(HeldOut(sample, regions, features.without_search()))
        found = _examples(starter, photo, proposed, photos[-1])
        # Positives and negatives are thinned alike, or the scores would shift.
        share = _MAX_EXAMPLES / len(samples) / len(found)
        examples.append(
            [x for x in found if random.random() < share or 0 < counts[x.label or ""] < _RARE]
        )

    base, weights = starter.decoder, starter.detectors[0].weights

    def fit(is_used: np.ndarray) -> Decoder:
        chosen = [example for photo in compress(examples, is_used) for example in photo]
        return fit_correction(base, chosen, [], weights.labels if weights else ())

    groups = [sample.group for sample in samples]
    folds, held_out = deal_folds([0] * len(groups), groups, folds=_FOLDS), []
    for fold in np.unique(folds):
        decoder = fit(folds != fold)
        for seen in compress(photos, folds == fold):
            corrected = replace(seen.features, logits=decoder.logits(seen.features))
            held_out.append(replace(seen, features=corrected))
    # Without its proposals, a photo lacks most of the regions that a survey must reject.
    held_out = [x for x in held_out if not proposals or x.sample.name in proposals]
    boxed = frozenset(label for sample in samples for label in sample.labels)
    held_out = [replace(x, sample=_with_unboxed(x.sample, base, boxed)) for x in held_out]
    gated, record = certify_decoder(base, held_out, target_error, bool(proposals), floors=[0.4])
    decoder = replace(gated, correction=fit(folds >= 0).correction)
    return replace(starter, decoder=decoder, needs_proposer=bool(proposals)), record, held_out


def adapt_to_crops(starter: DenseMotifs, samples: Sequence[Sample]) -> DenseMotifs:
    """Teach a `starter`'s namer the motifs of close-up `samples`. It finds what it found before."""
    [detector] = starter.detectors
    motifs = {label.id for label in detector.words.labels if label.kind is Kind.MOTIF}
    samples = [sample for sample in samples if sample.label in motifs]
    if not (samples and detector.weights):
        return starter
    embeddings = starter.features.siglip.embed(sample.load() for sample in samples)
    labels = [sample.label or "" for sample in samples]
    naming = fit_naming(detector.words, embeddings, labels, detector.weights.naming)
    # The dense head has never seen the user's own motifs, so the crop alone names them.
    if not set(labels) <= set(detector.weights.labels):
        naming = replace(naming, crop_share=1.0)
    return _with_weights(starter, replace(detector.weights, naming=naming))


def _with_weights(starter: DenseMotifs, weights: DetectorWeights) -> DenseMotifs:
    """Return a `starter` with other `weights` in its one detector."""
    detectors = (replace(starter.detectors[0], weights=weights),)
    return replace(starter, detectors=detectors, decoder=decoder_for(detectors))


def _examples(
    starter: DenseMotifs, photo: Photo, proposed: Sequence[Region], seen: HeldOut
) -> list[Example]:
    """Label the regions that a `starter` has `seen` in a `photo` with these `proposed` regions.

    Those that fit a true box are positives. A true box that none fits is described by itself.
    """
    sample, boxes = seen.sample, np.array([region.box for region in seen.regions])
    true = [(annotation.label, annotation.box) for annotation in sample.annotations]
    fits = box_iou([box for _, box in true], boxes) >= Example.POSITIVE_IOU
    positives = [(seen.features[[row]], true[number][0]) for number, row in np.argwhere(fits)]
    if missed := [truth for truth, row in zip(true, fits, strict=True) if not row.any()]:
        describe = starter.describer_for(photo, proposed)[1]
        drawn = describe([Region(box) for _, box in missed]).without_search()
        positives += [(drawn[[row]], label) for row, (label, _) in enumerate(missed)]
    # One region can have two labels, so a true box says nothing against the other ones.
    return [
        *(Example(row, label, group=sample.group, is_exclusive=False) for row, label in positives),
        *Example.of_complete_photo(boxes, seen.features, true, sample.group, sample.possible),
    ]


def _with_unboxed(sample: Sample, decoder: Decoder, boxed: frozenset[str]) -> Sample:
    """Mark the labels that the dataset never boxes as possible, since it cannot judge them."""
    return replace(sample, possible=(*sample.possible, *sorted(decoder.columns.keys() - boxed)))
