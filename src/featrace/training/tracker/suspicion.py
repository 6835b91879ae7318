"""How likely each label is to be wrong, from the logits that were logged.

The plain mean margin (Pleiss et al. 2020) counts the epochs in which a wrong label has been
memorised. Here epochs are weighted, so that those before the fit count most. Then, given a few
classes with many samples each, the labels of samples with like logits show which classes the
labellers confuse: a cat-like "dog" is then more suspect than an equally cat-like "truck".
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from featrace.arrays import Array
from featrace.training.tracker.warm_up import before_catching_on

# Keeps the mean defined when every epoch is at chance or perfect.
_LEAST_WEIGHT = 1e-7
_EARLY_WEIGHT = 1e-12
_SAMPLES_A_CLASS = 200
_FITTED_SAMPLES = 20_000
_CHUNK = 50_000


def row_weights(steps: Array, right: Array, chance: float) -> Array:
    """The epoch's weight for each of its rows, and next to none for those that came too early."""
    early = before_catching_on(steps, right)
    weight = epoch_weight(float(right[~early].mean()), chance)
    return np.where(early, _EARLY_WEIGHT, weight).astype(np.float32)


def only_seen_early(total_weight: Array) -> Array:
    """Which samples have never been logged after the model caught on."""
    return total_weight < _LEAST_WEIGHT / 2


def epoch_weight(accuracy: float, chance: float) -> float:
    """Most for an epoch in which the model knows something and has not yet fitted everything."""
    skill = max(accuracy - chance, 0) / (1 - chance) if chance < 1 else 0
    return skill**4 * (1 - skill) ** 3 + _LEAST_WEIGHT


def suspicion(margin: Array, logits: Array, labels: Array) -> Array:
    """In logits, from weighted means over epochs: `margin` (N,), and `logits` (N, classes or 0)."""
    n_classes = logits.shape[1]
    if not n_classes or len(labels) < _SAMPLES_A_CLASS * n_classes:
        return -margin
    fitted = np.random.default_rng(0).permutation(len(labels))[:_FITTED_SAMPLES]
    sharpness, bias, confusion = fit_confusion(logits[fitted], labels[fitted])
    own = np.eye(n_classes, dtype=bool)
    # Relative to the usual rate of error, so that zero still means "as likely as another class".
    odds = np.log(confusion / confusion.diagonal())
    odds = np.where(own, -np.inf, odds - odds[~own].mean()).T
    scores = np.empty(len(labels))
    for start in range(0, len(labels), _CHUNK):
        part = slice(start, start + _CHUNK)
        evidence, given = sharpness * logits[part].astype(float) + bias, labels[part]
        scores[part] = logsumexp(evidence + odds[given], axis=1) - evidence[own[given]]
    return scores / sharpness


def fit_confusion(logits: Array, labels: Array) -> tuple[float, Array, Array]:
    """Fit P(label j) = sum over k of softmax(sharpness * logits + bias)[k] * confusion[k, j].

    Each row of `confusion` is a softmax with zero on its diagonal. Off it, the entries have a
    standard normal prior about one common value, and each cell has one made-up count.
    """
    n_samples, n = logits.shape
    by_class, one_hot = np.ascontiguousarray(logits.T, float), np.eye(n)[labels]
    off = 1 - np.eye(n)

    def unpack(point: Array) -> tuple[float, Array, Array]:
        cells = off * (point[1] + point[2 + n :].reshape(n, n))
        return float(np.exp(point[0])), point[2 : 2 + n], softmax(cells, axis=1)

    def objective(point: Array) -> tuple[float, Array]:
        sharpness, bias, confusion = unpack(point)
        prior = softmax(sharpness * by_class + bias[:, None], axis=0)
        joint = prior * confusion.take(labels, axis=1)
        likelihood = joint.sum(axis=0)
        posterior = joint / likelihood
        counts, surplus = posterior @ one_hot + 1, prior - posterior
        cells = off * (confusion * counts.sum(axis=1, keepdims=True) - counts)
        loss = point[2:] @ point[2:] / 2 - np.log(likelihood).sum() - np.log(confusion).sum()
        shared = [sharpness * np.vdot(surplus, by_class), cells.sum()]
        gradient = np.r_[shared, np.r_[surplus.sum(axis=1), cells.ravel()] + point[2:]]
        return loss / n_samples, gradient / n_samples

    start = np.r_[0, -np.log(9 * n), np.zeros(n + n * n)]
    # The bounds hold a model that is perfect, or that knows nothing, to finite answers.
    bounds = [(-1.5, 1.5), (-20, 0), *[(-10, 10)] * (n + n * n)]
    options = {"maxiter": 80}
    result = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return unpack(result.x)
