"""Does a column hold the answer: by its values, with a few others, or by being filled in?"""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.dataset import Dataset
from featrace.data.split import LEAST_PER_CLASS
from featrace.issues.feature import Feature
from featrace.issues.intervention import Edit
from featrace.issues.issue import NEVER, Gallery, Issue, Scale, Statement, spread
from featrace.issues.words import joined, percent, quoted
from featrace.modalities.tables.boosting import Boosted
from featrace.modalities.tables.features import Features
from featrace.modalities.tables.filling import telling_cells
from featrace.stats.accuracy import Estimate, Sample, accuracy


@dataclass(frozen=True)
class Limits:
    """Set on Titanic, bank marketing, the penguins, and scikit-learn's wine and cancer sets."""

    # A few columns give the class away from this balanced accuracy, and this lower bound on it.
    perfect: float = 0.99
    surely: float = 0.95
    most_together: int = 3
    # Several columns leak only if the others fall this far short of them.
    others_behind: float = 0.1
    # As a part of the way from chance to certainty.
    tells_well: float = 0.5
    # A dominant column brings this part of the model's lead over chance.
    dominant: float = 0.2


_LIMITS = Limits()
_MOST_NAMED, _MOST_IN_A_LINE = 5, 100


@dataclass(frozen=True, eq=False, kw_only=True)
class Columns(Feature):
    statement: Statement

    def explain(self, issue: Issue, dataset: Dataset) -> Statement:
        return self.statement


@dataclass(frozen=True, eq=False)
class _Leak:
    places: tuple[int, ...]
    said: str
    rows: Array
    accuracy: float = 0


@dataclass(frozen=True, eq=False)
class Leakage(Check):
    """Columns are chosen on the selection rows, and confirmed on the others."""

    features: Features
    name = "leakage"

    def run(self, context: Context) -> CheckResult:
        split, every = context.split, range(len(self.features.names))
        if not len(split.selection):
            return CheckResult.too_few(LEAST_PER_CLASS)
        train = context.dataset.distinct(split.train)
        leaks = [
            _Leak((place,), *found)
            for place in every
            if (found := telling_cells(self.features, place, train, context.dataset))
        ]
        while True:
            left = [k for k in every if not any(k in leak.places for leak in leaks)]
            ranked = self._ranked(left, context)
            if not (leak := self._by_values(ranked, left, context)):
                break
            leaks.append(leak)
        issues, rest = [], self._scored(left, context)
        if leaks:
            issues.append(self._issue(leaks, self._scored(list(every), context), rest, context))
        notes = []
        if ranked[1:]:
            without = self._scored([k for k in left if k != ranked[0]], context)
            lead = rest.value - 1 / len(np.unique(context.dataset.labels[split.selection]))
            if rest.value - without.value > max(_LIMITS.dominant * lead, 2 * without.error):
                name = self.features.names[ranked[0]]
                issues.append(_dominant(name, len(context.dataset)))
                notes.append(
                    f"The column {quoted(name)} is dominant: balanced accuracy is "
                    f"{percent(rest.value)} with it and {percent(without.value)} without. Check "
                    "that it is known at the time of prediction."
                )
        return CheckResult.ran(issues, too_small=context.too_small(split.selection), notes=notes)

    def _fitted(self, places: list[int], context: Context) -> Boosted:
        labels, rows = context.dataset.labels, context.split.selection
        return Boosted(self.features, labels, rows, places, quick=True)

    def _scored(self, places: list[int], context: Context) -> Estimate:
        return self._fitted(places, context).accuracy(context.split.confirmation)

    def _ranked(self, places: list[int], context: Context) -> list[int]:
        """By the loss that a model gains on its own rows when the column is permuted."""
        rows, model = spread(context.split.selection, 1000), self._fitted(places, context)
        inputs, truth = self.features.matrix[rows], context.dataset.labels[rows]
        fits = []
        for place in places:
            inputs[:, place] = np.roll(inputs[:, place], 1)
            fits.append(model.logits(rows, inputs)[np.arange(len(rows)), truth].mean())
            inputs[:, place] = np.roll(inputs[:, place], -1)
        return [places[k] for k in np.argsort(fits, kind="stable")]

    def _by_values(self, ranked: list[int], left: list[int], context: Context) -> _Leak | None:
        orders = [ranked]
        # Trees miss columns that tell only by their difference. Where trees do well, a few columns
        # that a linear model finds are more likely the best of an easy task's.
        if self._scored(left, context).value < _LIMITS.perfect - _LIMITS.others_behind:
            orders.append(self._ranked_linearly(ranked, context))
        tried = (own[:count] for count in range(1, _LIMITS.most_together + 1) for own in orders)
        for places in map(list, dict.fromkeys(tuple(sorted(own)) for own in tried if own)):
            both = self._scored(places, context), self._linear(places, context)
            alone = max(filter(None, both), key=lambda own: own.value)
            if alone.value < _LIMITS.perfect or alone.interval[0] < _LIMITS.surely:
                continue
            count = len(places)
            if count > 1 and self._is_an_easy_task(places, left, alone.value, context):
                return None
            names = joined([quoted(self.features.names[k]) for k in places])
            how = "together give" if count > 1 else "alone gives"
            said = f"{names} {how} a balanced accuracy of {percent(alone.value)}."
            return _Leak(tuple(places), said, np.arange(len(context.dataset)), alone.value)
        return None

    def _is_an_easy_task(
        self, places: list[int], left: list[int], together: float, context: Context
    ) -> bool:
        """Whether the others tell nearly as much, or the class shows in several parts alone."""
        if len(others := [k for k in left if k not in places]) < len(places):
            return True
        rest = self._scored(others, context).value
        chance = 1 / len(np.unique(context.dataset.labels[context.split.selection]))
        well = chance + _LIMITS.tells_well * (1 - chance)
        parts = [rest, *(self._scored([place], context).value for place in places)]
        return rest > together - _LIMITS.others_behind or sum(own > well for own in parts) > 1

    def _ranked_linearly(self, ranked: list[int], context: Context) -> list[int]:
        places = [k for k in ranked if not self.features.categorical[k]][:_MOST_IN_A_LINE]
        if len(places) < 2:
            return []
        slopes = np.abs(self._line(places, context)[-1].coef_).max(axis=0)
        return [places[k] for k in np.argsort(-slopes, kind="stable")]

    def _linear(self, places: list[int], context: Context) -> Estimate | None:
        """Trees only approach a slanted boundary, such as one amount being above another."""
        if self.features.categorical[places].any():
            return None
        labels, rows = context.dataset.labels, context.split.confirmation
        predicted = self._line(places, context).predict(self._numbers(rows, places))
        return accuracy(predicted == labels[rows], Sample.of(labels[rows]))

    def _line(self, places: list[int], context: Context) -> Pipeline:
        rows = context.split.selection
        model = LogisticRegression(C=1e4, class_weight="balanced", solver="newton-cg")
        line = make_pipeline(StandardScaler(), model)
        return line.fit(self._numbers(rows, places), context.dataset.labels[rows])

    def _numbers(self, rows: Array, places: list[int]) -> Array:
        return np.nan_to_num(self.features.matrix[rows[:, None], places]).astype(float)

    def _issue(
        self, leaks: list[_Leak], every: Estimate, rest: Estimate, context: Context
    ) -> Issue:
        dataset = context.dataset
        columns = tuple(self.features.names[k] for leak in leaks for k in leak.places)
        names, several = joined([quoted(own) for own in columns], _MOST_NAMED), len(columns) > 1
        affected = np.zeros(len(dataset), bool)
        affected[np.concatenate([leak.rows for leak in leaks])] = True
        train = context.split.train
        shown = np.argsort(-np.bincount(dataset.labels[train]), kind="stable")[:2]
        best = max(every.value, *(leak.accuracy for leak in leaks))
        with_and_without = (
            f"A quick model's balanced accuracy is {percent(best)} with "
            f"{'them' if several else 'it'}, and {percent(rest.value)} without."
        )
        statement = Statement(
            title=f"The {'columns' if several else 'column'} {names} give{'s' * (not several)} "
            "the label away",
            details=" ".join([*(leak.said for leak in leaks[:_MOST_NAMED]), with_and_without]),
            cost=with_and_without,
            accuracy_cost=max(best - rest.value, 0),
            step="drop",
            action=f"If {'they are' if several else 'it is'} filled in after the outcome, drop "
            f"{'them' if several else 'it'}.",
            marks=columns,
            galleries=tuple(
                Gallery(quoted(dataset.classes[k]), spread(train[dataset.labels[train] == k]))
                for k in shown
            ),
        )
        feature = Columns(
            name=", ".join(columns),
            in_words=names,
            predicate="",
            source="table",
            family="columns",
            action=statement.action,
            statement=statement,
        )
        return Issue(
            kind="leak",
            key=("columns", *sorted(columns)),
            scores=np.where(affected, 1.0, -1.0),
            evidence=feature,
            intervention=Edit(columns, exact=True),
            scale=Scale(0, NEVER),
        )


def _dominant(name: str, count: int) -> Issue:
    feature = Feature(
        name=name,
        in_words=f"the dominant column {quoted(name)}",
        predicate="",
        source="table",
        family="dominant",
        action="",
        looks="natural",
    )
    return Issue(
        kind=None,
        key=("dominant", name),
        scores=np.full(count, np.nan),
        evidence=feature,
        intervention=Edit((name,), mitigate=False),
    )
