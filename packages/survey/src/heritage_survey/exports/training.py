"""COCO, YOLO and class folders, for training other models."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from heritage_core import (
    Annotation,
    CocoWriter,
    Dataset,
    Region,
    Sample,
    Status,
    write_class_folders,
    write_yolo,
)
from heritage_eval.data import assign_groups
from heritage_survey.exports.records import Selection, checking_of
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.reader import SurveyPhoto
from heritage_survey.store.database import SurveyError

logger = logging.getLogger(__name__)

_VAL_SHARE = 0.2
_INCOMPLETE = "are not marked complete; finish them in 'review', or add --partly-checked"
_UNMARKED = (
    "No photo is marked complete, so things that nobody boxed may be learnt as background. "
    "Mark photos in 'heritage-survey review', and only those are exported."
)
_MISSING = "are missing from the folder"
_PARTLY_CHECKED = (
    "still have unchecked suggestions, which a detector would learn as background; check those, "
    "or add --include suggested or --partly-checked"
)


def export_coco(selection: Selection, path: Path) -> int:
    """Write a COCO file. A photo with no record is left out unless it is marked complete.

    An image's `possible` lists the labels of its unchecked suggestions.
    """
    writer = CocoWriter(date_created=selection.date, description=" ".join(selection.notices))
    count, partly, left_out = 0, 0, 0
    for photo in selection.chosen_photos:
        if selection.is_incomplete(photo):
            left_out += 1
            continue
        if (entries := selection.entries_of(photo)) or photo.digest in selection.complete:
            position, possible = selection.position(photo), selection.unchecked(photo)
            details = {"building": photo.building, "possible": possible}
            details = {key: value for key, value in details.items() if value}
            place = position._asdict() if position else {}
            writer.add_image(photo.name, photo.width, photo.height, **details, **place)
            partly += bool(possible)
        ids = {entry.object: n for n, entry in enumerate(entries, count + 1)}
        count += len(entries)
        for e in entries:
            writer.add_annotation(
                Region(e.box.clipped(photo.width, photo.height), e.mask),
                e.label,
                e.family,
                # COCO's tools rank by score, and nothing outranks a person.
                score=1.0 if e.verdict else e.score,
                status=e.status,
                source=e.source,
                kind=e.kind,
                reason=e.reason,
                parent_id=e.host and ids.get(e.host.object),
                object_id=e.object,
                model=e.model or None,
                **checking_of(e),
            )
    if not (count or selection.complete):
        if not selection.allow_empty:
            raise _nothing_to_export(selection)
        _warn(f"the file is empty: {_nothing_to_export(selection)}")
    writer.save(path)
    if left_out:
        _warn(f"Left out: {left_out} of the photos {_INCOMPLETE}.")
    _warn_if_unmarked(selection)
    if partly:
        logger.warning(
            "note: %d photos also have unchecked suggestions, which their 'possible' names. "
            "'heritage-motif train' allows for that; other trainers take them for background.",
            partly,
        )
    return count


def export_yolo(selection: Selection, path: Path) -> int:
    """Write a YOLO folder of wholly checked photos: what has no box is learnt as background."""
    dataset, notes = _dataset(selection, for_detector=True)
    notes += _warn_if_unmarked(selection)
    if "val" not in dataset.splits:
        notes.append(_warn("There is one photo, so val is the same as train, and proves nothing."))
    about = "boxes.json has each box's photo, object, source and status."
    write_yolo(dataset, path, about=" ".join([about, *notes]))
    return sum(len(sample.annotations) for sample in dataset)


def export_folders(selection: Selection, path: Path) -> int:
    """Write class folders. ImageFolder needs every class in both splits, or else one split."""
    dataset, notes = _dataset(selection, for_detector=False)
    if len({(s.split, label) for s in dataset for label in s.labels}) < 2 * len(dataset.classes):
        dataset = replace(dataset, samples=tuple(replace(s, split="train") for s in dataset))
        notes.append(_warn("Some class is in too few buildings to split, so all are in train."))
    write_class_folders(dataset, path, about="\n".join(notes))
    return sum(len(sample.annotations) for sample in dataset)


def _dataset(selection: Selection, *, for_detector: bool) -> tuple[Dataset, list[str]]:
    """Each picture once, dealt into train and val by building, and what a reader should know."""
    samples: dict[str, Sample] = {}
    families: dict[str, str] = {}
    left_out = Counter[str]()
    for photo in selection.chosen_photos:
        entries = [entry for entry in selection.entries_of(photo) if entry.label]
        if for_detector and selection.is_incomplete(photo):
            left_out[_INCOMPLETE] += 1
            continue
        if photo.digest in samples or not (
            entries or (for_detector and photo.digest in selection.complete)
        ):
            continue
        # The mark covers ornament, so a complete photo may still have a damage or style suggested.
        is_complete = photo.digest in selection.complete
        is_strict = for_detector and not (selection.partly_checked or is_complete)
        if photo.is_missing or (is_strict and selection.unchecked(photo)):
            left_out[_MISSING if photo.is_missing else _PARTLY_CHECKED] += 1
            continue
        families |= {entry.label: entry.family for entry in entries if entry.family}
        samples[photo.digest] = Sample(
            name=photo.name,
            path=selection.sources.path(photo),
            annotations=_StoredBoxes(selection, photo, len(entries)),
            columns={"building": photo.building, "group": photo.building or photo.name},
        )
    causes = [f"{count} of the photos {cause}" for cause, count in left_out.items()]
    if not any(sample.annotations for sample in samples.values()):
        if causes:
            raise SurveyError(f"no photo is left: {' and '.join(causes)}")
        raise _nothing_to_export(selection)
    notes = [f"Exported on {selection.date}.", *selection.notices]
    notes += [_warn(f"Left out: {cause}.") for cause in causes]
    chosen = list(samples.values())
    groups = [sample.group for sample in chosen]
    if len(set(groups)) == 1 and len(chosen) > 1:
        groups = [sample.name for sample in chosen]
        notes.append(_warn("All photos are of one building, so scores on val will be too hopeful."))
    splits = _splits(chosen, groups)
    dealt = tuple(replace(s, split=splits[group]) for s, group in zip(chosen, groups, strict=True))
    classes = tuple(sorted({label for sample in chosen for label in sample.labels}))
    root = selection.sources.folder
    return Dataset(
        task="boxes", classes=classes, samples=dealt, families=families, root=root
    ), notes


@dataclass(frozen=True, eq=False)
class _StoredBoxes(Sequence[Annotation]):
    """A photo's boxes, read from the store when they are needed: a survey has a million."""

    selection: Selection
    photo: SurveyPhoto
    length: int

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Annotation]:
        for e in (e for e in self.selection.entries_of(self.photo) if e.label):
            yield Annotation(e.label, self.photo.clip(e.box), details=_details(self.photo, e))

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]


def _splits(samples: list[Sample], groups: list[str]) -> dict[str, str]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for sample, group in zip(samples, groups, strict=True):
        counts[group].update(sample.labels)
    splits = assign_groups(counts, Counter(groups), {"train": 1 - _VAL_SHARE, "val": _VAL_SHARE}, 0)
    if len(splits) > 1 and "val" not in splits.values():
        splits[min(counts, key=lambda group: counts[group].total())] = "val"
    return splits


def _details(photo: SurveyPhoto, entry: Entry) -> dict[str, str]:
    said = {"source": entry.source, "status": str(entry.status)}
    said |= {key: text or "" for key, text in checking_of(entry).items()}
    return said | {"photo": photo.name, "object": str(entry.object or "")}


def _nothing_to_export(selection: Selection) -> SurveyError:
    if Status.SUGGESTED in selection.statuses:
        return SurveyError("nothing was found here, so there is nothing to train on")
    if selection.is_checked_only:
        return SurveyError(
            "nothing is confirmed here; check some findings with 'heritage-survey review'"
        )
    return SurveyError(
        "nothing is confirmed or accepted here; check some findings with "
        "'heritage-survey review', or add --include suggested"
    )


def _warn_if_unmarked(selection: Selection) -> list[str]:
    is_asked_for = selection.partly_checked or Status.SUGGESTED in selection.statuses
    return [] if selection.complete or is_asked_for else [_warn(_UNMARKED)]


def _warn(note: str) -> str:
    """Log a note, and return it so that it can be written into the export too."""
    logger.warning("note: %s", note)
    return note
