"""The table of pretrained networks, and fetching their weights from the Hugging Face Hub."""

import json
import logging
import os
import re
import shutil
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from heritage_core import ModelError
from heritage_core.errors import first_line
from heritage_core.files import atomic_path, file_digest
from heritage_core.photos import PathLike

logger = logging.getLogger(__name__)

Weights: TypeAlias = PathLike | Mapping[str, PathLike] | None
"""A local copy of the one network in use, or copies by the networks' names."""

WEIGHTS_NAME = "model.safetensors"
WEIGHTS_OPTION = "--encoder-weights (in Python, weights=)"
WEIGHTS_VARIABLE = "HERITAGE_WEIGHTS"
"""It names a folder that `carry_weights` filled, which is tried before the Hub."""
IMAGE_TOWERS = "image-towers"
"""The folder beside a cached repository's snapshots in which its image tower is kept."""

_SHARD_INDEX = "model.safetensors.index.json"
# timm and transformers read the last with torch's `weights_only`, which runs no code.
_FORMATS = WEIGHTS_NAME, _SHARD_INDEX, "pytorch_model.bin"


@dataclass(frozen=True, kw_only=True)
class Network:
    """A row of `NETWORKS`.

    Attributes:
        repository: Its name on the Hugging Face Hub or, with a `url`, its name in model folders.
        revision: The commit that is downloaded. None follows the main branch.
        sha256: The digest of that commit's `model.safetensors`.
        image_tower_sha256: The digest of what `fetch_image_tower` makes of that file. With it, the
            text tower is downloaded only when a text is embedded.
        url: A checkpoint outside the Hub, whose name ends in the start of its SHA-256.
        megabytes: That checkpoint's size.
        preprocessing: That checkpoint's size, mean, std and resample. Hub models carry their own.
        is_encoder: Whether `load_encoder` runs it.
        licence: The SPDX id that its publisher states.
    """

    repository: str
    revision: str | None = None
    sha256: str | None = None
    image_tower_sha256: str | None = None
    url: str | None = None
    megabytes: float | None = None
    preprocessing: dict[str, Any] = field(default_factory=dict)
    is_encoder: bool = True
    licence: str

    def fetch(self, files: Sequence[str], local: PathLike | None, option: str) -> Path:
        """Return a folder that holds this network's `files`: `local` if given, or else a download.

        `option` is how an error tells the user to give a local copy.
        """
        return fetch_weights(self.repository, files, local, option=option)

    def carry(self, files: Sequence[str], folder: PathLike) -> Path:
        """Copy this network's `files` into a `folder` for offline use, and return their place."""
        return carry_weights(self.repository, files, folder)


_TABLE = tomllib.loads(Path(__file__).with_name("networks.toml").read_text(encoding="utf-8"))
NETWORKS = {name: Network(**row) for name, row in _TABLE.items()}
"""Every pretrained network that the toolkit names, by its short name."""


def find_network(name: str) -> Network | None:
    """The row with this short `name` or repository, or None for a network that is not listed."""
    listed = (network for network in NETWORKS.values() if network.repository == name)
    return NETWORKS.get(name.lower()) or next(listed, None)


def fetch_weights(
    repository: str,
    files: Sequence[str],
    local: PathLike | None = None,
    *,
    option: str = WEIGHTS_OPTION,
) -> Path:
    """Return a folder that holds `files`: `local` if given, or else a copy of the Hub `repository`.

    Files that are already on this machine open no connection. Otherwise their size is logged, and
    then they are downloaded. `option` is how an error tells the user to give a local folder.
    """
    if folder := find_on_disk(repository, files, local):
        return folder
    if local is not None:
        missing = ", ".join(name for name in files if not Path(local, name).is_file())
        raise ModelError(f"{local} lacks {missing}; give a folder with the files of {repository}")
    from huggingface_hub import hf_hub_download

    revision = _revision(repository)
    with using_hub(repository, files, option):
        plan = [hf_hub_download(repository, f, revision=revision, dry_run=True) for f in files]
        size = sum(file.file_size or 0 for file in plan if file.will_download)
        logger.warning("Downloading %s (%.0f MB), once.", repository, size / 1e6)
        paths = [hf_hub_download(repository, name, revision=revision) for name in files]
    return Path(paths[0]).parent


@contextmanager
def using_hub(
    repository: str, files: Sequence[str], option: str = WEIGHTS_OPTION
) -> Iterator[None]:
    """Download a `repository`'s `files` with no telemetry, and turn a failure into a `ModelError`.

    `option` is how the error tells the user to give a local folder.
    """
    from huggingface_hub import constants

    # The client would describe this machine's software in its requests.
    telemetry, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        yield
    except Exception as error:  # The client raises its own, its HTTP library's and OS errors.
        cause = first_line(error).partition(". ")[0]
        raise ModelError(
            f"cannot fetch {repository} ({cause}); check the network, HF_ENDPOINT and "
            f"HF_HUB_OFFLINE, or give a folder holding {', '.join(files)} with {option}"
        ) from error
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = telemetry


def fetch_any_format(
    repository: str, files: Sequence[str], local: PathLike | None
) -> tuple[Path, tuple[str, ...]]:
    """Like `fetch_weights`, but shards or a `.bin` checkpoint may stand in for `model.safetensors`.

    A format that is already on this machine is preferred. The result is the folder, and the names
    of the files that were found.
    """
    layouts = [tuple(x if name == WEIGHTS_NAME else name for name in files) for x in _FORMATS]
    on_disk = [names for names in layouts if find_on_disk(repository, names, local)]
    errors = []
    # Every network in our table is published as one safetensors file.
    for names in on_disk or (layouts[:1] if find_network(repository) else layouts):
        try:
            folder = fetch_weights(repository, names, local)
        except ModelError as error:
            errors.append(error)
            continue
        if _SHARD_INDEX in names:
            names = (*names, *_shard_names(folder / _SHARD_INDEX))
        return fetch_weights(repository, names, local), names
    raise errors[0]


def carry_weights(repository: str, files: Sequence[str], folder: PathLike) -> Path:
    """Copy a `repository`'s `files` into a `folder` for `WEIGHTS_VARIABLE`, and return their place.

    They are plain copies, which any drive can hold.
    """
    place = _subfolder(folder, repository)
    if missing := [name for name in files if not (place / name).is_file()]:
        source = fetch_weights(repository, files, option="--weights-folder")
        for name in missing:
            with atomic_path(place / name, internal=True) as draft:
                shutil.copyfile(source / name, draft)
    return place


def weights_digest(path: Path) -> str:
    """The SHA-256 of the file at `path`. A large file in the Hub's cache is not read for it.

    That cache links each file to a blob named by its SHA-256. With Xet, the blob is itself a link
    to a file with another name, so only one link is followed. Where it has no links, as on Windows,
    `NETWORKS` has the digest. An image tower has that of the file that it was cut from, so that
    fingerprints do not depend on which of the two a machine holds.
    """
    if path.name == WEIGHTS_NAME and path.parent.parent.name in ("snapshots", IMAGE_TOWERS):
        for row in NETWORKS.values():
            if row.sha256 and row.revision == path.parent.name:
                return row.sha256
    blob = path.readlink() if path.is_symlink() else path
    is_named = blob.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", blob.name)
    return blob.name if is_named else file_digest(path)


def find_on_disk(repository: str, files: Sequence[str], local: PathLike | None) -> Path | None:
    """The folder with all the `files`: `local` if given, or a carried copy, or the Hub's cache."""
    folder = local
    if local is None and (carried := os.environ.get(WEIGHTS_VARIABLE)):
        if not Path(carried).is_dir():
            raise ModelError(f"{carried}: no such folder of weights; see 'heritage-survey fetch'")
        folder = _subfolder(carried, repository)
    if folder is not None and all(Path(folder, name).is_file() for name in files):
        return Path(folder)
    if local is not None:
        return None
    from huggingface_hub import try_to_load_from_cache

    try:
        paths = [
            try_to_load_from_cache(repository, f, revision=_revision(repository)) for f in files
        ]
    except (OSError, ValueError):  # The download will name the cause.
        return None
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _shard_names(index: Path) -> list[str]:
    """List the files that a sharded checkpoint's `index` names."""
    try:
        return sorted({Path(x).name for x in json.loads(index.read_bytes())["weight_map"].values()})
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{index} is damaged; fetch it again") from error


def _revision(repository: str) -> str | None:
    """The commit to which a `repository` is pinned, or None for its main branch."""
    row = find_network(repository)
    return row.revision if row else None


def _subfolder(folder: PathLike, repository: str) -> Path:
    """The place of a `repository` in a `folder` of weights for offline use."""
    return Path(folder, re.sub(r"[/\\:]", "--", repository))
