"""A mitigation is chosen on some rows and scored on others."""

from types import SimpleNamespace

import numpy as np
import pytest

from featrace.evaluate.evaluator import Answers
from featrace.evaluate.model import Mitigation
from featrace.evaluate.ranking import Trial, rank
from featrace.stats.accuracy import Sample


def ranked(truths, seed, count=300):
    """Mitigations whose answers are right at these rates. The first is `none`."""
    generator, sample = np.random.default_rng(seed), Sample.of(np.arange(count) % 2)
    trials = []
    for index, truth in enumerate(truths):
        right = (generator.random(count) < truth).astype(float)
        name, answers = f"m{index}" if index else "none", Answers(right, right, right)
        trials.append(Trial(Mitigation(name), None, answers, None, right, right, None))
    about = {"unwanted": [], "unavoidable": [], "seed": seed}
    return rank(trials, SimpleNamespace(sample=sample, fair_sample=sample, **about), None)


def test_the_best_of_many_equals_is_seldom_recommended():
    assert sum(ranked([0.7] * 13, seed).recommended != "none" for seed in range(60)) <= 4


def test_the_recommendations_score_is_not_that_of_the_luckiest():
    rankings = [ranked([0.5, *[0.75] * 12], seed) for seed in range(30)]
    assert np.mean([own.mitigations[0].score for own in rankings]) > 0.78
    assert np.mean([own.score for own in rankings]) == pytest.approx(0.75, abs=0.015)


def test_a_clearly_better_mitigation_is_recommended():
    assert {ranked([0.6, 0.6, 0.85], seed).recommended for seed in range(10)} == {"m2"}
