"""The residual kernel logistic correction that teaching adds to a model's logits."""

from dataclasses import dataclass
from itertools import pairwise

from array_api_compat import array_namespace

from heritage_core.arrays import unit_vectors
from heritage_encoders import Vectors
from heritage_motif.dense.layout import MEASURES, PATCH_WIDTH, TOKEN_WIDTH, WIDTH
from heritage_motif.region_features import AnyArray

# A dense model's features have four blocks: DINOv2, SigLIP, the surroundings and the measures.
_BLOCK_EDGES = (0, PATCH_WIDTH, PATCH_WIDTH + TOKEN_WIDTH, WIDTH - MEASURES, WIDTH)
_BLOCK_WEIGHTS = (0.5, 0.25, 0.1, 0.15)


@dataclass(frozen=True, eq=False)
class Correction:
    """A linear function of a region's features and of its kernel similarity to some anchors.

    Attributes:
        weights: (F + 1 + A) × C, for what `kernel_inputs` gives.
        anchors: (1 + A) × F: the mean features, and then A normalised regions that were judged.
        sharpness: The kernel is exp(sharpness × (cosine - 1)).
    """

    weights: Vectors
    anchors: Vectors
    sharpness: float

    def __call__(self, features: AnyArray) -> AnyArray:
        """Return the N × C change in logits for N × F `features`."""
        inputs = kernel_inputs(features, self.anchors, self.sharpness)
        return inputs @ array_namespace(features).asarray(self.weights, dtype=inputs.dtype)


def kernel_inputs(features: AnyArray, anchors: Vectors, sharpness: float) -> AnyArray:
    """Return N × (F + 1 + A): unit-length `features`, a constant 1, and a kernel per anchor."""
    xp = array_namespace(features)
    centred = weighted_l2_normalise(features - xp.asarray(anchors[0]))
    cosines = centred @ xp.asarray(anchors[1:].T, dtype=xp.float32)
    constant = xp.ones((features.shape[0], 1), dtype=xp.float32)
    return xp.concat([unit_vectors(features), constant, xp.exp(sharpness * (cosines - 1))], axis=1)


def weighted_l2_normalise(centred: AnyArray) -> AnyArray:
    """Scale N × F `centred` features to unit length, so that dot products are weighted cosines.

    Each block of a dense model's features gets a fixed weight. Other features are one block.
    """
    if centred.shape[1] != WIDTH:
        return unit_vectors(centred)
    blocks = [
        unit_vectors(centred[:, start:stop]) * weight**0.5
        for (start, stop), weight in zip(pairwise(_BLOCK_EDGES), _BLOCK_WEIGHTS, strict=True)
    ]
    return array_namespace(centred).concat(blocks, axis=1)
