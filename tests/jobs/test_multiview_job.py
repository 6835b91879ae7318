"""`featrace simulate multiview`, from the command line and from Python."""

from dataclasses import fields
from inspect import signature

import numpy as np
import pandas as pd
import pytest

import featrace
from featrace import InputError, Run, multiview
from featrace.jobs.multiview import simulate_multiview
from featrace.reporting.render import render_html, render_text


def simulate(**settings):
    return featrace.simulate("multiview", **settings)


def test_the_default_run_and_its_report(cli, open_report):
    summary = cli("simulate", "multiview", "--out", "run", "--json").summary
    assert (summary["arm"], summary["status"], summary["train_accuracy"]) == ("none", "margin", 1)
    assert summary["view_error"] == pytest.approx([0, 0.5, 0.5, 0.5], abs=0.03)
    assert summary["seconds"] > 0
    errors = {arm["arm"]: arm["minor_view_error"] for arm in summary["arms"]}
    assert errors == pytest.approx({"none": 0.5, "augmented": 0, "independent": 0.5}, abs=0.03)
    assert any("outside Assumption 2" in note for note in summary["notes"])

    run = Run.load("run")
    race = run.race[run.race["arm"] == "none"]
    assert race.groupby("kind")["feature"].nunique().to_dict() == {"noise": 100, "view": 4}
    final = race[race["step"] == summary["steps"]].set_index("feature")["strength"]
    samples = run.tables["samples"].query("arm == 'none'")
    assert final["view 1"] > 1 > final["view 3"]
    assert set(samples.query("view == 1")["fitted_by"]) == {"view"}
    assert set(samples.query("view > 1")["fitted_by"]) == {"noise"}
    assert all(final[f"noise {sample}"] > 1 for sample in samples.query("view > 1")["sample"])

    text = open_report("run/report.html")
    assert "No augmentation: the network learned 1 of 4 views" in text
    assert "Augmentation: the network learned 4 of 4 views" in text


def test_flags_reach_the_model(cli):
    flags = (
        "--d 1e9 --n 30 --rho 0.8,0.2 --sigma-xi 2 --sigma-0 0.05 --eta 0.5 --channels 12 --q 4 "
        "--augment --steps 40 --no-stop --patches 4 --alpha 0.1 --random-alpha --sigma-zeta 1e-6 "
        "--spurious 0.5,0.1 --exact-counts --weight-decay 0.001 --margin 2 --seed 7 --no-compare"
    )
    summary = cli("simulate", "multiview", *flags.split(), "--json").summary
    settings = multiview.Settings(
        *(10**9, 30, (0.8, 0.2), 2, 4, 0.1, True, 1e-6, (0.5, 0.1), True, True, None),
        *(12, 4, 0.05, 0.5, 0.001, 2, 40, False),
    )
    assert (
        multiview.Settings(**{f.name: summary["settings"][f.name] for f in fields(settings)})
        == settings
    )
    expected = multiview.evaluate(multiview.train(multiview.draw(settings, 7)), 7)
    assert (summary["arm"], summary["steps"], len(summary["arms"])) == ("augmented", 40, 1)
    assert summary["view_error"] == pytest.approx(expected.by_view)


def test_every_setting_is_an_argument_of_the_job():
    assert {f.name for f in fields(multiview.Settings)} < set(
        signature(simulate_multiview).parameters
    )


def test_an_arm_is_the_same_whichever_was_asked_for():
    small = {"n": 40, "sigma_xi": 2.5, "seed": 3}
    together, alone = simulate(**small), simulate(**small, augment=True, compare=False)
    assert together["arms"][1] | {"seconds": 0} == alone["arms"][0] | {"seconds": 0}
    augmented = together.race[together.race["arm"] == "augmented"].reset_index(drop=True)
    pd.testing.assert_frame_equal(augmented, alone.race)
    assert simulate(**small | {"seed": 4}, compare=False)["view_error"] != together["view_error"]


def test_steps_is_a_cap_unless_stopping_is_off():
    free = simulate(compare=False)
    assert simulate(steps=300, compare=False)["steps"] == free["steps"] < 300
    longer = simulate(steps=300, stop=False, compare=False)
    assert (longer["steps"], longer["margin_reached_at"]) == (300, free["steps"])

    short = simulate(steps=5, compare=False)
    assert (short["steps"], short["status"]) == (5, "step-cap")
    assert "did not reach the margin of 1 in 5 steps" in render_text(short)
    assert {view["verdict"] for view in short["views"]} <= {"not fitted", "unseen"}


def test_a_diverging_run_says_so():
    run = simulate(d=4, n=60, sigma_xi=10, eta=1e4, steps=50)
    assert run["status"] == "diverged"
    assert {view["verdict"] for view in run["views"]} == {"undetermined"}
    assert "diverged" in render_text(run)
    assert "training diverged, so there is no finding" in render_html(run)


def test_a_step_too_large_to_show_the_order_says_so():
    assert "order unresolved" in render_text(simulate(eta=1e6, compare=False))


def test_d_is_rounded_only_for_augmentation_and_with_a_notice():
    run = simulate(d=1001, n=20, sigma_xi=2)
    assert [arm["d"] for arm in run["arms"]] == [1001, 1004, 1001]
    assert "rounded up from 1,001 to 1,004" in render_text(run)


def test_costly_arms_are_left_out_with_a_notice():
    run = simulate(d=1e9, n=300, rho=[1 / 64] * 64, steps=400, eta=1e-3)
    assert [arm["arm"] for arm in run["arms"]] == ["none"]
    assert render_text(run).count("Pass --compare to run it") == 2


def test_the_forecast_copies_save_a_view():
    plain = simulate(d=1e9, exact_counts=True, compare=False)
    copies = [0, plain["forecast"]["copies_needed"][1], 0, 0]
    saved = simulate(d=1e9, exact_counts=True, compare=False, copies=copies)
    assert saved["arm"] == "copies"
    assert [view["verdict"] for view in saved["views"]][:3] == ["learned", "learned", "memorised"]


def test_the_dense_engine_gives_the_same_finding():
    run = simulate(engine="dense", d=1024, compare=False)
    assert run["engine"] == "dense"
    assert run["view_error"] == pytest.approx([0, 0.5, 0.5, 0.5], abs=0.04)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "settings",
    [
        {"rho": [1], "d": 1, "n": 1, "channels": 1},
        {"rho": [0, 1], "sigma_xi": 0, "steps": 0},
        {"rho": [0.1] * 10, "d": 11, "n": 5, "spurious": [1, 0], "q": 2, "compare": True},
        {"sigma_xi": 1e30, "sigma_0": 1e30, "eta": 1e30, "q": 1e30, "margin": 1e30, "d": 1e18},
        {"sigma_0": 1e-30, "q": 40, "patches": 1e18, "alpha": 1e30, "sigma_xi": 1e-200},
    ],
)
def test_extreme_settings_still_give_a_report(settings, tmp_path):
    run = simulate(**{"n": 10, "steps": 20, "compare": False} | settings, out=tmp_path / "run")
    assert len(run["view_error"]) == len(run["settings"]["rho"])
    assert "samples" in render_text(Run.load(run.path))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rho 0.6,0.6", "Try --rho 0.5,0.5"),
        ("--rho 1.5,-0.5", "--rho takes a number from 0"),
        ("--rho 0.5,nan", "--rho takes a number"),
        ("--rho a,b", "separated by commas"),
        ("--d 3", "Raise --d to 4"),
        ("--d 2.5", "--d takes a whole number"),
        ("--d 1e999", "--d takes a whole number"),
        ("--d many", "--d takes a whole number"),
        ("--n 0", "--n takes a whole number from 1"),
        ("--n 1e7 --d 1e9", "Lower --n"),
        ("--channels 10000000", "--channels"),
        ("--engine dense --d 1e12", "use the Gram engine"),
        ("--engine gramm", "Did you mean 'gram'"),
        ("--preset papr", "Did you mean 'paper'"),
        ("--q 1", "--q takes a number from 2"),
        ("--eta 0", "--eta takes a number"),
        ("--sigma-xi inf", "--sigma-xi takes a number"),
        ("--steps -1", "--steps takes a whole number"),
        ("--weight-decay 2", "Lower either one"),
        ("--spurious 0.5", "two shares"),
        ("--copies 0,5", "one count for each view"),
        ("--copies 50,0,0,0", "Ask for fewer"),
        ("--copies 0,5,0,0 --augment", "not both"),
    ],
)
def test_bad_settings_are_refused_with_the_way_out(cli, tmp_path, flags, message):
    result = cli("simulate", "multiview", *flags.split(), "--out", "run")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "settings", [{"rho": "0.5,0.5"}, {"rho": 1}, {"augment": "no"}, {"n": True}, {"seed": -1}]
)
def test_values_of_the_wrong_type_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        simulate(**settings)


def test_numpy_values_are_accepted():
    run = simulate(n=np.int64(8), rho=np.array([0.5, 0.5]), augment=np.True_, steps=np.float64(3))
    assert (run["samples"], run["settings"]["augment"]) == (16, True)
