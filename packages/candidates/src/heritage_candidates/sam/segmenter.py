"""SAM on one picture of at most 2048 px a side. Results are in that picture's pixels."""

from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from segment_anything import SamAutomaticMaskGenerator
from segment_anything.modeling import Sam

from heritage_candidates.sam.checkpoint import find_checkpoint, load_sam
from heritage_candidates.sam.decoder import MaskDecoder
from heritage_candidates.sam.encoder import ImageEncoder
from heritage_candidates.sam.low_res_masks import LowResMask, render
from heritage_candidates.sam.prompts import Prompts, Pruning
from heritage_candidates.sam.windows import decode_in_windows
from heritage_candidates.scaling import normalise_scale, size_of
from heritage_candidates.selection.cleanup import remove_specks
from heritage_candidates.selection.placement import place_prompts
from heritage_candidates.selection.ranking import rank
from heritage_candidates.selection.thresholds import choose_by_thresholds
from heritage_candidates.settings import CANVAS, Ranking, Thresholds
from heritage_core import ArrayCache, Mask, Photo, Pixels, Region
from heritage_core.files import cache_key
from heritage_core.photos import PathLike
from heritage_core.runtime import through_cache
from heritage_encoders.runtime import LOADING, Compute, weights_digest


class Segmenter:
    """Runs SAM's encoder and decoder, which are loaded when they are first needed."""

    def __init__(
        self,
        weights: PathLike | None = None,
        device: str = "auto",
        precision: str = "auto",
        cache: ArrayCache | None = None,
    ) -> None:
        self.compute = Compute.choose(device, precision)
        self._checkpoint = find_checkpoint(weights)
        self._cache = cache
        self._loaded: tuple[ImageEncoder, MaskDecoder] | None = None
        self._last_outlined: tuple[object, Any] = None, None

    def __getstate__(self) -> dict[str, object]:
        """Leave the networks out of a pickle: another process loads them for itself."""
        state = {name: value for name, value in vars(self).items() if name != "_stock_sam"}
        return state | {"_loaded": None}

    @cached_property
    def fingerprint(self) -> str:
        """A hash that changes with the weights and the precision."""
        return cache_key(weights_digest(self._checkpoint), self.compute.precision)

    def generate(self, picture: Pixels, settings: Thresholds | Ranking) -> list[Region]:
        """Return every mask that the `settings` select in a `picture`, best first."""
        embedding, input_size = self.embed(picture, settings)
        low_res = self.decode(embedding, input_size, settings)
        if isinstance(settings, Thresholds):
            return choose_by_thresholds(low_res, input_size, size_of(picture), settings)
        return rank(low_res, embedding, input_size, settings.overlap)

    def decode(
        self,
        embedding: NDArray[np.float16],
        input_size: tuple[int, int],
        settings: Thresholds | Ranking,
    ) -> list[LowResMask]:
        """Prompt the decoder all over an `embedding`, and return its masks before selection."""
        if isinstance(settings, Thresholds):
            prompts = Prompts.on_grid(input_size, settings.points_per_side)
        else:
            prompts = place_prompts(embedding, input_size, settings.prompts)
        with self.compute.device_lock():
            _, decoder = self._networks
            return decode_in_windows(
                decoder, torch.tensor(embedding), input_size, prompts, settings.pruning
            )

    def generate_with_stock(
        self, picture: Pixels, settings: Thresholds, batch: int = 64
    ) -> list[Region]:
        """Generate masks with Meta's generator in fp32, `batch` prompts at once, as a reference."""
        generator = SamAutomaticMaskGenerator(
            self._stock_sam,
            points_per_side=settings.points_per_side,
            points_per_batch=batch,
            pred_iou_thresh=settings.predicted_iou,
            stability_score_thresh=settings.stability,
            box_nms_thresh=settings.overlap,
            min_mask_region_area=settings.speck_area,
        )
        regions = [
            Region.from_mask(Mask.from_array(mask["segmentation"]), min(mask["predicted_iou"], 1))
            for mask in generator.generate(np.array(picture))
            if mask["segmentation"].any()
        ]
        return sorted(regions, key=lambda region: -region.score)

    def outline(
        self, picture: Pixels, settings: Thresholds | Ranking, prompt: Prompts, *, ambiguous: bool
    ) -> Region | None:
        """Return the best mask for one `prompt`. SAM offers three if it is `ambiguous`."""
        # Several prompts on one picture share a pass of the encoder, even with no cache.
        key, last = (Photo(picture).digest, settings.is_ranked), self._last_outlined
        if last[0] != key:
            last = self._last_outlined = key, self.embed(picture, settings)
        size, (embedding, input_size) = size_of(picture), last[1]
        prompt = prompt.scaled(input_size[0] / size[0], input_size[1] / size[1])
        with self.compute.device_lock():
            _, decoder = self._networks
            low_res = decoder(
                torch.tensor(embedding), input_size, prompt, Pruning(), single=not ambiguous
            )
        for low_res_mask in sorted(low_res, key=lambda mask: -mask.predicted_iou):
            if rendered := render(low_res_mask, input_size, size):
                mask, _ = remove_specks(rendered[0], 0.02 * rendered[0].area, size)
                return Region.from_mask(mask, min(max(low_res_mask.predicted_iou, 0), 1))
        return None

    def embed(
        self, picture: Pixels, settings: Thresholds | Ranking
    ) -> tuple[NDArray[np.float16], tuple[int, int]]:
        """Return the image embedding, rows × columns × 256, and the size of SAM's input."""
        as_published = not settings.is_ranked
        if as_published:
            picture = normalise_scale(picture, CANVAS, enlarge=True)
        key = cache_key(self.fingerprint, Photo(picture).digest, as_published)

        def encode(_pictures: object) -> list[NDArray[np.float16]]:
            with self.compute.device_lock():
                encoder, _ = self._networks
                # Rounded to the cache's precision, so that a cached run gives the same masks.
                return [encoder(picture, pad=as_published).half().cpu().numpy()]

        [embedding] = through_cache(self._cache, [key], [picture], encode)
        return embedding, size_of(picture)

    @property
    def _networks(self) -> tuple[ImageEncoder, MaskDecoder]:
        """Our encoder and decoder, loaded once for all threads."""
        with nullcontext() if self._loaded else LOADING:
            if self._loaded is None:
                sam, device = load_sam(self._checkpoint), self.compute.device
                self._loaded = ImageEncoder(sam, self.compute), MaskDecoder(sam, device)
        return self._loaded

    @cached_property
    def _stock_sam(self) -> Sam:
        """Meta's unchanged model, for its generator."""
        with LOADING:
            # Meta's generator sends float64 points to its device, and MPS has no such numbers.
            return load_sam(self._checkpoint).to(self.compute.device.replace("mps", "cpu"))
