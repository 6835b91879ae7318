"""Runs a user's model or code without leaving a trace on their training."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import torch
from torch import nn

from featrace.training.models import seeded
from featrace.training.own_generators import OwnGenerator, seeded_own


@contextmanager
def fixed_draws(seed: int, own: Sequence[OwnGenerator] = ()) -> Iterator[None]:
    """Seed the global generators, and the `own` ones of users' code, then put them all back."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        with seeded(seed), seeded_own(own, seed):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


@contextmanager
def evaluating(model: nn.Module, device: torch.device) -> Iterator[None]:
    """Evaluation mode. Each layer's own mode comes back, since some may have been frozen.

    Modes change through `train()`, which some layers override: TinyViT drops a cache there, and
    LoRA merges weights. Unmerging leaves a rounding error, so such a layer's weights are put back.
    """
    modes = {module: module.training for module in model.modules()}
    kept = [
        (weight, weight.detach().clone())
        for module in modes
        if type(module).train is not nn.Module.train
        for weight in module.parameters(recurse=False)
    ]
    # Under autocast, weights cast without a gradient would be cached for the training step.
    kind = device.type if torch.amp.is_autocast_available(device.type) else "cpu"
    try:
        _set_modes(dict.fromkeys(modes, False))
        with torch.no_grad(), torch.autocast(kind, enabled=False):
            yield
    finally:
        _set_modes(modes)
        for weight, value in kept:
            # Through `data`, so that a backward pass that is still to come sees no change.
            weight.data.copy_(value)


def _set_modes(modes: dict[nn.Module, bool]) -> None:
    """`modes` lists parents before their children, whose modes a parent's `train()` also sets."""
    for module, training in modes.items():
        if module.training != training:
            with suppress(NotImplementedError):  # An exported program has one mode only.
                module.train(training)
            module.training = training


def unwrapped(model: nn.Module) -> nn.Module:
    """The model inside any layers of torch.compile, DataParallel and DistributedDataParallel."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrapped(model.module)
    compiled = dict(model.named_children()).get("_orig_mod")
    return model if compiled is None else unwrapped(compiled)
