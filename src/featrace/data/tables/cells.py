"""Columns of text cells, given their types."""

import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from featrace.arrays import Array
from featrace.data.tables import numbers
from featrace.data.tables.table import Table
from featrace.data.wording import counted, twin_notes

# With more than this share of other cells, a column is text that happens to hold numbers.
_STRAY_SHARE = 0.1
_FEW_LEVELS = 10
_PROBE = 300


def as_table(
    columns: Mapping[str, pa.ChunkedArray | Array],
    notes: list[str],
    *,
    text: bool,
    comma_hint: bool = False,
    unparsed: Callable[[list[str]], dict[str, pa.ChunkedArray]] | None = None,
) -> Table:
    """Numbers as numbers, true and false as booleans, and the rest (or with `text`, all) as text.

    `comma_hint` settles cells such as 1,234 when no other cell in the table does.
    `unparsed` gives the text of columns that come as numbers.
    """
    if text:
        return Table(pd.DataFrame({k: _tidy_text(v) for k, v in columns.items()}), tuple(notes))
    probes = {
        name: cells.slice(0, _PROBE).to_pylist()
        for name, cells in columns.items()
        if not isinstance(cells, np.ndarray)
    }
    has_commas = any(
        cell and "," in cell and numbers.looks_numeric(cell)
        for probe in probes.values()
        for cell in probe
    )
    lean = 0
    if has_commas:
        lean = sum(numbers.read_numbers(columns[name][:_PROBE]).lean for name in probes)
    decimal_comma = lean > 0 or (has_commas and lean == 0 and comma_hint)
    if decimal_comma:
        notes.append("Numbers were read with a decimal comma.")
    typed = {
        name: _narrow(cells)
        if isinstance(cells, np.ndarray)
        else _typed_column(name, cells, decimal_comma, notes)
        for name, cells in columns.items()
    }
    kept = {name: columns[name] for name in probes}

    def written(names: list[str]) -> pd.DataFrame:
        parsed = [name for name in names if name not in kept]
        cells = kept | (unparsed(parsed) if unparsed and parsed else {})
        return pd.DataFrame({name: _tidy_text(cells[name]) for name in names})

    return Table(pd.DataFrame(typed, copy=False), tuple(notes), written)


def _tidy_text(cells: pa.ChunkedArray) -> pd.Series:
    """One spelling for each accented letter, whichever system wrote it."""
    text = cells.to_pandas()
    if pc.all(pc.string_is_ascii(cells)).as_py() is False:
        text = text.map(lambda cell: unicodedata.normalize("NFC", cell), na_action="ignore")
    return text


def _typed_column(name: str, cells: pa.ChunkedArray, decimal_comma: bool, notes: list[str]) -> Any:
    filled = numbers.without(cells, numbers.MISSING_NUMBER)
    if not decimal_comma:
        values = numbers.plain_numbers(filled)
    elif pc.any(pc.match_substring(filled, ".")).as_py():
        values = None
    else:
        values = numbers.plain_numbers(pc.replace_substring(filled, ",", "."))
    if values is None and any(map(numbers.looks_numeric, filled.drop_null()[:_PROBE].to_pylist())):
        values = _written_numbers(name, filled, decimal_comma, notes)
    return _words(name, cells, notes) if values is None else _narrow(values)


def _written_numbers(
    name: str, cells: pa.ChunkedArray, decimal_comma: bool, notes: list[str]
) -> Array | None:
    """The column's numbers, or None if too much of it is something else."""
    readings = numbers.read_numbers(cells)
    values = readings.values(readings.lean > 0 if readings.lean else decimal_comma)
    known = ~np.isnan(values)
    strays = np.flatnonzero(~known & np.asarray(cells.is_valid()))
    if len(strays):
        row = int(strays[0])
        example = f"{cells[row].as_py()[:40]!r} in data row {row + 1:,}"
        one_slip = len(strays) == 1 and known.sum() >= 3
        # Grades such as 1, 2, 3+ are categories, however rare the last one is.
        rare = len(strays) <= _STRAY_SHARE * known.sum()
        if not one_slip and not (rare and len(np.unique(values[known])) > _FEW_LEVELS):
            if known.sum() >= len(strays):
                notes.append(f"Column {name!r} mixes numbers and text ({example}): read as text.")
            return None
        notes.append(
            f"Column {name!r} holds numbers, but for {counted(len(strays), 'cell')} that "
            f"count as missing, such as {example}."
        )
    if readings.lean == 0 and readings.ambiguous.any():
        row = int(readings.ambiguous.argmax())
        notes.append(
            f"In column {name!r}, {cells[row].as_py()!r} could have a decimal or a thousands "
            f"mark, and was read as {values[row]:.12g}. If that is wrong, save it without grouping."
        )
    if readings.percentages:
        notes.append(f"The percentages in column {name!r} were read as fractions.")
    return values


def _words(name: str, cells: pa.ChunkedArray, notes: list[str]) -> pd.Series:
    text = _tidy_text(numbers.without(cells, numbers.MISSING))
    levels = text.dropna().unique()
    if len(levels) > 1000:
        return text
    if {level.lower() for level in levels} <= {"true", "false"}:
        text = text.str.lower()
        return text if text.isna().any() else text == "true"
    notes += twin_notes(f"values in column {name!r}", levels)
    return text


def _narrow(values: Array) -> Array:
    """Whole numbers as integers, whether they were written 12 or 12.0."""
    for part in (values[:20], values):
        if not ((np.abs(part) < 2**53) & (part == np.trunc(part))).all():
            return values
    return values.astype(np.int64)
