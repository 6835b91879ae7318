"""The small things that stand out in an image, at three scales, each with the pixels around it.

Each cell of a grid gives its brightest, its darkest and its most colourful spot, by a difference
of Gaussians. So a mark gives the same spots wherever it lies, and clutter elsewhere hides none.
"""

from itertools import pairwise

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from featrace.arrays import Array, Pixels

# Marks are sought with the shorter side at most this long.
WORKING_SIDE = 224
PATCH = 9
# Bright, dark and colourful.
SORTS = 3
# Cells a side, at each halving of the image.
_GRIDS = (5, 4, 3)
_LEAST_CELL = 14
# Whole numbers are filtered faster than floats. This keeps fractions of a grey level in them.
_GAIN = 16


def working_copy(image: Pixels) -> Pixels:
    """An RGB image (H, W, 3) at the working size, in its own proportions."""
    height, width = image.shape[:2]
    scale = min(WORKING_SIDE / min(height, width), 2 * WORKING_SIDE / max(height, width))
    if scale >= 1:
        return np.ascontiguousarray(image)
    size = (max(round(width * scale), 1), max(round(height * scale), 1))
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))


def grids_for(side: int) -> tuple[int, ...]:
    """Small images have room for fewer cells, and for fewer halvings."""
    fitting = (min(most, (side >> k) // _LEAST_CELL) for k, most in enumerate(_GRIDS))
    return tuple(cells for cells in fitting if cells) or (1,)


def groups_of(grids: tuple[int, ...]) -> list[slice]:
    """The runs of an image's spots that are of one sort at one scale, finest first."""
    ends = np.cumsum([0, *np.repeat(np.square(grids), SORTS)]).tolist()
    return [slice(start, stop) for start, stop in pairwise(ends)]


def find_spots(image: Pixels, grids: tuple[int, ...]) -> tuple[Pixels, Array]:
    """Patches (K, PATCH, PATCH, 3) in YCrCb, and places (K, 3), of a working copy.

    A place is a row and a column as shares of the sides, and the number of halvings.
    """
    level = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    patches, places = [], []
    for halvings, cells in enumerate(grids):
        level = cv2.pyrDown(level) if halvings else level
        height, width = level.shape[:2]
        rows, columns = _peaks(level, cells)
        rim = PATCH // 2
        padded = cv2.copyMakeBorder(level, rim, rim, rim, rim, cv2.BORDER_REPLICATE)
        patches.append(sliding_window_view(padded, (PATCH, PATCH, 3))[rows, columns, 0])
        places.append(np.stack([rows / height, columns / width, np.full(len(rows), halvings)], 1))
    return np.concatenate(patches), np.concatenate(places, dtype=np.float32)


def _peaks(image: Pixels, cells: int) -> tuple[Array, Array]:
    height, width = image.shape[:2]
    tall, wide = -(-height // cells), -(-width // cells)
    luma, red, blue = map(_contrast, cv2.split(image))
    maps = np.zeros((2, cells * tall, cells * wide), np.int16)
    maps[0, :height, :width], maps[1, :height, :width] = luma, np.abs(red) + np.abs(blue)
    luma, colour = maps.reshape(2, cells, tall, cells, wide).swapaxes(2, 3).reshape(2, cells**2, -1)
    rows, columns = np.divmod([luma.argmax(1), luma.argmin(1), colour.argmax(1)], wide)
    down, across = np.divmod(np.arange(cells**2), cells)
    return (
        np.minimum(rows + down * tall, height - 1).ravel(),
        np.minimum(columns + across * wide, width - 1).ravel(),
    )


def _contrast(plane: Pixels) -> Array:
    fine = cv2.GaussianBlur(plane.astype(np.uint16) * _GAIN, (3, 3), 0).view(np.int16)
    return np.asarray(fine - cv2.blur(fine, (7, 7)))
