"""Seconds a photo by stage, beside Meta's generator on the first photo. Only texts are cached.

python packages/survey/benchmarks/speed.py PHOTOS -o SURVEYS [--precision fp32]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from heritage_candidates import PAPER, SamProposer, Thresholds, normalise_scale
from heritage_core import Photo, Pixels, find_photos, load_photo
from heritage_survey import PRESETS, Pipeline, run_survey


def time_stock(picture: Pixels) -> float:
    segmenter = SamProposer(PAPER, cache=False).segmenter
    segmenter.generate_with_stock(picture, Thresholds(points_per_side=1))
    start = time.perf_counter()
    segmenter.generate_with_stock(picture, PAPER.generator)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder")
    parser.add_argument("--presets", nargs="+", default=["quick", "default"], choices=PRESETS)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--stock-seconds", type=float, help="if it has just been measured")
    arguments = parser.parse_args()
    first = load_photo(find_photos(arguments.photos)[0])

    picture = normalise_scale(first.pixels, 1024)
    baseline = arguments.stock_seconds or time_stock(picture)
    print(f"stock generator: {baseline:.0f} s", flush=True)

    with tempfile.TemporaryDirectory() as cache:
        os.environ["HERITAGE_CACHE"] = cache
        for preset in arguments.presets:
            pipeline = Pipeline.from_preset(preset, precision=arguments.precision)
            # Loading networks and reading the taxonomies happen once for thousands of photos.
            pipeline.find(Photo(np.ascontiguousarray(picture[::-8, ::8])))
            pipeline.profile()
            start = time.perf_counter()
            run = run_survey(arguments.photos, arguments.output / preset, pipeline)
            each = (time.perf_counter() - start) / run.processed
            stages = ", ".join(f"{k} {v / run.processed:.1f}" for k, v in run.seconds.items())
            print(
                f"{preset}: {each:.1f} s ({stages}), 1/{baseline / each:.1f} of stock", flush=True
            )


if __name__ == "__main__":
    main()
