"""A labelled box, and how COCO, YOLO and tables write one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from pathlib import Path
from typing import Any

from heritage_core.datasets.shapes import box_around, box_around_rotated, box_from_centre, flatten
from heritage_core.datasets.yolo_lines import read_lines
from heritage_core.errors import DatasetError
from heritage_core.files.tables import Row
from heritage_core.files.texts import fold, parse_number, tidy
from heritage_core.findings import Status
from heritage_core.geometry.boxes import Box
from heritage_core.geometry.masks import Mask
from heritage_core.geometry.polygons import fill_polygons
from heritage_core.geometry.rle import decode_rle

# Headers, with no underscores. Plain x and y are left out: they may be a corner or the centre.
_EDGES = ("xmin ymin xmax ymax", "x1 y1 x2 y2", "left top right bottom", "xtl ytl xbr ybr")
_CORNERS = ("xmin ymin", "x1 y1", "left top", "bboxx bboxy")
_CENTRES = ("xcenter ycenter", "xcentre ycentre", "centerx centery", "cx cy")
_SIZES = ("bboxwidth bboxheight", "bboxw bboxh", "w h", "width height")
_LAYOUTS = [*_EDGES, *(f"{at} {size}" for at in (*_CORNERS, *_CENTRES) for size in _SIZES)]


@dataclass(frozen=True)
class Annotation:
    """A labelled box, true or predicted.

    Attributes:
        label: Its class.
        box: In pixels of the upright photo.
        score: A prediction's confidence.
        crowd: It covers many objects that were not outlined one by one.
        mask: Its outline, if it has one.
        details: Extra text fields, such as its author, which YOLO and class-folder exports keep.
        segmentation: Its outline as the label file gives it, in COCO's form: run lengths, or a
            list of polygons, which may hold a `Mask` too. `to_mask` decodes it.
        is_rejected: It is a finding that its model rejected.
    """

    label: str
    box: Box
    score: float | None = None
    crowd: bool = False
    mask: Mask | None = None
    details: Mapping[str, str] = field(default_factory=dict, hash=False)
    segmentation: Any = field(default=None, compare=False, repr=False)
    is_rejected: bool = field(default=False, repr=False)

    def to_mask(self, width: int, height: int) -> Mask | None:
        """Return its pixels in a photo of `width` × `height`, or None if it outlines none."""
        if self.mask or not self.segmentation:
            return self.mask
        if isinstance(self.segmentation, dict):
            return decode_rle(self.segmentation)
        parts = [x if isinstance(x, Mask) else flatten([x]) for x in self.segmentation]
        return fill_polygons(parts, width, height)

    def scaled(self, across: float, down: float) -> "Annotation":
        """Return it with the x and y of its box and polygons multiplied by these factors."""
        polygons = self.segmentation and [
            [value * factor for value, factor in zip(polygon, cycle((across, down)))]
            for polygon in self.segmentation
        ]
        return replace(self, box=self.box.scaled(across, down), segmentation=polygons)

    @classmethod
    def of_mask(cls, label: str, mask: Mask | None) -> "Annotation":
        """Make one whose outline is a `mask`. With none, its box has no area."""
        return cls(label, mask.box, segmentation=[mask]) if mask else cls(label, Box(0, 0, 0, 0))

    @classmethod
    def from_coco(
        cls, record: Any, classes: Mapping[str, str], *, mask: bool = False
    ) -> "Annotation":
        """Read one `record` of a COCO file's `annotations`, or of a list of results.

        `classes` maps category ids to names. With `mask`, a run-length mask is kept. Call it inside
        `DatasetError.while_reading`, which words the errors of a malformed record.
        """
        for key in ("image_id", "category_id"):
            if key in record and record[key] is None:
                raise ValueError(f"its {key} is null")
        if (category := tidy(record["category_id"])) not in classes:
            raise ValueError(f"there is no category with the id {category}")
        outline, bbox = record.get("segmentation"), record.get("bbox")
        if not outline and record.get("poly"):  # The corners of Ultralytics' oriented boxes.
            outline = [record["poly"]]
        pixels = decode_rle(outline) if isinstance(outline, dict) and (mask or not bbox) else None
        if bbox:
            if len(bbox) != 4:
                raise ValueError(f"its bbox has {len(bbox)} numbers, not x, y, width and height")
            box = Box.from_xywh(*map(parse_number, bbox))
            # CVAT gives a rectangle as it was before it was turned.
            if isinstance(attributes := record.get("attributes"), dict) and not outline:
                box = box_around_rotated(box, parse_number(attributes.get("rotation") or 0))
        elif pixels:
            box = pixels.box
        elif outline and isinstance(outline, list):
            box = box_around(flatten(outline))
        else:
            raise KeyError("bbox")
        return cls(
            classes[category],
            box,
            score=None if record.get("score") is None else parse_number(record["score"]),
            crowd=fold(tidy(record.get("iscrowd"))) in ("1", "true"),
            mask=pixels if mask else None,
            segmentation=outline,
            is_rejected=is_rejected(record),
        )

    @classmethod
    def from_yolo(
        cls,
        files: Iterable[Path],
        names: Mapping[int, str],
        encoding: str | None = None,
        has_keypoints: bool = False,
    ) -> tuple[dict[Path, list[tuple["Annotation", str]]], list[str]]:
        """Read the YOLO label or result files of a set of photos.

        Args:
            files: Each has a line for each box or polygon, which may end in a score.
            names: The classes by number. With none, classes keep their numbers.
            encoding: The encoding of files that are not UTF-8.
            has_keypoints: Numbers after a line's fifth are known to be keypoints.

        Returns:
            Each file's shapes in fractions of its photo, each with its line for messages; and
            notes on the keypoints and track ids that were left out.
        """
        found: dict[Path, list[tuple[Annotation, str]]] = {file: [] for file in files}
        lines, notes = read_lines(found, encoding, has_keypoints)
        for (file, where), values in lines.items():
            with DatasetError.while_reading(where):
                found[file].append((_from_yolo_line(values, names), where))
        return found, notes

    @classmethod
    def from_rows(cls, rows: Sequence[Row]) -> tuple[list["Annotation | None"], bool]:
        """Read a table that has a row for each box.

        Returns:
            The box in each of `rows`, or None for a row that only names a photo; and whether all
            the boxes are so small that they can only be fractions of their photos.
        """
        if rows and not (layout := box_columns(rows[0])):
            raise DatasetError(
                f"{rows[0].where}: name a box's columns xmin, ymin, xmax and ymax, or width and "
                "height with either xmin and ymin or x_center and y_center"
            )
        boxes = [_from_row(row, layout) for row in rows]
        return boxes, all(max(annotation.box) <= 1.5 for annotation in boxes if annotation)


def is_rejected(record: Any) -> bool:
    """Whether a COCO annotation or a table's row has the status rejected or dismissed."""
    return fold(tidy(record.get("status"))) in (Status.REJECTED, "dismissed")


def box_columns(row: Row) -> str:
    """The four headers that give the box in a table's `row`, or "" if it has none."""
    keys = {key.replace("_", "") for key in row.cells}
    return next((layout for layout in _LAYOUTS if keys.issuperset(layout.split())), "")


def _from_row(row: Row, layout: str) -> Annotation | None:
    """The box in the columns `layout` of a `row`, or None if it has no label and no corner."""
    cells = {key.replace("_", ""): cell for key, cell in row.cells.items()}
    texts = [cells[key] for key in layout.split()]
    if not cells["label"] and not any(texts[:2]):
        return None
    with DatasetError.while_reading(row.where):
        if "%" in "".join(texts):
            raise ValueError("its box is in percentages; give pixels")
        numbers = map(parse_number, texts)
        if layout.startswith(_CENTRES):
            box = box_from_centre(*numbers)
        else:
            box = Box(*numbers) if layout in _EDGES else Box.from_xywh(*numbers)
        score = parse_number(cells["score"]) if cells.get("score") else None
    return Annotation(cells["label"], box, score)


def _from_yolo_line(values: list[float], names: Mapping[int, str]) -> Annotation:
    """Read a class number, then a box or a polygon in fractions, then perhaps a score."""
    number, *rest = values
    if len(rest) < 4:
        raise ValueError(f"it has {len(values)} numbers, and a box needs 5")
    if not number.is_integer() or number < 0 or (names and int(number) not in names):
        known = f"; the {len(names)} classes are numbered from 0" if names else ""
        raise ValueError(f"there is no class {number:g}{known}")
    score = rest.pop() if len(rest) % 2 else None
    if max(map(abs, rest)) > 2:
        raise ValueError("its numbers look like pixels, but YOLO's are fractions from 0 to 1")
    label = names.get(int(number), f"{number:.0f}")
    if len(rest) == 4:
        return Annotation(label, box_from_centre(*rest), score)
    return Annotation(label, box_around(rest), score, segmentation=[rest])
