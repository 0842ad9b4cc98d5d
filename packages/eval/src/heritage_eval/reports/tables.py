"""A report's tables, as text for people and as numbers for a spreadsheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from heritage_eval.metrics.intervals import Estimate
from heritage_eval.reports.wording import Wording

# The headers of the columns that hold classes, and of those that hold our own words. Text in any
# other column is the user's, and is never translated.
_CLASS_COLUMNS = {"Class", "Family", "True class", "Predicted class"}
_PHRASE_COLUMNS = {
    *("", "Measure", "Value", "Split", "Splits", "Why", "Status", "Frequency"),
    *("Model", "Head", "Start", "With classes", "Can be accepted"),
}

Rows = Sequence[Sequence[object]]


@dataclass(frozen=True)
class Table:
    """A table.

    Attributes:
        title: Its caption.
        header: The heading of each column.
        rows: Its values. None is shown as a dash.
        float_format: How floats are shown: by default as percentages.
        totals: Rows of totals or averages, which are set apart under the others.
        note: A footnote.
        interval_joint: What stands between the two ends of an interval.
    """

    title: str
    header: Sequence[str]
    rows: Rows
    float_format: str = ".2%"
    totals: Rows = ()
    note: str = ""
    interval_joint: str = " to "

    @classmethod
    def of(
        cls, title: str, rows: Sequence[Mapping[str, object]], float_format: str = ".2%"
    ) -> "Table":
        """Make a table called `title` from `rows` that map headers to values."""
        header = list(dict.fromkeys(key for row in rows for key in row))
        return cls(title, header, [list(map(row.get, header)) for row in rows], float_format)

    @classmethod
    def summary(cls, title: str, values: Mapping[str, object]) -> "Table":
        """Make a table called `title` with a row for each of the named `values` but None."""
        return cls(title, ("Measure", "Value"), [x for x in values.items() if x[1] is not None])

    @property
    def cells(self) -> list[list[str]]:
        """The rows, and then the totals, as text."""
        return [[self._text(value) for value in row] for row in (*self.rows, *self.totals)]

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds numbers, and so is aligned to the right."""
        return [
            any(isinstance(x, int | float) for x in column) or all(x is None for x in column)
            for column in zip(*self.rows, strict=True)
        ]

    @property
    def with_intervals(self) -> list[bool]:
        """Whether each column holds estimates that have intervals."""
        columns = zip(*self.rows, strict=True)
        return [any(getattr(x, "low", None) is not None for x in column) for column in columns]

    def worded(self, words: Wording) -> "Table":
        """Return the table with its headings, classes and phrases as `words` puts them."""

        def cell(header: str, value: object) -> object:
            if isinstance(value, str) and header in _CLASS_COLUMNS:
                return words.name(value)
            is_ours = isinstance(value, str) and header in _PHRASE_COLUMNS
            return words.phrase(str(value)) if is_ours else value

        return replace(
            self,
            title=words.phrase(self.title),
            header=list(map(words.phrase, self.header)),
            rows=[list(map(cell, self.header, row)) for row in self.rows],
            totals=[[cell("", value) for value in row] for row in self.totals],
            note=words.phrase(self.note),
            interval_joint=words.phrase(self.interval_joint),
        )

    def to_sheet(self, words: Wording) -> Rows:
        """Return the header and the rows for a CSV file, in which numbers stay numbers.

        Rates are fractions. A column with intervals is followed by two more, for their ends.
        """
        columns: list[list[object]] = []
        with_intervals = self.with_intervals
        for number, header in enumerate(self.header):
            values = [row[number] for row in (*self.rows, *self.totals)]
            columns.append([header, *values])
            for end in ("low", "high") if with_intervals[number] else ():
                ends = [getattr(value, end, None) for value in values]
                columns.append([f"{header}, {words.phrase(f'95% {end}')}", *ends])
        return [
            [float(f"{x:.6g}") if isinstance(x, float) else x for x in row]
            for row in zip(*columns, strict=True)
        ]

    def _text(self, value: object) -> str:
        """Format one cell's `value`."""
        if isinstance(value, Estimate) and value.low is not None:
            return f"{value.value:.2%} ({value.low:.1%}{self.interval_joint}{value.high:.1%})"
        if isinstance(value, float):
            return format(float(value), self.float_format)
        return "-" if value is None else str(value)
