"""The commands that work on a finished survey: review, merge, teach, search and export."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from heritage_core import Kind, SettingsError
from heritage_core.files import (
    check_output_file,
    check_output_folder,
    parse_number,
    split_names,
    write_table,
)
from heritage_encoders.options import EncoderOptions
from heritage_survey.exports.export import FORMATS, export_survey
from heritage_survey.inventory.inventory import Inventory
from heritage_survey.inventory.merging import merge_surveys
from heritage_survey.inventory.notices import notices_of
from heritage_survey.inventory.search import SurveySearch
from heritage_survey.inventory.sources import check_survey_output
from heritage_survey.review.server import review_survey
from heritage_survey.teaching.teach import TASKS, teach_survey, undo_teaching


def review(
    survey: Path,
    /,
    *,
    port: int = 0,
    lang: str | None = None,
    checker: str | None = None,
    no_browser: bool = False,
    no_teach: bool = False,
    compute: EncoderOptions = EncoderOptions(),
) -> None:
    """Check findings on a local page. Stop it with Ctrl+C.

    For example:
        heritage-survey review survey/ --lang zh

    Args:
        survey: The survey's folder.
        port: The port to serve on. By default any free one.
        lang: A language code such as en or zh. By default the report's.
        checker: Your name, which each verdict carries. By default your login name.
        no_browser: Only print the address.
        no_teach: Do not learn from verdicts in the background.
    """
    serving = review_survey(
        survey,
        port=port,
        language=lang and lang.lower(),
        checker=checker,
        loader=compute.loader,
        learn=not no_teach,
        open_browser=not no_browser,
    )
    with serving as address, suppress(KeyboardInterrupt):
        print(f"Open {address}\nEach verdict is stored at once. Stop with Ctrl+C.", flush=True)
        while True:
            time.sleep(1)
    print(
        "The report is up to date. "
        f"Next: heritage-survey export {survey} --format xlsx -o inventory.xlsx"
    )


def merge(survey: Path, other: Path, /) -> None:
    """Add what people did in another copy of the survey. The other copy is only read.

    For example:
        heritage-survey merge survey/ laptop/survey/

    Args:
        survey: The survey's folder.
        other: The folder of the other copy.
    """
    print(f"New events: {merge_surveys(survey, other)}.")
    with Inventory(survey) as inventory:
        for notice in notices_of(inventory, "en"):
            print("note:", notice, file=sys.stderr)


def teach(
    survey: Path,
    /,
    *,
    output: Path | None = None,
    no_model: bool = False,
    undo: bool = False,
    overwrite: bool = False,
    task: Annotated[str | None, Parameter(choices=TASKS)] = None,
    target_error: float = 0.05,
    photos: Path | None = None,
    compute: EncoderOptions = EncoderOptions(),
) -> list[str]:
    """Learn from the verdicts, relabel the survey, and write a model.

    For example:
        heritage-survey teach survey/

    Args:
        survey: The survey's folder.
        output: The model's folder. By default SURVEY/models/TASK.
        no_model: Only relabel the survey.
        undo: Bring back the findings from before any teaching.
        overwrite: Replace an earlier model.
        task: What to teach. By default each task that has verdicts.
        target_error: The share of accepted labels that may be wrong on the average building.
        photos: The photos' folder, if it has moved.
    """
    if sum([bool(output), no_model, undo]) > 1:
        raise SettingsError("give only one of --output, --no-model and --undo")
    if undo:
        teaching = undo_teaching(survey, show_progress=True)
    else:
        teaching = teach_survey(
            survey,
            output,
            tasks=[task] if task else TASKS,
            save_models=not no_model,
            photos=photos,
            target_error=target_error,
            overwrite=overwrite,
            show_progress=True,
            weights=compute.weights,
            **compute.keywords,
        )
    written = (f"Wrote {folder}." for folder in teaching.models.values())
    print(*teaching.summary, *written, f"Open {teaching.report}", sep="\n")
    return [f"{name}: {cause}" for name, cause in teaching.failed.items()]


def search(
    survey: Path,
    words: str = "",
    /,
    *,
    like: str = "",
    box: str = "",
    count: int = 20,
    output: Path | None = None,
    pictures: Path | None = None,
    compute: EncoderOptions = EncoderOptions(),
) -> None:
    """List the regions that words describe, or that look like an example.

    For example:
        heritage-survey search survey/ "a carved lotus"

    Args:
        survey: The survey's folder.
        words: A description in English, or a label's name.
        like: A picture file or, with --box, the name of one of the survey's photos.
        box: The example's place in that photo, as X1,Y1,X2,Y2.
        count: How many matches to list.
        output: A CSV file to write instead of printing the matches.
        pictures: A new folder for a crop of each match.
    """
    from tabulate import tabulate

    if bool(words) == bool(like) or (box and words):
        raise SettingsError("give either words or --like PICTURE")
    try:
        x1, y1, x2, y2 = map(parse_number, split_names(box or "0,0,1,1"))
    except ValueError as error:
        raise SettingsError(f"write --box as X1,Y1,X2,Y2, not '{box}'") from error
    with Inventory(survey) as inventory:
        if output:
            check_survey_output(inventory.store, output)
            check_output_file(output, survey, like or survey)
        if pictures:
            check_survey_output(inventory.store, pictures)
            check_output_folder(pictures)
        index = SurveySearch(inventory, loader=compute.loader)
        if words:
            matches = index.by_words(words, count)
        elif box:
            matches = index.by_region(like, [x1, y1, x2, y2], count)
        else:
            matches = index.by_picture(like, count)
        if pictures:
            index.save_pictures(matches, pictures)
    header = "image", "similarity", "label", "status", "x1", "y1", "x2", "y2"
    rows = [
        (
            match.photo,
            round(match.similarity, 4),
            match.entry.label,
            match.entry.status,
            *match.entry.box.pixel_bounds(),
        )
        for match in matches
    ]
    if output:
        write_table(output, header, rows)
        print(f"Wrote {output}.")
    else:
        print(tabulate(rows, header, disable_numparse=True))


def export(
    survey: Path,
    /,
    *,
    format: Annotated[str, Parameter(choices=FORMATS)],
    output: Path,
    overwrite: bool = False,
    checked: bool = False,
    include: str = "",
    kind: str = "",
    place: str = "",
    buildings: Path | None = None,
    partly_checked: bool = False,
    positions: bool = False,
    round: int | None = None,
    photos: Path | None = None,
    base_url: str | None = None,
    lang: str | None = None,
    no_outlines: bool = False,
    compute: EncoderOptions = EncoderOptions(),
) -> None:
    """Write the findings and verdicts for other programs.

    For example:
        heritage-survey export survey/ --format xlsx -o inventory.xlsx

    Args:
        survey: The survey's folder.
        format: The format to write.
        output: The file to write, or a folder for yolo, folders and iiif. A register is
            .html or .pdf.
        overwrite: Replace an earlier file.
        checked: Export only what people confirmed or corrected, as the register does anyway.
        include: More statuses to export, as A,B, such as suggested.
        kind: Export only some of component, motif, damage and style, as A,B.
        place: Export only the photos under this folder.
        buildings: A spreadsheet of addresses, periods and so on, for register and xlsx.
        partly_checked: Keep photos that are not fully checked in coco and yolo.
        positions: Add where each camera stood.
        round: Round positions to this many decimals. 2 is about a kilometre.
        photos: The photos' folder, if it has moved.
        base_url: The address at which a IIIF folder will be served.
        lang: A language code such as en or zh. By default the report's.
        no_outlines: Do not run SAM for coco. What has no outline yet then has only its box.
    """
    statuses = split_names(include.lower())
    count = export_survey(
        survey,
        output,
        format,
        checked=checked,
        include=statuses,
        kinds=split_names(kind.lower()) or tuple(Kind),
        place=place,
        buildings=buildings,
        partly_checked=partly_checked,
        allow_empty=False,
        positions=positions,
        decimals=round,
        photos=photos,
        base_url=base_url,
        language=lang and lang.lower(),
        overwrite=overwrite,
        outlines=not no_outlines,
        loader=compute.loader,
    )
    print(f"Wrote {output}. Records: {count}.")
    if count and not checked and "suggested" not in (*FORMATS[format].statuses, *statuses):
        print("note: suggestions are left out; --include suggested adds them", file=sys.stderr)
