import json

import numpy as np
import pytest
from drawn_walls import cracked, write_pair
from PIL import Image, ImageFilter

from heritage_core import Box, DatasetError, load_dataset
from heritage_damage import load_damage_dataset
from heritage_damage.outlines.pixel_scores import UNLABELLED, score_masks, true_classes


@pytest.mark.parametrize("form", ["ones", "jpeg", "red", "clear", "suffix"])
def test_masks_as_users_save_them(form, tmp_path):
    wall, mask = cracked(0)
    true = np.asarray(mask) > 0
    saved, name = {
        "ones": (Image.fromarray(true.astype(np.uint8)), "a.png"),
        "jpeg": (mask, "a.jpg"),
        "red": (Image.fromarray((true[..., None] * (128, 0, 0)).astype(np.uint8)), "a.png"),
        "clear": (Image.merge("LA", [Image.new("L", mask.size), mask]), "a.png"),
        "suffix": (mask.convert("1"), "a_mask.png"),
    }[form]
    write_pair(tmp_path, "a.jpg", wall, saved, name)
    wall.save(tmp_path / "images/no mask.jpg")
    dataset = load_damage_dataset(tmp_path)
    assert np.array_equal(dataset.samples[0].annotations[0].mask.to_array(56, 56), true)
    assert (len(dataset), dataset.unlabelled) == (1, ("images/no mask.jpg",))


def test_masks_of_several_classes_and_wrong_ones(tmp_path):
    wall, values = cracked(0)[0], np.arange(56, dtype=np.uint8).repeat(56).reshape(56, 56) // 20
    (tmp_path / "classes.txt").write_text("background\n裂缝\nmoss\n", encoding="utf-8")
    write_pair(tmp_path, "a.png", wall, Image.fromarray(values))
    areas = {x.label: x.mask.area for x in load_damage_dataset(tmp_path).samples[0].annotations}
    assert areas == {"裂缝": 20 * 56, "moss": 16 * 56}
    for mask, cause in ((values * 100, "classes.txt"), (values[:20], "56 × 20")):
        write_pair(tmp_path, "a.png", wall, Image.fromarray(mask))
        with pytest.raises(DatasetError, match=cause):
            load_damage_dataset(tmp_path)


@pytest.mark.parametrize(
    ("lines", "values", "result"),
    [
        ("crack", [0, 1], {"crack"}),
        ("_background_\ncrack", [0, 255], {"crack"}),
        ("Undamaged\ncrack\nmoss", [0, 2], {"moss"}),
        ("crack\nmoss", [0, 1, 2], "write 'background' first"),
        ("background", [0, 1], "write 'background' first"),
        ("background\ncrack", [0, 1, 2], "from 0 to 1"),
    ],
)
def test_a_list_of_classes_never_shifts_them(lines, values, result, tmp_path):
    (tmp_path / "classes.txt").write_text(lines)
    mask = Image.fromarray(np.resize(np.uint8(values), (56, 56)))
    write_pair(tmp_path, "a.png", cracked(0)[0], mask)
    if isinstance(result, str):
        with pytest.raises(DatasetError, match=result):
            load_damage_dataset(tmp_path)
    else:
        assert set(load_damage_dataset(tmp_path).samples[0].labels) == result


@pytest.mark.parametrize("form", ["coco", "labelme"])
def test_polygons_are_filled_and_boxes_refused(form, tmp_path):
    cracked(0)[0].save(tmp_path / "a.png")

    def load(points):
        shape = {
            "label": "crack",
            "points": points,
            "shape_type": "polygon" if points[2:] else "rectangle",
        }
        outline = {"segmentation": [np.ravel(points).tolist()]} if points[2:] else {}
        document = {"imagePath": "a.png", "shapes": [shape]}
        if form == "coco":
            record = {"image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 20], **outline}
            document = {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [record]}
            document["categories"] = [{"id": 1, "name": "crack"}]
        (tmp_path / "a.json").write_text(json.dumps(document))
        return load_damage_dataset(tmp_path).samples[0].annotations[0].mask

    mask = load([[10, 10], [30, 10], [30, 14], [14, 14], [14, 30], [10, 30]])
    assert (mask.box, mask.area) == (Box(10, 10, 30, 30), 20 * 4 + 16 * 4)
    with pytest.raises(DatasetError, match="only boxes"):
        load([[10, 10], [30, 30]])


def test_a_line_does_not_borrow_the_outline_of_a_polygon_that_it_crosses(tmp_path):
    cracked(0)[0].save(tmp_path / "a.png")
    polygon = {"label": "crack", "points": [[10, 10], [13, 10], [40, 40], [37, 40]]}
    line = {"label": "crack", "points": [[10, 40], [40, 10]], "shape_type": "linestrip"}
    (tmp_path / "a.json").write_text(json.dumps({"imagePath": "a.png", "shapes": [polygon, line]}))
    with pytest.raises(DatasetError, match="a box or a line"):
        load_damage_dataset(tmp_path)


CLEAR, BLACK, WHITE = (0, 0, 0, 0), (0, 0, 0, 255), (255, 255, 255, 255)
RED, GREEN, FAINT = (255, 0, 0, 255), (0, 128, 0, 255), (255, 0, 0, 60)
PURPLE, YELLOW = (68, 1, 84, 255), (253, 231, 36, 255)
BAND = 8


def bands(*values):
    """A mask with a band of rows for each grey level or colour."""
    return Image.fromarray(np.uint8(values).repeat(BAND, 0)[:, None].repeat(16, 1))


def paletted(colours, *indices):
    mask = bands(*indices)
    mask.putpalette([level for colour in colours for level in colour[:3]])
    return mask


def dataset_of(root, masks, files):
    for number, mask in enumerate(masks):
        write_pair(root, f"{number}.png", Image.new("RGB", mask.size), mask)
    for name, text in files.items():
        (root / name).write_text(text, encoding="utf-8")
    return load_damage_dataset(root)


def read_bands(dataset):
    """Each band of each mask as its class's initial, "." if sound and "?" if unlabelled."""
    classes = [*dataset.classes, "."]
    letters = dict(enumerate(name[0] for name in classes)) | {UNLABELLED: "?"}
    columns = (true_classes(sample, classes)[BAND // 2 :: BAND, 8] for sample in dataset)
    return ["".join(letters[index] for index in column) for column in columns]


def listing(*names):
    return {"classes.txt": "\n".join(names)}


@pytest.mark.parametrize(
    ("masks", "files", "expected"),
    [
        ([bands(0, 1), bands(*range(13))], {}, [".d", "." + "d" * 12]),
        ([bands(*[0] * 9, *range(60))], {}, ["." * 10 + "d" * 59]),
        ([bands(1, 2)], listing("background", "crack", "moss"), ["cm"]),
        ([bands(0, 1), bands(0, 255)], {}, [".d", ".d"]),
        ([bands(0, 1, 255), bands(0, 255)], listing("background", "crack"), [".c?", ".?"]),
        ([bands(0, 2), bands(0, 255)], listing("background", "crack", "moss"), [".m", ".?"]),
        ([bands(0, 1, 2)], listing("background", "void", "crack"), [".?c"]),
        ([bands(0, 1, 2)], listing("Unlabelled", "sound", "crack"), ["?.c"]),
        ([bands(0, 1)], listing("unlabeled", "crack"), [".c"]),
        ([bands(PURPLE, YELLOW), bands(PURPLE, PURPLE)], {}, [".d", ".."]),
        ([bands(CLEAR, FAINT)], {}, [".d"]),
        ([bands(CLEAR, BLACK), bands(CLEAR, CLEAR)], {}, [".d", ".."]),
        (
            [bands(CLEAR, BLACK, RED), bands(CLEAR, BLACK), bands(CLEAR, RED)],
            {},
            ["?.d", "?.", "?d"],
        ),
        ([paletted([WHITE, BLACK], 1, 0), paletted([BLACK], 0, 0)], {}, [".d", ".."]),
        ([paletted([WHITE, BLACK], 1, 0)], listing("background", "crack"), [".c"]),
        ([paletted([BLACK, RED, GREEN], 0, 2, 1)], listing("bg", "crack", "moss"), [".mc"]),
        ([bands(0, 1, 2)], {"d.yaml": "names: {0: crack, 1: moss, 2: wall}"}, ["cm."]),
        (
            [bands(0, 1, 2)],
            {"_classes.csv": "Pixel Value, Class\n0, bg\n2, crack\n1, moss"},
            [".mc"],
        ),
        (
            [bands(WHITE, BLACK, GREEN)],
            {"labelmap.txt": "# a:b\nbackground:255,255,255::\ncrack:0,0,0::\nmoss:0,128,0::"},
            [".cm"],
        ),
    ],
)
def test_values_mean_the_same_in_every_mask(masks, files, expected, tmp_path):
    assert read_bands(dataset_of(tmp_path, masks, files)) == expected


@pytest.mark.parametrize(
    ("masks", "files", "cause"),
    [
        ([bands(0, 1, 255)], {}, "255 could be damage or unlabelled"),
        ([bands(0, 1), bands(0, 255)], listing("background", "crack"), "255 could be"),
        ([bands(BLACK, RED)], listing("background", "crack", "moss"), "#ff0000"),
        ([bands(CLEAR, BLACK), bands(BLACK, WHITE)], {}, "black paint could be"),
        ([bands(0, 0), bands(0, 0)], {}, "every mask is black"),
        ([bands(GREEN, RED)], listing("crack"), "no sound wall"),
        ([bands(0, *[255] * 19)], {}, "invert"),
        ([bands(0, 1)], listing(), "write 'background' first"),
        ([bands(0, 1)], {"labelmap.txt": "crack:red"}, "not a name and a colour"),
        ([bands(0, 1)], listing("crack", "background"), "write 'background' first"),
        ([bands(0, 1)], {"d.yaml": "names: [bg, crack]\nlabel_mapping: {7: 1}"}, "label_mapping"),
        (
            [paletted([BLACK, RED, GREEN], 0, 1, 2), paletted([BLACK, GREEN, RED], 0, 1, 2)],
            listing("background", "crack", "moss"),
            "labelmap.txt",
        ),
    ],
)
def test_ambiguous_masks_are_refused(masks, files, cause, tmp_path):
    with pytest.raises(DatasetError, match=cause):
        dataset_of(tmp_path, masks, files)


def test_merged_values_are_named(tmp_path):
    assert "merged 2 values" in dataset_of(tmp_path, [bands(BLACK, RED, GREEN)], {}).notes[0]


@pytest.mark.parametrize("seed", range(6))
def test_soft_edges_are_cut_at_half_of_their_own_paint(seed, tmp_path):
    true = cracked(seed)[1]
    soft = true.filter(ImageFilter.GaussianBlur(0.6 + seed / 10))
    masks = soft, soft.point(lambda level: level // 3), true.point(lambda level: level // 255)
    for sample in dataset_of(tmp_path, masks, {}):
        wrong = sample.annotations[0].mask.to_array(56, 56) != (np.asarray(true) > 0)
        assert wrong.sum() < 0.1 * np.count_nonzero(true)
    with pytest.raises(DatasetError, match="soft edges"):
        dataset_of(tmp_path, masks, listing("background", "crack", "moss"))


@pytest.mark.parametrize(
    ("photo", "mask", "split"),
    [
        ("train_img/a.jpg", "train_lab/a.png", "train"),
        ("valid/a.jpg", "valid/a_mask.png", "val"),
        ("Images/test/a.jpg", "annotations/test/a.png", "test"),
        ("lab/JPEGImages/a.jpg", "lab/SegmentationClass/a.png", None),
    ],
)
def test_masks_are_found_where_tools_put_them(photo, mask, split, tmp_path):
    for name, picture in zip((photo, mask), cracked(0), strict=True):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / name)
    (tmp_path / photo).with_suffix(".dng").write_bytes(b"II*\0")
    assert [(x.name, x.split) for x in load_damage_dataset(tmp_path)] == [(photo, split)]


def test_a_split_file_splits_masks_too(tmp_path):
    dataset_of(tmp_path, [bands(0, 1)] * 2, {"split.csv": "image,split\n0.png,val\n1.png,train"})
    opened = load_damage_dataset(
        tmp_path, lambda x: load_dataset(x, split_file=tmp_path / "split.csv")
    )
    assert [sample.split for sample in opened] == ["val", "train"]


def test_a_photos_exif_turn_is_named(tmp_path):
    write_pair(tmp_path, "a.jpg", Image.new("RGB", (16, 24)), bands(0, 0, 255), "a.png")
    exif = Image.Exif()
    exif[274] = 3
    Image.new("RGB", (16, 24)).save(tmp_path / "images/a.jpg", exif=exif)
    assert "images/a.jpg, have an EXIF turn" in load_damage_dataset(tmp_path).notes[0]
    exif[274] = 6
    Image.new("RGB", (16, 24)).save(tmp_path / "images/a.jpg", exif=exif)
    with pytest.raises(DatasetError, match="EXIF"):
        load_damage_dataset(tmp_path)


def test_background_polygons_cut_holes_and_ignored_ones_count_in_no_score(tmp_path):
    def band(label, first, last):
        top, bottom = first * BAND, (last + 1) * BAND
        return {"label": label, "points": [[0, top], [16, top], [16, bottom], [0, bottom]]}

    Image.new("RGB", (16, 7 * BAND)).save(tmp_path / "a.png")
    ignored = {"label": "__ignore__", "shape_type": "rectangle", "points": [[0, 48], [16, 56]]}
    shapes = [band("crack", 2, 2), band("_background_", 1, 3), band("moss", 0, 4), ignored]
    (tmp_path / "a.json").write_text(json.dumps({"shapes": shapes}))
    dataset = load_damage_dataset(tmp_path)
    assert (dataset.classes, read_bands(dataset)) == (("crack", "moss"), ["m.c.m.?"])
    truth = true_classes(dataset.samples[0], ["crack", "moss", "sound"])
    predicted = np.where(truth == UNLABELLED, 0, truth)
    assert score_masks([(predicted, truth)], {0: "crack"})["crack"][1].f1 == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "0 0 0.5 1 0.5 1 1 0 1"),
        (
            "a.xml",
            '<annotations><image name="a.png"><polygon label="crack" points="0,8;16,8;16,16;0,16"/>'
            "</image></annotations>",
        ),
        (
            "via.json",
            '{"a": {"filename": "a.png", "regions": [{"region_attributes": {"is": "crack"}, '
            '"shape_attributes": {"name": "polygon", "all_points_x": [0, 16, 16, 0], '
            '"all_points_y": [8, 8, 16, 16]}}]}}',
        ),
    ],
)
def test_polygons_come_from_any_format(name, text, tmp_path):
    Image.new("RGB", (16, 16)).save(tmp_path / "a.png")
    (tmp_path / name).write_text(text)
    (tmp_path / "classes.txt").write_text("crack")
    assert read_bands(load_damage_dataset(tmp_path)) == [".c"]
