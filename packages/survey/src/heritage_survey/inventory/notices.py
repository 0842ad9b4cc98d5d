"""What a reader must know before trusting a survey's counts. Every output carries these."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable

from heritage_core import Term
from heritage_survey.inventory.reader import InventoryReader
from heritage_survey.report.options import words_in

_NAMED = 10


def notices_of(
    inventory: InventoryReader, language: str = "", place: str = "", disputed: int | None = None
) -> list[str]:
    """Return the survey's notices in `language`, or else in its own. None means that all is well.

    With `place`, they name no photo outside that folder. `disputed` is the number of
    disagreements, if the caller has already counted them.
    """
    language = language or inventory.options.language
    say = words_in(language)["notices"]
    photos = [photo for photo in inventory.photos.values() if photo.lies_in(place)]
    notices = [say["unfinished"].format(inventory.waiting)] if inventory.waiting else []
    names = {photo.digest: photo.name for photo in reversed(photos)}
    for successor, labels in inventory.stranded().items():
        if successor in names:
            terms = inventory.store.terms("label")
            things = (
                f"№ {number} {terms.get(label, Term(label)).name(language)}"
                for number, label in sorted(labels.items())
            )
            listed = _some(things, say["more"])
            notices.append(say["stranded"].format(names[successor], len(labels), listed))
        elif not (successor or place):
            notices.append(say["elsewhere"].format(len(labels)))
    if missing := [photo.name for photo in photos if photo.is_missing]:
        sizes = Counter(map(posixpath.dirname, missing))
        places = (
            x if sizes[folder := posixpath.dirname(x)] <= 3 else f"{folder}/" for x in missing
        )
        notices.append(say["missing"].format(len(missing), _some(places, say["more"])))
    homes: dict[str, dict[str, str]] = defaultdict(dict)
    for photo in photos:
        homes[photo.digest].setdefault(photo.building, photo.name)
    if copies := [" = ".join(home.values()) for home in homes.values() if len(home) > 1]:
        notices.append(say["twoBuildings"].format(_some(copies, say["more"])))
    if disputed is None:
        disputed = inventory.counts(names.keys() & inventory.touched())["disputed"]
    if disputed:
        notices.append(say["disputed"].format(disputed))
    if pairs := sum(link.first[0] in names for link in inventory.relations.disputes()):
        notices.append(say["disputedPairs"].format(pairs))
    return notices


def _some(names: Iterable[str], more: str) -> str:
    """List the first few distinct `names`, and say with the template `more` how many are left."""
    listed = list(dict.fromkeys(names))
    if len(listed) > _NAMED:
        listed[_NAMED:] = [more.format(len(listed) - _NAMED)]
    return "; ".join(listed)
