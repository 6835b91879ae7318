"""A transform, an activation and an optimiser of one's own, and the engine that they allow."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from featrace.errors import InputError, nearest_names
from featrace.jobs.multiview import methods
from featrace.jobs.sweep.functions import function_name
from featrace.jobs.sweep.job import Function, Job, find_function
from featrace.theory.multiview import costs, presets
from featrace.theory.multiview.settings import BUDGET_STEPS, Settings

if TYPE_CHECKING:
    from featrace.training.autograd.parts import Parts

_TRANSFORMS = ("augment", *(name for name in methods.VERSUS if name != "sgd"))
# The first name of each is the paper's own.
_NAMES = {
    "transform": ("none", *_TRANSFORMS),
    "activation": ("psi", "linear", "tanh", "relu", "gelu"),
    "optimizer": ("sgd", "adam", "adamw", "rmsprop"),
}
# These optimisers move every coordinate by about the step size, so the paper's 1 is far too large.
_ADAPTIVE_ETA = 1e-3
_REASONS = {
    "gram": "The Gram engine is exact, and its cost does not grow with d.",
    "dense": "The dense engine is exact, and holds all d coordinates.",
}


@dataclass(frozen=True)
class Part:
    """`function` is None for one of torch's that is given by name."""

    name: str
    function: Function | None = None


@dataclass(frozen=True)
class OwnMethod:
    """None stands for the paper's. A built-in transform is only a setting, named by `built_in`."""

    transform: Part | None = None
    activation: Part | None = None
    optimizer: Part | None = None
    built_in: str | None = None

    @property
    def in_use(self) -> tuple[str, ...]:
        return tuple(kind for kind in _NAMES if getattr(self, kind))

    @property
    def needs_autograd(self) -> bool:
        return bool(self.in_use)

    @property
    def names(self) -> dict[str, str | None]:
        own = {kind: getattr(self, kind).name for kind in self.in_use}
        return {"transform": self.built_in, "activation": None, "optimizer": None} | own

    def parts(self) -> "Parts":
        from featrace.training.autograd.parts import Parts

        given = (getattr(self, kind) for kind in _NAMES)
        return Parts.of(*(part and (part.function or part.name) for part in given))


PAPERS = OwnMethod()


def read_own(arguments: Mapping[str, Any]) -> OwnMethod:
    method = OwnMethod(**{kind: _read_part(kind, arguments.get(kind)) for kind in _NAMES})  # type: ignore[arg-type]
    if method.transform and method.transform.function is None:
        return replace(method, transform=None, built_in=method.transform.name)
    return method


def settings_for(method: OwnMethod, preset: str, changes: Mapping[str, Any]) -> Settings:
    """The preset with `changes`, and with the settings and the defaults that `method` brings."""
    changes = dict(changes)
    if method.needs_autograd:
        changes.setdefault("steps", BUDGET_STEPS)
    if method.optimizer and method.optimizer.function is None:
        changes.setdefault("eta", _ADAPTIVE_ETA)
    if method.built_in == "augment":
        changes["augment"] = True
    elif method.built_in:
        plain = presets.preset(preset, **changes)
        changes |= methods.changes_for(plain, method.built_in, "--transform")
    return presets.preset(preset, **changes)


def choose_engine(settings: Settings, asked: str, method: OwnMethod) -> tuple[str, str]:
    """The engine's name, and a sentence on why."""
    exact = costs.choose_engine(settings, asked)
    if not method.needs_autograd:
        return exact, _REASONS[exact]
    from featrace.training.autograd.symmetry import tied_to_coordinates

    full = "This run uses autograd in all d coordinates"
    if asked == "dense":
        return costs.AUTOGRAD, f"{full}, as --engine dense asks."
    tied = "noise injection" if settings.inject else tied_to_coordinates(settings, method.parts())
    if tied is None:
        return costs.REDUCED_AUTOGRAD, (
            "This run uses autograd in the span of the samples and the filters, at a cost that "
            "does not grow with d. That is exact, since the method gave the same result in a "
            "rotated frame."
        )
    if asked == "gram":
        raise InputError(
            f"--engine gram keeps only inner products, and {tied} needs single coordinates. "
            "Leave out --engine."
        )
    return costs.AUTOGRAD, f"{full}, because {tied} depends on single coordinates."


def _read_part(kind: str, given: object) -> Part | None:
    if isinstance(given, str) and ":" in given:
        given = find_function(given, [Path.cwd()], f"The {kind}'s")
    if isinstance(given, Job):
        return Part(given.name.rpartition(":")[2].removesuffix("()"), given.load())
    if callable(given):
        return Part(function_name(given), given)
    if given is None:
        return None
    if not isinstance(given, str):
        raise InputError(f"{kind} takes a name or a callable, not {given!r}.")
    written, names = "".join(given.split()).lower().replace("_", "-"), _NAMES[kind]
    name = written.partition("=")[0] if kind == "transform" else written
    if name not in names or (name != written and name in ("none", "augment")):
        raise InputError(
            f"There is no {kind} {given!r}. {nearest_names(name, names)} "
            "For your own, give a callable or FILE.py:FUNCTION."
        )
    return None if name == names[0] else Part(written)
