"""Exporting a model as one ONNX file: torch's exporter traces each stage, and they are joined."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from heritage_core import Label, ModelError, Pixels, SettingsError
from heritage_core.files import check_output_file, write_atomically
from heritage_core.photos import PathLike
from heritage_core.trust import Gate
from heritage_encoders import FrozenEncoder, JoinedEncoder
from heritage_encoders.graphs import export_module, open_session, require_onnx

if TYPE_CHECKING:
    from torch import Tensor

_MAX_BYTES = 2 * 10**9
# Smaller tensors hold thresholds, biases and sizes, and take little room.
_LARGE_BYTES = 2**16


class Value(NamedTuple):
    """A tensor in an `OnnxGraph`: its `name`, and the `example` that the test picture gives."""

    name: str
    example: NDArray[Any]


class OnnxGraph:
    """An ONNX graph that is built stage by stage. Its input is `picture`, height × width × 3 bytes.

    Each stage is run on a test picture as it is added, which gives the next stage its example.
    Weights that several stages use are stored once.

    Args:
        is_large: Store large weights in half precision, although the graph computes in fp32, and
            leave it to onnxruntime to simplify traced stages, which takes the exporter minutes.
    """

    def __init__(self, *, is_large: bool = False) -> None:
        self._onnx, self._is_large = require_onnx("onnx"), is_large
        self._stored: dict[tuple[bytes, tuple[int, ...]], str] = {}
        self.picture = Value("picture", trial_picture())
        picture = self._describe("picture", self.picture, ["height", "width", 3])
        self._graph = self._onnx.helper.make_graph([], "model", [picture], [])

    def include(self, model: bytes, *inputs: Value) -> list[Value]:
        """Add a serialised ONNX `model` as a stage on these `inputs`, and return its outputs."""
        stage = self._onnx.load_from_string(model).graph
        feed = {port.name: x.example for port, x in zip(stage.input, inputs, strict=True)}
        examples = open_session(model).run(None, feed)
        self._onnx.compose.add_prefix_graph(stage, f"stage_{len(self._graph.node)}/", inplace=True)
        for port, value in zip(stage.input, inputs, strict=True):
            self._add_node("Identity", [value.name], port.name)
        for weights in stage.initializer:
            self._add_weights(weights)
        self._graph.node.extend(stage.node)
        return [Value(port.name, x) for port, x in zip(stage.output, examples, strict=True)]

    def trace(self, function: Callable[..., Any], *inputs: Value) -> list[Value]:
        """Add a `function` of torch tensors as a stage on these `inputs`, and return its outputs.

        Every axis stays free to vary, unless the function fixes it or its example has length 1.
        """
        import torch

        examples = [torch.tensor(value.example) for value in inputs]
        sizes = [[torch.export.Dim.AUTO] * example.ndim for example in examples]
        stage = export_module(
            torch.nn.Module(), function, examples, sizes, optimize=not self._is_large
        )
        return self.include(stage, *inputs)

    def embed(self, encoder: JoinedEncoder) -> Value:
        """Add an `encoder` with its preprocessing, and return the picture's vector, 1 × width."""
        vectors = []
        for part in encoder.parts:
            # A user's stored module is an ONNX graph already.
            network = part.to_onnx()
            vectors += self.include(network, *self.trace(partial(_preprocess, part), self.picture))
        name = f"embedding_{len(self._graph.node)}"
        self._add_node("Concat", [vector.name for vector in vectors], name, axis=1)
        return Value(name, np.hstack([vector.example for vector in vectors]))

    def name_decision(
        self, labels: Sequence[Label], index: Value, score: Value, outcome: Value
    ) -> dict[str, Value]:
        """Turn the `index` among `labels`, the `score` and the `outcome` of `Gate.decide` to text.

        Returns:
            The outputs label, score, status, reason, family and family_status.
        """
        statuses, reasons, family_statuses = zip(*Gate.OUTCOMES, strict=True)
        return {
            "label": self._look_up([label.id for label in labels], index),
            "score": score,
            "status": self._look_up(statuses, outcome),
            "reason": self._look_up(reasons, outcome),
            "family": self._look_up([label.family for label in labels], index),
            "family_status": self._look_up(family_statuses, outcome),
        }

    def save_classifier(
        self,
        output: PathLike,
        labels: Sequence[Label],
        results: Sequence[Value],
        classify: Callable[[list[Pixels]], NDArray[np.floating]],
        **metadata: object,
    ) -> Path:
        """Write a classifier's graph to `output`, if it agrees with the model on the test picture.

        Args:
            output: The file.
            labels: The model's classes.
            results: The picture's three scalars from `Gate.decide`, and then its probabilities.
            classify: Gives the model's own probabilities for a list of pictures.
            **metadata: JSON values to store in the file.
        """
        *decision, probabilities = results
        outputs = self.name_decision(labels, *decision) | {"probabilities": probabilities}

        def agrees(found: Mapping[str, Any]) -> bool:
            return np.allclose(found["probabilities"], classify([trial_picture()]), atol=0.05)

        return self.save(output, labels, outputs, agrees, **metadata)

    def save(
        self,
        output: PathLike,
        labels: Sequence[Label],
        outputs: Mapping[str, Value],
        agrees: Callable[[Mapping[str, Any]], bool],
        **metadata: object,
    ) -> Path:
        """Write the graph to `output`, if it agrees with the model on the test picture.

        Args:
            output: The file.
            labels: The model's classes, whose ids are stored as the metadata's `classes`.
            outputs: The graph's outputs, by name. If one is `box`, all have a row for each box.
                If one is `cells`, all are grids of any size.
            agrees: Compares the outputs for the test picture, by name, with the model's own.
            **metadata: JSON values to store in the file.
        """
        helper = self._onnx.helper
        if sum(len(tensor.raw_data) for tensor in self._graph.initializer) > _MAX_BYTES:
            raise ModelError("an ONNX file holds at most 2 GB; train on a smaller encoder")
        for name, value in outputs.items():
            shape = ["boxes", *value.example.shape[1:]] if "box" in outputs else value.example.shape
            shape = ["rows", "columns", *shape[2:]] if "cells" in outputs else shape
            self._add_node("Identity", [value.name], name)
            self._graph.output.append(self._describe(name, value, shape))
        opsets = [helper.make_opsetid("", 18)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=10)
        metadata["classes"] = [label.id for label in labels]
        helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
        content = model.SerializeToString()
        found = open_session(content).run(None, {"picture": trial_picture()})
        if not agrees(dict(zip(outputs, found, strict=True))):
            raise ModelError(
                "the exported graph does not give the model's results; please report it"
            )
        write_atomically(output, content)
        return Path(output)

    def _add_weights(self, weights: Any) -> None:
        """Store an initializer, or else refer to an equal one that an earlier stage stored."""
        onnx, name = self._onnx, weights.name
        if weights.data_type == onnx.TensorProto.FLOAT and len(weights.raw_data) >= _LARGE_BYTES:
            key = sha256(weights.raw_data).digest(), tuple(weights.dims)
            if (first := self._stored.setdefault(key, name)) != name:
                self._add_node("Identity", [first], name)
                return
            values = onnx.numpy_helper.to_array(weights)
            if self._is_large and np.abs(values).max() < np.finfo(np.float16).max:
                weights = onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}_half")
                self._add_node("Cast", [weights.name], name, to=onnx.TensorProto.FLOAT)
        self._graph.initializer.append(weights)

    def _look_up(self, texts: Sequence[str | None], indices: Value) -> Value:
        """Add a lookup of `indices` among `texts`, since torch has no strings. None gives ""."""
        table = np.array([str(text or "") for text in texts], object)
        name = f"text_{len(self._graph.node)}"
        self._graph.initializer.append(self._onnx.numpy_helper.from_array(table, f"{name}_table"))
        self._add_node("Gather", [f"{name}_table", indices.name], name)
        return Value(name, np.asarray(table[indices.example], object))

    def _add_node(self, operator: str, inputs: list[str], output: str, **attributes: int) -> None:
        """Append one ONNX `operator`, from the tensors named `inputs` to one named `output`."""
        self._graph.node.append(
            self._onnx.helper.make_node(operator, inputs, [output], **attributes)
        )

    def _describe(self, name: str, value: Value, shape: Sequence[int | str]) -> Any:
        """Declare an input or output, with the element type of a `value`."""
        helper = self._onnx.helper
        element_type = helper.np_dtype_to_tensor_dtype(value.example.dtype)
        return helper.make_tensor_value_info(name, element_type, shape)


def resize_like_pillow(
    picture: "Tensor", height: int, width: int, resample: Image.Resampling
) -> "Tensor":
    """Resize a `picture`, H × W × 3 bytes, to 1 × 3 × `height` × `width` floats from 0 to 255.

    Like Pillow with this `resample` filter, it resizes one axis at a time, and rounds after each.
    """
    from torch.nn.functional import interpolate

    if (mode := resample.name.lower()) not in ("bicubic", "bilinear"):
        raise SettingsError(f"ONNX cannot resize by {resample.name}; use bicubic or bilinear")
    pixels = picture.float().permute(2, 0, 1)[None]
    for size in (picture.shape[0], width), (height, width):
        pixels = (interpolate(pixels, size, mode=mode, antialias=True) + 0.5).floor().clip(0, 255)
    return pixels


def _preprocess(encoder: FrozenEncoder, picture: "Tensor") -> "Tensor":
    """Resize and normalise a `picture` as the `encoder` does."""
    steps = encoder.preprocessing
    return encoder.normalise(
        resize_like_pillow(picture, steps.size, steps.size, steps.resample) / 255
    )


def trial_picture() -> Pixels:
    """The picture that exports are tested on. It has grain, or rounding would sway a network."""
    noise = np.random.default_rng(0).integers(50, 206, (60, 80, 3), np.uint8)
    return np.asarray(Image.fromarray(noise).resize((400, 300)))


def check_export(model: PathLike, output: PathLike, *suffixes: str) -> None:
    """Check that `output` has one of these `suffixes`, and would not harm the `model` folder."""
    if Path(output).suffix.lower() not in suffixes:
        raise SettingsError(f"{output}: give a name that ends in {' or '.join(suffixes)}")
    check_output_file(output, model)
