"""The size of each damage on a map, in pixels or in millimetres."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from heritage_core import DatasetError, Finding, SettingsError
from heritage_core.files import NameIndex, fold, parse_number, read_table
from heritage_core.photos import PathLike
from heritage_damage.maps.skeleton import length_and_widths
from heritage_damage.vocabulary import is_crack_name

_SLENDER = 8
"""An outline that is this many times as long as it is wide is measured as a crack."""


@dataclass(frozen=True)
class Measurement:
    """The size of one connected damage.

    Attributes:
        finding: The damage.
        unit: "px" or "mm". The area is in its square.
        area: The area of its mask.
        length: The length of a crack's centre line with its branches. It is None for a patch, and
            on a map that is not outlined to the pixel.
        width: A crack's area over its length.
        max_width: A crack's greatest width.
    """

    finding: Finding
    unit: str
    area: float
    length: float | None = None
    width: float | None = None
    max_width: float | None = None

    @classmethod
    def of(cls, finding: Finding, is_outlined: bool) -> "Measurement":
        """Measure a `finding` in pixels. A crack has a length and widths if it `is_outlined`."""
        sizes = []
        if is_outlined and (mask := finding.region.mask):
            pixels = mask.window(*mask.box.pixel_bounds())
            is_named = is_crack_name(finding.label, finding.family)
            # A compact patch cannot be slender, so it is not thinned.
            could_be_crack = is_named or 4 * mask.area < math.hypot(*pixels.shape) ** 2
            if could_be_crack and pixels.any():
                length, width, most = length_and_widths(pixels)
                if is_named or length >= _SLENDER * width:
                    sizes = [length, width, most]
        return cls(finding, "px", finding.region.area, *sizes)

    def scaled(self, scale: float) -> "Measurement":
        """Convert from pixels to millimetres, at a `scale` in millimetres a pixel."""
        sizes = (x and x * scale for x in (self.length, self.width, self.max_width))
        return Measurement(self.finding, "mm", self.area * scale**2, *sizes)

    def to_dict(self) -> dict[str, float]:
        """Give the sizes under names that end in their unit, such as `area_mm2`."""
        sizes = self.area, self.length, self.width, self.max_width
        pairs = zip(size_names(self.unit), sizes, strict=True)
        return {name: round(size, 3) for name, size in pairs if size is not None}


def size_names(unit: str) -> list[str]:
    """The names of the four sizes in a `unit`."""
    return [f"area_{unit}2", f"length_{unit}", f"width_{unit}", f"max_width_{unit}"]


def check_scale(scale: float | None) -> None:
    """Refuse a `scale` that is no positive number."""
    if scale is not None and not 0 < scale < math.inf:
        raise SettingsError(f"a scale is a positive number of millimetres a pixel, not {scale}")


def read_scales(scale: float | PathLike | None, photos: Mapping[str, Path]) -> dict[str, float]:
    """Return millimetres a pixel for each of the `photos`, by name, that has a scale.

    `scale` is one number for all, or a table with the columns `image` and `mm_per_px`.
    """
    if scale is None:
        return {}
    if isinstance(scale, int | float) or not Path(scale).is_file():
        try:
            number = scale if isinstance(scale, int | float) else parse_number(str(scale))
        except ValueError as error:
            raise SettingsError(
                f"the scale '{scale}' is neither millimetres a pixel, such as 0.25, nor a table"
            ) from error
        check_scale(number)
        return dict.fromkeys(photos, number)
    index, scales = NameIndex(photos), dict[str, float]()
    for row in read_table(scale, ["image", "mm_per_px"]):
        where = f"{scale}, {row.cells['image']}"
        name = index.find(row.cells["image"], where)
        if not (
            name and row.cells["mm_per_px"] and _folders_agree(row.cells["image"], photos[name])
        ):
            continue
        try:
            check_scale(number := parse_number(row.cells["mm_per_px"]))
        except (ValueError, SettingsError) as error:
            raise DatasetError(f"{where}: {error}") from error
        if scales.setdefault(name, number) != number:
            raise DatasetError(f"{where}: the photo is given two scales")
    if not scales:
        raise DatasetError(f"{scale}: it gives no scale for any of these photos")
    return scales


def _folders_agree(reference: str, photo: Path) -> bool:
    """Whether the folders that a table's `reference` gives are those that the `photo` lies in.

    Cameras repeat file names, so north/1.jpg is not the 1.jpg of a folder called south. Of a path
    from another machine, only the last folder is compared.
    """
    path = PureWindowsPath(reference)  # It takes both kinds of slash.
    given = [fold(part) for part in path.parent.parts if part not in (path.anchor, "..")]
    if path.anchor and not Path(reference).exists():
        given = given[-1:]
    places = Path(os.path.abspath(photo)), photo.resolve()  # noqa: PTH100 - With and without links.
    return not given or any([*map(fold, x.parent.parts[-len(given) :])] == given for x in places)
