"""What a survey can use of a model beyond core's protocols. All of it is optional."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from heritage_core import Findings, Photo, Region
from heritage_encoders import Vectors
from heritage_motif.describing import RegionDescriber, RegionFeatures


@runtime_checkable
class Examiner(Protocol):
    """A `Recognizer` that also computes region features, and may choose a building's taxonomy."""

    @property
    def describer(self) -> RegionDescriber | None:
        """What the pipeline describes regions with, unless it is given another."""

    @property
    def has_taxonomies(self) -> bool:
        """Whether `choose_taxonomy` has a choice to make."""

    def choose_taxonomy(self, photos: Sequence[Photo], *, one_building: bool) -> str | None:
        """The id of the taxonomy for `photos`, which may not be of `one_building`, or None."""

    def examine(
        self, photo: Photo, proposals: Sequence[Region], taxonomy: str | None
    ) -> tuple[Findings, list[Region], RegionFeatures | Vectors | None]:
        """Return a `photo`'s findings, its regions and their features, or None for no features.

        The regions start with the `proposals`. `taxonomy` is an id from `choose_taxonomy`.
        """


@runtime_checkable
class StoredProposer(Protocol):
    """A `Proposer` that looks regions up. A survey redoes only photos whose regions changed."""

    def keys(self) -> dict[str, str]:
        """By the photo's name, `StoredRegions.key_of` of its regions."""
