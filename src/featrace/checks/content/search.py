"""Looks for fast features among all classes and in the most confused pairs, one after another."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.checks.content.early import early_answers
from featrace.checks.content.fast import FastFeature, fit_fast_feature
from featrace.checks.content.signs import Signs, signs_of
from featrace.checks.content.space import Space
from featrace.checks.content.weighing import FLAGGED, SHOWN, probability_of

# The fit finds the nearest answer to its start, so it starts from few counter-examples and many.
_STARTS = (0.03, 0.2)
_MOST_FEATURES = 3
# It looks among so many of the most confused classes at once, and in so many pairs.
_CLASSES, _PAIRS = (60, 12), 3
LEAST_PER_CLASS = 20
# A feature that has this share of its counter-examples in common with an earlier one is that one.
_REPEATED = 0.6


@dataclass(frozen=True, eq=False)
class Weighed:
    feature: FastFeature
    signs: Signs
    probability: float

    @property
    def counter_examples(self) -> Array:
        """Rows of the dataset."""
        space = self.feature.space
        return np.asarray(space.rows[self.feature.sides != space.labels])


def search(space: Space) -> list[Weighed]:
    """Those that are likely shortcuts, or else the one that comes nearest, however unlikely."""
    found: list[Weighed] = []
    while len(found) < _MOST_FEATURES:
        new = [one for one in candidates(space) if not _repeats(one, found)]
        if not new:
            break
        # All classes together come first, and stand unless they leave a doubt.
        best = max(
            new, key=lambda one: (one.probability >= FLAGGED, _breadth(one), one.probability)
        )
        if best.probability >= SHOWN or not found:
            found.append(best)
        if best.probability < FLAGGED:
            break
        space = best.feature.without(space)
    return found


def candidates(space: Space) -> Iterator[Weighed]:
    for classes in _scopes(space):
        for seeded in _STARTS:
            feature = fit_fast_feature(space.among(classes), seeded)
            signs = signs_of(feature)
            yield Weighed(feature, signs, probability_of(signs))


def _breadth(one: Weighed) -> int:
    return len(one.feature.space.classes) if one.probability >= FLAGGED else 0


def _repeats(one: Weighed, earlier: list[Weighed]) -> bool:
    known = np.concatenate([[], *(other.counter_examples for other in earlier)])
    return bool(np.isin(one.counter_examples, known).sum() > _REPEATED * len(one.counter_examples))


def _scopes(space: Space) -> list[Array]:
    """The early probe's confusions say where to look, so that many classes cost no more."""
    count, labels = len(space.classes), space.labels
    if count == 2:
        return [np.arange(2)]
    answers = early_answers(space)
    confused = np.bincount(labels * count + answers, minlength=count**2).reshape(count, count)
    shares = confused / confused.sum(axis=1, keepdims=True)
    np.fill_diagonal(shares, 0)
    # A shortcut misleads both ways.
    mutual = np.triu(np.sqrt(shares * shares.T))
    order = np.argsort(-mutual, axis=None, kind="stable")[: np.count_nonzero(mutual)]
    pairs = np.column_stack(np.unravel_index(order[:_PAIRS], mutual.shape))
    most = np.argsort(-(mutual + mutual.T).sum(axis=1), kind="stable")
    return [*(np.sort(most[:size]) for size in sorted({min(k, count) for k in _CLASSES})), *pairs]
