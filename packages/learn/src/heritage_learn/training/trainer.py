"""From a dataset to a model folder, or to several and a table: the steps that all tasks share."""

import copy
import gc
import logging
import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, Unpack, cast

from heritage_core import (
    Dataset,
    HeritageError,
    Kind,
    ModelCard,
    ModelError,
    Sample,
    SettingsError,
    Taxonomy,
    load_dataset,
)
from heritage_core.files import atomic_folder, cache_key, check_output_file, write_atomically
from heritage_core.photos import PathLike
from heritage_eval import Evaluation, ModelResult, TrainingSet, prepare_training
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


@dataclass
class _Progress:
    """What a comparison gathers as it runs: `notes`, models' `cards`, and why recipes `failed`."""

    notes: list[str] = field(default_factory=list)
    cards: list[ModelCard] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)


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
        self._source = data.root if isinstance(data, Dataset) else data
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
        """Load or run the model in `folder` for the `test` split. If that fails, others go on."""

    def measure(
        self, results: Mapping[str, Result], test: Dataset, notes: list[str]
    ) -> Mapping[str, ModelResult]:
        """Turn what `evaluate` gave into the comparison's rows on `test`, and add to its `notes`.

        A task whose `evaluate` gives a `ModelResult` needs no other.
        """
        return cast("Mapping[str, ModelResult]", results)

    @abstractmethod
    def tabulate(
        self, results: Mapping[str, ModelResult], test: Dataset, notes: list[str]
    ) -> Report:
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
        if self.options.folds is not None:
            raise SettingsError("folds are for a comparison; training makes one model")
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
            terms=wrong[0].terms,
        )
        write_atomically(page, gallery.to_html(self.options.language))
        return replace(run, mistakes=page)

    def compare(self, output: PathLike, recipes: Mapping[str, Recipe]) -> Comparison:
        """Write a model for each of `recipes` in `output`, and the report.

        A rerun keeps the finished models. One that fails is named, and the others go on. With the
        option `folds`, each fold's models lie in `fold-N`, and their predictions are pooled.
        """
        names = {_folder_name(name).casefold() for name in recipes}
        if not recipes or len(names) < len(recipes):
            raise SettingsError("a comparison needs at least one model, each under its own name")
        Report.check_folder(output, *filter(None, self.inputs))
        settings, progress = next(iter(recipes.values())), _Progress()
        if self.options.folds is None:
            data = self.prepare(settings, with_test=True)
            test = data.dataset.subset("test")
            progress.notes.append(f"Trained and validated on {len(test.outside)} photos.")
            results = self._run_recipes(output, data, recipes, progress)
        else:
            data, test, results = self._cross_validate(output, recipes, progress)

        dataset, balance = self._describe(data, progress.cards)
        notes = [*dict.fromkeys([*progress.notes, *data.notes])]
        notes += [f"{name} could not be trained." for name in progress.failed]
        report = self.tabulate(results, replace(test, families=dataset.families), notes)
        report = replace(report, data=report.data | balance.data | {"failed": [*progress.failed]})
        report = report.joined([balance])
        for role, source in {"Dataset": self._source, **self.options.sources}.items():
            report = report.naming(role, source, self.dataset if role == "Dataset" else None)
        page = report.save(output, self.options.language)
        return Comparison(report, page, data.unreadable, progress.failed)

    def _cross_validate(
        self, output: PathLike, recipes: Mapping[str, Recipe], progress: _Progress
    ) -> tuple[TrainingSet, Dataset, dict[str, ModelResult]]:
        """Test each of the `recipes` on every group, with models that were trained on the others.

        Returns the grouped data with no split, every fold's test photos in turn, and the pooled
        results on those. A recipe that fails in any fold has none.
        """
        settings, count = next(iter(recipes.values())), self.options.folds or 0
        unsplit = self._with_splits(dict.fromkeys(sample.name for sample in self.dataset))
        data = unsplit.prepare(settings, with_test=True)
        folds = data.folds(count, settings.seed)
        progress.notes.append(
            f"Each group was tested once, by a model that was trained on the other {count - 1} "
            "folds. Rare classes are counted over all folds."
        )
        if self.dataset.splits:
            progress.notes.append("The dataset's own split was not used.")
        tested: list[Sample] = []
        by_fold = []
        for number, splits in enumerate(folds, 1):
            if self.options.show_progress:
                logger.warning("Fold %d of %d", number, count)
            trainer, folder = self._with_splits(splits), Path(output, f"fold-{number}")
            fold = trainer.prepare(settings, with_test=True)
            by_fold.append(trainer._run_recipes(folder, fold, recipes, progress))
            tested += fold.dataset.subset("test")
        results = {
            name: ModelResult.pooled([fold[name] for fold in by_fold]) for name in by_fold[-1]
        }
        whole = replace(data.dataset, samples=tuple(replace(s, split=None) for s in data.dataset))
        groups = {sample.name: sample.columns for sample in whole}
        test = replace(whole, samples=tuple(replace(s, columns=groups[s.name]) for s in tested))
        return replace(data, dataset=whole), test, results

    def _with_splits(self, splits: Mapping[str, str | None]) -> Self:
        """Return a copy of the trainer that has the photos named in `splits`, in those splits."""
        trainer = copy.copy(self)
        samples = (replace(s, split=splits[s.name]) for s in self.dataset if s.name in splits)
        trainer.dataset = replace(self.dataset, samples=tuple(samples))
        return trainer

    def _run_recipes(
        self,
        output: PathLike,
        data: TrainingSet,
        recipes: Mapping[str, Recipe],
        progress: _Progress,
    ) -> Mapping[str, ModelResult]:
        """Train the `recipes` that have not failed, and measure them on the `data`'s test split."""
        test, results = data.dataset.subset("test"), {}
        for number, (name, settings) in enumerate(recipes.items(), 1):
            if name in progress.failed:
                continue
            if self.options.show_progress:
                logger.warning("%s (%d of %d)", name, number, len(recipes))
            folder = Path(output, _folder_name(name))
            try:
                self._train(folder, data.without_test(), settings, reuse=True)
                results[name] = self.evaluate(folder, test)
                progress.cards.append(ModelCard.load(folder, self.task))
            except Exception as error:  # Whatever stops one network, out of memory too.
                kind = "" if isinstance(error, HeritageError) else f"{type(error).__name__}: "
                progress.failed[name] = kind + " ".join(str(error).split())
        if not results:
            raise ModelError("; ".join(f"{x}: {cause}" for x, cause in progress.failed.items()))
        return self.measure(results, test, progress.notes)

    def _describe(self, data: TrainingSet, cards: Sequence[ModelCard]) -> tuple[Dataset, Report]:
        """Return the `data` with the families that the models' `cards` and any taxonomy give it.

        Also returns a report of its classes and families.
        """
        taxonomy = Taxonomy.load(self.options.taxonomy) if self.options.taxonomy else None
        labels, families = data.dataset.class_labels(Kind.MOTIF, taxonomy)
        for card in cards:
            labels, families = (*labels, *card.classes), (*families, *card.families)
        return data.described_by(labels, (*families, *(taxonomy.families if taxonomy else ())))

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
            examples = dict(Counter(label for sample in data.dataset for label in sample.labels))
            training = {**trained.training, "class_examples": examples, "key": key}
            card = ModelCard(
                task=self.task,
                training=asdict(settings) | training,
                data_fingerprint=data.fingerprint,
                seed=settings.seed,
                versions=ModelCard.versions_of((f"heritage-{self.task}", *self.packages)),
                **fields,
            )
            dataset, balance = self._describe(data, [card])
            diagnoses = [x.broken_down(dataset.families, examples) for x in trained.diagnoses]
            parts = [diagnosis.report for diagnosis in diagnoses]
            report = replace(
                trained.report,
                data=trained.report.data | balance.data | {"held_out": [x.data for x in parts]},
                notes=[*summary, *data.notes, *trained.report.notes],
            ).joined([*parts, balance])
            # People share models, so the data is named by its fingerprint alone.
            report = report.naming("Training set", None, data.fingerprint)
            with atomic_folder(output, overwrite=self.options.overwrite, manifest=True) as draft:
                trained.save(card, draft)
                report.save(draft, self.options.language)
            # The model may have mapped a checkpoint, and Windows cannot delete a mapped file.
            del trained
            gc.collect()
        return summary, [replace(x, report=x.report.joined([balance])) for x in diagnoses]


def _folder_name(recipe: str) -> str:
    """Make the name of a `recipe` safe as that of a folder."""
    return re.sub(r"[^\w+@-]", "_", recipe)
