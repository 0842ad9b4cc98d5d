"""Creating the tables of a store, and upgrading those of the released formats 2 and 4."""

import json
from collections import defaultdict
from hashlib import sha256
from itertools import count, product
from pathlib import Path

import numpy as np

from heritage_core import Box, Mask, Region, box_iou
from heritage_survey.inventory.entries import KEPT, Entry, build_entries
from heritage_survey.inventory.objects import link_events
from heritage_survey.store.database import Database
from heritage_survey.store.embeddings import StoredEmbeddings
from heritage_survey.store.events import Completion, Layer, Sighting, Verdict
from heritage_survey.store.ledger import Ledger
from heritage_survey.store.matching import MATCH, match_findings
from heritage_survey.store.queries import Queries

_SQL = Path(__file__).with_name("sql")


def upgrade(db: Database, version: int) -> None:
    """Create the tables of an empty file, whose `version` is 0, or upgrade an earlier format.

    The result depends only on the old store, so copies that are upgraded apart can be merged.
    """
    if not version:
        _run_script(db, "schema")
        db.insert("notes", [("last id", json.dumps([db.copy_id, 0]))])
        return
    if version == 2:
        _run_script(db, "from_2")
        for (text,) in db.run("SELECT fingerprint FROM settings WHERE stage = 'finders'"):
            db.insert("settings", [("finders", text and json.dumps(text.split(" | ")))], "REPLACE")
    _run_script(db, "before_5", "schema", "from_4")
    if version == 2:
        _pack_regions(db)
        _number_as_exported(db)
    _fill_ledger(db)
    _run_script(db, "after_5")


def _run_script(db: Database, *names: str) -> None:
    """Run SQL files statement by statement, because `executescript` would end the transaction."""
    for name in names:
        for statement in (_SQL / f"{name}.sql").read_text(encoding="utf-8").split(";\n"):
            db.run(statement)


def _pack_regions(db: Database) -> None:
    """Turn format 2's row for each region into a row for each picture."""
    for (digest,) in db.run("SELECT DISTINCT digest FROM regions"):
        rows = db.run("SELECT * FROM regions WHERE digest = ? ORDER BY number", digest)
        *_, is_proposed, first_labels, _, packed = zip(*rows, strict=True)
        regions = [Region(Box(*r[2:6]), r[9] and Mask.from_bytes(r[9]), r[6]) for r in rows]
        vectors = packed[0] and np.frombuffer(b"".join(packed), "<f2").reshape(len(rows), -1)
        stored = StoredEmbeddings(regions, sum(is_proposed), first_labels, vectors)
        # Picture by picture, so that the file's pages are used again and it does not double.
        db.run("DELETE FROM regions WHERE digest = ?", digest)
        db.insert("region_sets", [(digest, *stored.pack(exactly=True))])
    db.run("DROP TABLE regions")


def _old_verdicts(db: Database, digest: str) -> list[Verdict]:
    """A picture's verdicts, each with the outline and score of the finding that it stood for."""
    findings, verdicts = Queries(db).finding_entries(digest), list[Verdict]()
    for row in db.run("SELECT * FROM verdicts WHERE digest = ? ORDER BY step, rowid", digest):
        step, _, *box, layer, status, kind, label, family, was, is_random, number = row
        said = Sighting(digest, Box(*box), kind, label, family, status, was=was, id=number)
        said.is_stroke, said.is_random = layer == Layer.STROKE, bool(is_random)
        under = [x for x in findings if x.id == number]
        for finding in under or [findings[n] for n in match_findings(findings, [said])]:
            said.model, said.is_area = finding.model, finding.is_area
            said.score = finding.score if finding.label == label else None
            said.box = finding.box if layer == Layer.DAMAGE else said.box
            if finding.box == said.box:
                said.parent, said.packed_mask = finding.parent, finding.packed_mask
        if not said.packed_mask:
            clicked = db.run("SELECT mask FROM outlines WHERE digest = ?", digest)
            said.packed_mask = next(
                (x for (x,) in clicked if Mask.from_bytes(x).box == said.box), None
            )
            said.packed_mask = said.packed_mask or Queries(db).region_mask(digest, said.box)
        seen = tuple(x.id for x in verdicts if x.sighting.id == number)
        event_id = _event_id(step, len(verdicts), row)
        verdicts.append(Verdict(said, seen=seen, id=event_id, step=step))
    return verdicts


def _event_id(step: int, number: int, content: object) -> str:
    """An id that a copy of the old store would give the same row. A step is one action."""
    return f"old-{step}:{number:05}-{sha256(repr(content).encode()).hexdigest()[:20]}"


def _old_events(db: Database, digest: str) -> tuple[list[Verdict | Completion], list[Entry]]:
    """A picture's verdicts and completions as events, and the entries that they make."""
    frame, events = (
        Queries(db).frame_of(digest),
        list[Verdict | Completion](_old_verdicts(db, digest)),
    )
    for row in db.run("SELECT * FROM completions WHERE digest = ? ORDER BY step", digest):
        event_id = _event_id(row[0], len(events), row)
        events.append(Completion(digest, frame, bool(row[2]), id=event_id, step=row[0]))
    return events, build_entries(Queries(db).finding_entries(digest), events, frame)


def _number_as_exported(db: Database) -> None:
    """Give format 2 the numbers of its plain CSV export, which counted kept records in order."""
    spare_ids = count(-(2**40), -1)
    for (digest,) in db.run("SELECT DISTINCT digest FROM verdicts"):
        # The last verdict on a box counted, and stood for the finding that it overlapped best.
        rows, latest = defaultdict(list), {}
        query = (
            "SELECT rowid, x1, y1, x2, y2, layer, kind, label, was FROM verdicts WHERE digest = ?"
        )
        for row, *box, layer, kind, label, was in db.run(f"{query} ORDER BY rowid", digest):
            key = *box, layer, None if layer == Layer.ORNAMENT else was
            rows[key].append(row)
            latest[key] = Sighting(
                digest, Box(*box), kind, was or label, None, "", id=next(spare_ids)
            )
            latest[key].is_stroke = layer == Layer.STROKE
        findings = Queries(db).finding_entries(digest)
        matches = match_findings(findings, list(latest.values()), any_label=True)
        ids = {said.id: findings[number].id for number, said in matches.items()}
        for key, said in latest.items():
            for row in rows[key]:
                db.run("UPDATE verdicts SET id = ? WHERE rowid = ?", ids.get(said.id, said.id), row)
    exported = []
    for (digest,) in db.run("SELECT digest FROM files WHERE digest NOTNULL ORDER BY name"):
        exported += [(digest, e.id) for e in _old_events(db, digest)[1] if e.status in KEPT]
    others = db.run("SELECT digest, id FROM findings UNION SELECT digest, id FROM verdicts")
    for number, end in enumerate([*exported, *others], 1):
        db.run(
            "UPDATE findings SET id = ? WHERE lesson = 0 AND digest = ? AND id = ?", number, *end
        )
        db.run("UPDATE verdicts SET id = ? WHERE digest = ? AND id = ?", number, *end)


def _fill_ledger(db: Database) -> None:
    """Turn verdicts, completions and the last answer on each linked pair into events."""
    ledger, links = Ledger(db), {}
    for (digest,) in db.run("SELECT digest FROM verdicts UNION SELECT digest FROM completions"):
        ledger.insert(_old_events(db, digest)[0])
    shown = {digest for (digest,) in db.run("SELECT digest FROM files")}

    def candidates(text: str) -> list[Entry]:
        digest, layer, box, *number = json.loads(text)
        entries = _old_events(db, digest)[1] if digest in shown else []
        kept = [entry for entry in entries if entry.status in KEPT and entry.layer == layer]
        if any(number):  # Format 2 had no ids.
            return [entry for entry in kept if entry.id in number]
        overlaps = box_iou([box], [entry.box for entry in kept])[0]
        return [kept[n] for n in np.flatnonzero(overlaps >= overlaps.max(initial=MATCH))]

    for row in db.run("SELECT * FROM links ORDER BY step, rowid"):
        # A component and a motif can share a box. The two that were merged have one label.
        pairs = product(candidates(row[1]), candidates(row[2]))
        if pair := min(pairs, key=lambda pair: pair[0].label != pair[1].label, default=None):
            links[frozenset(entry.id for entry in pair)] = row, pair
    for row, pair in links.values():
        events = link_events(*pair, bool(row[3]))
        for number, event in enumerate(events):
            event.id, event.step = _event_id(row[0], number, row), row[0]
        ledger.insert(events)
