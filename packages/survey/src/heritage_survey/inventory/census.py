"""Counting motifs by place, component and family, for the report, the workbook and the register."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, product

from heritage_core import Kind
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.names import Group, Names, natural_order
from heritage_survey.inventory.reader import InventoryReader, SurveyPhoto
from heritage_survey.store.events import Layer

# These stand beside components' ids, which are never empty and never start with a space.
ANY_HOST, NO_HOST, UNCHECKED_HOST = "", " none", " unchecked"


@dataclass
class Counts:
    """What one place holds. An object counts once, however many photos show it.

    Attributes:
        photos: How many it has.
        complete: How many of those a person has marked complete.
        objects: Its motifs and components that are not rejected or dismissed.
        checked: How many of those a person has confirmed or corrected.
        buildings: For each of its buildings, whether anybody has judged any ornament there.
        sure: Its confirmed, corrected and accepted motifs, by (host, group).
        suggested: Its other motifs, in the same way.
    """

    photos: int = 0
    complete: int = 0
    objects: int = 0
    checked: int = 0
    buildings: dict[str, bool] = field(default_factory=dict)
    sure: Counter[tuple[str, Group]] = field(default_factory=Counter)
    suggested: Counter[tuple[str, Group]] = field(default_factory=Counter)

    @property
    def is_checked(self) -> bool:
        """Whether anybody has judged any ornament in it."""
        return any(self.buildings.values())

    def count(self, group: Group = (), host: str = ANY_HOST) -> int | None:
        """Its sure motifs of a `group` on a `host`. Where nobody checked, 0 is given as None."""
        return self.sure[host, group] or (0 if self.is_checked else None)


class Census:
    """Counts of an `inventory`'s motifs, to which photos are added one at a time.

    Attributes:
        places: By folder, with a slash at its end. "" is everything, and "/" the top folder alone.
        buildings: By building, without any that lie in its folder.
        dwellings: Motifs by (building, group, host's label, whether the motif is sure).
    """

    def __init__(self, inventory: InventoryReader, names: Names) -> None:
        self.places = defaultdict[str, Counts](Counts)
        self.buildings = defaultdict[str, Counts](Counts)
        self.dwellings = Counter[tuple[str, Group, str, bool]]()
        self.names, self._inventory, self._touched = names, inventory, inventory.touched()
        self._copies = Counter(photo.digest for photo in inventory.photos.values())
        self._seen = set[tuple[object, ...]]()

    def add(self, photo: SurveyPhoto, entries: Sequence[Entry], counted: Iterable[Entry]) -> None:
        """Add a `photo`. All its `entries` say how far it was checked, and some are `counted`."""
        folders = [f"{folder}/" for folder in photo.name.split("/")[:-1]] or ["/"]
        building = self.buildings[photo.building]
        places = [building, *(self.places[x] for x in accumulate(folders, initial=""))]
        ornament = [entry for entry in entries if entry.layer is Layer.ORNAMENT]
        motifs = [entry for entry in counted if entry.kind == Kind.MOTIF]
        is_complete = photo.digest in self._touched and self._inventory.is_complete(photo.digest)
        is_checked = is_complete or any(entry.object_verdicts for entry in ornament)
        for counts in places:
            counts.photos += 1
            counts.complete += is_complete
            counts.buildings[photo.building] = counts.buildings.get(photo.building) or is_checked
            for entry in (x for x in ornament if self._is_new(x, id(counts), "objects")):
                counts.objects += 1
                counts.checked += entry.is_checked
            for entry in (x for x in motifs if self._is_new(x, id(counts), "motifs")):
                family, label = self.names.group_of(entry)
                cells = product((ANY_HOST, host_of(entry)), ((), (family,), (family, label)))
                (counts.sure if entry.is_sure else counts.suggested).update(cells)
                if counts is building:
                    host = entry.host.label if entry.host else NO_HOST
                    self.dwellings[photo.building, (family, label), host, entry.is_sure] += 1

    def groups(self, length: int, cells: Iterable[tuple[str, Group]]) -> list[Group]:
        """The families (`length` 1) or the labels (`length` 2) among `cells`, in order."""
        return sorted({group for _, group in cells if len(group) == length}, key=self.names.order)

    def hosts(self, cells: Counter[tuple[str, Group]]) -> list[str]:
        """The hosts among `cells`: the components with most motifs first, and then the others."""
        hosts = {host for host, _ in cells} - {ANY_HOST}
        return sorted(hosts, key=lambda x: (x in (NO_HOST, UNCHECKED_HOST), -cells[x, ()], x))

    def host_name(self, host: str) -> str:
        """The name of a component, or the words for there being none or for an unchecked one."""
        key = {NO_HOST: "noHost", UNCHECKED_HOST: "uncheckedHost"}.get(host)
        return str(self.names.words[key]) if key else self.names.label(host)

    def listed_places(self) -> list[str]:
        """The keys of `places` from the top folders down to the buildings, in natural order."""
        paths = ((f"{folder}/" for folder in building.split("/")) for building in self.buildings)
        return sorted({place for path in paths for place in accumulate(path)}, key=natural_order)

    def _is_new(self, entry: Entry, *tally: object) -> bool:
        """Whether an entry's object is yet to be counted in a `tally`, which it then joins."""
        if not entry.object or (key := (entry.object, *tally)) in self._seen:
            return False
        if entry.members or self._copies[entry.digest] > 1:  # No other can come up again.
            self._seen.add(key)
        return True


def host_of(entry: Entry) -> str:
    """The id of the component under which a motif is counted. A sure one never rests on a guess."""
    if not entry.host:
        return NO_HOST
    return UNCHECKED_HOST if entry.is_sure and not entry.host.is_sure else entry.host.label
