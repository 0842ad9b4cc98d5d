import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from heritage_core import Annotation, Box, Dataset, DatasetError, Sample, load_dataset
from heritage_eval import score_box_file, score_boxes
from heritage_eval.cli import main


def at(n, label="a", score=None, **rest):
    return Annotation(label, Box.from_xywh(20 * n, 0, 10, 10), score, **rest)


def score(true, said, **options):
    truth = Dataset(task="boxes", classes=("a", "b"), samples=(Sample(name="p", annotations=true),))
    return score_boxes(truth, {"p": said}, **options)


def test_more_than_100_objects_in_a_photo():
    scores = score([at(n) for n in range(250)], [at(n, score=0.9) for n in range(250)])
    assert (scores.ap50, scores.map50_95, scores.recall.value) == pytest.approx((1, 1, 1))
    assert scores.classes["b"].ap50 is None


def test_counts_and_confusion():
    true = [at(0), at(1), at(2, "b"), at(9, crowd=True)]
    said = [at(0, "a", 0.9), at(0, "a", 0.8), at(1, "b", 0.7), at(9, "a", 0.6)]
    scores = score(true, said)
    assert (scores.precision.value, scores.recall.value) == pytest.approx((1 / 3, 1 / 3))
    assert scores.proposal_recall.value == pytest.approx(2 / 3)
    assert scores.confusion.counts == [[1, 1, 0], [0, 0, 1], [1, 0, 0]]
    assert scores.curve.precision == pytest.approx([1, 1 / 2, 1 / 3])
    assert score(true, said, min_score=0.85).precision.value == 1
    assert score(true, said, ignore_classes=True).recall.value == pytest.approx(2 / 3)


def test_no_predictions_score_zero():
    scores = score([at(0)], [])
    assert (scores.ap50, scores.f1.value, scores.proposal_recall.value) == (0, 0, 0)


@pytest.fixture
def files(tmp_path):
    random = np.random.default_rng(0)
    images = [{"id": n, "file_name": f"{n}.jpg", "width": 400, "height": 400} for n in range(1, 6)]
    true, said = [], []
    for n in range(1, 80):
        box = np.r_[random.uniform(20, 300, 2), random.uniform(30, 60, 2)]
        place = {"image_id": n % 5 + 1, "category_id": [3, 17][n % 2]}
        true.append(place | {"id": n, "bbox": list(box), "area": box[2] * box[3], "iscrowd": 0})
        said.append(place | {"bbox": list(box + random.normal(0, 5, 4)), "score": random.random()})
    categories = [{"id": 17, "name": "door"}, {"id": 3, "name": "arch"}]
    document = {"info": {}, "images": images, "categories": categories, "annotations": true}
    (tmp_path / "truth.json").write_text(json.dumps(document))
    (tmp_path / "list.json").write_text(json.dumps(said))
    return tmp_path, document | {"annotations": said}


def score_document(folder, document):
    (folder / "full.json").write_text(json.dumps(document))
    truth = load_dataset(folder / "truth.json", need_photos=False)
    return score_box_file(truth, folder / "full.json")


def test_ap_is_cocos_from_either_kind_of_file(files, capsys):
    folder, document = files
    truth = COCO(folder / "truth.json")
    reference = COCOeval(truth, truth.loadRes(str(folder / "list.json")), "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    scores = score_document(folder, document)
    assert [scores.map50_95, scores.ap50, scores.ap75] == pytest.approx(reference.stats[:3])

    capsys.readouterr()
    paths = [str(folder / name) for name in ("truth.json", "list.json", "out")]
    assert main(["boxes", *paths[:2], "--json", "-o", paths[2]]) == 0
    assert json.loads(capsys.readouterr().out)["ap50"] == scores.ap50
    assert (folder / "out/report.html").read_text(encoding="utf-8").count("image/svg") == 4


def test_rejected_findings_are_not_predictions(files):
    folder, document = files
    for record in document["annotations"]:
        record["status"] = "rejected"
    assert score_document(folder, document).recall.value == 0


def test_a_family_alone_is_not_a_class_to_score(files):
    folder, document = files
    before = score_document(folder, document)
    document["categories"].append({"id": 99, "name": "openings", "supercategory": "openings"})
    document["annotations"].append(document["annotations"][0] | {"category_id": 99})
    assert score_document(folder, document).predicted_boxes == before.predicted_boxes


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda d: d["images"].pop(), "no prediction for 1"),
        (lambda d: d["images"][0].update(file_name="x.jpg"), "truth has no photo 'x.jpg'"),
        (lambda d: d["images"][0].update(width=640), "size"),
        (lambda d: d["categories"][0].update(name="gate"), "class 'gate'"),
        (lambda d: d["annotations"][0].pop("score"), "some have none"),
    ],
)
def test_mismatches_give_an_error_not_a_score(files, change, cause):
    folder, document = files
    change(document)
    with pytest.raises(DatasetError, match=cause):
        score_document(folder, document)


def test_a_box_in_a_crowd_of_its_class_counts_nowhere():
    scores = score([at(0, crowd=True), at(0, "b")], [at(0, "a", 0.9)])
    assert (scores.predicted_boxes, scores.confusion.counts) == (0, [[0, 0, 0], [0, 0, 1], [0] * 3])


def test_the_matcher_counts_as_cocos_does(files):
    folder, document = files
    truth = COCO(folder / "truth.json")
    reference = COCOeval(truth, truth.loadRes(str(folder / "list.json")), "bbox")
    reference.params.areaRng = [[0, np.inf]]
    reference.evaluate()
    hits = sum((result["dtMatches"][0] > 0).sum() for result in reference.evalImgs if result)
    assert 0 < hits < 79
    assert score_document(folder, document).recall == pytest.approx(hits / 79)


def test_ranked_boxes_give_the_average_precision_alone():
    scores = score([at(0), at(1)], [at(0, score=0.9)], ranked={"p": [at(0), at(1)]})
    assert (scores.recall, scores.ap50) == (0.5, pytest.approx(1))
