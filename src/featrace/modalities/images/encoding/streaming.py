"""One pass of a model over images: read a batch ahead, and skip whatever the cache holds."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from joblib import cpu_count

from featrace.arrays import Array, Pixels
from featrace.data.imageset import ImageReader
from featrace.models.cache import Cache
from featrace.progress import announce, stage

# Batches (N, H, W, 3) in, and an array (N, ...) out for each, in the same order.
Engine = Callable[[Iterator[Pixels]], Iterable[Array]]

_MOST_READERS = 16
_LOOKUPS = 2000
# The first batch warms the model up and the second is timed, so both are small.
_TRIAL_BATCH = 4
_SECONDS_WORTH_SAYING = 5


@dataclass(frozen=True)
class Pass:
    """What is computed of each image. `identity` names all that settles it, but for the image."""

    identity: str
    size: int
    engine: Engine
    batch_size: int = 16


def run_pass(
    work: Pass, reader: ImageReader, rows: Sequence[int] | Array, cache: Cache, title: str | None
) -> Array:
    """(rows, ...) results. Each batch is cached as it ends, so an interrupted pass resumes.

    `title` heads the progress bar and the estimate of the time. Without one, nothing is shown.
    """
    with ThreadPoolExecutor(min(cpu_count(), _MOST_READERS)) as pool:
        keys = [f"{work.identity}:{key}" for key in pool.map(reader.key, map(int, rows))]
        results = _Results(keys)
        for start in range(0, len(keys), _LOOKUPS):
            results.store(cache.get(keys[start : start + _LOOKUPS]))
        if missing := results.missing(rows):
            batches = _in_batches(list(missing), work.batch_size)
            wanted = ([missing[key] for key in batch] for batch in batches)
            outputs = work.engine(_read_ahead(pool, reader, work.size, wanted))
            computed = zip(batches, outputs, strict=True)
            for batch, values in _with_progress(computed, len(missing), title):
                entries = dict(zip(batch, values, strict=True))
                cache.put(entries)
                results.store(entries)
    return results.matrix


class _Results:
    """One array, filled in place. Keeping each batch's own would fragment the heap by gigabytes."""

    def __init__(self, keys: list[str]) -> None:
        self.matrix: Array = np.empty(0)
        self._count = len(keys)
        self._unfilled: dict[str, list[int]] = {}
        for place, key in enumerate(keys):
            self._unfilled.setdefault(key, []).append(place)

    def store(self, entries: Mapping[str, Array]) -> None:
        for key, value in entries.items():
            if not len(self.matrix):
                self.matrix = np.empty((self._count, *value.shape), value.dtype)
            self.matrix[self._unfilled.pop(key, [])] = value

    def missing(self, rows: Sequence[int] | Array) -> dict[str, int]:
        """For each key without a result, one row that has it."""
        return {key: int(rows[places[0]]) for key, places in self._unfilled.items()}


def _in_batches(keys: list[str], size: int) -> list[list[str]]:
    edges = [0, _TRIAL_BATCH, *range(2 * _TRIAL_BATCH, len(keys), size), len(keys)]
    return [keys[a:b] for a, b in pairwise(edges) if keys[a:b]]


def _read_ahead(
    pool: ThreadPoolExecutor, reader: ImageReader, size: int, batches: Iterable[list[int]]
) -> Iterator[Pixels]:
    ready = None
    for rows in batches:
        reading = [pool.submit(reader.read, row, size) for row in rows]
        if ready:
            yield np.stack([image.result() for image in ready])
        ready = reading
    if ready:
        yield np.stack([image.result() for image in ready])


def _with_progress(
    computed: Iterable[tuple[list[str], Array]], total: int, title: str | None
) -> Iterator[tuple[list[str], Array]]:
    bar = stage(title, total) if title else nullcontext(lambda count: None)
    with bar as advance:
        started = time.perf_counter()
        for index, (batch, values) in enumerate(computed):
            seconds = (time.perf_counter() - started) * total / len(batch)
            if title and index == 1 and seconds > _SECONDS_WORTH_SAYING:
                announce(f"{total:,} images to go: about {_in_words(seconds)}. They are cached.")
            yield batch, values
            advance(len(batch))
            started = time.perf_counter()


def _in_words(seconds: float) -> str:
    for unit, length in (("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} seconds"
