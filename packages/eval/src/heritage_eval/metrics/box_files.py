"""Scoring files of anyone's predicted boxes: COCO, Ultralytics' results, or a table."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

from heritage_core import (
    Annotation,
    Box,
    CocoWriter,
    Dataset,
    DatasetError,
    Status,
    box_iou,
    load_dataset,
)
from heritage_core.datasets import read_class_names
from heritage_core.files import class_key, parse_number, read_json, read_table, tidy
from heritage_core.photos import PathLike, is_clutter
from heritage_eval.metrics.box_inputs import Prediction, scoring_role
from heritage_eval.metrics.boxes import BoxScores, score_boxes
from heritage_eval.metrics.inputs import class_names
from heritage_eval.metrics.pairing import TruthPhotos
from heritage_eval.metrics.predictions import ALIASES

logger = logging.getLogger(__name__)

_CLASS_HEADERS = ("label", "class_name", "name", "class", "category", "cls", "class_id")
_GIVE_CLASSES = "give the model's data.yaml or classes.txt with --classes"
_Found = Iterator[tuple[str | None, Prediction]]
"""Each box with its photo's name, which is None for a photo that is not scored."""


def score_box_file(
    truth: Dataset | PathLike,
    path: PathLike,
    *,
    classes: Sequence[str] | Mapping[int, str] | PathLike | None = None,
    ignore_classes: bool = False,
    min_score: float | None = None,
    encoding: str | None = None,
    seed: int = 0,
) -> BoxScores:
    """Score a file of predicted boxes.

    Rejected findings do not count, except those rejected for a low score in average precision,
    which ranks every box. Nor does one that names only a family, unless classes are ignored.

    Args:
        truth: A dataset of boxes, or its path.
        path: A COCO dataset, a COCO or Ultralytics list of results, a table of boxes, or a folder
            of YOLO text files.
        classes: The model's classes from number 0, or its data.yaml or classes.txt. They are
            needed if the predictions have numbers, unless the truth is YOLO's, or is COCO's and
            the boxes bear out its order.
        ignore_classes: Score the boxes alone. It is implied if the only class is `region`.
        min_score: As in `score_boxes`.
        encoding: The encoding of a file that is not UTF-8.
        seed: The random seed of the bootstrap that gives the intervals.
    """
    truth = load_dataset(truth, need_photos=False)
    if truth.task != "boxes":
        raise DatasetError("the truth holds no boxes; score it with 'heritage-eval classes'")
    path = Path(path)
    if not path.exists():
        raise DatasetError(f"{path}: no such file or folder")
    if (path / "predictions.json").is_file():
        path /= "predictions.json"
    names = (
        read_class_names(classes)
        if isinstance(classes, str | os.PathLike)
        else class_names(classes)
    )
    reader = _Reader(truth, TruthPhotos(truth), path, names, ignore_classes, encoding)
    spelling = {class_key(name): name for name in truth.classes}
    found: dict[str, list[Prediction]] = {sample.name: [] for sample in truth}
    for name, (box, state) in reader.read():
        if name:
            label = spelling.get(class_key(box.label), box.label)
            found[name].append(Prediction(replace(box, label=label), state))
    if reader.assumptions:
        _check_assumptions(reader, found)
    splits = {sample.split for sample in truth if found[sample.name]}
    if not splits:
        logger.warning("note: %s holds no box for these photos", path)
    elif len(splits) == 1 and len(truth.splits) > 1:
        logger.warning(
            "note: only one split has predictions; score it alone with --split %s", *splits
        )
    labels = {box.label for boxes in found.values() for box, _ in boxes}
    unlabelled = (
        labels == {CocoWriter.REGION_CATEGORY} and CocoWriter.REGION_CATEGORY not in spelling
    )
    ignore_classes = ignore_classes or unlabelled
    return score_boxes(truth, found, ignore_classes=ignore_classes, min_score=min_score, seed=seed)


def _check_assumptions(reader: "_Reader", found: Mapping[str, list[Prediction]]) -> None:
    """Refuse to score unless the boxes that were `found` bear out what the `reader` assumed.

    They must meet a quarter of the true boxes, and each class must mostly meet its own.
    """
    met: dict[str, Counter[str]] = defaultdict(Counter)
    true_boxes = 0
    for sample in reader.truth:
        predicted = [box for box, _ in found[sample.name]]
        pairs = box_iou([x.box for x in predicted], [x.box for x in sample.annotations]) >= 0.5
        true_boxes += len(sample.annotations)
        for true, overlaps in zip(sample.annotations, pairs.T, strict=True):
            # A true box votes once, for the class of the best prediction on it.
            if rivals := list(compress(predicted, overlaps)):
                met[max(rivals, key=lambda box: box.score or 0).label][true.label] += 1
    true_boxes_met = sum(votes.total() for votes in met.values())
    classes_agree = all(votes[label] == max(votes.values()) for label, votes in met.items())
    if true_boxes_met < true_boxes / 4 or not (classes_agree or reader.ignore_classes):
        assumed, fixes = " and ".join(reader.assumptions), "; ".join(reader.assumptions.values())
        raise DatasetError(f"{reader.path}: its boxes do not show that {assumed}; {fixes}")
    logger.warning("note: the boxes bear out that %s", " and ".join(reader.assumptions))


@dataclass
class _Reader:
    """Reads the predictions at `path`, and pairs them with the `photos` of the `truth`.

    `names` are the model's classes by number, if the user gave them. `assumptions` gathers what
    the file leaves unsaid about its numbers, each with how the user can say it.
    """

    truth: Dataset
    photos: TruthPhotos
    path: Path
    names: dict[int, str]
    ignore_classes: bool
    encoding: str | None
    assumptions: dict[str, str] = field(default_factory=dict)

    def read(self) -> _Found:
        """Yield each predicted box with its photo's name, in whichever format the file has."""
        suffix = self.path.suffix.lower()
        if self.path.is_dir() or suffix == ".txt":
            yield from self._text_files()
        elif suffix in (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods"):
            yield from self._table()
        else:
            document = read_json(self.path, self.encoding)
            with DatasetError.while_reading(str(self.path)):
                if isinstance(document, list):
                    yield from self._results(document)
                elif isinstance(document, dict) and document.keys() >= {"images", "categories"}:
                    yield from self._coco(document)
                else:
                    raise ValueError("it is neither a COCO dataset nor a COCO list of results")

    def _numbered(self) -> dict[int, str]:
        """Return the model's classes from number 0: those given, or else the truth's in order."""
        truth = self.truth
        if self.names or self.ignore_classes:
            return self.names
        if truth.format == "yolo":
            ids = truth.class_ids or {name: name for name in truth.classes}
            return {int(number): name for number, name in ids.items()}
        if len(truth.classes) == 1:
            return {0: truth.classes[0]}
        if truth.class_ids and all(map(str.isdecimal, truth.class_ids)):
            order = [truth.class_ids[key] for key in sorted(truth.class_ids, key=int)]
            self.assumptions[f"the model's classes are in the order {', '.join(order)}"] = (
                _GIVE_CLASSES
            )
            return dict(enumerate(order))
        raise DatasetError(
            f"{self.path}: its classes are numbers, and the truth's are not; {_GIVE_CLASSES}"
        )

    def _text_files(self) -> _Found:
        """Read YOLO text files, one for each photo that has a box."""
        folder = self.path / "labels" if (self.path / "labels").is_dir() else self.path
        files = sorted(folder.rglob("*")) if folder.is_dir() else [folder]
        files = [
            file
            for file in files
            if file.suffix.lower() == ".txt"
            and file.stem.lower() != "classes"
            and not is_clutter(file.name)
        ]
        if not files:
            raise DatasetError(f"{folder}: it holds no YOLO text files and no predictions.json")
        listed = read_class_names(folder) if folder.is_dir() and not self.names else {}
        names = listed or self._numbered()
        claimed = {}
        for file in files:
            relative = file.relative_to(folder if folder.is_dir() else folder.parent)
            if name := self.photos.claim(relative.with_suffix("").as_posix(), str(file)):
                claimed[file] = name
        shapes, notes = Annotation.from_yolo(claimed, names, self.encoding)
        if any(box.score is None for boxes in shapes.values() for box, _ in boxes):
            notes.append("the boxes have no scores, which AP needs; set save_conf=True")
        for note in notes:
            logger.warning("note: %s", note)
        for file, name in claimed.items():
            for box, _ in shapes[file]:
                yield name, Prediction(box.scaled(*self.photos.size(name)), "kept")

    def _table(self) -> _Found:
        """Read a table with a row for each box, in pixels or in fractions of the photo."""
        aliases = {**ALIASES, "label": (*ALIASES["label"], *_CLASS_HEADERS)}
        rows = read_table(self.path, ["image", "label"], aliases=aliases, encoding=self.encoding)
        boxes, is_relative = Annotation.from_rows(rows)
        # A class number that was saved from a tensor is written as 2.0.
        labels = {box.label.removesuffix(".0") for box in boxes if box}
        are_numbers = all(map(str.isdecimal, labels)) and not labels <= set(self.truth.classes)
        names = self._classes_by_id(labels, usual_start=0) if labels and are_numbers else {}
        for row, box in zip(rows, boxes, strict=True):
            if (name := self.photos.find(row.cells["image"], row.where)) and box:
                scale = self.photos.size(name) if is_relative else (1, 1)
                label = names.get(box.label.removesuffix(".0")) if names else box.label
                if label is None:
                    raise DatasetError(f"{row.where}: the model has no class {box.label}")
                state = scoring_role(
                    row.cells.get("status", "").lower() == Status.REJECTED, row.cells.get("reason")
                )
                yield name, Prediction(replace(box.scaled(*scale), label=label), state)

    def _results(self, records: list[Any]) -> _Found:
        """Read a list of results.

        COCO's form names photos and classes by the truth's ids. That of Ultralytics names photos by
        their file names or stems, and classes by their order in the model.
        """
        truth = self.truth
        ids = {s.columns.get("coco_id"): s.name for s in truth}
        other_splits = {s.columns.get("coco_id") for s in truth.outside}
        keys = {tidy(record["image_id"]) for record in records if "file_name" not in record}
        if "" in keys:
            raise ValueError("a result's image_id is null")
        stems = {s.name: Path(s.name).stem for s in (*truth.outside, *truth)}
        numeric = {str(int(stem)): name for name, stem in stems.items() if stem.isdecimal()}
        has_ids = None not in ids and len(ids) == len(truth)
        are_stems = keys <= {*numeric, *stems.values()}
        by_id = bool(keys) and has_ids and (keys <= {*ids, *other_splits} or not are_stems)
        if keys and truth.format == "coco" and not has_ids and all(map(str.isdecimal, keys)):
            raise ValueError(
                "its photos' ids are those of one COCO file; give that file as the truth"
            )
        if (
            by_id
            and keys <= set(numeric)
            and any(numeric[key] != ids.get(key) for key in keys & set(ids))
        ):
            self.assumptions["image_id is the truth's id, and not a file's name"] = (
                "add file_name to each result"
            )

        classes = self._result_classes(records, by_id)
        for number, record in enumerate(records, 1):
            with DatasetError.while_reading(f"{self.path}, result {number}") as where:
                key = tidy(record.get("file_name") or record["image_id"])
                if "file_name" in record or not by_id:
                    name = self.photos.find(numeric.get(key, key), where)
                elif (name := ids.get(key)) is None and key not in other_splits:
                    raise ValueError(f"there is no image with the id {key}")
                yield name, _prediction(record, classes)

    def _result_classes(self, records: list[Any], by_id: bool) -> dict[str, str]:
        """Map the results' category ids to classes. `by_id` says that photos go by COCO ids."""
        used = {tidy(record["category_id"]) for record in records} - {""}
        if self.ignore_classes or not used:
            return {key: key for key in used}
        if by_id and not self.names:
            return dict(self.truth.class_ids)
        ids = self.truth.class_ids if self.truth.format == "coco" and not self.names else {}
        if used <= set(ids) and ("0" in used or "0" not in ids):
            if len(ids) > 1:
                self.assumptions["category_id is the truth's id"] = _GIVE_CLASSES
            return dict(ids)
        # The releases of Ultralytics that write file_name number classes from 1. Others varied.
        is_certain = all("file_name" in record for record in records)
        return self._classes_by_id(used, usual_start=1, is_certain=is_certain)

    def _classes_by_id(
        self, used: set[str], *, usual_start: int, is_certain: bool = False
    ) -> dict[str, str]:
        """Map ids to the model's classes. The ids that are `used` show whether the first is 0 or 1.

        If they do not, it is the `usual_start`, which is an assumption unless it `is_certain`.
        """
        if not (names := self._numbered()):
            return {}
        if "0" in used or str(max(names) + 1) in used:
            start = int("0" not in used)
        else:
            start = usual_start
            if not is_certain:
                self.assumptions[f"its classes are numbered from {start}"] = (
                    "name the classes, in a table or in a COCO dataset file"
                )
        return {str(number + start): name for number, name in names.items()}

    def _coco(self, document: Any) -> _Found:
        """Read a COCO dataset file, which must list every photo of the truth."""
        images: dict[str, str | None] = {}
        for number, record in enumerate(document["images"], 1):
            with DatasetError.while_reading(f"{self.path}, image {number}") as where:
                if (key := tidy(record["id"])) in images:
                    raise ValueError(f"another image has the id {key}")
                images[key] = name = self.photos.claim(record["file_name"], where)
                size = tuple(round(parse_number(record.get(k) or 0)) for k in ("width", "height"))
                if name and all(size) and (true := self.photos.sizes[name]) not in (None, size):
                    raise ValueError(f"{name} has the size {size} here and {true} in the truth")
                for label, *xywh, score in record.get("low_scores", ()):
                    box = Annotation(label, Box.from_xywh(*map(parse_number, xywh)), score)
                    yield name, Prediction(box, "low")
        self.photos.check_all_claimed(self.path)
        categories = document["categories"]
        classes = {tidy(record["id"]): tidy(record["name"]) for record in categories}
        families = {tidy(c["name"]) for c in categories if c.get("supercategory") == c["name"]}
        for number, record in enumerate(document.get("annotations") or (), 1):
            with DatasetError.while_reading(f"{self.path}, annotation {number}"):
                if (key := tidy(record["image_id"])) not in images:
                    raise ValueError(f"there is no image with the id {key}")
                yield images[key], _prediction(record, classes, families)


def _prediction(
    record: Any, classes: Mapping[str, str], families: Collection[str] = ()
) -> Prediction:
    """Read one COCO `record`, and say how it counts. `families` are names that are no class."""
    box = Annotation.from_coco(record, classes)
    return Prediction(
        box, scoring_role(box.is_rejected, record.get("reason"), box.label in families)
    )
