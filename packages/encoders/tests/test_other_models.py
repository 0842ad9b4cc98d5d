import json
import pickle
import shutil

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file
from transformers import BitImageProcessor, SiglipImageProcessor

from heritage_core import ModelError, SettingsError
from heritage_encoders import EncoderLoader, ModuleEncoder, check_encoder, load_encoder
from heritage_encoders.runtime import NETWORKS

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VIT = SMALL | {"image_size": 32, "patch_size": 8, "intermediate_size": 16}
EXACT = {"device": "cpu", "precision": "fp32", "cache": False}


def hub_folder(network, folder, **options):
    network.eval().save_pretrained(folder, **options)
    colours = {"image_mean": [0.4] * 3, "image_std": [0.3] * 3}
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32}, **colours)
    processor.save_pretrained(folder)
    return processor


def clip():
    network = transformers.CLIPModel(
        transformers.CLIPConfig(text_config=SMALL | {"vocab_size": 9}, vision_config=VIT)
    )
    return network, lambda x: network.visual_projection(network.vision_model(x).pooler_output)


def classifier():
    network = transformers.DeiTForImageClassification(transformers.DeiTConfig(**VIT))

    def vectors(x):
        tokens = network.deit(x).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)

    return network, vectors


def dinov3():
    network = transformers.DINOv3ViTModel(
        transformers.DINOv3ViTConfig(**VIT, num_register_tokens=4)
    )

    def vectors(x):
        tokens = network(x).last_hidden_state
        return torch.cat([tokens[:, 0], tokens[:, 5:].mean(1)], 1)

    return network, vectors


def convolutional():
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 12], depths=[1, 1])
    network = transformers.ResNetModel(config)
    return network, lambda x: network(x).pooler_output.flatten(1)


@pytest.mark.parametrize("make", [clip, classifier, convolutional, dinov3])
def test_any_transformers_model_embeds_as_its_library_does(make, pictures, tmp_path):
    network, vectors = make()
    pictures = [np.array(Image.fromarray(picture).resize((32, 32))) for picture in pictures]
    processor = hub_folder(network, tmp_path / "hub", max_shard_size="4KB")
    encoder = load_encoder("someone/model", weights=tmp_path / "hub", **EXACT)
    batch = processor(pictures, return_tensors="pt").pixel_values
    assert encoder.embed(pictures) == pytest.approx(vectors(batch).detach().numpy(), abs=1e-4)
    encoder.save(tmp_path / "saved")
    assert [path.name for path in (tmp_path / "saved").glob("model*")] == ["model.safetensors"]
    reopened = load_encoder("someone/model", weights=tmp_path / "saved", **EXACT)
    assert np.array_equal(reopened.embed(pictures), encoder.embed(pictures))


SQUARE = {"height": 32, "width": 32}
PROCESSORS = {
    "divides twice": lambda: transformers.EfficientNetImageProcessor(
        size=SQUARE, image_mean=[0.485, 0.456, 0.406], image_std=[0.48, 0.47, 0.46]
    ),
    "offsets": lambda: transformers.EfficientNetImageProcessor(
        size=SQUARE, rescale_factor=1 / 127.5, rescale_offset=True, include_top=False
    ),
    "flips channels": lambda: transformers.MobileViTImageProcessor(
        size={"shortest_edge": 32}, crop_size=SQUARE
    ),
    "crops": lambda: transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=SQUARE),
    "keeps bytes": lambda: transformers.ViTImageProcessor(
        size=SQUARE, do_rescale=False, do_normalize=False
    ),
}


@pytest.mark.parametrize("name", PROCESSORS)
def test_pictures_are_prepared_as_the_models_processor_prepares_them(name, pictures, tmp_path):
    (network, vectors), processor = convolutional(), PROCESSORS[name]()
    network.eval().save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    pictures = [np.array(Image.fromarray(picture).resize((32, 32))) for picture in pictures]
    expected = vectors(processor(pictures, return_tensors="pt").pixel_values.float())
    encoder = load_encoder("someone/model", weights=tmp_path, **EXACT)
    assert encoder.embed(pictures) == pytest.approx(expected.detach().numpy(), rel=1e-3, abs=1e-4)
    assert (encoder.preprocessing.size, encoder.preprocessing.resample) == (32, processor.resample)
    if name == "crops":  # A fingerprint holds these numbers.
        assert encoder.preprocessing.mean == (0.48145466, 0.4578275, 0.40821073)


def prepared(encoder, picture):
    resized = torch.tensor(encoder.preprocessing.resize(picture)).permute(2, 0, 1) / 255
    return encoder.normalise(resized[None])


def assert_prepared_as_by_its_processor(encoder, picture):
    """Within two grey levels, as torchvision's resizing rounds otherwise than Pillow's."""
    processor = transformers.AutoImageProcessor.from_pretrained(encoder.folder)
    if getattr(processor, "do_center_crop", False):  # We keep the edges.
        processor.do_center_crop, processor.size = False, processor.crop_size
    if encoder.name == NETWORKS["siglip2-base"].repository:  # As the starters were trained.
        processor.resample = Image.Resampling.BICUBIC
    theirs = processor([Image.fromarray(picture)], return_tensors="pt").pixel_values
    two_levels = 2.01 / 255 / min(encoder.preprocessing.std)
    torch.testing.assert_close(prepared(encoder, picture), theirs, atol=two_levels, rtol=0)


@pytest.mark.parametrize("resample", [Image.Resampling.BILINEAR, Image.Resampling.BICUBIC])
def test_the_files_that_we_read_ourselves_are_read_as_transformers_reads_them(
    resample, weights, pictures, tmp_path
):
    steps = {"image_mean": [0.3, 0.4, 0.5], "image_std": [0.2, 0.3, 0.4], "resample": resample}
    crop = {"height": 28, "width": 28}
    for name, like, processor in (
        ("facebook/dinov2-large", "dinov2-small", BitImageProcessor(crop_size=crop, **steps)),
        ("google/siglip2-large", "siglip-base", SiglipImageProcessor(size=SQUARE, **steps)),
    ):
        processor.save_pretrained(folder := shutil.copytree(weights[like], tmp_path / like))
        assert_prepared_as_by_its_processor(load_encoder(name, weights=folder), pictures[4])


@pytest.mark.weights
@pytest.mark.parametrize(
    "name", ["dinov2-small", "dinov2-base", "siglip-base", "siglip2-base", "vit"]
)
def test_each_named_model_is_prepared_as_its_own_processor_prepares_it(name, pictures):
    assert_prepared_as_by_its_processor(load_encoder(name), pictures[4])


def test_a_naflex_model_embeds_a_square_as_its_library_does(pictures, tmp_path):
    small = SMALL | {"intermediate_size": 16}
    config = transformers.Siglip2Config(text_config=small | {"vocab_size": 9}, vision_config=small)
    network = transformers.Siglip2Model(config).eval()
    processor = transformers.Siglip2ImageProcessor(max_num_patches=9)
    for part in (network, processor):
        part.save_pretrained(tmp_path)
    pictures = [np.array(Image.fromarray(picture).resize((48, 48))) for picture in pictures]
    expected = network.get_image_features(**processor(pictures, return_tensors="pt")).pooler_output
    name, saved = "google/siglip2-base-patch16-naflex", tmp_path / "saved"
    load_encoder(name, weights=tmp_path).save(saved)
    assert not any("text_model" in key for key in load_file(saved / "model.safetensors"))
    for folder in (tmp_path, saved):
        vectors = load_encoder(name, weights=folder, **EXACT).embed(pictures)
        assert vectors == pytest.approx(expected.detach().numpy(), abs=1e-4)


def test_another_model_that_takes_no_whole_picture_is_refused(tmp_path):
    hub_folder(convolutional()[0], tmp_path)
    transformers.Qwen2VLImageProcessor().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="takes patches or tiles"):
        load_encoder("someone/model", weights=tmp_path)


def test_a_timm_model_is_prepared_as_timm_prepares_it(weights, pictures):
    encoder = load_encoder("resnet18", weights=weights["resnet18"], **EXACT)
    config = timm.data.resolve_model_data_config(encoder.new_network())
    transform = timm.data.create_transform(**config | {"crop_pct": 1.0, "crop_mode": "squash"})
    theirs = transform(Image.fromarray(pictures[4]))
    torch.testing.assert_close(prepared(encoder, pictures[4])[0], theirs)


@pytest.mark.parametrize("form", ["shards", "bin"])
def test_googles_vit_opens_from_shards_or_a_checkpoint(form, pictures, tmp_path):
    network = transformers.ViTForImageClassification(transformers.ViTConfig(**VIT))
    pictures = [np.array(Image.fromarray(picture).resize((32, 32))) for picture in pictures]
    processor = hub_folder(network, tmp_path, max_shard_size="4KB" if form == "shards" else "1GB")
    if form == "bin":
        torch.save(load_file(tmp_path / "model.safetensors"), tmp_path / "pytorch_model.bin")
        (tmp_path / "model.safetensors").unlink()
    tokens = network.vit(**processor(pictures, return_tensors="pt")).last_hidden_state
    load_encoder("google/vit-large-patch16-224", weights=tmp_path).save(tmp_path / "saved")
    for folder in (tmp_path, tmp_path / "saved"):
        vectors = load_encoder("google/vit-large-patch16-224", weights=folder, **EXACT).embed(
            pictures
        )
        assert vectors == pytest.approx(tokens[:, 0].detach().numpy(), abs=1e-4)


def test_a_cached_checkpoint_opens_no_connection(weights, tmp_path, monkeypatch):
    repository = tmp_path / "models--someone--net"
    (snapshot := repository / "snapshots" / ("a" * 40)).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("a" * 40)
    shutil.copy(weights["resnet18"] / "config.json", snapshot)
    (snapshot / "pytorch_model.bin").touch()
    asked = []
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *name, **_: asked.append(name))
    assert (load_encoder("someone/net").files, asked) == (("config.json", "pytorch_model.bin"), [])


def test_anyones_timm_checkpoint_is_stored_as_safetensors(weights, pictures, tmp_path):
    shutil.copy(weights["resnet18"] / "config.json", tmp_path)
    torch.save(load_file(weights["resnet18"] / "model.safetensors"), tmp_path / "pytorch_model.bin")
    load_encoder("someone/net", weights=tmp_path).save(tmp_path / "saved")
    assert {path.suffix for path in (tmp_path / "saved").iterdir()} == {".json", ".safetensors"}
    theirs = load_encoder("someone/net", weights=tmp_path / "saved", size=32, **EXACT)
    ours = load_encoder("resnet18", weights=weights["resnet18"], size=32, **EXACT)
    assert np.array_equal(theirs.embed(pictures), ours.embed(pictures))


def test_a_repositorys_code_is_never_run(pictures, tmp_path):
    hub_folder(convolutional()[0], tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    code = {"auto_map": dict.fromkeys(("AutoConfig", "AutoModel", "AutoImageProcessor"), "own.X")}

    def change(name, values):
        (tmp_path / name).write_text(json.dumps(json.loads((tmp_path / name).read_text()) | values))

    change("config.json", code)
    change("preprocessor_config.json", code)
    assert load_encoder("someone/model", weights=tmp_path, **EXACT).embed(pictures).shape == (5, 12)
    change("config.json", {"model_type": "theirs"})
    with pytest.raises(ModelError, match="never run"):
        load_encoder("someone/model", weights=tmp_path)
    assert not (tmp_path / "ran").exists()
    (tmp_path / "config.json").write_text(transformers.BertConfig().to_json_string())
    with pytest.raises(ModelError, match="no vision model"):
        load_encoder("someone/model", weights=tmp_path)


def test_a_module_is_stored_without_its_code(pictures, tmp_path):
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 6, 5), torch.nn.Dropout(), torch.nn.ReLU())
    loader = EncoderLoader(**EXACT)
    encoder = loader.adopt(ModuleEncoder(module, size=40, mean=[0.1] * 3, std=[2] * 3, **EXACT))
    assert check_encoder(encoder)
    reopened = loader.open(tmp_path, encoder.save(tmp_path))
    assert reopened.embed(pictures) == pytest.approx(encoder.embed(pictures), abs=1e-5)
    assert b"site-packages" not in (tmp_path / "encoder-0/model.onnx").read_bytes()
    assert module.training
    before = ModuleEncoder(module).fingerprint
    module[2] = torch.nn.Tanh()
    assert ModuleEncoder(module).fingerprint != before


class Colour:
    def __init__(self, sign=1):
        self.sign = sign

    def embed(self, pictures):
        return [self.sign * picture.mean((0, 1)) for picture in pictures]


def test_an_object_must_be_given_again_and_be_the_same(pictures, tmp_path):
    saved = EncoderLoader().adopt(Colour()).save(tmp_path)
    assert EncoderLoader(custom_encoder=Colour()).open(tmp_path, saved).embed(pictures).shape == (
        5,
        3,
    )
    with pytest.raises(ModelError, match="encoder="):
        EncoderLoader().open(tmp_path, saved)
    with pytest.raises(ModelError, match="another encoder"):
        EncoderLoader(custom_encoder=Colour(-1)).open(tmp_path, saved)


def test_what_is_no_encoder_is_named():
    with pytest.raises(SettingsError, match="a torch module or an object with embed"):
        EncoderLoader().adopt(len)
    with pytest.raises(ModelError, match="size="):
        EncoderLoader().adopt(torch.nn.Linear(5, 2))


def test_a_pickle_holds_no_weights_and_embeds_the_same(weights, pictures):
    encoder = EncoderLoader(weights=weights, **EXACT).load("resnet18@32+siglip-base")
    vectors, sent = encoder.embed(pictures), pickle.dumps(encoder)
    assert len(sent) < 10_000
    assert np.array_equal(pickle.loads(sent).embed(pictures), vectors)


@pytest.mark.weights
def test_a_real_model_from_the_hub_tells_smooth_from_rough(pictures):
    plain = [np.full((50, 50, 3), level, np.uint8) for level in (100, 120)]
    a, b, noise = load_encoder("microsoft/resnet-50").embed([*plain, pictures[-1]])
    assert np.linalg.norm(a - b) < np.linalg.norm(a - noise)
