"""The proposal network, its box regressor, and the quick model's student."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from heritage_core import Box, box_iou, load_dataset, load_photo
from heritage_encoders import EncoderLoader
from heritage_motif import DenseMotifs, FeatureExtractor, MotifRecognizer
from heritage_motif.dense.box_regression import PIXELS_PER_CELL
from heritage_motif.dense.candidates import Candidates, ProposalNetwork
from heritage_motif.dense.detector import DetectorWeights
from heritage_motif.dense.layout import PATCH_WIDTH, TOKEN_WIDTH
from heritage_motif.dense.photo_features import PhotoFeatures
from heritage_motif.dense.starter_files import PROPOSALS, STARTERS, read_starter
from heritage_motif.dense.vectors import NO_PROPOSALS, normalised

cells, shares = st.integers(1, 12), st.floats(0, 1, width=32)
# A contrast of 0 is a blank photo.
scenes = st.tuples(cells, cells, st.sampled_from([0, 1, 30]), st.integers(0, 99))


@pytest.fixture(scope="module")
def network():
    return ProposalNetwork.from_arrays(read_starter(PROPOSALS)[1])


@pytest.fixture(scope="module")
def locator():
    return DetectorWeights.from_record(*read_starter(next(iter(STARTERS)))).locator


def random_maps(rows, columns, contrast, seed):
    generator = torch.Generator().manual_seed(seed)
    grid = contrast * torch.randn(rows, columns, PATCH_WIDTH + TOKEN_WIDTH, generator=generator)
    noise = torch.randn(3, rows * PIXELS_PER_CELL, columns * PIXELS_PER_CELL, generator=generator)
    picture = (128 + contrast * noise).clamp(0, 255).byte()
    return PhotoFeatures(grid, picture, None, NO_PROPOSALS, None, None)


@given(scenes, st.lists(st.tuples(*[shares] * 4), min_size=1, max_size=4))
def test_a_regressed_box_has_area_and_lies_in_the_frame(network, scene, corners):
    maps, rough = random_maps(*scene), torch.tensor(corners).view(-1, 2, 2).sort(1).values
    boxes, ious = network.regressor.regress(rough.flatten(1), maps.grid, maps.picture)
    assert boxes.shape == (len(corners), 4)
    assert (boxes[:, 2:] > boxes[:, :2]).all()
    assert ((boxes >= 0) & (boxes <= 1)).all()
    assert ((ious >= 0) & (ious <= 1)).all()


@given(scenes, st.tuples(*[st.integers(1, 4000)] * 2), st.booleans())
def test_a_candidate_has_area_and_lies_in_the_photo(network, locator, scene, size, has_locator):
    frame = Box(0, 0, *size)
    found = Candidates.find(random_maps(*scene), locator if has_locator else None, network)
    assert len(found.maps.proposals.boxes) > 0
    for region in found.regions(frame):
        assert 0 <= region.box.x1 < region.box.x2 <= frame.x2
        assert 0 <= region.box.y1 < region.box.y2 <= frame.y2
        assert 0 <= region.score <= 1


@pytest.mark.parametrize("tiles", [1, 0], ids=["default", "quick"])
def test_a_record_keeps_the_proposal_network_and_the_student(tiny_weights, tiles):
    features = FeatureExtractor.load(EncoderLoader(weights=tiny_weights), 100, tiles)
    model = DenseMotifs.from_taxonomies("chinese", features)
    copy = DenseMotifs.from_record(*model.to_record(), features)
    assert copy.network is not None
    assert (copy.projection.student is None) == bool(tiles)
    assert not copy.needs_proposer
    assert copy.fingerprint == model.fingerprint

    photo = load_photo(np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8))
    regions, expected = model.examine(photo, [])
    copied_regions, copied = copy.examine(photo, [])
    assert len(regions) > 1
    assert copied_regions == regions
    assert np.array_equal(copied.to_matrix(), expected.to_matrix())
    assert MotifRecognizer(copy).recognize(photo) == MotifRecognizer(model).recognize(photo)


@pytest.mark.weights
def test_the_shipped_regressor_brings_jittered_boxes_nearer(real_data):
    model, generator = DenseMotifs.from_taxonomies("chinese"), torch.Generator().manual_seed(0)
    before, after = [], []
    for sample in load_dataset(real_data / "ornament/val").samples[::10]:
        photo = sample.load()
        true = normalised([x.box for x in sample.annotations if not x.crowd], photo.frame)
        if not len(true):
            continue
        sides = (true[:, 2:] - true[:, :2]).repeat(1, 2)
        shifts = 0.5 * torch.rand(true.shape, generator=generator) - 0.25
        rough = (true + shifts * sides).clamp(0, 1)
        maps = PhotoFeatures.extract(photo, [], model.features, model.projection)
        better, _ = model.network.regressor.regress(rough, maps.grid.float(), maps.picture)
        before += box_iou(rough.numpy(), true.numpy()).diagonal().tolist()
        after += box_iou(better.numpy(), true.numpy()).diagonal().tolist()
    assert len(before) >= 10
    assert np.mean(after) > np.mean(before) + 0.05
