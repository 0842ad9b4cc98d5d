"""A census in the form that the report's Motifs tab looks its numbers up in."""

from collections import Counter
from typing import Any

from heritage_survey.inventory.census import ANY_HOST, Census
from heritage_survey.inventory.names import Group


def motif_counts(census: Census) -> dict[str, Any]:
    """Return the `census` as JSON values, so that the page counts nothing itself.

    Each place has its sure and its suggested motifs under "HOST GROUP", which are positions in the
    lists "hosts" and "groups". Position 0 stands for any host, and for all motifs.
    """
    whole = census.places[""]
    cells = whole.sure + whole.suggested
    groups = {x: n for n, x in enumerate([(), *census.groups(1, cells), *census.groups(2, cells)])}
    hosts = {x: n for n, x in enumerate([ANY_HOST, *census.hosts(cells)])}

    def by_position(counts: Counter[tuple[str, Group]]) -> dict[str, int]:
        return {f"{hosts[host]} {groups[group]}": n for (host, group), n in counts.items()}

    return {
        "groups": [{"ids": x, "name": census.names.group(x) if x else ""} for x in groups],
        "hosts": [census.host_name(host) for host in hosts],
        "listed": census.listed_places(),
        "places": {
            place: {
                "isChecked": counts.is_checked,
                "sure": by_position(counts.sure),
                "suggested": by_position(counts.suggested),
            }
            for place, counts in census.places.items()
        },
    }
