"""The balanced accuracy to expect on groups and scenes that training never saw."""

import numpy as np

from featrace.arrays import Array
from featrace.data.dataset import TRAIN, VALIDATION
from featrace.evaluate.study import Study
from featrace.stats.accuracy import accuracy
from featrace.stats.held_out_groups import loss_on_new_groups, neighbourhoods, some_groups

# Holding out each sample's nearest three with it matched the groceries' test split, and lost more
# than holding out the true groups of LC25000 and the malaria cells.
_NEIGHBOURHOOD = 4
_WIDEST = 0.2


def grouped_accuracy(study: Study, features: Array, seed: int) -> tuple[float, float] | None:
    """From the top of the validation interval, down to what groups that were not found could cost.

    None if a class has no held-out sample whose group is new.
    """
    evaluator, dataset = study.evaluator, study.evaluator.dataset
    train, rows = dataset.rows_of(TRAIN), evaluator.rows
    seen = np.isin(dataset.clusters[rows], dataset.clusters[train])
    fresh = ~(seen & (dataset.parts[rows] == VALIDATION))
    if set(dataset.labels[rows[fresh]]) != set(dataset.labels[rows]):
        return None
    low, high = accuracy(study.plain.answers.plain, evaluator.sample.only(fresh)).interval
    some = some_groups(train, dataset.clusters, seed)
    own, labels, clusters = features[some], dataset.labels[some], dataset.clusters[some]
    coarse = neighbourhoods(own, labels, clusters, _NEIGHBOURHOOD)
    loss = loss_on_new_groups(own, labels, clusters, coarse, seed).value
    # The interval itself is never cut.
    return float(np.clip(low - loss, min(low, max(high - _WIDEST, 0)), low)), high
