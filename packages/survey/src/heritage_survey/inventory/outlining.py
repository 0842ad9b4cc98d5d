"""Outlining findings on demand, in a survey whose run made only boxes."""

import logging
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from heritage_candidates import SamProposer
from heritage_core import Box, HeritageError, Mask, Photo, box_iou, load_photo
from heritage_encoders import EncoderLoader
from heritage_survey.inventory.entries import Entry
from heritage_survey.inventory.reader import SurveyPhoto
from heritage_survey.run.recipe import remembered_option
from heritage_survey.store.box_masks import read_box_masks
from heritage_survey.store.events import Layer
from heritage_survey.store.pictures import read_picture
from heritage_survey.store.store import SurveyStore

logger = logging.getLogger(__name__)

# A mask whose bounds have a lower IoU with the box is of some part of the thing, so the box stays.
_LEAST_FIT = 0.5


def boxes_to_outline(store: SurveyStore, digest: str, entries: Iterable[Entry]) -> list[Box]:
    """Return the boxes of those `entries` of a picture that SAM has yet to be prompted with.

    They are the ornament that a model found. A proposer's regions and drawn boxes stay as given.
    """
    if store.settings().get("proposals") != "none":
        return []
    tried = read_box_masks(store, digest)
    found = (x for x in entries if x.layer is Layer.ORNAMENT and x.was is not None)
    return sorted({x.box for x in found if not x.packed_mask} - tried.keys())


class Outliner:
    """Prompts SAM with boxes. It runs on the device and in the precision of a `loader`."""

    def __init__(self, store: SurveyStore, loader: EncoderLoader) -> None:
        self._folder, self._loader, self._has_failed = store.folder, loader, False

    @cached_property
    def sam(self) -> SamProposer:
        """SAM, with any local weights that the run was given. It is loaded on first use."""
        loader, weights = self._loader, remembered_option(self._folder, "sam_weights")
        return SamProposer(
            weights=weights, device=loader.device, precision=loader.precision, cache=loader.cache
        )

    def outline(self, photo: SurveyPhoto, boxes: list[Box]) -> dict[Box, Mask | None]:
        """Return a mask, or None, for each of the `boxes` of a `photo`, from one encoder pass.

        It reads the survey's preview, which has more pixels than SAM sees. If that or SAM's weights
        are not at hand, it says so once and returns nothing.
        """
        if not boxes or self._has_failed:
            return {}
        try:
            preview = load_photo(read_picture(self._folder, photo.digest, "photo.jpg"))
            return {box: self._mask(preview, photo.frame, box) for box in boxes}
        except HeritageError as error:
            self._has_failed = True
            logger.warning("note: findings have boxes instead of outlines: %s", error)
            return {}

    def _mask(self, preview: Photo, frame: Box, box: Box) -> Mask | None:
        """Outline a `box` of a photo with this `frame`. The mask does not reach beyond the box."""
        prompt = box.scaled(preview.width / frame.width, preview.height / frame.height)
        region = self.sam.outline(preview, box=prompt)
        if not (region and region.mask):
            return None
        cells = region.mask.window(*prompt.pixel_bounds())
        mask = Mask.from_array(cells, box) if np.any(cells) else None
        return mask if mask and box_iou([mask.box], [box]).item() >= _LEAST_FIT else None
