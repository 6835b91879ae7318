"""The race as a detector: a probe that is stopped early knows only the fastest features."""

import numpy as np

from featrace.arrays import Array
from featrace.checks.content.space import Space, class_weights

# In units of the time that the fastest direction takes to be learned.
_TIME = 1.0
_TINY = 1e-9


def early_outputs(space: Space) -> Array:
    """(N, classes), cross-fitted: how near each class's mean is, in what is learned by then.

    Gradient flow has learned the share 1 - exp(-t s / s_max) of a direction of variance s.
    """
    weights = class_weights(space.labels)
    centred = space.points - weights @ space.points
    variances, axes = np.linalg.eigh((centred.T * weights) @ centred)
    variances = variances.clip(_TINY)
    gains = -np.expm1(-_TIME * variances / variances[-1]) / variances
    points, targets = (centred @ (axes * np.sqrt(gains))).astype(np.float32), space.one_hot
    outputs = np.empty_like(targets)
    for fitted, scored in space.crossings():
        means = class_means(points[fitted], targets[fitted])
        outputs[scored] = points[scored] @ means.T - np.square(means).sum(axis=1) / 2
    return outputs


def positions(outputs: Array, space: Space) -> Array:
    """(N, classes): -1 where a sample's own class typically lies, and 1 where that class does."""
    labels = space.labels
    typical = np.stack([np.median(outputs[labels == k], axis=0) for k in range(outputs.shape[1])])
    lead = typical - np.diag(typical)[:, None]
    own = outputs - np.take_along_axis(outputs, labels[:, None], axis=1)
    along = (own - lead[labels]) / (-lead - lead.T).clip(_TINY)[labels]
    return np.where(space.one_hot > 0, -np.inf, 2 * along - 1)


def class_means(points: Array, weights: Array) -> Array:
    """(classes, D), for `weights` (N, classes)."""
    return np.asarray(weights.T @ points / weights.sum(axis=0).clip(_TINY)[:, None])
