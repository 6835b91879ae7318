"""Intervals of rates over seeds."""

import numpy as np
import pytest

import featrace
from featrace.stats.seed_means import mean_interval, rate_interval


def summarised(values):
    return np.full(len(values), values.shape[1]), values.mean(axis=1), values.std(axis=1, ddof=1)


@pytest.mark.parametrize("rate", [0.05, 0.3, 0.9])
def test_the_interval_of_a_yes_or_no_covers(rate):
    values = np.random.default_rng(0).random((2000, 5)) < rate
    low, high = rate_interval(*summarised(values), binary=True)
    assert np.mean((low <= rate) & (rate <= high)) >= 0.95
    assert low.min() >= 0 and high.max() <= 1


def test_cutting_students_interval_keeps_its_coverage():
    figures = summarised(np.random.default_rng(0).beta(2, 6, (4000, 3)))
    (low, high), (uncut, _) = rate_interval(*figures, binary=False), mean_interval(*figures)
    assert uncut.min() < 0 == low.min() and high.max() == 1
    assert np.mean((low <= 0.25) & (high >= 0.25)) == pytest.approx(0.95, abs=0.02)


def test_a_sweep_cuts_only_the_intervals_of_rates():
    def job(seed):
        return dict.fromkeys(("test_error", "gap"), 0.5 * (seed == 0)) | {"fits": True}

    means = featrace.sweep({"job": job, "seeds": 3}, workers=0).tables["means"]
    low = means.set_index("metric")["ci_low"]
    assert low["gap"] < 0 == low["test_error"]
    assert low["fits"] == pytest.approx(0.025 ** (1 / 3))
