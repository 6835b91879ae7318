"""The predictors that the paper sets beside gradient descent (sections 2.2 and 2.4, appendix D).

Linear ones are a vector (r,) in the draw's coordinates, applied to the sum of a sample's patches.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.theory.multiview.background import sample_background
from featrace.theory.multiview.draws import Draw
from featrace.theory.multiview.evaluation import Errors, count_errors, filter_errors
from featrace.theory.multiview.objective import Objective
from featrace.theory.multiview.recipe import require_papers_data
from featrace.theory.multiview.sampling import stream

_TENSOR_PAIRS = 1000


@dataclass(frozen=True, eq=False)
class Baseline:
    name: str
    train_accuracy: float
    view_error: Array


def fit_baselines(draw: Draw, seed: int = 0) -> tuple[Baseline, ...]:
    """Every baseline that exists for this draw, with its test error on each view.

    Max-margin needs linearly separable samples, and the tensor needs sigma_zeta = 0.
    """
    require_papers_data(draw.settings, "Each baseline")
    settings, rng, sums = draw.settings, stream(seed, "test"), signed_sums(draw)
    results = []
    for name, theta in (("mean", sums.mean(axis=0)), ("max-margin", max_margin(sums))):
        if theta is not None:
            errors = filter_errors(settings, theta[None], 1, rng)
            results.append(Baseline(name, float((sums @ theta > 0).mean()), errors.by_view))
    if not settings.minor_patches:
        degree = int(settings.q) if settings.q in (3, 5, 7) else 3
        margins, errors = tensor_classifier(draw, degree, rng)
        results.append(Baseline(f"tensor-{degree}", float((margins > 0).mean()), errors.by_view))
    for name, filters in zip(("all-views", "all-noises"), hand_built(draw), strict=True):
        margins = Objective(draw).respond(draw.alignments(filters)).margins
        errors = filter_errors(settings, filters, settings.q, rng)
        results.append(Baseline(name, float((margins > 0).mean()), errors.by_view))
    return tuple(results)


def hand_built(draw: Draw, gamma: float = 1.0) -> tuple[Array, Array]:
    """Section 2.2's one-channel filters (1, r): the sum of the views, and that of the y xi."""
    basis = draw.basis()
    views, noises = basis[: draw.settings.views], basis[draw.noise]
    return gamma * views.sum(axis=0, keepdims=True), gamma * noises.sum(axis=0, keepdims=True)


def signed_sums(draw: Draw) -> Array:
    """(N, r): each sample's patches, summed and multiplied by its label."""
    basis, count = draw.basis(), len(draw.labels)
    sums: Array = basis[draw.noise.start :].reshape(-1, count, basis.shape[1]).sum(axis=0)
    sums[:, : draw.features] += _feature_weights(draw, 1)
    return sums


def max_margin(sums: Array) -> Array | None:
    """The shortest theta with `sums` @ theta >= 1, or None if there is none."""
    count, coordinates = sums.shape
    if count <= coordinates:
        # When d >> n every sample is a support vector, and one linear solve is the answer.
        try:
            duals = np.linalg.solve(sums @ sums.T, np.ones(count))
            if duals.min() >= 0 and np.allclose(sums @ (duals @ sums), 1):
                return np.asarray(duals @ sums)
        except np.linalg.LinAlgError:
            pass
    return _least_distance(sums)


def tensor_classifier(draw: Draw, degree: int, rng: Generator) -> tuple[Array, Errors]:
    """Section 2.4's T(x), the mean over samples of y (x_p' . x_p)^degree over all pairs of patches.

    Returns its training margins (N,) and its test error.
    """
    settings, count = draw.settings, len(draw.labels)
    if degree % 2 == 0 or settings.minor_patches:
        raise InputError("The tensor classifier needs an odd degree, and sigma_zeta = 0.")
    basis, features = draw.basis(), _feature_weights(draw, degree)
    weights = np.concatenate([features.mean(axis=0), np.full(count, 1 / count)])

    def tensor(products: Array) -> Array:
        powers = products.copy()
        for _ in range(degree - 1):
            powers *= products
        return np.asarray(weights @ powers)

    outputs = tensor(basis @ basis.T)
    margins = features @ outputs[: draw.features] + outputs[draw.noise]
    # Fresh noise matters only through its part in the draw's r coordinates.
    noise = basis @ rng.standard_normal((basis.shape[1], _TENSOR_PAIRS))
    dominant = tensor(noise * settings.sigma_xi / np.sqrt(float(settings.dimension)))
    background = sample_background(settings, _TENSOR_PAIRS, rng, degree)
    rest = -background.power_sums(degree) @ outputs[: settings.views]
    tested = outputs[: settings.views + bool(settings.spurious)]
    return margins, count_errors(settings, tested, np.append(rest + dominant, rest - dominant))


def _feature_weights(draw: Draw, degree: int) -> Array:
    """(N, features): the sum over a sample's patches of y (its coefficient on a feature)^degree."""
    weights = np.zeros((len(draw.labels), draw.features))
    weights[np.arange(len(weights)), draw.views] = 1
    if draw.background is not None:
        weights[:, : draw.settings.views] -= draw.background.power_sums(degree)
    carriers = np.flatnonzero(draw.carried >= 0)
    weights[carriers, draw.settings.views + draw.carried[carriers]] = draw.labels[carriers]
    return weights


def _least_distance(sums: Array) -> Array | None:
    """Lawson and Hanson's reduction of the problem to non-negative least squares."""
    from scipy.optimize import nnls  # slow to import, and seldom needed

    scale = np.abs(sums).max() or 1.0
    system = np.vstack([sums.T / scale, np.ones(len(sums))])
    target = np.eye(1, len(system), len(system) - 1)[0]
    try:
        residual = system @ nnls(system, target, maxiter=50 * len(sums))[0] - target
    except RuntimeError:  # it does not converge on the edge of separability
        return None
    if residual[-1] > -1e-12:
        return None
    theta: Array = -residual[:-1] / (residual[-1] * scale)
    return theta if (sums @ theta).min() > 0 else None
