"""The user's own embeddings, matched to the samples."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array, from_torch
from featrace.data.blocks import blocks
from featrace.data.embeddings import gathered
from featrace.data.file_names import FILE_COLUMNS, column_named, match_files
from featrace.data.images import Reading
from featrace.data.images.classes import class_name
from featrace.data.images.layouts.label_column import LABEL_NAMES
from featrace.data.numpy_files import load_npy, load_npz
from featrace.data.tables import read_table
from featrace.data.tables.table import loose
from featrace.data.wording import counted, listed
from featrace.errors import InputError

_MATRIX_KEYS = ("embeddings", "embedding", "features", "vectors", "x")
_ID_KEYS = ("files", "ids", "paths", "filenames", *FILE_COLUMNS)
_SPLIT_KEYS = ("split", "splits", "partition")
_UNNAMED = "The embeddings"
_FORMS = (
    "Give an .npy of shape (samples, features), an .npz with 'embeddings' and 'files', or a "
    "Parquet or CSV table with a column 'file' beside the numbers."
)


@dataclass(frozen=True, eq=False)
class GivenEmbeddings:
    """`matrix` (rows, features), with the ids of its rows if the file has them.

    columns: whatever else the file says of each row, such as its label and its split.
    """

    source: str
    matrix: Array
    ids: list[str] | None = None
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)

    def as_table(self, labels: Any, reading: Reading) -> pd.DataFrame:
        """A table of labels for these rows. `labels`, if given, replace the file's own."""
        table = self.columns.reindex(range(len(self.matrix)))
        own = column_named(table, LABEL_NAMES)
        if labels is not None:
            labels = np.asarray(from_torch(labels))
            if labels.shape != (len(table),):
                raise InputError(
                    f"{self.source} has {counted(len(table), 'row')}, but the labels have the "
                    f"shape {labels.shape}. Give one label for each row."
                )
            table = table.drop(columns=[own] if own else []).assign(label=labels)
        elif table.empty:
            raise InputError(
                f"{self.source} has {counted(len(table), 'row')}, and needs a label for each. Give "
                "a table of labels in place of the images, or save 'labels' with the embeddings."
            )
        ids = self.ids or [f"#{row}" for row in range(len(table))]
        return table.assign(**{reading.file_column or "file": ids})

    def for_samples(self, ids: Sequence[str], order: Array, length: int) -> Array:
        """By name if the rows have names. If not, sample i is row `order[i]` of `length`."""
        if self.ids is None and len(self.matrix) != length:
            raise InputError(
                f"{self.source} has {counted(len(self.matrix), 'row')}, but there are {length:,} "
                "samples. Give one row for each, or name the rows: save an .npz with 'embeddings' "
                "and 'files'."
            )
        rows = order if self.ids is None else self._rows_named(self.ids, ids)
        return gathered(self.matrix, rows)

    def _rows_named(self, names: list[str], ids: Sequence[str]) -> Array:
        rows = np.full(len(ids), -1)
        for row, sample in enumerate(match_files(names, ids)):
            if sample is not None:
                rows[sample] = row
        if missing := [ids[sample] for sample in np.flatnonzero(rows < 0).tolist()]:
            raise InputError(
                f"{self.source} has no row for {counted(len(missing), 'sample')} "
                f"({listed(missing, 2)}); its rows are named like {listed(names, 2)}. "
                "Embed every sample, and name each by its path within the folder."
            )
        return rows


def read_embeddings(source: Any, reading: Reading | None = None) -> GivenEmbeddings:
    """`source` is a file, a DataFrame, an array or a tensor.

    The columns that `reading` names are never taken for features.
    """
    reading = reading or Reading()
    if isinstance(source, pd.DataFrame):
        frame = source.rename(columns=str).reset_index(drop=True)
        return _from_table(_UNNAMED, frame, lambda: frame, reading)
    if not isinstance(source, str | os.PathLike):
        return GivenEmbeddings(_UNNAMED, _checked(_UNNAMED, from_torch(source)))
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. {_FORMS}")
    suffix = path.suffix.lower()
    if suffix in (".pt", ".pth", ".pkl", ".pickle"):
        raise InputError(f"{path} is a pickle, which is never run. {_FORMS}")
    if suffix == ".npy":
        return GivenEmbeddings(str(path), _checked(path, load_npy(path)))
    if suffix == ".npz":
        return _from_arrays(str(path), load_npz(path), reading)
    return _from_table(
        str(path), read_table(path).frame, lambda: read_table(path, text=True).frame, reading
    )


def _from_arrays(source: str, arrays: dict[str, Array], reading: Reading) -> GivenEmbeddings:
    matrices = [key for key, array in arrays.items() if array.ndim == 2]
    matrices = [key for key in matrices if key.lower() in _MATRIX_KEYS] or matrices
    if len(matrices) != 1:
        raise InputError(f"{source} holds {listed(arrays) or 'nothing'}. {_FORMS}")
    matrix = _checked(source, arrays[matrices[0]])
    columns = {key: array for key, array in arrays.items() if array.shape == matrix.shape[:1]}
    for key in arrays.keys() - columns.keys():
        if loose(key) in (*_ID_KEYS, *LABEL_NAMES, *_SPLIT_KEYS):
            raise InputError(
                f"{source} has {counted(len(matrix), 'embedding')}, but {key!r} has the shape "
                f"{arrays[key].shape}. Save one value for every row."
            )
    return _described(source, matrix, pd.DataFrame(columns), reading)


def _from_table(
    source: str, frame: pd.DataFrame, as_written: Callable[[], pd.DataFrame], reading: Reading
) -> GivenEmbeddings:
    frame = frame.drop(columns="Unnamed: 0", errors="ignore")
    vectors = [name for name in frame if len(frame) and np.ndim(frame[name].iloc[0]) == 1]
    features = vectors if len(vectors) == 1 else _feature_columns(frame, reading)
    values = frame[vectors[0]].tolist() if len(vectors) == 1 else frame[features]
    matrix, rest = _checked(source, values), frame.drop(columns=features)
    ids = _id_column(rest, reading)
    if ids is not None and rest[ids].dtype.kind in "iuf":
        # As a number, "007" would no longer name its file.
        rest[ids] = as_written()[ids]
    return _described(source, matrix, rest, reading)


def _feature_columns(frame: pd.DataFrame, reading: Reading) -> list[str]:
    """The numbers, less those that label, name or divide the rows, and so give the class away."""
    asked = ",".join(
        filter(None, (reading.label_column, reading.file_column, reading.split_column))
    )
    reserved = {*LABEL_NAMES, *_ID_KEYS, *_SPLIT_KEYS, *map(loose, re.split("[,:]", asked))}
    numbers = [name for name in frame.select_dtypes("number") if loose(name) not in reserved]
    # Beside f0, f1, f2 and so on, a column such as "age" is metadata.
    numbered = [name for name in numbers if name[-1:].isdigit()]
    return numbered if 2 * len(numbered) > len(numbers) else numbers


def _described(
    source: str, matrix: Array, columns: pd.DataFrame, reading: Reading
) -> GivenEmbeddings:
    name = _id_column(columns, reading)
    if name is None:
        return GivenEmbeddings(source, matrix, columns=columns)
    ids = [class_name(cell) for cell in columns[name].tolist()]
    return GivenEmbeddings(source, matrix, ids, columns.drop(columns=name))


def _id_column(columns: pd.DataFrame, reading: Reading) -> str | None:
    asked = [loose(reading.file_column)] if reading.file_column else []
    return column_named(columns, (*asked, *_ID_KEYS))


def _checked(source: object, values: Any) -> Array:
    try:
        matrix = np.asarray(values, np.float32)
    except (ValueError, TypeError):
        raise InputError(f"{source}: the rows are not numbers of one length. {_FORMS}") from None
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"{source} has the shape {matrix.shape}. {_FORMS}")
    finite = np.concatenate([np.isfinite(matrix[own]).all(axis=1) for own in blocks(*matrix.shape)])
    if not finite.all():
        raise InputError(
            f"{source}: embedding {finite.argmin() + 1:,} of {len(matrix):,} has a missing or "
            "infinite value. Mend it."
        )
    return matrix
