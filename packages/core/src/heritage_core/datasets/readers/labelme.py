"""LabelMe's JSON files, one for each photo. Every shape gets a box, and outlines are kept too."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from heritage_core.datasets.annotation import Annotation
from heritage_core.datasets.builder import DatasetBuilder
from heritage_core.datasets.readers.per_photo import PhotoPairs
from heritage_core.datasets.shapes import box_around, box_around_ellipse, decode_png_mask, flatten
from heritage_core.files.texts import fold, tidy
from heritage_core.geometry.boxes import Box

_IGNORE = "__ignore__"
_NOT_OUTLINES = "rectangle", "oriented_rectangle", "line", "linestrip", "point", "points"


def is_labelme(document: Any) -> bool:
    """Whether a parsed JSON `document` is LabelMe's."""
    return isinstance(document, dict) and "shapes" in document


def read_labelme(builder: DatasetBuilder, documents: Mapping[Path, Any]) -> None:
    """Read parsed LabelMe files. With no shapes in any, a photo's ticked flag is its class."""
    pairs, ignored = PhotoPairs(builder), 0
    for file, document in builder.each_file(documents):
        photo = builder.add_photo(
            *pairs.photo_of(file, tidy(document.get("imagePath"))),
            document.get("imageWidth"),
            document.get("imageHeight"),
        )
        objects = _objects(builder, document["shapes"])
        photo.shapes = [shape for shape in objects if shape[0].label != _IGNORE]
        photo.ignored = tuple(area for area, _ in objects if area.label == _IGNORE)
        ignored += len(photo.ignored)
        flags = (document.get("flags") or {}).items()
        photo.tags = [tidy(flag) for flag, ticked in flags if ticked is True and flag != _IGNORE]
    if ignored:
        builder.notes.append(f"left out {ignored} areas that are marked {_IGNORE}")
    pairs.leave_the_rest_unlabelled()


def _objects(builder: DatasetBuilder, shapes: Any) -> list[tuple[Annotation, str]]:
    """One annotation for each object. Shapes with the same label and group id are its parts."""
    objects: dict[object, tuple[Annotation, str]] = {}
    for shape in builder.each("shape", shapes):
        label, group = tidy(shape["label"]), shape.get("group_id")
        part = _shape(builder, label, shape)
        key = builder.where if group is None else (label, group)
        if key in objects:
            earlier = objects[key][0]
            # An object has an outline only if all of its parts have one.
            outlines = earlier.segmentation, part.segmentation
            joined = outlines[0] + outlines[1] if all(outlines) else None
            part = Annotation(label, box_around([*earlier.box, *part.box]), segmentation=joined)
        objects[key] = part, builder.where
    return list(objects.values())


def _shape(builder: DatasetBuilder, label: str, shape: Mapping[str, Any]) -> Annotation:
    """Read one `shape`. Only a polygon or a mask has an outline."""
    points = flatten((x, y) for x, y in shape["points"])
    box, shape_type = box_around(points), fold(shape.get("shape_type") or "polygon")
    if shape_type == "polygon":
        return Annotation(label, box, segmentation=[points])
    if shape_type == "mask":  # Its two points are its first and last pixels.
        extent = Box(int(box.x1), int(box.y1), int(box.x2) + 1, int(box.y2) + 1)
        return Annotation.of_mask(label, decode_png_mask(shape["mask"], extent))
    if shape_type == "circle":
        radius = math.dist(points[:2], points[2:])
        return Annotation(label, box_around_ellipse(points[0], points[1], radius, radius))
    if shape_type not in _NOT_OUTLINES:
        builder.note(f"read the unknown shape_type '{shape_type}' as the box around its points")
    return Annotation(label, box)
