"""Which kind of log a path holds, and which files of a folder make it up."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from featrace.data.logs import mlflow
from featrace.data.logs.events import read_events
from featrace.data.logs.frames import LogFrame, end_to_end, side_by_side
from featrace.data.logs.in_memory import from_memory
from featrace.data.logs.json_files import read_json
from featrace.data.tables import read_appended
from featrace.data.tables.text import existing_file
from featrace.data.wording import natural_order
from featrace.errors import InputError

_EVENTS, _TRAINER_STATE = "*tfevents*", "trainer_state.json"
# The names that are looked for in a folder, in this order, and how many folders down.
_LOG_FILES = (
    ("metrics.csv", 3),
    (_TRAINER_STATE, 3),
    (_EVENTS, 3),
    ("*.csv", 0),
    ("*.jsonl", 0),
    ("results.csv", 3),
    ("*.csv", 1),
    ("*.jsonl", 1),
)
_TYPED_FORMATS = (b"PAR1", b"ARROW1", b"\x93NUMPY")


def load_log(log: Any, notes: list[str]) -> LogFrame:
    if not isinstance(log, str | os.PathLike):
        return from_memory(log, notes)
    path = Path(log).expanduser()
    if path.is_dir():
        return _from_folder(path, notes)
    if runs := mlflow.find_runs(existing_file(path)):
        return mlflow.read_runs(path, runs, notes)
    return _from_file(path, notes)


def _from_file(path: Path, notes: list[str]) -> LogFrame:
    if "tfevents" in path.name:
        return read_events(path.parent, [path], notes)
    with path.open("rb") as file:
        start = file.read(64).translate(None, b"\0\xef\xbb\xbf\xff\xfe").lstrip()
    if re.match(rb"\{|\[\s*[-\d{\]]", start) or {".json", ".jsonl"} & set(path.suffixes[-2:]):
        return read_json(path, notes)
    tables = read_appended(path)
    notes += tables[-1].notes
    frames = [table.frame for table in tables]
    has_gaps = any(frame.select_dtypes("floating").isna().any(axis=None) for frame in frames)
    if has_gaps and not start.startswith(_TYPED_FORMATS):
        for frame, written in zip(frames, read_appended(path, text=True), strict=True):
            for name in frame.select_dtypes("floating"):
                is_nan = written.frame[name].str.lower().isin(["nan", "-nan"])
                frame[name] = frame[name].mask(is_nan, np.inf)
    return end_to_end([LogFrame(frame, blank_may_be_nan=True) for frame in frames])


def _from_folder(folder: Path, notes: list[str]) -> LogFrame:
    runs = mlflow.find_runs(folder)
    pattern, files = _find_files(folder)
    if runs and all("artifacts" in file.relative_to(folder).parts for file in files):
        return mlflow.read_runs(folder, runs, notes)
    if not files:
        raise InputError(
            f"{folder} holds no CSV or JSON Lines file, trainer_state.json, TensorBoard events or "
            "MLflow run. Give the path of the log itself."
        )
    if pattern == _EVENTS:
        return read_events(folder, files, notes)
    if pattern == _TRAINER_STATE:
        # Each checkpoint holds the whole history so far.
        files = list({_run_of(file): file for file in files}.values())
    names = {file.relative_to(folder).as_posix(): file for file in files}
    if len(names) == 1:
        notes.append(f"Read {next(iter(names))}.")
    return side_by_side(
        {name.removesuffix(f"/{pattern}"): _from_file(file, notes) for name, file in names.items()}
    )


def _find_files(folder: Path) -> tuple[str, list[Path]]:
    for pattern, deepest in _LOG_FILES:
        found = (f for depth in range(deepest + 1) for f in folder.glob("*/" * depth + pattern))
        if files := [file for file in found if file.is_file() and not file.name.startswith(".")]:
            return pattern, sorted(files, key=lambda file: natural_order(str(file)))
    return "", []


def _run_of(state: Path) -> Path:
    return state.parent.parent if state.parent.name.startswith("checkpoint-") else state.parent
