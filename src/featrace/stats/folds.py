"""Folds for cross-fitting: each row is scored by a model that saw neither it nor its copies."""

import numpy as np

from featrace.arrays import Array


def assign_folds(
    labels: Array, clusters: Array, n_folds: int, generator: np.random.Generator
) -> Array:
    """Each row's fold. Clusters are dealt out class by class, so all folds are alike."""
    _, firsts, cluster = np.unique(clusters, return_index=True, return_inverse=True)
    shuffled = generator.permutation(len(firsts))
    by_class = shuffled[np.argsort(labels[firsts][shuffled], kind="stable")]
    folds = np.empty(len(firsts), int)
    folds[by_class] = np.arange(len(firsts)) % n_folds
    return np.asarray(folds[cluster])
