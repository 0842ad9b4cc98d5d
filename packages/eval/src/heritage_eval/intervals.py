"""95% intervals: for a count of successes, and by resampling whole groups."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from heritage_core import SettingsError

Floats: TypeAlias = NDArray[np.float64]

RESAMPLES = 1000
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A value and its interval. The ends are None where there are too few groups to resample."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        ends = "" if self.low is None else f" ({self.low:.1%} to {self.high:.1%})"
        return f"{self.value:.2%}{ends}"

    def at_least(self, other: "Estimate") -> "Estimate":
        """Widened to hold another's interval. Resampling alone sees no doubt in a perfect score."""
        if self.low is None or self.high is None or other.low is None or other.high is None:
            return self
        return Estimate(self.value, min(self.low, other.low), max(self.high, other.high))


def wilson(successes: int, trials: int) -> Estimate:
    share = _share(successes, trials)
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(trials * share * (1 - share) + _Z**2 / 4) / (trials + _Z**2)
    return Estimate(share, min(max(centre - half, 0), share), max(min(centre + half, 1), share))


def wald(successes: int, trials: int) -> Estimate:
    """The normal approximation. It is too narrow near 0 and 1, and for few trials."""
    share = _share(successes, trials)
    half = _Z * math.sqrt(share * (1 - share) / trials)
    return Estimate(share, max(share - half, 0), min(share + half, 1))


def bootstrap(
    statistics: Callable[[Floats], Mapping[str, float]], groups: Sequence[Hashable], seed: int = 0
) -> dict[str, Estimate]:
    """Percentile intervals from drawing groups with replacement.

    `statistics` gets how many times each item was drawn, and gives NaN for what is undefined.
    """
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    members, count = np.array([numbers[group] for group in groups]), len(numbers)
    random = np.random.default_rng(seed)
    draws = [
        statistics(np.bincount(random.integers(count, size=count), minlength=count)[members] * 1.0)
        for _ in range(RESAMPLES if count > 1 else 0)
    ]
    estimates = {}
    for name, value in statistics(np.ones(len(members))).items():
        values = [draw[name] for draw in draws if not math.isnan(draw[name])]
        ends = np.quantile(values, [0.025, 0.975]).tolist() if values else []
        estimates[name] = Estimate(float(value), *ends)
    return estimates


def ratio(part: ArrayLike, whole: ArrayLike) -> Floats:
    """part / whole, and 0 where the whole is 0."""
    top, bottom = np.broadcast_arrays(np.asarray(part, np.float64), np.asarray(whole, np.float64))
    return np.asarray(np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0))


def _share(successes: int, trials: int) -> float:
    if not 0 <= successes <= trials or trials == 0:
        raise SettingsError(f"{successes} of {trials} is not a count of successes among trials")
    return successes / trials
