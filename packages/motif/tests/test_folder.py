"""Recognising a folder of photos."""

from PIL import Image

from heritage_core import FunctionClassifier, FunctionProposer
from heritage_motif import MotifRecognizer, recognize_folder


def test_a_classifier_of_crops_says_when_it_has_no_regions(tmp_path, caplog):
    (photos := tmp_path / "photos").mkdir()
    Image.new("RGB", (64, 48), "grey").save(photos / "gate.png")
    lotus = FunctionClassifier(lambda crops: [[0.9, 0.1]] * len(crops), ["lotus", "bat"])
    proposer = FunctionProposer(lambda _: [(4, 4, 40, 40)])

    recognize_folder(photos, tmp_path / "a.json", MotifRecognizer(lotus, proposer=proposer))
    assert not caplog.text
    recognize_folder(photos, tmp_path / "b.json", MotifRecognizer(lotus))
    assert "labels each photo only as a whole" in caplog.text
