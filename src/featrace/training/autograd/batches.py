"""What each step shows: the built-in methods on written-out patches, then the user's transform."""

from collections.abc import Iterator
from math import sqrt

import numpy as np
import torch
from torch import Generator, Tensor

from featrace.theory.multiview import recipe
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.general.choices import Choices, choose
from featrace.theory.multiview.sampling import stream
from featrace.training.autograd.parts import Function, Transform


def written_out(draw: Draw) -> tuple[Tensor, Tensor]:
    """The patches (N, P, r), and the labels: (N,) of +1 and -1, or one-hot with more classes."""
    patches = np.empty((len(draw.labels), recipe.patch_count(draw.settings), draw.filters.shape[1]))
    for index in range(len(patches)):
        patches[index] = draw.patches(index)
    banks = recipe.banks(draw.settings)
    labels = draw.labels.astype(float) if banks == 1 else np.eye(banks)[draw.labels]
    return torch.from_numpy(patches), torch.from_numpy(labels)


def batches(
    draw: Draw, patches: Tensor, labels: Tensor, transform: Function | None
) -> Iterator[tuple[Tensor, Tensor]]:
    """The built-in methods make the choices that they make in the exact engines."""
    settings, injected = draw.settings, stream(draw.seed, "inject")
    altered = settings.batch_size or settings.permute or recipe.late_methods(settings)
    generator = Generator().manual_seed(draw.seed)
    own = Transform(transform) if transform else None
    for choices in choose(settings, draw.seed):
        for step in range(len(choices.samples)):
            x, y = _chosen(patches, labels, choices, step) if altered else (patches, labels)
            if settings.inject:
                noise = torch.from_numpy(injected.standard_normal(x.shape))
                x = x + settings.inject / sqrt(settings.dimension) * noise
            yield own(x, y, generator) if own else (x, y)


def _chosen(patches: Tensor, labels: Tensor, choices: Choices, step: int) -> tuple[Tensor, Tensor]:
    samples = torch.from_numpy(choices.samples[step])
    x, y = patches[samples], labels[samples]
    if choices.partners is not None and choices.own is not None:
        partners, own = torch.from_numpy(choices.partners[step]), torch.tensor(choices.own[step])
        x = torch.lerp(patches[partners], x, own[..., None])
        y = torch.lerp(labels[partners], y, own.mean(dim=1, keepdim=y.ndim > 1))
    if choices.kept is not None:
        x = x * torch.from_numpy(choices.kept[step])[..., None]
    if choices.gains is not None:
        gains = torch.from_numpy(choices.gains[step])[:, None, :, None]
        x = (x.unflatten(-1, (gains.shape[2], -1)) * gains).flatten(-2)
    return x, y
