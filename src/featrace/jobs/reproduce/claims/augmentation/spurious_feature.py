"""Section 3.4: a feature that is more common in one class is learned too."""

from dataclasses import replace

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.augmentation.shared import PAPER, counted, exponent, seeds_for
from featrace.theory.multiview.descent import train
from featrace.theory.multiview.evaluation import evaluate
from featrace.theory.multiview.forecasts import forecast
from featrace.theory.multiview.sampling import draw
from featrace.theory.multiview.settings import Settings

# Sixteen equal views, so that each is slower than the spurious feature.
_BASE = Settings(d=10**12, n=100, rho=(1 / 16,) * 16, sigma_xi=1.0, sigma_0=0.02, exact_counts=True)
_HARMFUL = replace(_BASE, n=200, sigma_xi=2.0, eta=2.0, spurious=(0.9, 0.02))
_GAPS = (0.4, 0.63, 1.0)
_SIZES = (48, 96, 192)
_TOLERANCE = 0.2
_ERRATUM = (
    "Equation (7) keeps a factor 1/n that the sum over the samples cancels, and so prints a time n "
    "times too long. Later in that section, the paper gives the term without it."
)


def _test(scale: Scale, seed: int) -> Finding:
    seeds = seeds_for(scale, seed, smoke=2, laptop=12)
    gaps, by_gap = zip(*(_race(replace(_BASE, spurious=(g, 0)), seeds) for g in _GAPS), strict=True)
    sized = [_race(replace(_BASE, n=n, spurious=(1, 0)), seeds) for n in _SIZES]
    by_size = np.array([gap * time for gap, time in sized])
    in_gap, in_size = exponent(gaps, by_gap), exponent(_SIZES, by_size)
    groups = np.mean([evaluate(train(draw(_HARMFUL, s)), s).by_group for s in seeds], axis=0)
    checks = [
        Check("exponent of the time in the gap", in_gap, -1 - _TOLERANCE, -1 + _TOLERANCE),
        Check("exponent of the time in n", in_size, -_TOLERANCE, _TOLERANCE),
        Check("error on class -1 samples that carry it", groups[1, 1], low=0.5),
    ]
    as_printed = by_size[0] * np.array(_SIZES) / _SIZES[0]
    time_panel = Panel(
        "Time to learn the spurious feature",
        "n",
        "steps, at a gap of 1",
        [
            Series("measured", _SIZES, by_size, style="linked"),
            Series("equation (7) as printed", _SIZES, as_printed, style="dashed"),
        ],
        "Measured at a fixed gap, the time does not grow with n.",
        xscale="log",
        yscale="log",
    )
    names = ["+1 without", "+1 with", "-1 without", "-1 with"]
    harm_panel = Panel(
        "The network relies on it",
        "class, and the spurious feature",
        "test error",
        [Series("", names, groups.ravel(), style="points")],
        "In training, 90% of class +1 and 2% of class -1 carry it.",
    )
    return Finding(
        f"The time had exponent {in_gap:.2f} in the gap between the classes (the paper has -1) and "
        f"{in_size:.2f} in n (0 once mended). Class -1 samples that carry the feature had test "
        f"error {groups[1, 1]:.2f}, against {groups[1, 0]:.2f} for those without it.",
        checks,
        [time_panel, harm_panel],
        f"q=3, d=1e12, C=32, 16 equal views, {counted(seeds)}. Gaps are as drawn.",
        errata=[_ERRATUM],
    )


def _race(settings: Settings, seeds: range) -> tuple[float, float]:
    """The gap in the drawn samples and the step of learning, as geometric means."""
    settings = replace(settings, steps=round(3 * forecast(settings).spurious_at))
    runs = [train(draw(settings, seed)) for seed in seeds]
    rows = [(2 * (run.draw.carried >= 0).mean(), run.crossed_at[settings.views]) for run in runs]
    gap, time = np.exp(np.log(rows).mean(axis=0))
    return float(gap), float(time)


CLAIM = Claim(
    name="spurious-feature",
    source=f"{PAPER}, section 3.4",
    expected="A feature whose frequency differs between the classes by a gap is learned in a time "
    "of order 1 / (gap sigma_0^(q-2)), and is then used to classify.",
    choices="The paper gives orders only. Sixteen equal views make each view slower than the "
    "spurious feature, so that its time can be measured. An exponent may be off by 0.2.",
    test=_test,
)
