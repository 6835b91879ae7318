"""Do some words predict one class in training and another elsewhere?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import norm

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.columns import SOURCE, metadata_columns
from featrace.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from featrace.evaluate.model import Mitigation
from featrace.issues.issue import Gallery, Issue, Scale, Statement, scores_on, spread
from featrace.issues.words import joined, percent, points, quoted
from featrace.modalities.text.balancing import overlap_weights
from featrace.modalities.text.masking import phrase_pattern
from featrace.modalities.text.vocabulary import word_counts
from featrace.stats.accuracy import Estimate, Sample, accuracy, difference
from featrace.stats.folds import assign_folds


@dataclass(frozen=True)
class Limits:
    """Set on HatEval, TREC, SST-2 and Banking77."""

    level: float = 0.01
    least_count: int = 10
    # The change in the share of a word's texts that have the class.
    least_change: float = 0.25
    # Shares of the second side's texts in which such a word misleads, where it did not before.
    scale: Scale = Scale(0.03, 0.1)  # noqa: RUF009


_LIMITS = Limits()
_MOST_WORDS, _MOST_NAMED, _MOST_VALUES = 30, 4, 12
WEIGHTS = "word_weights"


@dataclass(frozen=True)
class _Sides:
    key: tuple[str, ...]
    words: tuple[str, str]
    rows: tuple[Array, Array]
    part: str | None = None


@dataclass(frozen=True, eq=False)
class WordShift(Check):
    """Where a split differs, it also tries weights that make those words say nothing."""

    texts: pd.DataFrame
    name = "word-shift"
    requires = ("all labels",)

    def run(self, context: Context) -> CheckResult:
        dataset = context.dataset
        if not (compared := list(_sides(dataset))):
            return CheckResult.skipped("There is no second split, source or date.")
        counts, words = word_counts(self.texts.agg(" ".join, axis=1), _LIMITS.least_count)
        search = partial(_changed, counts, dataset.labels, tests=len(compared))
        issues: dict[tuple[str, ...], Issue] = {}
        tables: dict[str, pd.DataFrame] = {}
        for sides in compared:
            if sides.key in issues or not len(changed := search(sides.rows)):
                continue
            statement = _statement(changed, counts, words, sides, dataset)
            # One set of weights is offered, and the test split comes first.
            if context.study and sides.part and not tables:
                before, after, gain = _reweighted(search, counts, sides, context)
                statement = _with_gain(statement, sides, before, after, gain)
                if gain.interval[0] > 0:
                    tables[WEIGHTS] = _weights_table(counts[:, changed[:, 0]], dataset)
            assert statement.rows is not None
            issues[sides.key] = Issue(
                kind="shift",
                key=sides.key,
                scores=scores_on(statement.rows, len(dataset)),
                evidence=statement,
                scale=_LIMITS.scale,
                needs=(sides.key[-1],),
            )
        examined = {own.key[-1] for own in compared}
        return CheckResult.ran(issues.values(), examined=examined, tables=tables)


def _sides(dataset: Dataset) -> Iterator[_Sides]:
    train = dataset.distinct(dataset.rows_of(TRAIN))
    for part in (TEST, VALIDATION):
        if len(rows := dataset.distinct(dataset.rows_of(part))):
            words = "in training", f"in the {part} split"
            yield _Sides(("words", part), words, (train, rows), part)
    for column in metadata_columns(dataset):
        if column.role == SOURCE and len(column.levels) <= _MOST_VALUES:
            for code in np.argsort(column.levels):
                inside, name = column.codes[train] == code, quoted(column.name)
                words = "elsewhere", f"where {name} is {quoted(column.levels[code])}"
                yield _Sides(
                    ("words", "column", column.name), words, (train[~inside], train[inside])
                )


def _changed(
    counts: sparse.csr_array, labels: Array, sides: tuple[Array, Array], tests: int
) -> Array:
    """(word, class) pairs whose odds ratio differs between the sides, by Woolf's test.

    An odds ratio does not change with the classes' sizes, or with how common the word is.
    """
    logarithms, variances, shares, judged = [], [], [], True
    for rows in sides:
        classes = np.eye(labels.max() + 1)[labels[rows]]
        both = counts[rows].T @ classes
        word, size = both.sum(axis=1, keepdims=True), classes.sum(axis=0)
        cells = np.stack([both, word - both, size - both, len(rows) - word - size + both]) + 0.5
        logarithms.append(np.tensordot([1, -1, -1, 1], np.log(cells), 1))
        variances.append((1 / cells).sum(axis=0))
        shares.append(both / word.clip(1))
        enough = np.minimum(size, len(rows) - size) >= _LIMITS.least_count
        judged = judged & (word >= _LIMITS.least_count) & enough
    z = (logarithms[0] - logarithms[1]) / np.sqrt(variances[0] + variances[1])
    bar = norm.isf(_LIMITS.level / max(tests * int(np.sum(judged)), 1))
    change = shares[0] - shares[1]
    found = np.argwhere(judged & (z > bar) & (change >= _LIMITS.least_change))
    # First come those that mislead on the most texts of the second side.
    found = found[np.argsort(-(change * word)[tuple(found.T)], kind="stable")]
    return np.asarray(found[np.sort(np.unique(found[:, 0], return_index=True)[1])][:_MOST_WORDS])


def _statement(
    changed: Array, counts: sparse.csr_array, words: Array, sides: _Sides, dataset: Dataset
) -> Statement:
    has, labels = counts[:, changed[:, 0]].toarray() > 0, dataset.labels
    said = []
    for place, (word, label) in enumerate(changed[:_MOST_NAMED]):
        before, after = (labels[rows[has[rows, place]]] == label for rows in sides.rows)
        said.append(
            f"{quoted(words[word])} is {quoted(dataset.classes[label])} in {before.sum():,} of "
            f"{len(before):,} texts {sides.words[0]}, and in {after.sum():,} of {len(after):,} "
            f"{sides.words[1]}."
        )
    usual, other = (rows[has[rows, 0]] for rows in sides.rows)
    first, label = quoted(words[changed[0, 0]]), changed[0, 1]
    affected = sides.rows[1][has[sides.rows[1]].any(axis=1)]
    follows = labels[:, None] == changed[:, 1]
    agrees = [follows[rows][has[rows]].mean() for rows in sides.rows]
    names = joined([quoted(own) for own in words[changed[:, 0]]], _MOST_NAMED)
    return Statement(
        title=f"The link between the class and {names} changes {sides.words[1]}",
        details=" ".join(said),
        cost="A model that learns these words is misled where their link does not hold.",
        certainty="confirmed",
        action="Collect texts of every class that use these words.",
        rows=affected,
        extent=len(affected) / len(sides.rows[1]) * (agrees[0] - agrees[1]),
        marks=(phrase_pattern(words[changed[:, 0]].tolist()),),
        galleries=(
            Gallery(f"{first} {sides.words[0]}", spread(usual[labels[usual] == label])),
            Gallery(f"{first} {sides.words[1]}", spread(other[labels[other] != label])),
        ),
    )


def _reweighted(
    search: Callable[[tuple[Array, Array]], Array],
    counts: sparse.csr_array,
    sides: _Sides,
    context: Context,
) -> tuple[Estimate, Estimate, Estimate]:
    """The accuracy on a split without the weights and with them, and the gain.

    Each half of the split is scored by a model whose words were found with the other half alone.
    """
    dataset, study = context.dataset, context.study
    assert study is not None and sides.part is not None
    rows, train = dataset.rows_of(sides.part), study.learner.trains_on
    labels, generator = dataset.labels[rows], np.random.default_rng([context.seed, 15])
    halves = assign_folds(labels, dataset.clusters[rows], 2, generator)
    plain = study.predictions()[rows] == labels
    right = plain.copy()
    for half in (halves == 0, halves == 1):
        changed = search((sides.rows[0], dataset.distinct(rows[~half])))
        if len(changed) and half.any():
            weights = overlap_weights(counts[train][:, changed[:, 0]], dataset.labels[train])
            training = study.learner.train(Mitigation(WEIGHTS, weights), study.evaluator, [])
            assert training is not None
            right[half] = training.model.logits(rows[half]).argmax(axis=1) == labels[half]
    # What counts once, as in the accuracies that the audit reports for that split.
    sample = Sample.of(labels, (dataset.digests if sides.part == TEST else dataset.clusters)[rows])
    return accuracy(plain, sample), accuracy(right, sample), difference(right, plain, sample)


def _with_gain(
    statement: Statement, sides: _Sides, before: Estimate, after: Estimate, gain: Estimate
) -> Statement:
    low, high = (round(100 * end) for end in gain.interval)
    if gain.interval[0] <= 0:
        tried = (
            f"Weights that make them say nothing gain no clear accuracy ({low} to {high} points)."
        )
        return replace(statement, cost=f"{statement.cost} {tried}")
    return replace(
        statement,
        cost=(
            f"With weights that make these words say nothing of the class, {sides.part} accuracy "
            f"rises from {percent(before.value)} to {percent(after.value)}, by "
            f"{points(gain.value)} ({low} to {high}). Each half of that split was scored with the "
            "words that the other half gave."
        ),
        accuracy_cost=gain.value,
        step="rebalance",
        action=(
            f"{statement.action} Until then, train with the weights in the table {WEIGHTS}. They "
            f"draw on the {sides.part} labels, so report a score on other texts."
        ),
    )


def _weights_table(has_word: sparse.csr_array, dataset: Dataset) -> pd.DataFrame:
    rows = dataset.rows_of(TRAIN)
    weights = overlap_weights(has_word[rows], dataset.labels[rows])
    return pd.DataFrame({"file": dataset.ids_of(rows), "weight": weights})
