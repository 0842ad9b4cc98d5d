"""Drawing sound walls: plaster, concrete, brickwork, rubble and planks, lit from above."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from randomness import SIDE, Field, Random, blur, mix, shift

BRICKS = [
    (0.72, 0.42, 0.32), (0.78, 0.55, 0.46), (0.58, 0.28, 0.2), (0.78, 0.42, 0.2), (0.7, 0.55, 0.35),
    (0.4, 0.28, 0.26), (0.42, 0.43, 0.44), (0.62, 0.45, 0.42), (0.68, 0.66, 0.6),
    (0.3, 0.24, 0.24), (0.55, 0.33, 0.24), (0.72, 0.52, 0.42),
]  # fmt: skip
MORTARS = [
    (0.6, 0.6, 0.58), (0.75, 0.72, 0.65), (0.85, 0.85, 0.83), (0.62, 0.56, 0.45), (0.45, 0.45, 0.43)
]  # fmt: skip
_Y, _X = np.mgrid[:SIDE, :SIDE].astype(np.float32) - SIDE / 2


@dataclass
class Surface:
    """A wall before it is lit: its colours, and its relief in pixels."""

    colours: Field
    height: Field

    def covered(self, other: Self, opacity: Field) -> "Surface":
        """Lay an `other` surface on this one."""
        height = self.height + (other.height - self.height) * opacity.clip(0, 1)
        return Surface(mix(self.colours, other.colours, opacity), height)


@dataclass(frozen=True)
class Bond:
    """The layout of bricks in a running bond. All lengths are in pixels.

    Attributes:
        course: The height of a brick with its joint.
        length: The length of a brick with its joint.
        joint: The width of a joint.
        is_rough: Whether the joints are left unpointed: coarse, and full of voids and shadows.
        offsets: How far each course is moved along. The list repeats.
        matrix: The affine map, 2 × 3, from a picture's centred coordinates to the wall's.
    """

    course: float
    length: float
    joint: float
    is_rough: bool
    offsets: NDArray[np.float32]
    matrix: NDArray[np.float32]

    @classmethod
    def draw(cls, random: Random) -> Self:
        """Draw a layout, seen from any distance and a little askew."""
        course = random.log_uniform(24, 190) if random.chance(0.85) else random.uniform(9, 24)
        joint = course * random.uniform(0.06, 0.28)
        if is_rough := random.chance(0.33):
            course = random.uniform(70, 240)
            joint = course * random.uniform(0.13, 0.3)
        length = course * random.uniform(1.8, 3.6)
        offsets = (np.arange(32) / 2 + random.normal(0, random.uniform(0, 0.15), 32)) * length
        skew = random.normal(0, 0.2 if random.chance(0.25) else 0.02, (2, 2)).clip(-0.4, 0.4)
        matrix = np.column_stack([np.eye(2) + skew, random.uniform(0, 1000, 2)])
        return cls(course, length, joint, is_rough, np.float32(offsets), np.float32(matrix))


def colour(random: Random, palette: list[tuple[float, float, float]]) -> NDArray[np.float32]:
    """Draw a colour near one of a `palette`."""
    variation = random.normal(0, 0.13) + random.normal(0, 0.035, 3)
    return (random.choice(palette) * np.exp(variation)).clip(0, 0.95).astype(np.float32)


def material(random: Random, tint: NDArray[np.float32], roughness: float) -> Surface:
    """Draw a mottled, grainy and pitted surface of one `tint`. `roughness` is from 0 to about 1."""
    tone = random.noise(random.log_uniform(3, 40), fractal=True) * random.log_uniform(0.02, 0.13)
    tone += random.noise(random.log_uniform(0.5, 1.2)) * random.uniform(0, 0.02 + 0.14 * roughness)
    grain = random.log_uniform(0.7, 3.5)
    height = random.noise(grain, random.chance(0.6)) * (grain**0.7 * roughness)
    height += random.noise(random.log_uniform(4, 16)) * random.uniform(0, 1 + 2 * roughness)
    if random.chance(0.3):
        streaks = random.streaks(vertical=random.chance(0.6))
        tone += streaks * random.log_uniform(0.02, 0.25)
        height += streaks * random.uniform(0, roughness)
    if random.chance(0.55):
        blobs = random.noise(random.log_uniform(0.8, 3), random.chance(0.4))
        pits = ((blobs - random.uniform(1.9, 3)) * 3).clip(0, 1)
        tone -= pits * random.uniform(0.3, 1.6)
        height -= pits * 2
    if random.chance(0.3):
        tone += ((random.noise(random.log_uniform(0.6, 2)) - 2) * 2).clip(0, 1) * 0.35
    hue = random.noise(random.log_uniform(4, 40), fractal=True)[..., None]
    hue = hue * (random.normal(0, 0.025) * np.float32([1, 0, -1]))
    return Surface(tint * np.exp(tone[..., None] + hue), height)


def weathered(random: Random, surface: Surface) -> Surface:
    """Add patches of mortar, salt, dirt or flaking paint to a `surface`."""
    for _ in range(random.choice([0, 1, 1, 2])):
        blobs = random.noise(random.log_uniform(4, 40), fractal=True) - random.uniform(0.2, 1.8)
        opacity = (blobs * random.log_uniform(0.7, 10)).clip(0, 1)
        tint = colour(random, MORTARS) * (random.uniform(0.3, 0.7) if random.chance(0.3) else 1)
        patch = surface.colours / surface.colours.mean() * 0.3 * tint + 0.7 * tint
        colours = mix(surface.colours, patch, opacity * random.uniform(0.2, 0.9))
        surface = Surface(colours, surface.height + opacity * random.normal(0, 1))
    return surface


def plaster(random: Random) -> Surface:
    """Draw plaster, concrete or the face of one stone."""
    tint = colour(random, MORTARS if random.chance(0.7) else BRICKS)
    return weathered(random, material(random, tint, random.log_uniform(0.04, 0.9)))


def brickwork(random: Random, bond: Bond) -> Surface:
    """Draw bricks in a `bond`, sometimes painted, or beside a band of concrete."""
    u, v = (a * _X + b * _Y + c for a, b, c in bond.matrix)
    rows = np.floor(v / bond.course).astype(int)
    u = u - bond.offsets[rows % len(bond.offsets)]
    numbers = (rows * 17 + np.floor(u / bond.length).astype(int)) % 256
    to_head = bond.length / 2 - abs(u % bond.length - bond.length / 2)
    to_bed = bond.course / 2 - abs(v % bond.course - bond.course / 2)
    radius = bond.joint / 2 + bond.course * random.uniform(0, 0.12)
    corner = np.hypot(np.maximum(radius - to_head, 0), np.maximum(radius - to_bed, 0))
    inside = radius - corner + np.maximum(np.minimum(to_head, to_bed) - radius, 0) - bond.joint / 2
    wall = _masonry(random, inside, numbers, bond.joint, bond.is_rough)
    if random.chance(0.45 if bond.is_rough else 0.15):
        across = (_Y if random.chance(0.7) else _X) * float(random.choice([-1, 1]))
        edge = across - random.uniform(0, 60) + random.noise(12, True) * random.uniform(0, 5)
        band = plaster(random)
        band.height += random.normal(0, 4)
        wall = wall.covered(band, edge)
        if random.chance(0.5):
            wall.colours *= _crevices(random, edge, bond.joint)
    return wall


def rubble(random: Random) -> Surface:
    """Draw irregular stones, as the cells of a Voronoi diagram."""
    seeds = np.ones((SIDE, SIDE), np.uint8)
    seeds[*random.integers(SIDE, size=(2, int(random.log_uniform(8, 120))))] = 0
    _, numbers = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5)
    is_inside = (numbers == np.roll(numbers, 1, 0)) & (numbers == np.roll(numbers, 1, 1))
    distance = cv2.distanceTransform(is_inside.astype(np.uint8), cv2.DIST_L2, 3)
    joint = random.uniform(3, 9)
    return _masonry(random, blur(distance, 2) - joint / 2 - 0.5, numbers % 256, joint)


def planks(random: Random) -> Surface:
    """Draw upright boards with grain, and dark gaps between them."""
    wood = material(random, colour(random, BRICKS) * random.uniform(0.5, 1), 0.1)
    grain = random.streaks(vertical=True)
    width = random.log_uniform(14, 120)
    across = _X + _Y * random.normal(0, 0.1) + random.uniform(0, width)
    gaps = (random.uniform(0.6, 2.5) - abs(across % width - width / 2)).clip(0, 1)
    tone = grain * random.uniform(0.05, 0.25) - gaps * random.uniform(0.5, 2)
    return Surface(wood.colours * np.exp(tone)[..., None], wood.height + grain * 0.3)


def _masonry(
    random: Random,
    inside: Field,
    numbers: NDArray[np.integer],
    joint: float,
    is_rough: bool = False,
) -> Surface:
    """Set blocks in mortar.

    Args:
        random: The generator.
        inside: Each pixel's distance from the edge of its block, which is negative in a joint.
        numbers: Each pixel's block, from 0 to 255.
        joint: The width of a joint, in pixels.
        is_rough: Whether the joints are left unpointed.
    """
    tint = colour(random, BRICKS)
    blocks = material(random, tint, random.log_uniform(0.05, 0.6))
    variation = random.normal(0, random.log_uniform(0.03, 0.25), (256, 1))
    variation = variation + random.normal(0, 0.035, (256, 1)) * [1, 0, -1]
    blocks.colours *= np.exp(variation).astype(np.float32)[numbers]
    mortar_tint = colour(random, MORTARS)
    if not is_rough and random.chance(0.15):  # The wall is painted.
        mortar_tint = tint
    elif random.chance(0.1):
        mortar_tint *= random.uniform(0.4, 0.8)
    roughness = random.uniform(0.7, 1.8) if is_rough else random.log_uniform(0.1, 1)
    mortar = material(random, mortar_tint, roughness)
    if is_rough:
        lumps = random.noise(joint * random.uniform(0.15, 0.6), fractal=True)
        voids = ((lumps - random.uniform(0.6, 2)) * random.uniform(0.7, 3)).clip(0, 1)
        mortar.colours *= 1 - voids[..., None] * random.uniform(0.6, 0.92)
        mortar.height -= lumps * random.uniform(1, 3)
    inside = inside + random.noise(joint, fractal=True) * (joint * random.log_uniform(0.015, 0.14))
    inside += random.normal(0, joint * 0.06, 256).astype(np.float32)[numbers]
    unevenness = random.noise(joint * random.uniform(1, 3)) * random.uniform(0, 0.8)
    recess = joint * random.uniform(-0.05, 0.45)
    mortar.height -= recess * (1 + unevenness)
    blocks.height += (inside / random.uniform(1, 1 + joint / 2)).clip(0, 1) * random.uniform(0, 2)
    wall = mortar.covered(blocks, inside / random.uniform(1, 2) + 0.5)
    wall = weathered(random, wall)
    if random.chance(0.9 if is_rough else 0.3):
        wall.colours *= _crevices(random, inside, joint if is_rough else joint / 3)
    return wall


def _crevices(random: Random, inside: Field, joint: float) -> Field:
    """Give the shade of broken, dark gaps along the edge where the distance `inside` is zero."""
    gaps = random.noise(joint * random.uniform(0.4, 2), fractal=True) + random.uniform(-0.7, 0.8)
    widths = gaps.clip(0, 2.5) * (0.6 + joint * random.log_uniform(0.025, 0.14))
    crevices = ((widths - abs(inside + widths * 0.7)) / random.uniform(1, 2.5)).clip(0, 1)
    return 1 - crevices[..., None] * random.uniform(0.55, 0.95)


def light(random: Random, surface: Surface, direction: NDArray[np.floating]) -> Field:
    """Shade a `surface`, with shadows that fall in a `direction` of x and y."""
    height = surface.height.astype(np.float32)
    slope = np.tanh((shift(height, -direction / 2) - shift(height, direction / 2)) * 0.8)
    hollows = (blur(height, random.uniform(2, 5)) - height).clip(0, 4)
    elevation, shadow = random.uniform(0.5, 1.6), np.zeros_like(height)
    for distance in (1, 2, 4, 7, 11):
        above = shift(height, direction * distance) - height - distance * elevation
        shadow = np.maximum(shadow, above.clip(0, 1))
    shade = (1 + slope * random.uniform(0.15, 0.5)) * np.exp(-hollows * random.uniform(0.03, 0.3))
    shade *= 1 - blur(shadow, random.uniform(0.4, 1.5)) * random.uniform(0.1, 0.8)
    return (surface.colours * shade[..., None]).astype(np.float32)
