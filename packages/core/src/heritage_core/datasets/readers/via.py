"""The VGG Image Annotator's JSON: a project or its annotations, of version 1 or 2."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from heritage_core.datasets.annotation import Annotation
from heritage_core.datasets.builder import DatasetBuilder
from heritage_core.datasets.coco_writer import CocoWriter
from heritage_core.datasets.shapes import box_around, box_around_ellipse, flatten, numbers
from heritage_core.files.texts import parse_number, tidy
from heritage_core.geometry.boxes import Box


def is_via(document: Any) -> bool:
    """Whether a parsed JSON `document` is VIA's."""
    return isinstance(document, dict) and (
        "_via_img_metadata" in document
        or any(isinstance(x, dict) and {"filename", "regions"} <= set(x) for x in document.values())
    )


def read_via(builder: DatasetBuilder, documents: Mapping[Path, Any]) -> None:
    """Read parsed VIA files. With no regions in one, its files' attributes are their classes."""
    for file, document in builder.each_file(documents):
        images = _listed(document.get("_via_img_metadata", document))
        drawn = [x["region_attributes"] for image in images for x in _listed(image["regions"])]
        given = drawn or [image.get("file_attributes") or {} for image in images]
        used = [name for attributes in given for name, value in attributes.items() if value]
        key = builder.class_field(used)
        builder.leave_fields(name for name in used if name != key)
        near = file.parent, file.parent / "images", builder.root
        for image in builder.each("image", images):
            photo = builder.add_photo(*builder.locate(image["filename"], *near))
            photo.tags = [] if drawn else _labels(image.get("file_attributes"), key)
            for region in builder.each("region", _listed(image["regions"])):
                shape, attributes = region["shape_attributes"], region["region_attributes"]
                labels = _labels(attributes, key) if key else [CocoWriter.REGION_CATEGORY]
                photo.shapes += [(_shape(x, shape), builder.where) for x in labels or [""]]


def _listed(items: Any) -> list[Any]:
    """The entries of `items`, which VIA 1 keeps in a dict and VIA 2 in a list."""
    return list(items.values() if isinstance(items, dict) else items)


def _labels(attributes: Any, key: str) -> list[str]:
    """The text of the attribute `key`, or the names of its ticked check boxes."""
    value = (attributes or {}).get(key)
    ticked = filter(value.get, value) if isinstance(value, dict) else [value]
    return list(filter(None, map(tidy, ticked)))


def _shape(label: str, shape: Mapping[str, Any]) -> Annotation:
    """Read a rectangle, a polygon, a line, an ellipse, a circle or a point."""
    if shape["name"] == "rect":
        return Annotation(label, Box.from_xywh(*numbers(shape, "x", "y", "width", "height")))
    if "all_points_x" in shape:
        points = flatten(zip(shape["all_points_x"], shape["all_points_y"], strict=True))
        outline = [points] if shape["name"] == "polygon" else None
        return Annotation(label, box_around(points), segmentation=outline)
    wide, high = (parse_number(shape.get(key, shape.get("r", 0))) for key in ("rx", "ry"))
    x, y = numbers(shape, "cx", "cy")
    degrees = math.degrees(parse_number(shape.get("theta", 0)))
    return Annotation(label, box_around_ellipse(x, y, wide, high, degrees))
