"""Find first, then name: a motif's score is its objectness times the probability of its name.

The dense pass says where motifs are, but sees a small carving as a few patches. So the likeliest
regions are also cropped from the full-size photo and classified on their own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import torch
from array_api_compat import array_namespace
from numpy.typing import NDArray
from torch import Tensor
from torchvision.ops import box_iou, nms

from heritage_core import Kind, Label, PhotoSource
from heritage_core.arrays import unit_vectors
from heritage_encoders import Vectors, ZeroShotClassifier
from heritage_motif.region_features import AnyArray

# Zero-shot probabilities are over-confident, so their logarithms are scaled down.
_ZERO_SHOT_SCALE = 0.8
# The least objectness that earns a crop, and the IoU at which two regions share one.
_LEAST_OBJECTNESS, _SAME_CROP = 0.04, 0.5
# For a label with no examples: the score that earns a crop, the crop's probability that bears it
# out in full, and the factor on the odds of a region that got no crop.
_LEAST_UNVERIFIED, _CONVINCING, _UNSEEN_SUPPORT = 0.2, 0.5, 0.2


@dataclass(frozen=True, eq=False)
class NamingWeights:
    """A linear correction to SigLIP's zero-shot logits, trained on crops of motifs.

    Attributes:
        labels: The ids of the motifs that had examples.
        centre: The mean unit embedding of the examples.
        weights: Embedding width × `labels`, for centred unit embeddings.
        crop_share: The weight of the crop's opinion of a name, against the dense head's.
    """

    labels: tuple[str, ...]
    centre: Vectors = field(repr=False)
    weights: Vectors = field(repr=False)
    crop_share: float


@dataclass(frozen=True, eq=False)
class Namer:
    """A `CropClassifier` over the labels of `words`, whose motifs are corrected by `naming`."""

    words: ZeroShotClassifier
    naming: NamingWeights
    fingerprint: str = ""

    @property
    def labels(self) -> tuple[Label, ...]:
        """Its classes: components, motifs and background."""
        return self.words.labels

    @property
    def is_motif(self) -> NDArray[np.bool_]:
        """Whether each of `labels` is a motif."""
        return np.array([x.kind is Kind.MOTIF and not x.background for x in self.labels])

    @property
    def motif_ids(self) -> list[str]:
        """The ids of its motifs, in the order of `motif_logits`."""
        return [label.id for label in compress(self.labels, self.is_motif)]

    @property
    def motif_weights(self) -> Vectors:
        """The correction's weights, with a column for each motif. One without examples has 0."""
        is_same = np.array(self.naming.labels, str)[:, None] == np.array(self.motif_ids, str)
        return np.asarray(self.naming.weights @ is_same)

    def motif_logits(self, embeddings: AnyArray) -> AnyArray:
        """Return N × motifs logits for N SigLIP `embeddings` of crops that show a motif."""
        xp = array_namespace(embeddings)
        units, centre = unit_vectors(embeddings), xp.asarray(self.naming.centre, dtype=xp.float32)
        columns = np.flatnonzero(self.is_motif).tolist()
        zero_shot = self.words.classify_vectors(units - centre / 2)[:, columns]
        correction = (units - centre) @ xp.asarray(self.motif_weights, dtype=xp.float32)
        return _ZERO_SHOT_SCALE * xp.log(zero_shot + 1e-30) + correction

    def classify(self, crops: Sequence[PhotoSource]) -> NDArray[np.float32]:
        """Return probabilities, len(crops) × len(labels).

        Descriptions decide whether a crop shows a motif, and the correction helps to say which.
        """
        embeddings = self.words.encoder.embed(crops)
        table = self.words.classify_vectors(embeddings)
        names = torch.from_numpy(self.motif_logits(embeddings)).softmax(1).numpy()
        table[:, self.is_motif] = names * table[:, self.is_motif].sum(1, keepdims=True)
        return table


def name_motifs(
    logits: Tensor,
    boxes: Tensor,
    classify: Callable[[Tensor], AnyArray],
    crop_share: float,
    crop_count: int,
) -> Tensor:
    """Rescore regions' motifs as objectness times the probability of each name.

    Args:
        logits: N × (M + 1) from the dense head: one for each motif, and last "any motif".
        boxes: The N regions' boxes.
        classify: Crops the regions in the given rows, and returns their M logits.
        crop_share: The weight of a crop's logits, against the dense head's.
        crop_count: The most regions to crop.

    Returns:
        New logits in the same layout. The last column is the objectness.
    """
    probabilities = logits.sigmoid()
    objectness = (probabilities[:, -1] + probabilities[:, :-1].sum(1).clamp(max=1)) / 2
    # This is log-sigmoid, in a form that stays finite in onnxruntime too.
    names = -torch.nn.functional.softplus(-logits[:, :-1])
    is_seen, from_crops = _classify_best(boxes, objectness, _LEAST_OBJECTNESS, crop_count, classify)
    names = names.lerp(from_crops, crop_share * is_seen.float())
    scores = torch.cat([names.softmax(1), torch.ones(names.shape[0], 1)], 1) * objectness[:, None]
    return scores.logit(1e-6)


def verify_by_crops(
    logits: Tensor, boxes: Tensor, classify: Callable[[Tensor], AnyArray], crop_count: int
) -> Tensor:
    """Lower the logits of labels that had no examples, unless a region's crop bears them out.

    Pooled features take in a region's surroundings, so by them alone the sky over a painted roof
    can pass for a ceiling.

    Args:
        logits: N × L from the dense head, for L labels that are known only by their descriptions.
        boxes: The N regions' boxes.
        classify: Crops the regions in the given rows, and returns their L zero-shot probabilities.
        crop_count: The most regions to crop.
    """
    best = logits.amax(1).sigmoid()
    is_seen, from_crops = _classify_best(boxes, best, _LEAST_UNVERIFIED, crop_count, classify)
    support = torch.where(is_seen, from_crops / _CONVINCING, _UNSEEN_SUPPORT)
    return logits + support.clamp(1e-3, 1.0).log()


def _classify_best(
    boxes: Tensor,
    scores: Tensor,
    least_score: float,
    count: int,
    classify: Callable[[Tensor], AnyArray],
) -> tuple[Tensor, Tensor]:
    """Classify the crops of up to `count` of N `boxes`, chosen by NMS on their `scores`.

    Returns:
        N × 1 flags for the boxes that overlap a chosen one, and for each box the result of the
        chosen one that it overlaps most.
    """
    if not count:
        return torch.tensor([[False]]), torch.zeros(1, 1)
    chosen = nms(boxes, scores, _SAME_CROP)[:count]
    is_likely = scores[chosen] >= least_score
    if torch.compiler.is_exporting():
        # A graph cannot skip a network, so the best box is cropped even if it will not count.
        chosen = chosen[is_likely | (scores[chosen] == scores.max())]
    elif not len(chosen := chosen[is_likely]):
        return torch.tensor([[False]]), torch.zeros(1, 1)
    overlaps, nearest = box_iou(boxes, boxes[chosen]).max(1)
    is_seen = (overlaps >= _SAME_CROP) & (scores.max() >= least_score)
    return is_seen[:, None], torch.as_tensor(classify(chosen))[nearest]
