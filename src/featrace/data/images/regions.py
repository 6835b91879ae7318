"""Where a box lies in the upright image, whatever frame it was drawn in."""

import numpy as np

from featrace.data.images.content import Region
from featrace.data.images.formats import Unreadable
from featrace.data.images.headers import SIDEWAYS, Header

_LEAST_SIDE = 4
# Resizing rounds each side to whole pixels.
_SAME_SHAPE = 0.02


def box_in(region: Region, header: Header) -> tuple[int, int, int, int]:
    """Left, top, right and bottom in whole pixels, within the image.

    Raises:
        Unreadable: if it holds next to nothing, or was drawn on an image of another shape.
    """
    corners, sides = np.reshape(region[:4], (2, 2)), np.array([header.width, header.height])
    if not np.isfinite(corners).all():
        raise Unreadable("its box has no finite edges")
    if region.relative:
        corners = corners * sides
    elif min(region.frame) > 0 and _alike(region.frame, (header.width, header.height)):
        corners = corners * (sides / region.frame)
    elif min(region.frame) > 0:
        if header.orientation not in SIDEWAYS or not _alike(region.frame, sides[::-1].tolist()):
            raise Unreadable(
                f"its box was drawn at a size of {region.frame[0]:g} x {region.frame[1]:g}, but "
                f"the image is {header.width} x {header.height}"
            )
        # It was drawn on the pixels as they are stored, before EXIF turns them.
        shares = (corners / region.frame)[:, ::-1]
        mirrored = [header.orientation in ("6", "7"), header.orientation in ("7", "8")]
        corners = np.sort(np.where(mirrored, 1 - shares, shares), axis=0) * sides
    left, top, right, bottom = corners.round().clip(0, sides).astype(int).ravel().tolist()
    if min(right - left, bottom - top) < _LEAST_SIDE:
        raise Unreadable(f"its box is under {_LEAST_SIDE} pixels a side, or lies outside the image")
    return left, top, right, bottom


def _alike(first: tuple[float, float], second: tuple[float, float]) -> bool:
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= _SAME_SHAPE
