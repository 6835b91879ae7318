"""Layouts that the user describes, and the evidence against which a proposal is checked."""

import json

import numpy as np
import pytest
from image_files import fill, labelled, offered, put, read, refusal, told, write
from scipy.io import savemat

from featrace.data.images import Reading, read_images
from featrace.data.images.layouts.pattern import fields_of, literal


@pytest.mark.parametrize(
    ("pattern", "file", "fields"),
    [
        ("{label}/*", "cat/2019/a.jpg", {"label": "cat"}),
        ("./{label}/", "cat/a.jpg", {"label": "cat"}),
        ("{label}/*.png", "cat/a.jpg", None),
        ("**/{label}/*", "x/y/cat/a.jpg", {"label": "cat"}),
        ("*/{label:**}/*", "c/church/indoor/a.jpg", {"label": "church/indoor"}),
        ("{label}.*", "cat.12.jpg", {"label": "cat"}),
        ("{label:*}_*", "sea_lion_1.jpg", {"label": "sea_lion"}),
        ("{Label}\\{patient}_?.jpg", "ill/p7_2.jpg", {"label": "ill", "patient": "p7"}),
        ("{label:!junk|old}/*", "junk/a.jpg", None),
        ("{label:!junk|old}/*", "older/a.jpg", {"label": "older"}),
        ("{split:train}/{label}/*; {split:test}/*", "test/a.jpg", {"split": "test", "label": ""}),
    ],
)
def test_what_a_pattern_takes(pattern, file, fields):
    assert fields_of(pattern, [file]).to_dict("index").get(file) == fields


@pytest.mark.parametrize("name", ["a[1]", "{x}", "a;b", "a|b", "*", "!x", " a", "a]", "^&~"])
def test_any_name_can_be_written_in_a_pattern(name):
    for pattern in (f"{literal(name)}/{{x}}", f"{{y:{literal(name)}}}/{{x}}"):
        assert fields_of(pattern, [f"{name}/1", "other/2"])["x"].tolist() == ["1"]


def test_other_fields_become_metadata_and_the_rest_is_named(tmp_path):
    folders = [f"{s}/{t}/images/{c}" for s in ("train", "val") for t in "xy" for c in "ab"]
    fill(tmp_path / "download", *folders, "train/x/figures", count=1)
    source = read(tmp_path, pattern="{split}/{site}/images/{label}/*")
    assert source.validation.labels.tolist() == [0, 1, 0, 1]
    assert source.train.metadata.to_dict("list") == {"site": list("xxyy")}
    assert told(source, "Left out", "figures") and "--pattern 'download/{split}/" in source.layout
    by_site = read(tmp_path, pattern="*/{site}/images/{label}/*", split_column="site:y=test")
    assert all("/y/" in file for file in by_site.test.files) and len(by_site.test) == 4


def test_a_pattern_without_a_label_takes_it_from_a_table(tmp_path):
    files = [f"{site}/{site}{index}.png" for site in ("north", "south") for index in (0, 1)]
    write(put(tmp_path, *files) / "t.csv", "file,label", *(f"{f},{f[-5]}" for f in files))
    train = read(tmp_path, pattern="{site}/*").train
    assert train.labels.tolist() == [0, 1, 0, 1] and train.metadata["site"][2] == "south"


def test_bad_patterns_are_explained(tmp_path):
    put(tmp_path, *(f"{name}_{i}.png" for name in ("sea_lion", "oak") for i in range(3)))
    assert "fits no image" in refusal(tmp_path, pattern="{split}/{label}/*")
    for pattern in ("{label", "{label}_{label}", "{}_*", "{two words}"):
        assert "cannot be read" in refusal(tmp_path, pattern=pattern)
    assert told(read(tmp_path, pattern="{label}_*"), "'sea_lion'", "{label:*}")
    assert "--pattern" in refusal((np.zeros((2, 8, 8)), [0, 1]), pattern="{label}/*")


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        ([f"{d}/images/{c}" for d in ("amazon", "dslr") for c in ("bike", "mug")], ("bike", "mug")),
        (
            ["a/abbey", "a/attic", "b/bar", "b/bakery/shop"],
            ("abbey", "attic", "bakery/shop", "bar"),
        ),
        (["x/1", "x/2", "y/1", "y/2"], ("1", "2")),
        (["x/covid", "x/normal", "y/normal", "y/flu"], ("covid", "flu", "normal")),
        (["train/w/a", "train/x/b", "test/y/a", "test/z/b"], ("a", "b")),
    ],
)
def test_a_deeper_level_needs_a_flag_or_a_list_of_classes(tmp_path, folders, classes):
    fill(tmp_path, *folders)
    right = [f for f in offered(tmp_path) if "**" in f["pattern"] or "{folder}" in f["pattern"]]
    assert classes in [read(tmp_path, **flags).train.classes for flags in right]
    if not classes[0].isdecimal() and "train" not in folders[0]:
        write(tmp_path / "classes.txt", *(f"{k} {name}" for k, name in enumerate(classes)))
        assert read(tmp_path).train.classes == classes


def test_held_out_classes_are_found_below_other_sites(tmp_path):
    source = read(fill(tmp_path, "train/x/a", "train/x/b", "test/y/a", "test/z/b"))
    assert source.train.classes == ("a", "b") and source.test.labels.tolist() == [0, 0, 1, 1]


def test_splits_in_folders_of_their_own(tmp_path):
    source = read(fill(tmp_path, "x/train/a", "x/train/b", "y/test/a", "y/test/b"))
    assert source.train.classes == ("a", "b") and source.test.metadata["folder"][0] == "y"
    assert "outside the splits" in refusal(fill(tmp_path, "c", "d", "e", count=3))


def test_folds_are_never_pooled(tmp_path):
    fill(tmp_path, *(f"fold{k}/{s}/{c}" for k in (1, 2) for s in ("train", "val") for c in "ab"))
    source = read(tmp_path, **offered(tmp_path)[0])
    assert (len(source.train), len(source.validation)) == (4, 4)


def test_a_held_out_folder_of_images_is_labelled_by_its_list(tmp_path):
    put(fill(tmp_path, "train/a/images", "train/b/images"), "val/images/x.png", "val/images/y.png")
    write(tmp_path / "val/val_annotations.txt", "x.png\tb\t0\t9", "y.png\ta\t0\t9")
    assert read(tmp_path).validation.labels.tolist() == [1, 0]


def test_numbered_lines_do_not_label_numbered_images(tmp_path):
    put(tmp_path, *(f"{'ab'[number // 3]}/{number}.png" for number in range(6)))
    write(tmp_path / "label_map.json", '{"0": "a", "1": "b"}')
    write(tmp_path / "log.txt", *(f"{number} {number % 2}" for number in range(6)))
    split = {"train": ["a/0", "a/1", "b/3", "b/4"], "test": ["a/2", "b/5"]}
    write(tmp_path / "parts.json", json.dumps(split))
    assert labelled(read(tmp_path).test) == {"a/2.png": "a", "b/5.png": "b"}


def test_a_list_that_agrees_with_a_deeper_level_settles_it(tmp_path):
    fill(tmp_path, "fruit/apple", "fruit/pear", "milk/oat", "milk/soy")
    assert told(read(tmp_path), "Deeper folders", "--pattern")
    files = sorted(file.relative_to(tmp_path) for file in tmp_path.rglob("*.png"))
    write(tmp_path / "all.txt", *(f"{file} {index // 2}" for index, file in enumerate(files)))
    assert read(tmp_path).train.classes == ("apple", "oat", "pear", "soy")


def test_a_few_other_labels_in_a_table_are_counted(tmp_path):
    fill(tmp_path, "a", "b", count=10)
    rows = [f"{c}/{i}.png,{c if i or c == 'b' else 'b'}" for c in "ab" for i in range(10)]
    write(tmp_path / "labels.csv", "file,label", *rows)
    assert told(read(tmp_path), "labels.csv gives 1 image another label")


def test_untagged_images_are_no_class(tmp_path):
    source = read(fill(tmp_path, "a", "b", "no_label"))
    assert source.train.classes == ("a", "b") and told(source, "Left out 'no_label'")


FILES = ["my photos/one 1.png", "my photos/two 2.png", "my photos/three 3.png"]
LABELS = ["Falcon 900", "737", "Falcon 900"]


@pytest.mark.parametrize(
    ("line", "head"),
    [
        ("{file} {number}", []),
        ("{number}  {file}", ["# label, file", "#"]),
        ("{file}\t{label}", []),
        ("{label},{file}", []),
        ("{row} {file} {number}", ["id path label"]),
        ("{file} {number}", ["3", "label"]),
    ],
)
def test_lists_with_the_file_in_any_column(tmp_path, line, head):
    rows = zip(FILES, LABELS, (0, 1, 0), strict=True)
    lines = [line.format(row=7 + i, file=f, label=c, number=n) for i, (f, c, n) in enumerate(rows)]
    found = labelled(read(write(put(tmp_path, *FILES) / "all.txt", *head, *lines)).train)
    assert found == dict(zip(FILES, LABELS if "label" in line else "010", strict=True))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_list_whose_labels_hold_spaces(tmp_path, encoding):
    put(tmp_path, "images/0071.png", "images/0072.png", "images/0073.png")
    lines = "0071 Cessna 172\r\n0072 Café\r\n\r\n0073 Falcon 900 EX\r\n"
    (tmp_path / "variants.txt").write_bytes(lines.encode(encoding))
    assert read(tmp_path).train.classes == ("Café", "Cessna 172", "Falcon 900 EX")


def test_tables_that_go_by_the_ids_of_another(tmp_path):
    files = [f"{name}/{name}_{index}.png" for name in ("gull", "jay") for index in range(3)]
    put(tmp_path / "images", *files)
    write(tmp_path / "images.txt", *(f"{n + 1} {file}" for n, file in enumerate(files)))
    write(tmp_path / "image_class_labels.txt", *(f"{n + 1} {n // 3 + 1}" for n in range(6)))
    write(tmp_path / "train_test_split.txt", *(f"{n + 1} {int(n % 3 > 0)}" for n in range(6)))
    assert offered(tmp_path)[0] == {"split_column": "split:0=test"}
    test = read(tmp_path, split_column="split:0=test").test
    assert labelled(test) == {"images/gull/gull_0.png": "gull", "images/jay/jay_0.png": "jay"}


def test_a_table_may_label_whole_folders(tmp_path):
    fill(tmp_path, *(f"scans/p{number}" for number in range(4)))
    write(tmp_path / "t.csv", "patient,diagnosis,age", *(f"p{n},{n % 2},{n}0" for n in range(4)))
    train = read(tmp_path, **offered(tmp_path)[1]).train
    assert train.labels.tolist() == [0, 0, 1, 1] * 2
    assert train.metadata["age"].tolist() == [0, 0, 10, 10, 20, 20, 30, 30]


def test_numbers_in_a_list_take_the_names_that_another_list_shows(tmp_path):
    put(fill(tmp_path, "train/n1", "train/n2"), "val/x.png", "val/y.png")
    write(tmp_path / "meta/train.txt", *(f"n{k}/{i}.png {2 - k}" for k in (1, 2) for i in (0, 1)))
    write(tmp_path / "meta/val.txt", "x.png 0", "y.png 1")
    assert labelled(read(tmp_path).validation) == {"val/x.png": "n2", "val/y.png": "n1"}


def test_splits_saved_for_matlab(tmp_path):
    fill(tmp_path, "Images/pug", "Images/collie", count=3)
    for split, numbers in (("train", (0, 1)), ("test", (2,))):
        files = [[f"{breed}/{n}.png"] for breed in ("pug", "collie") for n in numbers]
        labels = [[1 + file.startswith("c")] for (file,) in files]
        savemat(
            tmp_path / f"{split}_list.mat", {"file_list": np.array(files, object), "labels": labels}
        )
    assert read(tmp_path).test.files == ("Images/collie/2.png", "Images/pug/2.png")


@pytest.mark.parametrize("name", ["annotations.xml", "setid.mat", "splits.pkl", "meta/folds.json"])
def test_a_file_that_is_not_understood_is_named(tmp_path, name):
    write(fill(tmp_path, "images") / name, "[1]")
    assert name in refusal(tmp_path)
    write(fill(tmp_path / "other", "a", "b") / name, "[1]")
    assert told(read(tmp_path / "other"), name)


@pytest.mark.parametrize("form", ["/data/upload/3/0a1b2c3d-{}", "/data/local-files/?d=my%20set/{}"])
def test_label_studio(tmp_path, form):
    put(tmp_path, "my set/x.png", "my set/y.png")
    tasks = [
        {
            "data": {"image": form.format(file)},
            "annotations": [
                {"result": [{"type": "choices", "from_name": "choice", "value": {"choices": [c]}}]}
            ],
        }
        for file, c in (("x.png", "Dog"), ("y.png", "Cat"))
    ]
    write(tmp_path / "export.json", json.dumps(tasks))
    assert labelled(read(tmp_path).train) == {"my set/x.png": "Dog", "my set/y.png": "Cat"}


def test_minus_one_and_blanks(tmp_path):
    files = [f"p{index}.png" for index in range(4)]
    rows = zip(files, ("0", "1", "-1", "1"), ("1.0", "", "-1.0", "0.0"), strict=True)
    write(put(tmp_path, *files) / "t.csv", "file,label,Edema", *map(",".join, rows))
    source = read(tmp_path)
    assert source.train.classes == ("0", "1") and told(source, "-1", "--classes")
    assert len(read_images(tmp_path, classes=[-1, 0, 1]).train) == 4
    write(tmp_path / "t.csv", "file,Mass,Edema", "p0,1,1.0", "p1,1,", "p2,0,-1.0", "p3,,0.0")
    source = read_images(tmp_path, reading=Reading(one_label="Edema"))
    assert list(labelled(source.train).values()) == ["Edema", "not Edema", "not Edema"]
    assert told(source, "blank") and told(source, "uncertain")


def test_two_validation_sets_are_never_merged(tmp_path):
    fill(tmp_path, *(f"{split}/{c}" for split in ("train", "id_val", "ood_val") for c in "ab"))
    for flags, name in zip(offered(tmp_path), ("id_val", "ood_val"), strict=True):
        source = read(tmp_path, **flags)
        assert {file.split("/")[0] for file in source.validation.files} == {name}
        assert len(source.train) == 4


def test_pixels_in_a_cell(tmp_path):
    images = np.random.default_rng(0).integers(256, size=(4, 16, 16))
    rows = (f"{k % 2},{' '.join(map(str, image.ravel()))}" for k, image in enumerate(images))
    train = read(write(tmp_path / "t.csv", "emotion,pixels", *rows)).train
    assert (train.pixels[:, 0] == images).all() and train.labels.tolist() == [0, 1, 0, 1]
