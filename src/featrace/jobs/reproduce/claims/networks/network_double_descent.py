"""Epoch-wise double descent in a convolutional network, under label noise."""

from itertools import product

import numpy as np
import pandas as pd

from featrace.jobs.reproduce.claim import Check, Finding, Heatmap, Panel, Scale, Series
from featrace.jobs.reproduce.claims.networks.shared import PAPER_ADAM
from featrace.jobs.reproduce.trained import TrainedClaim, Training
from featrace.theory.curves.shape import judge

# A turn counts from two points of test error.
_TURN = 0.02
_PAPER_DECAYS = tuple(10 ** -np.linspace(8, 0.1, 100))

# Model, image size, training and test images, recipe, label noise, weight decays, and seeds.
_SCALES = {
    "smoke": ("digits", 8, 64, 64, {"epochs": 12, "learning_rate": 1e-2}, 0.2, (0.0,), 2),
    "laptop": ("digits", 8, 500, 1_297, {"epochs": 800, "learning_rate": 1e-2}, 0.2, (0.0,), 6),
    "paper": (
        "resnet18",
        32,
        50_000,
        10_000,
        {"epochs": 1_000, "learning_rate": 1e-4, "mixed_precision": True},
        0.15,
        _PAPER_DECAYS,
        5,
    ),
}
_SETTINGS = {
    "laptop": "A three-layer convolutional network on 500 of scikit-learn's 8 x 8 digits, 20% of "
    "them mislabelled, with one-pixel shifts, Adam at 0.01 and no weight decay; 6 seeds.",
    "paper": "ResNet18 on CIFAR-10 with 15% of the labels shuffled, Adam at 0.0001, 100 weight "
    "decays and 5 seeds. The checks are on the least decay.",
}


def _plan(scale: Scale, seed: int) -> list[Training]:
    model, size, n_train, n_test, recipe, noise, decays, n_seeds = _SCALES[scale]
    return [
        Training(
            model,
            size,
            n_train,
            n_test,
            PAPER_ADAM | recipe | {"weight_decay": float(decay)},
            run,
            {"noise": noise, "weight_decay": float(decay)},
        )
        for decay, run in product(decays, range(seed, seed + n_seeds))
    ]


def _judge(runs: pd.DataFrame, scale: Scale) -> Finding:
    points = runs.explode(["epoch", "train_error", "test_error"]).astype(float)
    least = points[points["weight_decay"] == points["weight_decay"].min()]
    error = least.groupby("epoch")["test_error"].mean()
    verdict = judge(error.index.to_numpy(), error.to_numpy())
    twice = verdict.shape == "double-descent"
    rise = fall = float("nan")
    measured = (
        f"The shape of the mean test error is {verdict.shape}, with no proven second descent."
    )
    if twice:
        turns = np.array([verdict.first_minimum, verdict.peak, verdict.second_minimum])
        (first, peak, second), epochs = verdict.smooth[turns], error.index[turns]
        rise, fall = peak - first, peak - second
        measured = (
            f"The mean test error falls to {first:.1%} at epoch {epochs[0]:.0f}, rises to "
            f"{peak:.1%} at epoch {epochs[1]:.0f}, and falls again to {second:.1%} at epoch "
            f"{epochs[2]:.0f}."
        )
    known = int(verdict.shape != "undetermined")
    checks = [
        Check(
            "featrace curve can tell the mean curve's shape (1 is yes)", known, 1, 1, premise=True
        ),
        Check("featrace curve calls the mean curve a double descent (1 is yes)", int(twice), 1, 1),
        Check("rise from the first minimum to the peak", rise, _TURN),
        Check("fall from the peak to the second minimum", fall, _TURN),
    ]
    return Finding(measured, checks, _panels(points, least), _SETTINGS.get(scale, ""))


def _panels(points: pd.DataFrame, least: pd.DataFrame) -> list[Panel]:
    by_epoch = least.groupby("epoch")
    mean = by_epoch.mean()
    test = Series("test", mean.index, mean["test_error"], by_epoch["test_error"].sem())
    train = Series("training, noisy labels", mean.index, mean["train_error"], style="dashed")
    caption = "Means over seeds, with one standard error."
    panels = [Panel("Error under label noise", "epoch", "error", [test, train], caption, "log")]
    grid = points.pivot_table(index="epoch", columns="weight_decay", values="test_error")
    if grid.shape[1] > 1:
        heatmap = Heatmap("test error", grid.columns, grid.index, grid)
        title = "Weight decay and time"
        panels.append(Panel(title, "weight decay", "epoch", (), "", "log", "log", heatmap))
    return panels


CLAIM = TrainedClaim(
    name="network-double-descent",
    evidence="chosen-setting",
    source="Pezeshki et al. 2022, figure 5 of their code",
    expected="With noisy labels and little weight decay, a convolutional network's test error "
    "falls, rises, and falls again as training goes on.",
    choices="The authors' README has 15% label noise and their Slurm script 20%; the paper scale "
    "takes 15%. The laptop setting is ours, and was picked for its second descent from eleven "
    "candidates, on other seeds. Most of the others rose and stayed up, so it shows that the "
    "effect exists, and not that it is common.",
    experiment="noisy_labels",
    plan=_plan,
    judge=_judge,
    cifar_scales=("paper",),
)
