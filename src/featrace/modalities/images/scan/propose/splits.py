"""Directions that part a class in two, so that one part is like the other classes.

An artefact on part of a class does this, and the subject then cancels out. The search is
discriminative clustering (Bach and Harchaoui 2007): guess the affected images, fit a ridge
regression to the guess, cut its predictions in two, and repeat.
Predictions are leave-one-out, so no guess confirms itself.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from featrace.arrays import Array
from featrace.stats.cuts import best_cuts


@dataclass(frozen=True)
class Limits:
    """Set on 24 kinds of processing, planted in eight domains with 250 images a class."""

    starts: int = 16
    rounds: int = 6
    ridge: float = 0.2
    # A guess goes from 27% to 73% over this range of predictions, which run from 0 to 1.
    softness: float = 1 / 6
    least_part: int = 3
    # Two splits are one if their upper parts have this intersection over union.
    same: float = 0.6


_LIMITS = Limits()


def best_splits(own: Array, others: Array, most: int) -> list[Array]:
    """Weights for the columns of two tables, for up to `most` different splits of `own`.

    The clearest split of a class may be one of its subjects, with an artefact's next after it.
    """
    count = len(own)
    scale = np.sqrt((own.var(axis=0) + others.var(axis=0)) / 2) + 0.01
    rows = np.concatenate([own, others]) / scale
    rows -= rows.mean(axis=0)
    ridge = _LIMITS.ridge * len(rows) * np.eye(len(scale), dtype=rows.dtype)
    solver = np.linalg.inv(rows.T @ rows + ridge) @ rows.T
    leverage = (np.vecdot(rows, solver.T) + 1 / len(rows))[:, None]
    guesses = _starts(rows, count, solver).astype(rows.dtype)
    for _ in range(_LIMITS.rounds):
        fitted = rows @ (solver @ guesses) + guesses.mean(axis=0)
        left_out = (fitted - leverage * guesses) / (1 - leverage)
        cuts = best_cuts(left_out[:count])[1]
        guesses[:count] = special.expit(2 * (left_out[:count] - cuts) / _LIMITS.softness)
    merit, upper = split_merit(left_out[:count], left_out[count:], cuts), left_out[:count] > cuts
    found: list[Array] = []
    while len(found) < most and merit.max() > 0:
        best = upper[:, [merit.argmax()]]
        found.append(solver @ guesses[:, merit.argmax()] / scale)
        merit = merit * ((upper & best).sum(axis=0) < _LIMITS.same * (upper | best).sum(axis=0))
    return found


def _starts(rows: Array, count: int, solver: Array) -> Array:
    """(rows, guesses): those beyond the others in one column, or in the classes' difference."""
    contrast = rows @ solver[:, :count].sum(axis=1)
    scores = np.column_stack([rows, -rows, contrast])
    own, others = scores[:count], scores[count:]
    cuts = best_cuts(own)[1]
    tails = np.sort(others, axis=0)[int(0.97 * (len(others) - 1))]
    clear = np.argsort(-split_merit(own, others, cuts))[: _LIMITS.starts // 2]
    reach = np.maximum(own - tails, 0).mean(axis=0) / (others.std(axis=0) + 0.1)
    far = np.argsort(-reach)[: _LIMITS.starts // 2]
    guesses = np.column_stack(
        [own[:, clear] > cuts[clear], own[:, far] > tails[far], own[:, -1] > cuts[-1]]
    )
    return np.vstack([guesses, np.zeros((len(others), guesses.shape[1]))])


def split_merit(own: Array, others: Array, cuts: Array) -> Array:
    """The d' between the two parts, by how little the upper one is shared with the others."""
    upper = own > cuts
    above, below = upper.sum(axis=0), (~upper).sum(axis=0)
    step = (own * upper).sum(axis=0) / above.clip(1) - (own * ~upper).sum(axis=0) / below.clip(1)
    within = np.maximum(own.var(axis=0) - step**2 * above * below / len(own) ** 2, 0)
    exclusive = 1 - (others > cuts).mean(axis=0) * len(own) / above.clip(1)
    # A few outliers stand far apart by chance.
    weight = np.sqrt(np.minimum(above, below) / (np.minimum(above, below) + 12))
    merit = step / np.sqrt(within + (step / 12) ** 2 + 1e-9) * exclusive * weight
    return np.asarray(merit * (np.minimum(above, below) >= _LIMITS.least_part))
