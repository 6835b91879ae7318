"""The race as a detector: a probe that is stopped early knows only the fastest features."""

from collections.abc import Iterator

import numpy as np

from featrace.arrays import Array
from featrace.checks.content.space import Space, class_weights
from featrace.data.blocks import blocks
from featrace.training.examples import one_hot

# In units of the time that the fastest direction takes to be learned.
_TIME = 1.0
_TINY = 1e-9


def early_outputs(space: Space) -> Array:
    """(N, classes), cross-fitted: how near each class's mean is, in what is learned by then."""
    outputs = np.empty((len(space.rows), len(space.classes)), np.float32)
    for rows, block in _early_blocks(space):
        outputs[rows] = block
    return outputs


def early_answers(space: Space) -> Array:
    """(N,): the nearest class alone, which many classes have room for."""
    answers = np.empty(len(space.rows), int)
    for rows, block in _early_blocks(space):
        answers[rows] = block.argmax(axis=1)
    return answers


def _early_blocks(space: Space) -> Iterator[tuple[Array, Array]]:
    """Gradient flow has learned the share 1 - exp(-t s / s_max) of a direction of variance s."""
    weights = class_weights(space.labels)
    centred = space.points - weights @ space.points
    variances, axes = np.linalg.eigh((centred.T * weights) @ centred)
    variances = variances.clip(_TINY)
    gains = -np.expm1(-_TIME * variances / variances[-1]) / variances
    points = (centred @ (axes * np.sqrt(gains))).astype(np.float32)
    targets = one_hot(space.labels, len(space.classes)).astype(np.float32)
    for fitted, scored in space.crossings():
        means, rows = class_means(points[fitted], targets[fitted]), np.flatnonzero(scored)
        halves = np.square(means).sum(axis=1) / 2
        for block in blocks(len(rows), len(means)):
            yield rows[block], points[rows[block]] @ means.T - halves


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
