"""Plots of error over time that the teacher-student and forecast pages share."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from featrace.reporting.figures import panel


def error_map(grid: pd.DataFrame, xlabel: str, ylabel: str, label: str, title: str) -> Axes:
    """Filled contours of `grid` (index: y, columns: x) on log axes."""
    axes = panel(xlabel, ylabel, title)
    values = grid.to_numpy()
    # A peak at the interpolation threshold would flatten every other contour.
    ceiling = min(values.max(), 1.5 * values[:, 0].max())
    levels = MaxNLocator(16).tick_values(values.min(), max(ceiling, values.min() * 1.001 + 1e-300))
    axes.set(xscale="log", yscale="log")
    filled = axes.contourf(
        grid.columns.to_numpy(float),
        grid.index.to_numpy(float),
        values,
        levels=levels,
        cmap="viridis",
        extend="max" if values.max() > levels[-1] else "neither",
    )
    axes.figure.colorbar(filled, label=label)
    axes.grid(False)
    return axes


def log_steps(axes: Axes, steps: pd.Series) -> None:
    """A log axis that keeps step 0."""
    positive = steps[steps > 0]
    if len(positive) == len(steps):
        axes.set_xscale("log")
    elif len(positive):
        axes.set_xscale("symlog", linthresh=positive.min(), linscale=0.8)
        axes.set_xlim(left=0)
        decades = np.arange(np.ceil(np.log10(positive.min())), np.log10(positive.max()) + 0.01)
        axes.set_xticks([0, *10 ** decades[:: len(decades) // 9 + 1]])
