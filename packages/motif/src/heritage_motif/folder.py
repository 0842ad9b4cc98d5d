"""Recognising a folder of photos, as a COCO file or a table."""

import os
from collections import Counter
from dataclasses import dataclass

from heritage_core import (
    CocoWriter,
    DatasetError,
    PhotoError,
    Region,
    Status,
    load_photos,
    load_regions,
    name_photos,
)
from heritage_core.commands import progress
from heritage_core.outputs import check_output_file
from heritage_core.tables import write_table
from heritage_motif.recognizer import MotifRecognizer


@dataclass(frozen=True)
class MotifRun:
    photos: int
    statuses: Counter[Status]
    skipped: list[PhotoError]


def recognize_folder(
    photos: str | os.PathLike[str],
    output: str | os.PathLike[str],
    recognizer: MotifRecognizer | None = None,
    *,
    regions: str | os.PathLike[str] | None = None,
    keep_rejected: bool = False,
    show_progress: bool = False,
) -> MotifRun:
    """Write findings as COCO, for the `regions` of a COCO file or else for whole frames.

    Rejected findings are written only if asked for: other programs take every box for an object.
    """
    paths = name_photos(photos)
    check_output_file(output, photos, *filter(None, [regions]))
    given: dict[str, list[Region]] = {}
    if regions is not None:
        given = load_regions(regions, photos)
        if not given:
            raise DatasetError(f"{regions}: it lists none of the photos in {photos}")
    recognizer = recognizer or MotifRecognizer()
    writer, statuses = CocoWriter(), Counter[Status]()
    skipped: list[PhotoError] = []
    for photo in load_photos(progress(paths.items(), show=show_progress), skipped.append):
        if regions is not None and photo.name not in given:
            skipped.append(PhotoError(f"{photo.name}: {regions} does not list it"))
            continue
        findings = recognizer.recognize(photo, given.get(photo.name))
        writer.add_findings(photo, findings if keep_rejected else findings.kept())
        statuses.update(finding.status for finding in findings)
    writer.save(output)
    return MotifRun(len(paths) - len(skipped), statuses, skipped)


def classify_folder(
    photos: str | os.PathLike[str],
    output: str | os.PathLike[str],
    recognizer: MotifRecognizer | None = None,
    *,
    show_progress: bool = False,
) -> MotifRun:
    """Write a CSV row with the best label for each whole picture, even if it is rejected."""
    paths = name_photos(photos)
    check_output_file(output, photos)
    recognizer = recognizer or MotifRecognizer()
    rows, statuses = [], Counter[Status]()
    skipped: list[PhotoError] = []
    for photo in load_photos(progress(paths.items(), show=show_progress), skipped.append):
        best = recognizer.classify(photo)
        rest = best.reason, best.family, best.kind
        rows.append((photo.name, best.label, round(best.score, 4), best.status, *rest))
        statuses[best.status] += 1
    write_table(output, ("image", "label", "score", "status", "reason", "family", "kind"), rows)
    return MotifRun(len(rows), statuses, skipped)
