"""Figure 4: more samples of one view can make a convolutional network worse."""

from itertools import product

import pandas as pd

from featrace.jobs.reproduce.claim import Check, Finding, Panel, Scale
from featrace.jobs.reproduce.claims.networks.shared import (
    mean_series,
    over_seeds,
    paper_sgd,
    points,
)
from featrace.jobs.reproduce.trained import TrainedClaim, Training

_N_FULL = 600
# "Very large": noise as large as the feature's entries.
_VERY_LARGE_NOISE = 1.0
# "On par": no more than one point better.
_ON_PAR = 0.01
# The paper's results are for training sets that the network fits this well.
_FITTED = 0.99

# Epochs, noise levels, shares of balanced samples, and seeds.
_SCALES = {
    "smoke": (2, (0.4,), (0.1,), 2),
    "laptop": (200, (0.05, 0.1, 0.4, 2.0), (0.1, 0.3, 0.6), 4),
    "paper": (200, (0.05, 0.1, 0.2, 0.4, 0.6, 1.0, 2.0), (0.1, 0.2, 0.3, 0.4, 0.6, 0.8), 10),
}


def _plan(scale: Scale, seed: int) -> list[Training]:
    epochs, sigmas, ratios, n_seeds = _SCALES[scale]
    recipe = paper_sgd(epochs, (100,), 0.05) | {"mixed_precision": False}
    trainings = []
    for run, sigma, ratio, full in product(
        range(seed, seed + n_seeds), sigmas, ratios, (False, True)
    ):
        n_balanced = round(ratio * _N_FULL)
        arm = {"sigma": sigma, "n_balanced": n_balanced, "full": full}
        n_train = _N_FULL if full else n_balanced
        trainings.append(Training("conv1d", 15, n_train, 3_000, recipe, run, arm))
    return trainings


def _judge(runs: pd.DataFrame, scale: Scale) -> Finding:
    runs = runs.assign(ratio=runs["n_balanced"] / _N_FULL)
    runs = runs.set_index(["full", "sigma", "ratio", "seed"]).sort_index()
    change = runs["accuracy"].xs(True) - runs["accuracy"].xs(False)
    # A cell is a noise level and a share. Both of its sets, balanced and full, must be fitted.
    fit = runs["train_accuracy"].groupby(["sigma", "ratio", "full"]).mean().unstack().min(axis=1)
    cells = [cell for cell in fit.index[fit >= _FITTED] if cell[0] < _VERY_LARGE_NOISE]
    checks = [Check(f"cells with {_FITTED:.0%} training accuracy", len(cells), 1, premise=True)]
    checks += [
        over_seeds(
            f"gain from the extra samples at noise {sigma:g} and a balanced share of {ratio:g}",
            change.loc[sigma, ratio],
            high=_ON_PAR,
        )
        for sigma, ratio in cells
    ]
    measured = f"{len(cells)} of the {len(fit)} cells meet the paper's conditions."
    if cells:
        counted = change[change.index.droplevel("seed").isin(cells)]
        by_share = [f"{points(rows)} at {ratio:g}" for ratio, rows in counted.groupby("ratio")]
        measured += (
            f" There, at noise up to {max(cells)[0]:g}, the extra samples change test accuracy by "
            f"these points for each balanced share: {', '.join(by_share)}."
        )
    noisiest = fit.index.get_level_values("sigma").max()
    measured += f" At noise {noisiest:g} they change it by {points(change.xs(noisiest))}."
    panels = [
        _panel("Effect of the extra samples", "test accuracy, full less balanced", change),
        _panel("Fit to the full set", "training accuracy", runs["train_accuracy"].xs(True)),
    ]
    setting = (
        f"The paper's optimiser and 200 epochs; {_SCALES[scale][3]} seeds. A cell is a noise level "
        f"and a balanced share. It counts if the noise is under {_VERY_LARGE_NOISE:g} and both of "
        f"its sets reach a mean training accuracy of {_FITTED:.0%}."
    )
    return Finding(measured, checks, panels, setting)


def _panel(title: str, ylabel: str, values: pd.Series) -> Panel:
    series = [
        mean_series(f"noise {sigma:g}", rows, "ratio") for sigma, rows in values.groupby("sigma")
    ]
    caption = "Means, with one standard deviation over seeds."
    return Panel(title, "share of the full set that is balanced", ylabel, series, caption)


CLAIM = TrainedClaim(
    name="unbalanced-views",
    source="Shen et al. 2022, section 5.3 and Figure 4",
    expected="Unless the noise is very large, adding samples of one view to a balanced set leaves "
    "test accuracy on par or lower, where training accuracy is at least 99%.",
    choices="The text gives no widths (32 here), batch size (128), set size (600) or noise levels, "
    "and its layers fit 15 pixels only with padding. The two lowest noise levels were chosen "
    'because the network reaches 99% training accuracy there. "On par" is read as at most one '
    "point better.",
    experiment="unbalanced_views",
    plan=_plan,
    judge=_judge,
)
