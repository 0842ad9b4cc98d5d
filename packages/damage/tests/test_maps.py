import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from heritage_core import Reason, SettingsError, Status, load_photo
from heritage_core.files import read_table
from heritage_damage import DamageModel, export_damage
from heritage_damage.cli import main
from heritage_damage.dense.mapper import DenseMapper, MapperSettings
from heritage_damage.dense.windows import area_window, cut, resize_to_windows
from heritage_encoders.graphs import open_session

SKY, COAT = (120, 180, 240), (255, 0, 255)


@pytest.fixture(scope="module")
def scene(data):
    """A row of sky and a purple coat, over two rows that are half cracks."""

    def patches(name, numbers):
        return [load_photo(data / f"test/{name}/1-{n}.png").pixels for n in numbers]

    top = [np.full((64, 64, 3), colour, np.uint8) for colour in (SKY, SKY, COAT, COAT)]
    middle = patches("Cracks", [0, 1]) + patches("Normal", [0, 1])
    bottom = patches("Cracks", [2, 3]) + patches("algae", [0, 1])
    return np.vstack([np.hstack(row) for row in (top, middle, bottom)])


@pytest.mark.parametrize("is_dense", [True, False])
def test_a_map_gives_shares_of_what_it_can_assess(model, scene, is_dense):
    loaded = DamageModel.load(model)
    assert loaded.mapper is not loaded.classifier
    loaded.mapper = loaded.mapper if is_dense else loaded.classifier
    damage = loaded.map(scene)
    assert damage.cells.shape == ((12, 16) if is_dense else (3, 4))
    assert all(low <= damage.shares[x] <= high for x, (low, high) in damage.intervals.items())
    assert damage.shares == pytest.approx({"Cracks": 0.5, "Normal": 0.25, "algae": 0.25}, abs=0.12)
    assert (damage.to_array()[:64] == damage.NOT_ASSESSED).all()
    assert 0.4 < damage.assessed <= 2 / 3
    findings = damage.findings()
    assert {(f.label, f.status) for f in findings} == {
        ("Cracks", Status.SUGGESTED),
        ("algae", Status.SUGGESTED),
        ("Normal", Status.REJECTED),
    }
    assert sum(f.region.area for f in findings) == pytest.approx(damage.assessed * 256 * 192)
    assert max(f.box.x2 for f in findings if f.label == "Cracks") == 128


def test_an_exported_map_has_the_models_cells(model, scene, tmp_path):
    path = export_damage(model, tmp_path / "map.onnx", map_size=(256, 128))
    (cells,) = open_session(path.read_bytes()).run(["cells"], {"picture": scene[64:]})
    expected = DamageModel.load(model, precision="fp32").map(scene[64:]).cells
    assert (cells == expected).mean() > 0.95


def test_sky_is_neither_damaged_nor_undamaged(model):
    loaded, sky = DamageModel.load(model), np.full((200, 300, 3), SKY, np.uint8)
    damage = loaded.map(sky)
    assert (damage.assessed, damage.shares, len(damage.findings())) == (0, {}, 0)
    assert loaded.predict(sky).reason is Reason.UNFAMILIAR


def test_a_map_of_another_material_says_so(model, scene):
    loaded = DamageModel.load(model)
    stripes = np.resize(
        np.repeat(np.array([(220, 0, 0), (0, 0, 0)], np.uint8), 4, 0), (128, 128, 3)
    )
    strange = loaded.map(stripes)
    assert (strange.is_unfamiliar, strange.assessed) == (True, 0)
    assert not loaded.map(scene[64:]).is_unfamiliar


@pytest.mark.parametrize(
    ("across", "tokens", "classifier", "is_refused"),
    [(4, 0.7, 1.0, False), (4, 0.9, 1.0, True), (4, 0.7, 1.15, True), (2, 0.7, 1.0, True)],
)
def test_a_large_photo_of_known_surfaces_is_not_refused_for_mixing_them(
    across, tokens, classifier, is_refused
):
    judge = SimpleNamespace(relative_distances=lambda crops: np.full(len(crops), classifier))
    reader = SimpleNamespace(side=16, per_window=2)
    mapper = DenseMapper(judge, reader, None, {}, None, MapperSettings(False, 16, 1, [1]))
    pixels = np.zeros((across * mapper.reader.side,) * 2 + (3,), np.uint8)
    distances = np.full((across * mapper.reader.per_window,) * 2, tokens)
    flagged = mapper._find_unfamiliar(pixels, distances, np.zeros_like(distances, bool))
    assert flagged.mean() == is_refused


@given(st.integers(1, 900), st.integers(1, 900), st.integers(20, 4000))
def test_windows_cover_any_photo_and_are_few(width, height, training_side):
    window = area_window(width, height, training_side)
    resized = resize_to_windows(np.zeros((height, width), np.uint8), window, 4)
    assert 1 <= len(cut(resized, 4)) == resized.size / 16 <= 64


def test_too_many_tiles_are_refused():
    with pytest.raises(SettingsError, match="limit"):
        DamageModel().map(np.zeros((2400, 2400, 3), np.uint8), tile=32)


def test_the_map_command(model, scene, tmp_path, capsys):
    (tmp_path / "photos/东墙").mkdir(parents=True)
    Image.fromarray(scene).save(tmp_path / "photos/东墙/=a.png")
    Image.new("RGB", (90, 90), SKY).save(tmp_path / "photos/sky.png")
    (tmp_path / "photos/bad.jpg").write_bytes(b"no")
    command = ["map", str(tmp_path / "photos"), "--model", str(model), "-o", str(tmp_path / "maps")]
    assert main(command) == 1
    sky, wall = (row.cells for row in read_table(tmp_path / "maps/areas.csv", ["image"]))
    assert (float(sky["assessed"]), sky["cracks"], sky["normal"]) == (0, "", "")
    assert float(wall["cracks"]) == pytest.approx(0.5, abs=0.12)
    categories = json.loads((tmp_path / "maps/findings.json").read_bytes())["categories"]
    assert {category["name"] for category in categories} == {"Cracks", "algae"}
    assert Image.open(tmp_path / "maps/maps/东墙/=a.png.jpg").width > scene.shape[1]
    assert main(command) == 2
    assert "--overwrite" in capsys.readouterr().err
    (tmp_path / "maps/notes.txt").write_text("mine")
    assert main([*command, "--overwrite"]) == 2
    assert (tmp_path / "maps/notes.txt").exists()


def test_threads_get_the_answers_that_one_gets(model, data):
    files = [path.read_bytes() for path in sorted((data / "test").rglob("*.png"))]
    loaded = DamageModel.load(model)
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(loaded.predict, files))
    alone = list(map(loaded.predict, files))
    assert [(f.label, f.status) for f in together] == [(f.label, f.status) for f in alone]
    assert [f.score for f in together] == pytest.approx([f.score for f in alone], abs=1e-4)


def test_serving_writes_nothing_and_imports_no_training_library(model, data, tmp_path):
    script = """if True:
        import sys
        from heritage_damage import DamageModel
        model = DamageModel.load(sys.argv[1])
        print(model.predict(open(sys.argv[2], "rb").read()).label)
        assert model.map(sys.argv[2]).measure()
        unwanted = {"keras", "heritage_eval", "matplotlib", "sklearn", "pycocotools"}
        assert not unwanted & set(sys.modules), unwanted & set(sys.modules)
    """
    places = ("HOME", "USERPROFILE", "HERITAGE_CACHE", "HF_HOME", "XDG_CACHE_HOME", "TMPDIR")
    environment = os.environ | dict.fromkeys(places, str(tmp_path)) | {"HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", script, model, data / "test/algae/1-0.png"]
    result = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout.strip(), result.returncode) == ("algae", 0), result.stderr
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
