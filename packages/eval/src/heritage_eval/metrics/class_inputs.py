"""Reading and checking a classifier's predictions: names, numbers, a matrix or findings."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heritage_core import DatasetError, Finding, Status
from heritage_eval.metrics.inputs import Classes, as_list, class_name, class_names, spelling_matcher

REJECTED = "(rejected)"
"""Stands for a prediction that names no class."""


@dataclass(frozen=True)
class LabelledPredictions:
    """Each picture's `true` class, predicted class in `labels`, group, and any score and status.

    `classes` lists every class, in the order of the report.
    """

    true: list[str]
    labels: list[str]
    scores: list[float] | None
    statuses: list[Status] | None
    groups: Sequence[Hashable]
    classes: list[str]

    def __post_init__(self) -> None:
        if not self.true:
            raise DatasetError("there are no true labels to score against")
        columns = {
            "predictions": self.labels,
            "scores": self.scores,
            "statuses": self.statuses,
            "groups": self.groups,
        }
        for what, values in columns.items():
            if values is not None and len(values) != len(self.true):
                raise DatasetError(
                    f"there are {len(values)} {what} for {len(self.true)} true labels"
                )
        if unknown := set(self.labels) - {*self.classes, REJECTED}:
            raise DatasetError(
                f"the predicted class '{min(unknown)}' is not among the true classes; "
                "add it with classes="
            )
        if not all(isinstance(x, int | float) and 0 <= x <= 1 for x in self.scores or ()):
            raise DatasetError("scores are one number from 0 to 1 for each prediction")
        if odd := set(self.statuses or ()) - set(Status):
            raise DatasetError(f"the status '{min(odd)}' is not {', '.join(Status)}")

    def has_status(self, status: Status) -> NDArray[np.bool_]:
        """Mark the predictions that have this `status`."""
        return np.isin(self.statuses or [""] * len(self.true), status)


def read_predictions(
    true: Any,
    predicted: Any,
    scores: Any,
    statuses: Any,
    groups: Any,
    classes: Classes,
    dataset_classes: Sequence[str],
) -> LabelledPredictions:
    """Read the arguments of `score_classes`. `dataset_classes` are those that a truth declares."""
    check_aligned(true, predicted, scores, statuses, groups)
    numbered = class_names(classes)
    true = read_classes(true, numbered, "the true labels")[0]
    if None in true:
        raise DatasetError(f"true label {true.index(None)} is missing; leave that picture out")
    labels, found_scores, found_statuses = read_classes(predicted, numbered, "the predictions")
    width = [*getattr(predicted, "shape", [0]), 1][1]
    if width > 1 and not (numbered or hasattr(predicted, "columns")):
        _check_column_numbers(true, width, bool(dataset_classes))

    spell = spelling_matcher(true)
    names = [*map(spell, numbered.values()), *dataset_classes]
    true_names, predicted_names = set(true), {spell(x) for x in labels if x is not None}
    if all(name.lstrip("-").isdecimal() for name in true_names | predicted_names):
        is_shifted = any({str(int(x) + n) for x in predicted_names} == true_names for n in (1, -1))
        if is_shifted and len(true_names) > 1 and predicted_names - set(names):
            raise DatasetError(
                "the predictions are numbered from another start than the truth; "
                "renumber them, or list every class with classes="
            )
        names += sorted(true_names | predicted_names, key=int)
    elif (
        predicted_names
        and all(map(str.isdecimal, predicted_names))
        and predicted_names.isdisjoint([*true_names, *numbered.values()])
    ):
        raise DatasetError(
            "the predictions are numbers or a matrix; name them in order with classes="
        )
    names += sorted(true_names)
    if found_statuses:  # Findings come from a model, so their labels are no typing mistakes.
        names += sorted(predicted_names)
    return LabelledPredictions(
        true,
        [REJECTED if label is None else spell(label) for label in labels],
        found_scores if scores is None else as_list(scores, "scores"),
        found_statuses if statuses is None else as_list(statuses, "statuses"),
        range(len(true)) if groups is None else as_list(groups, "groups"),
        list(dict.fromkeys(names)),
    )


def _check_column_numbers(true: Sequence[str], width: int, is_dataset: bool) -> None:
    """Refuse `true` classes that are numbers, if they may not be those of `width` columns."""
    numbers = [name for name in true if name.isdecimal()]
    if beyond := [name for name in numbers if int(name) >= width]:
        raise DatasetError(
            f"the true class {beyond[0]} has no column, as those count from 0; give classes="
        )
    if numbers and is_dataset and width > 10:
        raise DatasetError(
            "the dataset's classes are numbers, which loaders sort as text, with 10 before 2; "
            "give the order of the columns with classes="
        )


def check_aligned(*columns: Any) -> None:
    """Refuse pandas `columns` that have the same rows in different orders."""
    orders = [x.index.tolist() for x in columns if hasattr(getattr(x, "index", None), "tolist")]
    if any(order != orders[0] and set(order) == set(orders[0]) for order in orders):
        raise DatasetError("the Series have one index in different orders; align them with .loc")


def read_classes(
    given: Any, names: Mapping[int, str], what: str
) -> tuple[list[str | None], list[float] | None, list[Status] | None]:
    """Return each picture's class, and the scores and statuses of a matrix or of findings."""
    items = as_list(given, what)
    if items and all(isinstance(item, Finding) for item in items):
        return [f.label for f in items], [f.score for f in items], [f.status for f in items]
    if not items or not all(isinstance(item, list | tuple) for item in items):
        return [class_name(item, names, what) for item in items], None, None
    if all(len(item) == 1 for item in items):
        return [class_name(item[0], names, what) for item in items], None, None
    try:
        table = np.array(items, np.float64)
    except (TypeError, ValueError) as error:
        raise DatasetError(
            f"{what} have several columns, so each must be a class's score"
        ) from error
    if (headers := list(getattr(given, "columns", [0]))) and isinstance(headers[0], str):
        names = dict(enumerate(headers))
    if names and len(names) != table.shape[1]:
        raise DatasetError(f"{what} have {table.shape[1]} columns for {len(names)} classes")
    if np.isnan(table).any():
        raise DatasetError(f"{what} hold NaN")
    are_shares = table.min() >= 0 and table.max() <= 1 + 1e-4  # Logits say nothing of calibration.
    labels: list[str | None] = [names.get(n, str(n)) for n in table.argmax(1).tolist()]
    return labels, table.max(1).clip(max=1).tolist() if are_shares else None, None
