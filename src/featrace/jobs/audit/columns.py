"""What the metadata adds to the dataset, before the split, and to the cues, after the scan."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.cues.confounding import beyond_editing
from featrace.cues.cue import Cue
from featrace.cues.metadata_scan import Tie, find_ties, metadata_cues, with_their_columns
from featrace.data import metadata
from featrace.data.dataset import TEST, TRAIN, VALIDATION, Dataset
from featrace.data.groups import UNGROUPED, read_groups
from featrace.data.images.layouts.frames import TABLE_SUFFIXES
from featrace.data.split import Split
from featrace.represent.metadata import metadata as metadata_representation

_GROUP_COLUMN = "group"


def with_metadata(dataset: Dataset, table: Any, split_by: str | None) -> tuple[Dataset, list[str]]:
    dataset = metadata.with_sub_folders(dataset)
    notes: list[str] = []
    if table is not None:
        dataset, notes = metadata.with_table(dataset, table)
    if split_by is not None:
        dataset, more = metadata.split_by(dataset, split_by)
        notes += more
    return dataset, notes


def with_groups(dataset: Dataset, groups: Any) -> tuple[Dataset, Array, list[str]]:
    """Each row's group, "" for test rows. Groups that are no column yet become one."""
    rows, from_columns = dataset.rows_of(TRAIN, VALIDATION), _names_columns(groups, dataset)
    if from_columns:
        groups = metadata.groups_from_columns(dataset, os.fspath(groups))[rows]
    names, notes = read_groups(groups, dataset.ids_of(rows).tolist())
    names = np.concatenate([names, [""] * len(dataset.rows_of(TEST))]).astype(str)
    if not from_columns and _GROUP_COLUMN not in dataset.metadata:
        column = pd.Series(np.where(names == UNGROUPED, "", names), dtype=object)
        dataset = metadata.with_columns(dataset, column.to_frame(_GROUP_COLUMN))
    return dataset, names, notes


def with_column_cues(
    cues: list[Cue], dataset: Dataset, split: Split
) -> tuple[list[Cue], list[Tie]]:
    """The scan's cues and those of the metadata, the flagged ones first, and every tie tested."""
    labels, columns = dataset.labels, metadata_representation(dataset)
    ties = find_ties(columns, labels, split)
    added = metadata_cues(ties, labels, split.searched, dataset.classes)
    cues = sorted([*cues, *added], key=lambda cue: not cue.flagged)
    cues = with_their_columns(cues, columns, labels, dataset.distinct(split.train))
    return beyond_editing(cues, labels, dataset.rows_of(TRAIN)), ties


def ties_table(ties: Sequence[Tie], dataset: Dataset) -> pd.DataFrame:
    """The shares are those of the confirming rows."""
    return pd.DataFrame(
        {
            "column": [tie.column.name for tie in ties],
            "class": [dataset.classes[tie.target] for tie in ties],
            "values": [tie.in_words for tie in ties],
            "share": [tie.evidence.share for tie in ties],
            "share_elsewhere": [tie.evidence.other_share for tie in ties],
            "tied": [tie.holds for tie in ties],
        }
    )


def _names_columns(groups: Any, dataset: Dataset) -> bool:
    """A name that is no file, and does not look like a mistyped one."""
    if not isinstance(groups, str | os.PathLike) or os.path.isfile(groups):  # noqa: PTH113
        return False
    name = os.fspath(groups)
    like_a_path = os.sep in name or name.lower().endswith(TABLE_SUFFIXES)
    return name in dataset.metadata or not (like_a_path or dataset.metadata.columns.empty)
