"""Whether a method needs single coordinates, or only the inner products that a reduced draw keeps.

A reduced draw is the full one in another orthonormal frame, less the directions in which nothing
lies. A method is exact on it if it commutes with every map into a larger frame. That is tried here
on random maps, so it is a test and no proof: a branch that the trials never take goes unseen.
"""

from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Generator, Tensor

from featrace.theory.multiview import recipe
from featrace.theory.multiview.settings import Settings
from featrace.training.autograd.parts import Function, Parts, Transform, make_optimizer, take_step
from featrace.training.undisturbed import fixed_draws

_TRIALS = 48
# Clipping acts only at some sizes.
_SCALES = (1e-4, 1.0, 1e4)
_OPTIMIZER_STEPS = 12
_NARROW, _WIDE = 24, 48
_MOST_ROWS = 256
_TOLERANCE = 1e-9


def tied_to_coordinates(settings: Settings, parts: Parts) -> str | None:
    """The part that depends on the frame, or None. An activation sees only inner products."""
    generator = Generator().manual_seed(0)
    frame = torch.linalg.qr(_normal(generator, _WIDE, _NARROW))[0].T
    if parts.transform and not _transform_commutes(settings, parts.transform, frame, generator):
        return "the transform"
    if parts.optimizer and not _optimizer_commutes(settings, parts.optimizer, frame, generator):
        return "the optimizer"
    return None


def _transform_commutes(
    settings: Settings, function: Function, frame: Tensor, generator: Generator
) -> bool:
    batch, patches = (
        min(size, _MOST_ROWS)
        for size in (recipe.batch_size(settings), recipe.patch_count(settings))
    )
    classes = torch.arange(batch) % settings.classes
    one_hot = torch.eye(settings.classes, dtype=torch.float64)[classes]
    labels = one_hot if recipe.banks(settings) > 1 else 2 * one_hot[:, 1] - 1
    try:
        # Copies, so that one with a state of its own starts the run untouched.
        twins = Transform(deepcopy(function)), Transform(deepcopy(function))
        for trial in range(_TRIALS):
            x = _SCALES[trial % len(_SCALES)] * _normal(generator, batch, patches, _NARROW)
            results = []
            for twin, given in zip(twins, (x, x @ frame), strict=True):
                with fixed_draws(trial):
                    results.append(twin(given, labels, Generator().manual_seed(trial)))
            (narrow, narrow_labels), (wide, wide_labels) = results
            if not (_close(narrow @ frame, wide) and _close(narrow_labels, wide_labels)):
                return False
    except Exception:  # It may be written for one d. A real fault shows again in training.
        return False
    return True


def _optimizer_commutes(
    settings: Settings, factory: Function, frame: Tensor, generator: Generator
) -> bool:
    for scale in _SCALES:
        start, goal = (_normal(generator, 4, _NARROW) for _ in range(2))
        with fixed_draws(0):
            narrow = _descend(settings, factory, start, _bowl(goal, scale))
        with fixed_draws(0):
            wide = _descend(settings, factory, start @ frame, _bowl(goal @ frame, scale))
        if not _close((narrow - start) @ frame, wide - start @ frame):
            return False
    return True


def _bowl(goal: Tensor, scale: float) -> Callable[[Tensor], Tensor]:
    """A loss whose gradient has the length `scale`, so that no step size makes it blow up."""
    return lambda weight: scale * (1 + (weight - goal).square().sum()).sqrt()


def _descend(
    settings: Settings, factory: Function, start: Tensor, loss: Callable[[Tensor], Tensor]
) -> Tensor:
    weight = start.clone().requires_grad_()
    optimizer = make_optimizer(factory, weight, settings)

    def closure() -> Tensor:
        optimizer.zero_grad()
        value = loss(weight)
        value.backward()
        return value

    for _ in range(_OPTIMIZER_STEPS):
        take_step(optimizer, closure)
    return weight.detach()


def _normal(generator: Generator, *shape: int) -> Tensor:
    return torch.randn(shape, generator=generator, dtype=torch.float64)


def _close(one: Tensor, other: Tensor) -> bool:
    size = float(one.abs().max())
    return one.shape == other.shape and bool(((one - other).abs() <= _TOLERANCE * size).all())
