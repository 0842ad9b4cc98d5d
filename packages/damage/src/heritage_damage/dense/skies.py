"""Drawn skies to train on. Sky lies so near smooth plaster that OOD detection lets it through."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from heritage_core import Pixels

_SIDE = 256
_BLUES = np.array([(50, 110, 200), (70, 160, 230), (135, 190, 240), (185, 205, 235)])


def draw_skies(count: int) -> list[Pixels]:
    """Draw clear, cloudy and overcast skies in turn, with sensor noise and JPEG artefacts."""
    random, skies = np.random.default_rng(0), []
    downwards = np.linspace(0, 1, _SIDE)[:, None, None]
    for number in range(count):
        blue = random.dirichlet([0.5] * len(_BLUES)) @ _BLUES + random.normal(0, 5, 3)
        pale = (random.uniform(190, 280) + random.random() * np.array([-10, -2, 8])).clip(max=255)
        top = pale if number % 3 == 2 else blue
        sky = top + (pale - top) * downwards * random.uniform(0, 0.6)
        if number % 3 and random.random() < 0.8:
            cover = _cloud_noise(random) * random.uniform(0.15, 0.9) + random.uniform(-0.1, 0.7)
            cloud = (pale + 25).clip(max=255) - random.uniform(0, 18) * abs(_cloud_noise(random))
            sky = sky + (cloud - sky) * cover.clip(0, 1)
        deviation, channels = random.choice([0, 0.5, 1, 3]), random.choice([1, 3])
        sky = sky + random.normal(0, deviation, (_SIDE, _SIDE, channels))
        picture, file = Image.fromarray(sky.clip(0, 255).astype(np.uint8)), io.BytesIO()
        picture.save(file, "JPEG", quality=int(random.integers(60, 101)))
        skies.append(np.asarray(Image.open(file)))
    return skies


def _cloud_noise(random: np.random.Generator) -> NDArray[np.float64]:
    """Make noise of unit variance whose power falls with frequency, side × side × 1."""
    frequencies = np.hypot(
        np.fft.fftfreq(_SIDE)[:, None], random.uniform(1, 3) * np.fft.rfftfreq(_SIDE)
    )
    spectrum = np.fft.rfft2(random.normal(size=(_SIDE, _SIDE))) / (frequencies + 2e-3) ** 1.9
    noise = np.fft.irfft2(spectrum)
    return np.asarray((noise - noise.mean()) / noise.std())[..., None]
