"""How far one sample can make its view climb, by any step and with any weight decay.

A sample pulls with l(t) = (eta / N) sigmoid(-margin), and each step shrinks the weights by the
share g = eta * weight_decay. The leading alignment of a view with n_k samples then follows

    dz/dt = n_k l(t) z^(q-1) - g z,

which is linear in z^(2-q). With p = q - 2, z has reached 1 by step T if, at some t <= T,

    n_k * integral from 0 to t of l(s) exp(-p g s) ds  -  (1 - exp(-p g t)) / p  >=  climb.

Until then the sample owes its margin to its noise, so l(t) is that of the noise alone. Without
decay the margin grows as ln t, and so does the integral. With decay, it is as if training ended
near step 1 / (p g), and the climb is longer by 1 / p.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from featrace.arrays import Array
from featrace.theory.multiview.activation import activate

# A time step, as a share of the shortest time scale of the noise's alignments.
_STRIDE = 0.3
_MOST_STRIDES = 2000
# After this many decay times, the pull has settled.
_SETTLED = 8.0
_POINTS_WHEN_SETTLED = 20


@dataclass(frozen=True, eq=False)
class Pull:
    """At each of some steps: one sample's discounted pull so far, and the climb lost to decay."""

    total: Array
    setback: Array

    @classmethod
    def of(cls, total: float | np.float64) -> "Pull":
        return cls(np.array([total]), np.zeros(1))

    def longest_climb(self, counts: Array) -> Array:
        """The climb that views with `counts` samples can finish."""
        return np.asarray((counts[:, None] * self.total - self.setback).max(axis=1).clip(0))

    def samples_for(self, climb: np.float64) -> np.float64:
        return np.float64(((climb + self.setback) / self.total).min())


@dataclass(frozen=True)
class Noise:
    """Samples that only their noise fits. `starts` has each one's first alignments, by channel.

    The last sample is the slowest of a training set, and only says when training stops. `rate` is
    eta / N, and `shrink` is g.
    """

    starts: tuple[tuple[float, ...], ...]
    length: float
    q: float
    rate: float
    shrink: float


@lru_cache(maxsize=256)
def pull_until(noise: Noise, last_step: int, margin: float | None) -> Pull:
    """The samples' mean pull, up to `last_step` or until all of them have `margin`."""
    steps, pulls = _pull_at_each_step(noise, last_step, margin)
    discounted = _discounted_time(steps, (noise.q - 2) * noise.shrink)
    total = np.cumsum(pulls * np.diff(discounted, prepend=0))
    return Pull(total, noise.shrink * discounted)


def _pull_at_each_step(noise: Noise, last_step: int, margin: float | None) -> tuple[Array, Array]:
    """The ends of time steps of the midpoint rule, and the mean of l(t) during each."""
    alignments, squared = np.array(noise.starts).T, np.float64(noise.length) ** 2

    def respond(at: Array) -> tuple[Array, Array, Array]:
        margins, slopes = activate(at, noise.q)
        return margins, slopes, noise.rate / (1 + np.exp(margins))

    now = 0.0
    steps: list[float] = []
    pulls: list[float] = []
    for _ in range(_MOST_STRIDES):
        margins, slopes, pull = respond(alignments)
        if steps and margin is not None and margins.min() >= margin:
            break
        growth = (noise.q - 1) * np.abs(alignments).clip(max=1).max(axis=0) ** (noise.q - 2)
        speed = (squared * pull * (growth + (slopes**2).sum(axis=0))).max() + noise.shrink
        stride = np.fmin(_STRIDE / speed, last_step - now)
        middle = alignments + stride / 2 * (squared * pull * slopes - noise.shrink * alignments)
        _, slopes, pull = respond(middle)
        alignments = alignments + stride * (squared * pull * slopes - noise.shrink * middle)
        now += stride
        steps.append(now)
        pulls.append(pull[:-1].mean())
        if not now < last_step:
            break
        if now * noise.shrink > _SETTLED:
            steps += list(np.geomspace(now, last_step, _POINTS_WHEN_SETTLED))
            pulls += pulls[-1:] * _POINTS_WHEN_SETTLED
            break
    return np.array(steps), np.array(pulls)


def steps_to_climb(climb: Array, rate: Array, q: float, shrink: float) -> Array:
    """When dz/dt = rate z^(q-1) - shrink z reaches 1, or infinity if it never does."""
    discounted = np.where(rate > shrink, climb / (rate - shrink), np.inf)
    if not (discount := (q - 2) * shrink):
        return discounted
    return np.where(discount * discounted < 1, -np.log1p(-discount * discounted) / discount, np.inf)


def _discounted_time(steps: Array, discount: float) -> Array:
    """The integral of exp(-discount s) from 0 to each step."""
    return np.asarray(-np.expm1(-discount * steps) / discount) if discount else steps
