"""What the models found in a survey's photos.

Findings belong to a photo's pixels, and file names point at those. So a photo that is renamed,
moved, or taken away and put back is not processed again. The file holds no position and no
absolute path: it travels with the report.
"""

import json
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from heritage_core import Box, Finding, Findings, Kind, Label, Mask, Photo, Region, Term
from heritage_core.arrays import Record
from heritage_survey.store.database import STORE_NAME, Database, SurveyError
from heritage_survey.store.embeddings import StoredEmbeddings
from heritage_survey.store.events import Edit, Sighting
from heritage_survey.store.ledger import IN_FORCE, Ledger
from heritage_survey.store.matching import match_findings
from heritage_survey.store.migrations import upgrade
from heritage_survey.store.queries import Queries
from heritage_survey.store.results import Profile, Result

MAPS_NOTE = "damage vectors"
"""The note that has the `undamaged` classes, if a model says where it has assessed a surface."""


@dataclass(frozen=True)
class FileRecord:
    """A file of the photo folder: the `digest` of its pixels, and the `error` if it gave one."""

    name: str
    stamp: str
    digest: str | None
    error: str | None
    width: int | None = None
    height: int | None = None
    is_missing: bool = False
    is_stale: bool = False
    flaws: str = ""


class SurveyStore:
    """The database in a survey's `folder`, with what the models said. `create` makes a new one.

    Open it in a `with` block. Every method that writes is one transaction. `Inventory` lays
    people's verdicts over it.
    """

    def __init__(self, folder: str | os.PathLike[str], *, create: bool = False) -> None:
        self.folder = Path(folder)
        if not create and not (self.folder / STORE_NAME).is_file():
            raise SurveyError(f"{folder} holds no survey; make one with 'heritage-survey run'")
        self.db = Database(self.folder / STORE_NAME, upgrade)
        self.ledger, self.queries = Ledger(self.db), Queries(self.db)
        self.transaction, self.close = self.db.transaction, self.db.close
        self.make_writable, self.freeze = self.db.make_writable, self.db.freeze

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def files(self, *, unread: bool = False) -> dict[str, FileRecord]:
        """By name. With `unread`, also those that no run has come to yet."""
        rows = self.db.run(
            """SELECT name, stamp, digest, error, width, height, is_missing, is_stale, flaws
               FROM files LEFT JOIN photos USING (digest)
               WHERE digest NOTNULL OR error NOTNULL OR ? ORDER BY name""",
            unread,
        )
        return {row[0]: FileRecord(*row) for row in rows}

    def findings(self, name: str) -> Findings:
        """Everything found in the photo of this name, rejected findings included."""
        rows = self.db.run("SELECT digest FROM files WHERE name = ? AND digest NOTNULL", name)
        if not rows:
            raise SurveyError(f"the survey has no photo '{name}'")
        return self.findings_of(rows[0][0])

    def findings_of(self, digest: str, *, untaught: bool = False) -> Findings:
        """Return the findings of the picture `digest`, or if `untaught` those of the run."""
        rows = self.db.run(
            """SELECT parent, x1, y1, x2, y2, mask, proposal_score, is_area,
                      kind, label, family, score, status, reason, model FROM findings
               WHERE digest = ?1 AND lesson = (SELECT lesson * ?2 FROM photos WHERE digest = ?1)
               ORDER BY number""",
            digest,
            not untaught,
        )
        names, built = ("kind", "label", "family", "score", "status", "reason", "model"), {}

        def build(number: int) -> Finding:
            if number not in built:
                parent, *box, mask, proposal_score, is_area = rows[number][:8]
                built[number] = Finding(
                    region=Region(Box(*box), mask and Mask.from_bytes(mask), proposal_score),
                    parent=None if parent is None else build(parent),
                    is_area=bool(is_area),
                    **dict(zip(names, rows[number][8:], strict=True)),
                )
            return built[number]

        return Findings(map(build, range(len(rows))))

    def regions_of(self, digest: str) -> StoredEmbeddings | None:
        """The regions and vectors of the picture with this `digest`, if they were kept."""
        rows = self.db.run("SELECT regions, vectors FROM region_sets WHERE digest = ?", digest)
        return StoredEmbeddings.unpack(*rows[0]) if rows else None

    def has_photo(self, digest: str, *, current: bool = False) -> bool:
        """Whether a `digest` was processed: ever or, if `current`, with today's settings."""
        query = "SELECT 1 FROM photos WHERE digest = ? AND NOT (is_stale AND ?)"
        return bool(self.db.run(query, digest, current))

    def is_empty(self) -> bool:
        """Whether no photo has been processed."""
        return not self.db.run("SELECT 1 FROM photos LIMIT 1")

    def settings(self) -> dict[str, str]:
        """The fingerprint of each stage of the last run."""
        return dict(self.db.run("SELECT stage, fingerprint FROM settings"))

    def note(self, name: str) -> Any:
        """What `save_note` stored under this `name`, or None."""
        rows = self.db.run("SELECT value FROM notes WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def terms(self, level: str) -> dict[str, Term]:
        """The names at one `level`, "label" or "family", in the taxonomy's order."""
        rows = self.db.run("SELECT id, names, uri FROM terms WHERE level = ? ORDER BY rowid", level)
        return {key: Term(key, json.loads(names), uri) for key, names, uri in rows}

    def labels(self) -> list[Label]:
        """The labels of the models, and those that people added and still use."""
        terms, labels = self.terms("label"), []
        for kind, key, family in self.db.run(
            f"""SELECT kind, id, family FROM labels WHERE NOT is_own
                OR EXISTS (SELECT 1 FROM {IN_FORCE} AND label = labels.id) ORDER BY rowid"""
        ):
            term = terms.get(key, Term(key))
            labels.append(Label(key, term.names, term.uri, family=family, kind=Kind(kind)))
        return labels

    def record(self, table: str, task: str) -> Record | None:
        """What `save_record` stored for a `task` in the `table` "lessons" or "models"."""
        from safetensors.numpy import load

        rows = self.db.run(f"SELECT about, arrays FROM {table} WHERE task = ?", task)
        return (json.loads(rows[0][0]), load(rows[0][1])) if rows else None

    def save_record(self, table: str, task: str, record: Record) -> None:
        """Replace the `record` of a `task`, JSON values and arrays, in a `table`."""
        from safetensors.numpy import save

        self.db.insert(table, [(task, json.dumps(record[0]), save(dict(record[1])))], "REPLACE")

    def save_note(self, name: str, value: object) -> None:
        """Keep a JSON `value` under a `name`."""
        self.db.insert("notes", [(name, json.dumps(value))], "REPLACE")

    def save_profile(self, profile: Profile, changed: Collection[str], replace_model: bool) -> None:
        """Store a pipeline's `profile`, and drop or mark stale what its `changed` stages made.

        `replace_model` drops the stored copy of the dense model. Labels in use keep their names.
        """
        db = self.db
        db.insert("settings", profile.settings.items(), "REPLACE")
        db.run("UPDATE photos SET is_stale = 1 WHERE ?", bool(changed))
        db.run("DELETE FROM region_sets WHERE ?", "proposals" in changed)
        db.run("UPDATE region_sets SET vectors = NULL WHERE ?", "vectors" in changed)
        db.run("DELETE FROM models WHERE ?", replace_model)
        if not db.run("SELECT 1 FROM lessons UNION SELECT 1 FROM photos WHERE is_stale"):
            db.run(
                "DELETE FROM labels WHERE id NOT IN (SELECT label FROM ledger WHERE label NOTNULL)"
            )
            db.run(
                """DELETE FROM terms WHERE id NOT IN (SELECT coalesce(label, '') FROM ledger
                   UNION SELECT coalesce(family, '') FROM labels)"""
            )
        self.add_vocabulary(profile.labels, profile.families)
        self.save_note("proposals are given", bool(profile.given))
        self.save_note("motif vectors", profile.recipe)
        self.save_note(MAPS_NOTE, profile.maps)
        db.run("DROP TABLE IF EXISTS tiles")  # Earlier releases kept embedded tiles of each photo.
        if profile.dense and not db.run("SELECT 1 FROM models"):
            self.save_record("models", "motif", profile.dense)

    def mark_stale(self, digest: str | None) -> None:
        """Have the next run process the picture with this `digest` again."""
        self.db.run("UPDATE photos SET is_stale = 1 WHERE digest = ?", digest)

    def add_vocabulary(
        self, labels: Iterable[Term], families: Iterable[Term] = (), *, is_own: bool = False
    ) -> None:
        """Add `labels` and `families`. `is_own` marks labels as a person's."""
        labels, families = list(labels), list(families)
        # A family is also the label of a finding whose class is unsure.
        levels = (("family", families), ("label", families), ("label", labels[::-1]))
        terms = {(level, term.id): term for level, own in levels for term in own}
        choices = (x for x in labels if isinstance(x, Label) and x.kind and not x.background)
        with self.db.transaction():
            rows = ((*key, json.dumps(dict(term.names)), term.uri) for key, term in terms.items())
            self.db.insert("terms", rows, "INSERT OR IGNORE" if is_own else "REPLACE")
            named = ((str(x.kind), x.id, x.family, is_own) for x in choices)
            self.db.insert("labels", named, "INSERT OR IGNORE" if is_own else "REPLACE")

    def save_photo(self, photo: Photo, result: Result, flaws: Iterable[str]) -> None:
        """Replace a `photo`'s `result` and `flaws`, and drop what teaching had made of it."""
        with self.db.transaction():
            self.db.run(
                """DELETE FROM findings WHERE digest = ?1
                   AND lesson = (SELECT lesson FROM photos WHERE digest = ?1)""",
                photo.digest,
            )
            row = photo.digest, photo.width, photo.height, False, ",".join(flaws), 0, False
            self.db.insert("photos", [row], "REPLACE")
            self.save_findings(photo.digest, result.findings)
            self.save_regions(photo.digest, result.regions)

    def save_findings(self, digest: str, findings: Sequence[Finding], lesson: int = 0) -> None:
        """Replace the `findings` of the picture `digest` in one `lesson`, where 0 is the run's.

        Each takes the id that the thing at its place has had, or else a new one.
        """
        keys = [(digest, *f.box, f.kind.value, f.label) for f in findings]
        with self.db.transaction():
            known, ids = self._numbers(digest), dict[int, int]()
            exact = {(digest, *x.box, x.kind, x.label): x.id for x in reversed(known)}
            for number, key in enumerate(keys):
                if key in exact and exact[key] not in ids.values():
                    ids[number] = exact[key]
            if rest := [number for number in range(len(keys)) if number not in ids]:
                new = [Sighting(digest, findings[n].box, *keys[n][5:], None, "") for n in rest]
                taken = set(ids.values())
                matches = match_findings(
                    new, [x for x in known if x.id not in taken], any_label=True
                )
                fresh = iter(self.db.new_ids(len(rest) - len(matches)))
                ids |= {
                    n: matches[k].id if k in matches else next(fresh) for k, n in enumerate(rest)
                }
                self.db.insert("numbers", [(*keys[n], ids[n]) for n in rest], "INSERT OR IGNORE")
            self.db.run("DELETE FROM findings WHERE lesson = ? AND digest = ?", lesson, digest)
            self.db.insert("findings", ((lesson, digest, *x) for x in _finding_rows(findings, ids)))

    def number_drawn(self, digest: str, box: Box) -> int:
        """Return a new id for a `box` that a person has drawn in the picture `digest`."""
        (number,) = self.db.new_ids(1)
        self.db.insert("numbers", [(digest, *box, "", "", number)])
        return number

    def save_edit(self, edit: Edit) -> None:
        """Record an `edit` of a picture, so that its verdicts and ids hold in the new version."""
        self.ledger.append([edit])
        moved = (x.transformed(edit.new, np.array(edit.matrix)) for x in self._numbers(edit.old))
        rows = ((x.digest, *x.box, x.kind, x.label, x.id) for x in moved)
        self.db.insert("numbers", rows, "INSERT OR IGNORE")

    def show_lesson(self, lesson: int, digest: str | None = None) -> None:
        """Make the findings of `lesson` those that count, in the picture `digest` or in all."""
        self.db.run(
            "UPDATE photos SET lesson = ? WHERE digest = coalesce(?, digest)", lesson, digest
        )

    def drop_old_lessons(self) -> None:
        """Delete the taught findings that no longer count, a few pictures to a transaction."""
        stale = "SELECT rowid FROM findings WHERE lesson > 0 AND lesson < ? LIMIT 5000"
        while self.db.run(stale, lesson := self.note("lesson")):
            self.db.run(f"DELETE FROM findings WHERE rowid IN ({stale})", lesson)

    def save_regions(self, digest: str, own: StoredEmbeddings) -> None:
        """Replace the regions and vectors that are a picture's `own`, by its `digest`."""
        self.db.insert("region_sets", [(digest, *own.pack())], "REPLACE")

    def save_failure(self, name: str, error: str) -> None:
        """Note the `error` of the file of this `name`. It keeps any earlier records."""
        self.db.run("UPDATE files SET stamp = '', error = ? WHERE name = ?", error, name)

    def digests(self) -> list[str]:
        """The pictures that have been processed, in the order of storing."""
        return [digest for (digest,) in self.db.run("SELECT digest FROM photos ORDER BY rowid")]

    def taught_tasks(self) -> set[str]:
        """Those for which the survey keeps a taught head."""
        return {task for (task,) in self.db.run("SELECT task FROM lessons")}

    def forget_teaching(self) -> None:
        """Drop the taught heads. Their findings stay until the survey is relabelled."""
        self.db.run("DELETE FROM lessons")

    def mark_lost_untaught(self) -> bool:
        """Have the next run redo the photos whose untaught findings were not kept. True if any."""
        self.db.run("UPDATE photos SET is_stale = 1 WHERE lost_untaught")
        return bool(self.db.run("SELECT 1 FROM photos WHERE lost_untaught LIMIT 1"))

    def _numbers(self, digest: str) -> list[Sighting]:
        """Every place and label that the ids of a picture's findings have had."""
        rows = self.db.run(
            "SELECT * FROM numbers WHERE digest = ? AND kind != '' ORDER BY rowid", digest
        )
        return [Sighting(digest, Box(*x[1:5]), x[5], x[6], None, "", id=x[7]) for x in rows]


def _finding_rows(findings: Sequence[Finding], ids: dict[int, int]) -> list[tuple[object, ...]]:
    numbers = {(f.box, f.kind, f.label): n for n, f in enumerate(findings)}
    rows: list[tuple[object, ...]] = []
    for number, f in enumerate(findings):
        parent = f.parent and numbers.get((f.parent.box, f.parent.kind, f.parent.label))
        region = *f.box, f.region.mask and f.region.mask.to_bytes(), f.region.score
        said = f.kind.value, f.label, f.family, f.score, f.status.value, f.reason and f.reason.value
        rows.append((number, parent, *region, *said, f.model, ids[number], f.is_area))
    return rows
