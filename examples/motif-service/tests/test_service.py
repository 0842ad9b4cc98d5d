import io
import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from PIL import ExifTags, Image

from motif_service.app import create_app
from motif_service.stand_in import stand_in_model

COMMAND = Path(sys.executable).with_name("motif-service")


@pytest.fixture
def client():
    return create_app(stand_in_model()).test_client()


def red_and_blue(orientation=1):
    """A photo whose pixels are stored with a pure red half on the left, and a duller blue one."""
    picture, file, exif = Image.new("RGB", (200, 100), (40, 0, 200)), io.BytesIO(), Image.Exif()
    picture.paste("red", (0, 0, 100, 100))
    exif[ExifTags.Base.Orientation] = orientation
    picture.save(file, "JPEG", exif=exif)
    return file.getvalue()


def post(client, content, **query):
    form = {"photo": (io.BytesIO(content), "门楼.jpg")}
    return client.post("/findings", data=form, query_string=query)


def summary(response):
    return [(x["label"], x["status"], x["x1"], x["x2"]) for x in response.json["findings"]]


def test_findings_come_with_their_boxes_and_the_surest_first(client):
    response = post(client, red_and_blue())
    assert (response.json["width"], response.json["height"]) == (200, 100)
    assert summary(response) == [("lotus", "suggested", 0, 100), ("bat", "suggested", 100, 200)]


def test_boxes_are_those_of_the_upright_photo(client):
    assert summary(post(client, red_and_blue(orientation=3)))[0] == ("lotus", "suggested", 100, 200)


def test_a_least_score_leaves_out_the_unsure(client):
    assert [label for label, *_ in summary(post(client, red_and_blue(), min_score=0.85))] == [
        "lotus"
    ]


@pytest.mark.parametrize("min_score", ["high", "2", "nan"])
def test_a_wrong_least_score_is_named(client, min_score):
    response = post(client, red_and_blue(), min_score=min_score)
    assert (response.status_code, "between 0 and 1" in response.json["error"]) == (400, True)


@pytest.mark.parametrize("content", [b"", b"no picture", red_and_blue()[:-200]], ids=len)
def test_a_file_that_is_no_whole_photo_is_named(client, content):
    response = post(client, content)
    assert (response.status_code, "门楼.jpg" in response.json["error"]) == (400, True)


def test_a_missing_or_oversized_upload_is_refused(client):
    assert "'photo'" in client.post("/findings").json["error"]
    client.application.config["MAX_CONTENT_LENGTH"] = 100
    assert post(client, red_and_blue()).status_code == 413


def test_the_command_serves_over_http():
    command = [COMMAND, "--stand-in", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stderr if line.startswith("Serving"))
            address = re.search(r"http://127\.0\.0\.1:\d+", line)[0]
            with build_opener(ProxyHandler({})).open(f"{address}/model") as response:
                assert json.load(response)["labels"] == ["lotus", "bat"]
        finally:
            server.terminate()


def test_the_command_names_a_folder_that_is_no_model(tmp_path):
    result = subprocess.run([COMMAND, "--model", tmp_path], capture_output=True, text=True)
    assert (result.returncode, "is not a model" in result.stderr) == (2, True)
