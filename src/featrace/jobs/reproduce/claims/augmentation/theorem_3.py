"""Theorem 3: without augmentation, the minor views are memorised and never learned."""

from dataclasses import replace

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.augmentation import shared
from featrace.jobs.reproduce.claims.augmentation.shared import INSIDE
from featrace.theory.multiview.descent import train
from featrace.theory.multiview.evaluation import evaluate
from featrace.theory.multiview.sampling import draw

_CASES = (
    replace(INSIDE, eta=2.0),
    INSIDE,
    replace(INSIDE, n=200),
    replace(INSIDE, n=200, sigma_xi=4.2, sigma_0=0.015),
    replace(INSIDE, sigma_0=0.015, eta=0.25),
)
_TIMES = (0.0, 0.25, 0.5, 0.75, 1.0)
_TOLERANCE = 0.2


def _test(scale: Scale, seed: int) -> Finding:
    seeds = shared.seeds_for(scale, seed, smoke=2, laptop=12)
    runs = [[train(draw(case, each)) for each in seeds] for case in _CASES]
    every = [run for row in runs for run in row]
    orders = [case.n / (case.eta * case.sigma_xi**3 * case.sigma_0) for case in _CASES]
    steps = np.array([[run.steps for run in row] for row in runs])
    slope = shared.exponent(orders, steps.mean(axis=1))
    learned = sum(int((run.learned_at[1:] >= 0).sum()) for run in every)

    over_time = np.empty((len(seeds), len(_TIMES)))
    for row, (each, run) in enumerate(zip(seeds, runs[1], strict=True)):
        for column, share in enumerate(_TIMES):
            early = train(draw(replace(INSIDE, steps=round(share * run.steps)), each))
            over_time[row, column] = evaluate(early, each).overall
    floor = (0.5 - INSIDE.channels**-0.5) * sum(INSIDE.rho[1:])
    measured = (
        f"{learned} minor views were learned in {len(every)} runs, and the test error never fell "
        f"below {over_time.min():.3f} (the bound is {floor:.3f}). The stopping step grew as the "
        f"theorem's order to the power {slope:.2f}."
    )
    if scale != "smoke":
        example = shared.example_errors(shared.paper_example(), seeds[::4])
        measured += (
            f" At the paper's example exponents and d = 1e9, the error on the minor views was "
            f"{example[:, 1:].mean():.3f} ({shared.counted(seeds[::4])})."
        )
    checks = [
        Check("largest ratio of Assumption 2", shared.largest_ratio(_CASES), high=1, premise=True),
        Check("runs short of the margin", sum(run.status != "margin" for run in every), high=0),
        Check("minor views learned", learned, high=0),
        Check("least test error over time", over_time.min(), low=floor),
        Check("exponent of the stopping step", slope, 1 - _TOLERANCE, 1 + _TOLERANCE),
    ]
    error_panel = Panel(
        "The error stays above the bound",
        "share of the stopping step",
        "test error",
        [
            Series("measured", _TIMES, over_time.mean(0), over_time.std(0, ddof=1), "linked"),
            Series("lower bound", _TIMES, [floor] * len(_TIMES), style="dashed"),
        ],
        "Mean and standard deviation over seeds. The minor views hold 9% of the samples.",
        yscale="log",
    )
    time_panel = shared.steps_panel("n / (eta sigma_xi^3 sigma_0)", orders, steps)
    return Finding(
        measured,
        checks,
        [error_panel, time_panel],
        f"Five settings round the tiny preset at d=1e13, with feature noise, all inside "
        f"Assumption 2; {shared.counted(seeds)} each.",
    )


CLAIM = Claim(
    name="theorem-3",
    source=f"{shared.PAPER}, Theorem 3",
    expected="Without augmentation, every sample is fitted after about n / (eta sigma_xi^q "
    "sigma_0^(q-2)) steps, and until then the minor views are classified about at chance.",
    choices="The theorem is asymptotic and names no sizes. Ours were chosen to meet Assumption 2 "
    "and to vary each factor of the stopping time. Its O(1/sqrt(C)) is read as 1/sqrt(C), "
    "and an exponent may be off by 0.2.",
    test=_test,
)
