import json

import pytest
from PIL import Image


@pytest.fixture
def lay_out(tmp_path):
    """Write a folder: 100 × 80 pictures for plain names, and files from a mapping."""

    def write(*pictures, files=None):
        root = tmp_path / "data"
        for name, content in {**dict.fromkeys(pictures), **(files or {})}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                Image.new("RGB", (100, 80), "grey").save(root / name)
            elif isinstance(content, dict):
                (root / name).write_text(json.dumps(content))
            else:
                (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return root

    return write
