"""Opening a picture file with Pillow, within the stated limits."""

import io
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pillow_heif
from PIL import Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from heritage_core.errors import NO_MEMORY, PhotoError
from heritage_core.photos.formats import OTHER_ADVICE, PILLOW_FORMATS, RAW_ADVICE

MAX_PIXELS = 300_000_000

_SUBFILE_TYPE, _SUB_IFDS, _DNG_VERSION = 254, 330, 50706
_START_OF_SCAN, _PROGRESSIVE, _END = 0xDA, 0xC2, b"\xff\xd9"
_REDUCED_OR_MASK = 0b101


class _PillowSwitches:
    """Overrides two of Pillow's global settings while any of our threads is decoding.

    Pillow's size limit is below ours, and other libraries make it accept truncated files.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._saved = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
                Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = MAX_PIXELS, False
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = self._saved


_switches = _PillowSwitches()


@contextmanager
def open_picture(file: IO[bytes], name: str) -> Iterator[Image.Image]:
    """Yield the picture with only its header read. Any failure inside becomes a PhotoError."""
    with decoding(name), _switches:
        image = _identify(file)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn any failure into a PhotoError that has the picture's `name`."""
    try:
        yield
    except PhotoError as error:
        raise PhotoError(f"{name}: {error}", error.cause) from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        advice = f"it is over the limit of {MAX_PIXELS // 10**6} megapixels; split or shrink it"
        raise PhotoError(f"{name}: {advice}", "size") from error
    except MemoryError as error:
        raise PhotoError(f"{name}: {NO_MEMORY}", "memory") from error
    except Exception as error:  # Decoders raise a dozen unrelated types on damaged files.
        advice = "the file is truncated or damaged; copy it again from the camera"
        raise PhotoError(f"{name}: {advice}", "damaged") from error


def _identify(file: IO[bytes]) -> Image.Image:
    """Open a picture by its content. Raises PhotoError for an empty, RAW or unsupported file."""
    start = file.read(16)
    file.seek(0)
    if not start:
        raise PhotoError("the file is empty; copy it again from the camera", "empty")
    if start[8:10] == b"CR" or start[4:11] == b"ftypcrx" or start.startswith(b"FUJIFILM"):
        raise PhotoError(RAW_ADVICE, "raw")
    if pillow_heif.get_file_mimetype(start).startswith("image/hei"):
        return pillow_heif.HeifImageFile(file)
    if start.startswith(b"\xff\xd8") and len(start) == 16:
        file = _with_end_marker(file)
    try:
        image = Image.open(file, formats=PILLOW_FORMATS)
    except UnidentifiedImageError:
        if is_tiff := start.startswith(tuple(TiffImagePlugin.PREFIXES)):
            _check_tiff_samples(file, start)
        if is_tiff or start.startswith((b"\xff\xd8", b"\x89PNG")):
            raise
        raise PhotoError(OTHER_ADVICE, "unsupported") from None
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        _check_tiff(image)
    return image


def _with_end_marker(file: IO[bytes]) -> IO[bytes]:
    """The JPEG `file`, with its end marker added if it is a Samsung panorama, which lacks one.

    Such a file's trailer shows that nothing was cut off.
    """
    file.seek(-4, io.SEEK_END)
    has_trailer = file.read() == b"SEFT"
    file.seek(0)
    if not has_trailer:
        return file
    data, at = file.read(), 2
    while data[at + 1] not in (_START_OF_SCAN, _PROGRESSIVE):
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    # In a scan, 0xFF is followed only by 0 or a restart. Anything else belongs to the trailer.
    stray = re.compile(rb"\xff[^\0\xd0-\xd7\xff]|\Z").search(data, at + 2)
    if stray and stray[0] != _END and data[at + 1] == _START_OF_SCAN:
        data = data[: stray.start()] + _END
    return io.BytesIO(data)


def _check_tiff_samples(file: IO[bytes], start: bytes) -> None:
    """Name the samples of a TIFF that Pillow cannot open although its tags are whole."""
    tags = TiffImagePlugin.ImageFileDirectory_v2(start if start[2:3] == b"+" else start[:8])
    file.seek(tags.next)
    tags.load(file)
    if TiffImagePlugin.STRIPBYTECOUNTS not in tags and TiffImagePlugin.TILEBYTECOUNTS not in tags:
        return  # Its tags are cut off.
    if _DNG_VERSION in tags:
        raise PhotoError(RAW_ADVICE, "raw")
    bands = tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1)
    bits = tags[TiffImagePlugin.BITSPERSAMPLE][0]
    raise PhotoError(
        f"it is a TIFF with {bands} bands of {bits} bits, which cannot be read as colours; "
        "export its red, green and blue bands with 8 or 16 bits",
        "unsupported",
    )


def _check_tiff(image: TiffImagePlugin.TiffImageFile) -> None:
    """Refuse a TIFF that is a camera RAW file, or that has several full-size pages."""
    # Most RAW files are TIFF containers, from which Pillow would return the thumbnail.
    tags = image.tag_v2
    if _DNG_VERSION in tags or (_SUB_IFDS in tags and tags.get(_SUBFILE_TYPE, 0) & 1):
        raise PhotoError(RAW_ADVICE, "raw")
    width = image.width
    for page in range(1, image.n_frames):
        image.seek(page)
        is_preview = image.tag_v2.get(_SUBFILE_TYPE, 0) & _REDUCED_OR_MASK
        if not is_preview and image.width > (width + 1) // 2:
            raise PhotoError(
                "it is a TIFF with several pages; save each page as its own file", "pages"
            )
    image.seek(0)
