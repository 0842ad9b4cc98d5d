"""YOLO's text files, one for each photo, of boxes or polygons."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from heritage_core.datasets.annotation import Annotation
from heritage_core.datasets.builder import DatasetBuilder
from heritage_core.datasets.readers.yolo_config import (
    NAME_FILES,
    names_in_config,
    names_in_files,
    photos_in_config,
)
from heritage_core.datasets.splits import split_named, split_of_photo
from heritage_core.errors import DatasetError
from heritage_core.files.names import NameIndex
from heritage_core.files.texts import fold
from heritage_core.photos.folders import find_files
from heritage_core.photos.formats import unreadable_twins


def label_keys(photo: Path) -> list[str]:
    """The case-folded paths that a photo's label file may have: in labels/, or beside it."""
    parts = fold(Path(os.path.normpath(photo)).with_suffix(".txt").as_posix()).split("/")
    keys = ["/".join(parts)]
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
        keys.insert(0, "/".join(parts))
    return keys


def read_yolo(builder: DatasetBuilder, files: Sequence[Path], configs: Mapping[Path, Any]) -> None:
    """Read a YOLO dataset from `files`, which are all that lie under the root.

    `configs` holds the path and content of its data.yaml, or is empty.
    """
    photos, has_keypoints = [], False
    for file, config in builder.each_file(configs):
        names, photos = (
            names_in_config(file, config),
            photos_in_config(builder, file.parent, config),
        )
        has_keypoints = "kpt_shape" in config
    if not configs:
        names = names_in_files(files, builder.encoding)
    for number, name in names.items():
        builder.add_class(name)
        builder.class_ids[str(number)] = name
    if not names:
        builder.notes.append("no data.yaml or classes.txt was found, so classes keep their numbers")
    elif not configs and len(names) <= max(names):
        builder.notes.append("a blank line in the list of classes keeps its number")
    if not photos:
        listed = _split_lists(builder, files)
        photos = [(p, listed.get(p) or split_of_photo(name)) for name, p in builder.photos.items()]
    if raw := unreadable_twins([path for path, _ in photos]):
        photos = [(path, split) for path, split in photos if path not in raw]
        builder.notes.append(
            f"left out {len(raw)} RAW or unsupported copies of photos, such as {min(raw).name}"
        )
    paths = [path for path, _ in photos]
    texts = _label_files(builder, files, paths)
    pairs = _pair(builder, paths, texts)

    shapes, notes = Annotation.from_yolo(pairs.values(), names, builder.encoding, has_keypoints)
    builder.notes += notes

    owners: dict[Path, str] = {}
    for path, split in photos:
        name, builder.where = builder.name_of(path), f"the {split or 'listed'} photos"
        photo = builder.add_photo(name, path)
        photo.split, photo.is_relative = split, True
        if not (label_file := pairs.get(path)):
            builder.notes.append(f"{name}: it has no label file, so it counts as having no boxes")
        elif (owner := owners.setdefault(label_file, name)) != name:
            raise DatasetError(f"{label_file}: it could describe {owner} or {name}; rename one")
        else:
            photo.shapes = shapes[label_file]
    if not owners:
        raise DatasetError(
            f"{builder.root}: no photo has a YOLO label file, beside it or in labels/"
        )
    builder.notes += [
        f"{file}: left out, because it has no photo"
        for file in texts.values()
        if file not in owners and "labels" in fold(file.as_posix()).split("/")[-3:]
    ]


def has_yolo_labels(builder: DatasetBuilder, files: Sequence[Path]) -> bool:
    """Whether `files` hold YOLO labels. Text files may be captions, so they must hold numbers."""
    if not (texts := [file for file in files if file.suffix.lower() == ".txt"]):
        return False
    keys = {key for photo in builder.photos.values() for key in label_keys(photo)}
    paired = [
        file
        for file in texts
        if fold(file.as_posix()) in keys
        or (file.name.lower() not in NAME_FILES and _stray_name(builder, file))
    ]
    if any(file.name.lower() in NAME_FILES for file in files):
        return bool(paired)
    words = next(filter(None, (file.read_bytes().split()[:5] for file in paired)), [])
    return len(words) == 5 and all(word[-1:].isdigit() for word in words)


def _stray_name(builder: DatasetBuilder, file: Path) -> str | None:
    """The photo that a text `file` may label although it is not where YOLO looks, if any."""
    _, in_labels, below = f"/{builder.name_of(file)}".rpartition("/labels/")
    if in_labels:
        return below[: -len(".txt")]
    return file.stem if "%" in file.stem or not file.is_relative_to(builder.root) else None


def _split_lists(builder: DatasetBuilder, files: Sequence[Path]) -> dict[Path, str | None]:
    """Each photo's split by Darknet's train.txt and its like, if there are several such lists."""
    lists = {file.stem: file.name for file in files if _lists_photos(builder, file)}
    return dict(photos_in_config(builder, builder.root, lists)) if len(lists) > 1 else {}


def _lists_photos(builder: DatasetBuilder, file: Path) -> bool:
    """Whether a `file` is a text file at the root that is named for a split."""
    return (
        file.parent == builder.root
        and file.suffix.lower() == ".txt"
        and bool(split_named(file.stem))
    )


def _pair(
    builder: DatasetBuilder, photos: Sequence[Path], texts: Mapping[str, Path]
) -> dict[Path, Path]:
    """Each photo's label file: where YOLO looks, or else a stray one that has the photo's name."""
    pairs = {p: texts[key] for p in photos for key in label_keys(p)[::-1] if key in texts}
    waiting = {builder.name_of(photo): photo for photo in photos if photo not in pairs}
    index = NameIndex(waiting)
    for file in sorted(set(texts.values()) - set(pairs.values())):
        reference = _stray_name(builder, file)
        name = reference and index.find(reference, str(file))
        if name and split_of_photo(builder.name_of(file)) in (None, split_of_photo(name)):
            pairs.setdefault(waiting[name], file)
    return pairs


def _label_files(
    builder: DatasetBuilder, files: Sequence[Path], photos: list[Path]
) -> dict[str, Path]:
    """The text files that could hold labels, by folded path, wherever the photos lie."""
    outside = {
        p.parent for p in photos if not Path(os.path.normpath(p)).is_relative_to(builder.root)
    }
    for folder in list(outside):
        if images := next((f for f in (folder, *folder.parents) if f.name == "images"), None):
            outside.add(images.with_name("labels"))
    everything = [*files, *(f for folder in outside if folder.is_dir() for f in find_files(folder))]
    texts: dict[str, Path] = {}
    for file in (Path(os.path.normpath(f)) for f in everything if f.suffix.lower() == ".txt"):
        if file.name.lower() in NAME_FILES or _lists_photos(builder, file):
            continue
        if (twin := texts.setdefault(fold(file.as_posix()), file)) != file:
            raise DatasetError(f"{twin} and {file.name} differ only in letter case; rename one")
    return texts
