"""Cells on Dask distributed. Results come back over the connection, never through files."""

from collections.abc import Generator, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from featrace.errors import InputError
from featrace.jobs.sweep.cells import Cell, Outcome, killed, run_cell
from featrace.jobs.sweep.scheduler import connect, on_worker


def run_on_cluster(
    cells: Sequence[Cell], work: Path | None, scheduler: Any, threads: int | None
) -> Generator[Outcome, None, None]:
    """Outcomes as they arrive. `scheduler` is an address, a cluster or a Client."""
    with connect(scheduler) as client:
        suspects: list[Cell] = []
        yield from _gather(client, cells, work, threads, suspects)
        # Dask blames a death on every task that the worker held, so each gets a turn on its own.
        for cell in suspects:
            guilty: list[Cell] = []
            yield from _gather(client, [cell], work, threads, guilty)
            yield from map(killed, guilty)


def _gather(
    client: Any, cells: Sequence[Cell], work: Path | None, threads: int | None, dead: list[Cell]
) -> Iterator[Outcome]:
    from distributed import KilledWorker, as_completed

    # Fresh task names, or a scheduler could answer with what it kept from an earlier sweep.
    batch = uuid4().hex
    by_task = {f"featrace-{batch}-{number}": cell for number, cell in enumerate(cells)}
    call = on_worker(partial(run_cell, work=work, threads=threads))
    futures = client.map(call, cells, key=list(by_task))
    try:
        arrivals = as_completed(futures, loop=client.loop, with_results=True, raise_errors=False)
        for future, result in arrivals:
            if isinstance(result, Outcome):
                yield result
            elif isinstance(result, tuple) and isinstance(result[1], KilledWorker):
                dead.append(by_task[future.key])
            elif isinstance(result, tuple) and isinstance(result[1], InputError):
                raise result[1]
            elif isinstance(result, tuple):
                raise InputError(
                    f"A Dask worker could not start a cell ({result[1]!r}). Install the same "
                    "featrace on the scheduler and on every worker."
                )
            else:
                raise InputError(
                    "The Dask scheduler went away or cancelled the sweep. Finished cells are "
                    "kept in --out: run the same command again to go on."
                )
    finally:
        for future in futures:
            future.release()
