"""Figure 3: what one fixed augmented copy is worth, beside an independent sample."""

from itertools import product

import pandas as pd

from featrace.jobs.reproduce.claim import Finding, Panel, Scale
from featrace.jobs.reproduce.claims.networks.shared import (
    mean_series,
    over_seeds,
    paper_sgd,
    points,
)
from featrace.jobs.reproduce.trained import TrainedClaim, Training

# "Nearly as much": three quarters of what the same number of independent samples adds.
_NEARLY = 0.75
# The number of seeds was set by the spread of seeds 0 to 35, which therefore score nothing.
_FIRST_SEED = 36

# Model, training and test images, recipe, values of p besides 1, and seeds.
_SCALES = {
    "smoke": ("small", 64, 64, {"epochs": 1}, (0.5,), 2),
    "laptop": ("small", 2_000, 10_000, {"epochs": 15, "batch_size": 64}, (0.5,), 96),
    "paper": (
        "resnet20",
        50_000,
        10_000,
        paper_sgd(160, (80, 120), 0.005),
        (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
        3,
    ),
}
_SETTINGS = {
    "laptop": "The small network in place of ResNet20, 2,000 samples in place of 50,000, and 15 "
    "one-cycle epochs in place of 160; p = 0.5 only, where the gains are largest beside their "
    "noise. The 96 seeds were fixed beforehand. Runs without copies get as many steps.",
    "paper": "As published, with 3 seeds.",
}


def _plan(scale: Scale, seed: int) -> list[Training]:
    model, n, n_test, recipe, shares, n_seeds = _SCALES[scale]
    arms = [(1.0, False), *product(shares, (False, True))]
    trainings = []
    seeds = range(_FIRST_SEED + seed, _FIRST_SEED + seed + n_seeds)
    for run, (p, augmented) in product(seeds, arms):
        share = 1.0 if augmented else p
        # In a short run, copies would otherwise win just by bringing more steps.
        longer = {} if scale == "paper" else {"epochs": round(recipe["epochs"] / share)}
        arm = {"p": p, "augmented": augmented}
        trainings.append(Training(model, 32, round(share * n), n_test, recipe | longer, run, arm))
    return trainings


def _judge(runs: pd.DataFrame, scale: Scale) -> Finding:
    accuracy = runs.set_index(["augmented", "p", "seed"])["accuracy"].sort_index()
    alone, with_copies = accuracy.xs(False), accuracy.xs(True)
    gain = (with_copies - alone).dropna()
    from_independent = (alone.xs(1.0) - alone).loc[gain.index]
    half_or_more = gain.index.get_level_values("p") >= 0.5
    copies, independent = gain[half_or_more], from_independent[half_or_more]
    checks = [
        over_seeds("gain from fixed copies", gain, low=0),
        over_seeds(
            f"gain from copies less {_NEARLY:.0%} of the gain from independent samples, p ≥ 0.5",
            copies - _NEARLY * independent,
            low=0,
        ),
    ]
    panel = Panel(
        "Fixed copies against independent samples",
        "share p of independent samples",
        "test accuracy",
        [
            mean_series("independent only", alone, "p"),
            mean_series("filled with copies", pd.concat([with_copies, alone.loc[[1.0]]]), "p"),
        ],
        "Means, with one standard deviation over seeds.",
    )
    measured = (
        f"Fixed copies add {points(gain)} points on average over p. For p ≥ 0.5 they add "
        f"{points(copies)}, where as many independent samples add {points(independent)}."
    )
    return Finding(measured, checks, [panel], _SETTINGS.get(scale, ""))


CLAIM = TrainedClaim(
    name="fixed-augmentation",
    source="Shen et al. 2022, section 5.2 and Figure 3",
    expected="A fixed set of augmented copies raises test accuracy, and once half the samples are "
    "independent a copy is worth nearly as much as an independent sample.",
    choices="The text gives no batch size, grid of p or augmentation. We take the usual ones for "
    "CIFAR-10: batches of 128 (64 at laptop scale), a crop with 4 px of padding, and a flip. "
    '"Nearly as much" is read as three quarters.',
    experiment="fixed_augmentation",
    plan=_plan,
    judge=_judge,
    cifar_scales=("smoke", "laptop", "paper"),
)
