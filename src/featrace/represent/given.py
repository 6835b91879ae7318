"""The user's own embeddings, matched to the samples."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array, from_torch
from featrace.data.file_names import FILE_COLUMNS, column_named, match_files
from featrace.data.numpy_files import load_npy, load_npz
from featrace.data.tables import read_table
from featrace.data.wording import counted, listed
from featrace.errors import InputError
from featrace.represent.representation import Representation

_MATRIX_KEYS = ("embeddings", "embedding", "features", "vectors", "x")
_ID_KEYS = ("files", "ids", "paths", "filenames", *FILE_COLUMNS)
_LABEL_KEYS = ("labels", "label", "class", "target", "y")
_FORMS = (
    "Give an .npy of shape (samples, features), an .npz with 'embeddings' and 'files', or a "
    "Parquet or CSV table with a column 'file' beside the numbers."
)


@dataclass(frozen=True, eq=False)
class Embeddings:
    """`matrix` (rows, features), with the ids and the labels of its rows if the file has them."""

    source: str
    matrix: Array
    ids: list[str] | None = None
    labels: Array | None = None

    def for_samples(self, ids: Sequence[str], order: Array, length: int) -> Representation:
        """By name if the rows have names. If not, sample i is row `order[i]` of `length`."""
        if self.ids is None and len(self.matrix) != length:
            raise InputError(
                f"{self.source} has {counted(len(self.matrix), 'row')}, but there are {length:,} "
                "samples. Give one row for each, or name the rows: save an .npz with 'embeddings' "
                "and 'files'."
            )
        rows = order if self.ids is None else self._rows_named(self.ids, ids)
        return Representation(self.source, self.matrix[rows], "content")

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


def read_embeddings(source: Any) -> Embeddings:
    """`source` is a file, a DataFrame, an array or a tensor."""
    if isinstance(source, pd.DataFrame):
        return _from_table("The embeddings", source)
    if not isinstance(source, str | os.PathLike):
        return Embeddings("The embeddings", _checked("The embeddings", from_torch(source)))
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. {_FORMS}")
    suffix = path.suffix.lower()
    if suffix in (".pt", ".pth", ".pkl", ".pickle"):
        raise InputError(f"{path} is a pickle, which is never run. {_FORMS}")
    if suffix == ".npy":
        return Embeddings(str(path), _checked(path, load_npy(path)))
    if suffix == ".npz":
        return _from_arrays(str(path), load_npz(path))
    return _from_table(str(path), read_table(path, text=suffix != ".parquet").frame)


def _from_arrays(source: str, arrays: dict[str, Array]) -> Embeddings:
    arrays = {key.lower(): array for key, array in arrays.items()}
    matrices = [key for key, array in arrays.items() if array.ndim == 2]
    matrices = [key for key in _MATRIX_KEYS if key in matrices][:1] or matrices
    if len(matrices) != 1:
        raise InputError(f"{source} holds {listed(arrays) or 'nothing'}. {_FORMS}")
    matrix = _checked(source, arrays[matrices[0]])
    ids, labels = (
        next((arrays[key] for key in keys if key in arrays), None)
        for keys in (_ID_KEYS, _LABEL_KEYS)
    )
    if any(column is not None and column.shape != matrix.shape[:1] for column in (ids, labels)):
        raise InputError(
            f"{source} has {counted(len(matrix), 'embedding')}, but another number of names or "
            "labels. Save one of each for every row."
        )
    return Embeddings(source, matrix, None if ids is None else ids.astype(str).tolist(), labels)


def _from_table(source: str, frame: pd.DataFrame) -> Embeddings:
    frame = frame.rename(columns=str).drop(columns="Unnamed: 0", errors="ignore")
    id_column, label_column = column_named(frame, _ID_KEYS), column_named(frame, _LABEL_KEYS)
    rest = frame.drop(columns=[name for name in (id_column, label_column) if name])
    vectors = [name for name in rest if len(rest) and np.ndim(rest[name].iloc[0]) == 1]
    if len(vectors) == 1:
        values = rest[vectors[0]].tolist()
    else:
        values = rest.apply(pd.to_numeric, errors="coerce").dropna(axis=1, how="all")
    return Embeddings(
        source,
        _checked(source, values),
        frame[id_column].astype(str).tolist() if id_column else None,
        frame[label_column].to_numpy() if label_column else None,
    )


def _checked(source: object, values: Any) -> Array:
    try:
        matrix = np.asarray(values, np.float32)
    except (ValueError, TypeError):
        raise InputError(f"{source}: the rows are not numbers of one length. {_FORMS}") from None
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"{source} has the shape {matrix.shape}. {_FORMS}")
    if not (finite := np.isfinite(matrix).all(axis=1)).all():
        raise InputError(
            f"{source}: row {finite.argmin()} has a missing or infinite value. Mend it."
        )
    return matrix
