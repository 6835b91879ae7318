"""Images in an .npz file, or in the official binary files of CIFAR-10."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from featrace.arrays import Array
from featrace.data.images.content import Content, open_content
from featrace.data.images.from_arrays import Stack, stack_of
from featrace.data.images.splits import split_named
from featrace.data.images.trees.tree import Tree, base_of
from featrace.data.numpy_files import load_npz
from featrace.data.wording import listed
from featrace.errors import InputError

CIFAR_CLASSES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
# One byte of label, then the red, green and blue planes.
_CIFAR_RECORD = 1 + 3 * 32 * 32
_CIFAR_FILE = re.compile(r"data_batch_\d\.bin|test_batch\.bin")
_MAX_BATCH_BYTES = 60_000 * _CIFAR_RECORD
_MOST_CIFAR_FILES = 20
_NAME_KEYS = ("classes", "class_names", "label_names", "target_names")
_LABEL_KEY = re.compile(r"(?i)(.*_)?(y|labels?|targets?)(_.*)?")
_IMAGE_KEY = re.compile(r"(?i)(.*_)?(x|images?|imgs?|data)(_.*)?")


def npz_stacks(path: Path) -> dict[str, Stack]:
    """The splits of an .npz, with keys such as images and labels, or x_train and y_test."""
    arrays = load_npz(path)
    names = None
    for key in _NAME_KEYS:
        if key in arrays and arrays[key].ndim == 1 and len(set(arrays[key])) == len(arrays[key]):
            names = arrays.pop(key).tolist()
    stacks = {}
    for split in ("train", "validation", "test"):
        own = {k: a for k, a in arrays.items() if (split_named(k) or "train") == split}
        if not own and split != "train":
            continue
        images = _only({k: a for k, a in own.items() if a.ndim > 2}, _IMAGE_KEY)
        rows = () if images is None else images.shape[:1]
        labels = _only(
            {k: a for k, a in own.items() if a.ndim < 3 and a.shape[:1] == rows}, _LABEL_KEY
        )
        if images is not None and labels is not None:
            stacks[split] = stack_of(path, images, labels, names)
        elif split == "train":
            held = listed((f"{key} {array.shape}" for key, array in arrays.items()), 10)
            raise InputError(
                f"{path} holds {held or 'nothing'}. Save 'images' of shape (N, H, W) or "
                "(N, H, W, C), and 'labels' of shape (N,)."
            )
        else:
            stacks["train"].notes.append(f"Left out {listed(own)}: not images with labels.")
    return stacks


def cifar_files(folder: Path) -> list[Path]:
    """The binary batches in `folder`, or in the folder that the official archive unpacks to."""
    for place in (folder, folder / "cifar-10-batches-bin"):
        if files := [p for p in sorted(place.glob("*.bin")) if _CIFAR_FILE.fullmatch(p.name)]:
            return files
    return []


def cifar_batches(tree: Tree) -> dict[str, Content]:
    """The binary batches in an archive, by their own names."""
    if len(tree.images) > _MOST_CIFAR_FILES:
        return {}
    files = {base_of(name): content for name, content in tree.images.items()}
    if "data_batch_1" in files:
        raise InputError(
            f"{tree.source} is the Python version of CIFAR-10, which is a pickle. Get the binary "
            "version."
        )
    return {name: content for name, content in files.items() if _CIFAR_FILE.fullmatch(name)}


def cifar_stacks(path: Path, files: Mapping[str, Content]) -> dict[str, Stack]:
    """The splits in the binary batches of `path`."""
    batches = {name: _read_batch(content) for name, content in files.items()}
    test = batches.pop("test_batch.bin", None) if len(batches) > 1 else None
    stacks = {"train": _cifar_stack(path, batches)}
    if test is not None:
        stacks["test"] = _cifar_stack(path, {"test_batch.bin": test})
    return stacks


def _only(arrays: dict[str, Array], usual_key: re.Pattern[str]) -> Array | None:
    keys = list(arrays) if len(arrays) == 1 else list(filter(usual_key.fullmatch, arrays))
    return arrays[keys[0]] if len(keys) == 1 else None


def _read_batch(content: Content) -> bytes:
    with open_content(content) as stream:
        return stream.read(_MAX_BATCH_BYTES + 1)


def _cifar_stack(path: Path, batches: dict[str, bytes]) -> Stack:
    records = []
    for name, content in sorted(batches.items()):
        if not content or len(content) % _CIFAR_RECORD or max(content[::_CIFAR_RECORD]) > 9:
            raise InputError(
                f"{path}: {name} is cut short, or is not a CIFAR-10 binary batch. Fetch it again."
            )
        records.append(np.frombuffer(content, np.uint8).reshape(-1, _CIFAR_RECORD))
    images = np.concatenate([batch[:, 1:] for batch in records]).reshape(-1, 3, 32, 32)
    return stack_of(path, images, np.concatenate([b[:, 0] for b in records]), CIFAR_CLASSES)
