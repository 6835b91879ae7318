"""`featrace curve`: the shape of a training log, and what stopping early would have cost."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from featrace.arrays import Array
from featrace.data.logs import Log, Series, read_log
from featrace.data.logs.names import higher_is_better, is_held_out
from featrace.errors import InputError
from featrace.jobs.publish import publish
from featrace.progress import stage
from featrace.runs.folder import PathLike, claim
from featrace.runs.record import Run, new_run
from featrace.theory.curves.patience import stop_early
from featrace.theory.curves.schedule import rate_steps
from featrace.theory.curves.shape import Verdict, judge

_USUAL_PATIENCES = (3, 5, 10, 20, 50)


@dataclass(frozen=True)
class _Axis:
    """Turns a metric into an error, `origin + sign * value`, and back again."""

    origin: float
    sign: int

    def __call__(self, values: Array) -> Array:
        return np.asarray(self.origin + self.sign * values)


def curve(
    log: Any,
    *,
    metric: str | None = None,
    by: str | Sequence[str] | None = None,
    step: str | None = None,
    goal: str | None = None,
    patience: int = 10,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Run:
    """Describe each curve in `log`: its shape, its turning points and the cost of early stopping.

    For a score, a "minimum" is a minimum of the error, given in the score's own units.

    Args:
        log: A file or folder, a DataFrame, a mapping of columns, a list or array of values (one
            row a seed), or a pair (steps, values).
        metric: The column to describe. By default validation is preferred to test, and test to
            training; then an error, an accuracy, a loss, or any other score. A constant accuracy is
            still chosen, with a note, since the model may predict one class.
        by: The columns whose values each get a curve of their own. Within a file, a `seed` or
            `fold` column is averaged over unless it is named here.
        step: The column of time. By default whole epochs if each has one value, else steps, else
            the row number.
        goal: "min" or "max", whichever is better. By default the metric's name decides, or else
            the start of the curve.
        patience: How many evaluations early stopping waits for a new best. The report also shows
            3, 5, 20 and 50.
        out: The folder to save the run and its report in.
        overwrite: Replace the run in `out`.
    """
    if goal not in (None, "min", "max"):
        raise InputError(f"The goal is 'min' or 'max', not {goal!r}.")
    if not isinstance(patience, Integral) or patience < 1:
        raise InputError(f"Patience counts evaluations and must be 1 or more, not {patience!r}.")
    with claim(out, overwrite) as folder:
        read = read_log(log, metric=metric, by=by, step=step)
        notes = list(read.notes)
        curves, tables = [], []
        with stage("Reading the curves", len(read.series)) as advance:
            for series in read.series:
                axis = _axis(read, series, goal, notes)
                verdict = judge(series.steps, axis(series.values), series.rates)
                curves.append(_describe(series, verdict, axis, patience))
                tables.append(_table(series, verdict, axis))
                advance(1)
        name = read.columns.metric
        labels = (name, *(series.name for series in read.series))
        if higher_is_better(name) is not None and not any(map(is_held_out, labels)):
            notes.append(f"{name!r} may be a training metric. Overfitting shows on held-out data.")
        source = os.fspath(log) if isinstance(log, str | os.PathLike) else None
        settings = {"metric": metric, "by": by, "step": step, "goal": goal, "patience": patience}
        findings = {
            "metric": name,
            "step_name": read.columns.step,
            "by": read.by,
            "curves": curves,
            "notes": list(dict.fromkeys(notes)),
        }
        table = pd.concat(tables, ignore_index=True)
        run = new_run(
            "curve",
            settings={"log": source, **settings},
            seed=None,
            findings=findings,
            tables={"curve": table},
        )
        return publish(run, folder)


def _axis(log: Log, series: Series, goal: str | None, notes: list[str]) -> _Axis:
    # A long log has one column of values, and the metric's name in the curve's.
    named = (higher_is_better(name) for name in (log.columns.metric, series.name))
    higher = goal == "max" if goal else next((says for says in named if says is not None), None)
    if higher is None:
        higher = sum(_starts_low(other.values) for other in log.series) > 0
        notes.append(
            f"The name {log.columns.metric!r} does not say which way is better. From how it "
            f"starts, {'higher' if higher else 'lower'} was taken to be; --goal sets this."
        )
    if not higher:
        return _Axis(0, 1)
    # The size of a turn is judged beside the error that is left, so a score needs its ceiling.
    top = series.values.max(initial=0)
    return _Axis(1 if top <= 1 else 100 if top <= 100 else 0, -1)


def _starts_low(values: Array) -> int:
    """Training improves at first, whatever it does later."""
    early = values[1 : max(4, len(values) // 10)]
    return int(np.sign(np.median(early) - values[0])) if len(early) else 0


def _describe(series: Series, verdict: Verdict, axis: _Axis, patience: int) -> dict[str, object]:
    smooth = verdict.smooth

    def point(index: int | None) -> dict[str, float] | None:
        if index is None:
            return None
        return {"step": _step(series.steps[index]), "value": float(axis(smooth[index]))}

    def stop(wait: int) -> dict[str, object]:
        kept, stopped = stop_early(axis(series.values), wait)
        return {
            "patience": wait,
            "stops_at": None if stopped is None else _step(series.steps[stopped]),
            "keeps": point(kept),
            # Both values are smoothed: the best raw one is best partly by luck.
            "cost": float(smooth[kept] - smooth.min()),
        }

    first, second = verdict.first_minimum, verdict.second_minimum
    gain = clear = None
    if first is not None and second is not None:
        gain = float(smooth[first] - smooth[second])
        clear = abs(gain) > verdict.doubt(first, second)
    stops = [stop(wait) for wait in sorted({*_USUAL_PATIENCES, patience})] if len(smooth) else []
    seeds = (judge(seed.steps, axis(seed.values), seed.rates).shape for seed in series.seeds)
    jumps = rate_steps(series.rates)
    return {
        "name": series.name,
        "shape": verdict.shape,
        "reason": verdict.reason,
        "first_minimum": point(first),
        "peak": point(verdict.peak),
        "second_minimum": point(second),
        "second_descent_pays": None if gain is None else gain > 0,
        "second_descent_gain": gain,
        "gain_is_clear": clear,
        "best": point(int(smooth.argmin()) if len(smooth) else None),
        "last": point(len(smooth) - 1 if len(smooth) else None),
        "goal": "min" if axis.sign > 0 else "max",
        "n_points": len(smooth),
        "diverged": series.diverged_at is not None,
        "diverged_at": None if series.diverged_at is None else _step(series.diverged_at),
        "learning_rate_steps": [_step(series.steps[jump]) for jump in jumps],
        "annealed": _annealed(series.rates, verdict),
        "seed_shapes": Counter(seeds),
        "early_stop": next((entry for entry in stops if entry["patience"] == patience), None),
        "early_stops": stops,
    }


def _annealed(rates: Array | None, verdict: Verdict) -> bool | None:
    """Did the learning rate halve, or more, during the second descent?"""
    if rates is None or verdict.second_minimum is None:
        return None
    return bool(rates[verdict.second_minimum] <= rates[verdict.peak] / 2)


def _table(series: Series, verdict: Verdict, axis: _Axis) -> pd.DataFrame:
    low, high = np.sort([axis(verdict.low), axis(verdict.high)], axis=0)
    columns = {
        "step": series.steps,
        "value": series.values,
        "smooth": axis(verdict.smooth),
        "low": low,
        "high": high,
        "train": np.nan if series.train is None else series.train,
        "learning_rate": np.nan if series.rates is None else series.rates,
    }
    return pd.DataFrame({"name": series.name, **columns})


def _step(step: float) -> float:
    return int(step) if float(step).is_integer() else float(step)
