"""Learning curves in the limit of large d at fixed alpha = n / d.

For a ridge fit at penalty lam with effective penalty k, block i keeps B_i = s_i^2 / (s_i^2 + k) of
its teacher and leaves A_i = 1 - B_i. The errors of two fits j and l have the covariance

    T_jl = (noise^2 + sum_i rho_i A_ij A_il) / (1 - sum_i f_i B_ij B_il / alpha).

An iterate sum_j c_j w_ridge(lam_j) then has, with b_i = sum_j c_j B_ij,

    R_i = rho_i b_i,    Q_i = rho_i b_i^2 + f_i / alpha * sum_jl c_j B_ij T_jl B_il c_l.
"""

import math
from collections.abc import Sequence

import numpy as np

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.theory.descent import contours, minibatch
from featrace.theory.descent.model import Curves, TeacherStudent, Training
from featrace.theory.descent.resolvent import effective_penalty
from featrace.theory.descent.slides import uncoupled_penalties
from featrace.theory.descent.talbot import talbot_moments

# Rows of T held at once: few enough to stay in the cache.
_NODES_AT_ONCE = 32
# Up to this many blocks, a few nodes for each time cost less than many nodes for all times.
_FEW_BLOCKS = 3


def learning_curves(
    model: TeacherStudent,
    times: Sequence[float] | Array,
    method: str = "flow",
    *,
    eta: float | None = None,
    momentum: float = 0.0,
    batch_share: float = 1.0,
    groups: Sequence[int] | Array | None = None,
) -> Curves:
    """R, Q, test error and training loss at `times`.

    Args:
        model: The data, the teacher and the weight decay.
        times: When to measure, in any order.
        method: "flow", "gd" (times count steps), "ridge" (penalty weight_decay + 1/t), or "slides"
            (the talk's closed form, an approximation to ridge).
        eta: The step size of "gd". By default, a stable one.
        momentum: The share of the last step that "gd" adds to the next.
        batch_share: The share of the samples in each step of "gd". Under 1 it is mini-batch SGD.
        groups: A label for each block. Blocks with one label are reported as one, which is faster
            for a long spectrum.

    >>> model = TeacherStudent(alpha=2, noise=0.5)  # ends at noise^2 / (2 (alpha - 1))
    >>> learning_curves(model, [0, 1e6]).test_error.round(6)
    array([0.5  , 0.125])
    """
    training = Training(method, eta, momentum, batch_share)
    t = training.checked_times(times)
    if batch_share < 1:
        return _minibatch_curves(model, t, training, groups)
    if method in ("ridge", "slides"):
        return _ridge_curves(model, t, method, _membership(model, groups))
    if method == "flow" and len(model.shares) <= _FEW_BLOCKS:
        member = _membership(model, groups)
        return _collect(model, t, member, *talbot_moments(model, t, member))
    if method == "flow":
        contour = flow_contour(model, t.max())
        penalties = contour.penalties
        weights = contours.flow_weights(contour, t, model.weight_decay)
    elif momentum > 0:
        eta = training.step_size(model)
        penalties, weights = contours.heavy_ball_rule(t, eta, momentum, model.weight_decay)
    else:
        eta = training.step_size(model)
        contour = contours.disc_contour(model.top_eigenvalue, eta, t.max(), model.weight_decay)
        penalties = contour.penalties
        weights = contours.descent_weights(contour, t, eta, model.weight_decay)
    return mixture_curves(model, t, penalties, weights, groups)


def flow_contour(model: TeacherStudent, longest: float) -> contours.Contour:
    above_spectrum = model.variances.max() * (1 + math.sqrt(model.alpha)) ** 2
    return contours.half_plane_contour(above_spectrum, longest)


def mixture_curves(
    model: TeacherStudent,
    t: Array,
    penalties: Array,
    weights: Array,
    groups: Sequence[int] | Array | None = None,
) -> Curves:
    """The curves of w = 2 Re sum_j weights[:, j] w_ridge(penalties[j])."""
    member = _membership(model, groups)
    shares, teacher, alpha = np.asarray(model.shares), np.asarray(model.teacher), model.alpha
    k = effective_penalty(model, penalties)
    variances = model.variances[:, None]
    left, kept = k / (variances + k), variances / (variances + k)
    # A training residual is the error on that sample, had it been left out, times this.
    shrink = penalties / (k * alpha)
    # (2, ...): each node, then its conjugate.
    both_left, both_kept, both_shrink = (
        np.stack([v, v.conj()]) for v in (left, kept, shrink[None])
    )

    # The quadratic forms in the weights: one for each group, and last the training residual.
    forms = np.zeros((len(t), len(member) + 1))
    for start in range(0, len(k), _NODES_AT_ONCE):
        # T is symmetric, so each strip of rows meets only itself and the nodes after it.
        rows, later = slice(start, start + _NODES_AT_ONCE), slice(start, None)
        # 1 - B_j B_l = A_j + B_j A_l, which does not cancel when both B are near 1.
        spare = (kept[:, rows].T * shares) @ both_left[..., later]
        spare += (alpha - 1 + shares @ left[:, rows])[:, None]
        covariance = (model.noise**2 + (left[:, rows].T * teacher) @ both_left[..., later]) / spare
        covariance[..., _NODES_AT_ONCE:] *= 2
        factors = [(kept[b, rows].T * shares[b], both_kept[:, b, later]) for b in member]
        factors.append((alpha * shrink[rows, None], both_shrink[..., later]))
        for index, (first, second) in enumerate(factors):
            forms[:, index] += _quadratic_form(weights[:, later], covariance * (first @ second))
    scatter, residual = forms[:, :-1], forms[:, -1]

    # The weights need not sum to 1. The rest falls on w = 0, whose residual is the label itself.
    rest = 1 - 2 * weights.sum(axis=1).real
    with_label = 2 * (weights @ (shrink * (model.noise**2 + teacher @ left))).real
    residual += 2 * rest * with_label + rest**2 * (1 + model.noise**2)
    learned = 2 * (weights @ kept.T).real
    return _collect(model, t, member, learned, scatter, residual)


def _quadratic_form(weights: Array, kernel: Array) -> Array:
    """2 Re sum_jl c_j (kernel[0]_jl c_l + kernel[1]_jl conj(c_l)), with j over the first nodes.

    Written on the real and imaginary parts of c, which halves the work.
    """
    plain, conjugate = kernel[0].conj(), kernel[1]
    real_kernel = np.stack([conjugate + plain, 1j * (conjugate - plain)], axis=1).view(float)
    parts, rows = weights.view(float), 2 * len(plain)
    return np.asarray(2 * np.vecdot(parts[:, :rows], parts @ real_kernel.reshape(rows, -1).T))


def _minibatch_curves(
    model: TeacherStudent, t: Array, training: Training, groups: Sequence[int] | Array | None
) -> Curves:
    eta, momentum = minibatch.step_size(model, training), training.momentum
    steps = minibatch.steps_to_solve_on(t, momentum)
    mean = learning_curves(model, steps, "gd", eta=eta, momentum=momentum, groups=groups)
    noise = minibatch.batch_noise(model, training, eta, steps, 2 * mean.train_loss)
    asked = np.searchsorted(steps, t)
    added = noise.Q_block[asked] @ _membership(model, groups).T
    return Curves(
        t=t,
        R_block=mean.R_block[asked],
        Q_block=mean.Q_block[asked] + added,
        test_error_block=mean.test_error_block[asked] + added / 2,
        learned=mean.learned[asked],
        train_loss=noise.residual[asked] / 2,
    )


def _ridge_curves(model: TeacherStudent, t: Array, method: str, member: Array) -> Curves:
    shares, teacher, alpha = np.asarray(model.shares), np.asarray(model.teacher), model.alpha
    started = t > 0
    penalties = model.weight_decay + 1 / np.where(started, t, 1)
    solve = effective_penalty if method == "ridge" else uncoupled_penalties
    k = solve(model, penalties)
    variances = model.variances[:, None]
    left = np.where(started, k / (variances + k), 1)
    kept = np.where(started, variances / (variances + k), 0)
    spare = alpha - 1 + shares @ (left * (1 + kept))
    if (spare <= 0).any():
        raise InputError(
            f"The slides' closed form has a pole before t = {t[spare <= 0].min():.3g}, and is "
            "meaningless after it. That happens with no more samples than dimensions. "
            "Use --method ridge, which is exact there, or earlier --times."
        )
    covariance = (model.noise**2 + teacher @ left**2) / spare
    scatter = ((member * shares) @ kept**2 * covariance).T
    residual = (alpha - 1 + shares @ left) ** 2 * covariance / alpha
    return _collect(model, t, member, kept.T, scatter, residual)


def _membership(model: TeacherStudent, groups: Sequence[int] | Array | None) -> Array:
    """(groups, blocks), True where the block is in the group."""
    labels = np.arange(len(model.shares)) if groups is None else np.asarray(groups)
    if labels.shape != (len(model.shares),):
        raise InputError(f"groups needs one label for each of the {len(model.shares)} blocks.")
    return np.asarray(np.unique(labels)[:, None] == labels)


def _collect(
    model: TeacherStudent, t: Array, member: Array, learned: Array, scatter: Array, residual: Array
) -> Curves:
    energy, shares = (member * np.asarray(model.teacher)).T, (member * np.asarray(model.shares)).T
    # Quadrature error can leave a true 0 slightly negative.
    scatter, residual = np.maximum(scatter, 0), np.maximum(residual, 0)
    # A group that the teacher ignores still has a speed: that of its coordinates.
    mass = np.where(energy.sum(axis=0) > 0, energy, shares)
    return Curves(
        t=t,
        R_block=learned @ energy,
        Q_block=learned**2 @ energy + scatter,
        test_error_block=((1 - learned) ** 2 @ energy + scatter) / 2,
        learned=learned @ (mass / mass.sum(axis=0)),
        train_loss=residual / 2,
    )
