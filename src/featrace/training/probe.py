"""A linear classifier on frozen features, known exactly at every step of its training.

It is full-batch gradient descent from zero on the weighted squared error of one-hot targets, with
standardised features X and the step size 1 / s_max. If X'X = V diag(s) V', then after t steps

    w(t) = V diag((1 - (1 - s / s_max)^t) / s) V' X'y,

so one eigendecomposition gives the whole run. Directions of large s are learned first.

Least squares can miss what a logistic regression finds: of classes that lie in a row, it never
picks the middle ones. So that is tried on the same folds, and taken where it is clearly better.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.stats.folds import assign_folds
from featrace.theory.forecast.blocks import Block, describe_blocks
from featrace.theory.forecast.schedule import Schedule, coefficients
from featrace.theory.forecast.spectrum import decompose
from featrace.training import logistic

STEPS = np.unique(np.r_[0, np.geomspace(1, 10**6, 31).round()]).astype(np.int64)
_FOLDS = 4
_SHARPNESS_RANGE = (1.0, 40.0)
# From this accuracy on, no other learner can be clearly ahead.
_UNBEATABLE = 0.99
# Learners are compared on as many folds as hold this many rows.
_ENOUGH_TO_COMPARE = 2000
# Where the columns' spreads differ by more than this, the spread may itself be information.
_UNEQUAL_SPREADS = 2


@dataclass(frozen=True, eq=False)
class Examples:
    """`features` (N, D) and `targets` (N, classes), with each row's weight and cluster."""

    features: Array
    targets: Array
    weights: Array
    clusters: Array

    @property
    def labels(self) -> Array:
        return np.asarray(self.targets.argmax(axis=1))

    def take(self, rows: Array) -> "Examples":
        return Examples(
            self.features[rows], self.targets[rows], self.weights[rows], self.clusters[rows]
        )

    def balanced(self) -> "Examples":
        """With the same total weight for each class."""
        mass = self.weights @ self.targets
        return replace(self, weights=self.weights * (self.targets @ (1 / np.where(mass, mass, 1))))


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The classifier after each of `steps`: `slopes` (steps, D, classes), `intercepts`."""

    steps: tuple[int, ...]
    slopes: Array
    intercepts: Array
    blocks: list[Block]

    def outputs(self, features: Array, stage: int) -> Array:
        return np.asarray(features @ self.slopes[stage] + self.intercepts[stage])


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

    @property
    def steps(self) -> tuple[int, ...]:
        return self.trajectory.steps[: self.stop + 1]

    def logits(self, features: Array, stage: int | None = None) -> Array:
        stage = self.stop if stage is None else stage
        return self.sharpness * self.trajectory.outputs(features, stage)

    def unseen_logits(self, features: Array, stage: int) -> Array:
        """For the training examples' own `features`: each from the rival that did not see it."""
        return self.sharpness * _out_of_fold(self.rivals, self.folds, features, stage)


def fit_probe(examples: Examples, seed: int) -> Probe:
    generator = np.random.default_rng([seed, 5])
    folds = assign_folds(examples.labels, examples.clusters, _FOLDS, generator)
    best = _least_squares(examples, folds)
    right = best.unseen_logits(examples.features, best.stop).argmax(axis=1) == examples.labels
    if examples.balanced().weights @ right / len(np.unique(examples.labels)) >= _UNBEATABLE:
        return best
    spreads = examples.features.std(axis=0)
    unequal = spreads.max() > _UNEQUAL_SPREADS * np.median(spreads[spreads > 0])
    for by_column in (True, False) if unequal else (True,):
        best = _logistic_if_better(best, examples, by_column)
    return best


def _logistic_if_better(best: Probe, examples: Examples, by_column: bool) -> Probe:
    def path(part: Examples) -> Iterator[tuple[Array, Array]]:
        part = part.balanced()
        return logistic.logistic_path(part.features, part.targets, part.weights, by_column)

    folds = best.folds
    parts = [examples.take(folds != fold) for fold in range(_FOLDS)]
    if any(len(np.unique(part.labels[part.weights > 0])) < 2 for part in parts):
        return best
    count = min(_FOLDS, -(-_ENOUGH_TO_COMPARE * _FOLDS // len(folds)))
    tried, paths = examples.take(folds < count).balanced(), [path(part) for part in parts]
    stages: list[list[tuple[Array, Array]]] = [[] for _ in paths]
    least, stop, chosen = np.inf, 0, np.zeros_like(tried.targets)
    for stage in range(len(logistic.STEPS)):
        outputs = np.empty_like(tried.targets)
        for fold in range(count):
            stages[fold].append(next(paths[fold]))
            own, (slopes, intercepts) = folds[folds < count] == fold, stages[fold][-1]
            outputs[own] = tried.features[own] @ slopes + intercepts
        loss = -tried.weights @ (tried.targets * log_softmax(outputs, axis=1)).sum(axis=1)
        if stage > 1 and loss >= least:
            break
        least, stop, chosen = loss, stage, outputs
    before = best.unseen_logits(examples.features, best.stop)[folds < count]
    if not _is_clearly_better(chosen, before, tried):
        return best

    def whole(first: list[tuple[Array, Array]], rest: Iterator[tuple[Array, Array]]) -> Trajectory:
        slopes, intercepts = zip(*islice(chain(first, rest), stop + 1), strict=True)
        return Trajectory(logistic.STEPS[: stop + 1], np.array(slopes), np.array(intercepts), [])

    return Probe(whole([], path(examples)), stop, 1.0, folds, list(map(whole, stages, paths)))


def _is_clearly_better(outputs: Array, others: Array, examples: Examples) -> bool:
    """By more than a standard error of the weighted accuracies' difference."""
    first, second = (own.argmax(axis=1) == examples.labels for own in (outputs, others))
    cluster = np.unique(examples.clusters, return_inverse=True)[1]
    gains = np.bincount(cluster, examples.weights * (first.astype(float) - second))
    return bool(gains.sum() > np.sqrt(gains @ gains))


def _least_squares(examples: Examples, folds: Array) -> Probe:
    rivals = [descend(examples.take(folds != fold)) for fold in range(_FOLDS)]
    weights = examples.balanced().weights

    def unseen() -> Iterator[Array]:
        return (_out_of_fold(rivals, folds, examples.features, k) for k in range(len(STEPS)))

    errors = [weights @ np.square(outputs - examples.targets).sum(axis=1) for outputs in unseen()]
    # Step 0 gives every sample the same answer, so it is no model.
    stop = 1 + int(np.argmin(errors[1:]))
    outputs = _out_of_fold(rivals, folds, examples.features, stop)
    sharpness = minimize_scalar(
        lambda scale: -weights @ (examples.targets * log_softmax(scale * outputs, 1)).sum(axis=1),
        bounds=_SHARPNESS_RANGE,
    ).x
    return Probe(descend(examples), stop, float(sharpness), folds, rivals)


def descend(examples: Examples) -> Trajectory:
    """The whole training, with the classes weighed equally."""
    examples = examples.take(examples.weights > 0).balanced()
    if not len(examples.features) or not np.ptp(examples.features, axis=0).any():
        raise InputError(
            "The training samples' features are all the same, so nothing can be learned from them. "
            "Add different samples, or check the embeddings."
        )
    spectrum = decompose(examples.features, examples.targets, True, examples.weights)
    schedule = Schedule(1 / spectrum.top, weight_decay=0, steps=STEPS, settles=False)
    slopes, intercepts = zip(
        *(coefficients(spectrum, schedule, step) for step in STEPS), strict=True
    )
    blocks = describe_blocks(spectrum, schedule) if spectrum.targets.any() else []
    return Trajectory(
        tuple(STEPS.tolist()), np.array(slopes, np.float32), np.array(intercepts), blocks
    )


def _out_of_fold(rivals: list[Trajectory], folds: Array, features: Array, stage: int) -> Array:
    outputs = np.empty((len(features), rivals[0].intercepts.shape[1]))
    for fold, rival in enumerate(rivals):
        outputs[folds == fold] = rival.outputs(features[folds == fold], stage)
    return outputs
