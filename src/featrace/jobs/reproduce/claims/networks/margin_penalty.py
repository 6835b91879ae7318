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
# Measurements in the running mean of each curve, which span a factor of three in epochs. At a
# constant step size the error jumps by several points from one epoch to the next.
_SMOOTHING = 21
# The rules for reading the curves were set on seeds 0 to 7, and the number of seeds on 8 to 12.
# Those therefore score nothing.
_FIRST_SEED = 13

# Model, image size, training and test images, recipe, and seeds.
_SCALES = {
    "smoke": ("digits", 8, 64, 64, {"epochs": 6, "learning_rate": 1e-2}, 2),
    "laptop": ("digits", 8, 500, 1_297, {"epochs": 800, "learning_rate": 1e-2}, 22),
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
    "to 9, after 20% were given another digit's label. The 22 seeds were fixed beforehand.",
    "paper": "ResNet18 on the first five classes of CIFAR-10 against the last five, with 20% of "
    "the labels shuffled and Adam at 0.0001; 5 seeds.",
}


def _plan(scale: Scale, seed: int) -> list[Training]:
    model, size, n_train, n_test, recipe, n_seeds = _SCALES[scale]
    task = {"noise": _NOISE, "weight_decay": 0.0, "n_classes": 2}
    recipe = PAPER_ADAM | recipe | {"weight_decay": 0.0}
    seeds = range(_FIRST_SEED + seed, _FIRST_SEED + seed + n_seeds)
    return [
        Training(model, size, n_train, n_test, recipe, run, task | {"penalty": strength})
        for run, strength in product(seeds, (0.0, _STRENGTH))
    ]


def _judge(runs: pd.DataFrame, scale: Scale) -> Finding:
    rows = runs[["penalty", "seed", "epoch", "test_error"]].explode(["epoch", "test_error"])
    errors = rows.astype(float).pivot(
        index="epoch", columns=["penalty", "seed"], values="test_error"
    )
    plain, penalised = _turns(errors[0.0], errors[_STRENGTH])
    change = penalised - plain
    checks = [
        over_seeds("rise of the error with no penalty", plain["rise"], low=0, premise=True),
        over_seeds("peak error, without the penalty less with it", -change["peak"], low=0),
        over_seeds("final error, with the penalty less without it", change["final"], high=_NO_COST),
    ]
    measured = (
        f"With no penalty the test error rises by {points(plain['rise'])} points, to "
        f"{plain['peak'].mean():.1%}. From that epoch on, it is at most "
        f"{penalised['peak'].mean():.1%} with the penalty, which changes the peak by "
        f"{points(change['peak'])} points and the final error by {points(change['final'])}."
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


def _turns(plain: pd.DataFrame, penalised: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each seed's peak and final error in both arms, from their errors (epochs, seeds).

    A seed is read at the epochs where the mean of the other seeds turns. Its own highest point
    would be partly noise, and would show a rise in any curve. The penalised peak is the highest
    point from the plain one on, so a peak that only comes later is not taken for a lower one.
    """
    smooth = [
        errors.rolling(_SMOOTHING, center=True, min_periods=1).mean()
        for errors in (plain, penalised)
    ]
    without, with_it = {}, {}
    for seed in plain:
        others, others_penalised = (
            arm.drop(columns=seed).mean(axis=1).to_numpy() for arm in smooth
        )
        own, own_penalised = (arm[seed].to_numpy() for arm in smooth)
        climb = others - np.minimum.accumulate(others)
        # A curve that never rises is read at its end.
        peak = len(climb) - 1 - climb[::-1].argmax()
        first, highest = others[: peak + 1].argmin(), peak + others_penalised[peak:].argmax()
        without[seed] = {"rise": own[peak] - own[first], "peak": own[peak], "final": own[-1]}
        with_it[seed] = {"peak": own_penalised[highest], "final": own_penalised[-1]}
    return _by_seed(without), _by_seed(with_it)


def _by_seed(rows: dict[float, dict[str, float]]) -> pd.DataFrame:
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("seed")


CLAIM = TrainedClaim(
    name="margin-penalty",
    source="Pezeshki et al. 2022, figure 6 of their code",
    expected="A penalty on the variance of the margin lowers the peak in a network's test error "
    "under label noise, at no cost in the end.",
    choices="The authors do not record the settings of this figure. The two classes, the label "
    "noise and the penalty's strength of 1 are those of their example command. That command also "
    "has a weight decay of 0.1, at which their ten-class curves have no peak, so we use none. "
    "The training was not tuned. The curves are read through a running mean over a factor of three "
    'in epochs, chosen on eight other seeds. "At no cost" is read as at most one point.',
    experiment="noisy_labels",
    plan=_plan,
    judge=_judge,
    cifar_scales=("paper",),
)
