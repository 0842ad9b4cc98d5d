"""Classifying or mapping a folder of photos."""

import os
from collections import Counter
from pathlib import Path

from heritage_core import (
    CocoWriter,
    FolderRun,
    OutputError,
    PhotoError,
    Status,
    load_photos,
    name_photos,
)
from heritage_core.commands import progress
from heritage_core.errors import working_on
from heritage_core.labelling import label_folder
from heritage_core.outputs import atomic_folder, check_output, check_own_folder
from heritage_core.ownership import write_manifest
from heritage_core.tables import write_table
from heritage_damage.model import DamageModel
from heritage_damage.overlay import draw_map

_AREAS, _FINDINGS, _MAPS = "areas.csv", "findings.json", "maps"


def classify_folder(
    photos: str | os.PathLike[str],
    output: str | os.PathLike[str],
    model: DamageModel,
    *,
    show_progress: bool = False,
) -> FolderRun:
    """Write a CSV row with the best class for each whole picture, even if it is rejected."""
    return label_folder(photos, output, model.predict_with_family, show_progress=show_progress)


def map_folder(
    photos: str | os.PathLike[str],
    output: str | os.PathLike[str],
    model: DamageModel,
    *,
    tile: int | None = None,
    language: str = "en",
    overwrite: bool = False,
    show_progress: bool = False,
) -> FolderRun:
    """Write `maps/NAME.jpg`, the damage as COCO in `findings.json`, and `areas.csv`."""
    paths = name_photos(photos)
    check_maps_output(photos, output, overwrite)
    classes = [label.id for label in model.labels if not label.background]
    writer, rows, statuses = CocoWriter(), [], Counter[Status]()
    skipped: list[PhotoError] = []
    with atomic_folder(output, overwrite=overwrite) as draft:
        for photo in load_photos(progress(paths.items(), show=show_progress), skipped.append):
            try:
                with working_on(photo.name):
                    damage = model.map(photo, tile=tile)
                    picture = draw_map(photo, damage, language)
            except PhotoError as error:
                skipped.append(error)
                continue
            findings, shares = damage.findings().kept(), damage.shares
            writer.add_findings(photo, findings, assessed=damage.assessed, shares=shares)
            statuses.update(finding.status for finding in findings)
            own = (round(shares[name], 4) if shares else None for name in classes)
            rows.append((photo.name, round(damage.assessed, 4), *own))
            # The photo's own suffix stays, or a.png and a.jpg would get one map.
            path = draft / _MAPS / f"{photo.name}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path, quality=88)
        writer.save(draft / _FINDINGS)
        write_table(draft / _AREAS, ("image", "assessed", *classes), rows)
        write_manifest(draft)
    return FolderRun(len(rows), statuses, skipped)


def check_maps_output(
    photos: str | os.PathLike[str], output: str | os.PathLike[str], overwrite: bool
) -> None:
    """Only a folder that holds earlier maps, and nothing else, can be overwritten."""
    check_output(output, photos)
    check_own_folder(output)
    if not overwrite and Path(output, _AREAS).exists():
        raise OutputError(f"{output} holds maps; choose a new folder, or add --overwrite")
