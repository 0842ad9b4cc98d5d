"""A motif model as an ONNX file: its detector for whole photos, or its classifier of close-ups."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from heritage_core import Kind, ModelError, Pixels, SettingsError
from heritage_core.photos import PathLike
from heritage_core.trust import Gate, Predictions
from heritage_encoders import EncoderLoader
from heritage_encoders.graphs import require_onnx
from heritage_learn import OnnxGraph, check_export, trial_picture
from heritage_motif.crops.classifiers import HeadClassifier, TrustedClassifier
from heritage_motif.model_folder import MotifModel
from heritage_motif.recognizer import MotifRecognizer
from heritage_motif.settings import threshold_for
from heritage_motif.vocabulary import TAXONOMIES

if TYPE_CHECKING:
    from torch import Tensor

EXPORT_PRESETS = ("default", "quick")


def export_motifs(
    model: PathLike,
    output: PathLike,
    *,
    preset: str = "default",
    close_ups: bool = False,
) -> Path:
    """Write a model as one ONNX file, and return its path. It needs the `onnx` extra.

    A dense model's file takes a whole photo, and gives each kept finding's box, label, score and
    status, as `find` does. A crop classifier's file takes a close-up, and does what `predict` does.

    Args:
        model: A folder from `train_motifs`, or a starter: "chinese" or "european".
        output: The file.
        preset: "quick" writes a starter on the small student encoder.
        close_ups: Of a model that has both, write the classifier of close-ups.
    """
    check_export(model, output, ".onnx")
    is_starter = str(model) in TAXONOMIES and not (Path(model) / "model.json").exists()
    if preset not in EXPORT_PRESETS:
        raise SettingsError(f"unknown preset '{preset}'; use {' or '.join(EXPORT_PRESETS)}")
    if preset == "quick" and not is_starter:
        raise SettingsError(f"only {' and '.join(TAXONOMIES)} are quick; leave out --preset")
    require_onnx()
    loader = EncoderLoader(device="cpu", precision="fp32", cache=False)
    if is_starter and not close_ups:
        method: Any = "quick" if preset == "quick" else "dense"
        starter = MotifRecognizer.from_taxonomies(str(model), loader, method=method)
        return _export_detector(starter, output)
    trained = None if is_starter else MotifModel.load(model, loader)
    if trained and trained.dense and not close_ups:
        return _export_detector(MotifRecognizer(trained.dense, settings=trained.settings), output)
    if not (trained and any(isinstance(x, HeadClassifier) for x in trained.branches.values())):
        raise ModelError(
            f"{model} has no trained classifier of close-ups; train one with --method head"
        )
    return _export_classifier(trained, output)


def _export_detector(recognizer: MotifRecognizer, output: PathLike) -> Path:
    """Write the dense model of a `recognizer` to `output`."""
    from heritage_motif.dense.tracing import add_detector

    dense, graph = recognizer.dense, OnnxGraph(is_large=True)
    assert dense is not None
    if dense.decoder.base or len(dense.detectors) > 1 or not dense.detectors[0].weights:
        raise ModelError(
            "a model that 'teach' made cannot be exported; export its survey as coco, and give "
            "that to 'heritage-motif train'"
        )
    # This comes first, since it also loads what the model reads lazily, which tracing cannot.
    expected = [finding.score for finding in recognizer.find(trial_picture())]
    boxes, *decision = add_detector(graph, dense, recognizer.settings)
    named = graph.name_decision(dense.decoder.answers, *decision)
    outputs = {"box": boxes} | {name: named[name] for name in ("label", "score", "status")}

    def agrees(found: Mapping[str, Any]) -> bool:
        # A box at a threshold may fall either way, and a refined one scores a little higher.
        floor = max(recognizer.settings.motif_threshold, recognizer.settings.component_threshold)
        return bool(abs(max([floor, *expected]) - max([floor, *found["score"]])) < 0.15)

    return graph.save(output, dense.labels, outputs, agrees, model=dense.fingerprint)


def _export_classifier(trained: MotifModel, output: PathLike) -> Path:
    """Write the classifiers of crops of a `trained` model to `output`."""
    import torch

    graph = OnnxGraph()
    branches = {name: x for name, x in trained.branches.items() if isinstance(x, HeadClassifier)}

    def judge(*embeddings: "Tensor") -> list["Tensor"]:
        if isinstance(motifs := branches.get("motifs"), TrustedClassifier):
            predictions = motifs.close_ups.predict(embeddings[0])
            decision = motifs.close_ups.gate.decide(predictions)
            return [rows[0] for rows in (*decision, predictions.probabilities)]
        # The paper's recipe: each branch has fixed thresholds, and its own run of the labels.
        decisions, tables, offset = [], [], 0
        for (name, branch), vectors in zip(branches.items(), embeddings, strict=True):
            kinds = (Kind.COMPONENT if name == "components" else x.kind for x in branch.labels)
            floors = [threshold_for(kind, trained.settings) for kind in kinds]
            tables.append(branch.head.probabilities(vectors))
            index, score, outcome = Gate().decide(Predictions.of(tables[-1], branch.labels), floors)
            decisions.append((index + offset, score, outcome))
            offset += len(branch.labels)
        indices, scores, outcomes = map(torch.cat, zip(*decisions, strict=True))
        # Outcomes rise from background to suggested, so a kept label wins, and then the best score.
        winner = (outcomes + scores).argmax(0, keepdim=True)
        columns = indices[winner], scores[winner], outcomes[winner], torch.cat(tables, 1)
        return [rows[0] for rows in columns]

    def classify(pictures: list[Pixels]) -> NDArray[np.float32]:
        return np.hstack([branch.classify(pictures) for branch in branches.values()])

    results = graph.trace(judge, *(graph.embed(branch.encoder) for branch in branches.values()))
    labels = [label for branch in branches.values() for label in branch.labels]
    return graph.save_classifier(output, labels, results, classify, model=trained.card.fingerprint)
