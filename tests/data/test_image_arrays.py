"""Images given as arrays, tensors, .npz or CIFAR-10's binary files."""

import io
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_files import fill, noise

from featrace import InputError
from featrace.data.cifar import read_cifar_binary
from featrace.data.images import read_images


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


def test_arrays_and_files_agree(tmp_path):
    files = read_images(fill(tmp_path, "a", "b"), size=8).train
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
