"""Which samples are suspects: those that look like wrong labels, and not merely hard or rare.

A model leans away from a rare class or a rare view, so their samples pass any threshold on the
margin. But they lie near the boundary. A wrong label is an ordinary member of another class, and
the model leans to that class about as far as it does for the other members.
"""

import numpy as np
import pandas as pd
from scipy.special import bdtr

from featrace.arrays import Array

# An ordinary member's margin is this quantile among its class's samples that are answered rightly.
_ORDINARY_QUANTILE = 0.4
# So 60% of wrong labels would reach it. Training pulls them back, and this share is counted on.
_SHARE_REACHING = 0.4
# Suspects are cut back if wrong labels would fall so far short with at most this probability.
_SHORTFALL_CHANCE = 0.3
# A class's rarity excuses a lean of at most this share of the rival's ordinary margin.
_MOST_EXCUSED = 0.5


def threshold(scores: Array) -> float:
    """The score that a suspect must pass, never below zero.

    Wrong labels lie on the high side only, so the low side shows how far right ones spread.
    The threshold is the 5th percentile, mirrored in the median.
    """
    low, median = np.quantile(scores, [0.05, 0.5])
    return float(max(0, 2 * median - low))


def like_wrong_labels(
    candidates: Array, scores: Array, margin: Array, labels: Array, rivals: Array
) -> Array:
    """Which of the `candidates`, a mask, remain suspects. All arrays are (N,).

    A sample's lean is minus its margin. Two things are asked of it.

    1. If D of a class's candidates lean as far as their rival's ordinary members, the class holds
       about D / 0.4 wrong labels. Where it has clearly more candidates, only so many of the
       highest scores remain.
    2. A model that knows nothing else leans by log(n_rival / n_label) to the larger class, so the
       lean must exceed that, or else half the rival's ordinary margin.
    """
    sizes = np.bincount(labels, minlength=rivals.max() + 1)
    by_class = pd.Series(margin[margin > 0]).groupby(labels[margin > 0])
    ordinary = by_class.quantile(_ORDINARY_QUANTILE).reindex(range(len(sizes)), fill_value=0)

    rows = np.flatnonzero(candidates)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    label, rival, lean = labels[rows], rivals[rows], -margin[rows]
    yardstick = ordinary.to_numpy(float)[rival]

    n_candidates = np.bincount(label, minlength=len(sizes))
    n_far = np.bincount(label[lean > yardstick], minlength=len(sizes))
    too_few = bdtr(n_far, n_candidates, _SHARE_REACHING) <= _SHORTFALL_CHANCE
    allowed = np.where(too_few, np.ceil(n_far / _SHARE_REACHING), n_candidates)
    place_in_class = pd.Series(label).groupby(label).cumcount().to_numpy()

    rarity = np.log(np.maximum(sizes[rival] / sizes[label], 1))
    excused = (rarity > 0) & (lean <= np.minimum(rarity, _MOST_EXCUSED * yardstick))

    suspect = np.zeros(len(labels), dtype=bool)
    suspect[rows[(place_in_class < allowed[label]) & ~excused]] = True
    return suspect
