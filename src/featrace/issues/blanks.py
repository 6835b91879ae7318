"""Samples that hold nothing, of any kind."""

import numpy as np

from featrace.arrays import Array
from featrace.data.dataset import PARTS, Dataset
from featrace.data.wording import counted
from featrace.issues.issue import Issue, Scale, Statement, scores_on
from featrace.issues.words import joined


def blank_issues(rows: Array, dataset: Dataset, adjective: str, seen: str) -> list[Issue]:
    """One for all the `rows`, rated by the split that has most. `seen` begins its details."""
    if not len(rows):
        return []
    counts = {
        part: (np.count_nonzero(dataset.parts[rows] == part), len(dataset.rows_of(part)))
        for part in PARTS
        if part in dataset.parts[rows]
    }
    where = [f"{count:,} of {size:,} in {part}" for part, (count, size) in counts.items()]
    statement = Statement(
        title=f"{counted(len(rows), dataset.noun)} {'are' if rows[1:].size else 'is'} {adjective}",
        details=f"{seen}: {joined(where)}.",
        cost="A model can only guess their class, so they distort every accuracy.",
        certainty="confirmed",
        step="drop",
        action="Export them again, or leave them out.",
        extent=max(count / size for count, size in counts.values()),
    )
    scores, scale = scores_on(rows, len(dataset)), Scale(0.01, 0.1)
    return [Issue(kind="outliers", key=("blank",), scores=scores, evidence=statement, scale=scale)]
