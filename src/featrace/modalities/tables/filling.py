"""Whether a column is filled in, or left empty, for one class alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from featrace.arrays import Array
from featrace.data.dataset import Dataset
from featrace.issues.words import percent, quoted
from featrace.modalities.tables.features import Features


@dataclass(frozen=True)
class Limits:
    """In the telling cells, other classes keep at most the part `impurity` of their share.

    Those rows make up `least_share` of the class. Set on Titanic, the penguins and bank marketing.
    """

    impurity: float
    least_share: float


_OF_EMPTY_CELLS = Limits(0.1, 0.05)
# A zero may stand for an empty cell, or be a true count, so more is asked of it.
_OF_A_DEFAULT = Limits(0.01, 0.25)
_LEVEL = 1e-4
# A default is in this share of the cells of a column that has more than so many values.
_DEFAULT_SHARE, _FEW_VALUES, _CELLS_PROBED = 0.25, 20, 2000


def telling_cells(
    features: Features, place: int, train: Array, dataset: Dataset
) -> tuple[str, Array] | None:
    """What the column at `place` tells, as a sentence, and the rows in which it does."""
    labels = dataset.labels
    sizes = np.bincount(labels[train], minlength=len(dataset.classes))
    tests = 3 * len(features.names) * len(sizes)
    for state, cells, limits in _states(features, place, train):
        counts = np.bincount(labels[train[cells[train]]], minlength=len(sizes))
        for label in np.flatnonzero(counts >= np.maximum(limits.least_share * sizes, 1)):
            count, total, usual = counts[label], counts.sum(), sizes[label] / len(train)
            pure = 1 - count / total <= limits.impurity * (1 - usual)
            if pure and tests * binom.sf(count - 1, total, usual) < _LEVEL:
                said = (
                    f"Where {quoted(features.names[place])} is {state}, {count:,} of {total:,} "
                    f"rows are {quoted(dataset.classes[label])}, against {percent(usual)} of all."
                )
                return said, np.flatnonzero(cells)
    return None


def _states(features: Features, place: int, train: Array) -> Iterator[tuple[str, Array, Limits]]:
    column = features.matrix[:, place]
    filled = ~np.isnan(column)
    yield "filled in", filled, _OF_EMPTY_CELLS
    yield "empty", ~filled, _OF_EMPTY_CELLS
    probed = column[train[:: len(train) // _CELLS_PROBED + 1]]
    values, counts = np.unique(probed[~np.isnan(probed)], return_counts=True)
    varied = len(values) > _FEW_VALUES and not features.categorical[place]
    if varied and counts.max() >= _DEFAULT_SHARE * len(probed):
        yield "not at its usual value", filled & (column != values[counts.argmax()]), _OF_A_DEFAULT
