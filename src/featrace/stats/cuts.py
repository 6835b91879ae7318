"""Where a set of scores falls in two."""

import numpy as np

from featrace.arrays import Array


def best_cuts(values: Array) -> tuple[Array, Array]:
    """For each column, the share of its variance that a cut in two explains, and that cut.

    This is Otsu's criterion. The share is 0.64 for a bell curve, and 1 for two points.
    """
    ordered, sizes = np.sort(values, axis=0), np.arange(1, len(values))[:, None]
    between = np.cumsum(ordered - ordered.mean(axis=0), axis=0)[:-1] ** 2 / (sizes * sizes[::-1])
    best, each = between.argmax(axis=0), np.arange(values.shape[1])
    cuts = (ordered[best, each] + ordered[best + 1, each]) / 2
    return between[best, each] / (values.var(axis=0) + 1e-6), cuts
