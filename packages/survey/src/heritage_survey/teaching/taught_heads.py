"""The heads that verdicts have taught. The survey keeps them, to label later photos too."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import ClassVar

from heritage_core import Finding, Findings
from heritage_core.arrays import Record
from heritage_encoders import EncoderLoader
from heritage_motif.teaching import TaughtMotifs
from heritage_survey.inventory.region_index import RegionIndex
from heritage_survey.store.events import LAYERS, Layer
from heritage_survey.store.store import SurveyStore
from heritage_survey.teaching.taught_maps import TaughtMaps, open_painter


@dataclass(frozen=True)
class TaughtHead:
    """What relabels a survey's ornament.

    Attributes:
        model: What was learnt.
        index: Reads the survey's stored features.
    """

    task: ClassVar[str] = "motif"

    model: TaughtMotifs
    index: RegionIndex

    @property
    def record(self) -> Record:
        """What the survey stores of it."""
        return self.model.to_record()

    @cached_property
    def fingerprint(self) -> str:
        """The name that its findings carry as their `model`."""
        weights = b"".join(x.tobytes() for _, x in sorted(self.record[1].items()))
        return f"{self.task}-model:taught-{sha256(weights).hexdigest()[:12]}"

    def apply(self, findings: Findings, store: SurveyStore, digest: str) -> Findings:
        """Relabel this task's `findings` in a photo. With no stored vectors they are unchanged."""
        stored = store.regions_of(digest)
        if stored is None or stored.vectors is None:
            return findings
        boxes = set(map(tuple, stored.boxes.tolist()))

        def is_relabelled(finding: Finding) -> bool:
            return LAYERS[finding.kind] is Layer.ORNAMENT and finding.box in boxes

        untaught, features = findings.where(is_relabelled), self.index.teacher.split(stored.vectors)
        found = self.model.relabel(untaught, stored.regions, features, self.fingerprint)
        return found + findings.where(lambda finding: not is_relabelled(finding))


def load_taught_heads(
    store: SurveyStore, loader: EncoderLoader | None = None
) -> list[TaughtHead | TaughtMaps]:
    """Load what the survey in a `store` has been taught.

    Damage is mapped anew only if there is a `loader`, and if it was not taught from tiles by an
    earlier release. Otherwise each photo keeps its map.
    """
    heads: list[TaughtHead | TaughtMaps] = []
    if record := store.record("lessons", "motif"):
        heads.append(TaughtHead(TaughtMotifs.from_record(*record), RegionIndex(store)))
    if record := store.record("lessons", "damage"):
        details, model = record[0].get("model"), None
        if loader and details:
            model = open_painter(loader).from_record(details, record[1])
        heads.append(TaughtMaps(record, model))
    return heads
