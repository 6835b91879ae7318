"""`featrace sweep`: a grid times seeds over any job, redoing nothing that is finished."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from featrace.errors import InputError, nearest_names
from featrace.jobs.publish import publish
from featrace.jobs.sweep.cells import Outcome
from featrace.jobs.sweep.engine import Execution, run_cells
from featrace.jobs.sweep.grid import Point, expand
from featrace.jobs.sweep.journal import open_work
from featrace.jobs.sweep.spec import Boundary, Spec, read_spec
from featrace.jobs.sweep.tables import axis_columns, means_table, numeric_metrics, results_tables
from featrace.runs.folder import PathLike, claim
from featrace.runs.record import Run, new_run

# What a command's sweep shows first, unless the spec has `metrics`.
_HEADLINES = {
    "audit": ("validation_accuracy",),
    "forecast": ("best_risk", "best_step"),
    "simulate multiview": ("test_error", "minor_view_error", "minor_views_learned", "steps"),
    "simulate teacher-student": ("test_error.min", "test_error.last"),
}
# Where a rare view has an even chance of being learned.
_BOUNDARIES = {"simulate multiview": Boundary("forecast.minor_chance", 0.5)}
_SHOWN_METRICS = 6
_SHOWN_MEANS = 12
_SHOWN_FAILURES = 5


def sweep(
    spec: PathLike | Mapping[str, Any],
    *,
    workers: int | None = None,
    scheduler: Any = None,
    seed: int = 0,
    fresh: bool = False,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Run:
    """Run a job over a grid of settings. The run's tables are `results`, `means` and `series`.

    Args:
        spec: A TOML file, or a mapping with the same keys, whose `job` may be a function.
        workers: The number of processes that run cells. With 0 they run in this one.
        scheduler: A Dask address, cluster or Client to run them on instead.
        seed: The first seed, from which `seeds = N` counts.
        fresh: Run again the cells that are already finished in `out`.
        out: The folder to save the run and its report in.
        overwrite: Replace the run in `out`.
    """
    plan = read_spec(spec, seed)
    execution = Execution(workers, scheduler, plan.threads, plan.batch)
    points, repeats = expand(plan)
    with claim(out, overwrite or (not fresh and _sweeps_same_job(out, plan))) as folder:
        work, earlier = open_work(folder, fresh)
        outcomes = run_cells([point.cell for point in points], earlier, work, execution)
        reused = [earlier[key] for key in outcomes if key in earlier]
        notes = _reuse_notes(plan, reused, len(earlier))
        if repeats:
            notes.append(
                f"The spec repeats {repeats:,} of its cells. Each is run and counted once."
            )
        run = _record(plan, points, outcomes, len(reused), notes)
        return publish(run, folder, csv=("results", "means"))


def _sweeps_same_job(out: PathLike | None, plan: Spec) -> bool:
    """Going on with a sweep loses nothing, since its folder keeps every finished cell."""
    with suppress(InputError):
        if out is not None:
            run = Run.load(Path(out).expanduser())
            return run.kind == "sweep" and run["settings"]["job"] == plan.job.name
    return False


def _reuse_notes(plan: Spec, reused: Sequence[Outcome], n_earlier: int) -> list[str]:
    notes = []
    code = plan.job.fingerprint()
    if stale := sum(outcome.code != code for outcome in reused):
        notes.append(
            f"The job's code has changed since {stale:,} of the reused cells ran. "
            "If that changes results, pass --fresh --overwrite to run them again."
        )
    if n_earlier > len(reused):
        notes.append(
            f"This spec leaves out {n_earlier - len(reused):,} of the folder's finished cells. "
            "They are kept, and return with a spec that names them."
        )
    return notes


def _record(
    plan: Spec,
    points: Sequence[Point],
    outcomes: Mapping[str, Outcome],
    reused: int,
    notes: list[str],
) -> Run:
    axes = axis_columns(list(plan.grid))
    results, series = results_tables(points, outcomes)
    metrics = _shown_metrics(plan, results, axes, notes)
    means = means_table(results, axes)
    failures = results["failure"].dropna().value_counts()
    findings = {
        "cells": len(points),
        "done": len(points) - failures.sum(),
        "failed": failures.sum(),
        "reused": reused,
        "axes": axes,
        "metrics": metrics,
        "boundary": _boundary(plan, results, axes, notes),
        "first_means": means[means["metric"].isin(metrics[:1])]
        .head(_SHOWN_MEANS)
        .to_dict("records"),
        "failures": [
            {"failure": text, "cells": count}
            for text, count in failures.head(_SHOWN_FAILURES).items()
        ],
        "notes": notes,
    }
    settings = {"job": plan.job.name} | {
        name: getattr(plan, name) for name in ("settings", "grid", "seeds", "threads")
    }
    return new_run(
        "sweep",
        settings=settings,
        seed=plan.seeds[0] if plan.seeds else None,
        findings=findings,
        tables={"results": results, "means": means, "series": series},
    )


def _boundary(
    plan: Spec, results: pd.DataFrame, axes: Sequence[str], notes: list[str]
) -> dict[str, Any] | None:
    """The line to draw over the heat maps, and the settings that its forecast leaves out."""
    boundary = plan.boundary or _BOUNDARIES.get(plan.job.name)
    available = numeric_metrics(results, axes)
    if boundary is None or boundary.metric not in available:
        if plan.boundary and available:
            name = plan.boundary.metric
            notes.append(f"No cell gave a number called {name!r}. {nearest_names(name, available)}")
        return None
    is_forecast = plan.boundary is None
    names = results.filter(like="forecast.left_out.").to_numpy().ravel() if is_forecast else ()
    left_out = sorted({name for name in names if isinstance(name, str)})
    return {**vars(boundary), "is_forecast": is_forecast, "left_out": left_out}


def _shown_metrics(
    plan: Spec, results: pd.DataFrame, axes: Sequence[str], notes: list[str]
) -> list[str]:
    """Those asked for, where `view_error` stands for all of `view_error.*`; or else a few."""
    available = numeric_metrics(results, axes)
    chosen: list[str] = []
    for name in plan.metrics:
        matches = [metric for metric in available if f"{metric}.".startswith(f"{name}.")]
        if available and not matches:
            notes.append(f"No cell gave a number called {name!r}. {nearest_names(name, available)}")
        chosen += [metric for metric in matches if metric not in chosen]
    if not chosen:
        varying = [metric for metric in available if results[metric].nunique() > 1]
        outermost_first = sorted(varying or available, key=lambda metric: metric.count("."))
        headlines = [name for name in _HEADLINES.get(plan.job.name, ()) if name in available]
        chosen = headlines or outermost_first[:_SHOWN_METRICS]
        if len(available) > len(chosen):
            notes.append(
                f"The report shows {len(chosen)} of {len(available)} metrics; the tables hold "
                "all. Choose with `metrics` in the spec."
            )
    done = results[results["status"] == "done"]
    for metric in chosen:
        if missing := done[metric].isna().sum():
            notes.append(
                f"{metric} is missing or not finite in {missing:,} of the finished cells, "
                "which its means leave out."
            )
    return chosen
