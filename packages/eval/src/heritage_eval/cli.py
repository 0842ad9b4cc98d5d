"""Audit and split datasets, and score anyone's predictions.

For example:
    heritage-eval audit carvings/ -o audit/
"""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from heritage_core import Dataset, SettingsError, Taxonomy
from heritage_core.files import check_output_file
from heritage_core.runtime.command_line import run_commands
from heritage_core.runtime.dataset_options import DatasetOptions, GroupingOptions
from heritage_eval.blind.page import QUESTION, write_blind_review
from heritage_eval.data.audit import audit_dataset
from heritage_eval.data.balance import with_taxonomy
from heritage_eval.data.split_file import write_split_file
from heritage_eval.data.splits import split_dataset
from heritage_eval.hit_rate import INTERVALS, score_hit_rates
from heritage_eval.metrics.box_files import score_box_file
from heritage_eval.metrics.predictions import score_class_file
from heritage_eval.metrics.results import Scores
from heritage_eval.reports.report import Report
from heritage_eval.reports.wording import Language


def main(argv: Sequence[str] | None = None) -> int:
    """Run heritage-eval with the arguments `argv`, and return its exit status."""
    return run_commands(
        "heritage-eval", __doc__, [audit, split, classes, boxes, blind, hit_rate], argv
    )


@Parameter(name="*")
@dataclass(frozen=True)
class _ReportOptions:
    """Where a command's report goes, and its language.

    Attributes:
        output: A folder for report.html and report.json, with tables as CSV and figures as SVG.
        json: Print JSON instead of tables.
        lang: The report's language. By default English, with classes as the dataset spells them.
    """

    output: Path | None = None
    json: bool = False
    lang: Language | None = None

    def show(self, report: Report) -> None:
        """Print the `report`, and save it if a folder was given."""
        # Saved first, since a pipe such as `| head` ends the program while it prints.
        page = self.output and report.save(self.output, self.lang)
        print(report.to_json() if self.json else report.to_text(self.lang))
        if page:
            print("Wrote", page, file=sys.stderr)


@dataclass(frozen=True)
class _DatasetReportOptions(_ReportOptions):
    """The options of a report on a dataset.

    Attributes:
        taxonomy: A taxonomy's name or file, which gives the classes families and translations.
    """

    taxonomy: str | None = None

    @cached_property
    def vocabulary(self) -> Taxonomy | None:
        """The taxonomy, if one was given."""
        return Taxonomy.load(self.taxonomy) if self.taxonomy else None

    def load(self, data: Path, options: DatasetOptions, need_photos: bool = True) -> Dataset:
        """Make sure that the report can be written, and open the dataset with its families."""
        if self.output:
            Report.check_folder(self.output, data, options.photos or data)
        return with_taxonomy(options.load(data, need_photos=need_photos), self.vocabulary)

    def name_inputs(
        self, report: Report, data: Path, dataset: Dataset, options: DatasetOptions
    ) -> Report:
        """Name in a `report` the `dataset` that was read from `data`, and any other files."""
        report = report.naming("Dataset", data, dataset).naming("Split file", options.split_file)
        if taxonomy := self.vocabulary:
            report = replace(report, terms=(*taxonomy.families, *taxonomy.labels))
        return report.naming("Taxonomy", self.taxonomy)


def audit(
    data: Path,
    /,
    *,
    report: _DatasetReportOptions = _DatasetReportOptions(),
    options: GroupingOptions = GroupingOptions(),
) -> Collection[str]:
    """Report leaks, duplicates, conflicting labels, and the balance of classes and families.

    For example:
        heritage-eval audit carvings/ -o audit/

    Args:
        data: The dataset: a folder or a label file.
    """
    dataset = report.load(data, options)
    result = audit_dataset(dataset, **options.keywords)
    report.show(report.name_inputs(result.report(dataset), data, dataset, options))
    return result.unreadable.values()


def split(
    data: Path,
    /,
    *,
    output: Path,
    shares: tuple[float, float, float] | None = None,
    seed: int = 0,
    fresh: bool = False,
    allow_leaks: bool = False,
    overwrite: bool = False,
    report: Path | None = None,
    json: bool = False,
    lang: Language | None = None,
    taxonomy: str | None = None,
    options: GroupingOptions = GroupingOptions(),
) -> Collection[str]:
    """Write a stratified split that keeps groups whole, or check and keep the dataset's own.

    For example:
        heritage-eval split carvings/ --levels building/class -o split.csv

    Args:
        data: The dataset: a folder or a label file.
        output: The CSV file to write.
        shares: The shares of train, val and test. By default 70 15 15, or up to a third in test \
if that needs more to have ten groups.
        seed: The same seed gives the same split. By default 0.
        fresh: Ignore the dataset's own split.
        allow_leaks: Keep the dataset's own split even if it leaks.
        overwrite: Replace an earlier file.
        report: A folder for report.html and report.json, with tables as CSV and figures as SVG.
        json: Print JSON instead of tables.
        lang: The report's language. By default English, with classes as the dataset spells them.
        taxonomy: A taxonomy's name or file, which gives the classes families and translations.
    """
    check_output_file(output, data, options.photos or data, overwrite=overwrite)
    reporting = _DatasetReportOptions(report, json, lang, taxonomy)
    dataset = reporting.load(data, options)
    result = split_dataset(
        dataset,
        shares=shares,
        seed=seed,
        fresh=fresh,
        allow_leaks=allow_leaks,
        **options.keywords,
    )
    write_split_file(result.dataset, output)
    reporting.show(
        reporting.name_inputs(result.report(), data, dataset, options).naming("Split", output)
    )
    return result.unreadable.values()


@dataclass(frozen=True)
class _ScoringOptions(_DatasetReportOptions):
    """The options of the commands that score a file of predictions.

    Attributes:
        predictions_encoding: The encoding of the predictions, if it is not UTF-8.
        split: Score only this split of the ground truth.
    """

    predictions_encoding: str | None = None
    split: str | None = None
    dataset: DatasetOptions = DatasetOptions()

    def load_truth(self, path: Path) -> Dataset:
        """Open the ground truth at `path`, and print any notes about it."""
        truth = self.load(path, self.dataset, need_photos=False)
        for note in truth.notes:
            print("note:", note, file=sys.stderr)
        return truth.subset(self.split) if self.split else truth

    def show_scores(self, scores: Scores, path: Path, truth: Dataset, predictions: Path) -> None:
        """Report the `scores` of `predictions` against the `truth`, read from `path`."""
        report = self.name_inputs(scores.illustrated(), path, truth, self.dataset)
        notes = [f"Scored on {len(truth)} photos of the split '{self.split or 'all'}'."]
        if self.output and scores.mistakes and not any(x.sample.path for x in scores.mistakes):
            notes.append("To see the worst mistakes, give the folder of the photos with --photos.")
        report = replace(report, notes=[*notes, *report.notes])
        self.show(report.naming("Predictions", predictions))


def classes(
    truth: Path,
    predictions: Path,
    /,
    *,
    options: _ScoringOptions = _ScoringOptions(),
    predictions_column: str | None = None,
    background: list[str] | None = None,
) -> None:
    """Score a table of predicted classes, and show the worst mistakes.

    For example:
        heritage-eval classes labels.csv predictions.csv --split test -o scores/

    Args:
        truth: The ground truth: a folder or a label file.
        predictions: A table with the columns image and label, and perhaps score and status.
        predictions_column: The header of the predicted labels, if it has no usual name.
        background: A class to leave out of macro averages. It can be repeated.
    """
    dataset = options.load_truth(truth)
    scores = score_class_file(
        dataset,
        predictions,
        taxonomy=options.vocabulary,
        background=background,
        column=predictions_column,
        encoding=options.predictions_encoding,
    )
    options.show_scores(scores, truth, dataset, predictions)


def boxes(
    truth: Path,
    predictions: Path,
    /,
    *,
    options: _ScoringOptions = _ScoringOptions(),
    classes: Path | None = None,
    ignore_classes: bool = False,
    min_score: float | None = None,
) -> None:
    """Score predicted boxes, and show the worst mistakes.

    For example:
        heritage-eval boxes annotations.json findings.json -o scores/

    Args:
        truth: The ground truth: a folder or a label file.
        predictions: COCO, Ultralytics' JSON or text files, or a table.
        classes: The model's data.yaml or classes.txt.
        ignore_classes: Score the boxes alone.
        min_score: The score threshold for precision, recall, F1 and the confusion matrix.
    """
    dataset = options.load_truth(truth)
    scores = score_box_file(
        dataset,
        predictions,
        classes=classes,
        encoding=options.predictions_encoding,
        ignore_classes=ignore_classes,
        min_score=min_score,
    )
    options.show_scores(scores, truth, dataset, predictions)


def blind(
    photos: Path,
    methods: list[str],
    /,
    *,
    output: Path,
    key: Path | None = None,
    question: str = QUESTION,
    max_boxes: int | None = None,
) -> list[str]:
    """Write a page on which an expert judges methods without knowing which is which.

    For example:
        heritage-eval blind photos/ ours=ours.json yolo=yolo.json -o review.html

    Args:
        photos: The folder of photos to judge.
        methods: Each method's COCO file, as FILE.json or NAME=FILE.json.
        output: The HTML page to write.
        key: Where to write which picture is whose. By default PAGE.key.json.
        question: What the expert is asked.
        max_boxes: Show only this many of each method's best boxes in a photo.
    """
    files = {}
    for text in methods:
        is_named = "=" in text and not Path(text).exists()
        name, file = text.split("=", 1) if is_named else (Path(text).stem, text)
        if name in files:
            raise SettingsError(f"two methods are called '{name}'; name them as NAME=FILE.json")
        files[name] = file
    review = write_blind_review(
        photos, files, output, key=key, question=question, max_boxes=max_boxes, show_progress=True
    )
    print(
        f"Send {review.page} to the expert: {review.to_judge} pictures of {review.photos} photos.\n"
        f"Keep {review.key} to yourself; hit-rate needs it."
    )
    for warning in review.warnings:
        print("warning:", warning, file=sys.stderr)
    return review.unreadable


def hit_rate(
    key: Path,
    verdicts: list[Path],
    /,
    *,
    interval: Annotated[str, Parameter(choices=INTERVALS)] = "wilson",
    report: _ReportOptions = _ReportOptions(),
) -> None:
    """Compute each method's hit rate (EV-LHR) from a blind review's verdicts.

    For example:
        heritage-eval hit-rate review.key.json rater-1.json rater-2.json -o rates/

    Args:
        key: The key that 'heritage-eval blind' wrote.
        verdicts: One JSON file for each rater.
        interval: The kind of confidence interval.
    """
    rates = score_hit_rates(key, verdicts, interval=interval).report().naming("Key", key)
    for number, file in enumerate(verdicts, 1):
        rates = rates.naming(f"Verdicts {number}", file)
    report.show(rates)
