"""A fast feature overfits while a slow one starts to fit, and the error falls twice."""

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.double_descent import shared
from featrace.theory.descent.finite import simulate_curves
from featrace.theory.descent.variations import fast_and_slow_alone, flow_error

N, P, KAPPA = 130, 70, 100


def _test(scale: Scale, seed: int) -> Finding:
    model, times = shared.two_blocks(N, P, KAPPA), np.geomspace(1e-2, 1e5, 85)
    arms = zip(
        ("fast alone", "slow alone", "both"), (*fast_and_slow_alone(model), model), strict=True
    )
    means, series = [], []
    for colour, (name, arm) in enumerate(arms):
        drawn = simulate_curves(arm, times, d=shared.D, draws=shared.DRAWS[scale], seed=seed)
        means.append(drawn.test_error.mean(axis=0))
        series.append(Series(name, times, flow_error(arm, times), colour=colour))
        series.append(shared.points("", times, drawn.test_error, colour))
    fast, slow, both = means
    fast_at, slow_at = (times[(e <= (e[0] + e.min()) / 2).argmax()] for e in (fast, slow))
    overfit, bump = shared.rise(fast), shared.bump(both)
    return Finding(
        measured=(
            f"Alone, the fast block is half learned at t = {fast_at:.2g} and then overfits by "
            f"{overfit:.0%}; the slow block is half learned at t = {slow_at:,.0f}. Together the "
            f"error rises by {bump:.0%} of its peak and falls again, to {both[-1]:.3f}."
        ),
        checks=[
            Check("fast alone: rise after the minimum", overfit, low=shared.CLEAR),
            Check("fast alone: rise that is undone", shared.bump(fast), high=shared.ABSENT),
            Check("slow alone: rise that is undone", shared.bump(slow), high=shared.ABSENT),
            Check("time to half learn, slow over fast", slow_at / fast_at, low=KAPPA),
            Check("both: rise that is undone", bump, low=shared.CLEAR),
        ],
        panels=[
            Panel(
                "Fast, slow and both",
                "time",
                "test error",
                series,
                caption="Lines: the exact limit. Points: simulated, with two standard errors.",
                xscale="log",
            )
        ],
        setting=f"{shared.sizes(N, P, scale)}, kappa={KAPPA}, no label noise, gradient flow",
    )


CLAIM = Claim(
    name="fast-and-slow",
    source='Pezeshki et al. 2022, slide "Key understanding" and figure 1 of their code',
    expected=(
        "A fast feature overfits while a slow one starts to fit: neither gives a double descent "
        "alone, and together they do."
    ),
    choices="The sizes are the authors'. They show curves and state no test, so a rise or fall "
    "counts from 5% of the error, and is absent under 1%.",
    test=_test,
)
