"""What differs on other people's machines: how memory runs out, and how packages are found."""

import pytest

from heritage_core import ModelCard
from heritage_core.errors import is_out_of_memory


@pytest.mark.parametrize(
    "message",
    [
        "DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes",
        "DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.",
        "unable to mmap 1500800904 bytes from file <x>: Cannot allocate memory (12)",
        "The paging file is too small for this operation to complete. (os error 1455)",
    ],
)
def test_running_out_of_memory_is_recognised_in_each_systems_words(message):
    assert is_out_of_memory(RuntimeError(message))
    assert not is_out_of_memory(RuntimeError("unable to mmap x: No such device (19)"))


def test_a_card_records_the_version_of_a_package_that_is_not_installed(tmp_path, monkeypatch):
    (tmp_path / "on_the_path.py").write_text("__version__ = '1.2'")
    monkeypatch.syspath_prepend(tmp_path)
    versions = ModelCard.versions_of(["on-the-path", "under-another-name"])
    assert (versions["on-the-path"], versions["under-another-name"]) == ("1.2", "unknown")
