"""Two-level vocabularies of labels, read from files that users can replace."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from heritage_core.class_names import is_background_name
from heritage_core.errors import TaxonomyError
from heritage_core.files.digests import cache_key
from heritage_core.files.texts import class_key, column_key
from heritage_core.findings import Kind
from heritage_core.photos.folders import PathLike
from heritage_core.taxonomy_files import Tables, check_unique, read_tables


@dataclass(frozen=True)
class Term:
    """An entry of a vocabulary: an `id`, `names` by language code, and perhaps a thesaurus `uri`.

    A family of labels is a plain term.
    """

    id: str
    names: Mapping[str, str] = field(default_factory=dict, hash=False)
    uri: str | None = None

    def name(self, language: str = "en") -> str:
        """The name in `language` or a variety of it, else in English, else the id."""
        return _in_language(self.names, language) or self.id


@dataclass(frozen=True, kw_only=True)
class Label(Term):
    """A class. Zero-shot classifiers use its descriptions, definition and example pictures.

    Attributes:
        family: Its parent's id.
        kind: What sort of thing it is. A background label may have none.
        background: It stands for things that are not worth a finding.
        descriptions: English phrases that complete "a photo of".
        definitions: What it is, by language code.
        examples: The files of close-ups that show it.
    """

    family: str | None = None
    kind: Kind | None = Kind.MOTIF
    background: bool = False
    descriptions: tuple[str, ...] = ()
    definitions: Mapping[str, str] = field(default_factory=dict, hash=False)
    examples: tuple[str, ...] = ()

    def definition(self, language: str = "en") -> str | None:
        """The definition in `language`, else in English, or None if the label has neither."""
        return _in_language(self.definitions, language)


@dataclass(frozen=True, kw_only=True)
class Taxonomy(Term):
    """A vocabulary of labels, grouped in families.

    Attributes:
        families: The groups that the labels name.
        labels: The classes, background ones included.
        scenes: Descriptions of the whole photos that the taxonomy suits.
        common_background: `with_background` has yet to add the common background labels.
        base: The id of the shipped taxonomy that its file extends, directly or through other
            files. It is None for any other taxonomy, and for a shipped one itself.

    Examples:
        >>> taxonomy = Taxonomy(id="mine", labels=(Label("lotus", {"zh": "莲花"}), Label("bat")))
        >>> taxonomy.label("lotus").name("zh"), "dragon" in taxonomy
        ('莲花', False)
    """

    families: tuple[Term, ...] = ()
    labels: tuple[Label, ...]
    scenes: tuple[str, ...] = ()
    common_background: bool = field(default=True, repr=False)
    base: str | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        check_unique("family", (family.id for family in self.families))
        check_unique("label", (label.id for label in self.labels))
        if all(label.background for label in self.labels):
            raise TaxonomyError("a taxonomy needs at least one label that is not background")
        for label in self.labels:
            if label.family is not None:
                self.family(label.family)

    @classmethod
    def load(cls, path: "Taxonomy | PathLike") -> "Taxonomy":
        """Read the TOML file or spreadsheet at `path`, or an installed taxonomy by its name.

        A Taxonomy is returned as it is.
        A TaxonomyError names the file, the entry and the cause.
        """
        if isinstance(path, Taxonomy):
            return path
        tables = read_tables(path)
        families, labels = _terms(tables)
        try:
            return cls(**tables.head, families=families, labels=labels)
        except TaxonomyError as error:
            raise TaxonomyError(f"{path}: {error}") from error

    def with_background(self, without: Collection[str] = ()) -> "Taxonomy":
        """Return the taxonomy with the common background labels added, except those in `without`.

        One from a file of format 2 is returned as it is: it already has them, or declined them.
        """
        if not self.common_background:
            return self
        families, labels = _terms(read_tables())
        known = {family.id for family in self.families}
        taken = set(map(class_key, (*self._labels, *without)))
        return replace(
            self,
            families=(*self.families, *(x for x in families if x.id not in known)),
            labels=(*self.labels, *(x for x in labels if class_key(x.id) not in taken)),
            common_background=False,
        )

    def label(self, label_id: str) -> Label:
        """The label whose id is `label_id`."""
        if label_id not in self._labels:
            raise TaxonomyError(f"the taxonomy '{self.id}' has no label '{label_id}'")
        return self._labels[label_id]

    def find_label(self, name: str) -> Label | None:
        """The label whose id, or else whose name in any language, is `name` in any spelling."""
        key = column_key(name)
        by_id = (x for x in self.labels if column_key(x.id) == key)
        by_name = (x for x in self.labels if key in map(column_key, x.names.values()))
        return next(by_id, None) or next(by_name, None)

    def family(self, family_id: str) -> Term:
        """The family whose id is `family_id`."""
        for family in self.families:
            if family.id == family_id:
                return family
        raise TaxonomyError(f"the taxonomy '{self.id}' has no family '{family_id}'")

    def __contains__(self, label_id: object) -> bool:
        return label_id in self._labels

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that can change a result. Translations and URIs do not count."""
        labels = [
            (
                *(x.id, x.family, str(x.kind), x.background, x.descriptions or x.name()),
                *filter(None, (x.definition(), *x.examples)),
            )
            for x in self.labels
        ]
        return cache_key(self.id, self.scenes, labels)[:16]

    @cached_property
    def _labels(self) -> dict[str, Label]:
        """The labels by id."""
        return {label.id: label for label in self.labels}


def _terms(tables: Tables) -> tuple[tuple[Term, ...], tuple[Label, ...]]:
    """The families and labels of merged files. A label has its family's kind."""
    labels = []
    for fields in tables.labels.values():
        family = tables.families[fields["family"]]
        inherited = {
            "family": family["id"],
            "kind": Kind(family["kind"]) if family["kind"] else None,
            "background": family.get("background", is_background_name(fields["id"], family["id"])),
        }
        labels.append(Label(**fields | inherited))
    families = (Term(x["id"], x.get("names", {}), x.get("uri")) for x in tables.families.values())
    return tuple(families), tuple(labels)


def _in_language(texts: Mapping[str, str], language: str) -> str | None:
    """The text in `language`, else in a variety of it (zh for zh-CN, or back), else in English."""
    if text := texts.get(language):
        return text
    codes = {code.lower().replace("_", "-"): text for code, text in texts.items()}
    wanted = language.lower().replace("_", "-")
    base = wanted.partition("-")[0]
    varieties = (text for code, text in codes.items() if code.startswith(f"{base}-"))
    return codes.get(wanted) or codes.get(base) or next(varieties, codes.get("en"))
