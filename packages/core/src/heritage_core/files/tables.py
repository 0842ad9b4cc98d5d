"""CSV and Excel tables as people save them, and CSV that spreadsheets open safely."""

import codecs
import csv
import io
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from xml.etree import ElementTree

from heritage_core.errors import DatasetError, OutputError
from heritage_core.files.buildings import BUILDING_NAMES
from heritage_core.files.outputs import atomic_path
from heritage_core.files.texts import column_key, fold, read_text, tidy
from heritage_core.photos.folders import PathLike

EXCEL_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", ".xls", ".ods", *EXCEL_SUFFIXES)

# The headers that mean each column, the likeliest first.
HEADERS = {
    "image": (
        *("image", "image_path", "file_path", "filepath", "path", "file", "filename", "file_name"),
        *("image_name", "image_file", "photo", "picture", "img", "文件名", "文件", "图片", "照片"),
    ),
    "label": ("label", "class", "class_name", "category", "labels", "标签", "类别"),
    "family": ("family", "supercategory", "大类"),
    "building": tuple(form for name in BUILDING_NAMES for form in (name, f"{name}_id")),
    "group": ("group", "group_id", "分组"),
    "split": ("split", "subset", "set", "划分"),
    "score": ("score", "confidence", "probability", "conf", "prob", "置信度"),
}

_HEADER_SEARCH = 50
_Lines = list[tuple[int, list[str]]]


class NoHeaderError(DatasetError):
    """The file is a table, but not of the kind wanted."""


@dataclass(frozen=True)
class Row:
    """One row of a table, and `where` it is, for messages.

    `cells` is keyed by `column_key` of each header, and also by the names in `HEADERS`.
    `header` and `values` have the columns as they stand in the file.
    """

    where: str
    cells: Mapping[str, str]
    header: Sequence[str] = ()
    values: Sequence[str] = ()


def read_table(
    path: PathLike,
    required: Sequence[str],
    *,
    columns: Mapping[str, str] | None = None,
    aliases: Mapping[str, Sequence[str]] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[Row]:
    """Read the rows of a CSV file or a workbook. Empty rows are skipped.

    Args:
        path: The file.
        required: The header is the first row with these columns.
        columns: The header of a column that has none of its usual names.
        aliases: Headers that are tried before the usual names.
        encoding: The encoding of a CSV file that is not UTF-8.
        sheet: The sheet to read, in a workbook with several tables.
    """
    path = Path(path)
    names = {key: (*(aliases or {}).get(key, ()), *usual) for key, usual in HEADERS.items()}
    names |= {key: (column_key(name),) for key, name in (columns or {}).items()}
    wanted = [names.get(key, (key,)) for key in (*required, *(columns or ()))]

    def is_header(cells: list[str]) -> bool:
        keys = set(map(column_key, cells))
        return all(keys.intersection(choices) for choices in wanted)

    def has_header(lines: Iterable[tuple[int, list[str]]]) -> bool:
        return any(is_header(cells) for _, cells in islice(lines, _HEADER_SEARCH))

    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise DatasetError(f"{path}: this kind of workbook cannot be read; save it as .xlsx")
    if path.suffix.lower() in EXCEL_SUFFIXES:
        found = {f"{path}, sheet '{t}'": s for t, s in _sheets(path, sheet) if has_header(s)}
        if len(found) > 1:
            raise DatasetError(
                f"{path}: {len(found)} sheets hold a table; keep only one or, for a dataset, "
                "name one with --sheet"
            )
    else:
        text = read_text(path, encoding)
        separators = (s for s in ",;\t|，；" if has_header(_lines(path, text, s)))
        found = {str(path): list(_lines(path, text, s)) for s in islice(separators, 1)}
    if not found:
        needed = " and ".join(
            f"'{key}'" for key in dict.fromkeys([*required, *(columns or {}).values()])
        )
        raise NoHeaderError(f"{path}: no header row with the columns {needed}")
    [(where, lines)] = found.items()
    start = next(n for n, (_, cells) in enumerate(lines) if is_header(cells))
    return list(_rows(where, lines[start:], names))


def check_table_name(path: PathLike) -> None:
    """Refuse to write CSV at a `path` whose suffix promises a workbook."""
    if Path(path).suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise OutputError(f"{path} would hold CSV, not a workbook; give a name that ends in .csv")


def write_table(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a `header` and `rows` to `path` as CSV in UTF-8. No text in it runs as a formula."""
    check_table_name(path)
    with atomic_path(path) as draft, tempfile.TemporaryFile(dir=draft.parent) as spool:
        text, is_ascii = io.TextIOWrapper(spool, "utf-8", newline=""), True
        writer = csv.writer(text)
        for row in chain([header], rows):
            writer.writerow(spreadsheet_text(x) if isinstance(x, str) else x for x in row)
            is_ascii = is_ascii and all(x.isascii() for x in row if isinstance(x, str))
        text.detach().seek(0)
        with draft.open("wb") as file:
            # Excel reads anything but ASCII wrongly without the mark; simple readers trip over it.
            file.write(b"" if is_ascii else codecs.BOM_UTF8)
            shutil.copyfileobj(spool, file)


def _rows(where: str, lines: _Lines, names: Mapping[str, Sequence[str]]) -> Iterator[Row]:
    """Yield the rows under the header, which is the first of `lines`.

    `names` gives the headers that mean each standard column.
    """
    (header_line, header), *body = lines
    keys = [column_key(cell) for cell in header]
    at = {key: n for n, key in enumerate(keys) if key}
    for name, aliases in names.items():
        if alias := next((alias for alias in aliases if alias in keys), None):
            if keys.count(alias) > 1:
                raise DatasetError(f"{where}, row {header_line}: two columns are named '{alias}'")
            at[name] = keys.index(alias)
    for number, cells in body:
        if cells[: len(header)] == header:
            continue
        if any(cells[len(header) :]):
            raise DatasetError(
                f"{where}, row {number}: it has more cells than the header; "
                "put quotes around a value that holds the separator"
            )
        padded = cells + [""] * len(header)
        named = {key: padded[n] for key, n in at.items()}
        yield Row(f"{where}, row {number}", named, header, cells)


def _lines(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the tidied cells of each row of CSV `text` that is not empty."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    number = 0
    try:
        for number, record in enumerate(reader, 1):
            if any(cells := [from_spreadsheet_text(tidy(cell)) for cell in record]):
                yield number, cells
    except csv.Error as error:
        raise DatasetError(f"{path}, row {number + 1}: {error}; check its quotes") from error


def _sheets(path: Path, wanted: str | None) -> Iterator[tuple[str, _Lines]]:
    """Yield the title and rows of each sheet, or only the `wanted` one. Merged cells fill down."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions.
            try:
                book = openpyxl.load_workbook(path, data_only=True)
            except (TypeError, ValueError):
                book = openpyxl.load_workbook(_unstyled(path), data_only=True)
    except (FileNotFoundError, PermissionError) as error:
        raise DatasetError(f"{path}: cannot be opened ({error.strerror})") from error
    except Exception as error:  # It raises zip, XML, key and OS errors.
        raise DatasetError(f"{path}: not a readable Excel workbook ({error})") from error
    sheets = [s for s in book.worksheets if wanted is None or fold(s.title) == fold(wanted)]
    if not sheets:
        raise DatasetError(f"{path}: no sheet '{wanted}'; it has {', '.join(book.sheetnames)}")
    for sheet in sheets:
        # Only the stored cells: a format on the last row would make iter_rows build a million.
        values = {at: text for at, cell in sheet._cells.items() if (text := tidy(cell.value))}
        for merged in sheet.merged_cells.ranges:
            if first := values.get((merged.min_row, merged.min_col)):
                rows = range(merged.min_row, merged.max_row + 1)
                values.update({(row, merged.min_col): first for row in rows})
        numbers = sorted({row for row, _ in values})
        used = sorted({column for _, column in values})
        yield sheet.title, [(n, [values.get((n, c), "") for c in used]) for n in numbers]


def _unstyled(path: Path) -> io.BytesIO:
    """A copy of a workbook with no styles but number formats, as openpyxl refuses odd styles."""
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name == "xl/styles.xml":
                old, new = ElementTree.fromstring(content), ElementTree.Element("styleSheet")
                new.extend(old.findall("{*}numFmts"))
                styles = ElementTree.SubElement(new, "cellXfs")
                for style in old.iterfind("{*}cellXfs/{*}xf"):
                    ElementTree.SubElement(styles, "xf", numFmtId=style.get("numFmtId", "0"))
                for plain in ("fonts/font", "fills/fill/patternFill", "borders/border"):
                    reduce(ElementTree.SubElement, plain.split("/"), new)
                content = ElementTree.tostring(new)
            target.writestr(name, content)
    return copy


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell, with a leading apostrophe if a spreadsheet would run it."""
    return f"'{text}" if text.lstrip("'").startswith(tuple("=+-@\t\r")) else text


def from_spreadsheet_text(cell: str) -> str:
    """The inverse of `spreadsheet_text`."""
    return cell[1:] if cell.startswith("'") and spreadsheet_text(cell[1:]) == cell else cell
