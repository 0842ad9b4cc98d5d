"""Teaching a survey from its verdicts, and relabelling it."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from heritage_core import ArrayCache, ModelError, OutputError, SettingsError
from heritage_core.outputs import atomic_folder, locked
from heritage_core.workspaces import check_model_output
from heritage_encoders import EncoderLoader
from heritage_encoders.joined import Weights
from heritage_eval.trust import check_target
from heritage_survey.database import SurveyError
from heritage_survey.extras import require_extra
from heritage_survey.inventory import Inventory
from heritage_survey.notices import TEACHING_NOTE
from heritage_survey.report import write_report
from heritage_survey.teaching.lessons import TAUGHT
from heritage_survey.teaching.motifs import teach_motifs
from heritage_survey.teaching.relabelling import relabel_survey
from heritage_survey.teaching.sessions import Session, Taught
from heritage_survey.verdicts import Layer, Verdict

TASKS = {"motif": (Layer.ORNAMENT,), "damage": (Layer.DAMAGE, Layer.TILE)}

_UNDO = "To take all teaching back: heritage-survey teach {} --undo"


@dataclass(frozen=True)
class Teaching:
    """`models` are the folders that were written, and `failed` is why, by task."""

    report: Path
    summary: list[str]
    models: dict[str, Path]
    failed: dict[str, str]


def teach_survey(
    survey: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    tasks: Collection[str] = tuple(TASKS),
    save_models: bool = True,
    photos: str | os.PathLike[str] | None = None,
    target_error: float = 0.05,
    weights: Weights = None,
    device: str = "auto",
    precision: str = "auto",
    cache: ArrayCache | bool = True,
    overwrite: bool = False,
    show_progress: bool = False,
) -> Teaching:
    """Learn each of `tasks` that has verdicts, and relabel every photo. SAM does not run.

    The model goes to `output`, or else replaces the survey's own `models/TASK`. The photos are
    needed only for drawn boxes, and for damage in a survey that has had no damage model.
    """
    check_target(target_error)
    if unknown := set(tasks) - set(TASKS):
        raise SettingsError(f"unknown task '{min(unknown)}'; use {', '.join(TASKS)}")
    loader = EncoderLoader(weights=weights, device=device, precision=precision, cache=cache)
    with Inventory(survey) as opened, locked(opened.folder):
        inventory = Inventory(opened.store)  # As it is, now that no run can change it.
        verdicts = [v for v in inventory.log.verdicts() if v.spot.digest in inventory.by_digest]
        by_task = {
            t: own for t in tasks if (own := [v for v in verdicts if v.spot.layer in TASKS[t]])
        }
        if not by_task:
            raise SurveyError(
                f"{survey} has no verdicts to learn from; see 'heritage-survey review'. To take "
                "back what it was taught before, add --undo"
            )
        session = Session(inventory, loader, photos, target_error, show_progress)
        if output is not None:
            if len(by_task) > 1:
                raise SettingsError("a model is for one task; add --task motif or --task damage")
            check_model_output(output, survey, *session.photo_folders(), overwrite=overwrite)
        taught, failed = {}, {}
        for task, own in by_task.items():
            try:
                taught[task] = _teacher(task)(session, own)
            except (ModelError, SettingsError, SurveyError) as error:
                failed[task] = str(error)
        if not taught:
            raise SurveyError("; ".join(failed.values()))

        with inventory.store.db.transaction():
            for result in taught.values():
                result.lesson.save(inventory.store)
            inventory.store.save_note(TEACHING_NOTE, True)
        changes = relabel_survey(inventory, inventory.is_taught("damage"), show_progress)
        report, models = write_report(inventory).path, {}
        for task, result in taught.items() if save_models else ():
            folder = Path(output or inventory.folder / "models" / task)
            try:
                check_model_output(folder, *session.photo_folders(), overwrite=True)
                encoder = session.encoder(task)
                with atomic_folder(folder, overwrite=True) as draft:
                    result.save(draft, encoder, result)
                models[task] = folder
            except (ModelError, OutputError) as error:
                failed[task] = f"the survey is relabelled, but no model was written: {error}"
    summary = [line for result in taught.values() for line in result.summary]
    return Teaching(report, [*summary, changes, _UNDO.format(survey)], models, failed)


def undo_teaching(survey: str | os.PathLike[str], *, show_progress: bool = False) -> Teaching:
    """Bring back the findings that the runs made. Verdicts, merges and written models stay."""
    with Inventory(survey) as opened, locked(opened.folder):
        inventory, db = Inventory(opened.store), opened.store.db
        if not (db.run("SELECT 1 FROM lessons") or inventory.store.note(TEACHING_NOTE)):
            raise SurveyError(f"{survey} has not been taught")
        redraw = inventory.is_taught("damage") or bool(inventory.store.note(TEACHING_NOTE))
        with db.transaction():
            db.run("DELETE FROM lessons")
            inventory.store.save_note(TEACHING_NOTE, True)
        summary = ["Teaching is taken back.", relabel_survey(inventory, redraw, show_progress)]
        taught = "SELECT digest FROM untaught WHERE instr(model, ?)"
        if db.run(f"{taught} LIMIT 1", TAUGHT):
            db.run(f"UPDATE photos SET is_stale = 1 WHERE digest IN ({taught})", TAUGHT)
            summary.append("An earlier release kept no untaught findings; run the survey again.")
        return Teaching(write_report(inventory).path, summary, {}, {})


def _teacher(task: str) -> Callable[[Session, Sequence[Verdict]], Taught]:
    if task == "motif":
        return teach_motifs
    require_extra("damage", "teaching damage")
    from heritage_survey.teaching.damage import teach_damage

    return teach_damage
