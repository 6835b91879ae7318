"""Users' callables, behind one calling convention each, with their results checked."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from featrace.errors import InputError
from featrace.theory.multiview.settings import Settings
from featrace.training.multiview import psi

Function = Callable[..., Any]

_ACTIVATIONS: dict[str, Function] = {
    "linear": torch.clone,
    "tanh": torch.tanh,
    "relu": torch.relu,
    "gelu": functional.gelu,
}
_OPTIMIZERS: dict[str, Function] = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "rmsprop": torch.optim.RMSprop,
}
_LABEL_NAMES = ("y", "label", "labels", "target", "targets")
_BINARY = 2


@dataclass(frozen=True)
class Parts:
    """None stands for the paper's: no transform, psi, and SGD."""

    transform: Function | None
    activation: Function | None
    optimizer: Function | None

    @classmethod
    def of(
        cls,
        transform: Function | None,
        activation: Function | str | None,
        optimizer: Function | str | None,
    ) -> "Parts":
        if isinstance(activation, nn.Module) and list(activation.parameters()):
            raise InputError(
                "The activation has parameters, and only the filters are trained. Give a fixed "
                "function, such as lambda z: torch.nn.functional.leaky_relu(z, 0.25)."
            )
        return cls(
            transform,
            _ACTIVATIONS[activation] if isinstance(activation, str) else activation,
            _OPTIMIZERS[optimizer] if isinstance(optimizer, str) else optimizer,
        )


class Transform:
    """Calls f(x), f(x, generator), f(x, y) or f(x, y, generator), which returns x or (x, y)."""

    def __init__(self, function: Function) -> None:
        self._function = function
        names = [
            parameter.name
            for parameter in list(_parameters(function).values())[1:]
            if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            and (parameter.default is parameter.empty or parameter.name == "generator")
        ]
        self._takes_labels = len(names) > 1 or any(name in _LABEL_NAMES for name in names)
        self._takes_generator = len(names) > self._takes_labels

    def __call__(self, x: Tensor, y: Tensor, generator: Generator) -> tuple[Tensor, Tensor]:
        extra = [y.clone()] * self._takes_labels + [generator] * self._takes_generator
        result = self._function(x.clone(), *extra)
        pair = isinstance(result, tuple | list) and len(result) == _BINARY
        new_x, new_y = result if pair else (result, y)
        if not (isinstance(new_x, Tensor) and isinstance(new_y, Tensor)):
            raise InputError(
                f"The transform returned a {type(result).__name__}. Return the patches as a "
                "tensor, or a pair of tensors (patches, labels)."
            )
        labels_fit = new_y.shape == (*new_x.shape[:1], *y.shape[1:])
        if new_x.ndim != x.ndim or new_x.shape[-1] != x.shape[-1] or not labels_fit:
            raise InputError(
                f"The transform was given patches of shape {tuple(x.shape)}, and returned "
                f"{tuple(new_x.shape)} with labels of shape {tuple(new_y.shape)}. Keep the axes "
                "(samples, patches, d), the same d, and one label for each sample."
            )
        return new_x.to(x.dtype), new_y.to(y.dtype)


class Activation:
    """The hidden layer, on tensors whose last axis is the channels.

    With two classes, the second half of the channels applies -f(-z). That changes nothing for an
    odd f such as the paper's, and gives any other, such as ReLU, a second layer of fixed signs.
    f(0) is taken off, so that an empty patch adds nothing.
    """

    def __init__(self, function: Function | None, settings: Settings) -> None:
        self._function = function or partial(psi, q=settings.q)
        self._signs = torch.ones((), dtype=torch.float64)
        if function is not None and settings.classes == _BINARY:
            self._signs = torch.ones(settings.channels, dtype=torch.float64)
            self._signs[(settings.channels + 1) // 2 :] = -1
        self._at_zero = _checked_activation(self._function)

    def __call__(self, z: Tensor) -> Tensor:
        result: Tensor = self._signs * (self._function(self._signs * z) - self._at_zero)
        return result


def make_optimizer(factory: Function | None, weight: Tensor, settings: Settings) -> Any:
    """`factory([weight])`, with lr, momentum and weight_decay where it leaves them open."""
    factory = factory or torch.optim.SGD
    bound = factory.keywords if isinstance(factory, partial) else {}
    takes = _parameters(factory).keys() - bound.keys()
    options: dict[str, Any] = {"lr": settings.eta, "weight_decay": settings.weight_decay}
    options["momentum"] = settings.momentum
    for name in ("weight_decay", "momentum"):
        if options[name] and name not in takes:
            raise InputError(
                f"The optimizer takes no {name}, or has its own, so --{name.replace('_', '-')} "
                "would be ignored. Leave it out."
            )
    made = factory([weight], **{name: options[name] for name in options if name in takes})
    if not isinstance(made, torch.optim.Optimizer):
        raise InputError(
            f"The optimizer returned a {type(made).__name__}. Give a function from the parameters "
            "to a torch optimiser, such as lambda parameters: torch.optim.Adam(parameters, 0.001)."
        )
    return made


def take_step(optimizer: Any, closure: Callable[[], Tensor]) -> None:
    """Only a method such as L-BFGS is handed the closure, since many others would ignore it."""
    wanted = _parameters(optimizer.step).get("closure")
    if wanted is not None and wanted.default is wanted.empty:
        optimizer.step(closure)
    else:
        closure()
        optimizer.step()


def _checked_activation(function: Function) -> Tensor:
    """f(0), once f is known to act on each entry alone, as the test errors assume."""
    z = torch.linspace(-3, 3, 25, dtype=torch.float64, requires_grad=True)
    try:
        whole, halves = function(z * 1), [function(part * 1) for part in z.split(10)]
    except (TypeError, RuntimeError) as error:
        raise InputError(
            f"The activation failed on a torch tensor ({error}). Write it with torch's functions."
        ) from error
    if not (isinstance(whole, Tensor) and whole.shape == z.shape and whole.requires_grad):
        raise InputError(
            "The activation must return a tensor of its input's shape, through which gradients "
            "pass. Write it with torch's functions."
        )
    if not torch.allclose(whole, torch.cat(halves)):
        raise InputError(
            "The activation is random, not finite, or mixes its entries. Give a fixed function of "
            "each entry alone. For dropout, use a transform."
        )
    at_zero: Tensor = function(torch.zeros(1, dtype=torch.float64))
    return at_zero


def _parameters(function: Function) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(
            function.forward if isinstance(function, nn.Module) else function
        ).parameters
    except (TypeError, ValueError):  # torch's built-in functions have none
        return {}
