"""Recognise architectural components and decorative motifs in photos."""

from heritage_motif.folder import MotifRun, classify_folder, recognize_folder
from heritage_motif.recognizer import MotifRecognizer
from heritage_motif.settings import DEFAULT, PAPER, PRESETS, MotifSettings
from heritage_motif.vocabulary import TAXONOMIES, load_taxonomy
from heritage_motif.zero_shot import ZeroShotMotifs

__all__ = [
    "DEFAULT",
    "PAPER",
    "PRESETS",
    "TAXONOMIES",
    "MotifRecognizer",
    "MotifRun",
    "MotifSettings",
    "ZeroShotMotifs",
    "classify_folder",
    "load_taxonomy",
    "recognize_folder",
]
