"""MLflow's file store: mlruns/EXPERIMENT/RUN/metrics/NAME has a line `time value step` a value."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from featrace.data.logs.frames import LogFrame, Scalar, from_scalars, side_by_side
from featrace.data.wording import counted
from featrace.errors import InputError

_METRICS, _META = "metrics", "meta.yaml"
# A run, an experiment, the store, or the project that holds the store.
_PLACES_OF_RUNS = ("", "*/", "*/*/", "mlruns/*/*/")
_ID_CHARACTERS = 8


def find_runs(path: Path) -> list[Path]:
    """The runs that `path` holds or lies in. Deleted ones are left out, unless given by name."""
    for folder in (path, *path.resolve().parents):
        if folder.name == _METRICS and _is_run(folder.parent):
            return [folder.parent]
    metas = (meta for place in _PLACES_OF_RUNS for meta in sorted(path.glob(place + _META)))
    runs = [meta.parent for meta in metas if _is_run(meta.parent)]
    return [run for run in runs if run == path or not _is_deleted(run)]


def read_runs(path: Path, runs: list[Path], notes: list[str]) -> LogFrame:
    """The runs in the order in which they began. A `path` within metrics/ limits what is read."""
    scalars = {run: list(_scalars(run, path.resolve(), notes)) for run in runs}
    logged = sorted(filter(scalars.__getitem__, runs), key=lambda run: min(scalars[run]).time)
    if not logged:
        raise InputError(f"{path} has MLflow runs, but no metrics. Log a loss or accuracy.")
    uses = Counter(map(_name, logged))
    named = {}
    for run in logged:
        name = _name(run)
        if uses[name] > 1:
            name += f" ({run.name[:_ID_CHARACTERS]})"
        named[name] = from_scalars(scalars[run])
    return side_by_side(named)


def _is_run(folder: Path) -> bool:
    return (folder / _META).is_file() and (folder / _METRICS).is_dir()


def _meta(run: Path, key: str) -> str:
    match = re.search(rf"(?m)^{key}: *(.*)", (run / _META).read_text("utf-8", "replace"))
    return match[1].strip("'\" ") if match else ""


def _is_deleted(run: Path) -> bool:
    return ".trash" in run.parts or _meta(run, "lifecycle_stage") == "deleted"


def _name(run: Path) -> str:
    tag = run / "tags" / "mlflow.runName"
    if tag.is_file():
        return tag.read_text("utf-8", "replace").strip() or run.name
    return _meta(run, "run_name") or run.name


def _scalars(run: Path, given: Path, notes: list[str]) -> Iterator[Scalar]:
    metrics = run.resolve() / _METRICS
    files = [file for file in sorted(metrics.rglob("[!.]*")) if file.is_file()]
    if given.is_relative_to(metrics):
        files = [file for file in files if file.is_relative_to(given)]
    for file in files:
        tag, broken = file.relative_to(metrics).as_posix(), 0
        for line in filter(bytes.strip, file.read_bytes().splitlines()):
            try:
                time, value, step = line.split()[:3]
                yield Scalar(float(time), int(step), tag, float(value))
            except ValueError:
                broken += 1
        if broken:
            notes.append(f"Skipped {counted(broken, 'incomplete line')} of {tag!r} in {run.name}.")
