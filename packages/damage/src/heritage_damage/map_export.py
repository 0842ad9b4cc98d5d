"""A model's map as an ONNX graph: its networks, its heads and its test for unfamiliar tokens."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from heritage_core import SettingsError
from heritage_core.photos import PathLike
from heritage_damage.dense.cracks import CrackMapper
from heritage_damage.dense.mapper import DenseMapper
from heritage_damage.dense.networks import colour_features
from heritage_damage.dense.tokens import project
from heritage_damage.maps.cells import NOT_ASSESSED
from heritage_damage.maps.damage_map import UNFAMILIAR_SHARE
from heritage_damage.model import DamageModel
from heritage_damage.painting.features import pixel_features, resize_grid
from heritage_damage.painting.mapper import PaintedMapper, cell_features, pool_tokens
from heritage_learn import OnnxGraph, resize_like_pillow

_Grids = tuple[Tensor, Tensor, Tensor]
"""Probabilities, classes × rows × columns; where there is sky; and what is unfamiliar."""


def write_map(model: DamageModel, output: PathLike, size: tuple[int, int]) -> Path:
    """Write the map of a `model` to `output`, for photos of about this `size` (width, height).

    The graph gives `probabilities`, rows × columns × classes, and `cells`, which holds each cell's
    class index or -1. Steps that are not tensor operations are left out: smoothing, hysteresis,
    and the classifier's second opinion on the material.
    """
    if min(size) < 1:
        raise SettingsError(f"a map's size is a width and a height in pixels, not {size}")
    mapper, is_background = model.mapper, torch.tensor([x.background for x in model.labels])
    if isinstance(mapper, CrackMapper):
        predict = partial(_predict_cracks, mapper)
    elif isinstance(mapper, PaintedMapper):
        predict = partial(_predict_painted, mapper, size)
    elif isinstance(mapper, DenseMapper):
        predict = partial(_predict_dense, mapper, size)
    else:
        raise SettingsError("this model maps with its classifier; export that, with no map size")

    def run(picture: Tensor) -> tuple[Tensor, Tensor]:
        probabilities, is_sky, is_unfamiliar = predict(picture)
        best, is_unfamiliar = probabilities.argmax(0), is_unfamiliar & ~is_sky
        is_assessed = ~(is_sky | is_unfamiliar | is_background[best])
        unfamiliar = is_unfamiliar.float().sum()
        is_known = unfamiliar <= UNFAMILIAR_SHARE * (unfamiliar + is_assessed.float().sum())
        return probabilities.permute(1, 2, 0), torch.where(
            is_assessed & is_known, best, NOT_ASSESSED
        )

    graph = OnnxGraph()
    with torch.no_grad():  # This also builds the networks, which must not happen in a trace.
        expected = run(torch.tensor(graph.picture.example))[0].numpy()

    def agrees(found: Mapping[str, Any]) -> bool:
        return bool(np.abs(found["probabilities"] - expected).mean() < 0.01)

    outputs = dict(zip(("probabilities", "cells"), graph.trace(run, graph.picture), strict=True))
    details = {"model": model.fingerprint, "undamaged": model.undamaged}
    return graph.save(output, model.labels, outputs, agrees, **details)


def _predict_cracks(mapper: CrackMapper, picture: Tensor) -> _Grids:
    """Run the starter on a `picture` at its own size."""
    height, width = picture.shape[:2]
    padding = 0, -width % 32, 0, -height % 32
    image = functional.pad(picture.permute(2, 0, 1)[None] / 255, padding, "replicate")
    crack = mapper.runner.network(image)[0][0, 0].narrow(0, 0, height).narrow(1, 0, width).sigmoid()
    nothing = torch.zeros_like(crack, dtype=torch.bool)
    return torch.stack([crack, 1 - crack]), nothing, nothing


def _predict_painted(mapper: PaintedMapper, size: tuple[int, int], picture: Tensor) -> _Grids:
    """Run the area head and the line head on a `picture`, resized as a photo of `size` would be."""
    reader, lines = mapper.reader, list(mapper.settings.lines)
    pixels = _resize(picture, size, mapper.settings.window_in(*size), reader.tokens.side)
    raw, shape = reader.tokens.trace(pixels), pixels.shape[:2]
    tokens, pooled = project(raw, mapper.projection), pool_tokens(raw, reader.tokens.per_window)
    inputs = cell_features(tokens, colour_features(pixels, reader.cell))
    areas = mapper.areas.probabilities(inputs.flatten(1).T).T.unflatten(1, inputs.shape[1:])
    probabilities = resize_grid(areas, shape)
    if lines:
        image = pixels.permute(2, 0, 1) / 255
        block = pixel_features(image, *(x[0] for x in reader.runner.network(image[None])))
        ys, xs = ((torch.arange(length) + 0.5) / length for length in shape)
        outlined = mapper.line_probabilities(block, tokens, xs, ys)
        places = torch.eye(len(areas))[lines]
        probabilities = probabilities * outlined[-1] + (
            outlined[:-1].movedim(0, 2) @ places
        ).movedim(2, 0)
    distances = mapper.detector.distances(pooled.flatten(0, 1)).view(1, *pooled.shape[:2])
    is_unfamiliar = resize_grid(distances, shape)[0] > mapper.settings.limit
    return probabilities[:-1], probabilities.argmax(0) == len(areas) - 1, is_unfamiliar


def _predict_dense(mapper: DenseMapper, size: tuple[int, int], picture: Tensor) -> _Grids:
    """Run the dense head on a `picture`, resized as a photo of `size` would be."""
    pixels = _resize(picture, size, mapper.settings.window_in(*size), mapper.reader.side)
    tokens = project(mapper.reader.trace(pixels), mapper.projection)
    probabilities, is_sky, pooled = mapper.predict(tokens, pixels)
    distances = mapper.detector.distances(pooled.flatten(0, 1)).view(is_sky.shape)
    grids = torch.stack([is_sky.float(), distances])[None]
    sky, distances = functional.interpolate(grids, probabilities.shape[:2])[0]
    probabilities = probabilities.float().permute(2, 0, 1)
    limits = torch.tensor(mapper.settings.limits)[probabilities.argmax(0)]
    return probabilities, sky > 0, distances > limits


def _resize(picture: Tensor, size: tuple[int, int], window: float, side: int) -> Tensor:
    """Resize a `picture` to the windows of `side` px that a photo of `size` has."""
    width, height = (max(round(length / window), 1) * side for length in size)
    return resize_like_pillow(picture, height, width, Image.Resampling.BICUBIC)[0].permute(1, 2, 0)
