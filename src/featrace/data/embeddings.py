"""Samples as vectors."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.blocks import blocks
from featrace.data.large_arrays import allocate


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A matrix (samples, features), in the order of the dataset's rows.

    views: named runs of features, such as a backbone's class token.
    masks: where the subject lies in each sample, in the modality's own form, if the encoder knows.
    """

    matrix: Array
    views: Mapping[str, slice] = field(default_factory=dict)
    masks: Array | None = None

    def view(self, name: str) -> Array:
        """The features of one view, or all of them if there is no such view."""
        return self.matrix[:, self.views.get(name, slice(None))]


def gathered(matrix: Array, rows: Array) -> Array:
    """`matrix[rows]`, mapped to a file if it is large. All rows in their order are not copied."""
    # Sums round differently in another layout, and the order of the rows must change nothing.
    if matrix.flags.c_contiguous and np.array_equal(rows, np.arange(len(matrix))):
        return matrix
    result = allocate((len(rows), matrix.shape[1]), matrix.dtype)
    for block in blocks(*result.shape):
        result[block] = matrix[rows[block]]
    return result


def row_digests(matrix: Array) -> Array:
    """(N,) uint64, equal for equal rows."""
    parts = (np.array([row.tobytes() for row in matrix[b]], object) for b in blocks(*matrix.shape))
    return np.concatenate([pd.util.hash_array(part, categorize=False) for part in parts])
