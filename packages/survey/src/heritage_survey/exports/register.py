"""The register: a document to print and sign, with a record of each building and each object."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, islice, takewhile
from pathlib import Path

from heritage_core import OutputError
from heritage_core.files import atomic_path, check_output_file
from heritage_survey.exports.building_records import Card, cards_of, record_of
from heritage_survey.exports.printing import find_browser, print_to_pdf
from heritage_survey.exports.records import Selection
from heritage_survey.exports.summaries import Share, Summaries
from heritage_survey.inventory.condition import condition_table
from heritage_survey.inventory.names import natural_order
from heritage_survey.inventory.reader import SurveyPhoto
from heritage_survey.report.options import render

logger = logging.getLogger(__name__)

PICTURES_A_PART = 2_000
"""How many objects and buildings one file holds. A browser is slow to print many more."""

_LATER_PART = b"<!-- a later part -->"
"""Marks NAME-2 and so on: a comment at the start of an HTML file, or at the end of a PDF."""


def export_register(selection: Selection, path: Path) -> int:
    """Write the register as HTML, or as PDF if `path` says so, and return its number of objects.

    A large one goes on in NAME-2, NAME-3 and so on.
    """
    browser = find_browser() if path.suffix.lower() == ".pdf" else None
    photos: dict[str, list[SurveyPhoto]] = defaultdict(list)
    for photo in sorted(selection.chosen_photos, key=lambda x: natural_order(x.name)):
        photos[photo.building].append(photo)
    buildings = sorted(photos, key=natural_order)
    shared = {
        "selection": selection,
        "summaries": Summaries(selection.census),
        "condition": condition_table(selection.inventory, selection.place),
        "numbers": {building: number for number, building in enumerate(buildings, 1)},
        "is_share": lambda cell: isinstance(cell, Share),
    }
    waiting = _contents(selection, {building: photos[building] for building in buildings})
    ahead, objects = list(islice(waiting, 1)), 0
    for part in count(1):
        items = [*ahead, *islice(waiting, PICTURES_A_PART - 1)]
        ahead = list(islice(waiting, 1))
        cards: dict[str, list[Card]] = defaultdict(list)
        for building, card in items:
            cards[building] += [card] if card else []
        objects += sum(map(len, cards.values()))
        pieces = render(
            "register.html",
            **shared,
            contents=cards,
            records=(record_of(selection, photos[x], listed) for x, listed in cards.items()),
            continued=items[0][0] if items[0][1] else None,
            part=part if part > 1 or ahead else None,
            following=_part_path(path, part + 1).name if ahead else None,
        )
        _write(pieces, _part_path(path, part), browser, is_later_part=part > 1)
        if not ahead:
            break
    _remove_later_parts(path, part)
    if part > 1:
        logger.warning(
            "note: the register is in %d parts, %s to %s", part, path, _part_path(path, part)
        )
    if not objects:
        logger.warning(
            "note: the register lists no object; check some with 'heritage-survey review', "
            "or add --include suggested"
        )
    return objects


def _contents(
    selection: Selection, photos: Mapping[str, list[SurveyPhoto]]
) -> Iterator[tuple[str, Card | None]]:
    """Yield each building with None, which stands for its first page, and then with each card."""
    for building, of_building in photos.items():
        for card in (None, *cards_of(selection, of_building)):
            yield building, card


def _write(pieces: Iterable[str], path: Path, browser: str | None, is_later_part: bool) -> None:
    """Write the `pieces` of a page to `path`, or have a `browser` print them there."""
    check_output_file(path)
    if is_later_part and path.exists() and not _is_later_part(path):
        raise OutputError(
            f"the register goes on in {path}, which is another export; choose a new name"
        )
    with atomic_path(path) as draft:
        page = draft.with_name("page.html") if browser else draft
        with page.open("w", encoding="utf-8") as file:
            file.writelines(pieces)
        if browser:
            print_to_pdf(browser, page, draft)
            if is_later_part:
                # Nothing refers to a position after the trailer, so a comment can be put there.
                body, keyword, end = draft.read_bytes().rpartition(b"startxref")
                draft.write_bytes(body + b"%" + _LATER_PART + b"\n" + keyword + end)


def _part_path(path: Path, part: int) -> Path:
    return path.with_stem(f"{path.stem}-{part}") if part > 1 else path


def _is_later_part(path: Path) -> bool:
    """Whether `path` is a part of a register other than its first."""
    content = path.read_bytes() if path.is_file() else b""
    return _LATER_PART in content[:200] + content[-200:]


def _remove_later_parts(path: Path, last: int) -> None:
    """Delete the parts of an earlier, longer register, which would seem to follow `last`."""
    for later in takewhile(_is_later_part, (_part_path(path, x) for x in count(last + 1))):
        try:
            check_output_file(later)
            later.unlink()
        except (OutputError, OSError):  # It was edited or signed since, or a viewer has it open.
            logger.warning("note: %s is left from an earlier register; do not file it", later)
