"""The crack starter on two sources that it was not trained on, and on photos of dwellings.

python packages/damage/benchmarks/starter.py "$HERITAGE_DATA" -o DIR

DIR gets the map of each dwelling in which a crack is reported, to be judged by eye.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from heritage_core import Photo, find_photos, load_photo
from heritage_damage import DamageModel
from heritage_damage.outlines.pixel_scores import score_masks


def outline(model: DamageModel, photo: Photo) -> np.ndarray:
    """Return the mask of the cracks that a `model` maps in a `photo`."""
    return model.map(photo).to_array() == [label.id for label in model.labels].index("cracks")


def true_outline(photo: Path) -> np.ndarray:
    """Read the mask that lies in `masks`, beside a `photo`'s folder."""
    with Image.open(next(photo.parents[1].glob(f"masks/{photo.stem}.*"))) as mask:
        return np.asarray(mask.convert("L")) > 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--tuning", action="store_true", help="score the photos used for tuning")
    arguments = parser.parse_args()
    data, model = arguments.data, DamageModel()

    # Every third photo of `brickwork`, in the order of their names, is for tuning.
    bricks = sorted((data / "brickwork/images").iterdir())
    splits = ("train", "val") if arguments.tuning else ("test",)
    sources = {
        "cracks": [path for x in splits for path in find_photos(data / "cracks" / x / "images")],
        "brickwork": [path for path in bricks if (path in bricks[::3]) == arguments.tuning],
    }
    for name, paths in sources.items():
        pairs = ((outline(model, load_photo(path)), true_outline(path)) for path in paths)
        near, strict = score_masks(pairs, {1: "cracks"})["cracks"]
        print(
            f"{name}, {len(paths)} photos: within 2 px, precision {near.precision:.2f}, "
            f"recall {near.recall:.2f}, F1 {near.f1:.3f}; strict F1 {strict.f1:.2f}"
        )

    for name in ("major_crack", "minor_crack", "normal"):
        paths = find_photos(data / "damage" / splits[-1] / name)
        count = sum(outline(model, load_photo(path)).any() for path in paths)
        print(f"Plaster, {name}: a crack is reported in {count} of {len(paths)}")

    arguments.output.mkdir(parents=True, exist_ok=True)
    dwellings, count = find_photos(data / "dwellings" / splits[-1]), 0
    for path in dwellings:
        if outline(model, photo := load_photo(path)).any():
            model.map(photo).draw(photo).save(arguments.output / f"{path.stem}.png")
            count += 1
    print(f"Dwellings: a crack is reported in {count} of {len(dwellings)}")


if __name__ == "__main__":
    main()
