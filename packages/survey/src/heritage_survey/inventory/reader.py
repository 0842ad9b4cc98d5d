"""Reading a survey's photos and findings, with people's verdicts applied."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Self

import msgspec

from heritage_core import Box, Region
from heritage_core.datasets import is_undamaged_name
from heritage_survey.inventory.entries import Entry, build_entries, is_complete
from heritage_survey.inventory.objects import Relations
from heritage_survey.inventory.refusals import RefusalError
from heritage_survey.inventory.tally import tally
from heritage_survey.report.options import LANGUAGES, ReportOptions
from heritage_survey.store.box_masks import read_box_masks
from heritage_survey.store.database import SurveyError
from heritage_survey.store.events import Completion, Decision, End, Layer, Verdict, transform_box
from heritage_survey.store.store import MAPS_NOTE, SurveyStore

_CACHED_PICTURES, _CACHED_OBJECTS = 128, 1024


@dataclass(frozen=True, slots=True)
class SurveyPhoto:
    """A photo of a survey.

    Attributes:
        name: Its path in the photo folder, with forward slashes.
        digest: Of its pixels. Copies of a picture share it.
        width: Upright, in pixels.
        height: Likewise.
        building: The folders that name its building.
        stamp: Tells whether the file has changed.
        is_missing: It has left the folder, and keeps its records.
        flaws: Reasons to take it again, with commas between.
    """

    name: str
    digest: str
    width: int
    height: int
    building: str
    stamp: str
    is_missing: bool = False
    flaws: str = ""

    @property
    def frame(self) -> Box:
        """The box of the whole photo."""
        return Box(0, 0, self.width, self.height)

    def clip(self, edges: Iterable[float]) -> Box:
        """The part of a box with these (x1, y1, x2, y2) `edges` that lies in the photo."""
        box = Region(Box(*edges)).box
        if (inside := box.clipped(self.width, self.height)).area <= 0:
            raise RefusalError("outside", box, self.name, self.width, self.height)
        return Region(inside).box

    def lies_in(self, place: str) -> bool:
        """Whether it is under the folder `place`. No folder means anywhere."""
        return not place or self.name.startswith(f"{place}/")


class InventoryReader:
    """The part of `Inventory` that only reads, which is all that the report needs."""

    def __init__(
        self, survey: SurveyStore | str | os.PathLike[str], *, language: str | None = None
    ) -> None:
        self.store = survey if isinstance(survey, SurveyStore) else SurveyStore(survey)
        self.folder, self._version = self.store.folder, object()
        self._relations, self._relations_key = Relations([]), object()
        self._built = lru_cache(_CACHED_PICTURES)(self._build)
        self._merged = lru_cache(_CACHED_OBJECTS)(self._merge)
        self._merged_hosts: dict[int | None, Entry | None] = {}
        self.options = msgspec.convert(self.store.note("options") or {}, ReportOptions)
        if self.options.title is None:
            self.options = replace(self.options, title=self.store.note("folder name"))
        if language is not None:
            self.options = replace(self.options, language=language)
        if (code := self.options.language.split("-")[0]) not in LANGUAGES:
            names = (name for term in self.store.terms("label").values() for name in term.names)
            if all(name.split("-")[0] != code for name in names):
                _warn_of(code)
        files = self.store.files(unread=True).values()
        levels = self.options.folder_levels
        self.failed = {file.name: file.error for file in files if file.error}
        self.waiting = sum(not (file.stamp or file.error or file.is_missing) for file in files)
        self.photos = {
            f.name: msgspec.convert(
                vars(f) | {"building": levels.building_of(f.name)}, SurveyPhoto, strict=False
            )
            for f in files
            if f.digest and f.width and f.height
        }

    @classmethod
    @contextmanager
    def snapshot(
        cls, survey: str | os.PathLike[str], language: str | None = None, *, is_locked: bool = False
    ) -> Iterator[Self]:
        """Open a `survey` as it now is, whatever runs, teaching and checkers then do to it.

        If the caller has it locked, only the ledger can change, and nothing needs to be copied.
        """
        with SurveyStore(survey) as store:
            store.freeze(ledger_only=is_locked)
            yield cls(store, language=language)

    @cached_property
    def by_digest(self) -> dict[str, SurveyPhoto]:
        """Each picture once, under the first of its names."""
        photos: dict[str, SurveyPhoto] = {}
        for photo in self.photos.values():
            photos.setdefault(photo.digest, photo)
        return photos

    @property
    def assesses_damage(self) -> bool:
        """Whether any model has looked for damage."""
        return self.is_taught("damage") or self.store.queries.looks_for_damage()

    def is_taught(self, task: str) -> bool:
        """Whether verdicts have taught the `task` "motif" or "damage"."""
        return task in self.store.taught_tasks()

    @cached_property
    def has_maps(self) -> bool:
        """Whether a model maps damage, even if it has assessed none of these photos."""
        return bool(self.store.note(MAPS_NOTE) or self._area_labels) or self.is_taught("damage")

    @cached_property
    def outlines_only_damage(self) -> bool:
        """Whether the runs made maps, none of which says where a surface is sound."""
        has_sound = self.store.note(MAPS_NOTE) or any(map(self.is_sound, self._area_labels))
        return bool(self._area_labels) and not has_sound

    def is_sound(self, label: str) -> bool:
        """Whether a damage `label` means a surface on which no damage was found."""
        return is_undamaged_name(label) or label in self._sound_classes

    def photo(self, name: str) -> SurveyPhoto:
        """The photo of this `name`. An unknown one is an error."""
        if name not in self.photos:
            raise SurveyError(f"the survey has no photo '{name}'")
        return self.photos[name]

    def entries(self, name: str) -> list[Entry]:
        """Return everything in the photo of this `name`, what is rejected or dismissed included."""
        return self.entries_of(self.photo(name).digest)

    def entries_of(self, digest: str) -> list[Entry]:
        """Return the entries of the picture with this `digest`.

        Entries of one object have one number; one label, that of the latest verdict on any of them
        or else of the surest; and one host, which is a checked one if any of them has such.
        """
        self._refresh()
        entries = [self._as_object(entry) for entry in self._built(digest)]
        for number, entry in enumerate(entries):
            if noted := self._relations.noted:
                links = {x.id: x for y in entry.members or [entry] for x in noted.get(y.id, ())}
                entry.links = list(links.values())
            if entry.members and entry.object not in self._merged_hosts:
                self._merged_hosts[entry.object] = self._best_host(entry.members)
            host = self._merged_hosts[entry.object] if entry.members else self._best_host([entry])
            entries[number] = entry if host is entry.host else replace(entry, host=host)
        return entries

    def verdicts(self, *layers: Layer) -> Iterator[Entry]:
        """Yield the entries that have a verdict, picture by picture.

        Given `layers`, it passes over the pictures that have no verdict in any of them.
        """
        for digest in sorted(self.touched(*layers) & self.by_digest.keys()):
            yield from (entry for entry in self.entries_of(digest) if entry.verdict)

    def unchecked(self, digest: str, *lessons: int | None) -> Iterator[dict[int, Entry]]:
        """Yield, for each of `lessons`, a picture's kept findings that have no verdict, by id."""
        self._refresh()
        queries, events = self.store.queries, self._events(digest)
        for lesson in lessons:
            entries = build_entries(
                queries.finding_entries(digest, lesson), events, queries.frame_of(digest)
            )
            yield {entry.id: entry for entry in entries if not (entry.verdict or entry.reason)}

    def is_complete(self, digest: str) -> bool:
        """Whether a person has marked the picture with this `digest` complete."""
        self._refresh()
        return is_complete(self._events(digest, "completion"), self.store.queries.frame_of(digest))

    def completion_remark(self, digest: str) -> str:
        """Return who last completed or opened a picture, when and why, if they left a note."""
        self._refresh()
        marks = self._events(digest, "completion")
        return marks[-1].remark if marks and marks[-1].note else ""

    def complete(self) -> set[str]:
        """Return the digests of the pictures that are marked complete."""
        return set(filter(self.is_complete, self.by_digest))

    def touched(self, *layers: Layer) -> set[str]:
        """Return all versions of the pictures that people worked on, perhaps only in `layers`."""
        relations, ledger = self.relations, self.store.ledger
        digests = set().union(*map(ledger.subjects_of, layers)) if layers else ledger.digests()
        return {version for digest in digests for version in relations.versions(digest)}

    def counts(self, digests: Iterable[str]) -> Counter[str]:
        """Return the sums of `tally` over the pictures with these `digests`."""
        return sum((tally(self.entries_of(digest)) for digest in digests), Counter())

    def stranded(self) -> dict[str | None, dict[int, str]]:
        """Return by id the labels of checked things that no photo shows, unless they are forgotten.

        They are grouped by the picture that took the place of theirs, or None if there is none.
        """
        successors, lost = (
            self.store.queries.successors(),
            defaultdict[str | None, dict[int, str]](dict),
        )
        for digest in sorted(self.touched() - self.by_digest.keys()):
            versions = self.relations.versions(digest).keys() & self.by_digest.keys()
            shown = {n for version in versions for entry in self._built(version) for n in entry.ids}
            labels = {x.id: x.label for x in self._built(digest) if x.verdict and x.id not in shown}
            if labels and (successor := successors.get(digest)) != "":
                lost[successor if successor in self.by_digest else None] |= labels
        return lost

    @property
    def relations(self) -> Relations:
        """Which entries are merged, and which pictures are versions of one another."""
        self._refresh()
        return self._relations

    def _refresh(self) -> None:
        """Drop what was worked out from the store, if anything has been written to it since."""
        if (version := self.store.ledger.store_version) != self._version:
            self._version = version
            self._built.cache_clear()
            self._merged.cache_clear()
            self._merged_hosts.clear()
            if (
                key := self.store.ledger.count(("link", "edit", "undo", "redo"))
            ) != self._relations_key:
                self._relations_key = key
                self._relations = Relations(self.store.ledger.events(""))

    def _build(self, digest: str) -> list[Entry]:
        queries = self.store.queries
        entries = build_entries(
            queries.finding_entries(digest),
            self._events(digest),
            queries.frame_of(digest),
            self.is_sound,
        )
        if masks := read_box_masks(self.store, digest):
            for entry in entries:
                if entry.layer is Layer.ORNAMENT and not entry.packed_mask:
                    entry.packed_mask = masks.get(entry.box)
        return entries

    def _events(self, digest: str, topic: str | None = None) -> list[Verdict | Completion]:
        """The events on all versions of a picture in its pixels, perhaps only on one `topic`."""
        events = []
        for version, matrix in self._relations.versions(digest).items():
            for event in self.store.ledger.events(version, topic):
                if version != digest and isinstance(event, Verdict):
                    event.sighting = event.sighting.transformed(digest, matrix)
                elif version != digest:
                    event.frame = transform_box(matrix, event.frame)
                events.append(event)
        return sorted(events, key=lambda event: event.order)

    def _as_object(self, entry: Entry) -> Entry:
        """Give an entry the number and label of its object, if it shares that with others."""
        relations = self._relations
        is_linked = relations.groups and not relations.groups.keys().isdisjoint(entry.ids)
        if not (entry.object and (is_linked or relations.is_edited(entry.digest))):
            return entry
        ends = {(entry.digest, number) for number in entry.ids}
        ends = ends.union(*(relations.groups.get(number, ()) for number in entry.ids))
        if len(ends) == 1 and not relations.is_edited(entry.digest):
            return entry
        number, members = self._merged(frozenset(ends))
        first = members[0] if members else entry
        said = {name: getattr(first, name) for name in ("kind", "label", "family")}
        return replace(entry, object=number, members=members if len(members) > 1 else (), **said)

    def _merge(self, ends: frozenset[End]) -> tuple[int, list[Entry]]:
        """The number of the object that these `ends` show, and its kept entries, best first."""
        ids = {number for _, number in ends}
        digests = {version for digest, _ in ends for version in self._relations.versions(digest)}
        pictures = map(self._built, sorted(digests & self.by_digest.keys()))
        found = [x for entries in pictures for x in entries if x.ids & ids]
        ids |= {x.id for x in found}
        ids -= {number for x in found if x.status == Decision.DISMISSED for number in x.ids}
        return min(ids), sorted((x for x in found if x.object), key=lambda x: x.rank)

    def _best_host(self, entries: Iterable[Entry]) -> Entry | None:
        """Of the components that one object's `entries` are on, a checked or else a sure one."""
        hosts = (self._as_object(entry.host) for entry in entries if entry.host)
        return min(
            hosts, key=lambda x: (not x.object_verdicts, not x.is_sure, x.object), default=None
        )

    def taxonomy_of(self, photo: SurveyPhoto) -> str | None:
        """The id of the taxonomy that the run chose for the building of a `photo`, if any."""
        chosen: str | None = (self.store.note("taxonomies") or {}).get(photo.building)
        return chosen

    @cached_property
    def _area_labels(self) -> dict[str, bool]:
        return self.store.queries.area_labels()

    @cached_property
    def _sound_classes(self) -> set[str]:
        """The labels that the models call no damage, or that they only ever reject."""
        named = (self.store.note(MAPS_NOTE) or {}).get("undamaged", ())
        return {*named, *(label for label, is_sound in self._area_labels.items() if is_sound)}


@cache
def _warn_of(language: str) -> None:
    logging.getLogger(__name__).warning(
        "note: no label has a name in '%s', so all is in English; Chinese is 'zh'", language
    )
