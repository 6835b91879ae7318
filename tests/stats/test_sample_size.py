"""The samples that a rare group needs, on learning curves whose answer is known."""

import numpy as np
import pytest
from scipy.special import ndtri

from featrace import InputError
from featrace.stats.sample_size import SamplesNeeded, samples_needed

MEMBERS, NEEDED, TARGET = 20, 120, 0.7


def estimate(seed, power=0.5, slope=3.0, held_out=40, needed=NEEDED, members=MEMBERS):
    """Margins are normal, and their mean grows as a power of the count."""
    rng = np.random.default_rng(seed)
    own = rng.normal(size=held_out)

    def margins_with(kept):
        gain = slope * ((len(kept) / needed) ** power - 1)
        return ndtri(TARGET) + gain + own + rng.normal(0, 0.03)

    return samples_needed(margins_with, members, TARGET, rng)


def test_the_estimate_is_centred_and_its_interval_covers():
    found = [estimate(seed) for seed in range(60)]
    truth = NEEDED - MEMBERS
    assert np.median([each.more for each in found]) == pytest.approx(truth, rel=0.15)
    assert np.mean([each.low <= truth <= (each.high or np.inf) for each in found]) >= 0.85
    assert np.median([(each.high or np.inf) / each.low for each in found]) < 6


def test_a_group_at_its_target_needs_nothing():
    assert estimate(0, needed=2) == SamplesNeeded(0, 0, 0)


def test_a_flat_curve_promises_nothing():
    margins = np.linspace(-3, -1, 30)
    found = samples_needed(lambda kept: margins, 20, TARGET, np.random.default_rng(0))
    assert found == SamplesNeeded(None, None, None)


def test_too_few_samples_give_no_estimate():
    assert estimate(0, members=7) is None
    assert estimate(0, held_out=9) is None


def test_bad_input_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="between 0 and 1"):
        samples_needed(np.zeros_like, 20, 80, rng)
    with pytest.raises(InputError, match="NaN"):
        samples_needed(lambda kept: np.full(20, np.nan), 20, TARGET, rng)
