import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scenes import read, scenes, write_folder

import featrace
from featrace.data.metadata import with_table
from featrace.errors import InputError

N = 400
LABELS = np.arange(N) % 2


def features(seed=0):
    return np.random.default_rng(seed).normal(size=(N, 8)) + LABELS[:, None] * np.eye(8)[0]


def tied(agreement, seed=0):
    against = np.random.default_rng(seed).random(N) > agreement
    return np.array(["north", "south"])[LABELS ^ against]


def scan(metadata, **options):
    options = {"scan_only": True, "embeddings": features()} | options
    return featrace.audit(labels=LABELS, metadata=metadata, **options)


def kinds(run):
    return [(finding["kind"], finding["severity"]) for finding in run["findings"]]


def test_a_tied_column_is_a_shortcut_and_the_others_are_not():
    generator = np.random.default_rng(1)
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(generator.integers(300, size=N), "D")
    columns = {"site": tied(0.9), "camera": tied(0.5, 2), "date": days.strftime("%Y-%m-%d")}
    run = scan(columns | {"row": np.argsort(np.argsort(LABELS)), "age": generator.normal(size=N)})
    (cue,) = run["cues"]
    assert (cue["source"], cue["flagged"], cue["columns"]) == ("metadata", True, ["site"])
    assert kinds(run) == [("shortcut", "high")]
    table = run.tables["metadata"]
    assert set(table["column"][table["tied"]]) == {"site"} and "camera" in set(table["column"])


@pytest.mark.parametrize("column", ["date", "exposure"])
def test_dates_and_numbers_are_tested_in_ranges(column):
    values = np.random.default_rng(0).uniform(0, 200, N) + 150 * LABELS
    if column == "date":
        values = (pd.Timestamp("2023-01-01") + pd.to_timedelta(values, "D")).strftime("%d %b %Y")
    (cue,) = scan({column: values})["cues"]
    assert cue["flagged"] and cue["name"].startswith(column) and " to " in cue["name"]


def test_unrelated_columns_are_rarely_tied():
    generator = np.random.default_rng(0)
    columns = {f"c{k}": generator.integers(2 + k % 30, size=N).astype(str) for k in range(100)}
    assert not scan(columns)["cues"]


def test_a_class_from_its_own_site_is_confounded_and_the_estimate_starts_at_chance():
    run = scan({"hospital": tied(1)}, embeddings=features() + 2 * LABELS[:, None], scan_only=False)
    assert kinds(run)[0] == ("confounded", "high") and ("shortcut", "high") not in kinds(run)
    assert run["validation_accuracy"] > 0.95 and run["estimated_clean_accuracy"][0] == 0.5


def test_groups_that_match_the_label_are_a_finding_but_finer_ones_are_not():
    assert kinds(scan(None, groups=tied(1))) == [("confounded", "medium")]
    assert (
        kinds(scan(None, groups=[f"{y} {s}" for y, s in zip(LABELS, tied(0.6), strict=True)])) == []
    )


def test_groups_name_columns(cli, tmp_path):
    np.save(tmp_path / "x.npy", features())
    table = pd.DataFrame({"id": range(N), "label": LABELS, "site": tied(0.8)})
    table.to_csv(tmp_path / "t.csv", index=False)
    run = featrace.audit("t.csv", embeddings="x.npy", groups="label,site", remedies=["none"])
    assert {g["name"] for g in run["groups"]} == {"0, north", "0, south", "1, north", "1, south"}
    result = cli("audit", "t.csv", "--embeddings", "x.npy", "--groups", "sight")
    assert result.exit_code == 2 and "Did you mean 'site'" in result.stderr


def test_split_by_takes_away_what_a_patient_gives_away():
    generator = np.random.default_rng(0)
    patient = np.arange(N) % 80
    looks = generator.normal(size=(80, 200))[patient] + 0.7 * generator.normal(size=(N, 200))
    options = {"embeddings": looks, "scan_only": False, "remedies": ["none"]}
    assert scan({"farm": patient}, **options)["validation_accuracy"] > 0.85
    assert scan({"farm": patient}, split_by="Farm", **options)["validation_accuracy"] < 0.7


def test_a_table_is_joined_by_file_and_a_mark_is_linked_to_its_column(tmp_path):
    pixels, labels = scenes([150, 150])
    marked = np.random.default_rng(0).random(300) < np.where(labels, 0.6, 0)
    pixels[marked, :, 2:7, 2:7] = np.reshape([255, 0, 255], (3, 1, 1))
    root = write_folder(tmp_path / "images", pixels, labels)
    names = [f"{index:04}" for index in range(300)]
    columns = {"scan": names, "scanner": np.where(marked, "old", "new"), "sex": tied(0.5)[:300]}
    pd.DataFrame(columns)[::-1][:-3].to_csv(tmp_path / "more.csv", index=False)
    run = featrace.audit(root, metadata=tmp_path / "more.csv", scan_only=True)
    flagged = {cue["source"]: cue["columns"] for cue in run["cues"] if cue["flagged"]}
    assert flagged == {"pixels": ["scanner"], "metadata": ["scanner"]}
    assert len(run["findings"]) == 1
    assert any("no row for 3 training samples" in note for note in run["notes"])


@pytest.mark.parametrize("options", [{}, {"classes": [0, 2]}, {"test": scenes([2, 2, 2])}])
def test_columns_without_files_follow_the_rows_of_an_array(options):
    dataset = read(scenes([4, 4, 4]), **options)[0]
    rows = dataset.rows_of("train")
    joined = with_table(dataset, {"site": np.arange(12)})[0].metadata["site"]
    assert [f"#{value:.0f}" for value in joined[rows]] == list(dataset.ids_of(rows))
    assert joined.drop(rows).isna().all()


def test_sub_folders_are_a_column(tmp_path):
    pixels, labels = scenes([100, 100])
    for index, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        path = tmp_path / "set" / "ab"[label] / ("day", "night")[label ^ (index % 10 == 0)]
        path.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.transpose(1, 2, 0)).save(path / f"{index}.png")
    run = featrace.audit(tmp_path / "set", scan_only=True, labels_from="folders")
    assert [cue["source"] for cue in run["cues"] if cue["flagged"]] == ["metadata"]


def test_files_of_another_size_and_format_are_one_finding(tmp_path):
    pixels, labels = scenes([60, 60])
    root = write_folder(tmp_path / "set", pixels, labels)
    for file in list((root / "b").iterdir()):
        Image.open(file).resize((48, 40)).save(file.with_suffix(".jpg"), quality=40)
        file.unlink()
    run = featrace.audit(root, scan_only=True)
    assert kinds(run) == [("confounded", "high")]


@pytest.mark.parametrize(
    ("metadata", "options", "message"),
    [
        (None, {"split_by": "patient"}, "no columns besides the label"),
        ({"site": tied(0.8)}, {"split_by": "site"}, "into 2 parts"),
        ({"site": tied(0.8)}, {"split_by": "sites"}, "Did you mean 'site'"),
        ({"site": tied(0.8)[:9]}, {}, "Add a column 'file'"),
        ({"label": LABELS}, {}, "no column but the files"),
        ({"file": [0, 0], "site": ["a", "b"]}, {}, "two different rows"),
        ("absent.csv", {}, "no file absent.csv"),
        (7, {}, "Give a table's path"),
    ],
)
def test_what_cannot_be_used_is_refused(metadata, options, message):
    with pytest.raises(InputError, match=message):
        scan(metadata, **options)


def test_a_small_class_of_its_own_size_is_confounded_though_the_other_sizes_vary(tmp_path):
    generator = np.random.default_rng(0)
    for name, count in (("a", 170), ("b", 40), ("c", 30)):
        (tmp_path / name).mkdir()
        for index in range(count):
            cut = 0 if index % (12 if name == "a" else 2) else generator.integers(1, 9)
            shape = (60, 60, 3) if name == "c" else (24, 24 - cut, 3)
            pixels = generator.integers(0, 256, shape, np.uint8)
            Image.fromarray(pixels).save(tmp_path / name / f"{index}.png")
    finding = featrace.audit(tmp_path, scan_only=True)["findings"][0]
    assert finding["kind"] == "confounded" and "“c”" in finding["title"]


@pytest.mark.parametrize("n_kinds", [1, 12])
def test_wrong_labels_do_not_make_a_shortcut_of_a_column_that_restates_the_class(n_kinds):
    names = np.array(["cat", "dog"])
    true = names[np.where(np.arange(N) % 11, LABELS, 1 - LABELS)]
    column = true if n_kinds == 1 else [f"{y}-{row // 2 % n_kinds}" for row, y in enumerate(true)]
    run = featrace.audit(
        labels=names[LABELS], embeddings=features(), metadata={"kind": column}, scan_only=True
    )
    assert [cue["looks"] for cue in run["cues"]] == ["undetermined"]
    assert "shortcut" not in dict(kinds(run))


def test_a_column_that_shares_the_classes_codes_is_still_a_shortcut():
    assert (
        kinds(scan({"place": np.where(np.arange(N) % 11, LABELS, 1 - LABELS)}))[0][0] == "shortcut"
    )
