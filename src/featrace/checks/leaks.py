"""Has training seen the held-out samples, as duplicates or through the same patient?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.columns import FOUND_GROUPS, group_columns
from featrace.data.dataset import PARTS, TEST, TRAIN, VALIDATION, Dataset
from featrace.data.duplicates import leaked_from
from featrace.data.metadata import as_codes, as_text
from featrace.data.wording import counted
from featrace.issues.issue import Issue, Scale, Statement, scores_on, spread
from featrace.issues.words import joined, quoted
from featrace.stats.accuracy import Estimate, Sample, accuracy, difference


@dataclass(frozen=True)
class Limits:
    """Shares of the split. Set on Bhuvaji's brain MRI, scikit-learn's digits and TREC."""

    # A leak this large is severe whatever it cost, since the rest is no fair sample of the split.
    large: float = 0.1
    # A smaller one is medium if it could add this much accuracy to a model that memorised it.
    matters: float = 0.01
    # The error rate that is assumed where none was measured.
    unknown_error: float = 0.5
    # Up to this share of doubtful pairs are only listed, so that a fixed set passes.
    few_look_alikes: float = 0.01
    # With fewer of a class left than this, and under half, there is no accuracy without the leak.
    least_left: int = 5


_LIMITS = Limits()
_SPOKEN = {TRAIN: "training", VALIDATION: "validation", TEST: "test"}


@dataclass(frozen=True, eq=False)
class Leak:
    """`rows` of the split `part`, which has `size` rows, repeat the rows `seen` of an earlier one.

    column: what they share, such as the patient, or None if they are duplicates.
    at_most: the balanced accuracy that a model would gain by memorising them.
    """

    part: str
    column: str | None
    rows: Array
    seen: Array
    size: int
    accuracy: Estimate | None
    accuracy_without: Estimate | None
    at_most: float
    statement: Statement

    @property
    def scale(self) -> Scale:
        return Scale(0 if self.at_most >= _LIMITS.matters else _LIMITS.large, _LIMITS.large)

    def explain(self, issue: Issue, dataset: Dataset) -> Statement:
        cost, inflated = "Accuracy on this split is probably inflated.", None
        if self.accuracy is not None:
            cost = f"Accuracy on this split is {self.accuracy.value:.0%} with them, and "
            if (rest := self.accuracy_without) is None:
                cost += "too few others remain to say what it is without."
            else:
                cost += (
                    f"{rest.value:.0%} ({rest.interval[0]:.0%} to {rest.interval[1]:.0%}) without. "
                    f"A model that memorises them gains about {100 * self.at_most:.1f} points."
                )
                inflated = min(max(self.accuracy.value - rest.value, 0.0), self.at_most)
        pairs = np.c_[self.rows, self.seen][spread(np.arange(len(self.rows)))]
        extent = len(self.rows) / self.size
        return replace(
            self.statement, cost=cost, accuracy_cost=inflated, extent=extent, pairs=pairs
        )


class Leaks(Check):
    name = "leaks"
    requires = ("second split", "all labels")

    def run(self, context: Context) -> CheckResult:
        dataset = context.dataset
        parts = dataset.parts.astype(object)
        parts[context.split.score] = VALIDATION
        held_out = [part for part in (VALIDATION, TEST) if part in parts]
        columns = list(dict.fromkeys([*dataset.group_columns, *group_columns(dataset)]))
        # The audit's own split keeps duplicates together.
        given = [part for part in held_out if part in dataset.parts]
        issues = [issue for part in given for issue in _of_duplicates(context, parts, part)]
        for column in columns:
            issues += [own for part in held_out for own in _of_groups(context, parts, part, column)]
        examined = [f"{part}/{column}" for part in held_out for column in ("", *columns)]
        return CheckResult.ran(issues, examined=examined)


def _of_duplicates(context: Context, parts: Array, part: str) -> Iterator[Issue]:
    dataset, duplicates = context.dataset, context.duplicates
    earlier = leaked_from(parts, duplicates.sets)
    if not len(rows := np.flatnonzero((parts == part) & (earlier >= 0))):
        return
    seen, similarity = duplicates.partners(parts)[rows], duplicates.best_matches()[1]
    certain = _earlier_rows(duplicates.confirmed_sets, parts, part)
    size, noun = int(np.sum(parts == part)), dataset.noun
    n_exact = np.count_nonzero(dataset.digests[rows] == dataset.digests[seen])
    verb = ("duplicate" if rows[1:].size else "duplicates") if len(certain) else "may duplicate"
    source = _splits(dataset.parts[seen])
    statement = Statement(
        title=f"{len(rows):,} of {size:,} {part} {noun}s {verb} {source} {noun}s",
        details=(
            f"Exact duplicates: {n_exact:,}. Near-duplicates: {len(rows) - n_exact:,}. The table "
            "duplicates lists them all."
        ),
        certainty="confirmed" if len(certain) else "likely",
        step="split again",
        action=(
            "Run `featrace fix`, which drops the earlier duplicates and keeps this split as it is."
            if len(certain)
            else "Look at the pairs, and leave the true duplicates out of training."
        ),
    )
    worth_a_finding = len(certain) or len(rows) > _LIMITS.few_look_alikes * size
    leak = Leak(part, None, rows, seen, size, *_accuracies(context, parts, rows), statement)
    yield Issue(
        kind="leak" if worth_a_finding else None,
        key=(part,),
        scores=scores_on(rows, len(dataset), similarity[rows]),
        evidence=leak,
        scale=leak.scale if len(certain) else Scale(_LIMITS.large, _LIMITS.large),
        needs=(f"{part}/",),
        drop=certain,
    )


def _of_groups(context: Context, parts: Array, part: str, column: str) -> Iterator[Issue]:
    dataset = context.dataset
    codes = as_codes(as_text(dataset.metadata[column]))
    earlier = leaked_from(parts, codes)
    rows = np.flatnonzero((parts == part) & (earlier >= 0))
    # With one value for each class, the column is another label.
    restates = column not in dataset.group_columns and codes.max() < len(dataset.classes)
    if restates or (leaked_from(parts, context.duplicates.sets)[rows] >= 0).all():
        return
    own_split, kept_together = dataset.parts[rows[0]] == TRAIN, column in dataset.group_columns
    drop = _earlier_rows(codes, parts, part) if kept_together else rows[:0]
    if column in FOUND_GROUPS and len(drop) > len(dataset.rows_of(TRAIN)) / 2:
        # Too much to lose on a guess, and a new split loses nothing.
        drop = rows[:0]
    name, size = "held-out" if own_split else part, int(np.sum(parts == part))
    action = f"Split the data again, with each {quoted(column)} in one split."
    if len(drop):
        action += f" Or leave out the {counted(len(drop), 'file')} that manifest.csv marks drop."
    statement = Statement(
        title=f"The same {quoted(column)} is on both sides of the {name} split",
        details=(
            f"{len(rows):,} of {size:,} {name} {dataset.noun}s share it with "
            f"{_splits(dataset.parts[earlier[rows]])} ones. "
            "A model can recognise it in place of the class."
        ),
        certainty="confirmed" if kept_together else "likely",
        step="split again",
        action=action,
    )
    leak = Leak(
        part, column, rows, earlier[rows], size, *_accuracies(context, parts, rows), statement
    )
    yield Issue(
        kind="leak",
        key=(part, column),
        scores=scores_on(rows, len(dataset)),
        evidence=leak,
        scale=leak.scale,
        needs=(f"{part}/{column}",),
        same_cause=tuple(i for i in context.issues if not i.kind and i.key == ("column", column)),
        drop=drop,
    )


def _earlier_rows(codes: Array, parts: Array, part: str) -> Array:
    """The rows of earlier splits that share a code with `part`. Without them it is as it was."""
    before = np.isin(parts, PARTS[: PARTS.index(part)])
    return np.flatnonzero(before & (codes >= 0) & np.isin(codes, codes[parts == part]))


def _splits(parts: Array) -> str:
    return joined([_SPOKEN[part] for part in PARTS if part in parts])


def _accuracies(
    context: Context, parts: Array, leaked: Array
) -> tuple[Estimate | None, Estimate | None, float]:
    """On the leaked rows' split, with and without them, of the model without a mitigation.

    Then the most that they can add: their share, times the error rate on the other rows.
    """
    dataset, part = context.dataset, parts[leaked[0]]
    rows = np.flatnonzero(parts == part)
    labels, fresh = dataset.labels[rows], ~np.isin(rows, leaked)
    # What counts once, as in the accuracies that the audit reports for that split.
    sample = Sample.of(labels, (dataset.clusters if part == VALIDATION else dataset.digests)[rows])
    # A leak in a rare class weighs more in a balanced accuracy, and one in a common class less.
    share = max(float(sample.weights @ ~fresh), len(leaked) / len(rows))
    if context.study is None:
        return None, None, share * _LIMITS.unknown_error
    right = context.study.predictions()[rows] == labels
    if (np.bincount(labels, fresh) < np.minimum(_LIMITS.least_left, np.bincount(labels) / 2)).any():
        return accuracy(right, sample), None, share * _LIMITS.unknown_error
    without = accuracy(right, sample.only(fresh))
    # A leak in a hard class can add more. A few rows of a small class can also seem to, by chance.
    shown = difference(right, right, sample, sample.only(fresh))
    at_most = max(share * (1 - without.value), shown.value * (shown.interval[0] > 0))
    return accuracy(right, sample), without, at_most
