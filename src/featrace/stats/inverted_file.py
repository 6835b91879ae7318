"""Approximate neighbours by an inverted file (Sivic and Zisserman 2003), from parts of FAISS.

k-means divides the vectors into cells, and a query is compared with all of its nearest few cells.
FAISS's own IndexIVFFlat would copy the vectors, and scan them for one query at a time. Here each
cell meets all of its queries in one matrix product.
"""

import sys
from typing import Any

import numpy as np

from featrace.arrays import Array
from featrace.data.blocks import Rows, at_most, blocks
from featrace.progress import stage

# Each query meets about this many vectors, whatever their number.
_COMPARED = 3000
_LEAST_CELLS_VISITED = 3
_FITTED_PER_CELL, _ITERATIONS = 40, 8


def approximate_neighbours(queries: Rows, vectors: Rows, count: int) -> Array:
    """(queries, count) places in `vectors`, the nearest first."""
    cells = _Cells(vectors)
    wanted = round(max(_COMPARED, count) * len(cells.centres) / len(vectors))
    n_visited = min(max(wanted, _LEAST_CELLS_VISITED), len(cells.centres))
    visits = cells.nearest(queries, n_visited)
    are_the_same = queries.matrix is vectors.matrix and np.array_equal(queries.index, vectors.index)
    homes = visits[:, 0] if are_the_same else cells.nearest(vectors, 1)[:, 0]
    members, visitors = (_by_cell(own.ravel(), len(cells.centres)) for own in (homes, visits))
    best = _faiss().ResultHeap(len(queries), count)
    with stage("Finding neighbours", visits.size, if_long=True) as advance:
        for own, asking in zip(members, visitors, strict=True):
            if len(own) and len(asking):
                rows = asking // n_visited
                _add(best, queries.take(rows), rows, vectors.take(own), own, cells.origin)
            advance(len(asking))
    best.finalize()
    if len(short := np.flatnonzero(best.I[:, -1] < 0)):
        # Their cells held too few, so they meet all the vectors.
        again, every = _faiss().ResultHeap(len(short), count), np.arange(len(vectors))
        for block in blocks(*vectors.shape):
            some = vectors.take(block), every[block]
            _add(again, queries.take(short), np.arange(len(short)), *some, cells.origin)
        again.finalize()
        best.I[short] = again.I
    return np.asarray(best.I)


class _Cells:
    """About the root of the number of vectors. `origin` is taken off all, to keep their digits."""

    def __init__(self, vectors: Rows) -> None:
        count = round(len(vectors) ** 0.5)
        sample = vectors[at_most(len(vectors), _FITTED_PER_CELL * count, seed=0)]
        self.origin = sample.mean(axis=0, dtype=float).astype(np.float32)
        means = _faiss().Kmeans(
            vectors.shape[1], count, niter=_ITERATIONS, seed=0, min_points_per_centroid=1
        )
        means.train(_centred(sample, self.origin))
        self.centres = means.centroids

    def nearest(self, points: Rows, count: int) -> Array:
        found = np.empty((len(points), count), np.int32)
        for block in blocks(*points.shape, "Indexing the embeddings"):
            found[block] = _faiss().knn(_centred(points[block], self.origin), self.centres, count)[
                1
            ]
        return found


def _add(
    best: Any, queries: Rows, rows: Array, vectors: Rows, places: Array, origin: Array
) -> None:
    """Offers `vectors`, which have these `places`, to the `rows` of the heap `best`."""
    held, count = _centred(vectors[:], origin), min(best.k, len(vectors))
    for block in blocks(*queries.shape):
        distances, found = _faiss().knn(_centred(queries[block], origin), held, count)
        best.add_result_subset(rows[block], distances, places[found])


def _centred(points: Array, origin: Array) -> Array:
    return np.ascontiguousarray(points - origin, np.float32)


def _by_cell(cells: Array, count: int) -> list[Array]:
    edges = np.bincount(cells, minlength=count).cumsum()[:-1]
    return np.split(np.argsort(cells, kind="stable"), edges)


def _faiss() -> Any:
    import faiss

    if sys.platform == "darwin":
        # There FAISS and torch each bring an OpenMP runtime, and threads of both can crash.
        faiss.omp_set_num_threads(1)
    return faiss
