"""The names of a survey's labels, families and places, and the order in which they are listed."""

import re
from typing import Any

from heritage_core import Term
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.reader import InventoryReader
from heritage_survey.report.options import words_in
from heritage_survey.store.events import Verdict

Group = tuple[str, ...]
"""Labels that are counted together: () for all, (family,) for a family, or (family, label)."""


class Names:
    """The names of an `inventory`'s labels and families, in its language.

    Attributes:
        words: The pages' own texts in that language.
    """

    def __init__(self, inventory: InventoryReader) -> None:
        self._language = inventory.options.language
        self.words: dict[str, Any] = words_in(self._language)
        self._labels, self._families = map(inventory.store.terms, ("label", "family"))
        self._positions = {key: number for number, key in enumerate(self._families)}

    def label(self, key: str | None) -> str:
        """The name of the label whose id is `key`. It is empty if there is no id."""
        return self._labels.get(key or "", Term(key or "")).name(self._language)

    def family(self, key: str | None) -> str:
        """The name of the family whose id is `key`. It is empty if there is no id."""
        return self._families.get(key or "", Term(key or "")).name(self._language)

    def group_of(self, entry: Entry) -> Group:
        """An entry's (family, label). A model that is unsure of the label gives the family's id."""
        is_family = not entry.family and entry.label in self._families
        return entry.label if is_family else entry.family or "", entry.label

    def group(self, group: Group) -> str:
        """The name of a family or a label. A family that stands for a label is marked as such."""
        if len(group) == 1:
            return self.family(group[0]) or str(self.words["noFamily"])
        family, label = group
        name = self.label(label)
        return str(self.words["unspecified"].format(name)) if label == family else name

    def order(self, group: Group) -> tuple[object, ...]:
        """A sort key that lists families as the taxonomy does, each before its labels by name."""
        family, *labels = group
        position = self._positions.get(family, len(self._positions))
        return position, family, *((label == family, self.label(label)) for label in labels)

    def remark(self, verdict: Verdict, claim: str) -> str:
        """A page's line for `Entry.remarks`: the `claim`, if any, and who said so, when and why."""
        said = self.words["dismissed"] if claim and not verdict.claim else self.label(claim)
        return f"{said}: {verdict.remark}" if said else verdict.remark

    def place(self, folders: str) -> str:
        """The name of a building or another place, given its `folders`."""
        return folders.strip("/") or str(self.words["topFolder"])


def natural_order(path: str) -> list[list[str | int]]:
    """A sort key for a `path` of folders, by which house 2 comes before house 10."""
    parts = (re.split(r"(\d{1,18})", folder) for folder in path.rstrip("/").split("/"))
    return [[int(x) if n % 2 else x for n, x in enumerate(pieces)] for pieces in parts]
