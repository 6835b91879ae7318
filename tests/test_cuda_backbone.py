"""The backbone and the probe on a GPU. Skipped without an NVIDIA one."""

import numpy as np
import pytest
import torch
from scenes import scenes

import featrace
from featrace.data.images import read_images
from featrace.modalities.images.encoding import embedder
from featrace.models.backbone import find_backbone
from featrace.models.cache import Cache

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

GPU = "cuda"
IMAGES = scenes((100, 100), size=72, signal=3)


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr(embedder, "halving_pays", lambda device: False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def test_features_and_masks_equal_the_cpus(tiny_backbone, tmp_path):
    reader, backbone = read_images(IMAGES).train.reader, find_backbone(str(tiny_backbone))
    here, there = (
        embedder.Embedder(backbone, device, Cache(tmp_path / str(number))).represent(reader, 200)
        for number, device in enumerate(("cpu", GPU))
    )
    np.testing.assert_allclose(there.matrix, here.matrix, atol=1e-3)
    assert np.abs(there.masks - here.masks).mean() < 0.01


def test_an_audit_by_the_probe_agrees_with_the_cpus(tiny_backbone, tmp_path, monkeypatch):
    def audit(device):
        # With one cache, the second device would have nothing to compute.
        monkeypatch.setenv("FEATRACE_CACHE", str(tmp_path / device))
        return featrace.audit(*IMAGES, backbone=tiny_backbone, device=device)

    here, there = audit("cpu"), audit(GPU)
    assert there["device"] == GPU
    assert there["validation_accuracy"] == pytest.approx(here["validation_accuracy"], abs=0.01)
