"""Labels and splits from a table alone, for samples of any kind that have embeddings."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.file_names import FILE_COLUMNS, column_named
from featrace.data.images.classes import (
    NO_LABEL,
    NO_LABEL_NOTE,
    choose_classes,
    class_name,
    marks_no_label,
)
from featrace.data.images.content import Spool
from featrace.data.images.layouts.frames import Frame, frame_of, load_frame
from featrace.data.images.layouts.label_column import find_labels
from featrace.data.images.layouts.multi_label import against_the_rest
from featrace.data.images.layouts.split_column import NO_PART, find_split_column
from featrace.data.images.reading import NO_SPLITS, Reading
from featrace.data.source_path import check_source
from featrace.data.tables.table import find_column
from featrace.data.wording import counted, listed
from featrace.errors import InputError


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The N rows of a table that have a label.

    ids: the cells of its column of files or ids, or "#17" for row 17 if it has none.
    labels: (N,) indices into `classes`.
    splits: (N,) "train", "validation" or "test".
    metadata: the other columns, or None.
    rows: (N,) the position of each in the table, which has `n_rows` in all.
    columns: those that gave the ids, the splits and the labels. label_columns: the last of these.
    """

    ids: tuple[str, ...]
    labels: Array
    classes: tuple[str, ...]
    splits: Array
    metadata: pd.DataFrame | None
    rows: Array
    n_rows: int
    notes: tuple[str, ...]
    columns: tuple[str, ...]
    label_columns: tuple[str, ...]


def read_labels(
    table: str | os.PathLike[str] | pd.DataFrame,
    reading: Reading | None = None,
    classes: Sequence[object] | None = None,
) -> LabelledRows:
    """Read a table of labels as `read_images` would, without looking for any file.

    Args:
        table: its path, or a DataFrame.
        reading: which columns hold the ids, the labels and the splits, where that is not plain.
        classes: the order of the classes. Rows of any other class are left out.
    """
    reading = reading or Reading()
    frame = _load(table)
    if reading.file_column is None:
        id_column = column_named(frame.text, FILE_COLUMNS)
    else:
        id_column = find_column(frame.text, reading.file_column, frame.name)
    return labelled_rows(frame, reading, classes, id_column)


def labelled_rows(
    frame: Frame, reading: Reading, classes: Sequence[object] | None, id_column: str | None
) -> LabelledRows:
    taken = [id_column] if id_column else []
    column = find_split_column(frame, reading.split_column, [*taken, reading.label_column or ""])
    if column is None and reading.split_column not in (None, NO_SPLITS):
        find_column(frame.text, str(reading.split_column).partition(":")[0], frame.name)
    taken += [column.name] if column else []
    found = find_labels(frame, reading, taken)
    notes = [*frame.notes, f"The labels come from {found.described} of {frame.name}.", *found.notes]

    labels = class_of_each(found.values, reading, classes, notes)
    splits = pd.Series("train", index=labels.index)
    if column and any(column.splits):
        splits = pd.Series(column.splits)
        notes.append(f"The splits come from the column {column.name!r}{column.meaning}.")
    names, more = choose_classes(frame.name, set(labels[splits == "train"]) - {""}, [], classes)
    kept = labels.isin(names) & (splits != NO_PART)
    for split in ("validation", "test"):
        own = labels[kept & (splits == split)]
        if len(own) > 1 and own.nunique() == 1:
            notes.append(f"The {split} split was left out: its one label looks like a placeholder.")
            kept &= splits != split
    if not kept.all():
        notes.append(f"Left out {counted(int((~kept).sum()), 'row')} with no class or no split.")

    rows = np.flatnonzero(kept)
    ids = pd.Series([f"#{row}" for row in rows])
    if id_column:
        ids = frame.text[id_column].iloc[rows]
    if ids.duplicated().any():
        raise InputError(
            f"{frame.name}: the column {id_column!r} repeats {listed(ids[ids.duplicated()], 1)}. "
            "Give each sample one row, or name a column of ids with --file-column."
        )
    metadata = frame.metadata([*taken, *found.columns]).iloc[rows].reset_index(drop=True)
    return LabelledRows(
        ids=tuple(ids),
        labels=pd.Index(names).get_indexer(labels[kept]).astype(np.int64),
        classes=names,
        splits=splits[kept].to_numpy(str),
        metadata=None if metadata.empty else metadata,
        rows=rows,
        n_rows=len(labels),
        notes=(*notes, *more),
        columns=(*taken, *found.columns),
        label_columns=tuple(found.columns),
    )


def class_of_each(
    cells: Sequence[str], reading: Reading, classes: Sequence[object] | None, notes: list[str]
) -> pd.Series:
    """The name of each cell's class, or "" for none."""
    labels = pd.Series([class_name(label) for label in cells])
    if marks_no_label(labels, classes):
        labels = labels.replace(NO_LABEL, "")
        notes.append(NO_LABEL_NOTE)
    if (one := reading.one_label) is not None:
        labels = labels.map(lambda label: label and against_the_rest(one, label == one))
    return labels


def _load(table: str | os.PathLike[str] | pd.DataFrame) -> Frame:
    if isinstance(table, pd.DataFrame):
        return frame_of("the DataFrame", table)
    check_source(table)
    path = Path(table).expanduser()
    return load_frame(path.name, os.fspath(path), Spool(None))
