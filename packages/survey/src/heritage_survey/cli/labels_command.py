"""The command that lists a taxonomy's labels."""

from pathlib import Path

from heritage_core import Taxonomy
from heritage_core.files import check_output_file, write_table


def labels(taxonomy: str, /, *, lang: str = "en", output: Path | None = None) -> None:
    """List a taxonomy's labels by family, or write them as a spreadsheet to edit.

    For example:
        heritage-survey labels chinese --lang zh

    Args:
        taxonomy: A shipped one's name, such as chinese or european, a TOML file, or a spreadsheet.
        lang: A language code such as en or zh, for the names.
        output: A CSV file to write instead of printing the labels. --taxonomy reads it.
    """
    vocabulary = Taxonomy.load(taxonomy)
    listed = [x for x in vocabulary.labels if not x.background]
    families = {x.id: x.name(lang) for x in vocabulary.families}
    rows = [(families[x.family or ""], x.name(lang), x.id, str(x.kind)) for x in listed]
    if output:
        check_output_file(output, taxonomy)
        described = (
            (*row, " | ".join(x.descriptions)) for row, x in zip(rows, listed, strict=True)
        )
        write_table(output, ("family", "name", "id", "kind", "description"), described)
        print(f"Wrote {output}. Labels: {len(rows)}.")
        return
    for family, kind in dict.fromkeys((family, kind) for family, _, _, kind in rows):
        print(f"{family} ({kind})")
        for _, name, label_id, _ in (row for row in rows if row[0] == family):
            print(f"  {name}" if name == label_id else f"  {label_id:<24} {name}")
    print(f"Labels: {len(rows)}. Background labels: {len(vocabulary.labels) - len(rows)}.")
