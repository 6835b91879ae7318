"""The pixels and the headers of an audit's images."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import cpu_count

from featrace.arrays import Array, Pixels
from featrace.data.dataset import PARTS, Dataset, join_clusters
from featrace.data.imageset import ImageReader, ImageSet, ImageSource
from featrace.data.parcels import Parcel, packed

_MOST_READERS = 8


@dataclass(frozen=True, eq=False)
class Images:
    """`small` (N, 3, S, S) is held for the scan and the network. `reader` gives any other size.

    resized: whether any image's own size differs from S. headers: as in `ImageSet`.
    """

    small: Pixels
    reader: ImageReader
    resized: bool
    headers: pd.DataFrame | None

    @property
    def size(self) -> int:
        return int(self.small.shape[2])

    def at(self, rows: Array, size: int) -> Pixels:
        """(rows, 3, size, size)."""
        if size == self.size:
            return np.asarray(self.small[rows])
        with ThreadPoolExecutor(min(cpu_count(), _MOST_READERS)) as pool:
            images = list(pool.map(lambda row: self.reader.read(int(row), size), rows))
        return np.array(images).reshape(-1, size, size, 3).transpose(0, 3, 1, 2)

    def sizes(self) -> Array:
        """(N, 2): each image's own width and height. Images from one array all have the same."""
        if self.headers is None:
            return np.tile(np.array(self.reader.read(0).shape[1::-1], float), (len(self.small), 1))
        return np.asarray(self.headers[["width", "height"]], float)

    def shorter_sides(self, rows: Array) -> Array:
        return np.asarray(self.sizes()[rows].min(axis=1))


def dataset_of(source: ImageSource) -> Dataset:
    named = zip(PARTS, (source.train, source.validation, source.test), strict=True)
    parts = {name: part for name, part in named if part is not None}
    sets = list(parts.values())
    digests = np.concatenate([part.fingerprints for part in sets])
    together = [np.full(len(p), None) if p.together is None else p.together for p in sets]
    metadata = [pd.DataFrame(part.metadata, index=range(len(part))) for part in sets]
    return Dataset(
        ids=tuple(file for part in sets for file in part.files),
        labels=np.concatenate([part.labels for part in sets]),
        classes=source.train.classes,
        parts=np.repeat(list(parts), [len(part) for part in sets]),
        digests=digests,
        clusters=join_clusters(pd.factorize(digests)[0], pd.factorize(np.concatenate(together))[0]),
        metadata=pd.concat(metadata, ignore_index=True),
        noun="image",
    )


def images_of(source: ImageSource, order: Array) -> Images:
    """Row k is the image at `order[k]`, counting through the source's splits in turn."""
    sets = [part for part in (source.train, source.validation, source.test) if part is not None]
    starts = np.cumsum([0, *map(len, sets[:-1])])
    headers = None
    if source.train.headers is not None:
        tables = [pd.DataFrame(part.headers, index=range(len(part))) for part in sets]
        headers = pd.concat(tables, ignore_index=True).iloc[order].reset_index(drop=True)
    reader = _Reordered([part.reader for part in sets], starts, order)
    return Images(_gathered(sets, starts, order), reader, source.train.resized, headers)


def _gathered(sets: Sequence[ImageSet], starts: Array, order: Array) -> Pixels:
    if len(sets) == 1 and (np.diff(order) == 1).all():
        return sets[0].pixels
    shape, places = (len(order), *sets[0].pixels.shape[1:]), np.argsort(order)
    small: Pixels
    if any(isinstance(part.pixels, np.memmap) for part in sets):
        with tempfile.TemporaryFile() as file:
            small = np.memmap(file, np.uint8, "w+", shape=shape)
    else:
        small = np.empty(shape, np.uint8)
    for part, start in zip(sets, starts, strict=True):
        small[places[start : start + len(part)]] = part.pixels
    return small


@dataclass(frozen=True, eq=False)
class _Reordered:
    readers: list[ImageReader]
    starts: Array
    order: Array

    def read(self, row: int, size: int | None = None) -> Pixels:
        reader, own_row = self._find(row)
        return reader.read(own_row, size)

    def key(self, row: int) -> str:
        reader, own_row = self._find(row)
        return reader.key(own_row)

    def packed(self, row: int, size: int | None) -> Parcel:
        return packed(*self._find(row), size)

    def _find(self, row: int) -> tuple[ImageReader, int]:
        part = int(np.searchsorted(self.starts, self.order[row], side="right")) - 1
        return self.readers[part], int(self.order[row] - self.starts[part])
