"""Lets a job on a worker start processes, as `DataLoader(num_workers=2)` does."""

import multiprocessing
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def allowing_children() -> Iterator[None]:
    """Undo what a worker inherits from its pool.

    loky sets a start method that only its own processes support, and Dask's workers are daemons,
    which may have no children. Only a forked child knows the classes of a job that came as text.
    """
    process = multiprocessing.current_process()
    was_daemon, method = process.daemon, multiprocessing.get_start_method(allow_none=True)
    process.daemon = False
    multiprocessing.set_start_method("fork" if sys.platform == "linux" else "spawn", force=True)
    try:
        yield
    finally:
        process.daemon = was_daemon
        multiprocessing.set_start_method(method, force=True)
