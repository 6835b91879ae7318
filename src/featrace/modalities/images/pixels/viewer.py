"""One look at each image: shrunk, at its own resolution, and at the size for marks."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from joblib import cpu_count

from featrace.arrays import Array, Pixels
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
        """(3, side, side) from the middle of an original."""
        part = middle(image.transpose(2, 0, 1), self.crop_side)
        if min(part.shape[1:]) == self.crop_side:
            return np.ascontiguousarray(part)
        missing = [(0, self.crop_side - length) for length in part.shape[1:]]
        return np.pad(part, [(0, 0), *missing], mode="symmetric")

    def batches(self, rows: Array) -> Iterator[ImageBatch]:
        """The images of `rows` in all their views, read a batch ahead."""

        def read(row: int) -> tuple[Pixels | None, Pixels]:
            image = self.original(row)
            return self.crop(image) if self.images.resized else None, working_copy(image)

        size = max(1, _BATCH_PIXELS // (self._side**2 + 3 * self.images.size**2))
        parts = [rows[start : start + size] for start in range(0, len(rows), size)]
        with ThreadPoolExecutor(min(cpu_count(), _MOST_READERS)) as pool:
            each = pool.map if self.images.resized else map
            ahead = each(read, parts[0] if parts else ())
            for index, part in enumerate(parts, start=1):
                crops, copies = zip(*ahead, strict=True)
                ahead = each(read, parts[index] if index < len(parts) else ())
                stacked = np.array(crops) if self.images.resized else None
                yield ImageBatch(np.asarray(self.images.small[part]), stacked, copies)

    def _spots(self, batch: ImageBatch) -> tuple[Pixels, Array]:
        patches, places = zip(*(find_spots(copy, self.grids) for copy in batch.ycrcb), strict=True)
        return np.array(patches), np.array(places)

    def look(self, rows: Array, advance: Callable[[int], None] = lambda count: None) -> Looks:
        stores: list[Array] = []
        kept: list[Pixels | None] = []
        room = _MOST_BYTES_HELD
        for batch in self.batches(rows):
            parts, copies = [statistics.table(batch), *self._spots(batch)], batch.copies
            if self.images.resized:
                parts.append(batch.centre.pixels)
            stores = stores or [_store(len(rows), part) for part in parts]
            for store, part in zip(stores, parts, strict=True):
                store[len(kept) : len(kept) + len(part)] = part
            room -= sum(copy.nbytes for copy in copies)
            kept += copies if room > 0 else [None] * len(copies)
            advance(len(copies))
        table, patches, places, *centres = stores
        return Looks(table, centres[0] if centres else None, patches, places, kept)


def _store(count: int, like: Array) -> Array:
    shape = (count, *like.shape[1:])
    if count * like[0].nbytes <= _MOST_BYTES_HELD:
        return np.empty(shape, like.dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, like.dtype, "w+", shape=shape)
