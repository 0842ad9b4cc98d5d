"""People's grades of buildings. A grade stays with a building's photos if its folder is renamed."""

from collections import Counter, defaultdict

from heritage_core.files import cache_key
from heritage_survey.inventory.entries import standing
from heritage_survey.inventory.reader import InventoryReader
from heritage_survey.inventory.refusals import RefusalError
from heritage_survey.store.events import GRADES, Grade


def grade_event(inventory: InventoryReader, building: str, grade: str) -> Grade:
    """Return the event that gives a `building` one of `GRADES`, or none if `grade` is empty."""
    if grade and grade not in GRADES:
        raise RefusalError("badGrade", grade, ", ".join(GRADES))
    if not (keys := _keys(inventory).get(building)):
        raise RefusalError("noBuilding", building)
    earlier = _histories(inventory).get(building, [])
    return Grade(grade, sorted(keys), seen=tuple(event.id for event in earlier))


def standing_grades(inventory: InventoryReader) -> dict[str, list[Grade]]:
    """Return, by building, the grades that no later one has overruled."""
    histories = _histories(inventory).items()
    return {building: [x for x in standing(events) if x.grade] for building, events in histories}


def _keys(inventory: InventoryReader) -> dict[str, set[str]]:
    """Return what each building is known by: its pictures' digests, and a hash of its name."""
    keys, relations = defaultdict[str, set[str]](set), inventory.relations
    for name in (*inventory.photos, *inventory.failed):
        building = inventory.options.building_of(name)
        keys[building].add(cache_key(building))
        if photo := inventory.photos.get(name):
            keys[building].update(relations.versions(photo.digest))
    return keys


def _histories(inventory: InventoryReader) -> dict[str, list[Grade]]:
    """Give each grade in force to the building that has most of its keys.

    The name alone is not enough if the building had pictures, for another may have taken it.
    """
    events, histories = inventory.store.ledger.events("grades"), defaultdict(list)
    owners = defaultdict(list)
    for building, keys in _keys(inventory).items() if events else ():
        for key in keys:
            owners[key].append(building)
    for event in events:
        votes = Counter(building for key in event.keys for building in owners[key])
        for building in votes:
            has_only_name = votes[building] == 1 and cache_key(building) in event.keys
            votes[building] -= has_only_name and len(event.keys) > 1
        for building, _ in (+votes).most_common(1):
            histories[building].append(event)
    return histories
