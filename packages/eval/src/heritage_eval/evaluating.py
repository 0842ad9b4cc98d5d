"""Running any model on a labelled dataset, and reporting what it gets wrong."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict

from heritage_core import (
    Annotation,
    Dataset,
    DatasetError,
    Finder,
    Finding,
    Findings,
    Labelled,
    ModelCard,
    Photo,
    PhotoError,
    PictureClassifier,
    Reason,
    Sample,
    SettingsError,
    Term,
    load_dataset,
)
from heritage_core.datasets import is_background_name
from heritage_core.files import cache_key, column_key
from heritage_core.photos import PathLike
from heritage_core.runtime import progress
from heritage_eval.data.balance import training_examples, with_families
from heritage_eval.data.splits import small_test_warnings
from heritage_eval.evaluation import Evaluation
from heritage_eval.metrics.mistakes import NOTHING, Outcome
from heritage_eval.reports.report import Report


class EvaluationKeywords(TypedDict, total=False):
    """The keywords of `evaluate_model`."""

    split: str | None
    show_progress: bool


def evaluate_model(
    model: PictureClassifier | Finder,
    data: Dataset | PathLike,
    output: PathLike | None = None,
    *,
    split: str | None = None,
    show_progress: bool = False,
) -> Evaluation:
    """Run a model on labelled photos, and score it.

    Args:
        model: One with `predict` for a dataset of classes, or with `find` for one of boxes. Its
            `labels` are matched to the dataset's classes by id or by name, whatever their case.
        data: A dataset, or a path to one.
        output: A folder for the report. `result.report.save` writes it in another language.
        split: "train", "val", "test" or "all". By default test, or all if there is none.
        show_progress: Show a bar on standard error.
    """
    dataset = load_dataset(data)
    if output is not None:
        Report.check_folder(output, *filter(None, [dataset.root]))
    method = "predict" if dataset.task == "classes" else "find"
    if not hasattr(model, method):
        raise SettingsError(
            f"a dataset of {dataset.task} needs a model with `{method}`, not {type(model).__name__}"
        )
    split = split or ("test" if "test" in dataset.splits else "all")
    dataset = dataset if split.lower() == "all" else dataset.subset(split)
    names, unknown = _match_classes(model, dataset) if isinstance(model, Labelled) else ({}, [])
    run = _Run(dataset, {"": NOTHING} | names, show_progress)
    evaluation = run.classify(model) if dataset.task == "classes" else run.find(model)
    families, examples, terms = _describe_classes(model, names, dataset)
    evaluation = evaluation.broken_down(families, examples)

    notes = [f"Scored on {len(run.read)} photos of the split '{split}'."]
    if split.lower() != "test":
        notes.append("If the model was trained on any of them, these scores are too good.")
    if unknown:
        notes.append(f"The model has no class for: {', '.join(unknown)}.")
    notes += [*small_test_warnings(run.read), *dataset.notes, *evaluation.report.notes]
    report = replace(evaluation.illustrated(), notes=notes, terms=terms)
    report = report.naming("Dataset", dataset.root, dataset)
    if isinstance(fingerprint := getattr(model, "fingerprint", None), str):
        report = report.naming("Model", None, cache_key(fingerprint))
    page = None if output is None else report.save(output)
    return replace(evaluation, report=report, page=page, skipped=run.skipped)


def _describe_classes(
    model: object, names: Mapping[str, str], dataset: Dataset
) -> tuple[Mapping[str, str], Mapping[str, int], list[Term]]:
    """Return each class's family, its number of training examples, and the model's translations.

    `names` renames the model's labels to the dataset's classes. The card of one of our trained
    models has the numbers. For any other model they are counted in the `dataset`.
    """
    known = model.labels if isinstance(model, Labelled) else ()
    labels = [replace(label, id=names[label.id]) for label in known]
    families, counts = getattr(model, "families", ()), {}
    if isinstance(card := getattr(model, "card", None), ModelCard):
        families, counts = card.families, card.training.get("class_examples", {})
    examples = {names.get(name, name): count for name, count in counts.items()}
    return (
        with_families(dataset, labels).families,
        examples or training_examples(dataset),
        [term for term in (*families, *labels) if isinstance(term, Term)],
    )


def _match_classes(model: Labelled, dataset: Dataset) -> tuple[dict[str, str], list[str]]:
    """Map the model's label ids to the dataset's classes, and list the classes that it lacks."""
    present = sorted({name for sample in dataset for name in sample.labels})
    spellings, names = {column_key(name): name for name in present}, {}
    for label in model.labels:
        matches = (spellings.get(column_key(x)) for x in (label.id, *label.names.values()))
        names[label.id] = label.id if label.id in present else next(filter(None, matches), label.id)
    unknown = [name for name in present if name not in names.values()]
    if present and unknown == present:
        raise DatasetError(
            f"the dataset has none of the model's classes: it has {', '.join(present[:5])}, "
            f"and the model {', '.join(list(names)[:5])}; rename them, or give the dataset that "
            "suits this model"
        )
    return names, unknown


class _Run:
    """One pass over a dataset, which records the samples that were `read` and `skipped`.

    `names` renames the model's labels to the dataset's classes.
    """

    def __init__(self, dataset: Dataset, names: dict[str, str], show_progress: bool) -> None:
        self._dataset, self._names, self._show_progress = dataset, names, show_progress
        self.read: list[Sample] = []
        self.skipped: list[PhotoError] = []

    def classify(self, model: Any) -> Evaluation:
        """Run a classifier on every photo, and evaluate its likeliest classes."""
        predict_all = getattr(model, "predict_all", partial(map, model.predict))
        findings = list(predict_all(self._photos()))
        return Evaluation.of_classes(
            Outcome.of(sample, finding)._replace(said=self._name(finding))
            for sample, finding in zip(self.read, findings, strict=True)
        )

    def find(self, model: Any) -> Evaluation:
        """Run a detector on every photo, and evaluate its boxes."""

        def boxes(findings: Findings) -> list[Annotation]:
            return [Annotation(self._name(f), f.box, f.score) for f in findings]

        kept, ranked = {}, {}
        for photo in self._photos():
            try:
                with PhotoError.while_processing(photo.name):
                    found = Findings(model.find(photo))
            except PhotoError as error:
                self.skipped.append(error)
                self.read.pop()
                continue
            kept[photo.name] = boxes(found.kept())
            unsure = found.where(lambda f: f.reason is Reason.LOW_CONFIDENCE)
            ranked[photo.name] = kept[photo.name] + boxes(unsure)
        samples = tuple(
            replace(s, annotations=[a for a in s.annotations if not is_background_name(a.label)])
            for s in self.read
        )
        return Evaluation.of_boxes(replace(self._dataset, samples=samples), kept, ranked=ranked)

    def _name(self, finding: Finding) -> str:
        """Return a `finding`'s label as the dataset spells it."""
        return self._names.get(finding.label, finding.label)

    def _photos(self) -> Iterator[Photo]:
        """Yield each readable photo, and record which were read and which skipped."""
        for sample in progress(self._dataset.samples, show=self._show_progress):
            try:
                photo = sample.load()
            except PhotoError as error:
                self.skipped.append(error)
                continue
            self.read.append(sample)
            yield photo
        if not self.read:
            raise DatasetError(f"no photo could be scored ({self.skipped[0]})")
