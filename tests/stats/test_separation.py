import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from featrace.stats.association import auroc
from featrace.stats.binomial import lower_bound, upper_bound
from featrace.stats.separation import weigh, weigh_split


@given(st.integers(1, 300), st.floats(0, 1))
def test_bounds_equal_the_exact_binomial_interval(trials, share):
    hits = round(share * trials)
    exact = stats.binomtest(hits, trials).proportion_ci(0.9)
    assert lower_bound(hits, trials, 0.05) == pytest.approx(exact.low, abs=1e-8)
    assert upper_bound(hits, trials, 0.05) == pytest.approx(exact.high, abs=1e-8)


@pytest.mark.parametrize("sizes", [(500, 500), (450, 50), (50, 450), (20, 20)])
def test_the_bound_on_the_effect_holds_at_any_class_sizes(sizes):
    generator = np.random.default_rng(0)
    effects = [
        weigh(generator.normal(1, 1, sizes[0]), generator.normal(0, 1, sizes[1]), 0.05).effect
        for _ in range(200)
    ]
    assert np.mean(np.array(effects) > 1) <= 0.05
    assert np.median(effects) > (0.6 if min(sizes) == 500 else -0.3)


@pytest.mark.parametrize(("shift", "share"), [(0.5, 1), (2, 1), (5, 0.3), (8, 0.7)])
def test_the_bound_on_the_excess_holds_at_a_threshold_chosen_on_the_same_scores(shift, share):
    generator, errors = np.random.default_rng(0), []
    for _ in range(300):
        own = generator.normal(size=150) + shift * (generator.random(150) < share)
        found = weigh(own, generator.normal(size=150), 0.05)
        beyond = stats.norm.sf([found.threshold - shift, found.threshold])
        errors.append(found.excess - share * (beyond[0] - beyond[1]))
    assert np.mean(np.array(errors) > 0) <= 0.05 and np.median(errors) > -0.2


@pytest.mark.parametrize("draw", ["normal", "exponential", "standard_cauchy", "uniform"])
def test_one_population_has_no_gap(draw):
    sample = getattr(np.random.default_rng(1), draw)
    gaps = [weigh(sample(size=300) + 0.3, sample(size=300), 1e-3).gap for _ in range(100)]
    assert min(gaps) > 0.8


@given(st.floats(0.1, 1), st.floats(0.01, 100), st.floats(-1e3, 1e3))
def test_a_separate_group_is_found_on_any_scale(share, scale, shift):
    generator = np.random.default_rng(2)
    own = generator.normal(size=500) + 12 * (np.arange(500) < share * 500)
    evidence = weigh(own * scale + shift, generator.normal(size=500) * scale + shift, 1e-3)
    assert evidence.gap < 0.3
    assert evidence.share == pytest.approx(share, abs=0.01)
    assert evidence.other_share < 0.01


def test_constant_scores_show_nothing():
    evidence = weigh(np.ones(50), np.ones(50), 0.05)
    assert evidence.excess < 0 and evidence.gap == np.inf


@given(st.integers(0, 99))
def test_auroc_equals_scikit_learns(seed):
    scores = np.random.default_rng(seed).integers(6, size=30)
    expected = roc_auc_score(np.arange(30) < 12, scores)
    assert auroc(scores[:12], scores[12:]) == pytest.approx(expected)


def test_only_a_gap_within_the_class_is_a_split():
    generator = np.random.default_rng(0)
    own, others = generator.normal(size=(2, 500))
    assert weigh(own + 12, others, 0.001).gap < 0.1
    assert weigh_split(own + 12, others, 0.001).gap > 1
    split = weigh_split(own + 12 * (np.arange(500) < 300), others, 0.001)
    assert split.gap < 0.15 and (split.share, split.other_share) == (0.6, 0)
