"""An Excel workbook: objects of each motif by place, a row for each record, and condition."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from heritage_core import Kind, OutputError
from heritage_core.files import atomic_path
from heritage_survey.exports.records import Selection
from heritage_survey.inventory.condition import condition_table
from heritage_survey.inventory.entries import Entry
from heritage_survey.report.options import words_in
from heritage_survey.store.database import SurveyError

MAX_SHEET_ROWS, MAX_SHEET_COLUMNS = 1_048_575, 16_382

_Place = tuple[str, ...] | None
"""Folders, or None for the whole survey."""


def export_xlsx(selection: Selection, path: Path) -> int:
    """Write the workbook. Records beyond a sheet's limit go on to further sheets."""
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    try:
        count = _fill(book, selection)
        with atomic_path(path) as draft:
            book.save(draft)
    except Exception as error:
        for sheet in book.worksheets:  # Or each would complain when it is collected.
            with suppress(Exception):
                sheet.close()
        # Sheets wait in temporary files. With lxml, a failure to write one is no OSError.
        if isinstance(error, OSError) or type(error).__name__ == "SerialisationError":
            raise OutputError(
                f"{path}: cannot be written ({error}); free some space in {tempfile.gettempdir()}"
            ) from error
        raise
    return count


def _fill(book: Any, selection: Selection) -> int:
    words = words_in(selection.inventory.options.language)
    say, tally, count = words["export"], _Tally(selection), 0
    sheets = [_sheet(book, say[title], "B2") for title in ("byPlace", "suggestedByPlace")]
    header = [say["columns"].get(name, name) for name in selection.columns]
    rows = _sheet(book, say["records"], "A2", header)
    for count, (entry, row) in enumerate(selection.rows(), 1):
        _append(rows, (_translated(row, selection, words) if say["columns"] else row).values())
        tally.add(entry, row["building"])
        if not count % MAX_SHEET_ROWS:
            title = f"{say['records']} {count // MAX_SHEET_ROWS + 1}"
            rows = _sheet(book, title, "A2", header)
    for sheet, about in zip(sheets, ("sureObjects", "suggestedObjects"), strict=True):
        names, *body = tally.table(about == "sureObjects", words)
        _append(sheet, [f"{words['place']} ({say[about]})", *names], is_header=True)
        for cells in body:
            _append(sheet, cells)
    header = [words[key] for key in ("dwelling", "oneMotif", "oneComponent")]
    header += [say[key] for key in ("sureObjects", "suggestedObjects")]
    hosts = _sheet(book, words["dwellings"], "A2", header)
    for cells in tally.by_host(words):
        _append(hosts, cells)
    _add_condition(book, selection, words)
    about = _sheet(book, say["about"], "A1")
    for text in (f"{say['date']}: {selection.date}", *selection.notices):
        _append(about, [text])
    book.active = book.index(about) if selection.notices else 0
    return count


def _translated(row: dict[str, Any], selection: Selection, words: dict[str, Any]) -> dict[str, Any]:
    """A row for people who read another language. Its `label` stays the id."""
    known = words | words["export"]["values"]
    said = {
        key: known.get(row[key], row[key])
        for key in ("status", "source", "reason", "kind", "about", "survey", "disputed")
    }
    names = {key: selection.name(row[key]) or None for key in ("host", "model_label")}
    return row | said | names | {"family": selection.name(row["family"], "family") or None}


def _add_condition(book: Any, selection: Selection, words: dict[str, Any]) -> None:
    table = condition_table(selection.inventory, selection.place)
    if not table.rows:
        return
    header = [f"{x} (%)" if n in table.share_columns else x for n, x in enumerate(table.header)]
    sheet = _sheet(book, words["condition"], "B2", header)
    for row in table.rows.values():
        _append(sheet, (round(100 * x, 2) if isinstance(x, float) else x for x in row))


class _Tally:
    """Objects of each motif in each building, and in each place above it. Each counts once."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._counts = Counter[tuple[bool, _Place, str]]()
        self._hosts = Counter[tuple[str, str, str, bool]]()
        self._seen = set[tuple[_Place, int]]()

    def add(self, entry: Entry, building: str) -> None:
        if entry.kind != Kind.MOTIF or not entry.object:
            return
        is_sure = entry.is_sure
        is_shared = self._selection.is_shared(entry)
        if (_places(building)[-1], entry.object) not in self._seen:
            self._hosts[building, entry.label, entry.host.label if entry.host else "", is_sure] += 1
        for place in (None, *_places(building)):
            if (place, entry.object) not in self._seen:
                self._counts[is_sure, place, entry.label] += 1
            if is_shared:
                self._seen.add((place, entry.object))

    def by_host(self, words: dict[str, Any]) -> Iterator[list[object]]:
        counts, name = self._hosts, self._selection.name
        for building, label, host in sorted(
            {key[:3] for key in counts},
            key=lambda x: (_naturally(x[0].split("/")), name(x[1]), not x[2], name(x[2])),
        ):
            numbers = (counts[building, label, host, is_sure] for is_sure in (True, False))
            yield [
                building or words["topFolder"],
                name(label),
                name(host) or words["noHost"],
                *numbers,
            ]

    def table(self, is_sure: bool, words: dict[str, Any]) -> Iterator[list[object]]:
        selection, total = self._selection, words["export"]["total"]
        labels = sorted({x for sure, _, x in self._counts if sure == is_sure}, key=selection.name)
        if len(labels) > MAX_SHEET_COLUMNS:
            raise SurveyError(f"{len(labels):,} labels do not fit a sheet; use csv")
        yield [*map(selection.name, labels), total]
        for place in (
            *sorted(
                {x for photo in selection.chosen_photos for x in _places(photo.building)},
                key=_naturally,
            ),
            None,
        ):
            counts = [self._counts[is_sure, place, label] for label in labels]
            name = total if place is None else "/".join(place) or words["topFolder"]
            yield [name, *counts, sum(counts)]


def _naturally(folders: Sequence[str]) -> list[list[str | int]]:
    """A sort key by which house 2 comes before house 10."""
    parts = (re.split(r"(\d{1,18})", folder) for folder in folders)
    return [[int(x) if n % 2 else x for n, x in enumerate(pieces)] for pieces in parts]


def _places(building: str) -> list[tuple[str, ...]]:
    folders = building.split("/")
    return [tuple(folders[:depth]) for depth in range(1, len(folders) + 1)]


def _sheet(book: Any, title: str, frozen: str, header: Sequence[str] = ()) -> Any:
    sheet = book.create_sheet(title)
    sheet.freeze_panes, sheet.column_dimensions["A"].width = frozen, 48
    if header:
        _append(sheet, header, is_header=True)
    return sheet


def _append(sheet: Any, row: Iterable[object], *, is_header: bool = False) -> None:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        legal: str = ILLEGAL_CHARACTERS_RE.sub("\ufffd", value)
        if not (is_header or legal.startswith(("=", "#"))):
            return legal
        text = WriteOnlyCell(sheet, legal)
        text.data_type = "s"  # Or a name would be taken for a formula, or for an error.
        if is_header:
            text.font = Font(bold=True)
        return text

    sheet.append([cell(value) for value in row])
