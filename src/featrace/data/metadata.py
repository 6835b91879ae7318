"""What is known of each sample besides its label: the user's columns, and its sub-folder."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dataset import TEST, TRAIN, Dataset
from featrace.data.file_names import FILE_COLUMNS, column_named, match_files
from featrace.data.images.classes import class_name
from featrace.data.images.content import Spool
from featrace.data.images.layouts.frames import Frame, frame_of, load_frame
from featrace.data.images.splits import split_named
from featrace.data.tables import find_column
from featrace.data.tables.table import loose
from featrace.data.wording import counted, listed
from featrace.errors import InputError

SUB_FOLDER, GROUP_COLUMN = "sub-folder", "group"
_LABEL_WORDS = ("label", "class", "labels", "target", "y", "category", "classname", "labelname")


def with_table(dataset: Dataset, table: Any) -> tuple[Dataset, list[str]]:
    """The dataset with the columns of `table`, a path or a DataFrame, and notes.

    Rows are matched to samples by a column of files. A DataFrame that has none, and one row for
    each sample of an array, is taken in order.
    """
    frame = _frame(table)
    file_column, rows = _rows_for_samples(frame, dataset)
    columns = frame.metadata(file_column).reindex(rows).reset_index(drop=True)
    columns = columns.drop(columns=[c for c in columns if _spells_the_label(columns[c], dataset)])
    if columns.empty:
        raise InputError(
            f"{frame.name} has no column but the files and their labels. Add the columns to test, "
            "such as site or patient, or leave out --metadata."
        )
    text = columns.columns.difference(columns.select_dtypes("number").columns)
    columns[text] = columns[text].astype(object).fillna("")
    notes = [*frame.notes, f"Read as metadata from {frame.name}: {listed(columns.columns, 8)}."]
    if len(missing := dataset.ids_of(np.flatnonzero((rows < 0) & (dataset.parts == TRAIN)))):
        notes.append(
            f"{frame.name} has no row for {counted(len(missing), 'training sample')} "
            f"({listed(missing, 2)}), whose values count as missing."
        )
    return with_columns(dataset, columns), notes


def with_columns(dataset: Dataset, columns: pd.DataFrame) -> Dataset:
    """They replace any of the same name."""
    kept = dataset.metadata.drop(columns=columns.columns, errors="ignore")
    return replace(dataset, metadata=pd.concat([kept, columns], axis=1))


def with_sub_folders(dataset: Dataset) -> Dataset:
    """Adds the folders of each file that are neither its class's, its split's nor everyone's."""
    if "folder" in dataset.metadata:
        return dataset
    names = dataset.class_names(dataset.labels)
    places = pd.Series(
        [(file.rpartition("/")[0], name) for file, name in zip(dataset.ids, names, strict=True)]
    )
    codes, distinct = pd.factorize(places)
    paths = [
        [part for part in folder.split("/") if class_name(part) != name and not split_named(part)]
        for folder, name in distinct
    ]
    train = dataset.rows_of(TRAIN)
    everywhere = set.intersection(*(set(paths[code]) for code in np.unique(codes[train])))
    own = np.array(["/".join(part for part in path if part not in everywhere) for path in paths])
    folders = pd.Series(own[codes], dtype=object)
    if folders[train].nunique() < 2:
        return dataset
    # A table may call the classes 0 and 1, where their folders say cat and dog.
    labelled_by_folders = all(name in map(class_name, f.split("/")) for f, name in distinct)
    if not labelled_by_folders and _one_to_one(folders[train], dataset.labels[train]):
        return dataset
    return with_columns(dataset, folders.to_frame(SUB_FOLDER))


def column_text(dataset: Dataset, name: str, flag: str) -> tuple[str, Array]:
    """The column that `flag` was given: its exact name, and its values as text ("" if missing)."""
    if dataset.metadata.columns.empty:
        raise InputError(
            f"{flag} {name} names no column, since the data has no columns besides the label. "
            "Give a table of them with --metadata."
        )
    column = find_column(dataset.metadata, name, f"For {flag}, the metadata")
    return column, as_text(dataset.metadata[column])


def groups_from_columns(dataset: Dataset, names: str) -> Array:
    """Each sample's value in a column, or in several given as "a,b". "label" means the class."""
    wanted = [names] if names in dataset.metadata else [name.strip() for name in names.split(",")]
    values = [
        dataset.class_names(dataset.labels)
        if loose(name) in _LABEL_WORDS and name not in dataset.metadata
        else column_text(dataset, name, "--groups")[1]
        for name in wanted
    ]
    return np.array([", ".join(row) if all(row) else "" for row in zip(*values, strict=True)])


def as_text(column: pd.Series) -> Array:
    """3.0 is "3", since one missing cell turns a column of whole numbers into floats."""
    codes, values = pd.factorize(column)
    words = [f"{v:.15g}" if isinstance(v, float) else str(v).strip() for v in values.tolist()]
    return np.asarray(np.array([*words, ""], object)[codes])


def as_codes(text: Array) -> Array:
    """Equal for equal values, and -1 for a missing one."""
    return np.where(text == "", -1, pd.factorize(text)[0])


def _frame(table: Any) -> Frame:
    if isinstance(table, str | os.PathLike):
        if not (path := Path(table).expanduser()).is_file():
            raise InputError(f"--metadata: there is no file {os.fspath(table)}. Check the path.")
        return load_frame(os.fspath(table), str(path), Spool(None))
    try:
        given = pd.DataFrame(table)
    except (TypeError, ValueError):
        raise InputError(
            f"The metadata is a {type(table).__name__}. Give a table's path, a DataFrame, or a "
            "mapping from each column's name to its values."
        ) from None
    by_name = given.index.inferred_type == "string"
    return frame_of("The metadata", given.reset_index() if by_name else given)


def _rows_for_samples(frame: Frame, dataset: Dataset) -> tuple[list[str], Array]:
    """The column of files, if there is one, and each sample's row in the table or -1."""
    text, from_array = frame.text, dataset.ids[0].startswith("#")
    named = column_named(text, FILE_COLUMNS)
    if (
        from_array
        and loose(named) != "file"
        and (rows := _in_order(len(text), dataset)) is not None
    ):
        return [], rows
    best: tuple[list[str], Array] = [], np.full(len(dataset), -1)
    unique = [column for column in text if text[column].nunique() > len(text) / 2]
    for column in [named] if from_array and named else dict.fromkeys([named, *unique]):
        if column is None or (from_array and column != named):
            continue
        rows = _matched(frame, column, dataset)
        if np.count_nonzero(rows >= 0) > np.count_nonzero(best[1] >= 0):
            best = [column], rows
        if np.count_nonzero(rows >= 0) > min(len(text), len(dataset)) / 2:
            break
    if not best[0]:
        raise InputError(
            f"{frame.name}: none of the columns {listed(text.columns)} names the samples, which "
            f"are {listed(dataset.ids, 2)}. Add a column 'file' with these names."
        )
    return best


def _in_order(count: int, dataset: Dataset) -> Array | None:
    """For a table with a row for each sample of an array, perhaps less those of the test split."""
    if count == len(dataset):
        return np.arange(count)
    # Where classes were left out, the names still count the rows of the whole array.
    numbers = np.array([int(name[1:]) if name[1:].isdecimal() else count for name in dataset.ids])
    numbers[dataset.parts == TEST] = -1
    has_gaps = numbers.max() >= np.count_nonzero(numbers >= 0)
    fits = count > numbers.max() if has_gaps else count == numbers.max() + 1
    return numbers if fits else None


def _matched(frame: Frame, column: str, dataset: Dataset) -> Array:
    prefix = "#" if dataset.ids[0].startswith("#") else ""
    distinct = frame.text.drop_duplicates()
    written = [prefix + name if name.isdecimal() else name for name in distinct[column]]
    # The crops of one photograph, photo.jpg#1 and photo.jpg#2, share its row.
    sample_files, files = pd.factorize(pd.Series([_photograph(name) for name in dataset.ids]))
    rows = np.full(len(files), -1)
    for row, file in zip(distinct.index, match_files(written, list(files)), strict=True):
        if file is None:
            continue
        if rows[file] >= 0:
            raise InputError(
                f"{frame.name} has two different rows for {files[file]!r}. Keep one for each file."
            )
        rows[file] = row
    return np.asarray(rows[sample_files])


def _photograph(name: str) -> str:
    file, _, number = name.rpartition("#")
    return file if "." in file and number.isdecimal() else name


def _spells_the_label(column: pd.Series, dataset: Dataset) -> bool:
    text = as_text(column)
    known = text != ""
    if known.any() and (text == dataset.class_names(dataset.labels))[known].all():
        return True
    return loose(column.name) in _LABEL_WORDS and _one_to_one(text[known], dataset.labels[known])


def _one_to_one(values: Any, labels: Array) -> bool:
    return len(set(values)) == len(set(labels)) == len(set(zip(values, labels, strict=True)))
