"""The heritage-motif command."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from heritage_core import Status, name_photos
from heritage_core.commands import CommandLine, add_compute_options, report_skipped
from heritage_core.outputs import check_output_file
from heritage_encoders import SiglipEncoder
from heritage_motif.folder import MotifRun, classify_folder, recognize_folder
from heritage_motif.recognizer import MotifRecognizer
from heritage_motif.settings import PRESETS
from heritage_motif.vocabulary import TAXONOMIES
from heritage_motif.zero_shot import CROP_SIZE, ZeroShotMotifs, check_taxonomies

_STAGES = ("classify", "reject", "aggregate", "merge", "whole-frame")


def main(argv: Sequence[str] | None = None) -> int:
    example = "heritage-motif recognize photos/ --regions regions.json -o findings.json"
    program = CommandLine("heritage-motif", "Label components and decorative motifs.", example)
    parser = program.add("recognize", _recognize, "Label regions, and write COCO.", example)
    _add_shared_options(parser, "FILE.json")
    parser.add_argument("--regions", metavar="FILE.json", help="COCO; default: each whole frame")
    parser.add_argument(
        "--without", action="append", default=[], choices=_STAGES, help="switch a stage off"
    )
    parser.add_argument("--keep-rejected", action="store_true", help="write rejected findings too")

    parser = program.add(
        "classify",
        _classify,
        "Give each close-up one label, and write a table.",
        "heritage-motif classify close-ups/ -o labels.csv",
    )
    _add_shared_options(parser, "FILE.csv")
    parser.set_defaults(without=[])
    return program.run(argv)


def add_zero_shot_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--taxonomy",
        action="append",
        metavar="NAME|FILE",
        help=f"default: {' or '.join(TAXONOMIES)}, whichever suits each photo",
    )
    parser.add_argument("--encoder-weights", metavar="DIR", help="instead of downloading SigLIP")


def _add_shared_options(parser: argparse.ArgumentParser, output: str) -> None:
    parser.add_argument("photos", metavar="PHOTOS", help="a folder of photos, or one photo")
    parser.add_argument("-o", "--output", required=True, metavar=output)
    parser.add_argument("--preset", default="default", type=str.lower, choices=PRESETS)
    add_zero_shot_options(parser)
    add_compute_options(parser)


def _recognizer(arguments: argparse.Namespace, crop_size: int | None) -> MotifRecognizer:
    name_photos(arguments.photos)  # Mistakes are named before any download.
    check_output_file(arguments.output, arguments.photos)
    taxonomies = check_taxonomies(arguments.taxonomy or TAXONOMIES)
    off = {stage.replace("-", "_"): False for stage in arguments.without}
    settings = replace(PRESETS[arguments.preset], **off)
    if not settings.classify:
        return MotifRecognizer(settings=settings)
    encoder = SiglipEncoder(
        weights=arguments.encoder_weights,
        size=crop_size,
        device=arguments.device,
        precision=arguments.precision,
        cache=arguments.cache,
    )
    return MotifRecognizer(ZeroShotMotifs(taxonomies, encoder), settings=settings)


def _recognize(arguments: argparse.Namespace) -> int:
    is_small = arguments.regions and arguments.preset != "paper"
    run = recognize_folder(
        arguments.photos,
        arguments.output,
        _recognizer(arguments, CROP_SIZE if is_small else None),
        regions=arguments.regions,
        keep_rejected=arguments.keep_rejected,
        show_progress=True,
    )
    return _summarise(run, arguments.output)


def _classify(arguments: argparse.Namespace) -> int:
    recognizer = _recognizer(arguments, None)
    run = classify_folder(arguments.photos, arguments.output, recognizer, show_progress=True)
    return _summarise(run, arguments.output)


def _summarise(run: MotifRun, output: str) -> int:
    counts = ", ".join(f"{run.statuses[status]} {status}" for status in Status)
    print(f"Wrote {output}. Photos: {run.photos}. Findings: {counts}.")
    return report_skipped(run.skipped)
