"""Training pictures: drawn or photographed walls, cracked or sound, as a camera records them."""

from collections.abc import Sequence

import cracks
import cv2
import numpy as np
import walls
from numpy.typing import NDArray
from randomness import SIDE, Field, Random, blur, mix

from heritage_core import Pixels


def draw_picture(random: Random, photos: Sequence[Pixels]) -> tuple[Pixels, NDArray[np.bool_]]:
    """Draw a wall, or cut one from the `photos`, and return it with the mask of its cracks."""
    if random.chance(0.025):
        return _photograph(random, cracks.twigs(random), 0.8)[0], np.zeros((SIDE, SIDE), bool)
    angle = random.normal(np.pi / 2, 0.6)
    light = np.array([np.cos(angle), np.sin(angle)])
    wall, bond = _wall(random, photos, light)
    cover = np.zeros((SIDE, SIDE), np.float32)
    is_rough = bond is not None and bond.is_rough
    for _ in range(
        random.choice([0, 1, 2], p=[0.3, 0.65, 0.05] if is_rough else [0.12, 0.8, 0.08])
    ):
        wall, added = cracks.add_crack(random, wall, light, bond)
        cover = np.maximum(cover, added)
    for _ in range(random.choice([0, 1, 2], p=[0.78, 0.15, 0.07])):
        wall = cracks.add_line(random, wall, light)
    if random.chance(0.06):
        wall = cracks.add_shadow(random, wall)
    if random.chance(0.12):  # A window, a cornice or another thing borders the wall.
        hidden = np.zeros_like(cover)
        hidden[: random.integers(20, SIDE // 2)] = 1
        hidden = np.rot90(hidden, random.integers(4))
        wall, cover = mix(wall, _crop(random, photos) / 255, hidden), cover * (1 - hidden)
    pixels, softness = _photograph(random, wall.astype(np.float32), 0.9 if is_rough else 0.5)
    # A mask covers the crack as it appears, blur included.
    return pixels, (cover > 0.25) | (blur(cover, softness + 0.3) > 0.27)


def _wall(
    random: Random, photos: Sequence[Pixels], light: NDArray[np.floating]
) -> tuple[Field, walls.Bond | None]:
    """Choose a sound wall. Brickwork comes with its bond."""
    kind = random.choice(
        ["brick", "plaster", "photo", "rubble", "planks"], p=[0.61, 0.14, 0.19, 0.03, 0.03]
    )
    if kind == "photo":
        return _plain_crop(random, photos), None
    bond = walls.Bond.draw(random) if kind == "brick" else None
    others = {"plaster": walls.plaster, "rubble": walls.rubble, "planks": walls.planks}
    surface = walls.brickwork(random, bond) if bond else others[kind](random)
    wall = walls.light(random, surface, light)
    if random.chance(0.2):  # A photo's texture keeps drawn walls from being told by their own.
        texture = _plain_crop(random, photos)
        wall *= (texture / (blur(texture, 8) + 0.01)).clip(0.6, 1.4)
    return wall, bond


def _crop(random: Random, photos: Sequence[Pixels]) -> Pixels:
    """Cut a random square from one of the `photos`, enlarged up to three times."""
    photo = photos[random.integers(len(photos))]
    side = min(int(SIDE / random.log_uniform(0.8, 3)), *photo.shape[:2])
    y, x = (random.integers(length - side + 1) for length in photo.shape[:2])
    return cv2.resize(photo[y : y + side, x : x + side], (SIDE, SIDE))


def _plain_crop(random: Random, photos: Sequence[Pixels]) -> Field:
    """Choose the most wall-like of several crops: even and textured, and not sky or leaves."""

    def unlikeness(crop: Pixels) -> float:
        (red, green, blue), spread = (x.ravel() for x in cv2.meanStdDev(crop))
        is_wall = 70 < green < 225 and blue < red + 10 and green < red + 5 and spread.mean() > 4
        return spread.mean() / green if is_wall else np.inf

    return min((_crop(random, photos) for _ in range(12)), key=unlikeness).astype(np.float32) / 255


def _photograph(random: Random, wall: Field, sharp: float) -> tuple[Pixels, float]:
    """Add uneven light, blur, sharpening, noise and JPEG. Also return the blur, in pixels.

    `sharp` is the chance that the picture is in focus.
    """
    shade = 1 + random.noise(48) * random.uniform(0, 0.12)
    if random.chance(0.12):
        shadow = random.noise(random.log_uniform(8, 48)) - random.uniform(0, 1)
        shade *= 1 - (shadow * random.uniform(2, 12)).clip(0, 1) * random.uniform(0.2, 0.6)
    softness = random.uniform(0.25, 0.6) if random.chance(sharp) else random.uniform(0.6, 1.6)
    wall = blur(wall * shade[..., None], softness)
    if random.chance(0.4):
        wall += (wall - blur(wall, softness + random.uniform(0.5, 2))) * random.uniform(0.2, 1.1)
    wall += random.noise(0.5)[..., None] * random.log_uniform(0.002, 0.02)
    pixels = (wall.clip(0, 1) * 255).astype(np.uint8)
    if random.chance(0.7):
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(40, 96))]
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels[..., ::-1], quality)[1], 1)[..., ::-1]
    return pixels, softness
