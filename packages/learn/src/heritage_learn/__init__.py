"""What every task's model shares: model folders, export, and in subpackages training and networks.

Importing this loads neither torch nor a scoring or plotting library.
"""

from heritage_learn.export import OnnxGraph, check_export, resize_like_pillow, trial_picture
from heritage_learn.model_folders import ModelFolder, Part
from heritage_learn.workspaces import check_model_output

__version__ = "0.1.0"

__all__ = [
    "ModelFolder",
    "OnnxGraph",
    "Part",
    "check_export",
    "check_model_output",
    "resize_like_pillow",
    "trial_picture",
]
