"""All that a Tracker has recorded, and its form in a checkpoint and in a run."""

import copy
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.runs.record import Run
from featrace.training.tracker.ranks import pack, unpack
from featrace.training.tracker.sample_statistics import SampleStatistics

Row = dict[str, Any]
_VERSION = 1
_PLAIN_FIELDS = ("steps", "n_classes", "epochs", "probes", "race", "notes")
_TABLES = ("epochs", "probes", "race")


@dataclass
class History:
    statistics: SampleStatistics = field(default_factory=SampleStatistics)
    steps: int = 0
    n_classes: int = 0
    epochs: list[Row] = field(default_factory=list)
    probes: list[Row] = field(default_factory=list)
    race: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_state(self) -> dict[str, Any]:
        """Tensors and plain values, which `torch.load(weights_only=True)` accepts."""
        state = {name: copy.deepcopy(getattr(self, name)) for name in _PLAIN_FIELDS}
        return {
            "featrace_tracker": _VERSION,
            "ledger": to_tensors(self.statistics.columns),
            **state,
        }

    @classmethod
    def from_state(cls, state: Any) -> "History":
        if not hasattr(state, "get") or state.get("featrace_tracker") != _VERSION:
            raise InputError("This is not a Tracker's state. Give what state_dict() returned.")
        values = {name: copy.deepcopy(state[name]) for name in _PLAIN_FIELDS}
        return cls(SampleStatistics(from_tensors(state["ledger"])), **values)

    def to_tables(self) -> dict[str, pd.DataFrame]:
        """What `from_run` needs. Parquet is much faster to write than the run's arrays."""
        columns = dict(self.statistics.columns)
        columns |= {f"profile_{i}": column for i, column in enumerate(columns.pop("profile").T)}
        rows = [row | {"table": name} for name in _TABLES for row in getattr(self, name)]
        return {"state_samples": pd.DataFrame(columns, copy=False), "state_steps": _encode(rows)}

    @classmethod
    def from_run(cls, run: Run) -> "History":
        table = run.tables["state_samples"]
        columns = {name: table[name].to_numpy(copy=True) for name in table if "profile" not in name}
        columns["profile"] = table.filter(like="profile").to_numpy(np.float32).copy()
        history = cls(SampleStatistics(columns), n_classes=run["n_classes"], notes=run["warnings"])
        for row in _decode(run.tables["state_steps"]):
            getattr(history, row.pop("table")).append(row)
        # The folder keeps no batches of an unfinished epoch, so that epoch starts again.
        history.steps = history.epochs[-1]["step"] if history.epochs else 0
        return history

    def continues(self, other: "History") -> bool:
        """Whether the two began alike, and so are stages of one training."""
        if not self.epochs or not other.epochs:
            return True
        return repr(self.epochs[0]) == repr(other.epochs[0])


def to_tensors(columns: dict[str, Array]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array.copy()) for name, array in pack(columns).items()}


def from_tensors(tensors: dict[str, torch.Tensor]) -> dict[str, Array]:
    return unpack({name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()})


def _encode(rows: list[Row]) -> pd.DataFrame:
    return pd.DataFrame({"json": [json.dumps(row) for row in rows]}, dtype=str)


def _decode(table: pd.DataFrame) -> list[Row]:
    return [json.loads(text) for text in table["json"]]
