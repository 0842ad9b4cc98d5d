"""Outlines of cracks in brickwork, and false ones on sound brickwork and its mortar joints.

heritage-damage train "$HERITAGE_DATA/cracks" -o MODEL
python packages/damage/benchmarks/outlines.py "$HERITAGE_DATA" MODEL
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from heritage_core import find_photos
from heritage_damage import DamageModel, evaluate_outlines, load_damage_dataset

FAR, QUARTER = 10, 112


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    model, dataset = (
        DamageModel.load(arguments.model),
        load_damage_dataset(arguments.data / "cracks"),
    )
    print(evaluate_outlines(model, dataset, split=arguments.split).report.to_text())

    false, sound, lengths, covered, quarters = 0, 0, [], [], []
    for sample in dataset.subset(arguments.split):
        pixels, true = sample.load().pixels, sample.annotations[0].mask.to_array(*sample.size)
        damage, is_far = model.map(pixels), ndimage.distance_transform_edt(~true) > FAR
        false, sound = false + (damage.to_array() == 0)[is_far].sum(), sound + is_far.sum()
        own = replace(damage, cells=np.where(true, 0, 1))
        lengths.append([sum(x.length for x in one.measure()) for one in (damage, own)])
        low, high = damage.intervals.get("cracks", (0, 1))
        covered.append(low <= true.mean() <= high)
        for y, x in np.ndindex(2, 2):
            part = np.s_[y * QUARTER : (y + 1) * QUARTER, x * QUARTER : (x + 1) * QUARTER]
            if is_far[part].all():
                # Mirrored to a whole window, so that the model sees no crack at all.
                quarters.append(
                    np.pad(pixels[part], ((0, QUARTER), (0, QUARTER), (0, 0)), "symmetric")
                )
    said, true = np.transpose(lengths)
    print(f"Crack length in a photo: median error {np.median(abs(said / true - 1)):.0%}")
    print(f"The interval holds the cracks' true share in {sum(covered)} of {len(covered)} photos")
    print(f"Over {FAR} px from any crack, {false / sound:.2%} of the pixels are outlined")
    # Mirrored brickwork is unfamiliar, and what is not assessed could show no false crack.
    unlimited = replace(model.mapper.settings, limit=np.inf)
    model.mapper = replace(model.mapper, settings=unlimited)
    plaster = find_photos(arguments.data / "damage" / arguments.split / "normal")
    for name, pictures in (("crack-free quarters", quarters), ("sound walls of damage/", plaster)):
        maps = [model.map(picture) for picture in pictures]
        count = sum(any(x.length > 20 for x in damage.measure()) for damage in maps)
        print(
            f"{len(maps)} {name}: {count} have a false crack over 20 px long; "
            f"{np.mean([(x.cells == 0).mean() for x in maps]):.2%} outlined, "
            f"{np.mean([x.assessed for x in maps]):.0%} assessed"
        )


if __name__ == "__main__":
    main()
