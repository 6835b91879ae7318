"""Near neighbours in an embedding: the only evidence of duplicates, or proposals to verify."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from featrace.arrays import Array
from featrace.data.links import Links
from featrace.stats.neighbours import nearest_others

_NEIGHBOURS = 12
# A duplicate lies this much nearer than a sample's farthest neighbour, and than an unrelated one.
_OF_NEIGHBOURS, _OF_UNRELATED = 0.4, 0.3
# This near, beside an unrelated sample, it is a duplicate even if all the neighbours are as well.
_SURELY = 0.03
# The chance that a distinct neighbour comes that near.
_BY_CHANCE = 1e-4
# With fewer columns than this, distinct samples can hardly be told from duplicates.
_LEAST_COLUMNS = 16
# A sample's nearest few are proposed, if they stand out from its other neighbours.
_PROPOSED, _WORTH_PROPOSING = 2, 0.75
_SAMPLE = 512


def near_embeddings(matrix: Array, tested: Array, among: Array | None = None) -> Links:
    """The similarity is the cosine that the pair would have, were unrelated samples orthogonal.

    Of the sorted rows `among`, the `tested` are compared with all, and the others with each other.
    """
    among = np.arange(len(matrix)) if among is None else among
    known, rows = among[~tested[among]], among[tested[among]]
    if matrix.shape[1] < _LEAST_COLUMNS or len(known) <= _NEIGHBOURS:
        return Links.joined()
    passes = [(known, *nearest_others(matrix, known, known, _NEIGHBOURS))]
    if len(rows):
        passes.append((rows, *nearest_others(matrix, rows, among, _NEIGHBOURS)))
    sample = matrix[known[:: len(known) // _SAMPLE + 1]]
    unrelated = np.sqrt(2 * sample.var(axis=0, dtype=float).sum())
    # In d dimensions, the share r^d of the neighbours lie within r times the farthest's distance.
    ratio = min(_OF_NEIGHBOURS, _BY_CHANCE ** (1 / _dimensions(sample)))
    least = _SURELY * unrelated * (ratio / _OF_NEIGHBOURS) ** 2
    found = []
    for rows, nearest, distances in passes:
        bar = np.clip(ratio * distances[:, -1:], least, _OF_UNRELATED * unrelated)
        own, rank = np.nonzero(distances < bar)
        similarity = 1 - (distances[own, rank] / unrelated) ** 2
        found.append(Links(rows[own], nearest[own, rank], similarity))
    return Links.joined(*found)


def proposed_pairs(
    matrix: Array, rows: Array, among: Array, clusters: Array
) -> tuple[Array, Array]:
    """Neighbours of `rows` that are not yet in their cluster."""
    if len(among) <= _NEIGHBOURS:
        return rows[:0], rows[:0]
    nearest, distances = nearest_others(matrix, rows, among, _NEIGHBOURS)
    wanted = (clusters[nearest] != clusters[rows, None]) & (
        distances < _WORTH_PROPOSING * distances[:, -1:]
    )
    own, rank = np.nonzero(wanted & (wanted.cumsum(axis=1) <= _PROPOSED))
    return rows[own], nearest[own, rank]


def _dimensions(sample: Array) -> float:
    """The intrinsic dimension, from how fast the outer half of the exact neighbours recede.

    A trained model's embeddings have many columns, but may vary along only a few directions.
    """
    distances = np.sort(euclidean_distances(sample.astype(float)), axis=1) + 1e-30
    growth = distances[:, _NEIGHBOURS] / distances[:, _NEIGHBOURS // 2]
    return float(np.log(2) / max(np.median(np.log(growth)), 1e-6))
