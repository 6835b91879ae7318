import io
import os
import tarfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_files import fill, noise, picture, raw_png, save
from PIL import Image, ImageOps

from featrace import InputError
from featrace.data.cifar import read_cifar_binary
from featrace.data.images import from_files, read_images, store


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


def test_formats_and_names(root):
    image = np.full((16, 16, 3), (200, 100, 30), np.uint8)
    names = ("x.JPG", "x.jpeg", "x.webp", "x.bmp", "x.TIFF", "x.gif", "deep/er/é 1.png")
    for name in names:
        save(root / "b" / name, image)
    for name in ("png.jpg", "no extension", os.fsdecode(b"latin \xe9.png")):
        save(root / "b" / name, image, format="PNG")
    (root / "b" / "x.json").write_text("{}")
    source = read_images(root)
    added = [file for file in source.train.files if file[2] not in "01"]
    assert len(added) == 10 and "b/latin \\xe9.png" in added
    assert all(np.abs(picture(source.train, file) - image).max() <= 3 for file in added)
    header = source.train.headers.iloc[source.train.files.index("b/png.jpg")]
    assert (header["format"], header["extension"]) == ("PNG", ".jpg")
    assert "'.json'" in source.notes[0]


def test_modes_are_converted_and_kept_as_headers(root):
    orange = Image.new("RGB", (40, 24), (255, 102, 0))
    save(root / "a/grey.png", Image.new("L", (9, 70), 77))
    save(root / "a/palette.png", orange.convert("P"))
    save(root / "a/cmyk.jpg", orange.convert("CMYK"), quality=95)
    save(root / "a/half.png", Image.new("RGBA", (20, 20), (0, 0, 0, 128)))
    train = read_images(root, size=16).train
    expected = {
        "grey.png": 77,
        "palette.png": (255, 102, 0),
        "cmyk.jpg": (255, 102, 0),
        "half.png": 127,
    }
    for name, colour in expected.items():
        assert np.abs(picture(train, f"a/{name}") - colour).max() <= 2
    assert set(train.headers["mode"]) == {"RGB", "L", "P", "CMYK", "RGBA"}
    assert train.headers.iloc[train.files.index("a/grey.png")].tolist()[:2] == [9, 70]


@pytest.mark.parametrize("quality", [20, 50, 75, 93])
def test_jpeg_headers(root, quality):
    exif = Image.Exif()
    exif.update({271: "Acme", 272: "One", 305: "Editor"})
    save(root / "b/x.jpg", noise(0), quality=quality, subsampling=0, exif=exif, dpi=(300, 300))
    headers = read_images(root).train.headers
    wanted = ["jpeg_quality", "subsampling", "camera", "software", "dpi"]
    assert headers.iloc[-1][wanted].tolist() == [quality, "4:4:4", "Acme One", "Editor", "300"]
    assert headers["jpeg_quality"][:-1].isna().all()


@pytest.mark.parametrize("extension", ["jpg", "png", "tiff", "webp"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turned_image_equals_its_upright_twin(root, orientation, extension):
    exif = Image.Exif()
    exif[274] = orientation
    save(root / f"a/turned.{extension}", noise(0, 40)[:24], exif=exif)
    with (root / f"a/turned.{extension}").open("rb") as file:
        save(root / "a/upright.png", ImageOps.exif_transpose(Image.open(file)))
    train = read_images(root, size=16).train
    assert (train.pixels[2] == train.pixels[3]).all()
    assert train.fingerprints[2] == train.fingerprints[3]
    assert train.headers["width"][2] == train.headers["width"][3] == (40 if orientation < 5 else 24)


@pytest.mark.parametrize(("low", "high"), [(0, 65535), (0, 4095), (31744, 35839)])
@pytest.mark.parametrize("kind", ["png", "tiff", "colour"])
def test_deep_ramps_stay_ramps_on_one_scale(tmp_path, low, high, kind):
    ramp = np.tile(np.linspace(0, 1, 64), (64, 1))
    for name, share in (("train/a", 1), ("train/b", 0.25), ("test/a", 0.5)):
        values = (low + (high - low) * share * ramp).round().astype(np.uint16)
        save(tmp_path / name / f"x.{kind.replace('colour', 'png')}", values)
        if kind == "colour":
            rows = [row.repeat(3).astype(">u2").tobytes() for row in values]
            (tmp_path / name / "x.png").write_bytes(raw_png(64, 64, 16, 2, rows))
    source = read_images(tmp_path)
    found = np.concatenate([source.train.pixels, source.test.pixels])
    assert np.abs(found - np.multiply.outer([255, 63.75, 127.5], ramp)[:, None]).max() <= 1
    assert f"{high} is white" in source.notes[-1]


def test_resizing_keeps_corners_and_does_not_alias(root):
    image = np.zeros((512, 1024, 3), np.uint8)
    image[:, ::2] = 200
    image[:64, :128] = 255
    save(root / "b/wide.jpg", image, quality=95)
    train = read_images(root, size=16).train
    small = picture(train, "b/wide.jpg")
    assert small[0, 0].min() > 240 and np.abs(small[4:] - 100).max() <= 4
    with ThreadPoolExecutor(2) as pool:
        assert all(
            np.abs(o - image.astype(int)).mean() < 3 for o in pool.map(train.reader.read, [4, 4])
        )


@pytest.mark.parametrize(("side", "size"), [(8, 16), (28, 28), (100, 64)])
def test_the_default_size(tmp_path, side, size):
    for name, height in (("a/0", 5), ("a/1", side), ("b/0", 300)):
        save(tmp_path / f"{name}.png", np.zeros((height, 400), np.uint8))
    assert read_images(tmp_path).train.pixels.shape == (3, 3, size, size)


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


def test_fingerprints_mark_exact_duplicates_alone(root):
    image = noise(5, 100)
    save(root / "a/x.png", image)
    save(root / "b/x.bmp", image)
    image[50, 50, 0] ^= 1
    save(root / "b/y.png", image)
    train = read_images(root, size=16).train
    prints = dict(zip(train.files, train.fingerprints, strict=True))
    assert prints["a/x.png"] == prints["b/x.bmp"] and len(set(prints.values())) == len(train) - 1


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


@given(
    st.sampled_from([(0, 1, 2, 3), (0, 3, 1, 2)]),
    st.sampled_from([(np.uint8, 1), (np.int64, 1), (np.float32, 1), (np.float64, 1 / 255)]),
    st.integers(0, 99),
)
def test_arrays_in_any_layout_and_scale(axes, kind, seed):
    images = np.stack([noise([seed, i]) for i in range(4)])
    given_as = (images.transpose(axes) * kind[1]).astype(kind[0])
    train = read_images((given_as, [10, 2, 10, -1])).train
    assert (train.pixels == images.transpose(0, 3, 1, 2)).all()
    assert (train.classes, train.labels.tolist()) == (("-1", "2", "10"), [2, 1, 2, 0])
    assert train.files == ("#0", "#1", "#2", "#3")


def test_arrays_and_files_agree(root):
    files = read_images(root, size=8).train
    originals = np.stack([files.reader.read(index) for index in range(4)])
    arrays = read_images((originals, list("aabb")), size=8).train
    assert (arrays.pixels == files.pixels).all()
    assert (arrays.fingerprints == files.fingerprints).all()


def test_tensors_grey_images_and_named_labels():
    torch = pytest.importorskip("torch")
    images = torch.linspace(-1, 1, 2 * 16 * 16, requires_grad=True).reshape(2, 16, 16)
    source = read_images((images, torch.eye(2)), classes=["dog", "cat"])
    assert (source.train.classes, source.train.labels.tolist()) == (("dog", "cat"), [0, 1])
    assert source.train.pixels[:, :, [0, -1], [0, -1]].tolist() == [
        [[0, 127]] * 3,
        [[128, 255]] * 3,
    ]
    assert "-1 is black" in source.notes[0]


@pytest.mark.parametrize(
    ("images", "labels", "cause"),
    [
        (np.zeros((2, 48)), [0, 1], "shape"),
        (np.zeros((2, 8, 8)), [0, 1, 1], "2 images"),
        (np.zeros((2, 8, 8)), [0, np.nan], "image 1 has no label"),
        (np.full((2, 8, 8), np.nan), [0, 1], "image 0 has NaN"),
        ([np.zeros((8, 8)), np.zeros((9, 9))], [0, 1], "differ in shape"),
    ],
)
def test_bad_arrays(images, labels, cause):
    with pytest.raises(InputError, match=cause):
        read_images((images, labels))


@pytest.mark.parametrize(
    "keys", [("x_train", "y_train", "x_test", "y_test"), ("images", "labels", "test_x", "test_y")]
)
def test_npz(tmp_path, keys):
    images = np.stack([noise(i) for i in range(3)])
    arrays = (images, np.array([[1], [0], [1]]), images[:1], np.array([1]))
    np.savez(tmp_path / "x.npz", **dict(zip(keys, arrays, strict=True)), classes=["cat", "dog"])
    source = read_images(tmp_path / "x.npz")
    assert (source.train.classes, source.train.labels.tolist()) == (("cat", "dog"), [1, 0, 1])
    assert source.test.fingerprints[0] == source.train.fingerprints[0]


def test_cifar_binary_files(tmp_path):
    planes = np.stack([noise(i, 32).transpose(2, 0, 1) for i in range(10)])
    batch = b"".join(bytes([9 - i]) + planes[i].tobytes() for i in range(10))
    with tarfile.open(tmp_path / "cifar.tar.gz", "w:gz") as archive:
        for name in ("data_batch_2.bin", "test_batch.bin", "data_batch_1.bin"):
            (tmp_path / name).write_bytes(batch)
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}")
            member.size = len(batch)
            archive.addfile(member, io.BytesIO(batch))
    for source in (read_images(tmp_path), read_cifar_binary(tmp_path / "cifar.tar.gz")):
        assert (len(source.train), source.train.classes[3]) == (20, "cat")
        assert source.test.labels.tolist() == list(range(9, -1, -1))
        assert (source.test.pixels == planes).all()
    (tmp_path / "data_batch_1.bin").write_bytes(batch[:-1])
    with pytest.raises(InputError, match=r"data_batch_1\.bin is cut short"):
        read_images(tmp_path)


@pytest.mark.parametrize("setting", ["_SMALL_FILE", "_FILES_FOR_PROCESSES"])
def test_threads_processes_and_the_memory_map_change_nothing(root, tmp_path, monkeypatch, setting):
    fill(root, "c", count=9)
    plain = read_images(root).train
    monkeypatch.setattr(from_files, setting, 0)
    monkeypatch.setattr(store, "memory_limit", lambda: 100)
    mapped = read_images(root, cache=tmp_path / "cache").train
    assert isinstance(mapped.pixels, np.memmap) and (mapped.pixels == plain.pixels).all()
    assert mapped.headers.equals(plain.headers)
    assert not list((tmp_path / "cache").iterdir())
