"""How closely two things go together."""

import numpy as np
from scipy.stats import rankdata

from featrace.arrays import Array


def auroc(positives: Array, negatives: Array) -> Array:
    """The chance that a positive outscores a negative, for each column: Mann-Whitney's U / mn."""
    ranks = rankdata(np.concatenate([positives, negatives]), axis=0)[: len(positives)]
    return np.asarray((ranks.mean(axis=0) - (len(positives) + 1) / 2) / len(negatives))


def auroc_error(n_positives: int, n_negatives: int) -> float:
    """The standard error of an AUROC when the two do not differ: about sqrt((1/m + 1/n) / 12)."""
    return float(np.sqrt((1 / n_positives + 1 / n_negatives) / 12))


def agreement(first: Array, second: Array) -> float:
    """Pearson's correlation of two masks or scores, or 0 if one is constant."""
    if len(first) == 0 or first.std() == 0 or second.std() == 0:
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])
