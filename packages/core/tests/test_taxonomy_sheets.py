"""Vocabularies that are kept as spreadsheets."""

import openpyxl
import pytest

from heritage_core import Kind, Taxonomy, TaxonomyError

SHIPPED = """format = 2
id = "shipped"
[[family]]
id = "plant"
kind = "motif"
[[family.label]]
id = "lotus"
names = { en = "Lotus", zh = "莲花" }
descriptions = ["a carved lotus"]
[[family]]
id = "walls"
kind = "component"
[[family.label]]
id = "screen_wall"
names = { zh = "影壁" }
"""
PLAIN = "family,name\n花卉,莲花\n花卉,宝相花\n墙,影壁\n非纹样,电表\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    (shipped := tmp_path / "shipped.toml").write_text(SHIPPED, encoding="utf-8")
    monkeypatch.setattr("heritage_core.taxonomy_files._installed", lambda: {"shipped": shipped})

    def read(text):
        (tmp_path / "mine.csv").write_text(text, encoding="utf-8")
        return Taxonomy.load(tmp_path / "mine.csv")

    return read


def test_known_names_keep_the_shipped_ids_and_others_are_their_own(load):
    taxonomy = load(PLAIN)
    assert [(x.id, x.family, x.kind) for x in taxonomy.labels if not x.background] == [
        ("lotus", "花卉", Kind.MOTIF),
        ("宝相花", "花卉", Kind.MOTIF),
        ("screen_wall", "墙", Kind.COMPONENT),
    ]
    lotus = taxonomy.find_label("莲花")
    assert (taxonomy.base, lotus.name(), *lotus.descriptions) == (
        "shipped",
        "Lotus",
        "a carved lotus",
    )
    assert taxonomy.label("电表").background
    assert taxonomy.label("sky").background


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff纹样表\n\n大类;名称\n花卉;莲花\n;宝相花\n\n墙;影壁\n非纹样;电表\n",
        "No.,NAME,Family\n,,花卉\n1,莲花,\n2, 宝相花 ,\n3,影壁,墙\n4,电表,非纹样\n",
    ],
)
def test_a_sheet_as_people_lay_it_out_is_the_same_taxonomy(load, text):
    assert load(text) == load(PLAIN)


def test_a_workbook_with_merged_families(load, tmp_path):
    book = openpyxl.Workbook()
    for line in PLAIN.splitlines():
        book.active.append(line.split(","))
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "mine.XLSX")
    assert Taxonomy.load(tmp_path / "mine.XLSX") == load(PLAIN)


def test_optional_columns(load):
    header = "family,family_zh,name,name_zh,id,kind,description"
    taxonomy = load(f"{header}\nRoof,屋顶,Lotus,莲瓣,bud,构件,a bud | a knob\n")
    bud = taxonomy.label("bud")
    assert (bud.kind, bud.name("zh"), *bud.descriptions) == ("component", "莲瓣", "a bud", "a knob")
    assert (taxonomy.family("Roof").name("zh"), taxonomy.base) == ("屋顶", None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name\nlotus\n", "no header row with the columns 'family'"),
        ("family,name\n,lotus\n", "row 2: it has no family"),
        ("family,name\na,Peony\nb,peony\n", "row 3: 'peony' is also in .*row 2"),
        ("family,name,kind\na,b,motif\na,c,component\n", "'a' has two kinds"),
        ("family,name,kind\na,b,flower\n", "kind must be one of"),
        ("family,name\n", "at least one label"),
    ],
)
def test_mistakes_are_named(load, text, cause):
    with pytest.raises(TaxonomyError, match=cause):
        load(text)
