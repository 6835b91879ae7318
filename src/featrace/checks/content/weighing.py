"""From the signs to the probability that a fast feature is a shortcut: a logistic model.

`benchmarks/content_fit.py` fits the weights on sets with and without a correlation.
"""

import json
from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import expit

from featrace.checks.content.signs import Signs

# From these probabilities a feature is flagged, and is worth a look for more evidence.
FLAGGED, SHOWN = 0.7, 0.15
# With more counter-examples than this, the feature hardly goes with the class.
_MOST_AGAINST = 0.35
_LEAST_AGAINST = 4


def terms_of(signs: Signs) -> dict[str, float]:
    """Each sign stops counting once it is plain, so that a strong one cannot cover for another."""
    # With a few wrong labels for counter-examples, an AUROC is often high by chance.
    surely_learnable = signs.learnable - 2 / np.sqrt(12 * max(signs.count, 1))
    return {
        "separation": float(np.log(np.clip(signs.separation, 2, 8))),
        "mirrored": float(np.clip(signs.mirrored, 0, 0.75)),
        "learnable": float(np.clip(surely_learnable, 0.5, 0.88)),
        "depth": float(np.clip(signs.depth, -0.5, 0.3)),
    }


def can_be_judged(signs: Signs) -> bool:
    return signs.count >= _LEAST_AGAINST and signs.share < _MOST_AGAINST


def probability_of(signs: Signs) -> float:
    if not can_be_judged(signs):
        return 0.0
    weights = _weights()
    total = sum(weights[name] * value for name, value in terms_of(signs).items())
    return float(expit(weights["intercept"] + total))


@cache
def _weights() -> dict[str, float]:
    return dict(json.loads((files(__package__) / "weights.json").read_bytes()))
