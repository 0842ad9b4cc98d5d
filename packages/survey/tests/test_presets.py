"""Which of the toolkit's own pipelines run SAM over a photo."""

import pytest

from heritage_candidates import SamProposer
from heritage_survey import Pipeline


@pytest.fixture
def from_preset(tiny_weights, monkeypatch):
    # The real one would download its weights.
    monkeypatch.setattr(SamProposer, "__init__", lambda *_, **__: None)

    def make(*preset, **options):
        options |= {"taxonomies": ["chinese"], "traditions": False}
        return Pipeline.from_preset(*preset, encoder_weights=tiny_weights, **options)

    return make


@pytest.mark.parametrize("preset", ["default", "quick"])
def test_the_starters_propose_their_own_regions(from_preset, preset):
    pipeline = from_preset(preset)
    assert pipeline.proposer is None
    assert pipeline.recognizer.proposer is None
    assert pipeline.settings["proposals"] == "none"


@pytest.mark.parametrize("options", [{"tile": 512}, {"preset": "paper"}, {"starters": False}])
def test_tiles_the_papers_method_and_words_alone_need_sam(from_preset, options):
    assert isinstance(from_preset(**options).proposer, SamProposer)
