"""Learning from photos with masks, whole or partly labelled, as from very many strokes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from heritage_core import DatasetError, Label, Photo, Pixels, Sample
from heritage_core.runtime import progress
from heritage_damage.dense.blocks import BlockRunner
from heritage_damage.dense.tokens import TokenReader
from heritage_damage.dense.windows import (
    OUTLINE_WINDOWS_ACROSS,
    cut,
    outline_window,
    resize_to_windows,
)
from heritage_damage.maps.cells import resize_cells
from heritage_damage.outlines.pixel_scores import UNLABELLED, PixelScore, score_masks, true_classes
from heritage_damage.painting.examples import PaintedPhoto
from heritage_damage.painting.features import FeatureReader
from heritage_damage.painting.fitting import fit_painted
from heritage_damage.painting.mapper import PaintedMapper, PaintSettings
from heritage_damage.starters.network import CrackNetwork, load_crack_network
from heritage_encoders.runtime import Compute
from heritage_learn.networks import optimise

_MAX_WINDOWS, _HEAD_WINDOWS, _MAX_SCORED = 1200, 200, 30
_DAMAGED_ODDS = 10
"""A window with damage is this many times as likely to be sampled as one without."""
_WHOLE_SHARE = 0.5
"""Masks that label less than this share of the pixels are taken for strokes."""
_BATCH, _STEPS_PER_WINDOW, _MIN_STEPS, _MAX_STEPS = 8, 2, 40, 1200


class _Window(NamedTuple):
    """A square of a photo: its `pixels`, each pixel's class index in `truth`, and its `group`."""

    pixels: Pixels
    truth: NDArray[np.uint8]
    group: str


def fit_on_masks(
    tokens: TokenReader,
    compute: Compute,
    samples: Sequence[Sample],
    labels: Sequence[Label],
    side: int,
    seed: int,
    show_progress: bool,
) -> tuple[PaintedMapper, dict[str, list[PixelScore]]]:
    """Fit a mapper to the masks of train. Whole masks also fine-tune the crack network.

    Args:
        tokens: Gives the backbone's tokens.
        compute: Where the crack network runs.
        samples: The training and validation samples.
        labels: The classes. The last is what is not outlined.
        side: The usual short side of the photos.
        seed: The random seed for sampling windows and batches.
        show_progress: Show bars on standard error.

    Returns:
        The mapper, and each damage's tolerant and strict score on val, if there is one.
    """
    ids, window = [label.id for label in labels], min(side, tokens.side)
    train = [sample for sample in samples if sample.split != "val"]
    windows = list(_sample_windows(train, ids, window, seed, show_progress))
    counts = np.zeros(UNLABELLED + 1, int)
    for square in windows:
        counts += np.bincount(square.truth.ravel(), minlength=len(counts))
    if not (counts[: len(ids) - 1].any() and counts[len(ids) - 1]):
        raise DatasetError(
            "the photos have too little outlined damage, or too little sound wall, to learn "
            "from; in a mask, damage is white and sound wall black"
        )
    is_whole = bool(counts[UNLABELLED] < (1 - _WHOLE_SHARE) * counts.sum())
    network = load_crack_network()
    if is_whole:
        _fine_tune(network, windows, len(ids) - 1, compute, seed, show_progress)
    # A model stores the weights in half precision, so the heads learn on those.
    runner = BlockRunner.from_arrays(BlockRunner(network, compute).to_arrays(), compute)
    reader = FeatureReader(tokens, runner)

    chosen = windows[:: -(-len(windows) // _HEAD_WINDOWS)]
    photos = [
        PaintedPhoto.of(reader.read(Photo(x.pixels), window), x.truth, x.group, is_whole)
        for x in progress(chosen, unit="window", show=show_progress)
    ]
    settings = PaintSettings(window, OUTLINE_WINDOWS_ACROSS, is_whole)
    mapper = fit_painted(reader, photos, len(ids), dict(enumerate(labels[:-1])), settings)
    mapper = replace(mapper, seeds={})

    def pairs(val: Sequence[Sample]) -> Iterator[tuple[NDArray[np.int32], NDArray[np.uint8]]]:
        for sample in val:
            truth, cells = true_classes(sample, ids), mapper.map(sample.load(), labels, None).cells
            yield resize_cells(cells, (truth.shape[1], len(truth))), truth

    val = [sample for sample in samples if sample.split == "val"][:_MAX_SCORED]
    return mapper, score_masks(pairs(val), dict(enumerate(ids[:-1]))) if val else {}


def _fine_tune(
    network: CrackNetwork,
    windows: Sequence[_Window],
    damages: int,
    compute: Compute,
    seed: int,
    show_progress: bool,
) -> None:
    """Tune the `network` to find any of the first `damages` classes, on random turned crops.

    Its loss adds cross-entropy and Dice loss, which makes a thin crack count as much as the wall
    around it. Batch normalisation stays frozen.
    """
    random, device = np.random.default_rng(seed), torch.device(compute.device)
    side = len(windows[0].pixels)
    crop = min(side // 2 * 2, 128)

    def random_crop() -> NDArray[np.uint8]:
        pixels, truth, _ = windows[int(random.integers(len(windows)))]
        # Offsets are drawn beyond the window and clamped, so that its edges are seen often enough.
        y, x = random.integers(-crop // 4, side - crop * 3 // 4 + 1, 2).clip(0, side - crop)
        both: NDArray[np.uint8] = np.dstack([pixels, truth])[y : y + crop, x : x + crop]
        return np.rot90(both[:: random.choice([1, -1])], int(random.integers(4)))

    def loss(_: int) -> Tensor:
        batch = torch.tensor(np.stack([random_crop() for _ in range(_BATCH)]), device=device)
        pixels, truth = batch[..., :3].permute(0, 3, 1, 2) / 255, batch[..., 3]
        gamma, gains = (pixels.new_tensor(random.normal(size=(_BATCH, n, 1, 1))) for n in (1, 3))
        with torch.autocast(device.type, torch.bfloat16, enabled=compute.bf16):
            logits = network(pixels ** (gamma * 0.2).exp() * (1 + gains * 0.08))[0][:, 0].float()
        is_labelled, true = truth != UNLABELLED, (truth < damages).float()
        predicted = logits.sigmoid() * is_labelled
        dice = (2 * (predicted * true).sum() + 1) / (predicted.sum() + true.sum() + 1)
        cross_entropy = functional.binary_cross_entropy_with_logits(
            logits, true, is_labelled.float()
        )
        return torch.sub(cross_entropy, dice)

    steps = int(np.clip(_STEPS_PER_WINDOW * len(windows), _MIN_STEPS, _MAX_STEPS))
    with compute.device_lock():
        parameters = network.to(device).parameters()
        optimise(parameters, loss, steps, rate=5e-4, clip=1, show_progress=show_progress)


def _sample_windows(
    samples: Sequence[Sample], ids: Sequence[str], window: int, seed: int, show_progress: bool
) -> Iterator[_Window]:
    """Randomly sample squares of `window` px that have labels, at the scale of a map."""
    random = np.random.default_rng(seed)
    chosen = [samples[index] for index in random.permutation(len(samples))[:_MAX_WINDOWS]]
    for sample in progress(chosen, show=show_progress):
        photo = sample.load()
        covered = outline_window(photo.width, photo.height, window)
        resized = resize_to_windows(photo.pixels, covered, window)
        truth = resize_cells(true_classes(sample, ids), (resized.shape[1], len(resized)))
        pixels, truths = cut(resized, window), cut(truth.astype(np.uint8), window)
        odds = np.where((truths < len(ids) - 1).any((1, 2)), _DAMAGED_ODDS, 1)
        odds *= (truths != UNLABELLED).any((1, 2))
        count = min(int(np.count_nonzero(odds)), _MAX_WINDOWS // len(chosen))
        for index in random.choice(len(odds), count, False, odds / odds.sum()) if count else ():
            yield _Window(pixels[index].copy(), truths[index].copy(), sample.group)
