"""Comparing a run's models and photos with those that a survey was made from."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from heritage_core import PhotoError, StoredRegions, load_photo
from heritage_survey.report.options import ReportOptions
from heritage_survey.run.following import EditFinder
from heritage_survey.run.recipe import describe_changes
from heritage_survey.run.taxonomies import TAXONOMIES_NOTE
from heritage_survey.store.database import SurveyError
from heritage_survey.store.results import Profile
from heritage_survey.store.store import SurveyStore

_STAGES = {
    "proposals": "its regions came from another proposer, preset, tile size, precision or release",
    "labels": "its labels came from another motif model, taxonomy, preset, precision or release",
    "vectors": "its embeddings came from another encoder or precision",
    "finders": "it had a damage, style or other model that is now left out or differs",
}


def reconcile_settings(
    store: SurveyStore,
    profile: Profile,
    paths: Mapping[str, Path],
    overwrite: bool,
    recipe: dict[str, Any] | None,
    options: ReportOptions,
) -> bool:
    """Compare the pipeline with the stored settings, and mark what must be recomputed.

    Returns True if the survey was made from other photos than those at `paths`.
    `recipe` is that of the pipeline, if it has one. Findings stay until their replacements are
    stored. Adding a finder, a first recogniser, or photos to a file of proposals loses nothing, so
    it needs no `overwrite`.
    """
    before, now, known = store.settings(), profile.settings, store.note("recipe")
    changed = [stage for stage in now if before.get(stage) != now[stage]]
    is_from_file = profile.given and store.note("proposals are given")
    if is_new_file := is_from_file and "proposals" in changed:
        changed.remove("proposals")
    finders = [set(json.loads(s.get("finders") or "[]")) for s in (before, now)]
    losing = [stage for stage in changed if stage != "finders" or finders[0] - finders[1]]
    if before.get("labels") == "none":
        losing = [stage for stage in losing if stage == "finders"]
    is_of_other_photos = not store.is_empty() and not _shares_a_photo(store, paths, options)
    conflict = "from other photos" if is_of_other_photos else None
    if losing and not store.is_empty():
        changes = describe_changes(known, recipe) if known and recipe else []
        conflict = f"with other settings ({'; '.join(changes or map(_STAGES.__getitem__, losing))})"
    if conflict and not overwrite:
        raise SurveyError(
            f"{store.folder} was made {conflict}; run it as before, choose another folder, "
            "or add --overwrite to replace its findings. Verdicts are kept"
        )
    if is_new_file:
        for name, file in store.files().items():
            stored = store.regions_of(file.digest or "") if name in profile.given else None
            if (
                stored
                and StoredRegions.key_of(stored.regions[: stored.proposed]) != profile.given[name]
            ):
                store.mark_stale(file.digest)
    with store.transaction():
        if conflict:
            store.forget_teaching()
        if conflict or losing:
            store.save_note(TAXONOMIES_NOTE, {})
        if recipe or changed:
            store.save_note("recipe", recipe)
        store.save_profile(profile, changed, replace_model=bool(losing))
    return is_of_other_photos


def _shares_a_photo(store: SurveyStore, paths: Mapping[str, Path], options: ReportOptions) -> bool:
    """Whether the survey knows one of these photos, even edited. Cameras reuse file names."""
    files = {name: file.digest for name, file in store.files().items() if file.digest}
    # A single photo that was edited in place has only its name to go by.
    if len(files) == 1 and files.keys() == paths.keys():
        return True
    edits = EditFinder(store, paths, options, files)
    for name in sorted(paths, key=lambda name: name not in files):
        with suppress(PhotoError):
            photo = load_photo(paths[name], name=name)
            if store.has_photo(photo.digest) or edits.find(photo):
                return True
    return False
