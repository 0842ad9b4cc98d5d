import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def picture():
    """A textured picture that differs with its seed."""

    def draw(seed):
        random = np.random.default_rng(seed)
        layers = [
            Image.fromarray(random.integers(0, 256, (n, n, 3), dtype=np.uint8)).resize((128, 96))
            for n in (6, 20)
        ]
        return Image.blend(*layers, 0.4)

    return draw


@pytest.fixture
def save(tmp_path):
    def write(name, image, **options):
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(path, **options)
        return tmp_path / "data"

    return write
