"""A CSV or Excel table with a row for each photo."""

from collections.abc import Mapping
from pathlib import Path

from heritage_core.datasets.builder import DatasetBuilder
from heritage_core.datasets.readers.box_table import has_boxes, read_box_tables
from heritage_core.datasets.splits import parse_split, splits_of_files
from heritage_core.files.tables import Row

_SPREADSHEET_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")


def read_label_tables(builder: DatasetBuilder, tables: Mapping[Path, list[Row]]) -> None:
    """Read `tables` with a row for each photo, or else with a row for each box."""
    if any(has_boxes(builder, file, rows) for file, rows in tables.items()):
        read_box_tables(builder, tables)
    else:
        for file, split in splits_of_files(tables, builder.root).items():
            for row in tables[file]:
                builder.where = row.where
                _read_row(builder, row.cells, file, split)
    if builder.need_photos and (others := builder.unlisted()):
        builder.notes.append(f"{len(others)} photos are not in the table, such as {others[0]}")


def _read_row(
    builder: DatasetBuilder, cells: Mapping[str, str], file: Path, file_split: str | None
) -> None:
    """Add the photo in one row of a table's `file`, with its class."""
    image, label = cells["image"], cells["label"]
    if label.startswith(("[{", '{"')):
        raise ValueError("its label is JSON; export COCO, or plain names")
    for key in ("image", "label"):
        if "\n" in cells[key] and file.suffix.lower() != ".xlsx":
            raise ValueError(f"the {key} runs over lines; check its quotes")
    for key in ("label", "family", "building", "group"):
        if cells.get(key) in _SPREADSHEET_ERRORS:
            raise ValueError(f"its {key} is a failed formula, {cells[key]}")
    if not image and not label:
        builder.note("left out, because it has no photo and no label")
        return
    near = [file.parent / file.stem, file.parent] if file_split else []
    name, path = builder.locate(image, *near, builder.root, file.parent)
    if not label or cells.get("status") == "dismissed":
        builder.leave_unlabelled(name)
        return
    builder.add_class(label, cells.get("family", ""))
    photo = builder.add_photo(name, path)
    photo.tags, photo.columns = [label], cells
    photo.split = parse_split(cells["split"]) if "split" in cells else file_split or photo.split
