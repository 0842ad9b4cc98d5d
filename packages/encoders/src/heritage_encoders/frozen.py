"""What every encoder shares: finding weights, preprocessing, batching and the feature cache."""

import json
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from heritage_core import (
    ArrayCache,
    HeritageError,
    ModelError,
    Photo,
    PhotoSource,
    Pixels,
    SettingsError,
    load_photo,
)
from heritage_core.errors import first_line, is_out_of_memory
from heritage_core.files import cache_key
from heritage_core.photos import PathLike
from heritage_core.runtime import choose_cache, through_cache
from heritage_encoders.graphs import export_module
from heritage_encoders.preprocessing import IMAGENET, MAX_SIZE, MIN_SIZE, Preprocessing
from heritage_encoders.protocols import Vectors, several
from heritage_encoders.runtime.devices import Compute
from heritage_encoders.runtime.kernels import fast_kernels
from heritage_encoders.runtime.threads import LOADING
from heritage_encoders.runtime.weights import WEIGHTS_NAME, fetch_any_format, weights_digest

if TYPE_CHECKING:
    from torch import Tensor, nn

Item = TypeVar("Item")

# This many pictures are held in memory, already resized, and written to the cache together.
_CHUNK = 512


class FrozenEncoder(ABC):
    """A pretrained network that turns pictures into vectors.

    The network loads when a picture is first missing from the cache. Threads can share an encoder.
    A subclass's name is part of its fingerprint and of its cache keys.

    Args:
        repository: Its name on the Hugging Face Hub.
        weights: A folder with the repository's files, instead of the download.
        size: The side that pictures are resized to, instead of the one it was trained on.
        resample: The Pillow filter that pictures are resized with, instead of the model's.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        precision: "auto", "fp32" or "bf16".
        batch_size: The number of pictures in a forward pass. By default it suits the device.
        cache: True for the user's cache, False for none, or an `ArrayCache`.
    """

    files: tuple[str, ...] = ("config.json", WEIGHTS_NAME)
    """The files that a saved copy holds. On an instance, the files that were found in `folder`."""
    text_files: ClassVar[tuple[str, ...]] = ()
    """The files that only embedding text needs. A saved copy leaves them out."""
    can_be_tuned: ClassVar[bool] = False
    default_repository: ClassVar[str]

    def __init__(
        self,
        repository: str | None = None,
        *,
        weights: PathLike | None = None,
        size: int | None = None,
        resample: Image.Resampling | None = None,
        device: str = "auto",
        precision: str = "auto",
        batch_size: int | None = None,
        cache: ArrayCache | bool = True,
    ) -> None:
        if size is not None and not MIN_SIZE <= size <= MAX_SIZE:
            raise SettingsError(f"an encoder's size is {MIN_SIZE} to {MAX_SIZE} px, not {size}")
        if batch_size is not None and batch_size < 1:
            raise SettingsError(f"batch_size must be at least 1, not {batch_size}")
        self.name = repository or self.default_repository
        self.compute = Compute.choose(device, precision)
        self.batch_size = batch_size or (16 if self.compute.device == "cpu" else 128)
        self._cache = choose_cache(cache, "features")
        self._networks: dict[str, nn.Module] = {}
        self.is_local_copy = weights is not None
        self.folder, self.files = self._fetch(weights)
        with self._reading():
            self._native = self._read_preprocessing()
            self.preprocessing = replace(
                self._native,
                size=self._usable_size(size or self._native.size),
                resample=self._native.resample if resample is None else resample,
            )

    def __getstate__(self) -> dict[str, Any]:
        """Pickle it without its networks. Another process loads them when it first needs them."""
        return vars(self) | {"folder": self.folder.absolute(), "_networks": {}}

    @property
    def fingerprint(self) -> str:
        """A text that changes with the weights, the preprocessing and the precision."""
        return f"{self.name}@{cache_key(self._weights_key, self.preprocessing)[:12]}"

    @property
    def recipe(self) -> dict[str, Any]:
        """Its name and its preprocessing as JSON values, from which a loader opens it again."""
        steps = self.preprocessing
        return {"name": self.name, **asdict(steps), "resample": steps.resample.name.lower()}

    @cached_property
    def dimensions(self) -> int:
        """The length of a vector."""
        return int(self.embed([np.zeros((1, 1, 3), np.uint8)]).shape[1])

    def at_native_size(self) -> Self:
        """This encoder at the side that it was trained on. The two share one loaded network."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin.preprocessing = replace(self._native, size=self._usable_size(self._native.size))
        return twin

    def embed(self, pictures: Iterable[PhotoSource]) -> Vectors:
        """Embed `pictures` as N × dimensions. The vectors are not normalised.

        Each is a path, bytes, Pillow image, array or Photo. They are read as they are needed, so a
        generator of any length will do.
        """
        resized = (self.preprocessing.resize(load_photo(p).pixels) for p in several(pictures))
        fingerprint, rows = self.fingerprint, []
        while chunk := list(islice(resized, _CHUNK)):
            keys = [cache_key(fingerprint, Photo(pixels).digest) for pixels in chunk]
            rows.append(self._through_cache(keys, chunk, self._embed_batch))
        return np.concatenate(rows) if rows else np.empty((0, self.dimensions), np.float32)

    def save(self, folder: Path, tuned: "nn.Module | None" = None) -> None:
        """Write the encoder to a new `folder`, which `weights=` then accepts.

        `tuned` is a fine-tuned `new_network()`, whose weights are written instead of the original.
        """
        folder.mkdir(parents=True)
        for name in set(type(self).files) - {WEIGHTS_NAME}:
            shutil.copyfile(self.folder / name, folder / name)
        if tuned is None:
            self._copy_weights(folder)
        else:
            self._save_network(folder, tuned)

    def new_network(self) -> "nn.Module":
        """Build a copy of the image network on the CPU, in fp32, for `features` and fine-tuning."""
        with self._building():
            return self._build()

    def to_onnx(self, tuned: "nn.Module | None" = None) -> bytes:
        """Export the network, or a `tuned` copy, from one normalised picture to its vector."""
        import torch

        network = (self.new_network() if tuned is None else tuned).eval()
        example = torch.zeros(1, 3, self.preprocessing.size, self.preprocessing.size)
        return export_module(network, partial(self.features, network), [example])

    def normalise(self, batch: "Tensor") -> "Tensor":
        """Normalise a `batch` of colours from 0 to 1, B × 3 × size × size, for the network."""
        moments = batch.new_tensor([self.preprocessing.mean, self.preprocessing.std])
        return (batch - moments[0, :, None, None]) / moments[1, :, None, None]

    def features(self, network: "nn.Module", batch: "Tensor") -> "Tensor":
        """Run `network` on a normalised `batch`, B × 3 × size × size, for B × dimensions."""
        vectors: Tensor = network(batch)
        return vectors

    @abstractmethod
    def _build(self) -> "nn.Module":
        """Build the image network, and load its weights."""

    def _fetch(self, weights: PathLike | None) -> tuple[Path, tuple[str, ...]]:
        """Find or download the encoder's files, and return their folder and their names."""
        return fetch_any_format(self.name, self.files, weights) if self.files else (Path(), ())

    def _read_preprocessing(self) -> Preprocessing:
        """The preprocessing that the network was trained with."""
        return IMAGENET

    def _usable_size(self, size: int) -> int:
        """The side nearest to `size` that the network takes."""
        return size

    def _copy_weights(self, folder: Path) -> None:
        """Write the original weights to `folder` as one safetensors file."""
        if WEIGHTS_NAME in self.files:
            shutil.copyfile(self.folder / WEIGHTS_NAME, folder / WEIGHTS_NAME)
        else:
            self._save_network(folder, self.new_network())

    def _save_network(self, folder: Path, network: "nn.Module") -> None:
        """Write the weights of `network` to `folder` as one safetensors file."""
        raise SettingsError(f"{self.name} cannot be fine-tuned; use a timm model or DINOv2")

    @cached_property
    def _weights_key(self) -> str:
        """A hash of the class, the weights' files and the precision, for cache keys."""
        digests = [weights_digest(self.folder / name) for name in self.files]
        return cache_key(type(self).__name__, digests, self.compute.precision)

    def _config(self, name: str = "config.json") -> Any:
        """Parse the JSON file with this `name` in the encoder's folder."""
        return json.loads((self.folder / name).read_bytes())

    def _through_cache(
        self,
        keys: Sequence[str],
        items: Sequence[Item],
        run: Callable[[list[Item]], "Tensor"],
        dtype: type[np.floating] = np.float32,
    ) -> NDArray[Any]:
        """Stack an array for each item: the one cached under its key, or else its row of `run`."""
        import torch

        def compute(missing: list[Item]) -> Iterator[NDArray[Any]]:
            for start in range(0, len(missing), self.batch_size):
                with self.compute.device_lock(), torch.inference_mode():
                    batch = run(missing[start : start + self.batch_size]).float().cpu()
                yield from batch.numpy().astype(dtype, copy=False)

        return np.stack(through_cache(self._cache, keys, items, compute))

    def _embed_batch(self, pictures: list[Pixels]) -> "Tensor":
        """Embed one batch of resized `pictures`, as B × dimensions."""
        network = self._network()
        with self._precision():
            return self.features(network, self._as_batch(pictures))

    def _as_batch(self, pictures: list[Pixels]) -> "Tensor":
        """Stack resized `pictures` as a normalised tensor on the device, B × 3 × H × W."""
        import torch

        batch = torch.from_numpy(np.stack(pictures)).to(self.compute.device) / 255
        return self.normalise(batch.permute(0, 3, 1, 2))

    def _network(self, tower: str = "image", build: "Callable[[], nn.Module] | None" = None) -> Any:
        """The image network, or another `tower` from `build`, loaded on the device at first use."""
        import torch

        if tower not in self._networks:
            with self._building():
                if tower not in self._networks:  # Another thread may have loaded it meanwhile.
                    network = (build or self._build)().eval().requires_grad_(False)
                    network.to(self.compute.device)
                    # Cast once, or autocast would do it for every batch. Norms stay in fp32.
                    for layer in network.modules():
                        if self.compute.bf16 and isinstance(
                            layer, torch.nn.Linear | torch.nn.Conv2d
                        ):
                            layer.bfloat16()
                    self._networks[tower] = network
        return self._networks[tower]

    @contextmanager
    def _precision(self) -> Iterator[None]:
        """Run torch with the encoder's autocast, and with the fast kernels."""
        import torch

        kind = torch.device(self.compute.device).type
        with torch.autocast(kind, torch.bfloat16, enabled=self.compute.bf16), fast_kernels():
            yield

    @contextmanager
    def _building(self) -> Iterator[None]:
        """Build one network at a time, and leave the caller's random state as it was."""
        import torch

        with LOADING, self._reading(), torch.inference_mode(False), torch.random.fork_rng([]):
            yield

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn a library's error about the encoder's files into a `ModelError`."""
        try:
            yield
        except HeritageError:
            raise
        except Exception as error:  # Each library has its own errors for wrong or damaged files.
            if is_out_of_memory(error):
                raise ModelError(
                    f"there is not enough memory on {self.compute.device} for {self.name}; "
                    "close other programs, or choose another --device"
                ) from error
            raise ModelError(
                f"{self.folder} does not hold a usable copy of {self.name} "
                f"({type(error).__name__}: {first_line(error)}); fetch its files again"
            ) from error
