"""The lines of YOLO's text files, which hold boxes, polygons, keypoints, scores and track ids."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from heritage_core.errors import DatasetError
from heritage_core.files.texts import parse_number, read_text

Lines = dict[tuple[Path, str], list[float]]
"""The numbers on each line, keyed by its file and by its place, for messages."""


def read_lines(
    files: Iterable[Path], encoding: str | None, has_keypoints: bool
) -> tuple[Lines, list[str]]:
    """Read each line of `files` as a class, a box or a polygon, and perhaps a score.

    One line cannot show whether it ends in keypoints or a track id, so all are judged together.
    `has_keypoints` says that a data.yaml has declared them.

    Returns:
        The lines without keypoints and track ids, and a note on what was left out.
    """
    lines: Lines = {}
    for file in files:
        for number, line in enumerate(read_text(file, encoding).splitlines(), 1):
            with DatasetError.while_reading(f"{file}, line {number}") as where:
                if values := [parse_number(word) for word in line.partition("#")[0].split()]:
                    lines[file, where] = values
    left_out = []
    if has_keypoints:
        lines, left_out = {key: values[:5] for key, values in lines.items()}, ["keypoints"]
    elif end := _end_of_keypoints(list(lines.values())):
        lines, left_out = {key: x[:5] + x[end:] for key, x in lines.items()}, ["keypoints"]
    if tracked := _tracked(lines):
        lines |= {key: values[:-1] for key, values in tracked.items()}
        left_out.append("track ids")
    return lines, [f"left out the {what} that follow the boxes" for what in left_out]


def _end_of_keypoints(lines: Sequence[list[float]]) -> int:
    """The index after the last keypoint if the `lines` are boxes with keypoints, and else 0.

    Keypoints have two numbers each, or three with a visibility, and lie in the line's box. A small
    polygon's corners do so too, but then so does the point that the box's size stands for.
    """
    if len(set(map(len, lines))) != 1 or len(lines[0]) < 9:
        return 0
    table = np.array(lines)
    centres, sizes = table[:, None, 1:3], table[:, None, 3:5]
    if (abs(centres - 0.5) + sizes / 2 > 0.51).mean() > 0.05:  # Boxes stay in their photos.
        return 0

    def share_inside(start: int, stop: int, stride: int) -> float:
        points = table[:, start:stop].reshape(len(table), -1, stride)[..., :2]
        is_hidden = ~points.any(2)
        return float(((abs(points - centres) <= 0.6 * sizes).all(2) | is_hidden).mean())

    could_be_polygons = share_inside(3, 5, 2) > 0.75
    for stride in (2, 3):
        count = (table.shape[1] - 5) // stride
        if count > 1 and share_inside(5, 5 + count * stride, stride) >= 0.9:
            return 0 if stride == 2 and could_be_polygons else 5 + count * stride
    return 0


def _tracked(lines: Lines) -> Mapping[tuple[Path, str], list[float]]:
    """Those of the `lines` that end in a track id, which is a whole number from 1."""
    whole = {key: x for key, x in lines.items() if len(x) > 5 and x[-1] >= 1 and x[-1].is_integer()}
    # A 1 may also be a polygon's last corner, so it needs other ids, or a score before it.
    has_one_track = len(whole) == len(lines) and all(len(x) == 7 for x in whole.values())
    return whole if has_one_track or any(x[-1] > 1 for x in whole.values()) else {}
