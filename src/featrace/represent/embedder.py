"""A backbone's view of images, from the cache wherever it has been seen before."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from featrace.arrays import Array, Pixels
from featrace.data.imageset import ImageReader
from featrace.represent.backbone import Backbone
from featrace.represent.cache import Cache
from featrace.represent.representation import Representation
from featrace.represent.streaming import Engine, Pass, run_pass

if TYPE_CHECKING:
    from featrace.represent.encoder import Encoder

_VIEWS = ("class", "mean")
# In pixels: 16 images of 224 px. Larger batches are no faster on a CPU, and take more memory.
_BATCH_AREA = 16 * 224**2
_GPU_BATCHES = 8


class Embedder:
    """The model is loaded only if an image is not in the cache. `engine` runs it elsewhere."""

    def __init__(
        self,
        backbone: Backbone,
        device: str = "auto",
        cache: Cache | None = None,
        engine: Engine | None = None,
    ) -> None:
        self.backbone, self.cache, self._device = backbone, cache or Cache(), device
        batch_size = max(1, _BATCH_AREA // backbone.size**2)
        if device.startswith("cuda"):
            batch_size *= _GPU_BATCHES
        self._pass = Pass(backbone.identity, backbone.size, engine or self._encode, batch_size)

    @cached_property
    def encoder(self) -> "Encoder":
        from featrace.represent.encoder import Encoder

        return Encoder(self.backbone, self._device)

    def represent(self, reader: ImageReader, count: int) -> Representation:
        """The first `count` images of `reader`."""
        title = f"Embedding with {self.backbone.name}"
        pooled = run_pass(self._pass, reader, range(count), self.cache, title)
        _, n_views, width = pooled.shape
        views = {
            name: slice(index * width, (index + 1) * width)
            for index, name in enumerate(_VIEWS[-n_views:])
        }
        return Representation(self.backbone.name, pooled.reshape(count, -1), "content", views=views)

    def embed(self, pixels: Pixels) -> Array:
        """(N, features) of images (N, 3, S, S) at the backbone's size, such as edited ones."""
        rows = range(len(pixels))
        pooled = run_pass(self._pass, _InMemory(pixels), rows, self.cache, title=None)
        return pooled.reshape(len(pixels), -1)

    def _encode(self, batches: Iterator[Pixels]) -> Iterator[Array]:
        return map(self.encoder, batches)


@dataclass(frozen=True, eq=False)
class _InMemory:
    pixels: Pixels

    def read(self, row: int, size: int | None = None) -> Pixels:
        return np.asarray(self.pixels[row].transpose(1, 2, 0))

    def key(self, row: int) -> str:
        return hashlib.sha256(self.pixels[row].tobytes()).hexdigest()
