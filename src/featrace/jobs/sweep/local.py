"""Cells in processes on this machine."""

import os
import signal
import sys
import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from pathlib import Path
from pickle import PicklingError

from joblib import cpu_count
from joblib.externals.loky import ProcessPoolExecutor

from featrace.errors import InputError
from featrace.jobs.sweep.cells import MAX_DEATHS, Cell, Outcome, killed, run_cell
from featrace.jobs.sweep.children import allowing_children

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)


def threads_each(workers: int) -> int:
    """The cores divided among the workers, and no more than OMP_NUM_THREADS where that is set."""
    share = max(1, int(cpu_count()) // workers)
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(share, int(limit)) if limit.isdecimal() and int(limit) else share


def run_locally(
    cells: Sequence[Cell], work: Path | None, workers: int, threads: int | None
) -> Generator[Outcome, None, None]:
    """Outcomes as they arrive.

    Each worker is a pool of its own. In a shared pool one death would end every running cell, and
    would not say which had caused it.
    """
    workers = min(workers, len(cells))
    environment = dict.fromkeys(_THREAD_VARIABLES, str(threads or threads_each(workers)))
    waiting = deque(cells)
    deaths: Counter[str] = Counter()
    running: dict[Future[Outcome], tuple[Cell, ProcessPoolExecutor]] = {}
    pools: list[ProcessPoolExecutor] = []

    def start(cell: Cell, pool: ProcessPoolExecutor | None) -> None:
        if pool is None:
            pool = ProcessPoolExecutor(
                1, initializer=_become_worker, initargs=(os.getpid(),), env=environment
            )
            pools.append(pool)
        try:
            running[pool.submit(_run_in_worker, cell, work)] = cell, pool
        except BrokenExecutor:
            start(cell, None)

    # loky replaces a worker whose memory has grown, as loading a data set does. No cell is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", module=r"joblib\.")
    try:
        for _ in range(workers):
            start(waiting.popleft(), None)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                cell, pool = running.pop(future)
                try:
                    yield future.result()
                except PicklingError:
                    raise InputError(
                        f"{cell.job.name} holds something that cannot be sent to another process. "
                        'Name it as "module:function", or pass workers=0.'
                    ) from None
                except BrokenExecutor:
                    pools.remove(pool)
                    pool.shutdown(kill_workers=True)
                    pool = None
                    deaths[cell.key] += 1
                    if deaths[cell.key] < MAX_DEATHS:
                        waiting.appendleft(cell)
                    else:
                        yield killed(cell)
                if waiting:
                    start(waiting.popleft(), pool)
    finally:
        for pool in pools:
            # After the last cell, a worker is left to clean up what its jobs have opened.
            pool.shutdown(kill_workers=bool(running or waiting))


def _run_in_worker(cell: Cell, work: Path | None) -> Outcome:
    with allowing_children():
        return run_cell(cell, work)


def _become_worker(driver: int) -> None:
    # The driver's stdout is kept for the result, and the driver alone answers Ctrl-C.
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def leave_with_driver() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=leave_with_driver, daemon=True).start()
