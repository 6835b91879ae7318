"""Values as strict JSON and as CSV that a spreadsheet will not execute."""

import dataclasses
import json
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def plain(value: Any) -> Any:
    """`value` in JSON's own types. NaN and infinities become None."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    raise TypeError(f"a {type(value).__name__} cannot be stored in summary.json")


def strict_json(value: Any) -> str:
    return json.dumps(plain(value), indent=2, allow_nan=False)


def safe_csv(table: pd.DataFrame) -> bytes:
    """CSV with an apostrophe before any text that a spreadsheet would take for a formula.

    Excel reads UTF-8 only after a byte-order mark. ASCII needs none, and gets none, because
    Python's `csv` module would take the mark for a part of the first column's name.
    """
    safe = table.apply(lambda cells: cells if cells.dtype.kind in "biuf" else cells.map(defused))
    text = csv_text(safe.rename(columns=defused))
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace")


def defused(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def csv_text(table: pd.DataFrame, separator: str = ",", header: bool = True) -> str:
    """The cells as they are, in lines that end in a line feed."""
    # The csv module quotes only the line breaks that its terminator has, so it is given both.
    text: str = table.to_csv(index=False, header=header, sep=separator, lineterminator="\r\n")
    pieces = text.split('"')
    pieces[::2] = [unquoted.replace("\r\n", "\n") for unquoted in pieces[::2]]
    return '"'.join(pieces)
