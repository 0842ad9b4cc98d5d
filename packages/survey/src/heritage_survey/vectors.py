"""The part of each region's vector that says how it looks, for searching and for matching."""

import numpy as np
from numpy.typing import NDArray

from heritage_encoders import Vectors
from heritage_survey.database import SurveyError
from heritage_survey.region_sets import RegionSet, unpack_vectors
from heritage_survey.store import SurveyStore


class Looks:
    def __init__(self, store: SurveyStore) -> None:
        self._store, self.recipe = store, store.note("motif vectors")
        if self.recipe is None:
            raise SurveyError(
                "the survey holds no vectors; run it again, with a describer if the recogniser "
                "is your own"
            )
        start, stop = self.recipe["look"]
        self._columns = slice(start, stop)
        self.width: int = stop - start

    def of(self, digest: str) -> tuple[NDArray[np.float64], Vectors]:
        """The boxes of a photo's regions, and their looks at unit length."""
        own = self._store.db.run(
            "SELECT regions, vectors FROM region_sets WHERE digest = ?", digest
        )
        if not own or own[0][1] is None:
            return np.empty((0, 4)), np.empty((0, self.width), np.float32)
        return RegionSet.unpack(own[0][0], None).boxes, unit(
            unpack_vectors(own[0][1], self._columns)
        )

    def similarities(self, digest: str, query: Vectors) -> Vectors:
        """The cosine between a unit `query` and each of a photo's regions."""
        own = self._store.db.run("SELECT vectors FROM region_sets WHERE digest = ?", digest)
        if not own or own[0][0] is None:
            return np.empty(0, np.float32)
        looks = unpack_vectors(own[0][0], self._columns)
        return np.asarray(looks @ query / np.sqrt(np.einsum("ij,ij->i", looks, looks) + 1e-18))


def unit(vectors: Vectors) -> Vectors:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9))
