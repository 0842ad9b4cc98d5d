"""Fast SAM region proposals and spatial-prior filtering."""

from heritage_candidates.filtering import apply_prior
from heritage_candidates.folder import ProposalRun, propose_folder
from heritage_candidates.proposer import Proposals, SamProposer
from heritage_candidates.scaling import normalise_scale
from heritage_candidates.settings import (
    DEFAULT,
    PAPER,
    PRESETS,
    QUICK,
    ProposalSettings,
    Ranking,
    SpatialPrior,
    Thresholds,
)

__all__ = [
    "DEFAULT",
    "PAPER",
    "PRESETS",
    "QUICK",
    "ProposalRun",
    "ProposalSettings",
    "Proposals",
    "Ranking",
    "SamProposer",
    "SpatialPrior",
    "Thresholds",
    "apply_prior",
    "normalise_scale",
    "propose_folder",
]
