"""The papers' claims. Each describes its own figure as data, and this draws any of them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from featrace.reporting.bundle import save_buttons
from featrace.reporting.figures import COLOURS, embed, legend_below, literal, panel
from featrace.runs.record import Run

_FORMATS = {"line": "-", "dashed": "--", "points": "o", "linked": "o-"}


def context(run: Run) -> dict[str, Any]:
    return {
        "script": save_buttons(),
        "figures": {
            claim["name"]: [embed(axes) for axes in claim_plots(run, claim)]
            for claim in run["claims"]
        },
    }


def claim_plots(run: Run, claim: Mapping[str, Any]) -> list[Axes]:
    points = run.tables["figures"]
    points = points[points["claim"] == claim["name"]]
    return [
        _plot(layout, points[points["panel"] == number])
        for number, layout in enumerate(claim["panels"])
    ]


def _plot(layout: Mapping[str, Any], points: pd.DataFrame) -> Axes:
    axes = panel(layout["xlabel"], layout["ylabel"], layout["title"], height=3.7)
    axes.set(xscale=layout["xscale"], yscale=layout["yscale"])
    if layout["heatmap"] is not None:
        _heatmap(axes, points[points["series"] < 0], layout["heatmap"])
    names, count = layout["categories"], len(layout["series"])
    for number, series in enumerate(layout["series"]):
        rows = points[points["series"] == number]
        colour = number if series["colour"] is None else series["colour"]
        dodge = 0.4 * ((number + 0.5) / count - 0.5) if names and series["style"] == "points" else 0
        axes.errorbar(
            rows["x"] + dodge,
            rows["y"],
            rows["spread"].fillna(0).abs() if rows["spread"].notna().any() else None,
            fmt=_FORMATS[series["style"]],
            color=COLOURS[colour % len(COLOURS)],
            markersize=3.5,
            elinewidth=0.9,
            label=literal(series["label"], 36) or None,
        )
    if names:
        slant: dict[str, Any] = {"rotation": 25, "ha": "right"} if sum(map(len, names)) > 50 else {}
        axes.set_xticks(range(len(names)), [literal(name, 28) for name in names], **slant)
        axes.set_xlim(-0.5, len(names) - 0.5)
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            _readable_log_ticks(axis)
    legend_below(axes)
    return axes


def _readable_log_ticks(axis: Axis) -> None:
    """Over a short range Matplotlib labels minor ticks too, and they run into each other."""
    axis.set_minor_locator(NullLocator())
    low, high = sorted(axis.get_view_interval())
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 8 * low else MaxNLocator(5))
        axis.set_major_formatter("{x:g}")


def _heatmap(axes: Axes, tiles: pd.DataFrame, label: str) -> None:
    grid = tiles.pivot(index="y", columns="x", values="z")
    # Pale, so that lines in the palette's colours can be read on top of it.
    filled = axes.contourf(grid.columns, grid.index, grid, levels=14, cmap="bone_r", alpha=0.75)
    axes.figure.colorbar(filled, ax=axes, label=literal(label))
    axes.grid(visible=False)
