"""A finished training, kept so that an interrupted audit does not repeat it."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import safetensors.torch
from torch import Tensor, nn

from featrace.runs.folder import write_atomically

State = dict[str, Tensor]
_FINAL = "final"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """`snapshots` are weights by step. A training that diverged has no `tables`."""

    final: State
    snapshots: dict[int, State]
    tables: dict[str, pd.DataFrame]

    def save(self, file: Path) -> None:
        states = {_FINAL: self.final} | {str(step): s for step, s in self.snapshots.items()}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, table in self.tables.items():
                archive.writestr(f"{name}.parquet", table.to_parquet(index=False))
            for name, state in states.items():
                archive.writestr(f"{name}.safetensors", safetensors.torch.save(state))
        write_atomically(file, buffer.getvalue())

    @classmethod
    def load(cls, file: Path) -> "Checkpoint":
        states, tables = {}, {}
        with zipfile.ZipFile(file) as archive:
            for member in archive.namelist():
                name, kind = member.split(".")
                if kind == "parquet":
                    tables[name] = pd.read_parquet(io.BytesIO(archive.read(member)))
                else:
                    states[name] = safetensors.torch.load(archive.read(member))
        final = states.pop(_FINAL)
        return cls(final, {int(step): state for step, state in states.items()}, tables)


def state_of(module: nn.Module) -> State:
    return {
        name: value.detach().cpu().contiguous().clone()
        for name, value in module.state_dict().items()
    }
