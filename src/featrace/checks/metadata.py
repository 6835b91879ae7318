"""Does a column of the metadata give the class away?"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.columns import INDIVIDUAL, OTHER, SOURCE, metadata_columns
from featrace.data.dataset import Dataset
from featrace.data.metadata import GROUP_COLUMN, SUB_FOLDER
from featrace.data.split import LEAST_PER_CLASS
from featrace.issues.feature import WHOLE_CLASS, Feature, examined_rows
from featrace.issues.intervention import Exclusion
from featrace.issues.issue import NEVER, Issue, Precedence, Scale, Statement
from featrace.issues.words import class_list, percent, quoted
from featrace.stats.columns import Association, associations


@dataclass(frozen=True)
class Limits:
    """Set on synthetic columns, and on Waterbirds' species folders under wrong labels.

    A class's share of some values must be higher than elsewhere by `large_excess`, or by
    `small_excess` and `large_ratio` times. All three are asked of lower bounds.
    """

    large_excess: float = 0.2
    small_excess: float = 0.03
    large_ratio: float = 4
    # More values than this for one class, if they hardly occur elsewhere, are kinds of that class.
    several_kinds: int = 3
    # With more than this they are, even if wrong labels make them occur elsewhere.
    many_kinds: int = 8
    most_columns: int = 8


_LIMITS = Limits()


class Metadata(Check):
    name = "metadata"
    requires = ("metadata",)

    def run(self, context: Context) -> CheckResult:
        dataset, split = context.dataset, context.split
        if not len(split.selection):
            return CheckResult.too_few(LEAST_PER_CLASS)
        tested = associations(metadata_columns(dataset), dataset.labels, split)
        by_column: dict[str, list[Association]] = {}
        for own in sorted(filter(_holds, tested), key=lambda own: own.strength, reverse=True):
            by_column.setdefault(own.column.name, []).append(own)
        return CheckResult.ran(
            [_issue(held, context) for held in list(by_column.values())[: _LIMITS.most_columns]],
            examined=dataset.metadata.columns,
            too_small=context.too_small(split.selection),
            tables={"metadata": _table(tested, dataset)} if tested else {},
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ColumnValues(Feature):
    """`held` has an association for each class that has one, the strongest first."""

    held: list[Association]

    def counter_examples(self, labels: Array) -> Array | None:
        if not self.flagged:
            return None
        claimed = np.any([own.affected for own in self.held], axis=0)
        typical = np.any([own.affected & (labels == own.target) for own in self.held], axis=0)
        return np.where(claimed & ~typical, 1.0, -1.0)

    def particulars(self, dataset: Dataset) -> dict[str, object]:
        return {"columns": [self.held[0].column.name]}

    def explain(self, issue: Issue, dataset: Dataset) -> Statement:
        statement = super().explain(issue, dataset)
        if issue.kind != "confounded":
            return statement
        column, name = quoted(self.held[0].column.name), class_list(issue.classes, dataset)
        rows = examined_rows(issue.scores, dataset)
        inside, marked = np.isin(dataset.labels[rows], issue.classes), issue.affected[rows]
        right = (marked[inside].mean() + 1 - marked[~inside].mean()) / 2
        return replace(
            statement,
            title=f"The column {column} alone tells {name} from the other classes",
            details=(
                f"{statement.details} The audit cannot tell whether it records where they come "
                "from, or only restates the class."
            ),
            cost=(
                f"Alone it gives a balanced accuracy of {percent(right)}, against 50% by chance. "
                f"If it records how the {dataset.noun}s were made, no accuracy can be trusted."
            ),
            certainty="undetermined",
            action="Unless it only restates the class, collect each class with all its values.",
        )


def _holds(association: Association) -> bool:
    excess, ratio = association.separation.excess, association.separation.ratio
    return excess > _LIMITS.large_excess or (
        excess > _LIMITS.small_excess and ratio > _LIMITS.large_ratio
    )


def _issue(held: list[Association], context: Context) -> Issue:
    # Many values in a class, like its sub-folders, are more often kinds of it than sources.
    # The user's own groups are meant to be kinds.
    most = 1 if held[0].column.name == GROUP_COLUMN else _LIMITS.several_kinds
    apart = [own for own in held if own.exclusive and len(own.values) <= most]
    lead, column = (*apart, *held)[0], held[0].column
    doubtful = column.role == INDIVIDUAL or (column.role != SOURCE and _may_restate(lead, context))
    plain = column.role == OTHER and column.name != SUB_FOLDER
    may_be_a_source = plain and bool(apart)
    feature = ColumnValues(
        name=f"{column.name} {lead.in_words}",
        predicate=f"have {quoted(lead.in_words)} in the column {quoted(column.name)}",
        source="metadata",
        family=column.role,
        action="Collect every class under the same conditions, in like numbers.",
        looks="undetermined" if doubtful else "artificial",
        doubt="subject" if doubtful else None,
        separation=lead.separation,
        names_a_source=column.role == SOURCE,
        held=held,
    )
    return Issue(
        kind=("confounded" if may_be_a_source else None) if doubtful else "shortcut",
        key=("column", column.name),
        scores=np.where(lead.affected, 0.5, -0.5),
        evidence=feature,
        classes=(lead.target,),
        intervention=None if doubtful else Exclusion(),
        scale=Scale(0, NEVER if doubtful else 0.5),
        needs=(column.name,),
        precedence=Precedence.METADATA,
    )


def _may_restate(association: Association, context: Context) -> bool:
    """What goes against a column of species, or of earlier labels, is more likely a wrong label."""
    rows, values = context.split.searched, association.values
    labels = context.dataset.labels[rows][association.affected[rows]]
    name = context.dataset.classes[association.target]
    # Unrelated columns share codes such as 0 and 1, or yes and no.
    is_a_word = any(map(str.isalpha, name)) and name.lower() not in ("yes", "no", "true", "false")
    if len(values) > _LIMITS.many_kinds or (values == [name] and is_a_word):
        return True
    never_elsewhere = np.mean(labels == association.target) >= WHOLE_CLASS
    return bool(never_elsewhere and (association.exclusive or len(values) > _LIMITS.several_kinds))


def _table(tested: list[Association], dataset: Dataset) -> pd.DataFrame:
    """The shares are those of the confirmation rows."""
    return pd.DataFrame(
        {
            "column": [own.column.name for own in tested],
            "class": [dataset.classes[own.target] for own in tested],
            "values": [own.in_words for own in tested],
            "share": [own.separation.share for own in tested],
            "share_elsewhere": [own.separation.other_share for own in tested],
            "tied": list(map(_holds, tested)),
        }
    )
