"""Gradient descent on the squared error of a linear classifier, known exactly at every step.

It is full-batch descent from zero on weighted rows, with standardised features X and the step size
1 / s_max. If X'X = V diag(s) V', then after t steps

    w(t) = V diag((1 - (1 - s / s_max)^t) / s) V' X'y,

so one eigendecomposition gives the whole run. Directions of large s are learned first. X'X and X'y
are summed over blocks of rows, and the weights of a step are formed only when they are asked for.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from featrace.arrays import Array
from featrace.data.blocks import Rows, blocks
from featrace.errors import InputError
from featrace.stats.device import product
from featrace.theory.forecast.blocks import block_slices
from featrace.theory.forecast.schedule import Schedule, coefficients
from featrace.theory.forecast.spectrum import Spectrum, decompose

STEPS = np.unique(np.r_[0, np.geomspace(1, 10**6, 31).round()]).astype(np.int64)
_NO_ROWS = np.empty((0, 0))


class Descent:
    """`weights` are above zero, and `targets` (N, classes) sum to one in each row."""

    def __init__(self, features: Rows, targets: sparse.csr_array, weights: Array) -> None:
        mean, varies = _columns(features, weights)
        if not varies.any():
            raise InputError(
                "The training samples' features are all the same, so nothing can be learned from "
                "them. Add different samples, or check the embeddings."
            )
        if len(features) > features.shape[1]:
            self._spectrum = _of_tall(features, targets, weights / weights.mean(), mean)
        else:
            wide = decompose(features[:], targets.toarray(), True, weights)
            self._spectrum = replace(wide, matrix=_NO_ROWS, targets=_NO_ROWS, wide_scores=None)
        self._schedule = Schedule(1 / self._spectrum.top, 0, STEPS, settles=False)

    def layer(self, stage: int) -> tuple[Array, Array]:
        """The slopes (D, classes) and the intercepts after `STEPS[stage]` steps."""
        slopes, intercepts = coefficients(self._spectrum, self._schedule, STEPS[stage])
        return slopes.astype(np.float32), intercepts

    def learned(self) -> list[Array]:
        """For each spectral block, fastest first, the share that is learned at each step."""
        if not self._spectrum.pull.any():
            return []
        parts = (self._spectrum.eigenvalues[own] for own in block_slices(self._spectrum))
        return [(own * self._schedule.response(own, STEPS)).mean(axis=1) for own in parts]


def _columns(features: Rows, weights: Array) -> tuple[Array, Array]:
    """Each column's weighted mean, and whether it varies."""
    total, varies = np.zeros(features.shape[1]), np.zeros(features.shape[1], bool)
    if not len(features):
        return total, varies
    first = features[:1][0]
    for block in blocks(*features.shape):
        # From the first row, since the mean of equal numbers can round away from them.
        offsets = features[block] - first
        total += weights[block].astype(np.result_type(offsets, np.float32)) @ offsets
        varies |= varies.all() or offsets.any(axis=0)
    return first + total / weights.sum(), varies


def _of_tall(features: Rows, targets: sparse.csr_array, weights: Array, mean: Array) -> Spectrum:
    """`weights` have a mean of one. Since X is centred, the targets need not be."""
    (count, width), roots = features.shape, np.sqrt(weights)[:, None]
    gram, cross = np.zeros((width, width)), np.zeros((targets.shape[1], width))
    for block in blocks(count, width, "Fitting the probe"):
        centred = features[block] - mean
        centred *= roots[block]
        gram += product(centred.T, centred)
        centred *= roots[block]
        cross += targets[block].T @ centred
    # The mean was summed in the features' own precision, and this is what it missed.
    shift, target_mean = cross.sum(axis=0) / count, weights @ targets / count
    gram -= count * np.outer(shift, shift)
    cross -= count * np.outer(target_mean, shift)
    spread = np.sqrt(gram.diagonal().clip(0) / count)
    factor = 1 / np.where(spread > 0, spread, 1)
    values, axes = np.linalg.eigh(gram * factor * factor[:, None])
    values, axes = values[::-1].clip(0), np.ascontiguousarray(axes[:, ::-1])
    pull = axes.T @ (cross * factor).T
    return Spectrum(
        _NO_ROWS, mean + shift, spread, factor, _NO_ROWS, target_mean, values, axes, pull, None
    )
