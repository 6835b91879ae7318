"""Shards of work on Dask. Files go out over the connection, so workers need no shared disk."""

import ctypes
import os
import platform
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from featrace.errors import InputError

# Enough that no worker waits for its next shard, and few enough to bound the memory.
_SHARDS_PER_THREAD = 2
_DASKS_TRIM_THRESHOLD = "65536"
# M_TRIM_THRESHOLD and M_MMAP_THRESHOLD, at the most that glibc would raise them to by itself.
_MALLOC_OPTIONS = {-1: 2**26, -3: 2**25}
_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Cluster:
    """`client` is a connected `distributed.Client`.

    The scheduler keeps each shard until it is done, and gives a lost worker's to another.
    """

    client: Any

    def as_completed(
        self, shards: Iterable[Callable[[], _Result]]
    ) -> Iterator[tuple[int, _Result]]:
        """Each shard's number and result, as soon as it is done."""
        from distributed import as_completed

        running, numbers = as_completed(loop=self.client.loop), dict[Any, int]()

        def finished() -> tuple[int, _Result]:
            future = next(running)
            return numbers.pop(future), _result(future)

        try:
            for number, shard in enumerate(shards):
                numbers[future := self._submit(shard)] = number
                running.add(future)
                room = _SHARDS_PER_THREAD * max(sum(self.client.nthreads().values()), 1)
                while len(numbers) > room or running.has_ready():
                    yield finished()
            while numbers:
                yield finished()
        finally:
            for future in numbers:
                future.release()

    def in_order(self, shards: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
        early, due = dict[int, _Result](), 0
        for number, result in self.as_completed(shards):
            early[number] = result
            while due in early:
                yield early.pop(due)
                due += 1

    def on_each_worker(self, task: Callable[[], _Result]) -> list[_Result]:
        asked = [
            self._submit(task, workers=[address], allow_other_workers=True)
            for address in self.client.nthreads()
        ]
        return list(map(_result, asked))

    def _submit(self, shard: Callable[[], object], **options: object) -> Any:
        with warnings.catch_warnings():
            # Scattered data would be lost with a worker, so the files travel with their task.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(_run, _Sealed(shard), pure=False, **options)


_cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
current_cluster = _cluster.get


@contextmanager
def sharding_on(client: Any) -> Iterator[None]:
    """Decoding, scanning and embedding go to `client` meanwhile."""
    token = _cluster.set(Cluster(client))
    try:
        yield
    finally:
        _cluster.reset(token)


def reuse_freed_memory() -> None:
    """Under Dask's default, glibc maps every tensor afresh, and a pass takes 1.5 times as long."""
    is_default = os.environ.get("MALLOC_TRIM_THRESHOLD_") == _DASKS_TRIM_THRESHOLD
    if is_default and platform.libc_ver()[0] == "glibc":
        for option in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(*option)


@dataclass(frozen=True, eq=False)
class _Sealed:
    """Dask would search a task's arguments for further tasks."""

    shard: Callable[[], object]


def _run(sealed: _Sealed) -> object:
    return sealed.shard()


def _result(future: Any) -> Any:
    from distributed import CancelledError

    try:
        return future.result()
    except InputError:
        raise
    except (Exception, CancelledError) as error:  # A lost worker and a lost scheduler differ.
        raise InputError(
            f"A Dask worker could not finish its images ({error!r}). Finished embeddings are "
            "cached: run the same command again to go on."
        ) from error
