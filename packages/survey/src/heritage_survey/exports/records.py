"""The entries that an export holds, and what every format says of each."""

import datetime
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

from heritage_core import Kind, Position, Status, Term, photo_header
from heritage_core.files import FolderLevels
from heritage_survey.advice.remarks import PictureRemarks
from heritage_survey.inventory.entries import KEPT, Entry
from heritage_survey.inventory.notices import notices_of
from heritage_survey.inventory.reader import InventoryReader, SurveyPhoto
from heritage_survey.inventory.sources import Sources
from heritage_survey.report.options import words_in
from heritage_survey.store.events import Decision, Event


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The records that one export holds. `decimals` is None for no positions."""

    inventory: InventoryReader
    statuses: Collection[str]
    kinds: Collection[str]
    place: str
    parts: Collection[str]
    partly_checked: bool
    photos: str | os.PathLike[str] | None
    decimals: int | None
    base_url: str | None
    date: str = field(default_factory=lambda: datetime.date.today().isoformat())

    @cached_property
    def sources(self) -> Sources:
        """The photos' files."""
        return Sources(self.inventory, self.photos)

    @cached_property
    def words(self) -> dict[str, Any]:
        """The pages' own texts in the export's language."""
        return words_in(self.inventory.options.language)

    @cached_property
    def notices(self) -> list[str]:
        """What a reader should know of the survey."""
        return notices_of(self.inventory, place=self.place)

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """The file names of each picture, by its digest. A picture with copies has several."""
        names = defaultdict(list)
        for photo in self.chosen_photos:
            names[photo.digest].append(photo.name)
        return names

    @cached_property
    def chosen_photos(self) -> list[SurveyPhoto]:
        """The photos that lie in the chosen place."""
        return [photo for photo in self.inventory.photos.values() if photo.lies_in(self.place)]

    def is_shared(self, entry: Entry) -> bool:
        """Whether other records may show the same object as this entry."""
        return len(self.names[entry.digest]) > 1 or bool(entry.members)

    def entries_of(self, photo: SurveyPhoto) -> list[Entry]:
        """Those of a photo that the export holds."""
        entries = self.inventory.entries_of(photo.digest)
        return [e for e in entries if e.status in self.statuses and self._is_wanted(e)]

    @cached_property
    def complete(self) -> set[str]:
        """The selected pictures that a person has marked complete."""
        return self.inventory.complete() & {photo.digest for photo in self.chosen_photos}

    def is_incomplete(self, photo: SurveyPhoto) -> bool:
        """Whether a detector's training set leaves a photo out for want of that mark.

        A survey with no such mark goes by its verdicts instead.
        """
        wants_all = self.partly_checked or Status.SUGGESTED in self.statuses
        return bool(self.complete) and not wants_all and photo.digest not in self.complete

    def unchecked(self, photo: SurveyPhoto) -> list[str]:
        """The labels of a photo's suggestions that are not among its records."""
        entries = self.inventory.entries_of(photo.digest)
        left = (e for e in entries if e.status in KEPT and e.status not in self.statuses)
        return sorted({entry.label for entry in left if self._is_wanted(entry)})

    def name(self, key: str | None, level: str = "label") -> str:
        """A label's or a family's name in the export's language."""
        term = self._terms[level].get(key or "")
        return term.name(self.inventory.options.language) if term else key or ""

    def position(self, photo: SurveyPhoto) -> Position | None:
        """Where the camera stood, rounded, if positions were asked for."""
        if self.decimals is None or photo.is_missing:
            return None
        if not (found := photo_header(self.sources.path(photo)).position):
            return None
        return Position(*(round(degrees, self.decimals) for degrees in found))

    @cached_property
    def columns(self) -> list[str]:
        """The keys of the values that `rows` gives."""
        levels = [f"level_{name}" for name in FolderLevels(self.inventory.options.levels).names]
        return [
            *_COLUMNS,
            *levels,
            *(("latitude", "longitude") if self.decimals is not None else ()),
            *("about", "date", "survey", "notices"),
            *("checker", "checked_at", "note", "disputed"),
            *("adviser", "proposed_name", "transcription"),
        ]

    def rows(self) -> Iterator[tuple[Entry, dict[str, Any]]]:
        """Each record, with its flat values under `columns`. The first also has the notices."""
        levels = len(FolderLevels(self.inventory.options.levels).names)
        state = "unfinished" if self.inventory.waiting else "finished"
        numbers = count(1)
        for photo in self.chosen_photos:
            folders = [*photo.name.split("/")[:-1], *[""] * levels][:levels]
            entries = self.entries_of(photo)
            advice = PictureRemarks(self.inventory.store, photo.digest)
            position: Iterable[float | None] = ()
            if self.decimals is not None and entries:
                position = self.position(photo) or (None, None)
            for e, number in zip(entries, numbers, strict=False):
                values = (
                    *(photo.name, e.label, e.score and round(e.score, 4), str(e.status), e.source),
                    *(e.reason, self.name(e.label), e.family, str(e.kind)),
                    *(round(edge, 2) for edge in e.box),
                    *(number, e.object, e.model or None, e.was, photo.building),
                    *(e.host and e.host.label, e.host and e.host.object, *folders, *position),
                    *(self._part_of(e), self.date, state),
                    " ".join(self.notices) if number == 1 and self.notices else None,
                    *checking_of(e).values(),
                    *advice.cells(e),
                )
                yield e, dict(zip(self.columns, values, strict=True))

    def _is_wanted(self, entry: Entry) -> bool:
        return entry.kind in self.kinds and self._part_of(entry) in self.parts

    def _part_of(self, entry: Entry) -> str:
        """What an entry is about: an "object", a damage "tile", or the whole "photo"."""
        if entry.kind == Kind.STYLE and entry.box == self.inventory.by_digest[entry.digest].frame:
            return "photo"
        return "tile" if entry.is_stroke else "object"

    @cached_property
    def _terms(self) -> dict[str, dict[str, Term]]:
        return {level: self.inventory.store.terms(level) for level in ("label", "family")}


def checking_of(entry: Entry) -> dict[str, str | None]:
    """Return who checked an entry, when, all its notes, and "yes" if another checker disagrees."""
    verdict = entry.verdict or Event()
    said = {"checker": verdict.checker, "checked_at": verdict.time, "note": _notes_of(entry)}
    said["disputed"] = "yes" if entry.is_disputed else ""
    return {key: text or None for key, text in said.items()}


def _notes_of(entry: Entry) -> str:
    """Join the notes on an entry's object, each after its checker's name.

    The name is left out of a lone note by the entry's own checker. Where verdicts differ, each
    name is followed by what that checker said, and all sides of a dispute are listed.
    """
    verdicts = entry.shown_verdicts
    do_differ, is_disputed = len({x.claim for x in verdicts}) > 1, entry.is_disputed
    notes: dict[tuple[str, str], None] = {}
    for verdict in verdicts:
        if verdict.note or is_disputed:
            claim = f"({verdict.claim or Decision.DISMISSED})" if do_differ else ""
            notes[f"{verdict.checker} {claim}".strip(), verdict.note] = None
    if entry.verdict and list(notes) == [(entry.verdict.checker, entry.verdict.note)]:
        return entry.verdict.note
    return " | ".join(": ".join(filter(None, note)) for note in notes)


_COLUMNS = (
    *("image", "label", "score", "status", "source", "reason", "name", "family", "kind"),
    *("x1", "y1", "x2", "y2", "id", "object", "model", "model_label", "building"),
    *("host", "host_object"),
)
