"""Reading and writing the shipped files: the starters, and what they share."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from heritage_core.arrays import Arrays, Record

FOLDER = Path(__file__).parents[1] / "starters"
STARTERS = {"east-asian": "chinese", "european": "european"}
"""Each starter's name, and the shipped taxonomy that it was trained for."""
PROJECTION, PROPOSALS, STUDENT, WORDS = "projection", "proposals", "student", "words"


def shipped_words() -> tuple[Arrays, str]:
    """Return SigLIP 2's embedding of each shipped description, and the digest of its weights.

    They spare a first run the text tower, which takes longer than a photo does.
    """
    about, arrays = read_starter(WORDS)
    return dict(zip(about["texts"], arrays["vectors"], strict=True)), about["weights"]


@cache
def read_starter(name: str) -> Record:
    """Return the JSON values and arrays of the shipped file with this `name`."""
    from safetensors import safe_open

    with safe_open(FOLDER / f"{name}.safetensors", "np") as file:
        arrays = {key: file.get_tensor(key) for key in file.offset_keys()}
        return json.loads(file.metadata()["about"]), arrays


def write_starter(name: str, about: dict[str, Any], arrays: Arrays) -> None:
    """Replace the shipped file with this `name` by the JSON values `about` and the `arrays`."""
    from safetensors.numpy import save

    (FOLDER / f"{name}.safetensors").write_bytes(save(dict(arrays), {"about": json.dumps(about)}))
