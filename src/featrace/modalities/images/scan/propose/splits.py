"""Directions that part a class in two, so that one part is like the other classes.

An artefact on part of a class does this, and the subject then cancels out. The search is
discriminative clustering (Bach and Harchaoui 2007): guess the affected images, fit a ridge
regression to the guess, cut its predictions in two, and repeat.
Predictions are leave-one-out, so no guess confirms itself.
"""

import numpy as np

from featrace.arrays import Array
from featrace.stats.cuts import best_cuts

_STARTS = 16
_ROUNDS = 6
_RIDGE = 0.025
_LEAST_PART = 3


def best_split(own: Array, others: Array) -> Array | None:
    """Weights for the columns of two tables, or None if nothing parts `own` in this way."""
    count = len(own)
    scale = np.sqrt((own.var(axis=0) + others.var(axis=0)) / 2) + 0.01
    rows = np.concatenate([own, others]) / scale
    rows -= rows.mean(axis=0)
    solver = np.linalg.solve(rows.T @ rows + _RIDGE * len(rows) * np.eye(len(scale)), rows.T)
    leverage = (np.vecdot(rows, solver.T) + 1 / len(rows))[:, None]
    guesses = _starts(rows, count, solver)
    for _ in range(_ROUNDS):
        fitted = rows @ (solver @ guesses) + guesses.mean(axis=0)
        left_out = (fitted - leverage * guesses) / (1 - leverage)
        cuts = best_cuts(left_out[:count])[1]
        guesses[:count] = left_out[:count] > cuts
    merit = split_merit(left_out[:count], left_out[count:], cuts)
    best = int(merit.argmax())
    return solver @ guesses[:, best] / scale if merit[best] > 0 else None


def _starts(rows: Array, count: int, solver: Array) -> Array:
    """(rows, guesses): those beyond the others in one column, or in the classes' difference."""
    contrast = rows @ solver[:, :count].sum(axis=1)
    scores = np.column_stack([rows, -rows, contrast])
    own, others = scores[:count], scores[count:]
    cuts = best_cuts(own)[1]
    tails = np.sort(others, axis=0)[int(0.97 * (len(others) - 1))]
    clear = np.argsort(-split_merit(own, others, cuts))[: _STARTS // 2]
    reach = np.maximum(own - tails, 0).mean(axis=0) / (others.std(axis=0) + 0.1)
    far = np.argsort(-reach)[: _STARTS // 2]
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
    return np.asarray(merit * (np.minimum(above, below) >= _LEAST_PART))
