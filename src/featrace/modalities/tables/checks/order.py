"""What time and the order of the rows say. No other check reads that order."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.split import LEAST_PER_CLASS
from featrace.issues.issue import NEVER, Gallery, Issue, Scale, Statement, scores_on, spread
from featrace.issues.words import percent, points, quoted
from featrace.modalities.tables.boosting import Boosted
from featrace.modalities.tables.features import Features
from featrace.stats.accuracy import unpaired_difference
from featrace.stats.association import auroc


@dataclass(frozen=True)
class Limits:
    """Set on Titanic, the penguins and synthetic drifts."""

    # The latest share of the rows is predicted from the earliest, and from rows of all times.
    latest: float = 0.3
    least_loss: float = 0.05
    # The change in a class's share between fifths of the table.
    least_change: float = 0.15
    level: float = 1e-4
    # Rows are sorted by class if it changes this seldom, beside a random order.
    sorted_changes: float = 0.1
    # The AUROC from which an identifier tells a class.
    tells: float = 0.8


_LIMITS = Limits()
_MOST_ROWS, _FIFTHS = 8000, 5
_NEARLY_ALL = 0.9
_OF_BIRTH, _NAMES_A_TIME = r"(?i)birth|born|(\b|_)dob(\b|_)", r"(?i)(\b|_)(date|timestamp)$"


@dataclass(frozen=True, eq=False)
class Order(Check):
    """`places` has each row's place in the user's table. `identifiers` are in that order."""

    features: Features
    identifiers: pd.DataFrame
    places: Array
    name = "order"

    def run(self, context: Context) -> CheckResult:
        if not len(context.split.selection):
            return CheckResult.too_few(LEAST_PER_CLASS)
        train, labels = context.split.train, context.dataset.labels
        rows = train[np.argsort(self.places[train])]
        by_chance = 1 - np.square(np.bincount(labels[rows]) / len(rows)).sum()
        issues = list(self._identifiers(rows, context))
        time = self._time(train)
        if np.mean(np.diff(labels[rows]) != 0) < _LIMITS.sorted_changes * by_chance:
            issues.append(_sorted(rows, len(labels)))
        elif time is None:
            issues += self._drift(rows, None, context)
        if time is not None:
            days = self.features.matrix[train, self.features.names.index(time)]
            known = ~np.isnan(days)
            issues += self._drift(
                train[known][np.argsort(days[known], kind="stable")], time, context
            )
        return CheckResult.ran(issues)

    def _time(self, train: Array) -> str | None:
        """The first column that dates the rows: not a birth, or an event that only some have."""
        own = self.features
        numbers = [
            name
            for name, categorical in zip(own.names, own.categorical, strict=True)
            if re.search(_NAMES_A_TIME, name) and not categorical and name not in own.left_out
        ]
        for name in (*own.dates, *numbers):
            days = own.matrix[train, own.names.index(name)] if name in own.names else np.nan
            if np.mean(~np.isnan(days)) >= _NEARLY_ALL and not re.search(_OF_BIRTH, name):
                return name
        return None

    def _identifiers(self, rows: Array, context: Context) -> Iterator[Issue]:
        """One that only counts the rows says no more than their order does."""
        dataset, some = context.dataset, rows[:: len(rows) // _MOST_ROWS + 1]
        for name, column in self.identifiers.iloc[self.places[some]].items():
            filled, labels = column.dropna(), dataset.labels[some[column.notna()]]
            # Text is ranked by the alphabet, which shows a prefix that one class has.
            values = (filled.astype(str) if column.dtype.kind == "O" else filled).rank().to_numpy()
            if len(values) < 2 or abs(np.mean(np.sign(np.diff(values)))) > 0.9:
                continue
            for label in np.flatnonzero(np.bincount(labels) >= 3 * LEAST_PER_CLASS):
                own, others = values[labels == label], values[labels != label]
                area = float(auroc(own, others)) if len(others) >= 3 * LEAST_PER_CLASS else 0.5
                if max(area, 1 - area) >= _LIMITS.tells:
                    statement = Statement(
                        title=f"The identifier {quoted(name)} predicts the class",
                        details=(
                            f"It ranks {quoted(dataset.classes[label])} against the rest with an "
                            f"AUROC of {max(area, 1 - area):.2f}. The audit leaves it out."
                        ),
                        cost="A model that is given it scores well, and learns nothing.",
                        step="drop",
                        action="Leave it out of your features.",
                        marks=(str(name),),
                        extent=0,
                    )
                    scores = scores_on(rows[dataset.labels[rows] == label], len(dataset))
                    key, scale = ("identifier", str(name)), Scale(NEVER, NEVER)
                    yield Issue(
                        kind="leak", key=key, scores=scores, evidence=statement, scale=scale
                    )
                    break

    def _drift(self, rows: Array, date: str | None, context: Context) -> Iterator[Issue]:
        """`rows` are in order. Without a date it may be any sorting, so the finding is low."""
        dataset, labels, rows = (
            context.dataset,
            context.dataset.labels,
            rows[:: len(rows) // _MOST_ROWS + 1],
        )
        early, late = np.split(rows, [int((1 - _LIMITS.latest) * len(rows))])
        said, loss = _changing_share(rows, context), None
        width = len(dataset.classes)
        sizes = [np.bincount(labels[own], minlength=width) for own in (early, late)]
        shared = np.flatnonzero(np.minimum(*sizes) >= 2 * LEAST_PER_CLASS)
        if len(shared) > 1:
            early, late = (own[np.isin(labels[own], shared)] for own in (early, late))
            # No tree can carry a date beyond those that it saw, whether or not the data drift.
            dates = (date, *self.features.dates)
            places = [k for k, name in enumerate(self.features.names) if name not in dates]
            mixed = np.split(spread(np.r_[early, late], len(rows)), [len(early)])
            at_random, ahead = (
                Boosted(self.features, labels, fitted, places, quick=True).accuracy(scored)
                for fitted, scored in (mixed, (early, late))
            )
            gap = unpaired_difference(at_random, ahead)
            if gap.value >= _LIMITS.least_loss and gap.value > 3 * gap.error:
                loss = gap.value
                said.append(
                    f"A model of the early rows has a balanced accuracy of {percent(ahead.value)} "
                    f"on the latest, against {percent(at_random.value)} under a random split."
                )
        if not said:
            return
        cost = "A random split hides the change."
        if loss is not None:
            cost = f"A random split overstates the accuracy on later rows by {points(loss)}."
        statement = Statement(
            title=f"The data drift with {quoted(date)}"
            if date
            else "The data drift along the rows",
            details=" ".join(said),
            cost=cost,
            accuracy_cost=loss if date else None,
            step="split again",
            action="Validate on the latest rows."
            if date
            else "If the rows are in order of time, validate on the latest. If not, shuffle them.",
            marks=(date,) if date else (),
            galleries=(Gallery("Early rows", spread(early)), Gallery("Late rows", spread(late))),
        )
        yield Issue(
            kind="shift",
            key=("drift", date or ""),
            scores=scores_on(late, len(dataset)),
            evidence=statement,
            scale=Scale(NEVER, NEVER),
        )


def _changing_share(rows: Array, context: Context) -> list[str]:
    labels = context.dataset.labels[rows]
    counts = pd.crosstab(np.arange(len(rows)) * _FIFTHS // len(rows), labels)
    shares = counts.div(counts.sum(axis=1), axis=0)
    change = shares.max() - shares.min()
    if change.max() < _LIMITS.least_change or chi2_contingency(counts).pvalue > _LIMITS.level:
        return []
    name, own = quoted(context.dataset.classes[change.idxmax()]), shares[change.idxmax()]
    return [f"From the first fifth to the last, {name} makes up {', '.join(map(percent, own))}."]


def _sorted(rows: Array, count: int) -> Issue:
    statement = Statement(
        title="The rows are sorted by class",
        cost="A split or a batch that is not shuffled holds only some of the classes.",
        certainty="confirmed",
        step="split again",
        action="Shuffle the rows before you split them, and give no model their position.",
        rows=rows[:0],
        galleries=(Gallery("The first rows", rows), Gallery("The last rows", rows[::-1])),
    )
    scores, scale = np.zeros(count), Scale(NEVER, NEVER)
    return Issue(kind="shift", key=("sorted",), scores=scores, evidence=statement, scale=scale)
