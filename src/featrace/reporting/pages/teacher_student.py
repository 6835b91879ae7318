"""The page of `simulate teacher-student`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrace.reporting.figures import GREY, embed, legend_below, panel
from featrace.reporting.race import race_plot
from featrace.reporting.surfaces import error_map, log_steps
from featrace.runs.record import Run

_TIME_NAMES = {"flow": "time", "gd": "step", "ridge": "1 / penalty", "slides": "time"}
_ERROR = "test error"
_FEW_TIMES, _MOST_POINTS = 15, 25


def context(run: Run) -> dict[str, Any]:
    tables, time = run.tables, _TIME_NAMES[run["settings"]["method"]]
    figures = {
        "curve": _curve(run, time),
        "race": race_plot(run.race, title="The race", xlabel=time, ylabel="fraction learned"),
    }
    if "classification_error" in tables["curve"]:
        figures["classification"] = _classification(run, time)
    for name, column, title in (
        ("alone", "arm", "Fast, slow and both"),
        ("methods", "method", "Exact and approximate"),
        ("penalty", "arm", "The penalty on Q"),
    ):
        if name in tables:
            figures[name] = _arms(tables[name], column, title)
    if "kappa" in tables:
        figures["kappa"] = _plane(tables["kappa"])
    if "decay_map" in tables:
        decay = tables["decay_map"].pivot(index="weight_decay", columns="t", values="test_error")
        alpha = tables["alpha_map"].pivot(index="alpha", columns="t", values="test_error")
        figures["decay_map"] = error_map(decay, "time", "weight decay", _ERROR, "Decay and time")
        figures["alpha_map"] = error_map(alpha, "time", "n / d", _ERROR, "Samples and time")
        figures["alpha"] = _sample_wise(alpha)
    return {"figures": {name: embed(axes) for name, axes in figures.items()}}


def _curve(run: Run, time: str) -> Axes:
    axes, curve = panel(time, "error", "The learning curve", 3.7), run.tables["curve"]
    curve = curve.sort_values("t")
    marker = "o" if len(curve) < _FEW_TIMES else ""
    axes.plot(curve["t"], curve["test_error"], marker=marker, label=_ERROR)
    axes.plot(
        curve["t"], curve["train_loss"], "--", marker=marker, color=GREY, label="training loss"
    )
    _simulated(axes, run, "test_error")
    if "full_batch_error" in curve:
        axes.plot(curve["t"], curve["full_batch_error"], ":", label="with the full batch")
    log_steps(axes, curve["t"])
    legend_below(axes, 3)
    return axes


def _classification(run: Run, time: str) -> Axes:
    axes = panel(time, "share of wrong signs", "The classification error", 3.7)
    curve = run.tables["curve"].sort_values("t")
    marker = "o" if len(curve) < _FEW_TIMES else ""
    axes.plot(curve["t"], curve["classification_error"], marker=marker, label="exact")
    _simulated(axes, run, "classification_error")
    log_steps(axes, curve["t"])
    legend_below(axes, 3)
    return axes


def _simulated(axes: Axes, run: Run, column: str) -> None:
    if "simulated" in run.tables:
        drawn = run.tables["simulated"]
        drawn = drawn.iloc[:: len(drawn) // _MOST_POINTS + 1]
        spread = 2 * drawn[f"{column}_se"].fillna(0)
        axes.errorbar(drawn["t"], drawn[column], spread, fmt=".", lw=1, label="simulated")


def _arms(table: pd.DataFrame, column: str, title: str) -> Axes:
    axes = panel("time", _ERROR, title)
    for name, rows in table.groupby(column, sort=False):
        axes.plot(rows["t"], rows["test_error"], "--" if name == "both" else "-", label=name)
    axes.set_xscale("log")
    if table["test_error"].max() > 3:
        axes.set_yscale("log")
    legend_below(axes, 3)
    return axes


def _plane(table: pd.DataFrame) -> Axes:
    axes = panel("R", "Q", "The R-Q plane", 3.7)
    overlap = np.linspace(0, 1.05, 40)
    norm = np.linspace(0, 1.05 * np.clip(table["Q"].max(), 1, 4), 40)
    error = (1 + norm[:, None] - 2 * overlap) / 2
    lines = axes.contour(overlap, norm, error, np.arange(8) / 10, colors=GREY, linewidths=0.5)
    axes.clabel(lines, fontsize=7)
    for kappa, rows in table.groupby("kappa"):
        axes.plot(rows["R"], rows["Q"], label=f"kappa {kappa:g}")
    axes.set_ylim(0, norm[-1])
    axes.grid(False)
    legend_below(axes, 3)
    return axes


def _sample_wise(grid: pd.DataFrame) -> Axes:
    axes = panel("n / d", _ERROR, "Sample-wise double descent")
    for position in (0.3, 0.55, 1):
        time = grid.columns[round(position * (len(grid.columns) - 1))]
        axes.plot(grid.index, grid[time], label=f"t = {time:.2g}")
    axes.plot(grid.index, grid.min(axis=1), "--", color=GREY, label="best stop")
    axes.set(xscale="log", ylim=(0, min(1.05 * grid.max(axis=None), 2)))
    legend_below(axes)
    return axes
