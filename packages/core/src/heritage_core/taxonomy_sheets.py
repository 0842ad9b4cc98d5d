"""Reading a vocabulary that is kept as a spreadsheet, with a row for each label."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from heritage_core.class_names import is_background_name
from heritage_core.errors import DatasetError
from heritage_core.files.tables import HEADERS, Row, read_table
from heritage_core.files.texts import class_key, column_key
from heritage_core.findings import Kind

Fields = dict[str, Any]
"""The keys that files give for one taxonomy, family or label."""

_ALIASES = {
    "label": ("name", "motif", "名称", "纹样", "纹样名称", "小类", *HEADERS["label"], "id"),
    "family": ("纹样大类", "纹样类别"),
}
_KINDS = {
    **{name: kind.value for kind in Kind for name in (kind.value, f"{kind}s")},
    "纹样": "motif",
    "构件": "component",
    "病害": "damage",
    "风格": "style",
}


def read_sheet(path: Path, shipped: Sequence[Fields]) -> Fields:
    """Read a CSV file or a workbook as if it were the top level of a taxonomy's TOML file.

    Of the `shipped` files, the one that knows most of its names becomes its base. A label that the
    base knows takes its id, translations and descriptions from there, so a starter recognises it.
    """
    families = _rows_by_family(read_table(path, ["family", "label"], aliases=_ALIASES))
    keys = {_key_of(row) for rows in families.values() for row in rows if row.cells["label"]}
    base = max(shipped, key=lambda x: len(keys.intersection(dict(_labels_by_name(x)))), default={})
    known = {key: label for key, label in _labels_by_name(base) if key in keys}
    tables = [_family(rows, known) for rows in families.values()]
    head = {"format": 2, "id": path.stem, "family": tables}
    return head | {"base": base["id"], "scenes": tuple(base.get("scenes", ()))} if known else head


def _rows_by_family(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Group `rows` by family. An empty cell stands for the family above, as a merged one does."""
    families: dict[str, list[Row]] = defaultdict(list)
    seen: dict[str, Row] = {}
    family = ""
    for row in rows:
        family, name = row.cells["family"] or family, row.cells["label"]
        if not family:
            raise DatasetError(f"{row.where}: it has no family; fill that in")
        if name and (first := seen.setdefault(_key_of(row), row)) is not row:
            raise DatasetError(f"{row.where}: '{name}' is also in {first.where}; keep only one")
        families[class_key(family)].append(row)
    return families


def _key_of(row: Row) -> str:
    """The key of a row's id, or else of its name, that is equal for all spellings."""
    return column_key(row.cells.get("id") or row.cells["label"])


def _labels_by_name(taxonomy: Fields) -> Iterator[tuple[str, Fields]]:
    """Yield each label of a parsed file, with its kind, under the keys of its id and names."""
    for family in taxonomy.get("family", ()):
        for label in family.get("label", ()):
            for name in (label["id"], *label.get("names", {}).values()):
                yield column_key(name), label | {"kind": family.get("kind")}


def _family(rows: Sequence[Row], known: Mapping[str, Fields]) -> Fields:
    """The `[[family]]` table of one family's `rows`. `known` has shipped labels by `_key_of`."""
    name = rows[0].cells["family"]
    family: Fields = {"id": name, "names": _names(rows[0], "family", "family"), "label": []}
    kind = _kind(rows, known)
    family |= {"background": True} if is_background_name(name, kind) else {"kind": kind}
    for row in (row for row in rows if row.cells["label"]):
        label = dict(known.get(_key_of(row), {}))
        if label.pop("kind", None) != kind:
            label = {"id": row.cells.get("id") or row.cells["label"]}
        label["names"] = label.get("names", {}) | _names(row, "label", "name")
        if descriptions := row.cells.get("description") or row.cells.get("descriptions"):
            label["descriptions"] = [x.strip() for x in descriptions.split("|") if x.strip()]
        label |= {key: row.cells[key] for key in ("definition", "uri") if row.cells.get(key)}
        family["label"].append(label)
    return family


def _kind(rows: Sequence[Row], known: Mapping[str, Fields]) -> str:
    """The kind that a family's `rows` state, or else that of its name or of its `known` labels."""
    stated = (column_key(row.cells.get("kind") or row.cells.get("类型", "")) for row in rows)
    kinds, name = {_KINDS.get(kind, kind) for kind in stated if kind}, rows[0].cells["family"]
    if len(kinds) > 1:
        raise DatasetError(f"{rows[0].where}: the family '{name}' has two kinds; split it")
    votes = Counter(known.get(_key_of(row), {}).get("kind") or "motif" for row in rows)
    return kinds.pop() if kinds else _KINDS.get(column_key(name), votes.most_common()[0][0])


def _names(row: Row, column: str, prefix: str) -> dict[str, str]:
    """A row's names by language: the one in `column`, and those in columns such as `name_zh`."""
    name = row.cells[column]
    names = {"zh" if re.search("[\u3400-\u9fff]", name) else "en": name}
    for key, text in row.cells.items():
        if text and (match := re.fullmatch(f"{prefix}_(?!id)([a-z]{{2}})", key)):
            names[match[1]] = text
    return names
