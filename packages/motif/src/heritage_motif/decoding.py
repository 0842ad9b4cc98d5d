"""Turning region features into findings. It needs only numpy, so teaching relabels quickly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from heritage_core import Finding, Findings, Kind, Label, Reason, Region, Status, box_iou
from heritage_core.arrays import Arrays, Record, prefixed, under
from heritage_core.trust import Gate, Judgement, OodDetector, Predictions
from heritage_encoders import Vectors
from heritage_motif.correction import Correction
from heritage_motif.dense.layout import PATCH_WIDTH
from heritage_motif.region_features import AnyArray, RegionFeatures, row_numbers
from heritage_motif.settings import MotifSettings, threshold_for
from heritage_motif.suppression import suppress, suppress_crops

NEAR_MISS = 0.1
"""Below this probability a region is background."""

ABSENT_LOGIT = -6.0
"""The logit of a label for which a model has given no score."""

UNNAMED = Label("unnamed", {"en": "Unnamed motif", "zh": "未定名纹样"})
"""The label of a motif with no sure name. Its logit is the class-agnostic objectness."""

_SURE_FAMILY = 0.6
# That of a stored correction whose record names none.
_USUAL_SHARPNESS = 3.5
# An accepted finding stays accepted unless teaching lowers its score by more than this.
_TOLERATED_DROP = 0.1


def sigmoid(logits: AnyArray) -> AnyArray:
    """Turn `logits` into independent probabilities."""
    return 1 / (1 + array_namespace(logits).exp(-logits.clip(-30, 30)))


def logit(probability: float) -> float:
    """Return the log-odds of a `probability`, kept finite at 0 and 1."""
    return float(np.log(max(probability, 1e-4) / max(1 - probability, 1e-4)))


class Candidates(NamedTuple):
    """N findings as arrays: their regions' `rows`, `indices` of `Decoder.answers`, and `scores`."""

    rows: AnyArray
    indices: AnyArray
    scores: AnyArray

    def take(self, which: AnyArray) -> "Candidates":
        """Select some of them, by the indices or flags in `which`."""
        return Candidates(*(column[which] for column in self))


@dataclass(frozen=True, eq=False)
class Decoder:
    """Gives regions their labels and statuses, from one independent logit for each label.

    Attributes:
        labels: The model's labels, followed by those that teaching added.
        stored: How many of the labels have a logit in `RegionFeatures.logits`.
        runs: The labels of things that come in rows, such as tile ends.
        correction: What teaching adds to the logits.
        gate: Gives the statuses. The default accepts nothing.
        ood: Measures how far a region is from the training regions.
        base: The decoder before teaching. Its findings stand, but for the `taught` labels.
        taught: The labels that verdicts named.
        of_crops: The features are of crops, so duplicates are suppressed as for a crop classifier.
    """

    labels: tuple[Label, ...]
    stored: int
    runs: frozenset[str] = frozenset()
    correction: Correction | None = field(default=None, repr=False)
    gate: Gate = field(default_factory=Gate)
    ood: OodDetector | None = None
    base: "Decoder | None" = field(default=None, repr=False)
    taught: frozenset[str] = frozenset()
    of_crops: bool = False

    def logits(self, features: RegionFeatures) -> AnyArray:
        """Return N × labels. An added label starts low, and higher where some other label fits."""
        xp, logits = array_namespace(features.logits), features.logits
        if added := len(self.labels) - self.stored:
            least = xp.full((logits.shape[0], 1), 2 * ABSENT_LOGIT, dtype=logits.dtype)
            best = xp.max(xp.concat([logits, least], axis=1), axis=1, keepdims=True)
            logits = xp.concat([logits, *[ABSENT_LOGIT + 0.3 * best] * added], axis=1)
        return logits + self.correction(features.features) if self.correction else logits

    def name_probabilities(self, features: RegionFeatures) -> Vectors:
        """Return N × labels probabilities, with 0 for `UNNAMED`, which is no rival of a name."""
        return np.asarray(sigmoid(self.logits(features)) * ~self._is_unnamed)

    def decode(
        self,
        regions: Sequence[Region],
        features: RegionFeatures,
        settings: MotifSettings,
        model: str,
        untaught: Sequence[Finding] | None = None,
    ) -> list[Finding]:
        """Find the things in one photo, with the near misses as rejected findings.

        One region can give both a component and a motif.

        Args:
            regions: The photo's N regions.
            features: A row for each region.
            settings: The thresholds, and the stages that are on.
            model: The name that new findings carry.
            untaught: The findings of `base` for these regions, if they are already known.
        """
        boxes = np.reshape([region.box for region in regions], (-1, 4))
        candidates, found = self.candidates(boxes, features, settings), []
        judged = _judge(self.gate, self.predictions(candidates, features), settings)
        is_provable = self.can_accept(features.logits[candidates.rows], candidates.indices)
        for row, judgement, can_accept in zip(candidates.rows, judged, is_provable, strict=True):
            checked = judgement if can_accept else judgement.unproven()
            found.append(checked.finding(regions[row], checked.label.kind or Kind.MOTIF, model))
        if settings.merge and self.of_crops:
            found = suppress_crops(found, settings)
        if not self.base:
            return found
        if untaught is None:
            untaught = self.base.decode(regions, features, settings, model)
        return self._revise(Findings(untaught), Findings(found))

    def classify(
        self,
        regions: Sequence[Region],
        features: RegionFeatures,
        settings: MotifSettings,
        model: str,
    ) -> Iterator[Finding]:
        """Give each region one finding with its likeliest label, which is at most suggested.

        The arguments are as for `decode`. A region that fits no label is rejected as background.
        """
        table = self.name_probabilities(features)
        judged = _judge(Gate(), Predictions(self.labels, table.argmax(1), table.max(1)), settings)
        for finding in Judgement.to_findings(regions, judged, model):
            is_background = finding.score < NEAR_MISS
            yield (
                replace(finding, status=Status.REJECTED, reason=Reason.BACKGROUND)
                if is_background
                else finding
            )

    def candidates(
        self, boxes: AnyArray, features: RegionFeatures, settings: MotifSettings
    ) -> Candidates:
        """Label N regions by their `features`, rank the results, and run NMS on their `boxes`.

        A name outranks a fallback, which outranks a rejected name. An ONNX export traces this.
        """
        xp, table = array_namespace(boxes), sigmoid(self.logits(features))
        kinds = dict.fromkeys(label.kind for label in self.labels)
        by_kind = zip(*(self._best_of_kind(table, kind, settings) for kind in kinds), strict=True)
        found = Candidates(*map(xp.concat, by_kind))
        if self.base:
            found = found.take(
                xp.asarray([x.id in self.taught for x in self.answers])[found.indices]
            )
        is_name = xp.asarray([x.id not in (x.family, UNNAMED.id) for x in self.answers])
        is_name = is_name[found.indices]
        # Without objectness, a fallback is less reliable, and ranks at half of its score.
        has_objectness = UNNAMED.id in self.columns
        fallback_rank = settings.motif_threshold if has_objectness else found.scores / 2
        ranks = xp.where(is_name, found.scores, fallback_rank)
        order = xp.argsort(-xp.where(is_name, 1.0, found.scores), stable=True)
        found = found.take(order[xp.argsort(-ranks[order], stable=True)])
        if settings.merge and not self.of_crops:
            return found.take(suppress(boxes[found.rows], found.indices, self.answers))
        return found

    def predictions(self, found: Candidates, features: RegionFeatures) -> Predictions:
        """Return what the gate needs to judge candidates, `found` among these `features`."""
        distances = self.ood.distances(ood_features(features)[found.rows]) if self.ood else None
        return Predictions(self.answers, found.indices, found.scores, distances)

    def can_accept(self, logits: AnyArray, indices: AnyArray) -> AnyArray:
        """Flag the N findings that the gate's threshold holds for.

        It was proved on what the untaught model found, and holds for nothing else.

        Args:
            logits: The stored logits of their regions.
            indices: Their labels, among `answers`.
        """
        xp = array_namespace(logits)
        columns = xp.asarray([self.columns.get(label.id, -1) for label in self.answers])
        is_label = columns[indices][:, None] == xp.arange(self.stored)
        return xp.any(is_label & (logits[:, : self.stored] >= logit(NEAR_MISS)), axis=1)

    def to_record(self) -> Record:
        """Return it as JSON values and arrays, for `from_record`.

        Fingerprints hash this record, so its keys and their order must not change.
        """
        about = {
            "labels": [asdict(label) for label in self.labels],
            "stored": self.stored,
            "runs": sorted(self.runs),
            "gate": asdict(self.gate),
        }
        arrays = prefixed("familiarity", self.ood.to_arrays() if self.ood else {})
        if self.correction:
            arrays |= {"correction": self.correction.weights, "anchors": self.correction.anchors}
            if self.correction.sharpness != _USUAL_SHARPNESS:
                about["sharpness"] = self.correction.sharpness
        if self.base:
            about["base"], base_arrays = self.base.to_record()
            about |= {"taught": sorted(self.taught), "of_crops": self.of_crops}
            arrays |= prefixed("base", base_arrays)
        return about, arrays

    @classmethod
    def from_record(cls, about: Mapping[str, Any], arrays: Arrays) -> Self:
        """Rebuild the decoder whose `to_record` gave `about` and `arrays`."""
        references, correction = under("familiarity", arrays), None
        if "anchors" in arrays:
            sharpness = about.get("sharpness", _USUAL_SHARPNESS)
            correction = Correction(arrays["correction"], arrays["anchors"], sharpness)
        return cls(
            msgspec.convert(about["labels"], tuple[Label, ...]),
            about["stored"],
            frozenset(about["runs"]),
            correction,
            Gate(**about["gate"]),
            OodDetector.from_arrays(references) if references else None,
            cls.from_record(about["base"], under("base", arrays)) if "base" in about else None,
            frozenset(about.get("taught", ())),
            about.get("of_crops", False),
        )

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each label's column among the logits, by its id."""
        return {label.id: column for column, label in enumerate(self.labels)}

    @cached_property
    def answers(self) -> tuple[Label, ...]:
        """All that a finding can be called: `labels`, their families, and last `UNNAMED`."""
        families = dict.fromkeys(label.family for label in self.labels if label.family)
        return (*self.labels, *(Label(family, family=family) for family in families), UNNAMED)

    @cached_property
    def _is_unnamed(self) -> NDArray[np.bool_]:
        """Flags the column of `UNNAMED` among the labels, if there is one."""
        return np.array([label.id == UNNAMED.id for label in self.labels])

    def _best_of_kind(
        self, table: AnyArray, kind: Kind | None, settings: MotifSettings
    ) -> Candidates:
        """Give each row of a `table` of probabilities its likeliest label of one `kind`, if any.

        A motif with no sure name gets its family if that is sure, and otherwise `UNNAMED`.
        """
        xp = array_namespace(table)
        # Not `@`: onnxruntime 1.32 miscomputes a transposed matrix times a vector.
        objectness = xp.sum(table * xp.asarray(self._is_unnamed), axis=1)
        names = table * xp.asarray(~self._is_unnamed)
        of_kind = names * xp.asarray([label.kind is kind for label in self.labels])
        best, scores = xp.argmax(of_kind, axis=1), xp.max(of_kind, axis=1)
        is_candidate = scores >= NEAR_MISS
        if kind is Kind.MOTIF and settings.fall_back:
            # Each label's family, as an index of `answers`, or -1.
            ids = [label.id for label in self.answers]
            families = xp.asarray(
                [ids.index(x.family, len(self.labels)) if x.family else -1 for x in self.labels]
            )
            family, is_unsure = families[best], scores < settings.motif_threshold
            family_scores = xp.sum(names * (family[:, None] == families), axis=1).clip(max=1)
            is_motif = objectness >= max(settings.motif_threshold, NEAR_MISS)
            is_candidate = is_candidate | is_motif
            for applies, label, score in (
                (is_motif, len(ids) - 1, objectness),
                ((family >= 0) & (family_scores >= _SURE_FAMILY), family, family_scores),
            ):
                best = xp.where(is_unsure & applies, label, best)
                scores = xp.where(is_unsure & applies, score, scores)
        return Candidates(row_numbers(table), best, scores).take(is_candidate)

    def _revise(self, untaught: Findings, corrected: Findings) -> list[Finding]:
        """Replace the `untaught` findings of the taught labels with the `corrected` ones."""
        accepted = {(finding.box, finding.label): finding.score for finding in untaught.accepted()}

        def keep_acceptance(finding: Finding) -> Finding:
            before = accepted.get((finding.box, finding.label), np.inf)
            is_upheld = not finding.reason and finding.score >= before - _TOLERATED_DROP
            return replace(finding, status=Status.ACCEPTED) if is_upheld else finding

        kept = corrected.kept()
        others = [finding for finding in untaught if finding.label not in self.taught]
        is_replaced = np.zeros(len(others), bool)
        overlaps = box_iou([f.box for f in others], [f.box for f in kept])
        # A rejected guess, or a motif with no name, gives way once its region has a label.
        for row, column in np.argwhere(overlaps > 0.7).tolist():
            old, new = others[row], kept[column]
            is_vague = bool(old.reason) or old.label in (new.family, UNNAMED.id)
            is_replaced[row] |= is_vague and old.kind is new.kind
        standing = [
            replace(f, parent=None) if f.parent and f.parent.label in self.taught else f
            for f in compress(others, ~is_replaced)
        ]
        return [*standing, *map(keep_acceptance, corrected)]


def ood_features(features: RegionFeatures) -> Vectors:
    """Return the DINOv2 block of dense `features`, in which out-of-distribution is measured."""
    return features.features[:, :PATCH_WIDTH]


def _judge(gate: Gate, predictions: Predictions, settings: MotifSettings) -> list[Judgement]:
    """Give `predictions` their statuses, rejecting those below the settings' thresholds."""
    return gate.judge(predictions, floors_for(predictions.labels, settings))


def floors_for(labels: Sequence[Label], settings: MotifSettings) -> list[float]:
    """Return the score below which the `settings` reject each of the `labels`."""
    return [threshold_for(label.kind, settings) if settings.reject else 0 for label in labels]
