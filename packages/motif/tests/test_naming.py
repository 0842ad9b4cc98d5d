"""Finding first and naming after, box voting, and zooming into large photos."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from heritage_core import Box, Kind, Label, Mask, Photo, Region
from heritage_motif.decoding import UNNAMED, Decoder, logit
from heritage_motif.dense.layout import WIDTH
from heritage_motif.dense.naming import name_motifs, verify_by_crops
from heritage_motif.dense.refinement import voted_boxes
from heritage_motif.dense.zooming import MAX_TILES, examine_with_tiles
from heritage_motif.describing import RegionFeatures
from heritage_motif.settings import DEFAULT
from heritage_motif.teaching import Example
from heritage_motif.teaching.fitting import fit_correction, with_labels

LABELS = (
    Label("door", kind=Kind.COMPONENT),
    Label("dragon", family="animal"),
    Label("crane", family="animal"),
    Label("lotus", family="plant"),
    UNNAMED,
)
DECODER = Decoder(LABELS, len(LABELS))


def features(*rows, seed=0):
    logits = np.array([[logit(row.get(x.id, 0)) for x in LABELS] for row in rows], np.float32)
    vectors = np.random.default_rng(seed).normal(size=(len(rows), WIDTH)).astype(np.float32)
    return RegionFeatures(vectors[:, :0], vectors, logits.reshape(-1, len(LABELS)))


def decode(regions, described, settings=DEFAULT):
    return DECODER.decode(regions, described, settings, "")


def kept(scene, settings=DEFAULT):
    found = decode([*map(Region, scene)], features(*scene.values()), settings)
    return [(finding.label, finding.box.x1) for finding in found if not finding.reason]


def test_a_motif_gets_its_name_or_its_family_or_is_unnamed():
    scene = {
        (0, 0, 9, 9): {"dragon": 0.5, "unnamed": 0.9},
        (20, 0, 29, 9): {"dragon": 0.35, "crane": 0.3, "unnamed": 0.7},
        (40, 0, 49, 9): {"dragon": 0.05, "lotus": 0.05, "unnamed": 0.6},
        (60, 0, 69, 9): {"dragon": 0.2, "unnamed": 0.3},
    }
    assert kept(scene) == [("dragon", 0), ("animal", 20), ("unnamed", 40)]
    assert kept(scene, replace(DEFAULT, fall_back=False)) == [("dragon", 0)]


def test_an_unnamed_motif_gives_way_to_a_name_and_never_to_a_rejected_one():
    unnamed = {(0, 0, 100, 100): {"lotus": 0.2, "unnamed": 0.45}}
    assert kept(unnamed | {(10, 10, 60, 60): {"dragon": 0.41}}) == [("dragon", 10)]
    assert kept(unnamed | {(1, 0, 100, 100): {"dragon": 0.39}}) == [("unnamed", 0)]


def test_a_crop_renames_the_regions_that_overlap_it_and_no_others():
    boxes = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 9], [50, 0, 60, 10], [80, 0, 90, 10]])
    logits = torch.tensor([[0.5, 0.2, 0.8], [0.4, 0.2, 0.6], [0.3, 0.1, 0.4], [0.01] * 3]).logit()
    asked = []

    def classify(rows):
        asked.append(rows.tolist())
        return np.array([[0, 9]] * len(rows), np.float32)

    named = name_motifs(logits, boxes, classify, 0.6, 1).sigmoid()
    assert named[:, :2].argmax(1)[:3].tolist() == [1, 1, 0]
    assert named[:, :2].sum(1).tolist() == pytest.approx(named[:, 2].tolist(), abs=1e-5)
    name_motifs(logits, boxes, classify, 0.6, 10)
    assert asked == [[0], [0, 2]]


def test_a_label_with_no_examples_stands_only_where_a_crop_bears_it_out():
    boxes = torch.tensor([[0.0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]])
    logits, by_crop = torch.tensor([[0.9], [0.8], [0.6]]).logit(), np.float32([[0.7], [0.01], [1]])
    scores = (
        verify_by_crops(logits, boxes, torch.tensor(by_crop).__getitem__, 2)
        .sigmoid()[:, 0]
        .tolist()
    )
    assert scores[0] == pytest.approx(0.9)
    assert max(scores[1:]) < 0.4


def test_overlapping_boxes_vote_on_a_component_and_a_close_one_keeps_its_mask():
    regions = [*map(Region, [(0, 0, 100, 100), (0, 0, 160, 100), (500, 0, 600, 100)])]
    described = features({"door": 0.6}, {"door": 0.59}, {"door": 0.9})
    [voted] = voted_boxes(decode(regions, described), regions, described.logits, DECODER)
    assert (voted.box, voted.label) == (Box(0, 0, 129, 100), "door")


def zoom(size, things):
    """Examine a photo whose whole view, and each tile, finds `things` as shares of its sides."""
    views = []

    def examine(view):
        views.append((view.width, view.height))
        boxes = [Box(*thing).scaled(view.width, view.height) for thing in things]
        masks = [Mask.from_array(np.ones((2, 2), bool), box) for box in boxes]
        return [*map(Region, boxes, masks)], features(*[{"door": 0.9}] * len(boxes))

    photo = Photo(np.broadcast_to(np.uint8(0), (size[1], size[0], 3)))
    regions, _ = examine_with_tiles(photo, examine(photo), examine, decode)
    return views[1:], regions


def test_only_the_tiles_of_a_large_photo_that_hold_small_ornament_are_examined():
    small, large = (0.8, 0.8, 0.83, 0.83), (0.1, 0.1, 0.5, 0.5)
    assert zoom((1600, 1200), [small])[0] == zoom((2400, 1800), [large])[0] == []
    tiles, (first, second) = zoom((2400, 1800), [small])
    assert tiles == [(1272, 954)]
    assert second.box == second.mask.box
    assert list(second.box) == pytest.approx([2145.6, 1609.2, 2183.76, 1637.82])
    assert first.box.x1 == 1920


@given(st.integers(1, 4000), st.integers(1, 3000))
def test_tiles_are_few_and_their_regions_lie_in_the_photo(width, height):
    corners = [(x, y, x + 0.03, y + 0.03) for x in (0.1, 0.8) for y in (0.1, 0.8)]
    tiles, regions = zoom((width, height), corners)
    assert len(tiles) <= MAX_TILES
    assert all(region.box == region.box.clipped(width, height) for region in regions)


def test_a_name_for_an_unnamed_motif_does_not_teach_that_it_is_no_motif():
    region = features({"unnamed": 0.6})
    unjudged = [Example(features({}, seed=seed)) for seed in range(1, 100)]
    start = with_labels(DECODER, [Label("bat")])
    taught = fit_correction(start, [Example(region, "bat", "unnamed")] * 3, unjudged)
    before, after = start.logits(region)[0], taught.logits(region)[0]
    assert after[start.columns["unnamed"]] >= before[start.columns["unnamed"]]
    assert after[start.columns["bat"]] > 0
