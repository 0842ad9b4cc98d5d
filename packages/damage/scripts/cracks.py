"""Drawing cracks on a wall, and the lines that are not cracks."""

from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray
from randomness import SIDE, Field, Random, blur, mix, shift
from walls import BRICKS, MORTARS, Bond, colour

_SUPERSAMPLING = 4

Points = NDArray[np.float64]
"""A path, N × 2, as x and y in pixels."""


def add_crack(
    random: Random, wall: Field, light: NDArray[np.floating], bond: Bond | None
) -> tuple[Field, Field]:
    """Crack a lit `wall`, and return it with the share of each pixel that the crack covers.

    `light` is the direction in which shadows fall. With a `bond`, the crack may follow its joints.
    """
    # Wide cracks are mostly those of pointed brickwork, whose joints have opened.
    is_pointed = bond is not None and not bond.is_rough
    is_wide = random.chance(0.75 if is_pointed else 0.06 if bond else 0.35)
    width = (
        random.log_uniform(3, 40 if is_pointed else 20) if is_wide else random.log_uniform(0.5, 3.5)
    )
    if bond:
        width = min(width, bond.course * random.uniform(0.2, 0.6))
    follows_joints = is_pointed and random.chance(0.7 if is_wide else 0.45)
    if follows_joints:
        width = max(width, 1.5)
        path = _roughened(random, _stepped_path(random, bond), random.log_uniform(0.1, 1.2))
    else:
        path = _roughened(random, _free_path(random), random.uniform(0.6, 2) + width * 0.06)
    is_clean = is_wide and random.chance(0.65 if follows_joints else 0.25 * is_pointed)
    strokes = [(path, _widths(random, path, width))]
    for _ in range(random.choice([0, 1, 2], p=[0.7, 0.22, 0.08])):
        branch = _free_path(random)
        branch = (branch - branch[0]) * random.uniform(0.1, 0.5) + random.choice(path)
        branch = _roughened(random, branch, random.uniform(0.6, 1.6))
        taper = np.linspace(1, 0.3, len(branch))
        strokes.append((branch, _widths(random, branch, width**0.6) * taper))
    cover = _opened(random, path, width) if is_clean else _rasterise(strokes)
    if width > 2.5:  # The edges crumble.
        amount, scale = width**0.5 * random.log_uniform(0.03, 0.5), random.log_uniform(2, 10)
        y, x = np.mgrid[:SIDE, :SIDE].astype(np.float32)
        x, y = (axis + random.noise(scale, fractal=True) * amount for axis in (x, y))
        cover = cv2.remap(cover, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return _shade_crack(random, wall, cover, width, light), cover


def add_line(random: Random, wall: Field, light: NDArray[np.floating]) -> Field:
    """Add a smooth line that is no crack: a cable, a groove, a scratch or a streak of dirt."""
    start, end = _free_path(random)[[0, -1]]
    if random.chance(0.5):  # Level or plumb.
        axis = random.integers(2)
        end[axis] = start[axis] + random.normal(0, 4)
    along = np.linspace(0, 1, 40)[:, None]
    sag = random.normal(0, 70, 2) if random.chance(0.5) else 0
    path = start + (end - start) * along + sag * along * (1 - along)
    width = random.log_uniform(0.7, 5)
    cover = _rasterise([(path, np.full(len(path), width))])
    if random.chance(0.3):
        soft = blur(cover, random.uniform(1, 4)) * (1 + 0.3 * random.noise(6, fractal=True))
        return wall * (1 - soft.clip(0, 1)[..., None] * random.uniform(0.2, 0.7))
    if random.chance(0.4):
        shadow = blur(shift(cover, light * random.uniform(1, 8)), random.uniform(0.5, 2))
        wall = wall * (1 - shadow[..., None] * random.uniform(0.2, 0.6))
    tint = colour(random, MORTARS) * random.choice([0.1, 0.3, 0.5, 1.3])
    return mix(wall, tint.astype(np.float32), cover * random.uniform(0.5, 1))


def add_shadow(random: Random, wall: Field) -> Field:
    """Add the soft, bluish shadow of a trunk or a branch, in which the wall's texture shows."""
    path = _roughened(random, _free_path(random), random.uniform(0, 2))
    cover = _rasterise([(path, _widths(random, path, random.log_uniform(5, 35)))])
    shade = np.float32([0.85, 0.95, 1.15]) * random.uniform(0.35, 0.7)
    return mix(wall, wall * shade, blur(cover, random.uniform(1, 3)))


def twigs(random: Random) -> Field:
    """Draw branching twigs, and sometimes leaves, against the sky."""
    tint = np.float32([0.98, 0.99, 1]) - np.float32([0.55, 0.35, 0.08]) * random.random()
    sky = tint * (1 + random.noise(48)[..., None] * random.uniform(0, 0.03))
    paths = [_free_path(random)]
    for _ in range(random.integers(1, 10)):
        twig, fork = _free_path(random), random.choice(paths[random.integers(len(paths))])
        paths.append((twig - twig[0]) * random.uniform(0.15, 0.6) + fork)
    width, paths = random.log_uniform(1, 7), [_roughened(random, path, 0.7) for path in paths]
    cover = _rasterise(
        [(x, _widths(random, x, width / (1 + n) ** 0.6)) for n, x in enumerate(paths)]
    )
    sky = mix(sky, colour(random, BRICKS) * random.uniform(0.15, 0.6), cover)
    leaves = random.noise(1.5) + random.noise(16) - random.uniform(1, 5)
    return mix(sky, np.float32([0.3, 0.42, 0.2]) * random.uniform(0.4, 1.4), leaves * 2)


def _free_path(random: Random) -> Points:
    """Draw the corners of a path that wanders across the picture, or ends within it."""
    heading = random.normal(np.pi / 2, 0.4) if random.chance(0.4) else random.uniform(0, np.pi)
    count = random.integers(4, 16)
    angles = heading + random.normal(0, random.uniform(0.1, 0.55), count)
    lengths = random.uniform(0.3, 1.7, count) * SIDE * random.uniform(0.6, 1.8) / count
    steps = np.column_stack([np.cos(angles), np.sin(angles)]) * lengths[:, None]
    corners = np.cumsum(steps, 0)
    return corners - corners.mean(0) + random.uniform(0.12, 0.88, 2) * SIDE


def _stepped_path(random: Random, bond: Bond) -> Points:
    """Draw the corners of a path along the joints of a `bond`, and sometimes through a brick."""
    u, v = bond.matrix @ [*random.uniform(-0.35, 0.35, 2) * SIDE, 1]
    first, reach = round(v / bond.course), int(SIDE / bond.course / 2) + 2
    lean, corners = random.choice([-1, 0, 1]), []
    for row in range(first - reach, first + reach):
        offset = bond.offsets[row % len(bond.offsets)]
        target = u + (lean * (row - first + 0.5) / 2 + random.normal(0, 0.1)) * bond.length
        head = round((target - offset) / bond.length) * bond.length + offset
        if lean == 0 and abs(head - u) > bond.length / 4 and random.chance(0.7):
            head = u + random.normal(0, bond.course / 8)
        corners += [(head, row * bond.course), (head, (row + 1) * bond.course)]
    # A crack runs in the middle of the mortar, or where the mortar meets a brick.
    on_wall = np.array(corners) + random.uniform(-0.45, 0.45, 2) * bond.joint
    on_wall += random.normal(0, bond.joint * 0.08, on_wall.shape)
    return (on_wall - bond.matrix[:, 2]) @ np.linalg.inv(bond.matrix[:, :2]).T + SIDE / 2


def _roughened(random: Random, corners: Points, amount: float) -> Points:
    """Resample a path every 2 px, and move it by about `amount` px of fractal noise."""
    distances = np.append(0, np.hypot(*np.diff(corners, axis=0).T).cumsum())
    samples = np.linspace(0, distances[-1], max(int(distances[-1] / 2), 8))
    path = np.column_stack([np.interp(samples, distances, axis) for axis in corners.T])
    exponent = random.uniform(0.75, 1.2)
    return path + amount * np.column_stack([random.wobble(len(path), exponent) for _ in "xy"])


def _widths(random: Random, path: Points, width: float) -> NDArray[np.float64]:
    """Vary a `width` along a `path`. A crack is widest across the direction in which it opened."""
    ahead = np.pad(path, ((3, 3), (0, 0)), "edge")
    dx, dy = (ahead[6:] - ahead[:-6]).T
    opening = abs(np.sin(np.arctan2(dy, dx) + random.normal(0, 0.5)))
    widths = width * (1 - random.uniform(0, 0.75) * (1 - opening))
    widths *= np.exp(random.wobble(len(path), random.uniform(0.6, 1.3)) * random.uniform(0.1, 0.4))
    if random.chance(0.15):  # The crack nearly closes in places, as it does under paint.
        widths *= (random.wobble(len(path), 0.6) * 0.7 + 0.7).clip(0.1, 1.2)
    if random.chance(0.3):
        widths *= np.linspace(1.2, 0.3, len(path))[:: random.choice([-1, 1])]
    return widths.clip(0.45)


def _rasterise(strokes: list[tuple[Points, NDArray[np.float64]]]) -> Field:
    """Give the share of each pixel that is covered by paths, with a width at each point."""
    canvas = np.zeros((SIDE * _SUPERSAMPLING,) * 2, np.uint8)
    for path, widths in strokes:
        points = (path * _SUPERSAMPLING).round().astype(int).tolist()
        for (start, end), width in zip(pairwise(points), widths, strict=False):
            cv2.line(canvas, start, end, 255, max(round(width * _SUPERSAMPLING - 0.7), 1))
    return cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def _opened(random: Random, path: Points, width: float) -> Field:
    """Give the gap that is left when one side of a `path` moves away, so that its edges match."""
    angle = random.normal(0, 0.45) if random.chance(0.75) else random.uniform(0, np.pi)
    half = np.array([np.cos(angle), np.sin(angle)]) * width / 2
    canvas = np.zeros((SIDE * _SUPERSAMPLING,) * 2, np.uint8)
    for start, end in pairwise(path):
        corners = np.array([start - half, start + half, end + half, end - half])
        cv2.fillConvexPoly(canvas, (corners * _SUPERSAMPLING).astype(np.int32), 255)
    gap = cv2.resize(canvas, (SIDE, SIDE), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    return np.maximum(
        gap, _rasterise([(path, np.full(len(path), random.uniform(1, 1 + width / 4)))])
    )


def _shade_crack(
    random: Random, wall: Field, cover: Field, width: float, light: NDArray[np.floating]
) -> Field:
    """Darken the crack, and add its lit side, debris, spalled edges and dirt."""
    if random.chance(0.35):
        near = blur(cover, 1.5 + width / 4)
        spalls = near / (near.max() + 1e-6) * (1 + random.noise(2 + width / 2, fractal=True)) - 0.6
        spalls = (spalls * 6).clip(0, 1)
        chipped = wall * random.uniform(0.6, 1.1) + colour(random, MORTARS) * random.uniform(0, 0.3)
        wall = mix(wall, chipped, spalls)
    halo = blur(cover, random.uniform(1, 4)) * random.uniform(0, 0.5)
    lip = shift(cover, light * random.uniform(1, 2)) * random.uniform(0, 0.3)
    wall = wall * (1 - halo + lip)[..., None]
    darkness = random.log_uniform(0.04, 0.4) if width > 3 else random.uniform(0.05, 0.5)
    inside = darkness * np.exp(random.noise(2 + width, fractal=True) * random.uniform(0.1, 0.6))
    if width > 3 and random.chance(0.6):
        side = light if random.chance(0.5) else random.normal(0, 0.8, 2)
        is_lit = 1 - shift(cover, -side * width * random.uniform(0.15, 0.6))
        inside += blur(is_lit, 0.5 + width / 12) * random.uniform(0.1, 0.5)
    if width > 3 and random.chance(0.35):
        debris = random.noise(width * random.uniform(0.3, 1), fractal=True) - random.uniform(0.3, 1)
        inside += (debris * 2).clip(0, 1) * random.uniform(0.15, 0.55)
    depths = wall.mean((0, 1)) if random.chance(0.6) else colour(random, MORTARS + BRICKS)
    base = wall if width < 3 else 0.15 * wall + 0.85 * depths
    base = mix(base, base.mean(2, keepdims=True), np.full_like(cover, random.random()))
    return mix(wall, base * inside.clip(0, 0.8)[..., None], cover).astype(np.float32)
