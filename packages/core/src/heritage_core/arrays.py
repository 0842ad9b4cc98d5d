"""Small operations on arrays that several packages share."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

__all__ = ["Arrays", "Floats", "Record", "prefixed", "under", "unit_vectors"]

Floats: TypeAlias = NDArray[np.float64]
Arrays: TypeAlias = Mapping[str, NDArray[Any]]
Record: TypeAlias = tuple[dict[str, Any], Arrays]
"""A small model, as JSON values and arrays."""


def unit_vectors(vectors: Any) -> NDArray[np.float32]:
    """Scale `vectors`, ... × width, to a length of 1. One of all zeros stays so.

    It follows the array API, so a torch tensor gives a tensor, which an export can trace.
    """
    xp = array_namespace(vectors)
    lengths = xp.linalg.vector_norm(vectors, axis=-1, keepdims=True)
    units: NDArray[np.float32] = xp.asarray(vectors / lengths.clip(min=1e-9), dtype=xp.float32)
    return units


def prefixed(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Put `prefix` and a dot before the name of each of the `arrays`."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Select the `arrays` whose names start with `prefix` and a dot, and strip that start."""
    start = f"{prefix}."
    return {name.removeprefix(start): x for name, x in arrays.items() if name.startswith(start)}
