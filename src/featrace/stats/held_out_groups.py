"""How much accuracy a linear classifier loses when whole groups of samples are held out."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.utils.extmath import randomized_svd

from featrace.arrays import Array
from featrace.data.blocks import blocks
from featrace.stats.accuracy import Estimate, Sample, difference
from featrace.stats.folds import assign_folds

_MOST_ROWS, _DIMENSIONS = 3000, 128
_FOLDS, _REPEATS = 5, 4
_SHRINKAGE = 0.3


def standardised(features: Array) -> Array:
    """One copy is made, and no other array as large."""
    return standardiser(features)(features)


def standardiser(features: Array) -> Callable[[Array], Array]:
    """A function that standardises any rows as the columns of `features` ask, into float32."""
    mean = features.mean(axis=0, dtype=float).astype(np.result_type(features, np.float32))
    squares = sum(
        np.square(features[block] - mean).sum(axis=0, dtype=float)
        for block in blocks(*features.shape)
    )
    spread = np.sqrt(squares / len(features)).clip(1e-12).astype(np.float32)

    def standardise(rows: Array) -> Array:
        centred = np.asarray(rows - mean, np.float32)
        centred /= spread
        return centred

    return standardise


def directions(features: Array) -> Array:
    """Standardised, and then at unit length."""
    scaled = standardised(features)
    scaled /= np.sqrt(np.einsum("nd,nd->n", scaled, scaled)).clip(1e-12)[:, None]
    return scaled


def some_groups(rows: Array, groups: Array, seed: int) -> Array:
    """A few thousand of `rows`, in whole groups."""
    codes = pd.factorize(groups[rows])[0]
    rank = np.random.default_rng([seed, 11]).permutation(codes.max() + 1)[codes]
    return np.sort(rows[np.argsort(rank, kind="stable")[:_MOST_ROWS]])


def loss_on_new_groups(
    features: Array, labels: Array, fine: Array, coarse: Array, seed: int
) -> Estimate:
    """Balanced accuracy with the `fine` groups held out, less that with the `coarse` ones."""
    points = standardised(features)
    if points.shape[1] > _DIMENSIONS:
        left, values, _ = randomized_svd(points, _DIMENSIONS, n_iter=2, random_state=seed)
        points = left * values
    labels = np.unique(labels, return_inverse=True)[1]
    first, second = (_right(points, labels, groups, seed) for groups in (fine, coarse))
    return difference(first, second, Sample.of(labels))


def neighbourhoods(features: Array, labels: Array, clusters: Array, size: int) -> Array:
    """Each class's clusters, merged by Ward's method until they hold `size` samples on average."""
    codes = pd.factorize(clusters)[0]
    centres = pd.DataFrame(directions(features)).groupby(codes).mean().to_numpy()
    classes, merged = labels[np.unique(codes, return_index=True)[1]], np.arange(codes.max() + 1)
    for label in np.unique(classes):
        own, count = np.flatnonzero(classes == label), np.count_nonzero(labels == label) // size
        if _FOLDS <= count < len(own):
            merged[own] = merged.max() + fcluster(linkage(centres[own], "ward"), count, "maxclust")
    return np.asarray(merged[codes])


def _right(points: Array, labels: Array, groups: Array, seed: int) -> Array:
    """How often each row is classified rightly, over several draws of the folds."""
    right = np.zeros(len(labels))
    for repeat in range(_REPEATS):
        folds = assign_folds(labels, groups, _FOLDS, np.random.default_rng([seed, repeat]))
        for held in (folds == fold for fold in np.unique(folds)):
            if not held.all():
                right[held] += (
                    _discriminant(points[~held], labels[~held], points[held]) == labels[held]
                )
    return right / _REPEATS


def _discriminant(points: Array, labels: Array, unseen: Array) -> Array:
    """Linear discriminant analysis has a closed form, so forty fits cost little."""
    classes, own = np.unique(labels, return_inverse=True)
    means = pd.DataFrame(points).groupby(own).mean().to_numpy()
    residuals = points - means[own]
    covariance = residuals.T @ residuals / len(points)
    ridge = _SHRINKAGE * np.trace(covariance) / len(covariance) + 1e-6
    slopes = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), means.T)
    return np.asarray(
        classes[(unseen @ slopes - (means.T * slopes).sum(axis=0) / 2).argmax(axis=1)]
    )
