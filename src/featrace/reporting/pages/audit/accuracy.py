"""Accuracy by class, and which classes are taken for which."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.runs.record import Run
from featrace.stats.accuracy import Estimate, Sample, accuracy

# More classes than this make a matrix too large to read.
_LARGEST_MATRIX = 20
_MOST_CONFUSIONS = 20
_COLUMN = "column:"


@dataclass(frozen=True)
class Share:
    """How many of a class, or of the samples with some value in a column, were answered right."""

    name: str
    size: int
    estimate: Estimate


@dataclass(frozen=True)
class Scored:
    """`classes` has the weakest first. `confusions` are (label, answer, count), most first."""

    is_test: bool
    classes: list[Share]
    columns: dict[str, list[Share]]
    matrix: list[list[int]] | None
    confusions: list[tuple[int, int, int]]


def scored_splits(run: Run) -> list[Scored]:
    """The held-out samples, and the test set if there is one."""
    samples = run.tables["browser"]
    answered = samples[samples["predicted"] != ""]
    parts = answered.groupby(answered["split"] == "test")
    return [_scored(own, run["classes"], bool(is_test)) for is_test, own in parts]


def _scored(samples: pd.DataFrame, names: list[str], is_test: bool) -> Scored:
    labels, answers = (pd.Index(names).get_indexer(samples[key]) for key in ("label", "predicted"))
    right, clusters = labels == answers, samples["cluster"].to_numpy()

    def by(column: str) -> list[Share]:
        shares = []
        for name, own in samples.groupby(column).indices.items():
            estimate = accuracy(right[own], Sample.of(np.zeros(len(own), int), clusters[own]))
            shares.append(Share(str(name), len(own), estimate))
        return sorted(shares, key=lambda share: share.estimate.value)

    columns = {own.removeprefix(_COLUMN): by(own) for own in samples if own.startswith(_COLUMN)}
    matrix = None
    if len(names) <= _LARGEST_MATRIX:
        counts = np.bincount(labels * len(names) + answers, minlength=len(names) ** 2)
        matrix = counts.reshape(len(names), -1).tolist()
    wrong = pd.DataFrame({"label": labels[~right], "answer": answers[~right]}).value_counts()
    return Scored(
        is_test=is_test,
        classes=by("label"),
        columns={name: shares for name, shares in columns.items() if len(shares) > 1},
        matrix=matrix,
        confusions=[(*pair, count) for pair, count in wrong.head(_MOST_CONFUSIONS).items()],
    )
