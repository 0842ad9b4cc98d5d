"""Photos with their masks, in parallel folders or side by side."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from heritage_core import (
    Annotation,
    Dataset,
    DatasetError,
    Mask,
    PhotoError,
    Sample,
    Taxonomy,
    name_photos,
    photo_header,
)
from heritage_core.datasets import split_named
from heritage_core.files import fold
from heritage_damage.outlines.legends import IGNORED, SOUND, read_legend
from heritage_damage.outlines.mask_values import MaskValues

# A folder's name is one of these words, or ends in one, as train_img and train_lab do.
_PHOTO_FOLDER = re.compile(r"(^|[_ -])(images?|imgs?|jpegimages|photos)$")
_MASK_FOLDER = re.compile(
    r"(^|[_ -])(masks?|lab|labels?|gt|ground_?truth|annotations?|segmentationclass(png)?)$"
)
_MASK_ENDING = re.compile(r"[_.-]mask$")
_MOST_DAMAGE = 0.9
"""Masks that are damage beyond this share, with no list of classes, are taken to be inverted."""


def pair_masks(root: Path) -> dict[str, tuple[Path, Path | None]]:
    """Give each photo under `root`, by name, its file and its mask's. Empty if none has a mask."""
    photos: dict[str, Path] = {}
    masks: dict[str, list[Path]] = defaultdict(list)
    try:
        pictures = name_photos(root) if root.is_dir() else {}
    except PhotoError:  # The photos may be elsewhere.
        return {}
    for name, path in pictures.items():
        if _folder_kind(name) is _MASK_FOLDER or _MASK_ENDING.search(fold(path.stem)):
            masks[_MASK_ENDING.sub("", _pairing_key(name))].append(path)
        else:
            photos[name] = path
    # Beside a folder of photos, other folders hold previews and the like.
    photos = {name: x for name, x in photos.items() if _folder_kind(name)} or photos
    pairs: dict[str, tuple[Path, Path | None]] = {}
    for name, path in photos.items():
        key = _pairing_key(name)
        first, *others = [*masks.get(key, ()), *masks.get(key + fold(path.suffix), ())] or [None]
        if others:
            raise DatasetError(f"{name} has two masks, {first} and {others[0]}; keep one")
        pairs[name] = path, first
    if any(mask for _, mask in pairs.values()):
        return pairs
    if {"images", "masks"} <= {fold(part) for name in pictures for part in name.split("/")}:
        raise DatasetError(f"{root}: no photo in images/ has a mask of the same name in masks/")
    return {}


def _folder_kind(name: str) -> re.Pattern[str] | None:
    """Which of the two patterns is matched by the nearest such folder above a picture's `name`."""
    folders, patterns = fold(name).split("/")[-2::-1], (_PHOTO_FOLDER, _MASK_FOLDER)
    return next((x for folder in folders for x in patterns if x.search(folder)), None)


def _pairing_key(name: str) -> str:
    """A picture's `name` without its suffix, or the words that tell masks' folders from photos'."""
    *folders, stem = PurePosixPath(fold(name)).with_suffix("").parts
    bare = (_MASK_FOLDER.sub("", _PHOTO_FOLDER.sub("", folder)) for folder in folders)
    return "/".join([*filter(None, bare), stem])


def read_masks(root: Path, pairs: Mapping[str, tuple[Path, Path | None]]) -> Dataset:
    """Read the photos and masks under `root`, as `pair_masks` has paired them.

    With no list of classes, all that is painted is one class, named as `root` is if the taxonomy
    knows that name.
    """
    taxonomy = Taxonomy.load("damage")
    legend, notes = read_legend(root)
    known = taxonomy.find_label(root.name) or taxonomy.find_label(root.name + "s")
    masked = {name: (photo, mask) for name, (photo, mask) in pairs.items() if mask}
    values = MaskValues([x for _, x in masked.values()], legend, known.id if known else "damage")
    notes += values.notes
    turned, areas = [], Counter[str]()
    samples: dict[Path, Sample] = {}
    for name, (photo, file) in masked.items():
        pixels = values.read(file)
        try:
            header = photo_header(photo)
            _check_size(file, pixels.shape[::-1], header.size)
            if header.is_turned:
                turned.append(name)
        except PhotoError as error:  # Training names it, and goes on without it.
            if error.cause == "raw":
                notes.append(f"left out {name}, which is a camera RAW file")
                continue
        if file in samples:
            raise DatasetError(
                f"{file}: it could be {samples[file].name}'s or {name}'s; rename one"
            )
        found = {}
        for label in (*values.classes, IGNORED, SOUND):
            is_label = np.isin(pixels, [x for x in values.meaning if values.meaning[x] == label])
            areas[label] += int(np.count_nonzero(is_label))
            if label != SOUND and is_label.any():
                mask = Mask.from_array(is_label)
                found[label] = Annotation(label, mask.box, mask=mask)
        samples[file] = Sample(
            name=name,
            path=photo,
            ignored=(found.pop(IGNORED),) if IGNORED in found else (),
            annotations=tuple(found.values()),
            size=pixels.shape[::-1],
            split=next(filter(None, map(split_named, _pairing_key(name).split("/")[:-1])), None),
        )
    _check_areas(root, areas, len(legend) > 1)
    unlabelled = tuple(name for name in pairs if name not in masked)
    if unlabelled:
        notes.append(
            f"left out {len(unlabelled)} photos that have no mask, such as {unlabelled[0]}"
        )
    if turned:
        notes.append(
            f"{len(turned)} photos, such as {turned[0]}, have an EXIF turn; their masks are taken "
            "to be drawn on the upright photo, so turn any that was drawn on the stored pixels"
        )
    if not legend:
        notes.append(f"the masks' class is called '{values.classes[0]}'; a classes.txt can name it")
    return Dataset(
        task="boxes",
        classes=values.classes,
        samples=tuple(samples.values()),
        format="masks",
        root=root,
        unlabelled=unlabelled,
        notes=tuple(notes),
    )


def _check_size(file: Path, size: tuple[int, ...], photo_size: tuple[int, int]) -> None:
    """Refuse the mask in `file` if its `size` is not that of its upright photo."""
    if size != photo_size:
        is_sideways = size[::-1] == photo_size
        raise DatasetError(
            f"{file}: the mask is {size[0]} × {size[1]}, and its photo is {photo_size[0]} × "
            f"{photo_size[1]} upright; "
            + ("turn it as the photo's EXIF does" if is_sideways else "export masks at that size")
        )


def _check_areas(root: Path, areas: Counter[str], is_listed: bool) -> None:
    """Refuse masks whose `areas`, in pixels by meaning, are no damage or nearly all damage."""
    damage = areas.total() - areas[SOUND] - areas[IGNORED]
    if not damage:
        raise DatasetError(
            f"{root}: every mask is black, clear or unlabelled, so none shows damage; "
            "paint damage in white"
        )
    has_one_class = sum(area > 0 for label, area in areas.items() if label != IGNORED) == 1
    if has_one_class or (not is_listed and damage > _MOST_DAMAGE * areas.total()):
        raise DatasetError(
            f"{root}: the masks show little or no sound wall, which is black; invert them, paint "
            "some, or name their colours in a labelmap.txt, as in background:255,255,255"
        )
