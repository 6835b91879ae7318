"""Small cells that a job can run together, packed into one larger cell."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from featrace.jobs.sweep.cells import Cell, Outcome
from featrace.jobs.sweep.job import Job

# The module of each command that has `batch_of(call)` and `simulate_together(calls)`.
_BATCHED = {"simulate multiview": "featrace.jobs.multiview.batch"}


@dataclass(frozen=True)
class Batch:
    """Running `cell` gives a list with the result of each of the `members`."""

    cell: Cell
    members: Sequence[Cell]

    def unpack(self, outcome: Outcome) -> list[Outcome]:
        seconds = outcome.seconds / len(self.members)
        return [
            replace(outcome, key=member.key, result=result, seconds=seconds)
            for member, result in zip(self.members, outcome.result, strict=True)
        ]


def pack(cells: Sequence[Cell], largest: int) -> tuple[list[Batch], list[Cell]]:
    """Batches of at most `largest` cells, and the cells whose job has no batches.

    Even a batch of one saves the job's tables, which a sweep would throw away.
    """
    alone = []
    groups: dict[tuple[str, Hashable, int], list[Cell]] = defaultdict(list)
    for cell in cells:
        module = _BATCHED.get(cell.job.name)
        batch = module and Job(module, f"{module}:batch_of").load()(cell.settings)
        if module and batch:
            key, most = batch
            groups[module, key, most].append(cell)
        else:
            alone.append(cell)
    batches = []
    for (module, _, most), group in groups.items():
        job, size = Job(module, f"{module}:simulate_together"), min(most, largest)
        # Cells with one seed share their random numbers, which are then drawn once.
        group.sort(key=lambda cell: cell.settings.get("seed", 0))
        for start in range(0, len(group), size):
            members = group[start : start + size]
            calls = {"calls": [member.settings for member in members]}
            batches.append(Batch(Cell(f"batch-{members[0].key}", job, calls), members))
    return batches, alone
