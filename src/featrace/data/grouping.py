"""Keeps the samples of one patient, video or the like on one side of the audit's own splits."""

from dataclasses import replace

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import TEST, TRAIN, Dataset, join_clusters
from featrace.data.metadata import as_codes, as_text, column_text
from featrace.data.split import LEAST_PER_CLASS
from featrace.data.wording import counted
from featrace.errors import InputError

# The value of --split-by that turns the default off.
NO_GROUPING = "none"
# One to score on, and two to cross-validate between.
_LEAST_UNITS = 3


def named_column(dataset: Dataset, name: str) -> str:
    """The column that --split-by names. It is refused if it has too few values."""
    column, values = column_text(dataset, name, "--split-by")
    clusters = join_clusters(dataset.clusters, as_codes(values))
    if (count := len(np.unique(clusters[dataset.rows_of(TRAIN)]))) < _LEAST_UNITS:
        raise InputError(
            f"--split-by {column} divides the training samples into {counted(count, 'part')}, and "
            f"a split takes {_LEAST_UNITS}. Name a finer column, or use --groups {column} to score "
            "each value apart."
        )
    return column


def grouped_by(dataset: Dataset, columns: list[str], insist: bool) -> tuple[Dataset, list[str]]:
    """The dataset with each column's values joined into its clusters, and notes.

    Unless the user insists, a column is passed over if it leaves a class too few groups to split.
    """
    notes, train = [], dataset.rows_of(TRAIN)
    for column in columns:
        values = as_text(dataset.metadata[column])
        # A test row must not join two groups of training rows.
        codes = as_codes(np.where(dataset.parts == TEST, "", values))
        clusters = join_clusters(dataset.clusters, codes)
        if not insist and not can_split(dataset.labels[train], clusters[train]):
            notes.append(f"A class has too few values of {column!r} to hold any of them out.")
            continue
        dataset = replace(
            dataset,
            clusters=clusters,
            originals=dataset.clusters if dataset.originals is None else dataset.originals,
            group_columns=(*dataset.group_columns, column),
        )
        notes.append(
            f"Samples with the same {column!r} stay on one side of the audit's own splits."
            + ("" if insist else f" --split-by {NO_GROUPING} turns that off.")
        )
        if missing := int(np.count_nonzero(values[train] == "")):
            count = counted(missing, "sample")
            notes.append(f"{column!r} is missing for {count}, each taken alone.")
    return dataset, notes


def can_split(labels: Array, clusters: Array) -> bool:
    by_class = pd.Series(clusters).groupby(labels)
    return bool((by_class.nunique()[by_class.size() >= LEAST_PER_CLASS] >= _LEAST_UNITS).all())
