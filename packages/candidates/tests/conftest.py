import numpy as np
import pytest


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
def picture():
    return np.random.default_rng(0).integers(0, 256, (600, 1024, 3), dtype=np.uint8)
