"""Corollary 7: the least frequency that the max-margin classifier learns, in two regimes."""

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.augmentation import shared
from featrace.theory.multiview.baselines import max_margin, signed_sums
from featrace.theory.multiview.evaluation import filter_errors
from featrace.theory.multiview.linear_theory import linear_theory
from featrace.theory.multiview.sampling import draw, stream

_N, _MINOR = 200, 0.01
_NOISES = (80.0, 30.0, 10.0, 7.0, 5.0)
# The corollary hides constants, so only the ratio's drift counts against it.
_MOST_DRIFT = 2.0
_MOST_ERROR = 0.01


def _test(scale: Scale, seed: int) -> Finding:
    seeds = shared.seeds_for(scale, seed, smoke=6, laptop=40)
    ratios, first_view = [], []
    for noise in _NOISES:
        # This d puts the second view at the corollary's threshold.
        root_d = min(noise**2 / np.sqrt(_N), noise**3 / _N) / _MINOR
        settings = shared.two_views(_N, _MINOR, noise, d=root_d**2)
        errors = np.full((len(seeds), 2), np.nan)
        for row, each in enumerate(seeds):
            if (theta := max_margin(signed_sums(draw(settings, each)))) is not None:
                errors[row] = filter_errors(settings, theta[None], 1, stream(each, "test")).by_view
        threshold = linear_theory(settings).margin_cutoff
        ratios.append(shared.implied_cutoff(_MINOR, errors[:, 1]) / threshold)
        first_view.append(errors[:, 0].max())
    loads, least, most = _N / np.square(_NOISES), np.min(ratios), np.max(ratios)
    panel = Panel(
        "The max-margin classifier's threshold",
        "n / sigma_xi^2",
        "measured / the corollary's",
        [
            Series("measured", loads, ratios, style="points"),
            Series("the corollary", loads, np.ones(len(loads)), style="dashed"),
        ],
        "The threshold is the frequency at which the test error is 16%. The regimes meet at 1.",
        xscale="log",
    )
    return Finding(
        f"Across both regimes the second view's threshold was {least:.2f} to {most:.2f} times the "
        f"corollary's. The first view's test error was at most {np.max(first_view):.3f}.",
        [
            Check("largest ratio over the least", most / least, high=_MOST_DRIFT),
            Check("largest error on the first view", np.max(first_view), high=_MOST_ERROR),
        ],
        [panel],
        f"n={_N}, two views, sigma_xi from 5 to 80, d at least 19 n, {shared.counted(seeds)}.",
    )


CLAIM = Claim(
    name="corollary-7",
    source=f"{shared.PAPER}, Corollary 7",
    expected="The max-margin classifier learns the first of two views, and the second if its "
    "frequency is well above sigma_xi^2 / sqrt(n d) for n << sigma_xi^2, or else sigma_xi^3 / "
    "(n sqrt(d)).",
    choices="The corollary hides constants and names no sizes. The noise levels span both "
    "regimes, and each d puts the second view at its threshold. Only a drift by more than "
    "a factor of 2 counts against the formula.",
    test=_test,
)
