import inspect
import pickle
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from heritage_core import Box, Label, ModelError, OutputError, Region, SettingsError, Status
from heritage_core.files import read_table
from heritage_damage import DamageModel, Painter, Stroke
from heritage_damage.cli import main
from heritage_damage.dense.tokens import TokenReader
from heritage_damage.outlines.pixel_scores import UNLABELLED, score_masks
from heritage_damage.painting.strokes import rasterise
from heritage_encoders.graphs import open_session
from heritage_encoders.runtime import Compute

SIDE = 168


def wall(seed, moss_from=112):
    """A grainy wall with a wandering crack on the left and moss on the right, and the crack."""
    random = np.random.default_rng(seed)
    pixels = random.normal((190, 160, 130), 4, (SIDE, SIDE, 3))
    pixels[:, moss_from:] += (-110, -20, -70)
    xs = random.integers(25, 55) + random.normal(0, 2, SIDE // 4 + 1).cumsum()
    path = list(zip(xs.tolist(), range(0, SIDE + 1, 4), strict=True))
    picture, mask = Image.fromarray(pixels.astype(np.uint8)), Image.new("L", (SIDE, SIDE))
    ImageDraw.Draw(mask).line(path, 255, 3)
    picture.paste((45, 35, 30), mask=mask)
    return np.asarray(picture), np.asarray(mask) > 0, path


def strokes(path, brush=3):
    return [
        Stroke("裂缝", path[5:25], brush),
        Stroke("moss", [(140, 20), (145, 140)], 8),
        Stroke("sound", [(90, 20), (85, 150)], 8),
    ]


def crack_f1(damage, mask):
    return score_masks([(damage.to_array(), np.where(mask, 0, 1))], {0: "crack"})["crack"][0].f1


@pytest.fixture(scope="module")
def painter(tiny_weights):
    return Painter(weights=tiny_weights, device="cpu", precision="fp32")


@pytest.fixture(scope="module")
def taught(painter):
    pixels, _, path = wall(0)
    return painter.teach([(pixels, strokes(path))])


@pytest.mark.parametrize("brush", [3, 12])
def test_strokes_outline_a_crack_and_fill_an_area_on_another_photo(painter, brush):
    pixels, _, path = wall(0)
    model = painter.teach([(pixels, strokes(path, brush))])
    other, mask, _ = wall(1, moss_from=126)
    damage = model.map(other)
    assert crack_f1(damage, mask) > 0.85
    assert damage.shares["moss"] == pytest.approx(0.25, abs=0.03)
    assert (model.undamaged, damage.intervals) == (("sound",), {})
    assert {x.status for x in damage.findings().kept()} == {Status.SUGGESTED}


def test_a_further_stroke_corrects_the_map_and_reads_no_tokens(painter, taught, monkeypatch):
    pixels, _, path = wall(0)
    assert taught.map(pixels).to_array()[150, 160] == 1
    monkeypatch.setattr(TokenReader, "read", None)
    marks = [*strokes(path), ("sign", Region((120, 146, 168, 168)))]
    model = painter.teach([(pixels, marks)], [Label("sign", background=True)])
    damage = model.map(pixels)
    assert damage.to_array()[150, 160] == damage.NOT_ASSESSED
    assert model.fingerprint != taught.fingerprint
    assert painter.teach([(pixels, strokes(path))]).fingerprint == taught.fingerprint


def test_another_material_is_not_assessed(taught):
    strict = replace(taught.mapper, settings=replace(taught.mapper.settings, limit=0))
    model = DamageModel.of(taught.card, strict, taught.backbone)
    assert model.map(wall(1)[0]).is_unfamiliar
    assert model.predict(wall(1)[0]).status is Status.REJECTED
    assert model.map(wall(0)[0]).assessed > 0.95


def test_a_taught_model_survives_its_folder_its_record_and_pickling(painter, taught, tmp_path):
    taught.save(tmp_path / "model")
    copies = [
        DamageModel.load(tmp_path / "model", precision="fp32"),
        painter.from_record(*painter.to_record(taught)),
        pickle.loads(pickle.dumps(taught)),
    ]
    for pixels in (wall(0)[0], wall(2)[0]):
        assert all(np.array_equal(x.map(pixels).cells, taught.map(pixels).cells) for x in copies)
    with pytest.raises(OutputError, match="not empty"):
        taught.save(tmp_path / "model")


def test_too_few_classes_are_refused(painter):
    pixels, _, path = wall(0)
    outside = Stroke("moss", [(900, 900)], 5)
    for marks in ([], strokes(path)[:1], [strokes(path)[2], outside]):
        with pytest.raises(ModelError, match="two classes"):
            painter.teach([(pixels, marks)])


@pytest.mark.parametrize(("points", "width"), [([], 3), ([(1, np.nan)], 3), ([(1, 1)], 0)])
def test_an_empty_stroke_is_refused(points, width):
    with pytest.raises(SettingsError, match="a stroke needs"):
        Stroke("moss", points, width)


@given(st.floats(0, 399), st.floats(0, 199), st.floats(0.1, 1e9))
def test_a_dab_of_any_width_paints_its_own_place(x, y, width):
    truth = rasterise([Stroke("b", [(x, y)], width)], ["a", "b"], Box(0, 0, 400, 200), (100, 50))
    assert truth[int(y / 4), int(x / 4)] == 1
    assert set(np.unique(truth)) <= {1, UNLABELLED}


@pytest.mark.parametrize("shape", [(1, 1), (3, 300)])
def test_a_photo_of_any_shape_is_mapped(taught, shape):
    for model in (taught, DamageModel()):
        assert model.map(np.full((*shape, 3), 150, np.uint8)).to_array().shape == shape


def test_the_starter_maps_with_no_model_and_never_says_undamaged(tmp_path):
    pixels, mask, _ = wall(0, moss_from=SIDE)
    (tmp_path / "photos").mkdir()
    Image.fromarray(pixels).save(tmp_path / "photos/a.png")
    assert main(["map", str(tmp_path / "photos"), "-o", str(tmp_path / "maps")]) == 0
    rows = read_table(tmp_path / "maps/shares.csv", ["label"])
    assert [row.cells["label"] for row in rows] == ["cracks", "no_crack"]

    model = DamageModel.load("cracks")
    assert crack_f1(model.map(pixels), mask) > 0.8
    assert [x.label for x in model.predict_all([pixels, pixels[:, 90:]])] == ["cracks", "no_crack"]
    model.save(tmp_path / "copy")
    assert np.array_equal(
        DamageModel.load(tmp_path / "copy").map(pixels).cells, model.map(pixels).cells
    )


@pytest.mark.parametrize("is_starter", [True, False])
def test_an_exported_map_agrees_with_the_model(is_starter, taught, tmp_path):
    model, (pixels, _, _) = DamageModel(precision="fp32") if is_starter else taught, wall(1)
    taught.save(tmp_path / "model")
    command = ["export", "cracks" if is_starter else str(tmp_path / "model"), "--map-size"]
    assert main([*command, str(SIDE), str(SIDE), "-o", str(tmp_path / "map.onnx")]) == 0
    session = open_session((tmp_path / "map.onnx").read_bytes())
    probabilities, cells = session.run(["probabilities", "cells"], {"picture": pixels})
    assert probabilities.shape == (SIDE, SIDE, len(model.labels))
    expected = model.map(pixels).to_array()
    assert (cells == expected).mean() > 0.9
    assert (cells[expected == 0] == 0).mean() > 0.8


def test_both_networks_run_under_the_devices_lock(taught, monkeypatch):
    callers = set()

    def device_lock(_):
        callers.add(inspect.stack(0)[1].function)
        return nullcontext()

    monkeypatch.setattr(Compute, "device_lock", device_lock)
    taught.map(wall(7)[0])
    assert callers >= {"_layers", "run"}
