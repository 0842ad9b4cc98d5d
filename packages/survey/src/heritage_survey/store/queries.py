"""What the inventory and the review page read of the findings."""

import json
import sys
from collections.abc import Collection
from typing import Any

from heritage_core import Box
from heritage_survey.inventory.entries import Entry
from heritage_survey.store.database import Database
from heritage_survey.store.embeddings import StoredEmbeddings
from heritage_survey.store.ledger import IN_FORCE

CURRENT = "photos CROSS JOIN findings USING (digest, lesson)"
"""SQL for the findings that count, taught or not, to follow FROM."""


class Queries:
    """Reads the database `db`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def finding_entries(self, digest: str, lesson: int | None = None) -> list[Entry]:
        """Return a picture's findings as entries: those that count, or those of one `lesson`."""
        rows = self._db.run(
            """SELECT x1, y1, x2, y2, kind, label, family, status, score, reason, model, parent,
                      mask, label, id, is_area FROM findings WHERE digest = ?1
               AND lesson = coalesce(?2, (SELECT lesson FROM photos WHERE digest = ?1))
               ORDER BY number""",
            digest,
            lesson,
        )
        entries = [Entry(digest, Box(*row[:4]), *row[4:]) for row in rows]
        for entry in entries:
            entry.is_area = bool(entry.is_area)
            entry.parent = None if entry.parent is None else entries[entry.parent].id
        return entries

    def frame_of(self, digest: str) -> Box:
        """Return the box of a whole picture. It is boundless for one that only another copy has."""
        rows = self._db.run("SELECT width, height FROM photos WHERE digest = ?", digest)
        return Box(0, 0, *(rows[0] if rows else (sys.maxsize, sys.maxsize)))

    def region_mask(self, digest: str, box: Box) -> bytes | None:
        """Return the packed mask of the stored region that has this `box`, if there is one."""
        for (packed,) in self._db.run("SELECT regions FROM region_sets WHERE digest = ?", digest):
            stored = StoredEmbeddings.unpack(packed, None)
            for row in (abs(stored.boxes - box).max(1) < 0.5).nonzero()[0]:
                if mask := stored.regions[int(row)].mask:
                    return mask.to_bytes()
        return None

    def queue_rows(self, digest: str) -> list[Any]:
        """Return each finding's label, id, status, whether the models disagree on it, and score.

        The status is 0 to 2, for accepted to rejected.
        """
        return self._db.run(
            f"""SELECT label, id, (status != 'accepted') + (reason NOTNULL),
                       model GLOB 'adviser:*', score
                FROM {CURRENT} WHERE digest = ? ORDER BY number""",
            digest,
        )

    def looks_for_damage(self) -> bool:
        """Whether a model has a damage label or has found damage, whatever model it is."""
        return bool(
            self._db.run("SELECT 1 FROM labels WHERE kind = 'damage' AND NOT is_own LIMIT 1")
            or self._db.run(f"SELECT 1 FROM {CURRENT} WHERE kind = 'damage' LIMIT 1")
        )

    def revision(self) -> object:
        """Return a value that changes when a run or teaching changes the findings."""
        files = "SELECT count(*), max(rowid), total(is_missing), total(stamp = '') FROM files"
        return self._db.run(files), self._db.run(
            "SELECT value FROM notes WHERE name IN ('lesson', 'options')"
        )

    def photos_with(self, labels: Collection[str]) -> list[str]:
        """Return the pictures in which a person or a model names one of `labels`, surest first."""
        rows = self._db.run(
            f"""SELECT digest FROM (
                   SELECT subject AS digest, label, 2 AS score FROM {IN_FORCE}
                   UNION ALL SELECT digest, label, score FROM {CURRENT} WHERE reason ISNULL)
               WHERE label IN (SELECT value FROM json_each(?))
               GROUP BY digest ORDER BY max(score) DESC""",
            json.dumps(list(labels)),
        )
        return [digest for (digest,) in rows]

    def labels_in_use(self) -> list[str]:
        """Return the labels that a kept finding or a verdict has."""
        query = f"SELECT label FROM {CURRENT} WHERE reason ISNULL UNION SELECT label FROM ledger"
        return [label for (label,) in self._db.run(query) if label]

    def area_labels(self) -> dict[str, bool]:
        """Return the labels in the runs' maps, and whether each is always background."""
        query = """SELECT label, min(reason IS 'background') FROM findings
                   WHERE lesson = 0 AND is_area AND kind = 'damage' GROUP BY label"""
        return dict(self._db.run(query))

    def successors(self) -> dict[str, str]:
        """Return the picture that replaced each stranded one, or "" if that is to be forgotten."""
        return dict(self._db.run("SELECT * FROM stranded"))
