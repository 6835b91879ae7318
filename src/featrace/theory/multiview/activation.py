"""The activation psi of section 2.1."""

from collections.abc import Callable

import numpy as np

from featrace.arrays import Array

# Another activation than psi, applied to each entry of an array whose first axis is the channels.
OwnActivation = Callable[[Array], Array]


def activate(z: Array, q: float) -> tuple[Array, Array]:
    """The sum of psi(z) over the first axis (the channels), and psi'(z).

    psi'(z) = min(|z|, 1)^(q-1), and psi(z) = psi'(z) (z - (1 - 1/q) clip(z)) on all three branches.
    q = 1 gives the linear model.
    """
    slopes, factors = _factors(z, q)
    return np.einsum("c...,c...->...", slopes, factors), slopes


def activate_rows(z: Array, q: float) -> tuple[Array, Array]:
    """`activate` for arrays whose channels are the last axis."""
    slopes, factors = _factors(z, q)
    return np.einsum("...c,...c->...", slopes, factors), slopes


def _factors(z: Array, q: float) -> tuple[Array, Array]:
    clipped = z.clip(-1.0, 1.0)
    slopes = _absolute_power(clipped, q - 1)
    clipped *= 1 / q - 1
    clipped += z
    return slopes, clipped


def _absolute_power(z: Array, exponent: float) -> Array:
    # np.power is some twenty times slower than a product, and this is the inner loop.
    if exponent not in (2, 3, 4):
        power: Array = np.abs(z)
        return power if exponent == 1 else power**exponent
    power = z * z
    if exponent == 3:
        power *= z
        np.abs(power, out=power)
    elif exponent == 4:
        power *= power
    return power
