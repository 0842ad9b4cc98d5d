"""A table with a row for each box."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from heritage_core.datasets.annotation import Annotation, box_columns, is_rejected
from heritage_core.datasets.builder import DatasetBuilder, LabelledPhoto
from heritage_core.datasets.splits import parse_split, split_of_photo, splits_of_files
from heritage_core.errors import PhotoError
from heritage_core.files.tables import Row
from heritage_core.geometry.boxes import Box
from heritage_core.photos.photo import photo_header

_CHECKED_ROWS = 50


def has_boxes(builder: DatasetBuilder, file: Path, rows: Sequence[Row]) -> bool:
    """Whether a table's `rows` are boxes. A table of crops may also say where each was cut from."""
    if not rows or {"xmin", "bbox"} & set(rows[0].cells):
        return bool(rows)
    if not box_columns(rows[0]):
        return False
    if len({row.cells["image"] for row in rows}) < len(rows):
        return True
    checked = rows[:: 1 + len(rows) // _CHECKED_ROWS]
    crops = 0
    for row, annotation in zip(checked, Annotation.from_rows(checked)[0], strict=True):
        builder.where = row.where
        path = builder.locate(row.cells["image"], *_folders(builder, file))[1]
        crops += bool(annotation and path and _is_crop(path, annotation.box))
    if are_crops := crops > len(checked) / 2:
        builder.notes.append(
            f"{file}: the boxes do not lie within their pictures, so those were read as crops; "
            "if these are boxes, name their columns xmin, ymin, xmax and ymax"
        )
    return not are_crops


def _is_crop(path: Path, box: Box) -> bool:
    """Whether the picture at `path` has the size of the `box`, or is too small to hold it."""
    try:
        width, height = photo_header(path).size
    except PhotoError:
        return False
    has_its_size = abs(box.width - width) <= 2 and abs(box.height - height) <= 2
    return has_its_size or box.clipped(width, height).area < 0.8 * box.area


def _folders(builder: DatasetBuilder, file: Path) -> tuple[Path, ...]:
    """The folders in which the photos of a table's `file` are looked for first."""
    return file.parent / file.stem, file.parent, builder.root


def read_box_tables(builder: DatasetBuilder, tables: Mapping[Path, list[Row]]) -> None:
    """Gather each photo's boxes from the rows of `tables`."""
    photos: dict[str, LabelledPhoto] = {}
    for file, file_split in splits_of_files(tables, builder.root).items():
        boxes, is_relative = Annotation.from_rows(tables[file])
        for row, annotation in zip(tables[file], boxes, strict=True):
            cells, builder.where = row.cells, row.where
            name, path = builder.locate(cells["image"], *_folders(builder, file))
            split = parse_split(cells.get("split", "")) or file_split or split_of_photo(name)
            places = {key: cells[key] for key in ("building", "group") if key in cells}
            if name not in photos:
                photo = photos[name] = builder.add_photo(name, path, *map(cells.get, _sides(cells)))
                photo.split, photo.columns, photo.is_relative = split, places, is_relative
            photo = photos[name]
            if (photo.split, photo.columns) != (split, places):
                raise ValueError(f"{name} has another group or split in {photo.where}")
            if annotation and not is_rejected(cells):
                builder.add_class(annotation.label, cells.get("family", ""))
                photo.shapes.append((annotation, row.where))


def _sides(cells: Mapping[str, str]) -> tuple[str, str]:
    """The columns with the photo's size. Plain width and height may be the box's."""
    if "image_width" not in cells and "xmax" in cells and "filename" in cells:
        return "width", "height"  # TensorFlow's layout, which Roboflow exports.
    return "image_width", "image_height"
