"""A log as one frame, in which a NaN that was logged is infinity and a blank is NaN."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

RUN = "run"
_RESERVED_TAGS = (RUN, "step", "hp_metric")


@dataclass(frozen=True, eq=False)
class LogFrame:
    """A log's rows, and what its source knows about them.

    `run_column` names each row's file or run, where the source holds several. `blank_may_be_nan`
    is for a plain table, since pandas writes NaN as a blank; elsewhere a blank was never logged.
    """

    frame: pd.DataFrame
    run_column: str | None = None
    blank_may_be_nan: bool = False


class Scalar(NamedTuple):
    """One value, as TensorBoard and MLflow store it."""

    time: float
    step: int
    tag: str
    value: float


def from_scalars(scalars: Iterable[Scalar]) -> LogFrame:
    """One run's scalars, with a column for each tag."""
    long = pd.DataFrame(scalars, columns=Scalar._fields)
    long = long[~long["tag"].isin(_RESERVED_TAGS)].sort_values("time", kind="stable")
    long["value"] = long["value"].fillna(np.inf)
    if not long["step"].any():
        # Both loggers write step 0 when they are given none.
        long["step"] = long.groupby("tag").cumcount()
    # Rows stay apart across a resume, so that the later ones can win.
    went_back = long.groupby("tag")["step"].diff() <= 0
    long["attempt"] = went_back.groupby(long["tag"]).cumsum()
    wide = long.pivot(index=["attempt", "step"], columns="tag", values="value")
    wide = wide[list(long["tag"].unique())].rename_axis(columns=None)
    return LogFrame(wide.droplevel("attempt").reset_index())


def end_to_end(parts: Sequence[LogFrame]) -> LogFrame:
    """The parts of one file, with their columns matched by name."""
    if len(parts) == 1:
        return parts[0]
    alike = len({frozenset(part.frame.columns) for part in parts}) == 1
    return LogFrame(
        pd.concat([part.frame for part in parts], ignore_index=True),
        blank_may_be_nan=alike and all(part.blank_may_be_nan for part in parts),
    )


def side_by_side(runs: Mapping[str, LogFrame]) -> LogFrame:
    """Several runs, with a column for their names."""
    if len(runs) == 1:
        return next(iter(runs.values()))
    column = RUN
    if any(RUN in run.frame for run in runs.values()):
        column = "file"
    frames = [run.frame.assign(**{column: name}) for name, run in runs.items()]
    return LogFrame(
        pd.concat(frames, ignore_index=True),
        column,
        all(run.blank_may_be_nan for run in runs.values()),
    )
