"""How a run's log ends: overwritten by a resume, in NaN, or with one evaluation too many."""

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.logs import names
from featrace.data.logs.columns import Columns
from featrace.data.logs.pieces import usual_gap

# If more of the rows than this go back, the log is shuffled or newest first, and was not resumed.
_MOST_GOING_BACK = 0.2
# A blank stretch says something only if it lasts this many times the longest gap before it.
_OVERDUE = 2
_FEWEST_FOR_A_PACE = 3


def latest(rows: pd.DataFrame, step: str) -> pd.DataFrame:
    """`rows` in order of step, without those that a resume has overwritten."""
    if not rows[step].is_unique:
        rows = _standing(rows, step)
    return rows.drop_duplicates(step, keep="last").sort_values(step)


def divergence(run: pd.DataFrame, column: str, columns: Columns) -> float | None:
    """The step from which `column` is NaN or infinite for good, unless such a gap is its habit."""
    step = columns.step
    rows = latest(run.dropna(subset=[step, column]), step)
    finite = np.flatnonzero(np.isfinite(rows[column]))
    if not len(finite):
        return float(rows[step].iloc[0]) if len(rows) and column == columns.metric else None
    # Some loops log NaN between evaluations.
    habit = np.median(np.diff(finite)) - 1 if len(finite) > 1 else 0
    if len(rows) - 1 - finite[-1] > habit:
        return float(rows[step].iloc[finite[-1] + 1])
    return None


def blank_ending(run: pd.DataFrame, column: str, columns: Columns) -> float | None:
    """The step from which `column` is blank, if only a NaN that was written as a blank explains it.

    Any other measurement that goes on explains those rows too, save an accuracy or another score:
    a model whose loss is NaN still has one.
    """
    step = columns.step
    rows = _standing(run.dropna(subset=[step]), step)
    steps = np.unique(rows[step][np.isfinite(rows[column])])
    if len(steps) < 2 or (later := rows[rows[step] > steps[-1]]).empty:
        return None
    measured = later.select_dtypes("number").drop(columns=list(columns.counters), errors="ignore")
    going_on = [name for name in measured if np.isfinite(measured[name]).any()]
    if any(_explains_a_row(rows[name], column) for name in going_on):
        return None
    dense = len(steps) + len(later) == rows[step].nunique()
    overdue = later[step].max() - steps[-1] > _OVERDUE * np.diff(steps).max()
    if overdue or (dense and (column == columns.metric or len(later) > 1)):
        return float(later[step].min())
    return None


def is_closing_evaluation(rows: pd.DataFrame, run: pd.DataFrame, columns: Columns) -> bool:
    """Was the last of the metric's `rows` logged after training, as by Lightning's `validate`?

    It comes at most one step after the one before. Or it repeats the best value exactly, and
    comes too early or with no training logged since the one before.
    """
    if len(rows) < _FEWEST_FOR_A_PACE:
        return False
    clocks = [name for name in columns.counters if rows[name].notna().all()]
    clock = max(clocks, key=lambda name: usual_gap(rows[name]))
    times, values = rows[clock].to_numpy(float), rows[columns.metric].to_numpy(float)
    gap, gaps = times[-1] - times[-2], np.diff(times[:-1])
    training = [name for name in columns.losses if not names.is_held_out(name)]
    trained = run[clock][run[training].notna().any(axis=1)].to_numpy(float)
    idle = _any_within(trained, times[-3:-1]) and not _any_within(trained, times[-2:])
    if names.is_step(clock) and gap <= 1 < gaps.min() and not _any_within(trained, times[-2:]):
        return True
    repeats_best = values[-1] != values[-2] and values[-1] in (values[:-1].min(), values[:-1].max())
    return bool(repeats_best and (idle or gap < gaps.min()))


def _any_within(times: Array, span: Array) -> bool:
    return bool(((times > span[0]) & (times <= span[1])).any())


def _explains_a_row(other: pd.Series, blank: str) -> bool:
    name = str(other.name)
    higher = names.higher_is_better(name)
    if higher is None:
        return not names.is_bookkeeping(name) and other.nunique() > 1
    return names.is_loss(name) or not names.is_loss(blank)


def _standing(rows: pd.DataFrame, step: str) -> pd.DataFrame:
    """`rows` without those after which the log goes back to an earlier step."""
    steps = rows[step].to_numpy(float)
    back = np.diff(steps) < 0
    if not back.any() or back.sum() > _MOST_GOING_BACK * len(rows):
        return rows
    if back[-1]:
        # A closing evaluation in a new process is logged at step 0. It starts nothing.
        rows, steps = rows[:-1], steps[:-1]
    least_from_here = np.minimum.accumulate(steps[::-1])[::-1]
    return rows[steps <= least_from_here]
