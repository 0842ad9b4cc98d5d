"""Which pictures are versions of one another, and which sightings are one object."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from heritage_core.arrays import Floats
from heritage_survey.inventory.entries import Entry, standing
from heritage_survey.store.events import Edit, End, Link, Pin


def link_events(
    first: Entry, second: Entry, is_same: bool, earlier: Iterable[Link] = ()
) -> list[Link | Pin]:
    """Return the events which say that two entries are one object, or that they are two.

    They overrule the `earlier` links on that pair.
    """
    seen = tuple(link.id for link in earlier)
    pins = [Pin(entry.sighting()) for entry in (first, second) if is_same and not entry.verdict]
    return [*pins, Link((first.digest, first.id), (second.digest, second.id), is_same, seen=seen)]


class Relations:
    """What the ledger's links and edits, given in order as `events`, amount to.

    Attributes:
        groups: By the id of each merged sighting, the ends of all that share its object.
        links: All links, in order.
        noted: By a sighting's id, its links that have a note.
    """

    def __init__(self, events: Iterable[Link | Edit]) -> None:
        self.groups: dict[int, set[End]] = {}
        self.links: list[Link] = []
        self.noted: dict[int, list[Link]] = {}
        self._pairs: dict[frozenset[int], list[Link]] = {}
        self._edits = defaultdict[str, dict[str, Floats]](dict)
        for event in events:
            if isinstance(event, Edit):
                self._edits[event.new][event.old] = np.array(event.matrix)
                self._edits[event.old][event.new] = np.linalg.inv(np.array(event.matrix))
            else:
                self._apply(event)

    def versions(self, digest: str) -> dict[str, Floats]:
        """Return a picture's versions, itself included, each with its matrix to this picture."""
        matrices, waiting = {digest: np.eye(3)}, [digest]
        for version in waiting:
            for other, matrix in self._edits.get(version, {}).items():
                if other not in matrices:
                    matrices[other] = matrices[version] @ matrix
                    waiting.append(other)
        return matrices

    def is_edited(self, digest: str) -> bool:
        """Whether a picture has other versions."""
        return digest in self._edits

    def links_between(self, first: Entry, second: Entry) -> list[Link]:
        """Return all links on a pair of entries."""
        return self._pairs.get(frozenset((first.id, second.id)), [])

    def disputes(self) -> list[Link]:
        """Return a link on each pair that one checker merged, and another kept apart unawares."""
        pairs = (standing(links) for links in self._pairs.values() if len(links) > 1)
        return [links[-1] for links in pairs if len({link.is_same for link in links}) > 1]

    def _apply(self, link: Link) -> None:
        first, second = link.first[1], link.second[1]
        self.links.append(link)
        self._pairs.setdefault(frozenset((first, second)), []).append(link)
        for number in (first, second) if link.note else ():
            self.noted.setdefault(number, []).append(link)
        group = self.groups.setdefault(first, set())
        if link.is_same:
            group |= self.groups.get(second, set()) | {link.first, link.second}
            self.groups |= {number: group for _, number in group}
        elif self.groups.get(second) is group:
            group -= {end for end in self.groups.pop(second) if end[1] == second}
