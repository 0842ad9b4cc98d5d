"""The screen that tells close-ups of sky from those of walls."""

import numpy as np

from heritage_core.trust import Head
from heritage_damage.backbones.loading import FrozenBackbone
from heritage_damage.dense.skies import draw_skies
from heritage_encoders import Vectors
from heritage_eval.trust import Examples
from heritage_learn.training import fit_linear

_SKIES, _MAX_WALLS = 36, 3000


def fit_sky_head(backbone: FrozenBackbone, walls: Vectors, seed: int = 0) -> Head:
    """Fit a linear head with one logit, positive for drawn skies and negative for `walls`."""
    walls = np.random.default_rng(seed).permutation(walls)[:_MAX_WALLS]
    vectors = np.vstack([backbone.embed(draw_skies(_SKIES)), walls])
    is_sky = (np.arange(len(vectors)) < _SKIES).astype(np.intp)
    head = fit_linear(Examples(vectors, is_sky, is_sky.astype(str)), 2, strength=0.001, balance=1)
    ((weights, bias),) = head.layers
    return Head(((np.diff(weights), np.diff(bias)),))
