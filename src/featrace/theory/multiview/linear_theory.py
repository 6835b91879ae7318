"""Closed forms for the linear and tensor classifiers without feature noise, and Theorem 10."""

from dataclasses import dataclass
from math import prod, sqrt
from statistics import NormalDist

import numpy as np
from numpy.random import Generator, default_rng

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.theory.multiview import costs
from featrace.theory.multiview.activation import activate
from featrace.theory.multiview.background import sample_background
from featrace.theory.multiview.recipe import require_papers_data
from featrace.theory.multiview.settings import Settings

_GAP_SAMPLES = 10_000
_DESCENT_STEPS = 200
_SEARCH_STEPS = 1000


@dataclass(frozen=True, eq=False)
class LinearTheory:
    """What sections 2.4 and appendix D predict for the expected number of samples a view.

    The cut-offs are the paper's frequencies; `tensor_constant` is the factor that it leaves out of
    the tensor's. `margin_weights` (K,) are Theorem 6's. The two errors (K,) keep every constant,
    and Corollary 7's two regimes are limits of `margin_error`.
    """

    mean_cutoff: float
    tensor_cutoff: float
    tensor_constant: float
    margin_cutoff: float
    margin_weights: Array
    mean_error: Array
    margin_error: Array


@np.errstate(all="ignore")
def linear_theory(settings: Settings, degree: int = 3) -> LinearTheory:
    """For d >> N. `degree` is the tensor's."""
    require_papers_data(settings, "The linear theory")
    size, counts, root_d = settings.training_size, settings.expected_counts, sqrt(settings.d)
    noise, rho = np.float64(settings.sigma_xi), counts / size
    mean_cutoff = float(noise**2 / (sqrt(size) * root_d))
    weights = np.nan_to_num(counts / (counts + noise**2))
    return LinearTheory(
        mean_cutoff=mean_cutoff,
        tensor_cutoff=float((noise**2 / root_d) ** degree / sqrt(size)),
        tensor_constant=sqrt(prod(range(1, 2 * degree, 2))),
        margin_cutoff=mean_cutoff if size < noise**2 else float(noise**3 / (size * root_d)),
        margin_weights=weights,
        mean_error=normal_tail(rho * root_d / (noise * np.sqrt(rho @ rho + noise**2 / size))),
        margin_error=normal_tail(weights * root_d / (noise * np.sqrt(weights.sum()))),
    )


def normal_tail(deviations: Array) -> Array:
    return np.array([NormalDist().cdf(-value) for value in deviations])


@dataclass(frozen=True)
class LinearGap:
    """Theorem 10. `mu` is the share of samples whose feature noise sums to more than 1.

    No linear model errs less than `bound`. `linear_error` is the least that a search found, scored
    on the samples it was fitted to, and `network_error` that of the one filter sum_k v_k.
    """

    mu: float
    bound: float
    linear_error: float
    network_error: float


def linear_gap(settings: Settings, seed: int = 0) -> LinearGap:
    """On Theorem 10's distribution: no noise but feature noise, and the view in a random patch."""
    require_papers_data(settings, "Theorem 10")
    if not (settings.alpha and settings.random_alpha and settings.background_patches):
        raise InputError(
            "Theorem 10 needs feature noise whose sum falls on both sides of 1: set random_alpha, "
            "patches above 2, and alpha near 2 / (patches - 2)."
        )
    count, patches, views = _GAP_SAMPLES, settings.patches, settings.views
    costs.check_memory(8 * count * patches * (3 * views + 6), settings, explicit=False)
    rng = default_rng(seed)
    background = sample_background(settings, count, rng, settings.q)
    assert background.views is not None and background.alphas is not None
    places = rng.permuted(np.tile(np.arange(patches), (count, 1)), axis=1).T
    signed, samples = np.zeros((count, patches, views)), np.arange(count)
    signed[samples, places[0], rng.choice(views, count, p=settings.frequencies)] = 1
    signed[samples, places[2:], background.views] = -background.alphas

    mu = float((background.alphas.sum(axis=0) > 1).mean())
    network_margins, _ = activate(signed.sum(axis=2).T, settings.q)
    return LinearGap(
        mu=mu,
        bound=min(mu, 1 - mu) * min(settings.rho) / patches,
        linear_error=_least_linear_error(signed.reshape(count, -1), rng),
        network_error=float((network_margins <= 0).mean()),
    )


def _least_linear_error(signed: Array, rng: Generator) -> float:
    """Logistic regression and both constant vectors, then a random search on the error itself."""

    def error(theta: Array) -> float:
        return float((signed @ theta <= 0).mean())

    fitted = np.zeros(signed.shape[1])
    rate = 4 * len(signed) / np.linalg.eigvalsh(signed.T @ signed)[-1]
    for _ in range(_DESCENT_STEPS):
        fitted += rate * ((1 - np.tanh(signed @ fitted / 2)) / 2) @ signed / len(signed)
    best = min((fitted, np.ones_like(fitted), -np.ones_like(fitted)), key=error)
    least = error(best)
    for _ in range(_SEARCH_STEPS):
        size = np.abs(best).max() * 10 ** rng.uniform(-2, 1)
        trial = best + size * rng.standard_normal(len(best)) * (rng.random(len(best)) < 0.3)
        if (trial_error := error(trial)) <= least:
            best, least = trial / np.abs(trial).max(), trial_error
    return least
