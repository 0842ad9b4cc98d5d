"""From a dataset to a model folder, or to several and a table: the steps that all tasks share."""

import gc
import logging
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, Unpack

from heritage_core import Dataset, HeritageError, ModelCard, ModelError, SettingsError, load_dataset
from heritage_core.files import atomic_folder, cache_key, check_output_file, write_atomically
from heritage_core.photos import PathLike
from heritage_eval import Evaluation, TrainingSet, prepare_training
from heritage_eval.reports import Report
from heritage_learn.training.options import TrainingKeywords, TrainingOptions
from heritage_learn.workspaces import check_model_output, workspace

logger = logging.getLogger(__name__)

_NO_BUILDINGS = (
    "The data names no buildings, so views of one object may have counted as separate buildings. "
    "These figures then hold only for more photos like these, and not for new buildings; to prove "
    "more, add a building column or --levels."
)


@dataclass(frozen=True)
class TrainingRun:
    """The result of training a model.

    Attributes:
        model: The model's folder.
        summary: Sentences on how well the model did, and on what it will accept.
        notes: The assumptions that were made about the data.
        skipped: The cause, by the name of each photo that could not be read.
        mistakes: A page of the worst mistakes on held-out photos, if it was asked for.
            It shows those photos, so it lies beside the model's folder and not in it.
    """

    model: Path
    summary: tuple[str, ...]
    notes: tuple[str, ...]
    skipped: dict[str, str]
    mistakes: Path | None = None

    @classmethod
    def of(cls, model: PathLike, summary: Iterable[str], data: TrainingSet) -> Self:
        """Describe the `model` folder by its `summary` and the `data` that it learnt from."""
        return cls(Path(model), tuple(summary), (*data.dataset.notes, *data.notes), data.unreadable)


@dataclass(frozen=True)
class Comparison:
    """The result of training several models on the same data.

    Attributes:
        report: The tables that compare them.
        page: The HTML file in which the report was saved.
        skipped: The cause, by the name of each photo that could not be read.
        failed: The cause, by the name of each model that could not be trained.
    """

    report: Report
    page: Path
    skipped: dict[str, str]
    failed: dict[str, str] = field(default_factory=dict)


class TrainerSettings(Protocol):
    """What a `Trainer` reads of a task's settings, which are a dataclass."""

    @property
    def shares(self) -> tuple[float, float]:
        """The shares of the groups that go to val and to test, where the data has no splits."""

    @property
    def seed(self) -> int:
        """The random seed for the splits and for training."""


Recipe = TypeVar("Recipe", bound=TrainerSettings)
Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Trained:
    """A fitted model, as a task hands it to the `Trainer` to be saved.

    Attributes:
        card: The fields of the `ModelCard` that the task knows, `scores` among them.
        training: Facts about the training, which the card stores beside the settings.
        summary: Sentences for the user, which also open the report.
        report: The task's tables and plots.
        save: Writes the model, with its complete card, in an empty folder.
        diagnoses: Evaluations on held-out photos, which follow the report's tables.
    """

    card: Mapping[str, Any]
    training: Mapping[str, Any]
    summary: Sequence[str]
    report: Report
    save: Callable[[ModelCard, Path], None]
    diagnoses: Sequence[Evaluation] = ()


class Trainer(ABC, Generic[Recipe, Result]):
    """Trains and compares one task's models. A task gives `plan`, `evaluate` and `tabulate`.

    Args:
        data: A dataset, or a path to one.
        options: As `TrainingOptions` lists them.
    """

    task: ClassVar[str]
    packages: ClassVar[tuple[str, ...]]
    """The packages whose versions a model's card records."""

    def __init__(self, data: Dataset | PathLike, **options: Unpack[TrainingKeywords]) -> None:
        self.dataset, self.options = load_dataset(data), TrainingOptions(**options)
        self.inputs: list[PathLike | None] = [self.dataset.root]

    @abstractmethod
    def plan(self, data: TrainingSet, settings: Recipe) -> tuple[object, Callable[[Path], Trained]]:
        """Check that `settings` can train on `data`, and load what they start from.

        Returns:
            Everything but the data that the model depends on, which is hashed to tell whether a
            run can be resumed; and the function that fits the model. That function gets a folder
            for its checkpoints.
        """

    @abstractmethod
    def evaluate(self, folder: Path, test: Dataset) -> Result:
        """Score the model in `folder` on the `test` split, for `tabulate`."""

    @abstractmethod
    def tabulate(self, results: Mapping[str, Result], test: Dataset, notes: list[str]) -> Report:
        """Report the `results` on `test`, with `notes`. The first result is the baseline."""

    def prepare(self, settings: Recipe, *, with_test: bool) -> TrainingSet:
        """Group and split the dataset by the `settings`. Test photos are read only `with_test`."""
        return prepare_training(
            self.dataset,
            val_share=settings.shares[0],
            test_share=settings.shares[1] if with_test else None,
            seed=settings.seed,
            group_by=self.options.group_by,
            use_capture=self.options.use_capture,
            show_progress=self.options.show_progress,
        )

    def train(self, output: PathLike, settings: Recipe) -> TrainingRun:
        """Train with `settings` on all but the test split, and write the model to `output`."""
        check_model_output(output, *self.inputs, overwrite=self.options.overwrite)
        data = self.prepare(settings, with_test=False)
        page = Path(f"{os.path.abspath(output)}.mistakes.html")  # noqa: PTH100
        if self.options.mistakes:
            check_output_file(page, *filter(None, self.inputs))
        summary, diagnoses = self._train(output, data, settings, reuse=False)
        run = TrainingRun.of(output, summary, data)
        if not self.options.mistakes:
            return run
        page.unlink(missing_ok=True)
        if not (wrong := [x.illustrated() for x in diagnoses if x.mistakes]):
            return run
        gallery = Report(
            title="Mistakes on held-out photos",
            data={},
            tables=[],
            notes=[
                "Check their labels first. This page shows training photos; the model has none."
            ],
            galleries=lambda: [gallery for report in wrong for gallery in report.galleries()],
        )
        write_atomically(page, gallery.to_html())
        return replace(run, mistakes=page)

    def compare(self, output: PathLike, recipes: Mapping[str, Recipe]) -> Comparison:
        """Write a model for each of `recipes` in `output`, and the report.

        A rerun keeps the finished models. One that fails is named, and the others go on.
        """
        folders = {name: Path(output, re.sub(r"[^\w+@-]", "_", name)) for name in recipes}
        if not folders or len({str(path).casefold() for path in folders.values()}) < len(folders):
            raise SettingsError("a comparison needs at least one model, each under its own name")
        Report.check_folder(output, *filter(None, self.inputs))
        data = self.prepare(next(iter(recipes.values())), with_test=True)
        test, without_test = data.dataset.subset("test"), data.without_test()
        results, failed = {}, {}
        for number, (name, settings) in enumerate(recipes.items(), 1):
            if self.options.show_progress:
                logger.warning("%s (%d of %d)", name, number, len(recipes))
            try:
                self._train(folders[name], without_test, settings, reuse=True)
                results[name] = self.evaluate(folders[name], test)
            except Exception as error:  # Whatever stops one network, out of memory too.
                kind = "" if isinstance(error, HeritageError) else f"{type(error).__name__}: "
                failed[name] = kind + " ".join(str(error).split())
        if not results:
            raise ModelError("; ".join(f"{name}: {cause}" for name, cause in failed.items()))
        notes = [f"Trained and validated on {len(without_test.dataset)} photos.", *data.notes]
        notes += [f"{name} could not be trained." for name in failed]
        report = self.tabulate(results, test, notes)
        report = replace(report, data=report.data | {"failed": list(failed)})
        return Comparison(report, report.save(output), data.unreadable, failed)

    def _train(
        self, output: PathLike, data: TrainingSet, settings: Any, reuse: bool
    ) -> tuple[Sequence[str], Sequence[Evaluation]]:
        """Fit and save one model, and return its summary and its evaluations on held-out photos.

        With `reuse`, a finished model of the same data and settings is kept.
        """
        depends_on, fit = self.plan(data, settings)
        key = cache_key(data.fingerprint, depends_on)
        if reuse and Path(output, ModelCard.FILE_NAME).is_file():
            card = ModelCard.load(output, self.task)
            if card.training["key"] == key:
                return card.scores["summary"], ()
        check_model_output(output, overwrite=self.options.overwrite)
        with workspace(output, key) as folder:
            trained = fit(folder)
            summary = list(trained.summary)
            if not self.options.group_by and all(x.group == x.name for x in self.dataset):
                summary.append(_NO_BUILDINGS)
            fields = {**trained.card, "scores": {**trained.card["scores"], "summary": summary}}
            card = ModelCard(
                task=self.task,
                training={**asdict(settings), **trained.training, "key": key},
                data_fingerprint=data.fingerprint,
                seed=settings.seed,
                versions=ModelCard.versions_of((f"heritage-{self.task}", *self.packages)),
                **fields,
            )
            parts = [trained.report, *(diagnosis.report for diagnosis in trained.diagnoses)]
            notes = dict.fromkeys(note for part in parts for note in part.notes)
            report = replace(
                trained.report,
                data=trained.report.data | {"held_out": [part.data for part in parts[1:]]},
                tables=[table for part in parts for table in part.tables],
                notes=[*summary, *data.notes, *notes],
                plots=lambda: [plot for part in parts for plot in part.plots()],
            )
            with atomic_folder(output, overwrite=self.options.overwrite) as draft:
                trained.save(card, draft)
                report.save(draft)
            diagnoses = trained.diagnoses
            # The model may have mapped a checkpoint, and Windows cannot delete a mapped file.
            del trained
            gc.collect()
        return summary, diagnoses
