"""How many more samples a rare group needs, from its own learning curve.

The model is fitted again on parts of the group. A group's accuracy can sit at 0 while it gains
ground, so the curve is drawn in margins: the group reaches accuracy a once the 1 - a quantile of
its held-out margins is 0. That quantile is taken as linear in the count's square root.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.errors import InputError

LEVEL = 0.9
_SHARES = (0.25, 0.5)
_REPEATS = 4
_RESAMPLES = 400
_FEWEST_MEMBERS, _FEWEST_HELD_OUT = 8, 10
# Past this multiple of the present count, the curve says nothing.
_FARTHEST = 100.0
# Both were set on the development tasks of benchmarks/rare_group_samples.py. The second is the
# spread, in logarithms, of the true gain from more samples about the fitted one.
_POWER = 0.5
_SLOPE_SPREAD = 0.33


@dataclass(frozen=True)
class SamplesNeeded:
    """Samples to add, with a 90% interval. None stands for over 100 times the present number."""

    more: int | None
    low: int | None
    high: int | None


def samples_needed(
    margins_with: Callable[[Array], Array], members: int, target: float, rng: np.random.Generator
) -> SamplesNeeded | None:
    """The further samples that would bring a group's held-out accuracy to `target`.

    Args:
        margins_with: Fits the model on all other samples and on the group's members at the given
            places, from 0 to `members` - 1. It returns the margins (the label's logit less the
            highest other) of the group's held-out samples, always the same ones. It is called
            nine times.
        members: The group's samples in training.
        target: An accuracy, between 0 and 1.
        rng: Draws the parts and the resamples.

    Returns None if the group has under 8 members, or under 10 held-out samples.
    """
    if not 0 < target < 1:
        raise InputError(f"The target is an accuracy between 0 and 1, not {target!r}.")
    if members < _FEWEST_MEMBERS:
        return None
    whole = np.asarray(margins_with(np.arange(members)))
    if len(whole) < _FEWEST_HELD_OUT:
        return None
    counts = np.round(np.multiply(_SHARES, members)).astype(int)
    orders = [rng.permutation(members) for _ in range(_REPEATS)]
    parts = np.array([[margins_with(order[:count]) for count in counts] for order in orders])
    if not (np.isfinite(whole).all() and np.isfinite(parts).all()):
        raise InputError("Some margins are NaN or infinite, so the learning curve is unknown.")

    rows = rng.integers(len(whole), size=(_RESAMPLES, len(whole)))
    repeats = rng.integers(_REPEATS, size=(_RESAMPLES, _REPEATS))
    lost = parts - whole
    resampled_lost = np.take_along_axis(lost[repeats].mean(axis=1), rows[:, None], axis=2)
    resampled_lost *= rng.lognormal(0, _SLOPE_SPREAD, (_RESAMPLES, 1, 1))
    resampled = _multiple(whole[rows], resampled_lost, counts / members, target)
    low, high = np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], method="nearest")
    best = float(_multiple(whole, lost.mean(axis=0), counts / members, target))
    more = (
        int(np.ceil(members * (each - 1))) if each <= _FARTHEST else None
        for each in (best, min(low, best), max(high, best))
    )
    return SamplesNeeded(*more)


def _multiple(margins: Array, changes: Array, shares: Array, target: float) -> Array:
    """The count needed over the present one, from `margins` (..., held out) and their `changes`
    (..., shares, held out) when only those shares of the group are kept.
    """
    sizes = shares**_POWER - 1
    slope = changes.mean(axis=-1) @ sizes / (sizes @ sizes)
    missing = -np.quantile(margins, 1 - target, axis=-1)
    gain = np.divide(missing, slope, out=np.full_like(missing, np.inf), where=slope > 0)
    return np.where(missing > 0, (1 + gain) ** (1 / _POWER), 1.0)
