"""Batched augmentations. Each draws for every sample, from the generator that it is given.

Images are float (N, C, H, W) in 0..1. Draws are made on the CPU, so a seed gives the same
augmentation on every device. Lengths are shares of the image's side.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Generator, Tensor
from torch.nn import functional

from featrace.training.batches import beside

Transform = Callable[[Tensor, Generator], Tensor]
# Returns the mixed images, each one's partner, and the weight that its own label keeps.
Mixer = Callable[[Tensor, Generator], tuple[Tensor, Tensor, Tensor]]

# Earlier steps leave rounding errors between the channels.
_GREY_WITHIN = 1e-4
_LARGEST_FOR_A_MATRIX = 512
# In pixels: four times the largest sigma.
_BLUR_REACH = 5


def chained(transforms: Sequence[Transform]) -> Transform:
    def in_turn(images: Tensor, generator: Generator) -> Tensor:
        for transform in transforms:
            images = transform(images, generator)
        return images

    return in_turn


def _uniform(images: Tensor, generator: Generator, low: float, high: float, n: int = 1) -> Tensor:
    """(N, n, 1, 1) draws."""
    draws = torch.rand(len(images), n, 1, 1, generator=generator)
    return beside((low + (high - low) * draws).to(images.dtype), images)


def windows(images: Tensor, height: int, width: int, generator: Generator) -> Tensor:
    """One random window of each image."""
    views = images.unfold(2, height, 1).unfold(3, width, 1)
    top = torch.randint(views.shape[2], (len(images),), generator=generator)
    left = torch.randint(views.shape[3], (len(images),), generator=generator)
    each, top, left = beside(torch.stack([torch.arange(len(images)), top, left]), images)
    return views[each, :, top, left]


def crop(images: Tensor, generator: Generator) -> Tensor:
    """Mirror-pad by an eighth, then cut a random window of the original size."""
    height, width = images.shape[2:]
    rows, columns = (min(side - 1, max(1, side // 8)) for side in (height, width))
    padded = functional.pad(images, (columns, columns, rows, rows), mode="reflect")
    return windows(padded, height, width, generator)


def flip(images: Tensor, generator: Generator) -> Tensor:
    return torch.where(_uniform(images, generator, 0, 1) < 0.5, images.flip(3), images)


def vertical_flip(images: Tensor, generator: Generator) -> Tensor:
    return torch.where(_uniform(images, generator, 0, 1) < 0.5, images.flip(2), images)


def quarter_turns(images: Tensor, generator: Generator) -> Tensor:
    """Zero to three quarter turns; zero or two if the images are not square."""
    step = 1 if images.shape[2] == images.shape[3] else 2
    turns = step * torch.randint(4 // step, (len(images),), generator=generator)
    turned = images.clone()
    for count in range(step, 4, step):
        turned[turns == count] = images[turns == count].rot90(count, (2, 3))
    return turned


def rotation(images: Tensor, generator: Generator) -> Tensor:
    """Up to 20 degrees either way."""
    angle = _uniform(images, generator, -1, 1).flatten() * math.radians(20)
    cos, sin, zero = angle.cos(), angle.sin(), torch.zeros_like(angle)
    aspect = images.shape[2] / images.shape[3]
    matrix = torch.stack([cos, -sin * aspect, zero, sin / aspect, cos, zero], dim=1)
    grid = functional.affine_grid(matrix.view(-1, 2, 3), list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def blur(images: Tensor, generator: Generator) -> Tensor:
    """Gaussian, with sigma from nothing to 1.25 px. Some stay sharp, as test images are."""
    sigma = _uniform(images, generator, -0.25, 1.25).clamp(min=0.05)

    if max(images.shape[2:]) > _LARGEST_FOR_A_MATRIX:
        return _smoothed_rows(_smoothed_rows(images, sigma).mT, sigma).mT

    def smoother(side: int) -> Tensor:
        position = torch.arange(side).to(images)
        distance = (position[:, None] - position).square()
        # The floor keeps weights clear of denormal numbers, which are slow to multiply.
        return (-distance / (2 * sigma**2)).clamp(min=-30).softmax(dim=-1)

    return smoother(images.shape[2]) @ images @ smoother(images.shape[3]).mT


def _smoothed_rows(images: Tensor, sigma: Tensor) -> Tensor:
    """The same as the matrix, in time that is linear in the pixels."""
    width = images.shape[3]
    padded = functional.pad(images, (_BLUR_REACH, _BLUR_REACH))
    inside = functional.pad(images.new_ones(width), (_BLUR_REACH, _BLUR_REACH))
    total, weights = torch.zeros_like(images), images.new_zeros(len(images), 1, 1, width)
    for start in range(2 * _BLUR_REACH + 1):
        weight = (-((start - _BLUR_REACH) ** 2) / (2 * sigma**2)).clamp(min=-30).exp()
        total.addcmul_(padded[..., start : start + width], weight)
        weights.addcmul_(inside[start : start + width], weight)
    return total / weights


def _alike_where_grey(images: Tensor, draws: Tensor) -> Tensor:
    """`draws` for each channel, with the first one's in all channels of a grey image."""
    grey = (images - images[:, :1]).abs().flatten(1).amax(dim=1) < _GREY_WITHIN
    return torch.where(grey[:, None, None, None], draws[:, :1], draws)


def noise(images: Tensor, generator: Generator) -> Tensor:
    """Gaussian, with a standard deviation from 0 to 0.15."""
    draws = _alike_where_grey(images, torch.randn(images.shape, generator=generator).to(images))
    return (images + draws * _uniform(images, generator, 0, 0.15)).clamp(0, 1)


def colour_jitter(images: Tensor, generator: Generator) -> Tensor:
    """Saturation within 40%, contrast and brightness within 30%, and a shift of each channel."""
    grey = images.mean(dim=1, keepdim=True)
    level = grey.mean(dim=(2, 3), keepdim=True)
    images = torch.lerp(grey, images, _uniform(images, generator, 0.6, 1.4))
    images = torch.lerp(level, images, _uniform(images, generator, 0.7, 1.3))
    shift = _alike_where_grey(images, _uniform(images, generator, -0.08, 0.08, n=images.shape[1]))
    return (images * _uniform(images, generator, 0.7, 1.3) + shift).clamp(0, 1)


def _boxes(images: Tensor, generator: Generator, side: Tensor | float) -> Tensor:
    """(N, 1, H, W) masks of one box each, clipped by the image's edge."""
    rows, columns = ((torch.arange(n).to(images) + 0.5) / n for n in images.shape[2:])
    in_rows = (rows[:, None] - _uniform(images, generator, 0, 1)).abs() < side / 2
    return in_rows & ((columns - _uniform(images, generator, 0, 1)).abs() < side / 2)


def cutout(images: Tensor, generator: Generator) -> Tensor:
    """A grey box, three eighths of the side."""
    return images.masked_fill(_boxes(images, generator, 0.375), 0.5)


def mixup(images: Tensor, generator: Generator) -> tuple[Tensor, Tensor, Tensor]:
    partner = torch.randperm(len(images), generator=generator).to(images.device)
    weight = _uniform(images, generator, 0, 1)
    return torch.lerp(images[partner], images, weight), partner, weight.flatten()


def cutmix(images: Tensor, generator: Generator) -> tuple[Tensor, Tensor, Tensor]:
    partner = torch.randperm(len(images), generator=generator).to(images.device)
    box = _boxes(images, generator, _uniform(images, generator, 0, 1).sqrt())
    return torch.where(box, images[partner], images), partner, 1 - box.float().mean(dim=(1, 2, 3))


TRANSFORMS: dict[str, Transform] = {
    "crop": crop,
    "flip": flip,
    "rotation": rotation,
    "blur": blur,
    "noise": noise,
    "colour_jitter": colour_jitter,
    "cutout": cutout,
    "vertical_flip": vertical_flip,
    "quarter_turns": quarter_turns,
}
MIXERS: dict[str, Mixer] = {"mixup": mixup, "cutmix": cutmix}
