"""Do some words predict one class in training and another elsewhere?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import norm

from featrace.arrays import Array
from featrace.checks.base import Check, CheckResult, Context
from featrace.data.columns import SOURCE, metadata_columns
from featrace.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from featrace.issues.issue import Gallery, Issue, Scale, Statement, scores_on, spread
from featrace.issues.words import joined, quoted
from featrace.modalities.text.masking import phrase_pattern
from featrace.modalities.text.vocabulary import word_counts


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


@dataclass(frozen=True)
class _Sides:
    key: tuple[str, ...]
    words: tuple[str, str]
    rows: tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class WordShift(Check):
    texts: pd.DataFrame
    name = "word-shift"
    requires = ("all labels",)

    def run(self, context: Context) -> CheckResult:
        dataset = context.dataset
        if not (compared := list(_sides(dataset))):
            return CheckResult.skipped("There is no second split, source or date.")
        counts, words = word_counts(self.texts.agg(" ".join, axis=1), _LIMITS.least_count)
        issues = {}
        for sides in compared:
            changed = _changed(counts, dataset.labels, sides.rows, len(compared))
            if len(changed) and sides.key not in issues:
                issues[sides.key] = _issue(changed, counts, words, sides, dataset)
        return CheckResult.ran(issues.values(), examined={own.key[-1] for own in compared})


def _sides(dataset: Dataset) -> Iterator[_Sides]:
    train = dataset.distinct(dataset.rows_of(TRAIN))
    for part in (VALIDATION, TEST):
        if len(rows := dataset.distinct(dataset.rows_of(part))):
            yield _Sides(("words", part), ("in training", f"in the {part} split"), (train, rows))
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


def _issue(
    changed: Array, counts: sparse.csr_array, words: Array, sides: _Sides, dataset: Dataset
) -> Issue:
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
    statement = Statement(
        title=f"The link between the class and {names} changes {sides.words[1]}",
        details=" ".join(said),
        cost="A model that learns these words is misled where their link does not hold.",
        certainty="confirmed",
        action="Collect texts of every class that use these words, or mask them in training.",
        extent=len(affected) / len(sides.rows[1]) * (agrees[0] - agrees[1]),
        marks=(phrase_pattern(words[changed[:, 0]].tolist()),),
        galleries=(
            Gallery(f"{first} {sides.words[0]}", spread(usual[labels[usual] == label])),
            Gallery(f"{first} {sides.words[1]}", spread(other[labels[other] != label])),
        ),
    )
    return Issue(
        kind="shift",
        key=sides.key,
        scores=scores_on(affected, len(dataset)),
        evidence=statement,
        scale=_LIMITS.scale,
        needs=(sides.key[-1],),
    )
