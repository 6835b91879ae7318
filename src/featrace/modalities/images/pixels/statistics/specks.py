"""Dust and dead pixels: many small things, none of which is rare enough to be a mark."""

from functools import cache

import cv2
import numpy as np

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels.batch import ImageBatch

_RADII = (1, 3)
_DEPTHS = (10, 32)


def specks(batch: ImageBatch) -> dict[str, Array]:
    """How many pixels are darker, or lighter, than a whole ring around them. No edge or line is."""
    names = (
        f"{shade} specks within {radius} px, {what}"
        for radius in _RADII
        for shade in ("dark", "light")
        for what in (*(f"{depth} levels deep" for depth in _DEPTHS), "the deepest")
    )
    counts = np.array([_counts(grey) for grey in batch.greys])
    return dict(zip(names, np.log(counts.T + 3), strict=True))


def _counts(grey: Pixels) -> list[int]:
    counts = []
    for radius in _RADII:
        darker = cv2.subtract(cv2.erode(grey, ring(radius)), grey)
        lighter = cv2.subtract(grey, cv2.dilate(grey, ring(radius)))
        for depths in (darker, lighter):
            counts += [int(np.count_nonzero(depths > depth)) for depth in _DEPTHS]
            counts.append(int(depths.max()))
    return counts


@cache
def ring(radius: int) -> Pixels:
    distance = np.hypot(*np.indices((2 * radius + 1,) * 2) - radius)
    return np.asarray(np.abs(distance - radius) < 0.5, np.uint8)
