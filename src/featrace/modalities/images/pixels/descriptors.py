"""Two descriptions of a spot: its exact shape, and the ink that it is drawn in.

A logo has the same shape in every image. Handwriting, an arrow or a ring has only the same ink:
its colour, its stroke's width and its sharpness, whichever way it is turned.
"""

from functools import cache

import numpy as np

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels.spots import PATCH

_SHAPE_SIZE = 64
# The weakest directions hold little but noise, so whitening must not raise them fully.
_WHITENING_FLOOR = 0.003
# In grey levels. A patch of less contrast has no shape to speak of.
_FAINT = 4
_RINGS = ((0.5, 1.5), (1.5, 2.9), (2.9, 4.6))
_HARMONICS = (1, 2, 3, 4)


def whitening(patches: Pixels) -> Array:
    """The matrix (values of a patch, 64) under which these patches' usual shapes count little."""
    size = 3 * PATCH**2
    centring = (np.eye(size) - np.tile(np.eye(3), (PATCH**2,) * 2) / PATCH**2).astype(np.float32)
    centred = patches.reshape(-1, size).astype(np.float32) @ centring
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + _FAINT * PATCH
    covariance = centred.T @ centred / len(centred)
    # Grey images have no colour to learn from, and a coloured mark among them must still show.
    covariance += 1e-4 * centring @ np.kron(_smoothness(), np.eye(3)) @ centring
    variances, directions = (part[..., -_SHAPE_SIZE:] for part in np.linalg.eigh(covariance))
    gains = np.sqrt(_WHITENING_FLOOR / (variances + _WHITENING_FLOOR))
    return np.asarray(centring @ directions * gains, np.float32)


def shapes(patches: Pixels, whitener: Array) -> Array:
    """(..., 64), of nearly unit length unless the patch is flat."""
    whitened = patches.reshape(-1, len(whitener)).astype(np.float32) @ whitener
    whitened /= np.sqrt(np.vecdot(whitened, whitened) + np.float32(_FAINT * PATCH) ** 2 / 4)[
        :, None
    ]
    return np.asarray(whitened.reshape(*patches.shape[:-3], -1))


def inks(patches: Pixels, places: Array) -> Array:
    """(..., features), each on a scale where 1 is a plain difference."""
    # With the spots along the last axis, every step works on long rows.
    values = np.ascontiguousarray(patches.reshape(-1, PATCH**2, 3).T).astype(np.float32)
    luma, centre = values[0], values[:, PATCH**2 // 2]
    rings, waves = _ring_weights()
    means = rings @ values
    spread = np.sqrt(np.maximum(rings @ luma**2 - means[0] ** 2, 0))
    real, imaginary = (waves @ luma).reshape(2, len(_HARMONICS), len(rings) - 1, -1)
    square = luma.reshape(PATCH, PATCH, -1)
    steps = np.abs(square[1:, 1:] - square[:-1, 1:]) + np.abs(square[1:, 1:] - square[1:, :-1])
    steps = steps.reshape(-1, luma.shape[1])
    lightest, darkest = luma.max(axis=0), luma.min(axis=0)
    chroma, tint = centre[1:] - 128, centre[1:] - means[1:, -1]
    down, across, halvings = places.reshape(-1, 3).T
    features = [
        *(np.stack([centre[0], lightest, darkest]) - 128) / 40,
        *chroma / 12,
        np.hypot(*chroma) / 16,
        *np.arcsinh((centre[0] - means[0]) / 12),
        *np.arcsinh(tint / 6),
        np.log(np.hypot(*tint) + 2) * 1.5,
        *np.log(spread + 2) * 1.5,
        *(4 * np.hypot(real, imaginary) / (spread[1:] + 2)).reshape(-1, luma.shape[1]),
        *np.log(rings[1:] @ (np.abs(luma - centre[0]) < 8).astype(np.float32) + 0.1) * 1.5,
        5 * (steps < 3).mean(axis=0, dtype=np.float32),
        4 * steps.max(axis=0) / (lightest - darkest + 8),
        3 * np.log((steps.mean(axis=0) + 1) / (spread.mean(axis=0) + 1)),
        *(2 * np.stack([down, across]) - 1),
        halvings,
    ]
    return np.stack(features, axis=1, dtype=np.float32).reshape(*patches.shape[:-3], -1)


def _offsets() -> Array:
    return np.asarray(np.indices((PATCH, PATCH)).reshape(2, -1) - PATCH // 2)


def _smoothness() -> Array:
    down, across = _offsets()
    return np.asarray(np.exp(-((down - down[:, None]) ** 2 + (across - across[:, None]) ** 2) / 6))


@cache
def _ring_weights() -> tuple[Array, Array]:
    """Means over each ring, and the cosines and sines of each harmonic round the outer two."""
    down, across = _offsets()
    radius, angle = np.hypot(down, across), np.arctan2(down, across)
    rings = np.array([(low < radius) & (radius < high) for low, high in _RINGS], np.float32)
    rings /= rings.sum(axis=1, keepdims=True)
    waves = np.array([part(k * angle) for part in (np.cos, np.sin) for k in _HARMONICS])
    waves = waves[:, None] - (waves @ rings[1:].T)[..., None]
    return rings, (waves * rings[1:]).reshape(-1, PATCH**2).astype(np.float32)
