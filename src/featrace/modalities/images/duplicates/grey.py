"""The small grey images in which copies are sought."""

import cv2
import numpy as np

from featrace.arrays import Array, Pixels
from featrace.modalities.images.images import Images

SMALL_SIDE, LARGE_SIDE = 32, 64
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_BATCH = 256
# In grey levels: how flat padding is, after compression.
_FLAT = 10
# A picture fills this share of its frame even when it is turned by 45 degrees and shrunk to fit.
_LEAST_PICTURE = 0.45
# A turned frame, cut off by the new one, has up to eight straight sides and is mostly not blank.
_MOST_SIDES, _STRAIGHT, _LEAST_FILLED = 8, 0.02, 0.8
_EDGE = np.ones((5, 5), np.uint8)


def grey_images(images: Images, rows: Array, known: Array) -> Pixels:
    """(rows, S, S), where S suits the `known` rows.

    Files are read again only if they are held smaller than both they and S are.
    """
    own_side = np.median(images.shorter_sides(known))
    side = SMALL_SIDE if own_side < (SMALL_SIDE + LARGE_SIDE) / 2 else LARGE_SIDE
    source = side if images.size < min(side, own_side) else images.size
    grey = np.empty((len(rows), side, side), np.uint8)
    for start in range(0, len(rows), _BATCH):
        pixels = images.at(rows[start : start + _BATCH], source)
        for row, image in enumerate(np.einsum("nchw,c->nhw", pixels, _LUMA), start):
            if source != side:
                how = cv2.INTER_AREA if source > side else cv2.INTER_LINEAR
                image = cv2.resize(image, (side, side), interpolation=how)
            grey[row] = image + 0.5
    corners = np.sort(grey[:, [0, 0, -1, -1], [0, -1, 0, -1]].astype(int), axis=1)
    for row in np.flatnonzero(corners[:, 3] - corners[:, 0] <= _FLAT).tolist():
        grey[row] = _without_padding(grey[row], int(corners[row, 1]))
    return grey


def _without_padding(image: Pixels, padding: int) -> Pixels:
    """The blank corners of a turned image, or the bars of a padded one, filled from the picture.

    Their edges would be the image's strongest detail, and its original has none there.
    """
    differing = (np.abs(image.astype(int) - padding) > _FLAT).astype(np.uint8)
    if not differing.any():
        return image
    outline = cv2.convexHull(cv2.findNonZero(differing))
    hull = cv2.fillConvexPoly(np.zeros_like(image), outline, 1)
    # A subject on a plain ground is no padded picture: it is rounded, or does not span the frame.
    framed = (
        len(cv2.approxPolyDP(outline, _STRAIGHT * len(image), closed=True)) <= _MOST_SIDES
        and np.ptp(outline[:, 0], axis=0).max() == len(image) - 1
        and differing.sum() > _LEAST_FILLED * hull.sum()
    )
    if not framed or hull.mean() < _LEAST_PICTURE or hull[[0, 0, -1, -1], [0, -1, 0, -1]].all():
        return image
    picture = cv2.erode(hull, _EDGE, borderValue=0).astype(np.float32)
    width = len(image) / 16
    total, weight = (cv2.GaussianBlur(a, (0, 0), width) for a in (image * picture, picture))
    filling = (total + 1e-3 * np.average(image, weights=picture)) / (weight + 1e-3)
    return np.where(picture > 0, image, filling.round().astype(np.uint8))
