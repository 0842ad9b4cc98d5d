"""What is wrong with a dataset, before anything is trained on it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from heritage_core import Dataset, PhotoError, Sample
from heritage_eval.data.balance import ClassBalance, balance_report, class_balance
from heritage_eval.data.groups import COPIES, IDENTICAL, Leak, find_groups, leak_table
from heritage_eval.pages import picture_url
from heritage_eval.reports.report import Gallery, Picture, Report, to_record
from heritage_eval.reports.tables import Table

_SETS_SHOWN, _PHOTOS_SHOWN = 40, 5


@dataclass(frozen=True, kw_only=True)
class Audit:
    """What `audit_dataset` found.

    Attributes:
        photos: The number of photos.
        groups: How many groups they form.
        largest_group: The number of photos in the largest group.
        leaks: Photos that belong together and lie in several splits.
        duplicates: The names in each set of copies.
        conflicts: The names in each set of copies whose labels differ.
        balance: Each class's spread over groups and splits.
        unreadable: Why each unreadable photo could not be read, by its name.
        notes: What reading the dataset left out or took for granted.
    """

    photos: int
    groups: int
    largest_group: int
    leaks: list[Leak]
    duplicates: list[list[str]]
    conflicts: list[list[str]]
    balance: dict[str, ClassBalance]
    unreadable: dict[str, str]
    notes: list[str]

    def report(self, dataset: Dataset) -> Report:
        """Lay the audit out as tables, with pictures of the photos in the audited `dataset`."""
        samples = {sample.name: sample for sample in dataset}
        summary = {
            "Photos": self.photos,
            "Groups": self.groups,
            "Photos in the largest group": self.largest_group,
            "Leaks between splits": len(self.leaks) if len(dataset.splits) > 1 else "no split",
            "Sets of duplicates": len(self.duplicates),
            "Duplicates with conflicting labels": len(self.conflicts),
            "Unreadable photos": len(self.unreadable),
        }
        conflicts = [
            (name, _labels(samples[name]), number)
            for number, names in enumerate(self.conflicts, 1)
            for name in names
        ]

        # The smaller side of a leak first, for those are the photos to move.
        leaking = [
            (leak.group, samples[name].split, name)
            for leak in self.leaks
            for sizes in [Counter(samples[name].split for name in leak.photos)]
            for name in sorted(leak.photos, key=lambda name: sizes[samples[name].split])
        ]

        def galleries() -> Iterator[Gallery]:
            kinds: dict[str, Sequence[tuple[str, Sequence[str]]]] = {
                "Leaks": [(str(leak), leak.photos) for leak in self.leaks],
                "Conflicting labels": [(f"{len(same)} copies", same) for same in self.conflicts],
                "Duplicates": [(f"{len(same)} copies", same) for same in self.duplicates],
            }
            for title, sets in kinds.items():
                part = (
                    f": the first {_SETS_SHOWN} of {len(sets)}" if len(sets) > _SETS_SHOWN else ""
                )
                rows = [
                    (t, _pictures([samples[n] for n in names])) for t, names in sets[:_SETS_SHOWN]
                ]
                if rows:
                    yield Gallery(title + part, rows)

        balance = balance_report(self.balance, dataset.families)
        report = replace(
            balance,
            title="Dataset audit",
            data=to_record(self) | balance.data,
            tables=[
                Table.summary("Summary", summary),
                *balance.tables,
                leak_table(self.leaks),
                Table("Leaking photos", ("Group", "Split", "Photo"), leaking),
                Table("Conflicting labels", ("Photo", "Class", "Set"), conflicts),
            ],
            notes=[*self.unreadable.values(), *self.notes],
            galleries=galleries,
        )
        return report.naming("Dataset", dataset.root, dataset)


def audit_dataset(
    dataset: Dataset,
    *,
    group_by: str | None = None,
    use_capture: bool = True,
    show_progress: bool = False,
) -> Audit:
    """Look for leaks, duplicates, conflicting labels and scarce classes in a `dataset`.

    `group_by`, `use_capture` and `show_progress` are as in `find_groups`.
    """
    grouping = find_groups(
        dataset, group_by=group_by, use_capture=use_capture, show_progress=show_progress
    )
    copies = grouping.sets(*COPIES)
    # A cropped copy rightly has fewer boxes, so boxes are compared on identical pixels only.
    comparable = copies if dataset.task == "classes" else grouping.sets(IDENTICAL)
    sizes = Counter(grouping.groups)
    return Audit(
        photos=len(dataset),
        groups=len(sizes),
        largest_group=max(sizes.values(), default=0),
        leaks=grouping.leaks(),
        duplicates=[[sample.name for sample in same] for same in copies],
        conflicts=[[sample.name for sample in same] for same in comparable if _disagree(same)],
        balance=class_balance(dataset, grouping.groups),
        unreadable=grouping.unreadable,
        notes=list(dataset.notes),
    )


def _disagree(samples: Sequence[Sample]) -> bool:
    """Whether the `samples`, which are copies of one picture, have different labels."""
    return len({tuple(sorted(sample.labels)) for sample in samples}) > 1


def _labels(sample: Sample) -> str:
    """Describe a sample's class, or count its boxes by class."""
    counts = Counter(sample.labels)
    return sample.label or ", ".join(f"{n} {label}" for label, n in counts.items()) or "no boxes"


def _pictures(samples: list[Sample]) -> list[Picture]:
    """Show a few of the `samples`, with one of each split and label first."""
    representatives = {(sample.split, sample.label): sample.name for sample in samples}.values()
    pictures = []
    for sample in sorted(samples, key=lambda sample: sample.name not in representatives)[
        :_PHOTOS_SHOWN
    ]:
        caption, remarks = f"{sample.name} · {_labels(sample)}", [*filter(None, [sample.split])]
        with suppress(PhotoError):  # Listed in the notes.
            pictures.append(Picture(caption, picture_url(sample.load().pixels, 320), remarks))
    return pictures
