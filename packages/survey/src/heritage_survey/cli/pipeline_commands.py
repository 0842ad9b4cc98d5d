"""The commands that make a survey: run and demo, and fetch for their weights."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from heritage_core import SettingsError
from heritage_core.files import check_output, split_names
from heritage_motif import TAXONOMIES, check_taxonomies
from heritage_motif.cli import ZeroShotOptions
from heritage_survey.report.options import ReportOptions
from heritage_survey.run.demo import DEMO_FOLDER, demo_photo, run_demo
from heritage_survey.run.fetch import fetch_survey_weights
from heritage_survey.run.levels import check_remembered_levels
from heritage_survey.run.pipeline import PRESETS, Pipeline, is_crack_starter
from heritage_survey.run.ray_workers import RayWorkers
from heritage_survey.run.recipe import pipeline_factory, remembered, resume_recipe
from heritage_survey.run.runner import SurveyRun, check_folders, run_survey


@dataclass(frozen=True)
class _PipelineOptions(ZeroShotOptions):
    """The options of run and demo.

    Attributes:
        lang: The report's language: en, zh, or any in which the taxonomy has names.
        preset: quick uses a small encoder and finds less. paper is the published method, with SAM.
        motif_model: A folder from 'heritage-motif train'.
        damage_model: A folder from 'heritage-damage train', or 'cracks' for the crack starter.
        style_model: A folder from 'heritage-style train'.
        tile: Also run SAM, on the photo and on tiles of this many pixels a side, such as 2048.
        sam_weights: A local SAM checkpoint, for outlines and for the models that need SAM.
        overwrite: Replace findings that were made with other settings or photos.
    """

    lang: str | None = None
    preset: Annotated[str | None, Parameter(choices=PRESETS)] = None
    motif_model: Path | None = None
    damage_model: Path | None = None
    style_model: Path | None = None
    tile: int | None = None
    sam_weights: Path | None = None
    overwrite: bool = False

    def recipe(self, output: Path) -> dict[str, Any]:
        """Return the keywords of `Pipeline.from_preset` that these give for the survey `output`.

        Paths are made absolute, because a Ray worker may have another working folder.
        """
        if self.motif_model:
            self.check_unused()
        check_taxonomies(self.taxonomy or TAXONOMIES)  # Before any download.
        taxonomies = [Path(x).absolute() if Path(x).is_file() else x for x in self.taxonomy]
        recipe = self.compute.keywords | {"preset": self.preset, "tile": self.tile}
        recipe |= {"taxonomies": taxonomies or None, "starters": False if self.no_starter else None}
        if self.damage_model and is_crack_starter(self.damage_model):
            recipe["damage_model"] = str(self.damage_model)
        for name in ("motif_model", "damage_model", "style_model", "sam_weights"):
            if name not in recipe and (path := getattr(self, name)):
                check_output(output, path)
                recipe[name] = path.absolute()
        if isinstance(weights := self.compute.weights, Mapping):
            recipe["encoder_weights"] = {name: Path(x).absolute() for name, x in weights.items()}
        elif weights:
            recipe["encoder_weights"] = Path(weights).absolute()
        return {key: value for key, value in recipe.items() if value not in (None, "auto")}


def run(
    photos: Path,
    /,
    *,
    output: Path,
    title: str | None = None,
    levels: str | None = None,
    building_level: str | None = None,
    regions: Path | None = None,
    ray: Annotated[bool | str, Parameter(metavar="[ADDRESS]")] = False,
    forget_missing: bool = False,
    forget_options: bool = False,
    workers: int | None = None,
    no_ornament: bool = False,
    options: _PipelineOptions = _PipelineOptions(),
) -> list[str]:
    """Find and label ornament, and write the survey's report.html. Run it again to resume.

    For example:
        heritage-survey run photos/ -o survey/ --levels county/dwelling

    Args:
        photos: A folder of photos, or one photo.
        output: The survey's folder.
        title: The report's title. By default the name of the photos' folder.
        levels: Names for the folder levels, such as city/county/dwelling.
        building_level: Which level is a building. By default the one called building, dwelling, \
house or site; or the one above component; or the deepest.
        regions: A COCO file of more regions to label. SAM then proposes none.
        ray: Spread the photos over Ray workers: on this machine, or in the cluster at ADDRESS.
        forget_missing: Drop the records of photos that have gone.
        forget_options: Use only the options given now. By default those of the last run go on.
        workers: How many photos to process at once. The default suits the machine.
        no_ornament: Run only --damage-model and --style-model.
    """
    paths = check_folders(photos, output)  # Mistakes are reported before any download.
    if levels is None and not forget_options:
        check_remembered_levels(output, paths)
    given = {"title": title, "language": options.lang and options.lang.lower(), "levels": levels}
    shown = {} if forget_options else remembered(output, "options") or {}
    shown |= {key: value for key, value in given.items() if value is not None}
    if levels is not None or building_level:
        shown["building_level"] = building_level
    report = ReportOptions(**shown)
    if no_ornament and (options.taxonomy or options.no_starter):
        raise SettingsError(
            "--no-ornament labels no ornament; leave out --taxonomy and --no-starter"
        )
    if regions and (options.tile or options.sam_weights):
        raise SettingsError("--regions replaces SAM; leave out --tile and --sam-weights")
    recipe = options.recipe(output)
    recipe |= {"regions": regions.absolute()} if regions else {}
    recipe |= {"ornament": False} if no_ornament else {}
    recipe = recipe if forget_options else resume_recipe(output, recipe)
    factory = pipeline_factory(photos, recipe)
    device = options.compute.device.lower()
    pipeline: Pipeline | RayWorkers
    if ray is False:
        if workers is not None and workers < 1:
            raise SettingsError(f"a run needs at least one worker, not {workers}")
        pipeline = factory()
    elif ":" in device:
        raise SettingsError("Ray gives each worker its GPU; use --device cuda")
    else:
        address = None if ray is True else ray or None
        pipeline = RayWorkers(
            factory, address=address, count=workers, use_gpus=device in ("auto", "cuda")
        )
    return _print_summary(
        run_survey(
            photos,
            output,
            pipeline,
            options=report,
            recipe=recipe,
            workers=workers,
            forget_missing=forget_missing,
            remember=not options.compute.no_cache,
            overwrite=options.overwrite,
            show_progress=True,
        )
    )


def demo(
    *, output: Path = Path(DEMO_FOLDER), options: _PipelineOptions = _PipelineOptions()
) -> list[str]:
    """Survey one photo of a temple.

    For example:
        heritage-survey demo --lang zh

    Args:
        output: The survey's folder.
    """
    report = ReportOptions(language=(options.lang or "en").lower())
    check_folders(demo_photo(), output)  # Mistakes are reported before any download.
    pipeline = Pipeline.from_preset(**options.recipe(output))
    return _print_summary(
        run_demo(output, pipeline, options=report, overwrite=options.overwrite, show_progress=True)
    )


def fetch(*, output: Path, also: str = "") -> None:
    """Put the pretrained weights in a folder, to carry to a machine with no network.

    For example:
        heritage-survey fetch -o weights/

    Args:
        output: The folder to fill.
        also: More encoders to fetch, as A,B, such as swin-tiny.
    """
    for place in fetch_survey_weights(output, split_names(also)):
        print("Ready:", place)
    print(f"On the other machine, add --weights-folder {output} to any command.")


def _print_summary(result: SurveyRun) -> list[str]:
    """Print what a run found, and return the reasons for which photos failed."""
    print(f"Photos: {result.photos}, of which {result.processed} processed now.")
    if result.processed:
        times = (f"{name} {total / result.processed:.1f}" for name, total in result.seconds.items())
        print(f"Seconds a photo: {', '.join(times)}.")
    print(
        f"Buildings: {result.buildings}. "
        f"With a confirmed or accepted motif: {result.with_accepted_motif}. "
        f"With suggested motifs only: {result.with_suggested_motif_only}."
    )
    if not result.assesses_damage:
        print("Damage was not assessed. Add --damage-model cracks, or paint some in 'review'.")
    else:
        print("Damage is in the report's Condition tab, and in 'export --format xlsx'.")
    for notice in result.notices:
        print("note:", notice, file=sys.stderr)
    print("Open", result.report)
    return [f"{name}: {reason}" for name, reason in result.failed.items()]
