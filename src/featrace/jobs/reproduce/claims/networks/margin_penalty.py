"""The authors' penalty on the variance of the margin, in a convolutional network."""

from itertools import product

import numpy as np
import pandas as pd

from featrace.jobs.reproduce.claim import Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.networks.shared import PAPER_ADAM, over_seeds, points
from featrace.jobs.reproduce.trained import TrainedClaim, Training

# The two values in the authors' example command.
_STRENGTH, _NOISE = 1.0, 0.2
# "At no cost": the final error is at most one point higher.
_NO_COST = 0.01
# Measurements in the running mean of each curve.
_SMOOTHING = 5

# Model, image size, training and test images, recipe, and seeds.
_SCALES = {
    "smoke": ("digits", 8, 64, 64, {"epochs": 6, "learning_rate": 1e-2}, 2),
    "laptop": ("digits", 8, 500, 1_297, {"epochs": 800, "learning_rate": 1e-2}, 8),
    "paper": (
        "resnet18",
        32,
        50_000,
        10_000,
        {"epochs": 1_000, "learning_rate": 1e-4, "mixed_precision": True},
        5,
    ),
}
_SETTINGS = {
    "laptop": "The network and recipe of network-double-descent, on 500 digits: 0 to 4 against 5 "
    "to 9, after 20% were given another digit's label; 8 seeds.",
    "paper": "ResNet18 on the first five classes of CIFAR-10 against the last five, with 20% of "
    "the labels shuffled and Adam at 0.0001; 5 seeds.",
}


def _plan(scale: Scale, seed: int) -> list[Training]:
    model, size, n_train, n_test, recipe, n_seeds = _SCALES[scale]
    task = {"noise": _NOISE, "weight_decay": 0.0, "n_classes": 2}
    recipe = PAPER_ADAM | recipe | {"weight_decay": 0.0}
    return [
        Training(model, size, n_train, n_test, recipe, run, task | {"penalty": strength})
        for run, strength in product(range(seed, seed + n_seeds), (0.0, _STRENGTH))
    ]


def _judge(runs: pd.DataFrame, scale: Scale) -> Finding:
    rows = runs[["penalty", "seed", "epoch", "test_error"]].explode(["epoch", "test_error"])
    errors = rows.astype(float).pivot(
        index="epoch", columns=["penalty", "seed"], values="test_error"
    )
    plain, penalised = _turns(errors[0.0]), _turns(errors[_STRENGTH])
    change = penalised - plain
    checks = [
        over_seeds("rise of the error with no penalty", plain["rise"], low=0, premise=True),
        over_seeds("peak error, without the penalty less with it", -change["peak"], low=0),
        over_seeds("final error, with the penalty less without it", change["final"], high=_NO_COST),
    ]
    measured = (
        f"With no penalty the test error rises by {points(plain['rise'])} points, to "
        f"{plain['peak'].mean():.1%}, and with it by {points(penalised['rise'])}, to "
        f"{penalised['peak'].mean():.1%}. The penalty changes the peak by {points(change['peak'])} "
        f"points and the final error by {points(change['final'])}."
    )
    series = [
        Series(label, errors.index, errors[strength].mean(axis=1), errors[strength].sem(axis=1))
        for label, strength in (("no penalty", 0.0), ("penalty", _STRENGTH))
    ]
    caption = "Means over seeds, with one standard error."
    panel = Panel(
        "The penalty on the margin's variance", "epoch", "test error", series, caption, "log"
    )
    return Finding(measured, checks, [panel], _SETTINGS.get(scale, ""))


def _turns(errors: pd.DataFrame) -> pd.DataFrame:
    """Each seed's rise, peak and final error, from one arm's errors (epochs, seeds).

    A seed is read at the epochs where the mean of the other seeds turns. Its own highest point
    would be partly noise, and would show a rise in any curve.
    """
    smooth = errors.rolling(_SMOOTHING, center=True, min_periods=1).mean()
    turns = {}
    for seed in smooth:
        others, own = smooth.drop(columns=seed).mean(axis=1).to_numpy(), smooth[seed].to_numpy()
        climb = others - np.minimum.accumulate(others)
        # A curve that never rises is read at its end.
        peak = len(climb) - 1 - climb[::-1].argmax()
        first = others[: peak + 1].argmin()
        turns[seed] = {"rise": own[peak] - own[first], "peak": own[peak], "final": own[-1]}
    return pd.DataFrame.from_dict(turns, orient="index").rename_axis("seed")


CLAIM = TrainedClaim(
    name="margin-penalty",
    source="Pezeshki et al. 2022, figure 6 of their code",
    expected="A penalty on the variance of the margin lowers the peak in a network's test error "
    "under label noise, at no cost in the end.",
    choices="The authors do not record the settings of this figure. The two classes, the label "
    "noise and the penalty's strength of 1 are those of their example command. That command also "
    "has a weight decay of 0.1, at which their ten-class curves have no peak, so we use none. "
    'Nothing was tuned. "At no cost" is read as at most one point.',
    experiment="noisy_labels",
    plan=_plan,
    judge=_judge,
    cifar_scales=("paper",),
)
