"""The flag: a function of one row of the table of evidence, and of nothing else."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featrace.cues.families import FREQUENCY, family_named


class Row(NamedTuple):
    """What is known of one candidate. `Evidence` explains the four bounds.

    aligned: the images share a layout. plain: thumbnails tell these classes apart.
    crisp: its pattern is too sharp to be the mean of subjects that move a little.
    placed: it looks at a place. splits: its gap lies within the class, not between classes.
    """

    family: str
    aligned: bool
    plain: bool
    crisp: bool
    placed: bool
    splits: bool
    excess: float
    ratio: float
    effect: float
    gap: float


@dataclass(frozen=True)
class Limits:
    """How far natural differences between classes go."""

    effect: float
    gap: float
    least_excess: float = 0.03


# Set just beyond the extremes of class pairs of CIFAR-10 (the first 2,500 training images of each
# class) and of BAR's training images.
_USUAL = Limits(effect=np.inf, gap=0.6)
_LIMITS = {
    "pattern": Limits(effect=1.0, gap=0.8),
    # Low, since a frequency must also prove to be a narrow peak.
    "frequency": Limits(effect=0.8, gap=0.8),
    "palette": Limits(effect=2.35, gap=0.7),
    "combined": Limits(effect=np.inf, gap=0.7),
    "compression": Limits(effect=2.1, gap=0.8),
    "colour": Limits(effect=np.inf, gap=0.4),
    "levels": Limits(effect=np.inf, gap=0.45),
    "cast": Limits(effect=np.inf, gap=0.4),
    # Upright subjects come in upright frames.
    "size": Limits(effect=2.35, gap=0.4, least_excess=0.3),
}
# Where the subject could do the same; set on Fashion-MNIST's training images and on digits.
_SPLIT = Limits(effect=np.inf, gap=0.25)
_ALIGNED = Limits(effect=np.inf, gap=0.15)
_ALIGNED_AND_CRISP = Limits(effect=2.0, gap=0.8)
# A cue that is not this many times as common in its class needs a larger excess.
_EXCLUSIVE_RATIO, _EXCESS_IF_SHARED = 3, 0.22
# Small groups of odd photographs are common, so one without a place must stand further apart.
_SMALL_GROUP, _GAP_IF_SMALL = 0.15, 0.6


def is_flagged(row: Row) -> bool:
    """Lopsided between the classes, with either a gap or an effect beyond natural ones."""
    if must_split(row) and not row.splits:
        return False
    limits = limits_of(row)
    least_excess, widest_gap = limits.least_excess, limits.gap
    if row.ratio <= _EXCLUSIVE_RATIO:
        least_excess += _EXCESS_IF_SHARED
    if row.excess < _SMALL_GROUP and not row.placed:
        widest_gap *= _GAP_IF_SMALL
    return bool(row.excess > least_excess and (row.gap < widest_gap or row.effect > limits.effect))


def must_split(row: Row) -> bool:
    """Whether the subject could part whole classes on this score, so that proves nothing."""
    family = family_named(row.family)
    return not family.exact and (row.aligned or (row.plain and not family.located))


def limits_of(row: Row) -> Limits:
    if must_split(row):
        return _SPLIT
    if row.aligned:
        return _ALIGNED_AND_CRISP if row.crisp or row.family == FREQUENCY.name else _ALIGNED
    return _LIMITS.get(row.family, _USUAL)
