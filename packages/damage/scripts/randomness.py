"""Random numbers and noise fields for drawing pictures of one size."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

SIDE = 192
"""The side of a drawn picture, in pixels."""
_BANK_SIDE = 1024

Field = NDArray[np.float32]
"""A value for each pixel: SIDE × SIDE, or SIDE × SIDE × 3 for colours from 0 to 1."""


class Random(np.random.Generator):
    """A seeded generator that also gives noise fields."""

    def __init__(self, seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def chance(self, probability: float) -> bool:
        """Return True with this `probability`."""
        return self.random() < probability

    def log_uniform(self, low: float, high: float) -> float:
        """Draw a number whose logarithm is uniform."""
        return float(np.exp(self.uniform(np.log(low), np.log(high))))

    def noise(self, scale: float, fractal: bool = False) -> Field:
        """Draw noise of unit variance, with blobs of `scale` px and, if `fractal`, finer detail."""
        bank = _noise_bank(round(2 * np.log2(np.clip(scale, 0.5, 64))), fractal)
        y, x = self.integers(_BANK_SIDE - SIDE, size=2)
        return bank[y : y + SIDE, x : x + SIDE]

    def streaks(self, vertical: bool) -> Field:
        """Draw noise that is stretched along one axis, like rain marks or wood grain."""
        rows = self.noise(self.log_uniform(0.6, 5), fractal=True)[: self.integers(6, 40)]
        stretched = cv2.resize(rows, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
        return stretched if vertical else stretched.T

    def wobble(self, count: int, exponent: float) -> NDArray[np.float64]:
        """Draw `count` values of unit variance, with a spectrum that falls by this `exponent`."""
        frequencies = np.arange(1, count + 2)
        spectrum = self.normal(size=(count + 1, 2)) @ [1, 1j] / frequencies**exponent
        values = np.fft.irfft(spectrum)[:count]
        return (values - values.mean()) / (values.std() + 1e-9)


def blur(field: Field, sigma: float) -> Field:
    """Apply a Gaussian blur of `sigma` px."""
    return cv2.GaussianBlur(field, (0, 0), sigma)


def shift(field: Field, offset: NDArray[np.floating]) -> Field:
    """Move a `field` by an `offset` of x and y."""
    matrix = np.column_stack([np.eye(2), offset])
    return cv2.warpAffine(field, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)


def mix(under: Field, over: Field, opacity: Field) -> Field:
    """Lay the colours `over` on the colours `under`, with an `opacity` for each pixel."""
    return under + (over - under) * opacity.clip(0, 1)[..., None]


@cache
def _noise_bank(half_octaves: int, fractal: bool) -> Field:
    """Make a large field of noise, from which the small ones are cut."""
    white = np.random.default_rng([half_octaves + 2, fractal]).normal(size=(_BANK_SIDE,) * 2)
    frequency = np.hypot(np.fft.fftfreq(_BANK_SIDE)[:, None], np.fft.rfftfreq(_BANK_SIDE))
    squared = (2 * np.pi * frequency * 2 ** (half_octaves / 2)) ** 2
    gain = (1 + squared) ** -0.75 if fractal else np.exp(-squared / 2)
    field = np.fft.irfft2(np.fft.rfft2(white) * gain)
    return ((field - field.mean()) / field.std()).astype(np.float32)
