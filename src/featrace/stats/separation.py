"""Whether a score marks a class in a way that natural differences between classes do not.

Significance alone is useless here: any two real classes differ in nearly every statistic. Two
things are rare in nature. One is a *gap*: a group of images standing apart from all the others,
with nearly none in between. The other is an *effect* far larger than natural ones. Both are
measured by confidence bounds, so a small class weakens the evidence instead of faking it.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
from scipy import special

from featrace.arrays import Array
from featrace.stats.binomial import excess_bound, opposed_bounds, upper_bound

_FALSE_POSITIVE_RATES = np.array([0, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35])
_FALSE_HIT_COST = 2
_EDGES = 13
# Keeps the normal scores of 0 and 1, and odds, finite.
_TINY = 1e-9


@dataclass(frozen=True)
class Separation:
    """One class's scores against the reference classes', on images that played no part in fitting.

    threshold: above it an image counts as affected; `share` and `other_share` are above it.
    excess, ratio: lower bounds on the difference and on the ratio of those two shares.
    effect: a lower bound on the largest shift in normal scores at any threshold,
        d' = score(share) - score(other_share).
    gap: an upper bound on the density of images in the gap, over that beyond it.
    """

    threshold: float
    share: float
    other_share: float
    excess: float
    ratio: float
    effect: float
    gap: float


NO_SEPARATION = Separation(
    threshold=np.inf, share=0, other_share=0, excess=-1, ratio=0, effect=-np.inf, gap=np.inf
)


def weigh(own: Array, others: Array, risk: float, widest_gap: float = 1.0) -> Separation:
    """Evidence that `own` scores high. `risk` is the error rate allowed to this one score.

    The threshold lies in the gap if its bound is below `widest_gap`. Otherwise it is the best of
    those that let fixed shares of the others through, and the risk is divided among them
    (Bonferroni), since the one with the largest excess is also the likeliest to overstate it.
    """
    own, others = np.sort(own), np.sort(others)
    thresholds = others[-1 - (_FALSE_POSITIVE_RATES * len(others)).astype(int)]
    hits, false_hits = _above(own, thresholds), _above(others, thresholds)
    shared_risk = risk / len(thresholds)
    low, high = opposed_bounds(hits, len(own), false_hits, len(others), shared_risk)
    effect = float((special.ndtri(low.clip(_TINY)) - special.ndtri(high.clip(max=1 - _TINY))).max())
    gap, threshold = _deepest_gap(own, others, risk)
    if gap < widest_gap:
        return _evidence_at(threshold, own, others, risk, effect, gap)
    best = np.argmax(hits / len(own) - _FALSE_HIT_COST * false_hits / len(others))
    return _evidence_at(float(thresholds[best]), own, others, shared_risk, effect, gap)


def weigh_split(own: Array, others: Array, risk: float) -> Separation:
    """As `weigh`, for a gap that runs through the class itself, whose subject is then no cause."""
    own, others = np.sort(own), np.sort(others)
    start, stop = np.quantile(own, (0.01, 0.95))
    gap, threshold = _best_window(own, start, stop, risk) if stop > start else (np.inf, np.inf)
    return _evidence_at(threshold, own, others, risk, effect=0.0, gap=gap)


def _evidence_at(
    threshold: float, own: Array, others: Array, risk: float, effect: float, gap: float
) -> Separation:
    hit, false_hit = _above(own, threshold), _above(others, threshold)
    low, high = opposed_bounds(hit, len(own), false_hit, len(others), risk)
    return Separation(
        threshold=threshold,
        share=float(hit / len(own)),
        other_share=float(false_hit / len(others)),
        excess=float(excess_bound(hit, len(own), false_hit, len(others), risk)),
        ratio=float(low / high),
        effect=effect,
        gap=gap,
    )


def _above(ordered: Array, thresholds: Array | float) -> Array:
    return np.asarray(len(ordered) - np.searchsorted(ordered, thresholds, side="right"))


@cache
def _windows() -> Array:
    """Edge indices (4, choices) of every gap window with a peak window at or beyond it."""
    pairs = list(combinations(range(_EDGES), 2))
    return np.array(
        [(*gap, *peak) for gap in pairs for peak in pairs if 0 < gap[0] < gap[1] <= peak[0]]
    ).T


def _deepest_gap(own: Array, others: Array, risk: float) -> tuple[float, float]:
    start = others[len(others) // 4]
    beyond = own[own > others[int(0.9 * (len(others) - 1))]]
    if not len(beyond):
        return np.inf, np.inf
    stop = beyond[int(0.9 * (len(beyond) - 1))]
    # A large reference would bury the gap under its own tail.
    thinned = others[np.linspace(0, len(others) - 1, min(len(others), len(own))).astype(int)]
    return _best_window(np.sort(np.concatenate([own, thinned])), start, stop, risk)


def _best_window(ordered: Array, start: float, stop: float, risk: float) -> tuple[float, float]:
    """The best bound on the density in a window over that on either side of it, and its middle.

    Given a images in a window of width u and b in one of width v beside it, a is binomial among
    a + b. An upper bound q on that share bounds the ratio of densities by q / (1 - q) * v / u.
    """
    width = (stop - start) / (_EDGES - 2)
    edges = start + width * (np.arange(_EDGES) - 0.5)
    below = np.searchsorted(ordered, edges)
    first, last, peak_first, peak_last = _windows()
    inside = below[last] - below[first]
    sides = (
        (below[peak_last] - below[peak_first], peak_last - peak_first),
        (below[first] - below[0], first),
    )
    rough = np.max([(inside + 8) / (count + 1) * span / (last - first) for count, span in sides], 0)
    best = int(rough.argmin())
    bounds = []
    for count, span in sides:
        # Neighbouring windows overlap, so they count for about one try an edge.
        share = upper_bound(inside[best], inside[best] + count[best], risk / _EDGES)
        bounds.append(share / max(1 - share, _TINY) * span[best] / (last - first)[best])
    return float(max(bounds)), float(edges[[first[best], last[best]]].mean())
