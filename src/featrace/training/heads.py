"""Finds a network's last layers by running it, and gives them another number of outputs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from featrace.errors import InputError
from featrace.training.devices import memory_errors
from featrace.training.undisturbed import evaluating

Layer = nn.Linear | nn.Conv2d

# A distilled transformer averages two heads.
_MOST_HEADS = 3
# Half precision sums to one only this closely.
_SUM_TOLERANCE = 2e-3


@dataclass(frozen=True)
class Head:
    outputs: int
    layers: tuple[str, ...] = ()  # Empty if no plain linear or convolutional layer makes the logits
    ends_in_sigmoid: bool = False  # Whether a single output is a probability
    ends_in_softmax: bool = False  # Whether the outputs are a distribution


def find_head(model: nn.Module, network: nn.Module, size: int) -> Head:
    """Try `model` on two blank images. `network` is the part of it that the user gave."""
    names = {layer: name for name, layer in network.named_modules() if isinstance(layer, Layer)}
    ran: dict[Layer, Tensor] = {}

    def note(layer: Layer, inputs: object, output: Tensor) -> None:
        ran.pop(layer, None)
        ran[layer] = output.flatten()[:1].clone()

    hooks = [layer.register_forward_hook(note) for layer in names]
    try:
        logits = _trial(model, size)
    except (MemoryError, InputError):
        raise
    except Exception as error:
        raise InputError(
            f"The model fails on images of shape (2, 3, {size}, {size}): {error} "
            "It must turn RGB images into logits. If it was made for another size, give --size."
        ) from error
    finally:
        for hook in hooks:
            hook.remove()
    outputs = logits.shape[1]
    softmax = bool((logits >= 0).all() and ((logits.sum(dim=1) - 1).abs() < _SUM_TOLERANCE).all())
    fitting = [layer for layer in reversed(ran) if max(len(layer.weight), 2) == outputs]
    # An inner layer can have the width of the output by chance, so each choice is put to the test.
    for count in range(1, min(len(fitting), _MOST_HEADS) + 1):
        layers = fitting[:count]
        if _sets_the_width(model, layers, size, outputs + 1):
            width = len(layers[0].weight)
            squashed = width == 1 and torch.allclose(ran[layers[0]].sigmoid(), logits[0, 1])
            return Head(
                width, tuple(names[layer] for layer in layers), squashed, softmax and width > 1
            )
    return Head(outputs, ends_in_softmax=softmax)


def replace_head(network: nn.Module, head: Head, outputs: int) -> None:
    if not head.layers or head.ends_in_sigmoid:
        raise InputError(
            f"The model has {head.outputs} outputs for {outputs} classes, and no last linear layer "
            "to replace. Give a factory that takes the number of classes."
        )
    for name in head.layers:
        layer = network.get_submodule(name)
        assert isinstance(layer, Layer)
        _resize(layer, outputs)
        layer.reset_parameters()


def _trial(model: nn.Module, size: int) -> Tensor:
    with memory_errors(), evaluating(model, torch.device("cpu")):
        logits: Tensor = model(torch.full((2, 3, size, size), 0.5))
    if len(logits) != 2:
        raise ValueError(f"it returned {len(logits)} rows for 2 images")
    return logits


def _sets_the_width(model: nn.Module, layers: Sequence[Layer], size: int, outputs: int) -> bool:
    try:
        with _resized(layers, outputs):
            return _trial(model, size).shape[1] == outputs
    except MemoryError:
        raise
    except Exception:  # Whatever follows an inner layer fails in its own way.
        return False


@contextmanager
def _resized(layers: Sequence[Layer], outputs: int) -> Iterator[None]:
    before = [(layer, layer.weight, layer.bias) for layer in layers]
    try:
        for layer in layers:
            _resize(layer, outputs)
        yield
    finally:
        for layer, weight, bias in before:
            if layer.weight is not weight:
                _resize(layer, len(weight))
                layer.weight, layer.bias = weight, bias


def _resize(layer: Layer, outputs: int) -> None:
    layer.weight = nn.Parameter(torch.zeros(outputs, *layer.weight.shape[1:]))
    if layer.bias is not None:
        layer.bias = nn.Parameter(torch.zeros(outputs))
    if isinstance(layer, nn.Linear):
        layer.out_features = outputs
    else:
        layer.out_channels = outputs
