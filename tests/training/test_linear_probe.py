import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.linear_model import LogisticRegressionCV

import featrace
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
    answers = probe.unseen_logits(features[copies], len(STEPS) - 1).argmax(axis=1)
    assert np.mean(answers == labels[copies]) < 0.55


def test_a_small_set_is_cross_fitted_and_noise_stays_at_chance():
    features, labels = blobs(0, 200, 300, n_classes=2, distance=0)
    run = featrace.audit(labels=labels, embeddings=features)
    predictions = run.tables["predictions"]
    assert len(predictions) == 200 and set(predictions["split"]) == {"held_out"}
    right = (predictions["label"] == predictions["predicted"]).mean()
    assert run["validation_accuracy"] == pytest.approx(right) and 0.38 < right < 0.62
