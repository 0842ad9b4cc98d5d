"""A survey's stored region features, in the forms that searching and matching compare."""

from collections.abc import Callable
from functools import cache, cached_property
from itertools import islice

import numpy as np

from heritage_core import Box, Photo, Region
from heritage_core.arrays import Floats, unit_vectors
from heritage_encoders import EncoderLoader, Vectors
from heritage_motif.teaching import MotifTeacher
from heritage_survey.inventory.refusals import RefusalError
from heritage_survey.store.embeddings import StoredEmbeddings
from heritage_survey.store.events import LAYERS, Layer
from heritage_survey.store.store import SurveyStore

_PHOTOS_FOR_MEAN = 30


class RegionIndex:
    """Reads a survey's regions, a photo at a time, as unit vectors in either of two spaces.

    Search vectors are the encoder's embeddings, which text and other pictures can be compared
    with. Similarity vectors put this survey's look-alike regions closest together.

    Args:
        store: The survey's store.
        loader: Opens the encoders, if a box that is no stored region has to be described.
    """

    def __init__(self, store: SurveyStore, loader: EncoderLoader | None = None) -> None:
        self._store, self.recipe = store, store.note("motif vectors")
        if self.recipe is None:
            raise RefusalError("noVectors")
        self.teacher = MotifTeacher(
            self.recipe,
            store.record("models", "motif"),
            [label for label in store.labels() if LAYERS[label.kind or ""] is Layer.ORNAMENT],
            cache(lambda: (loader or EncoderLoader()).reopen(self.recipe["encoders"])),
        )

    def search_vectors(self, digest: str) -> tuple[Floats, Vectors]:
        """Return the boxes of a photo's regions, and their search vectors."""
        return self._read(digest, lambda matrix: unit_vectors(self.teacher.split(matrix).search))

    def similarity_vectors(self, digest: str) -> tuple[Floats, Vectors]:
        """Return the boxes of a photo's regions, and their similarity vectors."""
        return self._read(digest, self.to_similarity_space)

    def to_similarity_space(self, matrix: np.ndarray) -> Vectors:
        """Turn rows of a stored `matrix` into similarity vectors."""
        return self.teacher.similarity_vectors(self.teacher.split(matrix), self._mean)

    def objectness(self, stored: StoredEmbeddings) -> Floats:
        """Score each region from 0 to 1 as ornament: by its best logit, or else by its proposer."""
        if stored.vectors is None or self.teacher.record is None:
            return stored.scores
        best = self.teacher.split(stored.vectors).logits.max(1)
        return np.asarray(1 / (1 + np.exp(-best / 2)), np.float64)

    def describe(self, photo: Photo, box: Box, taxonomy: str | None) -> Vectors:
        """Run the encoders, and return the similarity vector of any `box` in a `photo`."""
        stored = self._store.regions_of(photo.digest)
        proposals = stored.regions[: stored.proposed] if stored else []
        features = self.teacher.describe(photo, proposals, [Region(box)], taxonomy)
        return self.teacher.similarity_vectors(features, self._mean).ravel()

    def _read(
        self, digest: str, convert: Callable[[np.ndarray], Vectors]
    ) -> tuple[Floats, Vectors]:
        if (stored := self._store.regions_of(digest)) is None or stored.vectors is None:
            return np.empty((0, 4)), np.empty((0, 0), np.float32)
        return stored.boxes, convert(stored.vectors)

    @cached_property
    def _mean(self) -> Vectors:
        """The mean features of the regions of a few photos."""
        photos = map(self._store.regions_of, sorted(self._store.digests()))
        matrices = (x.vectors for x in photos if x and x.vectors is not None)
        sample = self.teacher.split(np.vstack([*islice(matrices, _PHOTOS_FOR_MEAN)]))
        return np.asarray(sample.features.mean(0))
