"""Folders of `images` beside folders of `masks`."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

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
from heritage_core.datasets import is_undamaged_name, read_class_names, split_named
from heritage_core.files import column_key, fold

UNLABELLED_AREA = "(unlabelled)"
"""The label of a crowd annotation whose pixels are neither damage nor sound wall."""

_IMAGES, _MASKS, _NAMES = "images", "masks", "classes.txt"
_BACKGROUND = "background", "bg", "wall", "unlabeled", "unlabelled", "背景"
_ENDINGS = "", "_mask", "-mask", ".mask"


def has_masks(root: Path) -> bool:
    """Whether `root`, or a folder in it, holds `images` beside `masks`."""
    folders = [root, *filter(Path.is_dir, root.iterdir())] if root.is_dir() else []
    return any({_IMAGES, _MASKS} <= {fold(x.name) for x in folder.iterdir()} for folder in folders)


def read_masks(root: Path) -> Dataset:
    """Read each photo under `images`, with the mask that has its name under `masks`.

    With a `classes.txt`, a mask's values are its lines, from 0 for sound wall. Without, all that is
    not black is one class, named as `root` is if the taxonomy knows that name.
    """
    files, masks = name_photos(root), defaultdict(list)
    for name, path in files.items():
        if key := _key(name, _MASKS):
            masks[key].append(path)
    taxonomy = Taxonomy.load("damage")
    known = taxonomy.find_label(root.name) or taxonomy.find_label(root.name + "s")
    listed = _listed_names(root / _NAMES) if (root / _NAMES).is_file() else None
    names = listed or {1: known.id if known else "damage"}
    samples, unlabelled = [], []
    for name, path in files.items():
        if (key := _key(name, _IMAGES)) is None:
            continue
        endings = (*_ENDINGS, fold(path.suffix))
        if not (matches := [x for ending in endings for x in masks.get(key + ending, ())]):
            unlabelled.append(name)
            continue
        if len(matches) > 1:
            raise DatasetError(
                f"{name} has two masks, {matches[0].name} and {matches[1].name}; keep one"
            )
        values = _values(matches[0], path, names, bool(listed))
        found = {x: Mask.from_array(values == n) for n, x in names.items() if (values == n).any()}
        samples.append(
            Sample(
                name=name,
                path=path,
                annotations=tuple(Annotation(x, y.box, mask=y) for x, y in found.items()),
                size=values.shape[::-1],
                split=next(filter(None, map(split_named, name.split("/")[:-1])), None),
            )
        )
    if not samples:
        raise DatasetError(f"{root}: no photo in images/ has a mask of the same name in masks/")
    notes = [] if any(x.annotations for x in samples) else ["every mask is black: all is sound"]
    notes += [
        f"left out {len(unlabelled)} photos that have no mask, such as {x}" for x in unlabelled[:1]
    ]
    if not listed:
        notes.append(f"the masks' class is called '{names[1]}'; a {_NAMES} can name it")
    return Dataset(
        task="boxes",
        classes=tuple(dict.fromkeys(names.values())),
        samples=tuple(samples),
        format="masks",
        root=root,
        unlabelled=tuple(unlabelled),
        notes=tuple(notes),
    )


def _listed_names(path: Path) -> dict[int, str]:
    """Read a classes.txt, giving each damage by its value in a mask."""
    names = read_class_names(path)
    first = names.pop(0, "")
    is_sound = is_undamaged_name(first) or column_key(first.strip("_")) in _BACKGROUND
    if names and is_sound:
        return names
    if first and not (names or is_sound):
        return {1: first}
    raise DatasetError(
        f"{path}: its first line names the value 0, which is sound wall, and each further line a "
        "damage; write 'background' first, and then the damages in the order of their values"
    )


def _key(name: str, folder: str) -> str | None:
    """Drop `folder` and the suffix from a path, to pair photo and mask. None if it is elsewhere."""
    parts = list(PurePosixPath(fold(name)).with_suffix("").parts)
    if folder not in parts[:-1]:
        return None
    parts.remove(folder)
    return "/".join(parts)


def _values(
    path: Path, photo: Path, names: Mapping[int, str], are_listed: bool
) -> NDArray[np.integer]:
    """Read a mask as each pixel's class number, and check that it fits its photo."""
    try:
        with Image.open(path) as file:
            is_lossy, picture = file.format == "JPEG", ImageOps.exif_transpose(file)
            values = np.atleast_3d(np.asarray(picture).astype(np.int32))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise DatasetError(f"{path}: the mask cannot be read ({error})") from error
    try:
        size = photo_header(photo).size
    except PhotoError:  # Training names it, and goes on without it.
        size = picture.size
    if size != picture.size:
        raise DatasetError(
            f"{path}: the mask is {picture.width} × {picture.height}, and its photo is "
            f"{size[0]} × {size[1]}; export masks at the photos' size"
        )
    if picture.mode.endswith("A"):
        values, alpha = values[..., :-1], values[..., -1:]
        if alpha.min() < 128:  # Painted on a clear layer, in whatever colour.
            values = (alpha >= 128) * (1 if len(names) == 1 else values)
    brightest: NDArray[np.integer] = values.max(2)
    has_numbers = are_listed and not is_lossy and 1 < brightest.max() < 32
    if len(names) == 1 and not has_numbers:
        # Soft edges and JPEG's noise lie below half of the paint's own value.
        is_soft = is_lossy or len(np.unique(brightest)) > 8
        least = max(brightest.max() / 2, 32) if is_soft else 0
        return (brightest > least) * next(iter(names))
    if (values.min(2) != brightest).any() or not {*np.unique(brightest)} <= {0, *names}:
        raise DatasetError(
            f"{path}: with a {_NAMES}, a mask is a grey or palette PNG whose values are the "
            f"lines of that file, from 0 to {max(names)}"
        )
    return brightest
