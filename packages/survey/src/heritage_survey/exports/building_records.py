"""What the register says of each building, and of each object in it."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from heritage_core import Box, Kind, photo_header
from heritage_core.files import column_key, fold
from heritage_survey.advice.remarks import PictureRemarks
from heritage_survey.exports.illustrations import Illustrator, close_up_window
from heritage_survey.exports.records import Selection
from heritage_survey.inventory.census import UNCHECKED_HOST, host_of
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.reader import SurveyPhoto
from heritage_survey.store.events import Verdict

logger = logging.getLogger(__name__)

_INSCRIPTION = re.compile(r"(?:inscription|题刻|题字|铭文)\s*[:：]\s*(.+)", re.I | re.S)
_OVERVIEW_HEADERS = ("photo", "overview", "overview_photo", "照片", "全景", "全景照片")
_OVERVIEW_SIDE, _THUMBNAIL_SIDE = 1100, 320
_KINDS = (Kind.COMPONENT, Kind.MOTIF, Kind.DAMAGE, Kind.STYLE)


@dataclass
class Card:
    """An object in the register.

    Attributes:
        entry: The object as the inventory has it.
        photo: The photo that shows it best.
        box: Its place in that photo.
        status: Its status in that photo.
        others: The names of the other photos that show it.
        close_up: A picture of the photo's `window`. It is empty if the photo is missing.
        remarks: Who checked it, when, and with what note.
        inscription: What checkers' notes say that it reads. All readings are given.
        transcription: What an adviser says that it reads.
    """

    entry: Entry
    photo: SurveyPhoto
    box: Box
    status: str
    others: list[str]
    close_up: str = ""
    remarks: list[str] = field(default_factory=list)
    inscription: str = ""
    transcription: str = ""

    @property
    def window(self) -> Box:
        """The part of the photo that the close-up shows."""
        return close_up_window(self.box, self.photo.frame)

    @property
    def host(self) -> Entry | None:
        """The component that it is on, unless that is less sure than the object itself."""
        return None if host_of(self.entry) == UNCHECKED_HOST else self.entry.host


@dataclass
class BuildingRecord:
    """A building's pages in one part of the register.

    Attributes:
        building: Its folders.
        cards: Its objects in this part.
        thumbnails: A small picture of each of their photos, by digest.
        fields: What the user's spreadsheet says of it.
        overview: The name and the picture of the photo that stands for it, if it has any left.
        days: The first and last on which its photos were taken, where their files say so.
    """

    building: str
    cards: list[Card]
    thumbnails: dict[str, str]
    fields: dict[str, str]
    overview: tuple[str, str] | None
    days: list[str]


def cards_of(selection: Selection, photos: Sequence[SurveyPhoto]) -> list[Card]:
    """A card for each object in one building's `photos`. Motifs follow their component."""
    cards: dict[object, Card] = {}
    for photo in photos:
        for entry in selection.entries_of(photo):
            members = [x for x in entry.members if x.digest in selection.files] or [entry]
            best = members[0]
            names = dict.fromkeys(name for x in members for name in selection.files[x.digest])
            is_here = best.digest == photo.digest
            shown = photo if is_here else selection.inventory.photos[next(iter(names))]
            others = [name for name in names if name != shown.name]
            card = Card(entry, shown, best.box, best.status, others)
            cards.setdefault(entry.object or (photo.digest, entry.id), card)

    def order(card: Card) -> tuple[object, ...]:
        anchor = card.host or card.entry
        group = selection.names.order(selection.names.group_of(anchor))
        return _KINDS.index(Kind(anchor.kind)), group, anchor.object or 0, bool(card.host)

    return sorted(cards.values(), key=order)


def record_of(
    selection: Selection, photos: Sequence[SurveyPhoto], cards: list[Card]
) -> BuildingRecord:
    """The record of the building of these `photos`, with pictures and notes on its `cards`."""
    building = photos[0].building
    fields = dict(selection.building_fields.get(building, {}))
    by_photo, thumbnails = defaultdict(list), {}
    for card in cards:
        by_photo[card.photo].append(card)
    for photo, in_photo in by_photo.items():
        _annotate(selection, photo, in_photo)
        if not photo.is_missing:  # A photo that was deleted must not be published.
            illustrator = Illustrator(selection, photo)
            thumbnails[photo.digest] = illustrator.whole(_THUMBNAIL_SIDE)
            for card in in_photo:
                card.close_up = illustrator.close_up(card.window)
    overview = None
    if present := [photo for photo in photos if not photo.is_missing]:
        best = _chosen_overview(present, fields) or _widest_view(selection, present)
        overview = best.name, Illustrator(selection, best).whole(_OVERVIEW_SIDE)
    days = sorted(set(_days(selection, present)))
    return BuildingRecord(building, cards, thumbnails, fields, overview, days[:1] + days[1:][-1:])


def _annotate(selection: Selection, photo: SurveyPhoto, cards: Sequence[Card]) -> None:
    """Give the `cards` of one `photo` their remarks, and take inscriptions out of those."""
    advice = PictureRemarks(selection.inventory.store, photo.digest)

    def word(verdict: Verdict, claim: str) -> str:
        note = _INSCRIPTION.sub("", verdict.note).strip()
        return selection.names.remark(replace(verdict, note=note), claim)

    for card in cards:
        readings = (_INSCRIPTION.search(verdict.note) for verdict in card.entry.shown_verdicts)
        card.inscription = " / ".join(dict.fromkeys(found[1] for found in readings if found))
        card.remarks = card.entry.remarks(word)
        sightings = (x for x in card.entry.members or [card.entry] if x.digest == photo.digest)
        card.transcription = advice.cells(next(sightings, card.entry))[-1] or ""


def _chosen_overview(photos: Sequence[SurveyPhoto], fields: dict[str, str]) -> SurveyPhoto | None:
    """The one of `photos` that a building's `fields` name. That field is then taken out."""
    for heading in [x for x in fields if column_key(x) in _OVERVIEW_HEADERS]:
        ending = "/" + fold(fields[heading].replace("\\", "/"))
        if photo := next((x for x in photos if f"/{fold(x.name)}".endswith(ending)), None):
            del fields[heading]
            return photo
        logger.warning(
            "note: %s has no photo '%s', so another is its overview",
            *(photos[0].building, fields[heading]),
        )
    return None


def _widest_view(selection: Selection, photos: Sequence[SurveyPhoto]) -> SurveyPhoto:
    """Of the sharp `photos`, the one that shows most kinds of component."""

    def merit(photo: SurveyPhoto) -> tuple[bool, int]:
        entries = selection.inventory.entries_of(photo.digest)
        components = {x.label for x in entries if x.object and x.kind == Kind.COMPONENT}
        return not photo.flaws, len(components)

    return max(photos, key=merit)


def _days(selection: Selection, photos: Sequence[SurveyPhoto]) -> Iterator[str]:
    """Yield the day on which each of `photos` was taken, if its file is at hand and says so."""
    for path in filter(None, map(selection.original, photos)):
        if taken_at := photo_header(path).taken_at:
            yield taken_at.date().isoformat()
