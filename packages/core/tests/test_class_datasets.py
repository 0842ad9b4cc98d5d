import openpyxl
import pytest

from heritage_core import DatasetError, Kind, Label, Taxonomy, Term, load_dataset

CLEAN = {"a.jpg": "crack", "sub/b.jpg": "None"}


def labels(dataset):
    return {sample.name: sample.label for sample in dataset}


@pytest.mark.parametrize(
    "text",
    [
        "image,label\na.jpg,crack\nsub/b.jpg,None\n",
        "\ufeffsep=;\r\nSurvey, 2024\r\n\r\n File Name ;LABEL\r\na.jpg; crack \r\n;\r\nb.jpg;None",
        "label\tphoto\ncrack\t./A.JPG\nNone\tsub\\b.jpg\n",
        '文件名,类别\n"D:\\work\\a.jpg", "crack"\n文件名,类别\nb,None\n',
        "image,label,,\ra.jpg,crack,,\ra.jpg,crack\rsub/b.jpg,None\r",
    ],
)
def test_tables_as_people_save_them(lay_out, text):
    assert labels(load_dataset(lay_out(*CLEAN, files={"labels.csv": text}))) == CLEAN


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("c.jpg,crack", "row 2: there is no photo 'c.jpg'"),
        ("other/b.jpg,crack", "row 2: there is no photo"),
        ("a.jpg,crack\n\na.jpg,moss", "row 4: a.jpg has another label.*row 2"),
        ("a.jpg,crack,train,fine", "row 2: it has more cells"),
        ("a.jpg,crack,holdout", "row 2: the split 'holdout'"),
        ('a.jpg,"crack\nsub/b.jpg,moss', "row 2: .*quotes"),
        ("a.jpg,#N/A", "row 2: its label is a failed formula"),
        (",crack", "row 2: it names no photo"),
    ],
)
def test_table_errors_name_the_file_and_row(lay_out, rows, cause):
    root = lay_out(*CLEAN, files={"labels.csv": f"image,label,split\n{rows}"})
    with pytest.raises(DatasetError, match=f"labels.csv, {cause}"):
        load_dataset(root)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_an_encoding_is_stated_never_guessed(lay_out, encoding):
    root = lay_out("x/a.jpg", files={"labels.csv": "image,label\na.jpg,砖雕".encode(encoding)})
    with pytest.raises(DatasetError, match=r"labels\.csv: its encoding"):
        load_dataset(root)
    assert load_dataset(root, encoding=encoding).classes == ("砖雕",)


def test_spellings_of_a_class_are_one_class(lay_out):
    text = "image,label\na.jpg,Roof\xa0 tile.\nb.jpg,roof tile\nc.jpg,roof tile"
    dataset = load_dataset(lay_out("a.jpg", "b.jpg", "c.jpg", files={"l.csv": text}))
    assert dataset.classes == ("roof tile",)
    assert set(labels(dataset).values()) == {"roof tile"}


def test_optional_and_unusual_columns(lay_out):
    text = "image,Motif,family,Dwelling,Split\na.jpg,lotus,plant,7,Validation"
    root = lay_out("a.jpg", files={"l.csv": text})
    dataset = load_dataset(root / "l.csv", columns={"label": "motif"})
    [sample] = dataset
    assert (sample.label, sample.split, sample.columns["building"]) == ("lotus", "val", "7")
    assert dataset.families == {"lotus": "plant"}


def test_an_unread_table_does_not_make_the_photo_folder_a_class(lay_out):
    with pytest.raises(DatasetError, match="--column"):
        load_dataset(lay_out("images/a.jpg", files={"l.csv": "image,Motif\na.jpg,lotus"}))


def test_labels_alone_ignore_whatever_lies_around_them(lay_out):
    root = lay_out("old/a.jpg", "new/a.jpg", files={"l.csv": "image,label\na.jpg,lotus"})
    assert labels(load_dataset(root / "l.csv", need_photos=False)) == {"a.jpg": "lotus"}


def test_a_table_for_each_split(lay_out):
    tables = {f"{split}.csv": f"image,label\n1.jpg,{split}s" for split in ("train", "test")}
    dataset = load_dataset(lay_out("train/1.jpg", "test/1.jpg", files=tables))
    assert labels(dataset.subset("test")) == {"test/1.jpg": "tests"}


def test_excel_with_numbers_merged_cells_and_two_sheets(lay_out):
    root, book = lay_out("1.jpg", "2.jpg"), openpyxl.Workbook()
    for row in (["Survey"], [], [None, "photo", "class"], [None, 1, 3.0], [None, 2]):
        book.active.append(row)
    book.active.merge_cells("C4:C5")
    book.active["A1048576"].number_format = "0"
    book.save(root / "l.xlsx")
    assert labels(load_dataset(root)) == {"1.jpg": "3", "2.jpg": "3"}
    book.create_sheet("old").append(["photo", "class"])
    book.save(root / "l.xlsx")
    with pytest.raises(DatasetError, match="--sheet"):
        load_dataset(root)
    assert len(load_dataset(root, sheet="sheet")) == 2


@pytest.mark.parametrize(
    ("names", "levels", "classes", "families", "splits"),
    [
        ("a/1 b/2 a/x/3", None, "aab", {}, ()),
        ("Train/a/1 Train/b/1 valid/a/2", None, "aba", {}, ("train", "val")),
        ("p/a/1 p/b/1 q/c/1", None, "abc", {"a": "p", "b": "p", "c": "q"}, ()),
        ("test/p/a/1 train/q/b/1", None, "ab", {"a": "p", "b": "q"}, ("train", "test")),
        ("x/a/1 x/b/1 y/a/1", "building/class", "aba", {}, ()),
        ("p/a/1 q/1", "family/class", "aq", {"a": "p", "q": "q"}, ()),
    ],
)
def test_class_folders(lay_out, names, levels, classes, families, splits):
    dataset = load_dataset(lay_out(*(f"{name}.jpg" for name in names.split())), levels=levels)
    assert "".join(labels(dataset).values()) == classes
    assert (dataset.families, dataset.splits) == (families, splits)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("x/a/1 y/a/1", "--levels"),
        ("p/a/1 q/1", "--levels"),
        ("train/a/1 test/a/1 extra/a/1", "beside the split folders"),
        ("1 2", "no class folder"),
    ],
)
def test_ambiguous_folders_are_refused(lay_out, names, cause):
    with pytest.raises(DatasetError, match=cause):
        load_dataset(lay_out(*(f"{name}.jpg" for name in names.split())))


def test_places_with_one_name_stay_apart(lay_out):
    dataset = load_dataset(lay_out("e/1/a/x.jpg", "w/1/a/x.jpg"), levels="county/building/class")
    assert [sample.columns["building"] for sample in dataset] == ["e/1", "w/1"]


def test_a_family_folder_in_any_language_keeps_the_taxonomys_names(lay_out):
    animals = Term("animal", {"en": "Animals", "zh": "动物纹"})
    taxonomy = Taxonomy(
        id="t", families=(animals,), labels=(Label("bat", family="animal", kind=Kind.MOTIF),)
    )
    dataset = load_dataset(lay_out("动物纹/bat/a.png", "other/fret/b.png"))
    assert dataset.class_labels(Kind.MOTIF, taxonomy)[1] == (
        Term("动物纹", animals.names),
        Term("other"),
    )
