"""What finds a mark wherever it lies, in a working copy: by its template, or by its ink."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels.batch import ImageBatch
from featrace.modalities.images.pixels.descriptors import inks
from featrace.modalities.images.pixels.local_contrast import best_match, local_contrast, window
from featrace.modalities.images.pixels.spots import PATCH, as_ycrcb, find_spots

# How far a pixel's luma and colour may lie from those of the ink's spot, in levels.
_SAME_INK = np.array([45, 22, 22])
# Ink that runs over more of the image than this has run into the scene.
_LARGEST_MARK = 0.12
_MOST_SPOTS = 6
# The local contrast of a mark reaches this many pixels beyond it.
_HALO = 2


@dataclass(frozen=True, eq=False)
class Stamp:
    """A mark that is the same in every image. `template` (h, w) is its mean local contrast."""

    template: Array

    def scores(self, copies: Sequence[Pixels]) -> Array:
        return np.array([best_match(local_contrast(copy), self.template)[0] for copy in copies])

    def locate(self, copy: Pixels, threshold: float) -> tuple[float, Array]:
        """The image's score, and a mask (H, W) of the place that is most like the mark."""
        score, top, left = best_match(local_contrast(copy), self.template)
        strength = np.abs(self.template)
        outline = np.zeros(strength.shape, np.uint8)
        corners = cv2.findNonZero((strength > 0.25 * strength.max()).astype(np.uint8))
        cv2.fillConvexPoly(outline, cv2.convexHull(corners), 1)
        return score, window(outline, -top, -left, *copy.shape[:2]) > 0

    def __call__(self, batch: ImageBatch) -> Array:
        return self.scores(batch.copies)


@dataclass(frozen=True, eq=False)
class Ink:
    """A mark of changing shape. `weights` score the features of each of an image's spots."""

    weights: Array
    grids: Array

    def scores(self, copies: Sequence[Pixels]) -> Array:
        found = [find_spots(as_ycrcb(copy), tuple(self.grids.tolist())) for copy in copies]
        patches, places = (np.array(part) for part in zip(*found, strict=True))
        return np.asarray((ink_features(inks(patches, places)) @ self.weights).max(axis=1))

    def locate(self, copy: Pixels, threshold: float) -> tuple[float, Array]:
        """The image's score, and a mask (H, W) of the strokes through its best spots."""
        colours = as_ycrcb(copy)
        patches, places = find_spots(colours, tuple(self.grids.tolist()))
        scores = ink_features(inks(patches, places)) @ self.weights
        mask, sure = np.zeros(copy.shape[:2], bool), scores > (threshold + scores.max()) / 2
        for spot in np.argsort(-scores)[: np.clip(sure.sum(), 1, _MOST_SPOTS)]:
            inside = np.minimum(np.rint(places[spot, :2] * mask.shape), np.subtract(mask.shape, 1))
            row, column = inside.astype(int).tolist()
            if not mask[row, column]:
                mask |= _same_ink(colours, row, column, PATCH << int(places[spot, 2]))
        return float(scores.max()), mask

    def __call__(self, batch: ImageBatch) -> Array:
        return self.scores(batch.copies)


Detector = Stamp | Ink


def ink_features(inks: Array) -> Array:
    """With their squares, a linear score can ask for one value and not only for more or less."""
    return np.concatenate([inks, inks * inks / 4], axis=-1)


def _same_ink(colours: Pixels, row: int, column: int, side: int) -> Array:
    """Strokes of a pixel's colour that are joined to it, or else the square of `side` around it."""
    ink = colours[row, column].astype(float)
    for tolerance in (_SAME_INK, _SAME_INK / 3):
        alike = cv2.inRange(colours, ink - tolerance, ink + tolerance)
        # Letters of a word, and ticks of a ruler, lie a little apart.
        joined = cv2.dilate(alike, np.ones((2 * _HALO + 3,) * 2, np.uint8))
        parts = cv2.connectedComponents(joined)[1]
        if (found := (parts == parts[row, column]) & (alike > 0)).mean() < _LARGEST_MARK:
            return np.asarray(found)
    square = np.ones((side, side), bool)
    return window(square, side // 2 - row, side // 2 - column, *colours.shape[:2])
