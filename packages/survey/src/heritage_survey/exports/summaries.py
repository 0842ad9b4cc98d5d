"""A census laid out as the tables that the workbook and the register show."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from heritage_survey.inventory.census import ANY_HOST, NO_HOST, Census, Counts
from heritage_survey.inventory.names import Group, natural_order


class Share(float):
    """A fraction of 1, to be shown as a percentage."""


@dataclass(frozen=True)
class Table:
    """Rows under a header. A cell that is None is blank.

    Attributes:
        title: What it shows.
        header: The columns' names.
        rows: Their cells.
        totals: The positions of the rows that sum others up.
        shares: How many columns at the end repeat the families as shares of the row's total.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    totals: Collection[int] = ()
    shares: int = 0


def share(part: int | None, whole: int | None) -> Share | None:
    """The share that a `part` is of a `whole`, or None if either is unknown or there is none."""
    return Share(part / whole) if part is not None and whole else None


class Summaries:
    """The tables of a `census`. Their columns are families if `by_family`, and else motifs."""

    def __init__(self, census: Census) -> None:
        self._census, self._names, self._whole = census, census.names, census.places[""]
        self._words, self._say = census.names.words, census.names.words["counting"]

    def totals(self, *, by_family: bool) -> Table:
        """A row for each family or motif: its objects and its buildings, each with their share."""
        words, whole, names = self._words, self._whole, self._names
        buildings = self._census.buildings.values()
        known = sum(counts.count() is not None for counts in buildings)

        def numbers(group: Group) -> list[object]:
            count = whole.count(group)
            homes = count and sum(bool(counts.count(group)) for counts in buildings)
            return [count, share(count, whole.count()), homes, share(homes, known)]

        header = [words["family"], *([] if by_family else [words["oneMotif"]])]
        rows = [
            [*(names.group(group[: n + 1]) for n in range(len(group))), *numbers(group)]
            for group in self._groups(by_family)
        ]
        rows.append([self._say["total"], *([] if by_family else [None]), *numbers(())])
        header += [words["objects"], self._say["share"], words["buildings"], self._say["spread"]]
        return Table(
            self._say["families" if by_family else "motifs"], header, rows, [len(rows) - 1]
        )

    def by_place(self, *, by_family: bool) -> Table:
        """A row for each place, down to the buildings."""
        places = self._census.places
        rows = [(self._names.place(x), places[x], ANY_HOST) for x in self._census.listed_places()]
        title = "familiesByPlace" if by_family else "motifsByPlace"
        table = self._crossed(title, self._words["place"], rows, by_family)
        return replace(table, totals=self._place_totals())

    def by_component(self, *, by_family: bool) -> Table:
        """A row for each component that has a motif on it."""
        census, whole = self._census, self._whole
        rows = [(census.host_name(host), whole, host) for host in census.hosts(whole.sure)]
        title = "familiesByComponent" if by_family else "motifsByComponent"
        return self._crossed(title, self._words["oneComponent"], rows, by_family)

    def suggestions(self) -> Table:
        """A row for each place, with the motifs that are only suggested."""
        groups = self._census.groups(2, self._whole.suggested)
        rows = [
            [
                self._names.place(place) if place else self._say["total"],
                *(self._census.places[place].suggested[ANY_HOST, x] for x in (*groups, ())),
            ]
            for place in (*self._census.listed_places(), "")
        ]
        header = [self._words["place"], *map(self._names.group, groups), self._say["total"]]
        return Table(self._say["suggestedByPlace"], header, rows, self._place_totals())

    def dwellings(self, *, with_suggestions: bool) -> Table:
        """A row for each motif of each building, on each component."""
        census, names = self._census, self._names

        def order(key: tuple[str, Group, str]) -> tuple[object, ...]:
            building, group, host = key
            return natural_order(building), names.order(group), host == NO_HOST, names.label(host)

        rows = []
        for building, group, host in sorted({key[:3] for key in census.dwellings}, key=order):
            sure, suggested = (census.dwellings[building, group, host, x] for x in (True, False))
            is_known = sure or census.buildings[building].is_checked
            named = [names.place(building), names.group(group), census.host_name(host)]
            rows.append([*named, sure if is_known else None, suggested])
        header = [self._words[key] for key in ("dwelling", "oneMotif", "oneComponent")]
        header += [self._say["sureObjects"], self._say["suggestedObjects"]]
        end = None if with_suggestions else -1
        return Table(self._words["dwellings"], header[:end], [row[:end] for row in rows])

    def _place_totals(self) -> set[int]:
        """The rows of a table by place that are no building: places above those, and the total."""
        places = self._census.listed_places()
        above = {n for n, place in enumerate(places) if place[:-1] not in self._census.buildings}
        return {*above, len(places)}

    def _groups(self, by_family: bool) -> list[Group]:
        return self._census.groups(1 if by_family else 2, self._whole.sure)

    def _crossed(
        self, title: str, corner: str, rows: Iterable[tuple[str, Counts, str]], by_family: bool
    ) -> Table:
        """A table of `rows`, each a name, a place and a host. Families also get their shares."""
        groups, total = self._groups(by_family), self._say["total"]
        shared = groups if by_family else []
        body = [
            [
                name,
                *(counts.count(group, host) for group in (*groups, ())),
                *(share(counts.count(group, host), counts.count((), host)) for group in shared),
            ]
            for name, counts, host in (*rows, (total, self._whole, ANY_HOST))
        ]
        header = [corner, *map(self._names.group, groups), total]
        header += [f"{self._names.group(group)} (%)" for group in shared]
        return Table(self._say[title], header, body, [len(body) - 1], len(shared))
