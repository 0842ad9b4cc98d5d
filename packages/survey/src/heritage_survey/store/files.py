"""Keeping a survey's list of files in step with the photo folder, and forgetting nothing early."""

import posixpath
from collections.abc import Collection, Mapping
from pathlib import Path

from heritage_survey.store import pictures
from heritage_survey.store.store import SurveyStore


def catch_up(store: SurveyStore, paths: Mapping[str, Path]) -> list[str]:
    """Mark the files that are missing and those that must be read, and return the latter."""
    files, db = store.files(unread=True), store.db
    waiting = [
        name
        for name, path in paths.items()
        if not (file := files.get(name))
        or not file.digest
        or file.error
        or file.is_stale
        or file.stamp != stamp_of(path)
        or not pictures.are_whole(store.folder, file.digest)
    ]
    with db.transaction():
        for name, file in files.items():
            if file.is_missing != (name not in paths):
                db.run("UPDATE files SET is_missing = ? WHERE name = ?", name not in paths, name)
        for name in waiting:
            db.run("INSERT OR IGNORE INTO files (name, stamp) VALUES (?, '')", name)
            db.run("UPDATE files SET stamp = '', error = NULL WHERE name = ?", name)
    return waiting


def record_file(
    store: SurveyStore, name: str, stamp: str, digest: str, was: str | None
) -> str | None:
    """Note that the file `name` shows the picture `digest`, which may be an edit of `was`.

    Returns the name that the file had before, if it has been moved here.
    """
    db, moved_from = store.db, None
    before = next((x for (x,) in db.run("SELECT digest FROM files WHERE name = ?", name)), None)
    db.insert("files", [(name, stamp, digest, None, False)], "REPLACE")
    db.run("DELETE FROM stranded WHERE digest = ?", digest)
    if before not in (None, digest):
        db.insert("stranded", [(before, digest)], "REPLACE")
        db.run("UPDATE stranded SET successor = ? WHERE successor = ?", digest, before)
    if before != digest:
        query = "SELECT name FROM files WHERE is_missing AND digest IN (?, ?) LIMIT 1"
        for (moved_from,) in db.run(query, digest, was):
            db.run("DELETE FROM files WHERE name = ?", moved_from)
    return moved_from


def settle(
    store: SurveyStore, present: Collection[str], touched: set[str], forget_missing: bool
) -> None:
    """Drop the files that were plainly deleted, and then the previews of what no file shows.

    A file is plainly deleted if its folder still holds `present` photos, and it is not the last to
    show one of the `touched` pictures, on which people have worked. If it is, it keeps its records
    and loses only its previews.
    """
    files, folders = store.files(unread=True), set(map(posixpath.dirname, present))
    at_risk = touched - {files[name].digest for name in present}
    unused = "SELECT digest FROM photos EXCEPT SELECT digest FROM files"
    with store.db.transaction():
        for name, file in files.items():
            is_deleted = posixpath.dirname(name) in folders and file.digest not in at_risk
            if file.is_missing and (forget_missing or is_deleted or not file.digest):
                store.db.run("DELETE FROM files WHERE name = ?", name)
        if forget_missing:
            store.db.run(f"REPLACE INTO stranded SELECT digest, '' FROM ({unused})")
    elsewhere = {x.digest for name, x in files.items() if posixpath.dirname(name) not in folders}
    for digest in at_risk & {file.digest for file in files.values()} - elsewhere:
        pictures.blank_out(store.folder, digest, store.queries.frame_of(digest))
    for (digest,) in store.db.run(unused):
        pictures.remove(store.folder, digest)


def stamp_of(path: Path) -> str:
    """It changes when the file may have."""
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
