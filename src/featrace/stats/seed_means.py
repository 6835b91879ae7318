"""95% intervals for means over seeds."""

import numpy as np
from scipy.special import stdtrit

from featrace.arrays import Array
from featrace.stats.binomial import lower_bound, upper_bound

_TAIL = 0.025


def mean_interval(count: Array, mean: Array, sd: Array) -> tuple[Array, Array]:
    """Student's interval. It is NaN for fewer than two seeds."""
    half = stdtrit(count - 1, 1 - _TAIL) * sd / np.sqrt(np.maximum(count, 1))
    return mean - half, mean + half


def rate_interval(count: Array, mean: Array, sd: Array, binary: bool) -> tuple[Array, Array]:
    """For values from 0 to 1. Cutting an interval to that range cannot lose their true mean.

    `binary` values get Clopper and Pearson's, since Student's has no width where all seeds agree.
    """
    low, high = mean_interval(count, mean, sd)
    if not binary:
        return low.clip(0, 1), high.clip(0, 1)
    hits = np.nan_to_num(mean * count).round()
    bounds = lower_bound(hits, count, _TAIL), upper_bound(hits, count, _TAIL)
    low, high = np.where(count > 1, bounds, np.nan)
    return low, high
