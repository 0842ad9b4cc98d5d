"""A model's results for a folder of photos: findings as COCO, or a label each as a table."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from heritage_core.coco import CocoWriter
from heritage_core.commands import progress, report_skipped
from heritage_core.errors import PhotoError, working_on
from heritage_core.findings import Finding, Findings, Reason, Status
from heritage_core.folders import load_photos, name_photos
from heritage_core.outputs import check_output_file
from heritage_core.photos import Photo
from heritage_core.tables import write_table

_HEADER = ("image", "label", "score", "status", "reason", "family", "kind", "family_status")


@dataclass(frozen=True)
class FolderRun:
    """How many photos were read, their findings by status, and the photos that were not."""

    photos: int
    statuses: Counter[Status]
    skipped: list[PhotoError]

    def show(self, output: object) -> int:
        """Print it as a command does, and return the exit status."""
        counts = ", ".join(f"{self.statuses[status]} {status}" for status in Status)
        print(f"Wrote {output}. Photos: {self.photos}. Findings: {counts}.")
        return report_skipped(self.skipped)


def find_in_folder(
    photos: str | os.PathLike[str],
    output: str | os.PathLike[str],
    find: Callable[[Photo], Findings],
    *,
    keep_rejected: bool = False,
    show_progress: bool = False,
) -> FolderRun:
    """Rejected findings are written only if asked for: programs take every box for an object."""
    paths = name_photos(photos)
    check_output_file(output, photos)
    writer, statuses = CocoWriter(), Counter[Status]()
    skipped: list[PhotoError] = []
    for photo in load_photos(progress(paths.items(), show=show_progress), skipped.append):
        try:
            with working_on(photo.name):
                findings = find(photo)
        except PhotoError as error:
            skipped.append(error)
            continue
        doubted = findings.where(lambda finding: finding.reason is Reason.LOW_CONFIDENCE)
        low = [(f.label, *(round(x, 4) for x in (*f.box.xywh, f.score))) for f in doubted]
        # Average precision needs them, and other programs look only at the annotations.
        details = {"low_scores": low} if low and not keep_rejected else {}
        writer.add_findings(photo, findings if keep_rejected else findings.kept(), **details)
        statuses.update(finding.status for finding in findings)
    writer.save(output)
    return FolderRun(len(paths) - len(skipped), statuses, skipped)


def label_folder(
    photos: str | os.PathLike[str],
    output: str | os.PathLike[str],
    classify: Callable[[Photo], tuple[Finding, Finding | None]],
    *,
    show_progress: bool = False,
) -> FolderRun:
    """`classify` gives the best class, even a rejected one, and its family if only that is sure."""
    paths = name_photos(photos)
    check_output_file(output, photos)
    rows, statuses = [], Counter[Status]()
    skipped: list[PhotoError] = []
    for photo in load_photos(progress(paths.items(), show=show_progress), skipped.append):
        try:
            with working_on(photo.name):
                best, family = classify(photo)
        except PhotoError as error:
            skipped.append(error)
            continue
        rest = best.reason, best.family, best.kind, (family or best).status if best.family else None
        rows.append((photo.name, best.label, round(best.score, 4), best.status, *rest))
        statuses[best.status] += 1
    write_table(output, _HEADER, rows)
    return FolderRun(len(rows), statuses, skipped)
