"""One run's rows as one value for each step."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.logs import endings, names
from featrace.data.logs.columns import Columns
from featrace.data.wording import counted


@dataclass(frozen=True, eq=False)
class Series:
    """Finite `values` at increasing `steps`; `rates` and `train` are at the same steps."""

    name: str
    steps: Array
    values: Array
    rates: Array | None = None
    train: Array | None = None
    diverged_at: float | None = None
    seeds: tuple["Series", ...] = field(default=(), repr=False)


def series_of(name: str, run: pd.DataFrame, columns: Columns, notes: list[str]) -> Series:
    step, metric = columns.step, columns.metric
    logged = run.dropna(subset=[step, metric])
    rows = endings.latest(logged, step)
    if dropped := len(logged) - len(rows):
        notes.append(
            f"Steps repeat or go back, as after a resume: later rows win, and "
            f"{counted(dropped, 'row')} of {name!r} gave way. If they are separate runs, add a "
            "column that names the run."
        )
    if unplaced := run[metric].count() - len(logged):
        notes.append(f"Left out {counted(unplaced, 'value')} of {name!r} with no {step}.")
    if endings.is_closing_evaluation(rows, run, columns):
        notes.append(
            f"Left out the last value of {name!r}, {rows[metric].iloc[-1]:g}, which looks like an "
            "evaluation of a checkpoint after training."
        )
        rows = rows[:-1]
    diverged_at = _diverged_at(name, run, columns, notes)
    if diverged_at is not None:
        rows = rows[rows[step] < diverged_at]
    finite = np.isfinite(rows[metric])
    if gaps := int((~finite).sum()):
        notes.append(f"Left out {counted(gaps, 'value')} of {name!r}: NaN or infinite, mid-run.")
    rows = rows[finite]
    if len(rows) > 1 and rows[metric].nunique() == 1:
        notes.append(_constant_note(name, metric, rows[metric].iloc[0]))
    return Series(
        name,
        rows[step].to_numpy(float),
        rows[metric].to_numpy(float),
        _beside(rows, run, columns.rate, columns.counters),
        _beside(rows, run, columns.train, columns.counters),
        diverged_at,
    )


def mean_of(name: str, seeds: list[Series], notes: list[str]) -> Series:
    """The mean over the steps that the seeds share. One that stopped early is left out."""
    longest = max(len(seed.steps) for seed in seeds)
    kept = [seed for seed in seeds if 2 * len(seed.steps) >= longest]
    if len(kept) < len(seeds):
        notes.append(
            f"The mean of {name!r} leaves out {counted(len(seeds) - len(kept), 'seed')} that "
            "ended before halfway."
        )
    if not longest:
        return replace(seeds[0], name=name, seeds=tuple(seeds))
    first = min(kept, key=lambda seed: seed.steps[-1])
    steps = first.steps
    if len(steps) < longest:
        notes.append(f"The mean of {name!r} ends at {steps[-1]:g}, with its shortest seed.")

    def mean(attribute: str) -> Array | None:
        if any(getattr(seed, attribute) is None for seed in kept):
            return None
        lines = [np.interp(steps, seed.steps, getattr(seed, attribute)) for seed in kept]
        return np.asarray(np.mean(lines, axis=0))

    values = mean("values")
    assert values is not None
    ends = [seed.diverged_at for seed in seeds if seed.diverged_at is not None]
    if 0 < len(ends) < len(seeds):
        notes.append(f"{len(ends)} of the {len(seeds)} seeds of {name!r} diverged.")
    diverged_at = min(ends) if len(ends) == len(seeds) else None
    return Series(name, steps, values, mean("rates"), mean("train"), diverged_at, tuple(seeds))


def _diverged_at(name: str, run: pd.DataFrame, columns: Columns, notes: list[str]) -> float | None:
    watched = (columns.metric, *columns.losses)
    ends = [end for one in watched if (end := endings.divergence(run, one, columns)) is not None]
    if ends or not columns.blank_may_be_nan:
        return min(ends, default=None)
    ends = [end for one in watched if (end := endings.blank_ending(run, one, columns)) is not None]
    if ends:
        notes.append(
            f"The rows of {name!r} have blanks from {columns.step} {min(ends):g} on, which were "
            "taken for NaN, as pandas writes it. If the run only stopped there, remove those rows."
        )
    return min(ends, default=None)


def _constant_note(name: str, metric: str, value: float) -> str:
    subject = repr(metric) if name == metric else f"{metric!r} of {name!r}"
    note = f"{subject} is constant at {value:g}."
    if names.is_share_right_or_wrong(metric) and value not in (0, 1, 100):
        note += " A model that predicts one class for every sample does that."
    return note


def _beside(
    rows: pd.DataFrame, run: pd.DataFrame, column: str | None, counters: tuple[str, ...]
) -> Array | None:
    """The last value of `column` at or before each of `rows`; sparse logs give it its own rows."""
    if column is None:
        return None
    logged = run[np.isfinite(run[column])]
    for counter in counters:
        known = endings.latest(logged.dropna(subset=[counter]), counter)
        if len(known) and rows[counter].notna().all():
            places = np.searchsorted(known[counter], rows[counter], side="right") - 1
            return np.asarray(known[column].to_numpy(float)[places.clip(0)])
    return None
