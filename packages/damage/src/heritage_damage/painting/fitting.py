"""Fitting the area head and the line head to painted photos, in under a second."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from heritage_core import Label, ModelError
from heritage_core.trust import Head, OodDetector, Standardiser
from heritage_damage.dense.tokens import fit_projection, project
from heritage_damage.outlines.pixel_scores import UNLABELLED
from heritage_damage.painting.examples import PaintedPhoto, PixelSample
from heritage_damage.painting.features import FeatureReader, sample_grid
from heritage_damage.painting.mapper import (
    LINE_TOKEN_WIDTH,
    PaintedMapper,
    PaintSettings,
    pool_tokens,
)
from heritage_damage.vocabulary import is_crack_name
from heritage_learn.networks import optimise

_TOKEN_WIDTH, _HIDDEN, _BATCH, _NOISE = 48, 16, 96, 0.3
_TOKEN_NOISE = 3.0
_CRACK_EVIDENCE, _LINE_EVIDENCE = 0.35, 0.6
_STEPS, _STEPS_FOR_MASKS = 150, 1000
_MAX_REFERENCES, _MIN_GROUPS, _OOD_MARGIN = 2000, 8, 1.1

_Key = tuple[int, str]
"""Names a group of examples by its target and by where its examples come from."""


def fit_painted(
    reader: FeatureReader,
    photos: Sequence[PaintedPhoto],
    classes: int,
    damages: Mapping[int, Label],
    settings: PaintSettings,
) -> PaintedMapper:
    """Fit a mapper to painted `photos`, whose features the `reader` gave.

    Of its `classes`, the `damages`, by index, may be lines: all of them with whole masks,
    and otherwise those whose marks mostly follow lines. `settings` gives the scale.
    """
    lines = tuple(
        n for n, x in damages.items() if settings.has_whole_masks or _is_line(n, x, photos)
    )
    projection = fit_projection([photo.tokens for photo in photos], _TOKEN_WIDTH)
    area_groups, line_groups = (
        defaultdict[_Key, list[Tensor]](list),
        defaultdict[_Key, list[Tensor]](list),
    )
    for photo in photos:
        tokens = project(photo.tokens, projection)
        line_groups[len(lines), "rest"].append(_line_inputs(tokens, photo.rest))
        for index, painted in photo.classes.items():
            if index in lines:
                line_groups[lines.index(index), "core"].append(_line_inputs(tokens, painted.core))
                line_groups[len(lines), "flanks"].append(_line_inputs(tokens, painted.flanks))
            else:
                line_groups[len(lines), "areas"].append(_line_inputs(tokens, painted.inside))
                inputs = _area_inputs(tokens, photo.colours, painted.inside.points)
                area_groups[index, "areas"].append(inputs)
    if not area_groups:
        raise ModelError("only lines are painted; paint some of the wall around them too")
    points = torch.rand(500, 2, generator=torch.Generator().manual_seed(0))
    sky = project(reader.sky.tokens, projection)
    area_groups[classes, "sky"].append(_area_inputs(sky, reader.sky.colours, points))

    detector, limit = _fit_detector(photos, reader.tokens.per_window)
    steps = _STEPS_FOR_MASKS if settings.has_whole_masks else _STEPS
    return PaintedMapper(
        reader,
        projection,
        _fit_head(area_groups, [classes + 1], _STEPS, slice(len(sky))),
        _fit_head(line_groups, [_HIDDEN, len(lines) + 1], steps, slice(-LINE_TOKEN_WIDTH, None))
        if lines
        else Head(()),
        detector,
        {x.group: np.where(np.isin(x.seeds, lines), UNLABELLED, x.seeds) for x in photos},
        replace(settings, lines=lines, limit=limit or settings.limit),
    )


def _is_line(index: int, label: Label, photos: Sequence[PaintedPhoto]) -> bool:
    """Whether the marks of the class at `index` follow lines. A crack's `label` counts too."""
    painted = (photo.classes[index] for photo in photos if index in photo.classes)
    evidence = [score for marks in painted for score in marks.evidence]
    needed = _CRACK_EVIDENCE if is_crack_name(label.id, label.family) else _LINE_EVIDENCE
    # The mean is shrunk, since one stroke over an area can follow a line by chance.
    return sum(evidence) / (len(evidence) + 0.5) >= needed


def _line_inputs(tokens: Tensor, sample: PixelSample) -> Tensor:
    """Join a `sample`'s features to the projected `tokens` at its points."""
    return torch.cat([sample.features, sample_grid(tokens[:LINE_TOKEN_WIDTH], sample.points)], 1)


def _area_inputs(tokens: Tensor, colours: Tensor, points: Tensor) -> Tensor:
    """Join the projected `tokens` and the `colours` at some `points`."""
    return torch.cat([sample_grid(grid, points) for grid in (tokens, colours)], 1)


def _fit_detector(
    photos: Sequence[PaintedPhoto], per_window: int
) -> tuple[OodDetector, float | None]:
    """Keep pooled tokens of the `photos` as references, and choose the threshold on held-out ones.

    With too few groups of photos to hold one out, the threshold is None.
    """
    pooled = [pool_tokens(photo.tokens, per_window).flatten(0, 1).numpy() for photo in photos]
    groups = np.repeat([photo.group for photo in photos], [len(x) for x in pooled])
    kept = np.random.default_rng(0).permutation(len(groups))[:_MAX_REFERENCES]
    vectors, names = np.concatenate(pooled)[kept], groups[kept].tolist()
    detector = OodDetector.of(vectors, np.zeros(len(kept), np.intp), names)
    if len(set(names)) < _MIN_GROUPS:
        return detector, None
    return detector, _OOD_MARGIN * float(np.quantile(detector.distances(vectors, names), 0.97))


def _fit_head(
    groups: Mapping[_Key, Sequence[Tensor]],
    widths: Sequence[int],
    steps: int,
    token_inputs: slice,
) -> Head:
    """Train dense layers of these `widths`, on batches that hold equally many of each group.

    Noise on the inputs keeps the head from leaning on one feature. The `token_inputs` get more,
    since the few tokens under a stroke also encode their place. An output that is no group's
    target is never predicted.
    """
    random = torch.Generator().manual_seed(0)
    joined = {key: torch.cat(list(parts)) for key, parts in groups.items()}
    joined = {key: vectors for key, vectors in joined.items() if len(vectors)}
    targets = torch.tensor([target for target, _ in joined]).repeat_interleave(_BATCH)

    def draw_batch() -> Tensor:
        rows = (x[torch.randint(len(x), (_BATCH,), generator=random)] for x in joined.values())
        return torch.cat(list(rows))

    standardiser = Standardiser.of(torch.cat([draw_batch() for _ in range(8)]).numpy())
    noise = torch.full(standardiser.mean.shape, _NOISE)
    noise[token_inputs] = _TOKEN_NOISE
    layers = [
        (torch.randn(inputs, outputs, generator=random) * 0.1, torch.zeros(outputs))
        for inputs, outputs in pairwise([len(standardiser.mean), *widths])
    ]
    layers[-1][1].fill_(-30).index_fill_(0, targets, 0)

    def loss(_: int) -> Tensor:
        x = standardiser(draw_batch())
        x = x + noise * torch.randn(x.shape, generator=random)
        for number, (weights, bias) in enumerate(layers):
            x = (x.relu() if number else x) @ weights + bias
        return functional.cross_entropy(x, targets)

    parameters = [x.requires_grad_() for layer in layers for x in layer]
    optimise(parameters, loss, steps, rate=0.03, weight_decay=0.1)
    arrays = tuple((weights.detach().numpy(), bias.detach().numpy()) for weights, bias in layers)
    return Head(arrays).after(standardiser)
