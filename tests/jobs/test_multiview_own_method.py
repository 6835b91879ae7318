"""A transform, an activation and an optimiser of one's own, against the exact engines."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import featrace
from featrace import InputError, multiview
from featrace.jobs.multiview import arms
from featrace.reporting.render import render_html, render_text
from featrace.training.autograd.loop import train_by_autograd
from featrace.training.autograd.parts import Parts

SMALL = {"n": 20, "rho": (0.8, 0.2), "sigma_xi": 2.0, "channels": 8, "sigma_0": 0.1, "d": 10**9}
SMALL |= {"steps": 40, "stop": False, "compare": False, "exact_counts": True}


def simulate(**settings):
    return featrace.simulate("multiview", **SMALL | settings)


def assert_same(own, exact):
    for name in ("race", "samples", "curve", "errors"):
        tables = (run.tables[name].drop(columns="arm") for run in (own, exact))
        pd.testing.assert_frame_equal(*tables, rtol=1e-7, atol=1e-10)
    assert own["view_error"] == pytest.approx(exact["view_error"], abs=1e-9)
    assert (own["steps"], own["status"]) == (exact["steps"], exact["status"])


def drop_a_patch(x, generator):
    lost = torch.randint(2 * x.shape[1], (len(x), 1), generator=generator)
    return x * (torch.arange(x.shape[1]) != lost)[..., None]


def mix(x, y, generator):
    share, partner = torch.rand((), generator=generator), torch.arange(len(x)).roll(1)
    return share * x + (1 - share) * x[partner], share * y + (1 - share) * y[partner]


@pytest.mark.parametrize(
    "settings",
    [
        {"stop": True, "steps": 300, "weight_decay": 0.002},
        {"augment": True, "spurious": (0.8, 0.1), "patches": 4, "alpha": 0.2},
        {"patches": 4, "alpha": 0.2, "random_alpha": True, "sigma_zeta": 1e-6},
        {"batch_size": 5, "momentum": 0.5, "mixup": 1, "cutout": 0.5, "random_positions": True},
        {"classes": 3, "extra_views": (0.5,), "noise_patches": 2, "cutmix": 0.5},
        {"permute": True, "block_mask": 0.5, "noise_spectrum": (1, 3), "label_noise": 0.2},
    ],
)
def test_the_papers_method_as_callables_gives_the_exact_engines_run(settings):
    callables = {"activation": multiview.psi, "optimizer": torch.optim.SGD}
    own, exact = simulate(**settings, **callables, transform=lambda x: x), simulate(**settings)
    assert (own["engine"], exact["engine"]) == ("reduced-autograd", "gram")
    assert_same(own, exact)


def test_built_in_augmentations_as_callables_give_the_dense_engines_run():
    def smooth(x):
        x[..., 32:] *= 0.25
        return x

    own = simulate(d=64, blocks=2, transform=smooth)
    assert (own["engine"], own["arm"], own["title"]) == ("autograd", "transform", "smooth")
    assert_same(own, simulate(d=64, smooth=(1, 0.25), engine="dense"))


def test_every_permutation_in_each_batch_is_the_papers_augmentation():
    def all_copies(x, y):
        return torch.cat([x, x.unflatten(-1, (-1, 2)).flip(-1).flatten(-2)]), y.repeat(2)

    settings = multiview.Settings(d=64, n=20, rho=(0.8, 0.2), channels=8, steps=40, stop=False)
    plain = multiview.draw(settings, explicit=True)
    own = train_by_autograd(plain, Parts(all_copies, None, None))
    stored = multiview.draw(multiview.Settings(**vars(settings) | {"augment": True}), explicit=True)
    # The two draws use their random numbers differently, so one is given the other's vectors.
    vars(stored).update(vectors=np.delete(plain.vectors, 1, axis=0), filters=plain.filters)
    np.testing.assert_allclose(own.filters(), multiview.train(stored).filters(), atol=1e-10)


def test_a_transform_by_name_is_the_built_in_one():
    named = simulate(transform="cutout=0.3", activation="psi", optimizer="sgd")
    assert (named["engine"], named["settings"]["cutout"]) == ("gram", 0.3)
    assert_same(named, simulate(cutout=0.3))


@pytest.mark.parametrize(
    ("method", "engine"),
    [
        ({"transform": drop_a_patch}, "reduced-autograd"),
        ({"transform": mix, "activation": "relu"}, "reduced-autograd"),
        ({"transform": lambda x: x / x.norm(dim=-1, keepdim=True)}, "reduced-autograd"),
        ({"optimizer": partial(torch.optim.SGD, momentum=0.9, nesterov=True)}, "reduced-autograd"),
        ({"transform": lambda x: x + 1e-3 * torch.randn_like(x)}, "autograd"),
        ({"transform": torch.nn.Dropout(0.1)}, "autograd"),
        ({"transform": lambda x: x.clamp(-50, 50)}, "autograd"),
        ({"transform": lambda x: x.flip(-1) if torch.rand(()) < 0.1 else x}, "autograd"),
        ({"transform": lambda x: x @ torch.eye(64, dtype=x.dtype)}, "autograd"),
        ({"optimizer": "adam"}, "autograd"),
        ({"activation": "tanh", "inject": 1.0}, "autograd"),
    ],
)
def test_only_a_method_that_ignores_the_frame_is_reduced(method, engine):
    run = simulate(d=64, steps=2, **method)
    assert run["engine"] == engine
    assert run["engine_reason"] in render_text(run)


def test_the_reduced_draw_gives_what_all_coordinates_give():
    """The draw is put into a random frame of more coordinates, and trained there again."""
    drawn = multiview.draw(multiview.Settings(d=10**9, n=20, channels=8, steps=30, stop=False))
    size = drawn.filters.shape[1]
    frame = np.linalg.qr(np.random.default_rng(0).normal(size=(3 * size, size)))[0].T
    parts = Parts(mix, torch.tanh, partial(torch.optim.SGD, lr=0.1, momentum=0.5))
    reduced = train_by_autograd(drawn, parts)
    vars(drawn).update(vectors=drawn.vectors @ frame, filters=drawn.filters @ frame)
    np.testing.assert_allclose(train_by_autograd(drawn, parts).margins, reduced.margins, rtol=1e-8)


def test_the_test_error_of_an_activation_that_is_not_odd_is_that_of_fresh_samples():
    data = {"d": 48, "rho": (0.8, 0.2), "sigma_xi": 4, "channels": 5, "spurious": (0.7, 0.2)}
    data |= {"patches": 4, "alpha": 0.4, "steps": 30, "stop": False, "sigma_0": 0.2}
    training = train_by_autograd(
        multiview.draw(multiview.Settings(n=20, **data), explicit=True),
        Parts(None, torch.nn.functional.softplus, None),
    )
    fresh = multiview.draw(multiview.Settings(n=8000, **data), seed=1, explicit=True)
    z = np.array([fresh.patches(index) for index in range(8000)]) @ training.filters().T
    signs = np.array([1, 1, 1, -1, -1])
    outputs = (signs * (np.logaddexp(0, signs * z) - np.log(2))).sum(axis=(1, 2))
    wrong = fresh.labels * outputs <= 0
    groups = [
        [wrong[(fresh.labels == y) & ((fresh.carried >= 0) == u)].mean() for u in (False, True)]
        for y in (1, -1)
    ]
    errors = multiview.evaluate(training)
    assert errors.by_view == pytest.approx(
        [wrong[fresh.views == k].mean() for k in (0, 1)], abs=0.03
    )
    np.testing.assert_allclose(errors.by_group, groups, atol=0.04)


def test_a_random_transform_follows_the_seed_and_leaves_torchs_generator_alone():
    def jitter(x):
        return x * (1 + 0.5 * torch.randn(len(x), 1, 1))

    before = torch.get_rng_state()
    first, again = (simulate(transform=jitter, steps=5)["least_margin"] for _ in range(2))
    assert first == again != simulate(steps=5)["least_margin"]
    assert torch.equal(before, torch.get_rng_state())


def test_the_command_takes_a_function_from_a_file(cli):
    Path("mine.py").write_text("def halve(x):\n    return x / 2\n")
    flags = "--n 20 --d 64 --steps 5 --transform mine.py:halve --activation tanh --optimizer adam"
    summary = cli("simulate", "multiview", *flags.split(), "--json", "--out", "run").summary
    assert [arm["title"] for arm in summary["arms"]] == [
        "No augmentation, tanh, adam",
        "halve, tanh, adam",
    ]
    assert summary["forecast"]["left_out"] == ["transform", "activation", "optimizer"]
    assert summary["settings"]["eta"] == 0.001
    assert "because the optimizer depends on" in render_html(featrace.Run.load("run"))


def test_a_run_that_would_not_fit_is_refused_before_anything_is_drawn(monkeypatch):
    monkeypatch.setattr(arms, "draw", pytest.fail)
    with pytest.raises(InputError, match=r"GiB.*the optimizer depends on single.*lower --d"):
        simulate(optimizer="adam")
    with pytest.raises(InputError, match=r"GiB.*writes out every patch"):
        featrace.simulate("multiview", preset="paper", activation="tanh")


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"activation": "tahn"}, "Did you mean 'tanh'"),
        ({"activation": np.tanh}, "Write it with torch's functions"),
        ({"activation": partial(torch.softmax, dim=-1)}, "mixes its entries"),
        ({"activation": torch.nn.PReLU()}, "has parameters"),
        ({"transform": 3}, "a name or a callable"),
        ({"transform": "nowhere.py:f"}, "could not be imported"),
        ({"transform": lambda x: None}, "returned a NoneType"),
        ({"transform": lambda x: x[..., :5]}, "the same d"),
        ({"transform": lambda x: x[:5]}, "one label for each sample"),
        ({"optimizer": lambda parameters: None}, "to a torch optimiser"),
        ({"optimizer": "adam", "momentum": 0.5}, "takes no momentum"),
        ({"optimizer": "adam", "engine": "gram"}, "Leave out --engine"),
        ({"optimiser": "adam"}, "Did you mean 'optimizer'"),
    ],
)
def test_a_bad_method_is_refused_with_its_cause(method, message):
    with pytest.raises(InputError, match=message):
        simulate(d=64, **method)


def test_a_sweep_tells_functions_apart_and_reruns_one_that_changed(tmp_path):
    def scaling(gain):
        return lambda x: gain * x

    def sweep(*transforms):
        grid = {"transform": ["none", *transforms]}
        spec = {"job": "simulate multiview", "settings": SMALL | {"steps": 3}, "grid": grid}
        return featrace.sweep(spec | {"metrics": "steps"}, workers=0, out=tmp_path)

    results = sweep(scaling(1), scaling(2)).tables["results"]
    assert list(results["transform"]) == ["none", "lambda()", "lambda 2"]
    plain, same, doubled = results["least_margin"]
    assert plain == pytest.approx(same) != doubled
    assert sweep(scaling(1), scaling(3))["reused"] == 2
