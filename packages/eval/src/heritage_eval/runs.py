"""What every task's training and comparison give back."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from heritage_core import SettingsError
from heritage_core.folders import PathLike
from heritage_eval.reports.report import Report, check_report_folder
from heritage_eval.training_sets import TrainingSet


@dataclass(frozen=True)
class TrainingRun:
    """`summary` says how the model did and what it will accept. `skipped` is why, by photo."""

    model: Path
    summary: tuple[str, ...]
    notes: tuple[str, ...]
    skipped: dict[str, str]

    @classmethod
    def of(cls, model: PathLike, summary: Iterable[str], data: TrainingSet) -> "TrainingRun":
        return cls(Path(model), tuple(summary), (*data.dataset.notes, *data.notes), data.unreadable)


@dataclass(frozen=True)
class Comparison:
    """`failed` is why, for each model that could not be trained."""

    report: Report
    page: Path
    skipped: dict[str, str]
    failed: dict[str, str] = field(default_factory=dict)


def model_folders(
    output: PathLike, names: Iterable[str], *inputs: PathLike | None
) -> dict[str, Path]:
    """Where a comparison keeps each of its models, once it is sure that it can write there."""
    folders = {name: Path(output, re.sub(r"[^\w+@-]", "_", name)) for name in names}
    if not folders or len({str(path).casefold() for path in folders.values()}) < len(folders):
        raise SettingsError("a comparison needs at least one model, each under its own name")
    check_report_folder(output, *filter(None, inputs))
    return folders
