"""A head that was taught from verdicts. The survey keeps it, to label later photos too."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from heritage_core import Box, Finding, Findings
from heritage_core.model_card import label_from_json
from heritage_eval.trust import TrustedHead
from heritage_motif import MotifSettings
from heritage_motif.aggregation import aggregate
from heritage_motif.branches import trusted
from heritage_motif.dense.decoding import Decoder
from heritage_motif.duplicates import merge_nested
from heritage_survey.condition import is_area
from heritage_survey.extras import require_extra
from heritage_survey.results import Record
from heritage_survey.store import SurveyStore
from heritage_survey.verdicts import LAYERS, Layer

TAUGHT = "-model:taught-"
"""What the fingerprint of a lesson holds."""

_SURE = 0.5


@dataclass(frozen=True)
class Lesson:
    """`task` is "motif" or "damage".

    `details` has the `settings` and the labels that people have `checked`, or what is `undamaged`.
    """

    task: str
    head: TrustedHead | Decoder
    details: dict[str, Any]

    @cached_property
    def fingerprint(self) -> str:
        weights = b"".join(x.tobytes() for _, x in sorted(self._record()[1].items()))
        return f"{self.task}{TAUGHT}{sha256(weights).hexdigest()[:12]}"

    def save(self, store: SurveyStore) -> None:
        store.save_record("lessons", self.task, self._record())

    def apply(self, findings: Findings, store: SurveyStore, digest: str) -> Findings:
        """A photo's findings, with this task's made anew. Without its vectors they stay."""
        if self.task == "damage" and (tiles := store.tiles_of(digest)) is not None:
            return findings.where(lambda finding: not is_area(finding.model)) + self._map(tiles)
        own = store.regions_of(digest) if self.task == "motif" else None
        if own is None or own.vectors is None:
            return findings
        boxes, settings = set(map(tuple, own.boxes.tolist())), self._settings

        def is_relabelled(finding: Finding) -> bool:
            return LAYERS[finding.kind] is Layer.ORNAMENT and finding.box in boxes

        vectors, model = own.vectors.astype(np.float32, copy=False), self.fingerprint
        if isinstance(self.head, Decoder):
            found = self.head.decode(own.regions, own.boxes, vectors, settings, model)
        else:
            found = [x for x, _ in trusted(own.regions, self.head.judge(vectors), settings, model)]
            found = merge_nested(self._sparing(findings.where(is_relabelled), found), settings)
        others = findings.where(lambda finding: not is_relabelled(finding))
        return Findings(aggregate(found, math.inf, settings.inside_share)) + others

    @cached_property
    def _settings(self) -> MotifSettings:
        return MotifSettings(**self.details["settings"])

    def _record(self) -> Record:
        if isinstance(self.head, Decoder):
            about, arrays = self.head.to_record()
            return {"decoder": about, "details": self.details}, arrays
        labels = [asdict(label) for label in self.head.labels]
        about = {"labels": labels, "thresholds": self.head.thresholds, "details": self.details}
        return about, self.head.to_arrays()

    def _sparing(self, before: Findings, found: list[Finding]) -> list[Finding]:
        """The head knows little of a label that nobody has checked, and would call it background.

        So the first model's findings of it stand, unless the head is sure of another label.
        """
        sure = {f.box: f.label for f in Findings(found).kept() if f.score >= _SURE}
        standing = [
            replace(f, parent=None)
            for f in before.kept()
            if f.label not in self.details["checked"]
            and TAUGHT not in f.model
            and sure.get(f.box, f.label) == f.label
        ]
        boxes = {finding.box for finding in standing}
        return [*standing, *(finding for finding in found if finding.box not in boxes)]

    def _map(self, arrays: bytes) -> Findings:
        require_extra("damage", "a survey that was taught damage")
        from heritage_damage import DamageMap
        from heritage_damage.tile_sets import TileSet

        assert isinstance(self.head, TrustedHead)
        tiles = TileSet.from_bytes(arrays)
        frame = Box(0, 0, tiles.tiling.width, tiles.tiling.height)
        about = self.head.labels, self.details["undamaged"], self.fingerprint
        cells, scores = tiles.cells(self.head)
        return DamageMap(frame, cells, scores, *about).findings()


def load_lessons(store: SurveyStore) -> list[Lesson]:
    """What the survey has been taught."""
    lessons = []
    for task in ("motif", "damage"):
        if record := store.record("lessons", task):
            about, arrays = record
            head: TrustedHead | Decoder
            if "decoder" in about:
                head = Decoder.from_record(about["decoder"], arrays)
            else:
                labels = [label_from_json(entry) for entry in about["labels"]]
                head = TrustedHead.from_arrays(arrays, about["thresholds"], labels)
            lessons.append(Lesson(task, head, about["details"]))
    return lessons
