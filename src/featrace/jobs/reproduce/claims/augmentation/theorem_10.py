"""Theorem 10: feature noise defeats every linear model, and not the network."""

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.augmentation.shared import PAPER, counted, seeds_for
from featrace.theory.multiview.linear_theory import linear_gap
from featrace.theory.multiview.settings import Settings

_PATCHES = 6
# All keep alpha^q P under 1, which the network's half of the proof needs.
_ALPHAS = (0.35, 0.45, 0.55)


def _test(scale: Scale, seed: int) -> Finding:
    seeds = seeds_for(scale, seed, smoke=1, laptop=5)
    rows = []
    for alpha in _ALPHAS:
        settings = Settings(rho=(0.6, 0.4), patches=_PATCHES, alpha=alpha, random_alpha=True)
        gaps = [linear_gap(settings, each) for each in seeds]
        rows.append([(gap.bound, gap.linear_error, gap.network_error) for gap in gaps])
    bound, linear, network = np.moveaxis(np.array(rows), -1, 0)
    panel = Panel(
        "Linear models against the network",
        "alpha",
        "error",
        [
            Series("best linear model found", _ALPHAS, linear.mean(axis=1), style="linked"),
            Series("the theorem's bound", _ALPHAS, bound.mean(axis=1), style="dashed"),
            Series("one filter with psi", _ALPHAS, network.mean(axis=1), style="linked"),
        ],
        "Each background patch's feature noise is uniform from 0 to alpha.",
    )
    return Finding(
        f"The best linear model found erred on {linear.min():.1%} to {linear.max():.1%} of the "
        f"samples, at least {(linear / bound).min():.1f} times the bound. The network erred on "
        f"{network.max():.1%}.",
        [
            Check("least linear error over its bound", (linear / bound).min(), low=1),
            Check("largest error of the network", network.max(), high=0),
        ],
        [panel],
        f"P={_PATCHES}, two views, q=3, 10,000 samples, {counted(seeds)}. Linear models have a "
        "weight for each patch and view, and were found by logistic regression and random search, "
        "which could refute the bound but cannot prove it.",
    )


CLAIM = Claim(
    name="theorem-10",
    source=f"{PAPER}, Theorem 10",
    expected="With feature noise, every linear classifier errs on at least min(mu, 1 - mu) "
    "min(rho) / P of the samples, while some network makes no error.",
    choices="The theorem names no sizes. The levels of feature noise keep alpha^q P under 1, "
    "which the network's half of the proof needs.",
    test=_test,
)
