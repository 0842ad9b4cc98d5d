"""A photo's regions with their vectors, and the two blobs that a survey keeps them in."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from heritage_core import Box, Mask, Region
from heritage_encoders import Vectors


@dataclass(frozen=True, eq=False)
class StoredEmbeddings:
    """A photo's regions and their features.

    Attributes:
        regions: The proposer's, then those that the recogniser added, then drawn ones.
        proposed: How many are the proposer's.
        first_labels: The label that the recogniser kept each as: "" if it rejected the region, and
            None if it gave no finding.
        vectors: `RegionFeatures.to_matrix`, with a row for each region.
        coarse: How many leading columns are only for searching, and so are stored in 4 bits.
    """

    regions: Sequence[Region]
    proposed: int
    first_labels: Sequence[str | None]
    vectors: NDArray[np.floating] | None = field(repr=False)
    coarse: int = 0

    @cached_property
    def boxes(self) -> NDArray[np.float64]:
        """The regions' edges, N × 4."""
        if isinstance(self.regions, _Packed):
            return self.regions.boxes
        return np.array([region.box for region in self.regions]).reshape(-1, 4)

    @property
    def scores(self) -> NDArray[np.float64]:
        """The proposer's N scores."""
        if isinstance(self.regions, _Packed):
            return self.regions.scores
        return np.array([region.score for region in self.regions])

    @property
    def is_proposal(self) -> NDArray[np.bool_]:
        """Flags the regions that the proposer gave, and those that the recogniser proposed itself.

        The whole frame, refined boxes and drawn ones have a score of exactly 0 or 1.
        """
        scores = self.scores
        return (np.arange(len(scores)) < self.proposed) | ((scores > 0) & (scores < 1))

    def pack(self, *, exactly: bool = False) -> tuple[bytes, bytes | None]:
        """Serialise the regions and the vectors, each as safetensors.

        Unless `exactly`, vectors take a byte a number, spread over each column's range, and their
        coarse part half of that.
        """
        from safetensors.numpy import save

        masks = [region.mask.to_bytes() if region.mask else b"" for region in self.regions]
        about = json.dumps([self.proposed, list(self.first_labels), self.coarse]).encode()
        regions: dict[str, NDArray[Any]] = {
            "boxes": self.boxes,
            "scores": self.scores,
            "masks": np.frombuffer(b"".join(masks), np.uint8),
            "mask_ends": np.cumsum([0, *map(len, masks)], dtype=np.int32),
            "about": np.frombuffer(about, np.uint8),
        }
        vectors = None
        if self.vectors is not None and exactly:
            vectors = save({"values": self.vectors})
        elif self.vectors is not None:
            values = np.asarray(self.vectors, np.float32)
            half = self.coarse // 2
            levels = np.where(np.arange(values.shape[1]) < 2 * half, 15, 255).astype(np.float32)
            low, step = values.min(0), np.maximum(np.ptp(values, axis=0) / levels, 1e-12)
            first, second, rest = np.split(
                ((values - low) / step).round().astype(np.uint8), [half, 2 * half], 1
            )
            codes = {"pairs": first << 4 | second, "values": rest, "low": low, "step": step}
            vectors = save({name: np.ascontiguousarray(array) for name, array in codes.items()})
        return zlib.compress(save(regions), 1), vectors

    @classmethod
    def unpack(cls, regions: bytes, vectors: bytes | None) -> Self:
        """The inverse of `pack`. A region's mask is decoded only when it is asked for."""
        from safetensors.numpy import load

        arrays = load(zlib.decompress(regions))
        proposed, first_labels, coarse = json.loads(arrays["about"].tobytes())
        values = None if vectors is None else _dequantise(vectors)
        return cls(_Packed(arrays), proposed, first_labels, values, coarse)


def _dequantise(packed: bytes) -> Vectors:
    """Decode the vectors, which are the second of `StoredEmbeddings.pack`'s blobs."""
    from safetensors.numpy import load

    arrays = load(packed)
    if "step" not in arrays:
        return np.asarray(arrays["values"], np.float32)
    codes = np.hstack([arrays["pairs"] >> 4, arrays["pairs"] & 15, arrays["values"]])
    return np.asarray(codes * arrays["step"] + arrays["low"])


class _Packed(Sequence[Region]):
    """Stored regions, each of which is decoded only when it is read."""

    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None:
        self._arrays, self.boxes, self.scores = arrays, arrays["boxes"], arrays["scores"]

    def __len__(self) -> int:
        return len(self.boxes)

    @overload
    def __getitem__(self, index: int) -> Region: ...
    @overload
    def __getitem__(self, index: slice) -> list[Region]: ...
    def __getitem__(self, index: int | slice) -> Region | list[Region]:
        if isinstance(rows := range(len(self))[index], range):
            return [self[row] for row in rows]
        start, stop = self._arrays["mask_ends"][rows : rows + 2]
        mask = (
            Mask.from_bytes(self._arrays["masks"][start:stop].tobytes()) if stop > start else None
        )
        return Region(Box(*self.boxes[rows].tolist()), mask, self._arrays["scores"][rows])
