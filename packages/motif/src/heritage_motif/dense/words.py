"""Zero-shot scores: how well regions fit the labels' descriptions."""

from collections.abc import Sequence

import numpy as np
from array_api_compat import array_namespace

from heritage_core import Kind, Label, Photo, Region
from heritage_encoders import Vectors, ZeroShotClassifier
from heritage_motif.crops.cropping import crop_region
from heritage_motif.region_features import AnyArray
from heritage_motif.settings import DEFAULT

# How much a label of the other kind tells against this one: a ridge ornament may be a dragon.
_RIVALRY = 0.1
_CLUSTERS = 48


def zero_shot_pooled(
    words: ZeroShotClassifier, embeddings: AnyArray, mean: Vectors, labels: Sequence[Label]
) -> AnyArray:
    """Return probabilities, N × `labels`, for N pooled `embeddings`.

    `labels` are those of `words` less background, and perhaps `UNNAMED`, which sums the motifs.
    Those of one kind sum to at most 1. Half of the `mean` embedding is subtracted first, because
    what all regions share would favour the same descriptions everywhere.
    """
    xp = array_namespace(embeddings)
    table = _without_background(words, words.classify_vectors(embeddings - xp.asarray(mean / 2)))
    is_motif = np.array([x.kind is Kind.MOTIF for x in words.labels if not x.background])
    rivals = table @ xp.asarray(is_motif[:, None] != is_motif, dtype=xp.float32)
    table = table / (1 - (1 - _RIVALRY) * rivals).clip(min=1e-6)
    any_motif = table @ xp.asarray(is_motif[:, None], dtype=xp.float32)
    return xp.concat([table, any_motif], axis=1)[:, : len(labels)].clip(0, 1)


def zero_shot_by_clusters(
    words: ZeroShotClassifier, photo: Photo, regions: Sequence[Region], features: Vectors
) -> Vectors:
    """Return probabilities, N × the labels that are not background, from crops of N `regions`.

    Pooled tokens are too coarse for small things, unless a locator makes up for it. Ornament
    repeats, so regions are clustered by their `features`, and a cluster shares the scores of the
    crop of its best proposal.
    """
    from sklearn.cluster import AgglomerativeClustering

    clusters = np.arange(len(regions))
    if len(regions) > _CLUSTERS:
        clusters = AgglomerativeClustering(_CLUSTERS).fit_predict(features)
    scores = np.array([region.score for region in regions])
    best = np.where(np.unique(clusters)[:, None] == clusters, scores, -np.inf).argmax(1)
    table = words.classify([crop_region(photo, regions[row], DEFAULT) for row in best])
    return _without_background(words, table)[clusters]


def _without_background(words: ZeroShotClassifier, table: Vectors) -> Vectors:
    return table[:, [n for n, label in enumerate(words.labels) if not label.background]]
