"""Mapping the damage in a folder of photos."""

import logging
from collections import Counter
from pathlib import Path

from PIL import Image

from heritage_core import (
    CocoWriter,
    FolderRun,
    OutputError,
    Photo,
    Status,
    name_photos,
)
from heritage_core.files import atomic_folder, check_output, check_output_folder, write_table
from heritage_core.photos import PathLike
from heritage_core.runtime import PhotoLoop
from heritage_damage.maps.damage_map import DamageMap
from heritage_damage.maps.measurements import read_scales, size_names
from heritage_damage.model import DamageModel

_AREAS, _FINDINGS, _MAPS = "areas.csv", "findings.json", "maps"
_SHARES, _SIZES = "shares.csv", "measurements.csv"

logger = logging.getLogger(__name__)


def map_folder(
    photos: PathLike,
    output: PathLike,
    model: DamageModel | None = None,
    *,
    tile: int | None = None,
    scale: float | PathLike | None = None,
    language: str = "en",
    overwrite: bool = False,
    show_progress: bool = False,
) -> FolderRun:
    """Map each photo of a folder, and return the counts and the photos that were skipped.

    Args:
        photos: A folder, or one photo.
        output: The folder to write: `maps/NAME.jpg`, the damage as COCO in `findings.json`, sizes
            in `measurements.csv`, shares in `areas.csv` and their intervals in `shares.csv`.
        model: By default, the crack starter.
        tile: As for `DamageModel.map`.
        scale: Millimetres a pixel, or a table of `image` and `mm_per_px`.
        language: The language of the legends, "en" or "zh".
        overwrite: Replace earlier maps.
        show_progress: Show a bar on standard error.
    """
    loop = PhotoLoop(photos, show_progress)
    check_maps_output(photos, output, overwrite)
    model = model or DamageModel()
    classes = [label.id for label in model.labels if not label.background]
    writer, rows, statuses = CocoWriter(), [], Counter[Status]()
    scales, unfamiliar = read_scales(scale, name_photos(photos)), 0
    intervals, sizes = list[tuple[object, ...]](), list[tuple[object, ...]]()
    columns = size_names("px") + (size_names("mm") if scales else [])

    def map_and_draw(photo: Photo) -> tuple[DamageMap, Image.Image]:
        return (damage := model.map(photo, tile=tile)), damage.draw(photo, language)

    with atomic_folder(output, overwrite=overwrite, manifest=True) as draft:
        for photo, (damage, picture) in loop.run(map_and_draw):
            shares, measured = damage.shares, damage.measure()
            details = {"assessed": damage.assessed, "shares": shares, "intervals": damage.intervals}
            details |= {"unfamiliar": damage.unfamiliar, "mm_per_px": scales.get(photo.name)}
            writer.add_image(photo.name, photo.width, photo.height, **details)
            for measurement in measured:
                finding, size = measurement.finding, measurement.to_dict()
                if photo.name in scales:
                    size |= measurement.scaled(scales[photo.name]).to_dict()
                extra = {key: getattr(finding, key) for key in ("score", "status", "kind", "model")}
                writer.add_annotation(
                    finding.region, finding.label, finding.family, **extra, **size
                )
                sizes.append((photo.name, len(sizes) + 1, finding.label, *map(size.get, columns)))
                statuses[finding.status] += 1
            note = "unfamiliar material" if damage.is_unfamiliar else None
            unfamiliar += damage.is_unfamiliar
            for row in damage.to_rows():
                numbers = (row[key] and round(row[key], 4) for key in ("share", "low", "high"))
                intervals.append((photo.name, row["label"], *numbers, None))
            if not shares:
                intervals.append((photo.name, *[None] * 4, note or "not assessed"))
            cells = (round(shares[name], 4) if shares else None for name in classes)
            rows.append((photo.name, round(damage.assessed, 4), *cells))
            # The photo's own suffix stays, or a.png and a.jpg would get one map.
            path = draft / _MAPS / f"{photo.name}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path, quality=88)
        writer.save(draft / _FINDINGS)
        write_table(draft / _AREAS, ("image", "assessed", *classes), rows)
        write_table(draft / _SHARES, ("image", "label", "share", "low", "high", "note"), intervals)
        write_table(draft / _SIZES, ("image", "id", "label", *columns), sizes)
    if unfamiliar:
        logger.warning(
            "Of %d photos, %d show mostly what the model does not know, and are not assessed. "
            "Teach it that material or, for photos taken from much nearer, raise --tile.",
            loop.done,
            unfamiliar,
        )
    if scales and (unscaled := [name for name, *_ in rows if name not in scales]):
        message = "The table gives no scale for %d photos, such as %s; they are measured in px."
        logger.warning(message, len(unscaled), unscaled[0])
    return FolderRun(loop.done, statuses, loop.skipped)


def check_maps_output(photos: PathLike, output: PathLike, overwrite: bool) -> None:
    """Refuse an `output` that holds other files, or earlier maps without `overwrite`."""
    check_output(output, photos)
    check_output_folder(output, overwrite=True)
    if not overwrite and Path(output, _AREAS).exists():
        raise OutputError(f"{output} holds maps; choose a new folder, or add --overwrite")
