"""What the flag knows of a candidate in pixels: one row of the table of evidence."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from featrace.arrays import Array
from featrace.stats.binomial import excess_bound
from featrace.stats.cuts import best_cuts
from featrace.stats.separation import Separation, weigh, weigh_split

# Each bound is taken alone. The flag's fit accounts for how many candidates there are.
_RISK = 0.05
# Under this, a gap within the class is where its affected images begin.
CLEAR_GAP = 0.6
_GAP = 0.8
LEAST_REST = 5
_SURE = 0.995
# The alignment of snapshots stays under 0.16. That of digits and garments lies above 0.45.
SHARED_LAYOUT = 0.2


@dataclass(frozen=True)
class Context:
    """What its scores alone do not tell of a candidate.

    crispness: how sharp its template is. sameness: how alike its matches are, from 0 to 1.
    breadth: how far affected images differ from the rest of their class in the typical statistic.
    content: the same for the layout of the pictures, which processing and small marks leave alone.
    composition: the same for layout, busy places and edges together, by their root mean square.
    plainness: the same as breadth, between the rest of the class and the other classes.
    alignment: how much of their layout the images of a class share, as faces or scans do.
    light: the share of a blend's variance that comes from statistics of light and colour.
    rivals: how many classes were searched.
    """

    crispness: float = 0.0
    sameness: float = 0.0
    breadth: float = 0.0
    content: float = 0.0
    composition: float = 0.0
    plainness: float = 0.0
    alignment: float = 0.0
    light: float = 0.0
    rivals: int = 2


class Shape(NamedTuple):
    """The shape of a class's scores. `Separation` explains gaps.

    inner_gap: within the class. outer_gap: among its scores and the other classes' together.
    clarity: the share of the class's variance that a cut in two explains.
    pooled_clarity: the same for its scores and the other classes' together.
    explained: the share of the class's variance that the threshold explains.
    distance: d' between affected images and the rest of their class, or else the other classes.
    shift: the class's d' as a whole. rest: the same for its part without the artefact, unsigned.
    size: the number of images weighed, of the class or of the others, whichever is smaller.
    """

    inner_gap: float = np.inf
    outer_gap: float = np.inf
    clarity: float = 0.0
    pooled_clarity: float = 0.0
    explained: float = 0.0
    distance: float = 0.0
    shift: float = 0.0
    rest: float = 0.0
    size: int = 0


def weigh_scores(own: Array, others: Array) -> tuple[Separation, Shape]:
    """The threshold is a gap within the class if it has one, for there the subject cancels."""
    outer, inner = weigh(own, others, _RISK, _GAP), weigh_split(own, others, _RISK)
    splits = inner.gap < max(CLEAR_GAP, min(outer.gap, 1)) and inner.excess > outer.excess / 3
    evidence = outer
    if splits:
        evidence = Separation(**vars(inner) | {"effect": outer.effect})
    affected, rest = own[own > evidence.threshold], own[own <= evidence.threshold]
    others_rest = others[others <= evidence.threshold]
    enough = min(len(rest), len(others_rest)) >= LEAST_REST
    return evidence, Shape(
        inner_gap=inner.gap,
        outer_gap=outer.gap,
        clarity=_clarity(own),
        pooled_clarity=_clarity(np.concatenate([own, others])),
        explained=_explained(affected, rest),
        distance=_distance(affected, rest if len(rest) >= LEAST_REST else others),
        shift=_d_prime(own, others),
        rest=abs(_d_prime(rest, others_rest)) if enough else 0.0,
        size=min(len(own), len(others)),
    )


def is_commoner(own: Array, others: Array) -> bool:
    """Whether clearly more of one mask is set than of the other."""
    return bool(excess_bound(own.sum(), len(own), others.sum(), len(others), _RISK) > 0)


def _clarity(scores: Array) -> float:
    extent = np.ptp(scores)
    return float(best_cuts(scores[:, None] / extent)[0][0]) if extent else 0.0


def _explained(upper: Array, lower: Array) -> float:
    if not (len(upper) and len(lower)):
        return 0.0
    both = np.concatenate([upper, lower])
    between = (upper.mean() - lower.mean()) ** 2 * len(upper) * len(lower) / len(both) ** 2
    return float(between / both.var())


def _distance(upper: Array, lower: Array) -> float:
    if not len(upper):
        return 0.0
    return float((upper.mean() - lower.mean()) / (np.sqrt((upper.var() + lower.var()) / 2) + 1e-9))


def _d_prime(first: Array, second: Array) -> float:
    """From the chance that one of `first` outscores one of `second`: sqrt(2) times its probit."""
    ordered = np.sort(second)
    below = sum(np.searchsorted(ordered, first, side).mean() for side in ("left", "right"))
    return float(np.sqrt(2) * special.ndtri(np.clip(below / 2 / len(second), 1 - _SURE, _SURE)))
