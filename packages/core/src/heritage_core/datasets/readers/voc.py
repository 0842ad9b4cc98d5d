"""Pascal VOC's XML files, one for each photo."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from heritage_core.datasets.annotation import Annotation
from heritage_core.datasets.builder import DatasetBuilder, LabelledPhoto
from heritage_core.datasets.readers.per_photo import PhotoPairs
from heritage_core.datasets.shapes import box_around_rotated
from heritage_core.datasets.splits import split_named
from heritage_core.errors import DatasetError
from heritage_core.files.names import NameIndex, clean_name
from heritage_core.files.texts import fold, parse_number, read_text, tidy
from heritage_core.geometry.boxes import Box


def read_xml(path: Path, encoding: str | None) -> ElementTree.Element:
    """The root element of an XML file."""
    try:
        return ElementTree.fromstring(read_text(path, encoding).lstrip())
    except ElementTree.ParseError as error:
        raise DatasetError(f"{path}: not valid XML ({error})") from error


def read_voc(builder: DatasetBuilder, documents: Mapping[Path, ElementTree.Element]) -> None:
    """Read parsed VOC files. Coordinates stay as they are, since tools differ on the origin."""
    pairs, difficult = PhotoPairs(builder), 0
    for file, document in builder.each_file(documents):
        reference, *size = (
            tidy(document.findtext(path)) for path in ("filename", "size/width", "size/height")
        )
        photo = builder.add_photo(*pairs.photo_of(file, reference), *size)
        for element in builder.each("object", document.findall("object")):
            edges = (_text(element, f"bndbox/{edge}") for edge in ("xmin", "ymin", "xmax", "ymax"))
            # CVAT gives a rectangle as it was before it was turned.
            degrees = element.findtext("attributes/attribute[name='rotation']/value") or 0
            box = box_around_rotated(Box(*map(parse_number, edges)), parse_number(degrees))
            is_difficult = fold(tidy(element.findtext("difficult"))) in ("1", "true")
            annotation = Annotation(_text(element, "name"), box, crowd=is_difficult)
            photo.shapes.append((annotation, builder.where))
            difficult += is_difficult
    _apply_image_sets(builder, dict(zip(documents, builder.listed, strict=True)))
    attributes = (x for tree in documents.values() for x in tree.iterfind(".//attribute/name"))
    builder.leave_fields({tidy(name.text) for name in attributes} - {"rotation"})
    if difficult:
        builder.notes.append(
            f"read {difficult} difficult objects as crowds, which count neither way"
        )
    pairs.leave_the_rest_unlabelled()


def _text(element: ElementTree.Element, path: str) -> str:
    """The text at `path` in an `element`. Raises KeyError if it is missing or empty."""
    if not (text := tidy(element.findtext(path))):
        raise KeyError(path)
    return text


def _apply_image_sets(builder: DatasetBuilder, photos: Mapping[Path, LabelledPhoto]) -> None:
    """Give the `photos`, keyed by their XML files, the splits that ImageSets/Main lists.

    A line is the path of an XML file below Annotations, with no suffix.
    """
    by_line = {
        builder.name_of(file.with_suffix("")).rpartition("Annotations/")[2]: photo
        for file, photo in photos.items()
    }
    index, splits = NameIndex(by_line), dict[str, str]()
    for file in sorted(builder.root.glob("ImageSets/Main/*.[tT][xX][tT]")):
        if split := split_named(file.stem):
            for line in filter(tidy, builder.each_line(file)):
                if not (name := index.find(clean_name(line), builder.where)):
                    builder.note(f"there is no XML file for '{tidy(line)}'")
                elif splits.setdefault(name, split) != split:
                    raise ValueError(f"{name} is in {splits[name]} as well")
                else:
                    by_line[name].split = split
