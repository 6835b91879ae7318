"""The backbone's passes: how many an audit makes, where they run, and what a failure loses."""

import pickle
import threading

import numpy as np
import pytest
import torch
from backbones import SIZE
from scenes import scenes, write_folder

import featrace
from featrace import progress
from featrace.data.cluster import Cluster
from featrace.data.images import from_files, read_images
from featrace.data.parcels import packed
from featrace.jobs import audit as audit_job
from featrace.modalities.images.encoding import embedder, remote
from featrace.modalities.images.encoding.encoder import Encoder
from featrace.modalities.images.encoding.parts import PartReader
from featrace.models.backbone import find_backbone
from featrace.models.cache import Cache

PIXELS, LABELS = scenes([16, 16], size=SIZE)
IMAGES = PIXELS.transpose(0, 2, 3, 1)


@pytest.fixture(autouse=True)
def shards_of_four(monkeypatch):
    monkeypatch.setattr(embedder, "halving_pays", lambda device: False)
    monkeypatch.setattr(embedder, "_BATCH_AREA", 4 * SIZE**2)


@pytest.fixture(scope="module")
def backbone(tiny_backbone):
    return find_backbone(str(tiny_backbone))


@pytest.fixture
def reader(tmp_path):
    return read_images(write_folder(tmp_path / "images", PIXELS, LABELS), size=16).train.reader


@pytest.fixture
def client():
    distributed = pytest.importorskip("distributed")
    local = {"processes": False, "dashboard_address": None, "set_as_default": False}
    with distributed.Client(n_workers=2, threads_per_worker=2, **local) as own:
        yield own


def embed(backbone, reader, cache, client=None):
    engine = client and remote.Workers(Cluster(client), backbone, "cpu")
    return embedder.Embedder(backbone, "cpu", Cache(cache), engine).represent(reader, 32).matrix


def test_a_parcel_needs_no_file_and_gives_the_readers_pixels(backbone, reader, tmp_path):
    masks = np.random.default_rng(0).random((32, 8, 8))
    parts = PartReader(backbone.resizing(reader), masks, "background")
    wanted, sent = parts.read(5, 40), pickle.dumps(packed(parts, 5, 40))
    (tmp_path / "images").rename(tmp_path / "gone")
    np.testing.assert_array_equal(pickle.loads(sent)(), wanted)


def test_workers_decode_and_a_lost_one_costs_no_result(
    backbone, reader, client, tmp_path, monkeypatch
):
    wanted, threads = embed(backbone, reader, tmp_path / "here"), []
    decode, put, workers = from_files.decode, Cache.put, list(client.cluster.workers.values())

    def noting(*arguments):
        threads.append(threading.current_thread().name)
        return decode(*arguments)

    def losing_a_worker(self, entries):
        if len(workers) == 2:
            client.sync(workers.pop().close, executor_wait=False)
        put(self, entries)

    monkeypatch.setattr(from_files, "decode", noting)
    monkeypatch.setattr(Cache, "put", losing_a_worker)
    np.testing.assert_allclose(embed(backbone, reader, tmp_path / "c", client), wanted, atol=1e-5)
    assert len(threads) >= 32 and all("Dask" in name for name in threads)


def test_shards_that_end_before_a_stuck_one_are_cached(
    backbone, reader, client, tmp_path, monkeypatch
):
    encode, put, stored, sizes = Encoder.__call__, Cache.put, [], []
    released = threading.Event()

    def the_first_is_stuck(self, images):
        sizes.append(len(images))
        if np.array_equal(images[0], IMAGES[0]):
            released.wait(60)
        return encode(self, images)

    def killed_after_five(self, entries):
        put(self, entries)
        stored.append(released.is_set())
        if len(stored) == 5:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Encoder, "__call__", the_first_is_stuck)
        patch.setattr(Cache, "put", killed_after_five)
        embed(backbone, reader, tmp_path / "cache", client)
    released.set()
    client.shutdown()
    sizes.clear()
    monkeypatch.setattr(Encoder, "__call__", the_first_is_stuck)
    embed(backbone, reader, tmp_path / "cache")
    assert not any(stored) and sum(sizes) == 32 - 5 * 4


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("DefaultCPUAllocator")])
def test_a_batch_that_does_not_fit_is_halved_once_and_for_all(backbone, error):
    encoder, tried, room = Encoder(backbone, "cpu"), [], [5]
    wanted = encoder(IMAGES[:16])

    def limited(module, arguments, options):
        tried.append(len(options["pixel_values"]))
        if tried[-1] > room[0]:
            raise error

    encoder.model.register_forward_pre_hook(limited, with_kwargs=True)
    for _ in range(2):
        np.testing.assert_allclose(encoder(IMAGES[:16])["mean"], wanted["mean"], atol=1e-5)
    assert tried == [16, 8] + [4] * 8
    room[0] = 0
    with pytest.raises(featrace.InputError, match="Not even one image"):
        encoder(IMAGES[:16])


def test_float16_is_close_and_an_overflow_is_redone_in_full(backbone):
    full, half = Encoder(backbone, "cpu"), Encoder(backbone, "cpu", "float16")
    wanted = full(IMAGES[:2])["mean"]
    assert 0 < np.abs(half(IMAGES[:2])["mean"] - wanted).max() < 0.02
    for encoder in (full, half):
        encoder.model.embeddings.patch_embeddings.projection.weight.data *= 1e6
    np.testing.assert_allclose(half(IMAGES[:2])["mean"], full(IMAGES[:2])["mean"], atol=1e-5)


def test_the_table_of_levels_is_the_processor(backbone):
    found = Encoder(backbone, "cpu").normalised(IMAGES[:3])
    assert backbone.levels() is not None
    np.testing.assert_array_equal(found, backbone.pixel_values(IMAGES[:3]))


def test_without_a_finding_no_image_is_edited_or_decoded_again(
    tiny_backbone, tmp_path, monkeypatch
):
    folder = write_folder(tmp_path / "images", *scenes((60, 60), size=72, signal=3))
    edited, audits, run_audit = [], [], audit_job.run_audit
    monkeypatch.setattr(embedder.Embedder, "embed", lambda self, pixels: edited.append(pixels))
    monkeypatch.setattr(
        audit_job, "run_audit", lambda *given: audits.append(run_audit(*given)) or audits[0]
    )
    run = featrace.audit(folder, backbone=tiny_backbone, namer="none")
    assert not edited and [own["name"] for own in run["remedies"]] == ["none"]
    assert any("--remedies all" in note for note in run["notes"])
    costs = {own.stage: own.cpu_seconds for own in audits[0].costs}
    assert {"embedding", *(own["name"] for own in run["checks"])} <= set(costs)
    assert costs["training"] > 0 and costs["embedding"] > 0

    modality = audits[0].inputs.modality
    monkeypatch.setattr(from_files, "decode", None)
    assert modality.editor()._read(np.arange(120)).shape == (120, 3, SIZE, SIZE)


def test_a_log_hears_the_time_left_of_a_long_stage_only(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(progress, "time", type("Clock", (), {"perf_counter": lambda: now[0]}))
    with progress.showing_progress():
        for name, seconds in (("quick", 0.01), ("slow", 20)):
            for _ in progress.followed(range(20), name):
                now[0] += seconds
    lines = capsys.readouterr().err.splitlines()
    assert lines[:2] == ["slow: 10%, about 6 minutes left", "slow: 25%, about 5 minutes left"]
    assert len(lines) == 6
