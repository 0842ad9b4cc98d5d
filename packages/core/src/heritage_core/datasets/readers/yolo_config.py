"""The class names and splits of a YOLO dataset. Nothing in its YAML file is ever run."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from heritage_core.datasets.builder import DatasetBuilder
from heritage_core.datasets.splits import split_named
from heritage_core.errors import DatasetError
from heritage_core.files.names import clean_name
from heritage_core.files.texts import read_text, tidy
from heritage_core.photos.folders import PathLike, find_files, find_photos
from heritage_core.photos.formats import is_picture

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")


def read_yaml(path: Path, encoding: str | None) -> Any:
    """Parse a YAML file into lists, dicts and text."""
    try:
        # Every value stays text, so a class called "no" or "1.10" is not turned into another.
        return yaml.load(read_text(path, encoding), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise DatasetError(f"{path}: not valid YAML ({' '.join(str(error).split())})") from error
    except RecursionError as error:
        raise DatasetError(f"{path}: its YAML is nested too deeply") from error


def names_in_config(file: Path, config: Any) -> dict[int, str]:
    """The classes of a data.yaml, by number."""
    with DatasetError.while_reading(f"{file}, names"):
        names = config["names"]
        pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
        if isinstance(names, str) or not all(isinstance(name, str) for _, name in pairs):
            raise ValueError("it must list one name for each class")
        return dict(sorted((int(number), tidy(name)) for number, name in pairs))


def names_in_files(files: Sequence[Path], encoding: str | None) -> dict[int, str]:
    """The classes of classes.txt or its like, by their line. Empty if there is no such file."""
    lists = {
        tuple(map(tidy, read_text(file, encoding).strip().splitlines())): file
        for file in files
        if file.name.lower() in NAME_FILES
    }
    if () in lists:
        raise DatasetError(f"{lists[()]}: it is empty; give one class on each line")
    if len(lists) > 1:
        first, second, *_ = lists.values()
        raise DatasetError(f"{first} and {second} list different classes; make them the same")
    return {number: name for number, name in enumerate(next(iter(lists), ())) if name}


def read_class_names(path: PathLike) -> dict[int, str]:
    """The classes by number, from the data.yaml or the text file with one a line at `path`.

    A folder is searched for classes.txt or its like, and gives no classes if it has none.
    """
    if Path(path).is_dir():
        return names_in_files(find_files(Path(path)), None)
    if (file := Path(path)).suffix.lower() in (".yaml", ".yml"):
        return names_in_config(file, read_yaml(file, None))
    lines = map(tidy, read_text(file).strip().splitlines())
    return {number: name for number, name in enumerate(lines) if name}


def photos_in_config(
    builder: DatasetBuilder, folder: Path, config: Any
) -> list[tuple[Path, str | None]]:
    """Each photo that a `config` in `folder` lists, with its split. Empty if it names no split."""
    photos: dict[str, list[Path]] = {}
    for key, entries in config.items():
        if not (split := split_named(key)) or entries in ("", "null", "~"):
            continue
        listed: list[Path] = []
        for entry in [entries] if isinstance(entries, str) else entries:
            missing = f"its {key} folder '{entry}' does not exist"
            if place := _find(folder, tidy(config.get("path")), entry, split):
                listed += _photos_at(builder, place)
            elif split == "train":
                raise ValueError(missing)
            else:
                builder.note(missing)
        if same := next((other for other in photos if photos[other] == listed), None):
            builder.note(f"left out {key}, which is the same photos as {same}")
        elif listed:
            photos[split] = listed
    return [(p, split if len(photos) > 1 else None) for split in photos for p in photos[split]]


def _photos_at(builder: DatasetBuilder, place: Path) -> list[Path]:
    """The photos in a folder, the one photo, or the photos that a text file lists."""
    if place.is_dir() or is_picture(place):
        return find_photos(place)
    lines = filter(str.strip, builder.each_line(place))
    return [path for line in lines if (path := builder.locate(line, place.parent)[1])]


def _find(folder: Path, base: str, entry: str, split: str) -> Path | None:
    """Find the file or folder that a config in `folder` gives as its `base` path and an `entry`.

    Exports write paths of the machine that made them, or '../' for a folder beside the file, so
    leading folders are dropped until the path exists.
    """
    path = PurePosixPath(clean_name(base), clean_name(entry))
    parts = [part for part in path.parts if part not in ("/", "..")]
    # Without its split's own folder, test/images would be any images/.
    last = max((n for n, part in enumerate(parts) if split_named(part) == split), default=-1)
    ends_in_split = last >= len(parts) - 2 and last >= 0
    # And without the folder above it, images/test would be any test/.
    if last > 0 and (parts[last - 1] == "images" or (folder / parts[last - 1]).is_dir()):
        last -= 1
    starts = range(last + 1 if ends_in_split else len(parts))
    tries = [*(folder.joinpath(*parts[n:]) for n in starts), folder / path]
    return next((place for place in tries if place.exists()), None)
