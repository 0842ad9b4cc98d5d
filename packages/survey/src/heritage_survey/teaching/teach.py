"""Teaching a survey from its verdicts, and relabelling it."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from heritage_core import ArrayCache, ModelCard, ModelError, OutputError, SettingsError
from heritage_core.files import atomic_folder, locked
from heritage_core.trust import Gate
from heritage_encoders import EncoderLoader
from heritage_encoders.runtime import Weights
from heritage_learn import check_model_output
from heritage_survey.extras import require_extra
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.inventory import Inventory
from heritage_survey.report.report import write_report
from heritage_survey.store.advice import AdviceTable
from heritage_survey.store.database import SurveyError
from heritage_survey.store.events import Layer
from heritage_survey.teaching.changes import Changes
from heritage_survey.teaching.context import TeachingContext, TeachingResult
from heritage_survey.teaching.motifs import teach_motifs
from heritage_survey.teaching.relabelling import relabel_survey
from heritage_survey.teaching.taught_heads import load_taught_heads

TASKS = {"motif": (Layer.ORNAMENT,), "damage": (Layer.DAMAGE, Layer.STROKE)}
TOPICS = {
    "motif": (*TASKS["motif"], "completion", "undo", "redo"),
    "damage": (*TASKS["damage"], "undo", "redo"),
}
"""The topics of the events that may change what each task learns."""
LEARNT_NOTE, OFF_NOTE = "learnt verdicts", "learning is off"
ADVISED_NOTE = "taught only by asking"
"""Whether motifs would be untaught if no adviser had been asked."""

_UNDO = "To take all teaching back: heritage-survey teach {} --undo"


@dataclass(frozen=True)
class Teaching:
    """What teaching did.

    Attributes:
        report: The rewritten report.
        summary: Lines for a person to read.
        models: The folders that were written, by task.
        failed: Why a task was not learnt, by task.
    """

    report: Path
    summary: list[str]
    models: dict[str, Path]
    failed: dict[str, str]
    changes: Changes = field(default_factory=Changes, repr=False)
    """What it added, removed and relabelled, and the statuses that it changed."""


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
    """Learn from a survey's verdicts, and relabel every photo. SAM does not run.

    Args:
        survey: Its folder.
        output: Where the model goes. By default it replaces the survey's `models/TASK`.
        tasks: "motif", "damage" or both. One with no verdicts is left untaught.
        save_models: Also write each as a model folder.
        photos: Their folder, if it has moved. They are needed only for drawn boxes.
        target_error: The share of accepted labels that may be wrong on the average building.
        weights: Local weights, as for `EncoderLoader`.
        device: Where the encoders run.
        precision: "auto", "fp32" or "bf16".
        cache: Keep the encoders' features between runs.
        overwrite: Replace a model at `output`, or one in the survey that teaching did not write.
        show_progress: Draw progress bars.

    Examples:
        >>> with Inventory("survey/") as inventory:
        ...     inventory.relabel(inventory.entries("weiyang/house 1/gate.jpg")[:1], "lotus")
        >>> teach_survey("survey/", save_models=False).failed
        {}
    """
    Gate.check_target(target_error)
    if unknown := set(tasks) - set(TASKS):
        raise SettingsError(f"unknown task '{min(unknown)}'; use {', '.join(TASKS)}")
    loader = EncoderLoader(weights=weights, device=device, precision=precision, cache=cache)
    with Inventory(survey) as opened, locked(opened.folder):
        opened.store.make_writable()
        inventory = Inventory(store := opened.store)  # As it is, now that no run can change it.
        learnt = {task: store.ledger.count(TOPICS[task]) for task in tasks}
        by_task = _verdicts_by_task(inventory, tasks)
        unlearnt = store.taught_tasks().intersection(tasks) - by_task.keys()
        if not (by_task or unlearnt):
            raise SurveyError(
                f"{survey} has no verdicts to learn from; check ornament or paint damage in "
                "'heritage-survey review'"
            )
        context = TeachingContext(inventory, loader, photos, target_error, show_progress)
        if output is not None:
            if len(by_task) > 1:
                raise SettingsError("a model is for one task; add --task motif or --task damage")
            check_model_output(output, survey, *context.photo_folders(), overwrite=overwrite)
        taught, failed = {}, {}
        for task, given in by_task.items():
            try:
                taught[task] = _teacher(task)(context, given)
            except (ModelError, SettingsError, SurveyError) as error:
                failed[task] = str(error)
        if not (taught or unlearnt):
            raise SurveyError("; ".join(failed.values()))
        heads = {head.task: head for head in load_taught_heads(store) if head.task not in unlearnt}
        heads |= {task: result.head for task, result in taught.items()}
        changes = relabel_survey(inventory, [heads[x] for x in TASKS if x in heads], show_progress)
        store.save_note(LEARNT_NOTE, (store.note(LEARNT_NOTE) or {}) | learnt)
        if "motif" in taught:
            store.save_note(ADVISED_NOTE, False)
        report, models = write_report(survey, is_locked=True).path, {}
        for task, result in taught.items() if save_models else ():
            folder = Path(output or inventory.folder / "models" / task)
            try:
                check_model_output(folder, *context.photo_folders(), overwrite=True)
                if not (output or overwrite or _is_replaceable(folder)):
                    raise OutputError(
                        f"{folder} holds a model that teaching did not write; "
                        "move it, or add --overwrite"
                    )
                with atomic_folder(folder, overwrite=True) as draft:
                    result.save(context.card(result), draft)
                models[task] = folder
            except (ModelError, OutputError) as error:
                failed[task] = f"the survey is relabelled, but no model was written: {error}"
    summary = [line for result in taught.values() for line in result.summary]
    return Teaching(report, [*summary, str(changes), _UNDO.format(survey)], models, failed, changes)


def undo_teaching(survey: str | os.PathLike[str], *, show_progress: bool = False) -> Teaching:
    """Bring back the findings that a `survey`'s runs made, with a bar if `show_progress`.

    Verdicts, merges and written models stay. The review page stops learning until it is told to.
    """
    with Inventory(survey) as opened, locked(opened.folder):
        if not (store := opened.store).taught_tasks():
            raise SurveyError(f"{survey} has not been taught")
        store.save_note(OFF_NOTE, True)
        store.save_note(LEARNT_NOTE, {})
        changes = relabel_survey(Inventory(store), [], show_progress)
        summary = ["Teaching is taken back.", str(changes)]
        if store.mark_lost_untaught():
            summary.append("An earlier release kept no untaught findings; run the survey again.")
        return Teaching(write_report(survey, is_locked=True).path, summary, {}, {}, changes)


def _verdicts_by_task(inventory: Inventory, tasks: Collection[str]) -> dict[str, list[Entry]]:
    """The checked entries of each task that has any. Those in dispute teach nothing."""
    by_task = defaultdict[str, list[Entry]](list)
    if "motif" in tasks and AdviceTable(inventory.store).is_in_use():
        by_task["motif"] = []  # An adviser's answers are enough to learn from.
    for entry in inventory.verdicts():
        for task in tasks:
            is_example = entry.teaches_damage if task == "damage" else not entry.is_disputed
            if entry.layer in TASKS[task] and is_example:
                by_task[task].append(Entry(**vars(replace(entry.sighting(), packed_mask=None))))
    return by_task


def _is_replaceable(folder: Path) -> bool:
    """Whether a folder holds no model, or one that teaching wrote."""
    return not (folder / ModelCard.FILE_NAME).exists() or bool(
        ModelCard.load(folder, folder.name).training.get("taught")
    )


def _teacher(task: str) -> Callable[[TeachingContext, Sequence[Entry]], TeachingResult]:
    """Return the function that teaches a `task`."""
    if task == "motif":
        return teach_motifs
    require_extra("damage", "teaching damage")
    from heritage_survey.teaching.damage import teach_damage

    return teach_damage
