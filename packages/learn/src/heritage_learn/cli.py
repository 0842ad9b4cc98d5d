"""What the tasks' train, compare, evaluate and export commands have in common."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from cyclopts import Parameter

from heritage_core import Dataset, Taxonomy
from heritage_core.runtime.dataset_options import DatasetOptions, GroupingOptions
from heritage_encoders.options import ComputeOptions, EncoderOptions
from heritage_eval.reports import Report
from heritage_learn.training.trainer import Comparison, TrainingRun

__all__ = ["EvaluationCommand", "TrainingCommand", "print_export"]


@Parameter(name="*")
@dataclass(frozen=True)
class TrainingCommand:
    """The options of every train and compare command.

    Attributes:
        output: The folder to write.
        overwrite: Replace what an earlier run wrote there.
        mistakes: With train, also write MODEL.mistakes.html, which shows training photos.
        taxonomy: A taxonomy's name or file, which gives the classes their names and families.
        target_error: The share of accepted labels that may be wrong on the average building.
        seed: The seed for the split and the training. By default 0.
        lang: The report's language. By default English, with classes as the dataset spells them.
    """

    output: Path
    overwrite: bool = False
    mistakes: bool = False
    taxonomy: str | None = None
    target_error: float = 0.05
    seed: int = 0
    lang: Literal["en", "zh"] | None = None
    dataset: GroupingOptions = GroupingOptions()
    compute: EncoderOptions = EncoderOptions()

    def run(
        self,
        train: Callable[..., TrainingRun | Comparison],
        dataset: Dataset,
        settings: object,
        data: Path | None = None,
        **keywords: object,
    ) -> list[str]:
        """Call a task's `train` or compare function, print its result, and return what it skipped.

        The function gets the `dataset`, its `settings`, these options and any other `keywords`.
        `data` is the path that the dataset was read from, which a comparison's report names.
        """
        sources = {
            "Dataset": data,
            "Split file": self.dataset.split_file,
            "Taxonomy": self.taxonomy,
        }
        result = train(
            dataset,
            self.output,
            settings,
            taxonomy=self.taxonomy,
            overwrite=self.overwrite,
            mistakes=self.mistakes,
            language=self.lang,
            sources=sources,
            weights=self.compute.weights,
            **self.compute.keywords,
            **self.dataset.keywords,
            **keywords,
        )
        skipped = list(result.skipped.values())
        if isinstance(result, Comparison):
            print(f"{result.report.to_text(self.lang)}\n\nWrote {result.page}")
            return skipped + [f"{name}: {cause}" for name, cause in result.failed.items()]
        for note in result.notes:
            print("note:", note, file=sys.stderr)
        print(
            *result.summary, f"Wrote {result.model}. See {result.model / 'report.html'}", sep="\n"
        )
        if result.mistakes:
            print(f"Its worst mistakes are in {result.mistakes}, which shows training photos.")
        return skipped


@Parameter(name="*")
@dataclass(frozen=True)
class EvaluationCommand:
    """The options of every evaluate command.

    Attributes:
        output: A folder for a report with tables, figures and pictures of the mistakes.
        split: train, val, test or all. By default test, if there is one.
        taxonomy: A taxonomy's name or file, with translations that the model lacks.
        lang: The report's language. By default English, with classes as the dataset spells them.
    """

    output: Path | None = None
    split: str | None = None
    taxonomy: str | None = None
    lang: Literal["en", "zh"] | None = None
    dataset: DatasetOptions = DatasetOptions()
    compute: ComputeOptions = ComputeOptions()

    def run(
        self,
        evaluate: Callable[..., Any],
        load: Callable[..., object],
        folder: Path,
        dataset: Dataset,
        data: Path,
    ) -> Any:
        """Score a model, print the tables, and return the errors of the photos that were skipped.

        Args:
            evaluate: The task's function, such as `evaluate_motifs`.
            load: Opens the model, given its folder, `device`, `precision` and `cache`.
            folder: The model's folder.
            dataset: The labelled photos.
            data: The path that they were read from.
        """
        if self.output:
            Report.check_folder(self.output, folder, *filter(None, [dataset.root]))
        taxonomy = Taxonomy.load(self.taxonomy) if self.taxonomy else None
        model = load(folder, **self.compute.keywords)
        result = evaluate(model, dataset, split=self.split, show_progress=True)
        report = result.report.naming("Dataset", data, dataset).naming("Model", folder)
        report = report.naming("Split file", self.dataset.split_file).naming(
            "Taxonomy", self.taxonomy
        )
        if taxonomy:
            report = replace(report, terms=(*report.terms, *taxonomy.families, *taxonomy.labels))
        page = self.output and report.save(self.output, self.lang)
        hint = "For plots and pictures of the mistakes, add -o DIR."
        print(report.to_text(self.lang), f"Wrote {page}" if page else hint, sep="\n\n")
        return result.skipped


def print_export(file: Path) -> None:
    """Print the name and size of an exported `file`."""
    print(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB).")
