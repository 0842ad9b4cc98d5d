"""Teaching a survey that already has a damage model."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from heritage_core import Finding, FunctionProposer, Region
from heritage_damage import DamageModel
from heritage_survey import Inventory, Pipeline, run_survey, teach_survey, undo_teaching
from heritage_survey.cli import main
from heritage_survey.inventory.condition import condition_table, rank_buildings
from heritage_survey.teaching.relabelling import relabel_survey
from heritage_survey.teaching.taught_heads import load_taught_heads

GREEN, BRICK = (60, 150, 60), (200, 150, 110)


def test_verdicts_change_the_map_without_the_photos_and_can_be_taken_back(work_for):
    work, random = work_for("models/plaster"), np.random.default_rng(0)
    (work / "walls").mkdir()
    for number in range(4):
        pixels = np.hstack([np.full((256, 256, 3), colour) for colour in (GREEN, BRICK)])
        pixels = (pixels + random.normal(0, 8, pixels.shape)).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(work / f"walls/{number}.png")
    pipeline = Pipeline.from_preset(proposer=FunctionProposer(lambda _: [(0, 0, 90, 90)]))
    run_survey("walls", "survey", replace(pipeline, finders=[DamageModel.load("models/plaster")]))
    (work / "walls").rename(work / "away")

    def damage():
        with Inventory("survey") as inventory:
            own = inventory.entries("3.png")
        return {entry.label for entry in own if entry.kind == "damage" and not entry.reason}

    assert damage() == {"algae"}
    with Inventory("survey") as inventory:
        for name in (f"{number}.png" for number in range(3)):
            inventory.relabel([e for e in inventory.entries(name) if e.label == "algae"], "moss")
    assert teach_survey("survey", save_models=False).failed == {}
    assert damage() == {"moss"}
    undo_teaching("survey")
    assert damage() == {"algae"}


class Hairline:
    """Outlines a crack of one pixel, down the brick half of every wall."""

    fingerprint = "hairline"

    def find(self, photo):
        mask = np.zeros((photo.height, photo.width), bool)
        mask[:, 200] = True
        about = {"kind": "damage", "status": "suggested", "model": self.fingerprint}
        region = Region.from_mask(mask)
        return [Finding(region=region, label="crack", score=0.9, is_area=True, **about)]


@pytest.fixture
def taught(tmp_path, tiny_weights):
    """A survey whose finder outlines a crack, and in which moss was then painted and taught."""
    (tmp_path / "walls").mkdir()
    for number in range(2):
        pixels = np.hstack([np.full((128, 128, 3), colour) for colour in (GREEN, BRICK)])
        pixels = pixels + np.random.default_rng(number).normal(0, 8, pixels.shape)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(tmp_path / f"walls/{number}.png")
    run_survey(tmp_path / "walls", survey := tmp_path / "survey", Pipeline(finders=[Hairline()]))
    with Inventory(survey) as inventory:
        inventory.confirm(inventory.entries("0.png"))
        inventory.paint("0.png", [(20, 10), (100, 120)], 16, "moss")
        inventory.paint("0.png", [(150, 10), (240, 120)], 16, "undamaged")
    teach_survey(survey, save_models=False, weights=tiny_weights)
    return survey


def test_teaching_keeps_the_outlines_of_other_finders(taught):
    with Inventory(taught) as inventory:
        (wall,) = rank_buildings(inventory)
    assert wall.shares["crack"] == pytest.approx(1 / 256, rel=0.15)
    assert wall.shares["moss"] == pytest.approx(0.5, abs=0.15)


def test_maps_that_were_taught_from_tiles_stay_until_damage_is_taught_again(taught, tmp_path):
    with Inventory(taught) as inventory:
        store, before = inventory.store, rank_buildings(inventory)
        store.save_record("lessons", "damage", ({"details": {"undamaged": []}}, {}))
        store.db.run("CREATE TABLE tiles (digest, arrays)")
    run_survey(tmp_path / "walls", taught, Pipeline(finders=[Hairline()]))
    with Inventory(taught) as inventory:
        relabel_survey(inventory, load_taught_heads(inventory.store), False)
        assert rank_buildings(inventory) == before
        assert not inventory.store.db.run("SELECT 1 FROM sqlite_master WHERE name = 'tiles'")


def test_the_crack_starter_is_asked_for_by_name_and_never_says_undamaged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for building in ("cracked", "plain"):
        pixels = np.random.default_rng(0).normal(190, 4, (256, 256, 1)).repeat(3, 2)
        wall = Image.fromarray(pixels.astype(np.uint8))
        if building == "cracked":
            across = 128 + np.random.default_rng(1).normal(0, 4, 33).cumsum()
            ImageDraw.Draw(wall).line(list(zip(across, range(0, 257, 8), strict=True)), "#222", 3)
        (tmp_path / "cracks" / building).mkdir(parents=True)  # A folder of that name is no model.
        wall.save(tmp_path / "cracks" / building / "wall.png")
    command = ["run", "cracks", "-o", "survey"]
    assert main([*command, "--no-ornament", "--damage-model", "cracks"]) == 0
    assert main(command) == 0
    with Inventory("survey") as inventory:
        table = condition_table(inventory)
    assert table.header[-2:] == ["Cracks", "No crack found"]
    assert table.note.endswith("Only these were looked for: Cracks.")
    assert table.rows["cracked"][4] > table.rows["plain"][4] == 0
    assert "ndamaged" not in str(table)
