"""The backbone and the probe on a GPU. Skipped without an NVIDIA one."""

import numpy as np
import pytest
import torch
from scenes import scenes

import featrace
from featrace.data.images import read_images
from featrace.modalities.images.encoding import embedder
from featrace.modalities.images.encoding.encoder import Encoder
from featrace.models.backbone import find_backbone
from featrace.models.cache import Cache
from featrace.stats import device
from featrace.stats.neighbours import nearest_others
from featrace.training.examples import Examples, one_hot
from featrace.training.probe import descend

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

GPU = "cuda"
IMAGES = scenes((100, 100), size=72, signal=3)


@pytest.fixture
def full_precision(monkeypatch):
    monkeypatch.setattr(embedder, "precision_on", lambda device: "float32")
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def test_features_and_masks_equal_the_cpus(tiny_backbone, tmp_path, full_precision):
    reader, backbone = read_images(IMAGES).train.reader, find_backbone(str(tiny_backbone))
    here, there = (
        embedder.Embedder(backbone, device, Cache(tmp_path / str(number))).represent(reader, 200)
        for number, device in enumerate(("cpu", GPU))
    )
    np.testing.assert_allclose(there.matrix, here.matrix, atol=1e-3)
    assert np.abs(there.masks - here.masks).mean() < 0.01


def test_an_audit_by_the_probe_agrees_with_the_cpus(
    tiny_backbone, tmp_path, monkeypatch, full_precision
):
    def audit(device):
        # With one cache, the second device would have nothing to compute.
        monkeypatch.setenv("FEATRACE_CACHE", str(tmp_path / device))
        return featrace.audit(*IMAGES, backbone=tiny_backbone, device=device)

    here, there = audit("cpu"), audit(GPU)
    assert there["device"] == GPU
    assert there["validation_accuracy"] == pytest.approx(here["validation_accuracy"], abs=0.01)


def test_half_precision_is_the_default_and_is_close(tiny_backbone):
    backbone, images = find_backbone(str(tiny_backbone), 70), IMAGES[0][:16, :, :70, :70]
    half = embedder.Embedder(backbone, GPU).encoder
    images = images.transpose(0, 2, 3, 1)
    wanted, found = Encoder(backbone, "cpu")(images)["mean"], half(images)["mean"]
    assert half.precision == "float16"
    assert 0 < np.linalg.norm(found - wanted) < 0.01 * np.linalg.norm(wanted)


def test_a_batch_too_large_for_the_card_is_halved(tiny_backbone):
    encoder = Encoder(find_backbone(str(tiny_backbone), 224), GPU, "float16")
    images = np.random.default_rng(0).integers(256, size=(512, 224, 224, 3), dtype=np.uint8)
    wanted = encoder(images[:4])["mean"]
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 200e6
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        found = encoder(images)["mean"]
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert len(found) == 512 > encoder._most_at_once
    np.testing.assert_allclose(found[:4], wanted, atol=0.02)


def test_the_probe_and_the_neighbours_on_the_card_equal_the_cpus():
    labels, every = np.arange(5000) % 200, np.arange(5000)
    features = np.random.default_rng(0).normal(size=(5000, 256)).astype(np.float32)
    examples = Examples(features, one_hot(labels, 200), np.ones(5000), every)

    def results():
        return descend(examples).outputs(features, 9), nearest_others(features, every, every, 5)[1]

    wanted = results()
    torch.cuda.reset_peak_memory_stats()
    with device.computing_on(torch.device(GPU)):
        found = results()
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated() + features.nbytes
    for here, there in zip(wanted, found, strict=True):
        np.testing.assert_allclose(there, here, atol=1e-3)
