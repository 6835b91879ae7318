"""The probability that each label is wrong, given held-out evidence of each sample's class.

The true class is k with probability q[k] = softmax(sum over e of a[e] evidence[e] + b)[k], and is
written down as j with probability T[k, j]. Then

    P(label j) = sum over k of q[k] T[k, j],    P(wrong | label j) = 1 - q[j] T[j, j] / P(label j).

The weights a, the biases b and T are fitted to the labels by maximum likelihood. Samples near a
boundary are explained by q, so only labels that go against clear evidence raise the rate of error
in T. Where there are none, no label is likely to be wrong. The biases hold the sizes of the
classes, and T the rate at which a common class spills into a rare one.

With many classes, each row has evidence for a shortlist alone. A few classes that were drawn at
random stand for all the others in the softmax's sum (Bengio and Senécal 2003).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from featrace.arrays import Array

# Each class starts with up to this many made-up errors, spread evenly over the others.
_EVEN_ERRORS = 10.0
_MOST_CELLS, _MOST_ROWS = 2_000_000, 20_000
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
class Shortlist:
    """`classes` (N, M) of `n_classes`, with each row's label among them once.

    offsets: (M,), the log of the number of classes that each column stands for.
    """

    classes: Array
    offsets: Array
    n_classes: int

    @classmethod
    def of_all(cls, count: int, n_classes: int) -> "Shortlist":
        classes = np.broadcast_to(np.arange(n_classes), (count, n_classes))
        return cls(classes, np.zeros(n_classes), n_classes)


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """`confusion` is T, if each pair of classes has its own rate. If not, all share `rate`."""

    weights: Array
    biases: Array
    rate: float
    confusion: Array | None = None

    def posterior(
        self, evidence: Array, labels: Array, shortlist: Shortlist | None = None
    ) -> Array:
        """(N, M): each true class's probability, given `evidence` (kinds, N, M)."""
        shortlist = shortlist or Shortlist.of_all(*evidence.shape[1:])
        if self.confusion is None:
            chances = np.where(shortlist.classes == labels[:, None], *self.right_and_wrong)
        else:
            chances = self.confusion[shortlist.classes, labels[:, None]]
        joint = self.belief(evidence, shortlist) * chances + _TINY
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))

    def belief(self, evidence: Array, shortlist: Shortlist) -> Array:
        """The same before the label is seen."""
        logits = np.tensordot(self.weights, evidence, 1) + self.biases[shortlist.classes]
        return np.asarray(softmax(logits + shortlist.offsets, axis=1))

    @property
    def right_and_wrong(self) -> tuple[float, float]:
        """The chances that a class is written down as itself, and as one given other."""
        return 1 - self.rate, self.rate / (len(self.biases) - 1)


def fit_noise(evidence: Array, labels: Array, shortlist: Shortlist | None = None) -> NoiseModel:
    """`evidence` (kinds, N, M) is higher for likelier classes, on a scale of about 0 to 1.

    The fit has one rate of error for all classes. Without a `shortlist`, each pair of classes then
    gets its own, from the errors that this fit expects between them. With one, pairs are too many.
    """
    n_kinds, count, width = evidence.shape
    rows = np.random.default_rng(0).permutation(count)[: min(_MOST_CELLS // width, _MOST_ROWS)]
    listed = shortlist or Shortlist.of_all(count, width)
    evidence, labels = evidence[:, rows].astype(float), labels[rows]
    listed, n_classes = replace(listed, classes=listed.classes[rows]), listed.n_classes
    given = listed.classes == labels[:, None]
    bluntest = _least_weight(evidence[0], given, n_classes) / _SCALE

    def unpack(point: Array) -> NoiseModel:
        return NoiseModel(point[1 : 1 + n_kinds] * _SCALE, point[1 + n_kinds :], np.exp(point[0]))

    def objective(point: Array) -> tuple[float, Array]:
        model = unpack(point)
        belief, biases = model.belief(evidence, listed), model.biases
        own, (right, wrong) = belief[given], model.right_and_wrong
        likelihood = own * right + (1 - own) * wrong
        surplus = belief * (1 - np.where(given, right, wrong) / likelihood[:, None])
        by_rate = np.sum((model.rate * own - (1 - own) * wrong) / likelihood)
        by_weights = _SCALE * np.tensordot(evidence, surplus, 2)
        by_biases = np.bincount(listed.classes.ravel(), surplus.ravel(), n_classes) + biases
        gradient = np.r_[by_rate, by_weights, by_biases]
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
    if shortlist is not None:
        return model
    even = np.where(np.eye(n_classes), *model.right_and_wrong)
    counts = model.posterior(evidence, labels).T @ given
    counts += _EVEN_ERRORS * even / max(model.rate, _FIRST_RATE)
    return replace(model, confusion=counts / counts.sum(axis=1, keepdims=True))


def _least_weight(evidence: Array, given: Array, n_classes: int) -> float:
    """Classes that lie far apart leave no sample near a boundary to show how sharp it is.

    A blunt q would then explain wrong labels as well as T does. But if right labels have margins
    of about m +- s, the log odds rise by 2 m / s² for a unit of margin. Both are read from the high
    side, where there are no wrong labels.
    """
    margins = evidence[given] - np.where(given, -np.inf, evidence).max(axis=1)
    median, high = np.quantile(margins, [0.5, 0.84])
    slope = 2 * median / max(high - median, _TINY) ** 2
    return float(np.clip(_OF_NORMAL_SLOPE * slope, 0, _SURE_ENOUGH + np.log(n_classes)))
