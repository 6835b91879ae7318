"""Logistic regression along a path of penalties that stands for the steps of a training.

Gradient descent stopped after t steps of size 1 / s_max is close to a ridge penalty of s_max / t
(Ali, Kolter and Tibshirani 2019), so the path shows the same race of fast and slow features.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from featrace.arrays import Array

STEPS = (0, *(4**power for power in range(12)))
# Each fit starts from the last one, so few iterations are left to do.
_ITERATIONS = 40
# The logit of a class that no example has.
_ABSENT = -30.0


def logistic_path(
    features: Array, targets: Array | sparse.csr_array, weights: Array, by_column: bool
) -> Iterator[tuple[Array, Array]]:
    """The slopes (D, classes) and the intercepts at each of `STEPS`, fitted as they are asked for.

    `targets` may be probabilities. Columns are scaled each to its own spread, or all to one.
    """
    weights = weights / weights.sum()
    mean = (weights @ features).astype(np.float32)
    centred = np.asarray(features - mean, np.float32)
    variances = weights @ np.square(centred)
    spread = np.sqrt(variances if by_column else np.full_like(variances, variances.mean()))
    # Some encoders have dead features, so small that their squares underflow.
    varies = (np.ptp(centred, axis=0) > 0) & (spread > 0)
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
    centred *= factor.astype(np.float32)
    cells = sparse.coo_array(targets)
    rows, labels, shares = (own[weights[cells.row] > 0] for own in (*cells.coords, cells.data))
    inputs = centred if np.array_equal(rows, np.arange(len(centred))) else centred[rows]
    top, width = _largest_variance(centred, weights), targets.shape[1]
    yield np.zeros((features.shape[1], width), np.float32), np.zeros(width)
    basis = None
    if len(centred) < centred.shape[1]:
        # The optimum lies in the span of the rows, which has fewer numbers to fit.
        basis, triangle = np.linalg.qr(centred.T)
        inputs = triangle.T[rows]
    model = LogisticRegression(max_iter=_ITERATIONS, warm_start=True)
    for step in STEPS[1:]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.set_params(C=step / top).fit(inputs, labels, weights[rows] * shares)
        # With two classes there is one column, for the second against the first.
        sides = np.array([[-0.5], [0.5]]) if len(model.classes_) == 2 else 1
        slopes, intercepts = np.zeros((features.shape[1], width)), np.full(width, _ABSENT)
        fitted = model.coef_ if basis is None else model.coef_ @ basis.T
        slopes[:, model.classes_] = (sides * fitted * factor).T
        intercepts[model.classes_] = (sides * model.intercept_[:, None]).ravel()
        yield slopes.astype(np.float32), intercepts - mean @ slopes


def _largest_variance(centred: Array, weights: Array) -> float:
    """By power iteration. It only sets the scale of the steps, so a rough value will do."""
    direction = np.random.default_rng(0).standard_normal(centred.shape[1], np.float32)
    for _ in range(8):
        direction /= np.linalg.norm(direction) + 1e-30
        direction = (weights.astype(np.float32) * (centred @ direction)) @ centred
    return max(float(np.linalg.norm(direction)), 1e-12)
