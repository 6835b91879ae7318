"""A generator that stays fresh and repeatable across DataLoader workers and distributed ranks."""

import os
from typing import Any

import numpy as np
import torch
from torch import Generator, distributed

# Of one machine. Past these counts the draws still differ, but may not repeat for one seed.
_MOST_RANKS = 32
_MOST_WORKERS = 256


class Stream:
    """Workers are copies of the main process, made anew each epoch, so their own state is lost.

    A count of each worker's lives, in shared memory, gives every copy a seed of its own.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        # A row for each rank, since ranks that were started after this share its memory too.
        self._lives = torch.zeros(_MOST_RANKS, _MOST_WORKERS + 1, dtype=torch.int32).share_memory_()
        self._owner: tuple[int, int] | None = None
        self._parent_rank: int | None = None
        self._generator = Generator()

    def generator(self) -> Generator:
        rank = self._rank()
        if self._owner != (os.getpid(), rank):
            worker = torch.utils.data.get_worker_info()
            slot = 0 if worker is None else 1 + worker.id % _MOST_WORKERS
            lives = self._lives[rank % _MOST_RANKS]
            lives[slot] += 1
            entropy = [self._seed, rank, slot, int(lives[slot])]
            self._generator = Generator().manual_seed(
                int(np.random.SeedSequence(entropy).generate_state(1)[0])
            )
            self._owner = os.getpid(), rank
        return self._generator

    def _rank(self) -> int:
        """torchrun sets RANK. Lightning and mp.spawn do not, so the process group comes first."""
        if distributed.is_available() and distributed.is_initialized():
            return distributed.get_rank()
        return self._parent_rank or int(os.environ.get("RANK", 0))

    def __getstate__(self) -> dict[str, Any]:
        # A worker that is spawned, not forked, is in no process group.
        return vars(self) | {"_owner": None, "_generator": None, "_parent_rank": self._rank()}
