"""Writing a dataset as a new folder. Pictures are saved upright in sRGB, with no metadata."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import yaml
from PIL import Image

from heritage_core.datasets.coco_writer import CocoWriter
from heritage_core.datasets.dataset import Dataset, Sample
from heritage_core.datasets.splits import split_named
from heritage_core.errors import DatasetError
from heritage_core.files.outputs import atomic_folder, check_output
from heritage_core.files.tables import write_table
from heritage_core.files.texts import fold
from heritage_core.geometry.regions import Region
from heritage_core.photos.folders import PathLike
from heritage_core.photos.photo import Pixels, resize_long_side

_LOSSY = (".jpg", ".jpeg", ".heic", ".heif")
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)

logger = logging.getLogger(__name__)


def write_coco(dataset: Dataset, folder: PathLike) -> None:
    """Write a `dataset` of boxes to a new `folder`, as `annotations.json` and `images/`.

    Each image's record keeps its split, building, group and possible labels.
    """
    writer = CocoWriter()
    for label in dataset.classes:
        writer.add_category(label, dataset.families.get(label))
    with _new_folder(dataset, folder, needs_boxes=True) as draft:
        for sample, stem in _stems(dataset):
            photo = sample.load()
            name = _save(photo.pixels, sample, draft, f"images/{stem}")
            places = {key: sample.columns.get(key) for key in ("building", "group")}
            about = {"split": sample.split, "possible": sample.possible} | places
            writer.add_image(
                name, photo.width, photo.height, **{k: x for k, x in about.items() if x}
            )
            for a in sample.annotations:
                writer.add_annotation(
                    Region(a.box, a.mask), a.label, iscrowd=int(a.crowd), score=a.score
                )
        writer.save(draft / "annotations.json")


def write_yolo(
    dataset: Dataset,
    folder: PathLike,
    *,
    about: str = "",
    long_side: int | None = None,
) -> None:
    """Write a `dataset` of boxes to a new `folder`, as `data.yaml`, `images/` and `labels/`.

    Photos with no split go to train. YOLO has no crowd boxes, so they are left out. `about` goes
    into `data.yaml`. With `long_side`, the pictures are resized to it.
    """
    ids = {label: number for number, label in enumerate(dataset.classes)}
    config: dict[str, object] = {"description": about} if about else {}
    if crowds := sorted({a.label for sample in dataset for a in sample.annotations if a.crowd}):
        logger.warning(
            "note: YOLO has no crowd boxes, so those of %s are left out, and a detector learns "
            "them as background; box the things in them one by one",
            ", ".join(crowds),
        )

    def write_photos(draft: Path) -> Iterator[tuple[str, list[Mapping[str, str]]]]:
        for sample, stem in _stems(dataset):
            photo, split = sample.load(), sample.split or "train"
            config[split] = f"images/{split}"
            pixels = resize_long_side(photo.pixels, long_side) if long_side else photo.pixels
            _save(pixels, sample, draft, f"images/{split}/{stem}")
            lines = []
            single = [a for a in sample.annotations if not a.crowd]
            if any(a.details for a in single):
                yield f"labels/{split}/{stem}.txt", [a.details for a in single]
            for annotation in single:
                x, y, width, height = annotation.box.scaled(1 / photo.width, 1 / photo.height).xywh
                numbers = " ".join(
                    f"{n:.8f}" for n in (x + width / 2, y + height / 2, width, height)
                )
                lines.append(f"{ids[annotation.label]} {numbers}\n")
            (draft / "labels" / split).mkdir(parents=True, exist_ok=True)
            (draft / "labels" / split / f"{stem}.txt").write_text("".join(lines))

    with _new_folder(dataset, folder, needs_boxes=True) as draft:
        with (draft / "boxes.json").open("w") as file:
            # Written a photo at a time, so that memory does not grow with the boxes.
            separator = "{"
            for name, details in write_photos(draft):
                file.write(f"{separator}{json.dumps(name)}:{json.dumps(details)}")
                separator = ","
            file.write("}")
        if separator == "{":
            (draft / "boxes.json").unlink()
        # Ultralytics refuses a dataset with no val.
        config.setdefault("val", config.get("train", ""))
        config["names"] = dict(enumerate(dataset.classes))
        text = yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
        (draft / "data.yaml").write_text(text, encoding="utf-8")


def write_class_folders(dataset: Dataset, folder: PathLike, *, about: str = "") -> None:
    """Write a `dataset` to a new `folder`, as `[SPLIT/]CLASS/` and `labels.csv`.

    There is a crop for each box, or else each whole picture. The table keeps exact class names, and
    gives crops of one photo one group, so that they are never split apart. `about` goes into
    `about.txt`.
    """
    folders = dict(zip(dataset.classes, _file_names(dataset.classes), strict=True))
    extra = list(dict.fromkeys(key for s in dataset for a in s.annotations for key in a.details))

    def write_crops(draft: Path) -> Iterator[tuple[object, ...]]:
        for sample, stem in _stems(dataset):
            photo = sample.load()
            group = sample.columns.get("group", "")
            if sample.label is None:
                boxes = enumerate((a for a in sample.annotations if not a.crowd), 1)
                pictures = [
                    (a.label, f"{stem}_{n}", photo.crop(a.box), a.details) for n, a in boxes
                ]
                group = group or sample.name
            else:
                pictures = [(sample.label, stem, photo.pixels, {})]
            for label, file_stem, pixels, details in pictures:
                place = "/".join(filter(None, (sample.split, folders[label], file_stem)))
                name, family = _save(pixels, sample, draft, place), dataset.families.get(label)
                where = sample.columns.get("building"), group, sample.split
                yield name, label, family, *where, *map(details.get, extra)

    with _new_folder(dataset, folder, needs_boxes=False) as draft:
        header = ("image", "label", "family", "building", "group", "split", *extra)
        write_table(draft / "labels.csv", header, write_crops(draft))
        if about:
            (draft / "about.txt").write_text(f"{about}\n", encoding="utf-8")


@contextmanager
def _new_folder(dataset: Dataset, folder: PathLike, *, needs_boxes: bool) -> Iterator[Path]:
    """Check the `dataset` and the `folder`, and yield a draft that becomes that folder."""
    if needs_boxes and dataset.task != "boxes":
        raise DatasetError("this format holds boxes, and the dataset has a class for each photo")
    if dataset.root is not None:
        check_output(folder, dataset.root)
    with atomic_folder(folder) as draft:
        yield draft


def _stems(dataset: Dataset) -> Iterator[tuple[Sample, str]]:
    """Each sample with a distinct, portable stem for its files."""
    return zip(dataset, _file_names(Path(sample.name).stem for sample in dataset), strict=True)


def _file_names(texts: Iterable[str]) -> Iterator[str]:
    """A distinct name for each text that is safe on every system."""
    taken: set[str] = set()
    repeats: dict[str, int] = {}
    for text in texts:
        safe = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", text)
        base = safe.encode()[:180].decode(errors="ignore").strip(". ")
        if not base or _RESERVED.match(base) or split_named(base) or fold(base) == "classes":
            base = f"_{base}"
        name = base
        while fold(name) in taken:
            repeats[fold(base)] = repeats.get(fold(base), 1) + 1
            name = f"{base}-{repeats[fold(base)]}"
        taken.add(fold(name))
        yield name


def _save(pixels: Pixels, sample: Sample, folder: Path, stem: str) -> str:
    """Save `pixels` as `stem` in `folder`, and return the name: JPEG for a lossy source, or PNG."""
    name = stem + (".jpg" if sample.name.lower().endswith(_LOSSY) else ".png")
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(folder / name, quality=95, subsampling=0)
    return name
