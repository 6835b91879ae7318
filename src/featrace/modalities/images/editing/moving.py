"""The editor of a mark that lies at another place in each image, and must first be found there."""

from dataclasses import dataclass

import cv2
import numpy as np

from featrace.arrays import Array, Pixels
from featrace.modalities.images.scan.detectors import Detector, Ink, Stamp

CUTOUT_SIDE = 96
# Soft edges, and the ringing of compression, reach this far beyond a mark.
MARGIN = np.ones((5, 5), np.uint8)


@dataclass(frozen=True, eq=False)
class MovingMark:
    """Works on images of any size. The mark is filled in from around it.

    So that the filling says nothing, an image without the mark has a like place filled in too.

    weights, grids, threshold: the detector's. A stamp's `weights` are its template.
    shapes: (k, 2) the usual heights and widths of working copies, to undo the squashing.
    cutouts: (m, side, side, 4) marks as RGBA. boxes: (m, 4) their places, as shares of the sides.
    bank: for each donor, its cutout, or -1 if it has no mark.
    """

    weights: Array
    grids: Array
    threshold: Array
    shapes: Array
    cutouts: Array
    boxes: Array
    bank: Array

    @property
    def detector(self) -> Detector:
        return Stamp(self.weights) if self.weights.ndim == 2 else Ink(self.weights, self.grids)

    def edit(self, images: Array, donors: Array | None) -> Array:
        edited = np.empty_like(images)
        for index, image in enumerate(images):
            pixels = np.ascontiguousarray(np.rint(image).clip(0, 255).transpose(1, 2, 0), np.uint8)
            score, mask = self.find(pixels)
            if score <= self.threshold:
                mask = self._layer(int(pixels.sum()) % len(self.cutouts), pixels)[..., 3] > 0
            pixels = cv2.inpaint(pixels, mask.astype(np.uint8), 2, cv2.INPAINT_NS)
            if donors is not None and (cutout := self.bank[donors[index]]) >= 0:
                layer = self._layer(cutout, pixels).astype(np.float32)
                pixels = pixels + layer[..., 3:] / 255 * (layer[..., :3] - pixels)
            edited[index] = pixels.transpose(2, 0, 1)
        return edited

    def find(self, image: Pixels) -> tuple[float, Array]:
        """The score of an image (H, W, 3), and a mask of its likeliest mark."""
        found = [
            self.detector.locate(_resized(image, *shape), float(self.threshold))
            for shape in self.shapes.tolist()
        ]
        score, mask = max(found, key=lambda own: own[0])
        wider = cv2.dilate(255 * mask.astype(np.uint8), MARGIN)
        return score, _resized(wider, *image.shape[:2]) > 0

    def _layer(self, cutout: int, image: Pixels) -> Pixels:
        height, width = image.shape[:2]
        box = self.boxes[cutout] * (width, height, width, height)
        left, top = np.minimum(np.rint(box[:2]), (width - 1, height - 1)).astype(int)
        right, bottom = np.maximum(np.rint(box[2:]), (left + 1, top + 1)).astype(int)
        layer = np.zeros((height, width, 4), np.uint8)
        layer[top:bottom, left:right] = _resized(self.cutouts[cutout], bottom - top, right - left)
        return layer


def cut_out(copy: Pixels, mask: Array) -> Pixels:
    """The masked pixels of a working copy, as RGBA, from the mask's own box."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    whole = np.dstack([copy, 255 * mask.astype(np.uint8)])
    return _resized(whole[top : top + height, left : left + width], CUTOUT_SIDE, CUTOUT_SIDE)


def _resized(image: Pixels, height: int, width: int) -> Pixels:
    shrinks = height <= image.shape[0] and width <= image.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, (int(width), int(height)), interpolation=method))
