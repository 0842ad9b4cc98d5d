"""A photo's damage map: its shares, its findings, its picture and its file."""

import base64
import io
import json
import zlib
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import cycle
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from heritage_core import (
    Box,
    DatasetError,
    Findings,
    Kind,
    Label,
    Mask,
    PhotoSource,
    Reason,
    Region,
    SettingsError,
    Status,
    load_photo,
)
from heritage_core.display import data_frame, html_table
from heritage_core.files import write_atomically
from heritage_core.photos import PathLike
from heritage_core.trust import Judgement
from heritage_damage.maps.cells import NOT_ASSESSED, resize_cells
from heritage_damage.maps.measurements import Measurement, check_scale
from heritage_damage.maps.overlay import DAMAGE_COLOURS, UNDAMAGED_COLOUR, tint, with_legend

_FORMAT, _SHOWN_SIDE = "heritage_damage_map", 480
_COLUMNS = "label", "family", "is_damage", "share", "area", "low", "high"
UNFAMILIAR_SHARE = 1 / 3
_MIN_OUTLINE = 8
"""An outline of fewer cells is no finding."""
_LEGENDS = {
    "en": (
        "Of the assessed area",
        " (95% interval)",
        "Not assessed: {:.0%} of the photo",
        "The model does not know this material:\n{:.0%} of the photo is unlike its training\n"
        "pictures, so none of it is assessed.",
    ),
    "zh": (
        "占已评估面积",
        "（95% 区间）",
        "未评估: {:.0%} 占照片",
        "模型不认识这种材料：照片的 {:.0%}\n与训练图片不同，因此不作评估。",
    ),
}


@dataclass(frozen=True, eq=False)
class DamageMap:
    """A class for each cell of a grid over a photo.

    Attributes:
        frame: The whole photo, which the grid covers.
        cells: Indices into `labels`, or `DamageMap.NOT_ASSESSED`, rows × columns.
        scores: Each cell's probability of its class, rows × columns.
        labels: The model's classes.
        undamaged: The ids of the classes that are no damage.
        model: The model's fingerprint.
        bounds: A 95% interval of each label's share. The starter and strokes give none.
        unfamiliar: The share of the photo that is unlike the training pictures, and is not sky.
        is_outlined: Whether the cells are as fine as pixels, from a model trained on outlines.
    """

    NOT_ASSESSED: ClassVar[int] = NOT_ASSESSED

    frame: Box
    cells: NDArray[np.integer] = field(repr=False)
    scores: NDArray[np.floating] = field(repr=False)
    labels: tuple[Label, ...] = field(repr=False)
    undamaged: Collection[str]
    model: str
    bounds: Sequence[tuple[float, float]] = field(default=(), repr=False)
    unfamiliar: float = 0
    is_outlined: bool = False

    @property
    def assessed(self) -> float:
        """The share of the photo that has a class."""
        return float((self.cells != NOT_ASSESSED).mean())

    @property
    def shares(self) -> dict[str, float]:
        """Each class's share of the assessed area. It is empty if nothing was assessed."""
        known = self.cells[self.cells != NOT_ASSESSED]
        classes = [(n, label.id) for n, label in enumerate(self.labels) if not label.background]
        return {name: float((known == n).mean()) for n, name in classes} if known.size else {}

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """A 95% interval for each of the `shares`. It holds for walls like the training ones."""
        pairs = zip(self.labels, self.bounds, strict=False)
        return {label.id: bounds for label, bounds in pairs if not label.background}

    @property
    def is_unfamiliar(self) -> bool:
        """Whether so much is unlike the training pictures that the rest is in doubt too."""
        return self.unfamiliar > UNFAMILIAR_SHARE * (self.unfamiliar + self.assessed)

    def to_array(self) -> NDArray[np.int32]:
        """Resize the `cells` to the photo's size, height × width."""
        return resize_cells(self.cells, (round(self.frame.width), round(self.frame.height)))

    def measure(self, scale: float | None = None) -> list[Measurement]:
        """Measure each damage in `findings`, in pixels, or in mm at a `scale` in mm a pixel."""
        check_scale(scale)
        sizes = [Measurement.of(x, self.is_outlined) for x in self.findings().kept()]
        return [x.scaled(scale) for x in sizes] if scale else sizes

    def findings(self) -> Findings:
        """Give a finding for each connected damage, and a rejected one for each undamaged class.

        None is accepted: the error rate is known for pictures like the training ones, not for
        the parts of a whole wall.
        """
        from scipy import ndimage

        found = []
        for number, label in enumerate(self.labels):
            is_class, is_sound = self.cells == number, label.id in self.undamaged
            if is_sound:
                areas, status, reason = is_class.view(np.uint8), Status.REJECTED, Reason.BACKGROUND
            else:
                areas = ndimage.label(is_class, np.ones((3, 3)))[0]
                status, reason = Status.SUGGESTED, None
            for n, (rows, columns) in enumerate(ndimage.find_objects(areas), 1):
                area = areas[rows, columns] == n
                if self.is_outlined and area.sum() < _MIN_OUTLINE:
                    continue
                score = min(float(self.scores[rows, columns][area].mean(dtype=float)), 1)
                mask = Mask.from_array(
                    area, Box(columns.start, rows.start, columns.stop, rows.stop)
                )
                region = Region.from_mask(mask.placed(areas.shape[::-1], self.frame), score)
                judgement = Judgement(label, score, status, reason)
                finding = judgement.finding(region, Kind.DAMAGE, self.model)
                found.append(replace(finding, is_area=True))
        return Findings(found)

    def draw(self, photo: PhotoSource, language: str = "en") -> Image.Image:
        """Draw the map over its `photo`, at up to 1,600 px, with a legend in "en" or "zh".

        Only damage is tinted, and what was not assessed is hatched. The picture holds no metadata.
        """
        photo, width, height = load_photo(photo), self.frame.width, self.frame.height
        # A smaller copy will do, and its sides are rounded.
        if abs(photo.width * height - photo.height * width) > width + height:
            raise SettingsError(
                f"the map is of a photo of {width:.0f} × {height:.0f} px, and this one is "
                f"{photo.width} × {photo.height}; give the photo that was mapped"
            )
        # A thin outline has to stand out from the wall around it, and has a small share.
        digits = 1 if self.is_outlined else 0
        palette, shares, intervals = cycle(DAMAGE_COLOURS), self.shares, self.intervals
        colours, opacities, entries = [], [], []
        for label in self.labels:
            is_sound = label.id in self.undamaged
            colours.append(UNDAMAGED_COLOUR if is_sound else next(palette))
            is_thin = self.is_outlined and shares.get(label.id, 0) < 0.1
            opacities.append(0 if is_sound else 0.85 if is_thin else 0.45)
            if share := shares.get(label.id):
                text = f"{label.name(language)}: {_percentage(share, digits)}"
                if bounds := intervals.get(label.id):
                    text += f" ({bounds[0] * 100:.{digits}f}–{bounds[1]:.{digits}%})"
                entries.append((colours[-1], text))
        title, interval, not_assessed, warning = _LEGENDS.get(language, _LEGENDS["en"])
        title += interval if intervals else ""
        return with_legend(
            tint(photo, self.cells, colours, opacities),
            title if entries else "",
            entries,
            not_assessed.format(1 - self.assessed),
            warning.format(self.unfamiliar) if self.is_unfamiliar else "",
        )

    def to_rows(self) -> list[dict[str, Any]]:
        """Give a dict for each class, with its `share` of the assessed area and its `area` in px.

        The share's interval is `low` to `high`. There are none if nothing was assessed.
        """
        families, whole = {x.id: x.family for x in self.labels}, self.assessed * self.frame.area
        bounds = dict.fromkeys(families, (None, None)) | self.intervals
        rows = (
            (name, families[name], name not in self.undamaged, share, share * whole, *bounds[name])
            for name, share in self.shares.items()
        )
        return [dict(zip(_COLUMNS, row, strict=True)) for row in rows]

    def to_pandas(self) -> Any:
        """Give `to_rows` as a DataFrame. It needs pandas."""
        return data_frame(self.to_rows(), _COLUMNS)

    def save(self, path: PathLike) -> None:
        """Write a JSON file at `path`, losslessly. Only a file that we wrote is replaced."""
        arrays = {"cells": _packed(self.cells), "scores": _packed(self.scores)}
        fields = asdict(self) | arrays | {"undamaged": list(self.undamaged)}
        write_atomically(path, json.dumps({_FORMAT: 1} | fields))

    @classmethod
    def load(cls, path: PathLike) -> "DamageMap":
        """Read the file that `save` wrote at `path`."""
        try:
            saved = json.loads(Path(path).read_bytes())
            if saved[_FORMAT] != 1:
                raise DatasetError(f"{path} was saved by a later release; upgrade heritage-damage")
            return msgspec.convert(saved, cls, dec_hook=_unpacked)
        except OSError as error:
            raise DatasetError(f"{path}: cannot be opened ({error.strerror})") from error
        except (LookupError, TypeError, ValueError, EOFError, zlib.error) as error:
            raise DatasetError(f"{path} is damaged, or DamageMap.save did not write it") from error

    def _repr_html_(self) -> str:
        """Show the map and its shares in a notebook. It holds no pixels, so it is on white."""
        scale = _SHOWN_SIDE / max(self.frame.width, self.frame.height)
        shape = (max(round(side * scale), 1) for side in (self.frame.height, self.frame.width))
        file = io.BytesIO()
        self.draw(np.full((*shape, 3), 255, np.uint8)).save(file, "PNG")
        rows = ((name, f"{share:.1%}") for name, share in self.shares.items())
        table = html_table(
            f"{self.assessed:.0%} of the photo is assessed", ("label", "share"), rows
        )
        png = base64.b64encode(file.getvalue()).decode()
        return f'<img src="data:image/png;base64,{png}" alt="A damage map">{table}'


def _percentage(share: float, digits: int) -> str:
    """Write a `share` with so many decimal `digits`, never rounding it to nothing or to all."""
    step = 0.01 / 10**digits
    if share < step:
        return f"<{step:.{digits}%}"
    return f">{1 - step:.{digits}%}" if 1 - step < share < 1 else f"{share:.{digits}%}"


def _packed(array: NDArray[Any]) -> str:
    """Encode an array as compressed text. An outlined photo has too many cells for JSON lists."""
    np.save(file := io.BytesIO(), array)
    return base64.b64encode(zlib.compress(file.getvalue(), 1)).decode()


def _unpacked(_: type, text: str) -> Any:
    """Decode the `text` that `_packed` gave, as a decoding hook for msgspec."""
    return np.load(io.BytesIO(zlib.decompress(base64.b64decode(text))), allow_pickle=False)
