"""The condition of buildings, by users' own finders."""

import numpy as np
import pytest

from heritage_core import Box, Finding, ModelError, Region, SettingsError
from heritage_survey import Inventory, Pipeline, run_survey
from heritage_survey.inventory.condition import rank_buildings


class Strips:
    """In the first house only, each label covers some columns of the 80."""

    def __init__(self, fingerprint, is_area=True, **columns):
        self.fingerprint, self.is_area, self.columns = fingerprint, is_area, columns

    def find(self, photo):
        found = []
        for label, (left, right) in self.columns.items():
            mask = np.zeros((60, 80), bool)
            mask[:, left:right] = True
            region = Region.from_mask(mask) if self.is_area else Region(Box(left, 0, right, 60))
            about = {"kind": "damage", "status": "suggested", "model": self.fingerprint}
            found.append(
                Finding(region=region, label=label, score=0.9, is_area=self.is_area, **about)
            )
        return found if photo.name.startswith("east/house 1/a") else []


@pytest.mark.parametrize(
    ("finders", "first", "last"),
    [
        ([Strips("a", moss=(0, 20))], (1, 0.25), (1, 0)),
        ([Strips("a", moss=(0, 20), undamaged=(20, 40))], (0.5, 0.5), (0, None)),
        (
            [Strips("a", algae=(0, 40), sound=(40, 80)), Strips("b", moss=(20, 60))],
            (1, 0.75),
            (0, None),
        ),
        ([Strips("a", is_area=False, crack=(0, 20))], None, None),
    ],
)
def test_shares_count_each_pixel_once(photos, tmp_path, finders, first, last):
    run_survey(photos, tmp_path / "survey", Pipeline(finders=finders))
    with Inventory(tmp_path / "survey") as inventory:
        shares = [(x.assessed, x.damaged) for x in rank_buildings(inventory) if x.photos]
    assert shares[:1] + shares[-1:] == ([first, last] if first else [])


def test_near_misses_name_their_fix(photos, tmp_path, encoder):
    finder = Strips("a", moss=(0, 20))
    assert Pipeline(finders=finder).finders == (finder,)
    with pytest.raises(SettingsError, match="Describer"):
        Pipeline(finders=[finder], describer=encoder)
    finder.labels = ["moss"]
    with pytest.raises(ModelError, match=r"Label\('moss'\)"):
        run_survey(photos, tmp_path / "survey", Pipeline(finders=[finder]))
