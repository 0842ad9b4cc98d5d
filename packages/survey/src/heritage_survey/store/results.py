"""What a pipeline makes of one photo, and what it says of itself."""

from dataclasses import dataclass, field
from typing import Any

from heritage_core import Findings, Term
from heritage_core.arrays import Record
from heritage_survey.store.embeddings import StoredEmbeddings


@dataclass(frozen=True, eq=False)
class Result:
    """One photo's `findings` and `regions`, and the `seconds` of each stage."""

    findings: Findings
    regions: StoredEmbeddings
    seconds: dict[str, float]


@dataclass(frozen=True)
class Profile:
    """What a survey stores about a pipeline's models.

    Attributes:
        settings: Each stage's fingerprint.
        labels: The models' labels.
        families: The labels' families.
        recipe: How the regions' stored vectors were made.
        dense: The dense model that gives the stored logits, if there is one.
        chooses_taxonomy: Whether the recogniser chooses a taxonomy for each building.
        given: For proposals that come from a file, a key for each photo's, by its name.
        maps: The ids of the "undamaged" classes, if any finder has that attribute, as ours do.
    """

    settings: dict[str, str]
    labels: list[Term]
    families: list[Term]
    recipe: dict[str, Any] | None
    dense: Record | None = None
    chooses_taxonomy: bool = False
    given: dict[str, str] = field(default_factory=dict)
    maps: dict[str, list[str]] | None = None
