"""Lays one image on another, and measures whether their fine detail is the same.

Two photographs of like things agree in outline once they are aligned, but only copies agree in
detail. A first guess at the affine map is refined by Gauss-Newton steps (Lucas and Kanade 1981),
from coarse to fine, on images whose local contrast is evened out so that colours do not count.
"""

from functools import cache

import cv2
import numpy as np

from featrace.arrays import Array, Pixels

# The side at which to align, the number of steps, and the correlation that is needed to go on.
_OUTLINE = 16
_STAGES = ((_OUTLINE, 2, 0.5), (_OUTLINE, 2, 0.62), (32, 3, 0.5))
# In pixels of each stage: the blurs between which detail lies, and that over which it is evened.
_FINE, _COARSE, _LOCAL = 0.6, 1.6, 3.0
# Detail fainter than this share of the image's own, or than this many grey levels, stays faint.
_FAINT_SHARE, _FAINT_LEVELS = 0.3, 0.3
# The overlap must cover this share of one image, and this share of the other.
_LEAST_OVERLAPS = (0.5, 0.25)
_MOST_STRETCH = 2.0
# The share of a frame that has detail, beyond which more adds no certainty.
_AMPLE_DETAIL = 0.4
_DAMPING = 1e-3
_BATCH = 128
# Every third pixel, which falls on a diagonal lattice.
_GLANCED = np.arange(0, _OUTLINE**2, 3)


class Overlay:
    """Compares `grey` images (N, S, S), given by their rows.

    `maps` (K, 2, 3) take points of the first image of each pair to the second, in units of half a
    side from the centre.
    """

    def __init__(self, grey: Pixels) -> None:
        self._grey = grey
        batches = range(0, len(grey), _BATCH)
        self._outlines = np.concatenate([_detail(grey[k : k + _BATCH], _OUTLINE) for k in batches])

    def glance(self, first: Array, second: Array, maps: Array) -> Array:
        """A rough correlation of the outlines as the maps lay them, to choose among guesses."""
        points = maps.astype(np.float32) @ _grid(_OUTLINE)[:, _GLANCED]
        overlap = np.abs(points).max(axis=1) < 1
        x, y = ((points + 1) * (_OUTLINE / 2)).astype(np.int32).clip(0, _OUTLINE - 1).swapaxes(0, 1)
        flat = self._outlines.reshape(-1)
        fixed = flat[first[:, None] * _OUTLINE**2 + _GLANCED]
        laid = flat[second[:, None] * _OUTLINE**2 + (y * _OUTLINE + x)]
        # A small overlap agrees by chance more easily.
        trust = np.sqrt(overlap.mean(axis=1))
        return np.asarray(trust * _correlation(fixed[:, None], laid[:, None], overlap[:, None]))

    def similarity(self, first: Array, second: Array, maps: Array) -> Array:
        """The correlation of the detail where they overlap, or 0 if they could not be aligned."""
        parts = [slice(start, start + _BATCH) for start in range(0, len(maps), _BATCH)]
        return np.concatenate([[], *(self._compared(first[p], second[p], maps[p]) for p in parts)])

    def _compared(self, first: Array, second: Array, maps: Array) -> Array:
        alive, scores = np.arange(len(maps)), np.zeros(len(maps))
        for side, steps, needed in _STAGES:
            fixed, moving = (
                self._outlines[rows] if side == _OUTLINE else _detail(self._grey[rows], side)
                for rows in (first[alive], second[alive])
            )
            for _ in range(steps):
                maps = _refined(fixed, moving, maps)
            laid, overlap = _laid(moving, maps)
            kept = (_correlation(fixed, laid, overlap) > needed) & _plausible(maps, overlap)
            alive, maps = alive[kept], maps[kept]
            if not len(alive):
                return scores
        fixed, moving = (self._grey[rows[alive]].astype(np.float32) for rows in (first, second))
        laid, overlap = _laid(moving, maps, cv2.INTER_CUBIC)
        fixed, laid = (_detail(grey, grey.shape[1], overlap) for grey in (fixed, laid))
        # Two bottle caps on a plain board agree by chance, so a shortfall counts more there.
        covered = np.minimum(*((own * own).mean(axis=(1, 2)) for own in (fixed, laid)))
        scarcity = np.sqrt(_AMPLE_DETAIL / covered.clip(1e-6, _AMPLE_DETAIL))
        scores[alive] = np.maximum(1 - (1 - _correlation(fixed, laid, overlap)) * scarcity, 0)
        return scores


def _detail(grey: Array, side: int, within: Array | None = None) -> Array:
    """(K, side, side): a band of fine frequencies, at about the same strength everywhere."""
    fine, coarse = (_blur(grey.shape[1], side, width) for width in (_FINE, _COARSE))
    grey = grey.astype(np.float32, copy=False)
    band = fine @ grey @ fine.T - coarse @ grey @ coarse.T
    if within is not None:
        band *= within
    energy, local = band * band, _blur(side, side, _LOCAL)
    faint = _FAINT_SHARE**2 * energy.mean(axis=(1, 2), keepdims=True) + _FAINT_LEVELS**2
    return np.asarray(band / np.sqrt(local @ energy @ local.T + faint))


@cache
def _blur(side: int, new_side: int, width: float) -> Array:
    """(new_side, side): blurs one axis by `width` new pixels, and resamples it."""
    offsets = np.arange(new_side)[:, None] + 0.5 - (np.arange(side) + 0.5) * new_side / side
    weights = np.exp(-0.5 * (offsets / width) ** 2)
    # Numbers too small for a float32 would slow every product.
    weights[weights < 1e-6] = 0
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


@cache
def _grid(side: int) -> Array:
    """(3, side²): x, y and 1 for each pixel."""
    y, x = (np.indices((side, side)).reshape(2, -1) + 0.5) * 2 / side - 1
    return np.array([x, y, np.ones_like(x)], np.float32)


def _laid(images: Array, maps: Array, how: int = cv2.INTER_LINEAR) -> tuple[Array, Array]:
    """The images as seen through the maps, and where both have pixels away from their edges."""
    side = images.shape[1]
    to_pixels = np.array([[side / 2, 0, (side - 1) / 2], [0, side / 2, (side - 1) / 2], [0, 0, 1]])
    in_pixels = maps @ np.linalg.inv(to_pixels) * (side / 2)
    in_pixels[:, :, 2] += (side - 1) / 2
    laid, flags = np.empty_like(images), how | cv2.WARP_INVERSE_MAP
    for image, matrix, out in zip(images, in_pixels, laid, strict=True):
        cv2.warpAffine(image, matrix, (side, side), out, flags, cv2.BORDER_REPLICATE)
    grid, edge = _grid(side), 1 - 2 / side
    x, y = np.abs(maps.astype(np.float32) @ grid).transpose(1, 0, 2)
    inside = (np.maximum(x, y) < edge) & (np.abs(grid[:2]).max(axis=0) < edge)
    return laid, inside.reshape(laid.shape)


def _refined(fixed: Array, moving: Array, maps: Array) -> Array:
    """One step, along the mean of both images' gradients (Benhimane and Malis 2004)."""
    count, side = fixed.shape[:2]
    laid, overlap = _laid(moving, maps)
    down, across = np.gradient((fixed + laid) * np.float32(side / 4), axis=(1, 2))
    slopes = np.stack([across * overlap, down * overlap], axis=1).reshape(count, 2, 1, -1)
    jacobian = (slopes * _grid(side)).reshape(count, 6, -1)
    curvature = (jacobian @ jacobian.transpose(0, 2, 1)).astype(float)
    damping = _DAMPING * np.trace(curvature, axis1=1, axis2=2) / 6 + 1
    curvature += damping[:, None, None] * np.eye(6)
    step = np.linalg.solve(curvature, jacobian @ (fixed - laid).reshape(count, -1, 1))
    return np.asarray(maps + maps[:, :, :2] @ step.reshape(count, 2, 3))


def _correlation(first: Array, second: Array, overlap: Array) -> Array:
    first, second = first * overlap, second * overlap
    both, own, other = (
        np.einsum("kij,kij->k", a, b)
        for a, b in ((first, second), (first, first), (second, second))
    )
    return np.asarray(both / np.sqrt(own * other + 1))


def _plausible(maps: Array, overlap: Array) -> Array:
    larger, smaller = np.linalg.svd(maps[:, :, :2], compute_uv=False).T
    share = overlap.mean(axis=(1, 2)) / (1 - 2 / overlap.shape[1]) ** 2
    shares = np.sort([share, share * larger * smaller], axis=0)
    most, least = _LEAST_OVERLAPS
    return np.asarray((shares[1] > most) & (shares[0] > least) & (larger < _MOST_STRETCH * smaller))
