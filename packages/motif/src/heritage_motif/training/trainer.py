"""From a dataset to a model folder."""

import os
import statistics
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from heritage_core import (
    ArrayCache,
    Dataset,
    DatasetError,
    Kind,
    Label,
    ModelCard,
    Region,
    Term,
    load_regions,
)
from heritage_core.cache import cache_key
from heritage_core.datasets.opening import choose_dataset
from heritage_core.folders import PathLike
from heritage_core.model_card import package_versions
from heritage_core.outputs import atomic_folder
from heritage_core.settings import choose_preset
from heritage_core.workspaces import check_model_output, finished_model, workspace
from heritage_encoders import EncoderLoader
from heritage_encoders.joined import Weights
from heritage_eval import TrainingRun, TrainingSet, prepare_training
from heritage_eval.reports import Report
from heritage_motif.dense.motifs import DenseMotifs
from heritage_motif.model_folder import TASK, MotifModel
from heritage_motif.settings import DEFAULT, PAPER, MotifSettings
from heritage_motif.training.calibrated import log_trust, train_calibrated
from heritage_motif.training.classes import motif_labels
from heritage_motif.training.examples import NON_MOTIF, labelled_crops, labels_of
from heritage_motif.training.fixed import train_as_published, train_linear
from heritage_motif.training.job import Job
from heritage_motif.training.recipes import TRAINING_PRESETS, TrainingSettings
from heritage_motif.training.whole_photos import train_on_whole_photos
from heritage_motif.vocabulary import load_taxonomy
from heritage_motif.zero_shot import TaxonomySource

Proposals = Mapping[str, Sequence[Region]]
ProposalSource = PathLike | Sequence[PathLike] | Proposals | None
"""COCO files, or regions by the photo's name in the dataset."""

_PACKAGES = ("heritage-motif", "scikit-learn", "timm", "torch", "transformers")
_SMALL_BOX = 160
_ADVICE = "To have them accepted, train on photos with boxes, and give proposals with --regions."


def train_motifs(
    data: Dataset | PathLike,
    output: PathLike,
    settings: TrainingSettings | str = "default",
    *,
    regions: ProposalSource = None,
    taxonomy: TaxonomySource | None = None,
    components: Collection[str] = (),
    group_by: str | None = None,
    use_capture: bool = True,
    weights: Weights = None,
    device: str = "auto",
    precision: str = "auto",
    cache: ArrayCache | bool = True,
    overwrite: bool = False,
    show_progress: bool = False,
) -> TrainingRun:
    """Train on everything but the test split, which is never opened. It is safe to kill.

    `regions` are proposals for some or all of a box dataset's photos. `components` names the
    classes, or families, that are components and not motifs.
    """
    settings = choose_preset(settings, TRAINING_PRESETS)
    dataset = choose_dataset(data)
    check_model_output(output, dataset.root, *proposal_files(regions), overwrite=overwrite)
    vocabulary = motif_labels(dataset, taxonomy, components)
    proposals = read_proposals(regions, dataset)
    prepared = prepare_training(
        dataset,
        seed=settings.seed,
        group_by=group_by,
        use_capture=use_capture,
        show_progress=show_progress,
    )
    if regions is not None and not any(sample.name in proposals for sample in prepared.dataset):
        raise DatasetError("the proposals list none of the training photos; propose for those")
    if all(label.kind is not Kind.COMPONENT for label in vocabulary[0]):
        note = "Every class counts as a motif. Name any others, such as doors, with --components."
        prepared = replace(prepared, notes=(*prepared.notes, note))
    loader = EncoderLoader(weights=weights, device=device, precision=precision, cache=cache)
    trainer = Trainer(prepared, *vocabulary, loader, overwrite, show_progress)
    if taxonomy is not None and dataset.task == "boxes":
        known, whole = {label.id for label in vocabulary[0]}, load_taxonomy(taxonomy)
        described = tuple(label for label in whole.labels if label.id not in known)
        families = tuple(dict.fromkeys((*vocabulary[1], *whole.families)))
        trainer = replace(trainer, described=described, families=families)
    return trainer.train(output, settings, proposals)


def proposal_files(regions: ProposalSource) -> list[PathLike]:
    if regions is None or isinstance(regions, Mapping):
        return []
    return [regions] if isinstance(regions, str | os.PathLike) else list(regions)


def read_proposals(regions: ProposalSource, dataset: Dataset) -> Proposals:
    if regions is None:
        return {}
    if dataset.task != "boxes":
        raise DatasetError(
            "proposals go with true boxes, and the dataset has a class for each photo"
        )
    if isinstance(regions, Mapping):
        return regions
    if dataset.root is None:
        raise DatasetError("the dataset has no folder in which to find a proposals file's photos")
    files = (load_regions(file, dataset.root) for file in proposal_files(regions))
    return {name: own for found in files for name, own in found.items()}


@dataclass(frozen=True)
class Trainer:
    """Trains any number of models on one prepared set."""

    prepared: TrainingSet
    labels: tuple[Label, ...]
    families: tuple[Term, ...]
    loader: EncoderLoader
    overwrite: bool = False
    show_progress: bool = False
    described: tuple[Label, ...] = ()

    def train(
        self,
        output: PathLike,
        settings: TrainingSettings,
        proposals: Proposals,
        reuse: bool = False,
    ) -> TrainingRun:
        """With `reuse`, a model that this same training wrote there is kept."""
        dataset = self.prepared.dataset
        proposals = {s.name: proposals[s.name] for s in dataset if s.name in proposals}
        non_motif = next((label for label in self.labels if label.background), NON_MOTIF)
        crops = labelled_crops(dataset, proposals, non_motif.id, settings.seed)
        labels = tuple(dict.fromkeys((*self.labels, non_motif)))
        _check_classes(labels_of(crops, labels))
        encoder = self.loader.load(settings.encoder or _encoder(dataset, settings, bool(proposals)))
        boxes = [[(r.box, r.score) for r in own] for own in proposals.values()]
        key = cache_key(
            self.prepared.fingerprint, settings, labels, self.described, boxes, encoder.fingerprint
        )
        if reuse and (card := finished_model(output, TASK, key)):
            return TrainingRun.of(output, card.scores["summary"], self.prepared)
        check_model_output(output, overwrite=self.overwrite)

        with workspace(output, key) as folder:
            job = Job(
                dataset=dataset,
                labels=labels,
                described=self.described,
                families=self.families,
                non_motif=non_motif,
                proposals=proposals,
                crops=crops,
                settings=settings,
                recognizer=_recognizer(settings, bool(proposals)),
                encoder=encoder,
                loader=self.loader,
                workspace=folder,
                show_progress=self.show_progress,
            )
            if settings.method == "fine-tune":
                job.tunable()
            method = train_linear if settings.plain else train_calibrated
            branches = (train_as_published if settings.as_published else method)(job)
            dense, recognizer = self._for_whole_photos(job)
            known = [x for model in (*branches.values(), dense) if model for x in model.labels]
            card = ModelCard(
                task=TASK,
                classes=tuple(x for x in (*labels, *self.described) if x in known),
                families=self.families,
                scores=job.log.scores | {"summary": job.log.lines},
                training=asdict(settings) | {"examples": len(crops), "key": key},
                data_fingerprint=self.prepared.fingerprint,
                seed=settings.seed,
                versions=package_versions(_PACKAGES),
            )
            report = Report(
                title="Training of a motif model",
                data=job.log.scores,
                tables=job.log.tables,
                notes=[*job.log.lines, *self.prepared.notes],
                plots=lambda: job.log.plots,
            )
            with atomic_folder(output, overwrite=self.overwrite) as draft:
                MotifModel(card, branches, recognizer, dense).save(draft)
                report.save(draft)
        return TrainingRun.of(output, job.log.lines, self.prepared)

    def _for_whole_photos(self, job: Job) -> tuple[DenseMotifs | None, MotifSettings]:
        """Boxes teach it, unless they are only a source of crops for a chosen encoder or method."""
        settings = job.settings
        if settings.as_published or settings.plain:
            return None, job.recognizer
        has_copy = not isinstance(self.loader.weights, Mapping | None)
        is_for_crops = not job.proposals and (settings.encoder or has_copy)
        if job.dataset.task == "classes" or settings.method == "fine-tune" or is_for_crops:
            job.log.lines.append(f"Whole photos: regions will be at most suggested. {_ADVICE}")
            return None, job.recognizer
        dense, floor, record = train_on_whole_photos(job)
        if job.proposals:
            log_trust(job, record, "Whole photos")
        else:
            job.log.lines.append(
                f"Whole photos: F1 {record.f1:.2f} on held-out groups, at most suggested. {_ADVICE}"
            )
        return dense, replace(job.recognizer, component_threshold=floor, motif_threshold=floor)


def _check_classes(labels: Iterable[Label]) -> None:
    labels = list(labels)
    if len(labels) < 2 or all(label.background for label in labels):
        has = ", ".join(label.id for label in labels) or "none"
        raise DatasetError(
            f"training needs examples of two classes, and the data has only: {has}; "
            "add another class, or one called 'background'"
        )


def _encoder(dataset: Dataset, settings: TrainingSettings, has_proposals: bool) -> str:
    """Small boxes and proposals come by the hundred, so they get the quicker encoder alone."""
    sides = [max(a.box.width, a.box.height) for sample in dataset for a in sample.annotations]
    if sides and statistics.median(sides) <= _SMALL_BOX:
        return "dinov2-small@112"
    return "dinov2-small" if settings.plain or has_proposals else "dinov2-small+siglip-base@160"


def _recognizer(settings: TrainingSettings, has_proposals: bool) -> MotifSettings:
    if settings.as_published:
        return PAPER
    if not has_proposals:
        return DEFAULT
    # True boxes have no masks, so hiding what lies outside a mask would give the answer away.
    return replace(DEFAULT, isolate=False)
