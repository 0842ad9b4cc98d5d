"""Fast SAM region proposals and spatial-prior filtering."""

from heritage_candidates.folder import propose_folder
from heritage_candidates.proposer import Proposals, SamProposer
from heritage_candidates.settings import (
    PRESETS,
    ProposalSettings,
    Ranking,
    SpatialPrior,
    Thresholds,
)

__version__ = "0.1.0"

__all__ = [
    "PRESETS",
    "ProposalSettings",
    "Proposals",
    "Ranking",
    "SamProposer",
    "SpatialPrior",
    "Thresholds",
    "propose_folder",
]
