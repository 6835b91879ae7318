"""Section 3.3: a view is learned if it has more than about sigma_xi^q samples."""

import numpy as np

from featrace.arrays import Array
from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.augmentation.shared import PAPER, counted, exponent, seeds_for
from featrace.theory.multiview.descent import train
from featrace.theory.multiview.sampling import draw
from featrace.theory.multiview.settings import Settings

_NOISES = (1.6, 2.2, 3.0)
# One view of each size, in units of sigma_xi^q.
_SIZES = np.array([0.25, 0.5, 0.71, 1.0, 1.41, 2.0, 3.0])
_EXPONENT_TOLERANCE = 0.5
_MOST_SHIFT = 1.5


def _test(scale: Scale, seed: int) -> Finding:
    seeds = seeds_for(scale, seed, smoke=4, laptop=20)
    curves = [_share_learned(noise, 0, seeds) for noise in _NOISES]
    crowded = _share_learned(_NOISES[1], 2, seeds)
    cutoffs = np.array([_even_chance(*curve) for curve in curves])
    slope, shift = exponent(_NOISES, cutoffs), _even_chance(*crowded) / cutoffs[1]
    constants = cutoffs / np.power(_NOISES, 3)
    series = [
        Series(f"sigma_xi = {noise}", counts / noise**3, shares, style="linked")
        for noise, (counts, shares) in zip(_NOISES, curves, strict=True)
    ]
    counts, shares = crowded
    series.append(Series("2.2, with n tripled", counts / _NOISES[1] ** 3, shares, style="dashed"))
    return Finding(
        f"A view had an even chance with {constants.min():.2f} to {constants.max():.2f} times "
        f"sigma_xi^3 samples (fitted exponent {slope:.2f}). Tripling n with samples of another "
        f"view changed that count by a factor of {shift:.2f}.",
        [
            Check("exponent in sigma_xi", slope, 3 - _EXPONENT_TOLERANCE, 3 + _EXPONENT_TOLERANCE),
            Check("change in the count when n triples", shift, 1 / _MOST_SHIFT, _MOST_SHIFT),
        ],
        [
            Panel(
                "Which views are learned",
                "samples of the view / sigma_xi^3",
                "share of runs that learn it",
                series,
                "Learned means an alignment of 1 by the time every sample has margin 1.",
                xscale="log",
            )
        ],
        f"q=3, d=1e12, C=32, sigma_0=0.02, seven views of different sizes, {counted(seeds)}.",
    )


def _share_learned(noise: float, crowding: int, seeds: range) -> tuple[Array, Array]:
    """An eighth view holds `crowding` times as many samples as the seven together."""
    counts = np.round(_SIZES * noise**3)
    everything = np.append(counts, crowding * counts.sum())
    settings = Settings(
        d=10**12,
        n=int(everything.sum()),
        rho=tuple(everything / everything.sum()),
        exact_counts=True,
        sigma_xi=noise,
        sigma_0=0.02,
        eta=4.0,
    )
    learned = [train(draw(settings, seed)).learned_at[:-1] >= 0 for seed in seeds]
    return counts, np.mean(learned, axis=0)


def _even_chance(counts: Array, shares: Array) -> float:
    """The Spearman-Karber estimate, on a log scale."""
    return float(counts[-1] * np.exp(-np.trapezoid(shares, np.log(counts))))


CLAIM = Claim(
    name="view-cutoff",
    source=f"{PAPER}, section 3.3",
    expected="Views rarer than about sigma_xi^q / n are never learned, because their samples are "
    "memorised first.",
    choices="The paper gives the order of the cut-off only. The views' sizes were chosen to "
    "bracket it, from a quarter to three times sigma_xi^3. The exponent may be off by "
    "0.5, and the count may move by a factor of 1.5 when n triples.",
    test=_test,
)
