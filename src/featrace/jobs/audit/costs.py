"""What each stage of an audit cost."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Cost:
    """`cpu_seconds` are those of all this process's threads, so not of a GPU or of Dask workers."""

    stage: str
    seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Costs:
    """In the order that the stages ran."""

    stages: list[Cost] = field(default_factory=list)

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        spent = time.perf_counter() - wall, time.process_time() - cpu
        self.stages.append(Cost(stage, round(spent[0], 2), round(spent[1], 2)))
