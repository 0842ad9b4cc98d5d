"""The pure function that turns one picture's findings and events into entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TypeVar

from heritage_core import Box, Kind, Reason, Status, box_containment, box_iou
from heritage_core.datasets import is_undamaged_name
from heritage_motif import MotifSettings
from heritage_survey.store.events import (
    Completion,
    Decision,
    Erasure,
    Event,
    Layer,
    Link,
    Pin,
    Sighting,
    Verdict,
)
from heritage_survey.store.matching import MATCH, SAME_BOX, match_findings

CHECKED = (Decision.CONFIRMED, Decision.CORRECTED)
SURE = (*CHECKED, Status.ACCEPTED)
KEPT = (*SURE, Status.SUGGESTED)

SomeEvent = TypeVar("SomeEvent", bound=Event)


@dataclass
class Entry(Sighting):
    """A record of the inventory: a model's finding, or a thing that a person has touched.

    Beside the fields of a `Sighting`, such as `box`, `kind`, `label` and `status`, it has these.

    Attributes:
        object: The number to cite. Merged entries share it. What is not kept has none.
        host: For a motif, the component that it is on.
        verdict: The one in force, with its `checker`, `time` and `note`.
        verdicts: All that it has had and that are not undone, oldest first.
        members: All kept entries of its object, if there are several. The first speaks for it.
        links: The merges and splits of its object that have a note.
        is_match: Whether a search gave it. A label of another kind is then added beside its own.
    """

    object: int | None = None
    host: "Entry | None" = field(default=None, repr=False, compare=False)
    verdict: Verdict | None = field(default=None, repr=False)
    verdicts: Sequence[Verdict] = field(default=(), repr=False)
    members: Sequence["Entry"] = field(default=(), repr=False, compare=False)
    links: Sequence[Link] = field(default=(), repr=False, compare=False)
    is_match: bool = field(default=False, repr=False, compare=False)

    @property
    def source(self) -> str:
        """Who says so: "person" or "model"."""
        return "person" if self.verdict else "model"

    @property
    def ids(self) -> set[int]:
        """Its `id`, and any that it had in another copy of the survey."""
        return {self.id, *(verdict.sighting.id for verdict in self.verdicts)}

    @property
    def object_verdicts(self) -> list[Verdict]:
        """The verdicts on all entries of its object."""
        return [verdict for entry in self.members or [self] for verdict in entry.verdicts]

    @property
    def shown_verdicts(self) -> list[Verdict]:
        """The verdicts on its object that stand or have a note, oldest first.

        After them comes each note on a merge or a split, as a pin of the entry.
        """
        verdicts = sorted(self.object_verdicts, key=lambda verdict: verdict.order)
        in_force = {verdict.id for verdict in standing(verdicts)}
        return [verdict for verdict in verdicts if verdict.note or verdict.id in in_force] + [
            Pin(self.sighting(), checker=x.checker, time=x.time, note=x.note) for x in self.links
        ]

    def remarks(self, word: Callable[[Verdict, str], str]) -> list[str]:
        """Return the distinct lines that the function `word` makes of `shown_verdicts`.

        It gets each verdict with its claim, a label's id or "dismissed". If all verdicts agree, the
        claim is empty. Empty lines are left out.
        """
        verdicts = self.shown_verdicts
        do_differ = len({verdict.claim for verdict in verdicts}) > 1
        lines = (word(x, (x.claim or Decision.DISMISSED) if do_differ else "") for x in verdicts)
        return [line for line in dict.fromkeys(lines) if line]

    @property
    def is_disputed(self) -> bool:
        """Whether verdicts that were given apart differ, and nobody has settled it since."""
        return len({verdict.claim for verdict in standing(self.object_verdicts)}) > 1

    @property
    def is_first(self) -> bool:
        """Whether it is the entry that speaks for its object."""
        return all((x.digest, x.id) == (self.digest, self.id) for x in self.members[:1])

    @property
    def is_checked(self) -> bool:
        """Whether any entry of its object has a person's verdict."""
        return any(entry.verdict for entry in self.members or [self])

    @property
    def is_sure(self) -> bool:
        """Whether any entry of its object is confirmed, corrected or accepted."""
        return any(entry.status in SURE for entry in self.members or [self])

    @property
    def is_unchecked_ornament(self) -> bool:
        """Whether it is a model's motif or component that is kept and has no verdict."""
        return not self.verdict and self.status in KEPT and self.layer is Layer.ORNAMENT

    @property
    def teaches_damage(self) -> bool:
        """Whether it is a stroke, or a damage with an outline that a person named anew.

        A box teaches nothing, because most of the box around a crack is sound wall.
        """
        is_named = self.status in KEPT and self.label != self.was and bool(self.packed_mask)
        return self.kind == Kind.DAMAGE and (self.is_stroke or is_named) and not self.is_disputed

    @property
    def rank(self) -> tuple[float, ...]:
        """A sort key that puts the latest verdict first, and then the surest finding."""
        step = self.verdict.step if self.verdict else 0
        return -step, KEPT.index(self.status), -(self.score or 0), -self.box.area, self.id

    def sighting(self) -> Sighting:
        """Return the part of it that the ledger keeps."""
        return Sighting(*(getattr(self, x.name) for x in fields(Sighting)))


def standing(events: Sequence[SomeEvent]) -> list[SomeEvent]:
    """Return those of `events`, which are all on one matter, that no other overrules."""
    return [old for old in events if not any(new.overrules(old) for new in reversed(events))]


def is_complete(events: Sequence[Verdict | Completion], frame: Box) -> bool:
    """Whether a picture is marked complete. The mark on a crop does not hold for the whole."""
    marks = [event for event in events if isinstance(event, Completion)]
    if not (marks and marks[-1].is_complete):
        return False
    return bool(box_containment([frame], [marks[-1].frame]).item() > 0.99)


def build_entries(
    findings: Sequence[Entry],
    events: Sequence[Verdict | Completion],
    frame: Box,
    is_sound: Callable[[str], bool] = is_undamaged_name,
) -> list[Entry]:
    """Lay a picture's events over its findings.

    A thing that a person has touched is taken from the ledger alone. It stands in for the finding
    with its id, or else for one with its label at its place. A dismissal also rejects near copies
    of its box. In a complete picture, all other ornament is rejected.

    Args:
        findings: What the models say.
        events: Those in force, in order, and in the pixels of this picture.
        frame: The box of the whole picture.
        is_sound: Tells the damage labels that mean a sound surface, which is no object.
    """
    touched = _touched_entries([event for event in events if isinstance(event, Verdict)], frame)
    by_id = {number: entry for entry in touched for number in entry.ids}
    replacements = {x.id: by_id[x.id] for x in findings if x.id in by_id}
    placed = {entry.id for entry in replacements.values()}
    free = [finding for finding in findings if finding.id not in replacements]
    if unplaced := [entry for entry in touched if entry.id not in placed]:
        matches = match_findings(free, unplaced)
        replacements |= {free[row].id: by_id[known.id] for row, known in matches.items()}
    rejected = set()
    if is_complete(events, frame):
        rejected = {finding.id for finding in free if finding.is_unchecked_ornament}
    if dismissed := [entry for entry in touched if entry.status == Decision.DISMISSED]:
        overlaps = box_iou([x.box for x in free], [x.box for x in dismissed])
        for row, column in zip(*(overlaps >= SAME_BOX).nonzero(), strict=True):
            finding, entry = free[row], dismissed[column]
            # Two labels on exactly one box are two things, and so are areas of two damages.
            is_copy = finding.layer is Layer.ORNAMENT and finding.box != entry.box
            if finding.kind == entry.kind and not entry.is_stroke:
                rejected |= {finding.id} if is_copy or finding.label == entry.was else set()
    rejected |= {finding.id for finding in free if _is_overruled(finding, touched)}
    entries = {}
    for finding in findings:
        entry = replacements.get(finding.id, finding)
        if entry is finding and finding.id in rejected and not finding.reason:
            entry = replace(finding, status=Status.REJECTED, reason=Reason.BACKGROUND)
        entries[entry.id] = entry
    entries |= {entry.id: entry for entry in touched}
    for entry in entries.values():
        is_whole_photo = entry.kind == Kind.STYLE and entry.box == frame
        is_surface = entry.is_stroke or (entry.kind == Kind.DAMAGE and is_sound(entry.label))
        if entry.status in KEPT and not (is_surface or is_whole_photo):
            entry.object = entry.id
    _find_hosts([entry for entry in entries.values() if entry.object])
    return list(entries.values())


def _is_overruled(finding: Entry, touched: Sequence[Entry]) -> bool:
    """Whether only an adviser found this, at a place where a person has kept something else."""
    if not finding.model.startswith("adviser:"):
        return False
    kept = (x for x in touched if x.status in KEPT and "adviser:" not in x.model)
    rivals = [entry.box for entry in kept if entry.kind == finding.kind]
    return bool(box_iou([finding.box], rivals).max(initial=0) >= MATCH)


def _touched_entries(verdicts: Sequence[Verdict], frame: Box) -> list[Entry]:
    """One entry for each thing that the ledger holds, unless a crop has cut most of it off."""
    histories: dict[int, list[Verdict]] = {}
    first_ids: dict[int, int] = {}
    has_copies = len({verdict.copy for verdict in verdicts}) > 1
    for verdict in verdicts:
        if (number := verdict.sighting.id) not in first_ids:
            others = histories.items() if has_copies or verdict.sighting.was is None else ()
            twins = (key for key, x in others if _are_duplicates(x[-1], verdict))
            first_ids[number] = next(twins, number)
        histories[first_ids[number]] = [*histories.pop(first_ids[number], []), verdict]
    entries = []
    for history in histories.values():
        given = [verdict for verdict in history if not isinstance(verdict, Pin)]
        # Until a disagreement is settled, the thing is kept.
        last = max(standing(given), key=lambda x: (bool(x.claim), x.order), default=None)
        entry = Entry(**vars((last or history[-1]).sighting), verdict=last, verdicts=given)
        entry.id, inside = min(entry.ids), entry.box.clipped(frame.x2, frame.y2)
        if inside.area >= entry.box.area / 2 and not isinstance(last, Erasure):
            entry.box = inside
            entries.append(entry)
    return entries


def _are_duplicates(first: Verdict, second: Verdict) -> bool:
    """Whether one thing got two numbers, as when it was drawn in two copies of the survey."""
    a, b = first.sighting, second.sighting
    are_drawn = bool(second.copy) and a.was is None and b.was is None
    if (first.copy == second.copy and not are_drawn) or a.layer is not b.layer:
        return False
    if a.is_stroke and (a.packed_mask or b.packed_mask):
        return False  # Strokes that cross have one box.
    is_alike = a.is_stroke or a.label == b.label or (a.was is not None and a.was == b.was)
    return is_alike and bool(box_iou([a.box], [b.box]).item() >= SAME_BOX)


def _find_hosts(kept: Sequence[Entry]) -> None:
    """Give each motif the smallest component around it, or else the one that the model saw it in.

    A checked motif takes a checked component first, so that no new suggestion displaces that.
    """
    motifs = [entry for entry in kept if entry.kind == Kind.MOTIF]
    components = sorted((e for e in kept if e.kind == Kind.COMPONENT), key=lambda e: e.box.area)
    if motifs and components:
        shares = box_containment([e.box for e in motifs], [e.box for e in components])
        for motif, row in zip(motifs, shares >= MotifSettings.inside_share, strict=True):
            around = [components[column] for column in row.nonzero()[0]]
            checked = [entry for entry in around if entry.verdict and motif.verdict]
            parents = [entry for entry in components if entry.id == motif.parent]
            motif.host = next(iter(checked or around or parents), None)
