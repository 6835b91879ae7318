"""Editors as transforms of tensors, at any size."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Generator, Tensor
from torch.nn import functional

from featrace.cues.cue import Cue
from featrace.cues.edit.editors import DONORS, Editor, Region, apply_editors
from featrace.training.augmentations import Transform, chained


def shuffling(cues: Sequence[Cue], size: int) -> Transform:
    """Gives each image the cues of a random other one. Their editors were fitted at `size`."""
    return chained([cue.own_shuffle or editing(cue.editors, size) for cue in cues])


def removing(cues: Sequence[Cue], size: int) -> Transform:
    """A user's cue that has only a shuffle is shuffled."""
    return chained(
        [
            cue.own_removal or cue.own_shuffle or editing(cue.editors, size, shuffles=False)
            for cue in cues
        ]
    )


def editing(editors: Sequence[Editor], size: int, shuffles: bool = True) -> Transform:
    """Editors that were fitted at `size`, as a transform of images of any size."""
    wiped = np.zeros((size, size), bool)
    for editor in editors:
        wiped |= editor.mask if isinstance(editor, Region) else False

    def edit(images: Tensor, generator: Generator) -> Tensor:
        donors = torch.randint(DONORS, (len(images),), generator=generator).numpy()
        small = _resized(images.detach().float(), (size, size))
        edited = apply_editors(editors, 255 * small.cpu().numpy(), donors if shuffles else None)
        result = torch.from_numpy(edited).div_(255).to(small)
        if small.shape != images.shape:
            # Finer detail is kept, except where the cue itself is part of it.
            shape = (images.shape[2], images.shape[3])
            mask = _resized(torch.from_numpy(wiped)[None, None].to(small), shape) > 0
            shifted = (images + _resized(result - small, shape)).clamp(0, 1)
            result = torch.where(mask, _resized(result, shape), shifted)
        return result.to(images.dtype)

    return edit


def _resized(images: Tensor, shape: tuple[int, int]) -> Tensor:
    if images.shape[2:] == shape:
        return images
    return functional.interpolate(images, shape, mode="bilinear", antialias=True)
