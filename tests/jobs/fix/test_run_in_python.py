"""`run.findings`, `run.embeddings` and `run.dataset`."""

import pickle
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from fixing import decided, flawed_folder, patients, scan
from image_files import noise, save
from PIL import Image
from torch.utils.data import DataLoader

import featrace
from featrace import InputError, Run, augment
from featrace.runs.embeddings import HeldEmbeddings
from featrace.runs.folder import claim
from featrace.runs.record import new_run, write_run

FORMAT_1 = Path(__file__).parents[2] / "fixtures/format-1"


@pytest.fixture(scope="module")
def zipped(tmp_path_factory):
    root = flawed_folder(tmp_path_factory.mktemp("zipped") / "photos")
    archive = shutil.make_archive(root, "zip", root)
    return root, Run.load(scan(archive, out=root.parent / "run").path)


def test_findings_are_typed_and_agree_with_the_summary(zipped):
    run = zipped[1]
    findings, frame = run.findings, run.findings.to_frame()
    for name in ("id", "severity", "title", "action", "n_samples"):
        expected = [own[name] for own in run["findings"]]
        assert [getattr(own, name) for own in findings] == frame[name].tolist() == expected
    leak = findings[0]
    assert isinstance(leak, featrace.Finding) and findings[leak.id] is leak
    assert (
        leak.files
        == ("test/dog/leaked.png",)
        == tuple(run.tables["manifest"]["file"][[*leak.rows]])
    )
    assert list(findings[:0].to_frame()) == list(frame)
    with pytest.raises(KeyError, match="Did you mean 'duplicates'"):
        findings["duplicate"]


@pytest.mark.parametrize("name", ["audit", "audit-e6c5fbb"])
def test_a_released_run_has_findings_and_no_embeddings(name):
    run = Run.load(FORMAT_1 / name)
    assert run.findings[0].title == run["findings"][0]["title"] and run.embeddings is None


def test_embeddings_are_in_the_manifests_order_also_once_loaded(tmp_path, monkeypatch):
    generator = np.random.default_rng(0)
    features, numbers = generator.normal(size=(60, 5)).astype(np.float32), generator.permutation(60)
    table = pd.DataFrame({"file": [f"s{n}" for n in numbers], "label": [*"ab"] * 30})
    table["split"] = ["test", "train", "train"] * 20
    monkeypatch.chdir(tmp_path)
    run = scan(table, embeddings=features[numbers], decisions=decided(("s7", "drop")), out="run")
    loaded, stale, copy = Run.load("run"), Run.load("run"), featrace.report("run", out="copy")
    monkeypatch.chdir("copy")
    expected = features[run.tables["manifest"]["file"].str[1:].astype(int)]
    for own in (run, loaded, copy, Run.load(".")):
        assert len(expected) == 59 and np.array_equal(own.embeddings, expected)
    assert isinstance(loaded.embeddings, np.memmap)
    tested = loaded.dataset("test")
    assert np.array_equal(next(iter(DataLoader(tested, 99)))[0], expected[tested.rows])

    with claim(tmp_path / "run", overwrite=True) as folder:
        held = HeldEmbeddings(features[:9])
        write_run(new_run("audit", settings={}, seed=0, findings={}, embeddings=held), folder)
    with pytest.raises(InputError, match="overwritten"):
        _ = stale.embeddings
    Path("embeddings.npy").unlink()
    with pytest.raises(InputError, match=r"embeddings\.npy is missing"):
        _ = featrace.report(".").embeddings


def test_embeddings_are_saved_without_a_copy(tmp_path, monkeypatch):
    monkeypatch.setattr("featrace.runs.embeddings._CHUNK_BYTES", 2**16)
    matrix = np.asfortranarray(np.random.default_rng(0).random((8000, 256), np.float32))
    held = HeldEmbeddings(matrix, np.arange(8000)[::-1])
    run = new_run("audit", settings={}, seed=0, findings={}, embeddings=held)
    with claim(tmp_path, overwrite=False) as folder:
        write_run(run, folder)
        tracemalloc.start()
        write_run(run, folder)
        loaded = Run.load(tmp_path).embeddings
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < matrix.nbytes / 8 and np.array_equal(loaded, matrix[::-1])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_images_come_through_workers_as_fix_writes_them(zipped, tmp_path):
    root, run = zipped
    written = featrace.fix(run, tmp_path / "fixed").samples
    for split in ("train", "val", "test"):
        assert run.dataset(split).files == tuple(
            written["original"][written["split"].str.startswith(split)]
        )
    dataset = run.dataset("train")
    images, labels = map(torch.cat, zip(*DataLoader(dataset, 4, num_workers=2), strict=True))
    expected = np.array([Image.open(root / file) for file in dataset.files]).transpose(0, 3, 1, 2)
    assert images.dtype == torch.float32 and np.allclose(images, expected / 255)
    assert [dataset.classes[k] for k in labels] == [file.split("/")[1] for file in dataset.files]
    # Workers that are spawned get it by pickle.
    assert pickle.loads(pickle.dumps(dataset))[3][0].equal(images[3])
    assert run.dataset("test", size=8)[0][0].shape == (3, 8, 8)
    assert run.dataset("test", transform=lambda image: image.mode)[0] == ("RGB", 0)
    assert sorted(augment.sampler(run, dataset)) == list(range(len(dataset)))
    with pytest.raises(InputError, match="Choose from 'train', 'validation', 'test'"):
        run.dataset("trian")


def test_an_image_that_changed_is_not_trained_on(zipped, tmp_path):
    shutil.copytree(zipped[0], tmp_path / "photos")
    dataset = zipped[1].dataset("test", data=tmp_path / "photos")
    save(tmp_path / "photos" / dataset.files[1], noise(99))
    assert dataset[0][1] == 0
    with pytest.raises(InputError, match="changed since the audit"):
        dataset[1]


def test_a_tables_rows_are_scaled_by_training_alone_and_one_hot():
    table = patients()[["dose", "outcome"]].astype({"dose": float}).assign(ward=[*"xyz"] * 40)
    table.loc[[5, 110], "dose"] = np.nan
    table.loc[100:, "dose"] += 50
    table["split"] = np.repeat(["train", "test"], [100, 20])
    run = scan(table, label_column="outcome")
    doses = table["dose"][[int(file[1:]) for file in run.dataset("train").files]]
    tested = run.dataset("test")
    rows, labels = next(iter(DataLoader(tested, 99)))
    expected = pd.get_dummies(table[100:][["dose", "ward"]], prefix_sep="=", dtype=float)
    expected["dose"] = ((expected["dose"] - doses.mean()) / doses.std(ddof=0)).fillna(0)
    assert np.allclose(rows, expected[list(tested.columns)], atol=1e-4) and rows.shape[1] == 4
    assert labels.tolist() == (table["outcome"][100:] == "well").tolist()


def test_texts_and_their_decisions():
    table = pd.DataFrame({"text": [f"text {n}" for n in range(30)], "label": [*"ab"] * 15})
    run = scan(table[:24], test=table[24:], text_column="text")
    decisions = decided(("test#0", "relabel", "b"), ("test#1", "drop"))
    texts, labels = next(iter(DataLoader(run.dataset("test", decisions=decisions), 3)))
    assert list(texts) == ["text 24", "text 26", "text 27"] and labels.tolist() == [1, 0, 1]
