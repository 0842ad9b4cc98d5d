"""From a dataset to a model folder."""

import logging
import statistics
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from heritage_core import (
    Annotation,
    Dataset,
    DatasetError,
    Kind,
    Label,
    Taxonomy,
)
from heritage_core.photos import PathLike
from heritage_core.runtime import (
    choose_preset,
)
from heritage_encoders import EncoderLoader, JoinedEncoder, ZeroShotClassifier
from heritage_eval import Evaluation, ModelResult, TrainingSet, compare_models
from heritage_eval.reports import Report
from heritage_eval.trust import TrustRecord
from heritage_learn.training import Comparison, Trained, Trainer, TrainingKeywords, TrainingRun
from heritage_motif.dense.features import FeatureExtractor
from heritage_motif.dense.motifs import DenseMotifs
from heritage_motif.model_folder import TASK, Branch, MotifModel
from heritage_motif.settings import DEFAULT, PAPER, MotifSettings
from heritage_motif.training.classes import motif_labels
from heritage_motif.training.comparison import RECIPE_NAMES, run_variants, with_proposals
from heritage_motif.training.crop_training import train_classifiers
from heritage_motif.training.dense_calibration import HeldOut
from heritage_motif.training.examples import NON_MOTIF, labelled_crops, labels_of
from heritage_motif.training.job import Job, Log
from heritage_motif.training.proposals import (
    Proposals,
    ProposalSource,
    proposal_files,
    read_proposals,
)
from heritage_motif.training.settings import TRAINING_PRESETS, TrainingSettings
from heritage_motif.vocabulary import TAXONOMIES

logger = logging.getLogger(__name__)

_SMALL_BOX = 160
_ONLY_SUGGESTS = (
    "Whole photos: regions will be at most suggested. To have them accepted, train the dense "
    "model: give photos with boxes and --regions, and neither --encoder nor --method."
)
_FINDS_BY_STARTER = (
    "Whole photos: the starter finds components and carvings, and has learnt to name your motifs. "
    "Those findings are at most suggested."
)


def train_motifs(
    data: Dataset | PathLike,
    output: PathLike,
    settings: TrainingSettings | str = "default",
    *,
    encoder: object = None,
    regions: ProposalSource = None,
    components: Collection[str] = (),
    **options: Unpack[TrainingKeywords],
) -> TrainingRun:
    """Train a recogniser on everything but the test split. It is safe to kill.

    It adapts a shipped starter if the taxonomy extends a shipped one, or if the classes are
    shipped ones. `TrainingSettings(scratch=True)` trains from nothing instead.

    Args:
        data: Close-ups with a class each, or photos with boxes.
        output: The model's folder.
        settings: Or a name in `TRAINING_PRESETS`.
        encoder: Replaces the settings' own: a name, an encoder of ours, a torch module, or any
            object with `embed`. That last must be given to `MotifRecognizer.load` too.
        regions: Proposals for some or all of a box dataset's photos: COCO files, or regions by
            name.
        components: The classes, or families, that are components and not motifs.
        **options: As `heritage_learn.training.TrainingOptions` lists them.

    Returns:
        The folder, for `MotifRecognizer.load`, with a summary of how the model did.

    Examples:
        >>> from heritage_motif import MotifRecognizer
        >>> run = train_motifs("carvings", "model")
        >>> MotifRecognizer.load(run.model).predict("carvings/bat/0-0.png").label
        'bat'
    """
    settings = choose_preset(settings, TRAINING_PRESETS)
    given = {} if regions is None else {"default": regions}
    trainer = MotifTrainer(data, given, components, **options)
    if encoder is not None and not isinstance(encoder, str):
        trainer.encoder = trainer.loader.adopt(encoder)
        encoder = trainer.encoder.name
    return trainer.train(output, replace(settings, encoder=encoder or settings.encoder))


def compare_motifs(
    data: Dataset | PathLike,
    output: PathLike,
    recipes: Mapping[str, TrainingSettings] | None = None,
    *,
    regions: Mapping[str, ProposalSource] | None = None,
    components: Collection[str] = (),
    **options: Unpack[TrainingKeywords],
) -> Comparison:
    """Train several recognisers, and score them on the test split. A rerun keeps the models.

    Args:
        data: Close-ups with a class each, or photos with boxes.
        output: The folder for the models and the report.
        recipes: Settings by name. By default the paper's, a linear head and ours.
        regions: For boxes, proposals by name: default, paper, unfiltered or loose. The default
            ones choose the photos. A variant whose proposals are not given is left out.
        components: As for `train_motifs`.
        **options: As `heritage_learn.training.TrainingOptions` lists them.

    Returns:
        The report, and which recipes failed.
    """
    recipes = (
        {name: TRAINING_PRESETS[name] for name in RECIPE_NAMES} if recipes is None else recipes
    )
    return MotifTrainer(data, regions or {}, components, **options).compare(output, recipes)


class MotifTrainer(Trainer[TrainingSettings, Path]):
    """Trains and compares motif models, with the arguments of `compare_motifs`.

    Training uses only the "default" proposals among `regions`.
    """

    task, packages = TASK, ("scikit-learn", "timm", "torch", "transformers")

    def __init__(
        self,
        data: Dataset | PathLike,
        regions: Mapping[str, ProposalSource],
        components: Collection[str],
        **options: Unpack[TrainingKeywords],
    ) -> None:
        super().__init__(data, **options)
        self.inputs += [file for source in regions.values() for file in proposal_files(source)]
        self._labels, self._families = motif_labels(self.dataset, self.options.taxonomy, components)
        self._proposals = {name: read_proposals(x, self.dataset) for name, x in regions.items()}
        self.loader = EncoderLoader(weights=self.options.weights, **self.options.compute)
        self.encoder: JoinedEncoder | None = None
        self._described: tuple[Label, ...] = ()

    def prepare(self, settings: TrainingSettings, *, with_test: bool) -> TrainingSet:
        """Group and split the data. A comparison on boxes keeps only photos with proposals."""
        if with_test and self.dataset.task == "boxes":
            self.dataset = with_proposals(self.dataset, self._proposals)
        elif self.options.taxonomy is not None and self.dataset.task == "boxes":
            known, whole = {x.id for x in self._labels}, Taxonomy.load(self.options.taxonomy)
            self._described = tuple(label for label in whole.labels if label.id not in known)
            self._families = tuple(dict.fromkeys((*self._families, *whole.families)))
        data = super().prepare(settings, with_test=with_test)
        if self._proposals and not any(s.name in self._proposals["default"] for s in data.dataset):
            raise DatasetError("the proposals list none of the training photos; propose for those")
        if _may_adapt(settings) and self.options.taxonomy is None and (odd := self._odd_classes()):
            # Said now, since the other model is large and slow to make.
            logger.warning(
                "No starter is adapted, because no shipped taxonomy has %s. Correct the spelling, "
                "or add it in a --taxonomy that extends a shipped one.",
                odd,
            )
        if all(label.kind is not Kind.COMPONENT for label in self._labels):
            note = (
                "Every class counts as a motif. Name any others, such as doors, with --components."
            )
            data = replace(data, notes=(*data.notes, note))
        return data

    def plan(
        self, data: TrainingSet, settings: TrainingSettings
    ) -> tuple[object, Callable[[Path], Trained]]:
        """Load the encoders for the one model that the data and the settings call for."""
        dataset, given = data.dataset, self._proposals.get("default", {})
        proposals = {s.name: given[s.name] for s in dataset if s.name in given}
        boxes = [[(r.box, r.score) for r in regions] for regions in proposals.values()]
        depends_on: tuple[object, ...] = settings, self._labels, self._described, boxes
        is_auto, starter = settings.method == "auto" and not settings.encoder, None
        if _may_adapt(settings):
            starter = self._starter(settings)
            depends_on += (starter and starter.fingerprint,)
        if dataset.task == "boxes" and is_auto:
            if not any(x.id in s.labels for s in dataset for x in self._labels if not x.background):
                raise DatasetError(
                    "no training photo has a box of a component or a motif; add some"
                )
            if starter:
                return depends_on, lambda _: self._adapt(starter, dataset, proposals, settings)
            features = FeatureExtractor.load(self.loader, settings.patches)
            fit = partial(self._fit_dense, dataset, proposals, settings, features)
            return (*depends_on, features.fingerprint), fit

        non_motif = next((label for label in self._labels if label.background), NON_MOTIF)
        crops = labelled_crops(dataset, proposals, non_motif.id, settings.seed)
        labels = tuple(dict.fromkeys((*self._labels, non_motif)))
        _check_classes(labels_of(crops, labels))
        encoder = (starter.features.encoder if starter else self.encoder) or self.loader.load(
            settings.encoder or _default_encoder(dataset, settings, bool(proposals))
        )
        # True boxes have no masks, so hiding what lies outside a mask would give the answer away.
        recognizer = PAPER if settings.as_published else replace(DEFAULT, isolate=not proposals)

        def fit_crops(folder: Path) -> Trained:
            job = Job(
                labels=labels,
                non_motif=non_motif,
                crops=crops,
                settings=settings,
                recognizer=recognizer,
                encoder=encoder,
                loader=self.loader,
                workspace=folder,
                log=Log(),
                show_progress=self.options.show_progress,
            )
            branches = train_classifiers(job)
            classes = tuple(x for x in labels if any(x in y.labels for y in branches.values()))
            if not starter:
                if not (settings.as_published or settings.plain):
                    job.log.lines.append(_ONLY_SUGGESTS)
                return self._trained(job.log, classes, len(crops), recognizer, branches)
            from heritage_motif.training.adaptation import adapt_to_crops

            job.log.lines.append(_FINDS_BY_STARTER)
            dense = adapt_to_crops(starter, dataset.samples)
            return self._trained(job.log, classes, len(crops), recognizer, branches, dense)

        return (*depends_on, encoder.fingerprint), fit_crops

    def evaluate(self, folder: Path, test: Dataset) -> Path:
        """Pass the model's `folder` on: it serves several variants, so `measure` runs it."""
        return folder

    def measure(
        self, results: Mapping[str, Path], test: Dataset, notes: list[str]
    ) -> Mapping[str, ModelResult]:
        """Run the models on close-ups, or the paper's variants on whole photos."""
        return run_variants(results, test, self._proposals, notes, self.options)

    def tabulate(
        self, results: Mapping[str, ModelResult], test: Dataset, notes: list[str]
    ) -> Report:
        """Score the `results` side by side."""
        where = " in whole photos" if test.task == "boxes" else ""
        return compare_models(f"Motif recognisers{where}", test, results, notes)

    def _odd_classes(self) -> str:
        """Name the classes that a shipped taxonomy lacks, if it has at least half of them."""
        names = [label.id for label in self._labels if not label.background]
        shipped = map(Taxonomy.load, TAXONOMIES)
        unknown = min(([x for x in names if not t.find_label(x)] for t in shipped), key=len)
        return ", ".join(map(repr, unknown)) if 2 * len(unknown) <= len(names) else ""

    def _starter(self, settings: TrainingSettings) -> DenseMotifs | None:
        """Load the shipped starter that suits the classes, if one does."""
        from heritage_motif.training.adaptation import shipped_base, starter_with_labels

        given = None if self.options.taxonomy is None else Taxonomy.load(self.options.taxonomy)
        if (taxonomy := shipped_base(self._labels, given)) is None:
            return None
        features = FeatureExtractor.load(self.loader, settings.patches)
        return starter_with_labels(taxonomy, self._labels, self._families, features)

    def _adapt(
        self,
        starter: DenseMotifs,
        dataset: Dataset,
        proposals: Proposals,
        settings: TrainingSettings,
    ) -> Trained:
        """Adapt a `starter` to a dataset of boxes."""
        from heritage_motif.training.adaptation import adapt_to_boxes

        known = starter.decoder.columns
        samples = [
            replace(s, annotations=tuple(a for a in s.annotations if a.label in known))
            for s in dataset
        ]
        fitted = adapt_to_boxes(
            starter, samples, proposals, settings.target_error, self.options.show_progress
        )
        log = Log(lines=["The shipped starter was adapted. To train from nothing, add --scratch."])
        return self._trained_dense(log, dataset, bool(proposals), *fitted)

    def _fit_dense(
        self,
        dataset: Dataset,
        proposals: Proposals,
        settings: TrainingSettings,
        features: FeatureExtractor,
        folder: Path,
    ) -> Trained:
        """Train the dense model, keeping checkpoints in `folder`."""
        from heritage_motif.dense.detector import Detector
        from heritage_motif.training.dense_training import DenseTrainer

        labels = [x for x in (*self._labels, *self._described) if not x.background]
        # Zero-shot scores need something to tell ornament from: by default, the shipped background.
        others = [x for x in self._described if x.background] or Taxonomy.load(TAXONOMIES[0]).labels
        background = [x for x in others if x.background and all(x.id != y.id for y in labels)]
        unboxed = [label.id for label in self._described]
        samples = [replace(s, possible=(*s.possible, *unboxed)) for s in dataset]
        detector = Detector("trained", ZeroShotClassifier(labels + background, features.siglip))
        shared = DenseMotifs.from_taxonomies(TAXONOMIES[0], features, starters=False)
        dense, record, held_out = DenseTrainer(
            untrained=replace(shared, detectors=(detector,), families=self._families),
            folder=folder,
            target_error=settings.target_error,
            seed=settings.seed,
            show_progress=self.options.show_progress,
        ).train(samples, proposals)
        return self._trained_dense(Log(), dataset, bool(proposals), dense, record, held_out)

    def _trained_dense(
        self,
        log: Log,
        dataset: Dataset,
        has_proposals: bool,
        dense: DenseMotifs,
        record: TrustRecord,
        held_out: Sequence[HeldOut],
    ) -> Trained:
        """Add to a `log` how a `dense` model did on the `held_out` photos, and gather its parts."""
        floor = dense.decoder.gate.floor
        if has_proposals:
            log.add_calibration(record, "Whole photos")
        else:
            log.lines.append(
                f"Whole photos: F1 {record.f1:.2f} on held-out groups, at most suggested. "
                "To have findings accepted, give proposals with --regions."
            )
        uncorrected = replace(dense.decoder, correction=None)  # Held-out logits have their own.
        found = {
            photo.sample.name: [
                Annotation(f.label, f.box, f.score) for f in photo.findings(uncorrected)
            ]
            for photo in held_out
        }
        truth = replace(dataset, samples=tuple(photo.sample for photo in held_out))
        log.diagnoses.append(Evaluation.of_boxes(truth, found, floor))
        recognizer = replace(DEFAULT, component_threshold=floor, motif_threshold=floor)
        examples = sum(len(sample.annotations) for sample in dataset)
        return self._trained(log, dense.labels, examples, recognizer, {}, dense)

    def _trained(
        self,
        log: Log,
        classes: tuple[Label, ...],
        examples: int,
        recognizer: MotifSettings,
        branches: Mapping[str, Branch],
        dense: DenseMotifs | None = None,
    ) -> Trained:
        """Gather a model's parts and its `log` into what the shared trainer saves."""
        report = Report(title="Training of a motif model", data=log.scores, tables=[])
        return Trained(
            card={
                "classes": classes,
                "families": dense.families if dense else self._families,
                "scores": log.scores,
            },
            training={"examples": examples},
            summary=log.lines,
            diagnoses=log.diagnoses,
            report=report.joined(log.reports),
            save=lambda card, folder: MotifModel(card, branches, recognizer, dense).save(folder),
        )


def _may_adapt(settings: TrainingSettings) -> bool:
    """Whether these `settings` leave it to the classes whether a starter is adapted."""
    return settings.method == "auto" and not (settings.encoder or settings.scratch)


def _check_classes(labels: Sequence[Label]) -> None:
    """Refuse data whose `labels` are too few to train a classifier on."""
    if len(labels) < 2 or all(label.background for label in labels):
        has = ", ".join(label.id for label in labels) or "none"
        raise DatasetError(
            f"training needs examples of two classes, and the data has only: {has}; "
            "add another class, or one called 'background'"
        )


def _default_encoder(dataset: Dataset, settings: TrainingSettings, has_proposals: bool) -> str:
    """Name an encoder for crops. Small boxes and proposals are many, so they get a quick one."""
    sides = [max(a.box.width, a.box.height) for sample in dataset for a in sample.annotations]
    if sides and statistics.median(sides) <= _SMALL_BOX:
        return "dinov2-small@112"
    return "dinov2-small" if settings.plain or has_proposals else "dinov2-small+siglip-base@160"
