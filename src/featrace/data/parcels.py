"""Images packed for another process, still encoded wherever their reader can give them so."""

from collections.abc import Callable
from functools import partial

import numpy as np

from featrace.arrays import Pixels
from featrace.data.imageset import ImageReader

# It can be pickled, needs no file, and gives the pixels when it is called.
Parcel = Callable[[], Pixels]


def packed(reader: ImageReader, row: int, size: int | None) -> Parcel:
    """`reader.read(row, size)`, left to the receiver if the reader has a method `packed`."""
    if (pack := getattr(reader, "packed", None)) is not None:
        parcel: Parcel = pack(row, size)
        return parcel
    return partial(np.asarray, reader.read(row, size))
