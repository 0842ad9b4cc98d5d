import pytest

from heritage_core import Kind, Taxonomy, TaxonomyError

TEXT = """format = 1
id = "mine"
[[family]]
id = "plant"
kind = "Motif"
[[family.label]]
id = "lotus"
names = { en = "Lotus", zh = "莲花" }
descriptions = ["a carved lotus"]
[[family]]
id = "other"
background = true
[[family.label]]
id = "wall"
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
    return Taxonomy.load(tmp_path / "mine.toml")


def test_a_file_saved_by_notepad_loads(tmp_path):
    taxonomy = load(tmp_path, TEXT.replace("\n", "\r\n"), "utf-8-sig")
    lotus = taxonomy.label("lotus")
    assert (lotus.family, lotus.kind, lotus.name("zh")) == ("plant", Kind.MOTIF, "莲花")
    assert lotus.name("tr") == "Lotus"
    assert taxonomy.label("wall").background


def test_only_changes_of_meaning_change_the_fingerprint(tmp_path):
    first = load(tmp_path, TEXT).fingerprint
    assert load(tmp_path, TEXT.replace("莲花", "荷花")).fingerprint == first
    assert load(tmp_path, TEXT.replace("a carved", "a painted")).fingerprint != first


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format = 1", "format = 2", "format is 2"),
        ('"wall"', '"lotus"', "'lotus' is defined 2 times"),
        ("descriptions", "description", "unknown key 'description'"),
        ('["a carved lotus"]', '"a carved lotus"', "must be a list"),
        ("Motif", "flower", "kind must be one of"),
        ('"mine"', "mine", "not valid TOML"),
    ],
)
def test_mistakes_are_named(tmp_path, old, new, cause):
    with pytest.raises(TaxonomyError, match=f"mine.toml.*{cause}"):
        load(tmp_path, TEXT.replace(old, new))
