"""Label architectural components and decorative motifs.

For example:
    heritage-motif recognize photos/ -o findings.json
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from heritage_core import PhotoError, SettingsError, StoredRegions, classify_folder, name_photos
from heritage_core.files import check_output, check_output_file, check_output_folder, split_names
from heritage_core.runtime.command_line import run_commands
from heritage_encoders.options import EncoderOptions
from heritage_learn.cli import EvaluationCommand, TrainingCommand, print_export
from heritage_motif.adviser.model import Adviser
from heritage_motif.adviser.options import AdviserOptions
from heritage_motif.crops.zero_shot import check_taxonomies
from heritage_motif.evaluation import evaluate_motifs
from heritage_motif.export import EXPORT_PRESETS, export_motifs
from heritage_motif.folder import recognize_folder
from heritage_motif.pseudo_labels import write_pseudo_labels
from heritage_motif.recognizer import MotifRecognizer
from heritage_motif.settings import PAPER, PRESETS
from heritage_motif.training.comparison import PROPOSERS
from heritage_motif.training.settings import METHODS, TRAINING_PRESETS, TrainingSettings
from heritage_motif.training.train import compare_motifs, train_motifs
from heritage_motif.vocabulary import TAXONOMIES

__all__ = ["ZeroShotOptions"]

_STAGES = ("classify", "reject", "aggregate", "merge", "locate", "whole-frame", "fall-back")


def main(argv: Sequence[str] | None = None) -> int:
    """Run heritage-motif with the arguments `argv`, and return its exit status."""
    return run_commands(
        "heritage-motif",
        __doc__,
        [recognize, classify, pseudo_label, train, compare, evaluate, export],
        argv,
    )


@Parameter(name="*")
@dataclass(frozen=True)
class ZeroShotOptions:
    """The options for recognising ornament with no trained model.

    Attributes:
        taxonomy: A taxonomy's name or file. By default chinese or european, to suit each building.
        no_starter: Label by the taxonomy's descriptions alone, without the shipped starter model.
    """

    taxonomy: Sequence[str] = ()
    no_starter: bool = False
    compute: EncoderOptions = EncoderOptions()

    def check_unused(self) -> None:
        """Raise a SettingsError if any was given, since a trained model has no use for them."""
        if self.taxonomy or self.no_starter:
            raise SettingsError(
                "a motif model holds its own classes; leave out --taxonomy and --no-starter"
            )


@Parameter(name="*")
@dataclass(frozen=True)
class _RecognizerOptions(ZeroShotOptions):
    """The options that choose a recogniser.

    Attributes:
        model: A folder from 'heritage-motif train'. By default a shipped starter.
        preset: The recognition settings. A trained model has its own.
    """

    model: Path | None = None
    preset: Annotated[str | None, Parameter(choices=PRESETS)] = None

    def load(self, photos: Path, output: Path, without: Sequence[str] = ()) -> MotifRecognizer:
        """Check `photos` and `output`, then load the recogniser `without` the named stages."""
        name_photos(photos)  # Mistakes are reported before any download.
        stages_off: dict[str, Any] = {stage.replace("-", "_"): False for stage in without}
        is_paper = self.preset == "paper"
        if self.model:
            check_output(output, self.model)
            self.check_unused()
            recognizer = MotifRecognizer.load(self.model, **self.compute.loader.options)
            if self.preset and is_paper != (recognizer.settings == PAPER):
                raise SettingsError(f"{self.model} was trained for another preset; leave it out")
            recognizer.settings = replace(recognizer.settings, **stages_off)
            return recognizer
        taxonomies = check_taxonomies(self.taxonomy or TAXONOMIES)
        settings = replace(PRESETS[self.preset or "default"], **stages_off)
        if not settings.classify:
            return MotifRecognizer(settings=settings)
        return MotifRecognizer.from_taxonomies(
            taxonomies,
            self.compute.loader,
            method="crops" if is_paper else "dense",
            settings=settings,
            starters=not self.no_starter,
        )


@dataclass(frozen=True)
class _AdvisedOptions(_RecognizerOptions):
    """The options that choose a recogniser, or a vision-language model to ask.

    Attributes:
        model: A folder from 'heritage-motif train', or with --url a model's name on that server. \
By default a shipped starter.
    """

    model: Path | None = None
    advice: AdviserOptions = AdviserOptions()

    def adviser(self, photos: Path, pictures_each: int) -> Adviser | None:
        """Return the adviser, if one is named, once the user knows what it gets of the `photos`."""
        if self.advice == AdviserOptions():
            return None
        name = self.model.as_posix() if self.model else ""
        adviser = self.advice.open(name, not self.compute.no_cache, self.taxonomy)
        count = len(name_photos(photos))
        adviser.server.announce(count, count * pictures_each, adviser.labels)
        return adviser


def recognize(
    photos: Path,
    /,
    *,
    output: Path,
    regions: Path | None = None,
    without: Annotated[Sequence[str], Parameter(choices=_STAGES)] = (),
    min_score: float | None = None,
    keep_rejected: bool = False,
    pictures: Path | None = None,
    options: _AdvisedOptions = _AdvisedOptions(),
) -> list[PhotoError]:
    """Find components and motifs in whole photos, and write COCO.

    For example:
        heritage-motif recognize photos/ -o findings.json

    Args:
        photos: A folder of photos, or one photo.
        output: The JSON file to write.
        regions: A COCO file of more regions to label. The starters need none. Give it for \
--preset paper, a classifier of crops, a taxonomy with no starter, or a model trained with it.
        without: Switch a stage off. It can be repeated.
        min_score: The least score that is kept. By default the model's own, or 0.4.
        keep_rejected: Write rejected findings too.
        pictures: A folder that gets each photo with its findings drawn on it.
    """
    check_output_file(output, photos)
    if adviser := options.adviser(photos, pictures_each=2):
        options = replace(options, model=None)
    if pictures and options.model:
        check_output(pictures, options.model)
    return recognize_folder(
        photos,
        output,
        options.load(photos, output, without).with_min_score(min_score),
        regions=regions,
        adviser=adviser,
        keep_rejected=keep_rejected,
        pictures=pictures,
        show_progress=True,
    ).show(output)


def classify(
    photos: Path, /, *, output: Path, options: _AdvisedOptions = _AdvisedOptions()
) -> list[PhotoError]:
    """Give each close-up one label, and write a table.

    For example:
        heritage-motif classify close-ups/ -o labels.csv

    Args:
        photos: A folder of photos, or one photo.
        output: The CSV file to write.
    """
    check_output_file(output, photos)
    model = options.adviser(photos, pictures_each=1) or options.load(photos, output)
    return classify_folder(photos, output, model, show_progress=True).show(output)


def pseudo_label(
    photos: Path,
    /,
    *,
    output: Path,
    regions: Path,
    min_score: float | None = None,
    kind: Literal["component", "motif"] | None = None,
    options: _RecognizerOptions = _RecognizerOptions(),
) -> list[PhotoError]:
    """Write confident findings as a YOLO dataset.

    For example:
        heritage-motif pseudo-label photos/ --regions regions.json -o yolo/

    Args:
        photos: A folder of photos, or one photo.
        output: A new folder for the dataset.
        regions: A COCO file of regions from any proposer.
        min_score: The lowest score to keep. By default 0.85 for components and 0.80 for motifs.
        kind: Write only findings of this kind.
    """
    check_output_folder(output)
    labels = write_pseudo_labels(
        photos,
        output,
        StoredRegions(regions, photos),
        options.load(photos, output, without=["fall-back"]),
        min_score=min_score,
        kind=kind,
        show_progress=True,
    )
    boxes = sum(len(sample.annotations) for sample in labels.dataset)
    print(
        f"Wrote {output}. Model-labelled boxes: {boxes}. Photos: {len(labels.dataset)}, "
        f"and {labels.empty} left out with nothing confident."
    )
    if "val" not in labels.dataset.splits:
        print("There is no val split, because the photos are too few or all of one place.")
    return labels.skipped


@dataclass(frozen=True)
class _Training(TrainingCommand):
    """The options of train and compare.

    Attributes:
        components: The classes or families that are components and not motifs, as A,B.
        epochs: The number of fine-tuning epochs. The paper has 100.
    """

    components: str = ""
    epochs: int | None = None

    def settings(self, preset: str) -> TrainingSettings:
        """Return the settings of a `preset`, with these options applied."""
        settings = TRAINING_PRESETS[preset]
        if self.epochs is not None:
            settings = replace(settings, tuning=replace(settings.tuning, epochs=self.epochs))
        return replace(settings, target_error=self.target_error, seed=self.seed)


def train(
    data: Path,
    /,
    *,
    options: _Training,
    regions: list[Path] | None = None,
    preset: Annotated[str, Parameter(choices=TRAINING_PRESETS)] = "default",
    method: Annotated[str | None, Parameter(choices=METHODS)] = None,
    encoder: str | None = None,
    scratch: bool = False,
) -> list[str]:
    """Train a recogniser on close-ups or on photos with boxes. Run it again to resume.

    For example:
        heritage-motif train crops/ -o models/guanzhong

    Args:
        data: The dataset: a folder or a label file.
        regions: A COCO file of proposals for some of the photos with boxes. Findings in whole \
photos can then be accepted, and the model needs proposals afterwards. It can be repeated.
        preset: The settings to start from.
        method: What to train, in place of the preset's choice.
        encoder: A name such as swin-tiny or dinov2-small@112, or a Hub repository.
        scratch: Train from nothing, even where a shipped starter could be adapted.
    """
    settings = options.settings(preset)
    settings = replace(
        settings,
        method=method or settings.method,
        encoder=encoder or settings.encoder,
        scratch=scratch,
    )
    if options.epochs is not None and settings.method != "fine-tune":
        raise SettingsError("--epochs is for fine-tuning; add --method fine-tune, or leave it out")
    return options.run(
        train_motifs,
        options.dataset.load(data),
        settings,
        regions=regions,
        components=split_names(options.components),
    )


def compare(
    data: Path,
    /,
    *,
    options: _Training,
    regions: Sequence[str] = (),
    only: Annotated[Sequence[str], Parameter(choices=TRAINING_PRESETS, consume_multiple=1)] = (),
    folds: int | None = None,
) -> list[str]:
    """Train the paper's recipe, a linear head and the default, and score them on the test split.

    For example:
        heritage-motif compare facades/ --regions regions.json -o tables/

    Args:
        data: The dataset: a folder or a label file.
        regions: A COCO file of proposals. Write paper=FILE, unfiltered=FILE or loose=FILE for more.
        only: Train only these presets.
        folds: Cross-validate by building in so many folds, in place of one test split.
    """
    files_by_proposer = defaultdict(list)
    for text in regions:
        proposer, _, file = text.partition("=")
        if not file or proposer.lower() not in PROPOSERS:
            proposer, file = "default", text
        files_by_proposer[proposer.lower()].append(file)
    presets = [name for name in ("paper", "linear", "default") if not only or name in only]
    return options.run(
        compare_motifs,
        options.dataset.load(data),
        {name: options.settings(name) for name in presets},
        data,
        folds=folds,
        regions=files_by_proposer,
        components=split_names(options.components),
    )


def evaluate(
    model: Path,
    data: Path,
    /,
    *,
    regions: Path | None = None,
    options: EvaluationCommand = EvaluationCommand(),
) -> Any:
    """Score a model on labelled photos, and show its worst mistakes.

    For example:
        heritage-motif evaluate models/guanzhong crops/ -o scores/

    Args:
        model: A folder from 'heritage-motif train'.
        data: The dataset: a folder or a label file.
        regions: A COCO file of proposals, for a model that needs them in photos with boxes.
    """
    score = partial(evaluate_motifs, regions=regions)
    return options.run(score, MotifRecognizer.load, model, options.dataset.load(data), data)


def export(
    model: str,
    /,
    *,
    output: Path,
    preset: Annotated[str, Parameter(choices=EXPORT_PRESETS)] = "default",
    close_ups: bool = False,
) -> None:
    """Write a model as one file that runs without this toolkit.

    For example:
        heritage-motif export chinese -o chinese.onnx

    Args:
        model: A starter, chinese or european, or a folder from 'heritage-motif train'.
        output: The ONNX file to write.
        preset: quick writes a starter on a small encoder.
        close_ups: Write a model's classifier of close-ups, instead of its detector.
    """
    print_export(export_motifs(model, output, preset=preset, close_ups=close_ups))
