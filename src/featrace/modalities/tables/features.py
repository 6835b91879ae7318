"""A table's columns as a matrix for gradient boosting, less those that are no features."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.dates import read_dates

# Gradient boosting takes no more categories than this. The rarest share one.
_MOST_CATEGORIES = 250
_NEARLY_ALL, _FEW_VALUES, _CELLS_PROBED = 0.95, 20, 1000
_PROSE_WORDS = 5
_NAMES_AN_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|idx|no|number|row))$|[a-z](Id|ID)$")


@dataclass(frozen=True, eq=False)
class Features:
    """`matrix` (rows, columns) has NaN for a missing cell, and codes for categories.

    dates: the names of those that are days since the first.
    identifiers, prose: the columns that were left out, as nearly every row has its own value.
    unclear_dates: those that were left out, as the day and the month could be swapped.
    Any of these that has empty cells is among `names` too, with 0 wherever it is filled in.
    """

    matrix: Array
    names: tuple[str, ...]
    categorical: Array
    dates: tuple[str, ...]
    identifiers: tuple[str, ...]
    prose: tuple[str, ...]
    unclear_dates: tuple[str, ...]

    @property
    def left_out(self) -> set[str]:
        return {*self.identifiers, *self.prose, *self.unclear_dates}

    def places(self, names: tuple[str, ...]) -> list[int]:
        return [self.names.index(name) for name in names]


def features_of(table: pd.DataFrame, train: Array) -> Features:
    """Only the training rows decide what a column is, and which categories it has."""
    matrix = np.empty((len(table), len(table.columns)), np.float32, order="F")
    names, dates, identifiers, prose, unclear = (list[str]() for _ in range(5))
    categorical = []
    for name, column in table.items():
        numeric = column.dtype.kind in "biuf"
        found = None if numeric else read_dates(column)
        is_code = False
        if found.ambiguous if found else _identifies(str(name), column.iloc[train].dropna()):
            (unclear if found else prose if is_prose(column) else identifiers).append(str(name))
            if column.iloc[train].notna().all():
                continue
            # A note or a reference that only some rows get can leak like any other cell.
            values = np.where(column.notna(), 0, np.nan)
        elif numeric:
            values = column.to_numpy(float, na_value=np.nan)
        elif found:
            values = found.days
            dates.append(str(name))
        else:
            values, is_code = _codes(column, train), True
        values = np.where(np.abs(values) < np.finfo(np.float32).max, values, np.nan)
        if not np.isnan(values[train]).all():
            # Single precision would round a timestamp or a long number, unless it is centred.
            matrix[:, len(names)] = values if is_code else values - np.nanmedian(values[train])
            names.append(str(name))
            categorical.append(is_code)
    kinds = (
        np.array(categorical, bool),
        tuple(dates),
        tuple(identifiers),
        tuple(prose),
        tuple(unclear),
    )
    return Features(matrix[:, : len(names)], tuple(names), *kinds)


def is_prose(column: pd.Series) -> bool:
    cells = column.dropna()
    if column.dtype.kind != "O" or not len(cells):
        return False
    cells = cells.iloc[:: len(cells) // _CELLS_PROBED + 1].astype(str)
    varied = cells.nunique() > max(len(cells) / 2, _FEW_VALUES)
    return bool(varied and cells.str.split().str.len().median() >= _PROSE_WORDS)


def _identifies(name: str, filled: pd.Series) -> bool:
    if filled.dtype.kind == "f" and not (filled % 1 == 0).all():
        return False
    if filled.dtype.kind == "O":
        filled = filled.astype(str)
    if filled.nunique() <= max(_NEARLY_ALL * len(filled), _FEW_VALUES):
        return is_prose(filled)
    if filled.dtype.kind == "O" or _NAMES_AN_ID.search(name):
        return True
    # A count of the rows has no gaps, where a price or an income has many.
    return bool(float(filled.max()) - float(filled.min()) < 2 * len(filled))


def _codes(column: pd.Series, train: Array) -> Array:
    # A no-break space, or an accent stored apart from its letter, makes no other category.
    places, values = pd.factorize(column.astype(str).where(column.notna()))
    spelled = [" ".join(unicodedata.normalize("NFKC", value).split()) for value in values]
    text = pd.Series(np.array([*spelled, ""], object)[places])
    counts = text.iloc[train].value_counts().drop("", errors="ignore").sort_index()
    common = counts[counts > 1].sort_values(ascending=False, kind="stable").index[:_MOST_CATEGORIES]
    codes = common.get_indexer(text).astype(float)
    return np.where(text == "", np.nan, np.where(codes < 0, len(common), codes))
