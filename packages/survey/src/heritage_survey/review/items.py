"""Entries as the review page holds them, and finding them again."""

from typing import Any, TypeAlias

from heritage_core import Box, Kind, Status
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.inventory import Inventory
from heritage_survey.store.outlines import cells_path
from heritage_survey.store.pictures import picture_key

Json: TypeAlias = dict[str, Any]

_FIELDS = ("box", "kind", "label", "family", "status", "score", "reason", "was", "id", "object")
_FLAGS = ("layer", "is_random", "is_match", "is_disputed")


def item_of(entry: Entry) -> Json:
    """Return an entry as JSON values. By its `version`, a page that is out of date is known."""
    item = {name: getattr(entry, name) for name in (*_FIELDS, *_FLAGS)}
    item["photo"], item["version"] = picture_key(entry.digest), version_of(entry)
    item["verdicts"] = list(dict.fromkeys((x.claim, x.remark) for x in entry.shown_verdicts))
    if entry.is_area and (mask := entry.mask):
        item["area"] = cells_path(mask)
    return item


def version_of(entry: Entry) -> str:
    """Return text that changes with an entry's verdicts, and is empty while it has none."""
    return " ".join(verdict.id for verdict in entry.verdicts)


def entry_for(item: Json, digest: str, inventory: Inventory) -> Entry:
    """Return the entry that the page showed as an `item` in the picture `digest`.

    If a run, teaching or a completion has changed it since, it is as it was shown, because that is
    what a verdict is about.
    """
    box = Box(*item["box"])
    shown = box, item["label"], item["status"]
    for entry in inventory.entries_of(digest):
        is_drawn_here = (entry.box, entry.was, entry.kind) == (box, None, item["kind"])
        is_same = item["id"] in entry.ids if item["id"] else is_drawn_here
        is_touched = entry.verdict or entry.members or item["version"]
        if is_same and (is_touched or (entry.box, entry.label, entry.status) == shown):
            return entry
    entry = inventory.blank(digest, box)
    if item["was"] is not None:
        entry.kind, entry.id, entry.was = Kind(item["kind"]), int(item["id"]), str(item["was"])
        entry.label, entry.family, entry.reason = entry.was, item["family"], item["reason"]
        entry.status = Status.REJECTED if entry.reason else Status.SUGGESTED
    return entry
