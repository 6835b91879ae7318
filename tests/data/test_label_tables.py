"""Tables that label or divide images."""

import json

import pandas as pd
import pytest
from image_files import fill, labelled, offered, put, read, refusal, told, write

from featrace import InputError
from featrace.data.images import Reading, read_images, read_labels

FILES = [f"photo_{index}.png" for index in range(6)]


def table(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


@pytest.fixture
def root(tmp_path):
    return put(tmp_path, *(f"images/{file}" for file in FILES))


def classes_of(images):
    return list(labelled(images).values())


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("split", [0, 0, 1, 1, 2, 2]),
        ("partition", ["Train", "Train", "valid", "valid", "TEST", "TEST"]),
        ("Usage", ["Training", "Training", "dev", "dev", "PublicTest", "PrivateTest"]),
        ("anything", ["train", "train", "val", "val", "test", "test"]),
    ],
)
def test_a_column_of_splits_is_honoured(root, name, values):
    table(root / "t.csv", file=FILES, y=list("ababba"), place=[0, 1] * 3, **{name: values})
    for source in (read(root), read(root / "t.csv")):
        parts = (source.train, source.validation, source.test)
        assert [classes_of(part) for part in parts] == [["a", "b"], ["a", "b"], ["b", "a"]]
        assert source.test.metadata.to_dict("list") == {"place": [0, 1]}
        assert repr(name) in source.layout
    assert len(read(root, split_column="none").train) == 6


def test_splits_whose_meaning_must_be_told(root):
    table(root / "t.csv", file=FILES, label=list("ababab"), split=[1, 1, 1, 1, 0, 0])
    assert "--split-column 'split:0=test'" in refusal(root)
    source = read(root, split_column="split:0=test")
    assert (len(source.train), len(source.test)) == (4, 2)
    assert "'7=test'" in refusal(root, split_column="split:7=test")
    assert "'splt'" in refusal(root, split_column="splt")
    table(root / "t.csv", file=FILES, label=list("ababab"), is_valid=[False] * 4 + [True] * 2)
    assert len(read(root).validation) == 2


def test_a_table_of_splits_alone_gives_no_classes(root):
    table(root / "list_eval_partition.csv", image_id=FILES, partition=[0, 0, 1, 1, 2, 2])
    assert "no column of labels" in refusal(root)
    hats = [1, -1, 1, -1, -1, 1]
    table(root / "list_attr.csv", image_id=FILES, Hat=hats, Glasses=[1, 1, -1, -1, 1, 1])
    assert "list_attr.csv is multi-label" in refusal(root)
    for path in (root, root / "list_attr.csv"):
        source = read(path, label_column="hat")
        assert (classes_of(source.train), classes_of(source.test)) == (["1", "-1"], ["-1", "1"])
        assert list(source.train.metadata) == ["Glasses"]
    assert classes_of(read(root, one_label="Hat").train) == ["Hat", "not Hat"]


def test_a_table_of_splits_divides_class_folders(tmp_path):
    fill(tmp_path, "a", "b")
    files = ["a/0.png", "a/1.png", "b/0.png", "b/1.png"]
    table(tmp_path / "splits.csv", file=files, split=["train", "test"] * 2)
    assert labelled(read(tmp_path).test) == {"a/1.png": "a", "b/1.png": "b"}


def test_names_that_recur_in_each_split_go_by_the_rows_split(tmp_path):
    fill(tmp_path, "train", "test")
    splits = ["train", "train", "test", "test"]
    table(tmp_path / "t.csv", file=["0.png", "1.png"] * 2, label=list("abba"), split=splits)
    assert labelled(read(tmp_path).test) == {"test/0.png": "b", "test/1.png": "a"}


def test_one_hot_columns(root):
    table(root / "train.csv", id=FILES, rust=[1, 0, 0] * 2, ok=[0, 1, 0] * 2, scab=[0, 0, 1.0] * 2)
    assert classes_of(read(root).train) == ["rust", "ok", "scab"] * 2
    table(root / "train.csv", id=FILES, rust=[1, 0] * 3, ok=[0, 1] * 3, outdoors=[1, 1, 0] * 2)
    assert "--label-column" in refusal(root)
    train = read(root, label_column="rust,ok").train
    assert (classes_of(train), list(train.metadata)) == (["rust", "ok"] * 3, ["outdoors"])


def test_one_hot_cells_as_spreadsheets_write_them(tmp_path):
    files = [f"{index:02d}.png" for index in range(12)]
    rust, ok = ["1.00E+00", "0,0"] * 6, ["FALSE", "TRUE"] * 6
    rust[1] = "#N/A"
    table(put(tmp_path, *files) / "t.csv", file=files, rust=rust, ok=ok)
    assert classes_of(read(tmp_path).train) == ["rust", "ok"] * 6


def test_download_batches_beside_a_table(tmp_path):
    put(tmp_path, *(f"images_part_{index // 3}/{file}" for index, file in enumerate(FILES)))
    ids = [file.removesuffix(".png") for file in FILES]
    columns = {"lesion_id": list("uuvvww"), "image_id": ids, "age": [50, None, 7, 7, 9, 9]}
    table(tmp_path / "t.csv", dx=["nv", "mel"] * 3, **columns)
    train = read(tmp_path).train
    assert classes_of(train) == ["nv", "mel"] * 3
    assert list(train.metadata) == ["folder", "lesion_id", "age"]
    assert train.metadata["age"].isna().tolist() == [False, True, False, False, False, False]
    table(tmp_path / "t.csv", kind=["nv", "mel"] * 3, **columns)
    assert "t.csv" in refusal(tmp_path) and "--label-column" in refusal(tmp_path)
    assert classes_of(read(tmp_path, label_column="Kind").train) == ["nv", "mel"] * 3
    assert "Did you mean 'kind'" in refusal(tmp_path, label_column="knd")


def test_folders_and_a_table_that_both_give_classes(tmp_path):
    files = [f"{folder}/{index}.png" for folder in ("gull", "tern", "wren") for index in (0, 1)]
    put(tmp_path, *files)
    table(tmp_path / "t.csv", file=files, label=[5, 5, 3, 3, 4, 4])
    source = read(tmp_path)
    assert source.train.classes == ("gull", "tern", "wren") and told(source, "Passed over", "t.csv")
    table(tmp_path / "t.csv", file=files, label=["sea"] * 4 + ["land"] * 2)
    assert offered(tmp_path) == [{"pattern": "{label}/*"}, {"labels_from": "t.csv"}]
    assert read(tmp_path, labels_from="t.csv").train.classes == ("land", "sea")
    assert len(read(tmp_path, labels_from="folders").train.classes) == 3
    (tmp_path / "t.csv").rename(tmp_path / "metadata.csv")
    assert read(tmp_path).train.classes == ("land", "sea")


def test_numbered_folders_beside_a_table_of_other_classes(tmp_path):
    files = [f"patient_{index // 2}/{file}" for index, file in enumerate(FILES)]
    table(put(tmp_path, *files) / "t.csv", file=files, label=["ill"] * 4 + ["well"] * 2)
    assert offered(tmp_path) == [{"pattern": "{label}/*"}, {"labels_from": "t.csv"}]


def test_a_table_of_groups_is_no_rival_to_one_of_labels(root):
    table(root / "t.csv", picture=FILES, kind=list("ababab"))
    table(root / "groups.csv", file=FILES, group=list("uuuvvv"))
    assert classes_of(read(root).train) == list("ababab")


def test_a_table_that_is_passed_over_is_always_named(tmp_path):
    fill(tmp_path, "a", "b")
    table(tmp_path / "results.csv", epoch=[0, 1], loss=[0.5, 0.25])
    table(tmp_path / "groups.csv", file=["a/0.png", "b/0.png"], group=["x", "y"])
    (tmp_path / "broken.csv").write_bytes(b"")
    source = read(tmp_path)
    assert all(told(source, name) for name in ("results.csv", "groups.csv", "broken.csv"))
    assert source.train.metadata is None


def test_tables_that_disagree(root):
    table(root / "old.csv", file=FILES, label=list("ababab"))
    table(root / "new.csv", file=FILES, label=list("bbabab"))
    assert "--labels-from" in refusal(root)
    assert classes_of(read(root, labels_from=root / "new.csv").train) == list("bbabab")


@pytest.mark.parametrize("both", ["cat|dog", "cat;dog", "cat, dog", "cat dog"])
def test_several_labels_in_a_cell(root, both):
    table(root / "t.csv", file=FILES, label=["cat", "dog", both] * 2)
    assert "multi-label" in refusal(root) and "--one-label 'cat'" in refusal(root)
    assert classes_of(read(root, one_label="dog").train) == ["not dog", "dog", "dog"] * 2


def test_lists_of_labels_and_a_row_for_each_label(root):
    tags = [["cat"], [], ["cat", "dog"]] * 2
    rows = [{"file_name": f, "labels": t} for f, t in zip(FILES, tags, strict=True)]
    write(root / "metadata.jsonl", *map(json.dumps, rows))
    assert "multi-label" in refusal(root)
    assert classes_of(read(root, one_label="cat").train) == ["cat", "not cat", "cat"] * 2
    path = table(root / "t.csv", file=[*FILES[:2], FILES[0]], label=["cat", "dog", "dog"])
    assert "--one-label" in refusal(path)
    assert classes_of(read(path, one_label="cat").train) == ["cat", "not cat"]


@pytest.mark.parametrize(
    "names",
    [
        ["tench, Tinca tinca", "hot dog", "dog", "Tomato, healthy", "Potato, healthy", "dog"],
        ["Animal|Cat", "Animal|Dog", "Plant|Fern"] * 2,
    ],
)
def test_a_class_may_have_separators_in_its_name(root, names):
    assert classes_of(read(table(root / "t.csv", file=FILES, label=names)).train) == names


@pytest.mark.parametrize("placeholder", [-1, 0, ""])
def test_placeholders_are_not_scored(root, placeholder):
    table(root / "train.csv", id=FILES[:4], label=[0, 1] * 2)
    table(root / "test.csv", id=FILES[4:], label=[placeholder] * 2)
    table(root / "sample_submission.csv", id=FILES[4:], label=[1, 0])
    source = read(root)
    assert (len(source.train), source.test, source.skipped) == (4, None, ())
    assert told(source, "test split was left out") and told(source, "sample_submission.csv")


def test_an_empty_column_of_labels_is_named(root):
    path = table(root / "t.csv", file=FILES, label=[""] * 6)
    assert all("'label' is empty" in refusal(source) for source in (root, path))


def test_the_column_of_files_is_known_by_its_cells(tmp_path):
    put(tmp_path, "001.png", "002.png", "003.png")
    table(tmp_path / "t.csv", id=[3, 2, 1], Bild=["001.png", "002.png", "003.png"], y=list("aab"))
    assert classes_of(read(tmp_path).train) == list("aab")
    assert classes_of(read(tmp_path, file_column="id").train) == list("baa")
    table(tmp_path / "t.csv", left=["001.png", "002.png"], right=["002.png", "003.png"], y=[0, 1])
    assert "--file-column" in refusal(tmp_path)


def test_a_table_may_name_files_outside_its_folder(root):
    files = [f"../images/{FILES[0]}", str(root / "images" / FILES[1])]
    assert len(read(table(root / "meta/t.csv", file=files, label=[0, 1])).train) == 2


def test_a_second_spelling_of_the_label_is_no_metadata_but_a_confounder_is(root):
    names, sites = ["cat", "dog"] * 3, ["north", "south"] * 3
    table(root / "t.csv", file=FILES, label=[0, 1] * 3, label_name=names, site=sites)
    assert read(root).train.metadata.to_dict("list") == {"site": sites}


def test_a_test_set_need_not_share_the_layout(root, tmp_path_factory):
    table(root / "t.csv", file=FILES, kind=list("ababab"), site=list("uuuvvv"))
    test = fill(tmp_path_factory.mktemp("other"), "b")
    source = read_images(root, test=test, reading=Reading(label_column="kind"))
    assert source.test.labels.tolist() == [1, 1]
    assert source.test.metadata.to_dict("list") == {"site": ["", ""]}


def test_labels_without_images(tmp_path):
    columns = {
        "id": ["007", "b", "c", "d", "e"],
        "label": ["yes", "", "no", "yes", "no"],
        "split": ["train", "train", "train", "test", "test"],
        "length": [3, 4, 5, 6, 7],
    }
    for source in (table(tmp_path / "t.csv", **columns), pd.DataFrame(columns)):
        rows = read_labels(source)
        assert (rows.ids, rows.rows.tolist()) == (("007", "c", "d", "e"), [0, 2, 3, 4])
        assert (rows.classes, rows.labels.tolist()) == (("no", "yes"), [1, 0, 1, 0])
        assert rows.splits.tolist() == ["train", "train", "test", "test"]
        assert rows.metadata.to_dict("list") == {"length": [3, 5, 6, 7]}
    texts = pd.DataFrame({"text": ["good", "bad", "fine"], "mood": [1, 0, 1]})
    assert read_labels(texts).ids == ("#0", "#1", "#2")
    with pytest.raises(InputError, match="repeats 'a'"):
        read_labels(pd.DataFrame({"id": ["a", "a"], "label": [0, 1]}))


@pytest.mark.parametrize(
    ("table", "content", "cause"),
    [("labels.csv", "file,label", "no rows"), ("metadata.jsonl", '{"file": 1,}', "not valid JSON")],
)
def test_a_broken_table_beside_one_folder_is_named(tmp_path, table, content, cause):
    write(fill(tmp_path, "img") / table, content)
    message = refusal(tmp_path)
    assert table in message and cause in message


def test_a_list_of_partitions_without_a_header_divides_the_images(tmp_path):
    put(tmp_path / "faces", *FILES)
    write(tmp_path / "labels.csv", "file,label", *(f"{f},{n % 2}" for n, f in enumerate(FILES)))
    write(tmp_path / "list_eval_partition.txt", *(f"{f} {n // 2}" for n, f in enumerate(FILES)))
    source = read(tmp_path)
    assert [part.files for part in (source.train, source.validation, source.test)] == [
        tuple(f"faces/{file}" for file in FILES[start : start + 2]) for start in (0, 2, 4)
    ]


def test_lists_of_several_folds_are_not_joined(tmp_path):
    fill(tmp_path, "a", "b")
    for fold in (0, 1):
        write(tmp_path / f"test{fold}.txt", f"a/{fold}.png", f"b/{fold}.png")
        write(tmp_path / f"train{fold}.txt", f"a/{1 - fold}.png", f"b/{1 - fold}.png")
    pooled = read(tmp_path)
    assert len(pooled.train) == 4 and told(pooled, "folds", "--exclude")
    assert read(tmp_path, exclude=["*1.txt"]).test.files == ("a/0.png", "b/0.png")


def test_patients_folders_yield_to_the_tables_of_each_split(tmp_path):
    for split, patients in (("train", range(6)), ("valid", range(6, 12))):
        files = {number: f"{split}/patient{number}/study1/view.png" for number in patients}
        put(tmp_path, *files.values())
        rows = (f"{file},{number % 2},{number % 3 // 2}" for number, file in files.items())
        write(tmp_path / f"{split}.csv", "Path,Edema,Mass", *rows)
    assert "--label-column 'Edema'" in refusal(tmp_path)
    source = read(tmp_path, one_label="Edema")
    assert source.train.classes == ("Edema", "not Edema") and len(source.validation) == 6
