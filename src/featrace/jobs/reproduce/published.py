"""The ResNet18 curves that Pezeshki et al. published, and the kind of claim that reads them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from featrace.data.tables import find_column, read_table
from featrace.errors import InputError
from featrace.jobs.reproduce.claim import Finding, Statement
from featrace.runs.folder import PathLike

AUTHORS_FILE = "resnet-test-errors_mean.npy"
_TABLE_FILE = "resnet18-curves.csv"
_COLUMNS = ("weight_decay", "epoch", "test_error")
# The authors' array has a row for each epoch and a column for each of these. They left out their
# eight strongest decays, with which training was unstable.
_AUTHORS_DECAYS = 10 ** -np.linspace(0.1, 8, 100)[8:]
_WAY_OUT = f"Give a table with weight_decay, epoch and test_error, or the authors' {AUTHORS_FILE}."


@dataclass(frozen=True)
class PublishedClaim(Statement):
    """`judge` gets test errors with a row for each epoch and a column for each weight decay."""

    judge: Callable[[pd.DataFrame], Finding]


def find_curves(curves: PathLike | None, data: str | None) -> str | None:
    """The file that was named, or else one of the two usual files in the folder `data`."""
    if curves is not None:
        return str(Path(curves).expanduser().resolve())
    usual = [Path(data) / name for name in (_TABLE_FILE, AUTHORS_FILE)] if data else []
    return next((str(path) for path in usual if path.is_file()), None)


def read_curves(path: str) -> pd.DataFrame:
    """Test errors (epochs, weight decays). Rows that share both, such as seeds, are averaged."""
    frame = read_table(path).frame
    if list(frame.columns) == [str(column) for column in range(len(_AUTHORS_DECAYS))]:
        wide = frame.set_axis(_AUTHORS_DECAYS, axis=1).assign(epoch=frame.index + 1)
        frame = wide.melt("epoch", var_name="weight_decay", value_name="test_error")
        frame = frame.astype({"weight_decay": float})
    try:
        points = pd.DataFrame({name: frame[find_column(frame, name, path)] for name in _COLUMNS})
    except InputError as error:
        raise InputError(f"{error} {_WAY_OUT}") from None
    for name, values in points.items():
        if not pd.api.types.is_numeric_dtype(values) or np.isinf(values).any() or values.min() < 0:
            raise InputError(f"{path}: {name} must hold finite numbers from 0 up. {_WAY_OUT}")
    if points.dropna().empty:
        raise InputError(f"{path} has no row with all three values. {_WAY_OUT}")
    return points.pivot_table(index="epoch", columns="weight_decay", values="test_error")
