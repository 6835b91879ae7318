"""Theorem 6: the max-margin linear classifier in closed form."""

from dataclasses import replace

import numpy as np

from featrace.arrays import Array
from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.augmentation.shared import PAPER, counted, seeds_for
from featrace.theory.multiview.baselines import max_margin, signed_sums
from featrace.theory.multiview.linear_theory import linear_theory
from featrace.theory.multiview.sampling import draw
from featrace.theory.multiview.settings import Settings

_BASE = Settings(n=100, rho=(0.7, 0.2, 0.07, 0.03), sigma_xi=3.0, exact_counts=True)
_DIMENSIONS = (250, 1000, 10**4, 10**5, 10**6, 10**9)
_LARGE = 10**6
_MOST_DISTANCE = 0.05


def _test(scale: Scale, seed: int) -> Finding:
    seeds = seeds_for(scale, seed, smoke=3, laptop=30)
    distances = np.array([_distances(replace(_BASE, d=d), seeds) for d in _DIMENSIONS])
    worst = distances[np.array(_DIMENSIONS) >= _LARGE].max()
    mean = distances.mean(axis=1)
    panel = Panel(
        "Equation (8) against the true solution",
        "d",
        "relative distance",
        [Series("", _DIMENSIONS, mean, distances.std(axis=1, ddof=1), "linked")],
        "Mean and standard deviation over seeds, with n = 100.",
        xscale="log",
        yscale="log",
    )
    return Finding(
        f"The solved classifier lay within {worst:.1%} of equation (8) in every draw at d >= 1e6. "
        f"The mean distance was {mean[2]:.0%} at d = 100 n, and {mean[0]:.0%} at d = 2.5 n.",
        [Check("largest relative distance at d >= 1e6", worst, high=_MOST_DISTANCE)],
        [panel],
        f"n=100, four views, sigma_xi=3, {counted(seeds)}.",
    )


def _distances(settings: Settings, seeds: range) -> Array:
    per_sample = linear_theory(settings).margin_weights / settings.expected_counts
    distances = []
    for seed in seeds:
        drawn = draw(settings, seed)
        sums = signed_sums(drawn)
        closed, solved = per_sample[drawn.views] @ sums, max_margin(sums)
        gap = np.nan if solved is None else np.linalg.norm(solved - closed)
        distances.append(gap / np.linalg.norm(closed))
    return np.array(distances)


CLAIM = Claim(
    name="theorem-6",
    source=f"{PAPER}, Theorem 6",
    expected="The max-margin linear classifier is the sum of each view's mean sample, weighted by "
    "n_k / (n_k + sigma_xi^2).",
    choices="The theorem holds as d grows, and names no sizes. Its o(1) is taken as 0, and is "
    "checked to 5% from d = 1e6, where the noises are nearly orthogonal.",
    test=_test,
)
