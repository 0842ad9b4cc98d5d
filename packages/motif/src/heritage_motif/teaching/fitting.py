"""Fitting a `Correction` to verdicts, by kernel logistic regression on stored region features."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from heritage_core import Box, Kind, Label, box_containment, box_iou
from heritage_core.arrays import Floats
from heritage_encoders import Vectors
from heritage_motif.correction import Correction, kernel_inputs, weighted_l2_normalise
from heritage_motif.decoding import UNNAMED, Decoder, sigmoid
from heritage_motif.region_features import RegionFeatures

_CONSTANT_VARIANCE, _SHARPNESS, _MAX_ANCHORS = 0.3, 2.0, 512
# Each pair is for a label that the head was trained on, and for any other: the prior variances of
# the linear and the kernel terms, and how many verdicts the pseudo-labels count for in all.
# A few verdicts would spoil a trained head, so it is stiff.
_LINEAR_VARIANCE, _KERNEL_VARIANCE = (0.1, 5.0), (3.0, 50.0)
_PSEUDO_LABEL_WEIGHT = (400, 60)
# The weights of a positive, of which each thing has several, and of a complete photo's negative.
# Their ratio is about the starters' own shift in the odds, so that a fit keeps their precision.
_POSITIVE_WEIGHT, _ABSENT_WEIGHT = 0.7, 0.3
# What a new label's positives weigh together, within these limits for each.
_NEW_LABEL_WEIGHT, _NEW_LABEL_LIMITS = 100, (1, 10)
# A region is no negative from this IoU with a true box, or from this share inside one that is so
# elongated that it may be a row of things.
_NEAR, _INSIDE, _BAND = 0.4, 0.7, 2.5
# That a region is a lotus says less against each other motif than a dismissal says against one.
_OTHER_LABEL_WEIGHT = 0.3
# The prior variance of the linear term that stands in for a recogniser of crops.
_DISTILLED_VARIANCE = 400.0


@dataclass(frozen=True)
class Example:
    """A stored region, and what people have said about it.

    Attributes:
        features: Its one row of features and logits.
        label: The label that a person gave it. None for a dismissal, or with no verdict.
        was: The label that the person was shown. None for a drawn box.
        group: Its building.
        is_random: It was randomly sampled for review, and so can show an error rate.
        is_implied: No verdict is on it. It nearly has the box of a region with a verdict, or lies
            in a photo that is marked complete.
        possible: In a complete photo, the only labels that it might have.
        is_exclusive: Its label tells against the other labels of its kind.
    """

    POSITIVE_IOU: ClassVar[float] = 0.55
    """At this IoU with a true box, a region would count as finding it."""

    features: RegionFeatures
    label: str | None = None
    was: str | None = None
    group: str = ""
    is_random: bool = False
    is_implied: bool = False
    possible: Collection[str] | None = None
    is_exclusive: bool = True

    @classmethod
    def of_complete_photo(
        cls,
        boxes: Floats,
        features: RegionFeatures,
        true: Sequence[tuple[str, Box]],
        group: str,
        unboxed: Collection[str] = (),
    ) -> list[Self]:
        """Make a negative example of each region of a photo in which everything is boxed.

        Args:
            boxes: The N regions' boxes.
            features: A row for each region.
            true: The label and the box of each thing in the photo.
            group: The photo's building.
            unboxed: Labels that the photo may show without a box.
        """
        labels, things = np.array([x for x, _ in true], str), [box for _, box in true]
        is_band = np.array([max(x.width, x.height) ** 2 > _BAND * x.area for x in things], bool)
        is_piece = (box_containment(boxes, things) >= _INSIDE) & is_band
        is_near = (box_iou(boxes, things) >= _NEAR) | is_piece
        return [
            cls(features[[row]], group=group, is_implied=True, possible={*labels[near], *unboxed})
            for row, near in enumerate(is_near)
        ]


def with_labels(decoder: Decoder, labels: Sequence[Label]) -> Decoder:
    """Return the `decoder` with a column for each of the `labels` that it lacks."""
    added = [label for label in labels if label.id not in decoder.columns]
    if correction := decoder.correction:
        weights = np.pad(correction.weights, ((0, 0), (0, len(added))))
        correction = replace(correction, weights=weights)
    return replace(decoder, labels=(*decoder.labels, *added), correction=correction)


def fit_correction(
    decoder: Decoder,
    examples: Sequence[Example],
    unjudged: Sequence[Example],
    trained: Collection[str] = (),
) -> Decoder:
    """Correct a decoder by as little as will fit the verdicts.

    Only the logits of labels that a verdict names change, and most of all near the judged regions.

    Args:
        decoder: The one to start from. Its own correction, if it has one, is added to.
        examples: The regions that verdicts are about.
        unjudged: Other regions. The decoder's own probabilities are their pseudo-labels.
        trained: The labels that its head was trained on, which are held more firmly.
    """
    named = {name for example in examples for name in (example.label, example.was)}
    if not (labels := [label for label in decoder.labels if label.id in named]):
        return decoder
    features = RegionFeatures.concatenate(x.features for x in (*examples, *unjudged))
    columns = [decoder.columns[label.id] for label in labels]
    start = decoder.logits(features)[:, columns]
    is_trained = [label.id in trained for label in labels]
    targets, weights = sigmoid(start), np.empty_like(start)
    weights[:] = np.where(is_trained, *_PSEUDO_LABEL_WEIGHT) / max(len(unjudged), 3000)
    targets[: len(examples)], weights[: len(examples)] = _targets(
        decoder, labels, is_trained, examples
    )

    earlier = decoder.correction
    known = earlier.anchors if earlier else features.features.mean(0, keepdims=True)
    judged = np.flatnonzero([bool(example.label or example.was) for example in examples])
    rows = np.random.default_rng(0).permutation(judged)[:_MAX_ANCHORS]
    anchors = np.vstack([known, weighted_l2_normalise(features.features[rows] - known[0])])
    sharpness = earlier.sharpness if earlier else _SHARPNESS
    inputs = kernel_inputs(features.features, anchors, sharpness)
    linear, kernels = inputs[:, : anchors.shape[1] + 1], inputs[:, -len(rows) :]
    # Nyström's method: in this basis, a plain L2 penalty is the kernel's own norm.
    values, axes = np.linalg.eigh(kernels[rows])
    basis = axes / values.clip(1e-3) ** 0.5
    variances = np.tile(np.where(is_trained, *_KERNEL_VARIANCE), (linear.shape[1] + len(rows), 1))
    variances[: anchors.shape[1]] = np.where(is_trained, *_LINEAR_VARIANCE)
    variances[anchors.shape[1]] = _CONSTANT_VARIANCE
    fitted = _fit_logistic(np.hstack([linear, kernels @ basis]), start, targets, weights, variances)

    table = np.zeros((inputs.shape[1], len(decoder.labels)), np.float32)
    table[: linear.shape[1], columns] = fitted[: linear.shape[1]]
    table[-len(rows) :, columns] = basis @ fitted[linear.shape[1] :]
    if earlier:
        table[: len(earlier.weights)] += earlier.weights
    return replace(decoder, correction=Correction(table, anchors, sharpness))


def distil(taught: Decoder, features: RegionFeatures) -> Decoder:
    """Make a decoder that needs no logits, and agrees with a `taught` one on these `features`.

    A survey does not hold the crop classifier that gave its logits. So the correction stays, and
    its linear term is fitted further to stand in for that classifier.
    """
    assert taught.correction is not None
    alone = Decoder(taught.labels, 0, correction=taught.correction)
    start = alone.logits(replace(features, logits=features.logits[:, :0]))
    inputs = kernel_inputs(
        features.features, taught.correction.anchors, taught.correction.sharpness
    )
    variances = np.full((inputs.shape[1], 1), _DISTILLED_VARIANCE)
    added = _fit_logistic(inputs, start, sigmoid(taught.logits(features)), 1, variances, steps=200)
    weights = taught.correction.weights + added
    return replace(alone, correction=replace(taught.correction, weights=weights))


def _fit_logistic(
    inputs: Vectors,
    start: Vectors,
    targets: Vectors,
    weights: Vectors | float,
    variances: np.ndarray,
    steps: int = 40,
) -> Vectors:
    """Fit D × C weights by L-BFGS, so that `sigmoid(start + inputs @ them)` matches `targets`.

    `inputs` is N × D. `start`, the soft `targets` and the loss's `weights` are N × C. Each fitted
    weight has a Gaussian prior with its entry of `variances`.
    """
    from scipy.optimize import minimize

    shape, scales = (inputs.shape[1], start.shape[1]), np.sqrt(variances, dtype=np.float32)

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        change = flat.reshape(shape).astype(np.float32)
        logits = start + inputs @ (scales * change)
        loss = (weights * (np.logaddexp(0, logits) - targets * logits)).sum(dtype=np.float64)
        gradient = scales * (inputs.T @ (weights * (sigmoid(logits) - targets))) + change
        return float(loss + flat @ flat / 2), gradient.ravel().astype(np.float64)

    zeros = np.zeros(shape).ravel()
    best = minimize(
        loss_and_gradient, zeros, jac=True, method="L-BFGS-B", options={"maxiter": steps}
    )
    return np.asarray(scales * best.x.reshape(shape), np.float32)


def _targets(
    decoder: Decoder, labels: Sequence[Label], is_trained: list[bool], examples: Sequence[Example]
) -> tuple[Vectors, Vectors]:
    """Return two arrays, examples × `labels`: whether each has that label, and the loss weight."""
    ids = np.array([label.id for label in labels])
    kind_of = {label.id: label.kind for label in decoder.labels}

    def with_objectness(names: Collection[str | None]) -> list[bool]:
        """Flag the labels among `names`, and `UNNAMED` if any of them is a motif."""
        is_motif = any(kind_of.get(name or "") is Kind.MOTIF for name in names)
        return [name in names or (is_motif and name == UNNAMED.id) for name in ids]

    targets, weights = np.zeros((2, len(examples), len(ids)), np.float32)
    for row, example in enumerate(examples):
        if example.possible is not None:
            weights[row] = np.where(with_objectness(example.possible), 0, _ABSENT_WEIGHT)
        elif example.is_exclusive and example.label != UNNAMED.id:
            kind = kind_of.get(example.label or example.was or "")
            weights[row, [kind in (None, label.kind) for label in labels]] = _OTHER_LABEL_WEIGHT
        weights[row, ids == example.was] = 1
        targets[row] = with_objectness([example.label])
    # A new label starts from a very low logit, which a few light positives could not lift.
    few = (_NEW_LABEL_WEIGHT / targets.sum(0).clip(1)).clip(*_NEW_LABEL_LIMITS)
    positive = np.where(is_trained, _POSITIVE_WEIGHT, few)
    return targets, np.where(targets > 0, positive, weights).astype(np.float32)
