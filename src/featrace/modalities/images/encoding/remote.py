"""A backbone run on Dask workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from featrace.arrays import Array
from featrace.data.cluster import Cluster, reuse_freed_memory
from featrace.data.parcels import Parcel
from featrace.errors import InputError
from featrace.models.backbone import Backbone, find_backbone

if TYPE_CHECKING:
    from featrace.modalities.images.encoding.encoder import Encoder, Precision

_loading = Lock()


@dataclass(frozen=True, eq=False)
class Workers:
    """They decode the images as well. `device` is chosen on each."""

    cluster: Cluster
    backbone: Backbone
    device: str

    @cached_property
    def precision(self) -> "Precision":
        """That which all the present workers would choose, since one pass must not mix two."""
        chosen = set(self.cluster.on_each_worker(partial(_precision, self.device)))
        return chosen.pop() if len(chosen) == 1 else "float32"

    def map(self, shards: Iterator[list[Parcel]]) -> Iterator[tuple[int, Array]]:
        """Each shard's number and results, as soon as it is done."""
        model = self.backbone, self.device, self.precision
        return self.cluster.as_completed(partial(_encode, *model, shard) for shard in shards)


def _precision(device: str) -> "Precision":
    with _loading:
        from featrace.modalities.images.encoding import embedder

    return embedder.precision_on(device)


def _encode(backbone: Backbone, device: str, precision: "Precision", shard: list[Parcel]) -> Array:
    images = np.stack([parcel() for parcel in shard])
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
    reuse_freed_memory()
    return Encoder(backbone, device, precision)
