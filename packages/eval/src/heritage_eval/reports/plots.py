"""Figures as SVG, at a journal's widths. Their text stays text, so that it can be edited."""

import io
import math
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from heritage_core.arrays import Floats
from heritage_eval.metrics.confusion import Confusion
from heritage_eval.metrics.intervals import Estimate, ratio
from heritage_eval.reports.tables import Rows
from heritage_eval.reports.wording import Wording

OTHER_CLASSES = "(other classes)"

_ONE_COLUMN, _TWO_COLUMNS, _MATRIX_SIDE, _ROW_HEIGHT = 3.4, 7.0, 6.2, 0.15  # In inches.
_ONE_PANEL_ROWS, _PANEL_ROWS, _PANELS_ACROSS = 24, 55, 3
_MAX_MATRIX, _MAX_CURVES, _CURVES_ACROSS = 30, 30, 6
_LEAST_FOR_CURVE = 5
_NAME_WIDTH = 30  # In Latin letters.
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "text.parse_math": False,
    "font.size": 8,
    "font.sans-serif": [
        *("Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"),
        *("Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "sans-serif"),
    ],
    "axes.titlesize": 8,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e2e2e2",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
}

Line = tuple[Sequence[float] | Floats, Sequence[float] | Floats]
"""The x and the y of each point."""


@dataclass(frozen=True)
class Plot:
    """A figure that is yet to be drawn.

    Attributes:
        caption: What it shows.
        size: Its width and height in inches.
        draw: Fills a matplotlib figure, in the given wording.
        sheet: Gives its numbers as a header and rows, if no table of the report has them.
    """

    caption: str
    size: tuple[float, float]
    draw: Callable[[Any, Wording], None]
    sheet: Callable[[Wording], Rows] | None = None

    def to_svg(self, words: Wording) -> bytes:
        """Draw the figure, with its text as `words` puts it."""
        from matplotlib import style
        from matplotlib.figure import Figure

        buffer = io.BytesIO()
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            # The viewer's fonts draw the text, so matplotlib's need not have its characters.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(self.size, layout="constrained")
            self.draw(figure, words)
            figure.savefig(buffer, format="svg", metadata={"Date": None})
        return buffer.getvalue()


def curves(
    caption: str, labels: tuple[str, str], lines: Mapping[str, Line], *, diagonal: bool = False
) -> Plot:
    """Plot `lines` by name, under a `caption` and with the axes' `labels`.

    An axis whose values all lie from 0 to 1 spans that whole range, and one of epochs has whole
    numbers. `diagonal` adds the line on which x equals y.
    """

    def draw(figure: Any, words: Wording) -> None:
        axes, drawn = figure.subplots(), []
        if diagonal:
            axes.plot([0, 1], [0, 1], ":", color="grey")
        for number, (x, y) in enumerate(lines.values()):
            colour, dash = _COLOURS[number % len(_COLOURS)], _DASHES[number % len(_DASHES)]
            drawn += axes.plot(x, y, dash, color=colour, marker="o" if len(x) <= 20 else "")
        axes.set(xlabel=words.phrase(labels[0]), ylabel=words.phrase(labels[1]))
        axes.grid()
        extent = axes.dataLim
        if labels[0] == "Epoch":
            axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        elif extent.x0 >= 0 and extent.x1 <= 1:
            axes.set_xlim(-0.02, 1.02)
        axes.set_ylim(-0.02, max(1.02, extent.y1 * 1.05))
        if any(lines):
            names = [_shortened(words.phrase(name)) for name in lines]
            figure.legend(drawn, names, loc="outside lower center", ncols=legend_columns)

    legend_columns = 1 if max(map(len, lines)) > 20 else 2
    legend_rows = math.ceil(len(lines) / legend_columns) if any(lines) else 0
    return Plot(caption, (_ONE_COLUMN, 2.4 + 0.17 * legend_rows), draw)


def by_epoch(caption: str, history: Mapping[str, Sequence[float]], measure: str = "") -> Plot:
    """Plot each named series of a `history` against the epoch. `measure` labels the y axis."""
    lines = {name: (range(1, len(values) + 1), values) for name, values in history.items()}
    return curves(caption, ("Epoch", measure), lines)


def precision_recall(lines: Mapping[str, Line], support: Mapping[str, int]) -> Plot:
    """Plot the precision-recall `lines` of the commonest classes, each in a small panel.

    A class whose `support` is under five has no curve worth showing, unless all are as rare.
    """
    names = sorted(lines, key=lambda name: -support[name])
    names = [name for name in names if support[name] >= _LEAST_FOR_CURVE] or names
    shown = {name: lines[name] for name in names[:_MAX_CURVES]}
    across = min(len(shown), _CURVES_ACROSS)
    down = math.ceil(len(shown) / across)

    def draw(figure: Any, words: Wording) -> None:
        for number, (name, (recall, precision)) in enumerate(shown.items()):
            axes = figure.add_subplot(down, across, number + 1)
            axes.fill_between(recall, precision, color=_COLOURS[0], alpha=0.12, linewidth=0)
            axes.plot(recall, precision, color=_COLOURS[0])
            axes.set(xlim=(0, 1), ylim=(0, 1.03), title=_shortened(words.name(name), 18))
            axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
            axes.set_yticks([0, 0.5, 1], ["0", "0.5", "1"])
        figure.supxlabel(words.phrase("Recall"), size=8)
        figure.supylabel(words.phrase("Precision"), size=8)

    which = "by class" if len(shown) == len(lines) else f"for the {len(shown)} commonest classes"
    size = min(0.6 + 1.2 * across, _TWO_COLUMNS), 0.3 + 1.2 * down
    return Plot(f"Precision against recall, {which}", size, draw)


def matrix(caption: str, confusion: Confusion) -> Plot:
    """Plot a `confusion` matrix with its counts. Beyond 30 classes, the last ones are pooled.

    The plot's sheet has the whole matrix.
    """
    classes = [name for name in confusion.rows if not name.startswith("(")]
    pooled = classes[_MAX_MATRIX - 1 :] if len(classes) > _MAX_MATRIX else []
    shown = confusion.merged(dict.fromkeys(pooled, OTHER_CLASSES))
    counts = np.array(shown.counts)
    shares = ratio(counts, counts.sum(1, keepdims=True))
    font_size, digits, angle = (8, 4, 45) if len(counts) <= 16 else (6.5, 2.4, 90)

    def draw(figure: Any, words: Wording) -> None:
        axes = figure.subplots()
        edges = (np.arange(size + 1) - 0.5 for size in reversed(counts.shape))
        axes.pcolormesh(*edges, shares, cmap="Blues", vmin=0, vmax=1, edgecolor="white", lw=0.3)
        columns, rows = (_labels(names, words) for names in (shown.columns, shown.rows))
        slant = {"rotation": angle, "rotation_mode": "anchor", "ha": "right", "va": "center"}
        axes.set_xticks(range(len(columns)), columns, **slant)
        axes.set_yticks(range(len(rows)), rows)
        axes.set(xlabel=words.phrase("Predicted class"), ylabel=words.phrase("True class"))
        axes.invert_yaxis()
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0, pad=5, labelsize=max(font_size, 7))
        for (row, column), count in np.ndenumerate(counts):
            if count:
                colour = "white" if shares[row, column] > 0.6 else "black"
                size = font_size * min(digits / len(str(count)), 1)
                axes.text(column, row, count, ha="center", va="center", color=colour, size=size)

    def sheet(words: Wording) -> Rows:
        header = [words.phrase("True class"), *map(words.name, confusion.columns)]
        rows = zip(confusion.rows, confusion.counts, strict=True)
        return [header, *([words.name(name), *row] for name, row in rows)]

    caption += ". Cells are shaded by their share of the row."
    if pooled:
        caption += (
            f" The {len(pooled)} rarest classes are pooled, with the confusions among them; the "
            "CSV file has them all."
        )
    side = min(max(1.4 + 0.3 * len(counts), _ONE_COLUMN), _MATRIX_SIDE)
    return Plot(caption, (side, side * 0.92), draw, sheet)


def stacked_bars(
    caption: str, names: Sequence[str], parts: Mapping[str, Sequence[int]]
) -> Iterator[Plot]:
    """Plot a bar for each class of `names`, made of its count in each of `parts`."""
    ends = np.cumsum(list(parts.values()), 0)

    def draw(axes: Any, rows: range, words: Wording) -> None:
        for (part, counts), end, colour in zip(parts.items(), ends, _COLOURS, strict=False):
            widths = np.array(counts)[rows]
            axes.barh(rows, widths, left=end[rows] - widths, color=colour, label=words.phrase(part))
        for row in rows:
            total = ends[-1, row]
            axes.annotate(total, (total, row), (2, 0), textcoords="offset points", va="center")
        axes.set_yticks(rows, _labels([names[row] for row in rows], words))
        axes.set(xlim=(0, max(ends[-1, rows].max(), 1) * 1.25), xlabel=words.phrase("Samples"))
        axes.xaxis.get_major_locator().set_params(integer=True)
        if len(parts) > 1 and not axes.figure.legends:
            axes.figure.legend(loc="outside upper center", ncols=len(parts))

    if len(names) > _ONE_PANEL_ROWS:
        caption += ", with its own scale in each panel"
    return _in_panels(caption, len(names), draw)


def intervals(
    caption: str, measure: str, estimates: Mapping[str, Estimate], *, of_models: bool = False
) -> Iterator[Plot]:
    """Plot each of `estimates` of a `measure` as a point on its interval.

    They are keyed by the user's names or, with `of_models`, by names of recipes, which may be ours.
    """
    names, values = list(estimates), list(estimates.values())

    def draw(axes: Any, rows: range, words: Wording) -> None:
        for row in rows:
            axes.plot([values[row].low, values[row].high], [row, row], color=_COLOURS[0])
        axes.plot([values[row].value for row in rows], rows, "o", color=_COLOURS[0])
        put = words.phrase if of_models else words.name
        axes.set_yticks(rows, [_shortened(put(names[row])) for row in rows])
        axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "", "50%", "", "100%"])
        axes.set(xlim=(-0.03, 1.03), xlabel=words.phrase(measure))
        axes.grid(axis="x")

    return _in_panels(caption, len(names), draw)


def _in_panels(
    caption: str, count: int, draw_panel: Callable[[Any, range, Wording], None]
) -> Iterator[Plot]:
    """Lay `count` rows out in panels side by side, in as many figures as each fit on a page.

    `draw_panel` fills one panel's axes with the rows in a range.
    """
    figures = math.ceil(count / (_PANEL_ROWS * _PANELS_ACROSS))
    across = min(math.ceil(count / _ONE_PANEL_ROWS), _PANELS_ACROSS)
    for figure_number in range(figures):
        length = math.ceil(count / (figures * across))
        starts = range(0, count, length)[figure_number * across :][:across]

        def draw(figure: Any, words: Wording, starts: range = starts, rows: int = length) -> None:
            panels = figure.subplots(1, across, squeeze=False)[0]
            for axes, start in zip(panels, starts, strict=False):
                draw_panel(axes, range(start, min(start + rows, count)), words)
                axes.set_ylim(start + rows - 0.4, start - 0.6)
                axes.tick_params(axis="y", length=0, labelsize=7.5)

        size = _TWO_COLUMNS if across > 1 else _ONE_COLUMN, 0.9 + _ROW_HEIGHT * length
        yield Plot(f"{caption} (continued)" if figure_number else caption, size, draw)


def _labels(classes: Sequence[str], words: Wording) -> list[str]:
    """Name `classes` for the ticks of an axis."""
    return [_shortened(words.name(name)) for name in classes]


def _shortened(text: str, width: int = _NAME_WIDTH) -> str:
    """Cut `text` to a `width` in Latin letters, and replace characters that XML cannot hold."""
    letters = [x if unicodedata.category(x) not in ("Cc", "Cs", "Cn") else " " for x in text]
    ends = accumulate(2 if unicodedata.east_asian_width(x) in "WF" else 1 for x in letters)
    fitting = sum(end <= width for end in ends)
    return "".join(letters if fitting == len(letters) else [*letters[: fitting - 1], "…"])
