"""Images that Python objects hold: DataFrames, lists, and the datasets of torch or Hugging Face."""

import io
import os
from collections.abc import Iterable, Mapping, Sized
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from featrace.arrays import from_torch
from featrace.data.file_names import FILE_COLUMNS, column_named
from featrace.data.images.classes import class_name, name_numbers
from featrace.data.images.content import Picture, Spool
from featrace.data.images.decode import on_white
from featrace.data.images.from_arrays import channels_last
from featrace.data.images.reading import Reading
from featrace.data.images.records.arrow import ROWS_AT_ONCE, rows_of_batches
from featrace.data.images.records.rows import Rows
from featrace.data.images.splits import split_named
from featrace.data.images.store import check_count
from featrace.data.images.trees.tree import extension_of, shown
from featrace.data.tables.table import find_column
from featrace.data.wording import listed
from featrace.errors import InputError

_PROBED_ROWS = 50
_WHITE = 255
# How far a float32 of k / 255 can lie from k, once it is scaled back.
_ROUNDING = 1e-3


def rows_of_object(source: Any, reading: Reading, spool: Spool) -> dict[str, Rows]:
    """The rows of `source` under "", or under each split's name if it is a mapping of splits."""
    if not isinstance(source, Mapping):
        return {"": _rows(source, reading.file_column, spool)}
    if not any(split_named(str(name)) for name in source):
        raise InputError(
            f"The keys {listed(source)} name no split. Use train, validation and test, or give "
            "one of the values."
        )
    parts = {}
    for name, part in source.items():
        parts[str(name)] = _rows(part, reading.file_column, spool)
        parts[str(name)].split = str(name)
    return parts


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_pair(source: object) -> bool:
    """True for (images, labels)."""
    return isinstance(source, tuple | list) and len(source) == 2 and not is_path(source[0])


def holds_arrays(images: Any) -> bool:
    """False for a list of paths, of Pillow images or of encoded bytes."""
    if not isinstance(images, Iterable) or getattr(images, "ndim", 1) != 1:
        return True
    return not isinstance(next(iter(images), None), str | os.PathLike | bytes | Image.Image)


def _rows(source: Any, file_column: str | None, spool: Spool) -> Rows:
    what = f"The {type(source).__name__}"
    if hasattr(source, "with_format") and hasattr(source, "features"):
        batches = source.with_format("arrow").iter(batch_size=ROWS_AT_ONCE)
        features = source.features.to_dict() if source.features else {}
        rows = rows_of_batches(what, batches, features, file_column, spool)
        if not features:
            rows.notes.append(
                f"{what} declares no features, as after map(), so its classes have no names. Give "
                "map() the argument features, or name the classes in their order with classes."
            )
        return rows
    if is_pair(source):
        source = _frame_of_pair(*source)
    if isinstance(source, pd.DataFrame):
        frame = source.rename(columns=str)
        name = _image_column(what, frame, file_column)
        cells = frame[name].tolist()
        pictures = [_picture(what, cell, spool) for cell in cells]
        return Rows(_without_images(frame.drop(columns=name)), pictures, list(map(_path, cells)))
    if hasattr(source, "dataset") and hasattr(source, "batch_size"):
        raise InputError("A DataLoader gives batches. Give its dataset: loader.dataset.")
    if not hasattr(source, "__getitem__") and not isinstance(source, Iterable):
        raise InputError(
            f"Images cannot be read from a {type(source).__name__}. Give a path, a dataset, a "
            "DataFrame, or a pair (images, labels)."
        )
    return _rows_of_items(what, source, file_column, spool)


def _rows_of_items(what: str, dataset: Any, file_column: str | None, spool: Spool) -> Rows:
    """Each item is drawn once, so that a random transform cannot change an image later on."""
    rows, rest, name = Rows(pd.DataFrame(), [], []), [], None
    for item in _items(dataset):
        cells = _cells(what, _as_numpy(item))
        name = name or _image_column(what, pd.DataFrame([cells]), file_column)
        image = cells.pop(name)
        rows.pictures.append(_picture(what, image, spool))
        rows.paths.append(_path(image))
        rest.append({key: _label(cell) for key, cell in cells.items() if not _is_image(cell)})
        check_count(what, len(rest))
    rows.table = pd.DataFrame(rest, index=range(len(rest)))
    # An ImageFolder knows its files, and findings are of more use with their names.
    samples = getattr(dataset, "samples", None)
    if isinstance(samples, list) and len(samples) == len(rest) and not any(rows.paths):
        rows.paths = [_path(s[0]) if isinstance(s, tuple) else "" for s in samples]
    while not hasattr(dataset, "classes") and hasattr(dataset, "dataset"):
        dataset = dataset.dataset
    if "label" in rows.table and hasattr(dataset, "classes"):
        numbers = rows.table["label"].map(class_name)
        if names := name_numbers(numbers, list(dataset.classes)):
            rows.table["label"] = numbers.map(names)
    return rows


def _as_numpy(item: Any) -> Any:
    if isinstance(item, tuple | list):
        return [from_torch(part) for part in item]
    return from_torch(item)


def _items(dataset: Any) -> Iterable[Any]:
    # A torch Dataset need not raise IndexError at its end.
    if isinstance(dataset, Sized) and not isinstance(dataset, Iterable):
        indexed: Any = dataset
        return (indexed[index] for index in range(len(dataset)))
    items: Iterable[Any] = dataset
    return items


def _cells(what: str, item: Any) -> dict[str, Any]:
    if isinstance(item, Mapping):
        return {str(key): cell for key, cell in item.items()}
    if isinstance(item, list):
        # The label follows the image, whether or not an id comes first.
        position = next((at for at, part in enumerate(item) if _is_image(part)), 0)
        if position + 1 < len(item):
            return {"image": item[position], "label": item[position + 1]}
    raise InputError(
        f"{what} gives images without labels. Let each item be (image, label) or a dict, or "
        "give a pair (images, labels)."
    )


def _label(cell: Any) -> Any:
    """A class's number for a one-hot vector, and the numbers of its classes for a multi-hot one."""
    if isinstance(cell, np.ndarray) and cell.size > 1 and np.isin(cell, (0, 1)).all():
        return np.flatnonzero(cell).tolist()
    return cell


def _frame_of_pair(images: Any, labels: Any) -> pd.DataFrame:
    images, labels = list(images), [_label(label) for label in from_torch(labels)]
    if len(images) != len(labels):
        raise InputError(
            f"There are {len(images):,} images and {len(labels):,} labels. Give one label for "
            "each image."
        )
    rows = [{"image": image, "label": label} for image, label in zip(images, labels, strict=True)]
    return pd.DataFrame(rows, columns=["image", "label"])


def _image_column(what: str, frame: pd.DataFrame, asked: str | None) -> str:
    if asked is not None:
        return find_column(frame, asked, what)
    probed = frame.iloc[:: max(1, len(frame) // _PROBED_ROWS)]
    names = [n for n in frame.columns if any(_is_image(c) or _is_file(c) for c in probed[n])]
    if name := column_named(frame[names], FILE_COLUMNS) or (len(names) == 1 and names[0]):
        return str(name)
    if names:
        raise InputError(
            f"{what}: the columns {listed(names)} all hold images. Choose one with file_column."
        )
    raise InputError(
        f"{what} has no column of images, or of paths to files that exist. Its first row has "
        f"{listed(frame.head(1).to_numpy().ravel())}. Paths are taken from {Path.cwd()}."
    )


def _without_images(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[[name for name in frame.columns if not any(map(_is_image, frame[name].head()))]]


def _is_image(cell: Any) -> bool:
    if isinstance(cell, Mapping):
        return "bytes" in cell
    return isinstance(cell, Image.Image | bytes) or getattr(cell, "ndim", 0) >= 2


def _is_file(cell: Any) -> bool:
    return is_path(cell) and os.path.isfile(os.path.expanduser(cell))  # noqa: PTH111, PTH113


def _path(cell: Any) -> str:
    if isinstance(cell, Mapping):
        cell = cell.get("path")
    return shown(os.fspath(cell)) if is_path(cell) else ""


def _picture(what: str, cell: Any, spool: Spool) -> Picture | None:
    extension = extension_of(_path(cell))
    if isinstance(cell, Mapping):
        cell = cell.get("bytes") or cell.get("path")
    if is_path(cell):
        return Picture(os.fspath(Path(cell).expanduser().absolute()), extension)
    if isinstance(cell, bytes):
        return Picture(spool.add(cell), extension)
    if not _is_image(cell):
        return None
    if isinstance(cell, Image.Image):
        cell = ImageOps.exif_transpose(cell)
        if not cell.mode.startswith(("I", "F")):
            cell = on_white(cell)
    values = channels_last(what, np.asarray(from_torch(cell))[None])[0]
    if values.dtype.kind in "fb" and values.min() >= 0 and values.max() <= 1:
        # ToTensor's floats are 8-bit values, and go back to those without loss.
        levels = values * np.float32(_WHITE)
        if np.abs(levels - levels.round()).max() < _ROUNDING:
            values = levels.round().astype(np.uint8)
    buffer = io.BytesIO()
    np.save(buffer, values, allow_pickle=False)
    return Picture(spool.add(buffer.getvalue()), raw=True)
