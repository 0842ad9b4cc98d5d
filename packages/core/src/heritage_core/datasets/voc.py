"""Pascal VOC's XML files, one for each photo."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from heritage_core.boxes import Box
from heritage_core.datasets.collector import Collector
from heritage_core.datasets.dataset import SPLITS, Annotation, Dataset, Sample
from heritage_core.datasets.layout import split_of_photo
from heritage_core.datasets.per_photo import PhotoPairs
from heritage_core.datasets.records import reading
from heritage_core.errors import DatasetError
from heritage_core.texts import parse_number, read_text, tidy


def read_xml(path: Path, encoding: str | None) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_text(path, encoding).lstrip())
    except ElementTree.ParseError as error:
        raise DatasetError(f"{path}: not valid XML ({error})") from error


def read_voc(found: Collector, documents: Mapping[Path, ElementTree.Element]) -> Dataset:
    """Coordinates are taken as they stand: labelling tools disagree on VOC's origin of 1."""
    pairs, listed = PhotoPairs(found), _image_sets(found)
    for file, document in documents.items():
        with reading(str(file)) as where:
            name, path = pairs.photo_of(file, tidy(document.findtext("filename")))
            sides = (tidy(document.findtext(f"size/{side}")) for side in ("width", "height"))
            size = found.measure(path, [parse_number(side or 0) for side in sides], where)
        if size is None:
            continue
        boxes = []
        for number, element in enumerate(document.findall("object"), 1):
            with reading(f"{file}, object {number}") as at:
                edges = (_text(element, f"bndbox/{e}") for e in ("xmin", "ymin", "xmax", "ymax"))
                box = Box(*map(parse_number, edges))
                boxes += found.keep_inside(Annotation(_text(element, "name"), box), size, at)
        split = listed.get(tidy(file.stem)) or split_of_photo(name)
        sample = Sample(name=name, path=path, annotations=tuple(boxes), size=size, split=split)
        found.add(sample, where)
    pairs.note_the_rest()
    return found.finish("boxes", "voc", found.root)


def _text(element: ElementTree.Element, path: str) -> str:
    if not (text := tidy(element.findtext(path))):
        raise KeyError(path)
    return text


def _image_sets(found: Collector) -> dict[str, str]:
    splits: dict[str, str] = {}
    for split in SPLITS:
        file = found.root / "ImageSets" / "Main" / f"{split}.txt"
        lines = read_text(file, found.encoding).splitlines() if file.is_file() else []
        for number, stem in enumerate(map(tidy, lines), 1):
            if stem and splits.setdefault(stem, split) != split:
                raise DatasetError(f"{file}, line {number}: {stem} is in {splits[stem]} as well")
    return splits
