"""An image's fine detail over the detail around it, in which a faint mark shows on any scene."""

import cv2
import numpy as np

from featrace.arrays import Array, Pixels

# In grey levels: below it, a place is flat, and its ripples are not magnified further.
_QUIET = 2.0
# A mark may hang over the edge by this share of its size.
_OVERHANG = 0.25


def local_contrast(image: Pixels) -> Array:
    """(H, W) of an RGB image. Its values lie within about 3 of zero."""
    luma = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    detail = luma - cv2.blur(luma, (5, 5))
    return np.asarray(detail / (cv2.blur(np.abs(detail), (7, 7)) + np.float32(_QUIET)))


def best_match(contrast: Array, template: Array) -> tuple[float, int, int]:
    """The amount of `template` where there is most, as a share of it, and its top and left."""
    tall, wide = (
        max(int(_OVERHANG * side), side - room)
        for side, room in zip(template.shape, contrast.shape, strict=True)
    )
    padded = cv2.copyMakeBorder(contrast, tall, tall, wide, wide, cv2.BORDER_CONSTANT)
    _, most, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(padded, template, cv2.TM_CCORR))
    return most / (float(np.square(template).sum()) + 1e-9), top - tall, left - wide


def window(image: Array, top: int, left: int, height: int, width: int) -> Array:
    """A part of an image (H, W, ...), with zeros wherever it lies outside."""
    part = np.zeros((height, width, *image.shape[2:]), image.dtype)
    inside = image[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)]
    down, across = max(-top, 0), max(-left, 0)
    part[down : down + inside.shape[0], across : across + inside.shape[1]] = inside
    return part
