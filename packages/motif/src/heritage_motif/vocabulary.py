"""The taxonomies that come with the package."""

import os
from pathlib import Path

from heritage_core import Taxonomy, TaxonomyError

TAXONOMIES = ("chinese", "european")


def load_taxonomy(source: Taxonomy | str | os.PathLike[str]) -> Taxonomy:
    """One of `TAXONOMIES` by name, or a taxonomy file of your own."""
    if isinstance(source, Taxonomy):
        return source
    if isinstance(source, str) and source.lower() in TAXONOMIES:
        return Taxonomy.load(Path(__file__).with_name("taxonomies") / f"{source.lower()}.toml")
    if not Path(source).exists():
        raise TaxonomyError(f"{source}: no such file; give a file or {' or '.join(TAXONOMIES)}")
    return Taxonomy.load(source)
