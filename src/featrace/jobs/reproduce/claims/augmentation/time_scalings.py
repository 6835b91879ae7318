"""Sections 3.1 and 3.2: how long a view takes to be learned, and a noise to be memorised."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from featrace.arrays import Array
from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.augmentation.shared import PAPER, counted, exponent, seeds_for
from featrace.theory.multiview.descent import train
from featrace.theory.multiview.forecasts import forecast
from featrace.theory.multiview.sampling import draw
from featrace.theory.multiview.settings import Settings

# Each is timed where it wins the race by far, so that the other does not cut it short.
_VIEW_WINS = Settings(d=10**12, n=20, rho=(0.6, 0.4), sigma_xi=0.5, sigma_0=0.01, exact_counts=True)
_NOISE_WINS = replace(_VIEW_WINS, n=16, rho=(0.25,) * 4, sigma_xi=8.0, sigma_0=0.002)
# The paper's times are those of gradient flow. Discrete steps lag it by a few steps, so each
# setting gets the step size that takes about this many, and the lag is the same 2% in all.
_STEPS = 200
_POOLED_SAMPLES = 128
_TOLERANCE = 0.1


class _Sweep(NamedTuple):
    timed: str
    varied: str
    values: tuple[float, ...]
    theory: float


def _sweeps(q: int) -> tuple[_Sweep, ...]:
    return (
        _Sweep("learning", "rho", (0.1, 0.2, 0.4), -1),
        _Sweep("learning", "sigma_0", (0.005, 0.01, 0.015), 2 - q),
        _Sweep("memorising", "n", (8, 24, 64), 1),
        _Sweep("memorising", "sigma_xi", (6.0, 8.0, 10.0), -q),
        _Sweep("memorising", "sigma_0", (0.001, 0.002, 0.003), 2 - q),
    )


def _test(scale: Scale, seed: int) -> Finding:
    seeds = seeds_for(scale, seed, smoke=1, laptop=4)
    checks, panels, sentences, gaps = [], [], [], []
    for q in (3, 4):
        series, figures = [], []
        for colour, sweep in enumerate(_sweeps(q)):
            times = _times(sweep, q, seeds)
            slope, name = exponent(sweep.values, times), f"{sweep.timed} in {sweep.varied}"
            bounds = sweep.theory - _TOLERANCE, sweep.theory + _TOLERANCE
            checks.append(Check(f"q={q}: exponent of {name}", slope, *bounds))
            figures.append(f"{slope:.2f} ({sweep.theory})")
            gaps.append(abs(slope - sweep.theory))
            factors = np.array(sweep.values) / sweep.values[0]
            series += [
                Series(name, factors, times / times[0], style="points", colour=colour),
                Series("", factors, factors**sweep.theory, style="dashed", colour=colour),
            ]
        sentences.append(f"q={q}: {', '.join(figures)}")
        caption = "Points are measured; dashed lines have the paper's exponents."
        panels.append(
            Panel(f"q = {q}", "setting, relative", "time, relative", series, caption, "log", "log")
        )
    return Finding(
        f"The ten exponents are within {np.max(gaps):.2f} of the paper's. Learning in rho and "
        f"sigma_0, then memorising in n, sigma_xi and sigma_0 (the paper's in brackets): "
        f"{'; '.join(sentences)}.",
        checks,
        panels,
        f"d=1e12, C=32, three values a sweep, {counted(seeds)} (more for the sweep in n). A time "
        "is eta times the steps until an alignment reaches 1, as a median over seeds and samples, "
        f"with an eta that takes about {_STEPS} steps.",
    )


def _times(sweep: _Sweep, q: int, seeds: range) -> Array:
    learning, times = sweep.timed == "learning", []
    for value in sweep.values:
        setting = (1 - value, value) if sweep.varied == "rho" else value
        change: dict[str, Any] = {sweep.varied: setting}
        case = replace(_VIEW_WINS if learning else _NOISE_WINS, q=q, **change)
        rough = forecast(case).learned_at[1] if learning else forecast(case).memorised_at
        # Noises beyond the median need not be waited for.
        case = replace(case, eta=rough / _STEPS, steps=(20 if learning else 2) * _STEPS)
        # Other sweeps rescale one draw. A new n is a new draw, so it needs more samples.
        repeats = _POOLED_SAMPLES // case.n if sweep.varied == "n" else 1
        drawn = range(seeds.start, seeds.start + repeats * len(seeds))
        runs = [train(draw(case, each)) for each in drawn]
        crossed = np.concatenate([r.learned_at[1:] if learning else r.memorised_at for r in runs])
        times.append(case.eta * np.median(np.where(np.isnan(crossed), np.inf, crossed)))
    return np.array(times)


CLAIM = Claim(
    name="time-scalings",
    source=f"{PAPER}, sections 3.1 and 3.2",
    expected="A view is learned in a time of order 1 / (rho sigma_0^(q-2)), and a noise is "
    "memorised in a time of order n / (sigma_xi^q sigma_0^(q-2)).",
    choices="The paper gives orders only. Each time is measured in a setting where it wins the "
    "race by far, so that the other does not cut it short. Times are those of gradient "
    "flow, as in the paper: one step size for all settings would flatten the exponents by "
    "up to 0.14, and an exponent may be off by 0.1.",
    test=_test,
)
