"""Paint to teach, with strokes that are simulated from true masks.

python packages/damage/benchmarks/strokes.py "$HERITAGE_DATA" [--split val] [--only cracks ...]

Tuning sees `cracks/train` and `val`, every third photo of `brickwork`, and val's mosaics.
"""

import argparse
from itertools import islice, pairwise, product
from pathlib import Path

import numpy as np
from mosaics import SIDE, SKY, mosaics
from scipy import ndimage
from skimage.morphology import skeletonize

from heritage_core import Label, find_photos, load_photo
from heritage_damage import Painter, Stroke
from heritage_damage.outlines.pixel_scores import score_masks

STROKES, PAINTED_PHOTOS, CRACK_LENGTH, BRUSH = 20, 3, 80, 8


def crack_stroke(mask, random) -> Stroke:
    """Follow a crack's centre line from a random point, with a brush of the crack's width."""
    unvisited = set(map(tuple, np.argwhere(skeletonize(mask)).tolist()))
    path = [sorted(unvisited)[random.integers(len(unvisited))]]
    for _direction in range(2):
        for _ in range(CRACK_LENGTH // 2):
            unvisited.discard(path[-1])
            y, x = path[-1]
            ahead = unvisited & set(product(range(y - 1, y + 2), range(x - 1, x + 2)))
            if not ahead:
                break
            path.append(min(ahead))
        path.reverse()
    radius = np.median(ndimage.distance_transform_edt(mask)[tuple(np.transpose(path))])
    return Stroke("crack", [(x + 0.5, y + 0.5) for y, x in path], max(2 * radius - 1, 2))


def sound_stroke(mask, random) -> Stroke:
    """Draw a random straight line, 40% of the photo's width, that keeps clear of the cracks."""
    is_clear, size = ndimage.distance_transform_edt(~mask) >= BRUSH, mask.shape[::-1]
    while True:
        start, angle = random.random(2) * size, random.uniform(0, 2 * np.pi)
        end = start + 0.4 * size[0] * np.array([np.cos(angle), np.sin(angle)])
        line = np.linspace(start, end, 200).astype(int)
        if (line >= 0).all() and (line < size).all() and is_clear[line[:, 1], line[:, 0]].all():
            return Stroke("sound", [start, end], BRUSH)


def paint(photos, seed):
    """Paint ten strokes of crack and ten of sound wall on three random photos, by their index."""
    random = np.random.default_rng(seed)
    cracked = [n for n in random.permutation(len(photos)) if photos[n][1].sum() > 50]
    marks = {n: [] for n in cracked[:PAINTED_PHOTOS]}
    for number in range(STROKES):
        n = cracked[number // 2 % PAINTED_PHOTOS]
        marks[n].append((sound_stroke if number % 2 else crack_stroke)(photos[n][1], random))
    return marks


def read_source(data: Path, source: str, split: str):
    """Give each photo of a source with its crack mask."""
    if source == "cracks":
        paths = find_photos(data / "cracks" / split / "images")
        paths += find_photos(data / "cracks/train/images")[::12] if split == "val" else []
    else:
        paths = find_photos(data / "brickwork/images")
        paths = paths[::3] if split == "val" else sorted({*paths} - {*paths[::3]})
    masks = (load_photo(x.parents[1] / "masks" / f"{x.stem}.png").pixels[..., 0] for x in paths)
    return [(load_photo(path), mask > 127) for path, mask in zip(paths, masks, strict=True)]


def cracks(painter: Painter, photos, draws: int) -> str:
    scores = []
    for seed in range(draws):
        marks = paint(photos, seed)
        model = painter.teach([(photos[n][0], strokes) for n, strokes in marks.items()])
        others = (pair for n, pair in enumerate(photos) if n not in marks)
        pairs = ((model.map(photo).to_array(), np.where(mask, 0, 1)) for photo, mask in others)
        score = score_masks(pairs, {0: "crack"})["crack"][0]
        scores.append((score.f1, score.precision, score.recall))
    f1, precision, recall = np.mean(scores, 0)
    each = ", ".join(f"{score[0]:.2f}" for score in scores)
    return f"F1 within 2 px {f1:.2f} ({each}), precision {precision:.2f}, recall {recall:.2f}"


def tile_strokes(truth, random) -> list[Stroke]:
    """Draw one stroke through the middle of each tile, across 60% of it, at a random angle."""
    edges = []
    for axis, length in enumerate(truth.shape):
        first = np.flatnonzero(np.diff(truth, axis=axis).any(1 - axis))[0] + 1
        edges.append(list(pairwise(sorted({0, length, *range(first % SIDE, length, SIDE)}))))
    strokes = []
    for (top, bottom), (left, right) in product(*edges):
        middle, angle = random.uniform(0.4, 0.6, 2), random.uniform(0, np.pi)
        ends = middle + np.outer([-0.3, 0.3], [np.cos(angle), np.sin(angle)])
        points = (left, top) + ends * (right - left, bottom - top)
        strokes.append(Stroke(str(truth[top, left]), points, BRUSH))
    return strokes


def shares(painter: Painter, data: Path, split: str, count: int) -> str:
    worst, random = [], np.random.default_rng(0)
    for on_grid in (True, False):
        for pixels, truth in islice(mosaics(data, split, on_grid), count):
            sky = Label(str(SKY), background=True)
            damage = painter.teach([(pixels, tile_strokes(truth, random))], [sky]).map(pixels)
            wall = truth[truth != SKY]
            errors = (abs(share - (wall == int(x)).mean()) for x, share in damage.shares.items())
            worst.append(100 * max(errors))
    return (
        f"every share is within 3 points in {sum(x <= 3 for x in worst)} of {len(worst)}; "
        f"the worst is off by a median of {np.median(worst):.1f}, and at most {max(worst):.1f}"
    )


def main() -> None:
    jobs = ["cracks", "brickwork", "mosaics"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test", choices=["val", "test"])
    parser.add_argument("--only", nargs="+", default=jobs, choices=jobs)
    parser.add_argument("--draws", type=int, default=5, help="sets of strokes, and of mosaics")
    arguments, painter = parser.parse_args(), Painter()
    data, split, draws = arguments.data, arguments.split, arguments.draws
    for job in arguments.only:
        if job == "mosaics":
            print(f"{job}: {shares(painter, data, split, draws)}")
        else:
            print(f"{job}: {cracks(painter, read_source(data, job, split), draws)}")


if __name__ == "__main__":
    main()
