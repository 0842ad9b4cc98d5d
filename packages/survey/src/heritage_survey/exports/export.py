"""Choosing a format and its records."""

import logging
import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from heritage_core import Kind, SettingsError, Status
from heritage_core.files import check_output_file, check_output_folder, tidy
from heritage_core.runtime import progress
from heritage_encoders import EncoderLoader
from heritage_survey.exports.building_fields import read_building_fields
from heritage_survey.exports.iiif import export_iiif
from heritage_survey.exports.records import Selection
from heritage_survey.exports.register import export_register
from heritage_survey.exports.tables import export_csv, export_geojson
from heritage_survey.exports.training import export_coco, export_folders, export_yolo
from heritage_survey.exports.workbook import export_xlsx
from heritage_survey.inventory.entries import CHECKED, KEPT, SURE
from heritage_survey.inventory.notices import notices_of
from heritage_survey.inventory.outlining import Outliner, boxes_to_outline
from heritage_survey.inventory.reader import InventoryReader
from heritage_survey.inventory.sources import check_survey_output
from heritage_survey.report.report import write_report
from heritage_survey.store.box_masks import save_box_masks
from heritage_survey.store.database import SurveyError
from heritage_survey.store.events import Decision

logger = logging.getLogger(__name__)

STATUSES = (*Decision, *Status)
FULL_DECIMALS = 7
_UNWRITTEN_SUFFIXES = (".doc", ".docx", ".odt", ".xls", ".ods")


@dataclass(frozen=True)
class Format:
    """How one export format is written, and whether it is a folder or for training."""

    write: Callable[[Selection, Path], int]
    suffixes: tuple[str, ...] = ()
    is_folder: bool = False
    is_for_training: bool = False
    statuses: tuple[str, ...] = KEPT
    """Those that it holds by default."""
    parts: tuple[str, ...] = ("object",)
    """What its records may be about: an "object", a "stroke", a "tile", or a whole "photo"."""


FORMATS = {
    "coco": Format(export_coco, (".json",), is_for_training=True, statuses=SURE),
    "yolo": Format(export_yolo, is_folder=True, is_for_training=True, statuses=SURE),
    "folders": Format(
        export_folders,
        is_folder=True,
        is_for_training=True,
        statuses=SURE,
        parts=("object", "tile"),
    ),
    "csv": Format(export_csv, (".csv",), parts=("object", "stroke", "tile", "photo")),
    "xlsx": Format(export_xlsx, (".xlsx",), parts=("object", "photo")),
    "register": Format(export_register, (".html", ".htm", ".pdf"), statuses=CHECKED),
    "geojson": Format(export_geojson, (".geojson", ".json")),
    "iiif": Format(export_iiif, is_folder=True),
}


def export_survey(
    survey: str | os.PathLike[str],
    output: str | os.PathLike[str],
    format: str,
    *,
    checked: bool = False,
    include: Collection[str] = (),
    kinds: Collection[Kind | str] = tuple(Kind),
    place: str = "",
    buildings: str | os.PathLike[str] | None = None,
    partly_checked: bool = False,
    allow_empty: bool = True,
    positions: bool = False,
    decimals: int | None = None,
    photos: str | os.PathLike[str] | None = None,
    base_url: str | None = None,
    language: str | None = None,
    overwrite: bool = False,
    outlines: bool = True,
    loader: EncoderLoader | None = None,
) -> int:
    """Write a survey's records in another format, and return their number.

    What a reader should know of the survey is written into the export, and logged.

    Args:
        survey: Its folder.
        output: A file, or a folder for yolo, folders and iiif.
        format: coco, yolo or folders, for training, hold what is confirmed, corrected or
            accepted. csv, xlsx, geojson and iiif hold suggestions too. register holds only what
            is confirmed or corrected, and is HTML or PDF, as the name of `output` says.
        checked: Hold only what people have confirmed or corrected.
        include: Further statuses, such as "suggested", which brings "accepted" with it.
        kinds: Only findings of these.
        place: Only the photos under this folder.
        buildings: For register and xlsx, a spreadsheet with a row for each building. One column
            names its folder, and the others, such as an address, are copied to its record.
        partly_checked: Keep the photos that are not complete in coco and yolo.
        allow_empty: Write a coco file that has no record, with a warning. Otherwise refuse it.
        positions: Add each camera's.
        decimals: What positions are rounded to.
        photos: Their folder, if it has moved.
        base_url: Where the iiif folder will be served.
        language: A code such as "en" or "zh". By default the report's.
        overwrite: Replace a file at `output`, even an earlier export. A folder must be new.
        outlines: For coco, have SAM outline the records that the run only boxed. The survey
            keeps the outlines, and its report then shows them.
        loader: Says on which device, and in which precision, SAM runs.

    Examples:
        >>> export_survey("survey/", "inventory.csv", "csv", include=["rejected"]) > 0
        True
    """
    for what, given, known in (
        ("format", [format], FORMATS),
        ("status", include, STATUSES),
        ("kind", kinds, tuple(Kind)),
    ):
        if unknown := set(given) - set(known):
            raise SettingsError(f"unknown {what} '{min(unknown)}'; use {', '.join(known)}")
    chosen = FORMATS[format]
    _check_positions(format, positions, decimals)
    _check_suffix(format, Path(output))
    statuses = _statuses(format, include, checked)
    if buildings and format not in ("register", "xlsx"):
        raise SettingsError(f"{format} has no records of buildings; leave out --buildings")
    with InventoryReader.snapshot(survey, language) as inventory:
        selection = Selection(
            inventory=inventory,
            statuses=statuses,
            kinds=set(kinds),
            place=PureWindowsPath(tidy(place)).as_posix().strip("/") if place else "",
            parts=chosen.parts,
            partly_checked=partly_checked,
            allow_empty=allow_empty,
            photos=photos,
            decimals=(FULL_DECIMALS if decimals is None else decimals) if positions else None,
            base_url=base_url,
            building_fields=read_building_fields(buildings, inventory) if buildings else {},
        )
        if not selection.chosen_photos:
            raise SurveyError(f"the survey has no photo in '{place}'")
        check_survey_output(inventory.store, output, photos)
        if chosen.is_folder:
            check_output_folder(output)
        else:
            check_output_file(output, *filter(None, [buildings]), overwrite=overwrite)
        for notice in notices_of(inventory, "en", selection.place):
            logger.warning("note: %s", notice)
        is_outlined = outlines and format == "coco" and _outline(selection, loader)
        count = chosen.write(selection, Path(output))
    if is_outlined:
        write_report(Path(survey))
    return count


def _outline(selection: Selection, loader: EncoderLoader | None) -> bool:
    """Outline the selected records that have only a box. Return whether any outline was stored."""
    store, is_outlined = selection.inventory.store, False
    outliner = Outliner(store, loader or EncoderLoader())
    waiting = {
        photo.digest: (photo, boxes)
        for photo in selection.chosen_photos
        if not selection.is_incomplete(photo)
        if (boxes := boxes_to_outline(store, photo.digest, selection.entries_of(photo)))
    }
    try:
        for photo, boxes in progress(waiting.values(), show=bool(waiting)):
            if masks := outliner.outline(photo, boxes):
                save_box_masks(store, photo.digest, masks)
                is_outlined = True
    except SurveyError as error:
        logger.warning("note: findings have boxes, as no outline can be stored: %s", error)
    return is_outlined


def _statuses(format: str, include: Collection[str], checked: bool) -> set[str]:
    """The statuses of the records that an export holds."""
    if FORMATS[format].is_for_training and not set(include) <= set(KEPT):
        raise SettingsError(f"{format} is for training, so it can add only suggested findings")
    if checked and (guessed := set(include) & set(Status)):
        raise SettingsError(f"--checked leaves out what is {min(guessed)}; give only one of them")
    if Status.SUGGESTED in include:
        return {*KEPT, *include}
    return {*(CHECKED if checked else FORMATS[format].statuses), *include}


def _check_suffix(format: str, output: Path) -> None:
    """Refuse an `output` whose suffix promises another kind of file."""
    suffix, suffixes = output.suffix.lower(), FORMATS[format].suffixes
    fix = f"end the name in {' or '.join(suffixes)}" if suffixes else "name a folder"
    if suffix in _UNWRITTEN_SUFFIXES:
        raise SettingsError(f"{format} cannot be written as {suffix}; {fix}")
    owners = [name for name, x in FORMATS.items() if suffix in x.suffixes]
    if owners and format not in owners:
        raise SettingsError(
            f"{output} is named like {owners[0]}, not {format}; {fix}, or use --format {owners[0]}"
        )


def _check_positions(format: str, positions: bool, decimals: int | None) -> None:
    if not positions and (format == "geojson" or decimals is not None):
        raise SettingsError(
            "this would tell where the photos were taken; add --positions to allow that, "
            "and perhaps --round 2 for about a kilometre"
        )
    if positions and format in ("yolo", "folders"):
        raise SettingsError(f"{format} has no place for positions; leave out --positions")
    if decimals is not None and not 0 <= decimals <= FULL_DECIMALS:
        raise SettingsError(
            f"positions are rounded to 0 to {FULL_DECIMALS} decimals, not {decimals}"
        )
