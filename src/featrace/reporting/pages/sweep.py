"""A sweep: each metric against the grid, with means and intervals over seeds."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from featrace.reporting.bundle import save_buttons
from featrace.reporting.figures import COLOURS, embed, legend_below, literal, panel
from featrace.reporting.heat_map import draw_boundary, draw_heat_map
from featrace.reporting.names import set_title
from featrace.reporting.words import in_words
from featrace.runs.record import Run

_MAX_ROWS = 200
_MAX_FIGURES = 12
_MAX_NAMES = 24
_MAX_MAPS = 12
_MAP_AXES = 2
_SHORT_NAME = 20
_NAMED_BY_METHOD = ("transform", "activation", "optimizer", "augment")


def context(run: Run) -> dict[str, Any]:
    means, results = run.tables["means"], run.tables["results"]
    axes, metrics = run["axes"], run["metrics"]
    by_metric = {name: means[means["metric"] == name].reset_index(drop=True) for name in metrics}
    varied = [axis for axis in axes if results[axis].nunique(dropna=False) > 1]
    words = partial(in_words, run["settings"]["job"])
    plots = {
        name: _plot(rows, name, varied, words)
        for name, rows in list(by_metric.items())[:_MAX_FIGURES]
        if varied and rows["mean"].notna().any()
    }
    columns = [rows.head(_MAX_ROWS).to_dict("records") for rows in by_metric.values()]
    failed = results[results["status"] == "failed"].drop_duplicates("failure").head(5)
    maps, hidden_maps = _heat_maps(run, by_metric, varied, words)
    return {
        "script": save_buttons(),
        "words": words,
        "methods": _methods(run, {}),
        "maps": maps,
        "hidden_maps": hidden_maps,
        "figures": {name: embed(plot) for name, (plot, _) in plots.items()},
        "hidden_lines": max((hidden for _, hidden in plots.values()), default=0),
        "rows": list(zip(*columns, strict=True)),
        "n_settings": len(next(iter(by_metric.values()), ())),
        "extremes": _extremes(by_metric[metrics[0]], varied, words) if metrics and varied else None,
        "failures": [
            {"where": _describe(row, [*axes, "seed"]), "text": _failure(row)}
            for row in failed.to_dict("records")
        ],
    }


def _heat_maps(
    run: Run, by_metric: dict[str, pd.DataFrame], varied: Sequence[str], words: Callable[[str], str]
) -> tuple[list[dict[str, Any]], int]:
    """The two longest axes span a map, with one map for each metric and setting of the others."""
    if len(varied) < _MAP_AXES or not by_metric:
        return [], 0
    means, boundary = run.tables["means"], run.summary.get("boundary")
    longest = sorted(
        varied, key=lambda axis: (not _is_numeric(means[axis]), -means[axis].nunique())
    )
    across, up = sorted(longest[:_MAP_AXES], key=varied.index)
    others = longest[_MAP_AXES:]
    forecast = None
    if boundary and _is_numeric(means[across]) and _is_numeric(means[up]):
        # Every metric has the same settings in the same order.
        forecast = means.loc[means["metric"] == boundary["metric"], "mean"].to_numpy()
    wanted = [
        (metric, part, (rows["mean"].min(), rows["mean"].max()))
        for metric, rows in by_metric.items()
        if rows["mean"].notna().any()
        for part in _split(rows.assign(_boundary=forecast), others)
    ]
    maps = []
    for metric, part, limits in wanted[:_MAX_MAPS]:
        plot = panel(words(across), words(up), height=3.7)
        first = part.head(1).to_dict("records")[0]
        set_title(plot, _map_title(run, {axis: first[axis] for axis in others}))
        mesh = draw_heat_map(plot, _grid(part, "mean", across, up), limits)
        plot.figure.colorbar(mesh, label=literal(words(metric)))
        crossed = None
        if boundary and forecast is not None:
            crossed = draw_boundary(plot, _grid(part, "_boundary", across, up), boundary["level"])
        maps.append({"uri": embed(plot), "metric": words(metric), "crossed": crossed})
    return maps, len(wanted) - len(maps)


def _methods(run: Run, setting: dict[str, Any]) -> list[str]:
    """The training methods of a multi-view sweep's cells that have this setting."""
    results = run.tables["results"]
    if run["settings"]["job"] != "simulate multiview" or "title" not in results:
        return []
    for axis, value in setting.items():
        results = results[results[axis].isna() if pd.isna(value) else results[axis] == value]
    return list(results["title"].dropna().unique())


def _map_title(run: Run, setting: dict[str, Any]) -> str:
    methods, words = _methods(run, setting), partial(in_words, run["settings"]["job"])
    if len(methods) != 1:
        return _describe(setting, list(setting), words)
    unnamed = [axis for axis in setting if axis not in _NAMED_BY_METHOD]
    return "; ".join(filter(None, [methods[0], _describe(setting, unnamed, words)]))


def _split(rows: pd.DataFrame, axes: Sequence[str]) -> list[pd.DataFrame]:
    if not axes:
        return [rows]
    return [part for _, part in rows.groupby(list(axes), sort=False, dropna=False)]


def _grid(rows: pd.DataFrame, column: str, across: str, up: str) -> pd.DataFrame:
    """Numbers are sorted, and anything else keeps the spec's order."""
    (y, index), (x, columns) = (
        pd.factorize(rows[axis], sort=True)
        if _is_numeric(rows[axis])
        else pd.factorize(rows[axis].map(str))
        for axis in (up, across)
    )
    values = np.full((len(index), len(columns)), np.nan)
    values[y, x] = rows[column]
    return pd.DataFrame(values, index, columns)


def _failure(row: dict[str, Any]) -> str:
    return str(row["traceback"] if isinstance(row["traceback"], str) else row["failure"])


def _extremes(
    rows: pd.DataFrame, axes: Sequence[str], words: Callable[[str], str]
) -> list[dict[str, Any]] | None:
    known = rows.dropna(subset="mean")
    if known["mean"].nunique() < 2:
        return None
    ends = known.loc[[known["mean"].idxmin(), known["mean"].idxmax()]].to_dict("records")
    return [{"mean": row["mean"], "where": _describe(row, axes, words)} for row in ends]


def _describe(row: dict[str, Any], axes: Sequence[str], words: Callable[[str], str] = str) -> str:
    return ", ".join(f"{words(axis)} = {row[axis]}" for axis in axes if row[axis] is not None)


def _plot(
    rows: pd.DataFrame, metric: str, axes: Sequence[str], words: Callable[[str], str]
) -> tuple[Axes, int]:
    """The longest axis runs across, with a line for each setting of the others."""
    across = max(axes, key=lambda axis: (_is_numeric(rows[axis]), rows[axis].nunique()))
    others = [axis for axis in axes if axis != across]
    plot = panel(words(across), words(metric))
    numeric = _is_numeric(rows[across])
    position, names = pd.factorize(rows[across].map(str))
    x = rows[across].astype(float) if numeric else pd.Series(position, index=rows.index)
    lines = _split(rows, others)
    shown = lines[: len(COLOURS)]
    for index, line in enumerate(shown):
        line = line.loc[x[line.index].sort_values().index]
        dodge = 0 if numeric else 0.4 * ((index + 0.5) / len(shown) - 0.5)
        reach = line[["ci_low", "ci_high"]].sub(line["mean"], axis=0).abs().fillna(0)
        plot.errorbar(
            x[line.index] + dodge,
            line["mean"],
            reach.to_numpy().T if len(line) <= _MAX_ROWS else None,
            fmt=("o-" if len(line) <= 40 else "-") if numeric else "o",
            markersize=4,
            elinewidth=1,
            label=literal(_describe(line.head(1).to_dict("records")[0], others, words), 56),
        )
    if not numeric:
        ticks = np.arange(0, len(names), -(-len(names) // _MAX_NAMES))
        slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if sum(map(len, names)) > 40 else {}
        plot.set_xticks(ticks, [literal(names[tick], 20) for tick in ticks], **slant)
    elif x.min() > 0 and x.max() >= 20 * x.min() and x.drop_duplicates().median() < x.max() / 3:
        plot.set_xscale("log")
    columns = 2 if len(others) == 1 and len(words(others[0])) < _SHORT_NAME else 1
    plot.figure.set_size_inches(4.6, 3.3 + 0.19 * len(shown) / columns)  # type: ignore[union-attr]
    legend_below(plot, columns)
    return plot, len(lines) - len(shown)


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and bool(np.isfinite(column).all())
