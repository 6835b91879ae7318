"""The features in which fast ones are sought, and the rows that may be learned from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.extmath import randomized_svd

from featrace.arrays import Array
from featrace.stats.folds import assign_folds

_DIMENSIONS = 128
_FOLDS = 5
# The axes are settled by this many rows.
_MOST_FOR_AXES = 6000
SCORED_ONLY = -1


@dataclass(frozen=True, eq=False)
class Space:
    """`points` (N, D) of the dataset's `rows`, whose `labels` index `classes`.

    folds: a row is scored by what was fitted on the other folds. `SCORED_ONLY` rows fit nothing.
    """

    rows: Array
    points: Array
    labels: Array
    classes: Array
    folds: Array

    @property
    def fitted(self) -> Array:
        return np.asarray(self.folds != SCORED_ONLY)

    @property
    def one_hot(self) -> Array:
        return np.asarray(self.labels[:, None] == np.arange(len(self.classes)), np.float32)

    def crossings(self) -> Iterator[tuple[Array, Array]]:
        """Masks of the rows to fit on, and of those to score with the result."""
        for fold in np.unique(self.folds):
            yield self.fitted & (self.folds != fold), self.folds == fold

    def among(self, labels: Array) -> "Space":
        """Some of the classes, given in ascending order."""
        kept = np.isin(self.labels, labels)
        own = np.searchsorted(labels, self.labels[kept])
        return Space(
            self.rows[kept], self.points[kept], own, self.classes[labels], self.folds[kept]
        )

    def seen_as(self, features: Array, seed: int) -> "Space":
        """The same rows in other `features`, which has one row for each of them."""
        return replace(self, points=_principal(features, self.labels, self.fitted, seed))


def space_of(
    features: Array, labels: Array, clusters: Array, fitted: Array, scored: Array, seed: int
) -> Space:
    """`features`, `labels` and `clusters` cover the dataset. `fitted` and `scored` are rows."""
    classes = np.unique(labels[fitted])
    rows = np.concatenate([fitted, scored[np.isin(labels[scored], classes)]])
    folds = np.full(len(rows), SCORED_ONLY)
    generator = np.random.default_rng([seed, 8])
    folds[: len(fitted)] = assign_folds(labels[fitted], clusters[fitted], _FOLDS, generator)
    own = np.searchsorted(classes, labels[rows])
    return Space(rows, features[:0], own, classes, folds).seen_as(features[rows], seed)


def class_weights(labels: Array) -> Array:
    """They sum to one, and equally for each class."""
    weights = 1 / np.bincount(labels)[labels]
    return np.asarray(weights / weights.sum())


def _principal(features: Array, labels: Array, fitted: Array, seed: int) -> Array:
    """Standardised, on the leading axes of the classes weighed equally, as the probe sees them."""
    chosen = np.random.default_rng([seed, 9]).permutation(np.flatnonzero(fitted))[:_MOST_FOR_AXES]
    sample, weights = features[chosen].astype(np.float64), class_weights(labels[chosen])
    mean = weights @ sample
    spread = np.sqrt(weights @ np.square(sample - mean))
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=np.ptp(sample, axis=0) > 0)
    scaled = ((sample - mean) * factor * np.sqrt(weights)[:, None]).astype(np.float32)
    axes = randomized_svd(scaled, min(_DIMENSIONS, *scaled.shape), n_iter=3, random_state=seed)[2]
    projection = (factor[:, None] * axes.T).astype(np.float32)
    return np.asarray((features - mean.astype(np.float32)) @ projection)
