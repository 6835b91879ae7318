"""Marks whose ink recurs in one class and not in the others, whatever their place and shape.

An image scores as its best spot does. A spot of one image is tried as a seed against all the
others, and the best seeds are then refined into linear detectors, after Singh, Gupta and Efros
(2012): each round fits on one half of the images what the last round found there, and the next
looks in the other half, so that a detector cannot confirm its own mistakes.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from featrace.arrays import Array
from featrace.modalities.images.scan.propose.seeds import Seeds
from featrace.stats.cuts import best_cuts

_SEEDS, _MOST_TRIED = 2, 100
_ROUNDS = 4
_LEAST_MATCHES = 3
# The reference may hold a few such spots itself.
_TAIL = 0.97
_RIDGE = 1.0
_NEWTON_STEPS = 3
_HARD_NEGATIVES = 3
_SAME_SEED = 0.7
# One in this many of the other classes' spots serves as an ordinary negative.
_THINNING = 37
# A cut explains 0.64 of a bell curve's variance.
_CLEAR_CUT = 0.75


def ink_weights(seeds: Seeds, features: Array) -> Iterator[Array]:
    """Weights for `features` (images, spots, F), one set for each good seed."""
    for seed in _best_seeds(seeds.nearness, seeds.count):
        weights = _refine(features, seeds.count, seeds.nearness_of_spots(seed))
        if weights is not None:
            yield weights


def _best_seeds(nearness: Array, count: int) -> Iterator[int]:
    own, others = np.sort(nearness[:count], axis=0), np.sort(nearness[count:], axis=0)
    tail = others[int(_TAIL * (len(others) - 1))]
    spread = tail - others[len(others) // 2] + 0.2
    taken: list[Array] = []
    # Beyond the other classes, and then beyond much of its own too, where the subject cancels.
    for floor in (tail, np.maximum(tail, own[2 * count // 5] + spread)):
        # The nearest image is the seed's own.
        merit = np.maximum(own[:-1] - floor, 0).sum(axis=0) / np.sqrt(spread)
        wanted = len(taken) + _SEEDS
        for seed in np.argsort(-merit)[:_MOST_TRIED].tolist():
            found = nearness[:count, seed] > floor[seed]
            if len(taken) == wanted or found.sum() < _LEAST_MATCHES:
                break
            if all((found & old).sum() <= _SAME_SEED * (found | old).sum() for old in taken):
                taken.append(found)
                yield seed


def _refine(features: Array, count: int, scores: Array) -> Array | None:
    """`scores` (images, spots) are a seed's. None if too few images have a match."""
    images, weights = np.arange(len(features)), np.zeros(features.shape[2], np.float32)
    negatives = [features[count:, ::_THINNING].reshape(-1, features.shape[2])]
    for turn in range(_ROUNDS + 1):
        best, highest = scores.argmax(axis=1), scores.max(axis=1)
        half = images[turn % 2 : count : 2] if turn < _ROUNDS else images[:count]
        matched = half[highest[half] > _threshold(highest[half], highest[count:])]
        if len(matched) < _LEAST_MATCHES:
            return None
        hardest = np.argpartition(scores[count:], -_HARD_NEGATIVES, axis=1)[:, -_HARD_NEGATIVES:]
        negatives.append(features[images[count:, None], hardest].reshape(-1, features.shape[2]))
        weights = _logistic(features[matched, best[matched]], np.concatenate(negatives))
        scores = (features.reshape(-1, len(weights)) @ weights).reshape(len(features), -1)
    return weights


def _threshold(own: Array, others: Array) -> float:
    """Beyond the other classes, and beyond a gap in the class itself if it has one."""
    tail = float(np.sort(others)[int(_TAIL * (len(others) - 1))])
    clarity, cut = best_cuts(own[:, None])
    return max(tail, float(cut[0])) if clarity[0] > _CLEAR_CUT else tail


def _logistic(positives: Array, negatives: Array) -> Array:
    """Ridge logistic regression by Newton's method, with both sides weighing the same."""
    rows = np.concatenate([positives, negatives])
    rows = np.column_stack([rows, np.full(len(rows), 10, np.float32)])
    truth = np.arange(len(rows)) < len(positives)
    weight = np.where(truth, 1, 2 * len(positives) / len(negatives)).astype(np.float32)
    weights, ridge = np.zeros(rows.shape[1], np.float32), _RIDGE * np.eye(rows.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = special.expit(rows @ weights)
        curvature = (rows.T * (weight * chance * (1 - chance))) @ rows + ridge
        slope = rows.T @ (weight * (truth - chance)) - _RIDGE * weights
        weights += np.linalg.solve(curvature, slope)
    return weights[:-1]
