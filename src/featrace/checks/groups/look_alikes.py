"""Further shots of one scene, which are too unlike to be duplicates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from sklearn.preprocessing import normalize

from featrace.arrays import Array
from featrace.data.blocks import blocks
from featrace.data.dataset import TRAIN, Dataset, join_clusters
from featrace.data.split import LEAST_PER_CLASS
from featrace.stats.held_out_groups import directions, some_groups
from featrace.stats.neighbours import nearest_others


@dataclass(frozen=True)
class Limits:
    """Set on DINOv2's embeddings of the groceries, LC25000 and the guard's ordinary sets."""

    # The distance of a look-alike, as a share of that of the neighbour twice a group's size away.
    # Against the whole class, any subclass would pass for a scene.
    near: float = 0.6
    # Once look-alikes are known to be common, to miss one is worse than to join two scenes.
    near_once_common: float = 0.8
    # Any set has a few close pairs. Ordinary ones have up to 0.18 of their rows in groups.
    least_share: float = 0.2
    # Chains of look-alikes end at this share of a class, within these counts.
    largest_share: float = 0.05
    largest: tuple[int, int] = (8, 50)


_LIMITS = Limits()
_NEIGHBOURS = 5
# In units of the mean variance within groups.
_SHRINKAGE = 5


def look_alike_groups(dataset: Dataset, features: Array) -> tuple[Array, Array]:
    """Close groups, and looser ones that hold them. All are "" unless look-alikes are common.

    Each is (N,): for a training row with a look-alike, the id of one of its group, or else "".
    """
    train, alone = dataset.rows_of(TRAIN), np.full(len(dataset), "", object)

    def named(leaders: Array) -> Array:
        found, grouped = alone.copy(), _in_a_group(leaders)
        found[train[grouped]] = dataset.ids_of(train)[leaders[grouped]]
        return found

    points, labels = directions(features[train]), dataset.labels[train]
    close = _linked(points, labels, np.arange(len(train)), _LIMITS.near)
    if np.mean(_in_a_group(close)) < _LIMITS.least_share:
        return alone, alone
    _discount_within(points, join_clusters(close, dataset.clusters[train]))
    return named(close), named(_linked(points, labels, close, _LIMITS.near_once_common))


def _in_a_group(groups: Array) -> Array:
    return np.asarray(np.bincount(groups)[groups] > 1)


def _discount_within(points: Array, groups: Array) -> None:
    """Shrinks, in place, the directions in which shots of one scene differ, such as a turn."""
    rows = some_groups(np.flatnonzero(_in_a_group(groups)), groups, seed=0)
    offsets = points[rows] - pd.DataFrame(points[rows]).groupby(groups[rows]).transform("mean")
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    floor = _SHRINKAGE * variances.mean() + 1e-9
    whitener = (axes / np.sqrt(variances + floor)).astype(np.float32)
    for block in blocks(*points.shape):
        points[block] = normalize(points[block] @ whitener)


def _linked(points: Array, labels: Array, leaders: Array, near: float) -> Array:
    """`leaders` has the first row of each row's group. The same, with further links."""
    leaders = leaders.copy()
    for label in np.unique(labels):
        if len(rows := np.flatnonzero(labels == label)) >= LEAST_PER_CLASS:
            for group in _groups(points[rows], np.searchsorted(rows, leaders[rows]), near):
                leaders[rows[group]] = rows[group[0]]
    return leaders


def _groups(points: Array, leaders: Array, near: float) -> list[list[int]]:
    every = np.arange(len(points))
    largest = np.clip(_LIMITS.largest_share * len(points), *_LIMITS.largest)
    nearest, distances = nearest_others(
        points, every, every, min(int(2 * largest), len(points) // 2)
    )
    usual, nearest = distances[:, -1].clip(1e-6), nearest[:, :_NEIGHBOURS]
    distances = distances[:, :_NEIGHBOURS]
    ratios = (distances / np.minimum(usual[:, None], usual[nearest])).ravel()
    groups = DisjointSet(every.tolist())
    for ends in enumerate(leaders.tolist()):
        groups.merge(*ends)
    for link in np.argsort(ratios, kind="stable")[: np.count_nonzero(ratios < near)]:
        ends = int(link // _NEIGHBOURS), int(nearest.flat[link])
        if sum(map(groups.subset_size, ends)) <= largest:
            groups.merge(*ends)
    return [sorted(group) for group in groups.subsets() if len(group) > 1]
