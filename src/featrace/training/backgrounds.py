"""Subjects on other backgrounds. Images are float (N, C, H, W), and masks (N, G, G) in 0..1."""

import torch
from torch import Generator, Tensor
from torch.nn import functional

# A mask's values from wholly outside the subject to wholly inside it.
_EDGE = (0.25, 0.45)
# A subject is erased with this much of a cell around it, since masks are coarse.
_MARGIN_FROM = 0.2
_COARSEST_FILL = 16
_TINY = 1e-6


def swap_backgrounds(images: Tensor, masks: Tensor, generator: Generator) -> Tensor:
    """Each subject on the background of another image of the batch."""
    order = torch.randperm(len(images), generator=generator)
    partners = torch.empty_like(order).index_copy(0, order, order.roll(1)).to(images.device)
    return on_backgrounds(images, masks, without_subjects(images, masks)[partners])


def swap_some_backgrounds(images: Tensor, masks: Tensor, generator: Generator) -> Tensor:
    """Half of the images stay as they are, since a model must still know untouched ones."""
    swapped = torch.rand(len(images), 1, 1, 1, generator=generator).to(images.device) < 0.5
    return torch.where(swapped, swap_backgrounds(images, masks, generator), images)


def on_backgrounds(images: Tensor, masks: Tensor, backgrounds: Tensor) -> Tensor:
    low, high = _EDGE
    inside = ((_at_size(masks, images) - low) / (high - low)).clamp(0, 1)
    return torch.lerp(backgrounds, images, inside)


def without_subjects(images: Tensor, masks: Tensor) -> Tensor:
    """The hole is filled from its surroundings, ever more finely, so no outline is left."""
    kept = (_at_size(masks, images) < _MARGIN_FROM).to(images)
    fill, side = torch.full_like(images[..., :1, :1], 0.5), 1
    while side <= _COARSEST_FILL:
        known = functional.adaptive_avg_pool2d(kept, side)
        means = functional.adaptive_avg_pool2d(images * kept, side) / (known + _TINY)
        fill = torch.lerp(_resized(fill, (side, side)), means, (4 * known).clamp(max=1))
        side *= 2
    return torch.lerp(_resized(fill, images.shape[2:]), images, kept)


def _at_size(masks: Tensor, images: Tensor) -> Tensor:
    return _resized(masks[:, None].to(images), images.shape[2:])


def _resized(images: Tensor, size: tuple[int, ...]) -> Tensor:
    return functional.interpolate(images, size, mode="bilinear", align_corners=False)
