"""Class folders, splits, tables beside them, and what is skipped."""

import os

import pytest
from image_files import fill, noise, picture, raw_png, save

from featrace import InputError
from featrace.data.images import read_images, store


@pytest.fixture
def root(tmp_path):
    return fill(tmp_path / "images", "a", "b")


def test_images_at_size_are_untouched_and_clutter_is_nothing(root):
    for name in (".DS_Store", "README", "a/Thumbs.db", "a/._0.png"):
        (root / name).write_bytes(b"clutter")
    fill(root, ".ipynb_checkpoints", "__MACOSX/a", "b/.ipynb_checkpoints")
    source = read_images(root)
    assert source.train.files == ("a/0.png", "a/1.png", "b/0.png", "b/1.png")
    assert (source.train.classes, source.train.labels.tolist()) == (("a", "b"), [0, 0, 1, 1])
    assert (picture(source.train, "b/1.png") == noise([1, *b"b"])).all()
    assert (source.skipped, source.notes, source.train.resized) == ((), (), False)


def test_splits_are_never_classes(tmp_path):
    fill(tmp_path / "set", "Train/a", "Train/b", "Train/c", "val/a", "test/b", "test/C", "test/d")
    source = read_images(tmp_path)
    assert source.train.files[0] == "set/Train/a/0.png"
    assert source.validation.labels.tolist() == [0, 0]
    assert sorted(source.test.labels) == [1, 1, 2, 2]
    assert source.test.classes == ("a", "b", "c")
    assert "splits" in source.notes[0] and "'d'" in source.notes[1]
    assert [skip.file for skip in source.skipped] == ["set/test/d/0.png", "set/test/d/1.png"]


def test_an_explicit_test_set_wins(tmp_path):
    fill(tmp_path, "set/train/a", "set/train/b", "set/test/a", "other/b", "strange/x")
    assert read_images(tmp_path / "set", test=tmp_path / "other").test.labels.tolist() == [1, 1]
    with pytest.raises(InputError, match=r"'x'.*'a', 'b'"):
        read_images(tmp_path / "set", test=tmp_path / "strange")


def test_a_class_may_be_called_train(tmp_path):
    classes = ("bus", "test tube", "train")
    assert read_images(fill(tmp_path, *classes)).train.classes == classes


def test_an_unlabelled_test_folder_is_left_out(tmp_path):
    source = read_images(fill(tmp_path, "train/a", "train/b", "test"))
    assert source.test is None and "test/ was left out" in source.notes[1]


def test_class_order_is_natural_and_can_be_set(tmp_path):
    fill(tmp_path, *map(str, range(12)), count=1)
    assert read_images(tmp_path).train.classes == tuple(map(str, range(12)))
    order = sorted(map(str, range(12)))
    train = read_images(tmp_path, classes=order).train
    assert train.classes == tuple(order) and train.labels[train.files.index("10/0.png")] == 2
    assert read_images(tmp_path, classes=[7, 3]).train.labels.tolist() == [1, 0]
    with pytest.raises(InputError, match="no class '12'"):
        read_images(tmp_path, classes=["1", "12"])


def test_bad_files_are_skipped_with_their_reason(root):
    save(root / "a/cut.jpg", noise(0, 64))
    (root / "a/cut.jpg").write_bytes((root / "a/cut.jpg").read_bytes()[:1200])
    (root / "a/empty.png").touch()
    (root / "a/page.jpg").write_text("<html>Not found</html>")
    (root / "a/huge.png").write_bytes(raw_png(13_000, 13_000, 8, 0, []))
    (root / "a/vast.png").write_bytes(raw_png(90_000, 90_000, 8, 0, []))
    (root / "a/loop").symlink_to(root)
    (root / "a/other").symlink_to(root / "b")
    (root / "a/self.png").symlink_to(root / "a/self.png")
    os.mkfifo(root / "a/pipe.png")
    save(root / "loose.png", noise(0))
    source = read_images(root)
    reasons = {skip.file: skip.reason for skip in source.skipped}
    expected = {
        "a/cut.jpg": "cut short",
        "a/empty.png": "empty",
        "a/page.jpg": "not an image",
        "a/huge.png": "limit",
        "a/vast.png": "limit",
        "a/loop": "link",
        "a/other": "link",
        "a/self.png": "link",
        "a/pipe.png": "regular",
        "loose.png": "class folder",
    }
    assert reasons.keys() == expected.keys()
    assert all(word in reasons[file] for file, word in expected.items())
    assert len(source.train) == 4 and (picture(source.train, "b/1.png") == noise([1, *b"b"])).all()


def test_linked_classes_are_read(tmp_path):
    fill(tmp_path / "store", "a", "b")
    (tmp_path / "set").mkdir()
    for name in "ab":
        (tmp_path / "set" / name).symlink_to(tmp_path / "store" / name)
    assert len(read_images(tmp_path / "set").train) == 4


def test_missing_empty_and_single_classes_are_named(tmp_path, monkeypatch):
    def refusal(path):
        with pytest.raises(InputError) as error:
            read_images(path)
        return str(error.value)

    assert "no such folder" in refusal(tmp_path / "nowhere")
    assert "no images" in refusal(tmp_path)
    assert "only one class, 'a'" in refusal(fill(tmp_path, "a"))
    assert "no class folders" in refusal(tmp_path / "a")
    (tmp_path / "b").mkdir()
    assert "no readable image in 'b'" in refusal(tmp_path)
    (tmp_path / "b/x.png").touch()
    assert "b/x.png: empty file" in refusal(tmp_path)
    source = read_images(fill(tmp_path, "c"))
    assert source.train.classes == ("a", "c") and "'b'" in source.notes[0]
    monkeypatch.setattr(store, "MAX_IMAGES", 3)
    assert "limit of 3 files" in refusal(tmp_path)


@pytest.mark.parametrize(
    "table",
    [
        "file,label\npics/0.png,007\npics/1.png,NA\ngone.png,NA\n",
        "Label;Filename\r\n007;.\\pics\\0.png\r\nNA;1.PNG\r\nNA;gone.png\r\n",
        "id,breed\n0,007\n1,NA\ngone.png,NA\n",
        "0.png,007\n1.png,NA\ngone.png,NA\n",
    ],
)
def test_a_table_of_labels(tmp_path, table):
    fill(tmp_path, "pics", count=3)
    (tmp_path / "labels.csv").write_text(table)
    for path in (tmp_path / "labels.csv", tmp_path):
        source = read_images(path)
        assert (source.train.files, source.train.classes) == (
            ("pics/0.png", "pics/1.png"),
            ("007", "NA"),
        )
        assert source.skipped[-1].file == "gone.png"
    assert source.skipped[0].file == "pics/2.png"


def test_splits_with_tables_beside_them(tmp_path):
    fill(tmp_path, "train", "test")
    (tmp_path / "train.csv").write_text("file,label\n0.png,a\n1.png,b\n")
    (tmp_path / "test.csv").write_text("file,label\n0.png,b\n1.png,a\n")
    source = read_images(tmp_path)
    assert (source.train.labels.tolist(), source.test.labels.tolist()) == ([0, 1], [1, 0])
    assert read_images(tmp_path / "test.csv").train.files == ("test/0.png", "test/1.png")


def test_one_table_for_all_splits(tmp_path):
    fill(tmp_path, "train")
    fill(tmp_path, "test", count=3)
    rows = "train/0.png,a\ntrain/1.png,b\ntest/0.png,b\ntest/2.png,a\n"
    (tmp_path / "labels.csv").write_text("file,label\n" + rows)
    source = read_images(tmp_path)
    assert source.train.labels.tolist() == [0, 1]
    assert source.test.files == ("test/0.png", "test/2.png")
    (tmp_path / "labels.csv").write_text("file,label\n0.png,a\n1.png,b\n")
    assert read_images(tmp_path).test is None


def test_a_table_beside_class_folders_is_used_only_if_they_are_batches(root):
    (root / "groups.csv").write_text("file,group\na/0.png,x\na/1.png,y\n")
    assert read_images(root).train.classes == ("a", "b")
    (root / "labels.csv").write_text("file,label\na/0.png,x\na/1.png,y\nb/0.png,x\nb/1.png,y\n")
    assert read_images(root).train.classes == ("x", "y")
    (root / "labels.csv").write_text("file,label\na/0.png,x\na/0.png,y\n")
    with pytest.raises(InputError, match="both 'x' and 'y'"):
        read_images(root / "labels.csv")
