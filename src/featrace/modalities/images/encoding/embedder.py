"""A backbone's view of images, from the cache wherever it has been seen before."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featrace.arrays import Array, Pixels
from featrace.checks.base import Part
from featrace.data.embeddings import Embeddings
from featrace.data.imageset import ImageReader
from featrace.modalities.images.encoding.encoder import Encoder, Precision, halving_pays
from featrace.modalities.images.encoding.parts import PartReader
from featrace.modalities.images.encoding.remembering import Remembering
from featrace.modalities.images.encoding.remote import Workers
from featrace.modalities.images.encoding.streaming import Pass, run_pass
from featrace.models.backbone import Backbone
from featrace.models.cache import Cache
from featrace.training.batches import choose_device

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
        engine: Workers | None = None,
    ) -> None:
        self.backbone, self.cache, self._device = backbone, cache or Cache(), device
        batch_size = max(1, _BATCH_AREA // backbone.size**2)
        self._precision = precision_on(device) if engine is None else engine.precision
        if self._precision == "float16":
            batch_size *= _GPU_BATCHES
        self._represented: tuple[ImageReader, ImageReader] | None = None
        identity = f"{backbone.identity}/{self._precision}"
        self._pass = Pass(identity, backbone.size, engine or self._encode, batch_size)

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.backbone, self._device, self._precision)

    def resizing(self, reader: ImageReader) -> ImageReader:
        """As the backbone's. The images that `represent` has decoded may be kept."""
        if self._represented is not None and self._represented[0] is reader:
            return self._represented[1]
        return self.backbone.resizing(reader)

    def represent(self, reader: ImageReader, count: int) -> Embeddings:
        """The first `count` images of `reader`."""
        title = f"Embedding with {self.backbone.name}"
        kept = Remembering(self.backbone.resizing(reader), self.backbone.size, count)
        self._represented = reader, kept
        records = run_pass(self._pass, kept, range(count), self.cache, title)
        names, width = records.dtype.names or (), records["mean"].shape[1]
        views = {
            name: slice(index * width, (index + 1) * width)
            for index, name in enumerate(view for view in _VIEWS if view in names)
        }
        masks = records["mask"].astype(np.float16) if "mask" in names else None
        matrix = _features(records)
        return Embeddings(matrix, views, masks)

    def embed(self, pixels: Pixels) -> Array:
        """(N, features) of images (N, 3, S, S) at the backbone's size, such as edited ones.

        To compare them with those of `represent`, read them through `resizing`.
        """
        rows = range(len(pixels))
        return _features(run_pass(self._pass, _InMemory(pixels), rows, self.cache, title=None))

    def embed_part(self, reader: ImageReader, masks: Array, rows: Array, part: Part) -> Array:
        """(rows, features), from a pass that sees nothing else of the images."""
        title = f"Embedding each {part} alone"
        parts = PartReader(self.resizing(reader), masks, part)
        return _features(run_pass(self._pass, parts, rows, self.cache, title))

    def _encode(self, batches: Iterator[Pixels]) -> Iterator[Array]:
        return map(self.encoder, batches)


def precision_on(device: str) -> Precision:
    """Half precision wherever the hardware has it built in."""
    if choose_device(device).type == "cuda":
        return "float16"
    return "bfloat16" if halving_pays(device) else "float32"


def _features(records: Array) -> Array:
    return np.hstack([records[view] for view in _VIEWS if view in (records.dtype.names or ())])


@dataclass(frozen=True, eq=False)
class _InMemory:
    pixels: Pixels

    def read(self, row: int, size: int | None = None) -> Pixels:
        return np.asarray(self.pixels[row].transpose(1, 2, 0))

    def key(self, row: int) -> str:
        return hashlib.sha256(self.pixels[row].tobytes()).hexdigest()
