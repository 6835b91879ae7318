"""A table of labels as two frames: every cell as text, and the numbers as numbers."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.data.images.classes import class_name
from featrace.data.images.content import Content, Spool
from featrace.data.images.layouts.exports import json_rows, matlab_rows
from featrace.data.images.trees.tree import base_of
from featrace.data.tables import Table, read_table
from featrace.data.tables.lists import Likeness, has_extension
from featrace.data.wording import listed
from featrace.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".jsonl")
# Files that may be tables, and are as often something else.
LIST_SUFFIXES = (".txt", ".lst", ".list", ".json", ".mat")
LIST_SEPARATOR = "|"

_as_written = ContextVar("as_written", default=False)


@contextmanager
def metadata_as_written() -> Iterator[None]:
    """Every table that is read meanwhile gives its metadata as text, so that it can be copied."""
    token = _as_written.set(True)
    try:
        yield
    finally:
        _as_written.reset(token)


@dataclass
class Frame:
    """`text` keeps "007" and "NA" as written, with "" for a missing cell.

    nested: the columns that were left out, as their cells hold records such as boxes.
    """

    name: str
    text: pd.DataFrame
    typed: Callable[[], pd.DataFrame]
    notes: list[str] = field(default_factory=list)
    nested: Sequence[str] = ()

    def metadata(self, taken: Iterable[str]) -> pd.DataFrame:
        """The columns that are not `taken`."""
        rest = self.text.drop(columns=[*taken, "Unnamed: 0"], errors="ignore")
        return rest if _as_written.get() else self.with_numbers(rest)

    def with_numbers(self, rest: pd.DataFrame) -> pd.DataFrame:
        """Some columns of `text`, each as numbers if it holds nothing else."""
        if not rest.empty and (typed := self.typed()).shape == self.text.shape:
            for name in rest.columns.intersection(typed.select_dtypes("number").columns):
                rest[name] = typed[name].to_numpy()
        return rest

    def rows(self, rows: Sequence[int]) -> "Frame":
        text = self.text.iloc[rows].reset_index(drop=True)
        return Frame(self.name, text, lambda: self.typed().reindex(rows), self.notes)

    def without_header(self) -> "Frame":
        """For a table whose first row was mistaken for the names of its columns."""
        rows = [self.text.columns.tolist(), *self.text.to_numpy().tolist()]
        return frame_of(self.name, pd.DataFrame(rows))


def frame_of(name: str, frame: pd.DataFrame) -> Frame:
    """From cells of any type. A list of labels becomes "cat|dog"."""
    frame = frame.reset_index(drop=True).rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(f"{name} has two columns of one name. Rename one of them.")
    nested = [n for n in frame if frame[n].dtype == object and any(map(_is_nested, frame[n]))]
    frame = frame.drop(columns=nested)
    notes = [f"Left out {listed(nested)} of {name}, whose cells hold records."] if nested else []
    text = {column: [_text(cell) for cell in frame[column].tolist()] for column in frame.columns}
    table = pd.DataFrame(text, index=frame.index, dtype=object)
    return Frame(name, table, frame.infer_objects, notes, nested)


def load_frame(
    name: str, content: Content, spool: Spool, likeness: Likeness = has_extension
) -> Frame:
    """`likeness` says how much a text looks like one of the files that the table is about."""
    if name.lower().endswith((".jsonl", ".json")):
        return frame_of(name, json_rows(name, content))
    if name.lower().endswith(".mat"):
        return frame_of(name, matlab_rows(name, content))
    read = partial(_read, name, content, spool, likeness)
    table = read(text=True)
    notes = [f"{name}: {note}" for note in table.notes]
    return Frame(name, table.frame.reset_index(drop=True), lambda: read(text=False).frame, notes)


def side_by_side(first: pd.DataFrame, second: pd.DataFrame, mark: str) -> pd.DataFrame:
    """The columns of both, by index. One of `second` whose name is taken gets `mark` added."""
    taken = second.columns.intersection(first.columns)
    return first.join(
        second.rename(columns={name: f"{name} {mark}" for name in taken}), how="outer"
    )


def _read(name: str, content: Content, spool: Spool, likeness: Likeness, text: bool) -> Table:
    if isinstance(content, str):
        return read_table(content, text=text, files=likeness)
    with tempfile.TemporaryDirectory(dir=spool.folder) as folder:
        copy = Path(folder, base_of(name))
        copy.write_bytes(content.read())
        try:
            return read_table(copy, text=text, files=likeness)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), name)) from None


def _is_nested(cell: object) -> bool:
    items = cell if isinstance(cell, list) else ()
    return isinstance(cell, dict) or any(isinstance(item, dict | list) for item in items)


def _text(cell: Any) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return LIST_SEPARATOR.join(map(_text, cell))
    if isinstance(cell, np.generic):
        cell = cell.item()
    return "" if pd.isna(cell) is True else class_name(cell).strip()
