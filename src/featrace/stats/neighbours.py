"""Near neighbours among many vectors, by the randomised k-d trees of FLANN (Muja and Lowe 2014)."""

import cv2
import numpy as np
from sklearn.neighbors import NearestNeighbors

from featrace.arrays import Array

_KD_TREES = {"algorithm": 1, "trees": 4}
_LEAVES_CHECKED = 48
_DIMENSIONS = 32
_FITTED_VECTORS = 5000
# Wider vectors are first projected at random, which keeps distances and spares a cubic cost.
_WIDEST = 1024
# Full whitening would raise the weakest directions, which are mostly noise, to the strongest.
_WHITENING = 0.35
# Among so few vectors an exact search is quick enough.
_MOST_FOR_EXACT = 10_000
_BATCH = 512


def nearest_others(matrix: Array, rows: Array, among: Array, count: int) -> tuple[Array, Array]:
    """(rows, count) neighbours within the sorted rows `among`, and distances, the nearest first."""
    vectors = matrix if len(among) == len(matrix) else matrix[among]
    places, exact = np.searchsorted(among, rows), len(among) <= _MOST_FOR_EXACT
    index = NearestNeighbors(algorithm="brute").fit(vectors) if exact else Index(vectors)
    rows_found, distances_found = [], []
    for batch in np.array_split(places, len(rows) // _BATCH + 1):
        if isinstance(index, Index):
            nearest = index.nearest(batch, count + 1)
        else:
            nearest = index.kneighbors(vectors[batch], count + 1, return_distance=False)
        gaps = vectors[nearest].astype(np.float32, copy=False) - vectors[batch, None]
        distances = np.sqrt(np.einsum("nkd,nkd->nk", gaps, gaps))
        distances[nearest == batch[:, None]] = np.inf
        order = distances.argsort(axis=1)[:, :count]
        rows_found.append(among[np.take_along_axis(nearest, order, axis=1)])
        distances_found.append(np.take_along_axis(distances, order, axis=1))
    return np.concatenate(rows_found), np.concatenate(distances_found)


class Index:
    """A search costs about log N. It may miss a neighbour, but seldom a close one."""

    def __init__(self, vectors: Array) -> None:
        self._points = _projected(vectors)
        # The trees are drawn from OpenCV's generator, and the same data must give the same split.
        cv2.setRNGSeed(0)
        self._trees = cv2.flann.Index(self._points, _KD_TREES)

    def nearest(self, rows: Array, count: int) -> Array:
        """(rows, count), the nearest first. A vector is among its own neighbours."""
        count = min(count, len(self._points))
        effort = {"checks": max(_LEAVES_CHECKED, 2 * count)}
        return np.asarray(self._trees.knnSearch(self._points[rows], count, params=effort)[0])


def _projected(vectors: Array) -> Array:
    """On the leading principal axes, partly whitened, at unit length."""
    if vectors.shape[1] > _WIDEST:
        shape = vectors.shape[1], _WIDEST
        vectors = vectors @ np.random.default_rng(0).standard_normal(shape, np.float32)
    sample = vectors[:: -(-len(vectors) // _FITTED_VECTORS)].astype(np.float32)
    centre = sample.mean(axis=0)
    sample -= centre
    variances, axes = np.linalg.eigh(sample.T @ sample)
    variances, axes = variances[-_DIMENSIONS:], axes[:, -_DIMENSIONS:]
    axes = axes / (variances.clip(0) + 1e-3 * variances[-1] + 1e-30) ** _WHITENING
    points = np.asarray(vectors @ axes - centre @ axes, np.float32)
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-30))
