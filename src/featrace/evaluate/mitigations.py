"""The mitigations that only weigh the training rows, which any kind of sample can have."""

import numpy as np

from featrace.arrays import Array
from featrace.evaluate.counter_examples import balancing_weights
from featrace.evaluate.evaluator import Evaluator
from featrace.evaluate.model import Mitigation

NONE, ALL = "none", "all"
SKIP, BALANCE, REBALANCE, REFIT = NAMES = "skip_carriers", "group_balanced", "rebalance", "refit"

# What each class must keep, in samples and as a share, for its affected samples to be skipped.
_LEAST_LEFT, _LEAST_SHARE_LEFT = 20, 0.05


def weighing_mitigations(
    evaluator: Evaluator, train: Array, groups: Array | None
) -> dict[str, Mitigation]:
    """Those that have something to do. `groups` are the user's own."""
    found = []
    if (weights := _without_the_affected(evaluator, train)) is not None:
        found.append(Mitigation(SKIP, weights))
    if groups is not None:
        _, index, counts = np.unique(groups[train], return_inverse=True, return_counts=True)
        found.append(Mitigation(BALANCE, 1 / counts[index]))
    if len(evaluator.against):
        weights = balancing_weights(evaluator.against, evaluator.dataset.labels, train)
        found += [Mitigation(REBALANCE, weights), Mitigation(REFIT, weights, last_layer=True)]
    return {mitigation.name: mitigation for mitigation in found}


def _without_the_affected(evaluator: Evaluator, train: Array) -> Array | None:
    edited = [issue for issue, edit in evaluator.edited.items() if not edit.degrades]
    affected = np.any([issue.affected[train] for issue in (*edited, *evaluator.excluded)], axis=0)
    if not affected.any():
        return None
    labels = evaluator.dataset.labels[train]
    sizes, left = np.bincount(labels), np.bincount(labels, ~affected)
    if (left < np.minimum(sizes, np.maximum(_LEAST_LEFT, _LEAST_SHARE_LEFT * sizes))).any():
        return None
    return np.asarray(~affected * (sizes / left.clip(1))[labels])
