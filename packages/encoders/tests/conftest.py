"""Small networks with seeded random weights, saved as the Hub has the real ones."""

import json

import numpy as np
import pytest


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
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

    transformers.Dinov2Model(transformers.Dinov2Config(**small)).save_pretrained(
        root / "dinov2-small"
    )
    small["intermediate_size"] = 32
    config = transformers.SiglipConfig(text_config=small, vision_config=small | {"image_size": 64})
    transformers.SiglipModel(config).save_pretrained(folders["siglip-base"])
    for name, size in (
        ("dinov2-small", {"crop_size": {"height": 56}}),
        ("siglip-base", {"size": {"height": 64}}),
    ):
        (folders[name] / "preprocessor_config.json").write_text(json.dumps(colour | size))
    words = models.WordLevel({"<unk>": 0, "</s>": 1, "lotus": 2, "bat": 3}, "<unk>")
    tokenizer = Tokenizer(words)
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folders["siglip-base"] / "tokenizer.json"))

    folders["resnet18"].mkdir()
    network = timm.create_model("resnet18")
    save_file(network.state_dict(), folders["resnet18"] / "model.safetensors")
    config = {"architecture": "resnet18", "pretrained_cfg": network.pretrained_cfg}
    (folders["resnet18"] / "config.json").write_text(json.dumps(config))
    return folders


@pytest.fixture
def pictures():
    random = np.random.default_rng(0)
    return [random.integers(0, 50 * n, (9 * n, 40, 3), dtype=np.uint8) for n in range(1, 6)]
