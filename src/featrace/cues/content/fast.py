"""A fast feature, told apart from the class that it goes with.

Each class has a side of the feature that is typical of it. A sample of class y on side s lies at

    x = m[y] + a[s] - a[y] + noise,

and is an exception if s is not y. The early probe's mistakes start the fit, and a few rounds of
expectation and maximisation finish it. The shifts `a` come from within classes, so the class
cancels in them, and each sample is placed by shifts that were fitted without it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from featrace.arrays import Array
from featrace.cues.content.early import class_means, early_outputs, positions
from featrace.cues.content.space import Space

_ROUNDS = 8
# The noise's covariance is shrunk by this many times its mean variance.
_SHRINKAGE = 0.5
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class FastFeature:
    """For the rows of `space`. `odds` (N, classes) are the logs of each side's odds on its own.

    positions: by the early probe. shifts: (classes, D). metric: the noise's inverse covariance.
    offsets: (N, D), from the typical samples of the row's class.
    separation: how many standard deviations exceptions lie from the typical samples.
    """

    space: Space
    odds: Array
    positions: Array
    shifts: Array
    metric: Array
    offsets: Array
    separation: float

    @property
    def sides(self) -> Array:
        """An exception's likeliest side, and any other sample's own class."""
        return np.where(self.against > 0, self._others.argmax(axis=1), self.space.labels)

    @property
    def against(self) -> Array:
        """The log of the odds that a sample is an exception."""
        return np.asarray(logsumexp(self._others, axis=1))

    @property
    def _others(self) -> Array:
        return np.where(self.space.one_hot > 0, -np.inf, self.odds)

    def without(self, space: Space) -> Array:
        """The points of `space` with this feature taken out, so that the next can be found."""
        shifts = self.shifts - self.shifts.mean(axis=0)
        readout = self.metric @ shifts.T @ np.linalg.pinv(shifts @ self.metric @ shifts.T, 0.1)
        return np.asarray(space.points - space.points @ readout @ shifts, np.float32)


def fit_fast_feature(space: Space, seeded: float) -> FastFeature:
    """However well the early probe does, the share `seeded` of each class starts as exceptions."""
    placed, own, fitted = positions(early_outputs(space), space), space.one_hot, space.fitted
    sides = _seeds(placed, space, seeded)
    for _ in range(_ROUNDS):
        typical = own * sides
        offsets = space.points - class_means(space.points[fitted], typical[fitted])[space.labels]
        moves = sides - own
        shifts = _shifts(moves[fitted], offsets[fitted])
        metric = _shrunk_inverse(offsets[fitted] - moves[fitted] @ shifts)
        along = np.empty_like(own)
        for known, scored in space.crossings():
            along[scored] = offsets[scored] @ (metric @ _shifts(moves[known], offsets[known]).T)
        along -= (own * along).sum(axis=1, keepdims=True)
        odds, separation = _odds(along, sides, space)
        sides = softmax(odds, axis=1)
    return FastFeature(space, odds, placed, shifts, metric, offsets, separation)


def _shrunk_inverse(noise: Array) -> Array:
    covariance = noise.T @ noise / len(noise)
    ridge = _SHRINKAGE * np.trace(covariance) / len(covariance) + _TINY
    return np.linalg.inv(covariance + ridge * np.eye(len(covariance))).astype(np.float32)


def _seeds(placed: Array, space: Space, seeded: float) -> Array:
    farthest, sides = placed.max(axis=1), space.labels.copy()
    for label in range(len(space.classes)):
        own = space.labels == label
        edge = min(0, np.quantile(farthest[own & space.fitted], 1 - seeded))
        chosen = own & (farthest > edge)
        sides[chosen] = placed[chosen].argmax(axis=1)
    return np.asarray(np.eye(len(space.classes), dtype=np.float32)[sides])


def _shifts(moves: Array, offsets: Array) -> Array:
    """Least squares, in which a side with hardly any exceptions gets hardly any shift."""
    gram = moves.T @ moves + np.eye(moves.shape[1], dtype=np.float32) / 2
    return np.linalg.solve(gram, moves.T @ offsets)


def _odds(along: Array, sides: Array, space: Space) -> tuple[Array, float]:
    """Two normal distributions of one spread, at the shares that each class has of each side."""
    own = space.one_hot
    other = (1 - own) * space.fitted[:, None]
    typical = (own * sides).sum(axis=1, keepdims=True) * other
    along = along / np.sqrt((typical * along**2).sum() / (typical.sum() + _TINY) + _TINY)
    separation = max(float((sides * other * along).sum() / ((sides * other).sum() + _TINY)), 0)
    counts = own[space.fitted].T @ sides[space.fitted] + 1 / own.shape[1]
    prior = np.log(counts / np.diag(counts)[:, None])[space.labels]
    return (prior + (1 - own) * separation * (along - separation / 2)), separation
