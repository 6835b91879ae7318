"""Decoded images, kept for the later passes over their parts and their edits."""

from featrace.arrays import Pixels
from featrace.data.imageset import ImageReader
from featrace.data.parcels import Parcel, packed

# About 1,700 images of 224 px. Of a larger set, later passes see too few to matter.
_MOST_BYTES = 2**28


class Remembering:
    """Keeps the images that are read at `size`, if all `count` of them would fit."""

    def __init__(self, reader: ImageReader, size: int, count: int) -> None:
        self._reader, self._size = reader, size
        self._keeps = count * 3 * size**2 <= _MOST_BYTES
        self._kept: dict[int, Pixels] = {}

    def read(self, row: int, size: int | None = None) -> Pixels:
        if size != self._size or not self._keeps:
            return self._reader.read(row, size)
        if row not in self._kept:
            self._kept[row] = self._reader.read(row, size)
        return self._kept[row]

    def key(self, row: int) -> str:
        return self._reader.key(row)

    def packed(self, row: int, size: int | None) -> Parcel:
        return packed(self._reader, row, size)
