"""Scoring one photo's regions for the labels of one taxonomy."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from heritage_core import Kind, Label, Photo, Region, Taxonomy
from heritage_core.arrays import Arrays, Record, prefixed, under
from heritage_encoders import Vectors, ZeroShotClassifier
from heritage_motif.crops.cropping import crop_region
from heritage_motif.decoding import UNNAMED
from heritage_motif.dense.arrays import arrays_of, with_arrays
from heritage_motif.dense.head import RegionHead, gather_evidence
from heritage_motif.dense.locator import Located, Locator
from heritage_motif.dense.naming import Namer, NamingWeights, name_motifs, verify_by_crops
from heritage_motif.dense.photo_features import PhotoFeatures
from heritage_motif.dense.starter_files import STARTERS, read_starter
from heritage_motif.dense.vectors import FRAME, NO_PROPOSALS, normalised
from heritage_motif.dense.words import zero_shot_by_clusters, zero_shot_pooled
from heritage_motif.region_features import AnyArray, RegionFeatures
from heritage_motif.settings import MotifSettings

# True boxes have no masks, so crops are cut as in training, with nothing hidden.
CROPS = MotifSettings(isolate=False)
# The crops that verify untrained components, as a share of those that name motifs.
_VERIFIED_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class DetectorWeights:
    """The networks that are trained on boxes. A shipped starter is one of these.

    Attributes:
        labels: The ids of the labels that had boxes, in the order of the networks' outputs.
        runs: The labels of things that come in rows.
        reads_scores: Whether it was trained with proposals, and so uses their scores.
        locator: Predicts boxes from the feature map.
        head: Scores each region.
        credit: A starter's licence and attribution.
        naming: Names motifs from their crops. None if fewer than two motifs had examples.
        refines: Whether it was calibrated with box voting and zooming, and so uses them.
    """

    labels: tuple[str, ...]
    runs: tuple[str, ...]
    reads_scores: bool
    locator: Locator
    head: RegionHead
    credit: str = ""
    naming: NamingWeights | None = None
    refines: bool = False

    @classmethod
    def starter_for(cls, taxonomy: Taxonomy) -> Self | None:
        """Load the starter that a `taxonomy` extends or has most of the labels of, if any."""
        for name, trained_for in STARTERS.items():
            about, arrays = read_starter(name)
            shared = sum(label in taxonomy for label in about["labels"])
            if taxonomy.base == trained_for or shared > len(about["labels"]) / 2:
                return cls.from_record(about, arrays)
        return None

    def to_record(self) -> Record:
        """Return it as JSON values and arrays, for `from_record`."""
        about = {key: getattr(self, key) for key in ("labels", "runs", "reads_scores", "credit")}
        locator, head = arrays_of(self.locator), arrays_of(self.head)
        arrays = prefixed("locator", locator) | prefixed("head", head)
        # Fingerprints hash this record, so what a model lacks has no key.
        if self.refines:
            about["refines"] = True
        if naming := self.naming:
            about["naming"] = {"labels": naming.labels, "crop_share": naming.crop_share}
            arrays |= prefixed("naming", {"centre": naming.centre, "weights": naming.weights})
        return about, arrays

    @classmethod
    def from_record(cls, about: Mapping[str, Any], arrays: Arrays) -> Self:
        """Rebuild the weights whose `to_record` gave `about` and `arrays`."""
        labels = tuple(about["labels"])
        with torch.random.fork_rng([]):
            locator = with_arrays(Locator(len(labels)), under("locator", arrays))
            head = with_arrays(RegionHead(torch.zeros(len(labels))), under("head", arrays))
        naming = None
        if details := about.get("naming"):
            learnt = arrays["naming.centre"], arrays["naming.weights"]
            naming = NamingWeights(tuple(details["labels"]), *learnt, details["crop_share"])
        return cls(
            labels,
            tuple(about["runs"]),
            about["reads_scores"],
            locator,
            head,
            about["credit"],
            naming,
            about.get("refines", False),
        )


@dataclass(frozen=True, eq=False)
class Detector:
    """Scores regions for one taxonomy.

    Attributes:
        name: The taxonomy's id.
        words: A zero-shot classifier over its labels, background included.
        weights: The trained networks. A label that they lack is scored zero-shot.
    """

    name: str
    words: ZeroShotClassifier
    weights: DetectorWeights | None = None

    @cached_property
    def labels(self) -> tuple[Label, ...]:
        """The labels that a finding can have. With objectness, the last is `UNNAMED`."""
        labels = [x for x in self.words.labels if not x.background]
        has_objectness = self.weights and UNNAMED.id in self.weights.labels
        return with_unnamed(labels) if has_objectness else tuple(labels)

    @cached_property
    def namer(self) -> Namer | None:
        """What names motifs from their crops, if it was trained and has two to choose from."""
        if not (self.weights and self.weights.naming):
            return None
        namer = Namer(self.words, self.weights.naming, self.words.fingerprint)
        return namer if namer.is_motif.sum() > 1 else None

    def describe(
        self,
        photo: Photo,
        maps: PhotoFeatures,
        located: Located | None,
        regions: Sequence[Region],
        crop_count: int,
    ) -> RegionFeatures:
        """Pool features for some regions, with a logit for each of `labels`.

        Args:
            photo: The photo that they lie in.
            maps: The photo's feature maps.
            located: The locator's output, if there is a locator.
            regions: The N regions.
            crop_count: The most regions that are cropped from the photo for a closer look.
        """
        # The whole frame goes first, because it is evidence about every region.
        boxes = torch.cat([FRAME, normalised([region.box for region in regions], photo.frame)])
        embeddings = maps.embeddings(boxes)

        def embed_crops(rows: Tensor) -> Tensor:
            crops = (crop_region(photo, regions[row], CROPS) for row in rows.tolist())
            return torch.from_numpy(self.words.encoder.embed(crops))

        if located:
            scored = self.score(maps, located, boxes, embeddings, embed_crops, crop_count)
            features, logits = (tensor.numpy() for tensor in scored)
        else:
            features = maps.head_features(boxes[1:]).numpy()
            pooled = zero_shot_pooled(self.words, embeddings[1:], maps.mean_embedding, self.labels)
            logits = self._zero_shot_logits(photo, regions, features, pooled)
        return RegionFeatures(embeddings[1:], features, logits)

    def score(
        self,
        maps: PhotoFeatures,
        located: Located,
        boxes: Tensor,
        embeddings: AnyArray,
        embed_crops: Callable[[Tensor], Tensor],
        crop_count: int,
    ) -> tuple[Tensor, Tensor]:
        """Run the trained networks on N regions. An ONNX export traces this, so it reads no value.

        Args:
            maps: The photo's feature maps.
            located: The locator's output.
            boxes: 1 + N normalised boxes: the whole frame, and then the regions.
            embeddings: Their pooled SigLIP embeddings.
            embed_crops: Crops the regions in the given rows of the N, and embeds them with SigLIP.
            crop_count: The most regions that are cropped for a closer look.

        Returns:
            The N regions' features, and their calibrated logits for each of `labels`.
        """
        assert self.weights is not None
        if not self.weights.reads_scores:
            maps = replace(maps, proposals=NO_PROPOSALS)
        head, outputs = self.weights.head, outputs_for(self.labels, self.weights.labels)
        features = maps.head_features(boxes)
        zero_shot = zero_shot_pooled(self.words, embeddings, maps.mean_embedding, self.labels)
        evidence = gather_evidence(zero_shot, located.evidence(boxes), outputs)
        raw = head.predict(boxes, features, evidence, outputs, are_motifs(self.labels))
        return features[1:], head.calibrated(
            self._name(boxes[1:], raw[1:], embed_crops, crop_count)
        )

    def _name(
        self, boxes: Tensor, logits: Tensor, embed_crops: Callable[[Tensor], Tensor], count: int
    ) -> Tensor:
        """Rescore the motifs among the head's `logits`, and verify its untrained components.

        Up to `count` of the `boxes` are cropped as motifs, and a few more as components.
        """
        if (namer := self.namer) is None or self.weights is None:
            return logits
        motifs = [n for n, label in enumerate(self.labels) if label.kind is Kind.MOTIF]
        trained = self.weights.labels
        untrained = [
            n for n, x in enumerate(self.labels) if n not in motifs and x.id not in trained
        ]
        if untrained:
            columns = [self.words.labels.index(self.labels[n]) for n in untrained]
            verified = verify_by_crops(
                logits[:, untrained],
                boxes,
                lambda rows: self.words.classify_vectors(embed_crops(rows))[:, columns],
                math.ceil(count * _VERIFIED_SHARE),
            )
            logits = logits.index_copy(1, torch.tensor(untrained), verified)
        table, share = logits[:, motifs], namer.naming.crop_share
        if self.labels[-1] != UNNAMED:  # Without objectness, the sum over the motifs stands in.
            table = torch.cat([table, table.sigmoid().sum(1, keepdim=True).logit(1e-6)], 1)
        named = name_motifs(
            table, boxes, lambda rows: namer.motif_logits(embed_crops(rows)), share, count
        )
        return logits.index_copy(1, torch.tensor(motifs), named[:, : len(motifs)])

    def _zero_shot_logits(
        self, photo: Photo, regions: Sequence[Region], features: Vectors, pooled: Vectors
    ) -> Vectors:
        """Combine zero-shot scores of crops and of `pooled` tokens with the proposer's scores."""
        cropped = zero_shot_by_clusters(self.words, photo, regions, features)
        scores = np.array([[region.score] for region in regions], np.float32).clip(0, 0.9)
        logs = np.log(cropped + 1e-6) + 0.2 * np.log(pooled + 1e-6)
        return np.asarray(logs + 20 * (scores - 0.775), np.float32)


def with_unnamed(labels: Sequence[Label]) -> tuple[Label, ...]:
    """Return `labels` followed by `UNNAMED`, unless one of them already has its id."""
    return tuple(labels) if any(x.id == UNNAMED.id for x in labels) else (*labels, UNNAMED)


def are_motifs(labels: Sequence[Label]) -> Tensor:
    """Return whether each of the `labels` is a motif."""
    return torch.tensor([label.kind is Kind.MOTIF for label in labels])


def outputs_for(labels: Sequence[Label], trained: Sequence[str]) -> Tensor:
    """Return the index of each of the `labels` among the `trained` ids, or -1 if it is absent."""
    return torch.tensor([trained.index(x.id) if x.id in trained else -1 for x in labels])
