"""Training a damage model: its classifier, and the dense head for its maps."""

import statistics
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from heritage_core import (
    Dataset,
    DatasetError,
    Kind,
    Sample,
    SettingsError,
    Taxonomy,
    photo_header,
)
from heritage_core.files import cache_key
from heritage_core.runtime import progress
from heritage_damage.backbones.backend import import_keras
from heritage_damage.backbones.loading import (
    FrozenBackbone,
    adopt_backbone,
    backbone_name,
    load_backbone,
)
from heritage_damage.classifier import Classifier
from heritage_damage.dense.tokens import TokenReader
from heritage_damage.model import TASK, DamageModel, Mapper
from heritage_damage.outlines.scoring import score_table
from heritage_damage.settings import DEFAULT, TrainingSettings
from heritage_damage.training.comparison import comparison_report, time_and_predict
from heritage_damage.training.report import tuning_report
from heritage_damage.training.sky import fit_sky_head
from heritage_damage.training.tuning import tune
from heritage_damage.vocabulary import remainder_label, undamaged_classes
from heritage_encoders import EncoderLoader
from heritage_encoders.runtime import Compute
from heritage_eval import Evaluation, ModelResult, TrainingSet
from heritage_eval.reports import Report
from heritage_eval.trust import Examples
from heritage_learn.training import Trained, Trainer, TrainingKeywords


class DamageTrainer(Trainer[TrainingSettings, ModelResult]):
    """Trains on pictures with one class each, or on photos with masks.

    Args:
        data: A dataset from `load_damage_dataset`.
        undamaged: The classes that are no damage, if their names do not show it.
        backbone: A network or encoder of the user's, or None to load the one in the settings.
        options: As `TrainingOptions` lists them.
    """

    task, packages = TASK, ("keras", "keras-tuner", "timm", "torch", "transformers")

    def __init__(
        self,
        data: Dataset,
        undamaged: Collection[str],
        backbone: Any,
        **options: Unpack[TrainingKeywords],
    ) -> None:
        super().__init__(data, **options)
        self._taxonomy, self._named_undamaged = (
            Taxonomy.load(self.options.taxonomy or "damage"),
            undamaged,
        )
        self._loader = EncoderLoader(weights=self.options.weights, **self.options.compute)
        self._backbone, self._is_outlined = backbone, data.task != "classes"

    def prepare(self, settings: TrainingSettings, *, with_test: bool) -> TrainingSet:
        """Split the data, and decide the model's classes and which of them are no damage."""
        import_keras()  # A missing back end is named before the long work.
        data = super().prepare(settings, with_test=with_test)
        if with_test and not data.has_validation:
            raise DatasetError("no group is left for validation; add photos of other buildings")
        labels, self._families = data.without_test().dataset.class_labels(
            Kind.DAMAGE, self._taxonomy
        )
        self._labels = tuple(replace(label, kind=Kind.DAMAGE) for label in labels)
        self._undamaged = undamaged_classes(labels, self._named_undamaged)
        if self._is_outlined:
            damages = [label for label in self._labels if label.id not in self._undamaged]
            if not 1 <= len(damages) <= 250:
                raise DatasetError(f"outlines need 1 to 250 classes of damage, not {len(damages)}")
            remainder = remainder_label(damages)
            self._labels, self._undamaged = (*damages, remainder), [remainder.id]
        elif len(labels) < 2 or all(label.background for label in labels):
            raise DatasetError(
                f"training needs pictures of two classes, and the data has only {labels[0].id}; "
                "add another, such as 'undamaged'"
            )
        return data

    def plan(
        self, data: TrainingSet, settings: TrainingSettings
    ) -> tuple[object, Callable[[Path], Trained]]:
        """Load the backbone, and return what the model depends on and the function that fits it."""
        name = settings.backbone
        if self._is_outlined and name == DEFAULT.backbone:
            name = name.partition("+")[0]  # Only a backbone's first network gives tokens.
        if self._backbone is None:
            backbone = load_backbone(name, self._loader, native=settings.native)
            name = backbone_name(name)
        else:
            name, backbone = adopt_backbone(self._backbone, self._loader)
        settings, backend = replace(settings, backbone=name), import_keras().backend.backend()
        depends_on: object = self._labels, self._undamaged, settings, backbone.fingerprint, backend
        if self._is_outlined:
            if not TokenReader(backbone).per_window:
                raise SettingsError("outlines need a backbone with feature maps; use dinov2-small")
            masks = (x.mask for s in data.dataset for x in (*s.annotations, *s.ignored))
            depends_on = depends_on, cache_key([mask.to_bytes().hex() for mask in masks if mask])
        fit = self._fit_outlines if self._is_outlined else self._fit_classes
        return depends_on, partial(fit, data.dataset.samples, settings, backbone)

    def evaluate(self, folder: Path, test: Dataset) -> ModelResult:
        """Measure the model saved in `folder` on the `test` split."""
        return time_and_predict(folder, test, self.options)

    def tabulate(
        self, results: Mapping[str, ModelResult], test: Dataset, notes: list[str]
    ) -> Report:
        """Lay out the `results` as the paper's Tables 6 to 8."""
        return comparison_report(results, test, notes)

    def _fit_classes(
        self,
        samples: Sequence[Sample],
        settings: TrainingSettings,
        backbone: FrozenBackbone,
        folder: Path,
    ) -> Trained:
        """Fit the classifier and the dense head. `folder` keeps finished trials."""
        from heritage_damage.training.collages import fit_on_collages

        start, labels, show = time.monotonic(), self._labels, self.options.show_progress
        vectors = backbone.embed(sample.load() for sample in progress(samples, show=show))
        seconds, ids = {"features": time.monotonic() - start}, [label.id for label in labels]

        indices = np.array([ids.index(sample.label or "") for sample in samples])
        examples = Examples(vectors, indices, np.array([sample.group for sample in samples]))
        is_val, journal = np.array([x.split == "val" for x in samples]), folder / "trials.json"
        tuned = tune(examples, is_val, labels, settings, backbone.widths, journal, show)
        seconds["tuning"] = time.monotonic() - start - seconds["features"]

        summary = [*tuned.summary(), _describe_undamaged(self._undamaged)]
        sky, side = fit_sky_head(backbone, vectors, settings.seed), _median_side(samples)
        mapper: Mapper
        mapper = classifier = Classifier(backbone, tuned.head, sky, side)
        if settings.collages and (reader := TokenReader(backbone)).per_window:
            mapper, accuracy = fit_on_collages(classifier, reader, samples, settings, show)
            if accuracy is not None:
                summary.append(f"Maps of validation collages: {accuracy:.0%} right.")
        else:
            summary.append("Maps give each square of a photo one class, which is coarse.")
        seconds["maps"] = time.monotonic() - start - sum(seconds.values())

        truth = ((sample, None, sample.label or "") for sample in samples)
        return Trained(
            card=self._card(tuned.scores() | {"seconds": seconds}, side),
            training={"backbone": settings.backbone, "backend": import_keras().backend.backend()},
            summary=summary,
            report=tuning_report(tuned, settings.backbone),
            diagnoses=Evaluation.of_logits(tuned.logits, labels, truth, "Held out"),
            save=lambda card, draft: DamageModel.of(card, mapper, backbone, classifier).save(draft),
        )

    def _fit_outlines(
        self,
        samples: Sequence[Sample],
        settings: TrainingSettings,
        backbone: FrozenBackbone,
        _: Path,
    ) -> Trained:
        """Fit a mapper to masks, and score it on val."""
        from heritage_damage.training.outlined import fit_on_masks

        compute = Compute.choose(self.options.device, self.options.precision)
        side, show = _median_side(samples), self.options.show_progress
        mapper, scores = fit_on_masks(
            TokenReader(backbone), compute, samples, self._labels, side, settings.seed, show
        )
        f1 = {name: [score.f1 for score in pair] for name, pair in scores.items()}
        summary = [
            f"Validation pixel F1 of {name}: {tolerant:.2f} within 2 px, {strict:.2f} strict."
            for name, (tolerant, strict) in f1.items()
        ]
        return Trained(
            card=self._card({"pixel_f1": f1}, side),
            training={"backbone": settings.backbone},
            summary=summary or ["No photo could be held out, so the outlines were not scored."],
            report=Report(
                title=f"Training of damage outlines on {settings.backbone}",
                data={"pixel_f1": f1},
                tables=[score_table(scores, "Outlines on validation")],
            ),
            save=lambda card, draft: DamageModel.of(card, mapper, backbone).save(draft),
        )

    def _card(self, scores: Mapping[str, Any], side: int) -> dict[str, Any]:
        """Give the fields of the model's card, with its `scores` and its pictures' `side`."""
        return {
            "classes": self._labels,
            "families": self._families,
            "preprocessing": {"training_side": side},
            "thresholds": {"undamaged": self._undamaged},
            "scores": scores,
        }


def _median_side(samples: Sequence[Sample]) -> int:
    """Return the median of the pictures' short sides."""
    return round(statistics.median(min(photo_header(x.path).size) for x in samples if x.path))


def _describe_undamaged(undamaged: Sequence[str]) -> str:
    """Say which classes are taken for no damage, or warn that none is."""
    if undamaged:
        return f"Taken for no damage: {', '.join(undamaged)}."
    return (
        "Every class is taken for damage, so a map will show damage wherever it assesses. "
        "Add pictures of sound surfaces, or name their class with --undamaged."
    )
