from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heritage_core import CropClassifier, Label, SettingsError, find_photos
from heritage_encoders import SiglipEncoder, ZeroShotClassifier, load_encoder


class Colours:
    logit_scale = 10.0
    words: ClassVar = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1)}

    def embed(self, pictures):
        return np.array([p.mean((0, 1)) for p in pictures], np.float32).reshape(-1, 3)

    def embed_text(self, texts):
        return np.array([self.words[text.split()[-1]] for text in texts], np.float32)


def plain(*colour):
    return np.full((2, 2, 3), colour, np.uint8)


def test_a_label_can_hold_unlike_things():
    classifier = ZeroShotClassifier(
        ["red", Label("other", descriptions=("green", "blue"))], Colours()
    )
    assert isinstance(classifier, CropClassifier)
    table = classifier.classify([plain(9, 0, 0), plain(0, 9, 0), plain(0, 0, 9)])
    assert table.argmax(1).tolist() == [0, 1, 1]
    assert classifier.classify([]).shape == (0, 2)


@given(st.tuples(*[st.integers(0, 255)] * 3), st.integers(2, 5))
def test_repeating_a_description_changes_nothing(colour, times):
    once, often = (
        ZeroShotClassifier([Label("a", descriptions=("red",) * n), "blue"], Colours()).classify(
            [plain(*colour)]
        )
        for n in (1, times)
    )
    assert often == pytest.approx(once, abs=1e-6)
    assert often.sum() == pytest.approx(1)


def test_one_label_is_no_choice():
    with pytest.raises(SettingsError, match="two labels"):
        ZeroShotClassifier(["red"], Colours())


@pytest.mark.weights
def test_siglip_names_real_elements(real_data):
    names = ["bell_tower", "gargoyle", "stained_glass"]
    photos = [p for name in names for p in find_photos(real_data / "elements/train" / name)[:4]]
    best = ZeroShotClassifier(names, SiglipEncoder()).classify(photos).argmax(1)
    assert np.mean(best == np.repeat(range(3), 4)) >= 0.9


@pytest.mark.weights
@pytest.mark.parametrize("name", ["dinov2-small", "resnet18"])
def test_real_features_keep_classes_together(real_data, name):
    folders = (real_data / "elements/train" / name for name in ("dome_outer", "stained_glass"))
    vectors = load_encoder(name).embed(p for folder in folders for p in find_photos(folder)[:4])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (vectors @ vectors.T - 2 * np.eye(8)).argmax(1)
    assert (nearest // 4).tolist() == [0] * 4 + [1] * 4
