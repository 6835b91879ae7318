import shutil

import numpy as np
import pytest
import torch
from backbones import MEAN, SIZE, STD, WIDTH, save_tiny_dinov2
from PIL import Image
from scenes import scenes, write_folder

from featrace import InputError
from featrace.data.cluster import Cluster
from featrace.data.images import kept, read_images
from featrace.modalities.images.encoding import embedder
from featrace.modalities.images.encoding.embedder import Embedder
from featrace.modalities.images.encoding.encoder import Encoder
from featrace.modalities.images.encoding.remote import Workers
from featrace.models.backbone import find_backbone
from featrace.models.cache import Cache
from featrace.models.timm_import import import_timm

PIXELS, LABELS = scenes([15, 15], size=SIZE)


@pytest.fixture(autouse=True)
def single_precision(monkeypatch):
    monkeypatch.setattr(embedder, "halving_pays", lambda device: False)


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "images", PIXELS, LABELS)


@pytest.fixture
def embed(tiny_backbone, tmp_path):
    def run(source, model=tiny_backbone, size=None, cache="cache", engine=None):
        # The copies that are held are small, so a match shows that the files were read again.
        images = read_images(source, size=16).train
        own = Embedder(find_backbone(str(model), size), "cpu", Cache(tmp_path / cache), engine)
        return own.represent(images.reader, len(images))

    return run


@pytest.fixture
def encoded(monkeypatch):
    """The size of each batch that reaches the model."""
    sizes, encode = [], Encoder.__call__

    def counting(self, images):
        sizes.append(len(images))
        return encode(self, images)

    monkeypatch.setattr(Encoder, "__call__", counting)
    return sizes


def normalised(mean=MEAN, std=STD):
    mean, std = (torch.tensor(values).view(3, 1, 1) for values in (mean, std))
    return (torch.tensor(PIXELS) / 255 - mean) / std


def test_the_features_are_transformers_own(embed, folder, tiny_backbone):
    from transformers import AutoModel

    hidden = AutoModel.from_pretrained(tiny_backbone)(normalised()).last_hidden_state.detach()
    found = embed(folder)
    assert found.matrix.shape == (30, 2 * WIDTH)
    np.testing.assert_allclose(found.view("class"), hidden[:, 0], atol=1e-4)
    np.testing.assert_allclose(found.view("mean"), hidden[:, 1:].mean(dim=1), atol=1e-4)


def test_a_convolutional_network_gives_its_pooled_features(embed, folder, tmp_path):
    from transformers import ResNetConfig, ResNetForImageClassification

    config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    classifier = ResNetForImageClassification(config).eval()
    classifier.save_pretrained(tmp_path / "resnet")
    pooled = classifier.resnet(normalised()).pooler_output.flatten(1).detach()
    np.testing.assert_allclose(embed(folder, tmp_path / "resnet", SIZE).matrix, pooled, atol=1e-4)


def test_a_timm_folder_gives_timms_own_features(embed, folder, tmp_path):
    try:
        timm = import_timm()
    except InputError:
        pytest.skip("needs timm")
    model = timm.create_model("test_resnet").eval()
    timm.models._hub.save_for_hf(model, tmp_path / "timm", safe_serialization=True)
    settings = model.pretrained_cfg
    maps = model.forward_features(normalised(settings["mean"], settings["std"])).detach()
    found = embed(folder, tmp_path / "timm", SIZE)
    np.testing.assert_allclose(found.matrix, maps.mean(dim=(2, 3)), atol=1e-4)


def test_a_changed_folder_costs_only_its_changes(embed, folder, encoded):
    first = embed(folder).matrix
    assert sum(encoded) == 30
    encoded.clear()
    moved = folder.rename(folder.with_name("moved"))
    (moved / "a/0000.png").rename(moved / "a/0.png")
    shutil.copy(moved / "b/0029.png", moved / "b/0030.png")
    np.testing.assert_array_equal(embed(moved).matrix, first[[*range(30), 29]])
    assert encoded == []
    Image.new("RGB", (80, 60), "red").save(moved / "a/0003.png")
    changed = (embed(moved).matrix[:30] != first).any(axis=1)
    assert np.flatnonzero(changed).tolist() == [3] and encoded == [1]


def test_the_cache_goes_by_weights_size_and_precision(
    embed, folder, encoded, tiny_backbone, tmp_path, monkeypatch
):
    first = embed(folder).matrix
    embed(folder, shutil.copytree(tiny_backbone, tmp_path / "copy"))
    assert sum(encoded) == 30
    embed(folder, save_tiny_dinov2(tmp_path / "copy", seed=1))
    embed(folder, size=SIZE // 2)
    monkeypatch.setattr(embedder, "halving_pays", lambda device: True)
    halved = embed(folder).matrix
    assert sum(encoded) == 120
    assert 0 < np.linalg.norm(halved - first) < 0.03 * np.linalg.norm(first)


def test_an_interrupted_pass_resumes(embed, folder, encoded, monkeypatch):
    monkeypatch.setattr(embedder, "_BATCH_AREA", 8 * SIZE**2)
    whole, encode = embed(folder, cache="apart").matrix, Encoder.__call__
    encoded.clear()

    def interrupted(self, images):
        if len(encoded) == 1:
            raise KeyboardInterrupt
        return encode(self, images)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Encoder, "__call__", interrupted)
        embed(folder)
    assert 0 < sum(encoded) < 30
    np.testing.assert_allclose(embed(folder).matrix, whole, atol=1e-5)
    assert sum(encoded) == 30


def test_a_damaged_entry_alone_is_redone(embed, folder, encoded, tmp_path):
    first = embed(folder)
    content = (tmp_path / "cache").read_bytes()
    (tmp_path / "cache").write_bytes(content.replace(first.matrix[7, :4].tobytes(), bytes(16)))
    encoded.clear()
    np.testing.assert_allclose(embed(folder).matrix, first.matrix, atol=1e-5)
    assert encoded == [1]


def test_dask_workers_give_the_same_features(embed, folder, tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(embedder, "_BATCH_AREA", 8 * SIZE**2)
    distributed = pytest.importorskip("distributed")
    local = {"processes": False, "dashboard_address": None, "set_as_default": False}
    own = shutil.copytree(tiny_backbone, tmp_path / "own")
    with distributed.Client(n_workers=2, threads_per_worker=1, **local) as client:
        spread = embed(
            folder, engine=Workers(Cluster(client), find_backbone(str(tiny_backbone)), "cpu")
        )
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 1
        engine = Workers(Cluster(client), find_backbone(str(own)), "cpu")
        save_tiny_dinov2(own, seed=1)
        with pytest.raises(InputError, match="other weights"):
            embed(folder, own, engine=engine)
    np.testing.assert_allclose(spread.matrix, embed(folder, cache="apart").matrix, atol=1e-5)


def test_a_file_that_changes_after_its_key_was_taken_is_never_cached(embed, folder, monkeypatch):
    # As in a large set, where the file is decoded again. A kept image still matches its key.
    monkeypatch.setattr(kept, "_MOST_BYTES", 0)
    whole, get = embed(folder, cache="apart").matrix, Cache.get
    original = (folder / "b/0029.png").read_bytes()

    def overwriting(self, keys):
        shutil.copy(folder / "a/0000.png", folder / "b/0029.png")
        return get(self, keys)

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"0029\.png changed"):
        patch.setattr(Cache, "get", overwriting)
        embed(folder)
    (folder / "b/0029.png").write_bytes(original)
    np.testing.assert_allclose(embed(folder).matrix, whole, atol=1e-5)
