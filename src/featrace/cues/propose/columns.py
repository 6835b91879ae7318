"""Candidates from a representation whose columns have names: each value, and each end."""

from collections.abc import Iterator

import numpy as np

from featrace.arrays import Array
from featrace.cues.candidate import Candidate
from featrace.cues.description import Description
from featrace.cues.families import family_named
from featrace.cues.propose.rivals import for_highest_class
from featrace.represent.representation import Column, Representation

_MOST_VALUES = 20
_LEAST_SPREAD = 0.03


def propose(
    representation: Representation, labels: Array, rows: Array
) -> Iterator[tuple[Candidate, Array]]:
    """Candidates chosen on `rows`, each with its scores for the whole dataset."""
    for column, values in zip(representation.columns, representation.matrix.T, strict=True):
        scored = _values(column, values, labels, rows) if column.levels else _ends(column, values)
        for description, scores in scored:
            if np.ptp(scores[rows]) > 0:
                family = family_named(column.family)
                yield for_highest_class(family, description, scores[rows], labels[rows]), scores


def _values(
    column: Column, codes: Array, labels: Array, rows: Array
) -> Iterator[tuple[Description, Array]]:
    """The values whose share differs most between classes."""
    present, code = np.unique(codes[rows].astype(int), return_inverse=True)
    label = np.unique(labels[rows], return_inverse=True)[1]
    shares = np.zeros((len(present), label.max() + 1))
    np.add.at(shares, (code, label), 1 / np.bincount(label)[label])
    spread = np.ptp(shares, axis=1)
    for index in np.argsort(-spread, kind="stable")[:_MOST_VALUES]:
        if spread[index] > _LEAST_SPREAD:
            description = Description("value", column.name, value=column.levels[present[index]])
            yield description, (codes == present[index]).astype(float)


def _ends(column: Column, values: Array) -> Iterator[tuple[Description, Array]]:
    for index, sign in enumerate((1.0, -1.0)):
        if column.ends is None:
            yield Description("statistic", column.name, high=sign > 0), sign * values
        else:
            yield Description("named", column.ends[index]), sign * values
