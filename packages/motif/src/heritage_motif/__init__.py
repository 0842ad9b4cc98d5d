"""Recognise architectural components and decorative motifs in photos."""

from typing import TYPE_CHECKING

import lazy_loader

from heritage_motif.adviser.model import Adviser
from heritage_motif.crops.zero_shot import check_taxonomies
from heritage_motif.dense.features import FeatureExtractor
from heritage_motif.dense.motifs import DenseMotifs
from heritage_motif.export import export_motifs
from heritage_motif.folder import recognize_folder
from heritage_motif.recognizer import MotifRecognizer
from heritage_motif.settings import PRESETS, MotifSettings
from heritage_motif.training.settings import TRAINING_PRESETS, TrainingSettings, Tuning
from heritage_motif.vocabulary import TAXONOMIES

# These are imported at first use, so that serving a model loads no training or scoring library.
if TYPE_CHECKING:
    from heritage_motif.evaluation import evaluate_motifs
    from heritage_motif.pseudo_labels import write_pseudo_labels
    from heritage_motif.training.train import compare_motifs, train_motifs
else:
    __getattr__, _, _ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "evaluation": ["evaluate_motifs"],
            "pseudo_labels": ["write_pseudo_labels"],
            "training.train": ["compare_motifs", "train_motifs"],
        },
    )

__version__ = "0.1.0"

__all__ = [
    "PRESETS",
    "TAXONOMIES",
    "TRAINING_PRESETS",
    "Adviser",
    "DenseMotifs",
    "FeatureExtractor",
    "MotifRecognizer",
    "MotifSettings",
    "TrainingSettings",
    "Tuning",
    "check_taxonomies",
    "compare_motifs",
    "evaluate_motifs",
    "export_motifs",
    "recognize_folder",
    "train_motifs",
    "write_pseudo_labels",
]
