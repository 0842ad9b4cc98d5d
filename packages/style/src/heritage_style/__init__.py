"""Detect building styles and elements with YOLOv8 and multi-head attention."""

from typing import TYPE_CHECKING

import lazy_loader

from heritage_style.detector import StyleDetector
from heritage_style.settings import (
    DEFAULT,
    PRESETS,
    Architecture,
    Augmentation,
    DetectionSettings,
    TrainingSettings,
    ablation,
)
from heritage_style.traditions import TraditionClassifier

# These are imported at first use, so that serving a model loads no training or scoring library.
if TYPE_CHECKING:
    from heritage_style.comparison import compare_style
    from heritage_style.evaluation import evaluate_style
    from heritage_style.export import export_style
    from heritage_style.training.train import train_style
else:
    __getattr__, _, _ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "comparison": ["compare_style"],
            "evaluation": ["evaluate_style"],
            "export": ["export_style"],
            "training.train": ["train_style"],
        },
    )

__version__ = "0.1.0"

__all__ = [
    "DEFAULT",
    "PRESETS",
    "Architecture",
    "Augmentation",
    "DetectionSettings",
    "StyleDetector",
    "TraditionClassifier",
    "TrainingSettings",
    "ablation",
    "compare_style",
    "evaluate_style",
    "export_style",
    "train_style",
]
