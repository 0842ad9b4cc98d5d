"""Downloading a SigLIP's image tower without its text tower, which is three times as large.

The Hub has both in one safetensors file. That file's header gives the bytes of every tensor, so
HTTP range requests can fetch some tensors and leave the others.
"""

import json
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from heritage_core.files import atomic_path, file_digest
from heritage_core.runtime import progress
from heritage_encoders.runtime.weights import (
    IMAGE_TOWERS,
    WEIGHTS_NAME,
    fetch_weights,
    find_network,
    find_on_disk,
    using_hub,
)

logger = logging.getLogger(__name__)

TEXT_TOWER = "text_model."
"""The prefix of the text tower's tensors."""

_BLOCK = 16 * 2**20
_PARTIAL_CONTENT = 206


def fetch_image_tower(repository: str, files: Sequence[str]) -> Path | None:
    """Return a folder with a `repository`'s `files`, whose weights are its image tower alone.

    It is downloaded once, into the repository's folder in the Hub's cache. The result is None when
    the whole file should be used: it is on this machine already, `NETWORKS` has no digest of the
    tower, or the server does not give the ranges that were asked for.
    """
    row = find_network(repository)
    if not (row and row.image_tower_sha256) or find_on_disk(repository, files, None):
        return None
    from huggingface_hub import constants, hf_hub_url

    in_cache = Path(constants.HF_HUB_CACHE, "--".join(["models", *repository.split("/")]))
    folder = in_cache / IMAGE_TOWERS / str(row.revision)
    if all((folder / name).is_file() for name in files):
        return folder
    small_files = [name for name in files if name != WEIGHTS_NAME]
    source = fetch_weights(repository, small_files)
    url = hf_hub_url(repository, WEIGHTS_NAME, revision=row.revision)
    with using_hub(repository, files):
        if not (read := _range_reader(url)):
            return None
        try:
            with atomic_path(folder / WEIGHTS_NAME, internal=True) as draft:
                with draft.open("wb") as file:
                    file.writelines(_without_text_tower(read, repository))
                if file_digest(draft) != row.image_tower_sha256:
                    raise ValueError("its SHA-256 is not the expected one")
        except ValueError as error:
            logger.warning("note: the image tower cannot be fetched alone (%s)", error)
            return None
        for name in small_files:
            with atomic_path(folder / name, internal=True) as draft:
                shutil.copyfile(source / name, draft)
    return folder


def _range_reader(url: str) -> Callable[[int, int], bytes] | None:
    """Make a function that fetches the bytes from a start to a stop, if the server has ranges."""
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import (  # type: ignore[attr-defined]
        build_hf_headers,
        hf_raise_for_status,
        http_backoff,
    )

    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT

    def headers(start: int, stop: int) -> dict[str, str]:
        return build_hf_headers() | {"Range": f"bytes={start}-{stop - 1}"}

    def read(start: int, stop: int) -> bytes:
        response = http_backoff("GET", url, headers=headers(start, stop), timeout=timeout)
        hf_raise_for_status(response)
        return response.content

    # Streamed, because a mirror that ignores the range answers with the whole file.
    with get_session().stream("GET", url, headers=headers(0, 8), timeout=timeout) as response:
        return read if response.status_code == _PARTIAL_CONTENT else None


def _without_text_tower(read: Callable[[int, int], bytes], repository: str) -> Iterator[bytes]:
    """Yield a safetensors file of every tensor but the text tower's, from the one being `read`.

    The format is the header's length in 8 bytes, the header as JSON, and then the tensors' bytes.
    """
    data_start = 8 + int.from_bytes(read(0, 8), "little")
    tensors = json.loads(read(8, data_start))
    header = {"__metadata__": tensors.pop("__metadata__", {})}
    blocks: list[list[int]] = []  # The start and the stop of each request. Neighbours share one.
    size = 0
    for name, tensor in sorted(tensors.items(), key=lambda item: item[1]["data_offsets"]):
        if name.startswith(TEXT_TOWER):
            continue
        start, stop = tensor["data_offsets"]
        header[name] = tensor | {"data_offsets": [size, size + stop - start]}
        size += stop - start
        if blocks and blocks[-1][1] == start and stop - blocks[-1][0] <= _BLOCK:
            blocks[-1][1] = stop
        else:
            blocks.append([start, stop])
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)  # This aligns the tensors.
    yield len(text).to_bytes(8, "little") + text
    logger.warning("Downloading the image tower of %s (%.0f MB), once.", repository, size / 1e6)
    for start, stop in progress(blocks, unit="block"):
        yield read(data_start + start, data_start + stop)
