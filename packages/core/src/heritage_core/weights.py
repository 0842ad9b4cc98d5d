"""Fetching named weights from the Hugging Face Hub: the toolkit's only use of the network."""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from heritage_core.errors import ModelError

logger = logging.getLogger(__name__)


def fetch_weights(
    repository: str,
    files: Sequence[str],
    local: str | os.PathLike[str] | None = None,
    *,
    option: str = "weights=",
) -> Path:
    """A folder that holds `files`: `local` if given, else a cached copy of the Hub repository.

    Files already in the Hub's cache open no connection. Otherwise their size is logged, and then
    they are downloaded. `option` is how an error tells the user to give a local folder.
    """
    if local is not None:
        if missing := [name for name in files if not Path(local, name).is_file()]:
            raise ModelError(
                f"{local} lacks {', '.join(missing)}; give a folder with the files of {repository}"
            )
        return Path(local)
    try:
        import huggingface_hub as hub
    except ImportError as error:
        raise ModelError("downloading weights needs: pip install huggingface-hub") from error

    try:
        cached = [hub.try_to_load_from_cache(repository, name) for name in files]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        with _no_telemetry():
            plan = [hub.hf_hub_download(repository, name, dry_run=True) for name in files]
            size = sum(file.file_size or 0 for file in plan if file.will_download)
            logger.warning("Downloading %s (%.0f MB), once.", repository, size / 1e6)
            paths = [hub.hf_hub_download(repository, name) for name in files]
    except Exception as error:  # The client raises its own, its HTTP library's and OS errors.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise ModelError(
            f"cannot fetch {repository} ({cause}); check the network, HF_ENDPOINT and "
            f"HF_HUB_OFFLINE, or give a folder holding {', '.join(files)} with {option}"
        ) from error
    return Path(paths[0]).parent


def file_digest(path: str | os.PathLike[str]) -> str:
    """SHA-256 of a file in hexadecimal, computed once a process while the file is unchanged."""
    status = Path(path).stat()
    return _digest(Path(path).resolve(), status.st_size, status.st_mtime_ns)


@cache
def _digest(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def _no_telemetry() -> Iterator[None]:
    """Stop the client describing this machine's software in its requests."""
    from huggingface_hub import constants

    before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before
