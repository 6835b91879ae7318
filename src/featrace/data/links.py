"""Pairs of duplicates, and the clusters that they form."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import connected_components

from featrace.arrays import Array

# A cluster is crowded if it holds more than this share, and this number, of a class.
_CROWDED_SHARE, _CROWDED_COUNT = 0.4, 6
_LARGE = 5
_STRICTER = (0.8, 0.85, 0.9, 0.94, 0.97, 0.99, np.inf)


@dataclass(frozen=True, eq=False)
class Links:
    """Row `first[k]` duplicates row `second[k]`, with a `similarity[k]` of at most 1."""

    first: Array
    second: Array
    similarity: Array

    @classmethod
    def joined(cls, *parts: "Links") -> "Links":
        none = np.zeros(0, int)
        return cls(
            np.concatenate([none, *(part.first for part in parts)]),
            np.concatenate([none, *(part.second for part in parts)]),
            np.concatenate([[], *(part.similarity for part in parts)]),
        )

    def only(self, kept: Array) -> "Links":
        return Links(self.first[kept], self.second[kept], self.similarity[kept])

    def touch(self, mask: Array) -> Array:
        """Which links have an end among the masked rows."""
        return np.asarray(mask[self.first] | mask[self.second])

    def among(self, rows: Array) -> "Links":
        """From positions within `rows` to the rows themselves."""
        return Links(rows[self.first], rows[self.second], self.similarity)

    def clusters(self, count: int) -> Array:
        pairs = np.ones(len(self.first), bool), (self.first, self.second)
        graph = sparse.csr_array(pairs, shape=(count, count))
        return np.asarray(connected_components(graph, directed=False)[1])


def without_bridges(trusted: Links, others: Links, count: int, strong: float) -> Links:
    """All links, but for the `others` below `strong` that would merge two large clusters.

    Two videos of like things have so many pairs of frames that one of them passes by chance.
    """
    clusters = DisjointSet(range(count))
    for first, second in zip(trusted.first.tolist(), trusted.second.tolist(), strict=True):
        clusters.merge(first, second)
    kept = np.zeros(len(others.first), bool)
    for link in np.argsort(-others.similarity, kind="stable"):
        ends = int(others.first[link]), int(others.second[link])
        if others.similarity[link] >= strong or min(map(clusters.subset_size, ends)) < _LARGE:
            kept[link] = True
            clusters.merge(*ends)
    return Links.joined(trusted, others.only(kept))


def without_crowds(links: Links, labels: Array, rows: Array) -> tuple[Links, Array]:
    """The links that remain, and the rows of the clusters that had to be broken up.

    Only `rows` count towards the size of a class.

    Simple shapes, or parts under a fixed camera, link up until a class is one cluster, which could
    be neither split nor scanned. Within such a cluster, more is asked of a link until it parts.
    """
    allowed = np.maximum(
        _CROWDED_SHARE * np.bincount(labels[rows], minlength=labels.max() + 1), _CROWDED_COUNT
    )[labels]
    broken = np.zeros(len(labels), bool)
    for least in _STRICTER:
        clusters = links.clusters(len(labels))
        cells = clusters.astype(np.int64) * (labels.max() + 1) + labels
        _, cell, sizes = np.unique(cells, return_inverse=True, return_counts=True)
        crowded = np.isin(clusters, clusters[sizes[cell] > allowed])
        broken |= crowded
        links = links.only(~crowded[links.first] | (links.similarity >= least))
    return links, np.flatnonzero(broken)
