"""Calibrated scores and the three statuses, for any model that ends in a head over vectors."""

from heritage_eval.trust.bounds import (
    Threshold,
    check_target,
    choose_threshold,
    error_bound,
    group_bound,
)
from heritage_eval.trust.calibrating import Detection, Examples, calibrate
from heritage_eval.trust.familiarity import Familiarity
from heritage_eval.trust.folds import deal_folds, out_of_fold
from heritage_eval.trust.gate import Gate, Judgement, Reading
from heritage_eval.trust.heads import Head, Standardiser
from heritage_eval.trust.records import TrustRecord
from heritage_eval.trust.scaling import Scaling, fit_scaling, softmax
from heritage_eval.trust.sweep import SweepRow, sweep_thresholds
from heritage_eval.trust.trusted_heads import TrustedHead

__all__ = [
    "Detection",
    "Examples",
    "Familiarity",
    "Gate",
    "Head",
    "Judgement",
    "Reading",
    "Scaling",
    "Standardiser",
    "SweepRow",
    "Threshold",
    "TrustRecord",
    "TrustedHead",
    "calibrate",
    "check_target",
    "choose_threshold",
    "deal_folds",
    "error_bound",
    "fit_scaling",
    "group_bound",
    "out_of_fold",
    "softmax",
    "sweep_thresholds",
]
