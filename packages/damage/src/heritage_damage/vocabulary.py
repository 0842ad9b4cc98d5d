"""The names of a model's classes, and which of them mean that there is no damage."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from heritage_core import DatasetError, Kind, Label, Taxonomy, Term
from heritage_core.datasets import is_undamaged_name
from heritage_core.files import column_key, fold

_CRACK_WORDS = "crack", "fractur", "fissur", "裂"
_NO_CRACK = Label("no_crack", {"en": "No crack found", "zh": "未发现裂缝"}, kind=Kind.DAMAGE)
_NO_DAMAGE = Label("undamaged", {"en": "No damage found", "zh": "未发现病害"}, kind=Kind.DAMAGE)


def is_crack_name(name: str, family: str | None) -> bool:
    """Whether a class's `name`, or that of its `family`, says that it is a crack."""
    return any(word in fold(f"{name} {family}") for word in _CRACK_WORDS)


def remainder_label(damages: Sequence[Label]) -> Label:
    """Name what a model of these `damages` leaves unoutlined. It may have other damage."""
    are_cracks = all(is_crack_name(label.id, label.family) for label in damages)
    return _NO_CRACK if are_cracks else _NO_DAMAGE


def name_classes(
    ids: Sequence[str], given: Sequence[Label] = ()
) -> tuple[tuple[Label, ...], tuple[Term, ...]]:
    """Return a label for each of the `ids`, and the labels' families.

    A label is the one `given`, or else the damage taxonomy's, or else a plain one.
    """
    taxonomy, by_id = Taxonomy.load("damage"), {label.id: label for label in given}
    found = (by_id.get(x) or taxonomy.find_label(x) or Label(x) for x in ids)
    labels = tuple(
        replace(x, id=name, kind=Kind.DAMAGE) for name, x in zip(ids, found, strict=True)
    )
    terms = {family.id: family for family in taxonomy.families}
    families = dict.fromkeys(label.family for label in labels if label.family)
    return labels, tuple(terms.get(family, Term(family)) for family in families)


def undamaged_classes(labels: Sequence[Label], given: Collection[str] = ()) -> list[str]:
    """Return the ids of the `labels` that mean no damage: those `given`, or the usual names."""
    keys = {label.id: column_key(label.id) for label in labels}
    if unknown := [name for name in given if column_key(name) not in keys.values()]:
        raise DatasetError(f"there is no class '{unknown[0]}'; the data has {', '.join(keys)}")
    wanted = set(map(column_key, given))
    return [x for x, key in keys.items() if (key in wanted if wanted else is_undamaged_name(x))]
