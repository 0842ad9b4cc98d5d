"""Fixtures for every package's tests, loaded as a pytest plugin from pyproject.toml."""

import importlib.util
import json
import os
import shutil
from pathlib import Path

import pytest

# Property tests draw the same examples on every run. GPU tests also run without hypothesis.
if importlib.util.find_spec("hypothesis"):
    from hypothesis import settings

    settings.register_profile(
        "seeded", derandomize=True, deadline=None, max_examples=50, database=None
    )
    settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _session_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HERITAGE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HERITAGE_STATE", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real photos that HERITAGE_DATA names."""
    folder = os.environ.get("HERITAGE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("HERITAGE_DATA does not name a folder of real photos")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def awkward_inputs(real_data):
    """The folder of awkward files, with their right results, that lies beside the real photos."""
    folder = real_data.parent / "inputs"
    if not folder.is_dir():
        pytest.skip("there is no 'inputs' folder beside HERITAGE_DATA")
    return folder


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """Small networks with seeded random weights, saved as the Hub has the real ones."""
    import timm
    import torch
    import transformers
    from safetensors.torch import save_file
    from tokenizers import Tokenizer, models, pre_tokenizers

    torch.manual_seed(0)
    root = tmp_path_factory.mktemp("weights #1?")
    folders = {name: root / name for name in ("dinov2-small", "siglip-base", "resnet18")}
    small = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    colour = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}

    # The quick model's student needs this one as wide as the real one.
    config = transformers.Dinov2Config(**small | {"hidden_size": 384}, mlp_ratio=1)
    transformers.Dinov2Model(config).save_pretrained(root / "dinov2-small")
    small["intermediate_size"] = 32
    config = transformers.SiglipConfig(text_config=small, vision_config=small | {"image_size": 64})
    transformers.SiglipModel(config).save_pretrained(folders["siglip-base"])
    for name, size in (
        ("dinov2-small", {"crop_size": {"height": 56}}),
        ("siglip-base", {"size": {"height": 64}}),
    ):
        (folders[name] / "preprocessor_config.json").write_text(json.dumps(colour | size))
    words = models.WordLevel({"<unk>": 0, "</s>": 1, "lotus": 2, "bat": 3, "a": 4}, "<unk>")
    tokenizer = Tokenizer(words)
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folders["siglip-base"] / "tokenizer.json"))

    # The shipped starters need these two as wide as the real ones.
    wide = small | {"hidden_size": 768}
    text = small | {"projection_size": 768, "vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1}
    config = transformers.SiglipConfig(text_config=text, vision_config=wide | {"image_size": 64})
    networks = {
        "dinov2-base": transformers.Dinov2WithRegistersModel(
            transformers.Dinov2WithRegistersConfig(**wide, mlp_ratio=1)
        ),
        "siglip2-base": transformers.SiglipModel(config),
    }
    for (name, network), like in zip(
        networks.items(), ("dinov2-small", "siglip-base"), strict=True
    ):
        folders[name] = shutil.copytree(folders[like], root / name)
        network.save_pretrained(folders[name])

    folders["resnet18"].mkdir()
    network = timm.create_model("resnet18")
    save_file(network.state_dict(), folders["resnet18"] / "model.safetensors")
    config = {"architecture": "resnet18", "pretrained_cfg": network.pretrained_cfg}
    (folders["resnet18"] / "config.json").write_text(json.dumps(config))
    return folders


@pytest.fixture(scope="session")
def random_sam():
    """SAM with seeded random weights: the real decoder, and an encoder of two narrow blocks."""
    import torch
    from segment_anything.build_sam import _build_sam

    torch.manual_seed(0)
    sam = _build_sam(32, 2, 2, [1]).requires_grad_(False)
    for name, tensor in sam.named_parameters():
        if "norm" in name or "rel_pos" in name or "pos_embed" in name:
            tensor += 0.2 * torch.randn_like(tensor)
    return sam


@pytest.fixture(scope="session")
def make_crops():
    """Writes class folders of noisy pictures, from each class's colour and its count."""
    import numpy as np
    from PIL import Image

    def make(folder, classes, seed=0, side=48):
        random = np.random.default_rng(seed)
        for name, (colour, count) in classes.items():
            (folder / name).mkdir(parents=True)
            for number in range(count):
                blotches = random.normal(colour, 14, (6, 6, 3)).clip(0, 255).astype(np.uint8)
                picture = Image.fromarray(blotches).resize((side, side))
                picture.save(folder / name / f"{seed}-{number}.png")
        return folder

    return make


@pytest.fixture(scope="session")
def make_scenes():
    """Writes a COCO dataset of red and blue blocks on noisy ground, and returns its folder."""
    import numpy as np
    from PIL import Image

    def make(folder, count, seed=0, side=96):
        random, images, boxes = np.random.default_rng(seed), [], []
        folder.mkdir(parents=True)
        for number in range(count):
            ground = Image.fromarray(random.integers(70, 150, (8, 8, 3), np.uint8))
            picture = ground.resize((side, side))
            for corner in random.permutation(4)[:2].tolist():
                x, y = (side // 2 * n + int(random.integers(2, 14)) for n in divmod(corner, 2))
                width, height = random.integers(20, 32, 2).tolist()
                kind = int(random.integers(2))
                picture.paste(("red", "blue")[kind], (x, y, x + width, y + height))
                box = {"image_id": number, "category_id": kind, "bbox": [x, y, width, height]}
                boxes.append(box | {"id": len(boxes)})
            picture.save(folder / f"{number}.jpg", quality=95)
            images.append(
                {"id": number, "file_name": f"{number}.jpg", "width": side, "height": side}
            )
        categories = [{"id": 0, "name": "tang"}, {"id": 1, "name": "japanese"}]
        document = {"images": images, "categories": categories, "annotations": boxes}
        (folder / "annotations.json").write_text(json.dumps(document))
        return folder

    return make


@pytest.fixture
def watched(tmp_path):
    """An environment in which every Python process refuses the network and logs what it tried.

    Returns it with the log. Connections to this machine are allowed.
    """
    folder = tmp_path / "watch"
    folder.mkdir()
    shutil.copyfile(Path(__file__).with_name("network_watch.py"), folder / "sitecustomize.py")
    (folder / "log.txt").touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST", "GITHUB"))}
    environment = {k: v for k, v in environment.items() if not k.lower().endswith("_proxy")}
    return environment | {"PYTHONPATH": str(folder)}, folder / "log.txt"


@pytest.fixture(scope="session")
def gpu():
    """The name of a GPU device, or of the one in HERITAGE_TEST_DEVICE."""
    if device := os.environ.get("HERITAGE_TEST_DEVICE"):
        return device

    from heritage_encoders.runtime import Compute

    if (device := Compute.choose().device) != "cpu":
        return device
    pytest.skip("no GPU (CUDA or MPS) on this machine, so nothing was compared with the CPU")


@pytest.fixture(scope="session")
def browser():
    names = (os.environ.get("HERITAGE_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("no Chromium on PATH or in HERITAGE_CHROMIUM")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """An offline page in headless Chromium. A script error in it fails the test."""
    context = browser.new_context(offline=True)
    page = context.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    context.close()
    assert errors == []


@pytest.fixture
def chat_mock(monkeypatch, tmp_path):
    """A stand-in for a vision-language model's server, on the loopback address.

    It gives its `replies` in turn, and repeats the last. One is a list of items, a text, a whole
    completion, an HTTP status, or a function of the request. `requests` has each path, its
    headers and its body.
    """
    import threading
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, self.headers, body))
            reply = server.replies.pop(0) if len(server.replies) > 1 else server.replies[0]
            reply, status = reply(body) if callable(reply) else reply, 200
            if isinstance(reply, int):
                reply, status = {"error": f"not with {self.headers['Authorization']}"}, reply
            elif isinstance(reply, list | str):
                reply = server.completion(reply)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.send_header("Location", f"{server.url}/moved")
            self.end_headers()
            self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    def completion(content, finish_reason="stop"):
        message = {"content": content if isinstance(content, str) else json.dumps(content)}
        return {"model": "mock", "choices": [{"message": message, "finish_reason": finish_reason}]}

    monkeypatch.setenv("HERITAGE_CACHE", str(tmp_path / "replies"))
    monkeypatch.setenv("HERITAGE_ADVISER_KEY", "secret-for-the-mock")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.completion = f"http://127.0.0.1:{server.server_port}/v1", completion
        server.requests, server.replies = [], [[]]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
