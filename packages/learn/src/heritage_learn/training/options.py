"""The keywords that every `train_` and `compare_` function takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

from heritage_core import ArrayCache, SettingsError, Taxonomy
from heritage_core.photos import PathLike
from heritage_encoders.runtime import Weights


class TrainingKeywords(TypedDict, total=False):
    """The fields of `TrainingOptions`, as keywords."""

    taxonomy: Taxonomy | PathLike | None
    group_by: str | None
    use_capture: bool
    weights: Weights
    device: str
    precision: str
    cache: ArrayCache | bool
    overwrite: bool
    mistakes: bool
    folds: int | None
    language: str | None
    sources: Mapping[str, PathLike | None]
    show_progress: bool


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """How a training reads its data and runs.

    Attributes:
        taxonomy: Names and families for the classes: a shipped one's name, a file or a `Taxonomy`.
        group_by: The column or folder level whose photos are held out together. By default the
            group or the building.
        use_capture: Also group photos by the time and place at which they were taken.
        weights: A local copy of the pretrained network, or copies by name.
        device: auto, cpu, cuda, cuda:N or mps.
        precision: auto, fp32 or bf16.
        cache: Keep features between runs: True, False or an `ArrayCache`.
        overwrite: Replace an earlier model.
        mistakes: Also write MODEL.mistakes.html beside the model. It shows training photos.
        folds: In a comparison, cross-validate by group in so many folds, whatever the data's split.
        language: That of the reports, "en" or "zh". By default they are in English, with classes
            as the dataset spells them.
        sources: Files for a comparison's report to name, by their role, such as "Split file".
        show_progress: Show bars on standard error.
    """

    taxonomy: Taxonomy | PathLike | None = None
    group_by: str | None = None
    use_capture: bool = True
    weights: Weights = None
    device: str = "auto"
    precision: str = "auto"
    cache: ArrayCache | bool = True
    overwrite: bool = False
    mistakes: bool = False
    folds: int | None = None
    language: str | None = None
    sources: Mapping[str, PathLike | None] = field(default_factory=dict)
    show_progress: bool = False

    def __post_init__(self) -> None:
        if self.language not in (None, "en", "zh"):
            raise SettingsError(f"reports are written in en or zh, not '{self.language}'")

    @property
    def compute(self) -> dict[str, Any]:
        """The keywords `device`, `precision` and `cache`, as a model's `load` takes them."""
        return {"device": self.device, "precision": self.precision, "cache": self.cache}
