"""Detect building styles and elements.

For example:
    heritage-style train boxes/ -o models/halls --minutes 30
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from heritage_core import (
    PhotoError,
    SettingsError,
    Taxonomy,
    classify_folder,
    find_in_folder,
    name_photos,
)
from heritage_core.files import check_output, check_output_file, split_names
from heritage_core.runtime.command_line import run_commands
from heritage_encoders import SiglipEncoder
from heritage_encoders.options import ComputeOptions, EncoderOptions
from heritage_learn.cli import EvaluationCommand, TrainingCommand, print_export
from heritage_style.comparison import compare_style
from heritage_style.detector import StyleDetector
from heritage_style.evaluation import evaluate_style
from heritage_style.export import export_style
from heritage_style.settings import NMS, PRESETS, DetectionSettings, TrainingSettings, ablation
from heritage_style.traditions import TraditionClassifier
from heritage_style.training.train import train_style


def main(argv: Sequence[str] | None = None) -> int:
    """Run heritage-style with the arguments `argv`, and return its exit status."""
    return run_commands(
        "heritage-style", __doc__, [train, compare, detect, classify, evaluate, export], argv
    )


@dataclass(frozen=True)
class _Training(TrainingCommand):
    """The options of train and compare.

    Attributes:
        preset: The settings to start from.
        yolo: The network: yolov8n (the default) to yolov8x, or yolov5.
        backbone: A timm or DINOv2 backbone, or none for YOLO's own.
        attention: The layers that get multi-head attention, such as 6,9, or none. By default 9.
        heads: The number of attention heads. By default 4.
        scratch: Start YOLO's own backbone from random weights.
        size: The side of the network's input, in pixels. By default 640.
        batch: The batch size.
        epochs: The number of epochs.
        minutes: Train for as many epochs as fit in this time, in place of --epochs.
    """

    preset: Annotated[str, Parameter(choices=PRESETS)] = "default"
    yolo: str | None = None
    backbone: str | None = None
    attention: str | None = None
    heads: int | None = None
    scratch: bool = False
    size: int | None = None
    batch: int | None = None
    epochs: int | None = None
    minutes: float | None = None

    def settings(self, from_scratch: bool) -> TrainingSettings:
        """Return the preset's settings, with these options applied."""
        if self.epochs is not None and self.minutes is not None:
            raise SettingsError("give either --epochs or --minutes")
        settings = PRESETS[self.preset]
        architecture = self._given("heads", "backbone")
        if self.yolo is not None:
            architecture["yolo"] = self.yolo.lower()
        if self.backbone.lower() == "none" if self.backbone else from_scratch:
            architecture["backbone"] = None
        if self.attention is not None:
            layers = [layer for layer in split_names(self.attention) if layer.lower() != "none"]
            if not all(map(str.isdecimal, layers)):
                raise SettingsError(f"write --attention as 6,9 or none, not '{self.attention}'")
            architecture["attention"] = tuple(map(int, layers))
        return replace(
            settings,
            architecture=replace(settings.architecture, **architecture),
            from_scratch=from_scratch,
            **self._given("size", "batch", "epochs", "minutes", "target_error", "seed"),
        )

    def _given(self, *names: str) -> dict[str, Any]:
        """Return the options with these `names` that the user gave, as keyword arguments."""
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def train(data: Path, /, *, options: _Training) -> list[str]:
    """Train a detector. Run it again to resume.

    For example:
        heritage-style train boxes/ -o models/halls --minutes 30

    Args:
        data: The dataset: a folder or a label file.
    """
    settings = options.settings(options.scratch)
    return options.run(train_style, options.dataset.load(data), settings)


def compare(
    data: Path,
    /,
    *,
    options: _Training,
    models: Annotated[str, Parameter(help=f"Some of {', '.join(ablation())}, as A,B.")] = "",
    seeds: int = 1,
    folds: int | None = None,
) -> list[str]:
    """Train YOLOv5, YOLOv8, YOLOv8-MHA and a pretrained backbone at one budget, and score them.

    For example:
        heritage-style compare boxes/ -o tables/ --size 320 --minutes 15

    Args:
        data: The dataset: a folder or a label file.
        seeds: How many times each model is trained.
        folds: Cross-validate by building in so many folds, in place of one test split.
    """
    recipes = ablation(options.settings(from_scratch=False), from_scratch=options.scratch)
    names = split_names(models.lower()) or list(recipes)
    if unknown := set(names) - set(recipes):
        raise SettingsError(f"unknown model '{min(unknown)}'; use {', '.join(recipes)}")
    chosen = {name: recipes[name] for name in names}
    dataset = options.dataset.load(data)
    return options.run(compare_style, dataset, chosen, data, seeds=seeds, folds=folds)


def detect(
    photos: Path,
    /,
    *,
    output: Path,
    model: Path,
    tile: int | None = None,
    confidence: float | None = None,
    nms: float = NMS,
    keep_rejected: bool = False,
    pictures: Path | None = None,
    compute: ComputeOptions = ComputeOptions(),
) -> list[PhotoError]:
    """Find a trained model's classes in photos, and write COCO.

    For example:
        heritage-style detect photos/ --model models/halls -o found.json

    Args:
        photos: A folder of photos, or one photo.
        output: The JSON file to write.
        model: A folder from 'heritage-style train'.
        tile: The side of the tiles in pixels, or 0 for none. By default the training photos' side.
        confidence: A fixed, uncalibrated score threshold.
        nms: The IoU threshold of non-maximum suppression.
        keep_rejected: Write rejected findings too.
        pictures: A folder that gets each photo with its findings drawn on it.
    """
    settings = DetectionSettings(tile=tile, confidence=confidence, nms=nms)
    name_photos(photos)  # Mistakes are reported before the model is loaded.
    check_output_file(output, photos, model)
    if pictures:
        check_output(pictures, model)
    detector = StyleDetector.load(
        model, settings, device=compute.device, precision=compute.precision
    )
    return find_in_folder(
        photos,
        output,
        detector.find,
        keep_rejected=keep_rejected,
        pictures=pictures,
        labels=detector.labels,
        show_progress=True,
    ).show(output)


def classify(
    photos: Path,
    /,
    *,
    output: Path,
    model: Path | None = None,
    taxonomy: str | None = None,
    compute: EncoderOptions = EncoderOptions(),
) -> list[PhotoError]:
    """Suggest each photo's building tradition (not its dynasty), and write a table.

    For example:
        heritage-style classify photos/ -o traditions.csv

    Args:
        photos: A folder of photos, or one photo.
        output: The CSV file to write.
        model: A folder from 'heritage-style train', whose best box then labels each photo.
        taxonomy: A taxonomy's name or file. By default traditions.
    """
    name_photos(photos)  # Mistakes are reported before any download.
    check_output_file(output, photos)
    classifier: StyleDetector | TraditionClassifier
    if model:
        check_output(output, model)
        if taxonomy or compute.encoder_weights:
            raise SettingsError(
                "a model has its own classes; leave out --taxonomy and --encoder-weights"
            )
        classifier = StyleDetector.load(model, device=compute.device, precision=compute.precision)
    else:
        classifier = TraditionClassifier(
            Taxonomy.load(taxonomy or "traditions"),
            SiglipEncoder(weights=compute.loader.weights_of("siglip-base"), **compute.keywords),
        )
    return classify_folder(photos, output, classifier, show_progress=True).show(output)


def evaluate(
    model: Path,
    data: Path,
    /,
    *,
    tile: int | None = None,
    options: EvaluationCommand = EvaluationCommand(),
) -> Any:
    """Score a model on labelled photos, and show its worst mistakes.

    For example:
        heritage-style evaluate models/halls boxes/ -o scores/

    Args:
        model: A folder from 'heritage-style train'.
        data: The dataset: a folder or a label file.
        tile: The side of the tiles in pixels, or 0 for none. By default the training photos' side.
    """

    def load(folder: Path, cache: bool, **compute: str) -> StyleDetector:
        """Load the detector, which has no feature cache."""
        return StyleDetector.load(folder, DetectionSettings(tile=tile), **compute)

    return options.run(evaluate_style, load, model, options.dataset.load(data), data)


def export(model: Path, /, *, output: Path) -> None:
    """Write a model as one file that runs without this toolkit.

    For example:
        heritage-style export models/halls -o halls.onnx

    Args:
        model: A folder from 'heritage-style train'.
        output: The ONNX file to write.
    """
    print_export(export_style(model, output))
