"""Matching the ways in which files refer to a photo to the photos' names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import unquote

from heritage_core.errors import DatasetError
from heritage_core.files.texts import fold, tidy
from heritage_core.photos.formats import is_picture

# Label Studio puts eight random digits before the name of an upload.
_UPLOAD_PREFIX = r"[0-9a-f]{8}(-|__)(?=[^/]+$)"


def clean_name(reference: str) -> str:
    """A `reference` to a file, written on any system, with forward slashes and in NFC."""
    return PurePosixPath(tidy(reference).replace("\\", "/")).as_posix()


def spellings(reference: str) -> list[str]:
    """The cleaned `reference`, then the file names that a labelling tool's URL may stand for."""
    name = clean_name(reference)
    path = re.sub(r"^\w\w+:/+[^/]*|\?.*", "", re.sub(r".*\?d=", "", name))
    plain = clean_name(unquote(path))
    original = re.sub(r"^(/data/upload/\d+/)?(.*/)?" + _UPLOAD_PREFIX, r"\2", plain)
    return list(dict.fromkeys((name, plain, original)))


class NameIndex:
    """Finds the one of `names` that a reference means, or says why there is no such name.

    Either may have leading folders that the other lacks, but their folders never disagree,
    unless the reference is an absolute path, which may come from another machine. Letter case,
    and an extension left out, count only where they tell two photos apart.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._endings: dict[str, list[str]] = defaultdict(list)
        self._as_uploaded: dict[str, list[str]] = defaultdict(list)
        for name in sorted(self._names):
            key = fold(name)
            path = PurePosixPath(key)
            for form in (key, key.removesuffix(path.suffix)) if is_picture(path) else (key,):
                self._whole[form].append(name)
                self._as_uploaded[_as_uploaded(form)].append(name)
                for ending in _endings(form)[1:]:
                    self._endings[ending].append(name)

    def find(self, reference: str, where: str) -> str | None:
        """The name that `reference` means, or None. Several matches are an error at `where`."""
        if reference in self._names:
            return reference
        forms = spellings(reference)
        found = next(filter(None, (self._find(name, reference, where) for name in forms)), None)
        if found or not re.search(_UPLOAD_PREFIX, reference):
            return found
        return _only(self._as_uploaded.get(_as_uploaded(fold(forms[-1]))), reference, where)

    def _find(self, name: str, reference: str, where: str) -> str | None:
        """Match one spelling, `name`, of a `reference`, dropping leading folders until it fits."""
        if name in self._names:
            return name
        foreign = re.match(r"/|[A-Za-z]:/|\.\./", name)
        for n, ending in enumerate(_endings(fold(name))):
            matches = self._whole.get(ending)
            if not matches and (n == 0 or foreign):
                matches = self._endings.get(ending)
            if matches:
                return _only(matches, reference, where)
        return None


def _only(matches: list[str] | None, reference: str, where: str) -> str | None:
    """The one name in `matches` for a `reference`, or None. Several are an error at `where`."""
    if matches and len(matches) > 1:
        more = f" and {len(matches) - 2} more" if len(matches) > 2 else ""
        raise DatasetError(
            f"{where}: '{reference}' matches both {matches[0]} and {matches[1]}{more}; "
            "give its folder and extension"
        )
    return matches[0] if matches else None


def _as_uploaded(name: str) -> str:
    """A file's `name` as Label Studio stores it: no folders, spaces, brackets or other signs."""
    return re.sub(r"[^-\w.]", "", name.rpartition("/")[2].replace(" ", "_"))


def _endings(path: str) -> list[str]:
    """The `path`, then the path without its first folder, and so on down to the file's name."""
    parts = path.split("/")
    return ["/".join(parts[n:]) for n in range(len(parts))]
