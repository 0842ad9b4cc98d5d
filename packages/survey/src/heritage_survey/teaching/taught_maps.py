"""Laying the maps that strokes have taught over those that a run made."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from heritage_core import Box, Finding, Findings, Kind
from heritage_core.arrays import Record
from heritage_encoders import EncoderLoader
from heritage_survey.extras import require_extra
from heritage_survey.store.pictures import are_whole, read_preview
from heritage_survey.store.store import SurveyStore

if TYPE_CHECKING:
    from heritage_damage import DamageModel, Painter


def open_painter(loader: EncoderLoader) -> "Painter":
    """Return a stroke learner that runs where the encoders of a `loader` do."""
    require_extra("damage", "learning damage")
    from heritage_damage import Painter

    return Painter(device=loader.device, precision=loader.precision, weights=loader.weights)


@dataclass(frozen=True)
class TaughtMaps:
    """What maps a survey's damage after teaching.

    Attributes:
        record: What the survey stores: the "model", and under "taught" each pair of a model's
            label and the label that a person gave instead. For a stroke the first is empty.
        model: The model itself. Without it, each photo keeps the map that it has.
    """

    task: ClassVar[str] = "damage"

    record: Record
    model: "DamageModel | None" = None

    def apply(self, findings: Findings, store: SurveyStore, digest: str) -> Findings:
        """Add the taught areas to the `findings` that a run made in the picture `digest`.

        An area of the run gives way only if people have painted its class, or if the new map
        gives most of it a class that they corrected such areas to.
        """
        if self.model is None or not are_whole(store.folder, digest):
            present = store.findings_of(digest).where(_is_damage_area)
            return findings.where(lambda finding: not _is_damage_area(finding)) + present
        damage = replace(
            self.model.map(read_preview(store.folder, digest)),
            frame=store.queries.frame_of(digest),
            model=self.model.fingerprint.replace(":", ":taught-", 1),
        )
        taught = {(was, label) for was, label in self.record[0]["taught"]}
        labels, grid = {label for _, label in taught}, Box(0, 0, *damage.cells.shape[::-1])

        def stays(finding: Finding) -> bool:
            if finding.reason or not (_is_damage_area(finding) and (mask := finding.region.mask)):
                return True
            mask = mask.placed(damage.frame.pixel_bounds()[2:], grid)
            x1, y1, x2, y2 = mask.box.clipped(grid.x2, grid.y2).pixel_bounds()
            cells = damage.cells[y1:y2, x1:x2][mask.window(x1, y1, x2, y2)]
            best = np.bincount(cells + 1, minlength=1).argmax() - 1
            return best == damage.NOT_ASSESSED or taught.isdisjoint(
                [("", finding.label), (finding.label, damage.labels[best].id)]
            )

        return findings.where(stays) + damage.findings().where(lambda x: x.label in labels)


def _is_damage_area(finding: Finding) -> bool:
    return finding.is_area and finding.kind is Kind.DAMAGE
