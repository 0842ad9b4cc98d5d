"""A survey's SQLite file.

Findings belong to a photo's pixels, and file names point at those. So a photo that is renamed,
moved, or taken away and put back is not processed again. The file holds no position and no
absolute path: it travels with the report.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from heritage_core import Box, Finding, Findings, HeritageError, Mask, Photo, Region, Term

STORE_NAME = "survey.sqlite"
STORE_FORMAT = 1

_APPLICATION_ID = int.from_bytes(b"HRTG")


class SurveyError(HeritageError):
    """A survey cannot be opened, or is not the one that was asked for."""


@dataclass(frozen=True)
class FileRecord:
    """A file of the photo folder: the `digest` of its pixels, or the `error` that it gave."""

    name: str
    stamp: str
    digest: str | None
    error: str | None
    width: int | None = None
    height: int | None = None


class SurveyStore:
    """Open it in a `with` block. Every method that writes is one transaction."""

    def __init__(self, folder: str | os.PathLike[str], *, create: bool = False) -> None:
        self.folder = Path(folder)
        self.path = self.folder / STORE_NAME
        if not create and not self.path.is_file():
            raise SurveyError(f"{folder} holds no survey; make one with 'heritage-survey run'")
        with self._errors():
            self._db = sqlite3.connect(self.path, timeout=60)
        try:
            self._check_format()
        except BaseException:
            self._db.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def files(self) -> dict[str, FileRecord]:
        rows = self._read(
            """SELECT name, stamp, digest, error, width, height
               FROM files LEFT JOIN photos USING (digest) ORDER BY name"""
        )
        return {row[0]: FileRecord(*row) for row in rows}

    def findings(self, name: str) -> Findings:
        """Everything found in the photo of this name, rejected findings included."""
        rows = self._read("SELECT digest FROM files WHERE name = ? AND error IS NULL", name)
        if not rows:
            raise SurveyError(f"the survey has no photo '{name}'")
        return self.findings_of(rows[0][0])

    def findings_of(self, digest: str) -> Findings:
        rows = self._read("SELECT * FROM findings WHERE digest = ? ORDER BY number", digest)
        built: dict[int, Finding] = {}

        def build(number: int) -> Finding:
            if number not in built:
                _, _, parent, *box, mask, proposal_score = rows[number][:9]
                kind, label, family, score, status, reason, model = rows[number][9:]
                built[number] = Finding(
                    region=Region(Box(*box), mask and Mask.from_bytes(mask), proposal_score),
                    kind=kind,
                    label=label,
                    family=family,
                    score=score,
                    status=status,
                    reason=reason,
                    parent=None if parent is None else build(parent),
                    model=model,
                )
            return built[number]

        return Findings(map(build, range(len(rows))))

    def has_photo(self, digest: str) -> bool:
        return bool(self._read("SELECT 1 FROM photos WHERE digest = ?", digest))

    def is_empty(self) -> bool:
        return not self._read("SELECT 1 FROM photos LIMIT 1")

    def settings(self) -> dict[str, str]:
        return dict(self._read("SELECT stage, fingerprint FROM settings"))

    def terms(self, level: str) -> dict[str, Term]:
        """The names of each 'label' or 'family', in the taxonomy's order."""
        rows = self._read("SELECT id, names, uri FROM terms WHERE level = ? ORDER BY rowid", level)
        return {key: Term(key, json.loads(names), uri) for key, names, uri in rows}

    def start_over(self, settings: Mapping[str, str]) -> None:
        with self._errors(), self._db:
            for table in ("files", "findings", "photos", "settings", "terms"):
                self._db.execute(f"DELETE FROM {table}")
            self._db.executemany("INSERT INTO settings VALUES (?, ?)", settings.items())

    def save_terms(self, labels: Iterable[Term], families: Iterable[Term]) -> None:
        rows = [
            (level, term.id, json.dumps(dict(term.names)), term.uri)
            for level, terms in (("label", labels), ("family", families))
            for term in terms
        ]
        with self._errors(), self._db:
            self._db.execute("DELETE FROM terms")
            self._db.executemany("INSERT OR IGNORE INTO terms VALUES (?, ?, ?, ?)", rows)

    def save_photo(self, photo: Photo, stamp: str, findings: Sequence[Finding]) -> None:
        """Record a file, with its findings unless these pixels already have theirs."""
        with self._errors(), self._db:
            size = photo.digest, photo.width, photo.height
            if self._db.execute("INSERT OR IGNORE INTO photos VALUES (?, ?, ?)", size).rowcount:
                insert = f"INSERT INTO findings VALUES ({', '.join('?' * 16)})"
                self._db.executemany(insert, _rows(photo.digest, findings))
            file = photo.name, stamp, photo.digest
            self._db.execute("REPLACE INTO files VALUES (?, ?, ?, NULL)", file)

    def save_failure(self, name: str, error: str) -> None:
        with self._errors(), self._db:
            self._db.execute("REPLACE INTO files VALUES (?, '', NULL, ?)", (name, error))

    def forget_files(self, names: Iterable[str]) -> None:
        with self._errors(), self._db:
            self._db.executemany("DELETE FROM files WHERE name = ?", ((name,) for name in names))

    def _check_format(self) -> None:
        if not self._read("SELECT 1 FROM sqlite_schema"):
            schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
            with self._errors():
                self._db.executescript(
                    f"BEGIN; {schema} PRAGMA application_id = {_APPLICATION_ID};"
                    f"PRAGMA user_version = {STORE_FORMAT}; COMMIT;"
                )
        if self._read("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise SurveyError(f"{self.path} is another program's database; choose another folder")
        if (version := self._read("PRAGMA user_version")[0][0]) != STORE_FORMAT:
            raise SurveyError(
                f"{self.path} has format {version}, and this release reads {STORE_FORMAT}; "
                "upgrade heritage-survey"
            )
        self._read("PRAGMA secure_delete = ON")  # A forgotten file's name must not linger.

    def _read(self, query: str, *values: object) -> list[Any]:
        with self._errors():
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise SurveyError(f"{self.path}: {error}") from error


def _rows(digest: str, findings: Sequence[Finding]) -> Iterator[tuple[object, ...]]:
    numbers = {finding: number for number, finding in enumerate(findings)}
    for number, f in enumerate(findings):
        parent = None if f.parent is None else numbers.get(f.parent)
        region = *f.box, f.region.mask and f.region.mask.to_bytes(), f.region.score
        verdict = (
            f.kind.value,
            f.label,
            f.family,
            f.score,
            f.status.value,
            f.reason and f.reason.value,
        )
        yield digest, number, parent, *region, *verdict, f.model
