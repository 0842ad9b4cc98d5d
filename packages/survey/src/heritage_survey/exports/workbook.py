"""An Excel workbook: counts of motifs and families, a row for each record, and the buildings."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from heritage_core import Kind, OutputError
from heritage_core.files import atomic_path
from heritage_survey.exports.records import Selection
from heritage_survey.exports.sheets import add_bar_chart, add_table, append_row, new_sheet
from heritage_survey.exports.summaries import Summaries, Table, share
from heritage_survey.inventory.condition import condition_table
from heritage_survey.inventory.names import natural_order

MAX_SHEET_ROWS = 1_048_575

_RECORD_WIDTHS = {"image": 40, "note": 40, "building": 28, "checked_at": 26, "model": 22}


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
    """Add all the sheets, and return the number of records."""
    words = selection.words
    say = words["export"]
    if Kind.MOTIF in selection.kinds:
        _add_counts(book, selection)
    add_table(book, _buildings(selection))
    notes = _add_condition(book, selection, words)
    count = _add_records(book, selection)
    about = new_sheet(book, say["about"], [say["about"]], [110])
    scope = words["register"]["onlyChecked"] if selection.is_checked_only else say["sureCounted"]
    date = f"{say['date']}: {selection.date}"
    for text in (date, *selection.notices, scope, words["counting"]["about"], *notes):
        append_row(about, [text], "prose")
    has_objects = any(counts.objects for counts in selection.census.buildings.values())
    if selection.notices:
        book.active = book.index(about)
    elif notes and not has_objects:  # In a survey of damage alone, the first sheets are empty.
        book.active = book.sheetnames.index(words["condition"])
    return count


def _add_counts(book: Any, selection: Selection) -> None:
    """Add the sheets that count motifs and families, with charts of those that have any."""
    summaries = Summaries(selection.census)
    for by_family in (True, False):
        sheet = add_table(book, table := summaries.totals(by_family=by_family))
        name_column = 1 if by_family else 2
        add_bar_chart(sheet, table, name_column, 1)
    for layout in (summaries.by_place, summaries.by_component):
        sheet = add_table(book, table := layout(by_family=True))
        add_bar_chart(sheet, table, 1, table.shares)
        add_table(book, layout(by_family=False))
    if not selection.is_checked_only:
        add_table(book, summaries.suggestions())
    add_table(book, summaries.dwellings(with_suggestions=not selection.is_checked_only))


def _buildings(selection: Selection) -> Table:
    """A row for each building: how much of it was checked, and the user's own fields."""
    words, fields = selection.words, selection.building_fields
    headings = list(dict.fromkeys(heading for given in fields.values() for heading in given))
    rows = []
    for building in sorted(selection.census.buildings, key=natural_order):
        counts = selection.census.buildings[building]
        progress = [counts.photos, counts.complete, counts.objects, counts.checked]
        given = (fields.get(building, {}).get(heading) for heading in headings)
        name = selection.names.place(building)
        rows.append([name, *progress, share(counts.checked, counts.objects), *given])
    header = [words["building"], words["photos"], *words["export"]["progress"], *headings]
    return Table(words["buildings"], header, rows)


def _add_records(book: Any, selection: Selection) -> int:
    """Add a row for each record, and return their number."""
    say, count = selection.words["export"], 0
    header = [say["columns"].get(name, name) for name in selection.columns]
    widths = [_RECORD_WIDTHS.get(name, 16 if len(name) > 2 else 9) for name in selection.columns]
    sheet = new_sheet(book, say["records"], header, widths)
    for count, (_, row) in enumerate(selection.rows(), 1):
        shown = _translated(row, selection, selection.words) if say["columns"] else row
        append_row(sheet, shown.values())
        if not count % MAX_SHEET_ROWS:
            title = f"{say['records']} {count // MAX_SHEET_ROWS + 1}"
            sheet = new_sheet(book, title, header, widths)
    return count


def _translated(row: dict[str, Any], selection: Selection, words: dict[str, Any]) -> dict[str, Any]:
    """A row for people who read another language. Its `label` stays the id."""
    known = words | words["export"]["values"]
    said = {
        key: known.get(row[key], row[key])
        for key in ("status", "source", "reason", "kind", "about", "survey", "disputed")
    }
    names = {key: selection.names.label(row[key]) or None for key in ("host", "model_label")}
    return row | said | names | {"family": selection.names.family(row["family"]) or None}


def _add_condition(book: Any, selection: Selection, words: dict[str, Any]) -> list[str]:
    """Add the buildings' condition, if anything is known of it. Returns the notes that it needs."""
    table = condition_table(selection.inventory, selection.place)
    if not table.rows:
        return []
    header = [f"{x} (%)" if n in table.share_columns else x for n, x in enumerate(table.header)]
    rows = [
        [round(100 * x, 2) if isinstance(x, float) else x for x in row]
        for row in table.rows.values()
    ]
    add_table(book, Table(words["condition"], header, rows))
    return [table.note]
