"""A labelled set of photos, whatever format it came in."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from heritage_core.class_names import is_background_name
from heritage_core.datasets.annotation import Annotation
from heritage_core.datasets.splits import split_named
from heritage_core.errors import DatasetError
from heritage_core.files.texts import column_key, parse_number
from heritage_core.findings import Kind
from heritage_core.photos.photo import Photo, load_photo
from heritage_core.taxonomy import Label, Taxonomy, Term


@dataclass(frozen=True, kw_only=True)
class Sample:
    """A photo with its class or its boxes.

    Attributes:
        name: Its path in the dataset, with forward slashes.
        path: Its file, or None if the dataset was opened without its photos.
        label: Its class, in a dataset of classes.
        annotations: Its boxes, in a dataset of boxes.
        ignored: Areas that nobody labelled, or that are marked to be ignored.
        possible: Classes that may be in the photo without a box, so finding one is no mistake.
        size: Its upright width and height, in a dataset of boxes.
        split: "train", "val", "test" or None.
        columns: Its table cells and folder levels.
    """

    name: str
    path: Path | None = None
    label: str | None = None
    annotations: Sequence[Annotation] = ()
    ignored: Sequence[Annotation] = field(default=(), repr=False)
    possible: tuple[str, ...] = ()
    size: tuple[int, int] | None = None
    split: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def labels(self) -> list[str]:
        """Its class, or the class of each box."""
        return [a.label for a in self.annotations] if self.label is None else [self.label]

    def load(self) -> Photo:
        """Read the photo."""
        if self.path is None:
            raise DatasetError(f"{self.name}: the dataset was opened without its photos")
        return load_photo(self.path, name=self.name)

    def number(self, column: str) -> float:
        """The cell in `column` as a number, with a decimal point or a decimal comma."""
        if column_key(column) not in self.columns:
            raise DatasetError(f"{self.name}: there is no column '{column}'")
        try:
            return parse_number(self.columns[column_key(column)])
        except ValueError as error:
            raise DatasetError(f"{self.name}, column '{column}': {error}") from error

    @property
    def group(self) -> str:
        """The key by which photos are held out together: the group, else building, else name."""
        return self.columns.get("group") or self.columns.get("building") or self.name


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """Labelled photos, as `load_dataset` gives them. Iterate over it for its samples.

    Attributes:
        task: Whether each photo has one class, or boxes.
        classes: The names of the classes, including those with no example.
        samples: The labelled photos, sorted by name.
        families: Each class's parent, if it has one.
        format: The format that it was read from, such as "coco".
        root: The folder that the samples' names start from.
        unlabelled: Photos that have no label yet.
        notes: What the reader left out, and the assumptions that it made.
        class_ids: Classes by the number that the label files give them.
        outside: In a `subset`, the samples of the other splits.
    """

    SPLIT_NAMES = ("train", "val", "test")

    task: Literal["classes", "boxes"]
    classes: tuple[str, ...]
    samples: tuple[Sample, ...] = field(repr=False)
    families: Mapping[str, str] = field(default_factory=dict, hash=False)
    format: str = "memory"
    root: Path | None = None
    unlabelled: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    class_ids: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    outside: tuple[Sample, ...] = field(default=(), compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.samples)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self.samples)

    @property
    def splits(self) -> tuple[str, ...]:
        """The splits that hold a sample."""
        present = {sample.split for sample in self}
        return tuple(split for split in self.SPLIT_NAMES if split in present)

    def subset(self, split: str) -> "Dataset":
        """Return the samples of one `split` as a dataset, which keeps all of the classes."""
        wanted = split_named(split)
        if wanted not in self.splits:
            has = ", ".join(self.splits) or "none"
            raise DatasetError(f"the dataset has no split '{split}'; its splits: {has}")
        others = (*self.outside, *(s for s in self if s.split != wanted))
        return replace(self, samples=tuple(s for s in self if s.split == wanted), outside=others)

    def class_labels(
        self, kind: Kind, taxonomy: Taxonomy | None = None
    ) -> tuple[tuple[Label, ...], tuple[Term, ...]]:
        """Make a label for each class that has an example. Returns the labels and their families.

        A label takes its names and kind from the `taxonomy`, and `kind` is for classes that the
        taxonomy lacks. Its id is the dataset's spelling, and the dataset's family outranks the
        taxonomy's. A family is likewise found by its id or by any of its names.
        """
        present = {name for sample in self for name in sample.labels}
        labels = []
        for name in (name for name in self.classes if name in present):
            known = (taxonomy and taxonomy.find_label(name)) or Label(name, kind=kind)
            family = self.families.get(name) or known.family
            background = known.background or is_background_name(name, family)
            labels.append(replace(known, id=name, family=family, background=background))
        known_families = taxonomy.families if taxonomy else ()
        terms = {column_key(name): x for x in known_families for name in x.names.values()}
        terms |= {column_key(x.id): x for x in known_families}
        families = dict.fromkeys(label.family for label in labels if label.family)
        return tuple(labels), tuple(
            replace(terms.get(column_key(name), Term(name)), id=name) for name in families
        )
