"""Edited images, in the form that a learner's models take them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from featrace.arrays import Array, Pixels
from featrace.data.dataset import Images
from featrace.training.augmentations import Transform

# In pixels: 256 images of 64 px, or 20 of 224.
_BATCH_AREA = 256 * 64**2
_MOST_IN_BATCH = 256
_LEAST_IN_BATCH = 16


@dataclass(frozen=True, eq=False)
class Variants:
    """Images are edited at `size`. `encode` turns (N, 3, size, size) into a model's inputs."""

    images: Images
    size: int
    encode: Callable[[Pixels], Array] | None = None

    def batches(self, rows: Array) -> list[Array]:
        most = np.clip(_BATCH_AREA // self.size**2, _LEAST_IN_BATCH, _MOST_IN_BATCH)
        return np.array_split(rows, -(-len(rows) // most))

    def read(self, rows: Array) -> Tensor:
        return torch.tensor(self.images.at(rows, self.size)) / 255

    def as_inputs(self, images: Tensor) -> Array:
        pixels = as_pixels(images)
        return self.encode(pixels) if self.encode else pixels

    def edited(self, rows: Array, transform: Transform, seed: int) -> Array:
        generator = torch.Generator().manual_seed(seed)
        edited = (transform(self.read(batch), generator) for batch in self.batches(rows))
        return np.concatenate([self.as_inputs(images) for images in edited])

    def spliced(self, rows: Array, partners: Array, mask: Array) -> Array:
        """Each image with its partner's pixels inside `mask` (size, size)."""
        pairs = zip(self.batches(rows), self.batches(partners), strict=True)
        inside = torch.tensor(mask)
        spliced = (torch.where(inside, self.read(other), self.read(own)) for own, other in pairs)
        return np.concatenate([self.as_inputs(images) for images in spliced])


def as_pixels(images: Tensor) -> Pixels:
    return (255 * images).round().clamp(0, 255).to(torch.uint8).contiguous().numpy()
