from dataclasses import replace

import numpy as np
from openpyxl import load_workbook
from PIL import Image

from heritage_core import Finding, Mask, Region
from heritage_survey import run_survey
from heritage_survey.cli import main

# Of each building's 20 cells, how many are cracked and how many sound.
WALLS = {"=bad": (10, 10), "fair": (2, 8), "sound": (0, 20), "glimpsed": (0, 1), "dark": (0, 0)}


class Mapper:
    fingerprint = "stand-in"

    def find(self, photo):
        cracked, sound = WALLS[photo.name.partition("/")[0]]
        cells = np.repeat(["crack", "sound", ""], [cracked, sound, 20 - cracked - sound])
        return [
            Finding(
                region=Region.from_mask(Mask.from_array(cells[None] == label, photo.frame)),
                kind="damage",
                label=label,
                score=0.9,
                status="rejected" if label == "sound" else "suggested",
                reason="background" if label == "sound" else None,
                model=self.fingerprint,
                is_area=True,
            )
            for label in ("crack", "sound")
            if label in cells
        ]


def test_the_workbook_never_ranks_an_unassessed_building(make_pipeline, tmp_path):
    for number, building in enumerate(WALLS):
        (tmp_path / "photos" / building).mkdir(parents=True)
        Image.new("RGB", (80, 60), (40 * number, 90, 90)).save(
            tmp_path / f"photos/{building}/a.png"
        )
    pipeline = replace(make_pipeline(), finders=[Mapper()])
    run_survey(tmp_path / "photos", survey := tmp_path / "survey", pipeline)
    assert main(["export", str(survey), "--format", "xlsx", "-o", str(tmp_path / "a.xlsx")]) == 0
    sheet = load_workbook(tmp_path / "a.xlsx")["Condition"]
    assert list(sheet.values)[1:] == [
        ("=bad", 1, 1, 100, 50, 50, 50),
        ("fair", 2, 1, 50, 20, 20, 80),
        ("sound", 3, 1, 100, 0, 0, 100),
        ("dark", "Not assessed", 1, 0, None, None, None),
        ("glimpsed", "Not assessed", 1, 5, None, None, None),
    ]
    assert sheet["A2"].data_type == "s"
