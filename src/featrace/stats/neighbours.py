"""Near neighbours among many vectors: exact while that is cheap, and approximate beyond."""

import cv2
import numpy as np
from sklearn.neighbors import NearestNeighbors

from featrace.arrays import Array
from featrace.data.blocks import Rows, blocks
from featrace.stats import device
from featrace.stats.inverted_file import approximate_neighbours

_KD_TREES = {"algorithm": 1, "trees": 4}
_LEAVES_CHECKED = 48
_DIMENSIONS = 32
_FITTED_VECTORS = 5000
# Wider vectors are first projected at random, which keeps distances and spares a cubic cost.
_WIDEST = 1024
# Full whitening would raise the weakest directions, which are mostly noise, to the strongest.
_WHITENING = 0.35
# Up to this many pairs an exact search is quick enough.
_MOST_PAIRS_FOR_EXACT = 10_000**2


def nearest_others(matrix: Array, rows: Array, among: Array, count: int) -> tuple[Array, Array]:
    """(rows, count) neighbours within the sorted rows `among`, and distances, the nearest first.

    `rows` are among them too.
    """
    places = _search(Rows(matrix, rows), Rows(matrix, among), count + 1)
    found, distances = np.empty((len(rows), count), int), np.empty((len(rows), count), np.float32)
    # The searches expand the square, which loses the digits that tell a duplicate.
    for block in blocks(len(rows), (count + 1) * matrix.shape[1], "Measuring distances"):
        nearest, own = among[places[block]], rows[block, None]
        gaps = matrix[nearest].astype(np.float32, copy=False)
        gaps -= matrix[own]
        lengths = np.sqrt(np.einsum("nkd,nkd->nk", gaps, gaps))
        lengths[nearest == own] = np.inf
        order = lengths.argsort(axis=1)[:, :count]
        found[block] = np.take_along_axis(nearest, order, axis=1)
        distances[block] = np.take_along_axis(lengths, order, axis=1)
    return found, distances


def _search(queries: Rows, vectors: Rows, count: int) -> Array:
    if (found := device.exact_neighbours(queries, vectors, count)) is not None:
        return found
    if len(queries) * len(vectors) > _MOST_PAIRS_FOR_EXACT:
        return approximate_neighbours(queries, vectors, count)
    index = NearestNeighbors(algorithm="brute").fit(vectors[:])
    return np.asarray(index.kneighbors(queries[:], count, return_distance=False))


class Index:
    """The randomised k-d trees of FLANN (Muja and Lowe 2014), on the leading principal axes.

    A search costs about log N. It may miss a neighbour, but seldom a close one.
    """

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
