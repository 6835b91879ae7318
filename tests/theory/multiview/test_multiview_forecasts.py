"""Forecasts and conditions against simulation."""

from dataclasses import replace

import numpy as np
import pytest

from featrace.multiview import (
    Settings,
    check_assumption_2,
    check_lemma_1,
    draw,
    forecast,
    forecast_draw,
    preset,
    train,
)
from featrace.theory.multiview.activation import activate
from featrace.theory.multiview.forecasts import _climb
from featrace.theory.multiview.general.loop import train_together
from featrace.theory.multiview.pull import Noise, pull_until

STRADDLING = Settings(
    d=10**4,
    n=128,
    rho=np.array([64, 24, 14, 10, 7, 5, 3, 1]) / 128,
    exact_counts=True,
    sigma_xi=2.5,
    sigma_0=0.02,
)


def test_forecast_from_the_draw_names_the_views_and_their_times():
    draws = [draw(STRADDLING, seed) for seed in range(15)]
    true = np.array([train(drawn).learned_at for drawn in draws])
    told = np.array([forecast_draw(drawn).learned_at for drawn in draws])
    assert 0.2 < np.isnan(true).mean() < 0.8
    assert (np.isnan(told) == np.isnan(true)).mean() >= 0.95
    assert np.nanmedian(np.abs(told / true - 1)) <= 0.03


def test_forecast_from_the_draw_is_exact_as_d_grows():
    extras = {"patches": 4, "alpha": 0.1, "spurious": (0.5, 0.1), "weight_decay": 1e-4}
    drawn = draw(Settings(d=10**18, n=40, sigma_xi=2.5, augment=True, **extras))
    np.testing.assert_allclose(forecast_draw(drawn).margins, train(drawn).margins, rtol=1e-5)


@pytest.mark.parametrize(("q", "sigma_0", "eta"), [(2, 1e-5, 0.25), (3, 0.01, 1), (4, 0.02, 8)])
def test_closed_form_times_have_the_right_constants(q, sigma_0, eta):
    common = {"d": 10**12, "n": 20, "q": q, "sigma_0": sigma_0, "eta": eta, "exact_counts": True}
    views_win = Settings(rho=(0.5, 0.5), sigma_xi=0.5, margin=3, **common)
    runs = [train(draw(views_win, seed)) for seed in range(12)]
    learned_at = np.median([np.nan_to_num(run.learned_at, nan=np.inf) for run in runs])
    assert learned_at == pytest.approx(forecast(views_win).learned_at[0], rel=0.2)

    noise_wins = replace(views_win, rho=(0.1,) * 10, sigma_xi=5, eta=eta / (10 if q < 4 else 40))
    runs = [train(draw(noise_wins, seed)) for seed in range(4)]
    memorised_at = np.median([np.nan_to_num(run.memorised_at, nan=np.inf) for run in runs])
    assert memorised_at == pytest.approx(forecast(noise_wins).memorised_at, rel=0.2)


def test_the_spurious_feature_wins_on_time_and_loses_once_augmentation_spreads_it():
    settings = Settings(d=10**9, n=60, rho=(1 / 6,) * 6, sigma_xi=0.5, spurious=(1, 0), eta=2)
    settings = replace(settings, sigma_0=0.02)
    crossed_at = [train(draw(settings, seed)).crossed_at[6] for seed in range(9)]
    assert np.nanmedian(crossed_at) == pytest.approx(forecast(settings).spurious_at, rel=0.3)
    augmented = replace(settings, augment=True)
    assert forecast(augmented).spurious_at == pytest.approx(2 * forecast(augmented).learned_at[0])
    assert np.isnan(train(draw(augmented)).crossed_at[6:12]).all()


def test_the_least_augmentation_saves_the_view_and_a_third_of_it_does_not():
    settings = Settings(d=10**9, n=80, rho=(0.95, 0.05), sigma_xi=2.8, eta=2, exact_counts=True)
    told = forecast(settings)
    assert list(told.learned) == [True, False]
    assert told.copies_needed[0] == 0

    def share_learned(copies):
        case = replace(settings, copies=(0, copies))
        return np.mean([train(draw(case, seed)).learned_at[1] >= 0 for seed in range(20)])

    assert share_learned(told.copies_needed[1]) >= 0.8
    assert share_learned(told.copies_needed[1] // 3) <= 0.2


def test_no_augmentation_is_promised_when_even_all_of_it_fails():
    settings = Settings(d=10**9, n=20, sigma_xi=4.0, sigma_0=0.02)
    assert forecast(settings).copies_needed == (None,) * 4
    assert np.isnan(train(draw(replace(settings, augment=True))).learned_at).all()


def test_the_forecast_follows_the_last_step_and_the_decay():
    base = Settings(d=10**9, n=30, rho=(0.7, 0.3), sigma_xi=2.5, channels=16, exact_counts=True)
    base = replace(base, eta=2, stop=False, steps=2000)
    for decay, steps, expected in ((0, 25, 0), (0, 2000, 1), (0.03, 2000, 0)):
        settings = replace(base, weight_decay=decay, steps=steps, rho=(0.55, 0.45))
        runs = train_together([draw(settings, seed) for seed in range(16)], "gram", history=False)
        learned = np.mean([run.learned_at[1] >= 0 for run in runs])
        assert forecast(settings).chance[1] == pytest.approx(learned, abs=0.25)
        assert round(learned) == expected


@pytest.mark.parametrize(("q", "decay"), [(2, 0.02), (3, 0), (3, 0.002), (4, 0.0005)])
def test_the_cut_off_is_that_of_the_plain_recursion(q, decay):
    """One noise and one view, step by step. The view adds nothing to the margin, as is assumed."""
    noise = Noise(((0.3, 0.2, 0.1),) * 2, 3.0, q, 0.02, decay)
    start, steps = np.float64(0.1), 3000
    with np.errstate(all="ignore"):
        cutoff = pull_until(noise, steps, None).samples_for(_climb(start, q))
    alignments, counts = np.array(noise.starts[0]), cutoff * np.array([0.95, 1.05])
    views, highest = np.full(2, start), 0
    for _ in range(steps):
        margin, slopes = activate(alignments, q)
        pull = noise.rate / (1 + np.exp(margin))
        alignments += noise.length**2 * pull * slopes - decay * alignments
        views += counts * pull * np.minimum(views, 1) ** (q - 1) - decay * views
        highest = np.maximum(highest, views)
    assert highest[0] < 1 < highest[1]


def test_decay_delays_a_view_that_runs_alone_and_can_stop_it():
    base = Settings(d=10**12, n=20, rho=(0.5, 0.5), sigma_xi=0.1, eta=0.25, exact_counts=True)
    base = replace(base, stop=False, steps=800, weight_decay=0.008)
    times = [train(draw(base, seed)).learned_at for seed in range(8)]
    told = forecast(base).learned_at[0]
    assert told > 1.3 * forecast(replace(base, weight_decay=0)).learned_at[0]
    assert np.median(np.nan_to_num(times, nan=np.inf)) == pytest.approx(told, rel=0.25)
    assert np.isinf(forecast(replace(base, weight_decay=0.03)).learned_at).all()


def failed(conditions):
    return {condition.name for condition in conditions if not condition.holds}


def test_lemma_1_is_checked_on_the_draw_itself():
    drawn = draw(Settings(d=10**6, augment=True))
    assert failed(check_lemma_1(drawn)) == set()
    assert failed(check_lemma_1(draw(Settings(channels=2)))) >= {"2"}
    assert "5" in failed(check_lemma_1(replace(drawn, filters=2 * drawn.filters)))
    vectors = drawn.vectors.copy()
    vectors[1] = vectors[2]
    assert failed(check_lemma_1(replace(drawn, vectors=vectors))) == {"3"}
    vectors = drawn.vectors.copy()
    vectors[1, 3] = 0.1
    assert "4" in failed(check_lemma_1(replace(drawn, vectors=vectors)))


def test_assumption_2_ratios_have_the_papers_exponents():
    assert failed(check_assumption_2(Settings())) == {"4"}
    assert failed(check_assumption_2(Settings(d=10**12))) == set()
    assert "q" in failed(check_assumption_2(Settings(q=2)))
    ratios = [ratio.value for ratio in check_assumption_2(preset("paper", d=10**18))]
    exponents = np.log(ratios[2:8]) / np.log(1e18)
    np.testing.assert_allclose(exponents, [-0.3, -0.03, -0.05, -0.01, -0.05, -0.0067], atol=1e-3)
