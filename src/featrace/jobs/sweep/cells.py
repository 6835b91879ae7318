"""One call of a job, and what came of it. `run_cell` is all that a worker does."""

import json
import shutil
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from featrace.jobs.sweep.job import Job, digest
from featrace.runs.record import Run
from featrace.runs.serialise import plain

# A cell whose process dies this often is taken to be the cause.
MAX_DEATHS = 3
_BOOKKEEPING = {"format_version", "kind", "settings", "seed", "versions", "notes", "files"}
# Jobs seed process-wide generators, so two cells on one Dask worker's threads would mix draws.
_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Cell:
    """`job(**settings)`. With `wants_scratch` the job also gets a folder that outlives a kill."""

    key: str
    job: Job
    settings: Mapping[str, Any]
    wants_scratch: bool = False


@dataclass(frozen=True)
class Outcome:
    """`result` is in JSON's own types. `code` is the job's fingerprint at the time."""

    key: str
    result: Any = None
    failure: str | None = None
    traceback: str | None = None
    seconds: float = 0.0
    code: str = ""


def cell_key(job: str, settings: Mapping[str, Any]) -> str:
    """Equal for equal settings, whatever their order and whether 1 is written 1.0."""

    def canonical(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(name): canonical(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [canonical(item) for item in value]
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return digest(json.dumps([job, canonical(settings)], sort_keys=True, default=str))


def run_cell(cell: Cell, work: Path | None, threads: int | None = None) -> Outcome:
    with _ONE_AT_A_TIME:
        start = time.perf_counter()
        try:
            function = cell.job.load()
            with ExitStack() as stack:
                settings = dict(cell.settings)
                if cell.wants_scratch:
                    settings["scratch"] = stack.enter_context(_scratch(cell.key, work))
                if threads is not None:
                    stack.enter_context(_thread_limit(threads))
                result = plain(_stored(function(**settings)))
        except (Exception, SystemExit) as error:
            failure = _encodable(f"{type(error).__name__}: {error}")
            trace = _encodable(traceback.format_exc())
            return Outcome(cell.key, None, failure, trace, time.perf_counter() - start)
        return Outcome(cell.key, result, seconds=time.perf_counter() - start)


def killed(cell: Cell) -> Outcome:
    return Outcome(cell.key, failure="Its worker died on every try: a crash, or too little memory.")


def _stored(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float):
        return value
    if isinstance(value, Run):
        return {name: item for name, item in value.summary.items() if name not in _BOOKKEEPING}
    if isinstance(value, Mapping):
        return {name: _stored(item) for name, item in value.items()}
    if isinstance(value, str):
        return _encodable(value)
    if hasattr(value, "_asdict"):
        return _stored(value._asdict())
    if isinstance(value, list | tuple):
        return [_stored(item) for item in value]
    if hasattr(value, "to_dict"):
        return _stored(value.to_dict())
    return value.tolist() if hasattr(value, "tolist") else value


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


@contextmanager
def _scratch(key: str, work: Path | None) -> Iterator[Path]:
    # A worker on another machine may not see the run's folder.
    if work is None or not work.is_dir():
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
        return
    (work / key).mkdir(exist_ok=True)
    yield work / key
    shutil.rmtree(work / key, ignore_errors=True)


@contextmanager
def _thread_limit(threads: int) -> Iterator[None]:
    with ExitStack() as stack:
        if (torch := sys.modules.get("torch")) is not None:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        stack.enter_context(threadpool_limits(threads))
        yield
