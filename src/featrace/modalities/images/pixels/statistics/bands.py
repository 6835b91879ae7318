"""The strength of each frequency band in an image's 8 px blocks, for blocks of each contrast.

Noise shows in the flattest blocks, blur in the strongest, and denoising in those between. Within
one such group the bands depend far less on the subject than they do over a whole image.
"""

from functools import cache

import numpy as np
from scipy import fft

from featrace.arrays import Array

_DCT = fft.dct(np.eye(8, dtype=np.float32), axis=0, norm="ortho")
_BLOCK_DCT = np.ascontiguousarray(np.kron(_DCT, _DCT).T)
_DOWN, _ACROSS = np.indices((8, 8)).reshape(2, -1)
_EDGES = (0.5, 2.1, 3.3, 4.6, 6.3)
RINGS = len(_EDGES)
RANKS = {
    "the flattest areas": (0, 0.06),
    "flat areas": (0.06, 0.3),
    "textures": (0.3, 0.7),
    "edges": (0.7, 0.94),
    "the strongest edges": (0.94, 1),
}
# Rounding to whole grey levels leaves about this much in every coefficient.
_ROUNDING = np.float32(0.25)


def coefficients(plane: Array) -> Array:
    """(N, rows, columns, 64): the cosine transform of each whole block of (N, H, W)."""
    count, rows, columns = len(plane), plane.shape[1] // 8, plane.shape[2] // 8
    if not rows * columns:
        return coefficients(
            np.pad(plane, ((0, 0), (0, 8 * (not rows)), (0, 8 * (not columns))), "edge")
        )
    # A block's row moves as one item, which is several times quicker than pixel by pixel.
    lines = plane[:, : 8 * rows, : 8 * columns].view(f"V{8 * plane.itemsize}")
    blocks = lines.reshape(count, rows, 8, columns).mT.ravel().view(plane.dtype).reshape(-1, 64)
    return np.asarray(blocks.astype(np.float32, copy=False) @ _BLOCK_DCT).reshape(
        count, rows, columns, 64
    )


def block_bands(plane: Array) -> Array:
    """(N, RINGS + 3, rows, columns) logarithms: the rings, detail down and across, and the mean.

    The blocks lie halfway between JPEG's, whose own coefficients are mostly rounded to zero.
    """
    shift = 4 * (min(plane.shape[1:]) >= 20)
    sizes = coefficients(plane[:, shift:, shift:])
    np.abs(sizes, out=sizes)
    bands = _weights() @ sizes.reshape(len(plane), -1, 64).mT
    return np.asarray(np.log(bands + _ROUNDING)).reshape(len(plane), -1, *sizes.shape[1:3])


def by_rank(bands: Array, key: Array, spans: tuple[tuple[float, float], ...]) -> Array:
    """(N, bands, spans): the means of (N, bands, blocks) over spans of the ranks of `key`."""
    ranks = np.empty(key.shape, np.intp)
    np.put_along_axis(ranks, np.argsort(key, axis=1), np.arange(key.shape[1]), axis=1)
    return np.asarray(bands @ _span_weights(key.shape[1], spans)[ranks])


def floors(bands: Array) -> Array:
    """(N, bands): the level of each band where it is weakest, over pairs of neighbouring blocks."""
    pairs = (bands[..., 1:] + bands[..., :-1]) / 2 if bands.shape[3] > 1 else bands
    ordered = np.sort(pairs.reshape(*bands.shape[:2], -1), axis=2)
    return np.asarray(ordered[..., : 1 + ordered.shape[2] // 40].mean(axis=2))


@cache
def _span_weights(blocks: int, spans: tuple[tuple[float, float], ...]) -> Array:
    weights = np.zeros((blocks, len(spans)), np.float32)
    for column, (low, high) in enumerate(spans):
        first = int(low * blocks)
        weights[first : max(int(high * blocks), first + 1), column] = 1
    return np.asarray(weights / weights.sum(axis=0))


@cache
def _weights() -> Array:
    ring = np.digitize(np.hypot(_DOWN, _ACROSS), _EDGES)
    masks = [ring == index + 1 for index in range(RINGS)]
    masks += [(_DOWN > 2) & (_ACROSS < 2), (_ACROSS > 2) & (_DOWN < 2), ring == 0]
    return np.asarray(np.array(masks) / np.sum(masks, axis=1)[:, None], np.float32)
