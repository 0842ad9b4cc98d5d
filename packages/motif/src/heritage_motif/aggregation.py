"""Semantic aggregation: motifs support the component that they lie in, and become its children."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from heritage_core import Finding, Kind, Reason, Status, box_containment


def aggregate(findings: Sequence[Finding], large_area: float, inside_share: float) -> list[Finding]:
    """Reject components of `large_area` or more that hold no motif, and give motifs a parent.

    Rejected findings take no part. A motif's parent is the smallest component around it.
    """
    result = list(findings)
    kept = [n for n, finding in enumerate(findings) if finding.status is not Status.REJECTED]
    motifs = [n for n in kept if findings[n].kind is Kind.MOTIF]
    components = [n for n in kept if findings[n].kind is Kind.COMPONENT]
    components.sort(key=lambda n: findings[n].box.area)
    motif_boxes = np.array([findings[n].box for n in motifs])
    for n in components:
        component = findings[n]
        inside = box_containment(motif_boxes, [component.box])[:, 0] >= inside_share
        if not inside.any() and component.box.area >= large_area:
            result[n] = replace(component, status=Status.REJECTED, reason=Reason.NO_MOTIF_EVIDENCE)
        for child in (motifs[at] for at in np.flatnonzero(inside)):
            if result[child].parent is None:
                result[child] = replace(findings[child], parent=component)
    return result
