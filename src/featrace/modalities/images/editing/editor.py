"""Edited images, in the form that a learner's models take them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from featrace.arrays import Array, Pixels
from featrace.evaluate.model import Augmented, Mitigation
from featrace.modalities.images.editing.lazy import SWAP_BACKGROUNDS
from featrace.modalities.images.images import Images
from featrace.progress import stage
from featrace.training.augmentations import Mixer, Transform
from featrace.training.backgrounds import on_backgrounds, swap_backgrounds, without_subjects

if TYPE_CHECKING:
    from featrace.modalities.images.encoding.embedder import Embedder

# In pixels: 256 images of 64 px, or 20 of 224.
_BATCH_AREA = 256 * 64**2
_MOST_IN_BATCH = 256
_LEAST_IN_BATCH = 16
# Each augmented copy costs a pass of the backbone, so only a part of the images gets one.
_COPIED_SHARE, _LEAST_COPIES, _MOST_STAND_INS = 0.2, 300, 2000


@dataclass(frozen=True, eq=False)
class Augmentation:
    """`replaces`: it works only if no original is kept. `swaps`: it exchanges backgrounds."""

    transform: Transform | None = None
    mixer: Mixer | None = None
    replaces: bool = False
    swaps: bool = False


@dataclass(frozen=True, eq=False)
class ImageEditor:
    """A model's inputs are the `embedder`'s features, or with none, the shrunken images.

    masks: of every image's subject, if a backbone found them.
    """

    images: Images
    embedder: "Embedder | None" = None
    masks: Array | None = None

    @property
    def size(self) -> int:
        return self.embedder.backbone.size if self.embedder else self.images.size

    def edited(
        self, rows: Array, transforms: Sequence[Any], seed: int, partners: Array | None = None
    ) -> Array:
        generator, inputs = torch.Generator().manual_seed(seed), []
        others = self._batches(rows if partners is None else partners)
        for own, other in zip(self._batches(rows), others, strict=True):
            images = self._read(own)
            for transform in transforms:
                if transform == SWAP_BACKGROUNDS:
                    images = on_backgrounds(images, self.masks_of(own), self._backgrounds(other))
                else:
                    images = transform(images, generator)
            inputs.append(self._as_inputs(images))
        return np.concatenate(inputs)

    def augmented(
        self,
        mitigation: Mitigation,
        draw: Callable[[int], list[Array]],
        available: int,
        targets: Callable[[Array], Array],
        seed: int,
    ) -> Augmented:
        if mitigation.last_layer:
            return self._with_other_backgrounds(draw(available), targets)
        how: Augmentation = mitigation.augmentation
        count = max(_LEAST_COPIES, int(_COPIED_SHARE * available), how.replaces * _MOST_STAND_INS)
        batches = [batch for own in draw(count) for batch in self._batches(own)]
        generator, features, wanted = torch.Generator().manual_seed(seed), [], []
        rows = np.concatenate(batches)
        with stage(f"Embedding copies with {mitigation.name}", len(rows)) as advance:
            for batch in batches:
                images, own = self._read(batch), targets(batch)
                if how.swaps:
                    images = swap_backgrounds(images, self.masks_of(batch), generator)
                if how.transform:
                    images = how.transform(images, generator)
                if how.mixer:
                    images, partner, kept = how.mixer(images, generator)
                    share = kept.numpy()[:, None]
                    own = share * own + (1 - share) * own[partner.numpy()]
                features.append(self._as_inputs(images))
                wanted.append(own)
                advance(len(batch))
        # Swapped copies stand for as many images as the originals, however few were embedded.
        weight = available / len(rows) if how.swaps else 1
        return Augmented(
            rows, np.concatenate(features), np.concatenate(wanted), weight, how.replaces
        )

    def masks_of(self, rows: Array) -> Tensor:
        assert self.masks is not None
        return torch.tensor(self.masks[rows]).float()

    def backgrounds_alone(self, rows: Array) -> Array:
        return np.concatenate([self._as_inputs(self._backgrounds(b)) for b in self._batches(rows)])

    def spliced(self, rows: Array, partners: Array, mask: Array) -> Array:
        """Each image with its partner's pixels inside `mask` (size, size)."""
        pairs = zip(self._batches(rows), self._batches(partners), strict=True)
        inside = torch.tensor(mask)
        spliced = (torch.where(inside, self._read(other), self._read(own)) for own, other in pairs)
        return np.concatenate([self._as_inputs(images) for images in spliced])

    def _with_other_backgrounds(
        self, sets: list[Array], targets: Callable[[Array], Array]
    ) -> Augmented:
        """A swap in the features: each less its own background's, plus another's."""
        assert self.embedder is not None and self.masks is not None
        rows, reader = np.concatenate(sets), self.images.reader
        alone = self.embedder.embed_part(reader, self.masks, rows, "background")
        parts = np.split(alone, np.cumsum([len(own) for own in sets])[:-1])
        others = np.concatenate([np.roll(part, 1, axis=0) for part in parts])
        return Augmented(rows, others - alone, targets(rows), relative=True)

    def _batches(self, rows: Array) -> list[Array]:
        most = np.clip(_BATCH_AREA // self.size**2, _LEAST_IN_BATCH, _MOST_IN_BATCH)
        return np.array_split(rows, -(-len(rows) // most))

    def _read(self, rows: Array) -> Tensor:
        images = self.images
        if self.embedder:
            # Another filter than the unedited images had would count as part of the effect.
            images = replace(images, reader=self.embedder.resizing(images.reader))
        return torch.tensor(images.at(rows, self.size)) / 255

    def _backgrounds(self, rows: Array) -> Tensor:
        return without_subjects(self._read(rows), self.masks_of(rows))

    def _as_inputs(self, images: Tensor) -> Array:
        pixels = as_pixels(images)
        return self.embedder.embed(pixels) if self.embedder else pixels


def as_pixels(images: Tensor) -> Pixels:
    return (255 * images).round().clamp(0, 255).to(torch.uint8).contiguous().numpy()
