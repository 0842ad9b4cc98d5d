"""Reading an office's own spreadsheet of buildings: address, period, listing number and so on."""

import logging
import os
from collections.abc import Iterable, Sequence

from heritage_core import DatasetError
from heritage_core.files import Row, column_key, fold, read_table
from heritage_survey.inventory.reader import InventoryReader

logger = logging.getLogger(__name__)

_HEADERS = ("building", "dwelling", "house", "建筑", "建筑名称", "院落", "民居", "name", "名称")

Fields = dict[str, str]
"""One building's cells by their column's heading, in the spreadsheet's order."""


def read_building_fields(
    path: str | os.PathLike[str], inventory: InventoryReader
) -> dict[str, Fields]:
    """Return the fields that the spreadsheet at `path` gives for an `inventory`'s buildings.

    A row names its building by its folder, or by as many of its last folders as tell it from the
    others. Columns that are named after higher folder levels tell namesakes apart too.
    """
    levels = inventory.options.folder_levels
    level_keys = [column_key(name) for name in levels.names[: levels.building_depth]]
    headers = ("folder", "文件夹", *level_keys[-1:], *_HEADERS)
    by_folder: dict[str, list[str]] = {}
    for building in sorted({photo.building for photo in inventory.photos.values()}):
        by_folder.setdefault(fold(building.rpartition("/")[2]), []).append(building)
    rows: dict[str, Row] = {}
    strangers = []
    for row in read_table(path, ["building"], aliases={"building": headers}):
        folders = [fold(x) for x in row.cells["building"].replace("\\", "/").split("/") if x]
        namesakes = by_folder.get(folders[-1] if folders else "", ())
        matches = [x for x in namesakes if _fits(x, folders, row, level_keys[:-1])]
        if len(matches) > 1:
            raise DatasetError(
                f"{row.where}: '{row.cells['building']}' may be {matches[0]} or {matches[1]}; "
                "write it with its folders"
            )
        if not matches:
            strangers.append(f"'{row.cells['building']}' ({row.where})")
        elif (first := rows.setdefault(matches[0], row)) is not row:
            raise DatasetError(f"{row.where}: {matches[0]} is also in {first.where}; keep only one")
    if not rows:
        example = next(iter(by_folder.values()))[0] or "none, for its photos are in no folders"
        raise DatasetError(f"{path}: no row names a building's folder; the survey has {example}")
    if strangers:
        logger.warning(
            "note: rows that name no building of the survey: %d, such as %s",
            *(len(strangers), strangers[0]),
        )
    return {building: _fields(row, headers) for building, row in rows.items()}


def _fits(building: str, folders: Sequence[str], row: Row, upper_levels: Iterable[str]) -> bool:
    """Whether a `building` ends in a row's `folders`, and lies in the places that the row names."""
    path = [fold(folder) for folder in building.split("/")]
    stated = (fold(row.cells.get(level, "")) for level in upper_levels)
    agrees = all(cell in ("", folder) for cell, folder in zip(stated, path, strict=False))
    return agrees and path[-len(folders) :] == folders


def _fields(row: Row, building_headers: Iterable[str]) -> Fields:
    """A row's cells under their headings, without the one that names the building."""
    keys = [column_key(heading) for heading in row.header]
    naming = next((key for key in building_headers if key in keys), None)
    fields: Fields = {}
    for heading, key, cell in zip(row.header, keys, row.values, strict=False):
        if cell and key != naming:
            text = cell.removesuffix(" 00:00:00")  # A workbook stores a day as its midnight.
            fields[heading] = f"{fields[heading]}; {text}" if heading in fields else text
    return fields
