"""Decoding mask files, and deciding once for a whole dataset what their values mean."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from heritage_core import DatasetError
from heritage_damage.outlines.legends import COLOUR, IGNORED, SOUND

_CLEAR, _BLACK, _WHITE = -1, 0, 255
_MATPLOTLIB_ZERO = COLOUR + 0x440154
"""The purple in which `plt.imsave` draws a mask's zeros."""
_CLASS_NUMBERS = range(1, 32)
"""Values too dark to be paint."""
_EDGE_WINDOW = 33
"""A soft edge is judged against the strongest paint in this square, which spans JPEG's blocks."""


class MaskValues:
    """What the values of a dataset's masks mean. Whatever is ambiguous is a DatasetError.

    Args:
        files: All the masks of the dataset.
        legend: As `read_legend` gives it.
        default_name: The class of all that is painted, if the legend names none.

    Attributes:
        classes: The names of the damages.
        meaning: For each value, a damage's name, `SOUND` or `IGNORED`.
        notes: What was decided, where the files left room for doubt.
    """

    def __init__(self, files: Collection[Path], legend: Mapping[int, str], default_name: str):
        damages = [name for name in legend.values() if name not in (SOUND, IGNORED)]
        self.classes = tuple(dict.fromkeys(damages)) or (default_name,)
        self._is_listed = len(legend) > 1
        self.meaning = {_BLACK: SOUND, **(legend if self._is_listed else {})}
        self.notes: list[str] = []
        self._by_index = max(legend, default=0) < COLOUR and _palettes_agree(files)
        self._is_soft = False

        # Each set of values that a mask has, with the first such mask.
        self._examples: dict[frozenset[int], Path] = {}
        faint_pixels = edge_pixels = 0
        for file in files:
            values, brightness, is_lossy = self._decode(file)
            found = frozenset(np.unique(values).tolist())
            self._examples.setdefault(found, file)
            self._is_soft |= is_lossy
            if len(found - {_CLEAR, *self.meaning}) > 3 and brightness.max() not in _CLASS_NUMBERS:
                is_faint = (brightness > 0) & (brightness < brightness.max() / 2)
                faint_pixels += is_faint.sum()
                edge_pixels += (is_faint & (_local_max(brightness, 3) > brightness)).sum()
        # Faint pixels that border brighter ones are soft edges, and flat ones number instances.
        self._is_soft |= edge_pixels > faint_pixels / 2
        if self._is_soft:
            self._decide_soft_edges()
        self._decide_white()
        self._decide_paint()
        self._decide_clear()

    def read(self, file: Path) -> NDArray[np.int32]:
        """Read the mask in `file` as height × width values, each of which is a key of `meaning`."""
        values, brightness, is_lossy = self._decode(file)
        if not self._is_soft:
            return values
        is_paint = _is_paint(brightness, _CLASS_NUMBERS.stop // 2 if is_lossy else 0)
        return np.where(values == _CLEAR, _CLEAR, is_paint * _WHITE).astype(np.int32)

    def _decode(self, file: Path) -> tuple[NDArray[np.int32], NDArray[np.int32], bool]:
        """Return a mask's values, each pixel's brightest channel, and whether it is a JPEG.

        A value is a palette's index, a grey level, `COLOUR` plus a packed colour, or `_CLEAR`.
        """
        with _opened(file) as opened:
            is_lossy, picture = opened.format == "JPEG", ImageOps.exif_transpose(opened)
            if Image.getmodebands(picture.mode) == 1 and (picture.mode != "P" or self._by_index):
                values = np.array(
                    picture.convert("L") if picture.mode == "1" else picture, np.int32
                )
                brightness = values.copy()
            else:
                red, green, blue = (
                    np.asarray(x, np.int32) for x in picture.convert("RGBA").split()[:3]
                )
                is_grey = (red == green) & (green == blue)
                values = np.where(is_grey, red, COLOUR + (red << 16 | green << 8 | blue))
                brightness = np.maximum.reduce([red, green, blue])
                is_zero = values == _MATPLOTLIB_ZERO
                values[is_zero] = brightness[is_zero] = _BLACK
            if picture.has_transparency_data:
                is_clear = ~_is_paint(np.asarray(picture.convert("RGBA").getchannel("A")), 0)
                values[is_clear], brightness[is_clear] = _CLEAR, 0
        if is_lossy and 0 < brightness.max() < _CLASS_NUMBERS.stop:
            raise DatasetError(f"{file}: JPEG blurs a mask's class numbers; save masks as PNG")
        return values, brightness, is_lossy

    def _decide_soft_edges(self) -> None:
        """Make all paint white, which is possible only with one damage on black."""
        if len(self.meaning) > 2 or self.meaning[_BLACK] != SOUND:
            raise DatasetError(
                f"{next(iter(self._examples.values())).parent}: masks of several classes cannot "
                "have soft edges or be JPEG; save them as PNG, and resize them by nearest neighbour"
            )
        self.meaning[_WHITE] = self.classes[0]
        self._examples = {
            frozenset(x if x <= _BLACK else _WHITE for x in found): file
            for found, file in self._examples.items()
        }

    def _decide_white(self) -> None:
        """Take 255 for "ignore" if it stands beside listed class numbers, as in Pascal VOC."""
        white = [found for found in self._examples if _WHITE in found]
        has_numbers = any(not found.isdisjoint(_CLASS_NUMBERS) for found in self._examples)
        if _WHITE in self.meaning or not (white and has_numbers):
            return
        mixed = [found for found in white if not found.isdisjoint(_CLASS_NUMBERS)]
        if self._is_listed and (mixed or len(self.classes) > 1):
            self.meaning[_WHITE] = IGNORED
            self.notes.append("read the masks' value 255 as unlabelled")
        elif self._is_listed or mixed:
            raise DatasetError(
                f"{self._examples[(mixed or white)[0]]}: the masks have class numbers, so its 255 "
                "could be damage or unlabelled; list the classes from 'background' in a "
                "classes.txt, and use 255 only for what is unlabelled"
            )

    def _decide_paint(self) -> None:
        """Give the one damage the values that the legend does not list."""
        present = set().union(*self._examples)
        unknown = sorted(present - {_CLEAR, *self.meaning})
        has_listed_damage = any(self.meaning.get(value) in self.classes for value in present)
        if (
            unknown
            and self._is_listed
            and (has_listed_damage or len(unknown) * len(self.classes) > 1)
        ):
            file = next(file for found, file in self._examples.items() if unknown[0] in found)
            raise DatasetError(
                f"{file}: it has the value {_shown(unknown[0])}, and the classes are listed from 0 "
                f"to {_shown(max(self.meaning.keys() - {_WHITE}))}; list each value in classes.txt "
                "or colour in labelmap.txt, or give one line in classes.txt for all that is painted"
            )
        self.meaning |= dict.fromkeys(unknown, self.classes[0])
        if len(unknown) > 1:
            self.notes.append(
                f"merged {len(unknown)} values of the masks, from {_shown(unknown[0])} to "
                f"{_shown(unknown[-1])}, as '{self.classes[0]}'; if they are classes, list them "
                "in classes.txt, or their colours in labelmap.txt"
            )

    def _decide_clear(self) -> None:
        """Take clear pixels for sound wall, or for unlabelled if sound wall is painted too."""
        if not (layers := [found for found in self._examples if _CLEAR in found]):
            return
        black_layer = self._examples.get(frozenset((_BLACK, _CLEAR)))
        painted_sound = [x for x in layers if SOUND in map(self.meaning.get, x)]
        only_black = all(found <= {_BLACK, _CLEAR} and _CLEAR in found for found in self._examples)
        if black_layer and only_black and len(self.classes) == 1:
            self.meaning |= {_BLACK: self.classes[0], _CLEAR: SOUND}
        elif black_layer and not self._is_listed and all(len(x) == 2 for x in painted_sound):
            raise DatasetError(
                f"{black_layer}: its black paint could be damage or sound wall; paint damage in "
                "one colour in all masks, or write 'background' and the damage in a classes.txt"
            )
        elif painted_sound or self.meaning[_BLACK] == IGNORED:
            self.meaning[_CLEAR] = IGNORED
            self.notes.append("sound wall is painted, so clear pixels were read as unlabelled")
        else:
            self.meaning[_CLEAR] = SOUND
            self.notes.append("no sound wall is painted, so clear pixels were read as sound")


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    """Yield the picture in a mask's `file`. A failure to decode it is a DatasetError."""
    try:
        with Image.open(file) as picture:
            yield picture
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise DatasetError(f"{file}: the mask cannot be read ({error})") from error


def _palettes_agree(files: Collection[Path]) -> bool:
    """Whether palette indices can be class numbers: each has one colour, and black is at 0.

    Otherwise a quantiser has ordered the palettes, and only their colours have meaning.
    """
    colours: dict[int, set[bytes]] = defaultdict(set)
    for file in files:
        with _opened(file) as picture:
            palette = bytes(picture.getpalette() or ()) if picture.mode == "P" else b""
            for index in np.flatnonzero(picture.histogram()).tolist() if palette else ():
                colours[index].add(palette[3 * index : 3 * index + 3])
    blacks = [index for index, found in colours.items() if bytes(3) in found]
    return all(len(found) == 1 for found in colours.values()) and min(blacks, default=0) == 0


def _local_max(levels: NDArray[np.integer], side: int) -> NDArray[np.integer]:
    """The greatest of the `levels` in the square of this `side` around each pixel."""
    from scipy.ndimage import maximum_filter

    return np.asarray(maximum_filter(levels, side))


def _is_paint(levels: NDArray[np.integer], noise: int) -> NDArray[np.bool_]:
    """Mark the `levels` that are above the `noise`, and above half of the strongest near them."""
    return levels > np.maximum(_local_max(levels, _EDGE_WINDOW) // 2, noise)


def _shown(value: int) -> str:
    """A mask's `value` for a message: a number, or a colour such as #ff0000."""
    return f"#{value - COLOUR:06x}" if value >= COLOUR else str(value)
