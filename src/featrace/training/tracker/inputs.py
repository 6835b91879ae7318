"""A model's inputs, which are one tensor or a dict of tensors with a row for each sample."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from featrace.errors import InputError
from featrace.training.batches import as_float
from featrace.training.devices import moved

Inputs = Tensor | dict[str, Tensor]

_VALUES_A_BATCH = 2**19
_LEAST_BATCH, _MOST_BATCH = 16, 1024
# Token ids are few numbers, but a transformer's activations for them are many.
_DICT_BATCH = 32


def as_tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach().cpu()
    return torch.from_numpy(np.array(values))


def as_inputs(values: Any) -> Inputs:
    """On the CPU. A dict loses the entries that hold text, such as the sentences themselves."""
    if not isinstance(values, Mapping):
        return as_tensor(values)
    return {
        name: as_tensor(part)
        for name, part in values.items()
        if isinstance(part, Tensor) or np.asarray(part).dtype.kind not in "US"
    }


def tensors(inputs: Inputs) -> list[Tensor]:
    return [inputs] if isinstance(inputs, Tensor) else list(inputs.values())


def each(function: Callable[[Tensor], Tensor], inputs: Inputs) -> Inputs:
    if isinstance(inputs, Tensor):
        return function(inputs)
    return {name: function(part) for name, part in inputs.items()}


def count(inputs: Inputs) -> int:
    return len(tensors(inputs)[0])


def shape(inputs: Inputs) -> tuple[int, ...] | dict[str, tuple[int, ...]]:
    if isinstance(inputs, Tensor):
        return tuple(inputs.shape)
    return {name: tuple(part.shape) for name, part in inputs.items()}


def is_images(part: Tensor) -> bool:
    """Whether it has the axes (N, channels, height, width)."""
    return part.ndim == 4


def as_fed(inputs: Inputs) -> Inputs:
    """uint8 as floats in 0..1. In a dict that is for images only, since a mask may be uint8."""
    if isinstance(inputs, Tensor):
        return as_float(inputs)
    return each(lambda part: as_float(part) if is_images(part) else part, inputs)


def batches(inputs: Inputs) -> Iterator[Inputs]:
    if isinstance(inputs, Tensor):
        size = np.clip(_VALUES_A_BATCH // inputs[0].numel(), _LEAST_BATCH, _MOST_BATCH)
        yield from inputs.split(int(size))
    else:
        for parts in zip(*(part.split(_DICT_BATCH) for part in inputs.values()), strict=True):
            yield dict(zip(inputs, parts, strict=True))


def call(model: nn.Module, batch: Inputs, weights: Tensor) -> Any:
    """The model's output for a copy of `batch`, on the device and in the type of `weights`.

    A dict is spread over the keywords of `forward`, or given whole if that names none of its keys.
    """
    # A copy, since a model may change its input in place.
    batch = as_fed(each(lambda part: moved(part, weights.device, copy=True), batch))
    if weights.is_floating_point():
        batch = each(lambda part: part.to(weights) if part.is_floating_point() else part, batch)
    if isinstance(batch, Tensor):
        return model(batch)
    parameters = inspect.signature(model.forward).parameters
    named = {name: part for name, part in batch.items() if name in parameters}
    kinds = {parameter.kind for parameter in parameters.values()}
    try:
        if not named and inspect.Parameter.POSITIONAL_OR_KEYWORD in kinds:
            return model(batch)
        return model(**(batch if inspect.Parameter.VAR_KEYWORD in kinds else named))
    except (TypeError, AttributeError, KeyError) as error:
        raise InputError(
            f"The model failed on the probe's inputs {list(batch)} ({type(error).__name__}: "
            f"{error}). Name them as its forward method does, {list(parameters)}, or give the "
            "probe as (tensor, labels)."
        ) from error
