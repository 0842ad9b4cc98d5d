"""COCO dataset files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from heritage_core.datasets.annotation import Annotation, is_rejected
from heritage_core.datasets.builder import DatasetBuilder, LabelledPhoto
from heritage_core.datasets.splits import parse_split, splits_of_files
from heritage_core.files.buildings import BUILDING_NAMES
from heritage_core.files.texts import fold, tidy


def is_coco(document: Any) -> bool:
    """Whether a parsed JSON `document` is a COCO dataset."""
    return isinstance(document, dict) and "images" in document and "categories" in document


def read_coco(
    builder: DatasetBuilder, documents: Mapping[Path, Any], *, regions: bool = False
) -> None:
    """Read parsed COCO files. With `regions`, masks and rejected findings are kept."""
    splits = splits_of_files(documents, builder.root)
    for file, document in builder.each_file(documents):
        classes = _read_categories(builder, document)
        photos = _read_images(builder, document, file, splits[file])
        rejected = 0
        for record in builder.each("annotation", document.get("annotations") or ()):
            if is_rejected(record) and not regions:
                rejected += 1
                continue
            annotation = Annotation.from_coco(record, classes, mask=regions)
            if (key := tidy(record["image_id"])) not in photos:
                raise ValueError(f"there is no image with the id {key}")
            photos[key].shapes.append((annotation, builder.where))
        if rejected:
            builder.note(f"left out {rejected} rejected findings")


def _read_images(
    builder: DatasetBuilder, document: Any, file: Path, split: str | None
) -> dict[str, LabelledPhoto]:
    """Add the photos of one COCO `file`, which is named for `split`, and return them by id."""
    # annotations/instances_val2017.json goes with val2017/ or images/val2017/.
    root, subset = builder.root, file.stem.rpartition("_")[2]
    near = root / subset, root / "images" / subset, file.parent, file.parent / "images", root
    photos: dict[str, LabelledPhoto] = {}
    for record in builder.each("image", document["images"]):
        if (key := tidy(record["id"])) in photos:
            raise ValueError(f"another image has the id {key}")
        if not key:
            raise ValueError("its id is null")
        photos[key] = photo = builder.add_photo(
            *builder.locate(record["file_name"], *near), record.get("width"), record.get("height")
        )
        places = {name: tidy(record[name]) for name in ("group", *BUILDING_NAMES) if name in record}
        if building := next(filter(None, map(places.get, BUILDING_NAMES)), None):
            places["building"] = building
        photo.columns = {"coco_id": key, **places}
        photo.split = parse_split(tidy(record.get("split"))) or split or photo.split
        photo.possible = tuple(map(tidy, record.get("possible") or ()))
    return photos


def _read_categories(builder: DatasetBuilder, document: Any) -> dict[str, str]:
    """Add the classes of a COCO file, and return their names by id."""
    classes: dict[str, str] = {}
    project = _roboflow_project(document)
    for record in builder.each("category", document["categories"]):
        key, name = tidy(record["id"]), tidy(record["name"])
        if record is project:
            continue
        if not key:
            raise ValueError("its id is null; if the file is VIA's, export its own JSON instead")
        if not name:
            raise KeyError("name")
        if classes.setdefault(key, name) != name:
            raise ValueError(f"another category has the id {key}")
        family = tidy(record.get("supercategory"))
        builder.add_class(name, "" if fold(family) == "none" or project else family)
    builder.class_ids.update(classes)
    return classes


def _roboflow_project(document: Any) -> Any:
    """The first category if it is only Roboflow's name for the project, and else a false value."""
    first, *rest = document["categories"] or [None]
    return (
        rest
        and first.get("supercategory") == "none"
        and all(other.get("supercategory") == first.get("name") for other in rest)
        and all(x.get("category_id") != first.get("id") for x in document.get("annotations") or ())
        and first
    )
