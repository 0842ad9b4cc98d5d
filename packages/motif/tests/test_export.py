"""The whole-photo detector as ONNX, against the Python model that it was traced from."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from heritage_core import ModelCard, ModelError, SettingsError, box_iou, find_photos, load_photo
from heritage_core.trust import Gate, OodDetector
from heritage_encoders import EncoderLoader
from heritage_encoders.graphs import open_session
from heritage_motif import DenseMotifs, FeatureExtractor, MotifRecognizer, export_motifs
from heritage_motif.cli import main
from heritage_motif.correction import Correction
from heritage_motif.dense.layout import PATCH_WIDTH, WIDTH
from heritage_motif.model_folder import MotifModel
from heritage_motif.settings import DEFAULT


@pytest.fixture(scope="module")
def adapted(tiny_weights):
    """A starter on random encoders, with all that adapting adds, which finds much in any noise."""
    random = np.random.default_rng(0)
    features = FeatureExtractor.load(EncoderLoader(weights=tiny_weights, precision="fp32"), 100)
    dense = DenseMotifs.from_taxonomies("chinese", features)
    [detector] = dense.detectors
    detector.weights.locator.scores.bias += 3
    detector.weights.head.scaling += torch.tensor([0, 2])
    # The graph neither joins rows nor scores a voted box anew, so only this can match exactly.
    detector = replace(detector, weights=replace(detector.weights, runs=(), refines=False))
    weights = random.normal(size=(WIDTH + 4, len(dense.labels))).astype(np.float32) / 4
    anchors = random.normal(size=(4, WIDTH)).astype(np.float32) / 20
    known = random.normal(size=(20, PATCH_WIDTH)).astype(np.float32)
    decoder = replace(
        dense.decoder,
        runs=frozenset(),
        correction=Correction(weights, anchors, 3.5),
        gate=Gate(accept=0.7, near=1.5),
        ood=OodDetector.of(known, np.zeros(20, int), range(20)),
    )
    return replace(dense, detectors=(detector,), decoder=decoder)


def saved(dense, folder):
    folder.mkdir()
    blank = {"scores": {}, "training": {}, "data_fingerprint": "", "seed": 0, "versions": {}}
    card = ModelCard(task="motif", classes=dense.labels, **blank)
    MotifModel(card, {}, DEFAULT, dense).save(folder)
    return folder


def agreement(file, recognizer, pictures, least_iou):
    """Return the F1 of a file's findings against a recogniser's, and the statuses that matched."""
    session, statuses, total = open_session(file.read_bytes()), [], 0
    for pixels in pictures:
        boxes, labels, scores, said = session.run(None, {"picture": pixels})
        assert scores.tolist() == sorted(scores, reverse=True)
        expected = recognizer.find(pixels)
        total += len(expected) + len(boxes)
        for x in expected:
            is_same = (labels == x.label) & (said == x.status) & (abs(scores - x.score) < 0.1)
            if (is_same & (box_iou([x.box], boxes)[0] >= least_iou)).any():
                statuses.append(x.status)
    return 2 * len(statuses) / total, set(statuses)


def test_the_file_finds_what_the_model_finds_in_photos_of_any_shape(adapted, tmp_path):
    model, file = saved(adapted, tmp_path / "model"), tmp_path / "model.onnx"
    assert main(["export", str(model), "-o", str(file)]) == 0
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8))
    sizes = (400, 300), (210, 500), (256, 256), (900, 5), (1, 1)
    pictures = [np.asarray(noise.resize(size)) for size in sizes]
    score, statuses = agreement(file, MotifRecognizer.load(model, precision="fp32"), pictures, 0.9)
    assert score > 0.9
    assert statuses == {"accepted", "suggested"}
    metadata = open_session(file.read_bytes()).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == [label.id for label in adapted.labels]
    # SigLIP serves the tiles and the crops, and is stored once, in half precision.
    weights = sum(path.stat().st_size for path in model.rglob("*.safetensors"))
    assert file.stat().st_size < 0.65 * weights


def test_what_cannot_be_exported_is_refused(adapted, tmp_path):
    taught = replace(adapted, decoder=replace(adapted.decoder, base=adapted.decoder))
    model, file = saved(taught, tmp_path / "model"), tmp_path / "model.onnx"
    for error, words, source, options in (
        (ModelError, "'teach' made", model, {}),
        (ModelError, "no trained classifier", model, {"close_ups": True}),
        (ModelError, "no trained classifier", "chinese", {"close_ups": True}),
        (SettingsError, "leave out --preset", model, {"preset": "quick"}),
        (SettingsError, "unknown preset", "chinese", {"preset": "paper"}),
    ):
        with pytest.raises(error, match=words):
            export_motifs(source, file, **options)
    assert not file.exists()


@pytest.mark.weights
@pytest.mark.parametrize(
    ("preset", "method", "megabytes"), [("default", "dense", 400), ("quick", "quick", 100)]
)
def test_a_starters_file_agrees_on_real_photos(real_data, preset, method, megabytes, tmp_path):
    file = export_motifs("chinese", tmp_path / "chinese.onnx", preset=preset)
    assert file.stat().st_size < megabytes * 1e6
    loader = EncoderLoader(precision="fp32", cache=False)
    recognizer = MotifRecognizer.from_taxonomies("chinese", loader, method=method)
    pictures = [load_photo(path).pixels for path in find_photos(real_data / "ornament/val")[::4]]
    assert agreement(file, recognizer, pictures, 0.5)[0] > 0.75
