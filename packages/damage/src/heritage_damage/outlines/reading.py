"""Opening what `train` is given: classes, masks or polygons."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from heritage_core import Annotation, Box, Dataset, DatasetError, Mask, Sample, load_dataset
from heritage_core.photos import PathLike
from heritage_damage.outlines.legends import IGNORED, SOUND, meanings
from heritage_damage.outlines.masks import pair_masks, read_masks


def load_damage_dataset(
    data: Dataset | PathLike, opener: Callable[[Any], Dataset] = load_dataset
) -> Dataset:
    """Open pictures with one class each, or photos whose damage is outlined.

    Args:
        data: What `load_dataset` opens, or a folder of photos and their masks. Shapes must be
            polygons or masks. A `Dataset` of boxes needs a mask on each annotation.
        opener: `load_dataset` with other options.

    Returns:
        A dataset of classes, or one of boxes whose annotations have masks. There a pixel is sound
        wall unless it is in a mask of the sample's `annotations` or of its `ignored`.
    """
    if not isinstance(data, Dataset):
        root = Path(data).resolve()
        pairs = pair_masks(root)
        data = opener(read_masks(root, pairs) if pairs else data)
    annotations = [annotation for sample in data for annotation in sample.annotations]
    if data.task == "classes" or data.format == "masks" or any(x.mask for x in annotations):
        return data
    if not any(x.segmentation for x in annotations):
        raise DatasetError(
            "damage models need pictures with one class each, or outlines, and this dataset has "
            "only boxes, lines or points; give images/ beside masks/, or polygons, or cut the "
            "boxes out with heritage_core.write_class_folders and add undamaged pictures"
        )
    meaning = meanings([*data.classes, *(x.label for x in annotations)])
    notes = [
        f"read the outlines of '{name}' as sound wall, like all that is not outlined"
        for name in sorted({x.label for x in annotations if meaning[x.label] == SOUND})
    ]
    return replace(
        data,
        notes=(*data.notes, *notes),
        classes=tuple(name for name in data.classes if meaning[name] == name),
        samples=tuple(_with_masks(sample, meaning) for sample in data),
    )


def _with_masks(sample: Sample, meaning: Mapping[str, str]) -> Sample:
    """Rasterise a `sample`'s outlines, with each label standing for its `meaning`.

    An outline of sound wall cuts a hole in any larger damage. A shape with no outline is an error,
    unless it is to be ignored: then its whole box is.
    """
    size = sample.size or sample.load().pixels.shape[1::-1]
    ignored = [*sample.ignored, *(x for x in sample.annotations if meaning[x.label] == IGNORED)]
    outlined = [x for x in sample.annotations if meaning[x.label] != IGNORED]
    if shape := next((x for x in outlined if not x.segmentation), None):
        raise DatasetError(
            f"{sample.name}: a '{shape.label}' is a box or a line, not a polygon; "
            "outline it, or the wall inside it would be learnt as damage"
        )
    with DatasetError.while_reading(sample.name):
        outlined = [replace(x, mask=x.to_mask(*size)) for x in outlined]
        ignored = [replace(x, mask=x.to_mask(*size) or _filled(x.box)) for x in ignored]
    holes = [x.mask for x in outlined if x.mask and meaning[x.label] == SOUND]
    damages = (_with_holes(x, holes) for x in outlined if meaning[x.label] != SOUND)
    return replace(sample, annotations=tuple(damages), ignored=tuple(ignored))


def _filled(box: Box) -> Mask | None:
    """The mask of a whole `box`, or None if it has no area."""
    return Mask.from_array(np.ones((1, 1), bool), box) if box.area else None


def _with_holes(damage: Annotation, holes: list[Mask]) -> Annotation:
    """Cut from a `damage`'s mask those of the `holes` that are smaller than it."""
    if not (damage.mask and (smaller := [x for x in holes if x.area < damage.mask.area])):
        return damage
    bounds = damage.mask.box.pixel_bounds()
    pixels = damage.mask.window(*bounds)
    for hole in smaller:
        pixels &= ~hole.window(*bounds)
    mask = Mask.from_array(pixels, Box(*bounds)) if pixels.any() else None
    return replace(damage, mask=mask, segmentation=None)
