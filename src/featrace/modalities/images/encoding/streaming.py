"""One pass of a model over images: read a batch ahead, and skip whatever the cache holds."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

import numpy as np
from joblib import cpu_count

from featrace.arrays import Array, Pixels
from featrace.data.imageset import ImageReader
from featrace.data.parcels import packed
from featrace.modalities.images.encoding.remote import Workers
from featrace.models.cache import Cache
from featrace.progress import followed, stage

# Batches (N, H, W, 3) in, and an array (N, ...) out for each, in the same order.
Engine = Callable[[Iterator[Pixels]], Iterable[Array]]

_MOST_READERS = 16
_LOOKUPS = 2000


@dataclass(frozen=True)
class Pass:
    """What is computed of each image. `identity` names all that settles it, but for the image."""

    identity: str
    size: int
    engine: Engine | Workers
    batch_size: int = 16


def run_pass(
    work: Pass, reader: ImageReader, rows: Sequence[int] | Array, cache: Cache, title: str | None
) -> Array:
    """(rows, ...) results. Each batch is cached as it ends, so an interrupted pass resumes.

    `title` heads the progress bar. Without one, nothing is shown.
    """
    with ThreadPoolExecutor(min(cpu_count(), _MOST_READERS)) as pool:
        keys, starts = list[str](), range(0, len(rows), _LOOKUPS)
        for start in followed(starts, "Hashing the images"):
            own = pool.map(reader.key, map(int, rows[start : start + _LOOKUPS]))
            keys += [f"{work.identity}:{key}" for key in own]
        results = _Results(keys)
        for start in followed(starts, "Reading the cache"):
            results.store(cache.get(keys[start : start + _LOOKUPS]))
        if missing := results.missing(rows):
            wanted, step = list(missing), work.batch_size
            batches = [wanted[start : start + step] for start in range(0, len(wanted), step)]
            own_rows = ([missing[key] for key in batch] for batch in batches)
            with stage(title, len(wanted)) if title else nullcontext(lambda count: None) as advance:
                for number, values in _computed(work, reader, own_rows, pool):
                    entries = dict(zip(batches[number], values, strict=True))
                    cache.put(entries)
                    results.store(entries)
                    advance(len(entries))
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


def _computed(
    work: Pass, reader: ImageReader, batches: Iterable[list[int]], pool: ThreadPoolExecutor
) -> Iterator[tuple[int, Array]]:
    if not isinstance(work.engine, Workers):
        return enumerate(work.engine(_read_ahead(pool, reader, work.size, batches)))
    pack = partial(packed, reader, size=work.size)
    return work.engine.map(list(pool.map(pack, rows)) for rows in batches)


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
