"""The space in which fast features are sought, and the rows that are learned from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from featrace.arrays import Array
from featrace.stats.folds import assign_folds

_DIMENSIONS = 128
_FOLDS = 5
# The axes are settled by this many rows.
_MOST_FOR_AXES = 6000
_MOST_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Space:
    """`points` (N, D) of the dataset's `rows`, whose `labels` index `classes`.

    folds: a row is scored by what was fitted on the other folds.
    mean, projection: any sample's point is (embedding - mean) @ projection.
    """

    rows: Array
    points: Array
    labels: Array
    classes: Array
    folds: Array
    mean: Array
    projection: Array

    @property
    def one_hot(self) -> Array:
        return np.asarray(self.labels[:, None] == np.arange(len(self.classes)), np.float32)

    def crossings(self) -> Iterator[tuple[Array, Array]]:
        """Masks of the rows to fit on, and of those to score with the result."""
        for fold in np.unique(self.folds):
            yield self.folds != fold, self.folds == fold

    def among(self, labels: Array) -> "Space":
        """Some of the classes, given in ascending order."""
        kept = np.isin(self.labels, labels)
        return replace(
            self,
            rows=self.rows[kept],
            points=self.points[kept],
            labels=np.searchsorted(labels, self.labels[kept]),
            classes=self.classes[labels],
            folds=self.folds[kept],
        )

    def mapped(self, matrix: Array) -> "Space":
        matrix = matrix.astype(np.float32)
        return replace(self, points=self.points @ matrix, projection=self.projection @ matrix)


def space_of(features: Array, labels: Array, clusters: Array, rows: Array, seed: int) -> Space:
    """`features`, `labels` and `clusters` cover the dataset, and only `rows` of them are read.

    They are standardised and put on the leading axes, with the classes weighed equally.
    """
    classes, own = np.unique(labels[rows], return_inverse=True)
    folds = assign_folds(own, clusters[rows], _FOLDS, np.random.default_rng([seed, 8]))
    chosen = np.random.default_rng([seed, 9]).permutation(rows)[:_MOST_FOR_AXES]
    sample, weights = features[chosen].astype(np.float64), class_weights(labels[chosen])
    mean = weights @ sample
    spread = np.sqrt(weights @ np.square(sample - mean))
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=np.ptp(sample, axis=0) > 0)
    scaled = ((sample - mean) * factor * np.sqrt(weights)[:, None]).astype(np.float32)
    axes = randomized_svd(scaled, min(_DIMENSIONS, *scaled.shape), n_iter=3, random_state=seed)[2]
    mean, projection = mean.astype(np.float32), (factor[:, None] * axes.T).astype(np.float32)
    return Space(rows, (features[rows] - mean) @ projection, own, classes, folds, mean, projection)


def bounded(rows: Array, labels: Array, least: int, seed: int) -> Array:
    """Of a very large set, as many of each class. The other rows are placed by the fit."""
    if len(rows) <= _MOST_ROWS:
        return rows
    rows = np.random.default_rng([seed, 14]).permutation(rows)
    rank = pd.Series(labels[rows]).groupby(labels[rows]).cumcount().to_numpy()
    most = max(_MOST_ROWS, np.count_nonzero(rank < least))
    return np.sort(rows[np.argsort(rank, kind="stable")[:most]])


def class_weights(labels: Array) -> Array:
    """They sum to one, and equally for each class."""
    weights = 1 / np.bincount(labels)[labels]
    return np.asarray(weights / weights.sum())
