"""Mapping a photo with a trained dense head, from one pass of the backbone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import max_pool2d

from heritage_core import Label, Photo, Pixels
from heritage_core.arrays import Arrays, Record, prefixed, under
from heritage_core.trust import Head, OodDetector
from heritage_damage.classifier import Classifier
from heritage_damage.dense.networks import AreaHead, OutlineHead
from heritage_damage.dense.tokens import TokenReader, project
from heritage_damage.dense.windows import (
    area_window,
    check_tile,
    cut,
    outline_window,
    resize_to_windows,
)
from heritage_damage.maps.cells import NOT_ASSESSED, Cells, share_intervals

# Distances are relative to their out-of-distribution (OOD) threshold, which is 1.
_SUSPECT_DISTANCE, _MATERIAL_DISTANCE, _MIXED_DISTANCE, _FOREIGN_DISTANCE = 0.8, 0.92, 1.1, 1.2
_PROBES, _CLOSE_UP_WINDOWS, _MAX_SKY_SHARE = 5, 6, 0.1
# A window at this many times the usual distance of a photo's windows shows a second material.
_SECOND_MATERIAL = 2


@dataclass(frozen=True)
class MapperSettings:
    """What a model's card records of its dense head.

    Attributes:
        outlines: Whether the head is an `OutlineHead`, or else an `AreaHead`.
        window: The side that a window had in the training photos, in pixels.
        sharpness: The inverse temperature that calibrates the logits.
        limits: An OOD threshold for each class, so that all classes are left out equally often.
    """

    outlines: bool
    window: int
    sharpness: float
    limits: list[float]

    def window_in(self, width: int, height: int) -> float:
        """The side of the squares in which the backbone sees a photo of `width` × `height`."""
        return (outline_window if self.outlines else area_window)(width, height, self.window)


@dataclass(frozen=True, eq=False)
class DenseMapper:
    """Gives each token or pixel of a photo a class, and leaves out sky and unfamiliar surfaces.

    Attributes:
        classifier: Gives a second opinion on whether the material is familiar.
        reader: Gives the backbone's tokens.
        projection: The PCA that shortens them.
        weights: The head's weights, by name.
        detector: The OOD detector, over pooled tokens of the training pictures.
        settings: The kind of head and its thresholds.
    """

    part: ClassVar = "dense"

    classifier: Classifier
    reader: TokenReader
    projection: Head
    weights: Arrays
    detector: OodDetector
    settings: MapperSettings

    @torch.no_grad()
    def map(self, photo: Photo, labels: Sequence[Label], tile: int | None) -> Cells:
        """Map a `photo` into the `labels`, in windows of `tile` px or of the default size."""
        reader, outlines, size = self.reader, self.settings.outlines, (photo.width, photo.height)
        check_tile(*size, tile)
        window = tile or self.settings.window_in(*size)
        pixels = resize_to_windows(photo.pixels, window, reader.side)
        strips = np.split(pixels, len(pixels) // reader.side)
        tokens = torch.cat([project(reader.read(strip), self.projection) for strip in strips], 1)
        probabilities, sky_tokens, pooled = self.predict(tokens, torch.tensor(pixels))
        scores, best = probabilities.max(2)
        per_token, is_sky = len(best) // len(pooled), sky_tokens.numpy()
        centres = np.s_[per_token // 2 :: per_token, per_token // 2 :: per_token]
        cells = best.to(torch.int16).numpy()
        distances = self.detector.distances(pooled.flatten(0, 1).numpy()).reshape(is_sky.shape)
        distances /= np.maximum(self.settings.limits, 1e-9)[cells[centres]]
        is_unfamiliar = self._find_unfamiliar(pixels, distances, is_sky) & ~is_sky
        is_left_out = (is_sky | is_unfamiliar).repeat(per_token, 0).repeat(per_token, 1)
        cells[is_left_out | np.array([label.background for label in labels])[cells]] = NOT_ASSESSED

        # Errors are correlated over a window for areas, and over about a token for outlines.
        stride = min(per_token, 4)
        block = per_token // stride if outlines else reader.per_window
        sample = np.s_[::stride, ::stride]
        intervals = share_intervals(probabilities.numpy()[sample], cells[sample], block)
        return Cells(cells, scores.numpy(), intervals, float(is_unfamiliar.mean()), outlines)

    def predict(self, tokens: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Run the head on a photo's projected `tokens` and its `pixels`, resized to windows.

        Returns:
            The classes' probabilities, height × width × classes; whether each token is sky; and
            the pooled tokens, rows × columns × width.
        """
        logits, pooled = self._head.predict(tokens, pixels)
        # In parts, because a large photo's logits in full precision would take gigabytes.
        scaled = (part[..., :-1].float() * self.settings.sharpness for part in logits.split(256))
        probabilities = torch.cat([part.softmax(2).half() for part in scaled])
        step = len(logits) // len(pooled)
        centres = logits[step // 2 :: step, step // 2 :: step]
        is_sky = centres[..., -1] > (centres[..., :-1].amax(2) if self.settings.outlines else 0)
        # Sky is dilated: a token at the skyline is partly roof, and should not be called damage.
        return probabilities, max_pool2d(is_sky[None].float(), 3, 1, 1)[0] > 0, pooled

    def _find_unfamiliar(
        self, pixels: Pixels, distances: NDArray[np.floating], is_sky: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Flag tokens beyond their OOD threshold, and windows that the classifier finds unfamiliar.

        The classifier is slower than the tokens, so it sees only the most suspect windows.
        If the photo as a whole is of another material, all its tokens are flagged.
        """
        n, windows = self.reader.per_window, cut(pixels, self.reader.side)
        measured = np.full(len(windows), np.nan)
        # One quarter is too often wrong about its window, so an outliner's tokens must agree.
        is_doubted = not is_sky.all() and bool(np.median(distances[~is_sky]) > _SUSPECT_DISTANCE)
        if is_doubted or not (self.settings.outlines or is_sky.all()):
            probes, probed = self._probe(windows, is_sky)
            if self._is_other_material(pixels, probed, is_sky, is_doubted):
                return np.ones_like(is_sky)
            measured[probes] = probed
        if self.settings.outlines:
            return distances > 1
        medians = np.median(cut(distances, n), (1, 2))
        is_suspect = (medians >= _SUSPECT_DISTANCE) & np.isnan(measured)
        is_suspect &= cut((distances <= 1) & ~is_sky, n).any((1, 2))
        has_little_sky = cut(is_sky, n).mean((1, 2)) < _MAX_SKY_SHARE
        if (is_suspect := is_suspect & has_little_sky).any():
            measured[is_suspect] = self.classifier.relative_distances(list(windows[is_suspect]))
        grid = ((measured > _FOREIGN_DISTANCE) & has_little_sky).reshape(len(distances) // n, -1)
        return np.asarray(grid.repeat(n, 0).repeat(n, 1) | (distances > 1))

    def _fullest_windows(self, is_sky: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Return the indices of the windows that show the most wall."""
        wall_shares = cut(~is_sky, self.reader.per_window).mean((1, 2))
        return np.flatnonzero(wall_shares >= 0.8 * wall_shares.max())

    def _probe(
        self, windows: Pixels, is_sky: NDArray[np.bool_]
    ) -> tuple[NDArray[np.intp], NDArray[np.floating]]:
        """Return the indices of a few evenly spread `windows`, and their classifier distances."""
        full = self._fullest_windows(is_sky)
        probes = full[np.linspace(0, len(full) - 1, min(_PROBES, len(full))).astype(int)]
        # An outliner's classifier was trained on quarters of windows.
        side = self.reader.side // (2 if self.settings.outlines else 1)
        return probes, self.classifier.relative_distances(list(windows[probes, :side, :side]))

    def _is_other_material(
        self,
        pixels: Pixels,
        probed: NDArray[np.floating],
        is_sky: NDArray[np.bool_],
        is_doubted: bool,
    ) -> bool:
        """Whether most of the `probed` distances say that a photo is unlike the training pictures.

        A photo of few windows is also judged as one close-up, which shows more of its material,
        unless it is of two materials. In a larger photo, a window often spans several surfaces, as
        no training picture does, so the limit is wider unless the photo `is_doubted` by its tokens.
        """
        if self.settings.outlines:
            return bool(np.median(probed) > 1)
        distance, count = np.quantile(probed, 0.4), is_sky.size // self.reader.per_window**2
        is_mixed = probed.max() > max(_FOREIGN_DISTANCE, _SECOND_MATERIAL * distance)
        if not is_mixed and 1 < len(self._fullest_windows(is_sky)) == count <= _CLOSE_UP_WINDOWS:
            distance = max(distance, self.classifier.relative_distances([pixels])[0])
        is_strict = is_doubted or count <= _CLOSE_UP_WINDOWS
        return bool(distance > (_MATERIAL_DISTANCE if is_strict else _MIXED_DISTANCE))

    @cached_property
    def _head(self) -> AreaHead | OutlineHead:
        """The head with its trained weights."""
        shape = len(self.detector.weights), len(self.settings.limits), self.reader.per_window
        with torch.device("meta"):
            head = (OutlineHead if self.settings.outlines else AreaHead)(*shape)
        tensors = {name: torch.tensor(array) for name, array in self.weights.items()}
        head.load_state_dict(tensors, assign=True)
        return head.eval()

    def to_record(self) -> Record:
        """Give the mapper as JSON values and named arrays, as a model folder stores it."""
        arrays = self.projection.to_arrays() | self.detector.to_arrays()
        return asdict(self.settings), arrays | prefixed("network", self.weights)

    @classmethod
    def from_record(cls, details: Any, arrays: Arrays, classifier: Classifier) -> Self:
        """Rebuild a mapper for a `classifier`, from the `details` and `arrays` of `to_record`."""
        return cls(
            classifier,
            TokenReader(classifier.backbone),
            Head.from_arrays(arrays),
            under("network", arrays),
            OodDetector.from_arrays(arrays),
            msgspec.convert(details, MapperSettings),
        )
