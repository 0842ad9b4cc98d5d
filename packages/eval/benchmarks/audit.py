"""How an audit's time grows, and which edited copies of real photos it finds.

python packages/eval/benchmarks/audit.py "$HERITAGE_DATA/elements/test"
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from heritage_core import find_photos, load_dataset, load_photo
from heritage_eval import audit_dataset


def cropped(image: Image.Image, share: float, random: np.random.Generator) -> Image.Image:
    x, y = random.uniform(0, 1 - share, 2)
    return image.crop(tuple(np.multiply([x, y, x + share, y + share], image.size * 2)))


EDITS: dict[str, Callable[[Image.Image, np.random.Generator], Image.Image]] = {
    "half size": lambda image, _: image.reduce(2),
    "darker and mirrored": lambda image, _: ImageOps.mirror(
        ImageEnhance.Brightness(image).enhance(0.6)
    ),
    "turned up to 15°": lambda image, random: image.rotate(
        random.uniform(-15, 15), Image.Resampling.BILINEAR
    ),
    "cropped to 85%": lambda image, random: cropped(image, 0.85, random),
    "cropped to 70%": lambda image, random: cropped(image, 0.7, random),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos")
    originals = [
        Image.fromarray(load_photo(p).pixels) for p in find_photos(parser.parse_args().photos)
    ]
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "pictures")
        folder.mkdir()
        for n, image in enumerate(originals):
            image.thumbnail((256, 256))
            image.save(folder / f"{n:05}.jpg")
            edit = list(EDITS.values())[n % len(EDITS)]
            edit(image, random).save(folder / f"{n:05}-copy.jpg")
        # Patchworks of the same photos stand in for the rest of a large set.
        for n in range(len(originals), 20_000 - len(originals)):
            patchwork = Image.new("RGB", (128, 128))
            for corner in ((0, 0), (64, 0), (0, 64), (64, 64)):
                source = originals[random.integers(len(originals))]
                patchwork.paste(cropped(source, 0.6, random).resize((64, 64)), corner)
            patchwork.save(folder / f"{n:05}.jpg")

        dataset = load_dataset(name)
        pairs = dataset.samples[: 2 * len(originals)]
        tenth = [s for s in dataset if int(Path(s.name).name[:5]) % 10 == 0]
        for samples in (tenth[:100], tenth, dataset.samples):
            start = time.perf_counter()
            audit = audit_dataset(replace(dataset, samples=tuple(samples)))
            print(f"{len(samples)} pictures: {time.perf_counter() - start:.1f} s", flush=True)

    sets = {name: number for number, names in enumerate(audit.duplicates) for name in names}
    found = [
        sets.get(a.name, -1) == sets.get(b.name)
        for a, b in zip(pairs[::2], pairs[1::2], strict=True)
    ]
    for n, edit in enumerate(EDITS):
        print(f"{edit}: {np.mean(found[n :: len(EDITS)]):.0%} found")
    print(f"patchworks taken for copies: {sum(name > pairs[-1].name for name in sets)}")


if __name__ == "__main__":
    main()
