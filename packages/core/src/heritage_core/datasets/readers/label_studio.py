"""Label Studio's JSON, JSON-MIN and CSV exports, which all read alike."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from heritage_core.datasets.annotation import Annotation
from heritage_core.datasets.builder import DatasetBuilder, LabelledPhoto
from heritage_core.datasets.shapes import (
    box_around,
    box_around_ellipse,
    box_around_rotated,
    decode_png_mask,
    flatten,
    numbers,
)
from heritage_core.files.names import spellings
from heritage_core.files.texts import parse_number, tidy
from heritage_core.geometry.boxes import Box
from heritage_core.photos.formats import is_picture

FLAT_COLUMNS = "annotation_id", "annotator"
"""The keys by which a task of JSON-MIN, or a row of CSV, is known."""

_BOOKKEEPING = *FLAT_COLUMNS, "id", "created_at", "updated_at", "lead_time", "agreement"
_GEOMETRY = (
    *("x", "y", "width", "height", "radiusX", "radiusY", "rotation"),
    *("points", "vertices", "imageDataURL", "rle"),
)
_Results = list[tuple[str, dict[str, Any]]]
"""What one annotation holds: each shape, choice or other value, with the name of its field."""


def is_label_studio(document: Any) -> bool:
    """Whether a parsed `document` is a list of Label Studio's tasks, whole or flat."""
    return isinstance(document, list) and any(
        isinstance(task, dict)
        and ({"data", "annotations"} <= set(task) or {*FLAT_COLUMNS} <= set(task))
        for task in document
    )


def read_label_studio(builder: DatasetBuilder, documents: Mapping[Path, Any]) -> None:
    """Read lists of tasks. Of a photo's several annotations, the newest is taken."""
    newest: dict[str, tuple[str, LabelledPhoto, _Results]] = {}
    for file, tasks in builder.each_file(documents):
        for task in builder.each("task", tasks):
            reference = _photo(task)
            name, path = builder.locate(reference, builder.root, file.parent)
            name = name if path else spellings(name)[-1]
            if not (annotations := list(_annotations(task, reference))):
                builder.leave_unlabelled(name)
            for created, results in annotations:
                if name in newest:
                    builder.note(f"took the newest of the annotations of {name}")
                if name not in newest or created >= newest[name][0]:
                    newest[name] = created, LabelledPhoto(name, path, builder.where), results

    everything = [result for *_, results in newest.values() for result in results]
    if newest and not everything:
        builder.notes.append("every annotation is empty, so no photo has a class or a box")
    fields = _class_fields(builder, everything)
    for _, photo, results in newest.values():
        builder.where = photo.where
        builder.listed.append(photo)
        _add_results(photo, results, fields, "label" in builder.columns)
    builder.leave_fields(
        field for field, value in everything if field not in fields and not _is_bare_shape(value)
    )


def _photo(task: Mapping[str, Any]) -> str:
    """The first of a task's values that is a picture's name or URL."""
    for value in task.get("data", task).values():
        if isinstance(value, str) and is_picture(PurePosixPath(spellings(value)[-1])):
            return value
    raise ValueError("it names no photo")


def _annotations(task: Mapping[str, Any], photo: str) -> Iterator[tuple[str, _Results]]:
    """Yield the time of creation and the results of each annotation that was not skipped."""
    if "data" not in task:
        if tidy(task.get("annotation_id")):
            cells = {key: x for key, x in task.items() if key not in _BOOKKEEPING and x != photo}
            results = [(key, value) for key, cell in cells.items() for value in _flat_values(cell)]
            yield tidy(task.get("created_at")), results
        return
    done = [x for x in task.get("annotations") or () if not x.get("was_cancelled")]
    for annotation in [x for x in done if x.get("ground_truth")] or done:
        results = [
            (x.get("from_name") or x.get("type", "label"), x | x["value"] if "value" in x else {})
            for x in annotation["result"]
        ]
        yield tidy(annotation.get("created_at")), results


def _flat_values(cell: Any) -> list[dict[str, Any]]:
    """The values in one `cell` of JSON-MIN or CSV, where a single choice is just its text."""
    if isinstance(cell, str) and cell.startswith(("[{", '{"', '["')):
        cell = json.loads(cell)
    values = cell if isinstance(cell, list) else [cell]
    return [x if isinstance(x, dict) else {"choices": [x]} for x in values if tidy(x)]


def _labels(value: Mapping[str, Any]) -> list[str]:
    """The labels of a region's `value`, under keys such as `rectanglelabels`."""
    return [tidy(x) for key, names in value.items() if key.endswith("labels") for x in names]


def _choices(value: Mapping[str, Any]) -> list[str]:
    """The choices in a `value`, with the last name of each path that was chosen in a taxonomy."""
    return [
        tidy(x) for x in (*value.get("choices", ()), *(x[-1] for x in value.get("taxonomy", ())))
    ]


def _geometry(value: Mapping[str, Any]) -> str:
    """A key that is equal for the results of one region, and empty for those of a whole photo."""
    return "".join(f"{key}{value[key]}" for key in _GEOMETRY if key in value)


def _is_bare_shape(value: Mapping[str, Any]) -> bool:
    """Whether a `value` only outlines a region, whose class another field gives."""
    return bool(_geometry(value)) and not (_labels(value) or _choices(value) or "text" in value)


def _class_fields(builder: DatasetBuilder, results: _Results) -> set[str]:
    """The fields that hold the classes: the one asked for, all with labels, or one of choices."""
    labelled = {field for field, value in results if _labels(value)}
    if labelled and "label" not in builder.columns:
        return labelled
    chosen = [(field, value) for field, value in results if _labels(value) or _choices(value)]
    of_regions = [field for field, value in chosen if _geometry(value)]
    if "label" in builder.columns or not of_regions:
        return {builder.class_field(field for field, _ in chosen)}
    return {builder.class_field(of_regions)}


def _add_results(photo: LabelledPhoto, results: _Results, fields: set[str], only: bool) -> None:
    """Give the `photo` its shapes and tags, with classes from these `fields`.

    With `only`, regions that have nothing in the `fields` are left out.
    """
    regions: dict[str, dict[str, Any]] = {}
    classes: dict[str, list[str]] = defaultdict(list)
    for field, value in results:
        key = _geometry(value)
        if field in fields:
            classes[key] += _labels(value) or _choices(value)
            if _labels(value) and not key:
                raise ValueError(f"its '{field}' is no shape that can be read; draw polygons")
        if key and (field in fields or not only):
            regions[key] = value
    photo.tags = classes[""]
    for number, (key, value) in enumerate(regions.items(), 1):
        photo.stated_size = width, height = numbers(value, "original_width", "original_height")
        for label in dict.fromkeys(classes[key] or [""]):
            shape = _shape(label, value, width, height)
            photo.shapes.append((shape, f"{photo.where}, shape {number}"))


def _shape(label: str, value: dict[str, Any], width: float, height: float) -> Annotation:
    """Read a region's `value`, which is in percentages of a photo of `width` × `height`."""
    across, down = width / 100, height / 100
    if "rle" in value:
        raise ValueError("Label Studio's brush strokes cannot be read; export them as COCO")
    if "imageDataURL" in value:
        mask = decode_png_mask(value["imageDataURL"].rpartition(",")[2], Box(0, 0, width, height))
        return Annotation.of_mask(label, mask)
    if "points" in value or "vertices" in value:
        if any(vertex.get("isBezier") for vertex in value.get("vertices", ())):
            raise ValueError("its vector has Bézier curves, which cannot be read; draw polygons")
        points = flatten(value.get("points") or (numbers(x, "x", "y") for x in value["vertices"]))
        outline = [points] if "points" in value or value.get("closed") else None
        return Annotation(label, box_around(points), segmentation=outline).scaled(across, down)
    (x, y), degrees = numbers(value, "x", "y"), parse_number(value.get("rotation") or 0)
    if "radiusX" in value:
        wide, high = numbers(value, "radiusX", "radiusY")
        box = box_around_ellipse(x * across, y * down, wide * across, high * down, degrees)
        return Annotation(label, box)
    size = numbers(value, "width", "height") if "height" in value else (0, 0)  # Else a keypoint.
    box = Box.from_xywh(x, y, *size).scaled(across, down)
    return Annotation(label, box_around_rotated(box, degrees, box[:2]))  # About its first corner.
