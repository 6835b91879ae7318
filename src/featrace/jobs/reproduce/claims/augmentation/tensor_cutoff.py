"""Section 2.4: the least frequency that the tensor classifier learns."""

import numpy as np

from featrace.jobs.reproduce.claim import Check, Claim, Finding, Panel, Scale, Series
from featrace.jobs.reproduce.claims.augmentation import shared
from featrace.theory.multiview.baselines import signed_sums, tensor_classifier
from featrace.theory.multiview.evaluation import filter_errors
from featrace.theory.multiview.linear_theory import linear_theory
from featrace.theory.multiview.sampling import draw, stream

_DEGREE = 3
# n, d and the minor view's frequency.
_CASES = ((200, 1e5, 0.01), (100, 1e9, 0.03), (200, 1e7, 0.1), (50, 1e12, 0.3))
# sqrt(n d) >> sigma_xi^2 >> sqrt(d).
_BETWEEN = shared.two_views(400, 0.0, sigma_xi=(4 * 1e4) ** 0.5, d=1e8)
# The paper hides constants, so only the ratio's drift counts against it.
_MOST_DRIFT = 2.0


def _test(scale: Scale, seed: int) -> Finding:
    seeds = shared.seeds_for(scale, seed, smoke=2, laptop=20)
    stated, measured = [], []
    for n, d, minor in _CASES:
        # This noise puts the minor view at four times the paper's cut-off.
        noise = (minor / 4 * np.sqrt(n * d**_DEGREE)) ** (1 / (2 * _DEGREE))
        settings = shared.two_views(n, minor, noise, d)
        tests = [tensor_classifier(draw(settings, s), _DEGREE, stream(s, "test")) for s in seeds]
        stated.append(linear_theory(settings, _DEGREE).tensor_cutoff)
        measured.append(shared.implied_cutoff(minor, [errors.by_view[1] for _, errors in tests]))
    ratios = np.divide(measured, stated)

    between = []
    for each in seeds:
        drawn, rng = draw(_BETWEEN, each), stream(each, "test")
        linear = filter_errors(_BETWEEN, signed_sums(drawn).mean(axis=0, keepdims=True), 1, rng)
        between.append([linear.overall, tensor_classifier(drawn, _DEGREE, rng)[1].overall])
    linear_error, tensor_error = np.mean(between, axis=0)
    constant = linear_theory(_BETWEEN, _DEGREE).tensor_constant
    panel = Panel(
        "The tensor classifier's cut-off",
        "the paper's cut-off",
        "measured cut-off",
        [
            Series("measured", stated, measured, style="points"),
            Series("the paper", stated, stated, style="dashed"),
            Series("the paper times sqrt(15)", stated, constant * np.array(stated)),
        ],
        "The cut-off is the frequency at which the test error is 16%.",
        xscale="log",
        yscale="log",
    )
    return Finding(
        f"The cut-off was {ratios.min():.1f} to {ratios.max():.1f} times the paper's, whose hidden "
        f"constant is sqrt((2q-1)!!) = {constant:.1f}. Between the two cut-offs the mean "
        f"classifier had test error {linear_error:.3f} and the tensor {tensor_error:.2f}.",
        [
            Check("largest ratio over the least", ratios.max() / ratios.min(), high=_MOST_DRIFT),
            Check("mean classifier's error between the cut-offs", linear_error, high=0.05),
            Check("tensor's error between the cut-offs", tensor_error, low=0.25),
        ],
        [panel],
        f"q=3, two views, n from 50 to 400, d from 1e5 to 1e12, {shared.counted(seeds)}.",
    )


CLAIM = Claim(
    name="tensor-cutoff",
    source=f"{shared.PAPER}, section 2.4",
    expected="The tensor classifier's cut-off frequency is about sigma_xi^(2q) / sqrt(n d^q), so "
    "it overfits at noise levels where the mean classifier does not.",
    choices="The paper hides constants and names no sizes. Each noise level puts the minor view "
    "where its error is easy to measure. Only a drift by more than a factor of 2 counts "
    "against the formula.",
    test=_test,
)
