"""Finds the batches of an epoch that came before the model had caught on.

A pretrained model can go from chance to nearly perfect within one epoch. A wrong answer in its
first batches then says when the sample came, and nothing about its label.
"""

import numpy as np

from featrace.arrays import Array

# The last steps of the epoch, whose error rate the earlier ones are compared with.
_REFERENCE_SHARE = 0.25
# A step is early if it errs more often than that by this share of the rate, plus a little.
_RELATIVE_SLACK = 0.25
_ABSOLUTE_SLACK = 0.02
_STANDARD_ERRORS = 4


def before_catching_on(steps: Array, right: Array) -> Array:
    """Which rows belong to the first steps, in which the model was clearly worse than at the end.

    With e the error rate of the last quarter, the cut is the step t that maximises the sum, over
    the rows up to t, of (wrong - 1.25 e - 0.02). It counts if the rows before it and after it
    differ in their error rates by four standard errors. Otherwise no row is early.
    """
    place = steps - steps.min()
    seen, wrong = np.bincount(place).cumsum(), np.bincount(place, ~right).cumsum()
    none = np.zeros(len(steps), dtype=bool)
    candidates = np.count_nonzero(seen <= (1 - _REFERENCE_SHARE) * len(steps))
    if not candidates:
        return none
    late_rate = (wrong[-1] - wrong[candidates - 1]) / (seen[-1] - seen[candidates - 1])
    excess = wrong - seen * ((1 + _RELATIVE_SLACK) * late_rate + _ABSOLUTE_SLACK)
    cut = int(excess[:candidates].argmax())
    before, after, rate = seen[cut], seen[-1] - seen[cut], wrong[-1] / seen[-1]
    drop = wrong[cut] / before - (wrong[-1] - wrong[cut]) / after
    error = np.sqrt(rate * (1 - rate) * (1 / before + 1 / after))
    return np.asarray(place <= cut) if excess[cut] > 0 and drop > _STANDARD_ERRORS * error else none
