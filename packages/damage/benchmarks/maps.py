"""A model trained on plaster, on mosaics of held-out pictures with sky, and on other material.

python packages/damage/benchmarks/maps.py "$HERITAGE_DATA" MODEL [--only mosaics stone ...]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from mosaics import SEEDS, SKY, mosaics
from PIL import Image

from heritage_core import find_photos, load_dataset, load_photo
from heritage_damage import DamageModel, TrainingSettings, train_damage
from heritage_eval import wilson


def shares(data: Path, model: DamageModel, split: str) -> None:
    names = [label.id for label in model.labels]
    for on_grid in (True, False):
        gaps, covered, widths, seen, counts = [], [], [], 0, 0
        for pixels, truth in mosaics(data, split, on_grid):
            damage, wall = model.map(pixels), truth[truth != SKY]
            true = np.bincount(wall, minlength=len(names)) / wall.size
            gaps.append(100 * ([damage.shares.get(x, 0) for x in names] - true))
            low, high = np.transpose([damage.intervals.get(x, (0, 1)) for x in names])
            covered.append((low - 1e-3 <= true) & (true <= high + 1e-3))
            widths.append(100 * (high - low))
            classes, is_assessed = (truth + 1).ravel(), (damage.to_array() >= 0).ravel()
            seen += np.bincount(classes, is_assessed, len(names) + 1)
            counts += np.bincount(classes, minlength=len(names) + 1)
        worst = np.abs(gaps).max(1)
        print("On the grid" if on_grid else "Off the grid")
        for name, bias, share in zip(names, np.mean(gaps, 0), (seen / counts)[1:], strict=True):
            print(f"  {name}: bias {bias:+.1f} points, {share:.0%} assessed")
        print(
            f"  a mosaic's worst class: median {np.median(worst):.1f}, greatest {worst.max():.1f}\n"
            f"  mean error of a share {np.abs(gaps).mean():.1f}; intervals cover "
            f"{np.mean(covered):.0%}, and are {np.mean(widths):.0f} points wide\n"
            f"  assessed {seen[1:].sum() / counts[1:].sum():.1%} of wall, "
            f"{seen[0] / counts[0]:.1%} of sky",
            flush=True,
        )


def stone(data: Path, model: DamageModel, split: str) -> None:
    """Every fourth photo of stone, and every fifth of plaster. Tuning sees others than test."""
    stones = find_photos(data / "stone")[2 * (split == "val") :: 4]
    for name, paths in (("stone", stones), ("plaster", find_photos(data / "damage" / split)[::5])):
        maps = [model.map(path) for path in paths]
        print(
            f"{name}: {wilson(sum(bool(x.shares) for x in maps), len(maps))} of {len(maps)} photos "
            f"get shares; {np.mean([x.assessed for x in maps]):.0%} of their area is assessed"
        )


def speed(data: Path, model: DamageModel, _: str) -> None:
    picture = Image.fromarray(load_photo(find_photos(data / "field")[0]).pixels)
    photo = load_photo(picture.resize((4000, 3000)))
    model.map(picture.resize((64, 64)))
    start, cells = time.process_time(), model.map(photo).cells
    print(f"12 MP: {time.process_time() - start:.1f} s of CPU, cells {cells.shape}")


def train_small(data: Path, output: Path) -> None:
    """MobileNetV2 with three trials, on 22 pictures of each class."""
    dataset, random = load_dataset(data / "damage"), np.random.default_rng(0)
    classes = [
        [s for s in dataset.subset("train") if s.label == x] for x in sorted(dataset.classes)
    ]
    few = tuple(own[n] for own in classes for n in random.permutation(len(own))[:22])
    settings = TrainingSettings(backbone="mobilenet-v2", trials=3)
    train_damage(replace(dataset, samples=few), output, settings)


def main() -> None:
    jobs = {"mosaics": shares, "stone": stone, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--split", default="test", choices=SEEDS)
    parser.add_argument("--only", nargs="+", default=list(jobs), choices=jobs)
    parser.add_argument("--train-small", action="store_true", help="first train MODEL on 154")
    arguments = parser.parse_args()
    if arguments.train_small:
        train_small(arguments.data, arguments.model)
    model = DamageModel.load(arguments.model)
    for name in arguments.only:
        jobs[name](arguments.data, model, arguments.split)


if __name__ == "__main__":
    main()
