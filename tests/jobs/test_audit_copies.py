import numpy as np
import pandas as pd
from scenes import scenes, write_folder

import featrace


def by_kind(run, kind):
    return [finding for finding in run["findings"] if finding["kind"] == kind]


def test_copies_across_splits_and_labels_are_listed_and_shown(tmp_path):
    pixels, labels = scenes([40, 40], size=48)
    train, test = np.r_[0:30, 40:70], np.r_[30:40, 70:80]
    pixels[test[:6]] = pixels[:6, :, :, ::-1]
    pixels[41], pixels[21] = pixels[10], pixels[20] // 2 + 40
    write_folder(tmp_path / "set/train", pixels[train], labels[train])
    write_folder(tmp_path / "set/test", pixels[test], labels[test])
    run = featrace.audit(tmp_path / "set", scan_only=True, out=tmp_path / "run")

    table = pd.read_csv(tmp_path / "run/duplicates.csv", encoding="utf-8-sig").set_index("file")
    assert table["cluster"].nunique() == 8 and len(table) == 16
    assert table.index[table["leaked"]].tolist() == [f"test/a/{n:04}.png" for n in range(6)]
    assert table.index[table["conflict"]].tolist() == ["train/a/0010.png", "train/b/0031.png"]
    assert table.loc["train/a/0021.png", ["match", "like"]].tolist() == [
        "edited",
        "train/a/0020.png",
    ]
    (leak,) = by_kind(run, "leak")
    assert leak["severity"] == "high" and leak["title"].startswith("6 of 20 test images")
    assert {f["step"] for f in by_kind(run, "duplicates")} == {"relabel", "split again"}
    shown = run.tables["galleries"].query("section == @leak['id']")
    assert len(shown) == 6 and (shown["partner"] >= 0).all()


def test_a_leak_is_priced_with_and_without_its_copies():
    generator = np.random.default_rng(0)
    features, labels = generator.normal(size=(400, 300)), np.arange(400) % 2
    features[:, 0] += 3 * labels
    features[300:] = features[:100] + 0.05 * generator.normal(size=(100, 300))
    table = pd.DataFrame({"id": range(400), "label": labels})
    table["split"] = np.repeat(["train", "test"], 200)
    run = featrace.audit(table, embeddings=features, remedies=["none"])
    (leak,) = run["leaks"]
    answers = run.tables["predictions"].query("split == 'test'")
    right = (answers["label"] == answers["predicted"]).to_numpy()
    assert (leak["split"], leak["n_leaked"], leak["n"]) == ("test", 100, 200)
    assert np.allclose(
        [leak["accuracy"], leak["accuracy_without"]], [right.mean(), right[:100].mean()]
    )
    assert leak["accuracy"] > leak["accuracy_without"] + 0.05


def test_copies_stay_on_one_side_of_the_audits_own_split():
    pixels, labels = scenes([30, 30], size=32, signal=0)
    pixels = np.concatenate([pixels, pixels[..., ::-1], pixels[:, :, ::-1]])
    run = featrace.audit(pixels, np.tile(labels, 3), epochs=1, remedies=["none"])
    trained = pd.Series([int(name[1:]) % 60 for name in run.tables["samples"]["id"]])
    assert (trained.value_counts() == 3).all() and trained.nunique() == 48


def test_patients_on_both_sides_are_a_leak():
    labels = np.arange(240) % 2
    features = np.random.default_rng(0).normal(size=(240, 8)) + labels[:, None]
    table = pd.DataFrame({"id": range(240), "label": labels, "patient_id": np.arange(240) // 4})
    options = {"embeddings": features, "scan_only": True}
    assert not by_kind(featrace.audit(table, **options), "leak")
    table["split"] = np.where(np.arange(240) < 202, "train", "test")
    (leak,) = featrace.audit(table, split_by="patient_id", **options)["leaks"]
    assert (leak["column"], leak["n_leaked"]) == ("patient_id", 2)
    run = featrace.audit(table.drop(columns="split"), embeddings=features, remedies=["none"])
    assert not by_kind(run, "leak") and "'patient_id' stay on one side" in " ".join(run["notes"])
