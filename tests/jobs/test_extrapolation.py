"""The correction of a reweighted probe for the reliance that it keeps."""

import numpy as np
import pytest
from scipy.special import softmax
from ties import tied_embeddings

from featrace.evaluate import extrapolation
from featrace.evaluate.counter_examples import balancing_weights
from featrace.training.probe import Examples, fit_probe


def probes(sizes, seed):
    features, labels, (sides,) = tied_embeddings(sizes, [0.05], seed, subject=3.5, width=300)
    rows, odd, targets = np.arange(len(labels)), sides != labels, np.eye(len(sizes))[labels]
    examples = Examples(features, targets, np.ones(len(rows)), rows)
    weights = balancing_weights(np.where(odd, 1, -1)[None], labels, rows)
    reweighted = fit_probe(Examples(features, targets, weights, rows), seed)
    plain = fit_probe(examples, seed)
    return reweighted, extrapolation.extrapolated(reweighted, plain, examples, odd)


@pytest.mark.parametrize("sizes", [(1500, 500), (700, 700, 300)])
def test_it_raises_the_worst_group_on_new_samples(sizes):
    test, labels, (sides,) = tied_embeddings([3000] * len(sizes), [None], 50, 3.5, width=300)
    groups, gains = 2 * labels + (sides != labels), []
    for seed in range(3):
        right = (probe.logits(test).argmax(axis=1) == labels for probe in probes(sizes, seed))
        before, after = (np.bincount(groups, own) / np.bincount(groups) for own in right)
        gains.append(after.min() - before.min())
        assert after.mean() > before.mean() - 0.01
    assert np.mean(gains) > 0.03 and min(gains) > 0


def test_earlier_steps_are_left_as_they_were():
    reweighted, corrected = probes((400, 400), 0)
    inputs = np.random.default_rng(0).normal(size=(20, 300)).astype(np.float32)
    np.testing.assert_allclose(corrected.logits(inputs, 1), reweighted.logits(inputs, 1), atol=1e-4)


def test_the_intercepts_are_those_of_a_search_on_a_grid():
    generator, labels = np.random.default_rng(0), np.arange(600) % 2
    logits = 2 * np.eye(2)[labels] + generator.normal(size=(600, 2)) + [0.6, 0]

    def loss(shift):
        errors = 1 - softmax(logits + np.array([0, shift]), axis=1)[np.arange(600), labels]
        return sum(errors[labels == label].mean() ** 8 for label in (0, 1))

    found = extrapolation._intercepts(logits, labels, np.full(600, 1 / 300))
    assert found[1] - found[0] == pytest.approx(min(np.arange(-2, 2, 0.005), key=loss), abs=0.01)
