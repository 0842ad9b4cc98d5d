"""What the other packages need of an encoder. Your own fits if it has the same members."""

from collections.abc import Iterable, Sequence
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from heritage_core import PhotoSource

Vectors: TypeAlias = NDArray[np.float32]
"""One row for each picture or text."""


@runtime_checkable
class Encoder(Protocol):
    def embed(self, pictures: Iterable[PhotoSource]) -> Vectors: ...


@runtime_checkable
class TextImageEncoder(Encoder, Protocol):
    """An encoder whose pictures and words share a space, compared by cosine."""

    @property
    def logit_scale(self) -> float:
        """What a cosine is multiplied by before a softmax."""

    def embed_text(self, texts: Sequence[str]) -> Vectors: ...
