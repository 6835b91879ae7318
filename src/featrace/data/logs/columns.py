"""Which columns of a log hold the metric, the steps and the runs."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from featrace.data.logs import names
from featrace.data.tables import find_column
from featrace.data.wording import listed
from featrace.errors import InputError

_FEW_POINTS = 8
_MOST_RUN_COLUMNS = 12


@dataclass(frozen=True)
class Columns:
    """The roles of a log's columns. `counters` are all those that count time, `step` first."""

    metric: str
    counters: tuple[str, ...]
    rate: str | None
    train: str | None
    losses: tuple[str, ...]
    blank_may_be_nan: bool

    @property
    def step(self) -> str:
        return self.counters[0]


def choose_metric(
    frame: pd.DataFrame, metric: str | None, taken: set[str], source: object, notes: list[str]
) -> str:
    numeric = [name for name in frame.select_dtypes("number") if np.isfinite(frame[name]).any()]
    if metric is not None:
        name = find_column(frame, metric, source)
        if name not in numeric:
            raise InputError(
                f"{source}: column {name!r} is not a column of finite numbers. "
                f"Choose --metric from {listed(numeric, 20)}."
            )
        return name
    free = [name for name in numeric if name not in taken and not names.is_seed(name)]
    free = [name for name in free if not names.is_bookkeeping(name) and not _counts_up(frame[name])]
    # A test score that was logged once, at the end, is not a curve.
    enough = min(_FEW_POINTS // 2, max((frame[name].count() for name in free), default=0))
    ranked = [name for name in free if frame[name].count() >= enough]
    ranked.sort(key=lambda name: _rank(frame[name]))
    values = [name for name in ranked if name.lower() == "value"]
    known = [name for name in ranked if names.preference(name)[0] < names.UNKNOWN]
    if not known and len(values or ranked) != 1:
        raise InputError(
            f"{source}: no column is clearly the metric. Name it with --metric; the columns are "
            f"{listed(frame.columns, 20)}."
        )
    chosen: str = (known or values or ranked)[0]
    if others := [name for name in known if name != chosen]:
        notes.append(f"The metric is {chosen!r}. With --metric, choose {listed(others)} instead.")
    unusable = [name for name in frame if name not in numeric and names.is_held_out(name)]
    if unusable and not names.is_held_out(chosen):
        notes.append(f"Passed over {listed(unusable)}: not finite numbers.")
    return chosen


def counters(frame: pd.DataFrame) -> list[str]:
    """The columns that count time, epochs first."""
    numeric = list(frame.select_dtypes("number"))
    found = [*filter(names.is_epoch, numeric), *filter(names.is_step, numeric)]
    unnamed = [name for name in numeric[:1] if name == "0" and len(numeric) > 1]
    return found or [name for name in unnamed if _counts_up(frame[name])]


def choose_counter(rows: pd.DataFrame, candidates: list[str]) -> str | None:
    """Whole epochs if they tell the metric's `rows` apart as well as steps do, or else steps."""

    def merit(name: str) -> tuple[int, bool]:
        return rows[name].nunique(), bool((rows[name].dropna() % 1 == 0).all())

    return max((name for name in candidates if rows[name].count()), key=merit, default=None)


def run_columns(rows: pd.DataFrame, step: str, given: list[str], skip: set[str]) -> list[str]:
    """The fewest further columns that part the metric's `rows` into runs with distinct steps.

    Each run starts at the beginning. That tells a swept setting from a column that changes
    along a run, such as a scheduled learning rate in a log that was resumed.
    """
    repeats = rows.duplicated([*given, step]).sum()
    if not repeats:
        return []
    ordered, steps = rows.sort_values(step), np.unique(rows[step])
    start = max(np.quantile(steps, 0.1), steps[:2].max())
    candidates = []
    for name in rows.columns:
        if name in skip or name in given or not 1 < rows[name].nunique(False) <= len(rows) / 2:
            continue
        firsts = ordered.groupby(name, dropna=False, observed=True).head(2)
        if (firsts[step] <= start).all() and not _follow_each_other(rows, name, step):
            candidates.append(name)
    candidates = sorted(candidates, key=lambda name: not names.is_seed(name))[:_MOST_RUN_COLUMNS]
    fewest = rows.duplicated([*given, *candidates, step]).sum()
    for count in range(4):
        for subset in combinations(candidates, count):
            if rows.duplicated([*given, *subset, step]).sum() == fewest:
                return list(subset)
    return candidates


def _rank(column: pd.Series) -> tuple[int, ...]:
    """A constant column is a setting and comes last, unless it is an accuracy that is stuck."""
    name, constant = str(column.name), column.nunique() == 1
    split, kind, length = names.preference(name)
    stuck = names.is_share_right_or_wrong(name) and (
        names.is_held_out(name) or bool(names.higher_is_better(name) and 0 < column.max() < 1)
    )
    is_setting = constant and not (stuck and names.top_k(name) == 1)
    return is_setting, split, kind, names.top_k(name), constant, length


def _follow_each_other(rows: pd.DataFrame, name: str, step: str) -> bool:
    """Does each value of the column begin in the second half of the one before, as phases do?"""
    spans = rows.groupby(name, dropna=False, observed=True)[step].agg(["min", "max"])
    spans = spans.sort_values(["min", "max"])
    return bool((spans["min"].to_numpy()[1:] > spans.mean(axis=1).to_numpy()[:-1]).all())


def _counts_up(column: pd.Series) -> bool:
    gaps = column.diff().dropna()
    return len(gaps) > 1 and gaps.nunique() == 1 and gaps.iloc[0] >= 1
