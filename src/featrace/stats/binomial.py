"""Exact one-sided bounds on a share of independent trials."""

import numpy as np
from scipy import special

from featrace.arrays import Array

_NEAREST_END = 0.05


def lower_bound(hits: Array | int, trials: Array | int, risk: Array | float) -> Array:
    """Clopper and Pearson's bound: the `risk` quantile of Beta(hits, trials - hits + 1)."""
    hits = np.asarray(hits)
    return np.where(hits > 0, special.betaincinv(np.maximum(hits, 1), trials - hits + 1, risk), 0.0)


def upper_bound(hits: Array | int, trials: Array | int, risk: Array | float) -> Array:
    """One less the lower bound on the share of misses."""
    return 1 - lower_bound(np.asarray(trials - hits), trials, risk)


def opposed_bounds(
    hits: Array, trials: int, other_hits: Array, other_trials: int, risk: float
) -> tuple[Array, Array]:
    """A lower bound on one share and an upper bound on another, for their ratio or their d'.

    Giving each of them `risk` would be too wide, since both rarely err at once. On the normal-score
    scale, where a share p of n has the standard error e = sqrt(p (1 - p) / n) / pdf(score(p)), a
    difference is bounded by z sqrt(e1² + e2²). Bounds at z e1 / sqrt(e1² + e2²) standard errors of
    the first and z e2 / sqrt(e1² + e2²) of the second add up to just that.
    """
    errors = []
    for count, size in ((hits, trials), (other_hits, other_trials)):
        # One more of each outcome keeps the score of 0 or all finite.
        share = (count + 1) / (size + 2)
        errors.append(np.sqrt(share * (1 - share) / size) * np.exp(special.ndtri(share) ** 2 / 2))
    own, other = (special.ndtr(special.ndtri(risk) * e / np.hypot(*errors)) for e in errors)
    return lower_bound(hits, trials, own), upper_bound(other_hits, other_trials, other)


def excess_bound(
    hits: Array, trials: int, other_hits: Array, other_trials: int, risk: float
) -> Array:
    """Newcombe's lower bound on p1 - p2: that less sqrt((p1 - lower1)² + (upper2 - p2)²)."""
    share, other = hits / trials, other_hits / other_trials
    below = share - lower_bound(hits, trials, risk)
    above = upper_bound(other_hits, other_trials, risk) - other
    return np.asarray(share - other - np.hypot(below, above))


def standard_error(share: Array, trials: int) -> Array:
    """sqrt(p (1 - p) / n), with p kept off the ends, where that would claim certainty."""
    share = np.clip(share, _NEAREST_END, 1 - _NEAREST_END)
    return np.asarray(np.sqrt(share * (1 - share) / trials))
