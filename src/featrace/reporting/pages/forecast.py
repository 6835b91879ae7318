"""The page of `forecast`."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from featrace.reporting.bundle import save_buttons
from featrace.reporting.figures import COLOURS, embed, legend_below, panel
from featrace.reporting.race import race_plot
from featrace.reporting.surfaces import error_map, log_steps
from featrace.runs.record import Run

_RISK = "leave-one-out squared error"


def context(run: Run) -> dict[str, Any]:
    figures = {
        "curve": _curve(run),
        "race": race_plot(run.race, title="The race", ylabel="fraction learned"),
    }
    log_steps(figures["race"], run.race["step"])
    grid = run.tables["decay_map"].pivot(index="weight_decay", columns="step", values="risk")
    if len(grid.columns) > 1:
        figures["decay_map"] = error_map(grid, "step", "weight decay", "error", "Decay and time")
    if run["accuracy"] is not None:
        figures["accuracy"] = _accuracy(run.tables["curve"])
    if len(run["remedies"]) > 1:
        figures["remedies"] = _remedies(run.tables["remedies"])
    return {
        "script": save_buttons(),
        "figures": {name: embed(axes) for name, axes in figures.items()},
    }


def _curve(run: Run) -> Axes:
    axes, curve = panel("step", _RISK, "The forecast", 3.7), run.tables["curve"]
    axes.plot(curve["step"], curve["risk"], label="forecast")
    band = curve["step"], curve["risk_low"], curve["risk_high"]
    axes.fill_between(*band, alpha=0.18, linewidth=0, label="95% band")
    axes.plot(run["best_step"], run["best_risk"], "o", color=COLOURS[1], label="best step")
    _finish(axes, curve, 3)
    return axes


def _accuracy(curve: pd.DataFrame) -> Axes:
    axes = panel("step", "leave-one-out accuracy", "Accuracy", 3.7)
    trained = curve[curve["step"] > 0]
    axes.plot(trained["step"], trained["accuracy"])
    log_steps(axes, trained["step"])
    return axes


def _remedies(table: pd.DataFrame) -> Axes:
    axes = panel("step", _RISK, "Other ways to train", 3.7)
    for name, curve in table.groupby("remedy", sort=False):
        axes.plot(curve["step"], curve["risk"], label="as asked" if name == "none" else name)
    _finish(axes, table, 2)
    return axes


def _finish(axes: Axes, curve: pd.DataFrame, legend_columns: int) -> None:
    log_steps(axes, curve["step"])
    risk = curve["risk"]
    if risk.max() > 5 * risk.iloc[0]:
        axes.set(yscale="log", ylim=(0.7 * risk.min(), 1.5 * risk.max()))
    legend_below(axes, legend_columns)
