"""The one way in which every package reads a picture."""

import hashlib
import io
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from heritage_core.errors import PhotoError, SettingsError
from heritage_core.geometry.boxes import Box
from heritage_core.photos.colour import to_srgb
from heritage_core.photos.decoding import decoding, open_picture
from heritage_core.photos.exif import Position, read_position, read_time
from heritage_core.photos.folders import PathLike
from heritage_core.photos.formats import RAW_ADVICE, RAW_SUFFIXES

Pixels: TypeAlias = NDArray[np.uint8]
"""Upright 8-bit sRGB, height × width × 3."""


@dataclass(frozen=True, eq=False)
class Photo:
    """An upright picture in sRGB, with what its camera recorded. `load_photo` makes one.

    Attributes:
        pixels: uint8, height × width × 3.
        name: What results call it.
        position: Where the camera stood.
        taken_at: By the camera's clock.
    """

    pixels: Pixels = field(repr=False)
    name: str = "photo"
    position: Position | None = field(default=None, repr=False)
    taken_at: datetime | None = None

    def __post_init__(self) -> None:
        pixels = self.pixels
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
            raise PhotoError(
                f"{self.name}: pixels must be uint8, height × width × 3, "
                f"not {pixels.dtype} with shape {pixels.shape}"
            )

    @property
    def width(self) -> int:
        """The width in pixels of the upright photo."""
        return int(self.pixels.shape[1])

    @property
    def height(self) -> int:
        """The height in pixels of the upright photo."""
        return int(self.pixels.shape[0])

    @property
    def frame(self) -> Box:
        """The box of the whole photo."""
        return Box(0, 0, self.width, self.height)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the pixels and their shape, whatever the file's name and metadata."""
        digest = hashlib.sha256(repr(self.pixels.shape).encode())
        digest.update(np.ascontiguousarray(self.pixels).data)
        return digest.hexdigest()

    def crop(self, box: Box) -> Pixels:
        """A view of the full-size pixels under a box, clipped to the photo."""
        inside = Box(*box).clipped(self.width, self.height)
        if inside.area <= 0:
            raise SettingsError(
                f"{self.name}: {box} lies outside the photo ({self.width} × {self.height})"
            )
        x1, y1, x2, y2 = inside.pixel_bounds()
        return self.pixels[y1:y2, x1:x2]


PhotoSource: TypeAlias = Photo | PathLike | bytes | Image.Image | Pixels


def load_photo(source: PhotoSource, *, name: str | None = None) -> Photo:
    """Read a picture, turn it upright and convert it to sRGB.

    Args:
        source: A path, a file's bytes, a Pillow image or an RGB array. A Photo is returned as
            it is.
        name: What results call it: by default, its file's name.

    Raises:
        PhotoError: For anything but a whole, supported picture. It names the file and the cause.

    Examples:
        >>> photo = load_photo("gatehouse.jpg")
        >>> photo.name, photo.pixels.shape
        ('gatehouse.jpg', (360, 480, 3))
    """
    if isinstance(source, Photo):
        return source
    shown = name or "photo"
    if isinstance(source, np.ndarray):
        return Photo(source, shown)
    if isinstance(source, Image.Image):
        with decoding(shown):
            return _to_photo(source, shown)
    if isinstance(source, bytes | bytearray | memoryview):
        with open_picture(io.BytesIO(source), shown) as image:
            return _to_photo(image, shown)
    if not isinstance(source, str | os.PathLike):
        advice = "; for several, a model has predict_all or find_all"
        raise PhotoError(
            "a picture is a path, a file's bytes, a Pillow image, an RGB array or a Photo, "
            f"not {type(source).__name__}{advice if isinstance(source, list | tuple) else ''}"
        )
    path = Path(source)
    with _open_file(path, name or str(path)) as image:
        return _to_photo(image, name or unicodedata.normalize("NFC", path.name))


class PhotoHeader(NamedTuple):
    """What a picture's file says before its pixels are decoded.

    Attributes:
        size: Its upright width and height.
        position: Where the camera stood.
        taken_at: When it was taken, by the camera's clock.
        is_turned: Its EXIF orientation turns or mirrors the stored pixels.
    """

    size: tuple[int, int]
    position: Position | None
    taken_at: datetime | None
    is_turned: bool


def photo_header(path: PathLike) -> PhotoHeader:
    """Read the size and metadata of the picture at `path`, without decoding its pixels."""
    with _open_file(Path(path), str(path)) as image:
        exif, orientation = image.getexif(), _orientation(image)
        # Pillow already reports a TIFF's size upright.
        is_sideways = image.format != "TIFF" and orientation in (5, 6, 7, 8)
        size = (image.height, image.width) if is_sideways else image.size
        return PhotoHeader(size, read_position(exif), read_time(exif), orientation in _TURNS)


def resize_long_side(pixels: Pixels, long_side: int) -> Pixels:
    """Resize `pixels` to this `long_side`, rounding and filtering as SAM does."""
    height, width = pixels.shape[:2]
    if (scale := long_side / max(height, width)) == 1:
        return pixels
    size = max(int(width * scale + 0.5), 1), max(int(height * scale + 0.5), 1)
    return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))


@contextmanager
def _open_file(path: Path, shown: str) -> Iterator[Image.Image]:
    """Yield the picture at `path` with only its header read. Errors call it `shown`."""
    if path.suffix.lower() in RAW_SUFFIXES:
        raise PhotoError(f"{shown}: {RAW_ADVICE}", "raw")
    try:
        # A handle, because Pillow misreads a rotated, uncompressed TIFF that it maps by path.
        file = path.open("rb")
    except OSError as error:
        raise PhotoError(f"{shown}: cannot be opened ({error.strerror})", "access") from error
    with file, open_picture(file, shown) as image:
        yield image


_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation, from 1 (upright) to 8."""
    return int(image.getexif().get(ExifTags.Base.Orientation) or 1)


def _to_photo(image: Image.Image, name: str) -> Photo:
    """Decode an opened `image`, convert it to sRGB and turn it upright."""
    exif = image.getexif()
    position, taken_at = read_position(exif), read_time(exif)
    image.load()  # Turns a TIFF upright and drops its orientation tag.
    # Not ImageOps.exif_transpose: it rewrites the metadata, which fails on some cameras' tags.
    turn = _TURNS.get(_orientation(image))
    image = to_srgb(image)
    if turn is not None:
        image = image.transpose(turn)
    return Photo(np.asarray(image), name, position, taken_at)
