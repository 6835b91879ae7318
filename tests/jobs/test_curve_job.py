import numpy as np
import pandas as pd
import pytest
import torch

import featrace
from featrace.reporting.render import render_html, render_text

EPOCHS = np.arange(1, 201)
ERROR = np.interp(np.log(EPOCHS), np.log([1, 15, 50, 200]), [0.7, 0.2, 0.3, 0.15])
ERROR += np.random.default_rng(0).normal(0, 0.002, 200)


def test_resnet_curves(real_data, cli):
    log = real_data / "resnet18-curves.csv"
    run = featrace.curve(log, metric="test_error", by="weight_decay")
    curves = {float(curve["name"]): curve for curve in run["curves"]}
    shapes = ["descent"] * 2 + ["u-shaped"] * 2 + ["double-descent"] * 5
    assert [curve["shape"] for curve in curves.values()] == shapes
    turns = [curves[1e-8][key]["value"] for key in ("first_minimum", "peak", "second_minimum")]
    assert turns == pytest.approx([0.19, 0.27, 0.185], abs=0.012)
    assert curves[1e-8]["second_descent_pays"] is True
    assert curves[7.37e-4]["second_descent_pays"] is False
    assert featrace.curve(log)["curves"] == run["curves"]


@pytest.mark.parametrize(
    ("name", "turn"),
    [("val_loss", lambda e: e), ("val_acc", lambda e: 1 - e), ("quality", lambda e: 100 - 100 * e)],
)
def test_scores_and_losses_are_turned_the_right_way_up(name, turn):
    (curve,) = featrace.curve({"epoch": EPOCHS, name: turn(ERROR)})["curves"]
    assert (curve["shape"], curve["second_descent_pays"]) == ("double-descent", True)
    assert curve["peak"]["value"] == pytest.approx(turn(0.3), rel=0.03)
    assert curve["peak"]["step"] == pytest.approx(50, abs=5)
    stop = curve["early_stop"]
    assert stop["stops_at"] == stop["keeps"]["step"] + 10 == pytest.approx(25, abs=2)
    assert stop["cost"] == pytest.approx(abs(turn(0.2) - turn(0.15)), rel=0.25)


@pytest.mark.parametrize(
    "logged",
    [
        lambda losses: losses,
        lambda losses: list(losses),
        lambda losses: (range(40), losses),
        lambda losses: {"val_loss": list(losses)},
        lambda losses: [{"step": step, "val_loss": loss} for step, loss in enumerate(losses)],
    ],
)
def test_losses_that_were_logged_as_tensors_give_the_numbers_result(logged):
    losses = 1 / torch.arange(1.0, 41, requires_grad=True)
    assert featrace.curve(logged(losses)).summary == featrace.curve(logged(losses.tolist())).summary


def test_seeds_are_judged_together_and_alone():
    seeds = ERROR + np.random.default_rng(1).normal(0, 0.005, (3, 200))
    (curve,) = featrace.curve(seeds)["curves"]
    assert (curve["shape"], curve["seed_shapes"]) == ("double-descent", {"double-descent": 3})


def test_the_command_and_its_report(cli, tmp_path, open_report):
    stepped = np.where(EPOCHS < 50, ERROR, ERROR[:151].mean() - 0.15)
    runs = {
        "<script>x</script>": (ERROR, 0.1),
        "$x_1$": (stepped, np.where(EPOCHS < 50, 0.1, 0.01)),
        "=1+1": (np.where(EPOCHS < 14, ERROR, np.nan), 0.1),
        "dead": (np.full(200, np.nan), 0.1),
        "_brief": (ERROR[:2], 0.1),
    }
    pd.concat(
        pd.DataFrame(
            {"model": name, "epoch": EPOCHS[: len(values)], "val_loss": values, "lr": rate}
        )
        for name, (values, rate) in runs.items()
    ).to_csv("log.csv", sep=";", decimal=",", na_rep="nan")
    curves = cli("curve", "log.csv", "--by", "Model", "--out", "run", "--json").summary["curves"]
    assert [(c["name"], c["shape"], c["diverged_at"]) for c in curves] == [
        ("<script>x</script>", "double-descent", None),
        ("$x_1$", "u-shaped", None),
        ("=1+1", "descent", 14),
        ("dead", "undetermined", 1),
        ("_brief", "undetermined", None),
    ]
    page = open_report(tmp_path / "run/report.html")
    assert "<script>x</script>" in page and "not a second descent" in page
    assert "=1+1: Diverged" in render_text(featrace.Run.load("run"))


@pytest.mark.parametrize("values", [[0.5], [1.0] * 20, 1 - ERROR])
def test_single_curves_are_drawn(values):
    run = featrace.curve({"step": np.arange(len(values)), "val_acc": values})
    assert "data:image/svg" in render_html(run)
    assert "val_acc by step" in render_text(run)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--metric", "los"], "'loss'"), (["--goal", "up"], "'min' or"), (["--patience", 0], "1 or")],
)
def test_bad_input_leaves_nothing(cli, tmp_path, flags, cause):
    (tmp_path / "log.csv").write_text("epoch,loss\n1,0.5\n")
    result = cli("curve", "log.csv", "--out", "run", *flags)
    assert result.exit_code == 2 and cause in result.stderr
    assert not (tmp_path / "run").exists()
