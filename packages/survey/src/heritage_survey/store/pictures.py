"""The files that the report shows for a photo: a preview, crops and outlines, with no metadata."""

import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from heritage_core import Box, Finding, OutputError, Photo, Pixels, Reason, Region, load_photo
from heritage_core.files import write_atomically
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.refusals import RefusalError
from heritage_survey.store.database import SurveyError
from heritage_survey.store.outlines import cells_path, outline_path

NEAR_MISSES = 20

Item = TypeVar("Item", Finding, Entry)

FOLDER = "pictures"
_OUTLINES = "outlines.js"
_PREVIEW, _SMALL_PREVIEW, _CROP = 1600, 480, 240
_FIXED_NAMES = (_OUTLINES, "photo.jpg", "small.jpg")
_CROP_NAME = re.compile(r"(-?\d+_){3}-?\d+\.jpg")


def picture_key(digest: str) -> str:
    """What names a picture's folder and addresses."""
    return digest[:16]


def box_key(box: Box) -> str:
    """Crops and outlines are named by their box, which outlasts any numbering of findings."""
    return "_".join(map(str, box.pixel_bounds()))


def folder_of(survey: Path, digest: str) -> Path:
    """Where a picture's previews, crops and outlines lie."""
    return survey / FOLDER / picture_key(digest)


def shown(items: Sequence[Item]) -> list[Item]:
    """The findings or entries that the report lists: all kept, and the best few rejected."""
    misses = [item for item in items if item.reason not in (None, Reason.BACKGROUND)]
    misses.sort(key=lambda item: -(item.score or 0))
    return [item for item in items if item.reason is None] + misses[:NEAR_MISSES]


def write_pictures(
    survey: Path, photo: Photo, findings: Sequence[Finding], regions: Sequence[Region] = ()
) -> None:
    """`regions` get outlines too, since teaching may make a finding of any of them."""
    folder = folder_of(survey, photo.digest)
    crops = {f"{box_key(finding.box)}.jpg": finding.box for finding in shown(findings)}
    if folder.is_symlink():
        raise OutputError(f"{folder} is a link; remove it, so that the survey can write there")
    with OutputError.while_writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # The outlines go first and come last: they say that the rest is whole.
        (folder / _OUTLINES).unlink(missing_ok=True)
        preview = _save(photo.pixels, _PREVIEW, folder / "photo.jpg")
        _save(preview, _SMALL_PREVIEW, folder / "small.jpg")
        for name, box in crops.items():
            _save(photo.crop(_framed(box)), _CROP, folder / name)
        for name in crop_names(survey, photo.digest) - crops.keys():
            (folder / name).unlink()
    write_outlines(survey, photo.digest, photo.frame, findings, regions)


def write_outlines(
    survey: Path, digest: str, frame: Box, findings: Sequence[Finding], regions: Iterable[Region]
) -> None:
    """A script, because a page opened from a folder may not fetch JSON."""
    areas = [f for f in findings if f.is_area]
    paths = {f"{box_key(f.box)}:{f.label}": cells_path(m) for f in areas if (m := f.region.mask)}
    others = (f.region for f in shown(findings) if not f.is_area)
    outlined = {box_key(region.box): region for region in (*regions, *others) if region.mask}
    paths |= {key: outline_path(region, frame) for key, region in outlined.items()}
    script = f"addOutlines({json.dumps({picture_key(digest): paths})});\n"
    write_atomically(folder_of(survey, digest) / _OUTLINES, script, internal=True)


def outlines_text(survey: Path, digest: str) -> str:
    """Return the script with a picture's outlines, or nothing if it is missing."""
    with suppress(SurveyError):
        return read_picture(survey, digest, _OUTLINES).decode()
    return ""


def are_whole(survey: Path, digest: str) -> bool:
    """Whether a photo's pictures were all written."""
    return all((folder_of(survey, digest) / name).is_file() for name in _FIXED_NAMES)


def crop_names(survey: Path, digest: str) -> set[str]:
    """The file names of the crops that a photo has."""
    try:
        return set(filter(_CROP_NAME.fullmatch, os.listdir(folder_of(survey, digest))))  # noqa: PTH208
    except OSError:
        return set()


def remove(survey: Path, digest: str) -> None:
    """A photo that was taken out of the survey must not be sent along with it.

    Only the files that we name go. Anything else in their folder stays, and so does the folder.
    """
    if (folder := folder_of(survey, digest)).is_dir() and not folder.is_symlink():
        with OutputError.while_writing(folder):
            for name in (*_FIXED_NAMES, *crop_names(survey, digest)):
                (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()


def blank_out(survey: Path, digest: str, frame: Box) -> None:
    """Replace a deleted photo's pictures with grey ones, on which its records can be shown."""
    if are_whole(survey, digest) and not (folder := folder_of(survey, digest)).is_symlink():
        remove(survey, digest)
        with OutputError.while_writing(folder):
            folder.mkdir(exist_ok=True)
            grey = np.full((round(frame.height), round(frame.width), 3), 200, np.uint8)
            _save(grey, _PREVIEW, folder / "photo.jpg")
            _save(grey, _SMALL_PREVIEW, folder / "small.jpg")


def read_picture(survey: Path, digest: str, name: str) -> bytes:
    """One of a photo's files. A link that leads out of the survey is not followed."""
    path = folder_of(survey, digest) / name
    if not (path.is_file() and path.resolve().is_relative_to(survey.resolve())):
        raise RefusalError("noPicture", survey)
    return path.read_bytes()


def read_preview(survey: Path, digest: str) -> Photo:
    """A photo at up to 1,600 px, as the survey keeps it."""
    return _decoded(read_picture(survey, digest, "photo.jpg"))


def read_crop(survey: Path, digest: str, frame: Box, box: Box) -> bytes:
    """A JPEG: the one cut from the full-size photo if there is one, or else from the preview."""
    with suppress(SurveyError):
        return read_picture(survey, digest, f"{box_key(box)}.jpg")
    preview, file = read_preview(survey, digest), io.BytesIO()
    scaled = _framed(box).scaled(preview.width / frame.width, preview.height / frame.height)
    _save(preview.crop(scaled), _CROP, file)
    return file.getvalue()


@lru_cache(maxsize=8)
def _decoded(preview: bytes) -> Photo:
    return load_photo(preview)


def _framed(box: Box) -> Box:
    margin = 0.08 * min(box.width, box.height)
    return box.padded(margin, margin)


def _save(pixels: Pixels, side: int, file: Path | io.BytesIO) -> Pixels:
    image = Image.fromarray(pixels)
    image.thumbnail((side, side))
    if isinstance(file, Path) and file.is_symlink():
        file.unlink()
    image.save(file, "JPEG", quality=85)
    return np.asarray(image)
