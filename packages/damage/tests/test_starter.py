"""The crack starter's shipped weights, and the thresholding of its output."""

import csv
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage

from heritage_damage import DamageModel
from heritage_damage.maps.damage_map import _percentage
from heritage_damage.outlines.pixel_scores import score_masks
from heritage_damage.starters.network import clean

SIDE = 256


@pytest.fixture(scope="module")
def starter():
    return DamageModel(device="cpu")


def bricks(mortar):
    """Draw sound brickwork whose joints have the colour `mortar`."""
    picture = Image.new("RGB", (SIDE, SIDE), mortar)
    for row, column in np.ndindex(6, 4):
        x, y = column * 110 - row % 2 * 55, row * 44
        ImageDraw.Draw(picture).rectangle((x, y, x + 102, y + 36), (175, 100, 75))
    return picture


def photographed(picture):
    """Add a little blur and grain to a drawing."""
    pixels = ndimage.gaussian_filter(np.asarray(picture, float), (0.6, 0.6, 0))
    grain = np.random.default_rng(0).normal(0, 5, (SIDE, SIDE, 1))
    return (pixels + grain).clip(0, 255).astype(np.uint8)


def test_a_photo_with_no_crack_is_drawn_untinted(starter):
    pixels = photographed(bricks((190, 185, 175)))
    drawn = np.asarray(starter.map(pixels).draw(pixels))
    assert np.array_equal(drawn[:SIDE, :SIDE], pixels)


def test_a_legend_rounds_no_share_to_nothing_or_to_all():
    shown = [_percentage(share, 1) for share in (0.0002, 0.0047, 0.9998, 1)]
    assert shown == ["<0.1%", "0.5%", ">99.9%", "100.0%"]


@pytest.mark.parametrize("width", [2, 5, 12])
def test_it_outlines_a_crack_through_bricks(starter, width):
    picture, mask = bricks((190, 185, 175)), Image.new("1", (SIDE, SIDE))
    across = 120 + np.random.default_rng(width).normal(0, 3, 44).cumsum()
    path = list(zip(across, range(0, 264, 6), strict=True))
    ImageDraw.Draw(picture).line(path, (30, 25, 22), width, joint="curve")
    ImageDraw.Draw(mask).line(path, 1, width, joint="curve")
    found = starter.map(photographed(picture)).to_array() == 0
    assert score_masks([(found, np.asarray(mask))], {1: "cracks"})["cracks"][0].f1 > 0.9


@pytest.mark.parametrize("mortar", [(190, 185, 175), (85, 85, 80)])
def test_mortar_joints_are_no_cracks(starter, mortar):
    assert starter.map(photographed(bricks(mortar))).shares["cracks"] == 0


def test_clean_keeps_the_faint_broken_end_of_a_crack_and_drops_specks_and_faint_lines():
    probabilities = np.zeros((60, 200), np.float16)
    probabilities[10:12, :100], probabilities[10:12, 110:150] = 0.999, 0.45
    expected = probabilities > 0
    probabilities[30:33, 20:23], probabilities[50:52] = 0.999, 0.6
    assert np.array_equal(clean(probabilities), expected)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 2**32 - 1))
def test_clean_is_idempotent_and_has_no_direction(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(90, 120)), 3)
    probabilities = 1 / (1 + np.exp(4 - 5 * noise / noise.std()))
    kept = clean(probabilities)
    assert np.array_equal(clean(probabilities * kept), kept)
    assert np.array_equal(clean(probabilities.T), kept.T)


def test_every_credited_photo_has_an_open_licence():
    text = (files("heritage_damage.starters") / "credits.csv").read_text(encoding="utf-8")
    licences = {row["licence"] for row in csv.DictReader(text.splitlines())}
    assert licences
    assert all(x.startswith(("CC0", "CC BY ", "CC BY-SA ", "PD", "Public")) for x in licences)
