"""The flag for a score that is not found in pixels: a header, a user's cue, a model's answer.

Such a score is stated, not searched for, so it needs only to be lopsided and to have a gap.
"""

from featrace.stats.separation import Evidence

WIDEST_GAP = 0.6
_LEAST_EXCESS = 0.03
# A cue that is not this many times as common in its class needs a larger excess.
_EXCLUSIVE_RATIO, _EXCESS_IF_SHARED = 3, 0.22
# Upright subjects come in upright frames, so sizes must differ on much of a class.
_EXCESS_OF_SIZES, _GAP_OF_SIZES, _EFFECT_OF_SIZES = 0.3, 0.4, 2.35
# Small groups of odd files are common, so they must stand further apart.
_SMALL_GROUP, _GAP_IF_SMALL = 0.15, 0.6


def is_lopsided_with_a_gap(evidence: Evidence, of_sizes: bool) -> bool:
    least_excess = _EXCESS_OF_SIZES if of_sizes else _LEAST_EXCESS
    widest_gap = _GAP_OF_SIZES if of_sizes else WIDEST_GAP
    if evidence.ratio <= _EXCLUSIVE_RATIO:
        least_excess += _EXCESS_IF_SHARED
    if evidence.excess < _SMALL_GROUP:
        widest_gap *= _GAP_IF_SMALL
    stands_apart = evidence.gap < widest_gap or (of_sizes and evidence.effect > _EFFECT_OF_SIZES)
    return evidence.excess > least_excess and stands_apart
