"""The page of `simulate teacher-student`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from featrace.reporting.bundle import save_buttons
from featrace.reporting.figures import (
    COLOURS,
    GREY,
    INK,
    embed,
    legend_below,
    panel,
    stagger_widths,
)
from featrace.reporting.race import race_plot
from featrace.reporting.surfaces import error_map, log_steps
from featrace.runs.record import Run

_TIME_NAMES = {"gd": "training step", "ridge": "1 / penalty"}
_TIME, _SAMPLES = "training time", "samples per dimension"
_ERROR = "test error"
_FEW_TIMES, _MOST_POINTS = 15, 25
_TURNS = {"first_minimum": "first minimum", "peak": "peak", "second_minimum": "second minimum"}
# Throughout the page, ink is this model's test error and the palette's first colours are its
# blocks. A variant of the model is dashed or dotted.
_VARIANT = "#AA3377"
_LINES = {
    "ridge": ("ridge regression", _VARIANT, "--"),
    "slides": ("the authors' closed form", _VARIANT, ":"),
    "flow": ("gradient flow", INK, "-"),
    "no penalty": ("no penalty", INK, "-"),
    "penalty on Q": ("penalty on Q", _VARIANT, "--"),
    "both": ("both", INK, "-"),
}


def context(run: Run) -> dict[str, Any]:
    tables, time = run.tables, _TIME_NAMES.get(run["settings"]["method"], _TIME)
    figures = {
        "curve": _curve(run, time),
        "race": race_plot(run.race, title="The race", xlabel=time, ylabel="fraction learned"),
    }
    stagger_widths(figures["race"].lines)
    if "classification_error" in tables["curve"]:
        figures["classification"] = _classification(run, time)
    for name, column, title in (
        ("alone", "arm", "Fast, slow and both"),
        ("methods", "method", "Exact and approximate"),
        ("penalty", "arm", "The penalty on Q"),
    ):
        if name in tables:
            figures[name] = _arms(tables[name], column, title, len(run["blocks"]))
    if "kappa" in tables:
        figures["kappa"] = _plane(tables["kappa"])
    if "decay_map" in tables:
        decay = tables["decay_map"].pivot(index="weight_decay", columns="t", values="test_error")
        alpha = tables["alpha_map"].pivot(index="alpha", columns="t", values="test_error")
        figures["decay_map"] = error_map(decay, _TIME, "weight decay", _ERROR, "Decay and time")
        figures["alpha_map"] = error_map(alpha, _TIME, _SAMPLES, _ERROR, "Samples and time")
        figures["alpha"] = _sample_wise(alpha)
    return {
        "script": save_buttons(),
        "figures": {name: embed(axes) for name, axes in figures.items()},
    }


def _curve(run: Run, time: str) -> Axes:
    axes, curve = panel(time, "error", "The learning curve", 3.7), run.tables["curve"]
    axes.figure.set_size_inches(7.2, 3.9)  # type: ignore[union-attr]
    curve = curve.sort_values("t")
    marker = "o" if len(curve) < _FEW_TIMES else ""
    axes.plot(curve["t"], curve["test_error"], marker=marker, color=INK, lw=2.4, label=_ERROR)
    axes.plot(
        curve["t"], curve["train_loss"], "--", marker=marker, color=GREY, label="training loss"
    )
    _simulated(axes, run, "test_error")
    if "full_batch_error" in curve:
        axes.plot(
            curve["t"], curve["full_batch_error"], ":", color=_VARIANT, label="with the full batch"
        )
    _mark_turns(axes, run)
    log_steps(axes, curve["t"])
    legend_below(axes, 3)
    return axes


def _mark_turns(axes: Axes, run: Run) -> None:
    for key, words in _TURNS.items():
        if turn := run[key]:
            place, above = (turn["step"], turn["value"]), key != "first_minimum"
            axes.plot(*place, "o", color=INK)
            axes.annotate(
                words if run["peak"] else "minimum",
                place,
                (0, 9 if above else -16),
                textcoords="offset points",
                ha="center",
            )


def _shades(count: int) -> Any:
    """From light to dark, for lines that differ in one number."""
    return colormaps["RdPu"](np.linspace(0.3, 1, count))


def _classification(run: Run, time: str) -> Axes:
    axes = panel(time, "share of wrong signs", "The classification error", 3.7)
    curve = run.tables["curve"].sort_values("t")
    marker = "o" if len(curve) < _FEW_TIMES else ""
    axes.plot(curve["t"], curve["classification_error"], marker=marker, color=INK, label="exact")
    _simulated(axes, run, "classification_error")
    log_steps(axes, curve["t"])
    legend_below(axes, 3)
    return axes


def _simulated(axes: Axes, run: Run, column: str) -> None:
    if "simulated" in run.tables:
        drawn = run.tables["simulated"]
        drawn = drawn.iloc[:: len(drawn) // _MOST_POINTS + 1]
        spread = 2 * drawn[f"{column}_se"].fillna(0)
        axes.errorbar(
            drawn["t"], drawn[column], spread, fmt=".", color=_VARIANT, lw=1, label="simulated"
        )


def _arms(table: pd.DataFrame, column: str, title: str, blocks: int) -> Axes:
    axes = panel(_TIME, _ERROR, title)
    alone = {"fast alone": COLOURS[0], "slow alone": COLOURS[(blocks - 1) % len(COLOURS)]}
    for name, rows in table.groupby(column, sort=False):
        label, colour, line = _LINES.get(name) or (name, alone[name], "-")
        width = 3.5 if name in alone else 1.8
        axes.plot(rows["t"], rows["test_error"], line, color=colour, lw=width, label=label)
    axes.set_xscale("log")
    if table["test_error"].max() > 3:
        axes.set_yscale("log")
    legend_below(axes, 2 if column == "method" else 3)
    return axes


def _plane(table: pd.DataFrame) -> Axes:
    axes = panel(
        "overlap with the teacher, R", "squared size of the student, Q", "The R-Q plane", 3.7
    )
    overlap = np.linspace(0, 1.05, 40)
    norm = np.linspace(0, 1.05 * np.clip(table["Q"].max(), 1, 4), 40)
    error = (1 + norm[:, None] - 2 * overlap) / 2
    lines = axes.contour(overlap, norm, error, np.arange(8) / 10, colors=GREY, linewidths=0.5)
    axes.clabel(lines, fontsize=7)
    paths = table.groupby("kappa")
    for (kappa, rows), shade in zip(paths, _shades(len(paths)), strict=True):
        axes.plot(rows["R"], rows["Q"], color=shade, label=f"scales {kappa:g} : 1")
    axes.set_ylim(0, norm[-1])
    axes.grid(False)
    legend_below(axes, 3)
    return axes


def _sample_wise(grid: pd.DataFrame) -> Axes:
    axes = panel(_SAMPLES, _ERROR, "Sample-wise double descent")
    for position, shade in zip((0.3, 0.55, 1), _shades(3), strict=True):
        time = grid.columns[round(position * (len(grid.columns) - 1))]
        axes.plot(grid.index, grid[time], color=shade, label=f"at time {time:.2g}")
    axes.plot(grid.index, grid.min(axis=1), "--", color=INK, label="at the best time")
    axes.set(xscale="log", ylim=(0, min(1.05 * grid.max(axis=None), 2)))
    legend_below(axes)
    return axes
