"""Edited images, in the form that a learner's models take them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from featrace.arrays import Array, Pixels
from featrace.data.dataset import Images
from featrace.training.augmentations import Transform
from featrace.training.backgrounds import on_backgrounds, without_subjects

# In pixels: 256 images of 64 px, or 20 of 224.
_BATCH_AREA = 256 * 64**2
_MOST_IN_BATCH = 256
_LEAST_IN_BATCH = 16


@dataclass(frozen=True, eq=False)
class Variants:
    """Images are edited at `size`. `encode` turns (N, 3, size, size) into a model's inputs.

    masks: of every image's subject, if a backbone found them.
    """

    images: Images
    size: int
    encode: Callable[[Pixels], Array] | None = None
    masks: Array | None = None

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

    def masks_of(self, rows: Array) -> Tensor:
        assert self.masks is not None
        return torch.tensor(self.masks[rows]).float()

    def on_backgrounds_of(
        self, rows: Array, partners: Array, then: Transform | None = None, seed: int = 0
    ) -> Array:
        """Each row's subject on its partner's background."""
        generator, inputs = torch.Generator().manual_seed(seed), []
        for own, other in zip(self.batches(rows), self.batches(partners), strict=True):
            backgrounds = without_subjects(self.read(other), self.masks_of(other))
            images = on_backgrounds(self.read(own), self.masks_of(own), backgrounds)
            inputs.append(self.as_inputs(then(images, generator) if then else images))
        return np.concatenate(inputs)

    def backgrounds_alone(self, rows: Array) -> Array:
        erased = (
            without_subjects(self.read(own), self.masks_of(own)) for own in self.batches(rows)
        )
        return np.concatenate([self.as_inputs(images) for images in erased])

    def spliced(self, rows: Array, partners: Array, mask: Array) -> Array:
        """Each image with its partner's pixels inside `mask` (size, size)."""
        pairs = zip(self.batches(rows), self.batches(partners), strict=True)
        inside = torch.tensor(mask)
        spliced = (torch.where(inside, self.read(other), self.read(own)) for own, other in pairs)
        return np.concatenate([self.as_inputs(images) for images in spliced])


def as_pixels(images: Tensor) -> Pixels:
    return (255 * images).round().clamp(0, 255).to(torch.uint8).contiguous().numpy()
