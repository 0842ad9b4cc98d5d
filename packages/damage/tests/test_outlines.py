import json
import pickle

import numpy as np
import pytest
from drawn_walls import cracked, write_pair
from PIL import Image

from heritage_core import Box, Label, Status, load_photo
from heritage_core.files import read_table
from heritage_damage import (
    DamageMap,
    DamageModel,
    evaluate_outlines,
    map_folder,
    train_damage,
)
from heritage_damage.cli import main
from heritage_damage.maps.cells import share_intervals
from heritage_damage.outlines.pixel_scores import score_masks


@pytest.fixture(scope="module")
def cracks(tmp_path_factory):
    root = tmp_path_factory.mktemp("outlined") / "cracks"
    for seed in range(24):
        write_pair(root / ("test" if seed < 4 else "train"), f"{seed}.png", *cracked(seed))
    return root


@pytest.fixture(scope="module")
def outliner(cracks, tiny_weights):
    model, weights = cracks.with_name("model"), f"dinov2-small={tiny_weights['dinov2-small']}"
    assert main(["train", str(cracks), "-o", str(model), "--encoder-weights", weights]) == 0
    return model


def test_masks_teach_outlines_to_the_pixel(outliner, cracks, capsys):
    model = pickle.loads(pickle.dumps(DamageModel.load(outliner)))
    loose, strict = evaluate_outlines(model, cracks).scores["cracks"]
    assert loose.f1 > 0.8
    assert loose.f1 >= strict.f1 > 0.7
    assert main(["evaluate", str(outliner), str(cracks)]) == 0
    assert "2 px" in capsys.readouterr().out
    sky = model.map(np.full((56, 112, 3), (120, 180, 240), np.uint8))
    assert sky.assessed == 0


def test_the_map_command_measures_cracks(outliner, cracks, tmp_path):
    (tmp_path / "scales.csv").write_text("image;mm_per_px\n0.png;0,5\n")
    command = ["map", str(cracks / "test/images"), "--model", str(outliner), "-o"]
    assert main([*command, str(tmp_path / "maps"), "--scale", str(tmp_path / "scales.csv")]) == 0
    rows = {
        int(r.cells["id"]): r.cells for r in read_table(tmp_path / "maps/measurements.csv", ["id"])
    }
    found = json.loads((tmp_path / "maps/findings.json").read_bytes())["annotations"]
    crack = max((x for x in found if x["image_id"] == 1), key=lambda x: x["area"])
    assert (crack["length_mm"], crack["width_mm"]) == pytest.approx((28, 2), rel=0.3)
    assert (crack["status"], float(rows[crack["id"]]["length_mm"])) == (
        Status.SUGGESTED,
        crack["length_mm"],
    )
    assert {row["length_mm"] for row in rows.values() if row["image"] != "0.png"} == {""}
    assert main([*command, str(tmp_path / "other"), "--scale", "-1"]) == 2
    assert not (tmp_path / "other").exists()


def test_an_unfamiliar_map_gives_no_shares_findings_or_sizes(outliner, tmp_path, monkeypatch):
    model, wall = DamageModel.load(outliner), cracked(0)[0]
    assert len(model.find(wall)) > 0
    grid = model.mapper.map(load_photo(wall), model.labels, None)._replace(unfamiliar=0.9)
    monkeypatch.setattr(type(model.mapper), "map", lambda *_: grid)
    damage = model.map(wall)
    assert (damage.is_unfamiliar, damage.shares, len(model.find(wall))) == (True, {}, 0)

    (tmp_path / "photos").mkdir()
    wall.save(tmp_path / "photos/a.png")
    map_folder(tmp_path / "photos", tmp_path / "maps", model, scale=0.5)
    (row,) = read_table(tmp_path / "maps/shares.csv", ["image"])
    assert (row.cells["image"], row.cells["note"]) == ("a.png", "unfamiliar material")
    (row,) = read_table(tmp_path / "maps/areas.csv", ["image"])
    assert (row.cells["cracks"], row.cells["no_crack"]) == ("", "")
    assert "a.png" not in (tmp_path / "maps/measurements.csv").read_text(encoding="utf-8")


def test_a_patch_has_only_an_area_and_a_map_survives_its_file(tmp_path):
    cells = np.full((100, 100), 2, np.int16)
    cells[10:90, 10:13], cells[40:70, 40:70] = 0, 1
    labels = Label("fracture"), Label("moss"), Label("sound")
    parts = Box(0, 0, 100, 100), cells, np.ones(cells.shape, np.float16), labels, ["sound"], "m"
    DamageMap(*parts, [(0, 1)] * 3, 0.25, True).save(tmp_path / "map.json")
    crack, moss = DamageMap.load(tmp_path / "map.json").measure(scale=2)
    assert (crack.area, crack.length, crack.width) == pytest.approx((960, 160, 6), rel=0.03)
    assert moss.to_dict() == {"area_mm2": 3600}
    assert DamageMap(*parts).measure()[0].length is None


def test_tolerance_is_two_pixels_and_no_more():
    true = np.zeros((20, 20), bool)
    true[:, 5] = True
    scores = [score_masks([(np.roll(true, n, 1), true)], {1: "crack"})["crack"] for n in (0, 2, 3)]
    assert [[score.f1 for score in pair] for pair in scores] == [[1, 1], [1, 0], [0, 0]]


def test_intervals_hold_the_share_and_narrow_with_more_wall():
    def interval(side):
        cells = np.indices((side, side))[1] % 2
        return share_intervals(np.array([[0.8, 0.2], [0.2, 0.8]])[cells], cells, 4)[0]

    (low, high), (wide_low, wide_high) = interval(40), interval(8)
    assert wide_low < low < 0.5 < high < wide_high


def test_masks_that_hold_only_strokes_teach_outlines(cracks, tiny_weights, tmp_path):
    for seed in range(10, 16):
        wall, mask = cracked(seed)
        values = np.full((56, 56), 255, np.uint8)
        values[10:45][np.asarray(mask)[10:45] > 0], values[5:50, 38:44] = 1, 0
        write_pair(tmp_path / "data", f"{seed}.png", wall, Image.fromarray(values))
    (tmp_path / "data/classes.txt").write_text("background\ncracks\n")
    run = train_damage(tmp_path / "data", tmp_path / "model", weights=tiny_weights)
    model = DamageModel.load(run.model)
    assert not model.mapper.settings.has_whole_masks
    assert evaluate_outlines(model, cracks).scores["cracks"][0].f1 > 0.7
