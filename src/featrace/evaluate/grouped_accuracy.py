"""The balanced accuracy to expect on groups and scenes that training never saw."""

from dataclasses import dataclass
from math import ceil, floor, nextafter

import numpy as np

from featrace.arrays import Array
from featrace.data.dataset import TRAIN, VALIDATION
from featrace.evaluate.learner import CrossFittable
from featrace.evaluate.study import Study
from featrace.stats.accuracy import Estimate, Sample, accuracy
from featrace.stats.held_out_groups import loss_on_new_groups, neighbourhoods, some_groups

# Holding out each sample's nearest three with it matched the groceries' test split, and lost more
# than holding out the true groups of LC25000 and the malaria cells.
_NEIGHBOURHOOD = 4
_WIDEST = 20


@dataclass(frozen=True)
class GroupedAccuracy:
    """`likeliest` is at most 20 points wide. `notes` say so if that cuts into the 95% interval."""

    likeliest: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()


def grouped_accuracy(study: Study, features: Array, seed: int) -> GroupedAccuracy:
    """From the top of the validation interval, down to what groups that were not found could cost.

    There is no range if a class has no held-out sample whose group is new.
    """
    evaluator, dataset = study.evaluator, study.evaluator.dataset
    train, rows = dataset.rows_of(TRAIN), evaluator.rows
    seen = np.isin(dataset.clusters[rows], dataset.clusters[train])
    fresh = ~(seen & (dataset.parts[rows] == VALIDATION))
    if set(dataset.labels[rows[fresh]]) != set(dataset.labels[rows]):
        return GroupedAccuracy()
    held_out = accuracy(study.plain.answers.plain, evaluator.sample.only(fresh))
    if 100 * np.ptp(held_out.interval) > _WIDEST:
        held_out = _on_every_group(study) or held_out
    some = some_groups(train, dataset.clusters, seed)
    own, labels, clusters = features[some], dataset.labels[some], dataset.clusters[some]
    coarse = neighbourhoods(own, labels, clusters, _NEIGHBOURHOOD)
    loss = max(loss_on_new_groups(own, labels, clusters, coarse, seed).value, 0)
    low, high = held_out.interval
    # In whole points, outward.
    lowest, highest = max(floor(100 * (low - loss)), 0), ceil(100 * high)
    width = min(highest - lowest, _WIDEST)
    start = min(max(round(100 * (held_out.value - loss / 2) - width / 2), lowest), highest - width)
    note = (
        f"So few groups or {dataset.noun}s were held out that the 95% interval on new groups runs "
        f"from {low:.0%} to {high:.0%}. The range that is given is its likeliest part."
    )
    notes = (note,) if 100 * (high - low) > _WIDEST else ()
    low, high = start / 100, (start + width) / 100
    # The difference of two floats may pass the width, by their last digit.
    return GroupedAccuracy((nextafter(low, 1) if high - low > _WIDEST / 100 else low, high), notes)


def _on_every_group(study: Study) -> Estimate | None:
    """A fifth of a few groups says little, so each is held out in turn where that is possible."""
    learner, evaluator, dataset = study.learner, study.evaluator, study.evaluator.dataset
    has_own_split = len(dataset.rows_of(VALIDATION)) > 0
    if learner.kind == "given" or has_own_split or not dataset.group_columns:
        return None
    if not isinstance(learner, CrossFittable):
        return None
    others, answers = learner.crossed_answers()
    rows = np.concatenate([evaluator.rows, others])
    right = np.concatenate([study.plain.answers.plain, answers == dataset.labels[others]])
    return accuracy(right, Sample.of(dataset.labels[rows], dataset.clusters[rows]))
