"""Held-out samples that a model has in some way seen, and its accuracy with and without them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from featrace.data.metadata import as_codes, as_text
from featrace.jobs.audit.result import AuditResult
from featrace.represent.copies.search import leaked_from
from featrace.represent.metadata import individual_columns
from featrace.stats.accuracy import Estimate, Sample, accuracy

# With fewer samples of a class left than this, and under half, there is no accuracy without them.
_LEAST_LEFT = 5


@dataclass(frozen=True, eq=False)
class Leak:
    """`rows` of the split `part` repeat the rows `seen`, one each, of an earlier split.

    column: what they share, such as the patient, or None if they are copies.
    size: the rows in `part`. own_split: the audit drew the split, and not the user.
    """

    part: str
    column: str | None
    rows: Array
    seen: Array
    size: int
    own_split: bool
    accuracy: Estimate | None
    accuracy_without: Estimate | None

    @property
    def overstated(self) -> float | None:
        if self.accuracy is None or self.accuracy_without is None:
            return None
        return max(self.accuracy.value - self.accuracy_without.value, 0.0)


def find_leaks(result: AuditResult) -> list[Leak]:
    dataset = result.dataset
    parts = dataset.parts.astype(object)
    parts[result.split.score] = VALIDATION
    shared: dict[str | None, Array] = {None: result.copies.sets}
    for column in [dataset.split_by] if dataset.split_by else individual_columns(dataset):
        shared[column] = as_codes(as_text(dataset.metadata[column]))
    by_copy = leaked_from(parts, result.copies.sets) >= 0
    return [
        leak
        for column, codes in shared.items()
        for leak in _leaks(result, parts, column, leaked_from(parts, codes))
        if column is None or not by_copy[leak.rows].all()
    ]


def described(leak: Leak) -> dict[str, object]:
    return {
        "split": leak.part,
        "column": leak.column,
        "n_leaked": len(leak.rows),
        "n": leak.size,
        "accuracy": None if leak.accuracy is None else leak.accuracy.value,
        "accuracy_without": None if leak.accuracy_without is None else leak.accuracy_without.value,
    }


def duplicates_table(result: AuditResult) -> pd.DataFrame:
    dataset, copies = result.dataset, result.copies
    rows = copies.rows[np.argsort(copies.sets[copies.rows], kind="stable")]
    match, similarity = copies.best_matches()
    exact = dataset.copies[rows] == dataset.copies[match[rows]]
    labels = pd.Series(dataset.labels[rows]).groupby(copies.sets[rows])
    return pd.DataFrame(
        {
            "cluster": pd.factorize(copies.sets[rows])[0],
            "file": dataset.ids_of(rows),
            "split": dataset.parts[rows],
            "label": dataset.class_names(dataset.labels[rows]),
            "match": np.where(exact, "exact", "edited"),
            "like": dataset.ids_of(match[rows]),
            "similarity": similarity[rows].round(3),
            "conflict": labels.transform("nunique").to_numpy() > 1,
            "leaked": leaked_from(dataset.parts, copies.sets)[rows] >= 0,
        }
    ).astype(dict.fromkeys(["file", "split", "label", "match", "like"], str))


def _leaks(result: AuditResult, parts: Array, column: str | None, seen: Array) -> Iterator[Leak]:
    for part in (VALIDATION, TEST):
        rows = np.flatnonzero(parts == part)
        if len(leaked := rows[seen[rows] >= 0]):
            own_split = bool(result.dataset.parts[rows[0]] == TRAIN)
            scores = _accuracies(result, part, seen >= 0)
            yield Leak(part, column, leaked, seen[leaked], len(rows), own_split, *scores)


def _accuracies(
    result: AuditResult, part: str, leaked: Array
) -> tuple[Estimate | None, Estimate | None]:
    """Of the model without a remedy."""
    study, dataset = result.study, result.dataset
    if study is None or study.baseline is None:
        return None, None
    plain = study.trials[0]
    rows, predicted = result.split.test, plain.on_test
    if part == VALIDATION:
        scored = np.isin(study.rows, result.split.score)
        rows, predicted = study.rows[scored], plain.answers.predicted[scored]
    labels, fresh = dataset.labels[rows], ~leaked[rows]
    sample = Sample.of(labels, _units(dataset, part)[rows])
    whole = accuracy(predicted == labels, sample)
    sizes = np.bincount(labels)
    if (np.bincount(labels, fresh) < np.minimum(_LEAST_LEFT, sizes / 2)).any():
        return whole, None
    return whole, accuracy(predicted == labels, sample.only(fresh))


def _units(dataset: Dataset, part: str) -> Array:
    """What counts once, as in the accuracies that the audit reports for that split."""
    return dataset.clusters if part == VALIDATION else dataset.copies
