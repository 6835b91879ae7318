"""Round patches that a copy still has after it is cropped, turned, mirrored or recoloured.

Each image gives its strongest blobs, as extremes of the Hessian's determinant in scale space
(Lindeberg 1998), and its centre. A patch is read on rings, and each ring as a Fourier series c[m].
A turn by t multiplies c[m] by exp(i m t) and a mirror conjugates it, so Re(c[m] c[m]*) between any
two rings survives both. That is what is indexed. The phases then tell how two patches are turned.

Places and sizes are in units of half the image's side, from its centre.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from featrace.arrays import Array, Pixels

# Standard deviations of the blurs, a factor apart. Blobs lie on all but the first and the last.
_STEP = 1.3
_BLURS = 0.06 * _STEP ** np.arange(7)
_RINGS = np.array([0.9, 1.8, 2.7, 3.6])
_ANGLES, _HARMONICS = 16, 5
# Two sizes of the centre, for a copy that was not cropped or was cropped evenly.
_CENTRE_SIZES = np.array([0.26, 0.2])
_TRIED_TURNS = 48
_TINY = 1e-6
_BATCH, _SERIES_AT_ONCE = 32, 20_000


@dataclass(frozen=True, eq=False)
class Landmarks:
    """`places` (K, 3) holds x, y and size. `series` (K, harmonics, rings) has unit length."""

    images: Array
    places: Array
    series: Array

    def invariants(self) -> Array:
        """(K, features), the same however the patch is turned or mirrored."""
        parts = np.array_split(self.series, len(self.series) // _SERIES_AT_ONCE + 1)
        return np.concatenate([_invariants(part) for part in parts])


def find_landmarks(grey: Pixels, n_blobs: int) -> Landmarks:
    """Of images (N, S, S), in their order. Patches with nothing in them are left out."""
    starts = range(0, len(grey), _BATCH)
    parts = [_of_batch(grey[k : k + _BATCH].astype(np.float32), k, n_blobs) for k in starts]
    return Landmarks(*(np.concatenate(own) for own in zip(*parts, strict=True)))


def _of_batch(grey: Array, first_image: int, n_blobs: int) -> tuple[Array, Array, Array]:
    count, side = grey.shape[:2]
    levels = np.stack([blur @ grey @ blur.T for blur in _blurs(side)], axis=1)
    centres = np.c_[np.zeros((len(_CENTRE_SIZES), 2)), _CENTRE_SIZES]
    blobs, found = _blobs(levels, n_blobs)
    places = np.concatenate([np.broadcast_to(centres, (count, *centres.shape)), blobs], axis=1)
    images, index = np.nonzero(np.c_[np.ones((count, len(centres)), bool), found])
    places = places[images, index].astype(np.float32)
    series = _series(levels, images, places)
    lengths = np.linalg.norm(series, axis=(1, 2))
    kept = lengths > 1
    series = series[kept] / lengths[kept, None, None]
    return images[kept] + first_image, places[kept], series.astype(np.complex64)


def alignments(landmarks: Landmarks, first: Array, second: Array) -> Array:
    """For pairs of landmarks, the maps (K, 2, 3) from the first one's image to the second one's."""
    own, other = landmarks.series[first], landmarks.series[second]
    turns = np.arange(_TRIED_TURNS) * 2 * np.pi / _TRIED_TURNS
    waves = np.exp(1j * np.arange(_HARMONICS)[:, None] * turns).astype(np.complex64)
    fits = np.hstack([(np.einsum("kmr,kmr->km", s, other) @ waves).real for s in (own.conj(), own)])
    best = fits.argmax(axis=1)
    angle, mirror = turns[best % _TRIED_TURNS], np.where(best < _TRIED_TURNS, 1, -1)
    here, there = landmarks.places[first], landmarks.places[second]
    cos, sin = there[:, 2] / here[:, 2] * [np.cos(angle), np.sin(angle)]
    linear = np.moveaxis(np.array([[cos, -sin * mirror], [sin, cos * mirror]]), 2, 0)
    shift = there[:, :2, None] - linear @ here[:, :2, None]
    return np.concatenate([linear, shift], axis=2)


def _invariants(series: Array) -> Array:
    waves = series[:, 1:]
    first, second = np.triu_indices(len(_RINGS))
    products = (waves[..., first] * waves[..., second].conj()).real
    # Dividing by the amplitude keeps a weak harmonic from vanishing in the square.
    products /= np.linalg.norm(waves, axis=2, keepdims=True) + _TINY
    return np.hstack([series[:, 0].real, *products.swapaxes(0, 1)])


@cache
def _blurs(side: int) -> Array:
    """(blurs, side / 2, side): each blurs one axis and halves it."""
    fine, coarse = ((np.arange(n) + 0.5) * 2 / n for n in (side, side // 2))
    weights = np.exp(-0.5 * ((coarse[:, None] - fine) / _BLURS[:, None, None]) ** 2)
    # Numbers too small for a float32 would slow every product.
    weights[weights < _TINY] = 0
    return np.asarray(weights / weights.sum(axis=2, keepdims=True), np.float32)


def _blobs(levels: Array, wanted: int) -> tuple[Array, Array]:
    """(N, wanted, 3) places, the strongest first, and which of them are blobs at all."""
    count, side = len(levels), levels.shape[2]
    strength = _hessian_determinant(levels) * (_BLURS[:, None, None] ** 4).astype(np.float32)
    highest = np.maximum(np.maximum(strength[:, :-2], strength[:, 2:]), strength[:, 1:-1])
    highest = np.maximum(np.maximum(highest[:, :, :-2], highest[:, :, 2:]), highest[:, :, 1:-1])
    highest = np.maximum(np.maximum(highest[..., :-2], highest[..., 2:]), highest[..., 1:-1])
    inner = strength[:, 1:-1, 1:-1, 1:-1]
    # A patch that hangs over the edge differs in a crop, so blobs count less as they near it.
    margin = 1 - np.abs((np.arange(2, side - 2) + 0.5) * 2 / side - 1)
    room = np.minimum.outer(margin, margin) / (_RINGS[-1] * _BLURS[1:-1, None, None])
    peaks = ((inner >= highest) * inner * (room.clip(max=1) ** 4).astype("f4")).reshape(count, -1)
    best = np.argpartition(-peaks, wanted, axis=1)[:, :wanted]
    at = np.array(np.unravel_index(best, inner.shape[1:])) + 1
    image, exact = np.arange(count)[:, None], at.astype(float)
    for axis, step in enumerate(np.eye(3, dtype=int)[:, :, None, None]):
        below, middle, above = (strength[image, *(at + k * step)] for k in (-1, 0, 1))
        bend = np.maximum(2 * middle - below - above, np.finfo(np.float32).tiny)
        exact[axis] += np.clip((above - below).astype(float) / (2 * bend), -0.5, 0.5)
    y, x = (exact[1:] + 1.5) * 2 / side - 1
    places = np.stack([x, y, _BLURS[0] * _STEP ** exact[0]], axis=2)
    return places, peaks[image, best] > 0


def _hessian_determinant(levels: Array) -> Array:
    twice = 2 * levels[..., 1:-1, 1:-1]
    across = levels[..., 1:-1, 2:] + levels[..., 1:-1, :-2] - twice
    down = levels[..., 2:, 1:-1] + levels[..., :-2, 1:-1] - twice
    slope = levels[..., 2:] - levels[..., :-2]
    mixed = (slope[..., 2:, :] - slope[..., :-2, :]) / 4
    return np.asarray(across * down - mixed * mixed)


def _series(levels: Array, images: Array, places: Array) -> Array:
    side = levels.shape[2]
    circle = _RINGS[:, None] * np.exp(2j * np.pi * np.arange(_ANGLES) / _ANGLES)
    x, y, size = places.T[:, :, None]
    columns, rows = (
        ((centre + size * offset.ravel() + 1) * side / 2 - 0.5).clip(0, side - 1)
        for centre, offset in ((x, circle.real), (y, circle.imag))
    )
    # A blur somewhat finer than the blob keeps detail, and is still smooth between the samples.
    level = np.rint(np.log(size / _BLURS[0]) / np.log(_STEP) - 2).clip(0)
    rows += side * (images[:, None] * len(_BLURS) + level)
    maps = (np.asarray(columns, np.float32), np.asarray(rows, np.float32))
    rings = cv2.remap(levels.reshape(-1, side), *maps, cv2.INTER_LINEAR).reshape(-1, *circle.shape)
    rings -= rings.mean(axis=(1, 2), keepdims=True)
    series = np.fft.rfft(rings)[..., :_HARMONICS].transpose(0, 2, 1)
    # Photographs have most of their energy in the lowest harmonics, which tell the least.
    return np.asarray(series * np.r_[0.5, np.arange(1, _HARMONICS) ** 0.7][:, None])
