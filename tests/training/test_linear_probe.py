from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegressionCV
from sklearn.preprocessing import StandardScaler

import featrace
from featrace.training.logistic import logistic_path
from featrace.training.probe import STEPS, Examples, descend, fit_probe


def blobs(seed, count, width, n_classes=3, distance=1.0):
    generator = np.random.default_rng(seed)
    labels = generator.permutation(np.arange(count) % n_classes)
    features = generator.normal(size=(count, width)) + distance * np.eye(n_classes, width)[labels]
    return features * np.geomspace(0.1, 10, width) + 3, labels


def examples_of(features, labels, weights=None, clusters=None):
    weights = np.ones(len(labels)) if weights is None else weights
    clusters = np.arange(len(labels)) if clusters is None else clusters
    return Examples(features, np.eye(labels.max() + 1)[labels], weights, clusters)


def plain_descent(features, labels, weights, steps):
    """The outputs after each step of gradient descent, with the classes weighed equally."""
    targets = np.eye(labels.max() + 1)[labels]
    weights = weights / np.bincount(labels, weights)[labels] / targets.shape[1]
    centred = features - weights @ features
    inputs = centred / np.sqrt(weights @ centred**2)
    rate = 1 / np.linalg.eigvalsh(inputs.T * weights @ inputs).max()
    slopes, outputs = np.zeros((inputs.shape[1], targets.shape[1])), []
    for _ in range(steps + 1):
        outputs.append(inputs @ slopes + weights @ targets)
        slopes -= rate * inputs.T * weights @ (outputs[-1] - targets)
    return outputs


@given(st.integers(0, 999), st.sampled_from([5, 60]))
def test_every_step_equals_plain_gradient_descent(seed, width):
    features, labels = blobs(seed, 40, width)
    weights = np.random.default_rng(seed).uniform(0.2, 3, 40)
    trajectory = descend(examples_of(features, labels, weights))
    plain = plain_descent(features, labels, weights, 200)
    for stage in np.flatnonzero(STEPS <= 200):
        found = trajectory.outputs(features, stage)
        np.testing.assert_allclose(found, plain[STEPS[stage]], atol=1e-4)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("width", [10, 200])
def test_it_is_as_accurate_as_a_tuned_logistic_regression_and_knows_how_sure(width):
    features, labels = blobs(0, 3300, width, distance=2)
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    probe = fit_probe(examples_of(features[:300], labels[:300]), seed=0)
    peer = LogisticRegressionCV(Cs=5, cv=3).fit(features[:300], labels[:300])
    chances = softmax(probe.logits(features[300:]), axis=1)
    accuracy = np.mean(chances.argmax(axis=1) == labels[300:])
    assert accuracy > peer.score(features[300:], labels[300:]) - 0.02
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


def test_copies_do_not_pass_for_unseen_rows():
    features, labels = blobs(0, 60, 100, distance=0)
    copies = np.tile(np.arange(60), 4)
    probe = fit_probe(examples_of(features[copies], labels[copies], clusters=copies), seed=0)
    answers = probe.unseen_logits(features[copies], -1).argmax(axis=1)
    assert np.mean(answers == labels[copies]) < 0.55


def test_a_small_set_is_cross_fitted_and_noise_stays_at_chance():
    features, labels = blobs(0, 200, 300, n_classes=2, distance=0)
    run = featrace.audit(labels=labels, embeddings=features)
    predictions = run.tables["predictions"]
    assert len(predictions) == 200 and set(predictions["split"]) == {"held_out"}
    right = (predictions["label"] == predictions["predicted"]).mean()
    assert run["validation_accuracy"] == pytest.approx(right) and 0.38 < right < 0.62


def ordered_grades(generator, count):
    labels = np.arange(count) % 5
    causes = np.c_[
        2 * (labels + generator.normal(0, 0.2, count)), generator.normal(size=(count, 30))
    ]
    return causes @ generator.normal(size=(31, 64)) + generator.normal(size=(count, 64)), labels


def heavy_tails(generator, count):
    labels = np.arange(count) % 3
    tails = np.exp(generator.normal(size=(count, 1)))
    return (generator.normal(size=(count, 20)) * 0.5 + np.eye(20)[labels] * 2) * tails, labels


def a_few_wide_columns(generator, count):
    labels = np.arange(count) % 2
    signal = generator.normal(size=(count, 3)) + labels[:, None]
    return np.c_[signal, 0.01 * generator.normal(size=(count, 600))], labels


def digits(generator, count):
    features, labels = load_digits(return_X_y=True)
    order = generator.permutation(len(labels))
    return features[order], labels[order]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", [ordered_grades, heavy_tails, a_few_wide_columns, digits])
def test_it_is_not_behind_a_tuned_regression_where_least_squares_fails(make):
    features, labels = make(np.random.default_rng(0), 3000)
    known, unseen = slice(600), slice(600, None)
    probe = fit_probe(examples_of(features[known], labels[known]), seed=0)
    accuracy = np.mean(probe.logits(features[unseen]).argmax(axis=1) == labels[unseen])
    for inputs in (features, StandardScaler().fit(features[known]).transform(features)):
        peer = LogisticRegressionCV(Cs=7, cv=3).fit(inputs[known], labels[known])
        assert accuracy > peer.score(inputs[unseen], labels[unseen]) - 0.02


@given(st.integers(0, 999), st.integers(2, 4), st.booleans(), st.sampled_from([5, 80]))
def test_each_stage_of_the_logistic_path_is_the_optimum_of_its_penalty(
    seed, n_classes, by_column, width
):
    features, labels = blobs(seed, 60, width, n_classes)
    targets, weights = np.eye(n_classes)[labels], np.random.default_rng(seed).uniform(0.2, 3, 60)
    targets = 0.9 * targets + 0.1 * np.roll(targets, 1, axis=0)
    slopes, intercepts = list(islice(logistic_path(features, targets, weights, by_column), 3))[-1]
    weights /= weights.sum()
    centred = features - weights @ features
    variances = weights @ centred**2
    spread = np.sqrt(variances if by_column else np.full(width, variances.mean()))
    errors = softmax(features @ slopes + intercepts, axis=1) - targets
    pull, scaled = -(centred / spread).T * weights @ errors, slopes * spread[:, None]
    # At the optimum, the loss's gradient is the same multiple of every slope.
    penalty = (pull * scaled).sum() / np.square(scaled).sum()
    np.testing.assert_allclose(pull, penalty * scaled, atol=2e-3)
    np.testing.assert_allclose(weights @ errors, 0, atol=2e-3)


def test_ordered_grades_are_learned_by_the_audit_and_have_a_race():
    features, labels = ordered_grades(np.random.default_rng(0), 1000)
    run = featrace.audit(embeddings=features, labels=labels)
    signal = run.race.query("kind == 'signal'")["strength"]
    assert run["validation_accuracy"] > 0.9 and len(signal) > 4
    assert signal.iloc[0] < 0.05 < signal.iloc[2] < signal.iloc[-1]
