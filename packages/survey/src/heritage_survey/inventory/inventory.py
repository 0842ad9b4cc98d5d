"""A survey as people use it: the models' findings, overruled by verdicts, as objects."""

import getpass
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Self

from heritage_core import Box, Kind, Label, Reason, Region, SettingsError, box_iou
from heritage_core.datasets import is_background_name
from heritage_core.files import column_key, fold, tidy
from heritage_survey.inventory.entries import KEPT, Entry
from heritage_survey.inventory.grades import grade_event
from heritage_survey.inventory.objects import link_events
from heritage_survey.inventory.reader import InventoryReader
from heritage_survey.inventory.refusals import RefusalError
from heritage_survey.inventory.strokes import stroke_mask
from heritage_survey.report.report import write_report
from heritage_survey.store.events import AnyEvent, Completion, Decision, Erasure, Undo, Verdict
from heritage_survey.store.matching import SAME_BOX
from heritage_survey.store.store import SurveyStore

MAX_LABEL, MAX_NOTE = 80, 2000

_REDRAWN = 0.4


class Inventory(InventoryReader):
    """Reads a survey's findings with people's verdicts laid over them, and takes new verdicts.

    Open it in a `with` block. Each verdict is on disk when its method returns. If any was given,
    the report is rewritten at the end of the block. Every verdict can take a `note`.

    Args:
        survey: Its folder, or its open store.
        language: A code such as "en" or "zh", for names. By default the report's.
        checker: The name that verdicts carry. By default HERITAGE_CHECKER, or the login name.

    Attributes:
        photos: By name, as they were when it was opened.
        failed: The error of each file that could not be read.
        waiting: How many photos a run has yet to process.

    Examples:
        >>> with Inventory("survey/") as inventory:
        ...     inventory.draw("weiyang/house 1/gate.jpg", (300, 100, 400, 180), "bat")
        ...     drawn = inventory.entries("weiyang/house 1/gate.jpg")[-1]
        >>> drawn.label, drawn.source
        ('bat', 'person')
    """

    def __init__(
        self,
        survey: SurveyStore | str | os.PathLike[str],
        *,
        language: str | None = None,
        checker: str | None = None,
    ) -> None:
        super().__init__(survey, language=language)
        self.checker, self.last_action, self._is_changed = checker or default_checker(), "", False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.close()
        if self._is_changed:
            write_report(self.folder)

    def confirm(self, entries: Iterable[Entry], *, note: str = "") -> None:
        """Say that `entries` are right, with a `note`. Confirming background dismisses it."""
        self.record(
            (self._verdict(e, None if _is_nothing(e) else _label_of(e)) for e in entries), note
        )

    def dismiss(self, entries: Iterable[Entry], *, note: str = "") -> None:
        """Say that there is nothing at `entries`, with a `note`."""
        self.record((self._verdict(entry, None) for entry in entries), note)

    def relabel(
        self,
        entries: Iterable[Entry],
        label: Label | str,
        *,
        kind: Kind | str | None = None,
        note: str = "",
    ) -> None:
        """Give `entries` a `label`, which is an id or a name in any language, with a `note`.

        A new label is of `kind`, or else of the first entry's.
        """
        if not (entries := list(entries)):
            return
        has_strokes = any(entry.is_stroke for entry in entries)
        with self.store.transaction():
            chosen = self._label(
                label, Kind.DAMAGE if has_strokes else Kind(kind or entries[0].kind)
            )
            if has_strokes and chosen and chosen.kind is not Kind.DAMAGE:
                raise RefusalError("strokeLabel", chosen.id)
            for number, entry in enumerate(entries):
                if chosen and entry.is_match and entry.kind != chosen.kind:
                    entries[number] = self.blank(entry.digest, Region(entry.box, entry.mask))
            self.record((self._verdict(entry, chosen) for entry in entries), note)

    def draw(
        self,
        name: str,
        box: Region | Iterable[float],
        label: Label | str,
        kind: Kind | str = Kind.MOTIF,
        *,
        correct: bool = True,
        note: str = "",
    ) -> None:
        """Add something that the models missed. A box drawn again replaces the earlier one.

        Args:
            name: The photo's name.
            box: (x1, y1, x2, y2) in its upright pixels, or a region with an outline.
            label: An id, or a name in any language.
            kind: The kind of a new label.
            correct: Take it as the correction of a suggestion of its kind that has nearly its box,
                unless it frames that on all sides.
            note: A remark to keep with the verdict.
        """
        with self.store.transaction():
            chosen = self._label(label, Kind(kind))
            if chosen is None or chosen.kind is None:
                raise RefusalError("drawnBackground")
            entry = self.blank(self.photo(name).digest, box)
            self.record([self._verdict(entry, chosen, correct)], note)

    def paint(
        self,
        name: str,
        points: Iterable[Sequence[float]],
        width: float,
        label: Label | str,
        *,
        note: str = "",
    ) -> None:
        """Paint an example of a damage or of a sound surface, over any earlier strokes.

        Args:
            name: The photo's name.
            points: The (x, y) path of a round brush, in its upright pixels.
            width: The brush's, in the same pixels.
            label: A damage's id, or its name in any language; "undamaged"; or "background" for
                what is no surface, such as sky.
            note: A remark to keep with the stroke.
        """
        mask = stroke_mask(photo := self.photo(name), points, width)
        blank = self.blank(photo.digest, Region.from_mask(mask))
        stroke = replace(blank, kind=Kind.DAMAGE, is_area=True, is_stroke=True)
        self.relabel([stroke], label, note=note)

    def erase(self, strokes: Iterable[Entry], *, note: str = "") -> None:
        """Take away those of these entries that are `strokes`, whoever painted them."""
        erasures = (
            Erasure(stroke.sighting(), seen=tuple(verdict.id for verdict in stroke.verdicts))
            for stroke in strokes
            if stroke.is_stroke
        )
        self.record(erasures, note)

    def move(self, entries: Iterable[Entry], box: Iterable[float], *, note: str = "") -> None:
        """Give `entries` another (x1, y1, x2, y2) `box`, with a `note`. That confirms them."""
        entries, edges = list(entries), list(box)
        if any(entry.is_area or entry.status not in KEPT for entry in entries):
            raise RefusalError("notMovable")
        moved = (
            replace(
                e,
                box=self.by_digest[e.digest].clip(edges),
                packed_mask=None,
                parent=None,
                is_random=False,
            )
            for e in entries
        )
        self.confirm(moved, note=note)

    def mark_complete(
        self,
        name: str,
        is_complete: bool = True,
        *,
        confirming: Iterable[Entry] | None = None,
        note: str = "",
    ) -> None:
        """Say that all the ornament in the photo of this `name` is boxed and right, with a `note`.

        The suggestions `confirming`, by default all that remain, are confirmed, and no model adds
        any later. Teaching and training exports take the rest of the photo for background.
        `is_complete=False` opens it again.
        """
        photo = self.photo(name)
        if confirming is None:
            confirming = [entry for entry in self.entries(name) if entry.is_unchecked_ornament]
        with self.store.transaction():
            verdicts = [self._verdict(e, _label_of(e)) for e in confirming if is_complete]
            self.record([*verdicts, Completion(photo.digest, photo.frame, is_complete)], note)

    def grade(self, building: str, grade: str, *, note: str = "") -> None:
        """Say what condition a `building` is in, with a `note`.

        `building` is its folder, as in a photo's `building`. `grade` is "good", "fair", "poor" or
        "very_bad", or "" to withdraw one.
        """
        self.record([grade_event(self, building, grade)], note)

    def merge(self, pairs: Iterable[tuple[Entry, Entry]], *, note: str = "") -> None:
        """Say that each of these `pairs` of entries shows one object, with a `note`."""
        pairs = list(pairs)
        if any(isinstance(pair, Entry) for pair in pairs):
            raise SettingsError("merge takes pairs of entries, as in merge([(first, second)])")
        if not all(
            entry.status in KEPT and not entry.is_stroke for pair in pairs for entry in pair
        ):
            raise RefusalError("noObject")
        homes = {(photo.digest, photo.building) for photo in self.photos.values()}
        for first, second in pairs:
            if not any((second.digest, home) in homes for x, home in homes if x == first.digest):
                raise RefusalError("twoBuildings")
        self._link(pairs, True, note)

    def split(self, pairs: Iterable[tuple[Entry, Entry]], *, note: str = "") -> None:
        """Say that each of `pairs` shows two objects, with a `note`. A merged second leaves."""
        self._link(pairs, False, note)

    def undo(self) -> bool:
        """Take back this checker's last action, whenever it was made. False if there is none."""
        if action := self.store.ledger.last_action(self.checker):
            self.record([Undo(action)])
        return bool(action)

    def blank(self, digest: str, box: Region | Iterable[float]) -> Entry:
        """Return an entry with no label, to be judged, at a `box` of the picture `digest`."""
        region = box if isinstance(box, Region) else Region(Box(*box))
        inside = self.by_digest[digest].clip(region.box)
        mask = region.mask.to_bytes() if region.mask else None
        return Entry(digest, inside, Kind.MOTIF, "", None, "", packed_mask=mask)

    def record(self, events: Iterable[AnyEvent], note: str = "") -> None:
        """Append `events` to the ledger as one action of this checker, with a `note`."""
        if len(note) > MAX_NOTE:
            raise RefusalError("longNote", MAX_NOTE)
        if not (0 < len(checker := tidy(self.checker)) <= MAX_LABEL and checker.isprintable()):
            raise RefusalError("badName", MAX_LABEL)
        with self.store.transaction():
            self.last_action = self.store.ledger.append(list(events), checker, note.strip())
        self._is_changed = True

    def _link(self, pairs: Iterable[tuple[Entry, Entry]], is_same: bool, note: str) -> None:
        earlier = self.relations.links_between
        events = (link_events(*pair, is_same, earlier(*pair)) for pair in pairs)
        self.record(chain.from_iterable(events), note)

    def _verdict(self, entry: Entry, label: Label | None, correct: bool = False) -> Verdict:
        """The event that gives an entry a `label`, or that dismisses it if there is none."""
        said, others = entry.sighting(), self.entries_of(entry.digest)
        if label:
            said.score = said.score if label.id == said.label else None
            said.kind, said.label, said.family = str(label.kind), label.id, label.family
        is_drawn = not (said.id or said.is_stroke)
        if is_drawn and (same := _redrawn(Entry(**vars(said)), others, correct)):
            said.id, said.was = same.id, same.was
        said.id = said.id or self.store.number_drawn(said.digest, said.box)
        if label is None:
            said.status = Decision.DISMISSED
        else:
            said.status = Decision.CONFIRMED if said.was in (None, label.id) else Decision.CORRECTED
            said.reason = None
            if not (said.packed_mask or said.is_stroke):
                said.packed_mask = self.store.queries.region_mask(said.digest, said.box)
        earlier = (v for other in others if said.id in other.ids for v in other.object_verdicts)
        return Verdict(
            said, seen=tuple(v.id for v in earlier if v.copy != self.store.ledger.copy_id)
        )

    def _label(self, label: Label | str, kind: Kind) -> Label | None:
        """The stored label, which is added if it is new. None for background."""
        if isinstance(label, str):
            label = _named(tidy(label), kind, self.store.labels())
        if label.background or is_background_name(label.id):
            return None
        self.store.add_vocabulary([label], is_own=True)
        return label


def default_checker() -> str:
    """Return the name in HERITAGE_CHECKER, or else the login name."""
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return os.environ.get("HERITAGE_CHECKER") or getpass.getuser()
    return "anonymous"


def _redrawn(new: Entry, entries: Sequence[Entry], correct: bool) -> Entry | None:
    """The entry that a `new` box draws again, or that it corrects if it may, as in `draw`."""
    overlaps = box_iou([new.box], [entry.box for entry in entries])[0]
    candidates = []
    for entry, overlap in zip(entries, overlaps, strict=True):
        if overlap >= _REDRAWN and entry.layer is new.layer and entry.kind == new.kind:
            inside = new.box.padded(-0.01 * new.box.width, -0.01 * new.box.height)
            is_framed = (
                min(
                    entry.box.x1 - inside.x1,
                    entry.box.y1 - inside.y1,
                    inside.x2 - entry.box.x2,
                    inside.y2 - entry.box.y2,
                )
                > 0
            )
            is_corrected = correct and entry.status in KEPT and not (entry.verdict or is_framed)
            if entry.label == new.label or (is_corrected and overlap >= SAME_BOX):
                candidates.append(
                    ((entry.label == new.label, entry.status in KEPT, overlap), entry)
                )
    return max(candidates, key=lambda pair: pair[0])[1] if candidates else None


def _named(text: str, kind: Kind, known: list[Label]) -> Label:
    if not 0 < len(text) <= MAX_LABEL or not text.isprintable():
        raise RefusalError("badLabel", MAX_LABEL)

    def key(name: str) -> str:
        return column_key(name) or fold(name)

    alike = (x for x in known if key(text) in map(key, (x.id, *x.names.values())))
    ranked = sorted(alike, key=lambda x: (x.id != text, x.kind != kind))
    return ranked[0] if ranked else Label(text, kind=kind)


def _is_nothing(entry: Entry) -> bool:
    """Whether it is background. A sound surface is not: that damage class is worth confirming."""
    if entry.kind == Kind.DAMAGE or entry.status in KEPT:
        return not entry.label
    is_background = entry.reason == Reason.BACKGROUND or is_background_name(
        entry.label, entry.family
    )
    return not entry.label or is_background


def _label_of(entry: Entry) -> Label:
    return Label(entry.label, family=entry.family, kind=Kind(entry.kind))
