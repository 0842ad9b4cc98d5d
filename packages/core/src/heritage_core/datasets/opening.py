"""Opening a labelled set of photos."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from heritage_core.datasets.builder import DatasetBuilder
from heritage_core.datasets.dataset import Dataset
from heritage_core.datasets.formats import find_readers
from heritage_core.datasets.split_files import apply_split_file
from heritage_core.errors import DatasetError, SettingsError
from heritage_core.files.buildings import FolderLevels
from heritage_core.files.tables import TABLE_SUFFIXES
from heritage_core.files.texts import fold
from heritage_core.photos.folders import PathLike

FORMATS = ("folders", "table", "coco", "yolo", "voc", "labelme", "cvat", "label-studio", "via")


def load_dataset(
    path: Dataset | PathLike,
    *,
    photos: PathLike | None = None,
    format: str | None = None,
    levels: str | Iterable[str] | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    split_file: PathLike | None = None,
    need_photos: bool = True,
) -> Dataset:
    """Open a labelled set of photos, working out its format.

    Args:
        path: A folder or a label file. A Dataset is returned as it is, but for `split_file`.
        photos: The photos' folder, if it is not the label file's.
        format: "folders", "table", "coco", "yolo", "voc", "labelme", "cvat", "label-studio" or
            "via". By default it is found from what `path` holds.
        levels: Names for folder levels, as in "building/class".
        columns: Unusual headers, as in {"label": "Motif"}.
        sheet: Which sheet of a workbook holds the labels.
        encoding: The encoding of text files that are not UTF-8.
        split_file: A table of image, split and group that replaces the set's own split.
        need_photos: If false, labels whose photos are absent are read too.

    Examples:
        >>> dataset = load_dataset("carvings")
        >>> dataset.task, dataset.classes
        ('classes', ('bat', 'lotus'))
        >>> load_dataset("boxes").format
        'coco'
    """
    if isinstance(path, Dataset):
        return path if split_file is None else apply_split_file(path, split_file)
    if not isinstance(path, str | os.PathLike):
        raise DatasetError(f"a dataset is a Dataset, a folder or a file, not {type(path).__name__}")
    # Not resolve(): a linked file belongs with the photos beside the link.
    source = Path(os.path.abspath(path))  # noqa: PTH100
    if not source.exists():
        raise DatasetError(f"{path}: no such file or folder")
    if format is not None and format.lower() not in FORMATS:
        raise SettingsError(f"unknown format '{format}'; use {', '.join(FORMATS)}")
    root = source if source.is_dir() else source.parent
    if fold(root.name) in ("annotations", "labels") and not any(map(Path.is_dir, root.iterdir())):
        root = root.parent
    if photos is not None:
        root = Path(os.path.abspath(photos))  # noqa: PTH100
        if not root.is_dir():
            raise DatasetError(f"{photos}: no such folder of photos")
    builder = DatasetBuilder(root, encoding, FolderLevels(levels), need_photos, columns or {})

    if not need_photos and photos is None and source.suffix.lower() in (".json", *TABLE_SUFFIXES):
        # A lone file of labels may lie anywhere, so the folders around it are not searched.
        builder.photos = {}

    readers = find_readers(builder, source, format and format.lower(), sheet)
    if not readers:
        wanted = format or ", ".join(FORMATS)
        raise DatasetError(f"{path}: it holds no labels in a known format ({wanted})")
    if len(readers) > 1:
        raise DatasetError(
            f"{path} holds labels as {' and as '.join(readers)}; choose one with --format"
        )
    [(form, read)] = readers.items()
    with builder.reading():
        read()
        dataset = builder.finish(form, source)
    if split_file is not None:
        dataset = apply_split_file(dataset, split_file)
    # Notes end up in reports, which must not give away where the files are kept.
    notes = (
        note.replace(f"{root}{os.sep}", "").replace(f"{source.parent}{os.sep}", "")
        for note in dataset.notes
    )
    return replace(dataset, notes=tuple(notes))
