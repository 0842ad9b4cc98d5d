"""Downloads, from a stand-in for the Hub on the loopback address."""

import hashlib
import os
import re
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants

from heritage_core import ModelError
from heritage_core.files import file_digest
from heritage_encoders import EncoderLoader, load_encoder
from heritage_encoders.runtime import NETWORKS, image_towers, weights_digest

EXACT = {"device": "cpu", "precision": "fp32", "cache": False}
NAME = "siglip2-base"


@pytest.fixture
def hub(weights, tmp_path, monkeypatch):
    """Serves a tiny SigLIP as `NAME`. `sent` counts the bytes of its weights that were fetched."""
    folder, row = weights["siglip-base"], NETWORKS[NAME]

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = folder / self.path.rpartition("/")[2]
            body = path.read_bytes()
            asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            if is_partial := bool(asked and server.has_ranges):
                body = body[int(asked[1]) : int(asked[2]) + 1]
            self.send_response(206 if is_partial else 200)
            self.send_header("X-Repo-Commit", row.revision)
            self.send_header("ETag", file_digest(path))
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            body = self.do_HEAD()
            server.sent += len(body) if self.path.endswith(".safetensors") else 0
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    whole = (folder / "model.safetensors").read_bytes()
    tower = b"".join(image_towers._without_text_tower(lambda a, b: whole[a:b], NAME))
    digests = {"sha256": whole, "image_tower_sha256": tower}
    digests = {key: hashlib.sha256(content).hexdigest() for key, content in digests.items()}
    monkeypatch.setitem(NETWORKS, NAME, replace(row, **digests))
    monkeypatch.setattr(image_towers, "_BLOCK", 5000)
    monkeypatch.delenv("HERITAGE_WEIGHTS", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.sent, server.has_ranges, server.size = 0, True, len(whole)
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        huggingface_hub.close_session()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        huggingface_hub.close_session()
        server.shutdown()


@pytest.fixture
def whole(weights):
    return load_encoder(NAME, weights=weights["siglip-base"], **EXACT)


def test_the_text_tower_is_downloaded_when_a_text_is_first_embedded(hub, whole, pictures):
    encoder = load_encoder(NAME, **EXACT)
    assert np.array_equal(encoder.embed(pictures), whole.embed(pictures))
    assert (encoder.fingerprint, encoder.logit_scale) == (whole.fingerprint, whole.logit_scale)
    encoder.know_texts({"bat": np.ones(32)}, NETWORKS[NAME].sha256)
    assert encoder.embed_text(["bat"]).all()
    assert 0 < hub.sent < hub.size / 10
    assert np.array_equal(encoder.embed_text(["lotus"]), whole.embed_text(["lotus"]))
    assert load_encoder(NAME, **EXACT).folder.parent.name == "snapshots"
    assert huggingface_hub.scan_cache_dir(constants.HF_HUB_CACHE).warnings == []


def test_the_image_tower_works_offline_and_words_name_what_is_missing(hub, pictures, monkeypatch):
    vectors = load_encoder(NAME, **EXACT).embed(pictures)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    encoder = load_encoder(NAME, **EXACT)
    assert np.array_equal(encoder.embed(pictures), vectors)
    with pytest.raises(ModelError, match="cannot fetch google/siglip2"):
        encoder.embed_text(["lotus"])


@pytest.mark.parametrize("fault", ["no ranges", "other bytes"])
def test_a_mirror_that_gets_ranges_wrong_gives_the_whole_file(hub, whole, fault, monkeypatch):
    hub.has_ranges = fault != "no ranges"
    if fault == "other bytes":
        monkeypatch.setitem(NETWORKS, NAME, replace(NETWORKS[NAME], image_tower_sha256="0" * 64))
    encoder = load_encoder(NAME, **EXACT)
    assert file_digest(encoder.folder / "model.safetensors") == NETWORKS[NAME].sha256
    assert encoder.fingerprint == whole.fingerprint
    assert not list(encoder.folder.parents[1].glob("image-towers/*/*.safetensors"))


def test_weights_that_are_carried_offline_have_both_towers(hub, whole, tmp_path):
    load_encoder(NAME)
    [folder] = EncoderLoader().carry([NAME], tmp_path / "carried")
    carried = load_encoder(NAME, weights=folder, **EXACT)
    assert np.array_equal(carried.embed_text(["lotus"]), whole.embed_text(["lotus"]))


def test_a_saved_copy_holds_nothing_for_words_and_says_so(whole, pictures, tmp_path):
    whole.save(folder := tmp_path / "saved")
    assert not (folder / "tokenizer.json").exists()
    saved = load_encoder(NAME, weights=folder, **EXACT)
    assert np.array_equal(saved.embed(pictures), whole.embed(pictures))
    with pytest.raises(ModelError, match="lacks the text tower"):
        saved.embed_text(["lotus"])


def test_a_cache_with_no_links_is_not_hashed(tmp_path):
    row = NETWORKS["dinov2-base"]
    paths = [tmp_path / x / row.revision / "model.safetensors" for x in ("snapshots", "mine")]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text("weights")
    assert [*map(weights_digest, paths)] == [row.sha256, file_digest(paths[1])]


def test_the_hubs_client_starts_behind_a_socks_proxy():
    code = "import huggingface_hub; huggingface_hub.get_session()"  # It connects to nothing.
    environment = os.environ | {"all_proxy": "socks5://127.0.0.1:1080"}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 0


@pytest.mark.weights
def test_the_real_image_tower_has_the_digest_in_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.delenv("HERITAGE_WEIGHTS", raising=False)
    path = load_encoder(NAME).folder / "model.safetensors"
    assert file_digest(path) == NETWORKS[NAME].image_tower_sha256
