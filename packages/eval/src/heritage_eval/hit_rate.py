"""The expert-verified localisation hit rate (EV-LHR): the share of photos judged a hit."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from heritage_core import SettingsError
from heritage_core.photos import PathLike
from heritage_eval.blind.answers import read_key, read_verdicts
from heritage_eval.metrics.intervals import Estimate, wald, wilson
from heritage_eval.reports import plots
from heritage_eval.reports.report import Report, to_record
from heritage_eval.reports.tables import Table

INTERVALS = {"wilson": wilson, "wald": wald}


@dataclass(frozen=True)
class MethodRate:
    """One method's hits, the photos on which it gave no box, and its rate."""

    hits: int
    no_prediction: int
    rate: Estimate
    by_rater: dict[str, Estimate]


@dataclass(frozen=True)
class PairedTest:
    """McNemar's exact test. `adjusted_p` allows, by Holm's method, for the number of pairs."""

    first: str
    second: str
    only_first: int
    only_second: int
    p: float
    adjusted_p: float


@dataclass(frozen=True)
class Agreement:
    """How well two raters agree. Cohen's kappa is None if both always gave the same one answer."""

    first: str
    second: str
    share: float
    kappa: float | None


@dataclass(frozen=True)
class HitRates:
    """Each method's rate, the tests between methods, and the agreement between raters.

    Attributes:
        photos: The number of photos in the review.
        interval: "wilson" or "wald".
        methods: Each method's hit rate, by its name.
        comparisons: A test for each pair of methods.
        agreement: The agreement of each pair of raters.
    """

    photos: int
    interval: str
    methods: dict[str, MethodRate]
    comparisons: list[PairedTest]
    agreement: list[Agreement]

    def report(self) -> Report:
        """Lay the rates out as the tables and the plot of `heritage-eval hit-rate`."""
        methods = [
            (n, m.hits, self.photos, m.no_prediction, m.rate) for n, m in self.methods.items()
        ]
        raters = [(n, *item) for n, m in self.methods.items() for item in m.by_rater.items()]
        tests, agreement = list(map(astuple, self.comparisons)), list(map(astuple, self.agreement))
        notes = [f"Intervals are {self.interval.title()}'s, at 95%."]
        if agreement:
            notes.append("A photo is a hit when more than half of the raters say so.")
        estimates = {name: method.rate for name, method in self.methods.items()}
        return Report(
            title="Expert-verified localisation hit rate",
            data=to_record(self),
            tables=[
                Table("Hit rate", ("Method", "Hits", "Photos", "No prediction", "EV-LHR"), methods),
                Table(
                    "Paired exact test (McNemar)",
                    ("First", "Second", "Only first hit", "Only second hit", "p", "p after Holm"),
                    tests,
                    ".3g",
                ),
                Table("By rater", ("Method", "Rater", "EV-LHR"), raters if agreement else []),
                Table(
                    "Agreement",
                    ("Rater", "Rater", "Same verdict", "Cohen's kappa"),
                    agreement,
                    ".2f",
                ),
            ],
            notes=notes,
            plots=lambda: plots.intervals("Hit rate, with its 95% interval", "EV-LHR", estimates),
        )


def score_hit_rates(
    key: PathLike,
    verdict_files: Sequence[PathLike],
    *,
    interval: str = "wilson",
) -> HitRates:
    """Score a blind review from its `key` and its `verdict_files`, one for each rater.

    A photo is a hit when more than half of the raters say so. More raters add no photos. `interval`
    is "wilson" or "wald".
    """
    if (estimate := INTERVALS.get(interval.lower())) is None:
        raise SettingsError(f"unknown interval '{interval}'; use {' or '.join(INTERVALS)}")
    review, cases = read_key(key)
    raters = read_verdicts(verdict_files, review, cases)
    methods, photos = (list(dict.fromkeys(case[n] for case in cases)) for n in (0, 1))
    rates, majority = {}, {}
    for method in methods:
        items = [cases[method, photo] for photo in photos]
        votes = np.array(
            [[bool(item and is_hit[item]) for item in items] for is_hit in raters.values()]
        )
        majority[method] = votes.mean(0) > 0.5
        hits = int(majority[method].sum())
        by_rater = {x: estimate(int(votes[n].sum()), len(photos)) for n, x in enumerate(raters)}
        rates[method] = MethodRate(hits, items.count(None), estimate(hits, len(photos)), by_rater)
    judged = {
        name: np.array([is_hit[item] for item in sorted(is_hit)]) for name, is_hit in raters.items()
    }
    agreement = [_agreement(a, b, judged[a], judged[b]) for a, b in combinations(raters, 2)]
    return HitRates(len(photos), interval.lower(), rates, _comparisons(majority), agreement)


def _comparisons(hits: dict[str, NDArray[np.bool_]]) -> list[PairedTest]:
    """Test each pair of methods on their `hits` by photo, with Holm's correction."""
    from scipy.stats import binomtest

    tests = []
    for a, b in combinations(hits, 2):
        only_a, only_b = int((hits[a] & ~hits[b]).sum()), int((hits[b] & ~hits[a]).sum())
        p = float(binomtest(only_a, only_a + only_b).pvalue) if only_a + only_b else 1.0
        tests.append((a, b, only_a, only_b, p))
    ranked = sorted(test[-1] for test in tests)
    holm = np.maximum.accumulate(np.array(ranked) * np.arange(len(ranked), 0, -1)).clip(max=1)
    return [PairedTest(*test, float(holm[ranked.index(test[-1])])) for test in tests]


def _agreement(first: str, second: str, a: NDArray[np.bool_], b: NDArray[np.bool_]) -> Agreement:
    """Compare two raters' verdicts, `a` and `b`."""
    share = float((a == b).mean())
    chance = float(a.mean() * b.mean() + (1 - a.mean()) * (1 - b.mean()))
    return Agreement(first, second, share, (share - chance) / (1 - chance) if chance < 1 else None)
