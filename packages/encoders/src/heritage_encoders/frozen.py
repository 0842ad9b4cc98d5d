"""What every encoder shares: finding weights, preprocessing, batching and the feature cache."""

import copy
import json
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from PIL import Image

from heritage_core import (
    ArrayCache,
    HeritageError,
    ModelError,
    PhotoSource,
    Pixels,
    SettingsError,
    load_photo,
)
from heritage_core.cache import cache_key, choose_cache
from heritage_core.compute import choose_compute
from heritage_core.photos import pixel_digest
from heritage_core.weights import fetch_weights, file_digest
from heritage_encoders.protocols import Vectors

if TYPE_CHECKING:
    from torch import Tensor, nn

Item = TypeVar("Item")

MIN_SIZE, MAX_SIZE = 32, 1024

# Pictures held in memory, already shrunk, and written to the cache together.
_CHUNK = 512


@dataclass(frozen=True)
class Preprocessing:
    """The whole picture is resized to a square, so that no edge of a motif is cropped away."""

    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    resample: Image.Resampling = Image.Resampling.BICUBIC

    def resize(self, pixels: Pixels) -> Pixels:
        return np.asarray(Image.fromarray(pixels).resize((self.size, self.size), self.resample))


class FrozenEncoder(ABC):
    """A pretrained network from the Hub's `repository`, or from the same files in `weights`.

    `size` replaces the side that pictures are resized to. The network loads when a picture is
    first missing from the cache. One encoder can be used from several threads.
    """

    files: ClassVar[tuple[str, ...]] = ("config.json", "model.safetensors")
    default_repository: ClassVar[str]

    def __init__(
        self,
        repository: str | None = None,
        *,
        weights: str | os.PathLike[str] | None = None,
        size: int | None = None,
        device: str = "auto",
        precision: str = "auto",
        batch_size: int | None = None,
        cache: ArrayCache | bool = True,
    ) -> None:
        import torch

        if size is not None and not MIN_SIZE <= size <= MAX_SIZE:
            raise SettingsError(f"an encoder's size is {MIN_SIZE} to {MAX_SIZE} px, not {size}")
        if batch_size is not None and batch_size < 1:
            raise SettingsError(f"batch_size must be at least 1, not {batch_size}")
        self.name = repository or self.default_repository
        self.compute = choose_compute(torch, device, precision)
        self.batch_size = batch_size or (16 if self.compute.device == "cpu" else 128)
        self._dtype = torch.bfloat16 if self.compute.bf16 else torch.float32
        self._cache = choose_cache(cache, "features")
        self._lock = threading.Lock()
        self._networks: dict[str, nn.Module] = {}
        option = "--encoder-weights (in Python, weights=)"
        self.folder = fetch_weights(self.name, self.files, weights, option=option)
        with self._reading():
            self.preprocessing = self._preprocessing(size)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the weights, the preprocessing and the precision."""
        return f"{self.name}@{cache_key(self._weights_key, self.preprocessing)[:12]}"

    def at_native_size(self) -> Self:
        """This encoder at the side that it was trained on. The two share one loaded network."""
        twin = copy.copy(self)
        vars(twin).pop("fingerprint", None)
        twin.preprocessing = self._preprocessing(None)
        return twin

    def embed(self, pictures: Iterable[PhotoSource]) -> Vectors:
        """One vector for each path, bytes, Pillow image, array or Photo. They are not normalised.

        Pictures are read as they are needed, so a generator of any length will do.
        """
        if isinstance(pictures, str | bytes | os.PathLike):
            raise SettingsError("embed takes several pictures; put a single one in a list")
        small = (self.preprocessing.resize(load_photo(p).pixels) for p in pictures)
        parts = []
        while chunk := list(islice(small, _CHUNK)):
            keys = [cache_key(self.fingerprint, pixel_digest(pixels)) for pixels in chunk]
            parts.append(self._through_cache(keys, chunk, self._embed_batch))
        return np.concatenate(parts) if parts else np.empty((0, self.dimensions), np.float32)

    @cached_property
    def dimensions(self) -> int:
        """The length of a vector."""
        return int(self.embed([np.zeros((1, 1, 3), np.uint8)]).shape[1])

    @abstractmethod
    def _preprocessing(self, size: int | None) -> Preprocessing:
        """As the weights' own configuration gives it."""

    @abstractmethod
    def _build(self) -> "nn.Module":
        """The image network with its weights."""

    @abstractmethod
    def _features(self, network: "nn.Module", batch: "Tensor") -> "Tensor":
        """From normalised pictures, B × 3 × size × size, to B × dimensions."""

    @cached_property
    def _weights_key(self) -> str:
        digests = [file_digest(self.folder / name) for name in self.files]
        return cache_key(type(self).__name__, digests, self.compute.precision)

    def _config(self, name: str) -> Any:
        return json.loads(Path(self.folder, name).read_bytes())

    def _through_cache(
        self, keys: Sequence[str], items: Sequence[Item], run: Callable[[list[Item]], "Tensor"]
    ) -> Vectors:
        import torch

        known = self._cache.get(keys) if self._cache else {}
        missing = {key: item for key, item in zip(keys, items, strict=True) if key not in known}
        waiting, rows = list(missing.values()), []
        with torch.inference_mode():
            for start in range(0, len(waiting), self.batch_size):
                rows += list(run(waiting[start : start + self.batch_size]).float().cpu().numpy())
        fresh = dict(zip(missing, rows, strict=True))
        if fresh and self._cache:
            self._cache.put(fresh)
        known |= fresh
        return np.stack([known[key] for key in keys])

    def _embed_batch(self, pictures: list[Pixels]) -> "Tensor":
        import torch

        device = self.compute.device
        batch = torch.from_numpy(np.stack(pictures)).to(device) / 255
        mean, std = torch.tensor([self.preprocessing.mean, self.preprocessing.std], device=device)
        network = self._network("image", self._build)
        with self._precision():
            return self._features(network, ((batch - mean) / std).permute(0, 3, 1, 2))

    def _network(self, role: str, build: Callable[[], "nn.Module"]) -> "nn.Module":
        import torch

        with self._lock:
            if role not in self._networks:
                with self._reading(), torch.inference_mode(False), torch.random.fork_rng([]):
                    network = build().eval().requires_grad_(False).to(self.compute.device)
                    # Cast once, or autocast would do it for every batch. Norms stay in fp32.
                    for layer in network.modules():
                        if isinstance(layer, torch.nn.Linear | torch.nn.Conv2d):
                            layer.to(self._dtype)
                self._networks[role] = network
            return self._networks[role]

    @contextmanager
    def _precision(self) -> Iterator[None]:
        import torch

        kind = torch.device(self.compute.device).type
        with torch.autocast(kind, torch.bfloat16, enabled=self.compute.bf16):
            yield

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (HeritageError, MemoryError):
            raise
        except Exception as error:  # Each library has its own errors for wrong or damaged files.
            cause = str(error).strip().partition("\n")[0]
            raise ModelError(
                f"{self.folder} does not hold a usable copy of {self.name} "
                f"({type(error).__name__}: {cause}); fetch its files again"
            ) from error
