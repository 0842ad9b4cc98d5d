from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from skimage import morphology

from heritage_core import Annotation, Box, DatasetError, SettingsError
from heritage_damage.maps.measurements import read_scales
from heritage_damage.maps.skeleton import length_and_widths

ANGLES = 0.02, 0.2, 0.41, 0.8, 1.2, 2.36


def drawn_crack(length, width, angle, roughness=0.0, grain=1):
    """A straight crack whose edges each stray by up to `roughness` widths, every `grain` px."""
    side = length + 2 * width
    y, x = np.indices((side, side)) - side / 2 + 0.3
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    edges = width * (0.5 + np.random.default_rng(0).uniform(-roughness, roughness, (2, 2 * side)))
    upper, lower = edges[:, ((along + side) // grain).astype(int)]
    mask = (abs(along) < length / 2) & (-lower < across) & (across < upper)
    parts = ndimage.label(mask, np.ones((3, 3)))[0]
    return parts == np.bincount(parts[mask]).argmax()


@pytest.mark.parametrize("width", [2, 3, 5, 9, 16, 30, 60])
@pytest.mark.parametrize(("roughness", "grain"), [(0, 1), (0.125, 8), (0.25, 1), (0.25, 4)])
def test_a_crack_of_any_width_angle_and_roughness_measures_within_8_percent(
    width, roughness, grain
):
    length = max(200, 10 * width)
    for angle in ANGLES:
        found = length_and_widths(drawn_crack(length, width, angle, roughness, grain))
        assert found[:2] == pytest.approx((length, width), rel=0.08)
        assert found[1] <= found[2] <= width * (1 + 2 * roughness) + 1.5


@pytest.mark.parametrize("width", [3, 10, 24])
def test_a_curve_and_a_thin_branch_count_in_full(width):
    y, x = np.indices((301, 301)) - 150
    ring = abs(np.hypot(x, y) - 120) < width / 2
    assert length_and_widths(ring)[:2] == pytest.approx((240 * np.pi, width), rel=0.08)
    forked = (abs(y) < width / 2) | ((x == 0) & (y > 0))
    assert length_and_widths(forked)[0] == pytest.approx(301 + 150 - width / 2, rel=0.08)


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 3), (50, 50), (200, 600), (900, 900)])
def test_a_solid_patch_is_no_wider_than_itself_and_is_thinned_in_few_passes(shape, monkeypatch):
    radii, skeletonize = [], morphology.skeletonize

    def spy(mask):
        radii.append(ndimage.distance_transform_edt(np.pad(mask, 1)).max())
        return skeletonize(mask)

    monkeypatch.setattr(morphology, "skeletonize", spy)
    length, width, max_width = length_and_widths(np.ones(shape, bool))
    assert width <= max_width <= min(shape) <= length
    assert length == pytest.approx(max(shape), rel=0.15)
    assert max(radii) <= 6  # Thinning takes a pass over the image for each pixel of radius.


@pytest.mark.parametrize("scale", [0, float("nan"), "wide", "-2"])
def test_a_wrong_scale_is_refused(scale):
    with pytest.raises(SettingsError, match="scale"):
        read_scales(scale, {"a.png": Path("a.png")})


@pytest.mark.parametrize("seed", range(40))
def test_a_random_winding_crack_measures_within_8_percent(seed):
    random = np.random.default_rng(seed)
    width, roughness = np.exp(random.uniform(np.log(2), np.log(40))), random.uniform(0, 0.3)
    span, grain = max(200, 12 * width), random.uniform(1, 8)
    along = np.linspace(0, span, round(span * 2))
    centre = along + 1j * random.uniform(0, 0.1) * span * np.sin(along / span * 2 * np.pi)
    centre *= np.exp(1j * random.uniform(0, np.pi))
    normal = 1j * np.gradient(centre) / abs(np.gradient(centre))
    steps = (along // grain).astype(int)
    left, right = (
        width * (0.5 + random.uniform(-roughness, roughness, (2, steps[-1] + 1)))[:, steps]
    )
    ring = np.r_[centre + normal * left, (centre - normal * right)[::-1]] + 1000 + 1000j
    outline = [np.c_[ring.real, ring.imag].ravel()]
    mask = Annotation("crack", Box(0, 0, 1, 1), segmentation=outline).to_mask(2000, 2000).bitmap
    drawn = abs(np.diff(centre)).sum(), (left + right).mean()
    assert length_and_widths(mask)[:2] == pytest.approx(drawn, rel=0.08)


@pytest.mark.parametrize("prefix", ["", "site/", "D:\\copy\\", "/elsewhere/"])
def test_a_photo_never_takes_the_scale_of_its_namesake_in_another_folder(prefix, tmp_path):
    table, site = tmp_path / "scales.csv", tmp_path / "site"
    both = {f"{side}/1.jpg": site / side / "1.jpg" for side in ("north", "south")}
    north, south = ({"1.jpg": path} for path in both.values())
    table.write_text(f"image,mm_per_px\n{prefix}north/1.jpg,0.5\n")
    assert (read_scales(table, both), read_scales(table, north)) == (
        {"north/1.jpg": 0.5},
        {"1.jpg": 0.5},
    )
    for photos in (south, {"south/1.jpg": both["south/1.jpg"]}):
        with pytest.raises(DatasetError, match="no scale"):
            read_scales(table, photos)
    table.write_text(f"image,mm_per_px\n{prefix}north/1.jpg,0.5\n{prefix}south/1.jpg,2\n")
    assert read_scales(table, south) == {"1.jpg": 2}
    table.write_text("image,mm_per_px\n1.jpg,0.5\n")
    with pytest.raises(DatasetError, match="matches both"):
        read_scales(table, both)
