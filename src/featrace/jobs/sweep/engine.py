"""Run the cells that are not yet finished, wherever the user asked."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from joblib import cpu_count

from featrace.errors import InputError
from featrace.jobs.sweep.batches import pack
from featrace.jobs.sweep.cells import Cell, Outcome, run_cell
from featrace.jobs.sweep.cluster import run_on_cluster
from featrace.jobs.sweep.journal import appending
from featrace.jobs.sweep.local import run_locally
from featrace.progress import stage


@dataclass(frozen=True)
class Execution:
    """`workers` processes (None: one a core; 0: this process), or a Dask `scheduler`.

    With `batch`, small cells run together where their job can do that.
    """

    workers: int | None = None
    scheduler: Any = None
    threads: int | None = None
    batch: bool = True

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            raise InputError("Give --workers or --scheduler, not both: Dask has its own workers.")
        if self.workers is not None and (not isinstance(self.workers, int) or self.workers < 0):
            raise InputError(f"--workers takes a whole number from 0, not {self.workers!r}.")
        if isinstance(self.scheduler, str) and not self.scheduler.strip():
            raise InputError("--scheduler is empty. Give an address, such as tcp://HOST:8786.")

    @property
    def processes(self) -> int:
        return int(cpu_count()) if self.workers is None else self.workers


def run_cells(
    cells: Sequence[Cell], finished: Mapping[str, Outcome], work: Path | None, execution: Execution
) -> dict[str, Outcome]:
    """Every cell's outcome by key. Failures stay out of the journal, so they are tried again."""
    outcomes = {cell.key: finished[cell.key] for cell in cells if cell.key in finished}
    waiting = {cell.key: cell for cell in cells if cell.key not in finished}
    if not waiting:
        return outcomes
    jobs = {cell.job.name: cell.job for cell in waiting.values()}
    codes = {name: job.fingerprint() for name, job in jobs.items()}
    place = work.resolve() if work else None
    with (
        stage(f"Running {len(waiting):,} of {len(cells):,} cells", len(waiting)) as advance,
        appending(work) as record,
        closing(_outcomes(list(waiting.values()), place, execution)) as arrivals,
    ):
        for outcome in arrivals:
            outcomes[outcome.key] = replace(outcome, code=codes[waiting[outcome.key].job.name])
            if outcome.failure is None:
                record(outcomes[outcome.key])
            advance(1)
    return outcomes


def _outcomes(
    cells: Sequence[Cell], work: Path | None, execution: Execution
) -> Generator[Outcome, None, None]:
    """The cells of a batch that fails run again one by one, so that only the guilty one fails."""
    each_workers_share = -(-len(cells) // max(1, execution.processes))
    batches, alone = pack(cells, each_workers_share if execution.batch else 1)
    by_key = {batch.cell.key: batch for batch in batches}
    again: list[Cell] = []
    with closing(_arrivals([*(b.cell for b in batches), *alone], work, execution)) as arrivals:
        for outcome in arrivals:
            if (batch := by_key.get(outcome.key)) is None:
                yield outcome
            elif outcome.failure is None:
                yield from batch.unpack(outcome)
            else:
                again += batch.members
    if again:
        yield from _arrivals(again, work, execution)


def _arrivals(
    cells: Sequence[Cell], work: Path | None, execution: Execution
) -> Generator[Outcome, None, None]:
    if execution.scheduler is not None:
        return run_on_cluster(cells, work, execution.scheduler, execution.threads)
    if execution.processes == 0:
        return (run_cell(cell, work, execution.threads) for cell in cells)
    return run_locally(cells, work, execution.processes, execution.threads)
