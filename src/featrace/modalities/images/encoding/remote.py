"""A backbone run on Dask workers. Files go out over the connection, so they need no shared disk."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from featrace.arrays import Array
from featrace.data.parcels import Parcel
from featrace.errors import InputError
from featrace.modalities.images.encoding.streaming import Cluster
from featrace.models.backbone import Backbone, find_backbone

if TYPE_CHECKING:
    from featrace.modalities.images.encoding.encoder import Encoder, Precision

# Enough that no worker waits for its next shard, and few enough to bound the memory.
_SHARDS_PER_THREAD = 2
_loading = Lock()


def on_workers(client: Any, backbone: Backbone, device: str) -> "Workers":
    """`client` is a connected `distributed.Client`. `device` is chosen on each worker."""
    return Workers(client, backbone, device)


@dataclass(frozen=True, eq=False)
class Workers(Cluster):
    """The scheduler keeps each shard until it is done, and gives a lost worker's to another."""

    client: Any
    backbone: Backbone
    device: str

    @cached_property
    def precision(self) -> "Precision":
        """That which all the present workers would choose, since one pass must not mix two."""
        asked = [
            self.client.submit(
                _precision, self.device, workers=[address], allow_other_workers=True, pure=False
            )
            for address in self.client.nthreads()
        ]
        chosen: set[Precision] = set(map(_result, asked))
        return chosen.pop() if len(chosen) == 1 else "float32"

    def map(self, shards: Iterator[list[Parcel]]) -> Iterator[tuple[int, Array]]:
        from distributed import as_completed

        running, numbers = as_completed(loop=self.client.loop), dict[Any, int]()

        def finished() -> tuple[int, Array]:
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

    def _submit(self, shard: list[Parcel]) -> Any:
        with warnings.catch_warnings():
            # Scattered data would be lost with a worker, so the files travel with their task.
            warnings.filterwarnings("ignore", "Sending large graph")
            arguments = self.backbone, self.device, self.precision, _Shard(shard)
            return self.client.submit(_encode, *arguments, pure=False)


@dataclass(frozen=True, eq=False)
class _Shard:
    """Dask would search a plain list for tasks."""

    parcels: list[Parcel]


def _result(future: Any) -> Any:
    from distributed import CancelledError

    try:
        return future.result()
    except InputError:
        raise
    except (Exception, CancelledError) as error:  # A lost worker and a lost scheduler differ.
        raise InputError(
            f"A Dask worker could not embed its images ({error!r}). Finished ones are cached: "
            "run the same command again to go on."
        ) from error


def _precision(device: str) -> "Precision":
    with _loading:
        from featrace.modalities.images.encoding import embedder

    return embedder.precision_on(device)


def _encode(backbone: Backbone, device: str, precision: "Precision", shard: _Shard) -> Array:
    images = np.stack([parcel() for parcel in shard.parcels])
    with _loading:
        encoder = _encoder(backbone, device, precision)
    return encoder(images)


@lru_cache(maxsize=1)
def _encoder(backbone: Backbone, device: str, precision: "Precision") -> "Encoder":
    from featrace.modalities.images.encoding.encoder import Encoder

    if find_backbone(backbone.repository).digest != backbone.digest:
        raise InputError(
            f"A Dask worker has other weights for {backbone.name} than this machine. "
            "Give every machine the same copy."
        )
    return Encoder(backbone, device, precision)
