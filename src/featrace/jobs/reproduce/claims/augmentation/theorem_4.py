"""Theorem 4: with augmentation, every view is learned."""

from dataclasses import replace

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.augmentation import shared
from featrace.theory.multiview.descent import train
from featrace.theory.multiview.evaluation import evaluate
from featrace.theory.multiview.sampling import draw

_BASE = replace(shared.INSIDE, augment=True)
_CASES = (
    replace(_BASE, rho=(0.97, 0.03)),
    _BASE,
    replace(_BASE, eta=2.0),
    replace(_BASE, rho=(0.9, *[0.02] * 5)),
    replace(_BASE, rho=(0.97, 0.03), sigma_0=0.015, eta=0.25),
)
_MOST_ERROR = 0.01
_TOLERANCE = 0.2


def _test(scale: Scale, seed: int) -> Finding:
    seeds = shared.seeds_for(scale, seed, smoke=2, laptop=12)
    runs = [[train(draw(case, each)) for each in seeds] for case in _CASES]
    every = [run for row in runs for run in row]
    errors = np.array([evaluate(run, seed).overall for run in every])
    orders = [case.views / (case.eta * case.sigma_0) for case in _CASES]
    steps = np.array([[run.steps for run in row] for row in runs])
    slope = shared.exponent(orders, steps.mean(axis=1))
    learned = np.concatenate([run.learned_at >= 0 for run in every])
    measured = (
        f"{learned.sum()} of {len(learned)} views were learned, and the mean test error was "
        f"{errors.mean():.4f}. The stopping step grew as the theorem's order to the power "
        f"{slope:.2f}."
    )
    checks = [
        Check("largest ratio of Assumption 2", shared.largest_ratio(_CASES), high=1, premise=True),
        Check("runs short of the margin", sum(run.status != "margin" for run in every), high=0),
        Check("mean test error", errors.mean(), high=_MOST_ERROR),
        Check("exponent of the stopping step", slope, 1 - _TOLERANCE, 1 + _TOLERANCE),
    ]
    panels = [shared.steps_panel("K / (eta sigma_0)", orders, steps)]
    if scale != "smoke":
        sentence, panel = _paper_example(seeds[::6])
        measured += sentence
        panels.append(panel)
    return Finding(
        measured,
        checks,
        panels,
        f"Five settings round the tiny preset at d=1e13, with feature noise, all inside "
        f"Assumption 2; {shared.counted(seeds)} each.",
    )


def _paper_example(seeds: range) -> tuple[str, Panel]:
    """Shown but not scored: at d = 1e9 the example's ratios are still close to 1."""
    arms = {
        "no augmentation": shared.paper_example(),
        "augmentation": shared.paper_example(augment=True),
        "K times more samples": shared.paper_example(more_samples=True),
    }
    errors = {name: shared.example_errors(arm, seeds).mean(axis=0) for name, arm in arms.items()}
    _, augmented, independent = (error[1:].mean() for error in errors.values())
    views = ["view 1", "view 2", "view 3"]
    return (
        f" At the paper's example exponents and d = 1e9, the error on the minor views was "
        f"{augmented:.3f} with augmentation, and {independent:.3f} with K times more independent "
        f"samples instead ({shared.counted(seeds)}).",
        Panel(
            "The paper's example at d = 1e9",
            "",
            "test error",
            [Series(name, views, error, style="linked") for name, error in errors.items()],
            "Frequencies 1/2, 1/4 and 1/4. This panel does not enter the verdict.",
        ),
    )


CLAIM = Claim(
    name="theorem-4",
    source=f"{shared.PAPER}, Theorem 4",
    expected="With augmentation, every sample is fitted after about K / (eta sigma_0^(q-2)) steps, "
    "and the test error is then close to zero.",
    choices="The theorem is asymptotic and names no sizes. Ours were chosen to meet Assumption 2 "
    "and to vary each factor of the stopping time. Its bound nK / poly(d) is read as "
    "0.01, and an exponent may be off by 0.2.",
    test=_test,
)
