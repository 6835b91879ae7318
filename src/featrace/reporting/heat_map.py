"""A metric over two settings, with a boundary drawn over it."""

import numpy as np
import pandas as pd
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import QuadMesh

from featrace.reporting.figures import literal

_MOST_TICKS = 7


def draw_heat_map(axes: Axes, grid: pd.DataFrame, limits: tuple[float, float]) -> QuadMesh:
    """One square for each entry of `grid` (index: y, columns: x), however its values are spaced."""
    rows, columns = grid.shape
    mesh = axes.pcolormesh(
        np.arange(columns + 1) - 0.5,
        np.arange(rows + 1) - 0.5,
        grid.to_numpy(float),
        cmap="viridis",
        vmin=limits[0],
        vmax=limits[1],
        rasterized=True,
    )
    _label(axes.xaxis, grid.columns)
    _label(axes.yaxis, grid.index)
    axes.grid(False)
    axes.set_facecolor("#E5E7EB")  # shows through where no cell finished
    return mesh


def draw_boundary(axes: Axes, grid: pd.DataFrame, level: float, style: str = "solid") -> bool:
    """The line where `grid` crosses `level`, over a heat map of the same shape, if it does."""
    values = np.ma.masked_invalid(grid.to_numpy(float))
    if not values.count() or not values.min() < level < values.max():
        return False
    line = axes.contour(values, levels=[level], colors="white", linewidths=1.8, linestyles=style)
    # A dark edge keeps the line visible on both ends of the colour scale.
    line.set_path_effects([patheffects.withStroke(linewidth=3.4, foreground="black")])
    return True


def _label(axis: Axis, values: pd.Index) -> None:
    ticks = np.arange(0, len(values), -(-len(values) // _MOST_TICKS))
    shown = values[ticks]
    labels = [literal(value, 16) for value in shown]
    if values.dtype.kind == "f":
        short = [f"{value:.3g}" for value in shown]
        if len(set(short)) == len(short):
            labels = short
    axis.set_ticks(ticks, labels)
    if axis.axes.xaxis is axis and sum(map(len, labels)) > 36:
        axis.set_tick_params(labelrotation=35)
