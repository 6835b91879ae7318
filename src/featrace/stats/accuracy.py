"""Accuracy as a mean over classes, and differences of it, with 95% intervals.

Each class has the same weight, and within a class so has each cluster of copies. With those
weights w, the accuracy is sum(w_i x_i), and its variance is estimated by

    sum over clusters of (sum over the cluster's samples of w_i (x_i - mean of class) k)²,

where k² = m / (m - 1) for a class of m clusters undoes the shrinking that the class's own mean
causes. A class of one cluster has no spread of its own, so it is measured from the mean of all
classes, which can only overstate the variance.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from featrace.arrays import Array

CONFIDENCE = 0.95
# Standard errors in half of an interval.
Z = float(stats.norm.ppf((1 + CONFIDENCE) / 2))


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float
    interval: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Sample:
    """The class and the cluster of each scored row. Rows that are not `counted` have no weight.

    shares: each class's weight, if they are not to be equal.
    """

    labels: Array
    clusters: Array
    counted: Array
    shares: Array | None = None

    @classmethod
    def of(cls, labels: Array, clusters: Array | None = None) -> "Sample":
        clusters = np.arange(len(labels)) if clusters is None else clusters
        return cls(labels, np.unique(clusters, return_inverse=True)[1], np.ones(len(labels), bool))

    def only(self, mask: Array) -> "Sample":
        return replace(self, counted=self.counted & mask)

    def weighed(self, shares: Array) -> "Sample":
        return replace(self, shares=shares)

    def first(self, count: int) -> "Sample":
        return Sample(self.labels[:count], self.clusters[:count], self.counted[:count], self.shares)

    def pooled(self) -> "Sample":
        """As one class, for the plain share of right answers."""
        return Sample(np.zeros_like(self.labels), self.clusters, self.counted)

    @property
    def size(self) -> int:
        """The number of independent observations."""
        return len(np.unique(self.clusters[self.counted]))

    @property
    def weights(self) -> Array:
        """They sum to one."""
        once = self._once()
        sizes = np.bincount(self.labels, once)
        shares = (sizes > 0) * (1.0 if self.shares is None else self.shares[: len(sizes)])
        return np.asarray(once * (shares / sizes.clip(1))[self.labels] / shares.sum())

    def influence(self, values: Array) -> Array:
        """For each cluster, its part in the error of the weighted mean of `values`."""
        once, weights = self._once(), self.weights
        sizes = np.bincount(self.labels, once).round()
        centres = np.bincount(self.labels, once * values) / sizes.clip(1)
        centres[sizes == 1] = weights @ values
        peers = np.where(sizes == 1, np.count_nonzero(sizes), sizes).clip(2)
        residuals = (values - centres[self.labels]) * np.sqrt(peers / (peers - 1))[self.labels]
        return np.bincount(self.clusters, weights * residuals)

    def _once(self) -> Array:
        """Weights under which the copies within a class add up to one."""
        pairs = self.clusters * (self.labels.max() + 1) + self.labels
        unit = np.unique(pairs, return_inverse=True)[1]
        return np.asarray(self.counted / np.bincount(unit, self.counted).clip(1)[unit])


def accuracy(right: Array, sample: Sample) -> Estimate:
    """Wilson's interval, at the number of independent trials that would vary as much.

    That number is n = p (1 - p) / variance (Korn and Graubard 1998). To keep it defined when
    nearly all are right, the heaviest cluster's squared weight is added to the estimated variance,
    and likewise to the variance p (1 - p) sum(W²) that equal classes of exact copies would have.
    """
    right = np.asarray(right, float)
    value = float(np.clip(sample.weights @ right, 0, 1))
    squared_weights = np.bincount(sample.clusters, sample.weights) ** 2
    influence, extra = sample.influence(right), squared_weights.max()
    plain_variance = value * (1 - value) * squared_weights.sum()
    design_effect = (influence @ influence + extra) / (plain_variance + extra)
    trials = 1 / (squared_weights.sum() * design_effect)
    # SciPy's Wilson interval takes only whole numbers of trials.
    centre = (trials * value + Z**2 / 2) / (trials + Z**2)
    error = np.sqrt(trials * value * (1 - value) + Z**2 / 4) / (trials + Z**2)
    low, high = np.clip([centre - Z * error, centre + Z * error], [0, value], [value, 1])
    return Estimate(value, float(error), (float(low), float(high)))


def difference(
    first: Array, second: Array, sample: Sample, second_sample: Sample | None = None
) -> Estimate:
    """The first accuracy less the second, on the same rows. The second may count fewer of them.

    The interval is the value plus or minus z standard errors. The heaviest cluster's squared weight
    is added to the variance, so that no disagreement at all is not taken for certainty.
    """
    first, second = np.asarray(first, float), np.asarray(second, float)
    other = second_sample or sample
    value = float(sample.weights @ first - other.weights @ second)
    influence = sample.influence(first) - other.influence(second)
    extra = np.bincount(other.clusters, other.weights).max() ** 2
    error = float(np.sqrt(influence @ influence + extra))
    return Estimate(value, error, (value - Z * error, value + Z * error))


def unpaired_difference(first: Estimate, second: Estimate) -> Estimate:
    """For accuracies on different rows: Newcombe's interval, from each one's own.

    Its lower end lies sqrt((p1 - low1)² + (high2 - p2)²) below p1 - p2, and its upper end likewise.
    """
    value = first.value - second.value
    below = float(np.hypot(first.value - first.interval[0], second.interval[1] - second.value))
    above = float(np.hypot(first.interval[1] - first.value, second.value - second.interval[0]))
    return Estimate(value, (below + above) / (2 * Z), (value - below, value + above))


def within(estimate: Estimate, limit: float) -> Estimate:
    """For a quantity that is known to lie between -`limit` and `limit`."""
    low, high = np.clip(estimate.interval, -limit, limit)
    return Estimate(estimate.value, min(estimate.error, limit), (float(low), float(high)))


def envelope(estimates: list[Estimate]) -> tuple[float, float]:
    """The range that holds every estimate's interval, so it covers if any one of them is right."""
    return min(e.interval[0] for e in estimates), max(e.interval[1] for e in estimates)
