import subprocess
import sys

import numpy as np
import pytest

import featrace
from featrace.reporting.render import render_html
from featrace.teacher_student import TeacherStudent, learning_curves

COMMAND = ("simulate", "teacher-student")


def test_flags_reach_the_theory_and_times_keep_their_order(cli):
    flags = "--alpha 0.8 --shares 0.4,0.6 --scales 1,0.2 --teacher 0.9,0.1 --noise 0.3"
    flags += " --weight-decay 0.01 --method gd --eta 0.2 --momentum 0.5 --times 50,0,3"
    summary = cli(*COMMAND, *flags.split(), "--no-pictures", "--json").summary
    model = TeacherStudent(0.8, (0.4, 0.6), (1, 0.2), (0.9, 0.1), 0.3, 0.01)
    expected = learning_curves(model, [50, 0, 3], "gd", eta=0.2, momentum=0.5)
    for key in ("t", "R", "Q", "test_error", "train_loss", "R_block"):
        np.testing.assert_allclose(summary[key], getattr(expected, key))


@pytest.mark.parametrize(
    ("settings", "shape"),
    [
        ({}, "double-descent"),
        ({"times": [1e6]}, "double-descent"),
        ({"times": [1, 100]}, "u-shaped"),
        ({"times": [0]}, "undetermined"),
        ({"scales": [1]}, "descent"),
        ({"scales": [1], "noise": 0.5, "method": "gd"}, "u-shaped"),
        ({"weight_decay": 1}, "descent"),
    ],
)
def test_shape_covers_the_run_up_to_the_last_time(settings, shape):
    assert featrace.simulate("teacher-student", pictures=False, **settings)["shape"] == shape


def test_mini_batches_are_set_beside_the_full_batch_and_a_simulation(cli):
    flags = "--scales 1 --noise 0.5 --method gd --batch-share 0.1 --times 30,0,5 --d 100"
    summary = cli(*COMMAND, *flags.split(), "--no-pictures", "--out", "run", "--json").summary
    expected = learning_curves(TeacherStudent(1.3, noise=0.5), [30, 0, 5], "gd", batch_share=0.1)
    for key in ("Q", "test_error", "classification_error"):
        np.testing.assert_allclose(summary[key], getattr(expected, key))
    assert summary["simulation"]["largest_classification_gap"] < 0.02
    run = featrace.Run.load("run")
    assert run.tables["curve"]["full_batch_error"][0] < 0.8 * summary["test_error"][0]
    assert "share of 0.1 of the samples" in render_html(run)


def test_a_long_spectrum_races_in_bands_that_add_up():
    run = featrace.simulate("teacher-student", scales=1 / np.arange(1, 61), pictures=False)
    assert run.race["feature"].nunique() == 8
    np.testing.assert_allclose(run.race.groupby("step")["Q"].sum(), run["Q"])
    half_learned = run.race[run.race["strength"] > 0.5].groupby("feature")["step"].min()
    assert half_learned.is_monotonic_increasing


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method gd --eta 5", "largest stable step size is 0.5"),
        ("--shares 0.5,0.6", "sum to 1"),
        ("--shares 0.5,0.5 --scales 1", "one for each block"),
        ("--scales 1,x", "numbers separated by commas"),
        ("--scales 0,0", "--scales"),
        ("--alpha nan", "--alpha"),
        ("--method flwo", "'flow'"),
        ("--eta 0.1", "--method gd"),
        ("--method gd --times 1.5", "whole numbers"),
        ("--method gd --momentum 1", "--momentum"),
        ("--times=-1", "negative"),
        ("--d 1", "empty"),
    ],
)
def test_bad_settings_are_refused_and_leave_nothing(cli, tmp_path, flags, message):
    result = cli(*COMMAND, *flags.split(), "--out", "run")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "run").exists()


def test_report_has_the_talks_pictures(cli, tmp_path, open_report):
    assert "Double descent" in cli(*COMMAND, "--d", 40, "--out", "run").stdout
    run = featrace.Run.load(tmp_path / "run")
    assert run["simulation"]["largest_gap"] < 0.06
    late = run.tables["alpha_map"].query("t == t.max()")
    assert late.loc[late["alpha"].idxmax(), "test_error"] < 1e-6
    assert "Sample-wise and epoch-wise" in open_report(tmp_path / "run/report.html")
    assert (tmp_path / "run/report.html").read_text().count("<img") == 10


def test_one_block_at_one_time_still_draws():
    run = featrace.simulate("teacher-student", alpha=1, shares=[1], noise=1, times=[2])
    assert render_html(run).count("<img") == 8


def test_the_theory_does_not_import_torch():
    code = (
        "import sys, featrace; featrace.simulate('teacher-student', pictures=False); "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
