"""Columns of dates, in the ways that people and spreadsheets write them."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from featrace.arrays import Array

# pandas would also take "May", "3rd" or "10:30" for a date, so a cell must have a year in it.
_HAS_A_YEAR = re.compile(
    r"""(?ix) \d{4} ([-/.]) \d\d? \1 \d               # 2024-01-31
    | \d{4} - \d\d $                                 # 2024-01
    | \d\d? ([-/.]) \s? \d\d? \2 \s? \d\d            # 31/01/24
    | (?=.*[a-z]{3}) (\w+ [-.,\s]+){2,3} \d\d        # Wed, 31 Jan 2024
    """
)
_DAY_OR_MONTH = r"^(\d\d?)[-/.] ?\d"
_PROBED_CELLS = 200
# A column is of dates if this fraction of its filled cells are; the rest count as missing.
_MOSTLY = 0.9


@dataclass(frozen=True)
class Dates:
    """Days since the earliest, NaN where missing. `ambiguous`: day and month could be swapped."""

    days: Array
    ambiguous: bool = False


def read_dates(column: pd.Series) -> Dates | None:
    """None unless the column holds dates."""
    if column.dtype.kind == "M":
        return Dates(_days(column))
    filled = column.dropna()
    probe = [_HAS_A_YEAR.match(str(cell).strip()) for cell in filled.iloc[:_PROBED_CELLS]]
    if not probe or np.mean([match is not None for match in probe]) < _MOSTLY:
        return None
    text = column.astype(object).astype(str).str.strip().where(column.notna())
    dates = _parse(text, day_first=False)
    if dates.count() < _MOSTLY * len(filled):
        return None
    # pandas swaps day and month cell by cell where it must. A column has one order for all.
    leading = pd.to_numeric(text.str.extract(_DAY_OR_MONTH, expand=False)).where(dates.notna())
    in_doubt = leading.notna()
    swapped = _parse(text[in_doubt], day_first=True)
    month_leads = (dates.dt.month == leading)[in_doubt].all()
    day_leads = (swapped.dt.day == leading[in_doubt]).all()
    either = month_leads and day_leads and (dates[in_doubt] != swapped).any()
    if either or not (month_leads or day_leads):
        return Dates(np.full(len(column), np.nan), ambiguous=True)
    if not month_leads:
        dates[in_doubt] = swapped.to_numpy()
    return Dates(_days(dates))


def _parse(text: pd.Series, day_first: bool) -> pd.Series:
    with warnings.catch_warnings():
        # pandas warns of zone names that it does not know.
        warnings.simplefilter("ignore")
        return pd.to_datetime(text, format="mixed", dayfirst=day_first, errors="coerce", utc=True)


def _days(dates: pd.Series) -> Array:
    return np.asarray(((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy(float))
