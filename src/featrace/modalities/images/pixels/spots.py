"""The small things that stand out in an image, at three scales, each with the pixels around it.

Each cell of a grid gives its brightest, its darkest and its most colourful spot, by a difference
of Gaussians. So a mark gives the same spots wherever it lies, and clutter elsewhere hides none.
"""

from functools import cache
from itertools import pairwise
from math import ceil, log2

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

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
# Above this scale interpolation skips no pixel, and is several times quicker than averaging.
_SLIGHT_SHRINKING = 0.7


def working_copy(image: Pixels) -> Pixels:
    """An RGB image (H, W, 3) at the working size, in its own proportions."""
    height, width = image.shape[:2]
    scale = min(WORKING_SIDE / min(height, width), 2 * WORKING_SIDE / max(height, width))
    if scale >= 1:
        return np.ascontiguousarray(image)
    size = (max(round(width * scale), 1), max(round(height * scale), 1))
    halvings = max(ceil(log2(_SLIGHT_SHRINKING / scale)), 0)
    for left in range(halvings, -1, -1):
        # Interpolating to exactly half of the size is averaging.
        image = np.asarray(cv2.resize(image, (size[0] << left, size[1] << left)))
    return image


def as_ycrcb(image: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))


def grids_for(side: int) -> tuple[int, ...]:
    """Small images have room for fewer cells, and for fewer halvings."""
    fitting = (min(most, (side >> k) // _LEAST_CELL) for k, most in enumerate(_GRIDS))
    return tuple(cells for cells in fitting if cells) or (1,)


@cache
def groups_of(grids: tuple[int, ...]) -> list[slice]:
    """The runs of an image's spots that are of one sort at one scale, finest first."""
    ends = np.cumsum([0, *np.repeat(np.square(grids), SORTS)]).tolist()
    return [slice(start, stop) for start, stop in pairwise(ends)]


def find_spots(image: Pixels, grids: tuple[int, ...]) -> tuple[Pixels, Array]:
    """Patches (K, PATCH, PATCH, 3), and places (K, 3), of a working copy in YCrCb.

    A place is a row and a column as shares of the sides, and the number of halvings.
    """
    patches, places = [], np.empty((groups_of(grids)[-1].stop, 3), np.float32)
    done, rim = 0, PATCH // 2
    for halvings, cells in enumerate(grids):
        image = np.asarray(cv2.pyrDown(image)) if halvings else image
        height, width = image.shape[:2]
        rows, columns = _peaks(image, cells)
        padded = cv2.copyMakeBorder(image, rim, rim, rim, rim, cv2.BORDER_REPLICATE)
        line, pixel, _ = padded.strides
        windows = as_strided(padded, (height, width, PATCH, 3 * PATCH), (line, pixel, line, 1))
        patches.append(windows[rows, columns])
        own = places[done : (done := done + len(rows))]
        own[:, 0], own[:, 1], own[:, 2] = rows / height, columns / width, halvings
    return np.concatenate(patches).reshape(-1, PATCH, PATCH, 3), places


def _peaks(image: Pixels, cells: int) -> tuple[Array, Array]:
    height, width = image.shape[:2]
    tall, wide = -(-height // cells), -(-width // cells)
    fine = cv2.GaussianBlur(np.multiply(image, _GAIN, dtype=np.uint16), (3, 3), 0).view(np.int16)
    fine -= cv2.blur(fine, (7, 7))
    luma, red, blue = cv2.split(fine)
    maps = np.zeros((2, cells * tall, cells * wide), np.int16)
    maps[0, :height, :width] = luma
    np.add(np.abs(red), np.abs(blue), out=maps[1, :height, :width])
    luma, colour = maps.reshape(2, cells, tall, cells, wide).swapaxes(2, 3).reshape(2, cells**2, -1)
    rows, columns = np.divmod([luma.argmax(1), luma.argmin(1), colour.argmax(1)], wide)
    down, across = np.divmod(np.arange(cells**2), cells)
    return (
        np.minimum(rows + down * tall, height - 1).ravel(),
        np.minimum(columns + across * wide, width - 1).ravel(),
    )
