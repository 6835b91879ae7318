"""The race plot, which every kind of run shares."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes

from featrace.reporting.figures import COLOURS, panel
from featrace.reporting.names import name_the_lines, set_title


def race_plot(
    race: pd.DataFrame,
    *,
    title: str = "",
    xlabel: str = "step",
    ylabel: str = "strength",
    order: Sequence[str] | None = None,
    dashed: Sequence[str] = (),
    log_steps: bool = True,
) -> Axes:
    """One line for each feature in `race`: the mean over seeds, with their range as a band.

    Pass one arm's rows. `order` fixes the colours across panels; `dashed` lists kinds of feature.
    """
    axes = panel(xlabel, ylabel, height=3.7)
    set_title(axes, title)
    drawn = []
    for index, feature in enumerate(order or race["feature"].unique()):
        rows = race[race["feature"] == feature]
        if rows.empty:
            continue
        curve = rows.groupby("step")["strength"].agg(["mean", "min", "max"])
        colour = COLOURS[index % len(COLOURS)]
        style = "--" if rows["kind"].iloc[0] in dashed else "-"
        marker = "o" if len(curve) == 1 else ""
        drawn.append(str(feature))
        axes.plot(curve.index, curve["mean"], style, marker=marker, color=colour)
        if (curve["min"] < curve["max"]).any():
            axes.fill_between(
                curve.index, curve["min"], curve["max"], color=colour, alpha=0.15, linewidth=0
            )
    positive = race["step"][race["step"] > 0]
    if log_steps and len(positive):
        if (race["step"] <= 0).any():
            axes.set_xscale("symlog", linthresh=positive.min(), linscale=0.4)
            axes.set_xlim(left=0)
        else:
            axes.set_xscale("log")
    name_the_lines(axes, drawn)
    return axes
