"""Training as a path in the R-Q plane, for each ratio of scales."""

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Heatmap, Panel, Scale, Series
from featrace.jobs.reproduce.claims.double_descent import shared
from featrace.theory.descent.exact import learning_curves
from featrace.theory.descent.finite import simulate_curves

N, P, KAPPAS = 110, 70, (1, 7, 12, 30, 100, 1e3, 1e5)


def _test(scale: Scale, seed: int) -> Finding:
    times = np.geomspace(1e-2, 1e7, 100)
    paths, errors, bumps, retreat = [], [], {}, {}
    for colour, kappa in enumerate(KAPPAS):
        model, label = shared.two_blocks(N, P, kappa), f"kappa {kappa:g}"
        drawn = simulate_curves(model, times, d=shared.D, draws=shared.DRAWS[scale], seed=seed)
        bumps[kappa] = shared.bump(drawn.test_error.mean(axis=0))
        retreat[kappa] = shared.bump(drawn.Q.mean(axis=0))
        limit = learning_curves(model, times)
        paths.append(Series(label, limit.R, limit.Q, colour=colour))
        errors.append(Series(label, times, limit.test_error, colour=colour))
        if kappa == KAPPAS[-1]:
            stalled = drawn.test_error.mean(axis=0)
    overlap, norm = np.linspace(0, 1.05, 30), np.linspace(0, 1.35, 30)
    plane = Heatmap("test error", overlap, norm, np.maximum(1 + norm[:, None] - 2 * overlap, 0) / 2)
    return Finding(
        measured=(
            f"The error's bump is {bumps[1]:.0%} of its peak at kappa 1, {bumps[12]:.0%} at 12 and "
            f"{bumps[100]:.0%} at 100, where Q turns back by {retreat[100]:.0%}. At kappa 1e5 the "
            f"error rises by {shared.rise(stalled):.0%} and ends at {stalled[-1]:.2f}."
        ),
        checks=[
            Check("kappa 1: rise that is undone", bumps[1], high=shared.ABSENT),
            Check("kappa 100: rise that is undone", bumps[100], low=shared.CLEAR),
            Check("kappa 100: overshoot of Q that is undone", retreat[100], low=shared.CLEAR),
            Check("kappa 1e5: rise after the minimum", shared.rise(stalled), low=shared.CLEAR),
            Check("kappa 1e5: rise that is undone", bumps[1e5], high=shared.ABSENT),
        ],
        panels=[
            Panel("The R-Q plane", "R", "Q", paths, "Exact paths from (0, 0).", heatmap=plane),
            Panel("The same runs in time", "time", "test error", errors, xscale="log"),
        ],
        setting=f"{shared.sizes(N, P, scale)}, no label noise, gradient flow to t = 1e7",
    )


CLAIM = Claim(
    name="rq-plane",
    source="Pezeshki et al. 2022, figure 4 of their code",
    expected=(
        "Kappa bends the path in the R-Q plane: a plain descent at 1, a double descent in which Q "
        "overshoots and returns at 100, and a U when the slow block is too slow to arrive."
    ),
    choices="The sizes and the values of kappa are the authors'. They show curves and state no "
    "test, so a rise or fall counts from 5% of the error, and is absent under 1%.",
    test=_test,
)
