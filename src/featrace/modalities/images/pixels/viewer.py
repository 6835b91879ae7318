"""One look at each image: shrunk, at its own resolution, and at the size for marks."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
from joblib import cpu_count

from featrace.arrays import Array, Pixels
from featrace.data.cluster import current_cluster
from featrace.data.parcels import Parcel, packed
from featrace.modalities.images.images import Images
from featrace.modalities.images.pixels import statistics
from featrace.modalities.images.pixels.batch import ImageBatch, middle
from featrace.modalities.images.pixels.spots import (
    WORKING_SIDE,
    find_spots,
    grids_for,
    working_copy,
)

_CROP = 128
# All but this share of the images are at least as large as the crop. The rest are padded.
_SMALLER_SHARE = 0.02
# Working copies of this many pixels in all stay in the processor's cache.
_BATCH_PIXELS = 2**19
_MOST_READERS = 8
_MOST_BYTES_HELD = 2**28
_BATCHES_A_SHARD = 8
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Looks:
    """What is kept of some images. `centres` is None if they were not resized.

    table: the bank of statistics. patches, places: the spots, as `find_spots` gives them.
    copies: the working copies, for as many images as fit in memory, and then None.
    """

    table: Array
    centres: Pixels | None
    patches: Pixels
    places: Array
    copies: list[Pixels | None]


class Viewer:
    """Its sizes are chosen to suit `rows`."""

    def __init__(self, images: Images, rows: Array) -> None:
        self.images = images
        sides = images.shorter_sides(rows)
        shortest = int(np.quantile(sides, _SMALLER_SHARE))
        self.crop_side = int(np.clip(shortest // 8 * 8, 16, _CROP))
        self._side = min(int(np.median(sides)), WORKING_SIDE)
        self.grids = grids_for(self._side)

    def original(self, row: int) -> Pixels:
        """(H, W, 3)."""
        if self.images.resized:
            return self.images.reader.read(int(row))
        return np.ascontiguousarray(self.images.small[row].transpose(1, 2, 0))

    def crop(self, image: Pixels) -> Pixels:
        return _crop(image, self.crop_side)

    def map(self, function: Callable[[ImageBatch], _Result], rows: Array) -> Iterator[_Result]:
        """`function` of each batch of `rows`, in order. It may be sent to a Dask worker."""
        size = max(1, _BATCH_PIXELS // (self._side**2 + 3 * self.images.size**2))
        parts = [rows[start : start + size] for start in range(0, len(rows), size)]
        if (cluster := current_cluster()) is None:
            return map(function, self._batches(parts))
        starts = range(0, len(parts), _BATCHES_A_SHARD)
        shards = (map(self._packed, parts[start : start + _BATCHES_A_SHARD]) for start in starts)
        tasks = (partial(_of_shard, function, list(shard), self.crop_side) for shard in shards)
        return chain.from_iterable(cluster.in_order(tasks))

    def _batches(self, parts: list[Array]) -> Iterator[ImageBatch]:
        """Files are read a batch ahead."""
        if not self.images.resized:
            yield from (ImageBatch(np.asarray(self.images.small[part])) for part in parts)
            return

        def read(row: int) -> tuple[Pixels, Pixels]:
            return _views(self.original(row), self.crop_side)

        with ThreadPoolExecutor(min(cpu_count(), _MOST_READERS)) as pool:
            ahead = pool.map(read, parts[0] if parts else ())
            for index, part in enumerate(parts, start=1):
                views = list(ahead)
                ahead = pool.map(read, parts[index] if index < len(parts) else ())
                yield _batch(np.asarray(self.images.small[part]), views)

    def _packed(self, rows: Array) -> tuple[Pixels, list[Parcel]]:
        images = self.images
        files = [packed(images.reader, int(row), None) for row in rows if images.resized]
        return np.asarray(images.small[rows]), files

    def look(self, rows: Array, advance: Callable[[int], None] = lambda count: None) -> Looks:
        stores: list[Array] = []
        kept: list[Pixels | None] = []
        room = _MOST_BYTES_HELD
        for parts, copies in self.map(partial(_seen, self.grids, self.images.resized), rows):
            stores = stores or [_store(len(rows), part) for part in parts]
            for store, part in zip(stores, parts, strict=True):
                store[len(kept) : len(kept) + len(part)] = part
            room -= sum(copy.nbytes for copy in copies)
            kept += copies if room > 0 else [None] * len(copies)
            advance(len(copies))
        table, patches, places, *centres = stores
        return Looks(table, centres[0] if centres else None, patches, places, kept)


def _crop(image: Pixels, side: int) -> Pixels:
    """(3, side, side) from the middle of an original."""
    part = middle(image.transpose(2, 0, 1), side)
    if min(part.shape[1:]) == side:
        return np.ascontiguousarray(part)
    missing = [(0, side - length) for length in part.shape[1:]]
    return np.pad(part, [(0, 0), *missing], mode="symmetric")


def _views(image: Pixels, crop_side: int) -> tuple[Pixels, Pixels]:
    return _crop(image, crop_side), working_copy(image)


def _batch(small: Pixels, views: list[tuple[Pixels, Pixels]]) -> ImageBatch:
    """Images that were not resized have no other `views`."""
    if not views:
        return ImageBatch(small)
    crops, copies = zip(*views, strict=True)
    return ImageBatch(small, np.array(crops), copies)


def _of_shard(
    function: Callable[[ImageBatch], _Result], shard: list[tuple[Pixels, list[Parcel]]], side: int
) -> list[_Result]:
    return [
        function(_batch(small, [_views(read(), side) for read in files])) for small, files in shard
    ]


def _seen(
    grids: tuple[int, ...], resized: bool, batch: ImageBatch
) -> tuple[list[Array], Sequence[Pixels]]:
    """The arrays of `Looks`, and the working copies."""
    patches, places = zip(*(find_spots(copy, grids) for copy in batch.ycrcb), strict=True)
    parts = [statistics.table(batch), np.array(patches), np.array(places)]
    return [*parts, batch.centre.pixels] if resized else parts, batch.copies


def _store(count: int, like: Array) -> Array:
    shape = (count, *like.shape[1:])
    if count * like[0].nbytes <= _MOST_BYTES_HELD:
        return np.empty(shape, like.dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, like.dtype, "w+", shape=shape)
