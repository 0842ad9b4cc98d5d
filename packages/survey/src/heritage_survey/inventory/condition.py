"""The condition of buildings, for the report, the workbook and the register alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from heritage_core import Kind
from heritage_survey.inventory.areas import Area, mapped_areas
from heritage_survey.inventory.grades import standing_grades
from heritage_survey.inventory.names import Names, natural_order
from heritage_survey.inventory.reader import InventoryReader
from heritage_survey.store.events import Grade, Layer

LEAST_ASSESSED = 0.1
"""A building is ranked only if this much of its photos, on average, was assessed."""

_LEAST_PAINTED = 0.5
"""With no map, people's marks are only examples until they cover this much of a photo."""


@dataclass
class Condition:
    """What maps and people say of one building.

    Attributes:
        building: Its folder.
        photos: How many it has that could be read.
        assessed: The share of its photos that was assessed.
        checked: The share of its photos that people drew, painted or judged.
        seen: The share of its photos that shows damage. More may lie in what was not assessed.
        grades: People's grades that stand. There are several if two copies of the survey differ.
        damaged: The damaged share of what was assessed, or None if that is too little to say.
        shares: Each damage's share of what was assessed, by label. It is empty if `damaged` is.
        sound: The same for the classes that are no damage.
        rank: 1 for the most damaged. Equal shares have one rank, and no share has none.
    """

    building: str
    photos: int
    assessed: float
    checked: float
    seen: float
    grades: Sequence[Grade]
    damaged: float | None = None
    shares: dict[str, float] = field(default_factory=dict)
    sound: dict[str, float] = field(default_factory=dict)
    rank: int | None = None


@dataclass(frozen=True)
class ConditionTable:
    """The buildings' condition in words.

    Attributes:
        header: The columns' names.
        rows: By building, worst first, its cells. None stands for an unknown share.
        share_columns: The indices of the columns that hold shares, from 0 to 1.
        note: How to read it, and which damages were looked for.
    """

    header: list[str]
    rows: dict[str, list[str | float | None]]
    share_columns: range
    note: str


def rank_buildings(inventory: InventoryReader, place: str = "") -> list[Condition]:
    """Return the buildings under the folder `place`, worst first, and then those with no rank.

    The list is empty if no model maps damage, and nobody has marked any or given a grade.
    """
    topics = Layer.DAMAGE, Layer.STROKE, "grade"
    if not (inventory.has_maps or inventory.store.ledger.count(topics, enough=1)):
        return []
    names, grades = defaultdict(list), standing_grades(inventory)
    for name in sorted({*inventory.photos, *inventory.failed}):
        if not place or name.startswith(f"{place}/"):
            names[inventory.options.building_of(name)].append(name)
    conditions = [
        _condition(inventory, building, names[building], grades.get(building, []))
        for building in sorted(names, key=natural_order)
    ]
    conditions.sort(key=lambda x: (x.damaged is None, -(x.damaged or 0), -x.seen))
    ranks: dict[float, int] = {}
    for number, condition in enumerate(conditions, 1):
        if condition.damaged is not None:
            condition.rank = ranks.setdefault(condition.damaged, number)
    return conditions


def condition_table(inventory: InventoryReader, place: str = "") -> ConditionTable:
    """Put `rank_buildings` for a `place` into the inventory's language.

    The columns about people's work are left out if there is none.
    """
    names, conditions = Names(inventory), rank_buildings(inventory, place)
    words = names.words
    labels = sorted({label for x in conditions for label in x.shares})
    labels += sorted({label for x in conditions for label in x.sound})
    has_marks, has_grades = any(x.checked for x in conditions), any(x.grades for x in conditions)
    header = [words[key] for key in ("building", "rank", "photos", "assessed", "anyDamage")]
    header += map(names.label, labels)
    header += [words["checkedShare"], words["seenShare"]] if has_marks else []
    rows = {}
    for x in conditions:
        shares = x.shares | x.sound
        row = [names.place(x.building), x.rank or words["unranked"], x.photos, x.assessed]
        row += [x.damaged, *(shares.get(label, 0.0) if x.rank else None for label in labels)]
        row += [x.checked, x.seen] if has_marks else []
        grades = (f"{words['grades'][given.grade]} ({given.remark})" for given in x.grades)
        rows[x.building] = [*row, " / ".join(grades)] if has_grades else row
    known = (label.id for label in inventory.store.labels() if label.kind is Kind.DAMAGE)
    sought = ", ".join(names.label(label) for label in known if not inventory.is_sound(label))
    return ConditionTable(
        [*header, words["grade"]] if has_grades else header,
        rows,
        range(3, len(header)),
        words["aboutCondition"] + (words["lookedFor"].format(sought) if sought else ""),
    )


def _condition(
    inventory: InventoryReader, building: str, names: Sequence[str], grades: Sequence[Grade]
) -> Condition:
    """Sum the areas in the photos of a `building`, which have these `names`."""
    readable = (inventory.photos[name] for name in names if name in inventory.photos)
    photos = [mapped_areas(inventory, photo) for photo in readable]
    areas, count = [area for photo in photos for area in photo], max(len(photos), 1)
    assessed, damaged = _total(areas), _total([area for area in areas if area.is_damage])
    checked = _total([area for area in areas if area.entry and area.entry.verdict])
    condition = Condition(
        building, len(photos), assessed / count, checked / count, damaged / count, grades
    )
    if sum(map(_total, filter(_is_evidence, photos))) / count >= LEAST_ASSESSED:
        condition.damaged = round(damaged / assessed, 6)
        for area in areas:
            if area.label:
                shares = condition.shares if area.is_damage else condition.sound
                shares[area.label] = shares.get(area.label, 0) + area.share / assessed
    return condition


def _is_evidence(areas: Sequence[Area]) -> bool:
    """Whether a photo's `areas` tell how much is damaged, and not only that something is."""
    if any(not area.entry or (area.entry.is_area and area.entry.was) for area in areas):
        return True
    return _total(areas) >= _LEAST_PAINTED and not all(area.is_damage for area in areas)


def _total(areas: Sequence[Area]) -> float:
    return sum(area.share for area in areas)
