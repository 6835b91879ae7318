"""A table that holds each image's grey values in one cell, with spaces between them."""

import math
import re

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.images.layouts.frames import Frame
from featrace.errors import InputError

_PIXELS = re.compile(r"\d{1,3}( +\d{1,3}){63,}")


def with_images(frame: Frame) -> pd.DataFrame | None:
    """The table with arrays for its column of pixels, or None if it has no such column."""
    for name, cells in frame.text.items():
        if len(cells) and _PIXELS.fullmatch(cells.iloc[0]):
            images = [_image(frame.name, row, cell) for row, cell in enumerate(cells, start=1)]
            rest = frame.text.drop(columns=[name, "Unnamed: 0"], errors="ignore")
            return frame.with_numbers(rest).assign(**{str(name): images})
    return None


def _image(source: str, row: int, cell: str) -> Array:
    values = np.array(cell.split() if _PIXELS.fullmatch(cell) else [], int)
    side = math.isqrt(len(values))
    if not side or side * side != len(values) or values.max() > np.iinfo(np.uint8).max:
        raise InputError(
            f"{source}, row {row:,}: the pixels are no square of grey values from 0 to 255. Mend "
            "the row, or save the images as an .npz file."
        )
    return values.astype(np.uint8).reshape(side, side)
