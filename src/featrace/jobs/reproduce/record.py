"""Findings as plain data, and from there as a run's summary and tidy tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from featrace.jobs.reproduce.claim import Finding, Heatmap, Panel, Series
from featrace.runs.serialise import plain

_FIGURE_TYPES = {"claim": str, "panel": int, "series": int, "x": float, "y": float}
_FIGURE_TYPES |= {"spread": float, "z": float}
# The series number of a heatmap's tiles.
_HEATMAP = -1


def finding_as_data(finding: Finding) -> dict[str, Any]:
    """`points` has a row for each point of the figure: panel, series, x, y, spread, z."""
    if not finding.checks:
        raise ValueError("a finding needs at least one check")
    data: dict[str, Any] = plain(
        {
            "measured": finding.measured,
            "verdict": finding.verdict,
            "errata": finding.errata,
            "setting": finding.setting,
            "checks": [
                vars(check) | {"passed": check.passed, "outcome": outcome}
                for check, outcome in zip(finding.checks, finding.outcomes, strict=True)
            ],
            "panels": [_layout(panel) for panel in finding.panels],
            "points": [
                (number, *point)
                for number, panel in enumerate(finding.panels)
                for point in _points(panel)
            ],
        }
    )
    return data


def not_run(reason: str) -> dict[str, Any]:
    empty = {"setting": "", "errata": [], "checks": [], "panels": [], "points": []}
    return {"measured": reason, "verdict": "not-run", "reason": reason} | empty


def figures_table(findings: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    rows = [(name, *point) for name, finding in findings.items() for point in finding["points"]]
    return pd.DataFrame(rows, columns=list(_FIGURE_TYPES)).astype(_FIGURE_TYPES)


def _layout(panel: Panel) -> dict[str, Any]:
    return vars(panel) | {
        "series": [
            {"label": series.label, "style": series.style, "colour": series.colour}
            for series in panel.series
        ],
        "heatmap": panel.heatmap.label if panel.heatmap else None,
        "categories": _categories(panel.series),
    }


def _categories(series: Sequence[Series]) -> list[str]:
    values = (x for one in series for x in np.atleast_1d(one.x).tolist())
    return list(dict.fromkeys(x for x in values if isinstance(x, str)))


def _points(panel: Panel) -> Iterator[tuple[Any, ...]]:
    categories = _categories(panel.series)
    for number, series in enumerate(panel.series):
        x = [
            categories.index(x) if isinstance(x, str) else x
            for x in np.atleast_1d(series.x).tolist()
        ]
        spread = np.nan if series.spread is None else series.spread
        for point in zip(*np.broadcast_arrays(x, series.y, spread), strict=True):
            yield number, *point, None
    if panel.heatmap is not None:
        yield from _tiles(panel.heatmap)


def _tiles(heatmap: Heatmap) -> Iterator[tuple[Any, ...]]:
    x, y = np.meshgrid(heatmap.x, heatmap.y)
    z = np.broadcast_to(heatmap.z, x.shape)
    for across, up, value in zip(x.flat, y.flat, z.flat, strict=True):
        yield _HEATMAP, across, up, None, value
