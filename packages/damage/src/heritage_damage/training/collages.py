"""Learning a class for each token from collages of pictures that have one class each."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice, product
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional

from heritage_core import Pixels, Sample
from heritage_core.runtime import progress
from heritage_core.trust import Head, OodDetector
from heritage_damage.classifier import Classifier
from heritage_damage.dense.mapper import DenseMapper, MapperSettings
from heritage_damage.dense.networks import AreaHead, colour_features, weighted_mean
from heritage_damage.dense.skies import draw_skies
from heritage_damage.dense.tokens import TokenReader, fit_projection, project
from heritage_damage.settings import TrainingSettings
from heritage_eval.trust import fit_scaling
from heritage_learn.networks import optimise

_SKY = -1
"""Stands in for a sample's index where a collage shows sky."""
_WINDOWS_ACROSS, _ALIGNED_SHARE, _SKY_SHARE, _VAL_SHARE = 3, 0.2, 0.07, 0.12
_ZOOM, _BRIGHTNESS, _TINT = 0.15, 0.1, 0.025
_COLOUR_JITTER = torch.tensor([0.3, 0.2, 0.2, 0.2, 0.1, 0.1, 0.1, 0.1])[:, None, None]
_PICTURES_PER_COLLAGE = 5
"""A collage holds about 15 pictures, so each picture is seen in about three."""
_EPOCHS, _MIN_STEPS, _QUERIES = 8, 300, 160
_OOD_REFERENCES, _OOD_QUANTILE = 8000, 0.97
_PCA_WIDTH, _PCA_COLLAGES = 192, 22


class _Collage(NamedTuple):
    """A collage's projected `tokens`, its `colours`, and each token's sample index, `sources`."""

    tokens: Tensor
    colours: Tensor
    sources: Tensor


def fit_on_collages(
    classifier: Classifier,
    reader: TokenReader,
    samples: Sequence[Sample],
    settings: TrainingSettings,
    show_progress: bool,
) -> tuple[DenseMapper, float | None]:
    """Train an `AreaHead` on pictures laid side by side, so that it learns where a surface ends.

    Returns:
        The mapper, with its temperature and its out-of-distribution thresholds, and the share of
        val's tokens that it gets right, if there are any.
    """
    ids, seed = [label.id for label in classifier.head.labels], settings.seed
    labels = torch.tensor([*(ids.index(sample.label or "") for sample in samples), _SKY])
    random, is_val = np.random.default_rng(seed), np.array([x.split == "val" for x in samples])
    count = min(settings.collages, max(int((~is_val).sum()) // _PICTURES_PER_COLLAGE, 12))
    drawn = list(islice(_collages(samples, np.flatnonzero(~is_val), reader.side, random), count))
    if is_val.any():
        val_collages = _collages(samples, np.flatnonzero(is_val), reader.side, random)
        drawn += islice(val_collages, round(count * _VAL_SHARE + 1))
    projection, collages = _read_collages(reader, drawn, show_progress)

    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        head = AreaHead(len(collages[0].tokens), len(ids), reader.per_window)
        optimise(
            head.parameters(),
            lambda step: _loss(head, collages[step % count], labels),
            max(_EPOCHS * count, _MIN_STEPS),
            rate=4e-3,
            weight_decay=0.1,
            show_progress=show_progress,
        )
        per_collage = _OOD_REFERENCES // len(collages) + 1
        parts = [_predict_walls(head.eval(), collage, per_collage) for collage in collages]
    pooled, logits, sources = (torch.cat(x).numpy() for x in zip(*parts, strict=True))
    truth, groups = labels.numpy()[sources], [samples[index].group for index in sources]

    # A token's distance is to other groups' tokens, as that of a new wall will be.
    detector = OodDetector.of(pooled, truth, groups, seed=seed)
    distances = detector.distances(pooled, groups)
    by_class = (distances[truth == number] for number in range(len(ids)))
    limits = [float(np.quantile(x if len(x) else distances, _OOD_QUANTILE)) for x in by_class]
    sharpness, accuracy = 1.0, None
    if (held_out := is_val[sources]).any():
        sharpness = float(fit_scaling(logits[held_out].astype(float), truth[held_out]).factor)
        accuracy = float((logits.argmax(1) == truth)[held_out].mean())
    fitted = MapperSettings(False, classifier.training_side, sharpness, limits)
    weights = {name: tensor.contiguous().numpy() for name, tensor in head.state_dict().items()}
    return DenseMapper(classifier, reader, projection, weights, detector, fitted), accuracy


def _read_collages(
    reader: TokenReader, drawn: Sequence[tuple[Pixels, NDArray[np.intp]]], show_progress: bool
) -> tuple[Head, list[_Collage]]:
    """Fit a PCA to the first collages' tokens, and return it with the features of all `drawn`.

    Only projected tokens are kept, in half precision, so that a training set fits in memory.
    """
    grids = (reader.read(x).half() for x, _ in progress(drawn, unit="collage", show=show_progress))
    first = list(islice(grids, _PCA_COLLAGES))
    projection, cell = fit_projection(first, _PCA_WIDTH), reader.cell
    return projection, [
        _Collage(
            project(grid, projection).half(),
            colour_features(torch.tensor(pixels), cell),
            torch.tensor(sources[cell // 2 :: cell, cell // 2 :: cell]).flatten(),
        )
        for grid, (pixels, sources) in zip(chain(first, grids), drawn, strict=True)
    ]


def _loss(head: AreaHead, collage: _Collage, labels: Tensor) -> Tensor:
    """Add the losses of class, of sky, and of attention, on random tokens of a `collage`.

    A token should attend to the nearby tokens of the picture that it came from, and no others.
    `labels` gives each sample's class index.
    """
    tokens, colours, sources = collage
    queries = torch.randperm(len(sources))[:_QUERIES]
    colours = colours + torch.randn_like(_COLOUR_JITTER) * _COLOUR_JITTER
    logits, log_attention = head(tokens.float(), colours, queries)
    truth, positions = labels[sources[queries]], head.positions(*colours.shape[1:])
    target = -torch.cdist(positions[queries], positions).square().clamp(max=30)
    target = target.masked_fill(sources[queries, None] != sources, -torch.inf).softmax(1)
    class_loss = functional.cross_entropy(
        logits[:, :-1], truth, ignore_index=_SKY, reduction="none", label_smoothing=0.05
    )
    sky_loss = functional.binary_cross_entropy_with_logits(logits[:, -1], (truth == _SKY).float())
    loss: Tensor = class_loss.mean() + sky_loss - (target * log_attention).sum(1).mean()
    return loss


@torch.no_grad()
def _predict_walls(head: AreaHead, collage: _Collage, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Give the pooled token, class logits and sample index of `count` random tokens of wall."""
    walls, tokens = (collage.sources != _SKY).nonzero()[:, 0], collage.tokens.float()
    queries = walls[torch.randperm(len(walls))[:count]]
    logits, log_attention = head(tokens, collage.colours, queries)
    pooled = weighted_mean(log_attention, tokens.flatten(1).T)
    return pooled, logits[:, :-1], collage.sources[queries]


def _collages(
    samples: Sequence[Sample], indices: NDArray[np.intp], side: int, random: np.random.Generator
) -> Iterator[tuple[Pixels, NDArray[np.intp]]]:
    """Yield endless collages of the `samples` at `indices`, with each pixel's sample index.

    Every sample is used once before any is used again. It is resized to about one window of `side`
    pixels, and most collages are not aligned with their windows.
    """
    size, skies, queue = _WINDOWS_ACROSS * side, draw_skies(48), list[int]()

    @cache
    def load(index: int) -> Pixels:
        picture = Image.fromarray(samples[index].load().pixels)
        picture.thumbnail((2 * side, 2 * side))
        return np.asarray(picture)

    def spans(is_aligned: bool) -> list[tuple[int, int]]:
        step = side if is_aligned else round(side * np.exp(random.uniform(-_ZOOM, _ZOOM)))
        first = 0 if is_aligned else -int(random.integers(step))
        return [(start, step) for start in range(first, size, step)]

    while True:
        canvas, sources = Image.new("RGB", (size, size)), np.empty((size, size), np.intp)
        is_aligned = random.random() < _ALIGNED_SHARE
        for (y, height), (x, width) in product(spans(is_aligned), spans(is_aligned)):
            queue = queue or random.permutation(indices).tolist()
            index = _SKY if random.random() < _SKY_SHARE else queue.pop()
            pixels = skies[random.integers(len(skies))] if index == _SKY else load(index)
            picture = Image.fromarray(pixels[:, :: random.choice([1, -1])]).resize((width, height))
            if index != _SKY:
                # Colour jitter keeps a few walls' colours from standing for their damage.
                gains = np.exp(random.normal(0, _BRIGHTNESS) + random.normal(0, _TINT, (3, 1)))
                table = (np.arange(256) * gains).clip(0, 255).astype(int)
                picture = picture.point(table.ravel().tolist())
            canvas.paste(picture, (x, y))
            sources[max(y, 0) : y + height, max(x, 0) : x + width] = index
        yield np.asarray(canvas), sources
