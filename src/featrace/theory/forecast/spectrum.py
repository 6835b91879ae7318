"""One eigendecomposition of a centred, scaled table, without a copy of a tall one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.errors import InputError

# X'X is known to about 1e-16 of its top eigenvalue, so smaller ones than this may be exact zeros.
RESOLUTION = 1e-13
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True)
class Spectrum:
    """X = (matrix - mean) * factor has X'X = axes diag(eigenvalues) axes', largest first.

    `targets` (rows, outputs) are centred, and `pull` (directions, outputs) is axes' X' targets.
    `wide_scores` is X axes, kept only when there are more columns than rows.
    """

    matrix: Array
    mean: Array
    spread: Array
    factor: Array
    targets: Array
    target_mean: Array
    eigenvalues: Array
    axes: Array
    pull: Array
    wide_scores: Array | None

    @property
    def top(self) -> float:
        return float(self.eigenvalues[0])

    @property
    def rank(self) -> int:
        return int((self.eigenvalues > RESOLUTION * self.top).sum())

    @property
    def slowest(self) -> float:
        """The least curvature that is known not to be 0."""
        # A column in tiny units is lost in the eigenvalues' rounding, but its spread shows it.
        least_column = (self.spread * self.factor)[self.spread > 0].min()
        return float(min(self.eigenvalues[self.rank - 1], len(self.matrix) * least_column**2))

    def scores(self) -> Iterator[tuple[slice, Array]]:
        """X axes, a few rows at a time."""
        if self.wide_scores is not None:
            yield from ((rows, self.wide_scores[rows]) for rows in _row_slices(self.matrix))
        else:
            scaled_axes = self.factor[:, None] * self.axes
            for rows in _row_slices(self.matrix):
                yield rows, (self.matrix[rows] - self.mean) @ scaled_axes


def decompose(
    matrix: Array, targets: Array, scaling: bool | Array, weights: Array | None = None
) -> Spectrum:
    """`matrix` (rows, columns) is finite and has a column that varies; `targets` is 2-D.

    `scaling` is a factor for each column, or True to standardise, or False for neither.
    With `weights`, the means are weighted, and each row of X and of the targets is multiplied by
    the root of its weight. That serves fits and blocks, but not leave-one-out errors.
    """
    n, d = matrix.shape
    low, high = matrix.min(axis=0).astype(float), matrix.max(axis=0).astype(float)
    _check_magnitudes(low, high, "A column")
    _check_magnitudes(targets.min(axis=0), targets.max(axis=0), "The target")
    # The mean of equal numbers can round away from them, and standardising would magnify that.
    mean = np.where(high > low, _mean(matrix, weights), low)
    target_mean = _mean(targets, weights)
    roots = np.ones((n, 1)) if weights is None else np.sqrt(weights / weights.mean())[:, None]
    targets = roots * (targets - target_mean)

    if n > d:
        gram, cross = np.zeros((d, d)), np.zeros((d, targets.shape[1]))
        for rows in _row_slices(matrix):
            centred = matrix[rows] - mean
            if weights is not None:
                centred *= roots[rows]
            gram += centred.T @ centred
            cross += centred.T @ targets[rows]
        spread = np.sqrt(gram.diagonal() / n)
        factor = _factor(spread, scaling)
        gram *= factor
        gram *= factor[:, None]
        eigenvalues, axes = _largest_first(gram)
        pull, scores = axes.T @ (factor[:, None] * cross), None
    else:
        centred = matrix - mean
        centred *= roots
        spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / n)
        factor = _factor(spread, scaling)
        centred *= factor
        eigenvalues, left = _largest_first(centred @ centred.T)
        singular = np.sqrt(eigenvalues)
        resolved = eigenvalues > RESOLUTION * eigenvalues[0]
        axes = centred.T @ (left / np.where(resolved, singular, np.inf))
        # Rounding gives the constant vector an eigenvalue near 1e-16. Left in, it would count in
        # the leverages beside the intercept and spoil them at the square root of that.
        scores = (left - roots * (roots * left).mean(axis=0)) * singular
        pull = scores.T @ targets
    return Spectrum(
        matrix, mean, spread, factor, targets, target_mean, eigenvalues, axes, pull, scores
    )


def _mean(values: Array, weights: Array | None) -> Array:
    if weights is None:
        return np.asarray(values.mean(axis=0, dtype=float))
    return np.asarray(np.einsum("i,ij->j", weights / weights.sum(), values))


def _largest_first(gram: Array) -> tuple[Array, Array]:
    eigenvalues, vectors = np.linalg.eigh(gram)
    return np.maximum(eigenvalues[::-1], 0), np.ascontiguousarray(vectors[:, ::-1])


def _factor(spread: Array, scaling: bool | Array) -> Array:
    if isinstance(scaling, np.ndarray):
        return scaling
    return 1 / np.where(spread > 0, spread, 1) if scaling else np.ones_like(spread)


def _row_slices(matrix: Array) -> Iterator[slice]:
    return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(matrix), _ROWS_AT_ONCE))


def _check_magnitudes(low: Array, high: Array, what: str) -> None:
    # Standard errors of squared errors need fourth powers.
    if max(-low.min(), high.max()) > 1e60 or ((high > low) & (high - low < 1e-60)).any():
        raise InputError(
            f"{what} holds numbers beyond 1e60, or varies by under 1e-60. Change its units; or, "
            "if such a number marks a missing value, leave those cells empty."
        )
