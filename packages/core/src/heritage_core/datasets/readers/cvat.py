"""CVAT's own XML, "CVAT for images". Polygons and masks keep their outlines."""

import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from heritage_core.datasets.annotation import Annotation
from heritage_core.datasets.builder import DatasetBuilder
from heritage_core.datasets.shapes import (
    box_around,
    box_around_ellipse,
    box_around_rotated,
    flatten,
    numbers,
)
from heritage_core.datasets.splits import split_named
from heritage_core.files.texts import parse_number, tidy
from heritage_core.geometry.boxes import Box
from heritage_core.geometry.masks import Mask
from heritage_core.geometry.rle import decode_rle


def is_cvat(document: Element) -> bool:
    """Whether a parsed XML `document` is CVAT's."""
    return document.tag == "annotations" and any(x.tag in ("image", "track") for x in document)


def read_cvat(builder: DatasetBuilder, documents: Mapping[Path, Element]) -> None:
    """Read parsed CVAT files. A project's subsets are splits, if they are named as such."""
    for file, document in builder.each_file(documents):
        if document.find("track") is not None:
            raise ValueError("it holds CVAT's tracks; export it as 'CVAT for images'")
        for image in builder.each("image", document.findall("image")):
            subset, images = image.get("subset", ""), file.parent / "images"
            near = images / subset, images, file.parent, builder.root
            photo = builder.add_photo(
                *builder.locate(image.attrib["name"], *near),
                image.get("width"),
                image.get("height"),
            )
            photo.split = split_named(subset) or photo.split
            for shape in builder.each("shape", image):
                label = tidy(shape.attrib["label"])
                if shape.tag == "tag":
                    photo.tags.append(label)
                else:
                    photo.shapes.append((_shape(label, shape), builder.where))
        builder.leave_fields(x.attrib["name"] for x in document.iterfind("image//attribute"))
        if any(photo.shapes for photo in builder.listed):
            for declared in document.iterfind("meta/*/labels/label"):
                if declared.findtext("type") != "tag" and declared.find("parent") is None:
                    builder.add_class(tidy(declared.findtext("name")))


def _shape(label: str, shape: Element) -> Annotation:
    """Read a box, an ellipse, a mask, or any shape that is made of points."""
    given, degrees = shape.attrib, parse_number(shape.get("rotation") or 0)
    if shape.tag == "box":
        box = Box(*numbers(given, "xtl", "ytl", "xbr", "ybr"))
        return Annotation(label, box_around_rotated(box, degrees))
    if shape.tag == "ellipse":
        x, y, wide, high = numbers(given, "cx", "cy", "rx", "ry")
        return Annotation(label, box_around_ellipse(x, y, wide, high, degrees))
    if shape.tag == "mask":
        return Annotation.of_mask(label, _mask(given))
    if not (parts := [x for x in shape.iter() if "points" in x.attrib]):
        raise ValueError(f"CVAT's {shape.tag} cannot be read; draw a box or a polygon")
    # A skeleton's hidden points keep the places that its template gave them.
    points = flatten(re.split("[,;]", x.attrib["points"]) for x in parts if x.get("outside") != "1")
    outline = [points] if shape.tag == "polygon" else None
    return Annotation(label, box_around(points or [0, 0]), segmentation=outline)


def _mask(given: Mapping[str, str]) -> Mask | None:
    """Decode a mask's run lengths, which go row by row through its box."""
    left, top, width, height = map(round, numbers(given, "left", "top", "width", "height"))
    counts = [int(count) for count in given["rle"].split(",")]
    # COCO's runs go column by column, so they give the transpose.
    if not (transposed := decode_rle({"size": [width, height], "counts": counts})):
        return None
    pixels = np.transpose(transposed.to_array(height, width))
    return Mask.from_array(pixels, Box.from_xywh(left, top, width, height))
