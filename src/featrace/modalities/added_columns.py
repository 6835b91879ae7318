"""The columns that come from elsewhere than the samples' own source: metadata and groups."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data import metadata
from featrace.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from featrace.data.groups import UNGROUPED, read_groups
from featrace.data.images.layouts.frames import TABLE_SUFFIXES, metadata_as_written
from featrace.modalities.fixed_inputs import FixedFolder
from featrace.modalities.sources import Sources

# The user's groups are saved under this name if another column is called "group".
_VIEWS = "rare view"


@dataclass(frozen=True, eq=False)
class Added:
    """`dataset` has the new columns, and `written` has them cell for cell as they were given.

    groups: each row's group, and "" for test rows. groups_from: the columns that hold those.
    """

    dataset: Dataset
    written: pd.DataFrame
    groups: Array | None
    groups_from: str | None
    notes: list[str]


def with_added_columns(dataset: Dataset, sources: Sources, fixed: FixedFolder | None) -> Added:
    def joined(bare: Dataset) -> tuple[pd.DataFrame, list[str]]:
        own = metadata.with_columns(bare, fixed.columns(bare)) if fixed else bare
        if sources.metadata is None:
            return own.metadata, []
        own, notes = metadata.with_table(own, sources.metadata)
        return own.metadata, notes

    dataset = fixed.with_true_classes(dataset) if fixed else dataset
    folders = dataset.metadata.filter([metadata.SUB_FOLDER])
    bare = replace(dataset, metadata=folders.reindex(range(len(dataset))))
    columns, notes = joined(bare)
    written = columns.copy()
    if len(numbers := columns.select_dtypes("number").columns):
        with metadata_as_written():
            written[numbers] = joined(bare)[0].reindex(columns=numbers)
    if len(columns.columns.difference(folders.columns)):
        dataset = metadata.with_columns(dataset, columns)
    if sources.groups is None:
        return Added(dataset, written, None, None, notes)

    rows, groups = dataset.rows_of(TRAIN, VALIDATION), sources.groups
    if from_columns := _names_columns(groups, dataset):
        groups = metadata.groups_from_columns(dataset, os.fspath(groups))[rows]
    names, more = read_groups(groups, dataset.ids_of(rows).tolist())
    names = np.concatenate([names, [""] * len(dataset.rows_of(TEST))]).astype(str)
    if from_columns:
        return Added(dataset, written, names, os.fspath(sources.groups), notes + more)
    name = _VIEWS if metadata.GROUP_COLUMN in dataset.metadata else metadata.GROUP_COLUMN
    written[name] = pd.Series(np.where(names == UNGROUPED, "", names), dtype=object)
    if name == metadata.GROUP_COLUMN:
        dataset = metadata.with_columns(dataset, written[[name]])
    return Added(dataset, written, names, name, notes + more)


def _names_columns(groups: Any, dataset: Dataset) -> bool:
    """A name that is no file, and does not look like a mistyped one."""
    if not isinstance(groups, str | os.PathLike) or os.path.isfile(groups):  # noqa: PTH113
        return False
    name = os.fspath(groups)
    like_a_path = os.sep in name or name.lower().endswith(TABLE_SUFFIXES)
    return name in dataset.metadata or not (like_a_path or dataset.metadata.columns.empty)
