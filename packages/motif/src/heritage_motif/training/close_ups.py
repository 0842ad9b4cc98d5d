"""Close-ups cut from labelled photos, for a survey holds many and a training set may hold few."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from heritage_core import Annotation, Box, Photo, Region, Sample, box_containment

_LEAST_SIDE, _LARGEST_SHARE = 160, 0.45
_MOSTLY = 0.6

Role = Literal["whole", "close-up", "extra"]


@dataclass(frozen=True, eq=False)
class TrainingPicture:
    """The `photo` of a `sample`, or a close-up cut from it, with its true `boxes` and `proposals`.

    `possible` has the labels that it may show without a box.
    """

    sample: Sample
    role: Role
    photo: Photo
    boxes: Sequence[Annotation]
    proposals: Sequence[Region]
    possible: Collection[str]


def training_pictures(
    samples: Sequence[Sample],
    extra: Sequence[Sample],
    proposals: Mapping[str, Sequence[Region]],
    seed: int = 0,
) -> Iterator[TrainingPicture]:
    """Yield each of the `samples` and a random close-up of it, and then the `extra` ones whole."""
    counts = Counter(label for sample in samples for label in set(sample.labels))
    for number, sample in enumerate([*samples, *extra]):
        role: Role = "whole" if number < len(samples) else "extra"
        regions = proposals.get(sample.name, ())
        whole = TrainingPicture(
            sample, role, sample.load(), sample.annotations, regions, sample.possible
        )
        yield whole
        random = np.random.default_rng([seed, number])
        if role == "whole" and (window := choose_window(whole.photo, whole.boxes, counts, random)):
            photo, boxes, inside, cut_off = cut_window(whole.photo, whole.boxes, regions, window)
            possible = {*sample.possible, *cut_off}
            yield TrainingPicture(sample, "close-up", photo, boxes, inside, possible)


def choose_window(
    photo: Photo, boxes: Sequence[Annotation], counts: Counter[str], random: np.random.Generator
) -> Box | None:
    """Sample a window around one box, most likely a large one of a rare label, if any suits."""
    windows, chances = [], []
    for annotation in boxes:
        box = annotation.box
        width, height = np.maximum([box.width, box.height], 0.6 * max(box.width, box.height))
        room = np.array([width, height]) * random.uniform(1.15, 2.2) - [box.width, box.height]
        x, y = box[:2] - room * random.uniform(0.2, 0.8, 2)
        window = Box.from_xywh(x, y, *np.add(room, [box.width, box.height]))
        window = Box(*window.clipped(photo.width, photo.height).pixel_bounds())
        is_sharp = min(window.width, window.height) >= _LEAST_SIDE
        if is_sharp and window.area <= _LARGEST_SHARE * photo.frame.area:
            windows.append(window)
            chances.append(box.area**0.25 / counts[annotation.label] ** 0.7)
    return (
        windows[random.choice(len(windows), p=np.divide(chances, sum(chances)))]
        if windows
        else None
    )


def cut_window(
    photo: Photo, boxes: Sequence[Annotation], regions: Sequence[Region], window: Box
) -> tuple[Photo, list[Annotation], list[Region], set[str]]:
    """Return the close-up, its true boxes, its proposals, and the labels mostly cut off."""

    def moved(box: Box) -> Box:
        return box.shifted(-window.x1, -window.y1).clipped(window.width, window.height)

    kept, cut_off = [], set()
    for a, share in zip(
        boxes, box_containment([a.box for a in boxes], [window])[:, 0], strict=True
    ):
        is_large = moved(a.box).area >= (0.02 if a.crowd else 0.2) * window.area
        if share >= _MOSTLY or is_large:
            kept.append(replace(a, box=moved(a.box)))
        elif share > 0:
            cut_off.add(a.label)
    inside = [
        Region(moved(r.box), r.mask and replace(r.mask, box=moved(r.box)), r.score)
        for r in regions
        if moved(r.box).area >= 0.1 * r.box.area
    ]
    return Photo(np.ascontiguousarray(photo.crop(window)), photo.name), kept, inside, cut_off
