"""CSV and GeoJSON: a flat row for each record."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from heritage_core.files import atomic_path, write_table
from heritage_survey.exports.records import Selection
from heritage_survey.exports.streaming import write_json
from heritage_survey.report.options import words_in

logger = logging.getLogger(__name__)


def export_csv(selection: Selection, path: Path) -> int:
    """Write a row for each record, and return their number."""
    count = 0

    def rows() -> Iterator[list[object]]:
        nonlocal count
        for _, row in selection.rows():
            count += 1
            yield list(row.values())

    write_table(path, selection.columns, rows())
    return count


def export_geojson(selection: Selection, path: Path) -> int:
    """Write a point for each record, where the camera stood, and return their number.

    The records of a photo with no position have no geometry, and a notice says how many they are.
    """
    sizes = ((photo, len(selection.entries_of(photo))) for photo in selection.chosen_photos)
    unplaced = sum(size for photo, size in sizes if size and not selection.position(photo))
    notices = list(selection.notices)
    if unplaced:
        notices.append(selection.words["export"]["unplaced"].format(unplaced))
        logger.warning("note: %s", words_in("en")["export"]["unplaced"].format(unplaced))

    def feature(row: dict[str, Any]) -> dict[str, Any]:
        point = [row.pop("longitude"), row.pop("latitude")]
        geometry = None if None in point else {"type": "Point", "coordinates": point}
        return {"type": "Feature", "id": row["id"], "geometry": geometry, "properties": row}

    head = {"type": "FeatureCollection", "date": selection.date, "notices": notices}
    with atomic_path(path) as draft:
        return write_json(draft, dict(head), "features", (feature(x) for _, x in selection.rows()))
