"""The dense model as stages of an ONNX graph.

The networks, the scoring and the decoding are the functions that serve Python. This file gives them
tensors in place of photos, regions and findings.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

import torch
from PIL import Image
from torch import Tensor
from torchvision.ops import roi_align

from heritage_core import Kind
from heritage_core.arrays import unit_vectors
from heritage_core.trust import Gate
from heritage_learn import OnnxGraph, resize_like_pillow
from heritage_motif.decoding import floors_for
from heritage_motif.dense.box_regression import PIXELS_PER_CELL
from heritage_motif.dense.candidates import Candidates
from heritage_motif.dense.detector import CROPS
from heritage_motif.dense.features import DEPTHS, FeatureExtractor, FeatureMaps, blend
from heritage_motif.dense.motifs import DenseMotifs
from heritage_motif.dense.photo_features import PhotoFeatures
from heritage_motif.dense.refinement import vote
from heritage_motif.dense.vectors import FRAME, NO_PROPOSALS
from heritage_motif.region_features import RegionFeatures
from heritage_motif.settings import MotifSettings


def add_detector(graph: OnnxGraph, dense: DenseMotifs, settings: MotifSettings) -> list[Any]:
    """Add a `dense` model with one trained detector to a `graph`.

    Returns:
        The kept findings, best first: their boxes, and their three arrays from `Gate.decide`.
    """
    features = dense.features
    dino, siglip = (x.new_network().eval() for x in (features.dino, features.siglip))
    [pixels] = graph.trace(partial(_dino_batch, features), graph.picture)
    # With its own `int`, transformers would fix the position embeddings at the test picture's size.
    with mock.patch(f"{type(dino).__module__}.torch_int", torch.sym_int, create=True):
        [patches] = graph.trace(lambda x: features.dino.patch_features(dino, x, DEPTHS)[0], pixels)
    inputs = [graph.picture, patches]
    if features.tiles:
        [tiles] = graph.trace(partial(_siglip_batch, features), graph.picture)
        [tokens] = graph.trace(
            lambda x: siglip(x, interpolate_pos_encoding=True).last_hidden_state, tiles
        )
        inputs += graph.trace(partial(_token_map, features), graph.picture, tokens)
    mean_embedding = dense.projection.mean_look.numpy()

    def find(picture: Tensor, patches: Any, tokens: Any = None) -> list[Tensor]:
        grid, tokens = dense.projection(FeatureMaps(patches, tokens))
        height, width = (cells * PIXELS_PER_CELL for cells in grid.shape[:2])
        small = resize_like_pillow(picture, height, width, Image.Resampling.BILINEAR)[0]
        maps = PhotoFeatures(grid, small, tokens, NO_PROPOSALS, features.siglip, mean_embedding)
        proposed = dense.candidates(dense.detectors[0], maps)
        return _View(dense, settings, siglip, picture, proposed).find()

    return graph.trace(find, *inputs)


def _size_of(picture: Tensor) -> Tensor:
    """Return a `picture`'s width and height."""
    return torch.tensor([picture.shape[1], picture.shape[0]]).double()


def _as_sizes(numbers: Tensor) -> list[int]:
    """Turn positive whole `numbers` into sizes that the exporter leaves free."""
    sizes: list[int] = numbers.long().tolist()
    for size in sizes:
        torch._check(size >= 1)
    return sizes


def _dino_batch(features: FeatureExtractor, picture: Tensor) -> Tensor:
    """Resize and normalise a `picture` for DINOv2, keeping its aspect ratio."""
    size, patch = _size_of(picture), features.dino.patch_size
    along = features.layout(size)[0]
    width, height = _as_sizes((size * along / size.amax(0)).round().clamp(min=1))
    pixels = resize_like_pillow(picture, height * patch, width * patch, Image.Resampling.BICUBIC)
    return features.dino.normalise(pixels / 255)


def _siglip_batch(features: FeatureExtractor, picture: Tensor) -> Tensor:
    """Return SigLIP's batch for a `picture`: all of it, and then its tiles, row by row."""
    side, resample = features.siglip.preprocessing.size, features.siglip.preprocessing.resample
    rows, columns = _as_sizes(features.layout(_size_of(picture))[1:])
    whole = resize_like_pillow(picture, side, side, resample)
    tiles = resize_like_pillow(picture, rows * side, columns * side, resample)
    tiles = tiles.reshape(3, rows, side, columns, side).permute(1, 3, 0, 2, 4).flatten(0, 1)
    return features.siglip.normalise(torch.cat([whole, tiles]) / 255)


def _token_map(features: FeatureExtractor, picture: Tensor, tokens: Tensor) -> Tensor:
    """Lay SigLIP's `tokens` of a `picture` and of its tiles out as one map."""
    rows, columns = _as_sizes(features.layout(_size_of(picture))[1:])
    side = round(int(tokens.shape[1]) ** 0.5)
    tiles = tokens[1:].reshape(rows, columns, side, side, -1).transpose(1, 2)
    mixed: Tensor = blend(tokens[0].reshape(side, side, -1), tiles.flatten(2, 3).flatten(0, 1))
    return mixed


@dataclass(frozen=True)
class _View:
    """A `picture` and what was `proposed` in it, to score as `DenseMotifs.examine` does.

    `siglip` is the image network. Boxes are in the picture's pixels.
    """

    dense: DenseMotifs
    settings: MotifSettings
    siglip: Any
    picture: Tensor
    proposed: Candidates

    def find(self) -> list[Tensor]:
        """Return the kept findings' boxes, best first, and their arrays from `Gate.decide`."""
        size, decoder = _size_of(self.picture), self.dense.decoder
        boxes = torch.cat([FRAME * size.repeat(2), self.proposed.in_pixels(size)[0]])
        features = self.describe(boxes)
        found = decoder.candidates(boxes, features, self.settings)
        floors = floors_for(decoder.answers, self.settings)
        indices, scores, outcomes = decoder.gate.decide(
            decoder.predictions(found, features), floors
        )
        is_kept = outcomes >= Gate.ACCEPTED
        is_provable = decoder.can_accept(features.logits[found.rows], indices)
        outcomes = outcomes.where(is_provable, len(Gate.OUTCOMES) - 1)
        found_boxes = boxes[found.rows]
        if self.dense.zooms:
            logits = features.logits.T[indices.clamp(max=decoder.stored - 1)]
            voted, is_new = vote(found_boxes, boxes, logits)
            is_component = torch.tensor([x.kind is Kind.COMPONENT for x in decoder.answers])
            found_boxes = voted.where((is_new & is_component[indices])[:, None], found_boxes)
        order = scores.argsort(descending=True)
        kept = order[is_kept[order]]
        return [column[kept] for column in (found_boxes.float(), indices, scores, outcomes)]

    def describe(self, boxes: Tensor) -> RegionFeatures:
        """Return the features and logits of some `boxes`."""
        [detector], maps, located = self.dense.detectors, self.proposed.maps, self.proposed.located
        assert located is not None
        normalised = torch.cat([FRAME, (boxes / _size_of(self.picture).repeat(2)).float()])
        embeddings = unit_vectors(self.siglip.head(maps.mean_tokens(normalised)[:, None]))
        scored: Any = detector.score(
            maps,
            located,
            normalised,
            embeddings,
            lambda rows: self.embed_crops(boxes[rows]),
            self.dense.crop_count,
        )
        return self.dense.widened(detector, RegionFeatures(embeddings[1:], *scored))

    def embed_crops(self, boxes: Tensor) -> Tensor:
        """Cut out some `boxes` with their context, and embed them with SigLIP."""
        encoder = self.dense.features.siglip
        margins = CROPS.context * (boxes[:, 2:] - boxes[:, :2]).amin(1, keepdim=True)
        starts = (boxes[:, :2] - margins).floor().clamp(min=0)
        stops = (boxes[:, 2:] + margins).ceil().minimum(_size_of(self.picture))
        regions = torch.cat([torch.zeros_like(margins), starts, stops], 1).float()
        pixels = self.picture.permute(2, 0, 1)[None] / 255
        crops = roi_align(pixels, regions, encoder.preprocessing.size, aligned=True)
        torch._check(crops.shape[0] >= 2)
        return encoder.features(self.siglip, encoder.normalise(crops))
