"""A sample of edits that grows only until the interval decides.

An effect is looked at after a quarter, a half and all of the edits that can be afforded. The
chances that each look's interval misses add up to 5%, so the one at which the sample stops still
covers in 95% (Bonferroni's bound, with most kept for the last look, as Haybittle and Peto do).
"""

from dataclasses import replace

from scipy.stats import norm

from featrace.stats.accuracy import CONFIDENCE, Estimate

# In accuracy: reliance counts from the first, is ruled out if it cannot reach the second, and is
# as severe as can be from the third.
LEAST_USE, NO_USE, SEVERE = 0.01, 0.03, 0.05
_EARLY_CHANCE = 0.0025
_LEAST_ROWS, _LEAST_PER_CLASS = 150, 10


def looks_up_to(most: int, n_classes: int) -> list[int]:
    least = max(_LEAST_ROWS, _LEAST_PER_CLASS * n_classes)
    return [size for size in (most // 4, most // 2) if size >= least] + [most]


def at_look(estimate: Estimate, look: int, n_looks: int) -> Estimate:
    """With the interval of that look. `estimate` has a normal one, for a fixed sample."""
    is_last = look == n_looks - 1
    chance = 1 - CONFIDENCE - _EARLY_CHANCE * look if is_last else _EARLY_CHANCE
    reach = float(norm.isf(chance / 2)) * estimate.error
    return replace(estimate, interval=(estimate.value - reach, estimate.value + reach))


def decides(loss: Estimate) -> bool:
    """Whether more edits could change neither the verdict nor the severity."""
    low, high = loss.interval
    return low >= SEVERE or (high < NO_USE and loss.value <= LEAST_USE)
