"""Logs that are Python objects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array, from_torch
from featrace.data.logs.frames import LogFrame
from featrace.data.tables.numbers import MISSING_NUMBER
from featrace.data.tables.table import check_limits, distinct_names
from featrace.errors import InputError


def from_memory(log: Any, notes: list[str], source: object = "The log") -> LogFrame:
    """A DataFrame, a Keras History, a mapping of columns, records, values, or (steps, values)."""
    log = getattr(log, "history", log) if not isinstance(log, pd.DataFrame | pd.Series) else log
    log = from_torch(log)
    if isinstance(log, pd.Series):
        log = log.to_frame("value" if log.name is None else log.name)
    if isinstance(log, tuple) and len(log) == 2 and np.ndim(log[0]) == 1:
        log = {"step": log[0], "value": log[1]}
    try:
        if isinstance(log, pd.DataFrame):
            frame = log.reset_index(drop=not any(log.index.names) or log.index.name in log)
        elif isinstance(log, Mapping) or (len(log) and isinstance(log[0], Mapping)):
            frame = pd.DataFrame(log)
        else:
            frame = _from_array(np.asarray(log, float))
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(
            f"{source} is not a table of steps ({error}). Give one row for each step, columns "
            "of equal length, or a list of values."
        ) from None
    check_limits(source, *frame.shape)
    frame.columns = distinct_names(frame.columns, notes)
    if len(frame):
        frame = frame.apply(_numeric_if_it_can_be)
    return LogFrame(frame, blank_may_be_nan=True)


def _from_array(values: Array) -> pd.DataFrame:
    """(steps,), or (seeds, steps)."""
    if values.ndim not in (1, 2):
        raise ValueError(f"its shape is {values.shape}")
    if values.ndim == 1 or 1 in values.shape:
        return pd.DataFrame({"value": values.ravel()})
    if values.shape[0] > values.shape[1]:
        return pd.DataFrame(values)
    seed, step = np.indices(values.shape).reshape(2, -1)
    return pd.DataFrame({"seed": seed, "step": step + 1, "value": values.ravel()})


def _numeric_if_it_can_be(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "iubM":
        return column
    if column.dtype.kind == "f":
        return column.astype(float)
    try:
        text = column.map(str, na_action="ignore").astype(str).str.lower()
        return column.mask(text.isin(set(MISSING_NUMBER) - {"nan"})).astype(float)
    except (ValueError, TypeError):
        return column.map(str, na_action="ignore")
