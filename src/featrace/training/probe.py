"""A linear classifier on frozen features, known at every step of its training.

It is gradient descent on the squared error of one-hot targets, stopped by cross-validation.
Least squares can miss what a logistic regression finds: of classes that lie in a row, it never
picks the middle ones. So that is tried on the same folds, and taken where it is clearly better.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from featrace.arrays import Array
from featrace.data.blocks import Rows, at_most, blocks
from featrace.stats.device import product
from featrace.stats.folds import assign_folds
from featrace.training import logistic
from featrace.training.examples import Examples
from featrace.training.least_squares import STEPS, Descent

__all__ = ["STEPS", "Examples", "Layer", "Probe", "descend", "fit_probe"]

_FOLDS = 4
_SHARPNESS_RANGE = (1.0, 40.0)
# From this accuracy on, no other learner can be clearly ahead.
_UNBEATABLE = 0.99
# Learners are compared on as many folds as hold this many rows.
_ENOUGH_TO_COMPARE = 2000
# Where the columns' spreads differ by more than this, the spread may itself be information.
_UNEQUAL_SPREADS = 2
# What needs (rows, classes) at once is done on a sample of so many cells, and so many rows.
_CELLS_SCORED, _CELLS_FITTED, _MOST_ROWS = 2_000_000, 5_000_000, 100_000
# A logistic regression on a sample with fewer of each class has no chance against all the rows.
_LEAST_SAMPLED_PER_CLASS = 50

# The slopes (D, classes) and the intercepts.
Layer = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Trajectory:
    """`layer(k)` is the classifier after `steps[k]`. `learned`: as `Descent.learned`."""

    steps: tuple[int, ...]
    layer: Callable[[int], Layer]
    learned: list[Array]

    def outputs(self, features: Array, stage: int) -> Array:
        return _outputs(features, self.layer(stage))


@dataclass(frozen=True, eq=False)
class Probe:
    """Training ends at the stage `stop`, where the cross-validated error is least.

    sharpness: turns outputs into logits whose softmax fits the cross-validated answers best.
    rivals[k]: the same training without the examples whose entry in `folds` is k.
    """

    trajectory: Trajectory
    stop: int
    sharpness: float
    folds: Array
    rivals: list[Trajectory]
    is_logistic: bool = False

    @property
    def steps(self) -> tuple[int, ...]:
        return self.trajectory.steps[: self.stop + 1]

    def layer(self, stage: int) -> Layer:
        """It gives logits."""
        slopes, intercepts = self.trajectory.layer(stage)
        return self.sharpness * slopes, self.sharpness * intercepts

    def logits(self, features: Array, stage: int | None = None) -> Array:
        stage = self.stop if stage is None else stage
        return self.sharpness * self.trajectory.outputs(features, stage)

    def unseen_logits(self, features: Array, stage: int) -> Array:
        """For the training examples' own `features`: each from the rival that did not see it."""
        return self.sharpness * _out_of_fold(self.rivals, self.folds, features, stage)

    def unseen_blocks(self, features: Rows, stage: int) -> Iterator[tuple[Array, Array]]:
        """The same a few rows at a time: their places, and their logits."""
        for fold, rival in enumerate(self.rivals):
            own, (slopes, intercepts) = np.flatnonzero(self.folds == fold), rival.layer(stage)
            layer = self.sharpness * slopes, self.sharpness * intercepts
            for block in blocks(len(own), max(slopes.shape)):
                yield own[block], _outputs(features[own[block]], layer)


def fit_probe(examples: Examples, seed: int, may_be_logistic: bool = True) -> Probe:
    generator = np.random.default_rng([seed, 5])
    folds = assign_folds(examples.labels, examples.clusters, _FOLDS, generator)
    scored = at_most(len(examples), _rows_within(_CELLS_SCORED, examples), seed)
    best, accuracy = _least_squares(examples, folds, scored)
    most = _rows_within(_CELLS_FITTED, examples)
    too_few = most < min(len(examples), _LEAST_SAMPLED_PER_CLASS * examples.n_classes)
    if accuracy >= _UNBEATABLE or too_few or not may_be_logistic:
        return best
    fitted = at_most(len(examples), most, seed)
    spreads = examples.features[fitted].std(axis=0)
    unequal = spreads.max() > _UNEQUAL_SPREADS * np.median(spreads[spreads > 0])
    for by_column in (True, False) if unequal else (True,):
        best = _logistic_if_better(best, examples.take(fitted), folds[fitted], by_column)
    return best


def descend(examples: Examples) -> Trajectory:
    """The whole training by least squares, with the classes weighed equally."""
    examples = examples.take(examples.weights > 0).balanced()
    descent = Descent(examples.features, examples.targets, examples.weights)
    # Scoring in blocks asks for one stage many times.
    return Trajectory(tuple(STEPS.tolist()), lru_cache(1)(descent.layer), descent.learned())


def _rows_within(cells: int, examples: Examples) -> int:
    return int(np.clip(cells // examples.n_classes, _ENOUGH_TO_COMPARE // 4, _MOST_ROWS))


def _least_squares(examples: Examples, folds: Array, scored: Array) -> tuple[Probe, float]:
    """With its cross-validated balanced accuracy. The rows `scored` say when to stop."""
    rivals = [descend(examples.take(folds != fold)) for fold in range(_FOLDS)]
    some = examples.take(scored).balanced()
    features, targets, weights = some.features[:], some.targets.toarray(), some.weights

    def unseen(stage: int) -> Array:
        return _out_of_fold(rivals, folds[scored], features, stage)

    def error(stage: int) -> float:
        gaps = unseen(stage)
        gaps -= targets
        return float(weights @ np.einsum("nk,nk->n", gaps, gaps))

    # Step 0 gives every sample the same answer, so it is no model.
    stop = min(range(1, len(STEPS)), key=error)
    outputs = unseen(stop)
    sharpness = minimize_scalar(
        lambda scale: _log_loss(scale * outputs, some), bounds=_SHARPNESS_RANGE
    ).x
    accuracy = weights @ (outputs.argmax(axis=1) == some.labels) / len(np.unique(some.labels))
    return Probe(descend(examples), stop, float(sharpness), folds, rivals), float(accuracy)


def _logistic_if_better(best: Probe, examples: Examples, folds: Array, by_column: bool) -> Probe:
    """`examples`, which lie in these `folds`, are all of those of `best` or a sample of them."""

    def path(part: Examples) -> Iterator[Layer]:
        part = part.balanced()
        return logistic.logistic_path(part.features[:], part.targets, part.weights, by_column)

    parts = [examples.take(folds != fold) for fold in range(_FOLDS)]
    if any(len(np.unique(part.labels[part.weights > 0])) < 2 for part in parts):
        return best
    count = min(_FOLDS, -(-_ENOUGH_TO_COMPARE * _FOLDS // len(folds)))
    tried, paths = examples.take(folds < count).balanced(), [path(part) for part in parts[:count]]
    features, own_folds = tried.features[:], folds[folds < count]
    stages: list[list[Layer]] = [[] for _ in parts]
    least, stop, chosen = np.inf, 0, np.zeros(tried.targets.shape)
    for stage in range(len(logistic.STEPS)):
        outputs = np.empty(tried.targets.shape)
        for fold in range(count):
            stages[fold].append(next(paths[fold]))
            outputs[own_folds == fold] = _outputs(features[own_folds == fold], stages[fold][-1])
        loss = _log_loss(outputs, tried)
        if stage > 1 and loss >= least:
            break
        least, stop, chosen = loss, stage, outputs
    before = _out_of_fold(best.rivals, own_folds, features, best.stop)
    if not _is_clearly_better(chosen, before, tried):
        return best

    def whole(first: list[Layer], rest: Iterator[Layer]) -> Trajectory:
        layers = list(islice(chain(first, rest), stop + 1))
        return Trajectory(logistic.STEPS[: stop + 1], layers.__getitem__, [])

    rivals = list(map(whole, stages, chain(paths, map(path, parts[count:]))))
    return Probe(whole([], path(examples)), stop, 1.0, best.folds, rivals, is_logistic=True)


def _log_loss(logits: Array, examples: Examples) -> float:
    cells = examples.targets.tocoo()
    logarithms = log_softmax(logits, axis=1)[cells.row, cells.col]
    return float(-(examples.weights[cells.row] * cells.data) @ logarithms)


def _is_clearly_better(outputs: Array, others: Array, examples: Examples) -> bool:
    """By more than a standard error of the weighted accuracies' difference."""
    first, second = (own.argmax(axis=1) == examples.labels for own in (outputs, others))
    cluster = np.unique(examples.clusters, return_inverse=True)[1]
    gains = np.bincount(cluster, examples.weights * (first.astype(float) - second))
    return bool(gains.sum() > np.sqrt(gains @ gains))


def _outputs(features: Array, layer: Layer) -> Array:
    outputs = product(features, layer[0])
    outputs += layer[1].astype(outputs.dtype)
    return outputs


def _out_of_fold(rivals: list[Trajectory], folds: Array, features: Array, stage: int) -> Array:
    outputs = np.empty((len(features), len(rivals[0].layer(stage)[1])))
    for fold, rival in enumerate(rivals):
        outputs[folds == fold] = rival.outputs(features[folds == fold], stage)
    return outputs
