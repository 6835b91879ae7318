"""A table of labels as two frames: every cell as text, and the numbers as numbers."""

import json
import re
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from featrace.data.images.classes import class_name
from featrace.data.images.content import Content, Spool, read_content
from featrace.data.images.trees.tree import base_of
from featrace.data.tables import Table, read_table
from featrace.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".jsonl")
LIST_SEPARATOR = "|"
_PATH = r"[^\0\t,;|\ufffd]+\.[A-Za-z][A-Za-z0-9]{2,3}"
_LIST_LINES = (
    re.compile(rf"(?P<file>{_PATH}|[^\0\s,;|\ufffd]+)"),
    re.compile(rf"(?P<file>{_PATH}) +(?P<value>[^\0\s,;|\ufffd]+)"),
)


@dataclass
class Frame:
    """`text` keeps "007" and "NA" as written, with "" for a missing cell."""

    name: str
    text: pd.DataFrame
    typed: Callable[[], pd.DataFrame]
    notes: list[str] = field(default_factory=list)

    def metadata(self, taken: Iterable[str]) -> pd.DataFrame:
        """The columns that are not `taken`, each as numbers if it holds nothing else."""
        rest = self.text.drop(columns=[*taken, "Unnamed: 0"], errors="ignore")
        if not rest.empty and (typed := self.typed()).shape == self.text.shape:
            for name in rest.columns.intersection(typed.select_dtypes("number").columns):
                rest[name] = typed[name].to_numpy()
        return rest


def frame_of(name: str, frame: pd.DataFrame) -> Frame:
    """From cells of any type. A list of labels becomes "cat|dog"."""
    frame = frame.reset_index(drop=True).rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(f"{name} has two columns of one name. Rename one of them.")
    text = {column: [_text(cell) for cell in frame[column].tolist()] for column in frame.columns}
    return Frame(name, pd.DataFrame(text, index=frame.index, dtype=object), frame.infer_objects)


def load_frame(name: str, content: Content, spool: Spool) -> Frame:
    if name.lower().endswith((".jsonl", ".json")):
        return frame_of(name, _json_rows(name, read_content(content)))
    if name.lower().endswith(".txt") and (rows := _list_rows(read_content(content))):
        return frame_of(name, pd.DataFrame(rows))
    read = partial(_read, name, content, spool)
    table = read(text=True)
    notes = [f"{name}: {note}" for note in table.notes]
    return Frame(name, table.frame.reset_index(drop=True), lambda: read(text=False).frame, notes)


def side_by_side(first: pd.DataFrame, second: pd.DataFrame, mark: str) -> pd.DataFrame:
    """The columns of both, by index. One of `second` whose name is taken gets `mark` added."""
    taken = second.columns.intersection(first.columns)
    return first.join(
        second.rename(columns={name: f"{name} {mark}" for name in taken}), how="outer"
    )


def _list_rows(data: bytes) -> list[dict[str, str]]:
    """The lines of a list such as train.txt, which has no header and may have spaces in its paths.

    Empty if it is some other kind of table.
    """
    lines = [line.strip() for line in data.decode("utf-8-sig", "replace").splitlines()]
    for pattern in _LIST_LINES:
        matches = [pattern.fullmatch(line) for line in lines if line]
        if all(matches):
            return [match.groupdict() for match in matches if match]
    return []


def _read(name: str, content: Content, spool: Spool, text: bool) -> Table:
    if isinstance(content, str):
        return read_table(content, text=text)
    with tempfile.TemporaryDirectory(dir=spool.folder) as folder:
        copy = Path(folder, base_of(name))
        copy.write_bytes(content.read())
        try:
            return read_table(copy, text=text)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), name)) from None


def _json_rows(name: str, data: bytes) -> pd.DataFrame:
    try:
        if name.lower().endswith(".json"):
            rows = json.loads(data)
        else:
            rows = [json.loads(line) for line in data.splitlines() if line.strip()]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON ({error}). Export it again.") from None
    if isinstance(rows, dict) and all(map(np.isscalar, rows.values())):
        return pd.DataFrame({"file": list(rows), "label": list(rows.values())})
    if isinstance(rows, dict) and "annotations" in rows:
        raise InputError(
            f"{name} holds COCO annotations. Give the folder that holds it and the images, with "
            "--labels-from boxes."
        )
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{name} is not a list of rows. Give one JSON object for each image.")
    return pd.DataFrame(rows)


def _text(cell: Any) -> str:
    if isinstance(cell, list | tuple | np.ndarray):
        return LIST_SEPARATOR.join(map(_text, cell))
    if isinstance(cell, np.generic):
        cell = cell.item()
    return "" if pd.isna(cell) is True else class_name(cell).strip()
