"""The probability that each label is wrong, given held-out evidence of each sample's class.

The true class is k with probability q[k] = softmax(sum over e of a[e] evidence[e] + b)[k], and is
written down as j with probability T[k, j]. Then

    P(label j) = sum over k of q[k] T[k, j],    P(wrong | label j) = 1 - q[j] T[j, j] / P(label j).

The weights a, the biases b and T are fitted to the labels by maximum likelihood. Samples near a
boundary are explained by q, so only labels that go against clear evidence raise the rate of error
in T. Where there are none, no label is likely to be wrong. The biases hold the sizes of the
classes, and T the rate at which a common class spills into a rare one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from featrace.arrays import Array

# Each class starts with up to this many made-up errors, spread evenly over the others.
_EVEN_ERRORS = 10.0
_MOST_CELLS = 2_000_000
_TINY = 1e-24
_EFFORT = {"maxiter": 60}
# A lone error cannot show a rate, so a small one is always assumed.
_LEAST_RATE, _FIRST_RATE, _MOST_RATE = 0.003, 0.05, 0.45
# The weights are fitted in these units, and held finite where the evidence is never wrong.
_SCALE, _SHARPEST = 8.0, 5.0
# Weak evidence fits many errors about as well as few. Errors must gain this much log-likelihood.
_LEAST_GAIN = 3.0
# Real classes have longer tails than a normal law, so only this part of its slope is counted on.
_OF_NORMAL_SLOPE, _SURE_ENOUGH = 0.15, 10.0


@dataclass(frozen=True, eq=False)
class NoiseModel:
    weights: Array
    biases: Array
    confusion: Array

    def posterior(self, evidence: Array, labels: Array) -> Array:
        """(N, classes): each true class's probability, given `evidence` (kinds, N, classes)."""
        joint = self.belief(evidence) * self.confusion.T[labels] + _TINY
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))

    def belief(self, evidence: Array) -> Array:
        """The same before the label is seen."""
        return np.asarray(softmax(np.tensordot(self.weights, evidence, 1) + self.biases, axis=1))


def fit_noise(evidence: Array, labels: Array) -> NoiseModel:
    """`evidence` (kinds, N, classes) is higher for likelier classes, on a scale of about 0 to 1.

    The fit has one rate of error for all classes. Each pair of classes then gets its own, from the
    errors that this fit expects between them.
    """
    n_kinds, count, n_classes = evidence.shape
    rows = np.random.default_rng(0).permutation(count)[: _MOST_CELLS // n_classes]
    evidence, labels = evidence[:, rows], labels[rows]
    given = np.eye(n_classes, dtype=bool)[labels]
    bluntest = _least_weight(evidence[0], given) / _SCALE

    def unpack(point: Array) -> NoiseModel:
        rate = np.exp(point[0])
        confusion = np.where(np.eye(n_classes), 1 - rate, rate / (n_classes - 1))
        return NoiseModel(point[1 : 1 + n_kinds] * _SCALE, point[1 + n_kinds :], confusion)

    def objective(point: Array) -> tuple[float, Array]:
        model, rate, biases = unpack(point), np.exp(point[0]), point[1 + n_kinds :]
        belief = model.belief(evidence)
        own, (right, wrong) = belief[given], model.confusion[0, :2]
        likelihood = own * right + (1 - own) * wrong
        surplus = belief * (1 - np.where(given, right, wrong) / likelihood[:, None])
        by_rate = np.sum((rate * own - (1 - own) * wrong) / likelihood)
        by_weights = _SCALE * np.tensordot(evidence, surplus, 2)
        gradient = np.r_[by_rate, by_weights, surplus.sum(axis=0) + biases]
        return (biases @ biases / 2 - np.log(likelihood).sum()) / len(rows), gradient / len(rows)

    def best(first_rate: float, most_rate: float) -> tuple[NoiseModel, float]:
        start = np.r_[np.log(first_rate), np.full(n_kinds, 1 / n_kinds), np.zeros(n_classes)]
        bounds = [np.log([_LEAST_RATE, most_rate]), (bluntest, _SHARPEST)]
        bounds += [(0, _SHARPEST)] * (n_kinds - 1) + [(None, None)] * n_classes
        fit = minimize(
            objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=_EFFORT
        )
        return unpack(fit.x), -fit.fun * len(rows)

    model, likelihood = best(_FIRST_RATE, _MOST_RATE)
    careful, likelihood_if_careful = best(_LEAST_RATE, _LEAST_RATE)
    if likelihood < likelihood_if_careful + _LEAST_GAIN:
        return careful
    counts = model.posterior(evidence, labels).T @ given
    counts += _EVEN_ERRORS * model.confusion / max(1 - model.confusion[0, 0], _FIRST_RATE)
    return NoiseModel(model.weights, model.biases, counts / counts.sum(axis=1, keepdims=True))


def _least_weight(evidence: Array, given: Array) -> float:
    """Classes that lie far apart leave no sample near a boundary to show how sharp it is.

    A blunt q would then explain wrong labels as well as T does. But if right labels have margins
    of about m +- s, the log odds rise by 2 m / s² for a unit of margin. Both are read from the high
    side, where there are no wrong labels.
    """
    margins = evidence[given] - np.where(given, -np.inf, evidence).max(axis=1)
    median, high = np.quantile(margins, [0.5, 0.84])
    slope = 2 * median / max(high - median, _TINY) ** 2
    return float(np.clip(_OF_NORMAL_SLOPE * slope, 0, _SURE_ENOUGH + np.log(given.shape[1])))
