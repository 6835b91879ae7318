"""Would a random split overstate the accuracy, because the samples come in groups?"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.checks.groups.look_alikes import look_alike_groups
from featrace.checks.groups.names import groups_in_names
from featrace.data.columns import FOUND_GROUPS, LOOK_ALIKE_GROUP, NAME_GROUP
from featrace.data.dataset import TRAIN, VALIDATION, Dataset
from featrace.data.grouping import grouped_by
from featrace.issues.issue import NEVER, Gallery, Issue, Scale, Statement, scores_on, spread
from featrace.issues.words import percent, points, quoted
from featrace.stats.accuracy import Estimate
from featrace.stats.held_out_groups import loss_on_new_groups, some_groups


@dataclass(frozen=True)
class Limits:
    """Set on the guard's datasets. Any set loses a little when its nearest neighbours go."""

    clear_loss: float = 0.03
    # In fewer dimensions, unrelated samples come as near to each other as look-alikes do.
    least_width: int = 256


_LIMITS = Limits()
_GALLERIES = 4


def with_found_groups(
    dataset: Dataset, features: Array, look_alikes: bool, seed: int
) -> tuple[Dataset, list[str]]:
    """The dataset with each sort of group that is confirmed as a column, and notes.

    The runner calls this before it splits.
    """
    dataset, notes = _with_column(dataset, NAME_GROUP, groups_in_names(dataset, features))
    if look_alikes and features.shape[1] >= _LIMITS.least_width:
        dataset, more = _with_look_alikes(dataset, features, seed)
        notes += more
    return dataset, notes


class Groups(Check):
    name = "groups"
    requires = ("all labels",)

    def run(self, context: Context) -> CheckResult:
        dataset = context.dataset
        columns = [own for own in FOUND_GROUPS if own in dataset.group_columns]
        if not columns:
            return CheckResult.ran()
        table = pd.DataFrame(
            {
                "file": dataset.ids,
                "split": dataset.parts,
                "label": dataset.class_names(dataset.labels),
                "group": pd.factorize(dataset.clusters)[0],
                "row": range(len(dataset)),
            }
        ).join(dataset.metadata[columns])
        # With a validation split of the user's own, the check of leaks says whether it is sound.
        issues = []
        if not len(dataset.rows_of(VALIDATION)):
            loss = _loss(dataset, context.samples.sketch(), context.seed)
            # Only the accuracy that they lend shows look-alikes to be a fault.
            if columns[0] == NAME_GROUP or _is_clear(loss):
                issues.append(_issue(columns[0], loss, context))
        return CheckResult.ran(issues, tables={"found_groups": table})


def _with_look_alikes(dataset: Dataset, features: Array, seed: int) -> tuple[Dataset, list[str]]:
    """A hard task loses accuracy to any loose groups, so they never make a leak on their own."""
    close, loose = (
        _with_column(dataset, LOOK_ALIKE_GROUP, own) for own in look_alike_groups(dataset, features)
    )
    if dataset is close[0] or dataset is loose[0]:
        return close
    close_leak, loose_leak = (_is_clear(_loss(own, features, seed)) for own, _ in (close, loose))
    return loose if close_leak or not loose_leak else close


def _with_column(dataset: Dataset, column: str, values: Array) -> tuple[Dataset, list[str]]:
    if (values == "").all():
        return dataset, []
    metadata = dataset.metadata.reindex(range(len(dataset))).assign(**{column: values})
    grouped, notes = grouped_by(replace(dataset, metadata=metadata), [column], insist=False)
    return (grouped, notes[:1]) if column in grouped.group_columns else (dataset, [])


def _loss(dataset: Dataset, features: Array, seed: int) -> Estimate:
    rows = some_groups(dataset.rows_of(TRAIN), dataset.clusters, seed)
    labels, clusters = dataset.labels[rows], dataset.clusters[rows]
    return loss_on_new_groups(features[rows], labels, rows, clusters, seed)


def _is_clear(loss: Estimate) -> bool:
    return loss.value >= _LIMITS.clear_loss and loss.interval[0] > 0


def _issue(column: str, loss: Estimate, context: Context) -> Issue:
    dataset, train = context.dataset, context.dataset.rows_of(TRAIN)
    values = dataset.metadata[column].iloc[train]
    groups = [train[own] for name, own in values.groupby(values).indices.items() if name]
    groups = [rows for rows in groups if len(rows) > 1]
    rows, noun, names = np.concatenate(groups), dataset.noun, dataset.metadata[column].to_numpy()
    shown = [groups[index] for index in spread(np.arange(len(groups)), _GALLERIES)]
    seen = "They look like several shots of one scene."
    if column == NAME_GROUP:
        seen = (
            f"Those whose names share a part such as {quoted(names[shown[0][0]])} look alike, as "
            f"the {noun}s of one patient, slide or video do."
        )
    low, high = (round(100 * end) for end in loss.interval)
    cost = f"A random split adds {low} to {high} points to the accuracy of a linear classifier."
    if _is_clear(loss):
        cost = (
            f"A random split overstates the accuracy of a linear classifier by "
            f"{points(loss.value)} ({low} to {high})."
        )
    how = "that the file names give" if column == NAME_GROUP else "of look-alikes"
    statement = Statement(
        title=(
            f"{percent(len(rows) / len(train))} of the {noun}s come in {len(groups):,} groups "
            f"{how}, so a random split leaks"
        ),
        details=f"{seen} The audit keeps each group on one side of its own split.",
        cost=cost,
        accuracy_cost=loss.value if _is_clear(loss) else None,
        certainty="confirmed" if column == NAME_GROUP else "likely",
        step="split again",
        action="Make a validation split that keeps together each group of found_groups.csv.",
        galleries=tuple(Gallery(f"The group {quoted(names[own[0]])}", own) for own in shown),
    )
    return Issue(
        kind="leak",
        key=("groups",),
        scores=scores_on(rows, len(dataset)),
        evidence=statement,
        scale=Scale(NEVER, NEVER),
    )
