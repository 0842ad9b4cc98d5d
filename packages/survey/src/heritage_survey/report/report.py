"""Writing report.html from the store."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from heritage_core import Kind
from heritage_core.files import FolderLevels, atomic_path
from heritage_survey.advice.remarks import PictureRemarks
from heritage_survey.inventory.areas import mapped_areas
from heritage_survey.inventory.census import Census
from heritage_survey.inventory.condition import condition_table
from heritage_survey.inventory.entries import KEPT, SURE, Entry
from heritage_survey.inventory.names import Names
from heritage_survey.inventory.notices import notices_of
from heritage_survey.inventory.reader import InventoryReader, SurveyPhoto
from heritage_survey.report.motif_counts import motif_counts
from heritage_survey.report.options import render
from heritage_survey.store.events import Decision
from heritage_survey.store.outlines import cells_path, entry_path
from heritage_survey.store.pictures import (
    NEAR_MISSES,
    box_key,
    crop_names,
    outlines_text,
    picture_key,
    shown,
)

REPORT_NAME = "report.html"


@dataclass
class Report:
    """The `path` of the page, and how many buildings have a `sure` motif, or any `kept` one."""

    path: Path
    sure: set[str] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)


def write_report(
    survey: str | os.PathLike[str], language: str | None = None, *, is_locked: bool = False
) -> Report:
    """Replace a `survey`'s report from one snapshot of it. One photo is in memory at a time."""
    with InventoryReader.snapshot(survey, language, is_locked=is_locked) as inventory:
        return _write(inventory)


def _write(inventory: InventoryReader) -> Report:
    options, report = inventory.options, Report(inventory.folder / REPORT_NAME)
    names = Names(inventory)
    words, census = names.words, Census(inventory, names)
    rows = _Rows(inventory, report, names, census)
    counts = inventory.counts(inventory.touched() & inventory.by_digest.keys())
    failed = [
        {"name": name, "reason": _translated(error, words["causes"])}
        for name, error in inventory.failed.items()
    ]
    condition = condition_table(inventory)
    data = {
        "levels": FolderLevels(options.levels).names,
        "assessesDamage": inventory.assesses_damage,
        "condition": {
            "header": condition.header,
            "rows": list(condition.rows.items()),
            "shareColumns": list(condition.share_columns),
            "note": condition.note,
        },
        "failed": failed,
        "words": words,
        "nearMisses": NEAR_MISSES,
    }
    pieces = render(
        REPORT_NAME,
        options=options,
        words=words,
        data=data,
        photos=map(rows.photo, inventory.photos.values()),
        labels=rows.labels(),  # It is read after the photos, which fill it.
        remarks=rows.remarks(),
        motif_counts=lambda: motif_counts(census),
        notices=notices_of(inventory, disputed=counts["disputed"]),
        counts=counts,
        today=date.today().isoformat(),
    )
    with (
        atomic_path(report.path, internal=True) as draft,
        draft.open("w", encoding="utf-8") as file,
    ):
        file.writelines(pieces)
    return report


@dataclass
class _Rows:
    """Rows, not objects: a large survey has a hundred thousand."""

    inventory: InventoryReader
    report: Report
    names: Names
    census: Census
    _labels: dict[tuple[str, ...], int] = field(default_factory=dict)

    _remarks: dict[tuple[str, ...], int] = field(default_factory=dict)

    def remarks(self) -> Iterator[tuple[str, ...]]:
        yield from self._remarks

    def labels(self) -> Iterator[dict[str, Any]]:
        order = {key: number for number, key in enumerate(self.inventory.store.terms("family"))}
        for family, label, kind in self._labels:
            yield {
                "id": label,
                "name": self.names.group((family, label)),
                "kind": kind,
                "family": family,
                "familyName": self.names.group((family,)),
                "order": order.get(family, len(order)),
            }

    def photo(self, photo: SurveyPhoto) -> dict[str, Any]:
        crops = crop_names(self.inventory.folder, photo.digest)
        entries = self.inventory.entries_of(photo.digest)
        self.census.add(photo, entries, entries)
        entries = [entry for entry in entries if entry.status != Decision.DISMISSED]
        statuses = {entry.status for entry in entries if entry.kind == Kind.MOTIF}
        for buildings, wanted in ((self.report.sure, SURE), (self.report.kept, KEPT)):
            if statuses.intersection(wanted):
                buildings.add(photo.building)
        listed = [e for e in shown(entries) if not e.is_stroke]
        places = {e.object: row for row, e in enumerate(listed)}
        advice = PictureRemarks(self.inventory.store, photo.digest)
        findings = [
            (
                key := box_key(e.box),
                self._label(e),
                e.score and round(e.score, 2),
                e.status,
                e.reason,
                e.host and places.get(e.host.object),
                int(f"{key}.jpg" in crops),
                self._remarks_row(e, advice),
                e.object,
            )
            for e in listed
        ]
        mapped = mapped_areas(self.inventory, photo)
        areas = [
            (
                x.entry and _area_key(x.entry),
                self._label(x.entry) if x.entry and x.label else None,
                round(x.share, 5),
                x.is_damage,
            )
            for x in mapped
        ]
        # The run wrote the outlines of its own findings. Later ones are SAM's or a person's.
        written = outlines_text(self.inventory.folder, photo.digest)
        marked = (area.entry for area in mapped if area.entry and area.entry.verdict)
        outlines = {_area_key(e): cells_path(e.outline) for e in marked}
        for e in entries:
            key = box_key(e.box)
            if e.packed_mask and not e.is_area and f'"{key}"' not in written:
                outlines[key] = entry_path(e, photo.frame)
        place = {"name": photo.name, "building": photo.building, "key": picture_key(photo.digest)}
        size = {"width": photo.width, "height": photo.height, "flaws": photo.flaws}
        if remark := self.inventory.completion_remark(photo.digest):
            place["remark"] = remark
        return place | size | {"findings": findings, "areas": areas, "outlines": outlines}

    def _remarks_row(self, entry: Entry, advice: PictureRemarks) -> int:
        """Return the row of `remarks` that has what checkers and an adviser said of an entry."""
        lines = entry.remarks(self.names.remark)
        lines += [self.names.words["review"][key].format(text) for key, text in advice.on(entry)]
        return self._remarks.setdefault(tuple(lines), len(self._remarks))

    def _label(self, entry: Entry) -> int:
        return self._labels.setdefault((*self.names.group_of(entry), entry.kind), len(self._labels))


def _area_key(entry: Entry) -> str:
    """Return the key of an area's outline. Strokes can share a box and a label."""
    return f"{box_key(entry.box)}:{entry.id if entry.is_stroke else entry.label}"


def _translated(error: str, causes: dict[str, str]) -> str:
    """`causes` maps a phrase of the English message to a whole message in the language."""
    return next((text for phrase, text in causes.items() if phrase in error), error)
