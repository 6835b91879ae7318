"""Editors as transforms of tensors, at any size."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional

from featrace.arrays import Array
from featrace.modalities.images.editing.editors import DONORS, Editor, Region, apply_editors
from featrace.modalities.images.editing.moving import MovingMark
from featrace.training.augmentations import Transform


def editing(editors: Sequence[Editor], size: int, shuffles: bool = True) -> Transform:
    """Editors that were fitted at `size`, as a transform of images of any size."""
    moving = [editor for editor in editors if isinstance(editor, MovingMark)]
    fixed = [editor for editor in editors if not isinstance(editor, MovingMark)]
    wiped = np.zeros((size, size), bool)
    for editor in editors:
        wiped |= editor.mask if isinstance(editor, Region) else False

    def applied(own: Sequence[Editor], images: Tensor, donors: Array | None) -> Tensor:
        edited = apply_editors(own, 255 * images.cpu().numpy(), donors)
        return torch.from_numpy(edited).div_(255).to(images)

    def edit(images: Tensor, generator: Generator) -> Tensor:
        drawn = torch.randint(DONORS, (len(images),), generator=generator).numpy()
        donors, whole = drawn if shuffles else None, images.detach().float()
        # These find their marks at any size, and best at the largest.
        whole = applied(moving, whole, donors) if moving else whole
        if not fixed:
            return whole.to(images.dtype)
        small = _resized(whole, (size, size))
        result = applied(fixed, small, donors)
        if small.shape != images.shape:
            # Finer detail is kept, except where the artefact itself is part of it.
            shape = (images.shape[2], images.shape[3])
            mask = _resized(torch.from_numpy(wiped)[None, None].to(small), shape) > 0
            shifted = (whole + _resized(result - small, shape)).clamp(0, 1)
            result = torch.where(mask, _resized(result, shape), shifted)
        return result.to(images.dtype)

    return edit


def _resized(images: Tensor, shape: tuple[int, int]) -> Tensor:
    if images.shape[2:] == shape:
        return images
    return functional.interpolate(images, shape, mode="bilinear", antialias=True)
