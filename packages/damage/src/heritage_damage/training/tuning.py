"""From a backbone's features to a searched, trained and calibrated head."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heritage_core import Label
from heritage_core.arrays import Floats
from heritage_core.trust import Head, TrustedHead
from heritage_damage.search import Trial, search
from heritage_damage.settings import HeadSettings, TrainingSettings
from heritage_damage.training.head import fit_head
from heritage_eval.trust import Examples, TrustRecord, calibrate
from heritage_learn.training import out_of_fold

# Stricter than for motifs: the usual surprise is another material, and distance is what shows it.
TOO_DISTANT = 0.03


@dataclass(frozen=True)
class Tuned:
    """The result of searching for a classifier head, training it and calibrating it.

    Attributes:
        head: The calibrated head.
        settings: The chosen hyperparameters.
        best: Those hyperparameters' validation scores, or None if nothing could be held out.
        trials: Every trial of the search, the best first.
        curves: Each epoch's loss and accuracy with the chosen hyperparameters.
        record: What calibration measured.
        logits: Each example's held-out logits, or zeros if it was never held out.
    """

    head: TrustedHead
    settings: HeadSettings
    best: Trial | None
    trials: list[Trial]
    curves: dict[str, list[float]]
    record: TrustRecord
    logits: Floats

    def scores(self) -> dict[str, Any]:
        """What the model's card records, as JSON values."""
        return {
            "head": asdict(self.settings),
            "validation": self.best and {"accuracy": self.best.accuracy, "loss": self.best.loss},
            "curves": self.curves,
            "trials": [asdict(trial) for trial in self.trials],
            "trust": asdict(self.record),
        }

    def summary(self) -> list[str]:
        """Say how well the head did on validation, and what it will accept."""
        if self.best is None:
            return ["There was no search, for want of validation groups.", *self.record.advice()]
        how = f"the best of {len(self.trials)} trials" if self.trials else "with no search"
        return [f"Validation accuracy: {self.best.accuracy:.1%}, {how}.", *self.record.advice()]


def tune(
    examples: Examples,
    is_val: NDArray[np.bool_],
    labels: Sequence[Label],
    settings: TrainingSettings,
    widths: Sequence[int] = (),
    journal: Path | None = None,
    show_progress: bool = False,
) -> Tuned:
    """Search for settings on the `examples` where `is_val`, then train and calibrate a head."""
    train, val, seed = examples[~is_val], examples[is_val], settings.seed
    trials = []
    if settings.head is None and len(val):
        trials = search(
            train,
            val,
            len(labels),
            settings.space,
            trials=settings.trials or int(np.clip(len(val) // 8, 4, 30)),
            seed=seed,
            journal=journal,
            show_progress=show_progress,
        )
    chosen = trials[0].settings if trials else settings.head or HeadSettings(**settings.space.fixed)
    first_fit = fit_head(train, val, len(labels), chosen, seed)

    def fit(part: Examples) -> Head:
        return fit_head(part, None, len(labels), chosen, seed).head

    if settings.refit and len(val):
        logits = out_of_fold(fit, examples, len(labels), seed)
        head, trained_on, held_out = fit(examples), examples, examples
    else:
        head, trained_on, held_out, logits = (
            first_fit.head,
            train,
            val,
            first_fit.head.logits(val.vectors),
        )
    trusted, record = calibrate(
        head,
        labels,
        trained_on,
        held_out,
        logits,
        target_error=settings.target_error,
        widths=widths,
        too_distant=TOO_DISTANT,
        seed=seed,
    )
    best = Trial.of(chosen, first_fit, val) if len(val) else None
    all_logits = np.zeros((len(examples), len(labels)))
    all_logits[is_val if held_out is val else slice(None)] = logits
    return Tuned(trusted, chosen, best, trials, first_fit.curves, record, all_logits)
