"""A tall matrix, a few rows at a time, so that no step makes another array as large."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.progress import stage

# 4 MB of float32, which a processor's cache holds and the allocator reuses.
_CELLS, _LEAST_ROWS = 2**20, 64


def blocks(count: int, width: int, title: str | None = None) -> Iterator[slice]:
    """Slices of `count` rows of `width` numbers. With a `title`, a long pass shows its progress."""
    step = max(_CELLS // max(width, 1), _LEAST_ROWS)
    bar = stage(title, count, if_long=True) if title else nullcontext(lambda count: None)
    with bar as advance:
        for start in range(0, count, step):
            yield slice(start, min(start + step, count))
            advance(min(step, count - start))


def at_most(count: int, most: int, seed: int) -> Array:
    """All of the places up to `count`, or a sorted random sample of `most`."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng([seed, 13]).choice(count, most, replace=False))


@dataclass(frozen=True, eq=False)
class Rows:
    """`matrix[index]`, of which only the parts that are asked for are ever copied."""

    matrix: Array
    index: Array

    @classmethod
    def of(cls, features: "Array | Rows") -> "Rows":
        return features if isinstance(features, Rows) else cls(features, np.arange(len(features)))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.index), self.matrix.shape[1]

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, places: Array | slice) -> Array:
        return np.asarray(self.matrix[self.index[places]])

    def take(self, places: Array | slice) -> "Rows":
        return Rows(self.matrix, self.index[places])
