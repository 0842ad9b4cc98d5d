"""Scoring a recogniser on labelled close-ups, or on photos with boxes."""

import copy
import os
from dataclasses import dataclass, replace
from typing import Unpack

from heritage_core import Dataset, DatasetError, Findings, Label, ModelCard, Photo, load_dataset
from heritage_core.photos import PathLike
from heritage_eval import Evaluation, EvaluationKeywords, evaluate_model
from heritage_motif.recognizer import MotifRecognizer
from heritage_motif.training.proposals import Proposals, ProposalSource, read_proposals


def evaluate_motifs(
    model: MotifRecognizer | PathLike,
    data: Dataset | PathLike,
    output: PathLike | None = None,
    *,
    regions: ProposalSource = None,
    **options: Unpack[EvaluationKeywords],
) -> Evaluation:
    """Run a recogniser on labelled photos, and return its scores, its mistakes and a report.

    Args:
        model: A loaded model, or its folder.
        data: Close-ups with a class each, or photos with boxes.
        output: A folder for report.html, with plots and pictures of the worst mistakes.
        regions: Proposals for photos with boxes: COCO files, or regions by name. Without them, it
            scores what the model's `find` gives.
        **options: `split` and `show_progress`, as for `heritage_eval.evaluate_model`.
    """
    dataset = load_dataset(data)
    proposals = None if regions is None else read_proposals(regions, dataset)
    model = MotifRecognizer.load(model) if isinstance(model, str | os.PathLike) else model
    if dataset.task == "classes":
        return evaluate_model(model, dataset, output, **options)
    if proposals is None and not (model.dense or model.proposer):
        raise DatasetError(
            "this model labels regions but finds none; give --regions FILE.json from "
            "'heritage-candidates propose'"
        )
    # A family, or an unnamed motif, is no class to score.
    model = copy.copy(model)
    model.settings = replace(model.settings, fall_back=False)
    return evaluate_model(_InRegions(model, proposals), dataset, output, **options)


@dataclass(frozen=True)
class _InRegions:
    """Adapts a recogniser and each photo's stored proposals to the `Finder` protocol."""

    recognizer: MotifRecognizer
    proposals: Proposals | None

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.recognizer.labels

    @property
    def card(self) -> ModelCard | None:
        return self.recognizer.card

    @property
    def fingerprint(self) -> str:
        return self.recognizer.fingerprint

    def find(self, photo: Photo) -> Findings:
        if self.proposals is not None and photo.name not in self.proposals:
            raise DatasetError(f"the proposals lack {photo.name}; propose for every photo scored")
        if self.proposals is not None:
            return self.recognizer.recognize(photo, self.proposals[photo.name])
        proposer = self.recognizer.proposer
        return self.recognizer.recognize(photo, proposer.propose(photo) if proposer else None)
