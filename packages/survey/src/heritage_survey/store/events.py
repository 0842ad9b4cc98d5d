"""The events of a survey's ledger, which record what people did."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self, TypeAlias

import msgspec
import numpy as np

from heritage_core import Box, Kind, Mask
from heritage_core.arrays import Floats


class Decision(StrEnum):
    """What a person said of a finding."""

    CONFIRMED = "confirmed"
    CORRECTED = "corrected"
    DISMISSED = "dismissed"


class Layer(StrEnum):
    """A verdict speaks of one layer: a dismissed motif says nothing of the crack across it."""

    ORNAMENT = "ornament"
    DAMAGE = "damage"
    STYLE = "style"
    STROKE = "tile"  # Ledgers have had this topic since damage was labelled in tiles.


LAYERS: dict[str, Layer] = {
    Kind.MOTIF: Layer.ORNAMENT,
    Kind.COMPONENT: Layer.ORNAMENT,
    Kind.DAMAGE: Layer.DAMAGE,
    Kind.STYLE: Layer.STYLE,
}


def transform_box(matrix: Floats, box: Box) -> Box:
    """Apply a 3 × 3 affine `matrix`, which keeps edges upright, to a box."""
    corners = np.reshape(box, (2, 2)) @ matrix[:2, :2].T + matrix[:2, 2]
    return Box(*np.sort(corners, 0).round(3).ravel().tolist())


@dataclass
class Sighting:
    """One thing as it is seen in one picture.

    Attributes:
        digest: The digest of the picture's pixels.
        box: Its place, in the upright photo's pixels.
        kind: "motif", "component", "damage" or "style".
        label: The id of its label.
        family: The id of the label's family.
        status: A person's decision, or else the model's status.
        score: The model's score for this label.
        reason: Why the model rejected it. A verdict that keeps it clears this.
        model: The name of the model that found it.
        parent: The `id` of the finding in which the model saw it.
        packed_mask: The bytes that `mask` unpacks.
        was: The model's label, or None for a drawn box or a stroke.
        id: A number that stays with it through verdicts, teaching and new models.
        is_area: Whether it is a stretch of surface, such as damage, whose box cannot be moved.
        is_stroke: Whether it was painted, as an example of a damage or of a sound surface. It is
            no object. A dismissed one marks what is no surface. One with no mask fills its box.
        is_random: Whether it was randomly sampled for checking. Only those prove an error rate.
    """

    digest: str
    box: Box
    kind: str
    label: str
    family: str | None
    status: str
    score: float | None = None
    reason: str | None = None
    model: str = ""
    parent: int | None = None
    packed_mask: bytes | None = field(default=None, repr=False)
    was: str | None = None
    id: int = 0
    is_area: bool = field(default=False, repr=False)
    is_stroke: bool = field(default=False, repr=False)
    is_random: bool = field(default=False, repr=False)

    @property
    def mask(self) -> Mask | None:
        """Its outline, if it has one."""
        return Mask.from_bytes(self.packed_mask) if self.packed_mask else None

    @property
    def outline(self) -> Mask:
        """Its `mask`, or else one that fills its box."""
        return self.mask or Mask.from_array(np.ones((1, 1), bool), self.box)

    @property
    def layer(self) -> Layer:
        """The layer that a verdict on it speaks of."""
        return Layer.STROKE if self.is_stroke else LAYERS[self.kind]

    def transformed(self, digest: str, matrix: Floats) -> Self:
        """Return it as it lies in the picture `digest`, to which `matrix` maps this picture."""
        moved = replace(self, digest=digest, box=transform_box(matrix, self.box))
        if mask := self.mask:
            cells = mask.bitmap if matrix[0, 0] else mask.bitmap.T
            across, down = np.sign(matrix[:2, :2].sum(1)).astype(int)
            extent = transform_box(matrix, mask.box)
            moved.packed_mask = Mask.from_array(cells[::down, ::across], extent).to_bytes()
        return moved


class Event(msgspec.Struct, kw_only=True, tag=str.lower, omit_defaults=True):
    """What every event has. The ledger fills these in.

    Attributes:
        id: "ACTION:N", where ACTION is random and is shared by the events of one action.
        step: A logical clock. It is greater than that of every event that its author had.
        copy: Tells apart the copies of a survey. It is empty for events of earlier formats.
        checker: The name of the person.
        time: In ISO 8601, with its time zone.
        note: The person's remark.
        seen: The ids of earlier events on the same matter that came from other copies. Whoever
            makes the event gives these.
    """

    id: str = ""
    step: int = 0
    copy: str = ""
    checker: str = ""
    time: str = ""
    note: str = ""
    seen: tuple[str, ...] = ()

    @property
    def order(self) -> tuple[int, str]:
        """A sort key that is the same in every copy, and puts causes before their effects."""
        return self.step, self.id

    @property
    def remark(self) -> str:
        """Who made it, on which day, and their note."""
        return " · ".join(filter(None, (self.checker, self.time[:10], self.note)))

    def overrules(self, other: "Event") -> bool:
        """Whether it was made with knowledge of `other`."""
        is_same_copy = bool(self.copy) and self.copy == other.copy
        return other.id in self.seen or (is_same_copy and self.step > other.step)


class Verdict(Event):
    """A person's word on a thing. It holds the whole `sighting`, so that no run can alter it."""

    sighting: Sighting

    @property
    def claim(self) -> str | None:
        """The label that it gives, or None for a dismissal."""
        return None if self.sighting.status == Decision.DISMISSED else self.sighting.label


class Pin(Verdict):
    """Holds a finding as it is, with the model's status, because a person has merged it."""


class Erasure(Verdict):
    """Takes a stroke away."""


class Completion(Event):
    """Whether all the ornament within `frame` of the picture `digest` is boxed and checked."""

    digest: str
    frame: Box
    is_complete: bool


GRADES = ("good", "fair", "poor", "very_bad")


class Grade(Event):
    """A person's `grade` for a building's condition: one of `GRADES`, or "" for none.

    `keys` has the digests of the building's pictures, and a hash of its name.
    """

    grade: str
    keys: list[str]


End: TypeAlias = tuple[str, int]
"""A picture's digest, and the id of a sighting in it."""


class Link(Event):
    """Whether two sightings are one object. If they are not, `second` leaves that of `first`."""

    first: End
    second: End
    is_same: bool


class Edit(Event):
    """A run has shown that `new` is the picture `old`, mapped by the 3 × 3 affine `matrix`."""

    old: str
    new: str
    matrix: list[list[float]]


class Undo(Event):
    """Takes back all events of an `action`."""

    action: str


class Redo(Undo):
    """Puts back an action that was undone."""


AnyEvent: TypeAlias = Verdict | Pin | Erasure | Completion | Grade | Link | Edit | Undo | Redo
