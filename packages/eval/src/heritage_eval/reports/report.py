"""A report's tables and pictures, and how it becomes text, JSON, a page and separate files."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import msgspec

from heritage_core import Dataset, ModelCard, OutputError, Term
from heritage_core.display import html_table
from heritage_core.files import (
    atomic_folder,
    cache_key,
    check_output_file,
    check_output_folder,
    file_digest,
    write_atomically,
    write_table,
)
from heritage_core.photos import PathLike
from heritage_eval.metrics.intervals import Estimate
from heritage_eval.pages import data_url, render
from heritage_eval.reports.plots import Plot
from heritage_eval.reports.tables import Table
from heritage_eval.reports.wording import Wording

REPORT_FORMAT = 1
FILES_FOLDER = "report-files"

_TERMINAL_ROWS = 200
_LONG_TABLE = 25  # On the page, a table with more rows follows the figures.
_FINGERPRINT_LENGTH = 12


@dataclass(frozen=True)
class Picture:
    """A photo that the page embeds at `url`, captioned with its `name` and our `remarks`."""

    name: str
    url: str
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Gallery:
    """Rows of pictures, each row under its own heading."""

    title: str
    rows: Sequence[tuple[str, Sequence[Picture]]]


@dataclass(frozen=True)
class Input:
    """Something that a report was made from: its `role`, its bare `name` and a `fingerprint`."""

    role: str
    name: str | None
    fingerprint: str | None


@dataclass(frozen=True, kw_only=True)
class Report:
    """Results that can be shown as text, JSON or a page.

    Its methods take a `language`, "en" or "zh", for the headings and the names of classes. By
    default they write English, with classes as the dataset spells them.

    Attributes:
        title: The page's heading.
        data: What the JSON holds.
        tables: For the text and the page. One with no rows is left out.
        notes: Sentences on how to read the results.
        plots: Makes the figures. It is called only for the page.
        galleries: Makes the galleries of photos, also only for the page.
        inputs: What the results were computed from. `naming` adds to them.
        terms: The classes and families that have names in several languages.
    """

    title: str
    data: dict[str, Any]
    tables: Sequence[Table]
    notes: Sequence[str] = ()
    plots: Callable[[], Iterable[Plot]] = tuple
    galleries: Callable[[], Iterable[Gallery]] = tuple
    inputs: Mapping[str, Input] = field(default_factory=dict)
    terms: Sequence[Term] = ()

    def naming(self, role: str, source: PathLike | None, content: object = None) -> Self:
        """Return the report with one more input, or in place of the one that has this `role`.

        Args:
            role: What the input is to the report, such as "Predictions".
            source: Its file or folder, of which only the last name is shown. None hides that.
            content: A `Dataset`, whose labels and splits give the fingerprint, or a hash.
                By default that is the SHA-256 of the file, or of a model's card.
        """
        if isinstance(content, Dataset):
            content = _labels_digest(content)
        if content is None and source is not None:
            files = (Path(source), Path(source, ModelCard.FILE_NAME))
            content = next((file_digest(file) for file in files if file.is_file()), None)
        name = Path(os.path.abspath(source)).name if source else ""  # noqa: PTH100
        name = name.encode(errors="backslashreplace").decode()  # Its bytes may not be UTF-8.
        if not (name or content):
            return self
        digest = str(content)[:_FINGERPRINT_LENGTH] if content else None
        return replace(self, inputs={**self.inputs, role: Input(role, name or None, digest)})

    def joined(self, parts: Sequence["Report"]) -> Self:
        """Return the report followed by the tables, notes, plots and terms of other `parts`."""
        whole: list[Report] = [self, *parts]
        return replace(
            self,
            tables=[table for part in whole for table in part.tables],
            notes=list(dict.fromkeys(note for part in whole for note in part.notes)),
            plots=lambda: [plot for part in whole for plot in part.plots()],
            terms=[term for part in whole for term in part.terms],
        )

    def to_text(self, language: str | None = None) -> str:
        """Return the tables and notes as text for a terminal."""
        from tabulate import tabulate

        words, parts = Wording(language, self.terms), []
        for table in (table.worded(words) for table in self.tables if table.rows):
            body = tabulate(table.cells[:_TERMINAL_ROWS], table.header, disable_numparse=True)
            more = len(table.cells) - _TERMINAL_ROWS
            rest = words.phrase(f"and {more} more") if more > 0 else ""
            parts.append("\n".join(filter(None, [table.title, body, rest, table.note])))
        return "\n\n".join(filter(None, [*parts, "\n".join(map(words.phrase, self.notes))]))

    def _repr_html_(self) -> str:
        tables = (html_table(t.title, t.header, t.cells) for t in self.tables if t.rows)
        notes = (f"<p>{escape(note)}</p>" for note in self.notes)
        plots = (
            f'<img src="{_svg_url(x.to_svg(Wording()))}" title="{escape(x.caption)}">'
            for x in self.plots()
        )
        return "".join([*tables, *notes, *plots])

    def to_json(self) -> str:
        """Return `data` as JSON, with the number of the format and any inputs."""
        inputs = {"inputs": list(self.inputs.values())} if self.inputs else {}
        record = to_record({"format": REPORT_FORMAT} | inputs | self.data)
        return json.dumps(record, allow_nan=False)

    def to_html(self, language: str | None = None) -> str:
        """Return a self-contained HTML page."""
        words = Wording(language, self.terms)
        return self._page(words, [(plot, plot.to_svg(words)) for plot in self.plots()])

    def save(self, folder: PathLike, language: str | None = None) -> Path:
        """Write report.html, report.json and report-files/ in a `folder`. Returns the page's path.

        report-files/ has each table as CSV and each figure as SVG, numbered as on the page.
        """
        page, words = _check_ours(folder), Wording(language, self.terms)
        if self.galleries is not tuple:
            _check_outside_models(folder)
        figures = [(plot, plot.to_svg(words)) for plot in self.plots()]
        with atomic_folder(Path(folder, FILES_FOLDER), overwrite=True, manifest=True) as draft:
            for number, table in enumerate(self._page_tables(), 1):
                header, *rows = table.worded(words).to_sheet(words)
                name = _file_stem("table", number, table.title)
                write_table(draft / f"{name}.csv", list(map(str, header)), rows)
            for number, (plot, svg) in enumerate(figures, 1):
                name = _file_stem("figure", number, plot.caption)
                (draft / f"{name}.svg").write_bytes(svg)
                if plot.sheet:
                    header, *rows = plot.sheet(words)
                    write_table(draft / f"{name}.csv", list(map(str, header)), rows)
        write_atomically(page.with_suffix(".json"), self.to_json())
        write_atomically(page, self._page(words, figures))
        return page

    @staticmethod
    def check_folder(folder: PathLike, *inputs: PathLike) -> Path:
        """Refuse a `folder` that holds foreign reports, or lies among `inputs` or in a model.

        Returns the path that the page would have.
        """
        _check_outside_models(folder)
        return _check_ours(folder, *inputs)

    def _page_tables(self) -> list[Table]:
        """List the tables that have rows in the page's order, which has the long ones last."""
        return sorted((x for x in self.tables if x.rows), key=lambda x: len(x.rows) > _LONG_TABLE)

    def _page(self, words: Wording, figures: Sequence[tuple[Plot, bytes]]) -> str:
        """Fill the page's template, given each plot of the `figures` with its SVG."""
        return render(
            "report.html",
            report=self,
            words=words,
            tables=[table.worded(words) for table in self._page_tables()],
            long_table=_LONG_TABLE,
            figures=[(plot, _svg_url(svg)) for plot, svg in figures],
            galleries=list(self.galleries()),
            version=version("heritage-eval"),
        )


def to_record(result: object) -> Any:
    """Convert a `result` of dataclasses, estimates and numpy's numbers to what JSON can hold."""
    return msgspec.to_builtins(
        result, enc_hook=lambda x: dict(vars(x)) if isinstance(x, Estimate) else x.item()
    )


def _check_ours(folder: PathLike, *inputs: PathLike) -> Path:
    """Refuse a `folder` among the `inputs` or with another's report, and return the page's path."""
    page = Path(folder, "report.html")
    for path in (page, page.with_suffix(".json")):
        check_output_file(path, *inputs)
    check_output_folder(Path(folder, FILES_FOLDER), *inputs, overwrite=True)
    return page


def _check_outside_models(folder: PathLike) -> None:
    """Refuse a `folder` in one of our models, which people share and so must show no photo."""
    target = Path(folder).resolve()
    for card in (parent / ModelCard.FILE_NAME for parent in (target, *target.parents)):
        if os.path.isfile(card) and b'"heritage-core"' in card.read_bytes():  # noqa: PTH113
            raise OutputError(f"{folder} is in a model's folder; choose a place outside it")


def _labels_digest(dataset: Dataset) -> str:
    """Hash the names, labels, groups and splits of a whole `dataset`, even given a subset."""
    samples = sorted((*dataset, *dataset.outside), key=lambda sample: sample.name)
    return cache_key(
        [(s.name, s.labels, [a.box for a in s.annotations], s.group, s.split) for s in samples]
    )


def _file_stem(kind: str, number: int, title: str) -> str:
    """Name the file of a table or a figure, such as table-01-summary, in portable characters."""
    return "-".join(
        [kind, f"{number:02}", *re.findall("[a-z0-9]+", title.lower().partition(". ")[0][:60])]
    )


def _svg_url(svg: bytes) -> str:
    """Make a URL that holds an `svg` picture."""
    return data_url(svg, "image/svg+xml")
