"""A trained damage model as one file that runs without this toolkit."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from heritage_core import ModelError, SettingsError
from heritage_core.files import atomic_path
from heritage_core.photos import PathLike
from heritage_damage.backbones.backend import import_keras
from heritage_damage.backbones.keras import KerasBackbone
from heritage_damage.classifier import Classifier
from heritage_damage.model import DamageModel
from heritage_encoders import JoinedEncoder
from heritage_encoders.graphs import export_module
from heritage_learn import OnnxGraph, check_export, resize_like_pillow, trial_picture

if TYPE_CHECKING:
    from torch import Tensor


def export_damage(
    model: PathLike, output: PathLike, *, map_size: tuple[int, int] | None = None
) -> Path:
    """Write the classifier or the map of a `model` as one file, `output`, and return it.

    A classifier's `.onnx` file takes a close-up of any size, and gives what `predict` does,
    statuses included. It needs the `onnx` extra. A `.keras` file is for a classifier with a Keras
    backbone. It has only Keras' own layers, and gives probabilities.

    Args:
        model: A model folder, or "cracks" for the starter.
        output: FILE.onnx or FILE.keras.
        map_size: Write the map, for photos of about this width and height. A model with no
            classifier always writes its map, by default for 1,344 × 896.
    """
    check_export(model, output, ".onnx", ".keras")
    trained = DamageModel.load(model, device="cpu", precision="fp32")
    is_keras = Path(output).suffix.lower() == ".keras"
    if trained.classifier and not map_size:
        return (_write_keras if is_keras else _write_onnx)(
            trained, trained.classifier, Path(output)
        )
    if is_keras:
        raise SettingsError(f"a map exports only as ONNX; name it {Path(output).stem}.onnx")
    from heritage_damage.map_export import write_map

    return write_map(trained, output, map_size or (1344, 896))


def _write_onnx(model: DamageModel, classifier: Classifier, output: Path) -> Path:
    """Write the backbone, the head, the sky screen and the gate as one ONNX graph."""
    import torch

    def judge(vectors: "Tensor") -> list["Tensor"]:
        predictions = classifier.head.predict(vectors)
        is_sky = classifier.sky.logits(vectors)[:, 0] > 0
        distances = torch.where(is_sky, torch.inf, predictions.distances)
        decision = classifier.head.gate.decide(replace(predictions, distances=distances))
        return [rows[0] for rows in (*decision, predictions.probabilities)]

    graph, backbone = OnnxGraph(), classifier.backbone
    if isinstance(backbone, JoinedEncoder):
        vectors = graph.embed(backbone)
    else:
        vectors = _embed_with_keras(graph, backbone)
    return graph.save_classifier(
        output,
        model.labels,
        graph.trace(judge, vectors),
        model.classify,
        model=model.fingerprint,
        undamaged=model.undamaged,
    )


def _embed_with_keras(graph: OnnxGraph, backbone: Any) -> Any:
    """Add a `KerasBackbone` to a `graph`, and return the picture's vector."""
    import torch

    network = backbone.as_keras_model()
    if not isinstance(network, torch.nn.Module):
        raise SettingsError("a Keras backbone goes to ONNX through torch; unset KERAS_BACKEND")
    width, height = backbone.size
    with import_keras().device("cpu"):
        traced = export_module(network, network, [torch.zeros(1, height, width, 3)])

    def resize(picture: "Tensor") -> "Tensor":
        pixels = resize_like_pillow(picture, height, width, Image.Resampling.BILINEAR)
        return pixels.permute(0, 2, 3, 1)

    return graph.include(traced, *graph.trace(resize, graph.picture))[0]


def _write_keras(model: DamageModel, classifier: Classifier, output: Path) -> Path:
    """Write a Keras model from RGB pictures of any size, 0 to 255, to probabilities."""
    if not isinstance(classifier.backbone, KerasBackbone):
        raise SettingsError(
            "only a model with a Keras backbone exports to .keras, and this one's is a torch "
            f"network; export it as {output.stem}.onnx"
        )
    keras = import_keras()
    with keras.device("cpu"):
        pictures = keras.Input((None, None, 3), name="pictures")
        width, height = classifier.backbone.size
        resized = keras.layers.Resizing(height, width, antialias=True)(pictures)
        x = classifier.backbone.as_keras_model()(keras.ops.round(keras.ops.clip(resized, 0, 255)))
        for number, (weights, bias) in enumerate(layers := classifier.head.head.layers, 1):
            layer = keras.layers.Dense(len(bias), "relu" if number < len(layers) else "softmax")
            x = layer(x)
            layer.set_weights([weights, bias])
        picture = trial_picture()
        with atomic_path(output) as draft:
            keras.Model(pictures, x, name="damage").save(saved := draft.with_suffix(".keras"))
            found = keras.saving.load_model(saved).predict_on_batch(
                np.array([picture] * 2, np.float32)
            )
            if not np.allclose(found, model.classify([picture]), atol=0.1):
                raise ModelError(
                    "in Keras it does not give the model's results; export it as .onnx"
                )
            saved.replace(draft)
    return output
