"""The model at finite size, trained on drawn data. It shares no formula with the limit."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from featrace.arrays import Array
from featrace.errors import InputError
from featrace.theory.descent.minibatch import step_size
from featrace.theory.descent.model import (
    Curves,
    TeacherStudent,
    Training,
    check_number,
    check_stable,
)

# Mini-batch steps are taken one by one, where the other methods jump to any time.
MOST_BATCH_STEPS = 10**6
# Far above any weight that the least scale and the largest noise call for.
_DIVERGED = 1e30


@dataclass(frozen=True)
class Sample:
    """One training set: inputs (n, d) = z F, labels (n,), the teacher (d,) and F (d, d).

    `blocks` (blocks, d) is 1 where a coordinate of z belongs to a block.
    """

    inputs: Array
    labels: Array
    teacher: Array
    modulation: Array
    blocks: Array

    def score(self, t: Array, students: Array) -> Curves:
        """The curves of weight vectors (times, d)."""
        seen = students @ self.modulation.T
        per_block = self.blocks.T / len(self.teacher)
        overlap = (seen * self.teacher) @ per_block
        energy = self.teacher**2 @ per_block
        return Curves(
            t=t,
            R_block=overlap,
            Q_block=seen**2 @ per_block,
            test_error_block=(seen - self.teacher) ** 2 @ per_block / 2,
            learned=overlap / np.where(energy > 0, energy, np.nan),
            train_loss=np.mean((students @ self.inputs.T - self.labels) ** 2, axis=1) / 2,
        )


def draw_sample(model: TeacherStudent, d: int, generator: np.random.Generator) -> Sample:
    """F is diag(scales) times a random rotation, so no input column is one block's alone."""
    sizes = np.diff(np.round(np.r_[0, np.cumsum(model.shares)] * d)).astype(int)
    n = round(model.alpha * d)
    if sizes.min() < 1 or n < 1:
        raise InputError(f"--d {d} leaves a block, or the training set, empty. Give a larger one.")
    rotation, _ = np.linalg.qr(generator.standard_normal((d, d)))
    modulation = np.repeat(model.scales, sizes)[:, None] * rotation
    magnitude = np.repeat(np.sqrt(np.asarray(model.teacher) * d / sizes), sizes)
    teacher = magnitude * generator.choice([-1.0, 1.0], d)
    latent = generator.standard_normal((n, d)) / np.sqrt(d)
    labels = latent @ teacher + model.noise * generator.standard_normal(n)
    blocks = np.repeat(np.eye(len(sizes)), sizes, axis=1)
    return Sample(latent @ modulation, labels, teacher, modulation, blocks)


def simulate_curves(
    model: TeacherStudent,
    times: Sequence[float] | Array,
    method: str = "flow",
    *,
    eta: float | None = None,
    momentum: float = 0.0,
    batch_share: float = 1.0,
    d: int = 100,
    draws: int = 20,
    seed: int = 0,
) -> Curves:
    """Train on `draws` fresh training sets. Every array but `t` gains a first axis of draws.

    Args:
        model: The data, the teacher and the weight decay.
        times: When to measure, in any order.
        method: As in `learning_curves`. "slides" is a formula for ridge, and is simulated as ridge.
        eta: The step size of "gd". By default, a stable one.
        momentum: The share of the last step that "gd" adds to the next.
        batch_share: The share of the samples in each step of "gd". Under 1 it is mini-batch SGD.
        d: The dimension of the inputs.
        draws: The number of training sets.
        seed: The seed of the training sets, and of the mini-batches.
    """
    training = Training(method, eta, momentum, batch_share)
    t = training.checked_times(times)
    check_number(d, "--d", 1, 20_000, whole=True)
    check_number(draws, "--draws", 1, 1e6, whole=True)
    check_number(seed, "--seed", 0, 2**63, whole=True)
    step = step_size(model, training) if method == "gd" else 0.0
    generator = np.random.default_rng(int(seed))
    runs = []
    for _ in range(int(draws)):
        sample = draw_sample(model, int(d), generator)
        if batch_share < 1:
            students = _descend_in_batches(sample, t, training, step, model.weight_decay, generator)
            runs.append(sample.score(t, students))
            continue
        left, singular, right = np.linalg.svd(sample.inputs, full_matrices=False)
        # Hidden blocks leave singular values of rounding size, which a long run would fit.
        singular = np.where(singular > 1e-13 * singular[0], singular, 0)
        curvature = np.maximum(singular**2 + model.weight_decay, 1e-200)
        if method == "gd":
            # A drawn spectrum can reach past the edge of the limit.
            check_stable(step, curvature[0], momentum, "--eta")
            response = _descend(curvature, t, step, momentum)
        elif method == "flow":
            response = -np.expm1(-np.outer(t, curvature)) / curvature
        else:
            response = t[:, None] / (1 + np.outer(t, curvature))
        runs.append(sample.score(t, (response * singular * (sample.labels @ left)) @ right))
    return stack_draws(runs)


def stack_draws(runs: Sequence[Curves]) -> Curves:
    names = [field.name for field in fields(Curves) if field.name != "t"]
    return Curves(runs[0].t, **{name: np.stack([getattr(r, name) for r in runs]) for name in names})


def _descend_in_batches(
    sample: Sample,
    steps: Array,
    training: Training,
    eta: float,
    weight_decay: float,
    generator: np.random.Generator,
) -> Array:
    """The weights (steps, d). Each batch is drawn afresh, and holds no sample twice."""
    n, d = sample.inputs.shape
    size = round(training.batch_share * n)
    if size < 1:
        raise InputError(
            f"--batch-share {training.batch_share:g} of {n:,} samples is an empty batch. "
            "Give a larger share, or a larger --d."
        )
    if steps.max() > MOST_BATCH_STEPS:
        raise InputError(
            f"Mini-batches are simulated step by step, for at most {MOST_BATCH_STEPS:,} steps. "
            "Give earlier --times, or leave --d out."
        )
    check_stable(
        eta, np.linalg.norm(sample.inputs, 2) ** 2 + weight_decay, training.momentum, "--eta"
    )
    stops, places = np.unique(steps.astype(int), return_inverse=True)
    weights, velocity, path = np.zeros(d), np.zeros(d), []
    with np.errstate(over="ignore", invalid="ignore"):
        for stretch in np.diff(stops, prepend=0):
            for _ in range(stretch):
                batch = generator.permutation(n)[:size]
                inputs = sample.inputs[batch]
                gradient = n / size * (inputs @ weights - sample.labels[batch]) @ inputs
                velocity = training.momentum * velocity - eta * (gradient + weight_decay * weights)
                weights = weights + velocity
            path.append(weights)
    if not np.abs(weights).max() < _DIVERGED:
        raise InputError(
            f"With --eta {eta:g}, a simulated run diverged: at this size, the step is too near the "
            "largest stable one. Give a smaller --eta, or a larger --d."
        )
    return np.array(path)[places]


def _descend(curvature: Array, steps: Array, eta: float, momentum: float) -> Array:
    """(steps, directions): where the iteration stands on the loss curvature * w^2 / 2 - w."""
    # One step maps (w, velocity, 1) to the next; its repeated squares reach any step quickly.
    update = np.zeros((len(curvature), 3, 3))
    update[:, :2] = 0, momentum, eta
    update[:, :2, 0] = -eta * curvature[:, None]
    update[:, 0, 0] += 1
    update[:, 2, 2] = 1
    state = np.zeros((len(curvature), 3, len(steps)))
    state[:, 2] = 1
    remaining = steps.astype(np.int64)
    while remaining.any():
        state = np.where(remaining % 2 == 1, update @ state, state)
        update, remaining = update @ update, remaining // 2
    return state[:, 0].T
