import numpy as np
import pytest

from heritage_encoders import load_encoder

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.005), ("auto", 0.05)])
@pytest.mark.parametrize("name", ["dinov2-small", "siglip-base", "resnet18"])
def test_vectors_match_the_cpus(gpu, weights, pictures, name, precision, tolerance):
    here = load_encoder(name, weights=weights[name], device="cpu", precision="fp32", cache=False)
    there = load_encoder(name, weights=weights[name], device=gpu, precision=precision, cache=False)
    pairs = [(here.embed(pictures), there.embed(pictures))]
    if name == "siglip-base":
        pairs.append((here.embed_text(["lotus", "bat"]), there.embed_text(["lotus", "bat"])))
    for expected, found in pairs:
        assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)
