"""From a dataset of boxes to a model folder."""

import statistics
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Unpack, cast

from heritage_core import (
    Dataset,
    DatasetError,
    Kind,
    SettingsError,
    Taxonomy,
    photo_header,
    write_yolo,
)
from heritage_core.datasets import is_background_name
from heritage_core.photos import PathLike
from heritage_core.runtime import choose_preset
from heritage_encoders.runtime import Compute
from heritage_eval import BoxScores, Evaluation, ModelResult, TrainingSet, training_report
from heritage_eval.reports import Report
from heritage_learn.training import Trained, Trainer, TrainingKeywords, TrainingRun
from heritage_style.detector import TASK, StyleDetector
from heritage_style.network.predictor import Predictor
from heritage_style.settings import PRESETS, DetectionSettings, TrainingSettings
from heritage_style.training.calibration import calibrate_detector
from heritage_style.training.initial_weights import (
    InitialWeights,
    find_initial_weights,
    locate_backbone,
)
from heritage_style.training.job import STAGED, Job, run_job
from heritage_style.training.report import comparison_report, curves_of, run_and_time


def train_style(
    data: Dataset | PathLike,
    output: PathLike,
    settings: TrainingSettings | str = "default",
    *,
    backbone: object = None,
    **options: Unpack[TrainingKeywords],
) -> TrainingRun:
    """Train a detector on everything but the test split. It is safe to kill.

    Args:
        data: Photos with boxes.
        output: The model's folder.
        settings: The training settings, or the name of one of `PRESETS`.
        backbone: A backbone in place of the settings': a name, a timm or DINOv2 encoder, or a
            timm module.
        **options: As `TrainingOptions` lists them. `weights` is the backbone
            or the stock YOLO file, and `device` may list several GPUs, as "cuda:0,1".

    Returns:
        The folder, for `StyleDetector.load`, with a summary of how the model did.
    """
    settings = choose_preset(settings, PRESETS)
    with tempfile.TemporaryDirectory() as scratch:
        if backbone is not None:
            if not isinstance(backbone, str):
                backbone, options["weights"] = locate_backbone(backbone, Path(scratch))
            architecture = replace(settings.architecture, backbone=backbone)
            settings = replace(settings, architecture=architecture)
        return StyleTrainer(data, **options).train(output, settings)


def choose_devices(device: str, precision: str) -> list[Compute]:
    """Resolve a `device` that may list several GPUs, as "cuda:0,1"."""

    first, *more = device.replace(" ", "").lower().split(",")
    names = [first, *(name if name.startswith("cuda") else f"cuda:{name}" for name in more)]
    if more and (not first.startswith("cuda:") or len(set(names)) < len(names)):
        raise SettingsError(f"write several GPUs as cuda:0,1, not '{device}'")
    return [Compute.choose(name, precision) for name in names]


class StyleTrainer(Trainer[TrainingSettings, StyleDetector]):
    """Trains detectors. Ultralytics runs in a subprocess, on resized copies of the photos."""

    task, packages = TASK, ("timm", "torch", "transformers", "ultralytics-opencv-headless")

    def __init__(self, data: Dataset | PathLike, **options: Unpack[TrainingKeywords]) -> None:
        super().__init__(data, **options)
        if self.dataset.task != "boxes":
            raise DatasetError(
                "a detector learns from boxes, and this dataset has one class for each picture; "
                "draw boxes, or train a classifier with 'heritage-motif train'"
            )
        self._taxonomy = Taxonomy.load(self.options.taxonomy or "tang-japanese")
        self._devices = choose_devices(self.options.device, self.options.precision)

    def prepare(self, settings: TrainingSettings, *, with_test: bool) -> TrainingSet:
        """Split the data, find its classes, and keep the boxes that the network trains on."""
        data = super().prepare(settings, with_test=with_test)
        without_test = data.without_test().dataset
        labels, self._families = without_test.class_labels(Kind.STYLE, self._taxonomy)
        self._labels = tuple(label for label in labels if not label.background)
        self._training_data = kept = with_classes(
            without_test, [label.id for label in self._labels]
        )
        with_boxes = {s.split for s in kept for a in s.annotations if not a.crowd}
        if not with_boxes:
            raise DatasetError("there is nothing to train on: every box is a crowd or background")
        if with_boxes != {"train", "val"}:
            self._training_data = replace(
                kept, samples=tuple(replace(s, split="train") for s in kept)
            )
        return data

    def plan(
        self, data: TrainingSet, settings: TrainingSettings
    ) -> tuple[object, Callable[[Path], Trained]]:
        """Fetch the initial weights. Return the run's identity, and the function that trains."""
        import torch

        from heritage_style.network.yolo import StyleNetwork

        if settings.batch < len(self._devices):
            raise SettingsError(f"{len(self._devices)} GPUs need a --batch of at least as many")
        start = find_initial_weights(settings, self.options.weights)
        with torch.random.fork_rng([]):  # Heads that do not fit are named before the long work.
            StyleNetwork(settings.architecture, len(self._labels), start.backbone_config)
        return (self._labels, settings, start.fingerprint), partial(self._fit, settings, start)

    def evaluate(self, folder: Path, test: Dataset) -> StyleDetector:
        """Load the detector in `folder`. `measure` runs and times all models together."""
        compute = {"device": self._devices[0].device, "precision": self.options.precision}
        return StyleDetector.load(folder, DetectionSettings(tile=0), **compute)

    def measure(
        self, results: Mapping[str, StyleDetector], test: Dataset, notes: list[str]
    ) -> Mapping[str, ModelResult]:
        """Run and time the detectors on the `test` split."""
        return run_and_time(results, test)

    def tabulate(
        self, results: Mapping[str, ModelResult], test: Dataset, notes: list[str]
    ) -> Report:
        """The paper's table, with each model's cost."""
        classes = [name for name in test.classes if not is_background_name(name)]
        return comparison_report(results, with_classes(test, classes), notes)

    def _fit(self, settings: TrainingSettings, start: InitialWeights, folder: Path) -> Trained:
        """Train in the job's `folder`, then calibrate and score the best epoch on validation."""
        import torch

        train, val = (
            [s for s in self._training_data if s.split == split] for split in ("train", "val")
        )
        # Ultralytics rewrites some JPEGs in place and leaves caches, so it gets only copies.
        if not (folder / STAGED).is_dir():
            write_yolo(self._training_data, folder / STAGED, long_side=settings.size)
        start.save(folder)
        Job(
            settings=settings,
            classes=len(self._labels),
            backbone_config=start.backbone_config,
            has_validation=bool(val),
            device=",".join(compute.device for compute in self._devices),
            bf16=all(compute.bf16 for compute in self._devices),
            threads=torch.get_num_threads(),
        ).save(folder)
        saved = run_job(folder, self.options.show_progress)
        sides = [max(photo_header(sample.path).size) for sample in train if sample.path]
        config = {
            "architecture": asdict(settings.architecture),
            "backbone": start.backbone_config,
            "size": settings.size,
            "training_side": round(statistics.median(sides)),
        }
        weights = {name: tensor.numpy() for name, tensor in saved["best"].items()}
        predictor = Predictor(
            config, self._labels, weights, self._devices[0].device, self.options.precision
        )
        head, record = calibrate_detector(
            predictor, self._labels, train, val, settings.target_error, settings.seed
        )
        name, curves = settings.architecture.name, curves_of(saved["history"], bool(val))
        summary = [
            f"{name}, from {start.name}: epoch {saved['best_epoch']} of {len(saved['history'])}, "
            f"at {settings.size} px."
        ]
        scores, diagnoses = None, []
        if val:
            ranked = {sample.name: predictor.rank(sample.load().pixels) for sample in val}
            diagnoses = [
                Evaluation.of_boxes(self._training_data.subset("val"), ranked, min_score=0.25)
            ]
            scores = cast("BoxScores", diagnoses[0].scores)
            summary.append(
                f"On {scores.photos} validation photos: mAP50 {scores.ap50:.1%}, "
                f"mAP50-95 {scores.map50_95:.1%}."
            )
        measured = {"curves": curves, "trust": asdict(record), "map50": scores and scores.ap50}
        return Trained(
            card={
                "classes": self._labels,
                "families": self._families,
                "preprocessing": config,
                "scores": {key: saved[key] for key in ("best_epoch", "seconds")} | measured,
            },
            training={"started_from": start.name},
            summary=[*summary, *record.advice()],
            report=training_report(name, record, history=curves),
            diagnoses=diagnoses,
            save=lambda card, folder: StyleDetector(card, predictor, head).save(folder),
        )


def with_classes(dataset: Dataset, classes: Sequence[str]) -> Dataset:
    """The `dataset` with only the boxes of these `classes`."""
    samples = tuple(
        replace(s, annotations=tuple(a for a in s.annotations if a.label in classes))
        for s in dataset
    )
    return replace(dataset, classes=tuple(classes), samples=samples)
