"""The methods and data beyond the paper, as a user reaches them."""

from dataclasses import fields

import pytest

import featrace
from featrace import InputError, Run, multiview
from featrace.reporting.render import render_text

SMALL = {"d": 1e9, "n": 30, "views": 2, "rare": 0.1, "channels": 16, "eta": 3}
SMALL |= {"exact_counts": True}


def simulate(**settings):
    return featrace.simulate("multiview", **SMALL | settings)


def test_flags_reach_the_model(cli):
    flags = (
        "--n 12 --rare 0.2 --views 3 --channels 3 --steps 5 --stop --batch-size 4 --momentum 0.5 "
        "--permute --mixup 0.4 --cutout 0.3 --cutmix 0.2 --block-mask 0.1 --smooth 1,0.5 "
        "--smooth-chance 0.6 --inject 2 --random-positions --extra-views 0.7 --noise-patches 2 "
        "--noise-spread 0.25 --label-noise 0.15 --classes 3 --blocks 2 --view-energy 3,1 "
        "--noise-spectrum 1,2 --no-compare"
    )
    summary = cli("simulate", "multiview", *flags.split(), "--json").summary
    settings = multiview.Settings(
        **{"n": 12, "rho": (0.6, 0.2, 0.2), "channels": 3, "steps": 5, "stop": True},
        **{"batch_size": 4, "momentum": 0.5, "permute": True, "mixup": 0.4, "cutout": 0.3},
        **{"cutmix": 0.2, "block_mask": 0.1, "smooth": (1, 0.5), "smooth_chance": 0.6},
        **{"inject": 2, "random_positions": True, "extra_views": (0.7,), "noise_patches": 2},
        **{"noise_spread": 0.25, "label_noise": 0.15, "classes": 3, "view_energy": (3, 1)},
        noise_spectrum=(1, 2),
    )
    saved = {field.name: summary["settings"][field.name] for field in fields(settings)}
    assert multiview.Settings(**saved) == settings
    expected = multiview.evaluate(multiview.train(multiview.draw(settings)))
    assert summary["view_error"] == pytest.approx(expected.by_view)
    assert (summary["lemma_1"], summary["baselines"]) == ([], [])
    assert "classes" in summary["forecast"]["left_out"]


def test_methods_side_by_side(tmp_path):
    out = tmp_path / "run"
    simulate(versus="permute, cutout=0.8", steps=600, out=out)
    run = Run.load(out)
    arms = {arm["arm"]: arm for arm in run["arms"]}
    assert {name: arm["steps"] for name, arm in arms.items()} == dict.fromkeys(
        ["none", "permute", "cutout=0.8"], 600
    )
    assert [arm["minor_views_learned"] for arm in arms.values()] == [0, 1, 1]
    assert arms["cutout=0.8"]["at_margin"]["minor_view_error"] > 0.4
    errors = run.tables["errors"].query("step == 600 and view == 2")
    assert errors["error"].tolist() == [arm["minor_view_error"] for arm in arms.values()]
    assert errors["error"].tolist() == pytest.approx([0.5, 0, 0], abs=0.05)
    assert "Cutout 0.8" in render_text(run)
    assert "Test error through time" in (out / "report.html").read_text()


def test_a_method_that_acts_late_does_not_stop_at_the_margin():
    assert (multiview.Settings(cutout=0.5).stop, multiview.Settings(cutout=0.5).steps) == (
        False,
        1e4,
    )
    assert multiview.Settings(batch_size=10, momentum=0.5, permute=True).stop
    short = simulate(cutout=0.5, steps=200)
    assert [(arm["arm"], arm["steps"]) for arm in short["arms"]] == [("none", 200), ("cutout", 200)]
    assert short["margin_reached_at"] < 200 < short["forecast"]["from_draw"]["learned_at"][1]
    assert "Raise --steps or --eta" in render_text(short)
    stopped = simulate(cutout=0.5, stop=True, compare=False)
    assert stopped["steps"] == short["margin_reached_at"]
    assert "Leave out --stop" in render_text(stopped)


def test_with_several_classes_a_rare_view_is_memorised_until_it_is_permuted():
    plain, permuted = (
        simulate(classes=3, n=90, rare=0.07, sigma_xi=2.5, compare=False, permute=permute)
        for permute in (False, True)
    )
    assert [view["verdict"] for view in plain["views"]] == ["learned", "memorised"]
    assert plain["view_error"] == pytest.approx([0, 2 / 3], abs=0.15)
    assert permuted["view_error"] == pytest.approx([0, 0], abs=0.02)


def test_the_default_draw_has_no_empty_view():
    assert all(multiview.draw(multiview.Settings(), seed).counts.all() for seed in range(25))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--batch-size 101", "leave it out for full-batch"),
        ("--batch-size 1 --mixup 1", "Raise --batch-size"),
        ("--momentum 1", "--momentum takes a number from 0 to 0.9999"),
        ("--cutout 1.5", "--cutout takes a number from 0 to 1,"),
        ("--mixup -1", "--mixup takes a number"),
        ("--inject nan", "--inject takes a number"),
        ("--permute --augment", "only one of them"),
        ("--preset paper --cutmix 1", "cannot be exact"),
        ("--preset paper --versus inject", "--versus inject: --inject treats each patch"),
        ("--block-mask 0.5 --blocks 1", "Raise --blocks"),
        ("--smooth 1,0.5 --noise-spectrum 1,2,3", "one for each of --blocks"),
        ("--smooth 0,0", "needs a number above 0"),
        ("--smooth-chance 0.5", "needs a filter"),
        ("--classes 3 --spurious 0.9,0.1", "needs two classes"),
        ("--classes 3 --d 8", "Raise --d to 12"),
        ("--rare 0.1 --rho 0.5,0.5", "Give only one"),
        ("--rare 0.3", "Lower --rare to 1/4"),
        ("--versus mixpu", "Did you mean 'mixup'"),
        ("--versus cutout=half", "as in cutout=0.5"),
        ("--mixup 1 --n 1e7 --d 1e9", "Lower --n"),
    ],
)
def test_contradictions_are_refused_with_the_way_out(cli, tmp_path, flags, message):
    result = cli("simulate", "multiview", *flags.split(), "--out", "run")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not (tmp_path / "run").exists()


def test_what_cannot_be_exact_is_refused():
    with pytest.raises(InputError, match="needs single coordinates"):
        simulate(optimizer="adam", engine="gram")
    with pytest.raises(InputError, match="--label-noise goes beyond"):
        multiview.fit_baselines(multiview.draw(multiview.Settings(label_noise=0.1)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "method", [{"mixup": 1e-30}, {"inject": 1e30}, {"classes": 3, "cutmix": 1}]
)
def test_a_diverging_run_says_so(method):
    run = simulate(**method, d=40, sigma_xi=1e30, eta=1e30, steps=30, label_noise=0.5, batch_size=3)
    assert run["status"] == "diverged"
