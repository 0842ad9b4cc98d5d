import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from heritage_core import Box, DatasetError
from heritage_damage import load_damage_dataset


def cracked(seed, side=56):
    """A wall with one dark line down it, and the line's mask."""
    random, mask = np.random.default_rng(seed), Image.new("L", (side, side))
    ImageDraw.Draw(mask).line([random.integers(8, 22), 0, random.integers(8, 22), side], 255, 4)
    blotches = random.normal((200, 150, 110), 14, (side // 9, side // 9, 3)).clip(0, 255)
    wall = Image.fromarray(blotches.astype(np.uint8)).resize((side, side))
    wall.paste((40, 30, 20), mask=mask)
    return wall, mask


def write_pair(root, name, wall, mask, mask_name=None):
    for folder, picture, file in (("images", wall, name), ("masks", mask, mask_name or name)):
        (root / folder).mkdir(parents=True, exist_ok=True)
        picture.save(root / folder / file)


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
