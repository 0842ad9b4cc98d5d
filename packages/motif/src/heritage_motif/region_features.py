"""What a model computes for each region, from which findings, teaching and searching all work."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from array_api_compat import array_namespace

from heritage_encoders import Vectors

AnyArray: TypeAlias = Any
"""A numpy array or a torch tensor. Code that takes either runs in Python and traces into ONNX."""


def row_numbers(array: AnyArray) -> AnyArray:
    """Return 0, 1, 2 and so on for the rows of an `array`, even if an export cannot count them."""
    if isinstance(array, np.ndarray):
        return np.arange(len(array))
    return array.new_ones(array.shape[0]).cumsum(0).long() - 1


@dataclass(frozen=True, eq=False)
class RegionFeatures:
    """Three arrays with one row for each of N regions. Index it by rows, as you would an array.

    Attributes:
        search: N × S embeddings in an encoder's own space, to compare with text or a picture.
        features: N × F inputs for a head, and for the correction that teaching adds.
        logits: N × C, one for each of a dense model's labels. Features of crops have no logits
            (C is 0), and their `search` columns are a part of `features`.
    """

    search: Vectors
    features: Vectors
    logits: Vectors

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.search[rows], self.features[rows], self.logits[rows])

    @classmethod
    def concatenate(cls, parts: Iterable[Self]) -> Self:
        """Stack the rows of one or more `parts`."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(array_namespace(*arrays).concat(arrays) for arrays in columns))

    def without_search(self) -> Self:
        """Return a copy without the search embeddings, which learning does not read."""
        return replace(self, search=self.search[:, :0].copy())

    def to_matrix(self) -> Vectors:
        """Join the arrays into the one matrix that a survey stores."""
        if not self.logits.shape[1]:
            return self.features
        return np.hstack([self.search, self.features, self.logits])

    @classmethod
    def from_matrix(cls, matrix: np.ndarray, search: slice, label_count: int = 0) -> Self:
        """Split a `matrix` that `to_matrix` made.

        Args:
            matrix: N × all columns.
            search: The columns that hold the search embeddings.
            label_count: How many columns at the end hold logits.
        """
        matrix = np.asarray(matrix, np.float32)
        rest, logits = np.split(matrix, [matrix.shape[1] - label_count], axis=1)
        return cls(matrix[:, search], rest[:, search.stop :] if label_count else rest, logits)
