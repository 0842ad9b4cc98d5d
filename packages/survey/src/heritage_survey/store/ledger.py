"""The table of a survey's events. It only grows, and two copies of it merge by union."""

import secrets
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import msgspec

from heritage_survey.store.database import Database, SurveyError
from heritage_survey.store.events import AnyEvent, Completion, Grade, Undo, Verdict

_DECODER = msgspec.json.Decoder(AnyEvent)

IN_FORCE = """ledger AS event WHERE 'undo' IS NOT (
    SELECT topic FROM ledger WHERE subject = event.action ORDER BY step DESC, id DESC LIMIT 1)"""
"""SQL for the events whose action is not undone, to follow FROM."""


class Ledger:
    """Reads and appends the events in a survey's database."""

    def __init__(self, db: Database) -> None:
        self._db, self.copy_id = db, db.copy_id

    def append(self, events: Sequence[AnyEvent], checker: str = "", note: str = "") -> str:
        """Store `events` as one action of `checker`, and return its id, or "" if there are none."""
        action, time = secrets.token_hex(12), datetime.now().astimezone()
        with self._db.transaction():
            step = self._db.run("SELECT coalesce(max(step), 0) + 1 FROM ledger")[0][0]
            for number, event in enumerate(events):
                event.id, event.step, event.copy = f"{action}:{number:05}", step, self._db.copy_id
                event.checker, event.note = checker, note
                event.time = time.isoformat(timespec="seconds")
            self.insert(events)
        return action if events else ""

    def insert(self, events: Iterable[AnyEvent]) -> None:
        """Store events that already have their ids, passing over those that the ledger has."""
        self._db.insert("ledger", map(_row, events), "INSERT OR IGNORE")

    @property
    def store_version(self) -> object:
        """A value that changes whenever anything is written to the survey's database."""
        return self._db.version

    def events(self, digest: str, topic: str | None = None) -> list[Any]:
        """Return in order the events in force on a picture, or on a `topic` of it.

        In place of a `digest`, "" gives the links and edits, and "grades" the grades.
        """
        rows = self._db.run(
            f"""SELECT body FROM {IN_FORCE} AND subject = ? AND topic = coalesce(?, topic)
                ORDER BY step, id""",
            digest,
            topic,
        )
        return [self.decode(body) for (body,) in rows]

    def action(self, action: str) -> list[Any]:
        """Return the events of one `action` in order, even if it is undone."""
        rows = self._db.run("SELECT body FROM ledger WHERE action = ? ORDER BY id", action)
        return [self.decode(body) for (body,) in rows]

    def verdict_ids(self, label: str = "") -> list[tuple[str, str]]:
        """Return the id and picture of the verdicts in force, or with `label`, newest first."""
        query = f"SELECT id, subject FROM {IN_FORCE} AND label NOTNULL AND ? IN ('', label)"
        return self._db.run(f"{query} ORDER BY step DESC, id DESC", label)

    def merge(self, other: "Ledger") -> None:
        """Add the events of an `other` copy, and the numbers that it has given."""
        first_use = "SELECT * FROM numbers WHERE id = ? ORDER BY rowid LIMIT 1"
        for rows in other._db.stream("SELECT *, min(rowid) FROM numbers GROUP BY id"):
            for row in rows:
                if self._db.run(first_use, row[7]) not in ([], [row[:8]]):
                    raise SurveyError(
                        f"{self._db.path.parent} and {other._db.path.parent} give the number "
                        f"{row[7]} to different things, so they are not copies of one survey; "
                        "nothing was merged"
                    )
        for rows in other._db.stream("SELECT * FROM numbers ORDER BY rowid"):
            self._db.insert("numbers", rows, "INSERT OR IGNORE")
        for rows in other._db.stream("SELECT body FROM ledger ORDER BY row"):
            self.insert(other.decode(body) for (body,) in rows)

    def decode(self, body: bytes) -> AnyEvent:
        """Return the event that a row's `body` holds. A verdict on a tile becomes a stroke."""
        try:
            event: AnyEvent = _DECODER.decode(body.replace(b',"is_tile":', b',"is_stroke":'))
        except msgspec.DecodeError as error:
            raise SurveyError(f"{self._db.path} holds a damaged event ({error})") from error
        return event

    def digests(self) -> set[str]:
        """Return the pictures that people have worked on."""
        rows = self._db.run(
            f"""SELECT digest FROM (SELECT DISTINCT subject AS digest FROM ledger) WHERE EXISTS (
                SELECT 1 FROM {IN_FORCE} AND subject = digest
                AND (+label NOTNULL OR +topic = 'completion'))"""
        )
        return {digest for (digest,) in rows}

    def subjects_of(self, topic: str) -> set[str]:
        """Return the pictures that have had an event on a `topic`, even if it is undone."""
        return {x for (x,) in self._db.run("SELECT subject FROM ledger WHERE topic = ?", topic)}

    def last_action(self, checker: str) -> str | None:
        """Return the id of the latest action in force by `checker`, or by nobody in particular."""
        rows = self._db.run(
            f"""SELECT action FROM {IN_FORCE} AND checker IN (?, '')
                AND topic NOT IN ('undo', 'redo', 'edit') ORDER BY step DESC, id DESC LIMIT 1""",
            checker,
        )
        return rows[0][0] if rows else None

    def length(self) -> int:
        """Return how many events it has, undone ones included."""
        return int(self._db.run("SELECT coalesce(max(row), 0) FROM ledger")[0][0])

    def subjects_since(self, length: int) -> set[str]:
        """Return the digests that the events after the first `length` affect, and "" for links."""
        rows = self._db.run(
            """SELECT subject FROM ledger WHERE row > ?1 UNION SELECT subject FROM ledger
               WHERE action IN (SELECT subject FROM ledger WHERE row > ?1)""",
            length,
        )
        return {subject for (subject,) in rows}

    def count(self, topics: Sequence[str], enough: int | None = None) -> int:
        """Count all events on `topics` or, given `enough`, up to so many that are in force."""
        source = f"{IN_FORCE} AND" if enough else "ledger WHERE"
        query = f"SELECT 1 FROM {source} topic IN ({', '.join('?' * len(topics))}) LIMIT ?"
        return int(self._db.run(f"SELECT count(*) FROM ({query})", *topics, enough or -1)[0][0])


def _row(event: AnyEvent) -> tuple[object, ...]:
    """The columns by which an event is looked up, and its JSON."""
    topic, subject, label = type(event).__name__.lower(), "", None
    if isinstance(event, Verdict):
        subject, label = event.sighting.digest, event.sighting.label
        topic = topic if topic == "pin" else event.sighting.layer.value
    elif isinstance(event, Completion):
        subject = event.digest
    elif isinstance(event, Grade):
        subject = "grades"
    elif isinstance(event, Undo):
        subject = event.action
    action, body = event.id.partition(":")[0], msgspec.json.encode(event)
    return None, event.id, action, event.step, event.checker, topic, subject, label, body
