"""What a folder is taken for: its splits, its classes, and what is left out."""

import numpy as np
import pytest
from image_files import fill, labelled, put, read, refusal, save, told, write

from featrace.data.images import read_images


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("seg_train/seg_train/{}", "seg_test/seg_test/{}"),
        ("download/images/train2017/{}", "download/images/test2017/{}"),
        ("Final_Training/Images/{}", "Final_Test/{}"),
        ("{}/train", "{}/test"),
        ("TrainImages/{}", "holdout/{}"),
    ],
)
def test_splits_are_found_wherever_they_lie(tmp_path, train, test):
    fill(tmp_path, train.format("a"), train.format("b"), count=3)
    source = read(fill(tmp_path, test.format("a"), test.format("b")))
    assert source.train.classes == ("a", "b")
    assert (source.train.labels.tolist(), source.test.labels.tolist()) == (
        [0, 0, 0, 1, 1, 1],
        [0, 0, 1, 1],
    )
    assert "6 training, 4 test" in source.layout


@pytest.mark.parametrize(
    "extra", ["seg_pred/seg_pred", "test/test", "test/unknown", "unlabeled", "docs"]
)
def test_a_folder_without_labels_is_left_out_and_named(tmp_path, extra):
    source = read(fill(tmp_path, "train/a", "train/b", "val/a", extra))
    assert (len(source.train), len(source.validation), source.test) == (4, 2, None)
    assert told(source, extra.partition("/")[0], "eft out") and not source.skipped


def test_splits_beside_a_folder_of_figures(tmp_path):
    source = read(fill(tmp_path, "data/train/a", "data/train/b", "data/test/a", "docs"))
    assert (source.train.classes, len(source.test)) == (("a", "b"), 2) and told(source, "'docs'")


def test_splits_made_of_links_into_a_common_store(tmp_path):
    fill(tmp_path, "all/1", "all/2", "all/3")
    for link, target in (("train/a", 1), ("train/b", 2), ("test/a", 3)):
        (tmp_path / link).parent.mkdir(exist_ok=True)
        (tmp_path / link).symlink_to(tmp_path / f"all/{target}")
    source = read(tmp_path)
    assert (len(source.train), len(source.test)) == (4, 2)


@pytest.mark.parametrize(
    ("folders", "words"),
    [
        (["train2017", "val2017"], ["no class folders"]),
        (["train2017", "val2017", "test2017", "unlabeled2017"], ["no class folders"]),
        (["val/a", "val/b", "test/a"], ["no train/"]),
        (["images_part_1", "images_part_2"], ["parts of a download", "--labels-from folders"]),
        (["dataset/a", "dataset/b", "docs"], ["'dataset'", "--exclude"]),
        (["a", "b", "test"], ["--exclude test", "--labels-from folders"]),
    ],
)
def test_folders_that_are_no_classes_are_refused(tmp_path, folders, words):
    message = refusal(fill(tmp_path, *folders))
    assert all(word in message for word in words)


@pytest.mark.parametrize(
    "classes", [("data", "model", "people"), ("dev", "ops"), ("with_mask", "without_mask")]
)
def test_classes_whose_names_have_another_meaning(tmp_path, classes):
    put(fill(tmp_path, *classes), "0.png", "1.png")
    write(tmp_path / classes[0] / "0.json", '{"category": "x"}')
    write(tmp_path / classes[0] / "1.json", '{"category": "y"}')
    assert read(tmp_path).train.classes == classes


def test_doubtful_folders_can_be_insisted_on(tmp_path):
    fill(tmp_path, "control", "test")
    assert read(tmp_path, labels_from="folders").train.classes == ("control", "test")


def test_classes_within_sources_need_a_choice(tmp_path):
    fill(tmp_path, "photo/cat", "photo/dog", "sketch/cat", "sketch/dog", count=1)
    assert "--labels-from subfolders" in refusal(tmp_path)
    inner = read(tmp_path, labels_from="subfolders").train
    assert list(labelled(inner).values()) == ["cat", "dog", "cat", "dog"]
    assert inner.metadata["folder"].tolist() == ["photo", "photo", "sketch", "sketch"]
    outer = read(tmp_path, labels_from="folders").train
    assert outer.classes == ("photo", "sketch")
    assert outer.metadata["folder"].tolist() == ["cat", "dog", "cat", "dog"]


@pytest.mark.parametrize(
    "folders",
    [
        ["a/2019", "a/2020", "b/2019", "b/2020"],
        ["a/batch1", "a/batch2", "b/batch1", "b/batch2"],
        ["a/siamese", "a/tabby", "b/pug", "b/collie"],
        ["part_1/a", "part_1/b", "part_2/a", "part_2/b"],
        ["wrapper/a", "wrapper/b", "wrapper/a/more", "wrapper/b/other"],
        ["a", "b", "a/more", "b/other", "again/a", "again/b"],
        ["a", "b", "a/more", "b/other", "unlabelled"],
    ],
)
def test_two_levels_whose_names_settle_it(tmp_path, folders):
    train = read(fill(tmp_path, *folders, count=1)).train
    assert train.classes == ("a", "b") and np.bincount(train.labels).tolist() == [2, 2]


@pytest.mark.parametrize(
    ("image", "companion"),
    [
        ("{c}/{i}.jpg", "{c}/{i}.png"),
        ("{c}/{i}.png", "{c}/{i}_mask.png"),
        ("{c}/{i}.png", "{c}/{i}_mask_1.png"),
        ("{c}/{i}.jpg", "{c}/thumbnails/{i}.jpg"),
        ("{c}/images/{i}.jpg", "{c}/masks/{i}.png"),
        ("images/{c}/{i}.jpg", "segmentations/{c}/{i}.png"),
        ("train_images/{c}/{i}.jpg", "train_masks/{c}/{i}.png"),
    ],
)
def test_companions_are_left_out(tmp_path, image, companion):
    places = [{"c": c, "i": i} for c in "ab" for i in range(3)]
    images = [image.format(**place) for place in places]
    for place in places:
        save(tmp_path / companion.format(**place), np.tri(16, dtype=np.uint8) * 255)
    source = read(put(tmp_path, *images))
    assert labelled(source.train) == dict(zip(images, "aaabbb", strict=True))
    assert told(source, "Left out 6 files")


def test_photographs_are_not_taken_for_companions(tmp_path):
    put(fill(tmp_path, "mask", "no_mask"), "mask/0.jpg", "mask/1.jpg")
    source = read(tmp_path)
    assert len(source.train) == 6 and told(source, "--exclude '*.png'")


def test_a_file_with_a_row_of_its_own_is_no_companion(tmp_path):
    put(tmp_path, "7.png", "7_mask.png")
    write(tmp_path / "labels.csv", "file,label", "7.png,bare", "7_mask.png,masked")
    source = read(tmp_path)
    assert source.train.classes == ("bare", "masked") and not told(source, "Left out")


def test_exclusion(tmp_path):
    put(fill(tmp_path, "a", "b", "c"), "a/aug_0.png", "b/deep/aug_1.png")
    source = read(tmp_path, exclude=["aug_*", "c/"])
    assert (len(source.train), source.train.classes) == (4, ("a", "b"))
    assert source.notes == ("Left out 4 files that --exclude matches.",)
    assert told(read(tmp_path, exclude=["typo*"]), "--exclude matches no")


def test_classes_in_the_names_of_files(tmp_path):
    names = ("cat.{}.jpg", "pitted_surface_{}.jpg", "sea lion ({}).jpg")
    put(tmp_path, *(name.format(index) for name in names for index in range(5)))
    assert "--labels-from names" in refusal(tmp_path)
    train = read(tmp_path, labels_from="names").train
    assert train.classes == ("cat", "pitted_surface", "sea lion") and len(train) == 15


def test_one_class_against_the_rest(tmp_path):
    train = read(fill(tmp_path, "a", "b", "c"), one_label="b").train
    assert (train.classes, train.labels.tolist()) == (("b", "not b"), [1, 1, 0, 0, 1, 1])
    assert "no training image has the label 'd'" in refusal(tmp_path, one_label="d")


def test_lists_divide_class_folders(tmp_path):
    fill(tmp_path, "images/a", "images/b", count=4)
    write(tmp_path / "meta/trainval.txt", "a/0", "a/1", "b/0", "b/1", "b/2")
    write(tmp_path / "meta/val.txt", "b/2")
    write(tmp_path / "meta/test.txt", "a/3", "b/3")
    source = read(tmp_path)
    assert (len(source.train), source.validation.files) == (4, ("images/b/2.png",))
    assert source.test.files == ("images/a/3.png", "images/b/3.png")
    assert told(source, "1 image in no split", "a/2.png")
    assert len(read(tmp_path, split_column="none").train) == 8


def test_a_table_labels_the_split_that_has_no_class_folders(tmp_path):
    fill(tmp_path, "train/00001", "train/00002", "test/images")
    write(tmp_path / "test/truth.csv", "Filename;Width;ClassId", "0.png;16;2", "1.png;16;1")
    assert read(tmp_path).test.labels.tolist() == [1, 0]


def test_a_mistyped_path_and_size(tmp_path):
    fill(tmp_path, "photos/a", "photos/b")
    assert "Did you mean 'photos'" in refusal(tmp_path / "fotos")
    with pytest.raises(ValueError, match="at most 2,048 px, not 2049"):
        read_images(tmp_path, size=2049)


def test_a_list_of_paths_with_spaces_and_labels(tmp_path):
    put(tmp_path, "my photos/one 1.png", "my photos/two 2.png")
    write(tmp_path / "train_list.txt", "my photos/one 1.png 1", "my photos/two 2.png 0")
    assert read(tmp_path).train.labels.tolist() == [1, 0]


def test_results_that_lie_among_the_images_change_nothing(tmp_path):
    fill(tmp_path, "a", "b", count=4)
    write(tmp_path / "run/summary.json", "{}")
    write(tmp_path / "run/report.html", "")
    rows = [f"{c}/{i}.png,{('train', 'test')[i % 2]}" for c in "ab" for i in range(4)]
    write(tmp_path / "run/predictions.csv", "file,split", *rows)
    write(tmp_path / "test_errors.csv", "file,loss", "a/0.png,3", "b/0.png,4")
    write(tmp_path / "hard.csv", "file,split", *rows[:2])
    write(tmp_path / "pairs.csv", "left,right", "a/0.png,b/1.png", "a/1.png,b/0.png")
    source = read(tmp_path)
    assert (len(source.train), source.test, source.train.metadata) == (8, None, None)
