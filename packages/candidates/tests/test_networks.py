"""Our arithmetic against Meta's modules, with the same random weights."""

import copy
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from heritage_candidates import ProposalSettings, Ranking, SamProposer
from heritage_candidates.sam.decoder import MaskDecoder, WindowDecoder, _sample_tokens
from heritage_candidates.sam.encoder import ImageEncoder
from heritage_candidates.sam.low_res_masks import LowResMask, render
from heritage_candidates.sam.prompts import Prompts, Pruning
from heritage_core import Box
from heritage_encoders.runtime import Compute


@pytest.fixture(scope="module")
def embedding(random_sam, picture):
    batch = random_sam.preprocess(torch.tensor(picture).permute(2, 0, 1)[None])
    return random_sam.image_encoder(batch)


@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-5), (True, 0.02)])
def test_the_encoder(random_sam, picture, embedding, bf16, tolerance):
    ours = ImageEncoder(random_sam, Compute("cpu", bf16))(picture).permute(2, 0, 1)
    assert (ours - embedding[0]).norm() < tolerance * embedding.norm()


def test_the_encoder_can_leave_padding_out(random_sam, picture):
    encoder = ImageEncoder(random_sam, Compute("cpu", False))
    small = torch.tensor(picture[:250, :33]).permute(2, 0, 1)[None]
    # Meta's encoder on a grid of 16 × 3, with the positions that those patches have in 64 × 64.
    meta = copy.deepcopy(random_sam.image_encoder)
    meta.pos_embed.data = meta.pos_embed[:, :16, :3]
    layer = meta.blocks[1].attn
    layer.rel_pos_h.data, layer.rel_pos_w.data = layer.rel_pos_h[48:79], layer.rel_pos_w[61:66]
    expected = meta(random_sam.preprocess(small)[..., :256, :48])[0].permute(1, 2, 0)
    torch.testing.assert_close(encoder(picture[:250, :33], pad=False), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
@pytest.mark.parametrize("with_box", [False, True])
def test_the_decoder(random_sam, embedding, with_box, as_on_a_gpu):
    box = [100.0, 50, 700, 400] if with_box else None
    points = torch.tensor([[[300.0, 200], [20, 500]]]), torch.tensor([[1, 0]])
    sparse, dense = random_sam.prompt_encoder(points, box and torch.tensor([box]), None)
    positions = random_sam.prompt_encoder.get_dense_pe()
    logits, scores = random_sam.mask_decoder(embedding, positions, sparse, dense, not with_box)

    prompt = Prompts.for_one_object([(300, 200)], [(20, 500)], box)
    low_res = MaskDecoder(random_sam, "cpu", as_on_a_gpu)(
        embedding[0].permute(1, 2, 0), (1024, 600), prompt, Pruning(), single=with_box
    )
    assert [low_res_mask.predicted_iou for low_res_mask in low_res] == pytest.approx(
        scores[0].tolist(), abs=1e-5
    )
    for low_res_mask, expected in zip(low_res, logits[0], strict=True):
        assert low_res_mask.logits == pytest.approx(expected[:151].numpy(), abs=1e-3)


@pytest.mark.parametrize("size", [(1024, 600), (640, 375), (2048, 1200)])
def test_a_window_is_enlarged_as_sam_enlarges_the_whole(random_sam, size):
    logits = torch.full((256, 256), -9.0)
    noise = torch.randn(20, 30, generator=torch.Generator().manual_seed(0))
    logits[132:152, 40:70] = (3 * noise + 1).half()
    whole = random_sam.postprocess_masks(logits[None, None], (600, 1024), size[::-1])[0, 0].numpy()
    low_res_mask = LowResMask(
        logits[131:151, 39:71].half().numpy(), 39, 131, 1, 1, Box(0, 0, 1, 1), 1
    )
    mask, stability = render(low_res_mask, (1024, 600), size)
    assert np.count_nonzero(mask.to_array(*size) != (whole > 0)) <= 0.005 * mask.area
    assert stability == pytest.approx((whole > 1).sum() / (whole > -1).sum(), abs=0.005)


def test_pictures_are_embedded_together_as_they_are_alone(random_sam, picture):
    encoder = ImageEncoder(random_sam, Compute("cpu", False), batch=4)
    pictures = [picture[:240, :64], picture[240:480, :64], picture[:64, :64], picture[:240, 64:128]]
    alone = [encoder(crop, pad=False) for crop in pictures]
    batches, batcher = [], encoder._batcher
    batcher._run = lambda images: batches.append(len(images)) or encoder._embed(images)
    with ThreadPoolExecutor(4) as pool:
        with batcher._lock:  # As if the device were busy.
            futures = [pool.submit(encoder, crop, pad=False) for crop in pictures]
            while len(batcher._waiting) < 4:
                time.sleep(0.01)
        torch.testing.assert_close([f.result() for f in futures], alone, atol=1e-4, rtol=0)
    assert sorted(batches) == [1, 3]


def test_the_gpus_path_gives_the_cpus_masks_less_their_copies(random_sam, embedding):
    grid, size = embedding[0, :, :12, :16].permute(1, 2, 0), (256, 180)
    prompts = Prompts.at_points([((x + 0.5) / 3 * 256, y) for y in (45, 135) for x in range(3)])
    cpu, gpu = (MaskDecoder(random_sam, "cpu", is_dense) for is_dense in (False, True))
    every = cpu(grid, size, prompts, Pruning())
    bar = float(np.median([mask.predicted_iou for mask in every]))
    expected, found = (decoder(grid, size, prompts, Pruning(bar)) for decoder in (cpu, gpu))
    assert len(expected) == 9
    for a, b in zip(expected, found, strict=True):
        assert (a.box, a.prompt, a.left, a.top) == (b.box, b.prompt, b.left, b.top)
        assert a.logits == pytest.approx(b.logits, abs=1e-3)
    merged = gpu(grid, size, prompts, Pruning(bar, duplicate_iou=0.9))
    assert len(merged) < sum(mask.votes for mask in merged) == 9
    assert merged[0].predicted_iou == max(mask.predicted_iou for mask in found)


def test_a_window_sees_the_rest_of_the_picture(random_sam, embedding):
    grid, size = embedding[0, :, :32, :32].permute(1, 2, 0), (512, 512)
    decoder = MaskDecoder(random_sam, "cpu")
    tokens = decoder.tokens(Prompts.at_points([(250, 300)]))
    whole, part = (
        WindowDecoder(decoder, grid, size, Pruning(), window).decode(tokens)
        for window in (None, (8, 12, 24, 28))
    )
    for a, b in zip(whole, part, strict=True):
        assert (b.left, b.top, b.logits.shape) == (32, 48, (64, 64))
        assert np.corrcoef(a.logits[48:112, 32:96].ravel(), b.logits.ravel())[0, 1] > 0.995
    at, counts = _sample_tokens(30, 32, (8, 12, 24, 28), 4)
    assert (len(set(at.tolist())), counts.sum()) == (256 + 48, 30 * 32)


def test_an_outline_stays_within_the_box_that_was_zoomed_in_on(
    random_sam, picture, tmp_path, monkeypatch
):
    monkeypatch.setattr("heritage_candidates.sam.segmenter.load_sam", lambda _: random_sam)
    (weights := tmp_path / "sam.pth").touch()
    settings = ProposalSettings(generator=Ranking(long_side=128))
    proposer = SamProposer(settings, weights=weights, device="cpu", cache=False)
    box = proposer.outline(picture, points=[(500, 300)], within=(400, 200, 600, 400)).box
    assert 400 <= box.x1 < box.x2 <= 600
    assert 200 <= box.y1 < box.y2 <= 400
    # Another prompt in the same view needs no pass of the encoder, although there is no cache.
    monkeypatch.setattr(proposer.segmenter, "embed", None)
    assert proposer.outline(picture, points=[(500, 300)], within=(400, 200, 600, 400)).box == box
