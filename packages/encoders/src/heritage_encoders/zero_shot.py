"""Classifying pictures by descriptions of the classes, with no training."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from heritage_core import Label, PhotoSource, SettingsError, Taxonomy
from heritage_core.arrays import unit_vectors
from heritage_core.files import cache_key
from heritage_core.protocols import fingerprint_of
from heritage_encoders.networks.siglip import SiglipEncoder
from heritage_encoders.protocols import TextImageEncoder, Vectors

# An example picture raises its label's cosine by this weight times a crop's cosine to the example,
# counted from the cosine that unrelated pictures of buildings reach.
_EXAMPLE_WEIGHT, _UNRELATED_COSINE = 0.3, 0.75
# If a label's texts match poorly, a crop with this cosine to an example scores as well as the best
# text scores on that example. The slope gives the score at other cosines.
# All four were chosen on SigLIP and SigLIP 2.
_MATCHING_COSINE, _SLOPE = 0.85, 0.7


class ZeroShotClassifier:
    """A `CropClassifier` that needs no training.

    A label's logit is the log-mean-exp of the scaled cosines between the picture and the label's
    descriptions and definition. So one label can cover unlike things, and gains nothing from merely
    having many descriptions. A label's example pictures raise its logit for crops that resemble
    one. The probabilities only rank the given labels: they are not calibrated.

    Args:
        labels: A taxonomy, labels or plain names.
        encoder: By default SigLIP, for which the weight of example pictures was chosen.
        template: The sentence that each description is put into.
        text_vectors: Precomputed `text_vectors`, for an encoder saved without its text tower.
    """

    def __init__(
        self,
        labels: Taxonomy | Iterable[Label | str],
        encoder: TextImageEncoder | None = None,
        *,
        template: str = "a photo of {}",
        text_vectors: Vectors | None = None,
    ) -> None:
        given = labels.labels if isinstance(labels, Taxonomy) else labels
        self.labels = tuple(Label(x) if isinstance(x, str) else x for x in given)
        if isinstance(labels, str) or len(self.labels) < 2:
            raise SettingsError(
                "zero-shot classification needs two labels or more; add one for everything else"
            )
        if "{}" not in template:
            raise SettingsError("the template needs {} where a description goes")
        self.encoder = encoder or SiglipEncoder()
        if text_vectors is not None:
            self.text_vectors = text_vectors
        self._texts = [[template.replace("{}", text) for text in _phrases(x)] for x in self.labels]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the encoder, the labels and all that describes them."""
        labels = [(x.id, x.family, str(x.kind), x.background, *x.examples) for x in self.labels]
        return f"zero-shot:{fingerprint_of(self.encoder)}:{cache_key(labels, self._texts)[:8]}"

    def classify(self, crops: Sequence[PhotoSource]) -> NDArray[np.float32]:
        """Probabilities, len(crops) × len(labels)."""
        return self.classify_vectors(self.encoder.embed(crops))

    def classify_vectors(self, vectors: Any) -> NDArray[np.float32]:
        """Probabilities from the `vectors` that the encoder made of some pictures.

        It follows the array API, so a torch tensor gives a tensor, which an export can trace.
        """
        xp = array_namespace(vectors)
        scale, counts = self.encoder.logit_scale, np.array([len(texts) for texts in self._texts])
        words, examples = np.split(np.asarray(self.text_vectors, np.float32), [counts.sum()])
        units = unit_vectors(vectors)
        by_text = scale * units @ xp.asarray(words.T)
        peak = xp.max(by_text, axis=1, keepdims=True)
        averaging = np.repeat(np.diag(1 / counts), counts, axis=0).astype(np.float32)
        logits = peak + xp.log((xp.exp(by_text - peak) @ xp.asarray(averaging)).clip(min=1e-37))
        example_labels = np.repeat(range(len(self.labels)), [len(x.examples) for x in self.labels])
        for label in np.unique(example_labels).tolist():
            prototypes = examples[example_labels == label]
            cosines = units @ xp.asarray(prototypes.T)
            bonus = _EXAMPLE_WEIGHT * (xp.max(cosines, axis=1) - _UNRELATED_COSINE).clip(min=0)
            best_texts = xp.asarray((prototypes @ words.T).max(1))
            by_examples = xp.max(best_texts + _SLOPE * (cosines - _MATCHING_COSINE), axis=1)
            logits[:, label] = xp.maximum(logits[:, label] + scale * bonus, scale * by_examples)
        weights = xp.exp(logits - xp.max(logits, axis=1, keepdims=True))
        table: NDArray[np.float32] = weights / xp.sum(weights, axis=1, keepdims=True)
        return table

    @cached_property
    def text_vectors(self) -> Vectors:
        """A unit vector for each phrase of each label, and then for each example picture."""
        vectors = self.encoder.embed_text([text for texts in self._texts for text in texts])
        if files := [getattr(x, "path", x) for label in self.labels for x in label.examples]:
            vectors = np.vstack([vectors, self.encoder.embed(files)])
        return unit_vectors(vectors)


def _phrases(label: Label) -> list[str]:
    """The descriptions of a `label`, or else its name, and then its definition if it has one."""
    named = label.descriptions or [label.name().replace("_", " ")]
    return [*named, *filter(None, [label.definition()])]
