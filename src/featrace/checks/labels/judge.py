"""Which labels are wrong, judged from embeddings by models that never saw the sample.

Two kinds of evidence are gathered: a ridge regression on the labels, exactly leaving each sample
out, and the labels of its nearest neighbours, which speak for a rare view that no plane sets apart.
`stats.label_noise` turns them into probabilities. Then all is done once more, with those
probabilities in place of the labels, so that wrong labels no longer blur the evidence.

Where rows times classes are too many, the evidence is kept for a shortlist of each row's classes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from featrace.arrays import Array
from featrace.data.blocks import at_most, blocks
from featrace.progress import followed
from featrace.stats.device import product
from featrace.stats.folds import assign_folds
from featrace.stats.held_out_groups import standardised
from featrace.stats.label_noise import Shortlist, fit_noise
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
# With many classes a part must be larger, to hold about so many of each.
_PER_CLASS, _LARGEST_PART = 100, 200_000
# Beyond so many rows times classes, a row keeps its label, its likeliest other classes, and a few
# at random.
_MOST_CELLS, _LIKELIEST, _AT_RANDOM = 2_000_000, 9, 6
_FEW_CLASSES, _USUAL_OUTPUT = 20, 0.5
_LEAST_TO_CHOOSE, _NEGLIGIBLE = 200, 1e-3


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
    size = np.clip(_PER_CLASS * len(np.unique(labels[judged])), _MOST_AT_ONCE, _LARGEST_PART)
    n_parts = len(judged) // size + 1
    parts = assign_folds(labels[judged], judged, n_parts, np.random.default_rng(0))
    for part in followed(range(n_parts), "Judging the labels"):
        rows = judged[parts == part]
        rows = rows[np.bincount(labels[rows])[labels[rows]] > 1]
        classes, own = np.unique(labels[rows], return_inverse=True)
        if len(classes) > 1:
            judge = _among_all if len(rows) * len(classes) <= _MOST_CELLS else _among_a_shortlist
            wrong[rows], likeliest = judge(standardised(means[rows] @ features), own)
            suggested[rows] = classes[likeliest]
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
        self._variances = variances.clip(0)

    def outputs(self, targets: Array, penalty: float) -> Array:
        return self._left_out(self._pull(targets), targets, penalty, slice(None))

    def best_outputs(self, targets: Array) -> Array:
        penalty = self._best_penalty(pull := self._pull(targets), targets, slice(None))
        return self._left_out(pull, targets, penalty, slice(None))

    def best_blocks(self, targets: sparse.csr_array) -> Iterator[tuple[slice, Array]]:
        """The same a few rows at a time, with the penalty that is best on a sample."""
        count, width = targets.shape
        some = at_most(count, max(_MOST_CELLS // width, _LEAST_TO_CHOOSE), seed=0)
        penalty = self._best_penalty(pull := self._pull(targets), targets[some].toarray(), some)
        for block in blocks(count, width):
            yield block, self._left_out(pull, targets[block].toarray(), penalty, block)

    def _pull(self, targets: Array | sparse.csr_array) -> tuple[Array, Array]:
        """The mean of Y, and U' (Y - mean)."""
        mean = np.asarray(targets.sum(axis=0) / targets.shape[0])
        return mean, (targets.T @ self._axes).T - np.outer(self._axes.sum(axis=0), mean)

    def _best_penalty(
        self, pull: tuple[Array, Array], targets: Array, rows: Array | slice
    ) -> float:
        def error(penalty: float) -> float:
            return float(np.square(self._left_out(pull, targets, penalty, rows) - targets).sum())

        return float(min(_PENALTIES * len(self._axes), key=error))

    def _left_out(
        self, pull: tuple[Array, Array], targets: Array, penalty: float, rows: Array | slice
    ) -> Array:
        """For `rows`, which have these `targets`."""
        kept = (self._variances / (self._variances + penalty)).astype(self._axes.dtype)
        axes = self._axes[rows]
        shrunk = axes * kept
        leverage = np.einsum("nd,nd->n", shrunk, axes)[:, None] + 1 / len(self._axes)
        outputs = product(shrunk, pull[1])
        outputs += pull[0]
        outputs -= leverage * targets
        outputs /= 1 - leverage
        return outputs


def _among_all(features: Array, labels: Array) -> tuple[Array, Array]:
    """The probability that each label is wrong, and the likeliest other class."""
    ridge, neighbours = LeaveOneOut(features), _neighbours(features)
    posterior = np.eye(labels.max() + 1)[labels]
    for _ in range(_ROUNDS):
        targets = posterior.astype(np.float32)
        evidence = np.array([ridge.best_outputs(targets), neighbours @ targets])
        _restore_the_scale(evidence[0], posterior.shape[1])
        posterior = fit_noise(evidence, labels).posterior(evidence, labels)
    posterior[np.arange(len(labels)), labels] = 0
    return posterior.sum(axis=1), posterior.argmax(axis=1)


def _among_a_shortlist(features: Array, labels: Array) -> tuple[Array, Array]:
    """The same, in memory that does not grow with the classes."""
    ridge, neighbours = LeaveOneOut(features), _neighbours(features)
    count, n_classes, named = len(labels), labels.max() + 1, 1 + _LIKELIEST
    classes = np.empty((count, named + _AT_RANDOM), int)
    offsets = np.repeat([0, np.log((n_classes - named) / _AT_RANDOM)], [named, _AT_RANDOM])
    shortlist = Shortlist(classes, offsets, n_classes)
    evidence, generator = np.empty((2, *classes.shape), np.float32), np.random.default_rng(0)
    targets = _sparse(np.ones((count, 1)), labels[:, None], n_classes)
    for index in range(_ROUNDS):
        for block, outputs in ridge.best_blocks(targets):
            votes = (neighbours[block] @ targets).toarray()
            if not index:
                scores = outputs / outputs.max(axis=1, keepdims=True).clip(1e-9) + votes / 2
                classes[block] = _shortlisted(scores, labels[block], generator)
            evidence[:, block] = [
                np.take_along_axis(e, classes[block], 1) for e in (outputs, votes)
            ]
        _restore_the_scale(evidence[0], n_classes)
        posterior = fit_noise(evidence, labels, shortlist).posterior(evidence, labels, shortlist)
        targets = _sparse(posterior[:, :named], classes[:, :named], n_classes)
    likeliest = 1 + posterior[:, 1:named].argmax(axis=1)
    return posterior[:, 1:].sum(axis=1), classes[np.arange(count), likeliest]


def _restore_the_scale(outputs: Array, n_classes: int) -> None:
    """Among hundreds of classes, least squares gives even a plain answer only a few hundredths."""
    if n_classes > _FEW_CLASSES:
        outputs /= np.clip(np.median(outputs.max(axis=1)) / _USUAL_OUTPUT, 1 / n_classes, 1)


def _shortlisted(scores: Array, labels: Array, generator: np.random.Generator) -> Array:
    """Each row's label, then its likeliest other classes, then some of the rest at random."""
    each, listed = np.arange(len(labels)), [labels]
    for _ in range(_LIKELIEST):
        scores[each, listed[-1]] = -np.inf
        listed.append(scores.argmax(axis=1))
    drawn = generator.integers(scores.shape[1] - len(listed), size=(len(labels), _AT_RANDOM))
    for taken in np.sort(listed, axis=0):
        drawn += drawn >= taken[:, None]
    return np.column_stack([*listed, drawn])


def _sparse(values: Array, classes: Array, n_classes: int) -> sparse.csr_array:
    rows, columns = np.nonzero(values > _NEGLIGIBLE)
    cells = values[rows, columns].astype(np.float32), (rows, classes[rows, columns])
    return sparse.csr_array(cells, shape=(len(values), n_classes))


def _neighbours(features: Array) -> sparse.csr_array:
    """(N, N): each row averages over that sample's nearest others."""
    rows = np.arange(len(features))
    nearest = Index(features).nearest(rows, _NEIGHBOURS + 1)
    others = nearest != rows[:, None]
    shares = (others / others.sum(axis=1, keepdims=True)).astype(np.float32)
    cells = np.repeat(rows, nearest.shape[1]), nearest.ravel()
    return sparse.csr_array((shares.ravel(), cells), shape=(len(rows), len(rows)))
