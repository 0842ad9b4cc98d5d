"""Recognising the ornament in a folder of photos."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from posixpath import dirname

from heritage_core import Findings, FolderRun, Photo, StoredRegions, find_in_folder, name_photos
from heritage_core.files import check_output_file
from heritage_core.photos import PathLike
from heritage_motif.adviser.model import Adviser
from heritage_motif.recognizer import MotifRecognizer

logger = logging.getLogger(__name__)


def recognize_folder(
    photos: PathLike,
    output: PathLike,
    recognizer: MotifRecognizer | None = None,
    *,
    regions: PathLike | None = None,
    adviser: Adviser | None = None,
    keep_rejected: bool = False,
    pictures: PathLike | None = None,
    show_progress: bool = False,
) -> FolderRun:
    """Recognise each photo of a folder, and return the counts and the photos that were skipped.

    Args:
        photos: A folder, or one photo.
        output: The COCO file to write.
        recognizer: The model. By default the shipped starters.
        regions: A COCO file of proposals. Without it, the recogniser's own proposer or locator
            is used, or else whole frames are labelled.
        adviser: Is asked about each photo, and its answer is joined with the findings.
        keep_rejected: Write rejected findings too. Other programs take every box for an object.
        pictures: A folder that gets each photo with its findings drawn on it.
        show_progress: Show a bar on standard error.
    """
    check_output_file(output, photos, regions or photos)
    recognizer = recognizer or MotifRecognizer()
    proposer = StoredRegions(regions, photos) if regions else recognizer.proposer
    if proposer is None and recognizer.needs_proposer:
        logger.warning(
            "note: this model %s without proposals; make them with 'heritage-candidates propose', "
            "and give them with --regions",
            "finds less" if recognizer.dense else "labels each photo only as a whole",
        )
    taxonomy_of = by_building(recognizer, name_photos(photos))

    def find(photo: Photo) -> Findings:
        proposals = proposer.propose(photo) if proposer else None
        found = recognizer.recognize(photo, proposals, taxonomy=taxonomy_of(photo))
        return adviser.revise(photo, found) if adviser else found

    return find_in_folder(
        photos,
        output,
        find,
        keep_rejected=keep_rejected,
        pictures=pictures,
        labels=recognizer.labels,
        show_progress=show_progress,
    )


def by_building(
    recognizer: MotifRecognizer, paths: Mapping[str, Path]
) -> Callable[[Photo], str | None]:
    """Return a function that gives a photo's taxonomy, chosen once for each building.

    `paths` holds the photos' files by name. Each folder counts as one building.
    """
    buildings = defaultdict(list)
    for name, path in paths.items():
        buildings[dirname(name)].append(path)
    choose = cache(
        lambda name: recognizer.choose_taxonomy(buildings[name], one_building=bool(name))
    )
    return lambda photo: choose(dirname(photo.name))
