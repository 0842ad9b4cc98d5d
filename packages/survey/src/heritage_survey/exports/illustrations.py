"""The register's pictures: whole photos, and objects with their surroundings."""

import io
from base64 import b64encode
from functools import cached_property

from PIL import Image

from heritage_core import Box, Photo, Pixels, load_photo
from heritage_survey.exports.records import Selection
from heritage_survey.inventory.reader import SurveyPhoto
from heritage_survey.store.pictures import read_picture

_CLOSE_UP_WIDTH, _ASPECT = 480, 4 / 3
_LEAST_WIDTH = 220
"""A close-up shows at least this many of the photo's pixels across, so that it prints sharply."""
_MOST_ELONGATION = 4
_MARGIN = 1.3


def close_up_window(box: Box, frame: Box) -> Box:
    """The part of a photo's `frame` that shows a `box` with its surroundings, in whole pixels.

    Of a long row, such as the tiles of an eave, it shows a stretch at the middle.
    """
    shown_width = min(box.width, _MOST_ELONGATION * box.height)
    shown_height = min(box.height, _MOST_ELONGATION * box.width)
    wanted = max(_MARGIN * max(shown_width, _ASPECT * shown_height), _LEAST_WIDTH)
    width, height = min(wanted, frame.width), min(wanted / _ASPECT, frame.height)
    left = min(max((box.x1 + box.x2 - width) / 2, 0), frame.width - width)
    top = min(max((box.y1 + box.y2 - height) / 2, 0), frame.height - height)
    return Box(*(round(edge) for edge in (left, top, left + width, top + height)))


class Illustrator:
    """Makes pictures of one `photo` of a `selection`, as data URLs that hold no metadata."""

    def __init__(self, selection: Selection, photo: SurveyPhoto) -> None:
        self._selection, self._photo = selection, photo
        folder = selection.inventory.folder
        self._preview = load_photo(read_picture(folder, photo.digest, "photo.jpg"))

    def whole(self, long_side: int) -> str:
        """The whole photo, with at most this `long_side`."""
        return _data_url(self._preview.pixels, long_side)

    def close_up(self, window: Box) -> str:
        """A `window` of the photo. The full-size file is read only if the preview is too coarse."""
        scale = self._preview.width / self._photo.width
        is_coarse = scale < 1 and scale * window.width < _CLOSE_UP_WIDTH
        if is_coarse and self._full_size:
            return _data_url(self._full_size.crop(window), _CLOSE_UP_WIDTH)
        return _data_url(self._preview.crop(window.scaled(scale, scale)), _CLOSE_UP_WIDTH)

    @cached_property
    def _full_size(self) -> Photo | None:
        path = self._selection.original(self._photo)
        return load_photo(path) if path else None


def _data_url(pixels: Pixels, long_side: int) -> str:
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((long_side, long_side))
    image.save(file, "JPEG", quality=82)
    return f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}"
