"""What the user asked of an audit."""

import inspect
import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from featrace.data.split import Purpose
from featrace.errors import InputError
from featrace.training.callables import load_callable

Plugins = Sequence[Any] | Mapping[str, Any]

NO_BACKBONE = "none"
DEFAULT_NETWORK = "small"
DEFAULT_BATCH_SIZE = 64
_LEAST = {"epochs": 1, "batch_size": 4, "seed": 0, "size": 16}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `audit`, which documents them, but for those that give the samples."""

    size: int | None
    scan_only: bool
    measure_only: bool
    backbone: str | None
    namer: str | None
    words: Sequence[str]
    attributes: tuple[str, ...] = ()
    model: str | os.PathLike[str] | Callable[..., Any] | None
    weights: str | os.PathLike[str] | None
    mean: Sequence[float] | None
    std: Sequence[float] | None
    outputs: Sequence[int] | None
    epochs: int | None
    learning_rate: float | None
    batch_size: int | None
    remedies: Sequence[str] | None
    augmentations: Plugins
    cues: Plugins
    device: str
    seed: int

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            value = getattr(self, name)
            if value is not None and (int(value) != value or value < least):
                raise InputError(f"{name} must be a whole number from {least} up, not {value}.")
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise InputError(f"The learning rate must be above 0, not {self.learning_rate}.")
        if self.scan_only and self.measure_only:
            raise InputError("--scan-only uses no model and --measure-only needs one. Give one.")
        if self.outputs is not None and not self.measure_only:
            raise InputError("--outputs picks a trained model's outputs: add --measure-only.")

    @property
    def purpose(self) -> Purpose:
        if self.scan_only:
            return "scan"
        return "measure" if self.measure_only else "train"

    @property
    def asks_for_a_network(self) -> bool:
        """Whether any setting is one that only a network has."""
        own = (self.model, self.weights, self.mean, self.std)
        training = (self.epochs, self.learning_rate, self.batch_size)
        return self.measure_only or any(value is not None for value in (*own, *training))

    @property
    def network(self) -> str | os.PathLike[str] | Callable[..., Any]:
        return DEFAULT_NETWORK if self.model is None else self.model

    def described(self) -> dict[str, object]:
        given = {field.name: describe(getattr(self, field.name)) for field in fields(self)}
        batch_size = self.batch_size or DEFAULT_BATCH_SIZE
        return given | {"model": describe(self.network), "batch_size": batch_size}


def describe(value: Any) -> object:
    """A setting as it can be written down: objects by their name."""
    if value is None or isinstance(value, str | int | float | os.PathLike):
        return value
    if isinstance(value, Mapping):
        return [str(key) for key in value]
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    return getattr(value, "__name__", type(value).__name__)


def source_text(value: Any) -> str:
    """The code of a user's function or class, to notice when it has been edited."""
    with suppress(OSError, TypeError):
        return inspect.getsource(value if inspect.isroutine(value) else type(value))
    return str(describe(value))


def named(plugins: Plugins) -> dict[str, Any]:
    """Users' callables by name, with `module:function` and `file.py:function` loaded."""
    if isinstance(plugins, Mapping):
        pairs = [(str(name), plugin) for name, plugin in plugins.items()]
    else:
        listed = [plugins] if isinstance(plugins, str) or callable(plugins) else plugins
        pairs = [(str(describe(plugin)).rpartition(":")[2], plugin) for plugin in listed]
    if len(dict(pairs)) < len(pairs):
        raise InputError("Two of your functions have the same name. Name them with a dictionary.")
    return {name: load_callable(item) if isinstance(item, str) else item for name, item in pairs}
