"""Cells' results as tidy tables: a row a cell, a row a mean, and a row a point of a curve."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from featrace.jobs.sweep.cells import Outcome
from featrace.jobs.sweep.grid import Point
from featrace.stats.seed_means import mean_interval, rate_interval

BOOKKEEPING = ("seed", "status", "failure", "traceback", "cell_seconds", "cell")
STATISTICS = ("metric", "n_seeds", "mean", "sd", "ci_low", "ci_high")
# A list longer than this is a curve, and gets no column for each item.
_SHORT_LIST = 16
_SERIES = ("cell", "metric", "index", "value")
# Values from 0 to 1 are not enough to make a rate: a gap or a score may just happen to lie there.
_RATE_NAME = re.compile(
    r"(?<![a-z])(acc|accuracy|auc|auroc|chance|err|error|f1|fraction|frequency|learned|precision"
    r"|probability|rate|recall|share)(?![a-z])",
    re.IGNORECASE,
)


def flatten(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Nested results under dotted names: `view_error.0`, `remedies.none.score`.

    A curve is yielded whole, with its `.last`, `.min` and `.max`.
    """

    def under(part: object) -> str:
        return f"{name}.{part}" if name else str(part)

    if isinstance(value, dict):
        for part, item in value.items():
            yield from flatten(item, under(part))
    elif not isinstance(value, list):
        yield name or "value", value
    elif _named(value):
        for item in value:
            yield from flatten({k: v for k, v in item.items() if k != "name"}, under(item["name"]))
    elif len(value) <= _SHORT_LIST:
        yield from flatten(dict(enumerate(value)), name or "value")
    elif all(item is None or isinstance(item, int | float) for item in value):
        known = [item for item in value if item is not None]
        yield name or "value", value
        yield under("last"), value[-1]
        yield under("min"), min(known, default=None)
        yield under("max"), max(known, default=None)
    else:
        yield name or "value", json.dumps(value)


def axis_columns(axes: Sequence[str]) -> list[str]:
    """The grid's columns. A setting called `mean` must not collide with the statistic."""
    return [f"{axis}_" if axis in (*BOOKKEEPING, *STATISTICS) else axis for axis in axes]


def results_tables(
    points: Sequence[Point], outcomes: Mapping[str, Outcome]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One row a cell, in the grid's order, and the cells' curves."""
    axes = axis_columns(list(points[0].values))
    rows, series = [], []
    for point in points:
        outcome = outcomes[point.cell.key]
        row = dict(zip(axes, map(_scalar, point.values.values()), strict=True))
        row |= {"seed": point.seed, "status": "failed" if outcome.failure else "done"}
        for name, value in flatten(outcome.result) if outcome.result is not None else ():
            if isinstance(value, list):
                series += [(outcome.key, name, *entry) for entry in enumerate(value)]
            else:
                row[f"result.{name}" if name in axes or name in BOOKKEEPING else name] = value
        ending = (outcome.failure, outcome.traceback, outcome.seconds, outcome.key)
        rows.append(row | dict(zip(BOOKKEEPING[2:], ending, strict=True)))
    results = pd.DataFrame(rows)
    results = results[[*(c for c in results if c not in BOOKKEEPING[2:]), *BOOKKEEPING[2:]]]
    curves = pd.DataFrame(series, columns=_SERIES).astype({"value": float})
    return results.apply(_one_type), curves


def numeric_metrics(results: pd.DataFrame, axes: Sequence[str]) -> list[str]:
    numeric = results.select_dtypes(["number", "bool"])
    return [name for name in numeric if name not in (*axes, *BOOKKEEPING)]


def means_table(results: pd.DataFrame, axes: Sequence[str]) -> pd.DataFrame:
    """Each metric over seeds: count, mean, standard deviation, and a 95% interval."""
    groups = [results[axis] for axis in axes] or [np.zeros(len(results))]
    setting = results.groupby(groups, sort=False, dropna=False).ngroup()
    places = results.loc[~setting.duplicated(), list(axes)].reset_index(drop=True)
    metrics = numeric_metrics(results, axes)
    if not metrics:
        return pd.DataFrame(columns=[*axes, *STATISTICS])
    values = pd.DataFrame(results[metrics].to_numpy(float)).groupby(setting.to_numpy(), sort=False)
    count, mean, sd = (values.agg(how).to_numpy().T.ravel() for how in ("count", "mean", "std"))
    low, high = mean_interval(count, mean, sd)
    for number, metric in enumerate(metrics):
        if _RATE_NAME.search(metric) or results[metric].dtype == bool:
            known = results[metric].dropna().to_numpy(float)
            own = slice(number * len(places), (number + 1) * len(places))
            if ((known >= 0) & (known <= 1)).all():
                binary = results[metric].dtype == bool or metric.endswith("learned")
                binary &= bool(np.isin(known, (0, 1)).all())
                low[own], high[own] = rate_interval(count[own], mean[own], sd[own], binary)
    figures = (np.repeat(metrics, len(places)), count, mean, sd, low, high)
    rows = places.take(np.tile(np.arange(len(places)), len(metrics))).reset_index(drop=True)
    return rows.assign(**dict(zip(STATISTICS, figures, strict=True)))


def _named(items: list[Any]) -> bool:
    names = [item.get("name") if isinstance(item, dict) else None for item in items]
    return all(isinstance(name, str) for name in names) and len(set(names)) == len(names)


def _scalar(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, default=str)
    return value if value is None or isinstance(value, int | float) else str(value)


def _one_type(column: pd.Series) -> pd.Series:
    """Parquet holds one type a column, so a column of numbers and text becomes text."""
    if column.dtype != object or column.isna().all():
        return column
    if all(isinstance(item, int | float) for item in column.dropna()):
        return column.astype(float)
    return column.map(str, na_action="ignore")
