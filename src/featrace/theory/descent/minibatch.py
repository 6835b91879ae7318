"""What mini-batches add to the curves of gradient descent, in the limit of large d.

Each step draws the share b of the n samples afresh, and divides their summed gradient by b. The
mean of the weights then follows full-batch descent, so R is unchanged. Around that mean, step s
adds noise of covariance c m_s H, where H = X'X, m is the mean squared residual, and
c = eta^2 (1 - b) / b. If g_k(H) is what remains of a push after k steps,

    m_t = m_t(full batch)  + c sum_{s < t} m_s tr(H^2 g_{t-1-s}^2) / n,
    Q_i = Q_i(full batch)  + c sum_{s < t} m_s tr(S_i H g_{t-1-s}^2) / d,

where S_i is s_i^2 on block i and 0 elsewhere. Both traces follow by Cauchy's formula from
tr(S_i H (H + lam)^-1) / d = f_i s_i^2 B_i(lam), and are sums of exponentials in t - s.
"""

import math
from dataclasses import dataclass

import numpy as np

from featrace.arrays import Array
from featrace.theory.descent import contours
from featrace.theory.descent.model import TeacherStudent, Training, unstable
from featrace.theory.descent.resolvent import effective_penalty

# m is taken as linear between steps that are this far apart, which costs about 1e-5 of the noise.
_GROWTH = 1.01
# Until momentum's ringing has died down, every step is taken: for this many of its time scales.
_RINGING = 10
# Below this, the closed form of a sum over a stretch cancels, and its limit is used.
_NO_DECAY = 1e-6


@dataclass(frozen=True)
class Noise:
    """At each step: the mean squared residual, and what is added to each block's Q."""

    residual: Array
    Q_block: Array


def step_size(model: TeacherStudent, training: Training) -> float:
    """As `Training.step_size`, with the lower limit that noise sets. The default is within half."""
    if training.batch_share == 1:
        return training.step_size(model)
    limit = _largest_stable_step(model, training)
    if training.eta is None:
        return min(training.step_size(model), limit / 2)
    if training.eta >= limit:
        raise unstable(training.eta, limit, "--eta")
    return training.eta


def steps_to_solve_on(times: Array, momentum: float) -> Array:
    """`times`, and enough steps before and between them to follow the training loss."""
    last = max(times.max(), 1)
    spread = np.geomspace(1, last, math.ceil(math.log(last, _GROWTH)) + 1).round()
    early = np.arange(min(last, _RINGING / (1 - momentum)))
    return np.unique(np.r_[early, spread, times])


def batch_noise(
    model: TeacherStudent, training: Training, eta: float, steps: Array, full_batch: Array
) -> Noise:
    """Solve the two sums above. `full_batch` is m without noise, at `steps`, which start at 0."""
    contour, log_root = contours.step_contour(
        model.top_eigenvalue, eta, training.momentum, model.weight_decay, steps[-1]
    )
    rates, amplitudes = _squared_response(log_root, training.momentum)
    amplitudes = 2 * eta**2 * (1 / training.batch_share - 1) * amplitudes * contour.measure
    traces = _kept_shares(model, contour.penalties)
    to_residual = -contour.penalties * traces.sum(axis=0) / model.alpha
    to_blocks = model.variances[:, None] * traces

    # For each exponential, the sum over earlier steps of m times what remains of it.
    memory = np.zeros_like(rates)
    residual, added = full_batch.copy(), np.zeros((len(steps), len(traces)))
    for index, length in enumerate(np.diff(steps), start=1):
        remains, of_start, of_end = _over_a_stretch(rates, length)
        memory = remains * memory + of_start * residual[index - 1]
        known = ((amplitudes * memory).sum(axis=0) @ to_residual).real
        feedback = ((amplitudes * of_end).sum(axis=0) @ to_residual).real
        residual[index] = (full_batch[index] + known) / (1 - feedback)
        memory += of_end * residual[index]
        added[index] = (to_blocks @ (amplitudes * memory).sum(axis=0)).real
    # Quadrature error can leave a true 0 slightly negative.
    return Noise(np.maximum(residual, 0), np.maximum(added, 0))


def _kept_shares(model: TeacherStudent, penalties: Array) -> Array:
    """(blocks, penalties): f_i B_i, whose sum over the blocks is tr(H (H + lam)^-1) / d."""
    variances = model.variances[:, None]
    kept = variances / (variances + effective_penalty(model, penalties))
    return np.asarray(np.asarray(model.shares)[:, None] * kept)


def _squared_response(log_root: Array, momentum: float) -> tuple[Array, Array]:
    """Rates and amplitudes (terms, nodes), with g_k^2 = sum of amplitude * exp(rate * k).

    The iteration's roots are z and z' = momentum / z, and g_k = (z^(k+1) - z'^(k+1)) / (z - z').
    """
    if momentum == 0:
        rates, amplitudes = 2 * log_root[None], np.ones((1, len(log_root)))
    else:
        log_other = math.log(momentum) - log_root
        rates = np.stack([2 * log_root, 2 * log_other, log_root + log_other])
        gap = np.exp(log_root) - np.exp(log_other)
        amplitudes = np.array([[1], [1], [-2]]) * np.exp(rates) / gap**2
    # Steps are whole, so whole turns change nothing. Without them, a slow term has a small rate.
    return rates - 2j * np.pi * np.round(rates.imag / (2 * np.pi)), amplitudes


def _over_a_stretch(rates: Array, length: float) -> tuple[Array, Array, Array]:
    """exp(rate * length), and the weights of a linear m's two ends in its decayed sum."""
    still = np.abs(rates) * length < _NO_DECAY
    whole, one = np.expm1(rates * length), np.where(still, 1, np.expm1(rates))
    total = np.where(still, length, whole / one)
    of_end = np.where(still, (length - 1) / 2, (total / length - 1) / one)
    return whole + 1, total - of_end, of_end


def _largest_stable_step(model: TeacherStudent, training: Training) -> float:
    """Where the noise that one step's residual causes, over all later steps, equals that residual.

    With L = 2 (1 + momentum) / eta, a direction of curvature h = lam + weight_decay has
    sum_k g_k^2 = (1 + momentum) / ((1 - momentum) eta^2 h (L - h)).
    """
    from scipy.optimize import brentq

    momentum, decay = training.momentum, model.weight_decay
    gain = (1 / training.batch_share - 1) * (1 + momentum) / (1 - momentum) / model.alpha
    without_noise = 2 * (1 + momentum) / (model.top_eigenvalue + decay)

    def trace(penalty: complex) -> float:
        """tr(lam H (H + lam)^-1) / d."""
        return float((penalty * _kept_shares(model, np.array([penalty])).sum()).real)

    at_decay = trace(decay) if decay else 0.0

    def excess(log_eta: float) -> float:
        ceiling = 2 * (1 + momentum) / math.exp(log_eta)
        # A hair above the real axis, which tells the solver which root is meant.
        beyond_spectrum = (decay - ceiling) * (1 - 1e-9j)
        return gain * (trace(beyond_spectrum) - at_decay) / ceiling - 1

    highest = math.log(without_noise * (1 - 1e-6))
    if excess(highest) < 0:
        return without_noise
    lowest = highest - 1
    while excess(lowest) > 0:
        lowest -= 1
    return math.exp(brentq(excess, lowest, highest, xtol=1e-9))
