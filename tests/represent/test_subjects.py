from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from backbones import PATCH, SIZE

from featrace.modalities.images.encoding.encoder import Encoder
from featrace.modalities.images.encoding.parts import patches_of
from featrace.modalities.images.encoding.subject import ClassAttention, seeing_only, subject_masks
from featrace.models.backbone import find_backbone
from featrace.training.backgrounds import swap_backgrounds, without_subjects

GRID = SIZE // PATCH


@pytest.fixture(scope="module")
def encoder(tiny_backbone):
    return Encoder(find_backbone(str(tiny_backbone)), "cpu")


def noise(count, seed=0):
    return np.random.default_rng(seed).integers(256, size=(count, SIZE, SIZE, 3), dtype=np.uint8)


def test_the_recorded_attention_is_the_models_own(encoder, tiny_backbone):
    from transformers import AutoModel

    batch = encoder.normalised(noise(3))
    plain = AutoModel.from_pretrained(tiny_backbone, attn_implementation="eager")
    with torch.no_grad():
        layers = plain(batch, output_attentions=True).attentions
        with ClassAttention() as attention:
            encoder.model(batch)
    expected = torch.cat(layers, dim=1)[:, :, 0].mean(dim=1)
    assert torch.allclose(attention.mean(), expected, atol=1e-5)


def test_a_mask_spreads_from_the_attended_patches_to_those_like_them():
    subject = torch.arange(64) < 20
    patches = torch.eye(8)[subject.long()] + 0.05 * torch.randn(64, 8, generator=torch.Generator())
    attention = (torch.arange(64) < 8) + torch.arange(64, 0, -1) / 1000
    assert torch.equal(subject_masks(patches[None], attention[None])[0] > 0.5, subject)


def test_a_pass_over_a_part_sees_nothing_of_the_rest(encoder):
    kept = np.random.default_rng(0).random((4, GRID, GRID)) < 0.4
    alpha = 255 * np.kron(kept, np.ones((PATCH, PATCH))).astype(np.uint8)[..., None]
    images = noise(4)

    def seen(pixels, alpha=alpha):
        return encoder(np.concatenate([pixels, alpha], axis=3))["class"]

    assert seen(np.where(alpha, images, noise(4, 1))) == pytest.approx(seen(images), abs=1e-5)
    assert seen(np.where(alpha, noise(4, 1), images)) != pytest.approx(seen(images), abs=1e-2)
    assert seen(images, alpha * 0 + 255) == pytest.approx(encoder(images)["class"], abs=1e-5)


def test_the_background_keeps_its_distance_from_the_subject():
    mask = np.zeros((16, 16))
    mask[2:7, 2:7] = 1
    assert patches_of(mask, "subject")[2:7, 2:7].all()
    assert not patches_of(mask, "background")[:10, :10].any()


def test_a_swap_keeps_each_subject_and_brings_no_other():
    images, masks = torch.zeros(2, 3, 64, 64), torch.zeros(2, 8, 8)
    images[0, 1], images[1, 2] = 1, 1
    images[0, 0, 8:24, 8:24] = images[1, 0, 40:56, 40:56] = 1
    masks[0, 1:3, 1:3] = masks[1, 5:7, 5:7] = 1
    assert without_subjects(images, masks)[:, 0].max() < 1e-3
    swapped = swap_backgrounds(images, masks, torch.Generator())
    assert torch.allclose(swapped[:, 0], images[:, 0], atol=0.8)
    assert torch.equal(swapped[0, :, 12:20, 12:20], images[0, :, 12:20, 12:20])
    assert swapped[0, :, 48, 48].tolist() == pytest.approx([0, 0, 1], abs=1e-3)


def test_a_pass_over_a_part_leaves_other_threads_alone(encoder):
    images, kept = noise(2), torch.ones(2, GRID * GRID, dtype=torch.bool).tril(9)
    whole = encoder(images)["class"]
    with seeing_only(encoder.model.embeddings, kept), ThreadPoolExecutor(1) as pool:
        assert pool.submit(encoder, images).result()["class"] == pytest.approx(whole)
