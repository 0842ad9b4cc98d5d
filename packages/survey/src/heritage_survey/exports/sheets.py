"""Writing tables and charts to a write-only openpyxl workbook. Text always stays text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from heritage_survey.exports.summaries import Share, Table
from heritage_survey.store.database import SurveyError

MAX_SHEET_COLUMNS = 16_384

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MOST_BARS = 200
_COLOURS = (
    *("0072B2", "E69F00", "009E73", "CC79A7", "56B4E9"),
    *("D55E00", "6B5B95", "B5A642", "882255", "777777"),
)


def new_sheet(book: Any, title: str, header: Sequence[str], widths: Sequence[float]) -> Any:
    """Add a sheet whose columns have these `widths`, and whose `header` is on every page."""
    from openpyxl.utils import get_column_letter

    if len(header) > MAX_SHEET_COLUMNS:
        raise SurveyError(f"{len(header):,} columns do not fit a sheet; use csv")
    sheet = book.create_sheet(title)
    sheet.freeze_panes, sheet.print_title_rows, sheet.print_title_cols = "B2", "1:1", "A:A"
    sheet.print_options.gridLines = True
    sheet.page_setup.orientation, sheet.page_setup.paperSize = "landscape", 9  # That is A4.
    sheet.oddHeader.left.text, sheet.oddFooter.right.text = "&A", "&P / &N"
    sheet.sheet_properties.pageSetUpPr.fitToPage = True
    sheet.page_setup.fitToHeight, sheet.page_setup.fitToWidth = 0, 1 + int(sum(widths) // 200)
    for column, width in enumerate(widths, 1):
        sheet.column_dimensions[get_column_letter(column)].width = width
    lines = (
        1 + _width(heading) // (width - 1) for heading, width in zip(header, widths, strict=True)
    )
    sheet.row_dimensions[1].height = 15 * min(max(lines), 8) + 8
    append_row(sheet, header, "header")
    return sheet


def add_table(book: Any, table: Table) -> Any:
    """Add a sheet with a `table`. Each column fits its cells and the words of its heading."""
    widths = []
    for heading, *cells in zip(table.header, *table.rows, strict=True):
        texts = (*str(heading).split(), *(cell for cell in cells if isinstance(cell, str)))
        widths.append(min(max(8, *map(_width, texts), _width(str(heading)) / 2) + 2, 50))
    sheet = new_sheet(book, table.title, table.header, widths)
    for number, row in enumerate(table.rows):
        append_row(sheet, row, "total" if number in table.totals else None)
    return sheet


def append_row(
    sheet: Any, row: Iterable[object], look: Literal["header", "total", "prose"] | None = None
) -> None:
    """Add a `row` to a `sheet`, perhaps with a special `look`. A `Share` is shown in percent."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font, PatternFill

    def cell(value: object) -> object:
        if isinstance(value, str):
            value = _NOT_IN_XML.sub("\ufffd", value)
        is_like_formula = isinstance(value, str) and value.startswith(("=", "#"))
        if not (is_like_formula or look or isinstance(value, Share)):
            return value
        styled = WriteOnlyCell(sheet, float(value) if isinstance(value, Share) else value)
        if is_like_formula:
            styled.data_type = "s"
        if isinstance(value, Share):
            styled.number_format = "0.0%"
        if look in ("header", "total"):
            styled.font = Font(name="Calibri", size=11, bold=True)
            styled.fill = PatternFill("solid", "E4DFD5" if look == "header" else "F4F1EB")
        if look == "header":
            styled.alignment = Alignment("center", "center", wrap_text=True)
        elif look == "prose":
            styled.alignment = Alignment(vertical="top", wrap_text=True)
        return styled

    sheet.append([cell(value) for value in row])


def add_bar_chart(sheet: Any, table: Table, name_column: int, series: int) -> None:
    """Draw a bar for each row of the `table` on a `sheet`, unless it has none or too many.

    Each bar is named by the `name_column`, counted from 1, and shows the next `series` columns:
    one as a count, or several as shares.
    """
    from openpyxl.chart import BarChart, Reference
    from openpyxl.worksheet.pagebreak import Break

    bars = len(table.rows) - 1  # The total gets none.
    if not (series and 0 < bars <= _MOST_BARS):
        return
    grouping = "stacked" if series == 1 else "percentStacked"
    chart = BarChart(barDir="bar", grouping=grouping, overlap=100, gapWidth=50)
    values = Reference(sheet, name_column + 1, 1, name_column + series, bars + 1)
    chart.add_data(values, titles_from_data=True)
    chart.set_categories(Reference(sheet, name_column, 2, name_column, bars + 1))
    for number, stack in enumerate(chart.series):
        stack.graphicalProperties.solidFill = _COLOURS[number % len(_COLOURS)]
    chart.title, chart.width, chart.height = table.title, 20, 4 + 0.45 * bars
    chart.title.overlay = chart.x_axis.delete = chart.y_axis.delete = False
    chart.x_axis.scaling.orientation, chart.x_axis.tickLblSkip = "maxMin", 1
    if series == 1:
        chart.legend = None
    sheet.add_chart(chart, f"A{bars + 4}")
    sheet.print_options.gridLines = False
    if bars > 10:  # Or it would be printed across two pages.
        sheet.row_breaks.append(Break(bars + 2))


def _width(text: str) -> int:
    """The width of a `text` in digits. A Chinese character is as wide as two."""
    return sum(2 if unicodedata.east_asian_width(x) in "WF" else 1 for x in text)
