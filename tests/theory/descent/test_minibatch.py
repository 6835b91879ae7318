"""Mini-batch noise and the classification error, against simulation and naive sums."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featrace import InputError
from featrace.teacher_student import TeacherStudent, learning_curves, simulate_curves
from featrace.theory.descent.finite import draw_sample
from featrace.theory.descent.minibatch import step_size
from featrace.theory.descent.model import Training

TWO_BLOCKS = TeacherStudent(1.5, (0.6, 0.4), (1, 0.4), (0.3, 0.7), noise=0.5)


def agrees(limit, drawn, slack=0.01):
    error = drawn.std(axis=0, ddof=1) / np.sqrt(len(drawn))
    return (np.abs(drawn.mean(axis=0) - limit) <= 4 * error + slack * np.abs(limit) + 1e-7).all()


@pytest.mark.parametrize(
    ("model", "momentum", "share"),
    [
        (TWO_BLOCKS, 0, 0.1),
        (replace(TWO_BLOCKS, weight_decay=0.2), 0.8, 0.3),
        (replace(TWO_BLOCKS, alpha=0.6, scales=(1, 0)), 0, 1 / 72),
    ],
)
def test_the_noise_is_that_of_literal_sgd(model, momentum, share):
    steps, options = [0, 1, 3, 10, 40, 200], {"momentum": momentum, "batch_share": share}
    limit = learning_curves(model, steps, "gd", **options)
    drawn = simulate_curves(model, steps, "gd", **options, d=120, draws=25)
    for name in ("R_block", "Q_block", "test_error", "train_loss"):
        assert agrees(getattr(limit, name), getattr(drawn, name), slack=0.03), name
    eta = step_size(model, Training("gd", **options))
    quiet = learning_curves(model, steps, "gd", eta=eta, momentum=momentum)
    assert not agrees(quiet.Q, drawn.Q, slack=0.03)


def marchenko_pastur_sums(model, eta, momentum, share, last):
    """The two sums of the module's docstring, step by step, on the isotropic spectrum."""
    angle = (np.arange(4000) + 0.5) * np.pi / 4000
    spectrum = 1 + model.alpha + 2 * np.sqrt(model.alpha) * np.cos(angle)
    mass = 2 * model.alpha * np.sin(angle) ** 2 / spectrum / len(angle)
    now, before, kernels = np.ones_like(spectrum), 0, []
    for _ in range(last):
        kernels.append([mass @ (spectrum * now) ** 2 / model.alpha, mass @ (spectrum * now**2)])
        pull = eta * (spectrum + model.weight_decay)
        now, before = (1 + momentum - pull) * now - momentum * before, now
    kernels = eta**2 * (1 / share - 1) * np.array(kernels)
    mean = learning_curves(model, np.arange(last + 1), "gd", eta=eta, momentum=momentum)
    residual, norm = 2 * mean.train_loss, mean.Q
    for step in range(1, last + 1):
        added = residual[step - 1 :: -1] @ kernels[:step]
        residual[step] += added[0]
        norm[step] += added[1]
    return residual / 2, norm


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    alpha=st.sampled_from([0.3, 1.0, 1.2, 5.0]),
    decay=st.sampled_from([0.0, 0.01, 2.0]),
    momentum=st.sampled_from([0.0, 0.3, 0.8]),
    share=st.floats(1e-3, 0.95),
)
def test_the_fast_solver_equals_every_step_summed(alpha, decay, momentum, share):
    model, steps = TeacherStudent(alpha, noise=0.4, weight_decay=decay), [700, 0, 1, 2, 57, 301]
    options = {"momentum": momentum, "batch_share": share}
    eta = step_size(model, Training("gd", **options))
    loss, norm = marchenko_pastur_sums(model, eta, momentum, share, max(steps))
    fast = learning_curves(model, steps, "gd", **options)
    assert fast.train_loss == pytest.approx(loss[steps], abs=2e-5)
    assert pytest.approx(norm[steps], abs=2e-5) == fast.Q


@pytest.mark.parametrize(("momentum", "decay"), [(0, 0), (0.7, 0.3)])
def test_the_largest_stable_step_is_where_the_sums_begin_to_grow(momentum, decay):
    model = TeacherStudent(2, noise=0.4, weight_decay=decay)
    with pytest.raises(InputError, match="largest stable") as refusal:
        learning_curves(model, [1], "gd", eta=0.3, momentum=momentum, batch_share=0.05)
    largest = float(re.search(r"is ([\d.]+)\. Give", str(refusal.value))[1])
    learning_curves(model, [1], "gd", eta=largest, momentum=momentum, batch_share=0.05)
    below, above = (
        marchenko_pastur_sums(model, factor * largest, momentum, 0.05, 1000)[0]
        for factor in (0.97, 1.03)
    )
    assert below[-1] < 1.1 * below[500] and above[-1] > 3 * above[500]


def test_the_noise_floor_is_the_classical_one_at_any_late_step():
    # With small batches and steps, the noise adds eta / (2 b) of the training loss to both errors.
    model, eta, share = TeacherStudent(4, noise=1), 1e-6, 1e-5
    late = learning_curves(model, [1e8, 1e12, 1e18], "gd", eta=eta, batch_share=share)
    gain = eta / (2 * share)
    loss = (1 - 1 / 4) / 2 / (1 - gain)
    assert late.train_loss == pytest.approx(loss, rel=1e-4)
    assert late.test_error == pytest.approx(1 / 6 + gain * loss, rel=1e-4)


def test_groups_sum_the_blocks_noise():
    options = {"method": "gd", "batch_share": 0.2}
    apart = learning_curves(TWO_BLOCKS, [5, 50], **options)
    together = learning_curves(TWO_BLOCKS, [5, 50], **options, groups=[0, 0])
    assert together.Q_block[:, 0] == pytest.approx(apart.Q)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "flow"}, "Add --method gd"),
        ({"batch_share": 32}, "from 1e-09 to 1"),
        ({"batch_share": 1e-4}, "empty batch"),
        ({"momentum": 0.995}, "at most 0.99"),
        ({"times": [1e7]}, "step by step"),
    ],
)
def test_impossible_batches_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        simulate_curves(TWO_BLOCKS, **{"times": [5], "method": "gd", "batch_share": 0.1} | options)


@pytest.mark.parametrize("signs_only", [False, True])
def test_the_classification_error_is_the_share_of_wrong_signs(signs_only):
    # Labels of +-1 act as real ones with this much noise.
    model = replace(TWO_BLOCKS, noise=np.sqrt(np.pi / 2 - 1)) if signs_only else TWO_BLOCKS
    generator, times, counted = np.random.default_rng(0), np.array([0.01, 1, 10, 1000]), []
    for _ in range(20):
        sample = draw_sample(replace(model, noise=0) if signs_only else model, 200, generator)
        labels = np.sign(sample.labels) if signs_only else sample.labels
        curvature, basis = np.linalg.eigh(sample.inputs.T @ sample.inputs)
        progress = -np.expm1(-np.outer(times, curvature)) / curvature
        students = (progress * (labels @ sample.inputs @ basis)) @ basis.T
        fresh = generator.standard_normal((2000, 200))
        guesses = np.sign(students @ sample.modulation.T @ fresh.T)
        counted.append((guesses != np.sign(fresh @ sample.teacher)).mean(axis=1))
    assert agrees(learning_curves(model, times).classification_error, np.array(counted))


@pytest.mark.parametrize("blocks", [1, 5])
@pytest.mark.parametrize("method", ["flow", "ridge"])
def test_the_classification_error_starts_at_chance_and_jumps_to_hebbs(blocks, method):
    model = TeacherStudent(2, [1 / blocks] * blocks, [1] * blocks)
    error = learning_curves(model, [0, 1e-18, 1e-9, 1e-5, 1e9], method).classification_error
    hebb = np.arctan(1 / np.sqrt(model.alpha)) / np.pi
    assert error == pytest.approx([0.5, hebb, hebb, hebb, 0], abs=2e-4)
