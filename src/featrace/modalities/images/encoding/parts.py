"""An image's subject and its background, as the patches that a pass of the backbone may see."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from featrace.arrays import Array, Pixels
from featrace.checks.base import Part
from featrace.data.imageset import ImageReader
from featrace.data.parcels import Parcel, packed

# Above this a mask's patch is of the subject. Against the Oxford pets' outlines, 0.35 to 0.5 tie.
SUBJECT_FROM = 0.35
_BACKGROUND_SHARE = 0.3
# Images that keep equally many patches run as one batch, so the count goes up in steps.
_STEPS = 16


def patches_of(mask: Array, part: Part) -> Array:
    """Which cells of a square `mask` make up the part. The background is what lies farthest off."""
    inside = mask > SUBJECT_FROM
    if part == "subject":
        step = max(mask.size // _STEPS, 1)
        count, order = step * max(-(-inside.sum() // step), 1), -mask
    else:
        count = max(round(_BACKGROUND_SHARE * mask.size), 1)
        order = mask - ndimage.distance_transform_edt(~inside)
    kept = np.zeros(mask.size, bool)
    kept[np.argsort(order, axis=None, kind="stable")[:count]] = True
    return kept.reshape(mask.shape)


@dataclass(frozen=True, eq=False)
class PartReader:
    """Reads images with an alpha channel that is opaque on one part."""

    reader: ImageReader
    masks: Array
    part: Part

    def read(self, row: int, size: int | None = None) -> Pixels:
        return _with_alpha(lambda: self.reader.read(row, size), self.masks[row], self.part)

    def packed(self, row: int, size: int | None) -> Parcel:
        return partial(_with_alpha, packed(self.reader, row, size), self.masks[row], self.part)

    def key(self, row: int) -> str:
        kept = np.packbits(patches_of(self.masks[row], self.part))
        return f"{kept.tobytes().hex()}:{self.reader.key(row)}"


def _with_alpha(image: Parcel, mask: Array, part: Part) -> Pixels:
    pixels, kept = image(), patches_of(mask, part)
    patch = len(pixels) // len(kept)
    cell = (np.arange(len(pixels)) // patch).clip(max=len(kept) - 1)
    return np.dstack([pixels, 255 * kept[np.ix_(cell, cell)].astype(np.uint8)])
