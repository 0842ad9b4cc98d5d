"""Paint to teach: from a few strokes to a model, quickly enough to do it after each stroke."""

import hashlib
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from heritage_core import Label, ModelCard, ModelError, Photo, PhotoSource, load_photo
from heritage_core.arrays import Arrays, Record, under
from heritage_damage.dense.blocks import BlockRunner
from heritage_damage.dense.tokens import TokenReader
from heritage_damage.model import TASK, DamageModel
from heritage_damage.outlines.pixel_scores import UNLABELLED
from heritage_damage.painting.examples import PaintedPhoto
from heritage_damage.painting.features import FeatureReader, PhotoFeatures
from heritage_damage.painting.fitting import fit_painted
from heritage_damage.painting.mapper import PaintedMapper, PaintSettings
from heritage_damage.painting.strokes import Mark, label_of, rasterise
from heritage_damage.starters.network import load_crack_network
from heritage_damage.vocabulary import name_classes, undamaged_classes
from heritage_encoders import EncoderLoader
from heritage_encoders.runtime import Compute, Weights

_BACKBONE, _KEPT_PHOTOS, _WINDOWS_ACROSS = "dinov2-small", 4, 6


class Painter:
    """Learns damage maps from painted strokes, with the user's own classes.

    It keeps the features of the last few photos, so each further stroke is quick. Threads can
    share one.

    Args:
        weights: A local copy of dinov2-small, in place of the download.
        device: auto, cpu, cuda, cuda:N or mps.
        precision: auto, fp32 or bf16.
    """

    def __init__(
        self, *, weights: Weights = None, device: str = "auto", precision: str = "auto"
    ) -> None:
        self._loader = EncoderLoader(
            weights=weights, device=device, precision=precision, cache=False
        )
        self._compute, self._lock = Compute.choose(device, precision), threading.RLock()
        self._painted: dict[tuple[object, ...], PaintedPhoto] = {}

    def prepare(self, photo: PhotoSource) -> None:
        """Compute the features of a `photo` now, so that its first stroke need not wait."""
        with self._lock:
            features, _ = self._read(load_photo(photo)), self._reader.sky
        features.blocks()

    def teach(
        self,
        painted: Iterable[tuple[PhotoSource, Sequence[Mark]]],
        labels: Sequence[Label] = (),
        undamaged: Collection[str] = (),
    ) -> DamageModel:
        """Learn from all the marks so far. The same marks give the same model.

        A class whose strokes mostly follow thin lines is outlined to the pixel, and the others are
        mapped as areas. The map of a painted photo also follows its own strokes.

        Args:
            painted: Each photo with its marks. A mark is a `Stroke`, or a label id and a `Region`
                that is all of that class. Later marks cover earlier ones.
            labels: Names and families for the ids. A `background` label is not assessed.
            undamaged: The ids that are no damage, if their names do not show it.
        """
        painted = [(source, tuple(marks)) for source, marks in painted if marks]
        ids = list(dict.fromkeys(label_of(mark) for _, marks in painted for mark in marks))
        if len(ids) >= UNLABELLED:
            raise ModelError(f"a map has fewer than {UNLABELLED} classes, not {len(ids)}")
        with self._lock:
            keyed = [self._take_examples(load_photo(x), marks, ids) for x, marks in painted]
            self._painted = dict(keyed)
            photos = list(self._painted.values())
        if len({index for photo in photos for index in photo.classes}) < 2:
            raise ModelError("teaching needs strokes of two classes, such as damage and sound wall")
        classes, families = name_classes(ids, labels)
        sound = [x for x in ids if x in undamaged] or undamaged_classes(classes)
        damages = {n: x for n, x in enumerate(classes) if x.id not in sound and not x.background}
        mapper = fit_painted(self._reader, photos, len(ids), damages, self._settings)
        digest = hashlib.sha256(repr([key[0] for key, _ in keyed]).encode())
        for array in (*mapper.areas.to_arrays().values(), *mapper.lines.to_arrays().values()):
            digest.update(array.tobytes())
        card = ModelCard(
            task=TASK,
            classes=classes,
            families=families,
            thresholds={"undamaged": sound, "marks": digest.hexdigest()},
            scores={},
            training={"backbone": _BACKBONE, "photos": len(photos)},
            data_fingerprint=digest.hexdigest(),
            seed=0,
            versions=ModelCard.versions_of(["heritage-damage", "torch"]),
        )
        return DamageModel.of(card, mapper, self._backbone)

    def to_record(self, model: DamageModel) -> Record:
        """Give a taught `model` as JSON values and named arrays, without its backbone."""
        details, arrays = model.mapper.to_record()
        return {"card": msgspec.to_builtins(model.card), "mapper": details}, arrays

    def from_record(self, details: Mapping[str, Any], arrays: Arrays) -> DamageModel:
        """Rebuild a model from the `details` and `arrays` that `to_record` gave."""
        network = under("network", arrays)
        with self._lock:
            reader = self._reader
        # A model from another release has its own crack network, and so its own features.
        if not all(
            np.array_equal(x, network[name]) for name, x in reader.runner.to_arrays().items()
        ):
            reader = FeatureReader(reader.tokens, BlockRunner.from_arrays(network, self._compute))
        mapper = PaintedMapper.from_record(details["mapper"], arrays, reader)
        return DamageModel.of(msgspec.convert(details["card"], ModelCard), mapper, self._backbone)

    def _take_examples(
        self, photo: Photo, marks: tuple[Mark, ...], ids: Sequence[str]
    ) -> tuple[tuple[object, ...], PaintedPhoto]:
        """Return a key and the examples of a painted `photo`, from the last round if unchanged."""
        key = photo.digest, marks, tuple(ids.index(label_of(mark)) for mark in marks)
        if key in self._painted:
            return key, self._painted[key]
        features = self._read(photo)
        truth = rasterise(marks, ids, photo.frame, features.pixels.shape[1::-1])
        return key, PaintedPhoto.of(features, truth, photo.digest)

    def _read(self, photo: Photo) -> PhotoFeatures:
        """Return the features of a `photo`."""
        return self._reader.read(photo, self._settings.window_in(photo.width, photo.height))

    @cached_property
    def _backbone(self) -> Any:
        """The frozen network that gives tokens."""
        return self._loader.load(_BACKBONE)

    @cached_property
    def _reader(self) -> FeatureReader:
        """The reader of features, which the taught models share."""
        runner = BlockRunner(load_crack_network(), self._compute)
        return FeatureReader(TokenReader(self._backbone), runner, _KEPT_PHOTOS)

    @cached_property
    def _settings(self) -> PaintSettings:
        """The scale of every taught model."""
        return PaintSettings(self._reader.tokens.side, _WINDOWS_ACROSS)
