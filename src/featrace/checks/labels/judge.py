"""Which labels are wrong, judged from embeddings by models that never saw the sample.

Two kinds of evidence are gathered: a ridge regression on the labels, exactly leaving each sample
out, and the labels of its nearest neighbours, which speak for a rare view that no plane sets apart.
`stats.label_noise` turns them into probabilities. Then all is done once more, with those
probabilities in place of the labels, so that wrong labels no longer blur the evidence.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from featrace.arrays import Array
from featrace.stats.folds import assign_folds
from featrace.stats.label_noise import fit_noise
from featrace.stats.neighbours import Index

# A class with fewer distinct samples cannot be learned from the rest, so it is not judged.
LEAST_JUDGED = 5
# A look at a sample costs little. All above one half are listed, and none below the lower bar.
_ERRORS_LISTED, _BAR = 0.92, (0.15, 0.5)
_ROUNDS = 2
_NEIGHBOURS = 10
# As multiples of the number of samples. The one with the least held-out error is used.
_PENALTIES = np.geomspace(0.003, 30, 9)
# A larger set is judged in parts, which keeps time linear and memory flat.
_MOST_AT_ONCE = 20_000


@dataclass(frozen=True, eq=False)
class Judgement:
    """(N,) each: the probability that the label is wrong, or NaN, and the likeliest other class."""

    wrong: Array
    suggested: Array

    @property
    def suspect(self) -> Array:
        """The likeliest, until they hold most of the errors that are expected in all."""
        wrong = np.nan_to_num(self.wrong)
        ranked = np.sort(wrong)[::-1]
        last = ranked[np.searchsorted(ranked.cumsum(), _ERRORS_LISTED * ranked.sum())]
        return np.asarray(wrong >= np.clip(last, *_BAR))


def judge_labels(features: Array, labels: Array, sets: Array) -> Judgement:
    """Rows with one code in `sets` and one label are judged as one sample."""
    codes = sets.astype(np.int64) * (labels.max() + 1) + labels
    _, firsts, unit = np.unique(codes, return_index=True, return_inverse=True)
    features = features.astype(np.result_type(features, np.float32), copy=False)
    shares = (1 / np.bincount(unit)[unit]).astype(np.float32)
    means = sparse.csr_array((shares, (unit, np.arange(len(unit)))))
    labels = labels[firsts]
    wrong, suggested = np.full(len(labels), np.nan), labels.copy()
    judged = np.flatnonzero(np.bincount(labels)[labels] >= LEAST_JUDGED)
    n_parts = len(judged) // _MOST_AT_ONCE + 1
    parts = assign_folds(labels[judged], judged, n_parts, np.random.default_rng(0))
    for part in range(n_parts):
        rows = judged[parts == part]
        rows = rows[np.bincount(labels[rows])[labels[rows]] > 1]
        classes, own = np.unique(labels[rows], return_inverse=True)
        if len(classes) > 1:
            posterior = _posterior(means[rows] @ features, own)
            posterior[np.arange(len(rows)), own] = 0
            wrong[rows], suggested[rows] = posterior.sum(axis=1), classes[posterior.argmax(axis=1)]
    return Judgement(wrong[unit], suggested[unit])


class LeaveOneOut:
    """Ridge regression with an intercept, on centred `features` X = U diag(sqrt s) V'.

    Its fit is H Y, with H = 1 / N + U diag(s / (s + penalty)) U'. Without sample i, the output
    for it would be ((H Y)[i] - H[i, i] Y[i]) / (1 - H[i, i]).
    """

    def __init__(self, features: Array) -> None:
        if len(features) <= features.shape[1]:
            variances, self._axes = np.linalg.eigh(features @ features.T)
        else:
            variances, directions = np.linalg.eigh(features.T @ features)
            self._axes = features @ directions
            self._axes /= np.linalg.norm(self._axes, axis=0).clip(1e-30)
        self._variances, self._squares = variances.clip(0), np.square(self._axes)

    def outputs(self, targets: Array, penalty: float) -> Array:
        kept = (self._variances / (self._variances + penalty)).astype(self._axes.dtype)
        mean = targets.mean(axis=0)
        fitted = mean + self._axes @ (kept[:, None] * (self._axes.T @ (targets - mean)))
        leverage = (self._squares @ kept + 1 / len(targets))[:, None]
        return np.asarray((fitted - leverage * targets) / (1 - leverage))

    def best_outputs(self, targets: Array) -> Array:
        tried = (self.outputs(targets, penalty * len(targets)) for penalty in _PENALTIES)
        return min(tried, key=lambda outputs: float(np.square(outputs - targets).sum()))


def _posterior(features: Array, labels: Array) -> Array:
    features = features - features.mean(axis=0)
    features = (features / features.std(axis=0).clip(1e-12)).astype(np.float32)
    ridge, neighbours = LeaveOneOut(features), _neighbours(features)
    posterior = np.eye(labels.max() + 1)[labels]
    for _ in range(_ROUNDS):
        targets = posterior.astype(np.float32)
        evidence = np.array([ridge.best_outputs(targets), neighbours @ targets])
        posterior = fit_noise(evidence, labels).posterior(evidence, labels)
    return posterior


def _neighbours(features: Array) -> sparse.csr_array:
    """(N, N): each row averages over that sample's nearest others."""
    rows = np.arange(len(features))
    nearest = Index(features).nearest(rows, _NEIGHBOURS + 1)
    others = nearest != rows[:, None]
    shares = (others / others.sum(axis=1, keepdims=True)).astype(np.float32)
    cells = np.repeat(rows, nearest.shape[1]), nearest.ravel()
    return sparse.csr_array((shares.ravel(), cells), shape=(len(rows), len(rows)))
