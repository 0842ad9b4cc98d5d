"""The files that say which class each value or colour of a mask stands for."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path

from heritage_core import DatasetError
from heritage_core.datasets import is_background_name, is_undamaged_name, read_class_names
from heritage_core.files import column_key, parse_number, read_table

SOUND, IGNORED = "(sound)", "(unlabelled)"
"""What a value stands for when it is no damage: sound wall, or a pixel that nobody labelled."""

COLOUR = 1 << 24
"""Added to a packed RGB colour, so that it is never equal to a grey level or a class number."""

_BLANK_NAMES = "unlabeled", "unlabelled", "未标注"
_IGNORED_NAMES = "ignore", "ignored", "ignore_label", "void", "忽略"
_LISTS = "classes.txt", "class_names.txt"
_LEGEND_FILES = *_LISTS, "_classes.csv", "labelmap.txt", "*.y*ml"


def meanings(names: Sequence[str]) -> dict[str, str]:
    """Map each of the class `names` of a dataset to `SOUND`, to `IGNORED`, or else to itself.

    A class called "unlabelled" is sound wall, unless another class stands for that.
    """
    keys = {name: column_key(name.strip("_")) for name in names}
    sound = {
        name
        for name, key in keys.items()
        if is_undamaged_name(key) or is_background_name(key) or key in ("bg", "wall")
    }
    special = dict.fromkeys(_IGNORED_NAMES, IGNORED)
    special |= dict.fromkeys(_BLANK_NAMES, IGNORED if sound else SOUND)
    return {name: SOUND if name in sound else special.get(key, name) for name, key in keys.items()}


def read_legend(root: Path) -> tuple[dict[int, str], list[str]]:
    """Find the names of the masks' values, in `root` or a folder in it.

    Returns:
        For each value, a damage's name, `SOUND` or `IGNORED`; and notes. A list of one damage
        names all that is painted, whatever its value. With no such file, both are empty.
    """
    near = sorted([*root.glob("[!.]*.*"), *root.glob("[!.]*/[!.]*.*")])
    for pattern in _LEGEND_FILES:
        files = [file for file in near if fnmatch(file.name.lower(), pattern)]
        legends = {file: names for file in files if (names := _read_names(file)) is not None}
        for file, names in legends.items():
            if other := next((x for x in legends if legends[x] != names), None):
                raise DatasetError(f"{file} and {other} list different classes; make them the same")
            return _legend(file, names)
    return {}, []


def _legend(file: Path, names: Mapping[int, str]) -> tuple[dict[int, str], list[str]]:
    """Give the meaning of each value that a `file` `names`, and notes on them."""
    meaning = meanings(list(names.values()))
    legend = {value: meaning[name] for value, name in names.items()}
    damages = set(legend.values()) - {SOUND, IGNORED}
    # A plain list may have left out the background, which would shift every class.
    may_be_shifted = file.name.lower() in _LISTS or SOUND not in legend.values()
    if not damages or (len(legend) > 1 and legend.get(0) in damages and may_be_shifted):
        raise DatasetError(
            f"{file}: its first line names the value 0, which is sound wall, and each further line "
            "a damage; write 'background' first, and then the damages in the order of their values"
        )
    return legend, [
        f"read '{name}' as sound wall, since no class is called 'sound' or 'background'"
        for name in names.values()
        if column_key(name) in _BLANK_NAMES and meaning[name] == SOUND
    ]


def _read_names(file: Path) -> dict[int, str] | None:
    """Read names by value from a list, Roboflow's table, CVAT's label map or Ultralytics' YAML.

    It is None for a YAML file that is about something else.
    """
    with DatasetError.while_reading(str(file)):
        if file.suffix.lower() == ".csv":
            rows = [row.cells for row in read_table(file, ["pixel_value", "label"])]
            return {round(parse_number(row["pixel_value"])): row["label"] for row in rows}
        if file.suffix.lower() != ".txt":
            if re.search(rb"(?m)^label_mapping\s*:", content := file.read_bytes()):
                raise ValueError("its label_mapping is not read; number the masks as its names are")
            return read_class_names(file) if re.search(rb"\bnames\W?\s*:", content) else None
        lines = read_class_names(file)
        if file.name.lower() != "labelmap.txt":
            return lines
        return dict(_colour_and_name(line) for line in lines.values() if not line.startswith("#"))


def _colour_and_name(line: str) -> tuple[int, str]:
    """Read a `line` of a label map as a mask's value and its name. A grey's value is its level."""
    if not (match := re.match(r"(.+?)\s*:\s*(\d+),\s*(\d+),\s*(\d+)\s*(:|$)", line)):
        raise ValueError(f"'{line}' is not a name and a colour, as in crack:255,0,0")
    red, green, blue = map(int, match.group(2, 3, 4))
    return red if red == green == blue else COLOUR + (red << 16 | green << 8 | blue), match[1]
