"""The paper's variants and ours, trained on one dataset and scored on its test split."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from heritage_core import (
    Dataset,
    DatasetError,
    ModelCard,
    Sample,
)
from heritage_core.runtime import progress
from heritage_eval import ModelResult
from heritage_learn.training import TrainingOptions
from heritage_motif.model_folder import TASK
from heritage_motif.recognizer import MotifRecognizer
from heritage_motif.settings import PAPER
from heritage_motif.training.proposals import (
    Proposals,
)

PROPOSERS = {
    "default": "",
    "paper": " --preset paper",
    "unfiltered": " --preset paper --no-filter",
    "loose": " --preset loose",
}
"""Each set of proposals, and its options for `heritage-candidates propose`."""

RECIPE_NAMES = {"paper": "The paper's recipe", "linear": "Linear head", "default": "Default"}


def run_variants(
    models: Mapping[str, Path],
    test: Dataset,
    proposals: Mapping[str, Proposals],
    notes: list[str],
    options: TrainingOptions,
) -> dict[str, ModelResult]:
    """Run the trained `models`, by their recipes' names, and the variants that need none."""

    def samples() -> Iterable[Sample]:
        return progress(test.samples, show=options.show_progress)

    def load(name: str) -> MotifRecognizer:
        return MotifRecognizer.load(models[name], **options.compute)

    if "paper" in models:
        epochs = ModelCard.load(models["paper"], TASK).training["tuning"]["epochs"]
        notes.append(f"The paper's recipe ran for {epochs} of 100 epochs.")
    if test.task == "classes":
        return {
            RECIPE_NAMES.get(name, name): ModelResult(
                list(map(load(name).predict, map(Sample.load, samples())))
            )
            for name in models
        }
    if missing := [s.name for s in test for listed in proposals.values() if s.name not in listed]:
        raise DatasetError(f"one set of proposals lacks the test photo {missing[0]}")
    results = {}
    for title, (model, source, changes) in _VARIANTS.items():
        if source is not None and source not in proposals:
            command = f"heritage-candidates propose{PROPOSERS[source]}"
            notes.append(f"Left out '{title}': give --regions {source}=FILE from '{command}'.")
        elif model is None or model in models:
            recognizer = load(model) if model else MotifRecognizer(settings=_NO_CLASSIFIER)
            # A family alone is no class to score.
            recognizer.settings = replace(recognizer.settings, fall_back=False, **changes)
            given = proposals[source] if source else {}
            kept = [recognizer.recognize(s.load(), given.get(s.name)).kept() for s in samples()]
            results[title] = ModelResult(kept, ignore_classes=model is None)
    return results


_NO_CLASSIFIER = replace(PAPER, classify=False)
# Each variant's trained model, its set of proposals, and its changes to the model's settings.
_VARIANTS: dict[str, tuple[str | None, str | None, dict[str, bool]]] = {
    "Swin on the whole photo": ("paper", None, {"reject": False, "aggregate": False}),
    "SAM only": (None, "unfiltered", {"aggregate": False}),
    "SAM and filtering": (None, "paper", {"aggregate": False}),
    "SAM, filtering and aggregation": (None, "paper", {}),
    "The paper's whole workflow": ("paper", "paper", {}),
    "Loosened thresholds, linear head": ("linear", "loose", {}),
    "Default": ("default", "default", {}),
}


def with_proposals(dataset: Dataset, proposals: Mapping[str, Proposals]) -> Dataset:
    """Keep the photos of a `dataset` that the default `proposals` list."""
    if "default" not in proposals or not proposals.keys() <= PROPOSERS.keys():
        raise DatasetError(
            "a comparison on boxes needs --regions FILE.json from 'heritage-candidates propose', "
            f"and takes others as NAME=FILE.json, named {', '.join(list(PROPOSERS)[1:])}"
        )
    samples = tuple(sample for sample in dataset if sample.name in proposals["default"])
    if not samples or ("test" in dataset.splits and all(s.split != "test" for s in samples)):
        raise DatasetError("the default proposals must list training photos and test photos")
    return replace(dataset, samples=samples)
