"""Edge-aware smoothing of class probabilities: a random walker with a prior at every cell."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.linalg import splu

from heritage_damage.outlines.pixel_scores import UNLABELLED

_SEED_WEIGHT, _PRIOR_WEIGHT, _PRIOR_WEIGHT_UNPAINTED = 10, 10, 50
"""The prior's weight is shared among the cells, so smoothing reaches as far in any photo."""
_ALONG_EDGE, _ACROSS_EDGE = 7, 7
"""The lengths, in cells, of the median filters that find edges and the texture beside them."""


def smooth(
    probabilities: NDArray[np.floating], guide: NDArray[np.floating], seeds: NDArray[np.uint8]
) -> NDArray[np.float32]:
    """Spread probabilities and strokes over each surface, up to its edges.

    Args:
        probabilities: The classifier's output, rows × columns × classes.
        guide: Features whose changes are edges, channels × rows × columns.
        seeds: The class index of each painted cell, and `UNLABELLED` elsewhere.

    Returns:
        Probabilities of the same shape.
    """
    indices, count = np.arange(seeds.size).reshape(seeds.shape), probabilities.shape[2]
    starts = np.concatenate([indices[:-1].ravel(), indices[:, :-1].ravel()])
    ends = np.concatenate([indices[1:].ravel(), indices[:, 1:].ravel()])
    weights = np.concatenate([_affinities(guide).ravel(), _affinities(guide.mT).T.ravel()])
    graph = sparse.coo_array((weights, (starts, ends)), (seeds.size, seeds.size))
    graph += graph.T
    degrees, is_seed = graph.sum(1), seeds.ravel() != UNLABELLED
    targets = probabilities.reshape(-1, count).astype(float)
    targets[is_seed] = np.eye(count)[seeds.ravel()[is_seed]]
    prior = _PRIOR_WEIGHT if is_seed.any() else _PRIOR_WEIGHT_UNPAINTED
    anchors = np.where(is_seed, _SEED_WEIGHT, prior / seeds.size * degrees + 1e-9)
    system = splu((sparse.diags_array(degrees + anchors) - graph).tocsc(), "MMD_AT_PLUS_A")
    solved = system.solve(anchors[:, None] * targets)
    return np.asarray(solved.reshape(probabilities.shape), np.float32)


def _affinities(guide: NDArray[np.floating]) -> NDArray[np.float64]:
    """Weigh the link from each cell to the one below it, from 1 on a surface to 0 at an edge.

    A change counts as an edge if it persists sideways and stands out from the texture beside it.
    """
    changes = np.linalg.norm(np.diff(guide, axis=1), axis=0).astype(float)
    changes = ndimage.median_filter(changes, (1, _ALONG_EDGE))
    texture = 0.8 * ndimage.median_filter(changes, (_ACROSS_EDGE, 1)) + 0.2 * np.median(changes)
    return np.asarray((1 + (changes / (texture + 1e-3)) ** 2) ** -4 + 1e-6)
