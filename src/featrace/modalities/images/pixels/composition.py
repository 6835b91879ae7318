"""What kind of picture an image is, told by coarse measures that processing leaves alone.

All are ranks or ratios within one small grey image, so tone, colour and grain cancel out.
"""

import cv2
import numpy as np
from scipy.stats import rankdata

from featrace.arrays import Array, Pixels
from featrace.modalities.images.pixels.batch import flat

CELLS = 5
_SIDE = 32
_BUSY_CELLS = 4


def thumbnails(images: Pixels) -> Array:
    """(N, CELLS ** 2) mean levels of images (N, 3, H, W)."""
    return flat(_shrunk(images[:, 1], CELLS))


def composition(images: Pixels) -> Array:
    """(N, measures): where an image is light, where it is busy, and how its edges run."""
    greys = [_shrunk(images[:, 1], _SIDE >> halvings) for halvings in range(3)]
    slopes = [_slopes(grey) for grey in greys]
    sizes = [np.abs(own) + np.float32(0.01) for own in slopes]
    columns = [values for pair in zip(slopes, sizes, strict=True) for values in _edges(*pair)]
    strengths = [*(flat(own).mean(axis=1) for own in sizes), flat(greys[-1]).std(axis=1) + 0.1]
    columns += list(np.diff(np.log(strengths), axis=0))
    places = thumbnails(images), flat(_shrunk(sizes[0], _BUSY_CELLS))
    return np.column_stack([*columns, *(rankdata(own, axis=1) for own in places)])


def _slopes(greys: Array) -> Array:
    """As complex numbers, so that a power multiplies the angle."""
    down, across = np.diff(greys, axis=1), np.diff(greys, axis=2)
    return np.asarray(across[:, 1:] + across[:, :-1] + 1j * (down[..., 1:] + down[..., :-1]))


def _edges(slopes: Array, sizes: Array) -> list[Array]:
    """How upright, how parallel, how rectangular and how sparse the edges are."""
    doubled, sizes = flat(np.square(slopes / sizes)), flat(sizes)
    weights = sizes / sizes.sum(axis=1, keepdims=True)
    leading = (doubled * weights).sum(axis=1)
    rectangular = np.vecdot(np.square(doubled).real, weights)
    return [leading.real, np.abs(leading), rectangular, np.vecdot(weights, weights)]


def _shrunk(greys: Array, side: int) -> Array:
    down, across = (_averaging(length, side) for length in greys.shape[1:])
    return np.asarray(down @ greys.astype(np.float32) @ across.T)


def _averaging(length: int, side: int) -> Array:
    identity = np.eye(length, dtype=np.float32)
    return np.asarray(cv2.resize(identity, (length, side), interpolation=cv2.INTER_AREA))
