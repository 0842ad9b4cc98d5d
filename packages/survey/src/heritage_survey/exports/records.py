"""The entries that an export holds, and what every format says of each."""

import datetime
import logging
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from heritage_core import HeritageError, Kind, Position, Status, photo_header
from heritage_core.files import FolderLevels
from heritage_survey.advice.remarks import PictureRemarks
from heritage_survey.inventory.census import Census
from heritage_survey.inventory.entries import KEPT, Entry
from heritage_survey.inventory.names import Names
from heritage_survey.inventory.notices import notices_of
from heritage_survey.inventory.reader import InventoryReader, SurveyPhoto
from heritage_survey.inventory.sources import Sources
from heritage_survey.store.events import Event, Verdict

logger = logging.getLogger(__name__)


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
    allow_empty: bool = True
    building_fields: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    date: str = field(default_factory=lambda: datetime.date.today().isoformat())

    @cached_property
    def sources(self) -> Sources:
        """The photos' files."""
        return Sources(self.inventory, self.photos)

    @cached_property
    def names(self) -> Names:
        """The names of labels and families in the export's language."""
        return Names(self.inventory)

    @property
    def words(self) -> dict[str, Any]:
        """The pages' own texts in the export's language."""
        return self.names.words

    @property
    def is_checked_only(self) -> bool:
        """Whether it leaves out all that only a model has kept."""
        return {Status.ACCEPTED, Status.SUGGESTED}.isdisjoint(self.statuses)

    @cached_property
    def census(self) -> Census:
        """The counts of its records."""
        census = Census(self.inventory, self.names)
        for photo in self.chosen_photos:
            entries = self.inventory.entries_of(photo.digest)
            census.add(photo, entries, self._held(entries))
        return census

    @cached_property
    def notices(self) -> list[str]:
        """What a reader should know of the survey."""
        return notices_of(self.inventory, place=self.place)

    @cached_property
    def files(self) -> dict[str, list[str]]:
        """The file names of each picture, by its digest. A picture with copies has several."""
        names = defaultdict(list)
        for photo in self.chosen_photos:
            names[photo.digest].append(photo.name)
        return names

    @cached_property
    def chosen_photos(self) -> list[SurveyPhoto]:
        """The photos that lie in the chosen place."""
        return [photo for photo in self.inventory.photos.values() if photo.lies_in(self.place)]

    def entries_of(self, photo: SurveyPhoto) -> list[Entry]:
        """Those of a photo that the export holds."""
        return self._held(self.inventory.entries_of(photo.digest))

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

    def original(self, photo: SurveyPhoto) -> Path | None:
        """A photo's full-size file, for an export that can do without it. None if it is gone."""
        with suppress(HeritageError):
            return self.sources.path(photo) if self._has_sources else None
        return None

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
                    *(e.reason, self.names.label(e.label), e.family, str(e.kind)),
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
        """What an entry is about: an "object", a "stroke", a damage "tile", or the "photo"."""
        if entry.kind == Kind.STYLE and entry.box == self.inventory.by_digest[entry.digest].frame:
            return "photo"
        if entry.is_stroke:  # The box of a stroke is no picture of its class, as a tile's is.
            return "stroke" if entry.packed_mask else "tile"
        return "object"

    def _held(self, entries: Iterable[Entry]) -> list[Entry]:
        """The `entries` that it holds. An export of checked records names no unchecked host."""
        held = (e for e in entries if e.status in self.statuses and self._is_wanted(e))
        if not self.is_checked_only:
            return list(held)
        return [e if e.host and e.host.is_checked else replace(e, host=None) for e in held]

    @cached_property
    def _has_sources(self) -> bool:
        try:
            return bool(self.sources)
        except HeritageError as error:
            logger.warning("note: there are no dates, and pictures are from previews: %s", error)
            return False


def checking_of(entry: Entry) -> dict[str, str | None]:
    """Return who checked an entry, when, all its notes, and "yes" if another checker disagrees."""
    verdict = entry.verdict or Event()
    said = {"checker": verdict.checker, "checked_at": verdict.time, "note": _notes_of(entry)}
    said["disputed"] = "yes" if entry.is_disputed else ""
    return {key: text or None for key, text in said.items()}


def _notes_of(entry: Entry) -> str:
    """The notes on an entry's object for one cell, each after its checker's name and claim.

    The name is left out of a lone note by the entry's checker. A dispute lists all sides.
    """

    def word(verdict: Verdict, claim: str) -> str:
        speaker = f"{verdict.checker} ({claim})".strip() if claim else verdict.checker
        is_listed = verdict.note or entry.is_disputed
        return ": ".join(filter(None, (speaker, verdict.note))) if is_listed else ""

    notes = entry.remarks(word)
    if entry.verdict and notes == [word(entry.verdict, "")]:
        return entry.verdict.note
    return " | ".join(notes)


_COLUMNS = (
    *("image", "label", "score", "status", "source", "reason", "name", "family", "kind"),
    *("x1", "y1", "x2", "y2", "id", "object", "model", "model_label", "building"),
    *("host", "host_object"),
)
