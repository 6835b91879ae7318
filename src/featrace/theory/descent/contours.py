"""Training as a weighted sum of ridge solutions at complex penalties.

Any first-order method on least squares gives w(t) = f_t(H) X'y with H = X'X. By Cauchy's formula

    f_t(s) = 1 / (2 pi i) * integral of f_t(-lam) / (s + lam) dlam

around the spectrum of -H, and (H + lam)^-1 X'y is the ridge solution. So whatever is known exactly
for ridge carries over to training. The trapezoid rule converges like exp(-pi^2 / (2 * spacing))
on each contour here. Only nodes above the real axis are kept: sum over them, and take 2 Re.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import log1p  # NumPy's loses accuracy near 0 for complex arguments.

from featrace.arrays import Array


@dataclass(frozen=True)
class Accuracy:
    """The trapezoid rule's spacing, and the size of the integrand at which a tail is cut."""

    spacing: float = 0.27
    tail: float = 3e-9


EXACT = Accuracy()


@dataclass(frozen=True)
class Contour:
    """Penalties (nodes,) and dlam / (2 pi i) at each."""

    penalties: Array
    measure: Array


def half_plane_contour(top: float, longest: float, accuracy: Accuracy = EXACT) -> Contour:
    """A teardrop around [-top, 0] in the left half-plane, for flow times up to `longest`.

    -top * sech(q) maps the strip 0 < Im q < pi/2 onto the half-plane less that interval, and the
    teardrop is the strip's middle line.
    """
    end = math.log(2 * max(top * longest, 1) / accuracy.tail)
    q = np.arange(accuracy.spacing / 2, end, accuracy.spacing) + 0.25j * np.pi
    penalties = -top / np.cosh(q)
    return Contour(penalties, accuracy.spacing / (2j * np.pi) * penalties * np.tanh(q))


def disc_contour(
    top: float, eta: float, longest: float, most_decay: float = 0, accuracy: Accuracy = EXACT
) -> Contour:
    """The teardrop, mapped into the disc where gradient descent contracts.

    The same nodes serve every weight decay up to `most_decay`.
    """
    diameter = 2 / eta - most_decay
    plane = half_plane_contour(top / (diameter - top), 2 * longest, accuracy)
    p = plane.penalties
    return Contour(diameter * p / (1 - p), plane.measure * diameter / (1 - p) ** 2)


def flow_weights(contour: Contour, times: Array, weight_decay: float) -> Array:
    """(times, nodes), for f_t(s) = (1 - exp(-t (s + wd))) / (s + wd)."""
    shifted = contour.penalties - weight_decay
    return _weights(times, shifted, contour.measure / shifted)


def descent_weights(contour: Contour, steps: Array, eta: float, weight_decay: float) -> Array:
    """(steps, nodes), for f_t(s) = (1 - (1 - eta (s + wd))^t) / (s + wd)."""
    shifted = contour.penalties - weight_decay
    return _weights(steps, log1p(eta * shifted), contour.measure / shifted)


def heavy_ball_rule(
    steps: Array, eta: float, momentum: float, weight_decay: float
) -> tuple[Array, Array]:
    """Penalties (nodes,) and weights (steps, nodes) for gradient descent with momentum.

    This inverts the z-transform of the iteration, with z = exp(zeta). Poles lie on the real axis
    and on |z| = sqrt(momentum); the path runs from z = 1 to z = -1 between them and |z| = 1.
    """
    zeta, slope, penalties = _heavy_ball_path(eta, momentum, steps.max())
    measure = EXACT.spacing / (2j * np.pi) * np.exp(zeta) * slope / np.expm1(zeta)
    return weight_decay + penalties, _weights(steps, zeta, measure)


def step_contour(
    top: float, eta: float, momentum: float, weight_decay: float, longest: float
) -> tuple[Contour, Array]:
    """A contour on which the iteration contracts, and the log of its larger root at each node."""
    if momentum == 0:
        contour = disc_contour(top, eta, longest, weight_decay)
        return contour, log1p(eta * (contour.penalties - weight_decay))
    zeta, slope, penalties = _heavy_ball_path(eta, momentum, longest)
    stretch = (np.exp(zeta) - momentum * np.exp(-zeta)) / eta
    return Contour(weight_decay + penalties, EXACT.spacing / (2j * np.pi) * stretch * slope), zeta


def _heavy_ball_path(eta: float, momentum: float, longest: float) -> tuple[Array, Array, Array]:
    """zeta, its slope along the path, and the penalty at which z = exp(zeta) is a root."""
    width = min(1.0, -math.log(momentum) / np.pi)
    cut = math.log(EXACT.tail / max(longest, 1))
    q = np.arange(cut, np.pi / width - math.log(EXACT.tail), EXACT.spacing) + 0.25j * np.pi
    zeta = 1j * width * (_softplus(q) - _softplus(q - np.pi / width))
    slope = 1j * width * (np.exp(-_softplus(-q)) - np.exp(-_softplus(np.pi / width - q)))
    return zeta, slope, np.expm1(zeta) * (1 - momentum * np.exp(-zeta)) / eta


def _weights(times: Array, rates: Array, factors: Array) -> Array:
    """expm1(t * rate) * factor. Entries that are tiny or have decayed skip the trigonometry."""
    weights = np.outer(times, rates)
    decayed = weights.real < -40
    np.expm1(weights, out=weights, where=~decayed & (np.outer(times, np.abs(rates)) > 1e-10))
    weights[decayed] = -1
    weights *= factors
    return weights


def _softplus(q: Array) -> Array:
    positive = q.real > 0
    return np.asarray(np.where(positive, q, 0) + log1p(np.exp(np.where(positive, -q, q))))
