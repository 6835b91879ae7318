"""Section 2.4: the least frequency that the mean classifier learns."""

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.augmentation import shared
from featrace.theory.multiview.baselines import signed_sums
from featrace.theory.multiview.evaluation import filter_errors
from featrace.theory.multiview.linear_theory import linear_theory
from featrace.theory.multiview.sampling import draw, stream

_N, _MINOR = 200, 0.01
_NOISES = (40.0, 20.0, 10.0, 5.0, 3.0)
# The paper hides constants, so only the ratio's drift counts against it.
_MOST_DRIFT = 2.0


def _test(scale: Scale, seed: int) -> Finding:
    seeds = shared.seeds_for(scale, seed, smoke=8, laptop=40)
    ratios = []
    for noise in _NOISES:
        # This d puts the minor view at twice the cut-off, where its error is easy to measure.
        settings = shared.two_views(_N, _MINOR, noise, d=4 * noise**4 / (_N * _MINOR**2))
        errors = []
        for each in seeds:
            theta = signed_sums(draw(settings, each)).mean(axis=0, keepdims=True)
            errors.append(filter_errors(settings, theta, 1, stream(each, "test")).by_view[1])
        ratios.append(shared.implied_cutoff(_MINOR, errors) / linear_theory(settings).mean_cutoff)
    loads = _N / np.square(_NOISES)
    corrected = np.sqrt(1 + loads * (_MINOR**2 + (1 - _MINOR) ** 2))
    panel = Panel(
        "The mean classifier's cut-off",
        "n / sigma_xi^2",
        "measured / the paper's",
        [
            Series("measured", loads, ratios, style="points"),
            Series("the paper", loads, np.ones(len(loads)), style="dashed"),
            Series("with the views' share of noise", loads, corrected),
        ],
        "The cut-off is the frequency at which the test error is 16%.",
        xscale="log",
    )
    return Finding(
        f"The cut-off was {ratios[0]:.2f} times the paper's at n / sigma_xi^2 = {loads[0]:.2g}, "
        f"and {ratios[-1]:.1f} times at {loads[-1]:.0f}. The paper leaves out the test noise that "
        f"the learned views pick up, which gives {corrected[0]:.2f} and {corrected[-1]:.1f}.",
        [Check("largest ratio over the least", np.max(ratios) / np.min(ratios), high=_MOST_DRIFT)],
        [panel],
        f"n={_N}, two views, sigma_xi from 3 to 40, d at least 80 n, {shared.counted(seeds)}.",
    )


CLAIM = Claim(
    name="linear-cutoff",
    source=f"{shared.PAPER}, section 2.4",
    expected="The mean classifier learns a view if and only if its frequency is above about "
    "sigma_xi^2 / sqrt(n d).",
    choices="The paper hides constants, and does not restrict n / sigma_xi^2, so we take values "
    "on both sides of 1. Each d puts the minor view where its error is easy to measure. "
    "Only a drift by more than a factor of 2 counts against the formula.",
    test=_test,
)
