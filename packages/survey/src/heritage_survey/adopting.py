"""Making a survey that of a run's models, if its owner loses nothing by it or has agreed."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from heritage_core import PhotoError, load_photo
from heritage_core.datasets.proposals import FROM_FILE, regions_key
from heritage_survey import taxonomies
from heritage_survey.condition import MAPPER
from heritage_survey.database import SurveyError
from heritage_survey.following import Predecessors
from heritage_survey.migrations import rename_labels
from heritage_survey.pipeline import FINDER_SEPARATOR
from heritage_survey.results import Profile
from heritage_survey.store import SurveyStore

_SAMPLE = 200


def adopt(store: SurveyStore, profile: Profile, paths: Mapping[str, Path], overwrite: bool) -> bool:
    """Mark what the run must make anew. True if the survey was one of other photos.

    Findings stay until their replacements are stored. Adding a finder, or photos to a file of
    proposals, loses nothing, so it needs no `overwrite`.
    """
    before, now = store.settings(), profile.settings
    changed = [stage for stage in now if before.get(stage) != now[stage]]
    is_from_file = profile.given and before.get("proposals", "").startswith(FROM_FILE)
    if is_new_file := is_from_file and "proposals" in changed:
        changed.remove("proposals")
    finders = [set(s.get("finders", "").split(FINDER_SEPARATOR)) - {""} for s in (before, now)]
    losing = [stage for stage in changed if stage != "finders" or finders[0] - finders[1]]
    is_of_other_photos = not store.is_empty() and not _shares_a_photo(store, paths)
    conflict = "from other photos" if is_of_other_photos else None
    if losing and not store.is_empty():
        changes = (f"{s}: {before.get(s) or 'none'} then, {now[s] or 'none'} now" for s in losing)
        conflict = f"with other settings ({'; '.join(changes)})"
    if conflict and not overwrite:
        raise SurveyError(
            f"{store.folder} was made {conflict}; choose another folder, "
            "or add --overwrite to replace its findings. Verdicts are kept"
        )
    if is_new_file:
        _mark_other_proposals(store, profile.given)
    db = store.db
    with db.transaction():
        db.insert("settings", now.items(), "REPLACE")
        db.run("UPDATE photos SET is_stale = 1 WHERE ?", bool(changed))
        db.run("DELETE FROM region_sets WHERE ?", "proposals" in changed)
        db.run("UPDATE region_sets SET vectors = NULL WHERE ?", "vectors" in changed)
        is_mapped = MAPPER in "".join(finders[1] - finders[0])
        if conflict or is_mapped:
            db.run("DELETE FROM lessons WHERE ? OR task = 'damage'", bool(conflict))
            db.run("DELETE FROM tiles")
            db.run("DELETE FROM notes WHERE name = 'damage vectors'")
        if losing:
            db.run("DELETE FROM models")
        if conflict or losing:
            store.save_note(taxonomies.NOTE, {})
        rename_labels(db, profile.labels)
        store.save_vocabulary(profile.labels, profile.families)
        for task, recipe in profile.recipes.items():
            store.save_note(f"{task} vectors", recipe)
        if profile.dense and not db.run("SELECT 1 FROM models"):
            store.save_record("models", "motif", profile.dense)
    return is_of_other_photos


def _mark_other_proposals(store: SurveyStore, given: Mapping[str, str]) -> None:
    for name, file in store.files().items():
        own = store.regions_of(file.digest) if file.digest and name in given else None
        if own and regions_key(own.regions[: own.proposed]) != given[name]:
            store.db.run("UPDATE photos SET is_stale = 1 WHERE digest = ?", file.digest)


def _shares_a_photo(store: SurveyStore, paths: Mapping[str, Path]) -> bool:
    """Names prove nothing, since cameras reuse them. One known picture does, even if edited."""
    files = {name: file.digest for name, file in store.files().items() if file.digest}
    # A single photo that was edited in place has only its name to go by.
    if len(files) == 1 and files.keys() == paths.keys():
        return True
    predecessors = None
    for name in sorted(paths, key=lambda name: name not in files):
        with suppress(PhotoError):
            if store.has_photo((photo := load_photo(paths[name])).digest):
                return True
            predecessors = predecessors or Predecessors(store, list(files.values())[:_SAMPLE])
            if predecessors.find(photo, files.get(name)):
                return True
    return False
