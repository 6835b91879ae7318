"""The steps from a log to its series."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from featrace.data.logs import columns as choose
from featrace.data.logs import names, pieces, wandb
from featrace.data.logs.columns import Columns
from featrace.data.logs.frames import RUN
from featrace.data.logs.series import Series, mean_of, series_of
from featrace.data.logs.sources import load_log
from featrace.data.tables import find_column
from featrace.data.wording import listed
from featrace.errors import InputError

MAX_CURVES = 500
_ROW = "row"
# Past this many, the notes on single runs are only counted.
_MOST_RUN_NOTES = 8


@dataclass(frozen=True, eq=False)
class Log:
    series: tuple[Series, ...]
    columns: Columns
    by: tuple[str, ...]
    notes: tuple[str, ...]


def read_log(
    log: Any,
    *,
    metric: str | None = None,
    by: str | Sequence[str] | None = None,
    step: str | None = None,
) -> Log:
    """One series for each value of `by`. What is not named is chosen, and the notes say how.

    Without `by`, each file is a run, unless it continues another. If steps still repeat, a column
    of seeds is averaged over and any other column that tells runs apart is added to `by`. What
    repeats after that is taken for a resume.
    """
    source = os.fspath(log) if isinstance(log, str | os.PathLike) else "The log"
    notes: list[str] = []
    loaded = wandb.by_run(load_log(log, notes), metric)
    frame, run = loaded.frame, loaded.run_column
    if frame.empty:
        raise InputError(f"{source} has no rows. Give a log of a run that has begun.")
    groups = _named_groups(frame, by, source)
    counters = choose.counters(frame)
    if step is not None:
        counters = [find_column(frame, step, source)]
        if counters[0] not in frame.select_dtypes("number"):
            raise InputError(f"{source}: {counters[0]!r} is not numeric. Choose another --step.")
    metric = choose.choose_metric(frame, metric, {*groups, *counters}, source, notes)
    counter = choose.choose_counter(frame[frame[metric].notna()], counters)
    if counter is None:
        counter = _ROW if _ROW not in frame else f"{_ROW} number"
        groups = groups or [name for name in frame if name in (run, RUN) or names.is_seed(name)]
        within = frame.groupby(groups, dropna=False).cumcount() if groups else np.arange(len(frame))
        frame = frame.assign(**{counter: within + 1})
        notes.append("No column counts epochs or steps, so rows are counted from 1.")
    frame = frame.assign(**{counter: frame[counter].where(np.isfinite(frame[counter]))})

    numeric = [name for name in frame.select_dtypes("number") if name != metric]
    measured = [name for name in numeric if names.higher_is_better(name) is not None]
    skip = {metric, *counters, *measured}
    frame, found = _find_runs(frame, run, groups, counter, metric, skip, notes)
    seeds = [name for name in found if names.is_seed(name)]
    if settings := [name for name in found if name not in seeds]:
        notes.append(f"The log holds several runs, told apart by {listed(settings)}.")
    if seeds:
        notes.append(f"Curves are means over {listed(seeds)}. Add it to --by to see each alone.")
    groups += settings
    columns = Columns(
        metric,
        (counter, *(name for name in counters if name != counter)),
        next(filter(names.is_rate, numeric), None),
        names.training_twin(metric, numeric),
        tuple(filter(names.is_loss, numeric)),
        loaded.blank_may_be_nan,
    )
    series = _all_series(frame, columns, groups, seeds, source, notes)
    return Log(tuple(series), columns, tuple(groups), tuple(dict.fromkeys(notes)))


def _named_groups(frame: pd.DataFrame, by: str | Sequence[str] | None, source: str) -> list[str]:
    if isinstance(by, str):
        by = [by] if by in frame else by.split(",")
    return list(dict.fromkeys(find_column(frame, name, source) for name in by or ()))


def _find_runs(
    frame: pd.DataFrame,
    run: str | None,
    given: list[str],
    step: str,
    metric: str,
    skip: set[str],
    notes: list[str],
) -> tuple[pd.DataFrame, list[str]]:
    """`frame` with the pieces of each run joined, and the columns beside `given` that part runs."""
    named = run or RUN
    if named in frame and named not in given:
        frame = pieces.join_resumes(frame, named, step, metric, notes)
    several = named in frame and frame[named].nunique() > 1 and not given
    found = [named] if several and run else []
    rows = frame.dropna(subset=[metric, step])
    found += choose.run_columns(rows, step, [*given, *found], skip)
    for name in found:
        others = [other for other in found if other != name]
        if (joined := pieces.join_phases(frame, name, [*given, *others], step, notes)) is not None:
            return joined, others
    if several and not found:
        found = [named]
    return frame, found


def _all_series(
    frame: pd.DataFrame,
    columns: Columns,
    groups: list[str],
    seeds: list[str],
    source: str,
    notes: list[str],
) -> list[Series]:
    runs = _parted(frame, groups, columns.metric, source)
    run_notes: list[str] = []
    series = []
    for label, run in runs:
        name = label or columns.metric
        if seeds:
            each = _parted(run, seeds, columns.metric, source)
            members = [series_of(f"{name}, seed {s}", rows, columns, run_notes) for s, rows in each]
            series.append(mean_of(name, members, run_notes))
        else:
            series.append(series_of(name, run, columns, run_notes))
    notes += run_notes[:_MOST_RUN_NOTES]
    if len(run_notes) > _MOST_RUN_NOTES:
        notes.append(f"There are {len(run_notes) - _MOST_RUN_NOTES} more such notes on other runs.")
    return series


def _parted(
    frame: pd.DataFrame, keys: list[str], metric: str, source: str
) -> list[tuple[str, pd.DataFrame]]:
    """The rows for each value of `keys` that has the metric at all, in the log's order."""
    if not keys:
        return [("", frame)]
    grouped = frame.groupby(keys, sort=False, dropna=False, observed=True)
    if grouped.ngroups > MAX_CURVES:
        raise InputError(
            f"{source}: {listed(keys)} makes {grouped.ngroups:,} curves, past the limit of "
            f"{MAX_CURVES}. Give --by a column that is constant within each run."
        )
    return [(_label(keys, values), rows) for values, rows in grouped if rows[metric].count()]


def _label(keys: list[str], values: tuple[object, ...]) -> str:
    texts = [
        "(blank)" if pd.isna(value) else f"{value:.12g}" if isinstance(value, float) else str(value)
        for value in values
    ]
    return texts[0] if len(keys) == 1 else ", ".join(map("{}={}".format, keys, texts))
