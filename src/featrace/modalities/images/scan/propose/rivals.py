"""Which class a score marks, and which classes it is compared with."""

import numpy as np

from featrace.arrays import Array


def class_means(values: Array, labels: Array, n_classes: int) -> Array:
    counts = np.bincount(labels, minlength=n_classes)
    return np.where(counts > 0, np.bincount(labels, values, n_classes) / counts.clip(1), np.nan)


def lower_half(class_means: Array, target: int) -> Array:
    """The other classes that score lowest, so that an artefact on several still stands out."""
    others = np.flatnonzero((np.arange(len(class_means)) != target) & ~np.isnan(class_means))
    return np.asarray(others[np.argsort(class_means[others])][: (len(others) + 1) // 2])
