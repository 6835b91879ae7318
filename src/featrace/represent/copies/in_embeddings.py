"""Near neighbours in an embedding: proposals where there are pixels, or else the only evidence."""

import numpy as np

from featrace.arrays import Array
from featrace.represent.copies.links import Links
from featrace.represent.copies.neighbours import Index

_NEIGHBOURS = 12
# A copy lies this much nearer than a sample's farthest neighbour, and than an unrelated sample.
_OF_NEIGHBOURS, _OF_UNRELATED = 0.4, 0.3
# This near, beside an unrelated sample, it is a copy even if all the neighbours are as well.
_SURELY = 0.03
# In fewer dimensions than this, distinct samples come that near by chance.
_LEAST_DIMENSIONS = 16
# Pixels are compared for a sample's nearest few, if they stand out from its other neighbours.
_PROPOSED, _WORTH_PROPOSING = 2, 0.75
_BATCH = 512


def near_embeddings(matrix: Array) -> Links:
    """The similarity is the cosine that the pair would have, were unrelated samples orthogonal."""
    if matrix.shape[1] < _LEAST_DIMENSIONS or len(matrix) <= _NEIGHBOURS:
        return Links.joined()
    nearest, distances = _neighbours(matrix)
    sample = matrix[:: len(matrix) // _BATCH + 1]
    unrelated = np.sqrt(2 * sample.var(axis=0, dtype=float).sum())
    bar = np.clip(
        _OF_NEIGHBOURS * distances[:, -1:], _SURELY * unrelated, _OF_UNRELATED * unrelated
    )
    rows, rank = np.nonzero(distances < bar)
    return Links(rows, nearest[rows, rank], 1 - (distances[rows, rank] / unrelated) ** 2)


def proposed_pairs(matrix: Array, clusters: Array) -> tuple[Array, Array]:
    """Neighbours that are not yet in one cluster. The first rows are in ascending order."""
    if len(matrix) <= _NEIGHBOURS:
        return clusters[:0], clusters[:0]
    nearest, distances = _neighbours(matrix)
    wanted = (clusters[nearest] != clusters[:, None]) & (
        distances < _WORTH_PROPOSING * distances[:, -1:]
    )
    rows, rank = np.nonzero(wanted & (wanted.cumsum(axis=1) <= _PROPOSED))
    return rows, nearest[rows, rank]


def _neighbours(matrix: Array) -> tuple[Array, Array]:
    """(N, neighbours) rows and their exact distances, the nearest first."""
    index, rows_found, distances_found = Index(matrix), [], []
    for rows in np.array_split(np.arange(len(matrix)), len(matrix) // _BATCH + 1):
        nearest = index.nearest(rows, _NEIGHBOURS + 1)
        gaps = matrix[nearest].astype(np.float32, copy=False) - matrix[rows, None]
        distances = np.sqrt(np.einsum("nkd,nkd->nk", gaps, gaps))
        distances[nearest == rows[:, None]] = np.inf
        order = distances.argsort(axis=1)[:, :_NEIGHBOURS]
        rows_found.append(np.take_along_axis(nearest, order, axis=1))
        distances_found.append(np.take_along_axis(distances, order, axis=1))
    return np.concatenate(rows_found).astype(int), np.concatenate(distances_found)
