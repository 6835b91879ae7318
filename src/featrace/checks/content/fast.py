"""A fast feature, told apart from the class that it is correlated with.

Each class has a side of the feature that is typical of it. A sample of class y on side s lies at

    x = m[y] + a[s] - a[y] + noise,

and is a counter-example if s is not y. The early probe's mistakes start the fit, and a few rounds
of expectation and maximisation finish it. The shifts `a` come from within classes, so the class
cancels in them, and each sample is placed by shifts that were fitted without it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from featrace.arrays import Array
from featrace.checks.content.early import class_means, early_outputs, positions
from featrace.checks.content.sides import Sides
from featrace.checks.content.space import Space

_ROUNDS = 8
# The noise's covariance is shrunk by this many times its mean variance.
_SHRINKAGE = 0.5
_TINY = 1e-9


@dataclass(frozen=True, eq=False)
class _Mixture:
    """Two normal distributions of one `spread`, at the odds that each class has of each side.

    separation: how many standard deviations counter-examples lie from the typical samples.
    """

    spread: float
    separation: float
    prior: Array

    def odds(self, along: Array, labels: Array) -> Array:
        """The logs of each side's odds against a row's own."""
        other = labels[:, None] != np.arange(len(self.prior))
        evidence = self.separation * (along / self.spread - self.separation / 2)
        return np.asarray(self.prior[labels] + other * evidence)


@dataclass(frozen=True, eq=False)
class FastFeature:
    """For the rows of `space`. `odds` (N, classes) are the logs of each side's odds on its own.

    positions: by the early probe. means: (classes, D), of each class's typical samples.
    shifts: (classes, D). metric: the noise's inverse covariance.
    """

    space: Space
    odds: Array
    positions: Array
    means: Array
    shifts: Array
    metric: Array
    mixture: _Mixture

    @property
    def offsets(self) -> Array:
        return np.asarray(self.space.points - self.means[self.space.labels])

    @property
    def sides(self) -> Array:
        """A counter-example's likeliest side, and any other sample's own class."""
        others = np.where(self.space.one_hot > 0, -np.inf, self.odds)
        return np.where(logsumexp(others, axis=1) > 0, others.argmax(axis=1), self.space.labels)

    def place(self, features: Array, labels: Array) -> Sides:
        """Every row of these classes. Those that were not learned from are placed by the fit."""
        space, rows = self.space, np.flatnonzero(np.isin(labels, self.space.classes))
        own, fitted = np.searchsorted(space.classes, labels[rows]), np.isin(rows, space.rows)
        readout = self.metric @ self.shifts.T
        along = (features[rows] - space.mean) @ (space.projection @ readout)
        odds = self.mixture.odds(_from_own_side(along - (self.means @ readout)[own], own), own)
        odds[fitted] = self.odds[np.searchsorted(space.rows, rows[fitted])]
        odds[np.arange(len(rows)), own] = -np.inf
        return Sides.of(len(labels), rows, space.classes, own, odds)

    def without(self, space: Space) -> Space:
        """`space` with this feature taken out, so that the next can be found."""
        shifts = self.shifts - self.shifts.mean(axis=0)
        readout = self.metric @ shifts.T @ np.linalg.pinv(shifts @ self.metric @ shifts.T, 0.1)
        return space.mapped(np.eye(len(readout)) - readout @ shifts)


def fit_fast_feature(space: Space, seeded: float) -> FastFeature:
    """However well the early probe does, the share `seeded` of each class starts against it."""
    placed, own = positions(early_outputs(space), space), space.one_hot
    sides = _seeds(placed, space, seeded)
    for _ in range(_ROUNDS):
        means = class_means(space.points, own * sides)
        offsets, moves = space.points - means[space.labels], sides - own
        shifts = _shifts(moves, offsets)
        metric = _shrunk_inverse(offsets - moves @ shifts)
        along = np.empty_like(own)
        for known, scored in space.crossings():
            along[scored] = offsets[scored] @ (metric @ _shifts(moves[known], offsets[known]).T)
        along = _from_own_side(along, space.labels)
        mixture = _mixture(along, sides, own)
        odds = mixture.odds(along, space.labels)
        sides = softmax(odds, axis=1)
    return FastFeature(space, odds, placed, means, shifts, metric, mixture)


def _from_own_side(along: Array, labels: Array) -> Array:
    return np.asarray(along - np.take_along_axis(along, labels[:, None], axis=1))


def _shrunk_inverse(noise: Array) -> Array:
    covariance = noise.T @ noise / len(noise)
    ridge = _SHRINKAGE * np.trace(covariance) / len(covariance) + _TINY
    return np.linalg.inv(covariance + ridge * np.eye(len(covariance))).astype(np.float32)


def _seeds(placed: Array, space: Space, seeded: float) -> Array:
    farthest, sides = placed.max(axis=1), space.labels.copy()
    for label in range(len(space.classes)):
        own = space.labels == label
        chosen = own & (farthest > min(0, np.quantile(farthest[own], 1 - seeded)))
        sides[chosen] = placed[chosen].argmax(axis=1)
    return np.asarray(np.eye(len(space.classes), dtype=np.float32)[sides])


def _shifts(moves: Array, offsets: Array) -> Array:
    """Least squares, in which a side with hardly any counter-examples gets hardly any shift."""
    gram = moves.T @ moves + np.eye(moves.shape[1], dtype=np.float32) / 2
    return np.linalg.solve(gram, moves.T @ offsets)


def _mixture(along: Array, sides: Array, own: Array) -> _Mixture:
    typical, odd = (own * sides).sum(axis=1, keepdims=True) * (1 - own), sides * (1 - own)
    spread = float(np.sqrt((typical * along**2).sum() / (typical.sum() + _TINY) + _TINY))
    separation = max(float((odd * along).sum() / (odd.sum() + _TINY)) / spread, 0)
    counts = own.T @ sides + 1 / own.shape[1]
    return _Mixture(spread, separation, np.log(counts / np.diag(counts)[:, None]))
