"""A Tracker's `state_dict` as a safetensors file, for frameworks that cannot store it."""

import json
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import safe_open

from featrace.runs.folder import write_atomically

# The keys of released checkpoints.
_STATISTICS, _UNFINISHED = "ledger", "unfinished"


def save_state(state: dict[str, Any], file: Path) -> None:
    tables = [state[_STATISTICS], *state[_UNFINISHED]]
    tensors = {
        f"{place}/{name}": tensor
        for place, table in enumerate(tables)
        for name, tensor in table.items()
    }
    plain = state | {_STATISTICS: None, _UNFINISHED: len(state[_UNFINISHED])}
    write_atomically(file, safetensors.torch.save(tensors, {"state": json.dumps(plain)}))


def load_state(file: Path) -> dict[str, Any]:
    with safe_open(file, "pt") as opened:
        state: dict[str, Any] = json.loads(opened.metadata()["state"])
    tables: list[dict[str, Any]] = [{} for _ in range(1 + state[_UNFINISHED])]
    for key, tensor in safetensors.torch.load_file(file).items():
        place, name = key.split("/")
        tables[int(place)][name] = tensor
    return state | {_STATISTICS: tables[0], _UNFINISHED: tables[1:]}
