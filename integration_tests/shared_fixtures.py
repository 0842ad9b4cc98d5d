"""Fixtures for every package's tests, loaded as a pytest plugin from pyproject.toml."""

import importlib.util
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
def gpu():
    """The name of a GPU device."""
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if torch.backends.mps.is_available():
        return "mps"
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
