"""Bringing a survey up to date with a folder of photos."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from heritage_core import (
    OutputError,
    PhotoError,
    SettingsError,
    load_photo,
    name_photos,
)
from heritage_core.files import check_output, locked, tidy
from heritage_core.photos import is_clutter
from heritage_core.runtime import progress
from heritage_survey.inventory.notices import notices_of
from heritage_survey.inventory.places import remember_place
from heritage_survey.inventory.reader import InventoryReader
from heritage_survey.report.options import ReportOptions
from heritage_survey.report.report import write_report
from heritage_survey.run.flaws import flaws_of
from heritage_survey.run.following import EditFinder
from heritage_survey.run.levels import check_remembered_levels
from heritage_survey.run.pipeline import Pipeline
from heritage_survey.run.recipe import (
    loader_of,
    pipeline_factory,
    portable_recipe,
    remembered,
    resume_recipe,
    with_precision,
)
from heritage_survey.run.reconciling import reconcile_settings
from heritage_survey.run.taxonomies import TAXONOMIES_NOTE, BuildingTaxonomies
from heritage_survey.run.timing import Stopwatch
from heritage_survey.run.workers import Task, ThisProcess, Workers
from heritage_survey.store import pictures
from heritage_survey.store.advice import AdviceTable
from heritage_survey.store.database import STORE_NAME
from heritage_survey.store.files import catch_up, record_file, settle, stamp_of
from heritage_survey.store.results import Profile, Result
from heritage_survey.store.store import SurveyStore
from heritage_survey.teaching.relabelling import relabel_photo
from heritage_survey.teaching.taught_heads import TaughtHead, load_taught_heads
from heritage_survey.teaching.taught_maps import TaughtMaps

# The report takes longer to write as the survey grows, so it is written less often.
_WORK_PER_REPORT = 20


@dataclass(frozen=True, kw_only=True)
class SurveyRun:
    """What `run_survey` did, and how the whole survey stands.

    Attributes:
        report: The page to open.
        photos: How many the survey has.
        processed: How many this run processed.
        failed: By name, why each photo could not be.
        seconds: This run's total for each stage.
        assesses_damage: Whether a damage model ran.
        buildings: How many the survey has.
        with_accepted_motif: Buildings with a confirmed or accepted motif.
        with_suggested_motif_only: Buildings whose motifs are all suggestions.
        notices: What the report also warns of, such as missing photos.
    """

    report: Path
    photos: int
    processed: int
    failed: dict[str, str]
    seconds: dict[str, float]
    assesses_damage: bool
    buildings: int
    with_accepted_motif: int
    with_suggested_motif_only: int
    notices: list[str]


def run_survey(
    photos: str | os.PathLike[str],
    survey: str | os.PathLike[str],
    pipeline: Pipeline | Workers | None = None,
    *,
    options: ReportOptions | None = None,
    recipe: Mapping[str, Any] | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    forget_missing: bool = False,
    remember: bool = True,
    show_progress: bool = False,
) -> SurveyRun:
    """Process the photos that the survey lacks, and write its report. It is safe to kill.

    Args:
        photos: A folder, or one photo.
        survey: Its folder.
        pipeline: The models, or workers that run them. By default those that the survey remembers,
            or else the default preset.
        options: The report's title, language and folder levels. By default the remembered ones.
        recipe: The keywords of `Pipeline.from_preset` that made `pipeline`, for the survey to
            remember. Files are given as `Path` objects.
        workers: How many photos a `Pipeline` takes at once, on threads that share its models. By
            default one for each core, up to eight, if it `is_thread_safe`, and otherwise one.
        overwrite: Replace the findings of other settings or photos. Verdicts always stay.
        forget_missing: Drop the records of a folder that has gone.
        remember: Note in the user's state folder where the photos and models are.
        show_progress: Show a bar on standard error.
    """
    if workers is not None and workers < 1:
        raise SettingsError(f"a run needs at least one worker, not {workers}")
    paths, folder = check_folders(photos, survey), Path(survey)
    if options is None:
        check_remembered_levels(folder, paths)
    if pipeline is None:
        recipe = resume_recipe(folder, recipe or {})
        pipeline = pipeline_factory(Path(photos), recipe)()
    options = options or msgspec.convert(remembered(folder, "options") or {}, ReportOptions)
    if recipe is not None and isinstance(pipeline, Pipeline):
        recipe = with_precision(recipe)
    runner = ThisProcess(pipeline, workers) if isinstance(pipeline, Pipeline) else pipeline
    with locked(folder), SurveyStore(folder, create=True) as store, runner.started() as profile:
        stored = None if recipe is None else portable_recipe(folder, recipe, False)
        is_of_other_photos = reconcile_settings(store, profile, paths, overwrite, stored, options)
        if recipe and remember:  # Only now, for a run that is refused must change nothing.
            portable_recipe(folder, recipe, True)
        name = os.fsencode(Path(photos).resolve().name).decode(errors="backslashreplace")
        store.save_note("folder name", tidy(name))
        store.save_note("options", msgspec.to_builtins(options))
        store.save_note("beside", remember_place(folder, "photos", Path(photos), remember))
        heads = load_taught_heads(store, loader_of(recipe or {}))
        run = _Run(store, paths, profile, options, runner, heads)
        names = list(run.waiting)
        run.process(runner, progress(names, show=show_progress and bool(names)))
        while run.waiting:  # Copies of pictures that were in a worker's hands at the time.
            run.process(runner, list(run.waiting))
        with run.stopwatch("save"):
            touched = InventoryReader(store).touched()
            settle(store, paths, touched, forget_missing or is_of_other_photos)
            run.forget_old_buildings()
            report = write_report(folder, is_locked=True)
        inventory = InventoryReader(store)
        assesses_damage, notices = inventory.assesses_damage, notices_of(inventory, "en")
        notices += [
            f"{name} is an edited version of a checked photo, so its verdicts and numbers follow."
            for name, digest in run.edited.items()
            if digest in touched
        ]
    return SurveyRun(
        report=report.path,
        photos=len(inventory.photos),
        processed=run.processed,
        failed=inventory.failed,
        seconds=run.stopwatch.seconds,
        assesses_damage=assesses_damage,
        buildings=len({photo.building for photo in inventory.photos.values()}),
        with_accepted_motif=len(report.sure),
        with_suggested_motif_only=len(report.kept - report.sure),
        notices=notices,
    )


def check_folders(
    photos: str | os.PathLike[str], survey: str | os.PathLike[str]
) -> dict[str, Path]:
    """The photos by name, once it is sure that the survey can be written without harm."""
    paths, folder = name_photos(photos), Path(survey)
    for output in (folder, folder / pictures.FOLDER):
        check_output(output, photos, apart=True)
    is_new = folder.is_dir() and not (folder / STORE_NAME).exists()
    if folder.is_file() or (is_new and not all(is_clutter(p.name) for p in folder.iterdir())):
        raise OutputError(f"{survey} is neither a survey nor empty; choose a new folder")
    return paths


class _Run:
    """Reads photos for the workers and stores their results. Only this writes to the store."""

    def __init__(
        self,
        store: SurveyStore,
        paths: Mapping[str, Path],
        profile: Profile,
        options: ReportOptions,
        workers: Workers,
        heads: Sequence[TaughtHead | TaughtMaps],
    ) -> None:
        self.store, self.paths, self.waiting = store, paths, dict.fromkeys(catch_up(store, paths))
        self.stopwatch, self.processed = Stopwatch(), 0
        self._profile, self._taxonomies = (
            profile,
            BuildingTaxonomies(store, paths, options, workers),
        )
        self._edits, self._options = EditFinder(store, paths, options, set(self.waiting)), options
        self.edited, self._earlier_buildings = dict[str, str](), dict[str, str]()
        self._heads, self._in_hand, self._due = heads, set[str](), 0.0

    def process(self, workers: Workers, names: Iterable[str]) -> None:
        for task, result in workers.map(self._tasks(names)):
            self._in_hand.remove(task.photo.digest)
            if isinstance(result, PhotoError):
                self._fail(task.photo.name, result)
            else:
                self.stopwatch.add(result.seconds)
                self.processed += self._save(task, result)

    def forget_old_buildings(self) -> None:
        """Keep each building's taxonomy under its present name only: an old one may be private."""
        chosen = self.store.note(TAXONOMIES_NOTE) or {}
        buildings = set(map(self._options.building_of, self.store.files()))
        names = {x: x if x in chosen else self._earlier_buildings.get(x) for x in sorted(buildings)}
        self.store.save_note(
            TAXONOMIES_NOTE, {x: chosen[was] for x, was in names.items() if was in chosen}
        )

    def _tasks(self, names: Iterable[str]) -> Iterator[Task]:
        for name in names:
            self._report_if_due()
            stamp = stamp_of(self.paths[name])
            try:
                with self.stopwatch("read"), PhotoError.while_processing(name):
                    photo = load_photo(self.paths[name], name=name)
                    is_known = self.store.has_photo(photo.digest, current=True)
            except PhotoError as error:
                self._fail(name, error)
                continue
            if is_known:
                self._save(Task(photo, stamp, None), None)
            elif photo.digest not in self._in_hand:
                self._in_hand.add(photo.digest)
                earlier = None if self._profile.given else self.store.regions_of(photo.digest)
                regions = earlier.regions[: earlier.proposed] if earlier else None
                with self.stopwatch("label"):
                    taxonomy = self._taxonomies.of(name) if self._profile.chooses_taxonomy else None
                yield Task(photo, stamp, regions, taxonomy)

    def _save(self, task: Task, result: Result | None) -> bool:
        try:
            with self.stopwatch("save"), PhotoError.while_processing(task.photo.name):
                self._store(task, result)
        except PhotoError as error:
            self._fail(task.photo.name, error)
            return False
        del self.waiting[task.photo.name]
        return True

    def _store(self, task: Task, result: Result | None) -> None:
        """Pictures first, so that whatever the store lists can be shown. Then one transaction."""
        store, photo = self.store, task.photo
        edit = self._edits.find(photo)
        if result:
            pictures.write_pictures(store.folder, photo, result.findings, result.regions.regions)
        elif not pictures.are_whole(store.folder, photo.digest):
            own = store.regions_of(photo.digest)
            found = store.findings_of(photo.digest)
            pictures.write_pictures(store.folder, photo, found, own.regions if own else ())
        flaws = flaws_of(photo.pixels) if result else ()
        with store.transaction():
            if edit:
                store.save_edit(edit)
                self.edited[photo.name] = photo.digest
            if result:
                store.save_photo(photo, result, flaws)
                if self._heads or AdviceTable(store).is_in_use():
                    relabel_photo(store, photo.digest, self._heads)
            if before := record_file(
                store, photo.name, task.stamp, photo.digest, edit.old if edit else None
            ):
                self._earlier_buildings[self._options.building_of(photo.name)] = (
                    self._options.building_of(before)
                )
        if result and any(head.task == "damage" for head in self._heads):
            found, regions = store.findings_of(photo.digest), result.regions.regions
            pictures.write_outlines(store.folder, photo.digest, photo.frame, found, regions)

    def _fail(self, name: str, error: PhotoError) -> None:
        self.store.save_failure(name, str(error).removeprefix(f"{name}: "))
        del self.waiting[name]

    def _report_if_due(self) -> None:
        if (start := time.monotonic()) >= self._due:
            with self.stopwatch("save"):
                write_report(self.store.folder, is_locked=True)
            self._due = start + _WORK_PER_REPORT * (time.monotonic() - start)
