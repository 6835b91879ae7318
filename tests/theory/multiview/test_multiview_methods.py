"""The methods and data beyond the paper, against autograd on written-out samples."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from featrace.multiview import (
    MultiViewDataset,
    PatchNetwork,
    Settings,
    draw,
    error_curve,
    evaluate,
    forecast,
    forecast_draw,
    train,
)
from featrace.theory.multiview.forecasts import rescued_at
from featrace.theory.multiview.general.choices import choose
from featrace.theory.multiview.general.loop import shape_key, train_together
from featrace.theory.multiview.sampling import stream

CLOSE = {"rtol": 1e-9, "atol": 1e-9}
METHODS = {
    "batch_size": 3,
    "momentum": 0.6,
    "weight_decay": 0.01,
    "permute": True,
    "mixup": 0.7,
    "cutout": 0.6,
    "cutmix": 0.7,
    "block_mask": 0.6,
    "smooth": (1.0, 0.4),
    "inject": 1.5,
}
DATA = {
    "random_positions": True,
    "extra_views": (1.0, 0.5),
    "noise_patches": 2,
    "noise_spread": 0.4,
    "label_noise": 0.3,
    "classes": 3,
    "view_energy": (2.0, 1.0),
    "noise_spectrum": (1.0, 3.0),
}
SMALL = {"n": 7, "rho": (0.5, 0.3, 0.2), "sigma_xi": 1.2, "channels": 4, "sigma_0": 0.35}
SMALL |= {"eta": 0.4, "steps": 34, "stop": False, "d": 10**9}


def written_out(drawn):
    dataset = MultiViewDataset(drawn, torch.float64, compressed=True)
    patches, labels = map(torch.stack, zip(*dataset, strict=True))
    if drawn.settings.classes > 2:
        return patches, torch.eye(drawn.settings.classes, dtype=torch.float64)[labels]
    return patches, (labels + 1) / 2


def margins_of(outputs, targets):
    if targets.ndim == 1:
        return outputs * (2 * targets - 1)
    return outputs[targets == 1] - outputs.masked_fill(targets == 1, -np.inf).max(dim=1).values


def batches(drawn):
    """Each step's samples, augmented in the draw's coordinates as the shared choices say."""
    patches, targets = written_out(drawn)
    for chunk in choose(drawn.settings, drawn.seed):
        for step, samples in enumerate(chunk.samples):
            x, t = patches[samples.copy()], targets[samples.copy()]
            if chunk.partners is not None:
                own, partners = torch.tensor(chunk.own[step]), chunk.partners[step]
                x = own[..., None] * x + (1 - own[..., None]) * patches[partners]
                share = own.mean(dim=1).reshape(-1, *[1] * (t.ndim - 1))
                t = share * t + (1 - share) * targets[partners]
            if chunk.kept is not None:
                x = x * torch.tensor(chunk.kept[step])[..., None]
            if chunk.gains is not None:
                width = x.shape[2] // drawn.settings.blocks
                x = x * torch.tensor(chunk.gains[step]).repeat_interleave(width, dim=1)[:, None]
            yield x, t


def autograd(drawn):
    settings, rng = drawn.settings, stream(drawn.seed, "inject")
    network = PatchNetwork(drawn.filters, settings.q, torch.float64, classes=settings.classes)
    loss = torch.nn.functional.binary_cross_entropy_with_logits
    if settings.classes > 2:
        loss = torch.nn.functional.cross_entropy
    velocity = 0
    for x, t in islice(batches(drawn), settings.steps):
        if settings.inject:
            shape = (settings.blocks, len(x) * x.shape[1], x.shape[2] // settings.blocks)
            noise = np.hstack(rng.standard_normal(shape)).reshape(x.shape)
            x = x + torch.tensor(noise) * settings.inject / np.sqrt(settings.dimension)
        (gradient,) = torch.autograd.grad(loss(network(x), t), network.weight)
        with torch.no_grad():  # torch.optim.SGD's update, without the seconds that it takes to load
            velocity = (
                settings.momentum * velocity + gradient + settings.weight_decay * network.weight
            )
            network.weight -= settings.eta * velocity
    return network.requires_grad_(False)


def assert_equals_autograd(settings, seed):
    if settings.inject:  # Only on all d coordinates can the noise itself be shared.
        settings = replace(settings, d=60)
    drawn = draw(settings, seed, explicit=bool(settings.inject))
    network, (patches, targets) = autograd(drawn), written_out(drawn)
    filters = network.weight.numpy()
    assert np.abs(filters - drawn.filters).max() > 1e-3
    for engine in ("gram", "dense"):
        training = train(drawn, engine)
        np.testing.assert_allclose(training.filters(), filters, **CLOSE)
        np.testing.assert_allclose(training.state.filter_gram(), filters @ filters.T, **CLOSE)
        np.testing.assert_allclose(training.state.alignments, drawn.alignments(filters), **CLOSE)
        np.testing.assert_allclose(training.margins, margins_of(network(patches), targets), **CLOSE)


@pytest.mark.parametrize("name", METHODS | DATA)
def test_each_setting_alone_equals_autograd(name):
    assert_equals_autograd(Settings(**SMALL, **{name: (METHODS | DATA)[name]}), 0)


@st.composite
def mixtures(pick):
    names = pick(st.sets(st.sampled_from([*METHODS, *DATA]), min_size=1, max_size=7))
    chosen = SMALL | {name: (METHODS | DATA)[name] for name in names}
    chosen |= {
        "d": pick(st.sampled_from([30, 61, 10**4, 10**9])),
        "n": pick(st.integers(3, 9)),
        "q": pick(st.sampled_from([2, 2.5, 3, 4])),
        "patches": pick(st.integers(2, 4)),
        "alpha": pick(st.sampled_from([0.0, 0.0, 0.4])),
        "random_alpha": pick(st.booleans()),
    }
    if "inject" not in names:
        chosen["sigma_zeta"] = pick(st.sampled_from([0, 0, 0.3])) / np.sqrt(chosen["d"])
    if "smooth" in names:
        chosen["smooth_chance"] = pick(st.sampled_from([1.0, 0.5]))
    if "classes" not in names:
        chosen["spurious"] = pick(st.sampled_from([None, (0.8, 0.3)]))
    if "permute" not in names:
        chosen["augment"] = pick(st.booleans())
    return Settings(**chosen)


@given(mixtures(), st.integers(0, 99))
@example(Settings(**SMALL, **METHODS, **DATA, patches=4, alpha=0.3, sigma_zeta=1e-5), 0)
@example(Settings(**SMALL, **DATA, copies=(0, 1, 2), mixup=1, exact_counts=True), 0)
@example(Settings(**SMALL | {"n": 40}, batch_size=2, momentum=0.5), 0)
@hypothesis_settings(max_examples=15)
def test_any_mixture_equals_autograd(settings, seed):
    assert_equals_autograd(settings, seed)


def test_the_choices_have_the_stated_laws():
    asked = {"batch_size": 30, "permute": True, "cutout": 0.3, "block_mask": 0.2, "patches": 3}
    chunks = list(islice(choose(Settings(**asked, mixup=0.5), 0), 8))
    samples, partners, own, kept, gains = (
        np.concatenate([getattr(chunk, name) for chunk in chunks])
        for name in ("samples", "partners", "own", "kept", "gains")
    )
    assert len(set(samples[:3].ravel() // 4)) == 90  # No sample twice in an epoch.
    assert np.bincount(samples.ravel() % 4) / samples.size == pytest.approx([0.25] * 4, abs=0.02)
    assert (np.sort(partners) == np.sort(samples)).all() and (partners != samples).mean() > 0.9
    assert (own == own[..., :1]).all() and own.var() == pytest.approx(1 / 8, rel=0.05)
    assert kept.sum(axis=2).min() == 2 and gains.sum(axis=2).min() == 3
    assert 1 - kept.mean(axis=(0, 1)) == pytest.approx([0.1] * 3, abs=0.015)
    assert 1 - gains.mean(axis=(0, 1)) == pytest.approx([0.05] * 4, abs=0.01)
    cut = next(choose(Settings(cutmix=0.4), 0)).own
    assert set(cut.ravel()) == {0, 1} and cut.mean() == pytest.approx(0.8, abs=0.02)


def test_the_richer_data_have_the_stated_laws():
    drawn = draw(Settings(**DATA | {"extra_views": (0.5,)}, n=1500, d=240, rho=(0.8, 0.2)))
    assert (drawn.labels != drawn.true_labels).mean() == pytest.approx(0.3, abs=0.04)
    assert np.bincount(drawn.labels) == pytest.approx([500] * 3, abs=60)
    assert drawn.extra_views.mean() == pytest.approx(0.2, abs=0.03)
    assert (drawn.positions == 0).mean(axis=0) == pytest.approx([0.25] * 4, abs=0.04)
    views, noises = np.split(drawn.basis(), [6])
    np.testing.assert_allclose(views @ views.T, np.eye(6), atol=1e-12)
    np.testing.assert_allclose(np.square(views[:, :120]).sum(axis=1), 2 / 3)
    lengths = np.log(np.linalg.norm(noises, axis=1))
    assert (np.median(lengths), lengths.std()) == pytest.approx((np.log(3.5), 0.4), abs=0.03)
    huge = draw(Settings(d=10**12, noise_spectrum=(1, 3), n=5))
    energies = np.square(huge.basis()[4:]).reshape(5, 2, -1).sum(axis=2)
    np.testing.assert_allclose(energies / 3.5**2, [[0.25, 0.75]] * 5, rtol=1e-4)


@pytest.mark.parametrize(
    "extra",
    [{}, {"momentum": 0.5, "weight_decay": 0.05, "batch_size": 1, "block_mask": 0.5, "blocks": 2}],
)
def test_injection_agrees_in_law_with_noise_on_all_coordinates(extra):
    """The test above holds the runs on all d coordinates to autograd."""
    settings = Settings(d=96, n=4, rho=(0.5, 0.5), channels=3, sigma_0=0.1, inject=4, steps=12)
    settings = replace(settings, sigma_xi=1.5, **extra)

    def figures(explicit, seeds):
        draws = [draw(settings, seed, explicit=explicit) for seed in seeds]
        assert (draws[0].filters.shape[1] == 96) == explicit
        runs = train_together(draws, "gram", history=False)
        filters, gram = runs[0].filters(), runs[0].state.filter_gram()
        np.testing.assert_allclose(filters @ filters.T, gram, **CLOSE)
        grams = np.array([run.state.filter_gram() for run in runs])
        aligned = np.array([run.state.alignments[0, [0, 2]] for run in runs])
        return [*np.linalg.eigvalsh(grams).T, grams[:, 0, 1], *aligned.T]

    pairs = zip(figures(False, range(200)), figures(True, range(200, 400)), strict=True)
    assert min(ks_2samp(few, every).pvalue for few, every in pairs) > 0.002


@pytest.mark.parametrize(
    "extra",
    [
        {"noise_patches": 2, "noise_spread": 0.6, "label_noise": 0.1, "spurious": (0.7, 0.2)},
        {"extra_views": (0.8,), "noise_spectrum": (9, 1), "view_energy": (1, 1)},
        {"classes": 3, "extra_views": (0.5,), "patches": 3, "alpha": 0.5, "sigma_zeta": 0.1},
    ],
)
def test_test_error_equals_that_on_written_out_samples(extra):
    settings = Settings(d=48, n=36, rho=(0.7, 0.3), channels=6, sigma_0=0.1, steps=80, **extra)
    training = train(draw(settings, 0, explicit=True), "gram")
    fresh = draw(replace(settings, n=3000, label_noise=0), 1, explicit=True)
    patches, targets = written_out(fresh)
    network = PatchNetwork(training.filters(), dtype=torch.float64, classes=settings.classes)
    wrong = (margins_of(network(patches), targets) <= 0).numpy()
    errors = evaluate(training)
    assert errors.overall > 0.05
    for view, error in enumerate(errors.by_view):
        own = wrong[fresh.views == view]
        assert error == pytest.approx(own.mean(), abs=3 * own.std() / np.sqrt(len(own)) + 0.005)


@pytest.mark.parametrize("extra", [{}, {"mixup": 1.0}])
def test_the_error_curve_is_that_of_runs_cut_short(extra):
    settings = Settings(d=10**6, n=30, rho=(0.8, 0.2), sigma_xi=2, steps=150, stop=False, **extra)
    training = train(draw(settings))
    curve = error_curve(training)
    np.testing.assert_array_equal(curve.steps, training.checkpoints)
    np.testing.assert_array_equal(curve.by_view[-1], evaluate(training).by_view)
    assert curve.overall[0] > 0.4 > 0.15 > curve.overall[-1]
    for place in (0, -25, -18, -10):
        early = train(draw(replace(settings, steps=curve.steps[place])))
        assert curve.by_view[place] == pytest.approx(evaluate(early).by_view, abs=0.02)


@pytest.mark.parametrize(
    ("extra", "engine"),
    [({}, "gram"), ({"cutmix": 0.5, "batch_size": 3}, "dense"), (METHODS | DATA, "gram")],
)
def test_a_run_is_the_same_in_a_batch_and_alone(extra, engine):
    base = Settings(**SMALL | {"stop": True} | extra)
    cases = [replace(base, sigma_xi=noise, eta=eta) for noise in (0.5, 2) for eta in (0.1, 0.4)]
    draws = [draw(replace(case, steps=45 - 10 * seed), seed) for case in cases for seed in (0, 3)]
    assert len({shape_key(each.settings) for each in draws}) == 1
    runs = train_together(draws, engine)
    assert len({run.steps for run in runs}) > 1
    for together, alone in zip(runs, (train(each, engine) for each in draws), strict=True):
        assert (together.steps, together.status) == (alone.steps, alone.status)
        assert together.margin_reached_at == alone.margin_reached_at
        np.testing.assert_array_equal(together.crossed_at, alone.crossed_at)
        for name in ("margins", "parts", "strengths", "losses", "accuracies"):
            np.testing.assert_allclose(getattr(together, name), getattr(alone, name), **CLOSE)


RARE = {"d": 10**9, "n": 40, "rho": (0.85, 0.05, 0.05, 0.05), "exact_counts": True, "eta": 2}


# CutMix's formula is a bound: it leaves out that mixing keeps a memorised sample's margin finite.
@pytest.mark.parametrize(
    ("method", "least", "most"), [({"cutout": 0.5}, 0.85, 1.15), ({"cutmix": 1.0}, 0.75, 1)]
)
def test_cutout_and_cutmix_save_a_rare_view_when_forecast(method, least, most):
    draws = [draw(Settings(**RARE, **method, steps=2600), seed) for seed in range(3)]
    runs = train_together(draws, "gram", history=False)
    measured = np.array([run.learned_at[1:] for run in runs])
    assert measured.min() > 3 * max(run.margin_reached_at for run in runs)
    ratios = measured / [rescued_at(each)[1:] for each in draws]
    assert least < np.median(ratios) < most
    assert forecast(draws[0].settings).learned.all()
    assert not forecast(replace(draws[0].settings, steps=400)).learned[1:].any()


@pytest.mark.parametrize(
    "method", [{"momentum": 0.75, "eta": 0.1}, {"batch_size": 10, "eta": 0.4}, {"permute": True}]
)
def test_the_recursion_and_the_closed_form_cover_the_optimisers(method):
    settings = Settings(**RARE | {"eta": 0.4} | method, sigma_xi=1, steps=450, stop=False)
    draws = [draw(settings, seed) for seed in range(5)]
    runs = train_together(draws, "gram", history=False)
    assert forecast_draw(draws[0]).learned_at[0] == runs[0].learned_at[0]
    typical = np.nanmedian([run.learned_at[0] for run in runs])
    assert typical == pytest.approx(forecast(settings).learned_at[0], rel=0.3)


def test_smoothing_moves_the_cutoff_as_forecast():
    plain = Settings(**RARE | {"rho": (0.8, 0.2)}, blocks=4, steps=600, stop=False)
    smoothed = replace(plain, smooth=(1, 0, 0, 0))  # It halves the noise's length.
    assert forecast(plain).cutoff_count > 16 > 8 > forecast(smoothed).cutoff_count
    assert forecast(smoothed).cutoff_count == forecast(replace(plain, sigma_xi=1.75)).cutoff_count
    for settings, learned in ((plain, False), (smoothed, True)):
        assert (train(draw(settings, 1)).learned_at[1] > 0) == learned
