"""Lemmas 1 and 1a: the conditions at initialisation, with and without augmentation."""

from math import ceil, log

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.augmentation.shared import PAPER, counted, exponent, seeds_for
from featrace.theory.multiview.conditions import check_lemma_1
from featrace.theory.multiview.sampling import draw
from featrace.theory.multiview.settings import Settings

_DIMENSIONS = (10**4, 10**6, 10**9, 10**12)
_LEAST_SHARE = 0.9
_TOLERANCE = 0.05


def _test(scale: Scale, seed: int) -> Finding:
    seeds = seeds_for(scale, seed, smoke=3, laptop=30)
    checks, series, sentences = [], [], []
    for name, augment in (("independent", False), ("augmented", True)):
        met, overlaps = [], []
        for d in _DIMENSIONS:
            settings = Settings(d=d, augment=augment, channels=ceil(3 * log(d)))
            draws = (draw(settings, each, explicit=d == _DIMENSIONS[0]) for each in seeds)
            checked = [check_lemma_1(drawn) for drawn in draws]
            met += [all(condition.holds for condition in conditions) for conditions in checked]
            pairs = [c.value for each in checked for c in each if c.quantity.startswith("xi.xi'")]
            overlaps.append(np.mean(pairs) / np.sqrt(d))
        slope = exponent(_DIMENSIONS, overlaps)
        checks += [
            Check(f"share of {name} draws meeting all five", np.mean(met).item(), _LEAST_SHARE),
            Check(f"exponent in d, {name} noises", slope, -0.5 - _TOLERANCE, -0.5 + _TOLERANCE),
        ]
        series.append(Series(name, _DIMENSIONS, overlaps, style="linked"))
        sentences.append(
            f"{sum(met)} of {len(met)} {name} draws met all five, and the largest overlap of two "
            f"noises fell as d^{slope:.2f}."
        )
    series.append(Series("1 / sqrt(d)", _DIMENSIONS, np.power(_DIMENSIONS, -0.5), style="dashed"))
    panel = Panel(
        "Noises are nearly orthogonal",
        "d",
        "largest overlap / sigma_xi^2",
        series,
        "The largest inner product between two training noises.",
        xscale="log",
        yscale="log",
    )
    return Finding(
        " ".join(sentences),
        checks,
        [panel],
        f"n=100, K=4, C=3 log d, d from 1e4 (written out) to 1e12, {counted(seeds)} each.",
    )


CLAIM = Claim(
    name="lemma-1",
    source=f"{PAPER}, Lemmas 1 and 1a",
    expected="With C of order log d, five conditions on the inner products at initialisation hold "
    "with high probability, for augmented samples too.",
    choices='The lemma leaves its constants and "high probability" open. We take the constants of '
    "featrace.multiview.check_lemma_1, C = 3 log d, and nine draws in ten.",
    test=_test,
)
