"""A backbone run on Dask workers. Pixels go out over the connection, so they need no files."""

from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from threading import Lock
from typing import TYPE_CHECKING, Any

from featrace.arrays import Array, Pixels
from featrace.errors import InputError
from featrace.modalities.images.encoding.streaming import Engine
from featrace.models.backbone import Backbone, find_backbone

if TYPE_CHECKING:
    from featrace.modalities.images.encoding.encoder import Encoder

# Enough that no worker waits for its next batch, and few enough to bound the memory.
_BATCHES_PER_THREAD = 2
_loading = Lock()


def on_workers(client: Any, backbone: Backbone, device: str) -> Engine:
    """`client` is a connected `distributed.Client`. `device` is chosen on each worker."""

    def engine(batches: Iterator[Pixels]) -> Iterator[Array]:
        running: deque[Any] = deque()
        for batch in batches:
            running.append(client.submit(_encode, backbone, device, batch, pure=False))
            if len(running) > _BATCHES_PER_THREAD * max(sum(client.nthreads().values()), 1):
                yield _result(running.popleft())
        yield from map(_result, running)

    return engine


def _result(future: Any) -> Array:
    try:
        features: Array = future.result()
    except InputError:
        raise
    except Exception as error:  # A lost worker, a lost scheduler and a full GPU all differ.
        raise InputError(
            f"A Dask worker could not embed its images ({error!r}). Finished ones are cached: "
            "run the same command again to go on."
        ) from error
    return features


def _encode(backbone: Backbone, device: str, images: Pixels) -> Array:
    with _loading:
        encoder = _encoder(backbone, device)
    return encoder(images.copy())


@lru_cache(maxsize=1)
def _encoder(backbone: Backbone, device: str) -> "Encoder":
    from featrace.modalities.images.encoding.encoder import Encoder

    if find_backbone(backbone.repository).digest != backbone.digest:
        raise InputError(
            f"A Dask worker has other weights for {backbone.name} than this machine. "
            "Give every machine the same copy."
        )
    return Encoder(backbone, device)
