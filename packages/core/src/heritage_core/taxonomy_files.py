"""Reading a taxonomy's file, with what it extends and the common background."""

import pkgutil
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heritage_core.errors import DatasetError, PhotoError, TaxonomyError
from heritage_core.files.digests import hash_file
from heritage_core.files.tables import TABLE_SUFFIXES
from heritage_core.files.texts import class_key
from heritage_core.findings import Kind
from heritage_core.photos.folders import PathLike, find_photos
from heritage_core.photos.photo import photo_header
from heritage_core.taxonomy_schema import FamilyTable, LabelTable, TopTable, validate
from heritage_core.taxonomy_sheets import Fields, read_sheet

_BACKGROUND_FILE = Path(__file__).with_name("background.toml")
_SINCE_FORMAT_2 = {"extends", "without", "common_background"}


class ExamplePicture(str):
    """An example's file name and content hash, as text. The file itself is at `path`.

    A saved model therefore reveals no folder, and a changed picture changes fingerprints.
    """

    path: Path


@dataclass
class Tables:
    """A taxonomy file merged with those that it extends.

    Attributes:
        head: The fields of the `Taxonomy` itself.
        families: By the `class_key` of their ids, so that spellings of one id are one entry.
        labels: Likewise. Each one's "family" is a key of `families`.
        without: The keys that the files leave out.
        is_ornament: It gets the common background by default.
    """

    head: Fields = field(default_factory=dict)
    families: dict[str, Fields] = field(default_factory=dict)
    labels: dict[str, Fields] = field(default_factory=dict)
    without: set[str] = field(default_factory=set)
    is_ornament: bool = False


def read_tables(source: PathLike = _BACKGROUND_FILE) -> Tables:
    """Read a file or an installed taxonomy by its name; by default, the common background."""
    tables = _read(source, Path(), ())
    if tables.head.pop("format") > 1:
        if tables.head.get("common_background", tables.is_ornament):
            _add_background(tables)
        tables.head["common_background"] = False
    return tables


def check_unique(what: str, ids: Iterable[str]) -> None:
    """Refuse `ids` of which one is repeated. `what` is "family" or "label"."""
    for name, count in Counter(ids).items():
        if count > 1:
            raise TaxonomyError(f"the {what} '{name}' is defined {count} times")


def _installed() -> dict[str, Path]:
    """The taxonomy files that the installed heritage packages ship, by name."""
    packages = (x for x in pkgutil.iter_modules() if x.name.startswith("heritage_"))
    places = (Path(getattr(x.module_finder, "path", ""), x.name, "taxonomies") for x in packages)
    return {file.stem: file for place in places for file in place.glob("*.toml")}


def _read(source: PathLike, folder: Path, extended_by: tuple[Path, ...]) -> Tables:
    """Read a file in `folder` or an installed taxonomy, on top of the one that it extends."""
    path, shipped = folder / source, None
    if isinstance(source, str) and not path.suffix:
        shipped = _installed().get(source.lower())
        if not shipped and not path.is_file():
            names = ", ".join(sorted(_installed())) or "none, for they come with heritage-motif"
            raise TaxonomyError(f"'{source}' is neither a file nor an installed taxonomy: {names}")
        path = shipped or path  # A stray file of the same name must not replace a default.
    try:
        if path.resolve() in extended_by:
            raise TaxonomyError("it extends itself")
        if path.suffix.lower() in TABLE_SUFFIXES:
            head = read_sheet(path, [_parse(file) for _, file in sorted(_installed().items())])
        else:
            head = _parse(path)
        tables = Tables()
        if parent := head.pop("extends", None):
            tables = _read(parent, path.parent, (*extended_by, path.resolve()))
        _leave_out(tables, head.pop("without", ()))
        _merge(tables, head.pop("family", ()), path.parent)
    except DatasetError as error:  # A spreadsheet's errors name the file and the row.
        raise TaxonomyError(str(error)) from error
    except OSError as error:
        raise TaxonomyError(f"{path}: cannot be opened ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise TaxonomyError(f"{path}: its encoding is not UTF-8; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise TaxonomyError(f"{path}: not valid TOML: {error}") from error
    except (PhotoError, TaxonomyError) as error:
        raise TaxonomyError(f"{path}: {error}") from error
    tables.head |= {"names": {}, "uri": None} | head  # These two are not inherited.
    if shipped and extended_by:
        tables.head["base"] = head["id"]
    # Stains and joints are what a model of damage looks for, and a style is a whole photo's. But
    # adding either to a taxonomy of ornament does not take its background away.
    kinds = {tables.families[label["family"]].get("kind") for label in tables.labels.values()}
    tables.is_ornament = bool(kinds & {Kind.COMPONENT, Kind.MOTIF}) and (
        tables.is_ornament or kinds.isdisjoint({Kind.DAMAGE, Kind.STYLE})
    )
    return tables


def _parse(path: Path) -> Fields:
    """The top level of a TOML file, checked against its format."""
    table = tomllib.loads(unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig")))
    if (version := table.pop("format", "missing")) not in (1, 2):
        raise TaxonomyError(
            "this release reads taxonomies that say 'format = 2' or 1, "
            f"but the file's format is {version!r}"
        )
    if version == 1 and (newer := _SINCE_FORMAT_2.intersection(table)):
        raise TaxonomyError(f"'{min(newer)}' needs 'format = 2'")
    return validate(table, TopTable, "the taxonomy") | {"format": version}


def _leave_out(tables: Tables, ids: Iterable[str]) -> None:
    """Remove inherited families and labels, and remember to leave out common background ones."""
    keys = {class_key(name): name for name in ids}
    known = tables.families | tables.labels | (read_tables().labels if keys else {})
    if unknown := keys.keys() - known:
        raise TaxonomyError(f"'without' names '{keys[min(unknown)]}', which it would not have got")
    tables.without.update(keys)
    tables.families = {key: x for key, x in tables.families.items() if key not in keys}
    tables.labels = {
        key: x for key, x in tables.labels.items() if key not in keys and x["family"] not in keys
    }


def _merge(tables: Tables, entries: Iterable[Any], folder: Path) -> None:
    """Add one file's `[[family]]` tables. Its example pictures are found from `folder`."""
    families, labels = [validate(entry, FamilyTable, "a family") for entry in entries], []
    for given in families:
        for entry in given.pop("label", ()):
            label = validate(entry, LabelTable, f"a label of '{given['id']}'")
            if text := label.pop("definition", None):
                label["definitions"] = {"en": text} if isinstance(text, str) else text
            if "examples" in label:
                label["examples"] = _examples(label["examples"], folder)
            _update(tables.labels, label | {"family": class_key(given["id"])})
            labels.append(label["id"])
        family = _update(tables.families, given)
        kind = family["kind"] = family.get("kind", "").lower()
        if kind not in tuple(Kind) and (kind or not family.get("background")):
            hint = "" if kind else "; if it is an inherited family, check its id"
            raise TaxonomyError(
                f"family '{given['id']}': kind must be one of {', '.join(Kind)}{hint}"
            )
    check_unique("family", (family["id"] for family in families))
    check_unique("label", labels)


def _update(entries: dict[str, Fields], given: Fields) -> Fields:
    """Add the `given` family or label to `entries`, or change the one that has its id.

    The id keeps its first spelling, texts by language are added to, and other keys are replaced.
    """
    entry = entries.setdefault(class_key(given["id"]), given)
    for key, value in given.items():
        if key != "id":
            entry[key] = entry.get(key, {}) | value if isinstance(value, dict) else value
    return entry


def _add_background(tables: Tables) -> None:
    """Put the common background labels last, with the changes that the taxonomy makes to them."""
    common = read_tables()
    for key, family in common.families.items():
        changed = tables.families.get(key, family)
        if not changed.get("background"):
            raise TaxonomyError(f"the family '{key}' needs 'background = true'")
        tables.families[key] = _update(common.families, changed)
    background = {key: x for key, x in common.labels.items() if key not in tables.without}
    for key, label in list(tables.labels.items()):
        if tables.families[label["family"]].get("background"):
            _update(background, tables.labels.pop(key))
    for key, label in background.items():
        tables.labels.setdefault(key, label)


def _examples(names: Iterable[str], folder: Path) -> tuple[ExamplePicture, ...]:
    """The pictures in the files or folders `names`, which are relative to `folder`."""
    pictures = []
    for name in names:
        place = folder / name.replace("\\", "/")
        if not (paths := place.exists() and find_photos(place)):
            raise TaxonomyError(f"there is no example picture at '{name}', from the file's folder")
        for path in paths:
            photo_header(path)  # A file that is no picture is refused now, and not in a run.
            picture = ExamplePicture(f"{path.name}#{hash_file(path)[:16]}")
            picture.path = path.absolute()
            pictures.append(picture)
    return tuple(pictures)
