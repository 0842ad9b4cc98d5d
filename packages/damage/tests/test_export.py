import json
import pickle
import re
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from heritage_core import (
    DatasetError,
    OutputError,
    SettingsError,
    load_dataset,
    load_photo,
)
from heritage_damage import (
    DamageMap,
    DamageModel,
    HeadSettings,
    evaluate_damage,
    export_damage,
    train_damage,
)
from heritage_damage.backbones.backend import import_keras
from heritage_damage.backbones.keras import KerasBackbone
from heritage_damage.cli import main
from heritage_damage.dense.skies import draw_skies
from heritage_encoders.graphs import open_session

NO_SEARCH = HeadSettings(epochs=8, learning_rate=0.02, standardise=True, anneal=True, hidden=8)


@pytest.fixture(scope="module")
def pictures(data):
    return [load_photo(path).pixels for path in sorted(data.glob("test/*/*"))]


def same_in_onnx(folder, pictures, file):
    assert main(["export", str(folder), "-o", str(file)]) == 0
    session = open_session(file.read_bytes())
    found = DamageModel.load(folder, precision="fp32").predict_all(pictures)
    for pixels, ours in zip(pictures, found, strict=True):
        label, score, status, reason = session.run(None, {"picture": pixels})[:4]
        assert (label, status, reason) == (ours.label, ours.status, ours.reason or "")
        assert score == pytest.approx(ours.score, abs=0.03)
    return {finding.reason or finding.status for finding in found}


def test_the_onnx_file_gives_the_same_labels_and_statuses(model, pictures, tmp_path):
    skies = draw_skies(3)
    assert same_in_onnx(model, pictures + skies, tmp_path / "a.onnx") >= {"accepted", "unfamiliar"}


@pytest.mark.weights
def test_the_onnx_file_agrees_on_real_photos(real_data, quick, tmp_path):
    whole = load_dataset(real_data / "damage")
    some = replace(whole, samples=whole.subset("train").samples[::6])
    settings = replace(quick, backbone="resnet18@64", head=NO_SEARCH, target_error=0.3)
    folder = train_damage(some, tmp_path / "model", settings).model
    pictures = [sample.load().pixels for sample in whole.subset("test").samples[::4]]
    assert len(same_in_onnx(folder, pictures, tmp_path / "model.onnx")) > 1


def test_a_torch_backbone_is_pointed_to_onnx(model, tmp_path):
    with pytest.raises(SettingsError, match=r"Keras backbone.*export it as plaster\.onnx"):
        export_damage(model, tmp_path / "plaster.keras")
    assert not (tmp_path / "plaster.keras").exists()


@pytest.mark.keras
def test_a_keras_backbone_keeps_its_preprocessing(data, quick, pictures, tmp_path):
    keras = import_keras()
    keras.utils.set_random_seed(0)
    network = keras.Sequential([keras.Input((16, 24, 3)), keras.layers.Conv2D(6, 3)])
    backbone = KerasBackbone(network, preprocess="vgg19", device="cpu")
    settings = replace(quick, head=NO_SEARCH, refit=False)
    folder = train_damage(data, tmp_path / "model", settings, backbone=backbone).model
    expected = pickle.loads(pickle.dumps(DamageModel.load(folder))).classify(pictures)
    file = export_damage(folder, tmp_path / "model.keras")
    config = zipfile.ZipFile(file).read("config.json").decode()
    assert {name.split(".")[0] for name in re.findall(r'"module": "(.*?)"', config)} == {"keras"}
    plain = keras.saving.load_model(file)
    assert plain.predict_on_batch(np.array(pictures)) == pytest.approx(expected, abs=0.03)
    if keras.backend.backend() == "torch":
        same_in_onnx(folder, pictures, tmp_path / "model.onnx")


def test_an_export_replaces_nothing_of_the_users(model, tmp_path):
    (tmp_path / "mine.onnx").write_text("mine")
    with pytest.raises(OutputError, match="did not write it"):
        export_damage(model, tmp_path / "mine.onnx")
    with pytest.raises(OutputError, match="into the input"):
        export_damage(model, model / "model.onnx")
    with pytest.raises(SettingsError, match=r"\.onnx or \.keras"):
        export_damage(model, tmp_path / "model.h5")


def test_evaluate_scores_the_test_split(model, data, make_scenes, tmp_path):
    assert main(["evaluate", str(model), str(data), "-o", str(tmp_path / "scores")]) == 0
    report = json.loads((tmp_path / "scores/report.json").read_text())
    assert (report["count"], report["accuracy"]["value"], report["mistakes"]) == (24, 1, [])
    assert evaluate_damage(model, data, split="train").scores.count == 120
    with pytest.raises(DatasetError, match="only boxes"):
        evaluate_damage(model, make_scenes(tmp_path / "boxes", 2))
    (held_out,) = json.loads((model / "report.json").read_text())["held_out"]
    assert held_out["count"] == 120


def test_a_map_is_a_table_a_picture_and_a_file(model, pictures, tmp_path):
    wall = np.vstack([np.hstack(pictures[:4]), np.hstack(pictures[-4:])])
    damage = pickle.loads(pickle.dumps(DamageModel.load(model))).map(wall)
    rows = {row["label"]: row for row in damage.to_rows()}
    assert (rows["algae"]["is_damage"], rows["Normal"]["is_damage"]) == (True, False)
    for finding in damage.findings().kept():
        rows[finding.label]["area"] -= finding.region.area
    assert rows["algae"]["share"] > 0.2
    assert rows["algae"]["area"] == pytest.approx(0, abs=1)
    damage.save(tmp_path / "map.json")
    loaded = DamageMap.load(tmp_path / "map.json")
    assert (loaded.findings(), loaded.labels) == (damage.findings(), damage.labels)
    assert loaded.draw(wall) == damage.draw(wall)
    with pytest.raises(SettingsError, match="give the photo that was mapped"):
        loaded.draw(np.zeros((90, 10, 3), np.uint8))
    page = replace(
        damage, labels=[replace(x, id=f"<b>{x.id}") for x in damage.labels]
    )._repr_html_()
    assert ("<b>" in page, "&lt;b&gt;algae" in page, "data:image/png" in page) == (
        False,
        True,
        True,
    )
    with pytest.raises(DatasetError, match="did not write it"):
        DamageMap.load(model / "model.json")
