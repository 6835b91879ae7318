"""Checks of one setting's value. Each returns it in the type that `Settings` holds."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

from featrace.errors import InputError

_LARGEST_COUNT = 10**18  # NumPy's samplers count in 64 bits
LARGEST_SCALE = 1e30  # keeps every Gram matrix finite
_RHO_TOLERANCE = 1e-4  # admits 0.33333,0.33333,0.33333


def whole_number(value: Any, name: str, least: int) -> int:
    """`value` as an int. 1e9 is accepted, 2.5 is not."""
    if not _is_number(value) or not least <= value <= _LARGEST_COUNT or value != int(value):
        raise InputError(f"{flag(name)} takes a whole number from {least} to 1e18, not {value!r}.")
    return int(value)


def number(value: Any, name: str, least: float, most: float = LARGEST_SCALE) -> float:
    if not _is_number(value) or not least <= value <= most:
        limits = f"from {least:g} to {most:g}".replace("e+", "e")
        raise InputError(f"{flag(name)} takes a number {limits}, not {value!r}.")
    return float(value)


def proportions(values: Any, name: str) -> tuple[float, ...]:
    """Numbers from 0, of which at least one is not 0."""
    checked = tuple(number(value, name, 0.0) for value in listed(values, name))
    if not any(checked):
        raise InputError(f"{flag(name)} needs a number above 0, but has {list(checked)}.")
    return checked


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def listed(values: Any, name: str) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{name} takes a list of numbers, not {values!r}.")
    return tuple(values)


def frequencies(values: Any) -> tuple[float, ...]:
    rho = tuple(number(value, "rho", 0.0) for value in listed(values, "rho"))
    total = math.fsum(rho)
    if abs(total - 1) > _RHO_TOLERANCE:
        example = ",".join(f"{value / total:.6g}" for value in rho) if total else "0.9,0.1"
        raise InputError(
            f"--rho holds the views' frequencies, which must sum to 1, but sums to {total:.6g}. "
            f"Try --rho {example}."
        )
    return rho


def spurious_rates(values: Any) -> tuple[float, ...]:
    rates = tuple(number(value, "spurious", 0.0) for value in listed(values, "spurious"))
    if len(rates) != 2 or max(rates) > 1:
        raise InputError(
            "--spurious takes two shares from 0 to 1: of class +1, and of class -1, that carry "
            "the feature. Try --spurious 0.9,0.02."
        )
    return rates


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
