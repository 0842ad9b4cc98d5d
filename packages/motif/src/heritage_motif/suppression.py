"""Non-maximum suppression (NMS): keeping one finding for each thing."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
from array_api_compat import array_namespace

from heritage_core import Finding, Label, box_containment, box_iou
from heritage_motif.region_features import AnyArray, row_numbers
from heritage_motif.settings import MotifSettings

# Just over 0.7, so that an overlap of exactly 0.7 does not count.
_MOSTLY = 0.7 + 1e-9
_DENSE_SAME_LABEL_IOU = 0.08
# An exported graph cannot stop when it is done. Only a longer chain of duplicates needs more.
_TRACED_ROUNDS = 16


def suppress(
    boxes: AnyArray,
    indices: AnyArray,
    labels: Sequence[Label],
    *,
    same_label_iou: float = _DENSE_SAME_LABEL_IOU,
    containment: float = _MOSTLY,
    area_ratio: float = 0,
) -> AnyArray:
    """Run greedy NMS on N findings, which are sorted best first, and flag those that are kept.

    Two findings of one kind are duplicates if their IoU is over 0.7, whatever their labels. Two
    with one label, or a label and then its family or "unnamed", are also duplicates if they overlap
    or nest. The defaults suit a dense model, which scores a well-fitting box above a part of it.

    Args:
        boxes: N × 4.
        indices: The index of each finding's label.
        labels: What the indices refer to.
        same_label_iou: The IoU above which two boxes overlap.
        containment: The share of one box that must lie in the other for them to nest.
        area_ratio: Boxes nest only if the smaller has at least this share of the larger's area.
    """
    xp = array_namespace(boxes)
    ids, families, kinds = (
        np.array([str(getattr(label, name)) for label in labels])
        for name in ("id", "family", "kind")
    )
    same_kind = kinds[:, None] == kinds
    same_label = same_kind & ((ids[:, None] == ids) | (ids == "unnamed")) | (
        families[:, None] == ids
    )
    same_kind, same_label = (xp.asarray(x)[indices][:, indices] for x in (same_kind, same_label))
    areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
    overlaps, inside = box_iou(boxes, boxes), box_containment(boxes, boxes) >= containment
    is_large_enough = areas[:, None] >= area_ratio * areas
    is_nested = (inside | inside.T) & is_large_enough & is_large_enough.T
    duplicates = (same_label & (is_nested | (overlaps > same_label_iou))) | (
        same_kind & (overlaps >= _MOSTLY)
    )
    ranks = row_numbers(boxes)
    outranks = duplicates & (ranks[:, None] < ranks)
    # Cluster-NMS (arXiv 2005.03572): this settles on the greedy result, with no loop over boxes.
    is_kept, is_traced = ranks >= 0, not isinstance(boxes, np.ndarray)
    for _ in range(_TRACED_ROUNDS if is_traced else len(boxes)):
        before, is_kept = is_kept, ~xp.any(outranks & is_kept[:, None], axis=0)
        if not is_traced and np.array_equal(before, is_kept):
            break
    return is_kept


def suppress_crops(findings: Sequence[Finding], settings: MotifSettings) -> list[Finding]:
    """Drop the duplicates among a crop classifier's `findings`. Order and rejected ones stay.

    A small lotus inside a lotus panel is no duplicate. Most classifiers are as sure of half a
    window as of a whole one, so the proposer's score ranks them, unless `merge_by_score` is set.
    """

    def rank(finding: Finding) -> tuple[float, float]:
        by_proposer = finding.region.score * finding.score**0.1
        return -(finding.score if settings.merge_by_score else by_proposer), -finding.box.area

    ranked = sorted((finding for finding in findings if not finding.reason), key=rank)
    is_kept = suppress(
        np.reshape([finding.box for finding in ranked], (-1, 4)),
        np.arange(len(ranked)),
        [Label(finding.label, family=finding.family, kind=finding.kind) for finding in ranked],
        same_label_iou=1,
        containment=settings.inside_share,
        area_ratio=settings.duplicate_share,
    )
    survivors = set(map(id, compress(ranked, is_kept)))
    return [finding for finding in findings if finding.reason or id(finding) in survivors]
