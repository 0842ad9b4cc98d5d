"""Classify and map damage to walls.

For example:
    heritage-damage train patches/ -o models/plaster
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from heritage_core import (
    Dataset,
    PhotoError,
    SettingsError,
    classify_folder,
    name_photos,
)
from heritage_core.files import check_output, check_output_file, split_names
from heritage_core.runtime.command_line import run_commands
from heritage_core.runtime.dataset_options import DatasetOptions
from heritage_damage.backbones.loading import backbone_name
from heritage_damage.evaluation import evaluate_damage
from heritage_damage.export import export_damage
from heritage_damage.folder import check_maps_output, map_folder
from heritage_damage.maps.measurements import read_scales
from heritage_damage.model import DamageModel
from heritage_damage.outlines.reading import load_damage_dataset
from heritage_damage.outlines.scoring import evaluate_outlines
from heritage_damage.settings import DEFAULT, PRESETS, HeadSettings, TrainingSettings
from heritage_damage.training.train import compare_damage, train_damage
from heritage_damage.zoo import BACKBONES, PAPER_BACKBONES
from heritage_encoders.options import ComputeOptions
from heritage_learn.cli import EvaluationCommand, TrainingCommand, print_export


def main(argv: Sequence[str] | None = None) -> int:
    """Run heritage-damage with the arguments `argv`, and return its exit status."""
    return run_commands(
        "heritage-damage", __doc__, [train, compare, classify, map_, evaluate, export], argv
    )


@dataclass(frozen=True)
class _Training(TrainingCommand):
    """The options of train and compare.

    Attributes:
        preset: The settings to start from.
        trials: The number of trials in the Bayesian search. By default 30, or fewer on little data.
        table6: Use the head settings that the paper published, with no search.
        native: Take the backbone from Keras Applications.
        undamaged: The classes that are no damage, as A,B.
    """

    preset: Annotated[str, Parameter(choices=PRESETS)] = "default"
    trials: int | None = None
    table6: bool = False
    native: bool = False
    undamaged: str = ""

    def settings(self, preset: str, backbone: str | None) -> TrainingSettings:
        """Return the settings of a `preset`, with the `backbone` and these options applied."""
        if self.table6 and self.trials is not None:
            raise SettingsError("--table6 runs no search; leave out --trials")
        settings = PRESETS["paper" if self.table6 else preset]
        backbone = backbone or settings.backbone
        return replace(
            settings,
            backbone=backbone,
            native=self.native,
            trials=settings.trials if self.trials is None else self.trials,
            head=HeadSettings.published(backbone) if self.table6 else None,
            target_error=self.target_error,
            seed=self.seed,
        )


def train(
    data: Path,
    /,
    *,
    options: _Training,
    backbone: Annotated[
        str | None, Parameter(help=f"One of {', '.join(BACKBONES)}; or A+B; or FILE.keras.")
    ] = None,
) -> list[str]:
    """Train on classes, masks or polygons. Run it again to resume.

    For example:
        heritage-damage train patches/ -o models/plaster

    Args:
        data: The dataset: a folder or a label file.
    """
    settings = options.settings(options.preset, backbone)
    dataset = _load_dataset(data, options.dataset)
    return options.run(train_damage, dataset, settings, undamaged=split_names(options.undamaged))


def compare(
    data: Path,
    /,
    *,
    options: _Training,
    backbones: Annotated[Sequence[str], Parameter(alias="--backbone", consume_multiple=1)] = (),
    folds: int | None = None,
) -> list[str]:
    """Train on several backbones, and write the paper's tables for your data.

    For example:
        heritage-damage compare patches/ --backbones paper:vit mobilenet-v2 -o out/

    Args:
        data: The dataset: a folder or a label file.
        backbones: Each as NAME or PRESET:NAME. By default all. Gains are over the first.
        folds: Cross-validate by building in so many folds, in place of one test split.
    """
    defaults = list(PAPER_BACKBONES)
    if options.native:
        defaults = [name for name in defaults if BACKBONES[name].application]
    elif options.preset != "paper" and not options.table6:
        defaults = [*BACKBONES, DEFAULT.backbone]
    recipes = {}
    for text in split_names(",".join(backbones or defaults)):
        preset, _, name = text.partition(":")
        preset = preset.lower()
        if not name or preset not in PRESETS:
            preset, name = options.preset, text
        title = backbone_name(name)
        if preset != options.preset:
            title += f" ({preset})"
        if title in recipes:
            raise SettingsError(f"the backbone '{title}' is given twice")
        recipes[title] = options.settings(preset, name)
    dataset = _load_dataset(data, options.dataset)
    undamaged = split_names(options.undamaged)
    return options.run(compare_damage, dataset, recipes, data, folds=folds, undamaged=undamaged)


@Parameter(name="*")
@dataclass(frozen=True)
class _ModelOptions:
    """The options that choose a trained model.

    Attributes:
        model: A folder from 'heritage-damage train'. By default, the crack starter.
    """

    model: Path | None = None
    compute: ComputeOptions = ComputeOptions()

    def load(self, photos: Path, output: Path) -> DamageModel:
        """Check `photos` and `output`, then load the model."""
        name_photos(photos)
        if self.model is None:
            return DamageModel(device=self.compute.device, precision=self.compute.precision)
        check_output(output, self.model)
        return DamageModel.load(self.model, **self.compute.keywords)


def classify(
    photos: Path, /, *, output: Path, options: _ModelOptions = _ModelOptions()
) -> list[PhotoError]:
    """Give each close-up one class, and write a table.

    For example:
        heritage-damage classify close-ups/ --model models/plaster -o labels.csv

    Args:
        photos: A folder of photos, or one photo.
        output: The CSV file to write.
    """
    check_output_file(output, photos)
    model = options.load(photos, output)
    return classify_folder(photos, output, model, show_progress=True).show(output)


def map_(
    photos: Path,
    /,
    *,
    output: Path,
    options: _ModelOptions = _ModelOptions(),
    tile: int | None = None,
    scale: str | None = None,
    lang: Literal["en", "zh"] = "en",
    overwrite: bool = False,
) -> list[PhotoError]:
    """Map and measure the damage in whole photos. With no model, it finds cracks.

    For example:
        heritage-damage map photos/ -o maps/
        heritage-damage map photos/ --model models/plaster -o maps/

    Args:
        photos: A folder of photos, or one photo.
        output: The folder to write.
        tile: The side of the squares that the network sees, in pixels. Smaller ones show more.
        scale: Millimetres a pixel, or a CSV file with the columns image and mm_per_px.
        lang: The language of the legends.
        overwrite: Replace earlier maps.
    """
    check_maps_output(photos, output, overwrite)
    read_scales(scale, name_photos(photos))  # Mistakes are reported before the model is loaded.
    return map_folder(
        photos,
        output,
        options.load(photos, output),
        tile=tile,
        scale=scale,
        language=lang,
        overwrite=overwrite,
        show_progress=True,
    ).show(output)


def evaluate(
    model: Path, data: Path, /, *, options: EvaluationCommand = EvaluationCommand()
) -> Any:
    """Score a model on labelled photos, and show its worst mistakes.

    For example:
        heritage-damage evaluate models/plaster patches/ -o scores/

    Args:
        model: A folder from 'heritage-damage train'.
        data: The dataset: a folder or a label file.
    """
    dataset = _load_dataset(data, options.dataset)
    score = evaluate_damage if dataset.task == "classes" else evaluate_outlines
    return options.run(score, DamageModel.load, model, dataset, data)


def export(model: Path, /, *, output: Path, map_size: tuple[int, int] | None = None) -> None:
    """Write a model's classifier or its map as one file that runs without this toolkit.

    For example:
        heritage-damage export models/plaster -o plaster.onnx
        heritage-damage export cracks -o cracks.onnx

    Args:
        model: A folder from 'heritage-damage train', or cracks for the starter.
        output: FILE.onnx, or FILE.keras for a classifier with a Keras backbone.
        map_size: Write the map, for photos of about this WIDTH HEIGHT.
    """
    print_export(export_damage(model, output, map_size=map_size))


def _load_dataset(data: Path, options: DatasetOptions) -> Dataset:
    """Open a dataset of classes, masks or polygons."""
    return load_damage_dataset(data, options.load)
