"""What every reader shares: finding the photos, checking boxes, and assembling the dataset."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from heritage_core.datasets.annotation import Annotation
from heritage_core.datasets.dataset import Dataset, Sample
from heritage_core.datasets.shapes import box_around
from heritage_core.datasets.splits import split_named, split_of_photo
from heritage_core.errors import DatasetError, PhotoError
from heritage_core.files.buildings import NOT_PLACES, FolderLevels
from heritage_core.files.names import NameIndex, clean_name
from heritage_core.files.tables import HEADERS
from heritage_core.files.texts import class_key, column_key, fold, parse_number, read_text, tidy
from heritage_core.photos.folders import find_photos, photo_name
from heritage_core.photos.photo import photo_header

T = TypeVar("T")


class LabelledPhoto:
    """What a label file says about one photo, before it is checked and made a `Sample`.

    Attributes:
        name: The photo's name in the dataset.
        path: Its file, or None if that was not found.
        where: The place in the label file that lists it, for messages.
        stated_size: The width and height that its shapes were drawn on, or zeros if unknown.
        shapes: Its boxes, each with its place in the label file.
        is_relative: The boxes are fractions of the photo, and not pixels.
        tags: Classes of the whole photo.
        split: By default, the one that a folder of the photo is named for.
        columns, ignored, possible: As in `Sample`.
    """

    def __init__(self, name: str, path: Path | None, where: str) -> None:
        self.name, self.path, self.where = name, path, where
        self.stated_size: Sequence[float] = (0, 0)
        self.shapes: list[tuple[Annotation, str]] = []
        self.is_relative = False
        self.tags: list[str] = []
        self.split = split_of_photo(name)
        self.columns: Mapping[str, str] = {}
        self.ignored: tuple[Annotation, ...] = ()
        self.possible: tuple[str, ...] = ()


@dataclass
class DatasetBuilder:
    """Gathers what a reader finds in label files, and makes a dataset of it.

    A reader walks its files with the `each` methods, which keep `where` at the record that is
    being read. Inside `reading`, a ValueError or a malformed record becomes a DatasetError that
    names that place.

    Attributes:
        root: The folder that photos' names start from.
        encoding, levels, need_photos, columns: As in `load_dataset`.
        notes, unlabelled, class_ids: As in `Dataset`.
        listed: The photos that the reader has added.
        where: The file and record that are being read, as in "labels.json, image 3".
    """

    root: Path
    encoding: str | None = None
    levels: FolderLevels = field(default_factory=FolderLevels)
    need_photos: bool = True
    columns: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.notes: list[str] = []
        self.unlabelled: list[str] = []
        self.class_ids: dict[str, str] = {}
        self.listed: list[LabelledPhoto] = []
        self.where = str(self.root)
        # For each class, the families that it was put in, and where that was first said.
        self._families: dict[str, dict[str, str]] = {}

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Word any error of a malformed record as a DatasetError at the current `where`."""
        try:
            yield
        except Exception:
            with DatasetError.while_reading(self.where):
                raise

    def each_file(self, documents: Mapping[Path, T]) -> Iterator[tuple[Path, T]]:
        """Yield the items of `documents`, with `where` at each file in turn."""
        for file, document in documents.items():
            self.where = str(file)
            yield file, document

    def each(self, noun: str, records: Iterable[T]) -> Iterator[T]:
        """Yield `records`, with the `noun` and number of each added to `where`."""
        outer = self.where
        for number, record in enumerate(records, 1):
            self.where = f"{outer}, {noun} {number}"
            yield record
        self.where = outer

    def each_line(self, file: Path) -> Iterator[str]:
        """Yield the lines of a text `file`, with `where` at each in turn."""
        outer, self.where = self.where, str(file)
        yield from self.each("line", read_text(file, self.encoding).splitlines())
        self.where = outer

    def note(self, text: str) -> None:
        """Add a note about the record that is being read."""
        self.notes.append(f"{self.where}: {text}")

    @cached_property
    def photos(self) -> dict[str, Path]:
        """Every picture under the root, by name."""
        photos = {self._decoded_name(path): path for path in find_photos(self.root)}
        if odd := next((name for name in photos if "\\x" in name), None):
            self.notes.append(
                f"the name {odd} is not UTF-8; name its encoding, as in --encoding gbk"
            )
        return photos

    def _decoded_name(self, path: Path) -> str:
        """A photo's name, read in `encoding` if an archive from Windows left it in a legacy one."""
        name = photo_name(path, self.root)
        if self.encoding and "\\x" in name:
            parts = zip(name.split("/"), path.relative_to(self.root).parts, strict=True)
            with suppress(LookupError, UnicodeError):
                return "/".join(
                    os.fsencode(raw).decode(self.encoding) if "\\x" in text else text
                    for text, raw in parts
                )
        return name

    @cached_property
    def _index(self) -> NameIndex:
        """The photos' names, for matching references that are not exact paths."""
        return NameIndex(self.photos)

    def name_of(self, path: Path) -> str:
        """The dataset's name for the file at `path`, which may lie outside the root."""
        path = Path(os.path.normpath(path))
        if path.is_relative_to(self.root):
            return self._decoded_name(path)
        return photo_name(path, path.parent.parent)

    def locate(self, reference: str, *near: Path) -> tuple[str, Path | None]:
        """The name and file of the photo that a label file means, trying `near` folders first."""
        name = clean_name(reference)
        if name == ".":
            raise ValueError("it names no photo")
        for folder in near:
            path = Path(os.path.normpath(folder / name))
            inside = path.is_relative_to(self.root)
            known = photo_name(path, self.root) if inside else name.lstrip("./")
            if inside and known in self.photos:
                return known, self.photos[known]
            # Path.is_file would raise on an overlong name.
            if not (inside and self.photos) and os.path.isfile(path):  # noqa: PTH113
                return known, path
        if found := self._index.find(reference, self.where):
            return found, self.photos[found]
        if self.need_photos:
            raise ValueError(
                f"there is no photo '{reference}' under {self.root}; "
                "correct the name, or give the photos' folder with --photos"
            )
        return name, None

    def add_photo(
        self, name: str, path: Path | None, width: object = 0, height: object = 0
    ) -> LabelledPhoto:
        """List a photo, with the size that the label file states. The reader fills in the rest."""
        photo = LabelledPhoto(name, path, self.where)
        photo.stated_size = parse_number(width or 0), parse_number(height or 0)
        self.listed.append(photo)
        return photo

    def add_class(self, label: str, family: str = "") -> None:
        """Record a class, used or not, and its family."""
        families = self._families.setdefault(label, {})
        if family:
            families.setdefault(family, self.where)

    def class_field(self, fields: Iterable[str]) -> str:
        """Which of the `fields` holds the class: the one asked for, the only one, or a usual one.

        It is "" if there are none, and a ValueError if there is no telling.
        """
        by_key = {column_key(name): name for name in fields}
        asked = self.columns.get("label")
        if not asked and len(by_key) < 2:
            return next(iter(by_key.values()), "")
        for key in [column_key(asked)] if asked else (*HEADERS["label"], "choice"):
            if key in by_key:
                return by_key[key]
        raise ValueError(
            f"its fields are {', '.join(by_key.values())}; "
            "say which is the class with --column label=NAME"
        )

    def leave_fields(self, fields: Iterable[str]) -> None:
        """Note the names of the `fields` or attributes that were filled in, and are not read."""
        if names := ", ".join(sorted(set(fields))):
            self.notes.append(f"left out what is not the class: {names}")

    def leave_unlabelled(self, name: str) -> None:
        """Record that the photo called `name` is listed with no label."""
        self.unlabelled.append(name)
        self.note(f"left out {name}, which is unlabelled")

    def unlisted(self) -> list[str]:
        """The names of the photos under the root that the reader has not mentioned, sorted."""
        return sorted(
            self.photos.keys() - {photo.name for photo in self.listed} - {*self.unlabelled}
        )

    def level_values(self, photo_name: str) -> dict[str, str]:
        """Each named level's folder. A place includes those above it: 'xian/weiyang/house 1'."""
        levels, folders = list(map(column_key, self.levels.names)), photo_name.split("/")[:-1]
        if "split" not in levels:
            folders = [folder for folder in folders if not split_named(folder)]
        values, places = {}, []
        for level, folder in zip(levels, folders, strict=False):
            if level in NOT_PLACES:
                values[level] = tidy(folder)
            else:
                places.append(folder)
                values[level] = "/".join(places)
        depth = self.levels.building_depth
        if depth and (building := values.get(levels[depth - 1])):
            values["building"] = building
        return values

    def finish(self, form: str, source: Path) -> Dataset:
        """Make the dataset that was read from `source` in the format `form`.

        It is one of classes if photos have tags and none has a shape, and else one of boxes.
        """
        tagged = sum(bool(photo.tags) for photo in self.listed)
        by_tags = tagged and not any(photo.shapes for photo in self.listed)
        if tagged and not by_tags:
            self.notes.append(f"read the shapes, and not the tags of {tagged} whole photos")
        by_name: dict[str, tuple[Sample, str]] = {}
        for photo in self.listed:
            self.where = photo.where
            if sample := self._with_class(photo) if by_tags else self._with_boxes(photo):
                first, first_where = by_name.setdefault(photo.name, (sample, photo.where))
                if first is not sample and _content(first) != _content(sample):
                    raise ValueError(
                        f"{photo.name} has another label, group or split in {first_where}; "
                        "keep one of the two"
                    )
        if not by_name:
            cause = f" ({self.notes[0]})" if self.notes else ""
            raise DatasetError(f"{source}: it holds no labelled photo{cause}")
        samples = [by_name[name][0] for name in sorted(by_name)]
        used = Counter(label for sample in samples for label in sample.labels)
        order = [*self._families, *sorted(used)]
        spelling = self._spellings(sorted(order) if by_tags else order, used)
        if any(old != new for old, new in spelling.items()):
            samples = [_respelled(sample, spelling) for sample in samples]
        return Dataset(
            task="classes" if by_tags else "boxes",
            classes=tuple(dict.fromkeys(spelling.values())),
            samples=tuple(samples),
            families=self._family_of_classes(spelling),
            format=form,
            root=self.root,
            unlabelled=tuple(sorted(set(self.unlabelled).difference(by_name))),
            notes=tuple(self.notes),
            class_ids={key: spelling[label] for key, label in self.class_ids.items()},
        )

    def _sample(self, photo: LabelledPhoto, **labels: Any) -> Sample:
        """The `photo` as a sample, with `labels` as its further fields."""
        columns = {**self.level_values(photo.name), **photo.columns}
        return Sample(
            name=photo.name, path=photo.path, split=photo.split, columns=columns, **labels
        )

    def _with_class(self, photo: LabelledPhoto) -> Sample | None:
        """The `photo` as a sample of its one tag, or None if it has no tag."""
        if not photo.tags:
            self.leave_unlabelled(photo.name)
            return None
        label, *others = dict.fromkeys(photo.tags)
        if others:
            raise ValueError(f"{photo.name} is both {label} and {others[0]}; give it one class")
        return self._sample(photo, label=label)

    def _with_boxes(self, photo: LabelledPhoto) -> Sample | None:
        """The `photo` as a sample with its boxes clipped to it, or None if it is unreadable."""
        if not (size := self._measure(photo)):
            return None
        kept = []
        for annotation, where in photo.shapes:
            if not annotation.label:
                raise DatasetError(f"{where}: the box has no class")
            annotation = annotation.scaled(*size) if photo.is_relative else annotation
            box = box_around(annotation.box)
            if (inside := box.clipped(*size)).area > 0:
                kept.append(replace(annotation, box=inside))
            else:
                cause = "lies outside the image" if box.area > 0 else "has no area"
                edges = ", ".join(f"{edge:g}" for edge in box)
                self.notes.append(
                    f"{where}: left out the {annotation.label} at [{edges}], which {cause}"
                )
        return self._sample(
            photo,
            annotations=tuple(kept),
            ignored=photo.ignored,
            possible=photo.possible,
            size=size,
        )

    def _measure(self, photo: LabelledPhoto) -> tuple[int, int] | None:
        """A photo's upright size, checked against the stated one. None if it is unreadable."""
        width, height = map(round, photo.stated_size)
        stated = (width, height) if min(photo.stated_size) > 0 else None
        if photo.path is None:
            if not stated:
                raise ValueError("it gives no size, and the photo was not found; give --photos")
            return stated
        try:
            actual = photo_header(photo.path).size
        except PhotoError as error:
            if stated and not self.need_photos:
                return stated
            self.notes.append(f"left out {error}")
            return None
        if stated and stated != actual:
            is_turned = (height, width) == actual
            raise ValueError(
                f"the boxes were drawn on {width} × {height} pixels, but {photo.path.name} "
                f"is {actual[0]} × {actual[1]} upright; "
                + ("they ignore its rotation" if is_turned else "give the photo at that size")
            )
        return actual

    def _spellings(self, labels: Sequence[str], used: Counter[str]) -> dict[str, str]:
        """Map each of `labels` to the commonest spelling of its class."""
        by_use = sorted(labels, key=lambda label: (used[label], label))
        commonest = {class_key(label): label for label in by_use}
        spelling = {label: commonest[class_key(label)] for label in labels}
        self.notes += [f"read the class '{a}' as '{b}'" for a, b in spelling.items() if a != b]
        return spelling

    def _family_of_classes(self, spelling: Mapping[str, str]) -> dict[str, str]:
        """Each class's one family, in its first spelling. A class in two families is an error."""
        families: dict[str, str] = {}
        first_spelling: dict[str, str] = {}
        for label, claims in self._families.items():
            for claim, where in claims.items():
                family = first_spelling.setdefault(fold(claim), claim)
                if (known := families.setdefault(spelling[label], family)) != family:
                    raise DatasetError(
                        f"{where}: the class '{label}' is in two families, {known} and {family}"
                    )
        return families


def _content(sample: Sample) -> tuple[object, ...]:
    """What two listings of one photo must agree on."""
    places = (fold(sample.columns.get(key, "")) for key in ("building", "group"))
    return class_key(sample.label or ""), sample.annotations, sample.split, *places


def _respelled(sample: Sample, spelling: Mapping[str, str]) -> Sample:
    """The `sample` with its class or its boxes' classes renamed by `spelling`."""
    boxes = tuple(replace(a, label=spelling[a.label]) for a in sample.annotations)
    return replace(sample, label=sample.label and spelling[sample.label], annotations=boxes)
