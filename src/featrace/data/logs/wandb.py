"""A chart exported from Weights & Biases, which has a column "RUN - METRIC" for each line."""

import pandas as pd

from featrace.data.logs import names
from featrace.data.logs.frames import LogFrame, side_by_side
from featrace.data.tables.table import loose

_JOINT = " - "
# The ends of the band that is drawn around a line.
_BANDS = ("__MIN", "__MAX")


def by_run(log: LogFrame, metric: str | None) -> LogFrame:
    """`log` with rows for each run, if it is such an export.

    A `metric` that is a whole column's name picks that run alone, under its columns' own names.
    """
    frame = log.frame
    lines = [name for name in frame if _JOINT in name]
    if not _is_export(lines):
        return log
    axis = [name for name in frame if name not in lines]
    asked = [name for name in lines if metric is not None and loose(name) == loose(metric)]
    runs: dict[str, dict[str, str]] = {}
    for name in lines:
        run, _, measured = name.rpartition(_JOINT)
        if name in asked or not name.endswith(_BANDS):
            runs.setdefault(run, {})[name] = measured
    if asked:
        own = runs[asked[0].rpartition(_JOINT)[0]]
        return LogFrame(_logged(frame, axis, list(own)))
    return side_by_side(
        {
            run: LogFrame(_logged(frame, _apart_from(axis, own), list(own)).rename(columns=own))
            for run, own in runs.items()
        }
    )


def _is_export(lines: list[str]) -> bool:
    """Without the bands, "train - loss" and "Loss - val" could pass for runs."""
    if any(name.endswith(_BANDS) for name in lines):
        return True
    parts = [name.rpartition(_JOINT) for name in lines]
    runs = {run for run, _, _ in parts}
    return (
        len(runs) > 1
        and not any(map(names.is_split, runs))
        and any(names.higher_is_better(measured) is not None for _, _, measured in parts)
    )


def _apart_from(axis: list[str], own: dict[str, str]) -> list[str]:
    return [name for name in axis if name not in own.values()]


def _logged(frame: pd.DataFrame, axis: list[str], own: list[str]) -> pd.DataFrame:
    return frame[[*axis, *own]].dropna(subset=own, how="all")
