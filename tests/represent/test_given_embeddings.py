import numpy as np
import pandas as pd
import pytest
import torch
from scenes import scenes, write_folder

import featrace
from featrace import InputError
from featrace.data.images import Reading
from featrace.modalities.given_embeddings import read_embeddings

COUNT = 120
LABELS = np.repeat([0, 1], COUNT // 2)
NOISE = np.random.default_rng(0).normal(size=(COUNT, 6)).round(4)
MATRIX = NOISE + 6 * LABELS[:, None] * np.eye(6)[0]
IDS = [f"{row:04}" for row in range(COUNT)]
SPLITS = np.where(np.arange(COUNT) % 4, "train", "test")


def wide(matrix=MATRIX, **columns):
    return pd.DataFrame(matrix).add_prefix("f").assign(**columns)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Noise, so that only the embeddings can tell the classes apart."""
    return write_folder(tmp_path_factory.mktemp("images"), *scenes([60, 60], size=16, signal=0))


def test_every_form_gives_the_same_rows(tmp_path):
    table = wide(id=IDS, label=LABELS, age=np.linspace(20.5, 80, COUNT))
    table.to_csv(tmp_path / "plain.csv")
    table.to_csv(tmp_path / "german.csv", sep=";", decimal=",", index=False)
    vectors = table[["id", "label", "age"]].assign(embedding=list(MATRIX))
    vectors.to_parquet(tmp_path / "vectors.parquet")
    np.savez(tmp_path / "arrays.npz", features=MATRIX, ids=IDS, label=LABELS, age=table["age"])
    for source in (table, vectors, *tmp_path.iterdir()):
        found = read_embeddings(source)
        np.testing.assert_allclose(found.matrix, MATRIX, atol=1e-6)
        assert found.ids == IDS and list(found.columns) == ["label", "age"]
    np.save(tmp_path / "bare.npy", MATRIX)
    for source in (MATRIX, torch.tensor(MATRIX, requires_grad=True), tmp_path / "bare.npy"):
        np.testing.assert_allclose(read_embeddings(source).matrix, MATRIX, atol=1e-6)


def test_a_column_of_labels_or_splits_is_never_a_feature():
    table = pd.DataFrame(NOISE, columns=list("abcdef")).assign(mood=LABELS, fold=LABELS[::-1])
    found = read_embeddings(table, Reading(label_column="mood", split_column="fold:1=test"))
    assert found.matrix.shape == NOISE.shape
    assert featrace.audit(embeddings=wide(NOISE, dx=LABELS))["validation_accuracy"] < 0.7


def test_without_images_the_files_own_labels_and_splits_are_honoured(cli, tmp_path):
    texts = [f"review number {row}" for row in range(COUNT)]
    wide(text=texts, label=np.where(LABELS, "good", "bad"), split=SPLITS).to_csv("reviews.csv")
    summary = cli("audit", "--embeddings", "reviews.csv", "--json").summary
    assert summary["classes"] == ["bad", "good"] and summary["validation_accuracy"] > 0.95
    predictions = featrace.Run.load("runs/audit").tables["predictions"]
    tested = predictions["file"][predictions["split"] == "test"]
    assert set(tested) == {f"#{row}" for row in np.flatnonzero(SPLITS == "test")}
    assert (tmp_path / "runs/audit/report.html").exists()


def test_a_table_of_sounds_labels_bare_rows(tmp_path):
    table = pd.DataFrame({"file": [f"{name}.wav" for name in IDS], "label": LABELS})
    table.to_csv(tmp_path / "sounds.csv", index=False)
    run = featrace.audit(tmp_path / "sounds.csv", embeddings=MATRIX)
    assert run["validation_accuracy"] > 0.95
    assert set(run.tables["predictions"]["file"]) <= set(table["file"])


def test_with_images_rows_are_matched_by_name_or_else_in_a_stated_order(folder):
    order = np.random.default_rng(1).permutation(COUNT)
    named = wide(file=[f"/elsewhere/{'ab'[k]}/{i}.png" for k, i in zip(LABELS, IDS, strict=True)])
    by_name = featrace.audit(folder, embeddings=named.iloc[order])
    in_order = featrace.audit(folder, embeddings=MATRIX)
    assert by_name["validation_accuracy"] == in_order["validation_accuracy"] > 0.95
    assert any("a/0000.png" in note and "order" in note for note in in_order["notes"])


def test_the_wrong_length_is_refused_with_both_numbers(folder):
    with pytest.raises(InputError, match="119 rows, but there are 120"):
        featrace.audit(folder, embeddings=MATRIX[1:])
    with pytest.raises(InputError, match=r"no row for 1 sample \('a/0000.png'\)"):
        featrace.audit(folder, embeddings=wide(file=IDS).iloc[1:])
    with pytest.raises(InputError, match=r"119 rows, but the labels have the shape \(120,\)"):
        featrace.audit(labels=LABELS, embeddings=MATRIX[1:])


def test_a_refusal_leaves_an_earlier_run_whole(cli, tmp_path):
    np.savez("good.npz", embeddings=MATRIX, labels=LABELS)
    np.savez("short.npz", embeddings=MATRIX, labels=LABELS[1:])
    first = cli("audit", "--embeddings", "good.npz", "--json").summary
    result = cli("audit", "--embeddings", "short.npz", "--overwrite")
    assert result.exit_code == 2 and "'labels' has the shape (119,)" in result.stderr
    assert featrace.Run.load("runs/audit")["validation_accuracy"] == first["validation_accuracy"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"embeddings": np.where(np.eye(COUNT, 6, -4), np.nan, MATRIX)}, "embedding 5 of 120"),
        ({"embeddings": [[1.0], [1.0, 2.0]]}, "not numbers of one length"),
        ({"embeddings": MATRIX[:, 0]}, r"shape \(120,\)"),
        ({"embeddings": np.ones((COUNT, 3))}, "all the same|too few different"),
        ({"embeddings": MATRIX, "labels": None}, "needs a label for each"),
        ({"embeddings": MATRIX, "epochs": 2}, "needs images"),
        ({"embeddings": MATRIX, "backbone": "owner/name"}, "Leave out --backbone"),
    ],
)
def test_what_cannot_be_used_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        featrace.audit(**{"labels": LABELS} | options)
