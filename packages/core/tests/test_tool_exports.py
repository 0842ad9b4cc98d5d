"""What CVAT, Label Studio, VIA, LabelMe, Roboflow and Darknet export. Photos are 100 × 80."""

import base64
import csv
import io
import json
import math
import os
import sys
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from heritage_core import Annotation, Box, DatasetError, load_dataset
from heritage_core.datasets.shapes import box_around_rotated

LINE = "0 0.5 0.5 0.2 0.5"
BOX = ("arch", 40, 20, 60, 60)


def boxes(dataset):
    return {
        s.name: [(a.label, *(round(x, 2) for x in a.box)) for a in s.annotations] for s in dataset
    }


def labels(dataset):
    return {sample.name: sample.label for sample in dataset}


def splits(dataset):
    return [sample.split for sample in dataset]


def cvat(*images):
    pages = (
        f'<image name="{n}.png" width="100" height="80" {x}</image>' for n, x in enumerate(images)
    )
    return f"<annotations><version>1.1</version>{''.join(pages)}</annotations>"


@pytest.mark.parametrize(
    "shape",
    [
        '<box label="arch" xtl="40" ytl="20" xbr="60" ybr="60"/>',
        '<box label="arch" xtl="30" ytl="30" xbr="70" ybr="50" rotation="90"/>',
        '<polygon label="arch" points="40,20;60,25;50,60"/>',
        '<ellipse label="arch" cx="50" cy="40" rx="20" ry="10" rotation="270"/>',
        '<mask label="arch" rle="0, 800" left="40" top="20" width="20" height="40"/>',
    ],
)
def test_cvat_shapes_and_subsets(lay_out, shape):
    text = cvat(f'subset="Train">{shape}', 'subset="Validation">')
    dataset = load_dataset(
        lay_out("images/Train/0.png", "images/Validation/1.png", files={"a.xml": text})
    )
    assert (list(boxes(dataset).values()), splits(dataset)) == ([[BOX], []], ["train", "val"])


def test_cvat_tags_are_classes(lay_out):
    root = lay_out("0.png", "1.png", files={"a.xml": cvat('><tag label="bat"/>', ">")})
    assert (labels(load_dataset(root)), load_dataset(root).unlabelled) == (
        {"0.png": "bat"},
        ("1.png",),
    )


SIZE = {"original_width": 100, "original_height": 80}
RECTANGLE = {"x": 40, "y": 25, "width": 20, "height": 50}


def task(image, *values, **about):
    results = [{"id": "one", "value": value} | SIZE for value in values]
    return {"data": {"image": image}, "annotations": [{"result": results} | about]}


@pytest.mark.parametrize(
    "values",
    [
        [RECTANGLE | {"rectanglelabels": ["arch"]}],
        [RECTANGLE, RECTANGLE | {"labels": ["arch"]}],
        [
            {
                "x": 60,
                "y": 25,
                "width": 40,
                "height": 25,
                "rotation": 90,
                "rectanglelabels": ["arch"],
            }
        ],
        [{"points": [[40, 25], [60, 30], [50, 75]], "polygonlabels": ["arch"]}],
        [{"x": 50, "y": 50, "radiusX": 10, "radiusY": 25, "ellipselabels": ["arch"]}],
    ],
)
def test_label_studio_shapes(lay_out, values):
    tasks = [task("/data/upload/3/0a1b2c3d-a.png", *values), task("b.png", was_cancelled=True)]
    dataset = load_dataset(lay_out("a.png", "b.png", files={"project.json": json.dumps(tasks)}))
    assert (boxes(dataset), dataset.unlabelled) == ({"a.png": [BOX]}, ("b.png",))


@pytest.mark.parametrize(
    "url",
    [
        "/data/local-files/?d=old/%E5%BD%B1%201.png",
        "s3://bucket/%E5%BD%B1%201.png?key=2",
        "影 1.png",
    ],
)
def test_label_studio_choices_find_their_photo_from_a_url(lay_out, url):
    root = lay_out("影 1.png", files={"p.json": json.dumps([task(url, {"choices": ["bat"]})])})
    assert labels(load_dataset(root)) == {"影 1.png": "bat"}


def test_label_studios_flat_exports(lay_out):
    shapes = [RECTANGLE | SIZE | {"rectanglelabels": ["arch"]}]
    cell = json.dumps(shapes).replace('"', '""')
    files = {
        "min.json": json.dumps(
            [{"image": "a.png", "annotator": 1, "annotation_id": 1, "x": shapes}]
        ),
        "boxes.csv": f'annotation_id,annotator,image,label\n1,1,/data/upload/1/a.png,"{cell}"',
        "choices.csv": "annotation_id,annotator,choice,image\n1,1,bat,/data/upload/1/a.png",
    }
    first, second, third = (load_dataset(lay_out("a.png", files=files) / name) for name in files)
    assert (boxes(first), boxes(second), labels(third)) == (
        *[{"a.png": [BOX]}] * 2,
        {"a.png": "bat"},
    )


def via(shape, **attributes):
    return {
        "a.png9": {
            "filename": "a.png",
            "regions": [{"shape_attributes": shape, "region_attributes": attributes}],
        }
    }


@pytest.mark.parametrize(
    "document",
    [
        via({"name": "rect", "x": 40, "y": 20, "width": 20, "height": 40}, part="arch"),
        via(
            {"name": "polygon", "all_points_x": [40, 60, 50], "all_points_y": [20, 25, 60]},
            note="old",
            Class={"arch": True},
        ),
        {
            "_via_img_metadata": via(
                {"name": "ellipse", "cx": 50, "cy": 40, "rx": 20, "ry": 10, "theta": math.pi / 2},
                part="arch",
            )
        },
    ],
)
def test_via_shapes(lay_out, document):
    assert boxes(load_dataset(lay_out("a.png", files={"via.json": document}))) == {"a.png": [BOX]}


def test_via_asks_which_attribute_is_the_class(lay_out):
    document = via({"name": "circle", "cx": 50, "cy": 40, "r": 10}, part="arch", state="worn")
    root = lay_out("a.png", files={"via.json": document})
    with pytest.raises(DatasetError, match="part, state; say which"):
        load_dataset(root)
    assert boxes(load_dataset(root, columns={"label": "State"})) == {
        "a.png": [("worn", 40, 30, 60, 50)]
    }


@pytest.mark.parametrize(
    "table",
    [
        "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,100,80,arch,40,20,60,60\nb.png,,,,,,,",
        "image;label;x_center;y_center;w;h\na.png;arch;0,5;0,5;0,2;0,5\nb.png\nb.png",
        "image_name,label,bbox_x,bbox_y,bbox_width,bbox_height\na.png,arch,40,20,20,40\nb.png\nb.png",
    ],
)
def test_a_table_of_boxes(lay_out, table):
    dataset = load_dataset(lay_out("a.png", "b.png", files={"boxes.csv": table}))
    assert boxes(dataset) == {"a.png": [BOX], "b.png": []}


def test_a_table_of_crops_may_say_where_they_were_cut_from(lay_out):
    root = lay_out("a.png", files={"a.csv": "image,label,x1,y1,x2,y2\na.png,bat,400,0,500,80"})
    dataset = load_dataset(root)
    assert (labels(dataset), "if these are boxes" in dataset.notes[0]) == ({"a.png": "bat"}, True)


def test_labelme_flags_are_classes_and_its_reserved_label_is_not(lay_out):
    flags = {"shapes": [], "flags": {"__ignore__": False, "bat": True, "deer": False}}
    assert labels(load_dataset(lay_out("a.png", files={"a.json": flags}))) == {"a.png": "bat"}
    shapes = [{"label": name, "points": [[40, 20], [60, 60]]} for name in ("arch", "__ignore__")]
    assert boxes(load_dataset(lay_out(files={"a.json": {"shapes": shapes}}))) == {"a.png": [BOX]}


def coco(categories, **annotation):
    box = {"image_id": 1, "category_id": 1, "bbox": [40, 20, 20, 40]} | annotation
    return {
        "images": [{"id": 1, "file_name": "a.png"}],
        "categories": categories,
        "annotations": [box],
    }


def test_coco_as_roboflow_cvat_and_via_write_it(lay_out):
    def read(document):
        return load_dataset(lay_out("a.png", files={"c.json": document}))

    project = {"id": 0, "name": "walls", "supercategory": "none"}
    arch = {"id": 1, "name": "arch", "supercategory": "walls"}
    assert (read(coco([project, arch])).classes, read(coco([project, arch])).families) == (
        ("arch",),
        {},
    )
    turned = coco([arch], bbox=[30, 30, 40, 20], attributes={"rotation": 90})
    assert boxes(read(turned)) == {"a.png": [BOX]}
    with pytest.raises(DatasetError, match="id is null"):
        read(coco([arch | {"id": None}]))


@given(st.floats(-720, 720), st.floats(1, 50), st.floats(1, 50))
def test_a_turned_box_keeps_its_centre_and_loses_no_area(degrees, width, height):
    box = box_around_rotated(Box(-width, -height, width, height), degrees)
    assert (box.x1 + box.x2, box.y1 + box.y2) == pytest.approx((0, 0), abs=1e-6)
    assert box.area >= 4 * width * height - 1e-5


def test_voc_difficult_objects_and_cvats_lists(lay_out):
    edges = "<xmin>40</xmin><ymin>20</ymin><xmax>60</xmax><ymax>60</ymax>"
    box = f"<name>arch</name><difficult>1</difficult><bndbox>{edges}</bndbox>"
    text = f"<annotation><object>{box}</object></annotation>"
    files = {"Annotations/a.xml": text, "ImageSets/Main/Validation.txt": "a"}
    [sample] = load_dataset(lay_out("JPEGImages/a.png", files=files))
    assert (sample.split, sample.annotations[0].crowd) == ("val", True)


@pytest.mark.parametrize(
    ("photo", "files"),
    [
        ("JPEGImages/a.png", {"labels/a.txt": LINE, "labels/classes.txt": "arch"}),
        ("images/影 1.png", {"labels/%E5%BD%B1%201.txt": LINE, "classes.txt": "arch"}),
        ("images/a.png", {"labels/0a1b2c3d-a.txt": LINE, "classes.txt": "arch"}),
        ("a.png", {"a.txt": f"2{LINE[1:]}", "classes.txt": "door\n\narch\ngate\n"}),
        ("images/a.png", {"labels/a.txt": LINE, "d.yaml": "train: [images/a.png]\nnames: [arch]"}),
    ],
)
def test_yolo_labels_reach_their_photo_and_class(lay_out, photo, files):
    assert boxes(load_dataset(lay_out(photo, files=files))) == {photo: [BOX]}


def test_yolo_splits_come_from_lists_and_never_from_another_folder(lay_out):
    files = {"a.txt": LINE, "Train.txt": "data/a.png", "Test.txt": "data/b.png"}
    assert splits(load_dataset(lay_out("a.png", "b.png", files=files))) == ["train", "test"]
    config = "train: ../train/images\ntest: ../test/images\nnames: [arch]"
    root = lay_out(
        "r/train/images/a.png",
        "r/images/x.png",
        files={"r/d.yaml": config, "r/train/labels/a.txt": LINE},
    )
    assert list(boxes(load_dataset(root / "r"))) == ["train/images/a.png"]


@pytest.mark.parametrize(
    ("photos", "files", "named"),
    [
        (["images/a.png"], {"export.ndjson": "{}"}, "export.ndjson"),
        (["train/img/a.png", "val/img/b.png"], {"train/ann/a.png.json": "{}"}, "a.png.json"),
        (["hall/a.png", "gate/b.png"], {"out.json": '{"a.png": {"bbox": []}}'}, "out.json"),
        (["images/a.png", "masks/a.png"], {}, "masks"),
        (["train_img/a.png", "train_lab/a.png"], {}, "train_lab"),
    ],
)
def test_unread_labels_are_named_and_not_taken_for_class_folders(lay_out, photos, files, named):
    root = lay_out(*photos, files=files)
    with pytest.raises(DatasetError, match=f"{named}.*--format folders"):
        load_dataset(root)
    assert len(load_dataset(root, format="folders")) == len(photos)


def test_a_workbook_whose_styles_openpyxl_refuses(lay_out):
    book = openpyxl.Workbook()
    for row in (("image", "label"), ("a.png", "bat"), ("b.png", None)):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(odd := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</fills>", b"<fill/></fills>"))
    root = lay_out("a.png", "b.png", files={"labels.xlsx": odd.getvalue()})
    assert labels(load_dataset(root)) == {"a.png": "bat", "b.png": "bat"}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep names in Unicode")
def test_folders_unpacked_with_windows_names(lay_out):
    root = lay_out(*(os.fsdecode(f"{name}/1.png".encode("gbk")) for name in ("砖雕", "木雕")))
    assert "--encoding" in load_dataset(root).notes[0]
    assert load_dataset(root, encoding="gbk").classes == ("木雕", "砖雕")


def label_studio_exports(annotations):
    """One project as JSON, JSON-MIN and CSV. Each annotation is (photo, day, {field: value})."""
    tasks, rows = {}, []
    for number, (photo, day, values) in enumerate(annotations, 1):
        image, created = f"/data/upload/2/9f8e7d6c-{photo}", f"2024-05-0{day}T09:00:00Z"
        results = [{"from_name": name, "value": x} | SIZE for name, x in values.items()]
        whole = tasks.setdefault(photo, {"data": {"image": image}, "annotations": []})
        whole["annotations"].append({"created_at": created, "result": results})
        row = {"image": image, "annotator": 1, "annotation_id": number, "created_at": created}
        for name, value in values.items():
            chosen = value.get("choices", ())
            row[name] = chosen[0] if len(chosen) == 1 else [value | SIZE]
        rows.insert(0, row)  # The flat exports put the newest first.
    writer = csv.DictWriter(table := io.StringIO(), sorted({key for row in rows for key in row}))
    writer.writeheader()
    writer.writerows(
        {k: json.dumps(x) if isinstance(x, list) else x for k, x in r.items()} for r in rows
    )
    return {
        "whole.json": json.dumps(list(tasks.values())),
        "min.json": json.dumps(rows),
        "flat.csv": table.getvalue(),
    }


@pytest.fixture(params=["whole.json", "min.json", "flat.csv"])
def label_studio(request, lay_out):
    def read(*annotations, photos=("a.png",), **options):
        root = lay_out(*photos, files=label_studio_exports(annotations))
        return load_dataset(root / request.param, **options)

    return read


def png_text(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def areas(dataset):
    return [a.to_mask(*s.size).area for s in dataset for a in s.annotations]


def test_label_studios_newest_annotation_counts_under_any_fields_name(label_studio):
    old, new = ({"ornament": {"choices": [name]}} for name in ("bat", "deer"))
    assert labels(label_studio(("a.png", 1, old), ("a.png", 2, new))) == {"a.png": "deer"}


def test_label_studio_asks_which_of_two_choices_is_the_class(label_studio):
    both = "a.png", 1, {"ornament": {"choices": ["bat"]}, "state": {"choices": ["worn"]}}
    with pytest.raises(DatasetError, match=r"ornament, state.*--column label="):
        label_studio(both)
    assert labels(label_studio(both, columns={"label": "State"})) == {"a.png": "worn"}


def test_label_studios_attributes_are_named_and_make_no_boxes(label_studio):
    fields = {
        "outline": RECTANGLE,
        "part": RECTANGLE | {"labels": ["arch"]},
        "state": RECTANGLE | {"choices": ["worn", "mossy"]},
        "remark": RECTANGLE | {"text": ["chipped", "old"]},
    }
    dataset = label_studio(("a.png", 1, fields))
    assert boxes(dataset) == {"a.png": [BOX]}
    assert dataset.notes == ("left out what is not the class: remark, state",)


def test_label_studios_polygons_vectors_and_bitmasks_keep_their_outlines(label_studio):
    corners, layer = [[40, 25], [60, 25], [60, 75], [40, 75]], np.zeros((80, 100, 4), np.uint8)
    layer[20:60, 40:60, 3] = 255
    vertices = [{"x": x, "y": y} for x, y in corners]
    for value in (
        {"points": corners, "polygonlabels": ["arch"]},
        {"vertices": vertices, "closed": True, "vectorlabels": ["arch"]},
        {"imageDataURL": f"data:image/png;base64,{png_text(layer)}", "bitmasklabels": ["arch"]},
    ):
        dataset = label_studio(("a.png", 1, {"drawn": value}))
        assert (boxes(dataset), areas(dataset)) == ({"a.png": [BOX]}, [800])


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ({"rle": [0, 1], "brushlabels": ["arch"]}, "brush"),
        ({"imageDataURL": "data:image/png;base64,AAAA", "bitmasklabels": ["arch"]}, "bitmask"),
        ({"vertices": [{"x": 1, "y": 1, "isBezier": True}], "vectorlabels": ["arch"]}, "Bézier"),
        ({"faces": [], "cuboidlabels": ["arch"]}, "'drawn' is no shape"),
    ],
)
def test_label_studios_unread_shapes_are_named(label_studio, value, named):
    with pytest.raises(DatasetError, match=f"task 1: .*{named}"):
        label_studio(("a.png", 1, {"drawn": value}))


def test_label_studios_uploads_lose_spaces_and_brackets(label_studio):
    choice = {"choice": {"choices": ["bat"]}}
    uploads = [(name, 1, choice) for name in ("east_wall_3.png", "影壁2.png")]
    photos = "hall/east wall (3).png", "影壁（2）.png"
    assert tuple(labels(label_studio(*uploads, photos=photos))) == photos
    with pytest.raises(DatasetError, match="matches both"):
        label_studio(*uploads, photos=["gate/east wall 3.png"])


def test_cvats_outlines_hidden_points_and_attributes(lay_out):
    shapes = (
        '><polygon label="a" points="0,0;20,0;20,10;0,10"><attribute name="state">x</attribute>'
        '</polygon><mask label="b" rle="1, 3, 2" left="10" top="20" width="3" height="2"/>'
        '<skeleton label="arch"><points points="40,20" outside="0"/><points points="60,60"/>'
        '<points points="1,1" outside="1"/></skeleton>'
    )
    dataset = load_dataset(lay_out("0.png", files={"a.xml": cvat(shapes)}))
    polygon, mask, skeleton = dataset.samples[0].annotations
    assert (polygon.to_mask(100, 80).area, skeleton.box) == (200, BOX[1:])
    assert mask.to_mask(100, 80).window(10, 20, 13, 22).tolist() == [[0, 1, 1], [1, 0, 0]]
    assert dataset.notes == ("left out what is not the class: state",)


def test_labelmes_masks_join_their_groups_and_unknown_shapes_are_named(lay_out):
    part = {"label": "arch", "group_id": 1}
    cells = png_text(np.tri(3, dtype=bool))
    shapes = [
        part | {"shape_type": "mask", "points": [[40, 20], [42, 22]], "mask": cells},
        part | {"points": [[50, 50], [60, 50], [60, 60], [50, 60]]},
    ]
    dataset = load_dataset(lay_out("a.png", files={"a.json": {"shapes": shapes}}))
    assert (boxes(dataset), areas(dataset)) == ({"a.png": [BOX]}, [106])
    odd = {"label": "arch", "shape_type": "spline", "points": [[40, 20], [60, 60]]}
    assert "'spline'" in load_dataset(lay_out(files={"a.json": {"shapes": [odd]}})).notes[0]


def test_voc_from_cvat_has_rotations_and_sub_folders(lay_out):
    edges = "<xmin>30</xmin><ymin>30</ymin><xmax>70</xmax><ymax>50</ymax>"
    turn = (
        "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    )
    box = f"<object><name>arch</name><bndbox>{edges}</bndbox>{turn}</object>"
    text = f"<annotation><filename>a.png</filename>{box}</annotation>"
    files = {f"Annotations/{side}/a.xml": text for side in ("east", "west")}
    files |= {"ImageSets/Main/val.txt": "east/a\nlost\n", "ImageSets/Main/train.txt": "west\\a"}
    dataset = load_dataset(lay_out("JPEGImages/east/a.png", "JPEGImages/west/a.png", files=files))
    assert (list(boxes(dataset).values()), splits(dataset)) == ([[BOX]] * 2, ["val", "train"])
    assert dataset.notes == ("ImageSets/Main/val.txt, line 2: there is no XML file for 'lost'",)


def test_a_missing_yolo_split_is_not_another_folder_of_its_name(lay_out):
    config = "path: /gone/walls\ntrain: images/train\ntest: images/test\nnames: [arch]"
    files = {"d.yaml": config, "labels/train/a.txt": LINE}
    dataset = load_dataset(lay_out("images/train/a.png", "test/b.png", files=files))
    assert boxes(dataset) == {"images/train/a.png": [BOX]}
    assert "'images/test' does not exist" in dataset.notes[0]


@pytest.mark.parametrize(
    ("text", "score", "note"),
    [
        (f"{LINE} 0.45 0.3 2 0.55 0.7 1 0 0 0", None, "keypoints"),
        (f"{LINE} 0.45 0.3 0.55 0.7 0.8", 0.8, "keypoints"),
        (f"{LINE} 0.45 0.3 0.99 0.55 0.7 0.02 0.8", 0.8, "keypoints"),
        (f"{LINE} 0.45 0.3 0.99 0.55 0.7 0.02 0.8 4", 0.8, "keypoints"),
        (f"{LINE} 0.8 1", 0.8, "track ids"),
        (f"{LINE} 0.8 17", 0.8, "track ids"),
        (f"{LINE} 2", None, "track ids"),
        ("0 0.4 0.25 0.6 0.25 0.6 0.75 0.8 3", 0.8, "track ids"),
    ],
)
def test_keypoints_and_track_ids_are_no_polygons(lay_out, text, score, note):
    dataset = load_dataset(lay_out("a.png", files={"a.txt": text, "classes.txt": "arch"}))
    assert (boxes(dataset), dataset.samples[0].annotations[0].score) == ({"a.png": [BOX]}, score)
    assert note in dataset.notes[0]


def test_polygons_with_as_many_corners_each_are_no_keypoints(tmp_path):
    random, file = np.random.default_rng(0), tmp_path / "a.txt"
    for _ in range(300):
        corners, lines = random.choice([4, 5, 8, 30]), []
        for _ in range(random.choice([3, 10])):
            turns = np.linspace(0, 2 * np.pi, corners, endpoint=False) + random.uniform(0, 7)
            ring = np.c_[np.cos(turns), np.sin(turns)] * random.uniform(0.02, 0.2, 2)
            lines.append(" ".join(map(str, [0, *(ring + random.uniform(0.2, 0.8, 2)).ravel()])))
        file.write_text("\n".join(lines))
        assert Annotation.from_yolo([file], {})[1] == []


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": LINE, "classes.txt": "arch"},
        {"a.txt": LINE, "d.yaml": "train: .\nnames: [arch]"},
        {"a.json": {"shapes": [{"label": "arch", "points": [[40, 20], [60, 60]]}]}},
    ],
)
def test_a_raw_file_beside_its_photo_is_left_out(lay_out, files):
    dataset = load_dataset(lay_out("a.png", files=files | {"a.DNG": b"II*\0"}))
    assert (boxes(dataset), "a.DNG" in dataset.notes[0]) == ({"a.png": [BOX]}, True)


@pytest.mark.parametrize("key", ["image_id", "category_id"])
def test_a_null_id_is_named(lay_out, key):
    document = coco([{"id": 1, "name": "arch"}], **{key: None})
    with pytest.raises(DatasetError, match=f"annotation 1: its {key} is null"):
        load_dataset(lay_out("a.png", files={"c.json": document}))


@pytest.mark.parametrize(("edges", "task"), [("40,20,60,60", "boxes"), ("5,5,105,85", "classes")])
def test_one_row_a_photo_is_a_box_unless_the_photo_is_its_crop(lay_out, edges, task):
    root = lay_out("a.png", files={"a.csv": f"image,label,x1,y1,x2,y2\na.png,arch,{edges}"})
    assert load_dataset(root).task == task


@pytest.mark.parametrize("name", ["credits.csv", "catalogue.csv"])
def test_class_folders_may_have_a_table_of_credits(lay_out, name):
    root = lay_out("bat/a.png", "deer/b.png", files={name: "file,title\nbat/a.png,phoenix_ming"})
    assert labels(load_dataset(root)) == {"bat/a.png": "bat", "deer/b.png": "deer"}
