"""Working out which formats of labels a file or a folder holds."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from heritage_core.datasets.builder import DatasetBuilder
from heritage_core.datasets.readers.class_folders import photo_folders, read_class_folders
from heritage_core.datasets.readers.coco import is_coco, read_coco
from heritage_core.datasets.readers.cvat import is_cvat, read_cvat
from heritage_core.datasets.readers.label_studio import (
    FLAT_COLUMNS,
    is_label_studio,
    read_label_studio,
)
from heritage_core.datasets.readers.labelme import is_labelme, read_labelme
from heritage_core.datasets.readers.table import read_label_tables
from heritage_core.datasets.readers.via import is_via, read_via
from heritage_core.datasets.readers.voc import read_voc, read_xml
from heritage_core.datasets.readers.yolo import has_yolo_labels, read_yolo
from heritage_core.datasets.readers.yolo_config import read_yaml
from heritage_core.datasets.splits import split_named
from heritage_core.errors import DatasetError
from heritage_core.files.tables import HEADERS, TABLE_SUFFIXES, NoHeaderError, Row, read_table
from heritage_core.files.texts import read_json
from heritage_core.photos.folders import find_files

_Parser = Callable[[Path, str | None], Any]

# For each format: what parses its files, what recognises a parsed one, and what reads those.
_DOCUMENT_FORMATS: dict[str, tuple[_Parser, Callable[[Any], bool], Callable[..., None]]] = {
    "coco": (read_json, is_coco, read_coco),
    "labelme": (read_json, is_labelme, read_labelme),
    "label-studio": (read_json, is_label_studio, read_label_studio),
    "via": (read_json, is_via, read_via),
    "voc": (read_xml, lambda tree: tree.tag == "annotation", read_voc),
    "cvat": (read_xml, is_cvat, read_cvat),
}
# For each parser: its files' suffixes, and a pattern that shows a broken file to be one of labels.
_SYNTAXES: dict[_Parser, tuple[set[str], bytes]] = {
    read_json: ({".json"}, rb'"(images|annotations|categories|licenses|shapes|regions)"'),
    read_xml: ({".xml"}, rb"<annotation"),
    read_yaml: ({".yaml", ".yml"}, rb"names"),
}
_LABEL_STEMS = ("annotations", "_annotations", "instances", "labels", "data")
_PROSE_STEMS = ("readme", "licen", "about", "notes", "credits", "sources", "attribution")
_LABEL_SUFFIXES = (".json", ".jsonl", ".ndjson", ".xml", ".txt", ".mat", *TABLE_SUFFIXES)
_PHOTO_FOLDERS = {"images", "image", "img", "imgs", "jpegimages"}
_GEOMETRY = re.compile(
    rb"(?<![a-z])(b(nd|ounding_?)?box(es)?|x_?min)(?![a-z])"
    rb'|["<]polygon|shape_attributes|"(points|coordinates)"',
    re.I,
)


def find_readers(
    builder: DatasetBuilder, source: Path, only: str | None, sheet: str | None
) -> dict[str, Callable[[], None]]:
    """For each format in which `source` holds labels, a function that reads them into `builder`.

    With `only`, no other format is looked for. `sheet` chooses one of a workbook's sheets.
    """
    files = find_files(source) if source.is_dir() else [source]
    parse = cache(partial(_parse_files, builder, source, files))
    readers: dict[str, Callable[[], None]] = {}
    for name, (parser, is_format, read) in _DOCUMENT_FORMATS.items():
        if only in (None, name):
            documents = {file: x for file, x in parse(parser).items() if is_format(x)}
            if documents:
                readers[name] = partial(read, builder, documents)

    if only in (None, "yolo"):
        configs = {
            f: x for f, x in parse(read_yaml).items() if isinstance(x, dict) and "names" in x
        }
        if len(configs) > 1:
            first, second, *_ = configs
            raise DatasetError(f"{first} and {second} are both here; give one of them")
        if configs or (source.is_dir() and has_yolo_labels(builder, files)):
            everything = files if source == builder.root else [*find_files(builder.root), *files]
            readers["yolo"] = partial(read_yolo, builder, everything, configs)

    unusable: list[NoHeaderError] = []
    if only in (None, "table", "label-studio"):
        tables, unusable = _read_tables(builder, source, files, sheet, only != "table")
        builder.notes += [f"not used as labels: {error}" for error in unusable]
        tasks = {file: [dict(row.cells) for row in rows] for file, rows in tables.items()}
        if only != "table" and tables and all(map(is_label_studio, tasks.values())):
            readers.setdefault("label-studio", partial(read_label_studio, builder, tasks))
        elif only != "label-studio" and tables:
            readers["table"] = partial(read_label_tables, builder, tables)

    if not readers and only in (None, "folders") and source.is_dir():
        if not only and not builder.levels.names:
            _check_no_unread_labels(builder, files, unusable)
        readers["folders"] = partial(read_class_folders, builder)
    return readers


def _parse_files(
    builder: DatasetBuilder, source: Path, files: list[Path], parser: _Parser
) -> dict[Path, Any]:
    """Parse those of `files` that the `parser` is for.

    A broken file is an error if it is the `source` or looks like a label file, and else a note.
    """
    suffixes, sign = _SYNTAXES[parser]
    documents = {}
    for file in files:
        try:
            if file.suffix.lower() in suffixes:
                documents[file] = parser(file, builder.encoding)
        except DatasetError as error:
            content = file.read_bytes().replace(b"\0", b"")  # It may be UTF-16.
            if file == source or file.stem.startswith(_LABEL_STEMS) or re.search(sign, content):
                raise
            builder.notes.append(f"not used as labels: {error}")
    return documents


def _read_tables(
    builder: DatasetBuilder, source: Path, files: list[Path], sheet: str | None, tasks: bool
) -> tuple[dict[Path, list[Row]], list[NoHeaderError]]:
    """Read the file given, or else the tables at the top of the folder or of a split's folder.

    With `tasks`, a CSV file of Label Studio's is read too, whatever its fields are called.
    Returns the tables of labels, and an error for each of a folder's other tables.
    """
    tables, unusable = {}, []
    suffixes = (*TABLE_SUFFIXES, ".txt") if source.is_file() else TABLE_SUFFIXES
    for file in files:
        is_on_top = source in (file, file.parent) or split_named(file.parent.name)
        if is_on_top and file.suffix.lower() in suffixes:
            if tasks and file.suffix.lower() in (".csv", ".tsv"):
                with suppress(NoHeaderError):
                    tables[file] = read_table(file, FLAT_COLUMNS, encoding=builder.encoding)
                    continue
            try:
                tables[file] = read_table(
                    file,
                    ["image", "label"],
                    columns=builder.columns,
                    # "choice" is Label Studio's name for a whole photo's class.
                    aliases={"label": (*HEADERS["label"], "choice")},
                    encoding=builder.encoding,
                    sheet=sheet,
                )
            except NoHeaderError as error:
                if file == source:
                    raise
                unusable.append(error)
    return tables, unusable


def _check_no_unread_labels(
    builder: DatasetBuilder, files: list[Path], unusable: list[NoHeaderError]
) -> None:
    """Refuse to take folders for classes if the labels seem to be in files that were not read."""
    folders = photo_folders(builder)
    ends = {parts[-1] for parts in folders if parts}
    has_no_classes = len(folders) == 1 or (ends and ends <= _PHOTO_FOLDERS)
    if has_no_classes and unusable:
        raise DatasetError(f"{unusable[0]}; name the headers with --column label=HEADER")
    advice = "export COCO, or give --format folders if the folders are the classes"
    for file in files:
        is_prose = file.stem.lower().startswith(_PROSE_STEMS)
        if file.suffix.lower() in _LABEL_SUFFIXES and not is_prose:
            with file.open("rb") as stream:
                if has_no_classes or _GEOMETRY.search(stream.read(2**16)):
                    raise DatasetError(
                        f"{file}: it may hold labels, but in no known format; {advice}"
                    )
    # Masks lie beside images/, or in train_lab/ beside train_img/.
    of_photos = {end for end in ends if end.rpartition("_")[2] in _PHOTO_FOLDERS}
    prefixes = tuple(end.rpartition("_")[0] for end in of_photos)
    if others := [end for end in ends - of_photos if end.startswith(prefixes)]:
        raise DatasetError(
            f"{builder.root}: '{min(others)}' lies beside a folder of images, and labels that are "
            f"pictures cannot be read, except by heritage-damage; {advice}"
        )
