"""Where images are decoded and scanned, and how often."""

import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scenes import scenes, write_folder

import featrace
from featrace.data.images import decode, kept, read_images
from featrace.modalities.images.pixels import statistics


@pytest.fixture
def decoders(monkeypatch):
    """The name of the thread of each decoding."""
    names, convert = [], decode._convert

    def noting(*arguments):
        names.append(threading.current_thread().name)
        return convert(*arguments)

    monkeypatch.setattr(decode, "_convert", noting)
    return names


def test_one_decoding_serves_the_scan_the_backbone_and_the_report(
    tiny_backbone, tmp_path, decoders
):
    folder = write_folder(tmp_path / "images", *scenes((30, 30), size=80, signal=3))
    featrace.audit(folder, backbone=tiny_backbone, namer="none", out=tmp_path / "run")
    assert len(decoders) == 60


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    sides=st.tuples(st.integers(9, 150), st.integers(9, 150)),
    held=st.integers(4, 40),
    size=st.none() | st.integers(4, 60),
    orientation=st.sampled_from([1, 6]),
    suffix=st.sampled_from([".jpg", ".png"]),
)
def test_a_kept_image_reads_as_its_file_does(
    tmp_path_factory, sides, held, size, orientation, suffix
):
    folder, exif = tmp_path_factory.mktemp("images"), Image.Exif()
    exif[0x0112] = orientation
    for seed, name in enumerate("ab"):
        (folder / name).mkdir()
        pixels = np.random.default_rng(seed).integers(256, size=(*sides, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / name / f"0{suffix}", exif=exif)
    reader = read_images(folder, size=held).train.reader
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kept, "_MOST_BYTES", 0)
        forgetful = read_images(folder, size=held).train.reader
    for wanted in (size, None, size):
        np.testing.assert_array_equal(reader.read(0, wanted), forgetful.read(0, wanted))


def test_a_file_that_changes_after_it_was_kept_cannot_lend_its_key_to_old_pixels(tmp_path):
    folder = write_folder(tmp_path, *scenes((2, 2), size=40))
    reader = read_images(folder, size=16).train.reader
    key, image = reader.key(0), reader.read(0)
    (folder / "a/0000.png").write_bytes((folder / "a/0001.png").read_bytes())
    assert reader.key(0) == key != read_images(folder, size=16).train.reader.key(0)
    np.testing.assert_array_equal(reader.read(0), image)


def test_workers_decode_and_scan_with_the_same_result(tmp_path, decoders, monkeypatch):
    distributed = pytest.importorskip("distributed")
    pixels, labels = scenes((60, 60), size=72)
    pixels = featrace.plant.inject(pixels, "heavy_jpeg", featrace.plant.choose(labels, 1, 0.6))
    folder = write_folder(tmp_path / "images", pixels, labels)
    (folder / "a/broken.png").write_bytes(b"\x89PNG")
    here, scanners, table = featrace.audit(folder, scan_only=True), set(), statistics.table

    def noting(batch, *families):
        if len(batch.pixels) > 1 and not families:
            scanners.add(threading.current_thread().name)
        return table(batch, *families)

    monkeypatch.setattr(statistics, "table", noting)
    decoders.clear()
    local = {"processes": False, "dashboard_address": None, "set_as_default": False}
    with distributed.Client(n_workers=2, threads_per_worker=2, **local) as client:
        spread = featrace.audit(folder, scan_only=True, scheduler=client)
    assert all("Dask" in name for name in (*decoders[:120], *scanners)) and scanners
    assert here["findings"] and spread["findings"] == here["findings"]
    assert spread["notes"] == here["notes"] and any("broken" in own for own in here["notes"])
    pd.testing.assert_frame_equal(spread.tables["evidence"], here.tables["evidence"])
