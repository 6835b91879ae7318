"""Further shots of one scene, which are too unlike to be duplicates."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from featrace.arrays import Array
from featrace.data.dataset import TRAIN, Dataset
from featrace.data.split import LEAST_PER_CLASS
from featrace.stats.held_out_groups import directions
from featrace.stats.neighbours import nearest_others


@dataclass(frozen=True)
class Limits:
    """Set on DINOv2's embeddings of the groceries, LC25000 and the guard's ordinary sets."""

    # The distance of a look-alike, as a share of that of the neighbour twice a group's size away.
    # Against the whole class, any subclass would pass for a scene.
    near: float = 0.6
    # Any set has a few close pairs. Ordinary ones have up to 0.18 of their rows in groups.
    least_share: float = 0.2
    # Chains of look-alikes end at this share of a class, within these counts.
    largest_share: float = 0.05
    largest: tuple[int, int] = (8, 50)


_LIMITS = Limits()
_NEIGHBOURS = 5


def look_alike_groups(dataset: Dataset, features: Array) -> Array:
    """(N,): for each training row with a look-alike, the id of one of its group, or else "".

    All are "" unless look-alikes are common.
    """
    train, found = dataset.rows_of(TRAIN), np.full(len(dataset), "", object)
    points, ids = directions(features[train]), dataset.ids_of(train)
    for label in np.unique(dataset.labels[train]):
        rows = np.flatnonzero(dataset.labels[train] == label)
        if len(rows) >= LEAST_PER_CLASS:
            for group in _groups(points[rows]):
                found[train[rows[group]]] = ids[rows[group[0]]]
    return found if np.mean(found[train] != "") >= _LIMITS.least_share else np.full_like(found, "")


def _groups(points: Array) -> list[list[int]]:
    every = np.arange(len(points))
    largest = np.clip(_LIMITS.largest_share * len(points), *_LIMITS.largest)
    nearest, distances = nearest_others(
        points, every, every, min(int(2 * largest), len(points) // 2)
    )
    usual, nearest = distances[:, -1].clip(1e-6), nearest[:, :_NEIGHBOURS]
    distances = distances[:, :_NEIGHBOURS]
    ratios = (distances / np.minimum(usual[:, None], usual[nearest])).ravel()
    groups = DisjointSet(every.tolist())
    for link in np.argsort(ratios, kind="stable")[: np.count_nonzero(ratios < _LIMITS.near)]:
        ends = int(link // _NEIGHBOURS), int(nearest.flat[link])
        if sum(map(groups.subset_size, ends)) <= largest:
            groups.merge(*ends)
    return [sorted(group) for group in groups.subsets() if len(group) > 1]
