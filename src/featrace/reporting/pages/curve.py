"""The figures of `featrace curve`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrace.reporting.bundle import save_buttons
from featrace.reporting.figures import COLOURS, GREY, embed, legend_below, panel
from featrace.reporting.names import name_the_lines, set_title
from featrace.runs.record import Run

_MOST_PANELS = 24
_MOST_OVERLAID = 12
_MOST_POINTS = 3000
# Up to this many points, a linear axis shows the early ones well enough.
_LINEAR_POINTS = 60
_TURNS = (("first_minimum", "v"), ("peak", "^"), ("second_minimum", "v"))


def context(run: Run) -> dict[str, Any]:
    rows = {name: _thinned(part) for name, part in run.tables["curve"].groupby("name", sort=False)}
    drawn = [curve for curve in run["curves"] if curve["name"] in rows]
    panels = [(c, embed(_one_curve(run, c, rows[c["name"]]))) for c in drawn[:_MOST_PANELS]]
    overlaid = 1 < len(rows) <= _MOST_OVERLAID
    return {
        "script": save_buttons(),
        "panels": panels,
        "overview": embed(_overview(run, rows)) if overlaid else None,
    }


def _thinned(rows: pd.DataFrame) -> pd.DataFrame:
    """Every early point, and fewer of the later ones."""
    if len(rows) <= _MOST_POINTS:
        return rows
    return rows.iloc[np.unique(np.geomspace(1, len(rows), _MOST_POINTS).round().astype(int)) - 1]


def _overview(run: Run, curves: dict[str, pd.DataFrame]) -> Axes:
    axes = panel(run["step_name"], run["metric"], ", ".join(run["by"]), height=3.9)
    for index, rows in enumerate(curves.values()):
        style = "-" if index < len(COLOURS) else "--"
        axes.plot(rows["step"], rows["smooth"], style, linewidth=1.4)
    _frame(axes, pd.concat(curves.values()), max(map(len, curves.values())))
    name_the_lines(axes, list(curves), most_columns=3)
    return axes


def _one_curve(run: Run, curve: dict[str, Any], rows: pd.DataFrame) -> Axes:
    axes = panel(run["step_name"], run["metric"], height=3.6)
    set_title(axes, f"{curve['name']}: {curve['shape']}")
    steps = rows["step"]
    marker = "." if len(rows) <= _LINEAR_POINTS else ""
    axes.plot(steps, rows["value"], color="#B8BEC7", linewidth=0.7, marker=marker, label="logged")
    axes.fill_between(steps, rows["low"], rows["high"], color=COLOURS[0], alpha=0.2, linewidth=0)
    axes.plot(steps, rows["smooth"], color=COLOURS[0], label="smoothed")
    _frame(axes, rows, len(rows))
    if rows["train"].between(*axes.get_ylim()).any():
        axes.plot(steps, rows["train"], "--", color=COLOURS[2], linewidth=1, label="training")
    for key, symbol in _TURNS:
        if point := curve[key]:
            label = "turning point" if key == "first_minimum" else None
            symbol = symbol if curve["goal"] == "min" else {"v": "^", "^": "v"}[symbol]
            axes.plot(*point.values(), symbol, color=COLOURS[1], clip_on=False, label=label)
    if curve["early_stop"]["stops_at"] is not None:
        kept = curve["early_stop"]["keeps"].values()
        axes.plot(*kept, "o", color="black", fillstyle="none", ms=9, label="early stop keeps")
    for index, step in enumerate(curve["learning_rate_steps"][:30]):
        label = None if index else "learning-rate step"
        axes.axvline(step, color=GREY, linestyle=":", linewidth=1, label=label)
    if curve["diverged"]:
        axes.axvline(curve["diverged_at"], color=COLOURS[3], linewidth=1.4, label="diverged")
    legend_below(axes, 3)
    return axes


def _frame(axes: Axes, rows: pd.DataFrame, points: int) -> None:
    """A logarithmic clock for a long run, and no room wasted on a huge first loss or a blow-up."""
    first = rows["step"].min()
    if points > _LINEAR_POINTS and first > 0:
        axes.set_xscale("log")
    elif points > _LINEAR_POINTS and first == 0:
        axes.set_xscale("symlog", linthresh=rows["step"][rows["step"] > 0].min(), linscale=0.3)
        axes.set_xlim(left=0)
    low, high = rows["smooth"].quantile([0.03, 0.97])
    reach = 3 * (high - low) or np.inf
    low, high = max(rows["value"].min(), low - reach), min(rows["value"].max(), high + reach)
    margin = 0.06 * (high - low) or 0.05 * abs(high) or 1
    axes.set_ylim(low - margin, high + margin)
