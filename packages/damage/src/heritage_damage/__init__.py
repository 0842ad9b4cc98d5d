"""Map cracks with no training, learn other damage from strokes or datasets, and measure it."""

from typing import TYPE_CHECKING

import lazy_loader

from heritage_damage.folder import map_folder
from heritage_damage.maps.damage_map import DamageMap
from heritage_damage.model import DamageModel
from heritage_damage.outlines.reading import load_damage_dataset
from heritage_damage.painting.strokes import Stroke
from heritage_damage.settings import PRESETS, HeadSettings, Space, TrainingSettings

# These are imported at first use, so that serving a model loads no training or scoring library.
if TYPE_CHECKING:
    from heritage_damage.evaluation import evaluate_damage
    from heritage_damage.export import export_damage
    from heritage_damage.outlines.scoring import evaluate_outlines
    from heritage_damage.painting.painter import Painter
    from heritage_damage.training.train import compare_damage, train_damage
else:
    __getattr__, _, _ = lazy_loader.attach(
        __name__,
        submod_attrs={
            "evaluation": ["evaluate_damage"],
            "export": ["export_damage"],
            "outlines.scoring": ["evaluate_outlines"],
            "painting.painter": ["Painter"],
            "training.train": ["compare_damage", "train_damage"],
        },
    )

__version__ = "0.1.0"

__all__ = [
    "PRESETS",
    "DamageMap",
    "DamageModel",
    "HeadSettings",
    "Painter",
    "Space",
    "Stroke",
    "TrainingSettings",
    "compare_damage",
    "evaluate_damage",
    "evaluate_outlines",
    "export_damage",
    "load_damage_dataset",
    "map_folder",
    "train_damage",
]
