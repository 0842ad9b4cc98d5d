"""A page on which an expert judges methods' boxes without knowing whose they are."""

import json
import random
import secrets
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from pathlib import Path

from heritage_core import (
    Annotation,
    Box,
    DatasetError,
    Kind,
    OutputError,
    Sample,
    SettingsError,
    load_dataset,
)
from heritage_core.files import check_output_file, read_json, write_atomically
from heritage_core.photos import PathLike
from heritage_core.runtime import PhotoLoop
from heritage_eval.pages import picture_url, render

REVIEW_FORMAT = 1
MAX_PHOTOS = 500
QUESTION = "Does a box cover the main decorative component or motif, without much background?"

_SIDE = 1600
# A method is given away if it has so many times another's boxes, on this share of the photos.
_CLEARLY_MORE, _TELLING_SHARE = 1.5, 0.7


@dataclass(frozen=True)
class BlindReview:
    """What `write_blind_review` wrote, and how many pictures the expert has to judge.

    `warnings` says which methods the expert could tell apart by their numbers of boxes.
    """

    page: Path
    key: Path
    photos: int
    to_judge: int
    unreadable: list[str]
    warnings: list[str]


def write_blind_review(
    photos: PathLike,
    methods: Mapping[str, PathLike],
    page: PathLike,
    *,
    key: PathLike | None = None,
    question: str = QUESTION,
    max_boxes: int | None = None,
    show_progress: bool = False,
) -> BlindReview:
    """Write a page on which an expert judges methods' boxes, and the key to it.

    A photo with no box is a miss for that method. The page shows plain boxes: masks, labels and
    scores would give a method away.

    Args:
        photos: A folder, of which every photo counts. It may be a sample of those predicted.
        methods: A COCO file for each method's name.
        page: The HTML file to write.
        key: Where to write which picture is whose: by default, beside the page.
        question: What the expert is asked.
        max_boxes: Show only this many boxes a method, since their number can reveal it too.
        show_progress: Show a bar on standard error.
    """
    page = Path(page)
    key = page.with_suffix(".key.json") if key is None else Path(key)
    if len(methods) < 2:
        raise SettingsError("a blind review compares two methods or more")
    if max_boxes is not None and max_boxes < 1:
        raise SettingsError(f"max_boxes must be at least 1, not {max_boxes}")
    if page.resolve() == key.resolve():
        raise OutputError("the key must be a file apart from the page")
    for output in (page, key):
        check_output_file(output, photos, *methods.values())
        if output.exists():
            raise OutputError(f"{output} exists, and verdicts may depend on it; choose a new name")
    loop = PhotoLoop(photos, show_progress)
    if len(loop.paths) > MAX_PHOTOS:
        raise DatasetError(f"{photos}: a review holds at most {MAX_PHOTOS} photos; give a sample")
    outputs = {method: _read(file, photos) for method, file in methods.items()}

    pictures, shown, entries = {}, [], []
    box_counts: dict[str, dict[str, int]] = defaultdict(dict)
    for photo, name in loop.run(lambda photo: photo.name):
        picture = secrets.token_hex(8)
        for method, samples in outputs.items():
            found = samples[name].annotations if name in samples else ()
            item = secrets.token_hex(8) if found else None
            entries.append({"photo": name, "method": method, "item": item})
            if found:
                boxes = _plain_boxes(found, photo.width, photo.height, max_boxes)
                box_counts[method][name] = len(boxes)
                shown.append({"id": item, "picture": picture, "boxes": boxes})
                if picture not in pictures:
                    pictures[picture] = picture_url(photo.pixels, _SIDE)
    if not shown:
        raise DatasetError("no method predicted a box on any photo, so there is nothing to judge")

    random.SystemRandom().shuffle(shown)
    header = {"format": REVIEW_FORMAT, "review": secrets.token_hex(8)}
    write_atomically(key, json.dumps(header | {"entries": entries}, indent=1))
    review = header | {"items": shown, "pictures": pictures}
    write_atomically(page, render("blind.html", question=question, review=review))
    skipped, warnings = list(map(str, loop.skipped)), _telltale_counts(box_counts)
    return BlindReview(page, key, loop.done, len(shown), skipped, warnings)


def _telltale_counts(box_counts: Mapping[str, Mapping[str, int]]) -> list[str]:
    """Warn of each method that mostly shows clearly more boxes than another on the same photo.

    `box_counts` has the number of boxes that are shown, by method and then by photo.
    """
    warnings = []
    for (first, many), (second, few) in permutations(box_counts.items(), 2):
        shared = many.keys() & few.keys()
        more = sum(many[photo] >= _CLEARLY_MORE * few[photo] for photo in shared)
        if more > 1 and more >= _TELLING_SHARE * len(shared):
            usual = statistics.median_low(few.values())
            warnings.append(
                f"the number of boxes gives '{first}' away: it has clearly more than '{second}' on "
                f"{more} of {len(shared)} photos (usually {statistics.median_low(many.values())} "
                f"against {usual}); write a new review with --max-boxes {usual}"
            )
    return warnings


def _read(file: PathLike, photos: PathLike) -> dict[str, Sample]:
    """Read a method's COCO file, without whole-photo labels, whose frame would give it away."""
    document = read_json(file)
    dataset = load_dataset(file, photos=photos, format="coco", need_photos=False)
    if not any(sample.path for sample in dataset):
        raise DatasetError(f"{file}: it lists none of the photos in {photos}")
    names = {record["id"]: record["name"] for record in document["categories"]}
    records = document.get("annotations") or ()
    styles = {names.get(r["category_id"]) for r in records if r.get("kind") == Kind.STYLE}

    def without_styles(sample: Sample) -> Sample:
        frame = Box(0, 0, *(sample.size or (0, 0)))
        boxes = (a for a in sample.annotations if a.label not in styles or a.box != frame)
        return replace(sample, annotations=tuple(boxes))

    return {sample.name: without_styles(sample) for sample in dataset}


def _plain_boxes(
    annotations: Sequence[Annotation], width: int, height: int, limit: int | None
) -> list[list[int]]:
    """Return the best `limit` boxes as x, y, w, h in thousandths of the photo, by position."""
    best = sorted(annotations, key=lambda a: -(a.score or 0))[:limit]
    scaled = (a.box.scaled(1000 / width, 1000 / height) for a in best)
    return sorted(
        [max(round(n), least) for n, least in zip(b.xywh, (0, 0, 1, 1), strict=True)]
        for b in scaled
    )
